#include "nodes.h"

#include <math.h>

#include "half.h"

int32_t shape_product(const tarsia_shape *shape, int32_t begin, int32_t end) {
    int32_t product = 1;
    for (int32_t axis = begin; axis < end; axis++) {
        product *= shape->dimensions[axis];
    }
    return product;
}

int32_t shape_elements(const tarsia_shape *shape) {
    return shape_product(shape, 0, shape->rank);
}

int32_t shape_stride(const tarsia_shape *shape, int32_t axis) {
    return shape_product(shape, axis + 1, shape->rank);
}

int32_t axis_from_end(const tarsia_shape *shape, int32_t distance) {
    return distance <= shape->rank ? shape->dimensions[shape->rank - distance] : 1;
}

int32_t integer_attribute(const tarsia_backend_node *node, const char *name) {
    const tarsia_attribute *attribute = tarsia_backend_attribute(node, name);
    return attribute == NULL ? 0 : attribute->integer;
}

float real_attribute(const tarsia_backend_node *node, const char *name) {
    const tarsia_attribute *attribute = tarsia_backend_attribute(node, name);
    return attribute == NULL ? 0 : attribute->real;
}

bool has_choice(const tarsia_backend_node *node, const char *name, const char *choice) {
    const tarsia_attribute *attribute = tarsia_backend_attribute(node, name);
    return attribute != NULL && strcmp(attribute->choice, choice) == 0;
}

bool holds_indices(const tarsia_backend_operand *operand) {
    return is_constant(operand) &&
           (operand->tensor->type == TARSIA_INT32 || operand->tensor->type == TARSIA_INT64);
}

static void read_element(const tarsia_tensor *tensor, size_t position, void *value, size_t bytes) {
    memcpy(value, (const char *)tensor->data + position * bytes, bytes);
}

int32_t index_at(const tarsia_backend_operand *operand, size_t position) {
    if (operand->tensor->type == TARSIA_INT32) {
        int32_t narrow = 0;
        read_element(operand->tensor, position, &narrow, sizeof(narrow));
        return narrow;
    }
    int64_t wide = 0;
    read_element(operand->tensor, position, &wide, sizeof(wide));
    return (int32_t)least_of(most_of(wide, INT32_MIN), INT32_MAX);
}

uint32_t listed_axes(const tarsia_backend_operand *operand, int32_t rank) {
    const size_t count = (size_t)shape_elements(&operand->tensor->shape);
    uint32_t axes = 0;
    for (size_t position = 0; position < count; position++) {
        const int32_t stated = index_at(operand, position);
        for (int32_t axis = 0; axis < rank; axis++) {
            axes |= stated == axis || stated == axis - rank ? 1U << axis : 0;
        }
    }
    return axes;
}

float real_at(const tarsia_tensor *tensor, size_t position) {
    if (tensor->type == TARSIA_FLOAT16) {
        uint16_t half = 0;
        read_element(tensor, position, &half, sizeof(half));
        return half_to_float(half);
    }
    float value = 0;
    read_element(tensor, position, &value, sizeof(value));
    return value;
}

struct bounds activation_bounds(const tarsia_backend_node *node) {
    if (has_choice(node, "activation", "relu")) {
        return (struct bounds){0, INFINITY};
    }
    if (has_choice(node, "activation", "relu6")) {
        return (struct bounds){0, 6};
    }
    if (has_choice(node, "activation", "relu_n1_to_1")) {
        return (struct bounds){-1, 1};
    }
    return (struct bounds){-INFINITY, INFINITY};
}
