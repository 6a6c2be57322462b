// The inner loops of recurrent cells, against the reference backend's.
#include "ops/routines.h"

#include <math.h>
#include <string.h>

#include "checks.h"
#include "grid.h"
#include "ops/q15.h"
#include "support/check.h"

static struct row_products choose_products(struct trial *trial, bool may_step) {
    struct row_products products = {.rows = trial_count(trial, "rows", 20, 64)};
    products.columns = trial_count(trial, "columns", 70, 128);
    products.vector_step = may_step && trial_chance(trial, "steps", 2) ? products.columns : 0;
    return products;
}

static size_t vector_length(const struct row_products *products) {
    return (products->rows - 1) * products->vector_step + products->columns;
}

static void *guarded_bytes(struct trial *trial, size_t bytes) {
    return trial_buffer(trial, bytes, (enum guarded_side)trial_index(trial, 2));
}

void check_dot_floats(struct trial *trial) {
    struct row_products products = choose_products(trial, true);
    const struct grid matrix = grid_vector(trial, ELEMENTS_FLOAT, products.rows * products.columns);
    const struct grid vector = grid_vector(trial, ELEMENTS_FLOAT, vector_length(&products));
    const struct grid found = grid_vector(trial, ELEMENTS_FLOAT, products.rows);
    const struct grid expected = grid_copy(trial, &found);
    products.matrix = matrix.data;
    products.vector = vector.data;
    for (size_t row = 0; row < products.rows; row++) {
        for (size_t column = 0; column < products.columns; column++) {
            *(float *)grid_at(&expected, 0, row) +=
                *(float *)grid_at(&matrix, 0, row * products.columns + column) *
                *(float *)grid_at(&vector, 0, row * products.vector_step + column);
        }
    }
    while (trial_repeats(trial, products.rows * products.columns)) {
        trial->kernels->routines->dot_floats(&products, grid_at(&found, 0, 0));
    }
    if (!trial->is_timed) {
        assert_grids_equal(&found, &expected);
    }
}

// The trial's function is the size of a weight.
void check_dot_integers(struct trial *trial) {
    const struct routines *routines = trial->kernels->routines;
    const bool is_wide = trial->function == sizeof(int16_t);
    struct row_products products = choose_products(trial, is_wide);
    const size_t sum_bytes = products.rows * sizeof(int32_t);
    products.matrix =
        guarded_bytes(trial, products.rows * products.columns * (size_t)trial->function);
    products.vector = guarded_bytes(trial, vector_length(&products) * sizeof(int16_t));
    int32_t *found = guarded_bytes(trial, sum_bytes);
    uint32_t *expected = memcpy(guarded_bytes(trial, sum_bytes), found, sum_bytes);
    for (size_t index = 0; index < products.rows * products.columns; index++) {
        const size_t row = index / products.columns;
        const int32_t weight = is_wide ? ((const int16_t *)products.matrix)[index]
                                       : ((const int8_t *)products.matrix)[index];
        const int16_t *vector = (const int16_t *)products.vector + row * products.vector_step;
        expected[row] += (uint32_t)(weight * vector[index % products.columns]);
    }
    while (trial_repeats(trial, products.rows * products.columns)) {
        (is_wide ? routines->dot_shorts : routines->dot_bytes)(&products, found);
    }
    if (!trial->is_timed) {
        assert_memory_equal(found, expected, sum_bytes);
    }
}

static double true_gate(bool is_tanh, double value) {
    return is_tanh ? tanh(value) : 1 / (1 + exp(-value));
}

void check_gate_floats(struct trial *trial) {
    const struct routines *routines = trial->kernels->routines;
    const bool is_tanh = trial_chance(trial, "tanh", 2);
    const struct grid found =
        grid_vector(trial, ELEMENTS_FLOAT, trial_count(trial, "count", 40, 256));
    const struct grid expected = grid_copy(trial, &found);
    for (size_t index = 0; index < found.channel_count; index++) {
        float *value = grid_at(&expected, 0, index);
        *value = (float)true_gate(is_tanh, *value);
    }
    while (trial_repeats(trial, found.channel_count)) {
        (is_tanh ? routines->tanh : routines->logistic)(grid_at(&found, 0, 0), found.channel_count);
    }
    if (!trial->is_timed) {
        assert_grids_close(&found, &expected, 1e-5F);
    }
}

// Equal to the plain loops, which LiteRT checks, and near the true function.
void check_gate_shorts(struct trial *trial) {
    const double tolerance = 1e-3;
    const struct routines *routines = trial->kernels->routines;
    const bool is_tanh = trial_chance(trial, "tanh", 2);
    const int32_t bits =
        is_tanh ? trial_choose(trial, "bits", 0, TANH_MOST_INTEGER_BITS, 3) : GATE_INTEGER_BITS;
    const size_t count = trial_count(trial, "count", 40, 256);
    const int16_t *inputs = guarded_bytes(trial, count * sizeof(*inputs));
    int32_t *found = guarded_bytes(trial, count * sizeof(*found));
    for (size_t index = 0; index < count; index++) {
        found[index] = inputs[index];
    }
    while (trial_repeats(trial, count)) {
        if (is_tanh) {
            routines->tanh_q15(found, count, bits);
        } else {
            routines->logistic_q15(found, count);
        }
    }
    for (size_t index = 0; index < count && !trial->is_timed; index++) {
        int32_t plain = inputs[index];
        if (is_tanh) {
            plain_routines.tanh_q15(&plain, 1, bits);
        } else {
            plain_routines.logistic_q15(&plain, 1);
        }
        const double real = true_gate(is_tanh, ldexp(inputs[index], bits - Q15_FRACTION_BITS));
        assert_int_equal(found[index], plain);
        assert_true(fabs(ldexp(plain, -Q15_FRACTION_BITS) - real) < tolerance);
    }
}
