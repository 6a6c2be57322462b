#include "data/npy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/elements.h"
#include "common/report.h"
#include "common/text.h"

enum {
    MAGIC_BYTES = sizeof(NPY_MAGIC) - 1,
    // The magic and two bytes of version precede the header's length.
    LENGTH_POSITION = MAGIC_BYTES + 2,
    NEWEST_VERSION = 3,
    // NumPy pads the header so that the data can be mapped.
    DATA_ALIGNMENT = 64,
};

static const char *const type_codes[] = {
    [TARSIA_TYPE_OPAQUE] = "V0", [TARSIA_FLOAT32] = "f4",   [TARSIA_FLOAT16] = "f2",
    [TARSIA_FLOAT64] = "f8",     [TARSIA_INT8] = "i1",      [TARSIA_UINT8] = "u1",
    [TARSIA_INT16] = "i2",       [TARSIA_UINT16] = "u2",    [TARSIA_INT32] = "i4",
    [TARSIA_UINT32] = "u4",      [TARSIA_INT64] = "i8",     [TARSIA_UINT64] = "u8",
    [TARSIA_BOOL] = "b1",        [TARSIA_COMPLEX64] = "c8", [TARSIA_COMPLEX128] = "c16",
    [TARSIA_BFLOAT16] = "V2", // NumPy has no such type; this is how ml_dtypes saves it
};

// The header is a Python dictionary, such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t\r\n");
}

static bool is_quote(char character) {
    return character == '\'' || character == '"';
}

// The text of a key's value, or "" if there is none.
static const char *find_value(const char *header, const char *key) {
    const char *found = strstr(header, key);
    if (found == NULL || !is_quote(found[strlen(key)])) {
        return "";
    }
    const char *colon = skip_spaces(found + strlen(key) + 1);
    return *colon == ':' ? skip_spaces(colon + 1) : "";
}

static bool parse_type(const char *path, const char *value, struct npy_array *array) {
    if (!is_quote(*value)) {
        return FAIL("%s: expected an array of numbers, found %s", path,
                    *value == '[' ? "one of records" : "no type in its header");
    }
    const char *start = value + 1;
    array->big_endian = *start == '>';
    const char *code = start + strspn(start, "<>|=");
    for (size_t type = TARSIA_FLOAT32; type < COUNT_OF(type_codes); type++) {
        const size_t length = strlen(type_codes[type]);
        if (strncmp(code, type_codes[type], length) == 0 && is_quote(code[length])) {
            array->type = (tarsia_type)type;
            return true;
        }
    }
    return FAIL("%s: expected an array of numbers or booleans, found NumPy's type '%.*s'", path,
                (int)strcspn(start, "'\""), start);
}

static bool parse_shape(const char *path, const char *value, bool has_samples,
                        tarsia_shape *shape) {
    if (*value != '(') {
        return FAIL("%s: expected a shape in the .npy header, found none", path);
    }
    unsigned long long elements = 1;
    const char *cursor = skip_spaces(value + 1);
    while (isdigit((unsigned char)*cursor) && shape->rank < TARSIA_MAX_RANK) {
        char *end = NULL;
        const unsigned long long size = strtoull(cursor, &end, 10);
        if (size > INT32_MAX / elements) {
            break;
        }
        // A file of samples may have any number of them.
        elements *= size == 0 || (has_samples && shape->rank == 0) ? 1 : size;
        shape->dimensions[shape->rank++] = (int32_t)size;
        // Python 2 wrote an L after each number.
        cursor = skip_spaces(end + (*end == 'L'));
        cursor = skip_spaces(cursor + (*cursor == ','));
    }
    return *cursor == ')' ||
           FAIL("%s: expected a shape of up to %d axes and %d elements, found %.*s)", path,
                TARSIA_MAX_RANK, INT32_MAX, (int)strcspn(value, ")\n"), value);
}

static bool parse_header(const char *path, const char *header, bool has_samples,
                         struct npy_array *array) {
    const char *order = find_value(header, "fortran_order");
    array->fortran_order = strncmp(order, "True", strlen("True")) == 0;
    if (!array->fortran_order && strncmp(order, "False", strlen("False")) != 0) {
        return FAIL("%s: expected fortran_order in the .npy header, found none", path);
    }
    return parse_type(path, find_value(header, "descr"), array) &&
           parse_shape(path, find_value(header, "shape"), has_samples, &array->shape);
}

