// Attention, spelled out in the order in which a pass finds the fused kernel, and the operators
// around it in a transformer.
#include <math.h>

#include "formats/onnx/rows/rows.h"

enum {
    QUERIES,
    KEYS,
    VALUES_INPUT,
    MASK,
    PAST_KEYS,
    PAST_VALUES,
    KEY_COUNTS,
    INPUT_COUNT,

    SCORES_OUTPUT = 3,
};

// The values of qk_matmul_output_mode.
enum stage {
    STAGE_PRODUCTS,
    STAGE_CAPPED,
    STAGE_MASKED,
    STAGE_WEIGHTS,
    STAGE_COUNT,
};

// ---- Heads ----

// Whether the input is batches x tokens x features, and not batches x heads x tokens x depth.
static bool has_joined_heads(struct onnx_node *node) {
    const int32_t rank = required_rank(node, exact_input(node, 0));
    if (rank != 3 && rank != 4) {
        INVALID(node, "expected an input of rank 3 or 4, found rank %d", (int)rank);
    }
    return rank == 3;
}

// Parts the features, as batches x tokens x heads x depth.
static struct value *parted_heads(struct onnx_node *node, struct value *input, const char *name) {
    const int64_t count = integer_attribute(node, name, 0);
    if (count < 1) {
        return INVALID(node, "expected a positive %s for an input of rank 3, found none", name);
    }
    struct value *heads = integer(input, count);
    return reshaped(input, LIST(sizes_of(input, 0, 2), heads, divided(size_of(input, 2), heads)));
}

static struct value *heads_first(struct onnx_node *node, struct value *input, const char *name) {
    accept_attribute(node, name);
    return has_joined_heads(node) ? moved_axis(parted_heads(node, input, name), 2, 1) : input;
}

// Gives the heads that share keys an axis of their own, over which the keys broadcast. With no
// count of key heads, none share.
static struct value *grouped(struct value *input, struct value *key_heads) {
    if (input == NULL || key_heads == NULL) {
        return input;
    }
    struct value *heads = size_of(input, 1);
    struct value *groups = binary(&operator_minimum, heads, key_heads);
    return reshaped(input,
                    LIST(size_of(input, 0), groups, divided(heads, groups), sizes_of(input, 2, 4)));
}

static struct value *ungrouped(struct value *input) {
    if (input->rank == 4) {
        return input;
    }
    return reshaped(
        input, LIST(size_of(input, 0), product_of(sizes_of(input, 1, 3)), sizes_of(input, 3, 5)));
}

// NULL if each head of the queries is known to have its own keys.
static struct value *shared_key_heads(struct onnx_node *node, struct value *queries,
                                      struct value *keys) {
    double counts[2] = {(double)integer_attribute(node, "q_num_heads", 0),
                        (double)integer_attribute(node, "kv_num_heads", 0)};
    const bool are_known = has_joined_heads(node) || (value_number(size_of(queries, 1), counts) &&
                                                      value_number(size_of(keys, 1), counts + 1));
    return are_known && counts[0] == counts[1] ? NULL : size_of(keys, 1);
}

// ---- Masks. All have rank 4, and NULL allows everything. ----

static struct value *both(struct value *first, struct value *second) {
    if (first == NULL || second == NULL) {
        return first != NULL ? first : second;
    }
    return binary(&operator_logical_and, first, second);
}

static struct value *given_mask(struct onnx_node *node, struct value *keys) {
    struct value *mask = input_at(node, MASK);
    if (mask == NULL) {
        return NULL;
    }
    const bool is_bool = mask->tensor.type == TARSIA_BOOL;
    struct value *sizes = LIST(INTEGERS(mask, 1, 1, 1, 1), shape_of(mask));
    mask = with_rank(
        reshaped(is_bool ? mask : cast(mask, keys->tensor.type), part_of(sizes, 0, -4, INT64_MAX)),
        4);
    if (node->opset < 24) {
        return mask;
    }
    struct value *missing = minus(size_of(keys, 2), size_of(mask, 3));
    return padded(mask, INTEGERS(mask, 0, 0, 0, 0), LIST(INTEGERS(mask, 0, 0, 0), missing),
                  is_bool ? NULL : number_like(mask, -INFINITY));
}

// Negative if that side is open. No sequence is longer than the bound here.
static int64_t window_size(struct onnx_node *node, const char *name) {
    const int64_t size = integer_attribute(node, name, -1);
    if (size < -1) {
        INVALID(node, "expected a %s of -1 or more, found less", name);
    }
    return min_int(size, UINT32_MAX);
}

