#include "lowering/builder.h"

#include <string.h>

tarsia_attribute integer_attribute(const char *name, int32_t value) {
    return (tarsia_attribute){.name = name, .kind = TARSIA_ATTRIBUTE_INTEGER, .integer = value};
}

tarsia_attribute real_attribute(const char *name, float value) {
    return (tarsia_attribute){.name = name, .kind = TARSIA_ATTRIBUTE_REAL, .real = value};
}

tarsia_attribute choice_attribute(const char *name, const char *choice) {
    return (tarsia_attribute){.name = name, .kind = TARSIA_ATTRIBUTE_CHOICE, .choice = choice};
}

static size_t attribute_count(const struct attributes *attributes) {
    size_t count = 0;
    while (attributes != NULL && count < MOST_ATTRIBUTES && attributes->items[count].name != NULL) {
        count++;
    }
    return count;
}

void add_attribute(struct attributes *attributes, tarsia_attribute attribute) {
    attributes->items[attribute_count(attributes)] = attribute;
}

bool require(struct builder *builder, bool condition, const char *expectation) {
    if (!condition && builder->status == TARSIA_OK) {
        builder->status = fail(builder->error, TARSIA_INVALID_MODEL, "expected %s", expectation);
    }
    return builder->status == TARSIA_OK;
}

void *allocate(struct builder *builder, size_t count, size_t item_bytes) {
    if (builder->status != TARSIA_OK) {
        return NULL;
    }
    void *items = allocate_array(count, item_bytes);
    if (items == NULL) {
        builder->status = fail_out_of_memory(builder->error);
    }
    return items;
}

// ---- Tensors and nodes ----

tarsia_tensor describe(const struct encoding *encoding) {
    tarsia_tensor tensor = {.type = encoding->type};
    if (encoding->scale != 0) {
        tensor.quantization = (tarsia_quantization){1, 0, &encoding->scale, &encoding->zero_point};
    }
    return tensor;
}

int32_t add_tensor(struct builder *builder, const tarsia_tensor *tensor) {
    int32_t id = TARSIA_NONE;
    if (builder->status == TARSIA_OK) {
        builder->status = tarsia_graph_add_tensor(builder->graph, tensor, &id, builder->error);
    }
    return id;
}

int32_t new_tensor(struct builder *builder, struct encoding encoding) {
    const tarsia_tensor tensor = describe(&encoding);
    return add_tensor(builder, &tensor);
}

struct encoding encoding_of(const struct builder *builder, int32_t tensor) {
    const tarsia_tensor *found = tarsia_graph_tensor(builder->graph, tensor);
    if (found == NULL) {
        return FLOAT_ENCODING;
    }
    const tarsia_quantization *quantization = &found->quantization;
    if (quantization->count == 0) {
        return (struct encoding){.type = found->type};
    }
    return (struct encoding){found->type, quantization->scales[0], quantization->zero_points[0]};
}

bool encodings_equal(struct encoding first, struct encoding second) {
    return first.type == second.type && first.scale == second.scale &&
           first.zero_point == second.zero_point;
}

int32_t integer_constant(struct builder *builder, int32_t value) {
    const tarsia_tensor tensor = {
        .type = TARSIA_INT32, .data = &value, .data_bytes = sizeof(value)};
    return add_tensor(builder, &tensor);
}

int32_t real_constant(struct builder *builder, float value) {
    const tarsia_tensor tensor = {
        .type = TARSIA_FLOAT32, .data = &value, .data_bytes = sizeof(value)};
    return add_tensor(builder, &tensor);
}

int32_t vector_constant(struct builder *builder, tarsia_id_list values) {
    const tarsia_tensor tensor = {
        .type = TARSIA_INT32,
        .shape = {1, {(int32_t)values.count}},
        .data = values.ids,
        .data_bytes = values.count * sizeof(int32_t),
    };
    return add_tensor(builder, &tensor);
}

int32_t add_node(struct builder *builder, const char *name, tarsia_id_list inputs,
                 const struct attributes *attributes, tarsia_id_list outputs) {
    int32_t id = TARSIA_NONE;
    if (builder->status == TARSIA_OK) {
        const tarsia_node node = {name, inputs, outputs};
        builder->status = tarsia_graph_add_node(builder->graph, &node,
                                                attributes == NULL ? NULL : attributes->items,
                                                attribute_count(attributes), &id, builder->error);
    }
    return id;
}

void add_ordering(struct builder *builder, int32_t before, int32_t after) {
    if (builder->status == TARSIA_OK) {
        builder->status = tarsia_graph_add_ordering(builder->graph, before, after, builder->error);
    }
}

