// The caller's own operators, in files and in built graphs, and the reader of their options.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/error.h"
#include "formats/flexbuffer.h"
#include "support/check.h"
#include "support/guarded.h"
#include "support/random.h"
#include "support/sketch.h"

#define CORPUS PROJECT_FOLDER "/../shared/corpus/"
#define FILL_PACKAGE CORPUS "one/runtime/tests/custom_op/FillFrom/nnpkgs/FillFrom"

// From Python's flexbuffers: far 0.1 as an indirect double, idx 2, low -70000, on true, val -0.5
// and word "x".
static const unsigned char flex_options[] = {
    102, 97,  114, 0,   0,  0,   0,   0,  154, 153, 153, 153, 153, 153, 185, 63,  105, 100, 120,
    0,   108, 111, 119, 0,  111, 110, 0,  118, 97,  108, 0,   119, 111, 114, 100, 0,   1,   120,
    0,   6,   40,  25,  22, 19,  17,  14, 0,   0,   8,   0,   0,   0,   1,   0,   0,   0,   6,
    0,   0,   0,   52,  0,  0,   0,   2,  0,   0,   0,   144, 238, 254, 255, 1,   0,   0,   0,
    0,   0,   0,   191, 43, 0,   0,   0,  35,  6,   6,   106, 14,  20,  30,  38,  1};

static void require_corpus(void) {
    if (access(CORPUS, R_OK) != 0) {
        skip_without(CORPUS);
    }
}

// ---- FillFrom copies its input, with the option `val` from element `idx` on ----

static tarsia_status read_start(const tarsia_custom_call *call, int32_t *start,
                                tarsia_error *error) {
    const size_t count = tarsia_shape_elements(&tarsia_custom_input(call, 0).tensor->shape);
    TRY(tarsia_custom_option_integer(call, "idx", start, error));
    if (*start < 0 || (size_t)*start >= count) {
        snprintf(error->message, sizeof(error->message), "idx %d is outside", (int)*start);
        return TARSIA_INVALID_MODEL;
    }
    return TARSIA_OK;
}

static tarsia_status infer_fill(const tarsia_custom_call *call, tarsia_shape *shapes,
                                tarsia_error *error) {
    int32_t start = 0;
    shapes[0] = tarsia_custom_input(call, 0).tensor->shape;
    return read_start(call, &start, error);
}

static size_t fill_scratch(const tarsia_custom_call *call) {
    return tarsia_tensor_bytes(tarsia_custom_input(call, 0).tensor);
}

// It works in its scratch, and counts its runs in its context.
static tarsia_status run_fill(const tarsia_custom_call *call, tarsia_error *error) {
    int32_t start = 0;
    float value = 0;
    TRY(read_start(call, &start, error));
    TRY(tarsia_custom_option_real(call, "val", &value, error));
    const size_t bytes = fill_scratch(call);
    float *values = memcpy(call->scratch, tarsia_custom_input(call, 0).data, bytes);
    for (size_t index = (size_t)start; index < bytes / sizeof(float); index++) {
        values[index] = value;
    }
    memcpy(tarsia_custom_output(call, 0).data, values, bytes);
    assert_null(tarsia_custom_input(call, 1).tensor);
    assert_null(tarsia_custom_output(call, 1).tensor);
    ++*(int *)call->context;
    return TARSIA_OK;
}

static tarsia_custom_operator fill_from(int *runs) {
    return (tarsia_custom_operator){
        .name = "FillFrom",
        .context = runs,
        .min_inputs = 1,
        .max_inputs = 2,
        .output_count = 1,
        .infer = infer_fill,
        .scratch_bytes = fill_scratch,
        .run = run_fill,
    };
}

static void a_package_runs_with_its_operator(void **state) {
    (void)state;
    require_corpus();
    static const char *const paths[] = {FILL_PACKAGE "/FillFrom.tflite", FILL_PACKAGE};
    static const float input[] = {9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
    static const float expected[] = {9, 8, 7, 1.1F, 1.1F, 1.1F, 1.1F, 1.1F, 1.1F, 1.1F};
    int runs = 0;
    const tarsia_custom_operator custom = fill_from(&runs);
    const tarsia_model_options options = {.custom_operators = &custom, .custom_operator_count = 1};
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        tarsia_model *model = NULL;
        tarsia_session *session = NULL;
        const tarsia_status status = tarsia_model_open_file(paths[index], &options, &model, NULL);
        if (index > 0 && status == TARSIA_UNSUPPORTED) {
            continue; // a build without packages
        }
        assert_int_equal(status, TARSIA_OK);
        ASSERT_OK(tarsia_session_create(model, NULL, &session, &error));
        memcpy(tarsia_session_input_data(session, 0), input, sizeof(input));
        ASSERT_OK(tarsia_session_run(session, &error));
        assert_memory_equal(tarsia_session_output_data(session, 0), expected, sizeof(expected));
        tarsia_session_destroy(session);
        tarsia_model_close(model);

        ASSERT_OK(tarsia_model_open_file(paths[index], NULL, &model, &error));
        ASSERT_FAILS(tarsia_session_create(model, NULL, &session, &error), TARSIA_UNSUPPORTED,
                     "FillFrom");
        tarsia_model_close(model);
    }
}

