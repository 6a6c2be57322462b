// Opens, describes and plans models.
#include "core.h"

static PyObject *open_model(struct handle *Py_UNUSED(handle), PyObject *arguments) {
    PyObject *source = NULL;
    int is_path = 0;
    char *bytes = NULL;
    Py_ssize_t size = 0;
    unsigned long long limit = 0;
    // Without a place for the size, a path with a NUL in it is refused.
    if (!PyArg_ParseTuple(arguments, "SpK", &source, &is_path, &limit) ||
        PyBytes_AsStringAndSize(source, &bytes, is_path ? NULL : &size) != 0) {
        return NULL;
    }
    const tarsia_model_options options = {.memory_limit =
                                              limit < SIZE_MAX ? (size_t)limit : SIZE_MAX};
    tarsia_model *model = NULL;
    tarsia_error error;
    PyThreadState *thread = PyEval_SaveThread();
    const tarsia_status status =
        is_path ? tarsia_model_open_file(bytes, &options, &model, &error)
                : tarsia_model_open_buffer(bytes, (size_t)size, &options, &model, &error);
    PyEval_RestoreThread(thread);
    return status == TARSIA_OK ? handle_create(KIND_MODEL, model, source) : raise_error(&error);
}

static PyObject *text_item(const void *texts, size_t index) {
    return text_object(((const char *const *)texts)[index]);
}

static PyObject *signature_item(const void *model, size_t index) {
    const tarsia_signature *entry = tarsia_model_signature(model, index);
    return Py_BuildValue(
        "NnNN", text_object(entry->name), entry->subgraph,
        tuple_of((const void *)entry->input_names, entry->input_count, text_item),
        tuple_of((const void *)entry->output_names, entry->output_count, text_item));
}

static PyObject *interface_item(const void *root, size_t index) {
    const tarsia_graph *graph = tarsia_graph_subgraph(root, index);
    return Py_BuildValue("NN", ids_object(tarsia_graph_inputs(graph)),
                         ids_object(tarsia_graph_outputs(graph)));
}

static PyObject *describe(struct handle *handle, PyObject *Py_UNUSED(arguments)) {
    const tarsia_model *model = handle->pointer;
    const tarsia_graph *root = tarsia_model_graph(model);
    return Py_BuildValue("sNN", tarsia_model_format(model),
                         tuple_of(model, tarsia_model_signature_count(model), signature_item),
                         tuple_of(root, tarsia_graph_subgraph_count(root), interface_item));
}

// The arguments are a subgraph's number, and perhaps a tensor's.
static const tarsia_graph *find_graph(const struct handle *handle, PyObject *arguments,
                                      int32_t *tensor) {
    Py_ssize_t subgraph = 0;
    if (!PyArg_ParseTuple(arguments, "n|i", &subgraph, tensor)) {
        return NULL;
    }
    const tarsia_graph *graph =
        tarsia_graph_subgraph(tarsia_model_graph(handle->pointer), (size_t)subgraph);
    if (graph == NULL || (*tensor != TARSIA_NONE && tarsia_graph_tensor(graph, *tensor) == NULL)) {
        raise_misuse("expected a subgraph and a tensor of the model, found a number out of range");
        return NULL;
    }
    return graph;
}

static PyObject *tensor_item(const void *graph, size_t index) {
    return tensor_object(tarsia_graph_tensor(graph, (int32_t)index));
}

// All of a subgraph's, or the one that is asked for.
static PyObject *tensors(struct handle *handle, PyObject *arguments) {
    int32_t tensor = TARSIA_NONE;
    const tarsia_graph *graph = find_graph(handle, arguments, &tensor);
    if (graph == NULL) {
        return NULL;
    }
    return tensor == TARSIA_NONE ? tuple_of(graph, tarsia_graph_tensor_count(graph), tensor_item)
                                 : Py_BuildValue("(N)", tensor_item(graph, (size_t)tensor));
}

