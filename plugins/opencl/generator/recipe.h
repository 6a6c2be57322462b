// A recipe is all that one launch needs: its kernel's text, its arguments and its range.
//
// Sizes, bounds and scalars are arguments, and only the kernel's structure is text. So most layers
// of a model share a few kernels, and no value or name from a model has a way into the source.
#ifndef TARSIA_OPENCL_RECIPE_H
#define TARSIA_OPENCL_RECIPE_H

#include "constants.h"
#include "nodes.h"
#include "text.h"

enum {
    // The least that a device of the full profile takes.
    MOST_PARAMETER_BYTES = 1024,
    MOST_ARGUMENTS = MOST_PARAMETER_BYTES / sizeof(int32_t) / 2,
    // Kernels index with an int, and step a little past the end.
    MOST_ELEMENTS = 1 << 30,
    // Along dimensions 1 and 2 of a range, where some GPUs count work-groups in 16 bits.
    MOST_OUTER_ITEMS = UINT16_MAX,
    // A stored operand's offset counts these, which lets 32 bits reach 64 GiB.
    OFFSET_UNIT_BYTES = 16,
    NAME_CAPACITY = 32,
};

// What the generator knows of a device.
struct target {
    bool stores_halves;
    int32_t group_size; // items in every work-group: a power of two
    int32_t compute_units;
    size_t parameter_bytes;
};

// The files in kernels/.
enum body {
    BODY_ELEMENTWISE,
    BODY_CONVOLUTION,
    BODY_MATRIX_PRODUCT,
    BODY_DEPTHWISE,
    BODY_POOL,
    BODY_RESIZE,
    BODY_REDUCTION,
    BODY_NORMALIZATION,
    BODY_ATTENTION,
    BODY_VIEW,
    BODY_TRANSPOSE,
    BODY_PAD,
    BODY_CONCATENATION,
    BODY_SPLIT,
};

enum argument_kind {
    ARGUMENT_INTEGER,
    ARGUMENT_REAL,
    ARGUMENT_STORED, // two parameters: the arena, and an offset
    ARGUMENT_CONSTANT,
};

struct argument {
    enum argument_kind kind;
    union {
        int32_t integer;
        float real;
        size_t location;
        struct constant constant;
    };
};

// The generated parts of a kernel.
struct listing {
    struct text parameters;
    struct text names; // of the parameters
    struct text definitions;
    struct text store;
};

// The output as a matrix, in which the root hands vectors to `store`.
struct output_form {
    int32_t column_axes; // how many of the last axes make a row
    int32_t rows;
    int32_t columns;
    bool is_whole; // every vector has four elements, and starts at a multiple of four
};

struct recipe {
    // These two are set only while it is being made.
    const struct target *target;
    struct listing *listing; // NULL if no text is wanted
    bool is_refused;
    enum body body;
    struct output_form form;
    int64_t items[3]; // the first is later rounded up to whole work-groups
    size_t parameter_bytes;
    size_t weight_bytes;
    size_t argument_count;
    struct argument arguments[MOST_ARGUMENTS];
};

// How an operand's NAME_vector reads its four elements.
enum access {
    ACCESS_WHOLE,   // aligned, and all four exist
    ACCESS_RAGGED,  // adjacent
    ACCESS_STRIDED, // NAME_lane_step apart, which the caller adds as an argument
    ACCESS_SPLAT,   // one element, four times
};

// For vectors that start at multiples of four within runs of this length.
static inline enum access access_of_runs(int32_t length) {
    return length % 4 == 0 ? ACCESS_WHOLE : ACCESS_RAGGED;
}

struct name {
    char text[NAME_CAPACITY];
};

struct name make_name(const char *format, ...) PRINTF_LIKE(1);

// ---- Text ----

static inline struct text *definitions_of(struct recipe *recipe) {
    return recipe->listing == NULL ? NULL : &recipe->listing->definitions;
}

// Every different value makes another kernel to compile.
void define(struct recipe *recipe, const char *name, int32_t value);

// ---- Arguments. What does not fit, or has a type that kernels lack, refuses the recipe. ----

void add_integer(struct recipe *recipe, const char *name, int64_t value);
void add_real(struct recipe *recipe, const char *name, float value);
// `lowest` and `highest`, of the node's fused activation.
void add_bounds(struct recipe *recipe, const tarsia_backend_node *node);

// These define NAME_at and NAME_vector: see kernels/prelude.cl.
void add_operand(struct recipe *recipe, const char *name, const tarsia_backend_operand *operand,
                 enum access access);
// A filter, which unlike other constants follows the precision. `panels` may be NULL.
void add_weights(struct recipe *recipe, const char *name, const tarsia_backend_operand *operand,
                 const struct panels *panels);
// A value for each column, one for all, or else `fallback`. The output's form must be settled.
void add_column_values(struct recipe *recipe, const char *name,
                       const tarsia_backend_operand *operand, int32_t fallback);

// Defines NAME_write(index, value, count), for the output's form.
void add_output(struct recipe *recipe, const char *name, const tarsia_backend_operand *operand);

// How the device stores a tensor of the arena.
enum element stored_element(const struct target *target, const tarsia_tensor *tensor);
size_t stored_size(const struct target *target, const tarsia_tensor *tensor);

// ---- The range ----

void set_output_form(struct recipe *recipe, const tarsia_shape *shape, int32_t column_axes);
// An item for every four columns of this many rows.
void cover_rows(struct recipe *recipe, int64_t rows);

#endif
