// Whatever passes an operator's `infer` is safe to run. Nodes are drawn at random, with extreme
// attributes, indices and quantisation; the sanitizers see what the assertions cannot.
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/arithmetic.h"
#include "base/compiler.h"
#include "ops/attributes.h"
#include "ops/operators.h"
#include "ops/quantized.h"
#include "support/lone_node.h"
#include "support/patterned_node.h"
#include "support/product_node.h"
#include "support/random_model.h"
#include "support/shaped_node.h"

enum {
    TRIALS = 20000,
    SHAPED_TRIALS = 2000, // most of them run
    LEAST_RUNS = 20,      // fewer would mean that the trials miss an operator's kernel
};

static unsigned short seed[3] = {4, 5, 6};

static size_t below(size_t count) {
    return (size_t)nrand48(seed) % count;
}

#define PICK(array) ((array)[below(COUNT_OF(array))])

static bool rarely(void) {
    return below(8) == 0;
}

static int32_t draw_integer(void) {
    static const int32_t common[] = {-1, 0, 0, 1, 1, 1, 2, 3};
    static const int32_t extreme[] = {INT32_MIN, -9, 65536, 1 << 29, INT32_MAX - 16, INT32_MAX};
    return rarely() ? PICK(extreme) : PICK(common);
}

static float draw_real(void) {
    static const float common[] = {1.0F / 256, 1.0F / 256, 0.1F, 1};
    static const float extreme[] = {0,     -1,    FLT_TRUE_MIN, FLT_MIN,  1e-20F,
                                    1e-8F, 1e20F, FLT_MAX,      INFINITY, NAN};
    return below(4) == 0 ? PICK(extreme) : PICK(common);
}

static tarsia_type draw_type(void) {
    static const tarsia_type common[] = {TARSIA_FLOAT32, TARSIA_INT8, TARSIA_UINT8, TARSIA_INT32};
    return rarely() ? (tarsia_type)below(TARSIA_COMPLEX128 + 1) : PICK(common);
}

static tarsia_shape draw_shape(int32_t usual_rank) {
    static const int32_t sizes[] = {1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 4, 0};
    tarsia_shape shape = {.rank = rarely() ? (int32_t)below(TARSIA_MAX_RANK + 1) : usual_rank};
    for (int32_t axis = 0; axis < shape.rank; axis++) {
        shape.dimensions[axis] = PICK(sizes);
    }
    return shape;
}

// A value that the field refuses leaves its default.
static void draw_attributes(struct lone_node *node) {
    tarsia_attribute value;
    for (size_t index = 0; attributes_get(node->descriptor, node->attributes, index, &value);
         index++) {
        const char *const *choices = node->descriptor->fields[index].choices;
        const int32_t list[] = {draw_integer(), draw_integer(), draw_integer()};
        value.integer = draw_integer();
        value.real = draw_real();
        value.choice = choices == NULL ? NULL : choices[below(3)];
        value.list = list;
        value.list_count = below(COUNT_OF(list) + 1);
        if (node->descriptor == &operator_byte_table) {
            static const uint8_t entries[BYTE_VALUES + 1] = {1, 2, 3};
            value.bytes = entries;
            value.byte_count = rarely() ? below(sizeof(entries) + 1) : BYTE_VALUES;
        }
        attributes_set(node->descriptor, node->attributes, &value, NULL);
    }
}

struct drawn_encoding {
    float scale;
    int32_t zero_point;
};

static void draw_encoding(tarsia_tensor *tensor, struct drawn_encoding *storage) {
    static const int32_t zero_points[] = {0, 0, 0, 0, 0, 127, -128, 255, INT32_MIN};
    *storage = (struct drawn_encoding){draw_real(), PICK(zero_points)};
    tensor->quantization =
        (tarsia_quantization){!rarely(), 0, &storage->scale, &storage->zero_point};
}

static void add_indices(struct lone_node *node, int32_t count) {
    const struct operand *operand = &node->inputs[node->call.input_count];
    const bool is_wide = rarely();
    lone_node_add_input(node, is_wide ? TARSIA_INT64 : TARSIA_INT32, (tarsia_shape){1, {count}});
    for (size_t index = 0; index < (size_t)count; index++) {
        store_integer(operand, index,
                      draw_integer() * (is_wide && rarely() ? INT64_C(1) << 32 : 1));
    }
}

static void add_data(struct lone_node *node, tarsia_type type, tarsia_shape shape) {
    uint8_t *bytes = lone_node_add_input(node, type, shape);
    for (size_t index = 0; index < tarsia_shape_elements(&shape) * tarsia_type_bytes(type);
         index++) {
        bytes[index] = (uint8_t)below(UINT8_MAX + 1);
    }
}

// Blind drawing seldom finds these operators' types. OPAQUE leaves a type to chance.
static const struct usual_types {
    const char *names;
    tarsia_type first;
    tarsia_type others;
    tarsia_type output;
} usual_types[] = {
    {" equal not_equal less less_equal greater greater_equal ", .output = TARSIA_BOOL},
    {" logical_and logical_or logical_not reduce_any reduce_all ", TARSIA_BOOL, TARSIA_BOOL,
     TARSIA_BOOL},
    {" select select_v2 ", .first = TARSIA_BOOL},
    {" real imag complex_abs ", .first = TARSIA_COMPLEX64, .output = TARSIA_FLOAT32},
    {" rfft2d ", .first = TARSIA_FLOAT32, .output = TARSIA_COMPLEX64},
    {" add sub mul div prelu squared_difference abs sqrt rsqrt exp log gelu logistic tanh "
     "leaky_relu mean sum reduce_prod ",
     TARSIA_INT16, TARSIA_INT16, TARSIA_INT16},
};

