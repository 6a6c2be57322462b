// The module's entry, and the one door through which its functions are called.
#include "core.h"

static PyObject *call_claimed(const struct function *function, PyObject *arguments) {
    PyObject *first = PyTuple_GetItem(arguments, 0);
    struct handle *handle =
        first != NULL ? handle_claim(first, function->kind, function->is_only_read) : NULL;
    if (handle == NULL) {
        return NULL;
    }
    PyObject *rest = PyTuple_GetSlice(arguments, 1, PyTuple_Size(arguments));
    PyObject *result = rest != NULL ? function->call(handle, rest) : NULL;
    Py_XDECREF(rest);
    handle->is_busy = false;
    return result;
}

static PyObject *dispatch(PyObject *capsule, PyObject *arguments) {
    const struct function *function = PyCapsule_GetPointer(capsule, NULL);
    return function->kind == KIND_NONE ? function->call(NULL, arguments)
                                       : call_claimed(function, arguments);
}

static bool add_functions(PyObject *module, const struct function *functions) {
    static PyMethodDef method = {"function", dispatch, METH_VARARGS, NULL};
    bool is_added = true;
    for (const struct function *row = functions; is_added && row->name != NULL; row++) {
        PyObject *capsule = PyCapsule_New((void *)row, NULL, NULL);
        PyObject *callable = capsule != NULL ? PyCFunction_New(&method, capsule) : NULL;
        is_added = PyModule_AddObjectRef(module, row->name, callable) == 0;
        Py_XDECREF(callable);
        Py_XDECREF(capsule);
    }
    return is_added;
}

// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier): Python's choice
PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tarsia._core", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    const bool is_ready =
        module != NULL && handle_type_create(module) && process_watch() &&
        PyModule_AddStringConstant(module, "VERSION", tarsia_version()) == 0 &&
        add_functions(module, model_functions) && add_functions(module, session_functions) &&
        add_functions(module, trainer_functions) && add_functions(module, planner_functions) &&
        add_functions(module, process_functions);
    if (!is_ready) {
        Py_CLEAR(module);
    }
    return module;
}
