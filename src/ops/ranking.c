// top_k, unique and dense_rank, which sort their input.
#include <string.h>

#include "base/arithmetic.h"
#include "base/sort.h"
#include "ops/attributes.h"
#include "ops/combine.h"
#include "ops/copying.h"
#include "ops/indices.h"
#include "ops/operators.h"

enum {
    // Candidates for the top that may gather beyond twice k, so that a small k sorts less often.
    SPARE_CANDIDATES = 8,
    // `infer` has no scratch, so it counts this many distinct values in each pass.
    KEYS_PER_PASS = 256,
};

// With the room that keyed_sort needs.
static size_t sorting_bytes(size_t count) {
    return saturating_multiply(count, 2 * sizeof(struct keyed));
}

static void copy_element(const struct operand *from, size_t source, const struct operand *to,
                         size_t destination) {
    memcpy(operand_element(to, destination), operand_element(from, source),
           tarsia_type_bytes(to->tensor->type));
}

// ---- top_k: the largest along the last axis, in order; among equals the first comes first ----

static size_t last_dimension(const struct operand *operand) {
    return (size_t)operand->tensor->shape.dimensions[operand->tensor->shape.rank - 1];
}

static tarsia_status infer_top_k(const struct operator_call *call, tarsia_shape *shapes,
                                 tarsia_error *error) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    TRY(check_uniform_type(call, 1, plain_number_types | TYPE_BIT(TARSIA_UINT64), error));
    TRY(check_least_rank(input, "the input", 1, error));
    TRY(check_position_type(call->inputs[1].tensor, "k", error));
    TRY(check_one_value(call->inputs[1].tensor, "k", call->inputs[1].tensor, error));
    TRY(check_position_type(call->outputs[1].tensor, "the indices", error));
    int32_t count = 0;
    TRY(read_amount(&call->inputs[1], 0, "k", 0, &count, error));
    const size_t size = last_dimension(&call->inputs[0]);
    if ((size_t)count > size) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected k to be at most %zu, found %d", size,
                    (int)count);
    }
    if (call->outputs[1].tensor->type == TARSIA_INT16 && size > (size_t)INT16_MAX + 1) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected a last axis that int16 indices reach, found %zu", size);
    }
    shapes[0] = input->shape;
    shapes[0].dimensions[input->shape.rank - 1] = count;
    shapes[1] = shapes[0];
    return TARSIA_OK;
}

static size_t most_candidates(const struct operator_call *call) {
    return min_size(last_dimension(&call->inputs[0]),
                    saturating_add(2 * last_dimension(&call->outputs[0]), SPARE_CANDIDATES));
}

static size_t top_k_scratch_bytes(const struct operator_call *call) {
    return sorting_bytes(most_candidates(call));
}

// Whenever the candidates fill their room, the best k stay and set the bar for the rest.
static void find_top(const struct operator_call *call, size_t first, struct keyed *best) {
    const size_t size = last_dimension(&call->inputs[0]);
    const size_t wanted = last_dimension(&call->outputs[0]);
    const size_t room = most_candidates(call);
    size_t count = 0;
    uint64_t bar = 0;
    for (size_t index = 0; index < size; index++) {
        const uint64_t key = ~order_key(&call->inputs[0], first + index);
        if (index >= room && key >= bar) {
            continue;
        }
        best[count++] = (struct keyed){key, (uint32_t)index};
        if (count == room) {
            keyed_sort(best, count);
            count = wanted;
            bar = best[wanted - 1].key;
        }
    }
    keyed_sort(best, count);
}

static tarsia_status run_top_k(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const struct operand *indices = &call->outputs[1];
    const size_t size = last_dimension(&call->inputs[0]);
    const size_t wanted = last_dimension(indices);
    const size_t rows = tarsia_shape_elements(&indices->tensor->shape) / wanted;
    struct keyed *best = call->scratch;
    for (size_t row = 0; row < rows; row++) {
        find_top(call, row * size, best);
        for (size_t rank = 0; rank < wanted; rank++) {
            const size_t place = row * wanted + rank;
            copy_element(&call->inputs[0], row * size + best[rank].index, &call->outputs[0], place);
            if (indices->tensor->type == TARSIA_INT16) {
                ((int16_t *)indices->data)[place] = (int16_t)best[rank].index;
            } else {
                store_integer(indices, place, best[rank].index);
            }
        }
    }
    return TARSIA_OK;
}

// ---- unique: the distinct values in order of appearance, and each element's place among them ----

// Adds a key to a sorted set, whose largest it may push out. Returns the new count.
static size_t insert_key(uint64_t keys[KEYS_PER_PASS], size_t count, uint64_t key) {
    if (count == KEYS_PER_PASS && key >= keys[count - 1]) {
        return count;
    }
    size_t place = 0;
    for (size_t end = count; place < end;) {
        const size_t middle = (place + end) / 2;
        place = keys[middle] < key ? middle + 1 : place;
        end = keys[middle] < key ? end : middle;
    }
    if (place < count && keys[place] == key) {
        return count;
    }
    const size_t kept = min_size(count, KEYS_PER_PASS - 1);
    memmove(keys + place + 1, keys + place, (kept - place) * sizeof(*keys));
    keys[place] = key;
    return kept + 1;
}

