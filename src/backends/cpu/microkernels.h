// The microkernels, and the table that an instruction set fills with them.
//
// No microkernel reads or writes a byte outside the elements that it is given. Counts are not zero,
// and strides are in bytes.
//
// 8-bit results are the same on every instruction set: integer sums are exact, and what follows
// them is a fixed sequence of float operations, none fused unless its product is exact.
#ifndef TARSIA_BACKENDS_CPU_MICROKERNELS_H
#define TARSIA_BACKENDS_CPU_MICROKERNELS_H

#include "base/cpu.h"

// Most microkernels compute in floats, and come in one version for each way of storing them.
enum element_kind {
    ELEMENTS_FLOAT,
    ELEMENTS_BYTE, // int8 or uint8
    ELEMENT_KINDS,
};

// A byte stands for (byte ^ flip) - zero_point steps. Flipping the top bit makes int8 unsigned.
struct input_coding {
    int32_t flip;
    int32_t zero_point;
};

// A result is clamped. For bytes it is in steps, and is then added to the zero point and rounded to
// the nearest, ties to even.
struct output_coding {
    float lowest;
    float highest;
    int32_t zero_point;
};

// ---- Matrix products ----

// The inputs of a block of output pixels. Each pixel reads `segment_count` runs of adjacent
// elements; run s of pixel p starts at pointers[s * pointer_stride + p].
struct gathered_pixels {
    const unsigned char *const *pointers;
    size_t pointer_stride;
    size_t pixel_count;
    size_t segment_count;
    size_t segment_length; // in elements
    size_t skipped;        // only for a float GEMM: the elements from each pointer to its run
};

// Weights are packed in panels of `nr` output channels. The last panel is only as wide as its
// channels need, in multiples of `lanes`, and is filled up with zeros.
struct panel_shape {
    size_t lanes;
    size_t nr;
};

// Where the results of one panel go.
struct panel_output {
    unsigned char *data;
    size_t pixel_stride;
    size_t channel_count;
    struct output_coding coding;
    // For an integer GEMM: the results are the int32 sums, for the whole width of the panel.
    bool takes_sums;
    // For a float GEMM: the sums start from what the output holds, and not from the biases.
    bool resumes;
};

enum {
    // Enough independent sums to hide the latency of any multiplier, and what they take at the
    // widest.
    SPIN_SUMS = 12,
    SPIN_BYTES = (SPIN_SUMS + 1) * 64,
};

// Multiplies in registers only, and returns how many products it added. Sums and factor come from
// memory and go back, so that no compiler can leave any out.
typedef uint64_t spin_function(void *sums, size_t rounds);

struct float_gemm {
    const char *name;
    struct panel_shape panel;
    // The panel is its biases, and then its weights for each input element in turn.
    void (*multiply)(const struct gathered_pixels *pixels, const float *panel,
                     const struct panel_output *output);
    spin_function *spin;
};

// Rows of inputs in the form that an integer GEMM multiplies: its operands.
struct operand_rows {
    unsigned char *data;
    // A multiple of `kr` operands. With `terms`, a multiple of the widest vector's 64 bytes, and
    // the row is filled up with zeros.
    size_t stride;
    size_t count;
    size_t depth;   // operands in a row, rounded up to `kr`
    int32_t *terms; // added to each sum of their row; or NULL
    // Only for multiplying: rows may overlap, and may go on in more segments of `depth` operands.
    size_t further_segments;
    size_t segment_stride;
};

struct integer_gemm {
    const char *name;
    struct panel_shape panel;
    size_t kr;            // how many successive weights of one channel lie together: a power of two
    size_t mr;            // a block of rows is best a multiple of this
    size_t operand_bytes; // 1, or 2 where the instruction set multiplies 16-bit values
    bool operands_are_signed;
    // Joins each pixel's segments into one row, with every byte xored with `flip`. The
    // rest of the row is left as it is.
    void (*pack_rows)(const struct gathered_pixels *pixels, uint8_t flip,
                      const struct operand_rows *rows);
    // Sets each row's term to `factor` times the sum of its operands.
    void (*sum_rows)(const struct operand_rows *rows, int32_t factor);
    // The panel is its int32 biases, its float scales, and then its int8 weights, `kr` at a time.
    // Sums wrap at 32 bits, and are then converted to float and scaled.
    void (*multiply)(const struct operand_rows *rows, const void *panel,
                     const struct panel_output *output);
    spin_function *spin;
};

// ---- Winograd's F(2x4, 3x3). Points are numbered in rows of WINOGRAD_INPUT_COLUMNS. ----

