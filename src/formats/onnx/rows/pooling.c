// Pools over one to three axes, global pools, and unpooling.
#include <math.h>

#include "formats/onnx/rows/rows.h"
#include "formats/onnx/rows/window.h"
#include "formats/sketch/integers.h"
#include "ops/quantized.h"

struct pool {
    struct onnx_window window;
    int64_t kernel[MOST_WINDOW_AXES];
    struct value *kernel_sizes;
    struct value *input;
    // Padding that is not yet in the input, and takes no part in a result.
    struct window_pads pads;
    bool is_same; // as our operators' "same"
};

// The choices of reduce_window's function.
enum window_function {
    WINDOW_SUM = 1,
    WINDOW_MAXIMUM = 4,
};

static bool read_pool(struct onnx_node *node, struct pool *pool) {
    *pool = (struct pool){.kernel_sizes = integers_attribute(node, "kernel_shape"),
                          .input = input_at(node, 0)};
    if (pool->kernel_sizes == NULL) {
        INVALID(node, "expected the attribute 'kernel_shape', found none");
        return false;
    }
    const int64_t count = min_int(pool->kernel_sizes->tensor.shape.dimensions[0], INT32_MAX - 2);
    if (!read_window(node, (int32_t)count + 2, &pool->window)) {
        return false;
    }
    read_amounts(node, "kernel_shape", pool->window.axis_count, 1, pool->kernel);
    pool->pads = window_pads(&pool->window, pool->input, pool->kernel_sizes);
    pool->is_same = pool->window.auto_pad == PADS_SAME_UPPER;
    return node->sketch->status == TARSIA_OK;
}

// Rounding the number of windows up is padding by all but one pixel of a stride, short of letting a
// window start in the padding. That holds for an image of any size.
static void apply_ceil_mode(struct onnx_node *node, struct pool *pool) {
    const struct onnx_window *window = &pool->window;
    if (integer_attribute(node, "ceil_mode", 0) != 0 &&
        (window->auto_pad == PADS_STATED || window->auto_pad == PADS_VALID)) {
        struct value *stated = pool->pads.after;
        struct value *most = binary(
            &operator_minimum, plus(stated, integers(stated, window->axis_count, window->strides)),
            window_spans(window, pool->kernel_sizes));
        pool->pads.after = binary(&operator_maximum, with_number(&operator_sub, most, 1), stated);
    }
}

// NULL unless our operator for images can do it.
static struct value *pool_image(const struct pool *pool,
                                const struct operator_descriptor *descriptor) {
    const struct onnx_window *window = &pool->window;
    int64_t pads[2 * MOST_WINDOW_AXES] = {0};
    size_t count = 0;
    bool fits = window->axis_count <= 2 && !is_dilated(window) &&
                pool->input->tensor.type == TARSIA_FLOAT32 &&
                (pool->is_same || value_integers(LIST(pool->pads.before, pool->pads.after),
                                                 COUNT_OF(pads), pads, &count));
    for (size_t axis = 0; axis < window->axis_count; axis++) {
        fits &= max_int(pads[axis], pads[window->axis_count + axis]) < pool->kernel[axis];
    }
    if (!fits) {
        return NULL;
    }
    const struct step_request request = {
        descriptor, VALUES(as_pixels(window, pool->input)),
        .settings = SETTINGS({"filter_height", image_entry(window, pool->kernel, 0, 1)},
                             {"filter_width", image_entry(window, pool->kernel, 1, 1)})};
    return from_pixels(window, emit_windowed(window, pool->is_same ? NULL : pads, request));
}

static struct value *fold_windows(const struct pool *pool, struct value *terms,
                                  enum window_function function) {
    const struct onnx_window *window = &pool->window;
    struct value *neutral = number_like(terms, function == WINDOW_SUM ? 0 : -INFINITY);
    struct value *ones = INTEGERS(terms, 1, 1);
    return emit(&operator_reduce_window,
                VALUES(padded_planes(terms, pool->pads, neutral), neutral,
                       LIST(ones, pool->kernel_sizes),
                       LIST(ones, integers(terms, window->axis_count, window->strides)),
                       LIST(ones, integers(terms, window->axis_count, window->dilations))),
                SETTINGS({"function", function}));
}