// The keys that each query may see from its place in the sequence.
static struct value *mask_of_places(struct onnx_node *node, struct value *queries,
                                    struct value *keys) {
    const int64_t left = window_size(node, "left_window_size");
    const int64_t stated_right = window_size(node, "right_window_size");
    const int64_t right = integer_attribute(node, "is_causal", 0) != 0 ? 0 : stated_right;
    struct value *count = size_of(queries, 2);
    struct value *places = unsqueezed(counting(count), INTEGERS(keys, 0, 1, 3));
    struct value *key_places = unsqueezed(counting(size_of(keys, 2)), INTEGERS(keys, 0, 1, 2));
    struct value *allowed = NULL;
    if (input_at(node, PAST_KEYS) != NULL) {
        places = plus(places, size_of(exact_input(node, PAST_KEYS), 2));
    } else if (input_at(node, KEY_COUNTS) != NULL) {
        struct value *ends = reshaped(input_at(node, KEY_COUNTS), INTEGERS(keys, -1, 1, 1, 1));
        places = plus(places, minus(ends, count));
        allowed = binary(&operator_less, key_places, ends);
    }
    if (left >= 0) {
        struct value *first = minus(places, integer(keys, left));
        allowed = both(allowed, binary(&operator_greater_equal, key_places, first));
    }
    if (right >= 0) {
        struct value *last = plus(places, integer(keys, right));
        allowed = both(allowed, binary(&operator_less_equal, key_places, last));
    }
    return allowed;
}

// A query that may see no key has a softmax of NaNs, and gets zeros. Replacing those only in the
// results leaves the fused kernel's pattern whole.
static struct value *zero_unless_any(struct value *seen, struct value *results) {
    if (seen == NULL) {
        return results;
    }
    return chosen(reduced(&operator_reduce_any, seen, INTEGERS(seen, -1), true), results,
                  number_like(results, 0));
}

// ---- Attention ----

// Keys or values after their past, which is also the output of the same number.
static struct value *with_past(struct onnx_node *node, size_t input, tarsia_type type) {
    struct value *past = exact_input(node, input - KEYS + PAST_KEYS);
    struct value *present = heads_first(node, exact_input(node, input), "kv_num_heads");
    present = past != NULL ? joined(VALUES(past, present), 2) : present;
    set_exact_output(node, input, present);
    return cast(widened(present), type);
}

static struct value *scaled_queries(struct onnx_node *node, struct value *queries) {
    if (has_attribute(node, "scale")) {
        return with_number(&operator_mul, queries, real_attribute(node, "scale", 1));
    }
    return times(queries, unary(&operator_rsqrt, cast(size_of(queries, -1), queries->tensor.type)));
}

static struct value *capped(struct onnx_node *node, struct value *scores) {
    const float cap = real_attribute(node, "softcap", 0);
    if (cap == 0) {
        return scores;
    }
    return with_number(&operator_mul,
                       unary(&operator_tanh, with_number(&operator_div, scores, cap)), cap);
}

static struct value *lower_attention(struct onnx_node *node) {
    const int64_t shown = integer_attribute(node, "qk_matmul_output_mode", STAGE_PRODUCTS);
    const bool has_past = exact_input(node, PAST_KEYS) != NULL;
    if (shown < 0 || shown >= STAGE_COUNT) {
        return INVALID(node, "expected a qk_matmul_output_mode from 0 to 3, found another");
    }
    if (has_past != (exact_input(node, PAST_VALUES) != NULL) ||
        (has_past && exact_input(node, KEY_COUNTS) != NULL)) {
        return INVALID(node, "expected past keys with past values and no nonpad_kv_seqlen, or no "
                             "past, found a mixture");
    }
    // The softmax is in float32, or in float64 if the queries are.
    accept_attribute(node, "softmax_precision");
    struct value *queries = heads_first(node, input_at(node, QUERIES), "q_num_heads");
    struct value *keys = with_past(node, KEYS, queries->tensor.type);
    struct value *values = with_past(node, VALUES_INPUT, queries->tensor.type);
    struct value *key_heads = shared_key_heads(node, queries, keys);
    struct value *mask = given_mask(node, keys);
    struct value *biases = mask != NULL && mask->tensor.type != TARSIA_BOOL ? mask : NULL;
    struct value *allowed = both(mask_of_places(node, queries, keys), biases == NULL ? mask : NULL);
    struct value *lowest = number_like(queries, -INFINITY);

