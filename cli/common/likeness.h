// Compares and converts tensors that hold the same values in other types or orders of axes. Each
// tensor here has its data.
#ifndef TARSIA_CLI_LIKENESS_H
#define TARSIA_CLI_LIKENESS_H

#include "tarsia/tensor.h"

// One tensor is a series of matrices of this size, and the other of their transposes. NCHW against
// NHWC is channels by pixels.
struct turn {
    size_t rows;
    size_t columns;
};

#define NO_TURN ((struct turn){1, 1})

static inline struct turn turn_back(struct turn turn) {
    return (struct turn){turn.columns, turn.rows};
}

enum {
    // The same order, channels first against last, and the reverse.
    MOST_TURNS = 3
};

// Writes the ways in which the shapes can correspond, and gives their number.
size_t find_turns(const tarsia_shape *one, const tarsia_shape *other, struct turn *turns);

struct gap {
    // The root of the squared differences over that of the first tensor's squares. It is infinite
    // if only one of two values is NaN or infinite.
    double relative;
    double largest;
    double unsaturated; // as `relative`, but a saturated value counts as right
};

struct gap measure_gap(const tarsia_tensor *one, const tarsia_tensor *other, struct turn turn);

// The relative gap, from a few hundred elements.
double estimate_gap(const tarsia_tensor *one, const tarsia_tensor *other, struct turn turn);

// Writes the real values of `source` as `target` stores them, into `data`.
void convert_values(const tarsia_tensor *source, struct turn turn, const tarsia_tensor *target,
                    void *data);

// The share of a quantised tensor's values that are at a limit of its type, other than zero. NaN
// for any other tensor.
double saturated_share(const tarsia_tensor *tensor);

#endif
