#include "common/likeness.h"

#include <math.h>
#include <string.h>

#include "common/elements.h"

enum {
    SAMPLED_ELEMENTS = 509,
    // A prime above any count of elements, so that its multiples visit all rows and channels.
    SAMPLE_STRIDE = INT32_MAX,
};

// Whether moving axis 1 of `first` to the end gives `last`.
static bool turns_channels_last(const tarsia_shape *first, const tarsia_shape *last,
                                struct turn *turn) {
    if (first->rank < 3) {
        return false;
    }
    tarsia_shape moved = *first;
    *turn = (struct turn){(size_t)first->dimensions[1], 1};
    for (int32_t axis = 2; axis < first->rank; axis++) {
        moved.dimensions[axis - 1] = first->dimensions[axis];
        turn->columns *= (size_t)first->dimensions[axis];
    }
    moved.dimensions[first->rank - 1] = first->dimensions[1];
    return turn->rows > 1 && turn->columns > 1 && have_same_long_axes(&moved, last);
}

size_t find_turns(const tarsia_shape *one, const tarsia_shape *other, struct turn *turns) {
    size_t count = 0;
    struct turn turn;
    if (have_same_long_axes(one, other)) {
        turns[count++] = NO_TURN;
    }
    if (turns_channels_last(one, other, &turn)) {
        turns[count++] = turn;
    }
    if (turns_channels_last(other, one, &turn)) {
        turns[count++] = turn_back(turn);
    }
    return count;
}

static size_t turned_index(struct turn turn, size_t index) {
    const size_t within = index % (turn.rows * turn.columns);
    return index - within + within % turn.columns * turn.rows + within / turn.columns;
}

// The bytes of a type's lowest and highest value.
struct limits {
    size_t width; // 0 unless the tensor is quantised
    unsigned char lowest[sizeof(double[2])];
    unsigned char highest[sizeof(double[2])];
};

static struct limits limits_of(const tarsia_tensor *tensor) {
    struct limits limits = {0};
    if (tensor->quantization.count > 0 && !is_float_type(tensor->type)) {
        limits.width = tarsia_type_bytes(tensor->type);
        element_store(tensor->type, limits.lowest, 0, -INFINITY);
        element_store(tensor->type, limits.highest, 0, INFINITY);
    }
    return limits;
}

// A limit that stands for zero is a ReLU's, and loses nothing.
static bool is_saturated(const tarsia_tensor *tensor, const struct limits *limits, size_t index) {
    const unsigned char *element = (const unsigned char *)tensor->data + index * limits->width;
    return limits->width > 0 &&
           (memcmp(element, limits->lowest, limits->width) == 0 ||
            memcmp(element, limits->highest, limits->width) == 0) &&
           element_real(tensor, tensor->data, index) != 0;
}

static double root_of_ratio(double squared_gap, double squared_signal) {
    return squared_gap == 0 ? 0 : sqrt(squared_gap / squared_signal);
}

static struct gap sample_gap(const tarsia_tensor *one, const tarsia_tensor *other, struct turn turn,
                             size_t samples) {
    const size_t count = tarsia_shape_elements(&one->shape);
    const struct limits limits[] = {limits_of(one), limits_of(other)};
    double squared_gap = 0;
    double squared_unsaturated = 0;
    double squared_signal = 0;
    double largest = 0;
    for (size_t sample = 0; sample < samples && sample < count; sample++) {
        const size_t index =
            samples < count ? (size_t)((uint64_t)sample * SAMPLE_STRIDE % count) : sample;
        const double wanted = element_real(one, one->data, index);
        const size_t place = turned_index(turn, index);
        const double found = element_real(other, other->data, place);
        if (wanted != found && !(isnan(wanted) && isnan(found))) {
            const double gap = isfinite(found - wanted) ? fabs(found - wanted) : INFINITY;
            largest = gap > largest ? gap : largest;
            squared_gap += gap * gap;
            if (!is_saturated(one, &limits[0], index) && !is_saturated(other, &limits[1], place)) {
                squared_unsaturated += gap * gap;
            }
        }
        squared_signal += isfinite(wanted) ? wanted * wanted : 0;
    }
    return (struct gap){root_of_ratio(squared_gap, squared_signal), largest,
                        root_of_ratio(squared_unsaturated, squared_signal)};
}

struct gap measure_gap(const tarsia_tensor *one, const tarsia_tensor *other, struct turn turn) {
    return sample_gap(one, other, turn, SIZE_MAX);
}

double estimate_gap(const tarsia_tensor *one, const tarsia_tensor *other, struct turn turn) {
    return sample_gap(one, other, turn, SAMPLED_ELEMENTS).relative;
}

static bool have_same_encoding(const tarsia_tensor *one, const tarsia_tensor *other) {
    return one->type == other->type && one->quantization.count == 0 &&
           other->quantization.count == 0;
}

void convert_values(const tarsia_tensor *source, struct turn turn, const tarsia_tensor *target,
                    void *data) {
    const size_t count = tarsia_shape_elements(&source->shape);
    const size_t width = tarsia_type_bytes(target->type);
    // Copying keeps what a double would not: NaN, complex numbers and 64-bit integers.
    const bool copies = have_same_encoding(source, target);
    for (size_t index = 0; index < count; index++) {
        const size_t place = turned_index(turn, index);
        if (copies) {
            memcpy((char *)data + place * width, (const char *)source->data + index * width, width);
        } else {
            const double real = element_real(source, source->data, index);
            element_store(target->type, data, place, element_quantize(target, place, real));
        }
    }
}

double saturated_share(const tarsia_tensor *tensor) {
    const size_t count = tarsia_shape_elements(&tensor->shape);
    const struct limits limits = limits_of(tensor);
    size_t saturated = 0;
    for (size_t index = 0; index < count; index++) {
        saturated += is_saturated(tensor, &limits, index);
    }
    return limits.width == 0 || count == 0 ? NAN : (double)saturated / (double)count;
}
