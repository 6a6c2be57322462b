// attention: softmax(scores) times the values, for each head. Files spell it out, and
// src/passes/attention.c finds it again.
#include "ops/attention.h"

#include <math.h>

#include "ops/check.h"
#include "ops/fields.h"
#include "ops/operators.h"
#include "ops/products.h"
#include "ops/rows.h"

static const char *const roles[] = {"queries", "keys", "values", "biases", "mask"};

enum attention_layout attention_layout_of(const struct operator_call *call, size_t input) {
    const struct attention_attributes *attributes = call->attributes;
    const int32_t layouts[ATTENTION_INPUTS] = {attributes->query_layout, attributes->key_layout,
                                               attributes->value_layout};
    return (enum attention_layout)layouts[input];
}

tarsia_shape attention_shape_of(const struct operator_call *call, size_t input) {
    const tarsia_shape *stored = &call->inputs[input].tensor->shape;
    if (stored->rank < 2) {
        return (tarsia_shape){2, {1, axis_from_end(stored, 1)}};
    }
    tarsia_shape shape = *stored;
    const enum attention_layout layout = attention_layout_of(call, input);
    if (layout != LAYOUT_HTD) {
        const int32_t swapped = stored->rank - (layout == LAYOUT_THD ? 3 : 1);
        shape.dimensions[swapped] = stored->dimensions[stored->rank - 2];
        shape.dimensions[stored->rank - 2] = stored->dimensions[swapped];
    }
    return shape;
}

// ---- Checks ----

static tarsia_status check_matrices(const struct operator_call *call, tarsia_error *error) {
    TRY(check_uniform_type(call, ATTENTION_BIASES, TYPE_BIT(TARSIA_FLOAT32), error));
    for (size_t input = 0; input < ATTENTION_BIASES; input++) {
        const tarsia_shape *shape = &call->inputs[input].tensor->shape;
        const int32_t least = attention_layout_of(call, input) == LAYOUT_THD ? 3 : 2;
        if (shape->rank < least) {
            return FAIL(error, TARSIA_INVALID_MODEL,
                        "expected %s of rank %d or more for their layout, found %s", roles[input],
                        (int)least, shape_text(shape).text);
        }
    }
    return TARSIA_OK;
}

static tarsia_status check_against_scores(const struct operator_call *call, size_t input,
                                          const tarsia_shape *scores, tarsia_error *error) {
    const tarsia_tensor *tensor = call->inputs[input].tensor;
    if (tensor == NULL) {
        return TARSIA_OK;
    }
    const tarsia_type type = input == ATTENTION_MASK ? TARSIA_BOOL : TARSIA_FLOAT32;
    bool fits = tensor->type == type && tensor->shape.rank <= scores->rank &&
                axis_from_end(&tensor->shape, 1) == axis_from_end(scores, 1);
    for (int32_t distance = 2; distance <= scores->rank; distance++) {
        const int32_t size = axis_from_end(&tensor->shape, distance);
        fits = fits && (size == 1 || size == axis_from_end(scores, distance));
    }
    if (!fits) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected the %s to be %s, with an entry for each key, and to broadcast to %s, "
                    "found %s %s",
                    roles[input], tarsia_type_name(type), shape_text(scores).text,
                    tarsia_type_name(tensor->type), shape_text(&tensor->shape).text);
    }
    return TARSIA_OK;
}

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    const struct attention_attributes *attributes = call->attributes;
    TRY(check_matrices(call, error));
    const tarsia_shape queries = attention_shape_of(call, ATTENTION_QUERIES);
    const tarsia_shape keys = attention_shape_of(call, ATTENTION_KEYS);
    const tarsia_shape values = attention_shape_of(call, ATTENTION_VALUES);
    tarsia_shape scores = {0};
    if (axis_from_end(&queries, 1) != axis_from_end(&keys, 1) ||
        axis_from_end(&keys, 2) != axis_from_end(&values, 2) ||
        !shape_broadcast(&queries, &keys, 2, &scores) ||
        !shape_broadcast(&scores, &values, 2, &scores)) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected queries as deep as the keys, a value for each key, and heads that "
                    "broadcast, found %s, %s and %s",
                    shape_text(&queries).text, shape_text(&keys).text, shape_text(&values).text);
    }
    scores.dimensions[scores.rank - 2] = axis_from_end(&queries, 2);
    scores.dimensions[scores.rank - 1] = axis_from_end(&keys, 2);
    TRY(check_against_scores(call, ATTENTION_BIASES, &scores, error));
    TRY(check_against_scores(call, ATTENTION_MASK, &scores, error));
    shapes[0] = scores;
    shapes[0].dimensions[scores.rank - 1] = axis_from_end(&values, 1);
    return check_finite(attributes->scale, "scale", error);
}

// ---- The plain kernel ----

// One head of an input. Steps count elements.
struct head {
    const void *data; // of the whole input; NULL if it is left out
    size_t first;
    size_t tokens;
    size_t depth;
    size_t token_step;
    size_t depth_step;
};

static struct head find_head(const struct operator_call *call, size_t input, size_t matrix) {
    if (call->inputs[input].tensor == NULL) {
        return (struct head){0};
    }
    const tarsia_shape shape = attention_shape_of(call, input);
    const size_t heads = (size_t)axis_from_end(&shape, 3);
    const size_t tokens = (size_t)axis_from_end(&shape, 2);
    const size_t depth = (size_t)axis_from_end(&shape, 1);
    const size_t source = broadcast_matrix(&shape, &call->outputs[0].tensor->shape, matrix);
    struct head head = {call->inputs[input].data, source * tokens * depth, tokens, depth, depth, 1};
    if (attention_layout_of(call, input) == LAYOUT_THD) {
        head.first = (source / heads * heads * tokens + source % heads) * depth;
        head.token_step = heads * depth;
    } else if (attention_layout_of(call, input) == LAYOUT_HDT) {
        head.token_step = 1;
        head.depth_step = tokens;
    }
    return head;
}

