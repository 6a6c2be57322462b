// The tables of the new file's tensors.
#include <stdio.h>
#include <string.h>

#include "formats/tflite/loader.h"
#include "quantize/quantizer.h"

// The schema's codes.
static const uint8_t type_codes[] = {
    [TARSIA_FLOAT32] = 0, [TARSIA_INT32] = 2, [TARSIA_UINT8] = 3,
    [TARSIA_INT64] = 4,   [TARSIA_INT16] = 7, [TARSIA_INT8] = 9,
};

static struct draft *table_of(const struct quantizer *quantizer, int32_t number) {
    return draft_child(draft_child(quantizer->export->subgraph, SUBGRAPH_TENSORS), (size_t)number);
}

void set_tensor_grids(struct quantizer *quantizer, int32_t number, struct grids grids) {
    struct drafter *drafter = &quantizer->export->drafter;
    struct draft *table = table_of(quantizer, number);
    float *scales = draft_allocate(drafter, grids.count, sizeof(*scales));
    int64_t *zero_points = draft_allocate(drafter, grids.count, sizeof(*zero_points));
    if (drafter->is_out_of_memory || grids.each->type == TARSIA_FLOAT32) {
        return;
    }
    for (size_t index = 0; index < grids.count; index++) {
        scales[index] = grids.each[index].scale;
        zero_points[index] = grids.each[index].zero_point;
    }
    struct draft *quantization = draft_table(drafter);
    draft_set_child(quantization, QUANTIZATION_SCALES,
                    draft_vector(drafter, scales, grids.count, sizeof(*scales)));
    draft_set_child(quantization, QUANTIZATION_ZERO_POINTS,
                    draft_vector(drafter, zero_points, grids.count, sizeof(*zero_points)));
    draft_set_int32(quantization, QUANTIZATION_AXIS, grids.count > 1 ? grids.axis : 0);
    draft_set_child(table, TENSOR_QUANTIZATION, quantization);
    draft_set_int8(table, TENSOR_TYPE, type_codes[grids.each->type]);
}

static void copy_numbers(struct draft *table, const struct draft *old, size_t field) {
    const struct draft *numbers = draft_child(old, field);
    if (table != NULL && numbers != NULL) {
        draft_set_child(
            table, field,
            draft_vector(table->owner, numbers->bytes, numbers->count, sizeof(int32_t)));
    }
}

int32_t add_tensor_like(struct quantizer *quantizer, int32_t tensor, struct grids grids) {
    struct drafter *drafter = &quantizer->export->drafter;
    struct draft *tensors = draft_list_in(quantizer->export->subgraph, SUBGRAPH_TENSORS);
    const int32_t number = (int32_t)draft_count(tensors);
    struct draft *table = draft_append_table(tensors);
    const struct draft *old = table_of(quantizer, tensor);
    const tarsia_tensor *description = &quantizer->graph->tensors[tensor].description;
    // The file may give the output of a folded node no shape.
    if (description->data != NULL) {
        draft_set_numbers(table, TENSOR_SHAPE, description->shape.dimensions,
                          (size_t)description->shape.rank);
    } else {
        copy_numbers(table, old, TENSOR_SHAPE);
        copy_numbers(table, old, TENSOR_SHAPE_SIGNATURE);
    }
    draft_set_int8(table, TENSOR_HAS_RANK, draft_int8(old, TENSOR_HAS_RANK));
    // Circle's tools need names to be unique.
    const size_t size = strlen(description->name) + sizeof("/float32_2147483647");
    char *name = draft_allocate(drafter, size, 1);
    if (name != NULL) {
        snprintf(name, size, "%s/%s_%d", description->name, tarsia_type_name(grids.each->type),
                 (int)number);
        draft_set_child(table, TENSOR_NAME, draft_text(drafter, name));
    }
    set_tensor_grids(quantizer, number, grids);
    return number;
}

// Weights that several nodes or subgraphs read are stored once.
void set_tensor_data(struct quantizer *quantizer, int32_t number, const void *data, size_t bytes) {
    struct export *export = quantizer->export;
    const struct draft *buffers = draft_child(export->model, MODEL_BUFFERS);
    int32_t buffer = 0;
    for (size_t index = 1; buffer == 0 && index < draft_count(buffers); index++) {
        const struct draft *other = draft_child(draft_child(buffers, index), BUFFER_DATA);
        if (bytes != 0 && draft_count(other) == bytes && memcmp(other->bytes, data, bytes) == 0) {
            buffer = (int32_t)index;
        }
    }
    if (buffer == 0) {
        buffer = export_add_buffer(export, draft_vector(&export->drafter, data, bytes, 1));
    }
    draft_set_int32(table_of(quantizer, number), TENSOR_BUFFER, buffer);
}