int32_t emit(struct builder *builder, const char *name, tarsia_id_list inputs,
             const struct attributes *attributes, struct encoding encoding) {
    const int32_t output = new_tensor(builder, encoding);
    add_node(builder, name, inputs, attributes, LIST(output));
    return output;
}

int32_t apply(struct builder *builder, const char *name, tarsia_id_list inputs) {
    return emit(builder, name, inputs, NULL, encoding_of(builder, inputs.ids[0]));
}

tarsia_id_list sources_of(const struct builder *builder, int32_t tensor, const char *name) {
    const int32_t producer = tarsia_graph_tensor_producer(builder->graph, tensor);
    const tarsia_node *node = tarsia_graph_node(builder->graph, producer);
    return node != NULL && strcmp(node->operator_name, name) == 0 ? node->inputs
                                                                  : (tarsia_id_list){0};
}

// ---- Common formulas ----

int32_t cast(struct builder *builder, int32_t tensor, struct encoding encoding) {
    return emit(builder, "cast", LIST(tensor), NULL, encoding);
}

// Tarsia has no quantised uint16, which the API uses for the corners of boxes.
static int32_t decode_unsigned(struct builder *builder, int32_t tensor, struct encoding from) {
    const int32_t stored = cast(builder, tensor, FLOAT_ENCODING);
    const int32_t steps =
        apply(builder, "sub", LIST(stored, real_constant(builder, (float)from.zero_point)));
    return apply(builder, "mul", LIST(steps, real_constant(builder, from.scale)));
}

// A cast rounds towards zero, and saturates.
static int32_t encode_unsigned(struct builder *builder, int32_t tensor, struct encoding to) {
    const int32_t steps = apply(builder, "div", LIST(tensor, real_constant(builder, to.scale)));
    const int32_t offset = real_constant(builder, (float)to.zero_point + 0.5F);
    return cast(builder, apply(builder, "add", LIST(steps, offset)), to);
}

static bool is_quantized(struct encoding encoding) {
    return encoding.scale != 0 && encoding.type != TARSIA_INT32;
}

int32_t convert(struct builder *builder, int32_t tensor, struct encoding encoding) {
    const struct encoding from = encoding_of(builder, tensor);
    if (encodings_equal(from, encoding) || (from.type == encoding.type && !is_quantized(from))) {
        return tensor;
    }
    if (from.type == TARSIA_UINT16) {
        return convert(builder, decode_unsigned(builder, tensor, from), encoding);
    }
    if (encoding.type == TARSIA_UINT16) {
        return encode_unsigned(builder, convert(builder, tensor, FLOAT_ENCODING), encoding);
    }
    return emit(builder, is_quantized(encoding) ? "quantize" : "dequantize", LIST(tensor), NULL,
                encoding);
}

int32_t reshape(struct builder *builder, int32_t tensor, tarsia_id_list dimensions) {
    return apply(builder, "reshape", LIST(tensor, vector_constant(builder, dimensions)));
}

int32_t transpose(struct builder *builder, int32_t tensor, tarsia_id_list permutation) {
    return apply(builder, "transpose", LIST(tensor, vector_constant(builder, permutation)));
}

int32_t concatenate(struct builder *builder, tarsia_id_list tensors, int32_t axis) {
    return emit(builder, "concatenation", tensors, ATTRIBUTES(integer_attribute("axis", axis)),
                encoding_of(builder, tensors.ids[0]));
}

int32_t size_along(struct builder *builder, int32_t tensor, int32_t axis) {
    const int32_t shape = emit(builder, "shape", LIST(tensor), NULL, INTEGER_ENCODING);
    const int32_t begin = vector_constant(builder, LIST(axis));
    const int32_t stride = vector_constant(builder, LIST(1));
    return emit(builder, "strided_slice", LIST(shape, begin, begin, stride),
                ATTRIBUTES(integer_attribute("shrink_axis_mask", 1)), INTEGER_ENCODING);
}

int32_t sizes_from(struct builder *builder, int32_t tensor, int32_t first, int32_t count) {
    const int32_t shape = emit(builder, "shape", LIST(tensor), NULL, INTEGER_ENCODING);
    const int32_t begin = vector_constant(builder, LIST(first));
    const int32_t size = vector_constant(builder, LIST(count));
    return apply(builder, "slice", LIST(shape, begin, size));
}

int32_t rank_of(struct builder *builder, int32_t tensor) {
    return emit(builder, "rank", LIST(tensor), NULL, INTEGER_ENCODING);
}

int32_t count_up(struct builder *builder, int32_t count) {
    const int32_t start = integer_constant(builder, 0);
    const int32_t step = integer_constant(builder, 1);
    return apply(builder, "range", LIST(start, count, step));
}
