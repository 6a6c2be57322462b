// Layers that take a sequence in chunks, and hand a state from each to the next.
#include "formats/onnx/loop.h"
#include "formats/onnx/rows/rows.h"

// ---- CausalConvWithState ----

static struct value *lower_causal_convolution(struct onnx_node *node) {
    static const char *const activations[] = {"none", "silu", "swish", NULL};
    struct value *input = input_at(node, 0);
    struct value *filter = input_at(node, 1);
    const int64_t dilation = integer_attribute(node, "dilation", 1);
    if (dilation < 1 || dilation > INT32_MAX) {
        return INVALID(node, "expected a positive dilation that fits 32 bits, found another");
    }
    struct value *length = size_of(input, 2);
    struct value *history =
        times(with_number(&operator_sub, size_of(filter, 2), 1), integer(input, dilation));
    struct value *sizes = LIST(sizes_of(input, 0, 2), history);
    struct value *past = input_at(node, 3) != NULL ? reshaped(input_at(node, 3), sizes)
                                                   : filled(sizes, number_like(input, 0));
    struct value *samples = joined(VALUES(past, input), 2);
    set_output(node, 1,
               sliced(samples, INTEGERS(input, 2), length, INTEGERS(input, INT64_MAX), NULL));
    // The window must fit even if there is no input, so then one result is made and dropped.
    struct value *extra = LIST(INTEGERS(input, 0, 0), with_number(&operator_equal, length, 0));
    samples = padded(samples, INTEGERS(input, 0, 0, 0), extra, NULL);
    struct value *result =
        emit(&operator_depthwise_conv_2d,
             VALUES(unsqueezed(channels_last(samples), INTEGERS(input, 1)),
                    unsqueezed(moved_axis(filter, 0, 2), INTEGERS(input, 0)), input_at(node, 2)),
             SETTINGS({"dilation_width", (double)dilation}));
    if (choice_attribute(node, "activation", activations) != 0) {
        result = times(result, unary(&operator_logistic, result));
    }
    result = channels_first(squeezed(result, INTEGERS(input, 1)));
    return reshaped(sliced(result, INTEGERS(input, 2), INTEGERS(input, 0), length, NULL),
                    shape_of(input));
}

// ---- LinearAttention ----

enum {
    QUERIES,
    KEYS,
    VALUES_INPUT,
    PAST_STATE,
    DECAYS,
    RATES,
    INPUT_COUNT,

    // The bits of an update rule's number.
    RULE_IS_UNGATED = 1,
    RULE_HAS_NO_DELTA = 2,

    // About what a file would take to spell one step out.
    STEP_BYTES = 2048,
};

// The state is batches x key heads x the value heads of each x key depth x value depth. The context
// is the inputs, shaped to broadcast with it once the axis of time is taken out.
static struct values attend_to_token(const struct loop *loop, struct value *number,
                                     struct values carried) {
    struct value *const *sequences = loop->context;
    struct value *token[INPUT_COUNT];
    for (size_t index = 0; index < INPUT_COUNT; index++) {
        token[index] = sequences[index] != NULL ? gathered(sequences[index], number, 1) : NULL;
    }
    struct value *state = carried.items[1];
    state = token[DECAYS] != NULL ? times(state, token[DECAYS]) : state;
    struct value *update = token[VALUES_INPUT];
    if (token[RATES] != NULL) {
        struct value *recalled =
            reduced(&operator_sum, times(state, token[KEYS]), INTEGERS(state, -2), true);
        update = times(minus(update, recalled), token[RATES]);
    }
    state = plus(state, times(token[KEYS], update));
    struct value *const results[] = {carried.items[0], state, matrix_product(token[QUERIES], state),
                                     state};
    struct value **items = sketch_allocate(state->sketch, 1, sizeof(results));
    if (items == NULL) {
        return (struct values){0};
    }
    memcpy((void *)items, (const void *)results, sizeof(results));
    return (struct values){items, carried.count + loop->stack_count};
}

struct head_counts {
    int64_t queries;
    int64_t keys;
    int64_t values;
};

static bool read_linear_attention(struct onnx_node *node, struct head_counts *heads) {
    static const char *const rules[] = {"gated_delta", "delta", "gated", "linear", NULL};
    const size_t rule = choice_attribute(node, "update_rule", rules);
    const int64_t stated_values = integer_attribute(node, "v_num_heads", 0);
    heads->queries = integer_attribute(node, "q_num_heads", 0);
    heads->keys = integer_attribute(node, "kv_num_heads", 0);
    heads->values = stated_values != 0 ? stated_values : heads->keys;
    accept_attribute(node, "chunk_size");
    if (min_int(heads->queries, min_int(heads->keys, heads->values)) < 1 ||
        heads->queries % heads->keys != 0 || heads->values % heads->keys != 0 ||
        (stated_values != 0 && heads->queries != heads->keys)) {
        INVALID(node, "expected the heads of queries or else of values to be a multiple of the "
                      "keys', found other counts");
    }
    if (((rule & RULE_IS_UNGATED) != 0) != (exact_input(node, DECAYS) == NULL) ||
        ((rule & RULE_HAS_NO_DELTA) != 0) != (exact_input(node, RATES) == NULL)) {
        INVALID(node, "expected the decay and beta that the rule '%s' takes, found others",
                rules[rule]);
    }
    return node->sketch->status == TARSIA_OK;
}

