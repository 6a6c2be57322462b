// Sessions. Python owns every input and output, and a run binds them all anew, so no array points
// into a session and no session reads an array that is gone.
#include "core.h"

#include <string.h>

static PyObject *create(struct handle *model, PyObject *arguments) {
    PyObject *dictionary = NULL;
    tarsia_options options = {.caller_buffers = true};
    struct shapes shapes = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(arguments, "O!", &PyDict_Type, &dictionary) &&
        read_options(dictionary, &options, &shapes)) {
        tarsia_session *session = NULL;
        tarsia_error error;
        PyThreadState *thread = PyEval_SaveThread();
        const tarsia_status status =
            tarsia_session_create(model->pointer, &options, &session, &error);
        PyEval_RestoreThread(thread);
        result = status == TARSIA_OK ? handle_create(KIND_SESSION, session, &model->base)
                                     : raise_error(&error);
    }
    PyMem_Free(shapes.items);
    return result;
}

static PyObject *input_item(const void *program, size_t index) {
    return tensor_object(tarsia_program_input(program, index));
}

static PyObject *output_item(const void *program, size_t index) {
    return tensor_object(tarsia_program_output(program, index));
}

static PyObject *interface(struct handle *handle, PyObject *Py_UNUSED(arguments)) {
    const tarsia_program *program = tarsia_session_program(handle->pointer);
    return Py_BuildValue("NN", tuple_of(program, tarsia_program_input_count(program), input_item),
                         tuple_of(program, tarsia_program_output_count(program), output_item));
}

static PyObject *plan(struct handle *handle, PyObject *Py_UNUSED(arguments)) {
    return program_object(tarsia_session_program(handle->pointer));
}

static PyObject *resize(struct handle *handle, PyObject *arguments) {
    struct shapes shapes = {0};
    PyObject *result = NULL;
    if (read_shapes(arguments, &shapes)) {
        tarsia_error error;
        PyThreadState *thread = PyEval_SaveThread();
        const tarsia_status status =
            tarsia_session_resize(handle->pointer, shapes.items, shapes.count, &error);
        PyEval_RestoreThread(thread);
        result = none_or_error(status, &error);
    }
    PyMem_Free(shapes.items);
    return result;
}

static PyObject *select_signature(struct handle *handle, PyObject *arguments) {
    const char *signature = NULL;
    if (!PyArg_ParseTuple(arguments, "z", &signature)) {
        return NULL;
    }
    tarsia_error error;
    PyThreadState *thread = PyEval_SaveThread();
    const tarsia_status status = tarsia_session_select(handle->pointer, signature, &error);
    PyEval_RestoreThread(thread);
    return none_or_error(status, &error);
}

static PyObject *reset(struct handle *handle, PyObject *Py_UNUSED(arguments)) {
    tarsia_error error;
    return none_or_error(tarsia_session_reset(handle->pointer, &error), &error);
}

static PyObject *copy_state(struct handle *handle, PyObject *arguments) {
    PyObject *object = PyTuple_GetItem(arguments, 0);
    struct handle *source = object != NULL ? handle_claim(object, KIND_SESSION, true) : NULL;
    if (source == NULL) {
        return NULL;
    }
    tarsia_error error;
    const tarsia_status status =
        tarsia_session_copy_state(handle->pointer, source->pointer, &error);
    source->is_busy = false;
    return none_or_error(status, &error);
}

// Gives a kept state tensor's value, after replacing it with the bytes, if any are given.
static PyObject *state(struct handle *handle, PyObject *arguments) {
    int id = 0;
    const char *bytes = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "i|y#", &id, &bytes, &size)) {
        return NULL;
    }
    tarsia_session *session = handle->pointer;
    const tarsia_tensor *tensor = tarsia_session_tensor(session, id);
    // Any other tensor may lie in an array of the last run, which may be gone.
    if (tensor == NULL || tarsia_program_tensor_storage(tarsia_session_program(session), id) !=
                              TARSIA_STORAGE_STATE) {
        return raise_misuse("expected a state tensor that is kept, found another");
    }
    void *data = (void *)tarsia_session_tensor_data(session, id);
    if (bytes != NULL && (size_t)size != tarsia_tensor_bytes(tensor)) {
        return raise_misuse("expected as many bytes as the state tensor has, found another number");
    }
    if (bytes != NULL && size != 0) {
        memcpy(data, bytes, (size_t)size);
    }
    return value_object(tensor, data);
}

