#include "exercise.h"

#include <stdlib.h>
#include <string.h>

#include "tarsia/metadata.h"
#include "tarsia/package.h"

enum {
    MEMORY_LIMIT = 24 << 20,
    // One input in so many meets a failing allocation.
    FAILURE_ODDS = 8,
    // Its number is drawn below a power of two up to this one, since models differ so in size.
    MOST_ALLOCATIONS_EXPONENT = 13,
};

void exercise_begin(struct exercise *exercise, const uint8_t *bytes, size_t size) {
    *exercise = (struct exercise){.choices = choices_for(bytes, size)};
    struct random *choices = &exercise->choices;
    if (random_chance(choices, FAILURE_ODDS)) {
        const int32_t most = 1 << random_between(choices, 5, MOST_ALLOCATIONS_EXPONENT);
        exercise->counts.failing_allocation = (size_t)random_between(choices, 1, most);
    }
    exercise->allocator = counting_allocator(&exercise->counts);
    exercise->model_options =
        (tarsia_model_options){.allocator = &exercise->allocator, .memory_limit = MEMORY_LIMIT};
}

static void read_text(const char *text) {
    discard(NULL, text, strlen(text));
}

static void describe_ports(const tarsia_model *model) {
    const tarsia_graph *graph = tarsia_model_graph(model);
    tarsia_error error = {0};
    tarsia_tensor_info info;
    for (size_t index = 0; index < tarsia_graph_inputs(graph).count; index++) {
        if (accepted(tarsia_model_describe_input(model, 0, index, &info, &error), &error)) {
            read_text(info.name);
            read_text(info.description);
        }
    }
    for (size_t index = 0; index < tarsia_graph_outputs(graph).count; index++) {
        if (accepted(tarsia_model_describe_output(model, 0, index, &info, &error), &error)) {
            size_t size = 0;
            const char *labels = tarsia_model_metadata(model, info.label_file, &size);
            discard(NULL, labels, size);
        }
    }
}

static void describe(const tarsia_model *model) {
    tarsia_error error = {0};
    tarsia_model_info info;
    if (accepted(tarsia_model_describe(model, &info, &error), &error)) {
        read_text(info.name);
        read_text(info.license);
    }
    describe_ports(model);
    const tarsia_package_setting *setting = NULL;
    for (size_t index = 0; (setting = tarsia_package_setting_at(model, index)) != NULL; index++) {
        read_text(setting->key);
        read_text(setting->value);
    }
    accepted(tarsia_graph_write_dot(tarsia_model_graph(model), discard, NULL, &error), &error);
}

static void use(struct random *choices, tarsia_model *model) {
    if (random_chance(choices, 4)) {
        describe(model);
    }
    if (random_chance(choices, 16)) {
        exercise_micro_plan(model);
    }
    if (!exercise_running(choices, model)) {
        return;
    }
    // A step cannot be cancelled, and a subgraph may be a loop without end.
    if (tarsia_graph_subgraph_count(tarsia_model_graph(model)) == 1 && random_chance(choices, 3)) {
        exercise_training(choices, model);
    }
    if (random_chance(choices, 6)) {
        exercise_quantizing(choices, model);
    }
}

void exercise_finish(struct exercise *exercise, tarsia_model *model) {
    if (model != NULL) {
        use(&exercise->choices, model);
    }
    tarsia_model_close(model);
    require(exercise->counts.live_bytes == 0, "all memory is released, with its size");
}

void exercise_bytes(const uint8_t *bytes, size_t size) {
    struct exercise exercise;
    exercise_begin(&exercise, bytes, size);
    tarsia_error error = {0};
    tarsia_model *model = NULL;
    accepted(tarsia_model_open_buffer(bytes, size, &exercise.model_options, &model, &error),
             &error);
    exercise_finish(&exercise, model);
}
