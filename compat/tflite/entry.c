// Resizes, allocates and runs one subgraph, for an interpreter or a signature runner.
#include <stdlib.h>
#include <string.h>

#include "handles.h"

TfLiteTensor *entry_tensor(const struct entry *entry, int32_t id) {
    const tarsia_tensor *description = tarsia_graph_tensor(entry->graph, id);
    if (description == NULL) {
        return NULL;
    }
    if (entry->tensors[id] == NULL) {
        entry->tensors[id] = tensor_create(description);
    }
    return entry->tensors[id];
}

static bool make_tensors(const struct entry *entry, tarsia_id_list list) {
    for (size_t index = 0; index < list.count; index++) {
        if (entry_tensor(entry, list.ids[index]) == NULL) {
            return false;
        }
    }
    return true;
}

static bool list_variables(struct entry *entry) {
    int32_t *ids = calloc(tarsia_graph_tensor_count(entry->graph) + 1, sizeof(*ids));
    entry->variables = (tarsia_id_list){ids, 0};
    for (int32_t id = 0; ids != NULL && tarsia_graph_tensor(entry->graph, id) != NULL; id++) {
        if ((tarsia_graph_tensor(entry->graph, id)->flags & TARSIA_TENSOR_STATE) != 0) {
            ids[entry->variables.count++] = id;
        }
    }
    return ids != NULL && make_tensors(entry, entry->variables);
}

bool entry_open(struct entry *entry) {
    const tarsia_id_list inputs = tarsia_graph_inputs(entry->graph);
    if (entry->tensors != NULL) {
        return true;
    }
    entry->tensors = calloc(tarsia_graph_tensor_count(entry->graph) + 1, sizeof(TfLiteTensor *));
    entry->shapes = calloc(inputs.count + 1, sizeof(*entry->shapes));
    if (entry->tensors == NULL || entry->shapes == NULL || !make_tensors(entry, inputs) ||
        !make_tensors(entry, tarsia_graph_outputs(entry->graph)) || !list_variables(entry)) {
        entry_close(entry);
        return false;
    }
    for (size_t index = 0; index < inputs.count; index++) {
        const tarsia_tensor *input = tarsia_graph_tensor(entry->graph, inputs.ids[index]);
        entry->shapes[index] = (tarsia_input_shape){NULL, index, input->shape};
    }
    return true;
}

void entry_close(struct entry *entry) {
    for (size_t id = 0; entry->tensors != NULL && id < tarsia_graph_tensor_count(entry->graph);
         id++) {
        free(entry->tensors[id]);
    }
    free(entry->tensors);
    free(entry->shapes);
    free((void *)entry->variables.ids);
    entry->variables = (tarsia_id_list){0};
    entry->tensors = NULL;
    entry->shapes = NULL;
}

static bool read_shape(const int *dimensions, int32_t rank, tarsia_shape *shape) {
    if (rank < 0 || rank > TARSIA_MAX_RANK || (dimensions == NULL && rank != 0)) {
        return false;
    }
    int64_t elements = 1;
    *shape = (tarsia_shape){.rank = rank};
    for (int32_t axis = 0; axis < rank; axis++) {
        shape->dimensions[axis] = dimensions[axis];
        elements *= dimensions[axis] != 0 ? dimensions[axis] : 1;
        if (elements < 0 || elements > INT32_MAX) {
            return false;
        }
    }
    return true;
}

TfLiteStatus entry_resize(const TfLiteInterpreter *interpreter, struct entry *entry, size_t input,
                          const int *dimensions, int32_t rank) {
    const struct reporter *reporter = &interpreter->options.reporter;
    const tarsia_id_list inputs = tarsia_graph_inputs(entry->graph);
    if (input >= inputs.count) {
        return report(reporter, "expected one of the %zu inputs to resize, found another",
                      inputs.count);
    }
    tarsia_tensor resized = *tarsia_graph_tensor(entry->graph, inputs.ids[input]);
    if (!read_shape(dimensions, rank, &resized.shape)) {
        return report(reporter,
                      "input %zu: expected up to %d sizes, none negative, and under 2^31 elements",
                      input, TARSIA_MAX_RANK);
    }
    tarsia_shape *kept = &entry->shapes[input].shape;
    if (memcmp(kept, &resized.shape, (1 + (size_t)rank) * sizeof(int32_t)) != 0) {
        *kept = resized.shape;
        entry->is_allocated = false;
        tensor_update(entry->tensors[inputs.ids[input]], &resized, NULL);
    }
    return kTfLiteOk;
}