// ---- Running ----

struct run {
    tarsia_session *session;
    struct views inputs;
    struct views outputs;
    const int32_t *kept;
    size_t kept_count;
};

static bool is_dynamic(const tarsia_session *session, size_t output) {
    const tarsia_tensor *tensor = tarsia_program_output(tarsia_session_program(session), output);
    return (tensor->flags & TARSIA_TENSOR_DYNAMIC) != 0;
}

static bool bind_arrays(const struct run *run) {
    const tarsia_program *program = tarsia_session_program(run->session);
    if (run->inputs.count != tarsia_program_input_count(program) ||
        run->outputs.count != tarsia_program_output_count(program)) {
        raise_misuse("expected an array for each input and output, found another number");
        return false;
    }
    tarsia_error error;
    tarsia_status status = TARSIA_OK;
    for (size_t index = 0; status == TARSIA_OK && index < run->inputs.count; index++) {
        const Py_buffer *view = &run->inputs.items[index];
        status =
            tarsia_session_bind_input(run->session, index, view->buf, (size_t)view->len, &error);
    }
    for (size_t index = 0; status == TARSIA_OK && index < run->outputs.count; index++) {
        const Py_buffer *view = &run->outputs.items[index];
        if (!is_dynamic(run->session, index)) {
            status = tarsia_session_bind_output(run->session, index, view->buf, (size_t)view->len,
                                                &error);
        }
    }
    if (status != TARSIA_OK) {
        raise_error(&error);
    }
    return status == TARSIA_OK;
}

// The outputs, of which only the dynamic ones have a value, and then the kept tensors. These are
// copied at once, since they may lie in the arrays of the run.
static PyObject *late_value(const void *source, size_t index) {
    const struct run *run = source;
    if (index >= run->outputs.count) {
        const int32_t tensor = run->kept[index - run->outputs.count];
        return value_object(tarsia_session_tensor(run->session, tensor),
                            tarsia_session_tensor_data(run->session, tensor));
    }
    if (!is_dynamic(run->session, index)) {
        Py_RETURN_NONE;
    }
    return value_object(tarsia_session_output(run->session, index),
                        tarsia_session_output_data(run->session, index));
}

static PyObject *run_bound(const struct run *run) {
    tarsia_error error;
    if (run_interruptibly(run->session, &error) != TARSIA_OK) {
        return PyErr_CheckSignals() != 0 ? NULL : raise_error(&error);
    }
    return tuple_of(run, run->outputs.count + run->kept_count, late_value);
}

static PyObject *run_session(struct handle *handle, PyObject *arguments) {
    PyObject *inputs = NULL;
    PyObject *outputs = NULL;
    const char *kept = NULL;
    Py_ssize_t kept_bytes = 0;
    if (!PyArg_ParseTuple(arguments, "OOy#", &inputs, &outputs, &kept, &kept_bytes)) {
        return NULL;
    }
    struct run run = {.session = handle->pointer,
                      .kept = (const int32_t *)kept,
                      .kept_count = (size_t)kept_bytes / sizeof(int32_t)};
    const bool is_bound = views_acquire(inputs, PyBUF_SIMPLE, &run.inputs) &&
                          views_acquire(outputs, PyBUF_WRITABLE, &run.outputs) && bind_arrays(&run);
    PyObject *result = is_bound ? run_bound(&run) : NULL;
    views_release(&run.inputs);
    views_release(&run.outputs);
    return result;
}

const struct function session_functions[] = {
    {"session_create", create, KIND_MODEL, true},
    {"session_interface", interface, KIND_SESSION, true},
    {"session_plan", plan, KIND_SESSION, true},
    {"session_resize", resize, KIND_SESSION, false},
    {"session_select", select_signature, KIND_SESSION, false},
    {"session_reset", reset, KIND_SESSION, false},
    {"session_copy_state", copy_state, KIND_SESSION, false},
    {"session_state", state, KIND_SESSION, false},
    {"session_run", run_session, KIND_SESSION, false},
    {0},
};
