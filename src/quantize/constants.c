// Quantises constants. Each reader gets its own, as the scales depend on the reader.
#include "formats/tflite/loader.h"
#include "graph/shape.h"
#include "quantize/quantizer.h"

// A layer's sums are never finer than this many of its output's steps. Finer ones would add
// nothing, and a channel of zeros needs some scale.
static const float finest_sum_step = 0x1p-24F;

static const tarsia_shape *shape_of(const struct quantizer *quantizer, int32_t tensor) {
    return &quantizer->graph->tensors[tensor].description.shape;
}

// How many consecutive elements have one grid.
static size_t run_length(const tarsia_shape *shape, struct grids grids) {
    return shape_product(shape, grids.count > 1 ? grids.axis + 1 : 0, shape->rank);
}

static int32_t add_on_grids(struct quantizer *quantizer, int32_t tensor, struct grids grids) {
    const tarsia_shape *shape = shape_of(quantizer, tensor);
    const size_t count = tarsia_shape_elements(shape);
    const size_t element_bytes = tarsia_type_bytes(grids.each->type);
    void *data = draft_allocate(&quantizer->export->drafter, count, element_bytes);
    if (data == NULL) {
        return TARSIA_NONE;
    }
    const size_t run = run_length(shape, grids);
    for (size_t index = 0; index < count; index++) {
        grid_store(grids.each[index / run % grids.count], quantizer->tensors[tensor].values[index],
                   data, index);
    }
    const int32_t number = add_tensor_like(quantizer, tensor, grids);
    set_tensor_data(quantizer, number, data, count * element_bytes);
    return number;
}

int32_t add_constant(struct quantizer *quantizer, int32_t tensor, struct grid grid) {
    return add_on_grids(quantizer, tensor, (struct grids){&grid, 1, 0});
}

// Only int8 weights may have a scale for each output channel. NULL if out of memory.
static struct grid *weight_grids(struct quantizer *quantizer, int32_t node, int32_t tensor,
                                 tarsia_type type, struct grids *grids) {
    const tarsia_shape *shape = shape_of(quantizer, tensor);
    grids->axis = channel_axis(&quantizer->graph->nodes[node], shape);
    grids->count = type == TARSIA_INT8 ? (size_t)shape->dimensions[grids->axis] : 1;
    struct grid *each = draft_allocate(&quantizer->export->drafter, grids->count, sizeof(*each));
    const size_t run = run_length(shape, *grids);
    const size_t count = tarsia_shape_elements(shape);
    for (size_t channel = 0; each != NULL && channel < grids->count; channel++) {
        struct span span = {0, 0};
        for (size_t start = channel * run; start < count; start += grids->count * run) {
            span_widen(&span, span_of_values(quantizer->tensors[tensor].values + start, run));
        }
        each[channel] =
            type == TARSIA_UINT8 ? grid_for_span(span, type) : symmetric_grid(span, type);
    }
    grids->each = each;
    return each;
}

int32_t add_weights(struct quantizer *quantizer, int32_t node, int32_t tensor) {
    struct grids grids;
    struct grid *each = weight_grids(quantizer, node, tensor, quantizer->type, &grids);
    if (each == NULL) {
        return TARSIA_NONE;
    }
    const struct grid whole = symmetric_grid(quantizer->tensors[tensor].seen, TARSIA_INT16);
    for (size_t channel = 0; channel < grids.count; channel++) {
        each[channel].scale = each[channel].scale != 0 ? each[channel].scale : whole.scale;
    }
    return add_on_grids(quantizer, tensor, grids);
}

void add_layer_constants(struct quantizer *quantizer, int32_t node, struct draft *table) {
    const struct graph_node *reader = &quantizer->graph->nodes[node];
    const struct layer layer = layer_of(reader);
    const tarsia_type type = quantizer->type;
    struct grids grids;
    struct grid *each = weight_grids(quantizer, node, layer.filter,
                                     type == TARSIA_UINT8 ? type : TARSIA_INT8, &grids);
    if (each == NULL) {
        return;
    }
    const float input = operand_grid(quantizer, node, layer.input).scale;
    const float output = quantizer->tensors[reader->description.outputs.ids[0]].grid.scale;
    const struct tensor_plan *bias =
        layer.bias != TARSIA_NONE ? &quantizer->tensors[layer.bias] : NULL;
    for (size_t channel = 0; channel < grids.count; channel++) {
        float step = output * finest_sum_step;
        if (bias != NULL) {
            const float value =
                grids.count > 1 ? bias->values[channel] : span_magnitude(bias->seen);
            step = fmaxf(step, fabsf(value) / largest_bias(type));
        }
        each[channel].scale = fmaxf(each[channel].scale, step / input);
    }
    draft_set_number_at(table, OPERATOR_INPUTS, FILTER_INPUT,
                        add_on_grids(quantizer, layer.filter, grids));
    if (bias == NULL) {
        return;
    }
    for (size_t channel = 0; channel < grids.count; channel++) {
        each[channel] = (struct grid){type == TARSIA_INT16 ? TARSIA_INT64 : TARSIA_INT32,
                                      input * each[channel].scale, 0};
    }
    grids.axis = shape_of(quantizer, layer.bias)->rank - 1;
    draft_set_number_at(table, OPERATOR_INPUTS, layer.bias_place,
                        add_on_grids(quantizer, layer.bias, grids));
}