enum {
    WINOGRAD_TAPS = 3,
    WINOGRAD_ROWS = 2,
    WINOGRAD_COLUMNS = 4,
    WINOGRAD_INPUT_ROWS = WINOGRAD_ROWS + WINOGRAD_TAPS - 1,
    WINOGRAD_INPUT_COLUMNS = WINOGRAD_COLUMNS + WINOGRAD_TAPS - 1,
    WINOGRAD_POINTS = WINOGRAD_INPUT_ROWS * WINOGRAD_INPUT_COLUMNS,
};

struct winograd_inputs {
    const float *pixels[WINOGRAD_INPUT_ROWS][WINOGRAD_INPUT_COLUMNS];
    size_t channel_count;
    float *points;
    size_t point_stride;
};

struct winograd_outputs {
    const float *points; // each has whole vectors
    size_t point_stride;
    size_t channel_count;
    float *pixels[WINOGRAD_ROWS][WINOGRAD_COLUMNS]; // NULL for one that is not wanted
    struct output_coding coding;
};

// Collecting the products of a filter's and a tile's points gives their convolution.
struct winograd {
    const char *name;
    // For `count` filters side by side, a multiple of the lanes. These two strides are in floats.
    void (*spread_filter)(const float *taps, size_t tap_stride, size_t count, float *points,
                          size_t point_stride);
    void (*spread)(const struct winograd_inputs *tile);
    void (*collect)(const struct winograd_outputs *tile);
};

// ---- Windows that slide along a row ----

// Output pixel p reads, in each input row, the columns first_column + p * stride + t * dilation for
// t below filter_width, except those outside [0, input_columns).
struct sliding_row {
    const unsigned char *const *rows; // column 0 of each input row that is inside the image
    size_t row_count;                 // may be 0
    size_t input_stride;
    int64_t input_columns;
    int64_t first_column;
    int64_t stride;
    int64_t dilation;
    int64_t filter_width;
    unsigned char *output;
    size_t output_stride;
    size_t pixel_count;
    size_t channel_count;
    struct input_coding input_coding;
    struct output_coding output_coding;
};

// For each `lanes` channels, a block of float vectors: the biases, the scales if the elements are
// bytes, and the taps in row-major order. For bytes the bias is added last, to the exact sum.
struct depthwise_weights {
    const float *blocks;
    size_t block_length; // in floats
    size_t first_tap;    // the one under rows[0]
};

// Float weights where they lie, each with adjacent channels. The steps are in floats.
struct plain_filter {
    const float *biases; // or NULL
    const float *taps;   // the first under rows[0]
    ptrdiff_t tap_step;
    ptrdiff_t row_step;
};

struct depthwise {
    const char *name;
    size_t lanes;
    void (*convolve[ELEMENT_KINDS])(const struct sliding_row *row,
                                    const struct depthwise_weights *weights);
    void (*convolve_plain)(const struct sliding_row *row, const struct plain_filter *filter);
};

enum {
    STACKED_ROWS = 3,
    WIDEST_DOT_FILTER = 5,
    // A weight less its zero point may not fit a byte, and is then the sum of two.
    MOST_DOT_PLANES = 2,
    DOT_HEADER_VECTORS = 3,
};

// For each `lanes` channels, a block of vectors: the int32 values that the sums start from, float
// biases, float scales, and then for each three rows, each column and each plane a lane of those
// rows' int8 weights and a zero. Outside the image, inputs count as their zero point.
struct dot_filter {
    const unsigned char *blocks;
    size_t planes;
    size_t first_row; // the one under rows[0]
};

static inline size_t dot_block_vectors(size_t side, size_t planes) {
    return DOT_HEADER_VECTORS + (side + STACKED_ROWS - 1) / STACKED_ROWS * side * planes;
}

// For bytes under a 3x3 filter, or a 5x5 one of one plane. The stride is 1 or 2, the dilation 1,
// and there is a row. Operands are signed if the integer GEMM's are.
struct dot_depthwise {
    const char *name;
    size_t lanes;
    void (*convolve)(const struct sliding_row *row, const struct dot_filter *filter);
};

// The dilation is 1, and no window is empty.
struct pooling {
    void (*maximum[ELEMENT_KINDS])(const struct sliding_row *row);
    // Each sum is multiplied by `scale` over the number of its terms.
    void (*average[ELEMENT_KINDS])(const struct sliding_row *row, float scale);
};

// ---- Floats and int16 values with int8 weights ----

// A byte stands for (byte - zero_point) * scale.
struct row_coding {
    float scale;
    float zero_point;
};

