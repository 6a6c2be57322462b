// Trainers and exports of an ONNX model under failing allocators and writers, and of damaged ones.
#include <stdlib.h>

#include "base/compiler.h"
#include "formats/onnx/file.h"
#include "formats/protobuf_writer.h"
#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/random.h"
#include "support/written.h"
#include "tarsia/tarsia.h"

enum {
    MUTANTS = 800,
    // A changed dimension can ask for gigabytes.
    MOST_TRAINER_BYTES = 1 << 22,
};

// ---- The model. Each name is one letter. ----

struct test_node {
    const char *operator_name;
    const char *inputs;
    const char *output;
};

struct test_tensor {
    const char *name;
    tarsia_shape shape;
};

static const struct test_node nodes[] = {
    {"Conv", "xw", "a"},    {"BatchNormalization", "asbsb", "c"},
    {"Identity", "w", "d"}, {"Conv", "cd", "e"},
    {"Flatten", "e", "f"},  {"Transpose", "m", "g"},
    {"MatMul", "fg", "h"},  {"Add", "hb", "i"},
    {"Gemm", "ims", "y"},
};
static const struct test_tensor initializers[] = {
    {"w", {4, {4, 4, 3, 3}}}, {"s", {1, {4}}}, {"b", {1, {4}}}, {"m", {2, {4, 4}}}};
static const struct test_tensor ports[] = {{"x", {4, {1, 4, 5, 5}}}, {"y", {2, {1, 4}}}};

static void put_node(struct protobuf_writer *writer, const void *subject) {
    const struct test_node *node = subject;
    for (const char *input = node->inputs; *input != '\0'; input++) {
        protobuf_put_bytes(writer, NODE_INPUT, (struct span){(const unsigned char *)input, 1});
    }
    protobuf_put_bytes(writer, NODE_OUTPUT, span_of(node->output));
    protobuf_put_bytes(writer, NODE_OPERATOR, span_of(node->operator_name));
}

static void put_initializer(struct protobuf_writer *writer, const void *subject) {
    const struct test_tensor *tensor = subject;
    float values[4 * 4 * 3 * 3];
    for (size_t index = 0; index < COUNT_OF(values); index++) {
        values[index] = (float)(index % 7 + 1) / 8;
    }
    for (int32_t axis = 0; axis < tensor->shape.rank; axis++) {
        protobuf_put_integer(writer, TENSOR_DIMENSIONS, (uint64_t)tensor->shape.dimensions[axis]);
    }
    protobuf_put_integer(writer, TENSOR_TYPE, 1);
    protobuf_put_bytes(writer, TENSOR_NAME, span_of(tensor->name));
    protobuf_put_bytes(writer, TENSOR_RAW,
                       (struct span){(const unsigned char *)values,
                                     tarsia_shape_elements(&tensor->shape) * sizeof(float)});
}

// Its sizes are below 128, so each takes one byte.
static void put_port(struct protobuf_writer *writer, const void *subject) {
    const struct test_tensor *port = subject;
    const unsigned char length = (unsigned char)(4 * port->shape.rank);
    unsigned char type[6 + 4 * TARSIA_MAX_RANK] = {0x0A, length + 4, 0x08, 1, 0x12, length};
    for (size_t axis = 0; axis < (size_t)port->shape.rank; axis++) {
        const unsigned char size = (unsigned char)port->shape.dimensions[axis];
        memcpy(type + 6 + 4 * axis, (unsigned char[]){0x0A, 2, 0x08, size}, 4);
    }
    protobuf_put_bytes(writer, VALUE_NAME, span_of(port->name));
    protobuf_put_bytes(writer, VALUE_TYPE, (struct span){type, 6U + length});
}

static void put_graph(struct protobuf_writer *writer, const void *subject) {
    (void)subject;
    for (size_t index = 0; index < COUNT_OF(nodes); index++) {
        protobuf_put_message(writer, GRAPH_NODE, put_node, &nodes[index]);
    }
    for (size_t index = 0; index < COUNT_OF(initializers); index++) {
        protobuf_put_message(writer, GRAPH_INITIALIZER, put_initializer, &initializers[index]);
    }
    protobuf_put_message(writer, GRAPH_INPUT, put_port, &ports[0]);
    protobuf_put_message(writer, GRAPH_OUTPUT, put_port, &ports[1]);
}

static const char *const labels[] = {"cat", "dog", "eel"};
static const tarsia_export_options full_export = {
    .labels = labels, .label_count = 3, .normalization = {1, {2}, {3}}};
static const tarsia_train_options everything = {
    .run.threads = 1, .batch_size = 1, .trainable.all = true, .classes = 3};

static struct written original;
static struct written written;
static struct allocation_counts counts;
static tarsia_model *model;
static tarsia_trainer *trainer;

static int open_trainer(void **state) {
    (void)state;
    struct protobuf_writer writer = {written_append, .context = &original};
    protobuf_put_integer(&writer, MODEL_IR_VERSION, 3);
    protobuf_put_message(&writer, MODEL_GRAPH, put_graph, NULL);
    protobuf_put_bytes(&writer, MODEL_OPSET, span_of("\x10\x0D"));
    const tarsia_allocator allocator = counting_allocator(&counts);
    ASSERT_OK(tarsia_model_open_buffer(original.bytes, original.size,
                                       &(tarsia_model_options){.allocator = &allocator}, &model,
                                       &error));
    ASSERT_OK(tarsia_trainer_create(model, &everything, &trainer, &error));
    return 0;
}

