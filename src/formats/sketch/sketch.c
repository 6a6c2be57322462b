// A sketch's memory, its failure, and the values that no step makes.
#include "formats/sketch/sketch.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "graph/shape.h"

void sketch_begin(struct sketch *sketch, tarsia_graph *graph, size_t most_bytes) {
    *sketch = (struct sketch){
        .graph = graph,
        .region = graph_temporary_region(graph),
        .body = &sketch->root,
        .name = "",
        .most_bytes = most_bytes,
        .bytes_left = most_bytes,
        .failed = {sketch, {.type = TARSIA_FLOAT32}, .rank = UNKNOWN_RANK},
    };
    sketch->region.grows = true;
}

struct value *sketch_fail(struct sketch *sketch, tarsia_status status, const char *format, ...) {
    if (sketch->status == TARSIA_OK) {
        sketch->status = status;
        sketch->error.status = status;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(sketch->error.message, sizeof(sketch->error.message), format, arguments);
        va_end(arguments);
    }
    return &sketch->failed;
}

bool sketch_check(struct sketch *sketch, tarsia_status status) {
    if (sketch->status == TARSIA_OK) {
        sketch->status = status;
    }
    return sketch->status == TARSIA_OK;
}

bool sketch_spend(struct sketch *sketch, size_t bytes) {
    if (bytes > sketch->bytes_left) {
        sketch_fail(sketch, TARSIA_INVALID_MODEL,
                    "expected a graph in proportion to its file, found one that unfolds to more "
                    "than %zu bytes",
                    sketch->most_bytes);
    }
    sketch->bytes_left -= min_size(bytes, sketch->bytes_left);
    return sketch->status == TARSIA_OK;
}

void *sketch_allocate(struct sketch *sketch, size_t count, size_t element_bytes) {
    if (!sketch_spend(sketch, saturating_multiply(count, element_bytes))) {
        return NULL;
    }
    void *memory = region_allocate(&sketch->region, count, element_bytes);
    if (memory == NULL) {
        sketch_check(sketch, FAIL_OUT_OF_MEMORY(&sketch->error));
    }
    return memory;
}

void *sketch_keep(struct sketch *sketch, const void *source, size_t count, size_t element_bytes) {
    if (!sketch_spend(sketch, saturating_multiply(count, element_bytes))) {
        return NULL;
    }
    void *copy = region_copy(graph_region(sketch->graph), source, count, element_bytes);
    if (copy == NULL) {
        sketch_fail(sketch, TARSIA_OUT_OF_MEMORY, "out of memory");
    }
    return copy;
}

struct value *sketch_value(struct sketch *sketch, const tarsia_tensor *tensor) {
    struct value *value = sketch_allocate(sketch, 1, sizeof(*value));
    if (value == NULL || !sketch_check(sketch, tensor_check(tensor, &sketch->error))) {
        return &sketch->failed;
    }
    *value = (struct value){
        .sketch = sketch,
        .tensor = *tensor,
        .rank = tensor->shape.rank,
        .has_shape = tensor->dynamic_axes == 0,
        .is_constant = tensor->data != NULL,
        .body = sketch->body,
    };
    return value;
}

struct value *sketch_argument(struct sketch *sketch, tarsia_type type, int32_t rank) {
    struct value *value = sketch_value(sketch, &(tarsia_tensor){.type = type});
    value->has_shape = false;
    return with_rank(value, rank);
}

struct value *sketch_stored(struct sketch *sketch, const tarsia_tensor *tensor,
                            const struct encoded_data *encoded) {
    struct value *value = sketch_value(sketch, tensor);
    if (sketch->status == TARSIA_OK) {
        value->is_constant = true;
        value->is_data_lasting = tensor->data != NULL;
        value->encoded = encoded;
    }
    return value;
}

struct value *with_rank(struct value *value, int32_t rank) {
    if (rank > TARSIA_MAX_RANK) {
        return sketch_fail(value->sketch, TARSIA_UNSUPPORTED,
                           "expected a rank of at most %d, found %d", TARSIA_MAX_RANK, (int)rank);
    }
    if (value->sketch->status == TARSIA_OK && !value->has_shape) {
        value->rank = rank < 0 ? UNKNOWN_RANK : rank;
        value->has_shape = rank == 0;
    }
    return value;
}

struct value *with_twin(struct value *value, struct value *twin) {
    value->twin = value->sketch->status == TARSIA_OK ? twin : NULL;
    return value;
}

const struct step *made_by(const struct value *value,
                           const struct operator_descriptor *descriptor) {
    return value->step != NULL && value->step->descriptor == descriptor ? value->step : NULL;
}

bool is_move(const struct step *step) {
    const struct operator_descriptor *descriptor = step != NULL ? step->descriptor : NULL;
    return descriptor != NULL &&
           ((descriptor->traits & OPERATOR_VIEW) != 0 || descriptor == &operator_transpose ||
            descriptor == &operator_reverse || descriptor == &operator_cast ||
            descriptor == &operator_dequantize);
}
