// Describes inputs and outputs, and takes their shapes, layouts and types.
#include "ports.h"

#include <string.h>

#include "engine.h"

// ---- Describing ----

const char *side_name(enum side side) {
    return side == SIDE_INPUT ? "input" : "output";
}

NNFW_STATUS port_find(nnfw_session *session, enum side side, uint32_t index, struct port **port) {
    const size_t count = session->entry->counts[side];
    if (index >= count) {
        return FAIL(session, NNFW_STATUS_ERROR, "expected one of the %zu %ss, found index %zu",
                    count, side_name(side), (size_t)index);
    }
    *port = &session->entry->ports[side][index];
    return NNFW_STATUS_NO_ERROR;
}

bool tensor_describe(const tarsia_tensor *tensor, nnfw_tensorinfo *info) {
    const bool is_quantized = tensor->quantization.count != 0;
    const struct {
        tarsia_type ours;
        NNFW_TYPE theirs;
    } types[] = {
        {TARSIA_FLOAT32, NNFW_TYPE_TENSOR_FLOAT32},
        {TARSIA_INT32, NNFW_TYPE_TENSOR_INT32},
        {TARSIA_UINT8, is_quantized ? NNFW_TYPE_TENSOR_QUANT8_ASYMM : NNFW_TYPE_TENSOR_UINT8},
        {TARSIA_BOOL, NNFW_TYPE_TENSOR_BOOL},
        {TARSIA_INT64, NNFW_TYPE_TENSOR_INT64},
        {TARSIA_INT8, NNFW_TYPE_TENSOR_QUANT8_ASYMM_SIGNED},
        {TARSIA_INT16, NNFW_TYPE_TENSOR_QUANT16_SYMM_SIGNED},
    };
    const tarsia_shape *shape = &tensor->shape;
    for (size_t index = 0; index < COUNT_OF(types) && shape->rank <= NNFW_MAX_RANK; index++) {
        if (types[index].ours == tensor->type) {
            *info = (nnfw_tensorinfo){.dtype = types[index].theirs, .rank = shape->rank};
            memcpy(info->dims, shape->dimensions, (size_t)shape->rank * sizeof(int32_t));
            return true;
        }
    }
    return false;
}

