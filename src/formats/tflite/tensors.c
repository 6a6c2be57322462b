// Buffers, and tensors with their shapes and quantisation.
#include <inttypes.h>
#include <stdalign.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/tflite/loader.h"
#include "graph/shape.h"

// The schema's types, by code.
static const struct {
    tarsia_type type;
    const char *obstacle;
} types[] = {
    {TARSIA_FLOAT32, NULL},
    {TARSIA_FLOAT16, NULL},
    {TARSIA_INT32, NULL},
    {TARSIA_UINT8, NULL},
    {TARSIA_INT64, NULL},
    {TARSIA_TYPE_OPAQUE, "expected numbers, found a string tensor"},
    {TARSIA_BOOL, NULL},
    {TARSIA_INT16, NULL},
    {TARSIA_COMPLEX64, NULL},
    {TARSIA_INT8, NULL},
    {TARSIA_FLOAT64, NULL},
    {TARSIA_COMPLEX128, NULL},
    {TARSIA_UINT64, NULL},
    {TARSIA_INT32, NULL}, // a resource, whose handle is a number here
    {TARSIA_TYPE_OPAQUE, "expected numbers, found a variant tensor"},
    {TARSIA_UINT32, NULL},
    {TARSIA_UINT16, NULL},
    {TARSIA_INT4, NULL},
    {TARSIA_BFLOAT16, NULL},
    {TARSIA_INT2, NULL},
};

enum {
    UNKNOWN_DIMENSION = -1
};

struct tflite_buffer tflite_read_buffer(struct flatbuffer_table table) {
    const uint64_t offset = flatbuffer_uint64(table, BUFFER_OFFSET);
    struct tflite_buffer buffer;
    if (offset >= FIRST_REAL_OFFSET) {
        const uint64_t size = flatbuffer_uint64(table, BUFFER_SIZE);
        buffer = (struct tflite_buffer){flatbuffer_range(table.buffer, offset, size), (size_t)size};
    } else {
        const struct flatbuffer_vector data = flatbuffer_blob(table, BUFFER_DATA);
        buffer = (struct tflite_buffer){data.bytes, data.count};
    }
    return buffer.bytes == NULL || buffer.size == 0 ? (struct tflite_buffer){0} : buffer;
}

tarsia_status tflite_read_buffers(struct tflite_loader *loader, struct flatbuffer_table model) {
    const struct flatbuffer_vector tables = flatbuffer_tables(model, MODEL_BUFFERS);
    // Number 0 stands for no data, even in a file that lists no buffers.
    loader->buffer_count = max_size(tables.count, 1);
    loader->buffers =
        region_allocate(&loader->temporary, loader->buffer_count, sizeof(*loader->buffers));
    if (loader->buffers == NULL) {
        return FAIL_OUT_OF_MEMORY(loader->error);
    }
    for (size_t index = 0; index < tables.count; index++) {
        loader->buffers[index] = tflite_read_buffer(flatbuffer_table_at(tables, index));
    }
    return TARSIA_OK;
}

tarsia_status tflite_find_buffer(struct tflite_loader *loader, struct flatbuffer_table table,
                                 size_t field, struct tflite_buffer **buffer) {
    const size_t index = flatbuffer_uint32(table, field);
    if (index >= loader->buffer_count) {
        return FAIL(loader->error, TARSIA_INVALID_MODEL, "expected a buffer below %zu, found %zu",
                    loader->buffer_count, index);
    }
    *buffer = &loader->buffers[index];
    return TARSIA_OK;
}

// Misaligned data is copied here rather than by the graph, so that tensors share the copy.
static tarsia_status read_data(struct tflite_loader *loader, struct flatbuffer_table table,
                               tarsia_tensor *tensor) {
    struct tflite_buffer *buffer = NULL;
    TRY(tflite_find_buffer(loader, table, TENSOR_BUFFER, &buffer));
    if (flatbuffer_uint32(table, TENSOR_BUFFER) == 0) {
        return TARSIA_OK;
    }
    if ((uintptr_t)buffer->bytes % max_size(tarsia_type_bytes(tensor->type), 1) != 0) {
        flatbuffer_spend(&loader->file, buffer->size);
        TRY(flatbuffer_check(&loader->file, loader->error));
        buffer->bytes = region_copy(loader->kept, buffer->bytes, buffer->size, 1);
        if (buffer->bytes == NULL) {
            return FAIL_OUT_OF_MEMORY(loader->error);
        }
    }
    tensor->data = buffer->bytes;
    tensor->data_bytes = buffer->size;
    return TARSIA_OK;
}

