// Fourier transforms, their windows, and the mel scale.
#include <math.h>

#include "formats/onnx/rows/rows.h"

static struct value *as_scalar(struct value *input, tarsia_type type) {
    return reshaped(cast(input, type), integers(input, 0, NULL));
}

// ---- Transforms ----

static struct value *transformed(struct value *input, struct value *length, bool is_inverse,
                                 bool is_one_sided) {
    return emit(&operator_dft, VALUES(input, length),
                SETTINGS({"inverse", is_inverse}, {"one_sided", is_one_sided}));
}

static struct value *lower_dft(struct onnx_node *node) {
    const bool is_inverse = integer_attribute(node, "inverse", 0) != 0;
    const bool is_one_sided = integer_attribute(node, "onesided", 0) != 0;
    struct value *input = input_at(node, 0);
    struct value *working_axis = integer(input, -2);
    struct value *axis =
        input_at(node, 2) != NULL ? as_scalar(input_at(node, 2), TARSIA_INT64) : working_axis;
    if (node->opset < 20) {
        axis = integer(input, integer_attribute(node, "axis", 1));
    }
    struct value *sequences = moved_axis_by(input, axis, working_axis);
    struct value *length = size_of(sequences, -2);
    if (is_inverse && is_one_sided) {
        length = with_number(&operator_sub, plus(length, length), 2);
    }
    length = input_at(node, 1) != NULL ? input_at(node, 1) : length;
    return moved_axis_by(transformed(sequences, length, is_inverse, is_one_sided), working_axis,
                         axis);
}

static struct value *lower_stft(struct onnx_node *node) {
    struct value *signal = input_at(node, 0);
    struct value *window = input_at(node, 2);
    // PyTorch leaves out the last axis of a real signal.
    signal = reshaped(signal, LIST(size_of(signal, 0), size_of(signal, 1),
                                   product_of(sizes_of(signal, 2, INT64_MAX))));
    struct value *length = window != NULL ? size_of(window, 0) : size_of(signal, 1);
    length = cast(input_at(node, 3) != NULL ? input_at(node, 3) : length, TARSIA_INT32);
    struct value *limit =
        minus(cast(size_of(signal, 1), TARSIA_INT32), with_number(&operator_sub, length, 1));
    struct value *starts = with_rank(
        emit(&operator_range,
             VALUES(number_like(limit, 0), limit, cast(input_at(node, 1), TARSIA_INT32)), NULL),
        1);
    struct value *second_axis = INTEGERS(signal, 1);
    struct value *frames =
        gathered(signal, plus(unsqueezed(starts, second_axis), counting(length)), 1);
    if (window != NULL) {
        frames = times(frames, unsqueezed(window, second_axis));
    }
    return transformed(frames, length, false, integer_attribute(node, "onesided", 1) != 0);
}

// ---- Tables, which are computed in doubles ----

static struct value *give_table(struct onnx_node *node, struct value *table) {
    set_exact_output(node, 0, cast(table, type_attribute(node, "output_datatype", TARSIA_FLOAT32)));
    return NULL;
}

static struct value *counting_reals(struct value *count) {
    return cast(counting(cast(count, TARSIA_INT64)), TARSIA_FLOAT64);
}

enum window_kind {
    HANN,
    HAMMING,
    BLACKMAN,
};

static struct value *lower_window(struct onnx_node *node) {
    // Of the cosines of 0, 1 and 2 times the angle.
    double weights[] = {0.5, -0.5, 0};
    if (node->row->variant == BLACKMAN) {
        weights[0] = 0.42;
        weights[2] = 0.08;
    } else if (node->row->variant == HAMMING) {
        weights[0] = real_attribute(node, "alpha", node->opset < 29 ? 25.0F / 46 : 0.54F);
        weights[1] = -real_attribute(node, "beta", node->opset < 29 ? 21.0F / 46 : 0.46F);
    }
    struct value *size = as_scalar(input_at(node, 0), TARSIA_FLOAT64);
    struct value *period =
        with_number(&operator_sub, size, integer_attribute(node, "periodic", 1) == 0);
    struct value *turns = divided(counting_reals(size), period);
    struct value *sum = number_like(turns, weights[0]);
    for (int harmonic = 1; harmonic < 3; harmonic++) {
        struct value *wave =
            unary(&operator_cos, with_number(&operator_mul, turns, 2 * acos(-1) * harmonic));
        sum = plus(sum, with_number(&operator_mul, wave, weights[harmonic]));
    }
    return give_table(node, sum);
}

// The mel scale is a multiple of log(1 + hertz / this).
static const double corner_hertz = 700;

static struct value *real_input(struct onnx_node *node, size_t index) {
    return as_scalar(input_at(node, index), TARSIA_FLOAT64);
}

static struct value *pitch_of(struct value *hertz) {
    return math_of(MATH_LOG1P, with_number(&operator_div, hertz, corner_hertz));
}

// The bins of the spectrum at which the triangles start, peak and end: two more than there are.
static struct value *triangle_corners(struct onnx_node *node) {
    struct value *count = with_number(&operator_add, real_input(node, 0), 2);
    struct value *lowest = pitch_of(real_input(node, 3));
    struct value *step = divided(minus(pitch_of(real_input(node, 4)), lowest), count);
    struct value *pitches = plus(times(counting_reals(count), step), lowest);
    struct value *hertz = with_number(&operator_mul, math_of(MATH_EXPM1, pitches), corner_hertz);
    return binary(&operator_floor_div,
                  times(hertz, with_number(&operator_add, real_input(node, 1), 1)),
                  real_input(node, 2));
}

static struct value *lower_mel_weights(struct onnx_node *node) {
    struct value *corners = triangle_corners(node);
    struct value *peaks = part_of(corners, 0, 1, -1);
    struct value *bin_count =
        with_number(&operator_add, with_number(&operator_div, real_input(node, 1), 2), 1);
    struct value *bins = unsqueezed(counting_reals(bin_count), INTEGERS(corners, 1));
    struct value *feet = chosen(binary(&operator_less, bins, peaks), part_of(corners, 0, 0, -2),
                                part_of(corners, 0, 2, INT64_MAX));
    // On a side of no width the descent is infinite.
    struct value *descent = unary(&operator_abs, divided(minus(bins, peaks), minus(feet, peaks)));
    struct value *one = number_like(bins, 1);
    return give_table(node, chosen(binary(&operator_equal, bins, peaks), one,
                                   unary(&operator_relu, minus(one, descent))));
}

const struct onnx_row onnx_signal_rows[] = {
    VARIANT_ROW("BlackmanWindow", lower_window, 1, 1, BLACKMAN),
    ROW("DFT", lower_dft, 1, 3),
    VARIANT_ROW("HammingWindow", lower_window, 1, 1, HAMMING),
    VARIANT_ROW("HannWindow", lower_window, 1, 1, HANN),
    ROW("MelWeightMatrix", lower_mel_weights, 5, 5),
    ROW("STFT", lower_stft, 2, 4),
    END_OF_ROWS,
};