static tarsia_status refuse(const tarsia_custom_call *call, tarsia_shape *shapes,
                            tarsia_error *error) {
    (void)shapes;
    int32_t classes = 0;
    TRY(tarsia_custom_option_integer(call, "num_classes", &classes, error));
    snprintf(error->message, sizeof(error->message), "%d classes are too many", (int)classes);
    return TARSIA_UNSUPPORTED;
}

static void an_operator_replaces_the_library_s(void **state) {
    (void)state;
    require_corpus();
    const tarsia_custom_operator custom = {.name = "TFLite_Detection_PostProcess",
                                           .max_inputs = 3,
                                           .output_count = 4,
                                           .infer = refuse,
                                           .run = run_fill};
    const tarsia_model_options options = {.custom_operators = &custom, .custom_operator_count = 1};
    tarsia_model *model = NULL;
    tarsia_program *program = NULL;
    ASSERT_OK(tarsia_model_open_file(CORPUS
                                     "models/tflite-support/coco_ssd_mobilenet_v1_quant.tflite",
                                     &options, &model, &error));
    ASSERT_FAILS(tarsia_program_compile(model, NULL, &program, &error), TARSIA_UNSUPPORTED,
                 "90 classes are too many");
    tarsia_model_close(model);
}

// ---- Built graphs ----

// One node with flex_options, whose input is constant unless `values` is NULL.
static tarsia_graph *graph_of(const tarsia_custom_operator *custom, int32_t count,
                              const float *values) {
    tarsia_graph *graph = sketch_graph(NULL);
    ASSERT_OK(tarsia_graph_add_operator(graph, custom, &error));
    const int32_t input = sketch_floats(graph, SHAPE(count), values);
    const int32_t output =
        sketch_tensor(graph, (tarsia_tensor){"result", TARSIA_FLOAT32, .flags = 0});
    sketch_node(graph, custom->name, IDS(input), output,
                ATTRIBUTES({"options", TARSIA_ATTRIBUTE_BYTES, .bytes = flex_options,
                            .byte_count = sizeof(flex_options)}));
    ASSERT_OK(tarsia_graph_set_interface(graph, (tarsia_id_list){&input, values == NULL},
                                         IDS(output), &error));
    return graph;
}

static tarsia_session *session_of(tarsia_graph *graph, tarsia_model **model) {
    tarsia_session *session = NULL;
    ASSERT_OK(tarsia_model_from_graph(graph, model, &error));
    ASSERT_OK(tarsia_session_create(*model, NULL, &session, &error));
    return session;
}

static void only_a_pure_operator_is_folded(void **state) {
    (void)state;
    static const float values[] = {1, 2, 3};
    static const float expected[] = {1, 2, -0.5F};
    for (int is_pure = 0; is_pure < 2; is_pure++) {
        int runs = 0;
        tarsia_custom_operator custom = fill_from(&runs);
        custom.is_pure = is_pure;
        tarsia_model *model = NULL;
        tarsia_session *session = session_of(graph_of(&custom, 3, values), &model);
        assert_int_equal(runs, is_pure);
        for (int run = 0; run < 3; run++) {
            ASSERT_OK(tarsia_session_run(session, &error));
            assert_memory_equal(tarsia_session_output_data(session, 0), expected, sizeof(expected));
        }
        assert_int_equal(runs, is_pure ? 1 : 3);
        tarsia_session_destroy(session);
        tarsia_model_close(model);
    }
}

// The output has as many elements as the input's first value says.
static tarsia_status infer_count(const tarsia_custom_call *call, tarsia_shape *shapes,
                                 tarsia_error *error) {
    (void)error;
    shapes[0] = SHAPE((int32_t) * (const float *)tarsia_custom_input(call, 0).data);
    return TARSIA_OK;
}

// It fails, without a word, on one element.
static tarsia_status run_count(const tarsia_custom_call *call, tarsia_error *error) {
    (void)error;
    const tarsia_operand output = tarsia_custom_output(call, 0);
    const int32_t count = output.tensor->shape.dimensions[0];
    for (int32_t index = 0; index < count; index++) {
        ((float *)output.data)[index] = (float)index;
    }
    return count == 1 ? TARSIA_INVALID_ARGUMENT : TARSIA_OK;
}

