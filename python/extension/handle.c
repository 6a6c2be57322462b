// The Python object that owns a model, a session or a trainer.
#include "core.h"

static PyTypeObject *handle_type;

static void destroy(enum kind kind, void *pointer) {
    if (kind == KIND_MODEL) {
        tarsia_model_close(pointer);
    } else if (kind == KIND_SESSION) {
        tarsia_session_destroy(pointer);
    } else {
        tarsia_trainer_destroy(pointer);
    }
}

// A model has no threads, so it is as good in a child as in its parent.
static bool is_inherited(const struct handle *handle) {
    return handle->kind != KIND_MODEL && handle->generation != process_generation();
}

// What is inherited is abandoned: destroying it would wait for threads that are not there.
static void empty(struct handle *handle) {
    void *pointer = handle->pointer;
    PyObject *owner = handle->owner;
    handle->pointer = NULL;
    handle->owner = NULL;
    if (pointer != NULL && !is_inherited(handle)) {
        destroy(handle->kind, pointer);
    }
    Py_XDECREF(owner);
}

static void deallocate(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    empty((struct handle *)object);
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyObject *close_handle(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    struct handle *handle = (struct handle *)object;
    if (handle->kind == KIND_MODEL || (handle->is_busy && !is_inherited(handle))) {
        return raise_misuse("expected an idle session or trainer to close, found one in use");
    }
    empty(handle);
    Py_RETURN_NONE;
}

static PyObject *cancel(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    const struct handle *handle = (struct handle *)object;
    if (handle->kind == KIND_SESSION && handle->pointer != NULL) {
        tarsia_session_cancel(handle->pointer);
    }
    Py_RETURN_NONE;
}

static PyObject *is_busy(PyObject *object, PyObject *Py_UNUSED(nothing)) {
    return PyBool_FromLong(((struct handle *)object)->is_busy);
}

PyObject *handle_create(enum kind kind, void *pointer, PyObject *owner) {
    struct handle *handle = (struct handle *)PyType_GenericAlloc(handle_type, 0);
    if (handle == NULL) {
        destroy(kind, pointer);
        return NULL;
    }
    handle->kind = kind;
    handle->pointer = pointer;
    handle->owner = Py_XNewRef(owner);
    handle->generation = process_generation();
    return &handle->base;
}

struct handle *handle_claim(PyObject *object, enum kind kind, bool is_only_read) {
    struct handle *handle = (struct handle *)object;
    if (Py_TYPE(object) != handle_type || handle->kind != kind) {
        PyErr_SetString(PyExc_TypeError, "expected a handle of another kind");
    } else if (handle->pointer == NULL) {
        raise_misuse(kind == KIND_SESSION ? "expected an open session, found a closed one"
                                          : "expected an open trainer, found a closed one");
    } else if (handle->is_busy) {
        raise_misuse("expected an idle session or trainer, found one in use");
    } else if (is_inherited(handle) && !is_only_read) {
        raise_misuse("expected a session or trainer of this process, found its parent's");
    } else {
        // Threads share a model, which stays open as long as its handle lives.
        handle->is_busy = kind != KIND_MODEL;
        return handle;
    }
    return NULL;
}

bool handle_type_create(PyObject *module) {
    static PyMethodDef methods[] = {{"close", close_handle, METH_NOARGS, NULL},
                                    {"cancel", cancel, METH_NOARGS, NULL},
                                    {"is_busy", is_busy, METH_NOARGS, NULL},
                                    {0}};
    // A slot holds a function as an object pointer, which POSIX allows and ISO C does not.
    PyType_Slot slots[] = {
        {Py_tp_dealloc, __extension__(void *) deallocate}, {Py_tp_methods, methods}, {0}};
    PyType_Spec specification = {.name = "tarsia._core.Handle",
                                 .basicsize = sizeof(struct handle),
                                 .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION |
                                          Py_TPFLAGS_IMMUTABLETYPE,
                                 .slots = slots};
    handle_type = (PyTypeObject *)PyType_FromSpec(&specification);
    return PyModule_AddObjectRef(module, "Handle", (PyObject *)handle_type) == 0;
}
