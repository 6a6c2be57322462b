#include "support/patterned_node.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/shape.h"
#include "ops/operators.h"
#include "support/check.h"

// A node has a type, a shape whose first dimension is n, and a small number k. Its inputs are
//   of its type:  d its shape   D any shape   s a scalar   u [n]
//   integers:     1 a scalar    r [rank]      R [2 rank]   v [k]   V [2 k]   p [n]   c [n, k]
//                 i any shape   j its shape
//   floats:       f a scalar    w [n]         b [n, 4]     e any shape
//                 x [n, 3, 4]   y [n, k, 3]
// and its outputs t of its type, * k of those, ? of any type, I int32, L int64, B uint8, F float32.
struct pattern {
    const char *name;
    const char *inputs;
    const char *outputs;
};

static const struct pattern patterns[] = {
    {"batch_to_space", "dvV", "t"},
    {"batched_non_max_suppression", "xy1ff", "I"},
    {"bitcast", "d", "?"},
    {"broadcast_args", "vr", "I"},
    {"broadcast_to", "dr", "t"},
    {"bucketize", "d", "I"},
    {"depth_to_space", "d", "t"},
    {"dilate", "drs", "t"},
    {"dynamic_update_slice", "ddr", "t"},
    {"embedding_lookup", "vd", "?"},
    {"embedding_lookup_sparse", "pcvwe", "F"},
    {"fill", "rs", "t"},
    {"gather", "di", "t"},
    {"gather_elements", "dj", "t"},
    {"gather_nd", "dc", "t"},
    {"hashtable_lookup", "vpd", "tB"},
    {"lsh_projection", "edw", "I"},
    {"matrix_diag", "d", "t"},
    {"matrix_set_diag", "dD", "t"},
    {"mirror_pad", "dR", "t"},
    {"non_max_suppression", "bw1ff", "II"},
    {"one_hot", "i1ss", "t"},
    {"range", "sss", "t"},
    {"rank", "d", "I"},
    {"reduce_window", "dsrrr", "t"},
    {"reverse", "dv", "t"},
    {"reverse_sequence", "dp", "t"},
    {"scatter_elements", "djd", "t"},
    {"scatter_nd", "cuv", "t"},
    {"segment_sum", "dp", "t"},
    {"slice", "drr", "t"},
    {"soft_non_max_suppression", "bw1fff", "IFI"},
    {"space_to_batch", "dvV", "t"},
    {"space_to_depth", "d", "t"},
    {"sparse_to_dense", "cvus", "t"},
    {"split", "1d", "*"},
    {"split_v", "dv1", "*"},
    {"strided_slice", "dvvv", "t"},
    {"tile", "dr", "t"},
    {"top_k", "d1", "tI"},
    {"unique", "u", "tI"},
    {"unpack", "d", "*"},
    {"unsorted_segment_max", "dp1", "t"},
    {"unsorted_segment_min", "dp1", "t"},
    {"unsorted_segment_prod", "dp1", "t"},
    {"unsorted_segment_sum", "dp1", "t"},
    {"where", "d", "L"},
};

enum {
    MOST_OPERANDS = 6,
    MOST_OUTPUT_ELEMENTS = 20000,
};

struct node {
    struct random *random;
    const struct operator_descriptor *descriptor;
    tarsia_type type;
    tarsia_shape shape;
    int32_t small;
    tarsia_tensor input_tensors[MOST_OPERANDS];
    tarsia_tensor output_tensors[MOST_OPERANDS];
    struct operand inputs[MOST_OPERANDS];
    struct operand outputs[MOST_OPERANDS];
    struct operator_call call;
};

#define PICK(node, array) (array)[random_between((node)->random, 0, COUNT_OF(array) - 1)]

static bool rarely(struct node *node) {
    return random_chance(node->random, 16);
}

// Exact, so that a sanitizer sees any access outside it.
static void *allocate(size_t bytes) {
    void *pointer = malloc(max_size(bytes, 1));
    if (pointer == NULL) {
        abort();
    }
    return pointer;
}

static int32_t draw_integer(struct node *node) {
    static const int32_t common[] = {-1, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3};
    static const int32_t extreme[] = {INT32_MIN, -9, 65536, 1 << 29, INT32_MAX};
    return rarely(node) ? PICK(node, extreme) : PICK(node, common);
}

static tarsia_type draw_type(struct node *node) {
    static const tarsia_type common[] = {TARSIA_FLOAT32, TARSIA_INT8, TARSIA_INT32};
    return random_chance(node->random, 3) ? (tarsia_type)random_between(node->random, 0, 17)
                                          : PICK(node, common);
}

