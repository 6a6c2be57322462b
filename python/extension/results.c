// Turns the library's errors and descriptions into plain Python objects.
#include "core.h"

#include <string.h>

static PyObject *raise_status(tarsia_status status, const char *message) {
    PyObject *errors = PyImport_ImportModule("tarsia.errors");
    PyObject *type =
        errors != NULL ? PyObject_CallMethod(errors, "_class_of", "i", (int)status) : NULL;
    PyObject *text = type != NULL ? text_object(message) : NULL;
    if (text != NULL) {
        PyErr_SetObject(type, text);
    }
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(errors);
    return NULL;
}

PyObject *raise_error(const tarsia_error *error) {
    return raise_status(error->status, error->message);
}

PyObject *raise_misuse(const char *message) {
    return raise_status(TARSIA_INVALID_ARGUMENT, message);
}

PyObject *none_or_error(tarsia_status status, const tarsia_error *error) {
    return status == TARSIA_OK ? Py_NewRef(Py_None) : raise_error(error);
}

PyObject *text_object(const char *text) {
    return text != NULL ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                        : Py_NewRef(Py_None);
}

PyObject *tuple_of(const void *source, size_t count, item_function *item) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t index = 0; tuple != NULL && index < count; index++) {
        PyObject *object = item(source, index);
        if (object == NULL || PyTuple_SetItem(tuple, (Py_ssize_t)index, object) != 0) {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

static PyObject *integer_item(const void *integers, size_t index) {
    return PyLong_FromLong(((const int32_t *)integers)[index]);
}

static PyObject *real_item(const void *reals, size_t index) {
    return PyFloat_FromDouble(((const float *)reals)[index]);
}

PyObject *shape_object(const tarsia_shape *shape) {
    return tuple_of(shape->dimensions, (size_t)shape->rank, integer_item);
}

PyObject *ids_object(tarsia_id_list list) {
    return tuple_of(list.ids, list.count, integer_item);
}

PyObject *tensor_object(const tarsia_tensor *tensor) {
    const tarsia_quantization *quantization = &tensor->quantization;
    const size_t count = (size_t)quantization->count;
    return Py_BuildValue("NsNIINNi", text_object(tensor->name), tarsia_type_name(tensor->type),
                         shape_object(&tensor->shape), tensor->dynamic_axes, tensor->flags,
                         tuple_of(quantization->scales, count, real_item),
                         tuple_of(quantization->zero_points, count, integer_item),
                         quantization->axis);
}

PyObject *value_object(const tarsia_tensor *tensor, const void *data) {
    if (tensor == NULL || (data == NULL && tarsia_tensor_bytes(tensor) != 0)) {
        Py_RETURN_NONE;
    }
    return Py_BuildValue(
        "sNN", tarsia_type_name(tensor->type), shape_object(&tensor->shape),
        PyByteArray_FromStringAndSize(data, (Py_ssize_t)tarsia_tensor_bytes(tensor)));
}

PyObject *memory_object(const tarsia_memory *memory) {
    return Py_BuildValue("nnnnnnnnnNN", memory->arena_bytes, memory->io_bytes, memory->state_bytes,
                         memory->weight_bytes, memory->bookkeeping_bytes, memory->loading_bytes,
                         memory->total_bytes, memory->lower_bound_bytes,
                         memory->layerwise_bound_bytes, PyBool_FromLong(memory->optimal),
                         PyBool_FromLong(memory->uses_pool));
}

static PyObject *step_item(const void *program, size_t index) {
    const tarsia_step *step = tarsia_program_step(program, index);
    const tarsia_node *node = tarsia_graph_node(tarsia_program_graph(program), step->node);
    return Py_BuildValue("NNNKn", text_object(node != NULL ? node->operator_name : ""),
                         text_object(step->backend), text_object(step->kernel),
                         (unsigned long long)step->macs, step->group);
}

static PyObject *buffer_item(const void *program, size_t index) {
    const tarsia_arena_buffer *buffer = tarsia_program_buffer(program, index);
    const tarsia_tensor *tensor =
        tarsia_graph_tensor(tarsia_program_graph(program), buffer->tensor);
    return Py_BuildValue("nnnNn", buffer->bytes, buffer->first_step, buffer->last_step + 1,
                         text_object(tensor != NULL ? tensor->name : "scratch"), buffer->offset);
}

PyObject *program_object(const tarsia_program *program) {
    return Py_BuildValue("NNNis", memory_object(tarsia_program_memory(program)),
                         tuple_of(program, tarsia_program_step_count(program), step_item),
                         tuple_of(program, tarsia_program_buffer_count(program), buffer_item),
                         tarsia_program_threads(program), tarsia_program_isa(program));
}