static bool check_size(const struct contents *file, uint64_t needed) {
    return file->size >= needed || FAIL("%s: truncated: expected at least %llu bytes, found %zu",
                                        file->path, (unsigned long long)needed, file->size);
}

bool npy_parse_header(const struct contents *file, bool has_samples, struct npy_array *array) {
    *array = (struct npy_array){0};
    if (!check_size(file, LENGTH_POSITION)) {
        return false;
    }
    const int version = file->bytes[MAGIC_BYTES];
    if (version < 1 || version > NEWEST_VERSION) {
        return FAIL("%s: expected .npy version 1 to %d, found %d", file->path, NEWEST_VERSION,
                    version);
    }
    const size_t length_bytes = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    const size_t header_start = LENGTH_POSITION + length_bytes;
    if (!check_size(file, header_start)) {
        return false;
    }
    const size_t header_bytes = load_unsigned(file->bytes + LENGTH_POSITION, length_bytes, false);
    if (!check_size(file, (uint64_t)header_start + header_bytes)) {
        return false;
    }
    char *header = allocate(header_bytes + 1, 1);
    memcpy(header, file->bytes + header_start, header_bytes);
    const bool parsed = parse_header(file->path, header, has_samples, array);
    free(header);
    array->data = file->bytes + header_start + header_bytes;
    return parsed;
}

bool npy_parse(const struct contents *file, struct npy_array *array) {
    if (!npy_parse_header(file, false, array)) {
        return false;
    }
    const size_t found = file->size - (size_t)(array->data - file->bytes);
    const tarsia_tensor tensor = {.type = array->type, .shape = array->shape};
    const size_t expected = tarsia_tensor_bytes(&tensor);
    return found == expected || FAIL("%s: %s: expected %zu bytes of data for %s, found %zu",
                                     file->path, found < expected ? "truncated" : "too long",
                                     expected, tensor_phrase(&tensor).text, found);
}

size_t column_major_index(const tarsia_shape *shape, size_t index) {
    size_t position = 0;
    for (int32_t axis = shape->rank - 1; axis >= 0; axis--) {
        const size_t size = (size_t)shape->dimensions[axis];
        position = position * size + index % size;
        index /= size;
    }
    return position;
}

void npy_copy(const struct npy_array *array, void *destination) {
    const size_t count = tarsia_shape_elements(&array->shape);
    const size_t width = tarsia_type_bytes(array->type);
    // Each part of a complex number has its own byte order.
    const size_t reversal =
        array->big_endian ? width / (is_complex_type(array->type) ? 2 : 1) - 1 : 0;
    unsigned char *next = destination;
    for (size_t index = 0; index < count; index++) {
        const size_t place =
            array->fortran_order ? column_major_index(&array->shape, index) : index;
        const unsigned char *element = array->data + place * width;
        for (size_t byte = 0; byte < width; byte++) {
            *next++ = element[byte ^ reversal];
        }
    }
}

void npy_write_header(FILE *stream, const tarsia_tensor *tensor, const size_t *stacked) {
    const tarsia_shape *shape = &tensor->shape;
    struct phrase header = {""};
    phrase_append(&header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                  tarsia_type_bytes(tensor->type) > 1 ? '<' : '|', type_codes[tensor->type]);
    if (stacked != NULL) {
        phrase_append(&header, "%zu, ", *stacked);
    }
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        phrase_append(&header, "%s%d", axis == 0 ? "" : ", ", (int)shape->dimensions[axis]);
    }
    phrase_append(&header, "%s), }", shape->rank == 1 ? "," : "");

    const size_t prefix = LENGTH_POSITION + sizeof(uint16_t);
    const size_t total = ((prefix + strlen(header.text)) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT;
    const int length = (int)(total - prefix);
    fprintf(stream, "%s%c%c%c%c%-*s\n", NPY_MAGIC, 1, 0, length & UINT8_MAX, length >> 8,
            length - 1, header.text);
}

void npy_write(FILE *stream, const tarsia_tensor *tensor, const void *data) {
    npy_write_header(stream, tensor, NULL);
    if (tarsia_tensor_bytes(tensor) > 0) {
        fwrite(data, 1, tarsia_tensor_bytes(tensor), stream);
    }
}