// ---- Maxima ----

// Where in its own plane each maximum is first found, as planes x windows.
static struct value *find_maxima(const struct pool *pool, struct value *maxima,
                                 struct value *plane_count) {
    struct value *input = pool->input;
    struct value *sizes = sizes_of(input, 2, INT64_MAX);
    struct value *area = product_of(sizes);
    struct value *planes = padded_planes(input, pool->pads, number_like(input, -INFINITY));
    struct value *padded_sizes = sizes_of(planes, 2, INT64_MAX);
    struct value *places = window_places(&pool->window, padded_sizes, pool->kernel_sizes);
    struct value *taps =
        gathered(reshaped(planes, LIST(plane_count, product_of(padded_sizes))), places, 1);
    // The padding gets the last number, so that any pixel is preferred to it.
    struct value *last = with_number(&operator_sub, area, 1);
    struct value *numbers =
        padded(reshaped(counting(area), sizes), pool->pads.before, pool->pads.after, last);
    struct value *is_less =
        binary(&operator_less, taps,
               reshaped(maxima, LIST(plane_count, integer(input, 1), size_of(places, 1))));
    return reduced(&operator_reduce_min,
                   chosen(is_less, last, gathered(flattened(numbers), places, 0)),
                   INTEGERS(input, 1), false);
}

static struct value *indices_of_maxima(const struct pool *pool, struct value *maxima,
                                       bool is_column_major) {
    struct value *sizes = sizes_of(pool->input, 2, INT64_MAX);
    struct value *area = product_of(sizes);
    struct value *plane_count = product_of(sizes_of(pool->input, 0, 2));
    struct value *found = find_maxima(pool, maxima, plane_count);
    if (is_column_major) {
        const size_t count = pool->window.axis_count;
        struct value *backwards = integers(sizes, count, (int64_t[]){2, 1, 0} + (3 - count));
        struct value *numbers = reshaped(counting(area), gathered(sizes, backwards, 0));
        found = gathered(flattened(transposed(numbers, backwards)), found, 0);
    }
    struct value *starts = unsqueezed(times(counting(plane_count), area), INTEGERS(sizes, 1));
    return reshaped(plus(found, starts), shape_of(maxima));
}

static struct value *lower_max_pool(struct onnx_node *node) {
    struct pool pool;
    if (!read_pool(node, &pool)) {
        return pool.input;
    }
    apply_ceil_mode(node, &pool);
    const tarsia_type type = pool.input->tensor.type;
    // Bytes are pooled as the real numbers that they stand for, which then leads back to bytes.
    struct value *steps = is_8_bit(type) ? any_steps(pool.input) : NULL;
    pool.input = steps != NULL ? real_from_steps(steps) : pool.input;
    struct value *maxima = pool_image(&pool, &operator_max_pool_2d);
    maxima = maxima != NULL ? maxima : fold_windows(&pool, pool.input, WINDOW_MAXIMUM);
    const bool is_column_major = integer_attribute(node, "storage_order", 0) != 0;
    if (has_output(node, 1)) {
        set_output(node, 1, indices_of_maxima(&pool, maxima, is_column_major));
    }
    bool is_fused = false;
    return steps != NULL ? stored_from_steps(steps_of(maxima, grid_of(steps), &is_fused), type)
                         : maxima;
}