static size_t place_in(const struct head *head, size_t token, size_t index) {
    return head->first + (head->tokens == 1 ? 0 : token) * head->token_step +
           index * head->depth_step;
}

static float real_at(const struct head *head, size_t token, size_t index) {
    return ((const float *)head->data)[place_in(head, token, index)];
}

// A float, as in the formula: a bias of -1e9 leaves nothing of the product.
static float score_of(const struct attention_attributes *attributes, const struct head *heads,
                      size_t query, size_t key) {
    const struct head *mask = &heads[ATTENTION_MASK];
    if (mask->data != NULL && (((const uint8_t *)mask->data)[place_in(mask, query, key)] != 0) ==
                                  (attributes->masks_true != 0)) {
        return attributes->filler;
    }
    double sum = 0;
    for (size_t index = 0; index < heads[ATTENTION_KEYS].depth; index++) {
        sum += (double)real_at(&heads[ATTENTION_QUERIES], query, index) *
               real_at(&heads[ATTENTION_KEYS], key, index);
    }
    const struct head *biases = &heads[ATTENTION_BIASES];
    return (float)(sum * attributes->scale) +
           (biases->data != NULL ? real_at(biases, query, key) : 0);
}

static void attend(const struct operator_call *call, const struct head *heads, size_t query,
                   float *results) {
    const struct head *values = &heads[ATTENTION_VALUES];
    double *weights = call->scratch;
    double peak = -INFINITY;
    for (size_t key = 0; key < values->tokens; key++) {
        weights[key] = score_of(call->attributes, heads, query, key);
        peak = weights[key] > peak ? weights[key] : peak;
    }
    double total = 0;
    for (size_t key = 0; key < values->tokens; key++) {
        weights[key] = exp(weights[key] - peak);
        total += weights[key];
    }
    const struct attention_attributes *attributes = call->attributes;
    const bool is_cleared = attributes->clears_nan && isnan(total);
    for (size_t index = 0; index < values->depth; index++) {
        double sum = 0;
        for (size_t key = 0; !is_cleared && key < values->tokens; key++) {
            sum += weights[key] / total * real_at(values, key, index);
        }
        results[index] = (float)sum;
    }
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const tarsia_shape *output = &call->outputs[0].tensor->shape;
    float *results = call->outputs[0].data;
    for (size_t matrix = 0; matrix < shape_product(output, 0, output->rank - 2); matrix++) {
        struct head heads[ATTENTION_INPUTS];
        for (size_t input = 0; input < ATTENTION_INPUTS; input++) {
            heads[input] = find_head(call, input, matrix);
        }
        for (size_t query = 0; query < heads[ATTENTION_QUERIES].tokens; query++) {
            attend(call, heads, query, results);
            results += heads[ATTENTION_VALUES].depth;
        }
    }
    return TARSIA_OK;
}

// ---- The descriptor ----

static size_t scratch_bytes(const struct operator_call *call) {
    const tarsia_shape keys = attention_shape_of(call, ATTENTION_KEYS);
    return saturating_multiply((size_t)axis_from_end(&keys, 2), sizeof(double));
}

static uint64_t macs(const struct operator_call *call) {
    const tarsia_shape *output = &call->outputs[0].tensor->shape;
    const tarsia_shape keys = attention_shape_of(call, ATTENTION_KEYS);
    return (uint64_t)shape_product(output, 0, output->rank - 1) *
           (uint64_t)axis_from_end(&keys, 2) *
           ((uint64_t)axis_from_end(&keys, 1) + (uint64_t)axis_from_end(output, 1));
}

static struct range input_rows(const struct operator_call *call, size_t input, struct range rows) {
    return attention_layout_of(call, input) == LAYOUT_THD ? all_rows(call->inputs[input].tensor)
                                                          : matching_rows(call, input, rows);
}

static const char *const layout_choices[] = {"htd", "thd", "hdt", NULL};

static const struct attribute_field fields[] = {
    CHOICE_FIELD(attention_attributes, query_layout, layout_choices),
    CHOICE_FIELD(attention_attributes, key_layout, layout_choices),
    CHOICE_FIELD(attention_attributes, value_layout, layout_choices),
    REAL_FIELD(attention_attributes, scale, 1),
    REAL_FIELD(attention_attributes, filler, 0),
    FLAG_FIELD(attention_attributes, masks_true),
    FLAG_FIELD(attention_attributes, clears_nan),
    END_OF_FIELDS,
};

const struct operator_descriptor operator_attention = {
    .name = "attention",
    .manual = {"queries, keys, values, [biases], [a bool mask]",
               "float32; a layout orders the last three axes, heads, tokens and depth; a score is "
               "`scale` times the product plus the bias, or `filler` where the mask equals "
               "`masks_true`; with `clears_nan` a query whose softmax is NaN gets zeros"},
    .min_inputs = ATTENTION_BIASES,
    .max_inputs = ATTENTION_INPUTS,
    .output_count = 1,
    .fields = fields,
    .attribute_bytes = sizeof(struct attention_attributes),
    .infer = infer,
    .run = run,
    .scratch_bytes = scratch_bytes,
    .macs = macs,
    .input_rows = input_rows,
};
