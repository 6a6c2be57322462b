// Runs a layer of one side alone, as a graph of its own, on the other side's values.
#include <stdlib.h>
#include <string.h>

#include "commands/compare/compare.h"
#include "common/allocation.h"

enum {
    // Between two pairs. It bounds the recursion, and the work on models that hardly pair.
    MOST_NODES = 256,
    MOST_ATTRIBUTES = 32,
};

struct slice {
    const struct layer_comparison *comparison;
    const struct side *side;
    tarsia_graph *graph;
    int32_t *copies; // for each tensor of the model, the slice's plus one, or 0
    size_t node_count;
    int32_t *inputs;
    void **input_values;
    size_t input_count;
};

static bool calls_subgraph(const tarsia_node *node) {
    return strcmp(node->operator_name, "if") == 0 || strcmp(node->operator_name, "while") == 0 ||
           strcmp(node->operator_name, "call") == 0;
}

static bool add_tensor(struct slice *slice, int32_t id, tarsia_tensor tensor) {
    int32_t copy = 0;
    tensor.dynamic_axes = 0;
    const bool done = tarsia_graph_add_tensor(slice->graph, &tensor, &copy, NULL) == TARSIA_OK;
    slice->copies[id] = copy + 1;
    return done;
}

// The values of the record's partner, or else its own.
static void *values_for(const struct slice *slice, size_t number) {
    const struct layer_comparison *comparison = slice->comparison;
    const tarsia_tensor *tensor = &slice->side->recording.records[number].tensor;
    const size_t partner = slice->side->partners[number];
    void *values = allocate(tensor->data_bytes, 1);
    if (partner == NO_RECORD) {
        convert_values(tensor, NO_TURN, tensor, values);
    } else if (comparison->replayed == CANDIDATE) {
        convert_values(&layer_record(comparison, number, BASELINE)->tensor,
                       comparison->layers[number].turn, tensor, values);
    } else {
        convert_values(&layer_record(comparison, partner, CANDIDATE)->tensor,
                       turn_back(comparison->layers[partner].turn), tensor, values);
    }
    return values;
}

// Sizes and axes become constants, as they were when the model was compiled.
static bool add_source(struct slice *slice, size_t number) {
    const struct record *record = &slice->side->recording.records[number];
    tarsia_tensor tensor = record->tensor;
    void *values = values_for(slice, number);
    if (tensor.type == TARSIA_INT32 || tensor.type == TARSIA_INT64) {
        tensor.data = values;
        const bool done = add_tensor(slice, record->id, tensor);
        free(values);
        return done;
    }
    tensor.data = NULL;
    tensor.data_bytes = 0;
    const bool done = add_tensor(slice, record->id, tensor);
    slice->inputs[slice->input_count] = slice->copies[record->id] - 1;
    slice->input_values[slice->input_count++] = values;
    return done;
}

static bool add_node(struct slice *slice, int32_t number);

static bool add_operand(struct slice *slice, int32_t id) {
    const struct recording *recording = &slice->side->recording;
    if (id == TARSIA_NONE || slice->copies[id] != 0) {
        return true;
    }
    const int32_t producer = tarsia_graph_tensor_producer(recording->graph, id);
    const tarsia_node *node = tarsia_graph_node(recording->graph, producer);
    const size_t number = recording->record_of[id];
    if (number != NO_RECORD && (node == NULL || slice->side->partners[number] != NO_RECORD ||
                                strcmp(node->operator_name, "read_variable") == 0 ||
                                strcmp(node->operator_name, "shape") == 0)) {
        return add_source(slice, number);
    }
    return node != NULL ? add_node(slice, producer)
                        : add_tensor(slice, id, *tarsia_graph_tensor(recording->graph, id));
}

// Its shape is left to be inferred, since the model's is for other sizes of input.
static bool add_result(struct slice *slice, int32_t id) {
    if (id == TARSIA_NONE) {
        return true;
    }
    tarsia_tensor tensor = *tarsia_graph_tensor(slice->side->recording.graph, id);
    tensor.data = NULL;
    tensor.data_bytes = 0;
    if (tensor.quantization.count <= 1) {
        tensor.shape = (tarsia_shape){0};
    }
    return add_tensor(slice, id, tensor);
}

