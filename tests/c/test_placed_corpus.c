// Real models with their state, and one with calls and dynamic shapes, split at random among
// devices.
#include <glob.h>
#include <stdlib.h>

#include "support/check.h"
#include "support/scatter.h"
#include "support/sketch.h"
#include "support/trial.h"

enum {
    RUNS = 3,
    BRANCHES = 6,
    EXECUTORS = 3,
};

// The reference kernels are slow, and so are the mocks around them.
static const uint64_t most_macs = MOST_MACS / 40;

struct tally {
    size_t models;
    size_t with_state;
};

static tarsia_status run_seeded(tarsia_session *session, uint64_t seed, tarsia_error *error) {
    const tarsia_program *program = tarsia_session_program(session);
    for (size_t index = 0; index < tarsia_program_input_count(program); index++) {
        fill_input(tarsia_program_input(program, index), tarsia_session_input_data(session, index),
                   seed + index);
    }
    return tarsia_session_run(session, error);
}

static bool sessions_agree(const tarsia_session *found, const tarsia_session *expected) {
    bool agree = true;
    for (size_t index = 0; agree && tarsia_session_output(expected, index) != NULL; index++) {
        const size_t bytes = tarsia_tensor_bytes(tarsia_session_output(expected, index));
        agree = bytes == tarsia_tensor_bytes(tarsia_session_output(found, index)) &&
                memcmp(tarsia_session_output_data(found, index),
                       tarsia_session_output_data(expected, index), bytes) == 0;
    }
    return agree;
}

static void compare(const char *path, tarsia_model *model, tarsia_session *reference) {
    struct scatter scatters[EXECUTORS];
    tarsia_session *sessions[EXECUTORS];
    for (size_t index = 0; index < EXECUTORS; index++) {
        struct random random = {index};
        scatter_nodes(&scatters[index], model, "reference", &random);
        const tarsia_options options = {3, "reference", .placement = &scatters[index].placement,
                                        .executor = (tarsia_executor)index};
        ASSERT_OK(tarsia_session_create(model, &options, &sessions[index], &error));
    }
    for (uint64_t run = 0; run < RUNS; run++) {
        // Some models refuse noise, or zeros for sizes.
        const tarsia_status expected = run_seeded(reference, run, NULL);
        for (size_t index = 0; index < EXECUTORS; index++) {
            if (run_seeded(sessions[index], run, NULL) != expected ||
                (expected == TARSIA_OK && !sessions_agree(sessions[index], reference))) {
                fail_msg("%s, %s", path, tarsia_executor_name((tarsia_executor)index));
            }
        }
    }
    for (size_t index = 0; index < EXECUTORS; index++) {
        tarsia_session_destroy(sessions[index]);
    }
}

static bool is_small(const tarsia_program *program) {
    uint64_t macs = 0;
    for (size_t step = 0; step < tarsia_program_step_count(program); step++) {
        macs += tarsia_program_step(program, step)->macs;
    }
    return macs <= most_macs && tarsia_program_memory(program)->layerwise_bound_bytes <= most_macs;
}

static void try_model(const char *path, struct tally *tally) {
    const tarsia_options options = {.threads = 1, .backends = "reference"};
    tarsia_model *model = NULL;
    tarsia_session *reference = NULL;
    if (tarsia_model_open_file(path, NULL, &model, NULL) == TARSIA_OK &&
        tarsia_session_create(model, &options, &reference, NULL) == TARSIA_OK &&
        is_small(tarsia_session_program(reference))) {
        const tarsia_memory *memory = tarsia_program_memory(tarsia_session_program(reference));
        compare(path, model, reference);
        tally->models++;
        tally->with_state += memory->state_bytes != 0;
    }
    tarsia_session_destroy(reference);
    tarsia_model_close(model);
}

static void split_models_give_the_references_results(void **state) {
    (void)state;
    glob_t paths = {0};
    const char *pattern = PROJECT_FOLDER "/../shared/corpus/models/*/*.tflite";
    if (glob(pattern, 0, NULL, &paths) != 0) {
        skip_without(pattern);
    }
    struct tally tally = {0};
    for (size_t index = 0; index < paths.gl_pathc; index++) {
        try_model(paths.gl_pathv[index], &tally);
    }
    globfree(&paths);
    print_message("ran %zu models, %zu with state\n", tally.models, tally.with_state);
    assert_true(tally.with_state > 0);
}

static int32_t apply_typed(tarsia_graph *graph, const char *name, tarsia_id_list inputs,
                           tarsia_type type) {
    const int32_t output = sketch_tensor(graph, (tarsia_tensor){.type = type});
    sketch_node(graph, name, inputs, output, NO_ATTRIBUTES);
    return output;
}

// Each branch calls a subgraph, and ends in as many rows as it has elements above the input's.
static tarsia_model *dynamic_model(void) {
    tarsia_graph *graph = sketch_graph(NULL);
    tarsia_graph *callee = NULL;
    ASSERT_OK(tarsia_graph_add_subgraph(graph, &callee, &error));
    const int32_t argument = sketch_floats(callee, SHAPE(24, 24), NULL);
    const int32_t result = sketch_apply(callee, "batch_matmul", IDS(argument, argument));
    ASSERT_OK(tarsia_graph_set_interface(callee, IDS(argument), IDS(result), &error));
    const int32_t input = sketch_floats(graph, SHAPE(24, 24), NULL);
    int32_t outputs[BRANCHES];
    for (size_t branch = 0; branch < BRANCHES; branch++) {
        const int32_t start = sketch_apply(graph, branch % 2 == 0 ? "softmax" : "sin", IDS(input));
        const int32_t called = sketch_floats(graph, SHAPE(24, 24), NULL);
        sketch_node(graph, "call", IDS(start), called, ATTRIBUTES(named_integer("subgraph", 1)));
        const int32_t end = sketch_apply(graph, "softmax", IDS(called));
        const int32_t mask = apply_typed(graph, "greater", IDS(end, input), TARSIA_BOOL);
        const int32_t places = apply_typed(graph, "where", IDS(mask), TARSIA_INT64);
        outputs[branch] =
            sketch_apply(graph, "tanh", IDS(sketch_apply(graph, "cast", IDS(places))));
    }
    return sketch_model(graph, IDS(input), (tarsia_id_list){outputs, BRANCHES});
}

static void calls_and_dynamic_shapes_stay_on_the_host(void **state) {
    (void)state;
    tarsia_model *model = dynamic_model();
    tarsia_session *reference = NULL;
    ASSERT_OK(tarsia_session_create(model, &(tarsia_options){1, .backends = "reference"},
                                    &reference, &error));
    compare("the dynamic model", model, reference);
    assert_true(tarsia_tensor_bytes(tarsia_session_output(reference, 0)) > 0);
    tarsia_session_destroy(reference);
    tarsia_model_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(split_models_give_the_references_results),
        cmocka_unit_test(calls_and_dynamic_shapes_stay_on_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