static struct value *lower_max_unpool(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *kernel_sizes = integers_attribute(node, "kernel_shape");
    struct value *strides = integers_attribute(node, "strides");
    struct value *pads = integers_attribute(node, "pads");
    struct value *shape = input_at(node, 2);
    if (kernel_sizes == NULL) {
        return INVALID(node, "expected the attribute 'kernel_shape', found none");
    }
    if (shape == NULL) {
        struct value *steps = with_number(&operator_sub, sizes_of(input, 2, INT64_MAX), 1);
        struct value *sizes = plus(strides != NULL ? times(steps, strides) : steps, kernel_sizes);
        if (pads != NULL) {
            sizes = minus(sizes, reduced(&operator_sum, reshaped(pads, INTEGERS(pads, 2, -1)),
                                         INTEGERS(pads, 0), false));
        }
        shape = LIST(sizes_of(input, 0, 2), sizes);
    }
    struct value *zeros = filled(product_of(shape), number_like(input, 0));
    return reshaped(placed(zeros, flattened(input_at(node, 1)), flattened(input)), shape);
}

// ---- Means and norms ----

static struct value *lower_average_pool(struct onnx_node *node) {
    struct pool pool;
    if (!read_pool(node, &pool)) {
        return pool.input;
    }
    const struct window_pads stated = pool.pads;
    apply_ceil_mode(node, &pool);
    // What the ceiling adds is never counted.
    if (integer_attribute(node, "count_include_pad", 0) != 0) {
        // With dilations, ONNX's own implementations differ on that.
        if (pool.pads.after != stated.after && is_dilated(&pool.window)) {
            return REFUSE(node, "expected at most two of ceil_mode, count_include_pad and "
                                "dilations, found all");
        }
        pool.input = padded_planes(pool.input, stated, NULL);
        pool.pads.before = integers(pool.input, pool.window.axis_count, (int64_t[3]){0});
        pool.pads.after = pool.pads.after == stated.after ? pool.pads.before
                                                          : minus(pool.pads.after, stated.after);
        pool.is_same = false;
    }
    struct value *input = pool.input;
    struct value *means = pool_image(&pool, &operator_average_pool_2d);
    if (means != NULL) {
        return means;
    }
    struct value *ones =
        filled(LIST(INTEGERS(input, 1, 1), sizes_of(input, 2, INT64_MAX)), number_like(input, 1));
    return divided(fold_windows(&pool, input, WINDOW_SUM), fold_windows(&pool, ones, WINDOW_SUM));
}

static struct value *spatial_axes(struct value *input) {
    return part_of(counting(rank_of(input)), 0, 2, INT64_MAX);
}

static struct value *lower_global_pool(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    if (input->rank == 4) {
        return channels_first(
            reduced(node->row->descriptor, channels_last(input), INTEGERS(input, 1, 2), true));
    }
    return reduced(node->row->descriptor, input, spatial_axes(input), true);
}

enum {
    GLOBAL = 1
};

static struct value *lower_lp_pool(struct onnx_node *node) {
    const double order = (double)integer_attribute(node, "p", 2);
    if (order < 1) {
        return INVALID(node, "expected a positive p, found %g", order);
    }
    struct value *totals =
        with_number(&operator_pow, unary(&operator_abs, input_at(node, 0)), order);
    struct pool pool;
    if (node->row->variant == GLOBAL) {
        totals = reduced(&operator_sum, totals, spatial_axes(totals), true);
    } else if (read_pool(node, &pool)) {
        apply_ceil_mode(node, &pool);
        totals = fold_windows(&pool, totals, WINDOW_SUM);
    }
    return with_number(&operator_pow, totals, 1 / order);
}

const struct onnx_row onnx_pooling_rows[] = {
    ROW("AveragePool", lower_average_pool, 1, 1),
    OPERATOR_ROW("GlobalAveragePool", lower_global_pool, 1, 1, mean),
    VARIANT_ROW("GlobalLpPool", lower_lp_pool, 1, 1, GLOBAL),
    OPERATOR_ROW("GlobalMaxPool", lower_global_pool, 1, 1, reduce_max),
    ROW("LpPool", lower_lp_pool, 1, 1),
    ROW("MaxPool", lower_max_pool, 1, 1),
    ROW("MaxUnpool", lower_max_unpool, 2, 3),
    END_OF_ROWS,
};