// False if the rank is too high, which leaves a scalar.
static bool read_shape(struct flatbuffer_table table, tarsia_tensor *tensor) {
    const struct flatbuffer_vector shape = flatbuffer_vector(table, TENSOR_SHAPE, sizeof(int32_t));
    const struct flatbuffer_vector signature =
        flatbuffer_vector(table, TENSOR_SHAPE_SIGNATURE, sizeof(int32_t));
    if (shape.count > TARSIA_MAX_RANK) {
        return false;
    }
    tensor->shape.rank = (int32_t)shape.count;
    for (size_t axis = 0; axis < shape.count; axis++) {
        const int32_t size = flatbuffer_int32_at(shape, axis);
        if (size == UNKNOWN_DIMENSION ||
            flatbuffer_int32_at(signature, axis) == UNKNOWN_DIMENSION) {
            tensor->dynamic_axes |= 1U << axis;
        }
        tensor->shape.dimensions[axis] = size == UNKNOWN_DIMENSION ? 1 : size;
    }
    return true;
}

// NULL if out of memory.
static const int32_t *shared_zeros(struct tflite_loader *loader, size_t count) {
    if (count > loader->zero_count) {
        loader->zeros = region_allocate(loader->kept, count, sizeof(int32_t));
        loader->zero_count = count;
    }
    return loader->zeros;
}

// Narrows the file's 64-bit values. One value, or none, stands for all.
static tarsia_status read_zero_points(struct tflite_loader *loader, struct flatbuffer_table table,
                                      tarsia_quantization *quantization) {
    const size_t count = (size_t)quantization->count;
    const struct flatbuffer_vector stored =
        flatbuffer_vector(table, QUANTIZATION_ZERO_POINTS, sizeof(int64_t));
    if (stored.count > 1 && stored.count != count) {
        return FAIL(loader->error, TARSIA_INVALID_MODEL,
                    "expected a zero point for each of %zu scales, found %zu", count, stored.count);
    }
    bool all_zero = true;
    for (size_t index = 0; index < stored.count; index++) {
        const int64_t value = flatbuffer_int64_at(stored, index);
        if (value < INT32_MIN || value > INT32_MAX) {
            return FAIL(loader->error, TARSIA_INVALID_MODEL,
                        "expected a zero point of at most 32 bits, found %" PRId64, value);
        }
        all_zero = all_zero && value == 0;
    }
    if (all_zero) {
        quantization->zero_points = shared_zeros(loader, count);
    } else {
        int32_t *values = region_allocate(loader->kept, count, sizeof(*values));
        for (size_t index = 0; values != NULL && index < count; index++) {
            values[index] = (int32_t)flatbuffer_int64_at(stored, stored.count == 1 ? 0 : index);
        }
        quantization->zero_points = values;
    }
    return quantization->zero_points == NULL ? FAIL_OUT_OF_MEMORY(loader->error) : TARSIA_OK;
}

static tarsia_status read_quantization(struct tflite_loader *loader, struct flatbuffer_table table,
                                       tarsia_tensor *tensor) {
    const struct flatbuffer_vector scales =
        flatbuffer_vector(table, QUANTIZATION_SCALES, sizeof(float));
    if (scales.count == 0) {
        return TARSIA_OK;
    }
    tarsia_quantization *quantization = &tensor->quantization;
    quantization->count = (int32_t)min_size(scales.count, INT32_MAX);
    // Some converters give a bias the axis of its filter.
    if (scales.count > 1 && tensor->shape.rank > 1) {
        quantization->axis = flatbuffer_int32(table, QUANTIZATION_AXIS, 0);
    }
    const void *values = scales.bytes;
    if ((uintptr_t)values % alignof(float) != 0) {
        values = region_copy(loader->kept, values, scales.count, sizeof(float));
        if (values == NULL) {
            return FAIL_OUT_OF_MEMORY(loader->error);
        }
    }
    quantization->scales = values;
    return read_zero_points(loader, table, quantization);
}

// The scales are the data of another tensor, which may come later in the file.
static tarsia_status read_blocks(struct tflite_loader *loader, struct flatbuffer_table blocks,
                                 tarsia_tensor *tensor) {
    const int32_t number = flatbuffer_int32(blocks, BLOCKWISE_SCALES, 0);
    const struct flatbuffer_table table =
        flatbuffer_table_at(loader->tensor_tables, (size_t)number);
    tarsia_tensor scales = {.type = TARSIA_FLOAT16};
    TRY(read_data(loader, table, &scales));
    TRY(shape_check(&tensor->shape, loader->error));
    tensor->blocks = (tarsia_blocks){flatbuffer_int32(blocks, BLOCKWISE_SIZE, 0), scales.data};
    const size_t count = tarsia_shape_elements(&tensor->shape) / (size_t)tensor->blocks.size;
    const size_t type = (size_t)flatbuffer_int8(table, TENSOR_TYPE);
    if (type >= COUNT_OF(types) || types[type].type != TARSIA_FLOAT16 ||
        scales.data_bytes != count * sizeof(uint16_t)) {
        return FAIL(loader->error, TARSIA_INVALID_MODEL,
                    "expected tensor %d to hold a float16 scale for each of %zu blocks, found "
                    "another type or size",
                    (int)number, count);
    }
    return TARSIA_OK;
}

static bool is_external(const struct tflite_loader *loader, struct flatbuffer_table table) {
    return loader->dialect == DIALECT_TFLITE &&
           flatbuffer_uint32(table, TENSOR_TFLITE_EXTERNAL_BUFFER) != 0;
}

