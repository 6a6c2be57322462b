// What recurrent cells share: attributes, checks, the walk through a sequence, and products with
// float or 8-bit weights.
#ifndef TARSIA_OPS_CELL_H
#define TARSIA_OPS_CELL_H

#include "base/arithmetic.h"
#include "ops/check.h"
#include "ops/fields.h"
#include "ops/routines.h"

// Those of enum activation, and three more.
enum {
    CELL_ACTIVATION_TANH = 4,
    CELL_ACTIVATION_SIGN_BIT = 5,
    CELL_ACTIVATION_LOGISTIC = 6,
};

extern const char *const cell_activation_choices[];

// Each operator has some of these as fields; the others are 0.
struct cell_attributes {
    int32_t activation;
    int32_t asymmetric_inputs;
    int32_t time_major;
    int32_t merge_outputs;
    int32_t return_sequences;
    int32_t rank;
    int32_t kernel;
    float cell_clip;
    float projection_clip;
    struct attribute_bytes intermediates; // of struct intermediate, with any alignment
};

// The quantisation of a value inside an integer LSTM.
struct intermediate {
    float scale;
    int32_t zero_point;
};

#define CELL_FIELDS                                                                                \
    CHOICE_FIELD(cell_attributes, activation, cell_activation_choices),                            \
        FLAG_FIELD(cell_attributes, asymmetric_inputs)

#define CELL_MEMBERS .attribute_bytes = sizeof(struct cell_attributes), .uses_routines = true

// ---- Checks ----

static inline bool is_present(const struct operand *operand) {
    return operand->tensor != NULL;
}

static inline int32_t last_dimension(const struct operand *operand) {
    return operand->tensor->shape.dimensions[operand->tensor->shape.rank - 1];
}

static inline tarsia_shape vector_shape(int32_t count) {
    return (tarsia_shape){1, {count}};
}

static inline tarsia_shape matrix_shape(int32_t rows, int32_t columns) {
    return (tarsia_shape){2, {rows, columns}};
}

// The operand is there, is not empty, and has this rank.
tarsia_status check_weights_rank(const struct operand *operand, const char *role, int32_t rank,
                                 tarsia_error *error);

// The operand is there and has this type; an 8- or 16-bit one has one usable scale.
tarsia_status check_cell_type(const struct operand *operand, const char *role, tarsia_type type,
                              tarsia_error *error);

// The same, with this shape. Beside a float input, weights may have a scale for each row.
tarsia_status check_cell_operand(const struct operator_call *call, const struct operand *operand,
                                 const char *role, tarsia_type type, tarsia_shape shape,
                                 tarsia_error *error);

// The operand is state, which a run may write, of any shape with `rows` times `columns` elements.
tarsia_status check_state(const struct operand *operand, const char *role, tarsia_type type,
                          int64_t rows, int64_t columns, tarsia_error *error);

// ---- Passes through a sequence ----

// One direction of a node. Its input is batches x features for a single step, or has an axis of
// time too. The output of a step is the state that it leaves.
struct pass {
    const struct operand *input;
    const struct operand *auxiliary; // NULL if there is none
    const struct operand *state;
    const struct operand *output;
    size_t output_offset; // along the last axis, where outputs are merged
    size_t units;
    bool is_backward;
    bool is_time_major;
};

// With no state and no units yet. `auxiliary` may be NULL. An auxiliary input that has no weights
// of its own is the backward pass's input.
struct pass pass_of(const struct operator_call *call, bool is_backward,
                    const struct operand *auxiliary, bool has_auxiliary_weights);

// The inputs have this rank, and one type, length and count of batches.
tarsia_status check_pass_inputs(const struct operator_call *call, const struct pass *pass,
                                int32_t rank, tarsia_error *error);

int32_t pass_batches(const struct pass *pass);

// Batches times steps.
uint64_t pass_positions(const struct pass *pass);

// Checks the outputs of one pass, or of a forward and a backward one, and gives their shapes.
tarsia_status infer_pass_outputs(const struct operator_call *call, const struct pass *passes,
                                 size_t count, tarsia_shape *shapes, tarsia_error *error);

// One batch at one time.
struct cell_step {
    const void *input;
    const void *auxiliary;
    void *state;
    size_t batch;
};

typedef void cell_function(const void *cell, const struct cell_step *step);

void pass_run(const struct pass *pass, cell_function *advance, const void *cell);

// ---- Products ----

// Scratch, as rows of 4-byte elements that can each hold any one vector of the cell.
struct cell_space {
    const struct routines *routines;
    unsigned char *rows;
    size_t row_bytes;
    bool quantizes_vectors; // the weights have 8 bits
    bool is_asymmetric;
};

// The rows that the functions below use. A cell's own follow them.
enum {
    ROW_SUMS,
    ROW_INPUT_STEPS,
    ROW_AUXILIARY_STEPS,
    ROW_STATE_STEPS,
    FIRST_FREE_ROW,
};

// `width` is the length of the longest vector.
struct cell_space cell_space_of(const struct operator_call *call, const struct operand *weights,
                                size_t width);

static inline size_t cell_space_bytes(size_t rows, size_t width) {
    return saturating_multiply(rows * sizeof(float), width);
}

static inline void *cell_row(const struct cell_space *space, size_t row) {
    return space->rows + row * space->row_bytes;
}

// Floats, and for 8-bit weights also the same in whole steps of `scale`.
struct cell_vector {
    const float *values;
    const int16_t *steps;
    float scale;
};

// Any steps are kept in `row`.
struct cell_vector cell_vector_of(const struct cell_space *space, size_t row, const float *values,
                                  size_t count);

// Adds weights times vector to `sums`. Weights of rank 1 are a diagonal.
void cell_add_product(const struct cell_space *space, const struct operand *weights,
                      const struct cell_vector *vector, float *sums);

// Element `index` of float or 8-bit weights, which is in row `row`.
float cell_weight(const struct operand *weights, size_t row, size_t index);

// Copies a bias of 4-byte elements, or zeros if it is absent.
void cell_load_bias(const struct operand *bias, void *sums, size_t count);

// int8 values less their zero point, kept in `row`.
const int16_t *cell_center(const struct cell_space *space, size_t row, const int8_t *values,
                           size_t count, int32_t zero_point);

// Adds int8 weights times `steps` to `sums`.
void cell_add_integer_product(const struct cell_space *space, const struct operand *weights,
                              const int16_t *steps, int32_t *sums);

void cell_activate(const struct cell_space *space, int32_t activation, float *values, size_t count);

#endif
