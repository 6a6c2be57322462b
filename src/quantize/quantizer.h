// Quantises a .tflite or .circle file, a subgraph at a time: it chooses the nodes, gives their
// tensors scales, and edits the file's draft. The graph is only read.
#ifndef TARSIA_QUANTIZE_QUANTIZER_H
#define TARSIA_QUANTIZE_QUANTIZER_H

#include <math.h>

#include "formats/tflite/export/export.h"
#include "tarsia/quantize.h"

// A tensor's range. Both ends are infinite once it has held a value that is not finite.
struct span {
    float lowest;
    float highest;
};

#define UNSEEN_SPAN ((struct span){INFINITY, -INFINITY})

// The values that a stored tensor can hold. The scale is 0 for floats, and where none would do.
struct grid {
    tarsia_type type;
    float scale;
    int32_t zero_point;
};

// Between these, the product of two scales is a normal float, as kernels expect.
#define FINEST_SCALE 0x1p-60F
#define COARSEST_SCALE 0x1p60F
#define LARGEST_WEIGHT (COARSEST_SCALE * INT8_MAX)

#define FLOAT_GRID ((struct grid){.type = TARSIA_FLOAT32})

// ---- rules.c ----

enum rule_form {
    FORM_CURVE,
    FORM_SUM,
    FORM_PRODUCT,
    FORM_LAYER,    // it has a constant filter, and may have a bias
    FORM_MATRICES, // it has no integer kernel, but its constant matrices are weights
    // These two compute with stored values, so inputs and outputs have one grid.
    FORM_BLENDS,
    FORM_PICKS, // and clipping the input to the output's range changes nothing
};

enum rule_input {
    INPUT_PLAIN,
    INPUT_SATURATES,
    INPUT_LOGITS,
    INPUT_POLE, // the result is unbounded as the last input nears zero
};

// The ranges that the kernels prescribe.
enum rule_output {
    OUTPUT_FREE,
    OUTPUT_UNIT,
    OUTPUT_SIGNED_UNIT,
    OUTPUT_LOGARITHM,
};

struct quantize_rule {
    const struct operator_descriptor *descriptor;
    uint8_t form;
    // LiteRT's version of the operator for each kind with integer activations; 0 if either it or
    // Tarsia has no such kernel.
    uint8_t versions[TARSIA_QUANTIZE_INT16 + 1];
    uint8_t input;
    uint8_t output;
};

// An operator that is not listed has a rule without versions.
const struct quantize_rule *quantize_find_rule(const struct operator_descriptor *descriptor);

static inline bool rule_shares_grid(const struct quantize_rule *rule) {
    return rule->form >= FORM_BLENDS;
}

// ---- The plan for a subgraph ----

enum fate {
    FATE_IGNORED, // it does not compute with floats
    FATE_FOLDED,  // its output is a constant, and it stays only if something reads that as floats
    FATE_FLOAT,
    FATE_QUANTIZED,
};

struct node_plan {
    const struct quantize_rule *rule;
    enum fate fate;
    const char *reason; // for FATE_FLOAT
    size_t place;       // in the new list of operators
};

struct tensor_plan {
    const float *values; // of a constant
    struct span seen;
    struct span wanted; // its only reader may want it narrower, or wider
    struct grid grid;
    enum rule_input fragility; // the kind of reader for which it must not be rounded
    bool is_rounded;           // so that quantising it loses nothing more
    bool is_read;
    // The tensors of the new file that stand for it, and the one that its producer writes.
    struct incarnation *incarnations;
    struct incarnation *source;
    int32_t widened; // where only weights are quantised: what its readers get, or 0
};

struct quantizer {
    struct export *export;
    const tarsia_quantize_options *options;
    tarsia_quantize_summary *summary;
    tarsia_type type;    // of activations
    tarsia_graph *graph; // a clone, in which constants are folded
    struct node_plan *nodes;
    struct tensor_plan *tensors;
    bool has_runs;
};

enum {
    FILTER_INPUT = 1
};

static inline bool quantizes_only_weights(const tarsia_quantize_options *options) {
    return options->kind > TARSIA_QUANTIZE_INT16;
}

static inline bool is_float_tensor(const tarsia_graph *graph, int32_t tensor) {
    return tensor != TARSIA_NONE && graph->tensors[tensor].description.type == TARSIA_FLOAT32;
}

// ---- quantize.c ----

// `spans` has an array for each subgraph, and may be NULL if only weights are quantised.
tarsia_status quantize_draft(struct export *export, const tarsia_graph *root,
                             const struct span *const *spans,
                             const tarsia_quantize_options *options,
                             tarsia_quantize_summary *summary);

// ---- survey.c ----

// Finds the constants and the ranges, and which nodes could be quantised.
tarsia_status quantize_survey(struct quantizer *quantizer, const struct span *spans);

// Whether the kinds that quantise only weights take that input of the node.
bool is_weight(const struct quantizer *quantizer, int32_t node, size_t input);

// Where a layer has its operands. `bias` is TARSIA_NONE if it has none.
struct layer {
    size_t input_place;
    size_t bias_place;
    int32_t input;
    int32_t filter;
    int32_t bias;
};

struct layer layer_of(const struct graph_node *node);

// The axis of a node's weights that counts its output channels.
int32_t channel_axis(const struct graph_node *node, const tarsia_shape *weights);

// ---- choose.c ----

// Settles which nodes are quantised, and every tensor's grid.
void quantize_choose(struct quantizer *quantizer);

// What an input or output is to be. Any other tensor gives a grid of no type.
struct grid port_grid(const struct quantizer *quantizer, int32_t tensor);

// The grid on which a quantised node reads a tensor, other than a filter or a bias.
struct grid operand_grid(const struct quantizer *quantizer, int32_t node, int32_t tensor);

// ---- grids.c ----

struct span span_of_values(const float *values, size_t count);
void span_widen(struct span *span, struct span other);

static inline float span_magnitude(struct span span) {
    return span.highest > -span.lowest ? span.highest : -span.lowest;
}

// It holds zero exactly. That of int16 is symmetric.
struct grid grid_for_span(struct span span, tarsia_type type);
struct grid symmetric_grid(struct span span, tarsia_type type);
struct grid prescribed_grid(enum rule_output output, tarsia_type type);
bool grids_equal(struct grid first, struct grid second);

// A bias that takes more steps than this could overflow the sum.
float largest_bias(tarsia_type activations);

// Rounds a value to the nearest on the grid, and writes it as element `index`.
void grid_store(struct grid grid, float value, void *data, size_t index);

// ---- constants.c. Each gives the number of a new tensor of the file. ----

int32_t add_constant(struct quantizer *quantizer, int32_t tensor, struct grid grid);

// For the kinds that quantise only weights.
int32_t add_weights(struct quantizer *quantizer, int32_t node, int32_t tensor);

// Gives a layer's table its filter and bias.
void add_layer_constants(struct quantizer *quantizer, int32_t node, struct draft *table);

// ---- tensors.c ----

// A grid for each index of an axis, or one for all.
struct grids {
    const struct grid *each;
    size_t count;
    int32_t axis;
};

// Gives the number of a new tensor with the shape of one of the graph's, and a name from its name.
int32_t add_tensor_like(struct quantizer *quantizer, int32_t tensor, struct grids grids);
void set_tensor_grids(struct quantizer *quantizer, int32_t number, struct grids grids);
// `data` is borrowed.
void set_tensor_data(struct quantizer *quantizer, int32_t number, const void *data, size_t bytes);

// ---- wiring.c ----

// Writes the plan into the subgraph's draft.
void quantize_rewire(struct quantizer *quantizer);

#endif