static const char packed_obstacle[] =
    "expected an int4 or int2 tensor to be a dense constant, found another";

// Why the tensor's bytes are not plain elements of one of our types, or NULL if they are.
static const char *find_obstacle(const struct tflite_loader *loader, struct flatbuffer_table table,
                                 struct flatbuffer_table quantization) {
    const size_t type = (size_t)flatbuffer_int8(table, TENSOR_TYPE);
    if (type >= COUNT_OF(types)) {
        return "expected a plain element type, found a low-precision or unknown one";
    }
    if (types[type].obstacle != NULL) {
        return types[type].obstacle;
    }
    const bool is_sparse = flatbuffer_has(table, TENSOR_SPARSITY);
    if (is_packed(types[type].type) &&
        (is_sparse || flatbuffer_uint32(table, TENSOR_BUFFER) == 0)) {
        return packed_obstacle;
    }
    const int32_t details = flatbuffer_int8(quantization, QUANTIZATION_DETAILS);
    if (details == DETAILS_BLOCKWISE && is_packed(types[type].type)) {
        const struct flatbuffer_table blocks =
            flatbuffer_union(quantization, QUANTIZATION_DETAILS, DETAILS_BLOCKWISE);
        if (flatbuffer_int32(blocks, BLOCKWISE_SIZE, 0) == 0) {
            return "expected blocks along the last axis, found blocks of another shape";
        }
    } else if (details != 0) {
        return "expected a scale per tensor or channel, found blockwise or custom quantisation";
    }
    if (loader->dialect == DIALECT_CIRCLE &&
        flatbuffer_int8(table, TENSOR_CIRCLE_COMPRESSION) != 0) {
        return "expected plain data, found a compressed tensor";
    }
    if (is_external(loader, table)) {
        return "expected data in the model's file, found a tensor stored in another file";
    }
    return NULL;
}

// Converters leave stale scales on these.
static bool is_real_type(tarsia_type type) {
    return type == TARSIA_FLOAT16 || type == TARSIA_FLOAT32 || type == TARSIA_FLOAT64;
}

// A tensor that we cannot compute with becomes opaque, so that the model can still be inspected.
tarsia_status tflite_read_tensor(struct tflite_loader *loader, struct flatbuffer_table table) {
    const struct flatbuffer_table quantization = flatbuffer_table(table, TENSOR_QUANTIZATION);
    tarsia_tensor tensor = {
        .name = flatbuffer_string(table, TENSOR_NAME),
        .flags = flatbuffer_int8(table, TENSOR_IS_VARIABLE) != 0 ? TARSIA_TENSOR_STATE : 0,
    };
    const char *obstacle = read_shape(table, &tensor)
                               ? find_obstacle(loader, table, quantization)
                               : "expected a rank of at most 8, found a tensor of higher rank";
    if (obstacle == NULL) {
        tensor.type = types[flatbuffer_int8(table, TENSOR_TYPE)].type;
        if (flatbuffer_int8(quantization, QUANTIZATION_DETAILS) == DETAILS_BLOCKWISE) {
            TRY(read_blocks(loader,
                            flatbuffer_union(quantization, QUANTIZATION_DETAILS, DETAILS_BLOCKWISE),
                            &tensor));
        } else if (!is_real_type(tensor.type)) {
            TRY(read_quantization(loader, quantization, &tensor));
        }
    }
    TRY(read_data(loader, table, &tensor));
    if (obstacle == NULL && flatbuffer_has(table, TENSOR_SPARSITY)) {
        TRY(tflite_densify(loader, flatbuffer_table(table, TENSOR_SPARSITY), &tensor));
    }
    if (tensor.data == NULL && is_external(loader, table)) {
        tensor.data = ""; // a constant, though its bytes are out of reach
    }
    const size_t index = loader->graph->tensor_count;
    loader->tensor_obstacles[index] = obstacle;
    return graph_add_tensor(loader->graph, &tensor, (int32_t)index, loader->error);
}

tarsia_status tflite_widen_outputs(struct tflite_loader *loader, tarsia_id_list outputs) {
    for (size_t index = 0; index < outputs.count; index++) {
        const size_t id = (size_t)outputs.ids[index];
        if (id >= loader->graph->tensor_count || loader->tensor_obstacles[id] != packed_obstacle) {
            continue;
        }
        const struct flatbuffer_table quantization =
            flatbuffer_table(flatbuffer_table_at(loader->tensor_tables, id), TENSOR_QUANTIZATION);
        tarsia_tensor *tensor = &loader->graph->tensors[id].description;
        if (tensor->data == NULL && flatbuffer_int8(quantization, QUANTIZATION_DETAILS) == 0) {
            tensor->type = TARSIA_INT8;
            TRY(read_quantization(loader, quantization, tensor));
            TRY(tensor_check(tensor, loader->error));
            loader->tensor_obstacles[id] = NULL;
        }
    }
    return TARSIA_OK;
}