// An integer GEMM's sums for rows of quantised floats. Each array has `width` entries to a row.
struct hybrid_sums {
    const int32_t *sums;
    size_t width;
    size_t row_count;
    const struct row_coding *codings;
    float zero_point_shift; // from a row's bytes to what the GEMM multiplied
    const int32_t *weight_sums;
    const float *scales;
    const float *biases; // NULL to add to what the output holds
};

// For each channel. A result in steps is (sum + bias) * scale, in double and then as a float.
struct wide_rescaling {
    const double *biases;
    const double *scales;
};

// An integer GEMM's sums for each pixel's low bytes, and then for its high bytes.
struct wide_sums {
    const int32_t *sums;
    size_t width;
    size_t pixel_count;
    struct wide_rescaling rescaling;
};

struct wide_filter {
    const int8_t *taps; // from the one under rows[0] on, each with adjacent channels
    size_t tap_stride;
    struct wide_rescaling rescaling;
};

enum {
    // No panel is wider, and no sliding row of int16 values may be.
    MOST_WIDE_CHANNELS = 64
};

// The first two join each pixel's segments into dense rows of unsigned bytes.
struct mixed {
    const char *depthwise_name;
    // One row for each pixel of floats, over a range that holds them and 0.
    void (*quantize_rows)(const struct gathered_pixels *pixels, bool is_symmetric, uint8_t *bytes,
                          struct row_coding *codings);
    // Two rows for each pixel of int16 values: the low and the high bytes of value + 32768.
    void (*split_rows)(const struct gathered_pixels *pixels, uint8_t *bytes);
    void (*scale_sums)(const struct hybrid_sums *sums, const struct panel_output *output);
    // The rest store int16 values, which are rounded as bytes are.
    void (*join_sums)(const struct wide_sums *sums, const struct panel_output *output);
    void (*convolve_wide)(const struct sliding_row *row, const struct wide_filter *filter);
};

// ---- Element-wise ----

struct element_input {
    const unsigned char *data;
    size_t pixel_stride; // 0 repeats one pixel
    bool is_scalar;      // one value stands for all of a pixel's channels
};

// The output may be the very elements of an input.
struct element_block {
    struct element_input inputs[3]; // no microkernel has a third
    unsigned char *output;
    size_t output_stride;
    size_t pixel_count;
    size_t channel_count;
};

struct element_rule;

struct element_parameters {
    struct input_coding input_codings[2];
    struct output_coding output_coding;
    float factors[2];
    const uint8_t *table;            // 256 entries
    const struct element_rule *rule; // where there is no microkernel
};

typedef void element_function(const struct element_block *block,
                              const struct element_parameters *parameters);

// With inputs a and b, and factors f and g. For floats both are 1, but that a sum's g may be -1;
// and their prelu is not clamped.
enum binary_function {
    BINARY_SUM,         // a * f + b * g
    BINARY_PRODUCT,     // a * b * f
    BINARY_PRELU,       // a < 0 ? a * b * g : a * f
    BINARY_SQUARED_SUM, // (a * f + b * g)^2
    BINARY_MAXIMUM,     // a > b ? a : b
    BINARY_MINIMUM,     // a < b ? a : b
    BINARY_QUOTIENT,    // a / b, for floats only
    BINARY_FUNCTIONS,
};

// From floats to floats, but for the last two. Only the first clamps float results.
enum unary_function {
    UNARY_CLAMP,
    UNARY_LEAKY_RELU, // a < 0 ? a * f : a
    UNARY_ELU,
    UNARY_HARD_SWISH,
    UNARY_LOGISTIC,
    UNARY_SWISH,
    UNARY_TANH,
    UNARY_ABS,
    UNARY_NEG,
    UNARY_SQUARE,
    UNARY_SQRT,
    UNARY_RSQRT,
    UNARY_EXP,
    UNARY_LOG,
    UNARY_SOFTPLUS,
    UNARY_ERF,
    UNARY_GELU,
    UNARY_APPROXIMATE_GELU,
    UNARY_QUANTIZE,   // a / f as bytes; NaN counts as 0
    UNARY_DEQUANTIZE, // bytes, times f
    UNARY_FUNCTIONS,
};

struct elementwise {
    element_function *binary[BINARY_FUNCTIONS][ELEMENT_KINDS];
    element_function *unary[UNARY_FUNCTIONS];
};

// Replaces each byte by its entry in the table. The input is not a scalar.
struct lookup {
    element_function *translate;
};

// ---- Reductions ----

enum reducing_function {
    REDUCING_SUM, // times `factor`
    // The largest product with `factor`, which is 1 or -1, times that again. NaNs are passed over,
    // and the search starts from minus infinity.
    REDUCING_EXTREME,
    REDUCING_FUNCTIONS,
};

