// The table of ops/routines.h. Weights are read where the file has them, four rows at a time.
#include "ops/routines.h"

#include "backends/cpu/kernels/common/functions.h"
#include "ops/q15.h"
#include "row_sums.h"

enum {
    GROUP = 4,
    SHORTS = 2 * LANES,
};

#define EACH_ROW                                                                                   \
    UNROLL                                                                                         \
    for (size_t row = 0; row < GROUP; row++)

// Where the rows of a group and their vectors start, in elements. The last row fills up the last
// group.
struct group {
    size_t rows[GROUP];
    size_t vectors[GROUP];
};

static ALWAYS_INLINE struct group group_at(const struct row_products *products, size_t first) {
    struct group group;
    EACH_ROW {
        const size_t number = min_size(first + row, products->rows - 1);
        group.rows[row] = number * products->columns;
        group.vectors[row] = number * products->vector_step;
    }
    return group;
}

static void dot_floats(const struct row_products *shared, float *sums) {
    const struct row_products products = *shared;
    const float *matrix = products.matrix;
    const float *vector = products.vector;
    const size_t rest = products.columns % LANES;
    const size_t whole = products.columns - rest;
    for (size_t first = 0; first < products.rows; first += GROUP) {
        const struct group group = group_at(&products, first);
        floats partial[GROUP];
        EACH_ROW {
            partial[row] =
                rest == 0
                    ? floats_splat(0)
                    : floats_multiply(floats_load_part(matrix + group.rows[row] + whole, rest),
                                      floats_load_part(vector + group.vectors[row] + whole, rest));
        }
        for (size_t column = 0; column < whole; column += LANES) {
            EACH_ROW {
                partial[row] = floats_multiply_add(
                    partial[row], floats_load(matrix + group.rows[row] + column),
                    floats_load(vector + group.vectors[row] + column));
            }
        }
        float totals[GROUP];
        floats_sum_four(partial, totals);
        EACH_ROW {
            if (first + row < products.rows) {
                sums[first + row] += totals[row];
            }
        }
    }
}

static ALWAYS_INLINE void add_totals(const ints partial[GROUP], size_t count, int32_t *sums) {
    uint32_t totals[GROUP];
    ints_sum_four(partial, totals);
    EACH_ROW {
        if (row < count) {
            sums[row] = (int32_t)((uint32_t)sums[row] + totals[row]);
        }
    }
}

static void dot_bytes(const struct row_products *shared, int32_t *sums) {
    const struct row_products products = *shared;
    if (products.columns < SHORTS) {
        plain_routines.dot_bytes(shared, sums);
        return;
    }
    const int8_t *matrix = products.matrix;
    const int16_t *vector = products.vector;
    // The last load of a row ends with it, and zeros cancel what earlier loads cover.
    const size_t last = products.columns - SHORTS;
    const size_t covered = round_up(last, SHORTS) - last;
    int16_t last_values[SHORTS];
    for (size_t index = 0; index < SHORTS; index++) {
        last_values[index] = (int16_t)(vector[last + index] & -(index >= covered));
    }
    const ints ending = ints_load(last_values);
    for (size_t first = 0; first < products.rows; first += GROUP) {
        const struct group group = group_at(&products, first);
        ints partial[GROUP];
        EACH_ROW {
            partial[row] = shorts_multiply_add(
                ints_splat(0), shorts_load_bytes(matrix + group.rows[row] + last), ending);
        }
        for (size_t column = 0; column < last; column += SHORTS) {
            const ints values = ints_load(vector + column);
            EACH_ROW {
                partial[row] = shorts_multiply_add(
                    partial[row], shorts_load_bytes(matrix + group.rows[row] + column), values);
            }
        }
        add_totals(partial, products.rows - first, sums + first);
    }
}

static ALWAYS_INLINE ints load_pairs(const int16_t *source, size_t count) {
    return count == 0 ? ints_splat(0) : floats_as_bits(floats_load_part(source, count));
}

static void dot_shorts(const struct row_products *shared, int32_t *sums) {
    const struct row_products products = *shared;
    const int16_t *matrix = products.matrix;
    const int16_t *vector = products.vector;
    // A part of a vector is made of whole, aligned lanes.
    if (products.columns % 2 != 0 || ((uintptr_t)matrix | (uintptr_t)vector) % sizeof(float) != 0) {
        plain_routines.dot_shorts(shared, sums);
        return;
    }
    const size_t pairs = products.columns % SHORTS / 2;
    const size_t whole = products.columns - 2 * pairs;
    for (size_t first = 0; first < products.rows; first += GROUP) {
        const struct group group = group_at(&products, first);
        ints partial[GROUP];
        EACH_ROW {
            partial[row] = shorts_multiply_add(
                ints_splat(0), load_pairs(matrix + group.rows[row] + whole, pairs),
                load_pairs(vector + group.vectors[row] + whole, pairs));
        }
        for (size_t column = 0; column < whole; column += SHORTS) {
            EACH_ROW {
                partial[row] =
                    shorts_multiply_add(partial[row], ints_load(matrix + group.rows[row] + column),
                                        ints_load(vector + group.vectors[row] + column));
            }
        }
        add_totals(partial, products.rows - first, sums + first);
    }
}

static ALWAYS_INLINE void squash(bool is_tanh, float *values, size_t count) {
    for (size_t first = 0; first < count; first += LANES) {
        const struct lanes lanes = {count - first >= LANES, count - first};
        const floats value = load_floats(values + first, lanes);
        store_floats(values + first, is_tanh ? hyperbolic_tangent(value) : logistic(value), lanes);
    }
}

static void map_logistic(float *values, size_t count) {
    squash(false, values, count);
}

static void map_tanh(float *values, size_t count) {
    squash(true, values, count);
}

const struct routines ISA_SYMBOL(routines) = {
    .dot_floats = dot_floats,
    .dot_bytes = dot_bytes,
    .dot_shorts = dot_shorts,
    .logistic = map_logistic,
    .tanh = map_tanh,
    .logistic_q15 = q15_logistic,
    .tanh_q15 = q15_tanh,
};