static PyObject *constant(struct handle *handle, PyObject *arguments) {
    int32_t id = TARSIA_NONE;
    const tarsia_graph *graph = find_graph(handle, arguments, &id);
    if (graph == NULL) {
        return NULL;
    }
    const tarsia_tensor *tensor = tarsia_graph_tensor(graph, id);
    if (tensor == NULL || tensor->data == NULL ||
        tensor->data_bytes < tarsia_tensor_bytes(tensor)) {
        Py_RETURN_NONE;
    }
    return value_object(tensor, tensor->data);
}

static PyObject *node_item(const void *graph, size_t index) {
    const tarsia_node *node = tarsia_graph_node(graph, (int32_t)index);
    return Py_BuildValue("NNNN", text_object(node->operator_name), ids_object(node->inputs),
                         ids_object(node->outputs),
                         text_object(tarsia_graph_node_unsupported(graph, (int32_t)index)));
}

static PyObject *nodes(struct handle *handle, PyObject *arguments) {
    int32_t tensor = TARSIA_NONE;
    const tarsia_graph *graph = find_graph(handle, arguments, &tensor);
    return graph != NULL ? tuple_of(graph, tarsia_graph_node_count(graph), node_item) : NULL;
}

static PyObject *model_bytes(struct handle *handle, PyObject *Py_UNUSED(arguments)) {
    size_t size = 0;
    const char *bytes = tarsia_model_bytes(handle->pointer, &size);
    return Py_BuildValue("y#", bytes, (Py_ssize_t)size);
}

static PyObject *data_file_item(const void *model, size_t index) {
    const void *bytes = NULL;
    size_t size = 0;
    const char *location = tarsia_model_data_file(model, index, &bytes, &size);
    return Py_BuildValue("NN", PyUnicode_DecodeFSDefault(location),
                         PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size));
}

static PyObject *data_files(struct handle *handle, PyObject *Py_UNUSED(arguments)) {
    size_t count = 0;
    while (tarsia_model_data_file(handle->pointer, count, NULL, NULL) != NULL) {
        count++;
    }
    return tuple_of(handle->pointer, count, data_file_item);
}

static PyObject *package_file_item(const void *model, size_t index) {
    return PyUnicode_DecodeFSDefault(tarsia_package_file_at(model, index)->path);
}

static PyObject *package_files(struct handle *handle, PyObject *Py_UNUSED(arguments)) {
    size_t count = 0;
    while (tarsia_package_file_at(handle->pointer, count) != NULL) {
        count++;
    }
    return tuple_of(handle->pointer, count, package_file_item);
}

static PyObject *plan(struct handle *handle, PyObject *arguments) {
    PyObject *dictionary = NULL;
    tarsia_options options = {0};
    struct shapes shapes = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(arguments, "O!", &PyDict_Type, &dictionary) &&
        read_options(dictionary, &options, &shapes)) {
        tarsia_program *program = NULL;
        tarsia_error error;
        PyThreadState *thread = PyEval_SaveThread();
        const tarsia_status status =
            tarsia_program_compile(handle->pointer, &options, &program, &error);
        PyEval_RestoreThread(thread);
        result = status == TARSIA_OK ? program_object(program) : raise_error(&error);
        tarsia_program_destroy(program);
    }
    PyMem_Free(shapes.items);
    return result;
}

const struct function model_functions[] = {
    {"model_open", open_model, KIND_NONE, false},
    {"model_describe", describe, KIND_MODEL, true},
    {"model_tensors", tensors, KIND_MODEL, true},
    {"model_constant", constant, KIND_MODEL, true},
    {"model_nodes", nodes, KIND_MODEL, true},
    {"model_bytes", model_bytes, KIND_MODEL, true},
    {"model_data_files", data_files, KIND_MODEL, true},
    {"model_package_files", package_files, KIND_MODEL, true},
    {"model_plan", plan, KIND_MODEL, true},
    {0},
};