// The size of each of `count` equal parts of an input's features.
static struct value *share_of(struct onnx_node *node, size_t input, int64_t count) {
    return divided(size_of(exact_input(node, input), 2), integer(node->near, count));
}

static struct value *by_token(struct onnx_node *node, size_t input, struct value *sizes) {
    return reshaped(input_at(node, input), LIST(sizes_of(exact_input(node, QUERIES), 0, 2), sizes));
}

static void shape_sequences(struct onnx_node *node, struct head_counts heads,
                            struct value **sequences) {
    struct value *near = node->near;
    struct value *depth = share_of(node, QUERIES, heads.queries);
    struct value *one = integer(near, 1);
    struct value *groups = INTEGERS(near, heads.keys, heads.values / heads.keys);
    const float scale = real_attribute(node, "scale", 0);
    struct value *queries = by_token(
        node, QUERIES, LIST(INTEGERS(near, heads.keys, 1, heads.queries / heads.keys), depth));
    sequences[QUERIES] = scale != 0
                             ? with_number(&operator_mul, queries, scale)
                             : times(queries, unary(&operator_rsqrt, cast(depth, TARSIA_FLOAT32)));
    sequences[KEYS] = by_token(node, KEYS, LIST(INTEGERS(near, heads.keys, 1), depth, one));
    sequences[VALUES_INPUT] =
        by_token(node, VALUES_INPUT, LIST(groups, one, share_of(node, VALUES_INPUT, heads.values)));
    if (exact_input(node, DECAYS) != NULL) {
        sequences[DECAYS] =
            unary(&operator_exp,
                  by_token(node, DECAYS, LIST(groups, share_of(node, DECAYS, heads.values), one)));
    }
    // There is one rate for all heads, or one for each.
    if (exact_input(node, RATES) != NULL) {
        struct value *sizes = binary(&operator_minimum, groups, share_of(node, RATES, 1));
        sequences[RATES] = by_token(node, RATES, LIST(sizes, one, one));
    }
}

static struct value *lower_linear_attention(struct onnx_node *node) {
    struct head_counts heads;
    struct value *sequences[INPUT_COUNT] = {0};
    if (!read_linear_attention(node, &heads)) {
        return NULL;
    }
    shape_sequences(node, heads, sequences);
    struct value *queries = exact_input(node, QUERIES);
    struct value *past = exact_input(node, PAST_STATE);
    struct value *batches = size_of(queries, 0);
    struct value *value_depth = share_of(node, VALUES_INPUT, heads.values);
    struct value *depths = LIST(share_of(node, QUERIES, heads.queries), value_depth);
    struct value *sizes =
        LIST(batches, INTEGERS(queries, heads.keys, heads.values / heads.keys), depths);
    struct value *state = past != NULL ? reshaped(widened(past), sizes)
                                       : filled(sizes, number_like(sequences[QUERIES], 0));
    const struct values results = run_loop(&(struct loop){
        node,
        STEP_BYTES,
        .most_trips = squeezed(size_of(queries, 1), INTEGERS(queries, 0)),
        .first = VALUES(cast(integer(queries, 1), TARSIA_BOOL), state),
        .stack_count = 1 + has_output(node, 2),
        .iterate = attend_to_token,
        .context = (const void *)sequences,
    });
    if (results.count == 0) {
        return NULL;
    }
    const tarsia_type state_type = (past != NULL ? past : queries)->tensor.type;
    struct value *tokens = sizes_of(queries, 0, 2);
    sizes = LIST(integer(queries, heads.values), depths);
    set_exact_output(node, 1, cast(reshaped(results.items[1], LIST(batches, sizes)), state_type));
    if (has_output(node, 2)) {
        struct value *states = reshaped(moved_axis(results.items[3], 0, 1), LIST(tokens, sizes));
        set_exact_output(node, 2, cast(states, state_type));
    }
    struct value *width =
        times(value_depth, integer(queries, max_int(heads.queries, heads.values)));
    return reshaped(moved_axis(results.items[2], 0, 1), LIST(tokens, width));
}

const struct onnx_row onnx_streaming_rows[] = {
    ROW("CausalConvWithState", lower_causal_convolution, 2, 4),
    ROW("LinearAttention", lower_linear_attention, PAST_STATE, INPUT_COUNT),
    END_OF_ROWS,
};