NNFW_STATUS port_describe(nnfw_session *session, enum side side, uint32_t index,
                          nnfw_tensorinfo *info) {
    struct port *port = NULL;
    TRY(port_find(session, side, index, &port));
    const bool is_prepared = session->state != STATE_LOADED;
    const bool is_converted = port->is_float && is_prepared;
    const tarsia_tensor tensor = {.type = is_converted ? TARSIA_FLOAT32 : port->type,
                                  .shape = port->shape,
                                  .quantization.count = port->is_quantized};
    if (!tensor_describe(&tensor, info)) {
        return FAIL(session, NNFW_STATUS_ERROR,
                    "%s %zu: expected an NNFW_TYPE of rank %d at most, found %s of rank %d",
                    side_name(side), (size_t)index, NNFW_MAX_RANK, tarsia_type_name(tensor.type),
                    (int)tensor.shape.rank);
    }
    // Once prepared, callers size their buffers by the shape.
    for (int32_t axis = 0; !is_prepared && axis < info->rank; axis++) {
        if ((port->unknown_axes >> axis & 1U) != 0) {
            info->dims[axis] = -1;
        }
    }
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_input_size(nnfw_session *session, uint32_t *number) {
    REQUIRE_STATE(session, STATES_WITH_MODEL);
    REQUIRE_ARGUMENT(session, number);
    *number = (uint32_t)session->entry->counts[SIDE_INPUT];
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_output_size(nnfw_session *session, uint32_t *number) {
    REQUIRE_STATE(session, STATES_WITH_MODEL);
    REQUIRE_ARGUMENT(session, number);
    *number = (uint32_t)session->entry->counts[SIDE_OUTPUT];
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_input_tensorinfo(nnfw_session *session, uint32_t index,
                                  nnfw_tensorinfo *tensor_info) {
    REQUIRE_STATE(session, STATES_WITH_MODEL);
    REQUIRE_ARGUMENT(session, tensor_info);
    return port_describe(session, SIDE_INPUT, index, tensor_info);
}

NNFW_STATUS nnfw_output_tensorinfo(nnfw_session *session, uint32_t index,
                                   nnfw_tensorinfo *tensor_info) {
    REQUIRE_STATE(session, STATES_WITH_MODEL);
    REQUIRE_ARGUMENT(session, tensor_info);
    return port_describe(session, SIDE_OUTPUT, index, tensor_info);
}

static NNFW_STATUS find_name(nnfw_session *session, enum side side, const char *name,
                             uint32_t *found) {
    const tarsia_model *model = session->source.model;
    const tarsia_graph *graph =
        tarsia_graph_subgraph(tarsia_model_graph(model), session->entry->subgraph);
    const tarsia_id_list tensors = side_tensors(graph, side);
    for (uint32_t index = 0; index < tensors.count; index++) {
        if (strcmp(tarsia_graph_tensor(graph, tensors.ids[index])->name, name) == 0) {
            *found = index;
            return NNFW_STATUS_NO_ERROR;
        }
    }
    const tarsia_signature *signature = entry_signature(session->entry, model);
    for (uint32_t index = 0; signature != NULL && index < tensors.count; index++) {
        const char *const *names =
            side == SIDE_INPUT ? signature->input_names : signature->output_names;
        if (strcmp(names[index], name) == 0) {
            *found = index;
            return NNFW_STATUS_NO_ERROR;
        }
    }
    return FAIL(session, NNFW_STATUS_ERROR, "found no %s '%s'", side_name(side), name);
}

NNFW_STATUS nnfw_input_tensorindex(nnfw_session *session, const char *tensorname, uint32_t *index) {
    REQUIRE_ARGUMENT(session, tensorname);
    REQUIRE_ARGUMENT(session, index);
    REQUIRE_STATE(session, STATES_WITH_MODEL);
    return find_name(session, SIDE_INPUT, tensorname, index);
}

NNFW_STATUS nnfw_output_tensorindex(nnfw_session *session, const char *tensorname,
                                    uint32_t *index) {
    REQUIRE_ARGUMENT(session, tensorname);
    REQUIRE_ARGUMENT(session, index);
    REQUIRE_STATE(session, STATES_WITH_MODEL);
    return find_name(session, SIDE_OUTPUT, tensorname, index);
}

// ---- Shapes, layouts and types ----

// The shape waits for the next run, since several inputs may have to change together.
NNFW_STATUS nnfw_set_input_tensorinfo(nnfw_session *session, uint32_t index,
                                      const nnfw_tensorinfo *tensor_info) {
    REQUIRE_STATE(session, STATE_LOADED | STATES_READY);
    REQUIRE_ARGUMENT(session, tensor_info);
    struct port *port = NULL;
    TRY(port_find(session, SIDE_INPUT, index, &port));
    tarsia_shape shape = {.rank = tensor_info->rank};
    if (shape.rank < 0 || shape.rank > NNFW_MAX_RANK) {
        return FAIL(session, NNFW_STATUS_ERROR, "expected a rank from 0 to %d, found %d",
                    NNFW_MAX_RANK, (int)shape.rank);
    }
    int64_t elements = 1;
    for (int32_t axis = 0; axis < shape.rank; axis++) {
        shape.dimensions[axis] = tensor_info->dims[axis];
        elements *= shape.dimensions[axis];
        if (elements <= 0 || elements > INT32_MAX) {
            return FAIL(session, NNFW_STATUS_ERROR,
                        "expected positive sizes and at most %d elements, found %d on axis %d",
                        INT32_MAX, (int)shape.dimensions[axis], (int)axis);
        }
    }
    port->shape = shape;
    port->unknown_axes = 0;
    return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS find_convertible(nnfw_session *session, enum side side, uint32_t index,
                                    struct port **port) {
    if (session->entry != session->entries) {
        return FAIL(session, NNFW_STATUS_ERROR,
                    "expected layouts and types for subgraph 0, found a signature of subgraph %zu",
                    session->entry->subgraph);
    }
    return port_find(session, side, index, port);
}

static NNFW_STATUS set_layout(nnfw_session *session, enum side side, uint32_t index,
                              NNFW_LAYOUT layout) {
    struct port *port = NULL;
    TRY(find_convertible(session, side, index, &port));
    if ((unsigned)layout > NNFW_LAYOUT_CHANNELS_FIRST) {
        return FAIL(session, NNFW_STATUS_ERROR, "expected an NNFW_LAYOUT, found %d", (int)layout);
    }
    engine_set_layout(session, side, index, layout == NNFW_LAYOUT_CHANNELS_FIRST);
    return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS set_type(nnfw_session *session, enum side side, uint32_t index, NNFW_TYPE type) {
    struct port *port = NULL;
    TRY(find_convertible(session, side, index, &port));
    if (type != NNFW_TYPE_TENSOR_FLOAT32 || (!port->is_quantized && port->type != TARSIA_FLOAT32)) {
        return FAIL(session, NNFW_STATUS_ERROR,
                    "%s %zu: expected float32 for a quantised tensor, found type %d for %s",
                    side_name(side), (size_t)index, (int)type, tarsia_type_name(port->type));
    }
    port->is_float = true;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_input_layout(nnfw_session *session, uint32_t index, NNFW_LAYOUT layout) {
    REQUIRE_STATE(session, STATE_LOADED | STATES_READY);
    return set_layout(session, SIDE_INPUT, index, layout);
}

NNFW_STATUS nnfw_set_output_layout(nnfw_session *session, uint32_t index, NNFW_LAYOUT layout) {
    REQUIRE_STATE(session, STATE_LOADED | STATES_READY);
    return set_layout(session, SIDE_OUTPUT, index, layout);
}

NNFW_STATUS nnfw_set_input_type(nnfw_session *session, uint32_t index, NNFW_TYPE type) {
    REQUIRE_STATE(session, STATE_LOADED);
    return set_type(session, SIDE_INPUT, index, type);
}

NNFW_STATUS nnfw_set_output_type(nnfw_session *session, uint32_t index, NNFW_TYPE type) {
    REQUIRE_STATE(session, STATE_LOADED);
    return set_type(session, SIDE_OUTPUT, index, type);
}