    struct value *stages[STAGE_COUNT];
    stages[STAGE_PRODUCTS] = matrix_product(scaled_queries(node, grouped(queries, key_heads)),
                                            moved_axis(grouped(keys, key_heads), -1, -2));
    stages[STAGE_CAPPED] = capped(node, stages[STAGE_PRODUCTS]);
    struct value *scores = stages[STAGE_CAPPED];
    scores = biases != NULL ? plus(scores, grouped(biases, key_heads)) : scores;
    stages[STAGE_MASKED] =
        allowed != NULL ? chosen(grouped(allowed, key_heads), scores, lowest) : scores;
    stages[STAGE_WEIGHTS] = softmax_of(stages[STAGE_MASKED]);
    struct value *results = matrix_product(stages[STAGE_WEIGHTS], grouped(values, key_heads));

    // Causality alone leaves every query the first key.
    const bool may_see_none = mask != NULL || input_at(node, KEY_COUNTS) != NULL ||
                              window_size(node, "left_window_size") >= 0;
    struct value *seen = both(may_see_none ? allowed : NULL,
                              biases != NULL ? binary(&operator_not_equal, biases, lowest) : NULL);
    set_output(node, SCORES_OUTPUT,
               zero_unless_any(shown == STAGE_WEIGHTS ? seen : NULL, ungrouped(stages[shown])));
    results = zero_unless_any(seen, ungrouped(results));
    if (!has_joined_heads(node)) {
        return results;
    }
    results = moved_axis(results, 1, 2);
    return reshaped(results, LIST(sizes_of(results, 0, 2), product_of(sizes_of(results, 2, 4))));
}

// ---- Positions and caches ----

// The file has an angle for each pair, and `rope` takes one for each element.
static struct value *rotation_table(struct onnx_node *node, size_t input, bool is_interleaved) {
    struct value *table = input_at(node, input);
    table = input_at(node, 3) != NULL ? gathered(table, input_at(node, 3), 0) : table;
    struct value *sizes =
        LIST(sizes_of(table, 0, 2), with_number(&operator_mul, size_of(table, 2), 2));
    table = unsqueezed(table, INTEGERS(table, is_interleaved ? 3 : 2));
    table = reshaped(joined(VALUES(table, table), is_interleaved ? 3 : 2), sizes);
    return unsqueezed(table, INTEGERS(table, has_joined_heads(node) ? 2 : 1));
}

static struct value *lower_rotary_embedding(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    const bool is_interleaved = integer_attribute(node, "interleaved", 0) != 0;
    const int64_t depth = integer_attribute(node, "rotary_embedding_dim", 0);
    if (depth < 0) {
        return INVALID(node, "expected a rotary_embedding_dim of 0 or more, found less");
    }
    accept_attribute(node, "num_heads");
    struct value *heads = has_joined_heads(node) ? parted_heads(node, input, "num_heads") : input;
    struct value *result = emit(&operator_rope,
                                VALUES(depth != 0 ? part_of(heads, 3, 0, depth) : heads,
                                       rotation_table(node, 2, is_interleaved),
                                       rotation_table(node, 1, is_interleaved)),
                                SETTINGS({"mode", is_interleaved}));
    result = depth != 0 ? joined(VALUES(result, part_of(heads, 3, depth, INT64_MAX)), 3) : result;
    return heads != input ? reshaped(result, shape_of(input)) : result;
}

static struct value *lower_tensor_scatter(struct onnx_node *node) {
    static const char *const modes[] = {"linear", "circular", NULL};
    struct value *cache = exact_input(node, 0);
    struct value *update = exact_input(node, 1);
    const int64_t axis = integer_attribute(node, "axis", -2);
    if (axis == 0 || axis == -(int64_t)required_rank(node, cache)) {
        return INVALID(node, "expected an axis after that of the batches, found that one");
    }
    struct value *places = along_axis(counting(size_of(update, axis)), cache, axis);
    if (input_at(node, 2) != NULL) {
        places = plus(places, along_axis(input_at(node, 2), cache, 0));
    }
    if (choice_attribute(node, "mode", modes) != 0) {
        places = binary(&operator_floor_mod, places, size_of(cache, axis));
    }
    struct value *sizes = placed(shape_of(cache), INTEGERS(cache, axis), size_of(update, axis));
    set_exact_output(node, 0,
                     emit(&operator_scatter_elements,
                          VALUES(cache, broadcast(places, sizes), update),
                          SETTINGS({"axis", (double)axis})));
    return NULL;
}

const struct onnx_row onnx_attention_rows[] = {
    ROW("Attention", lower_attention, MASK, INPUT_COUNT),
    ROW("RotaryEmbedding", lower_rotary_embedding, 3, 4),
    ROW("TensorScatter", lower_tensor_scatter, 2, 3),
    END_OF_ROWS,
};