static void shapes_may_depend_on_data_and_failures_name_the_node(void **state) {
    (void)state;
    static const float expected[] = {0, 1, 2, 3, 4};
    const tarsia_custom_operator custom = {.name = "Count",
                                           .min_inputs = 1,
                                           .max_inputs = 1,
                                           .output_count = 1,
                                           .static_inputs = 1,
                                           .infer = infer_count,
                                           .run = run_count};
    tarsia_model *model = NULL;
    tarsia_session *session = session_of(graph_of(&custom, 1, NULL), &model);
    float *count = tarsia_session_input_data(session, 0);
    *count = 1;
    ASSERT_FAILS(tarsia_session_run(session, &error), TARSIA_INVALID_ARGUMENT,
                 "node 0 (Count, output 'result'): the operator failed with no message");
    *count = -1;
    assert_int_not_equal(tarsia_session_run(session, NULL), TARSIA_OK);
    *count = 5;
    ASSERT_OK(tarsia_session_run(session, &error));
    assert_int_equal(tarsia_tensor_bytes(tarsia_session_output(session, 0)), sizeof(expected));
    assert_memory_equal(tarsia_session_output_data(session, 0), expected, sizeof(expected));
    tarsia_session_destroy(session);
    tarsia_model_close(model);
}

static void bad_operators_and_nodes_are_refused(void **state) {
    (void)state;
    tarsia_custom_operator custom = fill_from(NULL);
    tarsia_graph *graph = graph_of(&custom, 2, NULL);
    ASSERT_FAILS(tarsia_graph_verify(graph, &error), TARSIA_INVALID_MODEL,
                 "node 0 (FillFrom, output 'result'): idx 2 is outside");
    ASSERT_FAILS(tarsia_graph_add_operator(graph, &custom, &error), TARSIA_INVALID_ARGUMENT,
                 "custom operator 'FillFrom': expected a name of its own, found it twice");
    custom.name = "Other";
    custom.static_inputs = 4;
    ASSERT_FAILS(tarsia_graph_add_operator(graph, &custom, &error), TARSIA_INVALID_ARGUMENT,
                 "expected static_inputs among the 2 inputs");
    custom.output_count = 0;
    ASSERT_FAILS(tarsia_graph_add_operator(graph, &custom, &error), TARSIA_INVALID_ARGUMENT,
                 "expected an output_count");
    custom.max_inputs = 0;
    ASSERT_FAILS(tarsia_graph_add_operator(graph, &custom, &error), TARSIA_INVALID_ARGUMENT,
                 "expected max_inputs");
    custom.run = NULL;
    ASSERT_FAILS(tarsia_graph_add_operator(graph, &custom, &error), TARSIA_INVALID_ARGUMENT,
                 "run is NULL");
    tarsia_graph_destroy(graph);
}

// ---- Options ----

static void options_of_every_kind_are_read(void **state) {
    (void)state;
    const tarsia_custom_call call = {.options = flex_options, .option_bytes = sizeof(flex_options)};
    int32_t integer = 7;
    float real = 0;
    bool flag = false;
    ASSERT_OK(tarsia_custom_option_integer(&call, "id", &integer, &error));
    assert_int_equal(integer, 7);
    ASSERT_OK(tarsia_custom_option_integer(&call, "low", &integer, &error));
    assert_int_equal(integer, -70000);
    ASSERT_OK(tarsia_custom_option_real(&call, "far", &real, &error));
    assert_true(real == 0.1F);
    ASSERT_OK(tarsia_custom_option_flag(&call, "on", &flag, &error));
    assert_true(flag);
    ASSERT_FAILS(tarsia_custom_option_real(&call, "word", &real, &error), TARSIA_INVALID_MODEL,
                 "expected a number for the option word");
}

static void damaged_options_are_read_within_their_bytes(void **state) {
    (void)state;
    static const char *const keys[] = {"far", "idx", "low", "on", "val", "word", "a longer key"};
    struct random random = {1};
    int opened = 0;
    for (int trial = 0; trial < 4000; trial++) {
        const size_t cut = random_chance(&random, 4) ? (size_t)random_between(&random, 0, 60) : 0;
        const size_t size = sizeof(flex_options) - cut;
        struct guarded copy = guarded_make(size, trial % 2 == 0 ? GUARD_AFTER : GUARD_BEFORE);
        unsigned char *bytes = memcpy(copy.data, flex_options + cut, size);
        for (int change = 0; change < 3; change++) {
            random_bytes(&random, bytes + random_between(&random, 0, (int32_t)size - 1), 1);
        }
        struct flexbuffer_map map;
        opened += flexbuffer_open(bytes, size, &map, NULL) == TARSIA_OK;
        for (size_t key = 0; key < COUNT_OF(keys); key++) {
            int32_t value = 0;
            const tarsia_status status = flexbuffer_integer(&map, keys[key], &value, NULL);
            assert_true(status == TARSIA_OK || status == TARSIA_INVALID_MODEL);
        }
        guarded_release(&copy);
    }
    assert_true(opened > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_package_runs_with_its_operator),
        cmocka_unit_test(an_operator_replaces_the_library_s),
        cmocka_unit_test(only_a_pure_operator_is_folded),
        cmocka_unit_test(shapes_may_depend_on_data_and_failures_name_the_node),
        cmocka_unit_test(bad_operators_and_nodes_are_refused),
        cmocka_unit_test(options_of_every_kind_are_read),
        cmocka_unit_test(damaged_options_are_read_within_their_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
