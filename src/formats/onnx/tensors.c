// Reads stored tensors. Aligned raw data is used where it lies; any other is decoded if and when it
// is needed.
#include <inttypes.h>

#include "formats/onnx/importer.h"
#include "graph/shape.h"

struct stored_data {
    struct encoded_data encoded;
    bool is_raw;
    struct span raw;
    struct protobuf_numbers numbers; // otherwise
    size_t number_bytes;             // what each of those fills
    size_t bits;                     // in an element, if fewer than 8
};

// Elements lie in the lowest bits first, so going backwards overwrites only what has been read.
static void widen_to_bytes(size_t bits, const tarsia_tensor *tensor, unsigned char *bytes) {
    const unsigned sign = tensor->type == TARSIA_INT8 ? 1U << (bits - 1) : 0;
    for (size_t count = tarsia_shape_elements(&tensor->shape); count > 0; count--) {
        const size_t index = count - 1;
        const size_t per_byte = CHAR_BIT / bits;
        const unsigned field =
            bytes[index / per_byte] >> index % per_byte * bits & ((1U << bits) - 1);
        bytes[index] = (unsigned char)((field ^ sign) - sign);
    }
}

static void decode(const struct encoded_data *encoded, const tarsia_tensor *tensor, void *data) {
    const struct stored_data *stored = (const struct stored_data *)encoded;
    unsigned char *bytes = data;
    if (stored->raw.size != 0) {
        memcpy(bytes, stored->raw.bytes, stored->raw.size);
    }
    struct protobuf_numbers numbers = stored->numbers;
    uint64_t number = 0;
    for (size_t offset = 0; !stored->is_raw && protobuf_next_number(&numbers, &number);
         offset += stored->number_bytes) {
        memcpy(bytes + offset, &number, stored->number_bytes);
    }
    if (stored->bits != 0) {
        widen_to_bytes(stored->bits, tensor, bytes);
    }
}

static tarsia_shape read_dimensions(struct sketch *sketch, struct span message, uint32_t field) {
    tarsia_shape shape = {0};
    struct protobuf_numbers numbers = {message, .number = field};
    uint64_t size = 0;
    while (protobuf_next_number(&numbers, &size)) {
        if (shape.rank == TARSIA_MAX_RANK || size > INT32_MAX) {
            sketch_fail(sketch, TARSIA_INVALID_MODEL,
                        "expected at most %d dimensions from 0 to %d, found %" PRId64 " on axis %d",
                        TARSIA_MAX_RANK, (int)INT32_MAX, (int64_t)size, (int)shape.rank);
            break;
        }
        shape.dimensions[shape.rank++] = (int32_t)size;
    }
    const bool is_valid =
        sketch->status == TARSIA_OK && sketch_check(sketch, shape_check(&shape, &sketch->error));
    return is_valid ? shape : (tarsia_shape){0};
}

static struct protobuf_numbers numbers_of(struct span message, tarsia_type type) {
    struct protobuf_numbers numbers = {message, .number = TENSOR_INT32S};
    if (type == TARSIA_FLOAT32 || type == TARSIA_COMPLEX64) {
        numbers = (struct protobuf_numbers){message, TENSOR_FLOATS, .type = WIRE_FIXED32};
    } else if (type == TARSIA_FLOAT64 || type == TARSIA_COMPLEX128) {
        numbers = (struct protobuf_numbers){message, TENSOR_DOUBLES, .type = WIRE_FIXED64};
    } else if (type == TARSIA_UINT32 || type == TARSIA_UINT64) {
        numbers.number = TENSOR_UINT64S;
    } else if (type == TARSIA_INT64) {
        numbers.number = TENSOR_INT64S;
    }
    return numbers;
}

// Gives the number of bytes that the message has.
static size_t find_data(struct importer *importer, struct span message, tarsia_type type,
                        size_t expected, struct stored_data *stored) {
    const bool is_external = protobuf_last(message, TENSOR_LOCATION).integer != 0;
    struct protobuf_field raw = protobuf_last(message, TENSOR_RAW);
    stored->numbers = numbers_of(message, type);
    // One packed run of floats is raw data by another name.
    if (raw.number == 0 && stored->numbers.type != WIRE_VARINT &&
        protobuf_count(message, stored->numbers.number) == 1) {
        raw = protobuf_last(message, stored->numbers.number);
    }
    stored->is_raw = is_external || raw.type == WIRE_BYTES;
    if (stored->is_raw) {
        stored->raw = is_external ? read_external_data(importer, message, expected) : raw.content;
        return stored->raw.size;
    }
    const bool is_complex = type == TARSIA_COMPLEX64 || type == TARSIA_COMPLEX128;
    stored->number_bytes = tarsia_type_bytes(type) / (is_complex ? 2 : 1);
    struct protobuf_numbers numbers = stored->numbers;
    size_t bytes = 0;
    for (uint64_t number = 0; protobuf_next_number(&numbers, &number);) {
        bytes = saturating_add(bytes, stored->number_bytes);
    }
    sketch_spend(&importer->sketch, bytes);
    return bytes;
}

