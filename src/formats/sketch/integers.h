// Turns real arithmetic between a decoding and an encoding into integer operators. A reader writes
// every quantised node as such arithmetic, which is always right, and then asks here for better.
//
// Activations are held as int8, with a scale and a zero point: "steps". The twin of any other value
// is the steps that hold exactly its numbers. A `struct step` is something else: a node of the
// sketch.
#ifndef TARSIA_FORMATS_SKETCH_INTEGERS_H
#define TARSIA_FORMATS_SKETCH_INTEGERS_H

#include "formats/sketch/formulas.h"

// Of int8 steps. A uint8 is held 128 lower.
struct grid {
    float scale;
    int32_t zero_point;
};

// False unless they are constants of one element, of a usable scale and an 8-bit type.
bool read_grid(struct value *scale, struct value *zero_point, struct grid *grid);

struct grid grid_of(const struct value *steps);

// A view of bytes that says what they stand for; with no scales, that they stand for themselves.
struct value *labelled(struct value *bytes, tarsia_quantization quantization);
tarsia_quantization quantization_of(struct value *near, struct grid grid);

// Between steps and the plain int8 or uint8 that a file has.
struct value *steps_from_stored(struct value *stored, struct grid grid);
struct value *stored_from_steps(struct value *steps, tarsia_type type);

struct value *real_from_steps(struct value *steps);

// For plain bytes whose grid does not matter: those that they have, or else the bytes themselves.
struct value *any_steps(struct value *stored);

// The steps of a real or a plain value, also from behind nodes that only move it. NULL if it has
// none.
struct value *exact_steps(struct value *value);

// (stored - zero_point) * scale. All three have one rank. Layers find their weights in this form.
struct value *decoded(struct value *stored, struct value *zero_point, struct value *scale);

// round(real / scale) + zero_point, with halves to even, and saturated to the zero point's type.
struct value *encoded(struct value *real, struct value *zero_point, struct value *scale);

// Real numbers on a grid. `is_fused` tells that no real number is computed for them any more.
struct value *steps_of(struct value *real, struct grid grid, bool *is_fused);

// `from`, as int8 or uint8 on a grid.
struct value *converted(struct value *from, tarsia_type type, struct grid grid);

// A convolution or product without a bias, and the moves after it, made again to read the steps of
// both operands. The result stays real.
struct value *layer_on_steps(struct value *real);

// ---- Between integers.c and integer_layers.c ----

tarsia_tensor tensor_on(struct value *near, tarsia_type type, struct grid grid);

// The integer form of a convolution or a product with constant weights, and any bias that is added
// to that. NULL if the value is none, or its operands have no such form.
struct value *integer_layer(struct value *real, struct grid grid);

// The same of an average pool.
struct value *integer_average(const struct step *pool, struct grid grid);

#endif