static size_t count_distinct(const struct operand *input) {
    // Scrambling the keys keeps them distinct, and keeps a sorted input from always inserting.
    const uint64_t odd_multiplier = UINT64_C(0x9E3779B97F4A7C15);
    const size_t size = last_dimension(input);
    uint64_t keys[KEYS_PER_PASS] = {0};
    size_t total = 0;
    size_t count = 0;
    do {
        const uint64_t counted = keys[KEYS_PER_PASS - 1];
        count = 0;
        for (size_t index = 0; index < size; index++) {
            const uint64_t key = order_key(input, index) * odd_multiplier;
            count = total == 0 || key > counted ? insert_key(keys, count, key) : count;
        }
        total += count;
    } while (count == KEYS_PER_PASS);
    return total;
}

static tarsia_status infer_unique(const struct operator_call *call, tarsia_shape *shapes,
                                  tarsia_error *error) {
    TRY(check_uniform_type(call, 1, plain_number_types, error));
    TRY(check_rank(call->inputs[0].tensor, "the input", 1, error));
    TRY(check_index_type(call->outputs[1].tensor, "the indices", error));
    shapes[0] = (tarsia_shape){1, {(int32_t)count_distinct(&call->inputs[0])}};
    shapes[1] = call->inputs[0].tensor->shape;
    return TARSIA_OK;
}

static size_t unique_scratch_bytes(const struct operator_call *call) {
    return sorting_bytes(last_dimension(&call->inputs[0]));
}

static tarsia_status run_unique(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const struct operand *places = &call->outputs[1];
    const size_t size = last_dimension(places);
    struct keyed *sorted = call->scratch;
    for (size_t index = 0; index < size; index++) {
        sorted[index] = (struct keyed){order_key(&call->inputs[0], index), (uint32_t)index};
    }
    keyed_sort(sorted, size);
    // Each element first points to the earliest that equals it, which is numbered before it.
    for (size_t index = 0, first = 0; index < size; index++) {
        first = sorted[index].key == sorted[first].key ? first : index;
        store_integer(places, sorted[index].index, sorted[first].index);
    }
    size_t count = 0;
    for (size_t index = 0; index < size; index++) {
        const size_t earliest = (size_t)position_at(places, index);
        if (earliest == index && count < last_dimension(&call->outputs[0])) {
            copy_element(&call->inputs[0], index, &call->outputs[0], count);
            store_integer(places, index, (int64_t)count++);
        } else {
            store_integer(places, index, position_at(places, earliest));
        }
    }
    return TARSIA_OK;
}

// ---- dense_rank: for each row, how many distinct rows come before it in a dictionary's order ----

static tarsia_status infer_dense_rank(const struct operator_call *call, tarsia_shape *shapes,
                                      tarsia_error *error) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    if (!has_type(input, plain_number_types | TYPE_BIT(TARSIA_UINT64))) {
        return fail_unsupported_types(call, error);
    }
    TRY(check_rank(input, "the input", 2, error));
    shapes[0] = (tarsia_shape){1, {input->shape.dimensions[0]}};
    return check_index_type(call->outputs[0].tensor, "the output", error);
}

static size_t dense_rank_scratch_bytes(const struct operator_call *call) {
    return sorting_bytes(last_dimension(&call->outputs[0]));
}

static bool rows_differ(const struct operand *input, size_t first, size_t second) {
    const size_t width = last_dimension(input);
    bool differ = false;
    for (size_t column = 0; column < width && !differ; column++) {
        differ =
            order_key(input, first * width + column) != order_key(input, second * width + column);
    }
    return differ;
}

// The sort is stable, so the columns are taken from the last to the first.
static tarsia_status run_dense_rank(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const struct operand *input = &call->inputs[0];
    const size_t count = last_dimension(&call->outputs[0]);
    const size_t width = last_dimension(input);
    struct keyed *sorted = call->scratch;
    for (size_t row = 0; row < count; row++) {
        sorted[row].index = (uint32_t)row;
    }
    for (size_t column = width; column > 0; column--) {
        for (size_t place = 0; place < count; place++) {
            sorted[place].key = order_key(input, sorted[place].index * width + column - 1);
        }
        keyed_sort(sorted, count);
    }
    int64_t rank = 0;
    for (size_t place = 0; place < count; place++) {
        rank += place > 0 && rows_differ(input, sorted[place - 1].index, sorted[place].index);
        store_integer(&call->outputs[0], sorted[place].index, rank);
    }
    return TARSIA_OK;
}

const struct operator_descriptor operator_top_k = {
    .name = "top_k",
    .manual = {"input, **k**", "float32, float64, integers, uint64, bool; gives the values and "
                               "their indices, which like k may also be int16"},
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 2,
    .static_inputs = INPUT_BIT(1),
    .infer = infer_top_k,
    .run = run_top_k,
    .scratch_bytes = top_k_scratch_bytes,
};

const struct operator_descriptor operator_unique = {
    .name = "unique",
    .manual = {"**vector**", "float32, float64, integers but uint64, bool; gives the distinct "
                             "values, and each element's index among them"},
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 2,
    .static_inputs = INPUT_BIT(0),
    .infer = infer_unique,
    .run = run_unique,
    .scratch_bytes = unique_scratch_bytes,
};

const struct operator_descriptor operator_dense_rank = {
    .name = "dense_rank",
    .manual = {"matrix", "float32, float64, integers, uint64 or bool, to int32 or int64; for each "
                         "row, the number of distinct rows that sort before it"},
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .infer = infer_dense_rank,
    .run = run_dense_rank,
    .scratch_bytes = dense_rank_scratch_bytes,
};
