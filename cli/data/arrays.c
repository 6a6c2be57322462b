#include "data/arrays.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/elements.h"
#include "common/text.h"

bool array_type_suits(tarsia_type stored, const tarsia_tensor *input) {
    return stored == input->type || (stored == TARSIA_FLOAT64 && input->type == TARSIA_FLOAT32) ||
           (stored == TARSIA_INT64 && input->type == TARSIA_INT32);
}

tarsia_shape array_shape_for(const tarsia_shape *stored, const tarsia_tensor *input) {
    if (stored->rank + 1 != input->shape.rank) {
        return *stored;
    }
    tarsia_shape shape = {input->shape.rank, {1}};
    memcpy(shape.dimensions + 1, stored->dimensions, (size_t)stored->rank * sizeof(int32_t));
    return shape;
}

bool array_suits(const struct npy_array *array, const tarsia_tensor *input, uint32_t dynamic_axes) {
    const tarsia_shape shape = array_shape_for(&array->shape, input);
    bool suits = array_type_suits(array->type, input) && shape.rank == input->shape.rank;
    for (int32_t axis = 0; suits && axis < shape.rank; axis++) {
        suits = is_dynamic(dynamic_axes, axis) ||
                shape.dimensions[axis] == input->shape.dimensions[axis];
    }
    return suits;
}

bool array_check(const char *path, const struct npy_array *array, const tarsia_tensor *input,
                 uint32_t dynamic_axes) {
    const bool has_real_values =
        is_float_type(array->type) && !is_float_type(input->type) && input->quantization.count > 0;
    return array_suits(array, input, dynamic_axes) ||
           FAIL("%s: wrong %s for input '%s': expected %s %s, found %s %s%s", path,
                array_type_suits(array->type, input) ? "shape" : "type", input->name,
                tarsia_type_name(input->type), shape_phrase(&input->shape, dynamic_axes).text,
                tarsia_type_name(array->type), shape_phrase(&array->shape, 0).text,
                has_real_values ? "; --float-io quantises real values" : "");
}

static bool narrow(const char *path, const tarsia_tensor *wide, const tarsia_tensor *input,
                   void *destination) {
    const bool is_real = input->type == TARSIA_FLOAT32;
    const size_t count = tarsia_shape_elements(&wide->shape);
    for (size_t index = 0; index < count; index++) {
        const double value = element_real(wide, wide->data, index);
        if (is_real ? isfinite(value) && fabs(value) > FLT_MAX
                    : value < INT32_MIN || value > INT32_MAX) {
            return FAIL("%s: element %zu: expected a value that the %s of input '%s' can hold, "
                        "found %.15g",
                        path, index, tarsia_type_name(input->type), input->name, value);
        }
        if (is_real) {
            ((float *)destination)[index] = (float)value;
        } else {
            ((int32_t *)destination)[index] = (int32_t)value;
        }
    }
    note("%s: converted from %s to %s", path, tarsia_type_name(wide->type),
         tarsia_type_name(input->type));
    return true;
}

bool array_copy(const char *path, const struct npy_array *array, const tarsia_tensor *input,
                void *destination) {
    if (array->type == input->type) {
        npy_copy(array, destination);
        return true;
    }
    void *values = allocate(tarsia_shape_elements(&array->shape), tarsia_type_bytes(array->type));
    npy_copy(array, values);
    const tarsia_tensor wide = {.type = array->type, .shape = array->shape, .data = values};
    const bool done = narrow(path, &wide, input, destination);
    free(values);
    return done;
}