static bool copy_node(struct slice *slice, int32_t number, const tarsia_node *copy) {
    tarsia_attribute attributes[MOST_ATTRIBUTES];
    size_t count = 0;
    for (size_t index = 0;
         count < MOST_ATTRIBUTES && tarsia_graph_node_attribute(slice->side->recording.graph,
                                                                number, index, &attributes[count]);
         index++) {
        count += attributes[count].kind != TARSIA_ATTRIBUTE_LIST || attributes[count].list != NULL;
    }
    return tarsia_graph_add_node(slice->graph, copy, attributes, count, NULL, NULL) == TARSIA_OK;
}

static bool add_node(struct slice *slice, int32_t number) {
    const tarsia_node *node = tarsia_graph_node(slice->side->recording.graph, number);
    if (node == NULL || calls_subgraph(node) || strcmp(node->operator_name, "var_handle") == 0 ||
        ++slice->node_count > MOST_NODES) {
        return false;
    }
    const size_t input_count = node->inputs.count;
    int32_t *ids = allocate(input_count + node->outputs.count, sizeof(*ids));
    bool done = true;
    for (size_t index = 0; done && index < input_count + node->outputs.count; index++) {
        const bool is_input = index < input_count;
        const int32_t id =
            is_input ? node->inputs.ids[index] : node->outputs.ids[index - input_count];
        done = is_input ? add_operand(slice, id) : add_result(slice, id);
        ids[index] = id == TARSIA_NONE ? TARSIA_NONE : slice->copies[id] - 1;
    }
    const tarsia_node copy = {
        node->operator_name, {ids, input_count}, {ids + input_count, node->outputs.count}};
    done = done && copy_node(slice, number, &copy);
    free(ids);
    return done;
}

static bool run_slice(const struct slice *slice, tarsia_session *session) {
    const tarsia_program *program = tarsia_session_program(session);
    for (size_t index = 0; index < slice->input_count; index++) {
        const size_t bytes = tarsia_tensor_bytes(tarsia_program_input(program, index));
        if (bytes > 0) {
            memcpy(tarsia_session_input_data(session, index), slice->input_values[index], bytes);
        }
    }
    return tarsia_session_run(session, NULL) == TARSIA_OK;
}

static bool measure_result(const struct layer_comparison *comparison, size_t layer,
                           const tarsia_session *session, struct gap *gap) {
    tarsia_tensor tensors[SIDES] = {layer_record(comparison, layer, BASELINE)->tensor,
                                    layer_record(comparison, layer, CANDIDATE)->tensor};
    tarsia_tensor *result = &tensors[comparison->replayed];
    if (tarsia_tensor_bytes(tarsia_session_output(session, 0)) != result->data_bytes) {
        return false;
    }
    result->data = tarsia_session_output_data(session, 0);
    *gap = measure_gap(&tensors[BASELINE], &tensors[CANDIDATE], comparison->layers[layer].turn);
    return true;
}

bool replay_layer(const struct layer_comparison *comparison, size_t layer, struct gap *gap) {
    const struct side *side = &comparison->sides[comparison->replayed];
    const struct record *record = layer_record(comparison, layer, comparison->replayed);
    struct slice slice = {
        .comparison = comparison,
        .side = side,
        .copies = allocate(tarsia_graph_tensor_count(side->recording.graph), sizeof(int32_t)),
        .inputs = allocate(side->recording.count, sizeof(*slice.inputs)),
        .input_values = allocate(side->recording.count, sizeof(*slice.input_values)),
    };
    const tarsia_options options = {
        .threads = 1, .backends = side->arguments.backends, .isa = side->arguments.isa};
    tarsia_model *model = NULL;
    tarsia_session *session = NULL;
    bool done = tarsia_graph_create(NULL, &slice.graph, NULL) == TARSIA_OK &&
                add_node(&slice, record->node);
    const int32_t output = slice.copies[record->id] - 1;
    done =
        done &&
        tarsia_graph_set_interface(slice.graph, (tarsia_id_list){slice.inputs, slice.input_count},
                                   (tarsia_id_list){&output, 1}, NULL) == TARSIA_OK &&
        tarsia_model_from_graph(slice.graph, &model, NULL) == TARSIA_OK &&
        tarsia_session_create(model, &options, &session, NULL) == TARSIA_OK &&
        run_slice(&slice, session) && measure_result(comparison, layer, session, gap);
    tarsia_session_destroy(session);
    tarsia_graph_destroy(model == NULL ? slice.graph : NULL);
    tarsia_model_close(model);
    for (size_t index = 0; index < slice.input_count; index++) {
        free(slice.input_values[index]);
    }
    free(slice.input_values);
    free(slice.inputs);
    free(slice.copies);
    return done;
}