// The results are adjacent. With a `term_stride` of one element, each result's terms follow those
// of the last; otherwise each result's terms are next to those of the last.
struct reduction_block {
    const unsigned char *input;
    size_t term_stride;
    size_t term_count; // for bytes at most 2^16, so that their sum is exact
    unsigned char *output;
    size_t result_count;
    float factor;
    struct input_coding input_coding;
    struct output_coding output_coding;
};

// `beta` is positive.
struct softmax_row {
    const float *input;
    float *output;
    size_t count;
    float beta;
    bool is_logarithm;
};

// At most 2,048 values, whose terms grow by `doublings`, from 0 to 64, with each step. Results are
// in 256ths above the type's lowest value. Xoring with `flip` makes the type unsigned.
struct byte_softmax_row {
    const uint8_t *input;
    uint8_t *output;
    size_t count;
    float doublings;
    int32_t flip;
};

// (input - mean) / sqrt(variance + epsilon) * scales + shifts. Those two may be NULL.
struct norm_row {
    const float *input;
    float *output;
    const float *scales;
    const float *shifts;
    size_t count;
    float epsilon;
    bool centers; // otherwise the mean counts as 0
};

struct reducing {
    void (*reduce[REDUCING_FUNCTIONS][ELEMENT_KINDS])(const struct reduction_block *block);
    void (*softmax)(const struct softmax_row *row);
    void (*layer_norm)(const struct norm_row *row);
    void (*byte_softmax)(const struct byte_softmax_row *row);
};

// ---- Attention ----

// Dense rows of floats, with a column for each query. The width is a multiple of the lanes.
struct query_panel {
    float *data;
    size_t rows;
    size_t width;
};

// A row of biases or of bools for each query, with an entry for each row of the scores. The columns
// beyond `query_count`, which are fewer than the lanes, get the last query's.
struct score_mask {
    const unsigned char *data;
    size_t query_stride;
    size_t query_count;
    float filler;
    bool masks_true;
};

// For each query: its largest score so far, which is not NaN, and the sum of exp(score - peak).
struct running_softmax {
    float *peaks;
    float *totals;
    float *decays; // the factor by which a new peak has shrunk the earlier terms
};

struct scoring {
    const char *name;
    // Multiplies each column by its factor.
    void (*scale)(const struct query_panel *panel, const float *factors);
    // Floats are added, and bytes put the filler in place of the scores that they mask.
    void (*adjust[ELEMENT_KINDS])(const struct query_panel *scores, const struct score_mask *mask);
    // Takes in further scores, and replaces each by its term.
    void (*weigh)(const struct query_panel *scores, const struct running_softmax *softmax);
};

// ---- Bilinear interpolation, in two passes ----

// first + (second - first) * weight, into dense floats.
struct row_blend {
    const unsigned char *rows[2];
    size_t pixel_stride;
    size_t pixel_count;
    size_t channel_count;
    float weight;
    struct input_coding coding;
    float *result;
};

struct blend;

// The same between the two pixels of `source`, which is dense, that each blend names.
// Floats are not clamped.
struct column_blend {
    const float *source;
    const struct blend *blends;
    size_t pixel_count;
    size_t channel_count;
    unsigned char *output;
    size_t output_stride;
    struct output_coding coding;
};

struct interpolation {
    void (*blend_rows[ELEMENT_KINDS])(const struct row_blend *blend);
    void (*blend_columns[ELEMENT_KINDS])(const struct column_blend *blend);
};

// ---- The table ----

struct routines;
struct float_moves;
struct backward;
struct choices;
struct learning;

struct microkernels {
    const struct float_gemm *float_gemm;
    const struct integer_gemm *integer_gemm;
    const struct winograd *winograd;
    const struct mixed *mixed;
    const struct depthwise *depthwise;
    const struct dot_depthwise *dot_depthwise; // NULL if floats multiply bytes as fast
    const struct routines *routines;           // of recurrent cells: see ops/routines.h
    const struct pooling *pooling;
    const struct elementwise *elementwise;
    const struct lookup *lookup;
    const struct interpolation *interpolation;
    const struct reducing *reducing;
    const struct scoring *scoring;
    // See training_microkernels.h.
    const struct float_moves *float_moves;
    const struct backward *backward;
    const struct choices *choices;
    const struct learning *learning;
};

// Starts with portable C and lets each of `isas` overwrite entries. Runs none of their code.
struct microkernels microkernels_select(isa_set isas);

#endif
