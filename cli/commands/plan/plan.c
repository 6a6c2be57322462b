// tarsia plan
#include <inttypes.h>
#include <stdlib.h>

#include "commands/commands.h"
#include "commands/plan/picture.h"
#include "commands/plan/plan.h"
#include "commands/plan/problem.h"
#include "commands/train/training.h"
#include "common/writing.h"
#include "model/entry.h"
#include "model/groups.h"
#include "model/overview.h"

struct planned {
    const tarsia_program *program;
    const tarsia_memory *memory;
    const struct training *training; // NULL for inference
};

void print_size_row(const char *name, uint64_t bytes, const char *remark) {
    printf("%-17s%12" PRIu64 " %11s%s%s\n", name, bytes, bytes_phrase(bytes).text,
           remark[0] == '\0' ? "" : "  ", remark);
}

static void print_text(const struct planned *planned) {
    const tarsia_program *program = planned->program;
    const tarsia_memory *memory = planned->memory;
    if (planned->training != NULL) {
        print_trainer(planned->training);
        printf("\n");
    }
    const size_t steps = tarsia_program_step_count(program);
    const size_t buffers = tarsia_program_buffer_count(program);
    const size_t groups = tarsia_program_group_count(program);
    printf("%zu step%s in %zu group%s, and %zu buffer%s (%s)\n\n", steps, plural(steps), groups,
           plural(groups), buffers, plural(buffers), target_phrase(program).text);
    printf("%29s\n", "bytes");
    print_size_row("arena", memory->arena_bytes,
                   memory->optimal ? "the least possible for these buffers" : "");
    print_size_row("inputs, outputs", memory->io_bytes, "");
    print_size_row("state", memory->state_bytes,
                   planned->training != NULL ? "parameters, moments and any sums of gradients"
                                             : "");
    print_size_row("packed weights", memory->weight_bytes, "shared by a model's sessions");
    print_size_row("bookkeeping", memory->bookkeeping_bytes, "");
    print_size_row("loading", memory->loading_bytes,
                   "what opening and compiling need beyond the above");
    print_size_row("total", memory->total_bytes,
                   memory->uses_pool ? "and a pool, as some shapes depend on data" : "");
    printf("\n");
    print_size_row("lower bound", memory->lower_bound_bytes,
                   "no arena for these buffers is smaller");
    print_size_row("working set", memory->arena_bytes + memory->io_bytes + memory->state_bytes,
                   "arena, inputs, outputs and state");
    print_size_row("layerwise bound", memory->layerwise_bound_bytes,
                   "the least working set with no layer in place");
    print_devices(program, (int)sizeof("layerwise bound "));
}

static void write_buffer(struct json *json, const tarsia_program *program, size_t index) {
    const tarsia_arena_buffer *buffer = tarsia_program_buffer(program, index);
    const tarsia_tensor *tensor =
        tarsia_graph_tensor(tarsia_program_graph(program), buffer->tensor);
    json_begin_object(json, NULL);
    json_string(json, "storage", tarsia_storage_name(buffer->storage));
    json_string(json, "tensor", tensor == NULL ? NULL : tensor->name);
    json_count(json, "offset", buffer->offset);
    json_count(json, "bytes", buffer->bytes);
    json_count(json, "first_step", buffer->first_step);
    json_count(json, "last_step", buffer->last_step);
    json_index(json, "overwrites", buffer->overwrites);
    json_end_object(json);
}

static void write_plan(FILE *stream, const void *context) {
    const struct planned *planned = context;
    const tarsia_program *program = planned->program;
    struct json json = {.stream = stream};
    json_begin_object(&json, NULL);
    json_memory_members(&json, program, planned->memory);
    if (planned->training != NULL) {
        json_trainer_members(&json, planned->training);
    }
    json_schedule_members(&json, program);
    json_begin_array(&json, "buffers");
    for (size_t index = 0; index < tarsia_program_buffer_count(program); index++) {
        write_buffer(&json, program, index);
    }
    json_end_array(&json);
    json_end_object(&json);
}

static bool compile(const struct entry *entry, tarsia_program **program) {
    const tarsia_options options = entry_options(entry);
    tarsia_error error;
    return succeeded(tarsia_program_compile(entry->model, &options, program, &error), &error);
}

static bool report(const struct arguments *arguments, struct planned planned) {
    const struct picture picture = picture_of_program(arguments->model, planned.program);
    const bool done = write_plan_files(arguments, &picture, write_plan, &planned);
    if (done && arguments->json) {
        write_plan(stdout, &planned);
    } else if (done) {
        print_text(&planned);
        print_peak(&picture);
    }
    free(picture.buffers);
    return done;
}

static bool plan_model(const struct arguments *arguments) {
    struct entry entry;
    tarsia_program *program = NULL;
    const bool done =
        entry_open(arguments, &entry) &&
        refuse_options(arguments, OPTIONS_PROBLEM, "a CSV or JSON problem") &&
        compile(&entry, &program) &&
        report(arguments, (struct planned){program, tarsia_program_memory(program), NULL});
    tarsia_program_destroy(program);
    entry_close(&entry);
    return done;
}

static bool plan_training(const struct arguments *arguments) {
    if (!refuse_options(arguments, OPTIONS_PROBLEM, "a CSV or JSON problem")) {
        return false;
    }
    struct training training;
    const bool done =
        training_open(arguments, true, &training) &&
        report(arguments, (struct planned){tarsia_trainer_program(training.trainer),
                                           tarsia_trainer_memory(training.trainer), &training});
    training_close(&training);
    return done;
}

struct plan_files {
    const struct picture *picture;
    size_t page_number;
    plan_writer write;
    const void *context;
};

static bool write_plan_file(FILE *stream, size_t index, const void *context) {
    const struct plan_files *files = context;
    if (index == files->page_number) {
        write_page(stream, files->picture);
    } else {
        files->write(stream, files->context);
    }
    return true;
}

bool write_plan_files(const struct arguments *arguments, const struct picture *picture,
                      plan_writer write, const void *context) {
    const char *paths[2] = {NULL, NULL};
    size_t count = 0;
    if (write != NULL && arguments->output_file != NULL) {
        paths[count++] = arguments->output_file;
    }
    const struct plan_files files = {picture, count, write, context};
    if (arguments->page_file != NULL) {
        paths[count++] = arguments->page_file;
    }
    return write_files(paths, count, write_plan_file, &files);
}

bool command_plan(const struct arguments *arguments) {
    if (arguments->targets_micro) {
        return plan_for_micro(arguments);
    }
    if (is_problem_file(arguments->model)) {
        return refuse_options(arguments,
                              OPTIONS_MODEL | OPTIONS_COMPILE | OPTIONS_INFERENCE | OPTIONS_TRAIN,
                              "a model") &&
               (!asks_for_training(arguments) ||
                FAIL("--train is for a model, which %s is not", arguments->model)) &&
               plan_problem(arguments);
    }
    return asks_for_training(arguments) ? plan_training(arguments) : plan_model(arguments);
}