static size_t narrow_bits(int64_t code) {
    if (code == CODE_UINT4 || code == CODE_INT4) {
        return 4;
    }
    return code == CODE_UINT2 || code == CODE_INT2 ? 2 : 0;
}

struct value *with_foreign_type(struct value *value, const char *foreign_type) {
    value->foreign_type = value->sketch->status == TARSIA_OK ? foreign_type : NULL;
    return value;
}

struct value *read_tensor(struct importer *importer, struct span message) {
    struct sketch *sketch = &importer->sketch;
    const int64_t code = (int64_t)protobuf_last(message, TENSOR_TYPE).integer;
    tarsia_tensor tensor = {.type = onnx_element_type(code),
                            .shape = read_dimensions(sketch, message, TENSOR_DIMENSIONS)};
    struct stored_data *stored = sketch_allocate(sketch, 1, sizeof(*stored));
    const char *foreign_type = tensor.type == TARSIA_TYPE_OPAQUE ? onnx_type_name(code) : NULL;
    if (stored == NULL) {
        return &sketch->failed;
    }
    *stored = (struct stored_data){{decode}, .bits = narrow_bits(code)};
    size_t expected = tarsia_tensor_bytes(&tensor);
    if (stored->bits != 0) {
        tensor.type = code == CODE_INT4 || code == CODE_INT2 ? TARSIA_INT8 : TARSIA_UINT8;
        expected = divide_up(tarsia_shape_elements(&tensor.shape), CHAR_BIT / stored->bits);
    } else if (foreign_type != NULL) {
        tensor.data = "";
        return with_foreign_type(sketch_stored(sketch, &tensor, NULL), foreign_type);
    }
    const size_t found = find_data(importer, message, tensor.type, expected, stored);
    if (found != expected) {
        return sketch_fail(sketch, TARSIA_INVALID_MODEL,
                           "expected %zu bytes of data for %s %s, found %zu", expected,
                           onnx_type_name(code), shape_text(&tensor.shape).text, found);
    }
    if (stored->raw.size != 0 && stored->bits == 0 &&
        (uintptr_t)stored->raw.bytes % tarsia_type_bytes(tensor.type) == 0) {
        tensor.data = stored->raw.bytes;
        tensor.data_bytes = found;
    }
    return with_foreign_type(sketch_stored(sketch, &tensor, &stored->encoded), foreign_type);
}

struct span read_raw_data(struct importer *importer, struct span message) {
    const struct value *value = read_tensor(importer, message);
    if (value->encoded == NULL) {
        sketch_fail(&importer->sketch, TARSIA_UNSUPPORTED,
                    "expected external data of a type that Tarsia has, found another");
        return (struct span){0};
    }
    return ((const struct stored_data *)value->encoded)->raw;
}

struct value *read_sparse_tensor(struct importer *importer, struct span message) {
    struct sketch *sketch = &importer->sketch;
    const tarsia_shape shape = read_dimensions(sketch, message, SPARSE_DIMENSIONS);
    struct value *places = read_tensor(importer, protobuf_last(message, SPARSE_INDICES).content);
    struct value *entries = read_tensor(importer, protobuf_last(message, SPARSE_VALUES).content);
    if (entries->foreign_type != NULL) {
        return entries;
    }
    struct value *sizes =
        constant(entries, TARSIA_INT32, (tarsia_shape){1, {shape.rank}}, shape.dimensions);
    // The indices are coordinates, or count the elements.
    struct value *dense = emit_as(entries->tensor.type, &operator_sparse_to_dense,
                                  VALUES(places, places->rank == 1 ? product_of(sizes) : sizes,
                                         entries, number_like(entries, 0)),
                                  NULL);
    return reshaped(dense, sizes);
}
