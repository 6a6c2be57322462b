// tarsia plan MODEL --target litert-micro
#include <inttypes.h>

#include "commands/plan/plan.h"
#include "common/files.h"
#include "common/json.h"
#include "common/text.h"
#include "common/writing.h"
#include "model/package.h"
#include "tarsia/micro.h"

struct request {
    const tarsia_model *model;
    const tarsia_plan_options *options;
    tarsia_micro_summary *summary;
};

// With no stream, it only fills in the summary.
static bool write_model(FILE *stream, size_t file, const void *context) {
    (void)file;
    const struct request *request = context;
    tarsia_error error;
    if (!succeeded(tarsia_micro_write_plan(request->model, request->options,
                                           stream == NULL ? NULL : write_to_stream, stream,
                                           request->summary, &error),
                   &error)) {
        return false;
    }
    const tarsia_micro_summary *summary = request->summary;
    const uint64_t capacity = request->options->capacity;
    return capacity == 0 || summary->arena_bytes <= capacity ||
           FAIL("no plan %s %" PRIu64 " bytes: the lower bound is %" PRIu64
                ", and the best found takes %" PRIu64,
                capacity < summary->lower_bound_bytes ? "can fit" : "was found that fits", capacity,
                summary->lower_bound_bytes, summary->arena_bytes);
}

static void print_text(const tarsia_micro_summary *summary) {
    printf("LiteRT-Micro: offsets for %zu of %zu tensor%s\n\n", summary->planned_tensors,
           summary->arena_tensors, plural(summary->arena_tensors));
    printf("%29s\n", "bytes");
    print_size_row("with the plan", summary->arena_bytes, "");
    print_size_row("without it", summary->unplanned_arena_bytes, "");
    print_size_row("lower bound", summary->lower_bound_bytes, "");
    printf("\nThis is the arena's head. Its tail, for variables and bookkeeping, comes on top.\n");
}

static void print_json(const tarsia_micro_summary *summary) {
    struct json json = {.stream = stdout};
    json_begin_object(&json, NULL);
    json_count(&json, "arena_bytes", summary->arena_bytes);
    json_count(&json, "unplanned_arena_bytes", summary->unplanned_arena_bytes);
    json_count(&json, "lower_bound_bytes", summary->lower_bound_bytes);
    json_bool(&json, "optimal", summary->arena_bytes == summary->lower_bound_bytes);
    json_count(&json, "arena_tensors", summary->arena_tensors);
    json_count(&json, "planned_tensors", summary->planned_tensors);
    json_count(&json, "custom_operators", summary->custom_operators);
    json_notes(&json);
    json_end_object(&json);
}

static bool check_options(const struct arguments *arguments) {
    const bool has_others =
        has_options(arguments, OPTIONS_MODEL | OPTIONS_COMPILE | OPTIONS_INFERENCE) ||
        arguments->page_file != NULL || arguments->problem.is_inclusive ||
        arguments->problem.ignores_offsets;
    return !has_others || FAIL("--target: expected only -o, --json, --capacity, --time-limit, "
                               "--effort and --solver with it, found another option");
}

bool plan_for_micro(const struct arguments *arguments) {
    tarsia_model *model = NULL;
    if (!check_options(arguments) || !open_model(arguments, &model)) {
        tarsia_model_close(model);
        return false;
    }
    tarsia_micro_summary summary = {0};
    const struct request request = {model, &arguments->problem.solving, &summary};
    const bool done = arguments->output_file == NULL
                          ? write_model(NULL, 0, &request)
                          : write_files(&arguments->output_file, 1, write_model, &request);
    tarsia_model_close(model);
    if (summary.custom_operators != 0) {
        note("the sizes leave out any scratch of the model's %zu custom operator%s",
             summary.custom_operators, plural(summary.custom_operators));
    }
    if (done && arguments->json) {
        print_json(&summary);
    } else if (done) {
        print_text(&summary);
    }
    return done;
}