static int close_trainer(void **state) {
    (void)state;
    tarsia_trainer_destroy(trainer);
    tarsia_model_close(model);
    free(original.bytes);
    free(written.bytes);
    return counts.live_bytes == 0 ? 0 : -1;
}

// ---- Tests ----

static tarsia_status export(const tarsia_trainer *source, size_t failing_call,
                            tarsia_error *error) {
    written.size = 0;
    written.calls = 0;
    written.failing_call = failing_call;
    return tarsia_trainer_export(source, &full_export, written_append, &written, error);
}

static void a_writer_that_stops_is_not_called_again(void **state) {
    (void)state;
    ASSERT_OK(export(trainer, 0, &error));
    for (size_t call = written.calls; call > 0; call--) {
        ASSERT_FAILS(export(trainer, call, &error), TARSIA_SYSTEM_ERROR, "stopped");
    }
}

static tarsia_status plan_or_export(bool is_export, tarsia_error *error) {
    if (is_export) {
        return export(trainer, 0, error);
    }
    tarsia_train_options options = everything;
    options.plan_only = true;
    tarsia_trainer *planned = NULL;
    const tarsia_status status = tarsia_trainer_create(model, &options, &planned, error);
    tarsia_trainer_destroy(planned);
    return status;
}

static void each_failed_allocation_is_survived(void **state) {
    (void)state;
    for (int is_export = 0; is_export <= 1; is_export++) {
        const size_t before = counts.allocations;
        ASSERT_OK(plan_or_export(is_export, &error));
        const size_t allocations = counts.allocations - before;
        const size_t live_bytes = counts.live_bytes;
        assert_true(allocations > 1);
        for (size_t failing = 1; failing <= allocations; failing++) {
            counts.failing_allocation = counts.allocations + failing;
            ASSERT_FAILS(plan_or_export(is_export, &error), TARSIA_OUT_OF_MEMORY, "memory");
            assert_int_equal(counts.live_bytes, live_bytes);
        }
        counts.failing_allocation = 0;
    }
}

// NULL if the model cannot be trained.
static tarsia_trainer *small_trainer(tarsia_model *source) {
    tarsia_train_options options = everything;
    options.plan_only = true;
    tarsia_trainer *made = NULL;
    const bool is_small = tarsia_trainer_create(source, &options, &made, NULL) == TARSIA_OK &&
                          tarsia_trainer_memory(made)->total_bytes <= MOST_TRAINER_BYTES;
    tarsia_trainer_destroy(made);
    made = NULL;
    if (is_small) {
        tarsia_trainer_create(source, &everything, &made, NULL);
    }
    return made;
}

// What can be trained can be exported, unless it is not finite, and the export opens.
static bool try_export(const struct written *file) {
    tarsia_model *source = NULL;
    tarsia_model_open_buffer(file->bytes, file->size, NULL, &source, NULL);
    tarsia_trainer *made = source != NULL ? small_trainer(source) : NULL;
    const bool is_exported = made != NULL && export(made, 0, NULL) != TARSIA_DIVERGED;
    if (is_exported) {
        tarsia_model *exported = NULL;
        ASSERT_OK(export(made, 0, &error));
        ASSERT_OK(tarsia_model_open_buffer(written.bytes, written.size, NULL, &exported, &error));
        tarsia_model_close(exported);
    }
    tarsia_trainer_destroy(made);
    tarsia_model_close(source);
    return is_exported;
}

// Most of them are rewired, by a letter for a letter among the nodes.
static void mutants_are_exported_or_refused(void **state) {
    (void)state;
    static const char names[] = "xwsbmacdefghiy";
    const struct written mutant = {checked_allocate(original.size), .size = original.size};
    struct random random = {1};
    size_t exported = 0;
    for (size_t count = 0; count < MUTANTS; count++) {
        memcpy(mutant.bytes, original.bytes, original.size);
        const size_t start = (size_t)random_between(&random, 2, (int32_t)original.size - 1);
        if (random_chance(&random, 4)) {
            mutant.bytes[start] = (unsigned char)random_bits(&random);
        }
        for (size_t place = 2; place < mutant.size; place++) {
            if (memcmp(mutant.bytes + place - 2, "\x0A\x01", 2) == 0 &&
                random_chance(&random, 20)) {
                mutant.bytes[place] =
                    (unsigned char)names[random_between(&random, 0, sizeof(names) - 2)];
            }
        }
        exported += try_export(&mutant);
    }
    free(mutant.bytes);
    assert_in_range(exported, MUTANTS / 10, MUTANTS - MUTANTS / 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_writer_that_stops_is_not_called_again),
        cmocka_unit_test(each_failed_allocation_is_survived),
        cmocka_unit_test(mutants_are_exported_or_refused),
    };
    return cmocka_run_group_tests(tests, open_trainer, close_trainer);
}