static struct usual_types draw_usual_types(const char *name) {
    char word[64];
    snprintf(word, sizeof(word), " %s ", name);
    for (size_t index = 0; index < COUNT_OF(usual_types); index++) {
        if (strstr(usual_types[index].names, word) != NULL && below(2) == 0) {
            return usual_types[index];
        }
    }
    return (struct usual_types){0};
}

static tarsia_type type_or(tarsia_type usual, tarsia_type drawn) {
    return usual == TARSIA_TYPE_OPAQUE ? drawn : usual;
}

static void draw_operands(struct lone_node *node, struct drawn_encoding *encodings) {
    const struct operator_descriptor *descriptor = node->descriptor;
    const size_t most = min_size(descriptor->max_inputs, LONE_NODE_MOST_INPUTS);
    const size_t count = descriptor->min_inputs + below(most - descriptor->min_inputs + 1);
    const struct usual_types usual = draw_usual_types(descriptor->name);
    const tarsia_type type = type_or(usual.others, draw_type());
    const int32_t rank = below(2) == 0 ? 4 : (int32_t)below(4);
    const int32_t index_counts[] = {1, 2, rank, 2 * rank};
    const int32_t index_count = PICK(index_counts);
    for (size_t input = 0; input < count; input++) {
        if ((descriptor->static_inputs & INPUT_BIT(input)) != 0) {
            add_indices(node, index_count);
        } else if (input == 2 && below(2) == 0) {
            add_data(node, draw_type(), draw_shape(1));
        } else {
            const tarsia_type likely = input == 0 ? type_or(usual.first, type) : type;
            add_data(node, rarely() ? draw_type() : likely, draw_shape(rank));
        }
        draw_encoding(&node->input_tensors[input], &encodings[input]);
    }
    node->output_tensor.type = below(3) == 0 ? draw_type() : type_or(usual.output, type);
    draw_encoding(&node->output_tensor, &encodings[LONE_NODE_MOST_INPUTS]);
}

// Two runs over different earlier contents agree only if every byte is written.
static void assert_fills_output(struct lone_node *node) {
    const size_t bytes = tarsia_tensor_bytes(&node->output_tensor);
    uint8_t *first = test_malloc(bytes);
    lone_node_run(node);
    memcpy(first, node->output.data, bytes);
    memset(node->output.data, UINT8_MAX, bytes);
    lone_node_run(node);
    assert_memory_equal(first, node->output.data, bytes);
    test_free(first);
}

// Returns whether the node ran.
static bool try_node(const char *name, struct random *random) {
    const bool is_drawn = is_product(name) && below(2) == 0;
    struct lone_node *node = is_drawn ? product_node(name, random, true) : lone_node_create(name);
    struct drawn_encoding encodings[LONE_NODE_MOST_INPUTS + 1];
    if (!is_drawn) {
        draw_attributes(node);
        draw_operands(node, encodings);
    }
    tarsia_error error = {0};
    tarsia_status status = lone_node_infer(node, &error);
    // Values such as a zero divisor fail the run.
    if (status == TARSIA_OK && tarsia_tensor_bytes(&node->output_tensor) > 0) {
        status = node->descriptor->run(&node->call, &error);
        assert_true(status == TARSIA_OK || status == TARSIA_INVALID_ARGUMENT);
    }
    const bool runs = status == TARSIA_OK && tarsia_tensor_bytes(&node->output_tensor) > 0;
    if (runs) {
        assert_fills_output(node);
    } else if (status != TARSIA_OK) {
        assert_int_equal(status, error.status);
        assert_true(strlen(error.message) > 0);
    }
    lone_node_destroy(node);
    return runs;
}

static void every_node_is_refused_or_runs(void **state) {
    (void)state;
    static const char *const names[] = {
#define OPERATOR(name) #name,
#include "ops/list.h"
#undef OPERATOR
    };
    struct random random = {1};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        // These have no kernel of their own: see test_control.c.
        if (operator_find(names[index])->control != CONTROL_NONE) {
            continue;
        }
        int runs = 0;
        const bool is_shaped = has_operand_shapes(names[index]);
        const uint64_t most = is_shaped ? SHAPED_TRIALS : TRIALS;
        const uint64_t least = thinned_count(most);
        for (uint64_t trial = 0; trial < most && (trial < least || runs < LEAST_RUNS); trial++) {
            if (is_shaped) {
                runs += try_shaped_node(names[index], &random);
                continue;
            }
            runs += has_operand_pattern(names[index]) ? try_patterned_node(names[index], &random)
                                                      : try_node(names[index], &random);
        }
        if (runs < LEAST_RUNS) {
            fail_msg("only %d nodes of %s ran", runs, names[index]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_node_is_refused_or_runs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