static tarsia_shape draw_shape(struct node *node) {
    static const int32_t sizes[] = {1, 1, 2, 2, 2, 3, 4, 4};
    const bool is_long = rarely(node);
    tarsia_shape shape = {.rank = random_between(node->random, 0, is_long ? TARSIA_MAX_RANK : 4)};
    for (int32_t axis = 0; axis < shape.rank; axis++) {
        shape.dimensions[axis] = is_long ? random_between(node->random, 1, 2) : PICK(node, sizes);
        shape.dimensions[axis] = rarely(node) ? 0 : shape.dimensions[axis];
    }
    return shape;
}

static tarsia_shape shape_for(struct node *node, char letter) {
    const int32_t first = node->shape.dimensions[0];
    const struct {
        const char *letters;
        tarsia_shape shape;
    } shapes[] = {
        {"dj", node->shape},
        {"s1f", {0}},
        {"upw", {1, {first}}},
        {"r", {1, {node->shape.rank}}},
        {"R", {1, {2 * node->shape.rank}}},
        {"v", {1, {node->small}}},
        {"V", {1, {2 * node->small}}},
        {"c", {2, {first, node->small}}},
        {"b", {2, {first, 4}}},
        {"x", {3, {first, 3, 4}}},
        {"y", {3, {first, node->small, 3}}},
    };
    for (size_t index = 0; index < COUNT_OF(shapes); index++) {
        if (strchr(shapes[index].letters, letter) != NULL) {
            return shapes[index].shape;
        }
    }
    return draw_shape(node);
}

static tarsia_type type_for(struct node *node, char letter) {
    if (letter == '?' || rarely(node)) {
        return draw_type(node);
    }
    if (strchr("dDsut*", letter) != NULL) {
        return node->type;
    }
    if (strchr("fwbexyF", letter) != NULL) {
        return TARSIA_FLOAT32;
    }
    if (letter == 'B') {
        return TARSIA_UINT8;
    }
    return letter == 'L' || rarely(node) ? TARSIA_INT64 : TARSIA_INT32;
}

static void *draw_data(struct node *node, const tarsia_tensor *tensor) {
    const size_t count = tarsia_shape_elements(&tensor->shape);
    uint8_t *bytes = allocate(tarsia_tensor_bytes(tensor));
    for (size_t index = 0; index < tarsia_tensor_bytes(tensor); index++) {
        bytes[index] = (uint8_t)random_between(node->random, 0, UINT8_MAX);
    }
    for (size_t index = 0; index < count; index++) {
        if (tensor->type == TARSIA_INT32) {
            ((int32_t *)bytes)[index] = draw_integer(node);
        } else if (tensor->type == TARSIA_INT64) {
            ((int64_t *)bytes)[index] = draw_integer(node) * (rarely(node) ? INT64_C(1) << 32 : 1);
        } else if (tensor->type == TARSIA_FLOAT32 && !rarely(node)) {
            ((float *)bytes)[index] = (float)draw_integer(node) / 2;
        }
    }
    return bytes;
}

static void draw_operands(struct node *node, const struct pattern *pattern) {
    static const float scale = 0.5F;
    static const int32_t zero_point = 0;
    const tarsia_quantization quantization = {!rarely(node), 0, &scale, &zero_point};
    node->call.input_count = strlen(pattern->inputs);
    for (size_t index = 0; index < node->call.input_count; index++) {
        const char letter = pattern->inputs[index];
        tarsia_tensor *tensor = &node->input_tensors[index];
        *tensor = (tarsia_tensor){.name = "", .quantization = quantization};
        tensor->type = type_for(node, letter);
        tensor->shape = rarely(node) ? draw_shape(node) : shape_for(node, letter);
        if (index < node->descriptor->min_inputs || !random_chance(node->random, 3)) {
            node->inputs[index] = (struct operand){tensor, draw_data(node, tensor)};
        }
    }
    const bool is_variadic = pattern->outputs[0] == '*';
    node->call.output_count = is_variadic ? (size_t)node->small : strlen(pattern->outputs);
    for (size_t index = 0; index < node->call.output_count; index++) {
        tarsia_tensor *tensor = &node->output_tensors[index];
        *tensor = (tarsia_tensor){.name = "", .quantization = quantization};
        tensor->type = type_for(node, pattern->outputs[is_variadic ? 0 : index]);
        node->outputs[index].tensor = tensor;
    }
}

// A value that the field refuses leaves its default.
static void draw_attributes(struct node *node, void *attributes) {
    static const float reals[] = {-1, 0.5F, 1, 0};
    attributes_reset(node->descriptor, attributes);
    tarsia_attribute value;
    for (size_t index = 0; attributes_get(node->descriptor, attributes, index, &value); index++) {
        const char *const *choices = node->descriptor->fields[index].choices;
        for (int32_t count = 0; choices != NULL && choices[count] != NULL; count++) {
            value.choice = random_chance(node->random, count + 1) ? choices[count] : value.choice;
        }
        value.integer = draw_integer(node);
        value.bytes = reals;
        value.byte_count = (size_t)random_between(node->random, 0, sizeof(reals));
        attributes_set(node->descriptor, attributes, &value, NULL);
    }
}

