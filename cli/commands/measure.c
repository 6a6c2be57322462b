// tarsia measure
#include "commands/commands.h"
#include "model/entry.h"
#include "model/groups.h"
#include "model/overview.h"

static bool measure(const struct entry *entry, tarsia_program **program) {
    const tarsia_options options = entry_options(entry);
    tarsia_error error;
    return succeeded(tarsia_model_measure_costs(entry->model, &options, &error), &error) &&
           succeeded(tarsia_program_compile(entry->model, &options, program, &error), &error);
}

static void print_json(const tarsia_program *program) {
    struct json json = {.stream = stdout};
    json_begin_object(&json, NULL);
    json_program_members(&json, program);
    json_schedule_members(&json, program);
    json_notes(&json);
    json_end_object(&json);
}

bool command_measure(const struct arguments *arguments) {
    struct entry entry;
    tarsia_program *program = NULL;
    const bool done = entry_open(arguments, &entry) && measure(&entry, &program);
    if (done && arguments->json) {
        print_json(program);
    } else if (done) {
        printf("The times are in %s. With --costs, they give this split.\n",
               printable(arguments->placement.placement.cost_file).text);
        print_groups(program);
    }
    tarsia_program_destroy(program);
    entry_close(&entry);
    return done;
}