// A tensor that is both an input and an output shows the input's data. Until it `has_run`, a
// dynamic output has the file's shape, by which programs size their buffers.
static void show_session(const struct entry *entry, tarsia_session *session, bool has_run) {
    const tarsia_id_list inputs = tarsia_graph_inputs(entry->graph);
    const tarsia_id_list outputs = tarsia_graph_outputs(entry->graph);
    for (size_t index = 0; index < entry->variables.count; index++) {
        const int32_t id = entry->variables.ids[index];
        tensor_update(entry->tensors[id], tarsia_graph_tensor(entry->graph, id),
                      tarsia_session_tensor_data(session, id));
    }
    for (size_t index = 0; index < outputs.count; index++) {
        tarsia_tensor output = *tarsia_session_output(session, index);
        const bool is_known = has_run || (output.flags & TARSIA_TENSOR_DYNAMIC) == 0;
        if (!is_known) {
            output.shape = tarsia_graph_tensor(entry->graph, outputs.ids[index])->shape;
        }
        tensor_update(entry->tensors[outputs.ids[index]], &output,
                      is_known ? tarsia_session_output_data(session, index) : NULL);
    }
    for (size_t index = 0; index < inputs.count; index++) {
        tensor_update(entry->tensors[inputs.ids[index]],
                      tarsia_program_input(tarsia_session_program(session), index),
                      tarsia_session_input_data(session, index));
    }
}

static tarsia_status select_entry(TfLiteInterpreter *interpreter, const struct entry *entry,
                                  tarsia_error *error) {
    const tarsia_status status =
        interpreter->selected == entry
            ? TARSIA_OK
            : tarsia_session_select(interpreter->session, entry->signature, error);
    interpreter->selected = status == TARSIA_OK ? entry : interpreter->selected;
    return status;
}

static tarsia_status create_session(TfLiteInterpreter *interpreter, const struct entry *entry,
                                    tarsia_error *error) {
    tarsia_options options = {
        .threads = interpreter->options.threads > 1 ? interpreter->options.threads : 1,
        .signature = entry->signature,
        .shapes = entry->shapes,
        .shape_count = tarsia_graph_inputs(entry->graph).count,
        .kept_tensors = entry->variables,
        .free_shapes = true,
    };
    if (interpreter->options.xnnpack != NULL) {
        apply_xnnpack(interpreter->options.xnnpack, &options);
    }
    options.threads = options.threads < TARSIA_MAX_THREADS ? options.threads : TARSIA_MAX_THREADS;
    tarsia_session *session = NULL;
    const tarsia_status status =
        tarsia_session_create(interpreter->model->model, &options, &session, error);
    interpreter->session = session;
    interpreter->selected = entry;
    return status;
}

static tarsia_status allocate(TfLiteInterpreter *interpreter, const struct entry *entry,
                              tarsia_error *error) {
    if (interpreter->session == NULL) {
        return create_session(interpreter, entry, error);
    }
    const tarsia_status status = select_entry(interpreter, entry, error);
    return status != TARSIA_OK
               ? status
               : tarsia_session_resize(interpreter->session, entry->shapes,
                                       tarsia_graph_inputs(entry->graph).count, error);
}

TfLiteStatus entry_allocate(TfLiteInterpreter *interpreter, struct entry *entry) {
    tarsia_error error;
    if (entry->is_allocated) {
        return kTfLiteOk;
    }
    if (allocate(interpreter, entry, &error) != TARSIA_OK) {
        return report(&interpreter->options.reporter, "%s", error.message);
    }
    entry->is_allocated = true;
    show_session(entry, interpreter->session, false);
    return kTfLiteOk;
}

TfLiteStatus entry_invoke(TfLiteInterpreter *interpreter, struct entry *entry) {
    const struct reporter *reporter = &interpreter->options.reporter;
    tarsia_error error;
    if (!entry->is_allocated) {
        return report(reporter,
                      "expected tensors to be allocated before a run, and after a resize");
    }
    if (select_entry(interpreter, entry, &error) != TARSIA_OK) {
        return report(reporter, "%s", error.message);
    }
    const tarsia_status status = tarsia_session_run(interpreter->session, &error);
    // Also after a failure, since dynamic outputs may have moved.
    if (tarsia_program_memory(tarsia_session_program(interpreter->session))->uses_pool) {
        show_session(entry, interpreter->session, true);
    }
    if (status == TARSIA_OK) {
        return kTfLiteOk;
    }
    report(reporter, "%s", error.message);
    return status == TARSIA_CANCELLED ? kTfLiteCancelled : kTfLiteError;
}