// Half the time, `infer` sees only the values that the descriptor asks for.
static tarsia_status infer(struct node *node, tarsia_shape *shapes, tarsia_error *error) {
    const struct operator_descriptor *descriptor = node->descriptor;
    uint32_t known = random_chance(node->random, 2) ? UINT32_MAX : descriptor->static_inputs;
    struct operand inputs[MOST_OPERANDS];
    struct operator_call call = node->call;
    call.inputs = inputs;
    for (size_t pass = 0; pass < 2; pass++) {
        for (size_t index = 0; index < MOST_OPERANDS; index++) {
            inputs[index] = node->inputs[index];
            inputs[index].data = (known & INPUT_BIT(index)) != 0 ? inputs[index].data : NULL;
        }
        if (pass == 0 && descriptor->further_static_inputs != NULL) {
            known |= descriptor->further_static_inputs(&call);
        }
    }
    return descriptor->infer(&call, shapes, error);
}

static tarsia_status make_outputs(struct node *node, size_t *bytes, tarsia_error *error) {
    tarsia_shape shapes[MOST_OPERANDS] = {0};
    TRY(infer(node, shapes, error));
    for (size_t index = 0; index < node->call.output_count; index++) {
        TRY(shape_check(&shapes[index], error));
        if (tarsia_shape_elements(&shapes[index]) > MOST_OUTPUT_ELEMENTS) {
            return FAIL_OUT_OF_MEMORY(error);
        }
        node->output_tensors[index].shape = shapes[index];
        node->outputs[index].data = allocate(tarsia_tensor_bytes(&node->output_tensors[index]));
        *bytes += tarsia_tensor_bytes(&node->output_tensors[index]);
    }
    if (node->descriptor->scratch_bytes != NULL) {
        node->call.scratch = allocate(node->descriptor->scratch_bytes(&node->call));
    }
    return TARSIA_OK;
}

static tarsia_status run_over(struct node *node, uint8_t earlier, uint8_t *results,
                              tarsia_error *error) {
    for (size_t index = 0; index < node->call.output_count; index++) {
        memset(node->outputs[index].data, earlier,
               tarsia_tensor_bytes(node->outputs[index].tensor));
    }
    TRY(node->descriptor->run(&node->call, error));
    for (size_t index = 0; index < node->call.output_count; index++) {
        const size_t bytes = tarsia_tensor_bytes(node->outputs[index].tensor);
        memcpy(results, node->outputs[index].data, bytes);
        results += bytes;
    }
    return TARSIA_OK;
}

// Two runs over different earlier contents agree only if every byte is written.
static tarsia_status run_twice(struct node *node, size_t bytes, tarsia_error *error) {
    uint8_t *results = allocate(2 * bytes);
    const tarsia_status status = run_over(node, 0, results, error);
    if (status == TARSIA_OK) {
        assert_int_equal(run_over(node, UINT8_MAX, results + bytes, error), TARSIA_OK);
        assert_memory_equal(results, results + bytes, bytes);
    } else {
        assert_int_equal(status, TARSIA_INVALID_ARGUMENT);
    }
    free(results);
    return status;
}

static const struct pattern *find_pattern(const char *name) {
    for (size_t index = 0; index < COUNT_OF(patterns); index++) {
        if (strcmp(patterns[index].name, name) == 0) {
            return &patterns[index];
        }
    }
    return NULL;
}

bool has_operand_pattern(const char *operator_name) {
    return find_pattern(operator_name) != NULL;
}

bool try_patterned_node(const char *operator_name, struct random *random) {
    struct node node = {.random = random, .descriptor = operator_find(operator_name)};
    void *attributes = allocate(node.descriptor->attribute_bytes);
    node.call = (struct operator_call){
        .attributes = attributes, .inputs = node.inputs, .outputs = node.outputs};
    node.type = draw_type(&node);
    node.shape = draw_shape(&node);
    node.small = random_between(random, 0, 3);
    draw_attributes(&node, attributes);
    draw_operands(&node, find_pattern(operator_name));
    tarsia_error error = {0};
    size_t bytes = 0;
    tarsia_status status = make_outputs(&node, &bytes, &error);
    if (status == TARSIA_OK && bytes > 0) {
        status = run_twice(&node, bytes, &error);
    }
    if (status != TARSIA_OK) {
        assert_int_equal(status, error.status);
        assert_true(strlen(error.message) > 0);
    }
    for (size_t index = 0; index < MOST_OPERANDS; index++) {
        free(node.inputs[index].data);
        free(node.outputs[index].data);
    }
    free(node.call.scratch);
    free(attributes);
    return status == TARSIA_OK && bytes > 0;
}
