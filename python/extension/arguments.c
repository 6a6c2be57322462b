// Reads Python's objects into the library's structs.
#include "core.h"

#include <stdarg.h>

static void *allocate_for(PyObject *tuple, size_t item_bytes, size_t *count) {
    const Py_ssize_t size = PyTuple_Size(tuple);
    void *items = size >= 0 ? PyMem_Calloc((size_t)size, item_bytes) : NULL;
    if (items == NULL && size >= 0) {
        PyErr_NoMemory();
    }
    *count = items != NULL ? (size_t)size : 0;
    return items;
}

static bool read_shape(PyObject *item, tarsia_input_shape *shape) {
    Py_ssize_t index = 0;
    PyObject *dimensions = NULL;
    if (!PyArg_Parse(item, "(znO!)", &shape->name, &index, &PyTuple_Type, &dimensions)) {
        return false;
    }
    if (PyTuple_Size(dimensions) > TARSIA_MAX_RANK) {
        raise_misuse("expected a shape of at most 8 axes, found more");
        return false;
    }
    shape->index = (size_t)index;
    shape->shape.rank = (int32_t)PyTuple_Size(dimensions);
    for (int32_t axis = 0; axis < shape->shape.rank; axis++) {
        if (!PyArg_Parse(PyTuple_GetItem(dimensions, axis), "i", &shape->shape.dimensions[axis])) {
            return false;
        }
    }
    return true;
}

bool read_shapes(PyObject *tuple, struct shapes *shapes) {
    shapes->items = allocate_for(tuple, sizeof(*shapes->items), &shapes->count);
    bool is_read = shapes->items != NULL;
    for (size_t index = 0; is_read && index < shapes->count; index++) {
        is_read = read_shape(PyTuple_GetItem(tuple, (Py_ssize_t)index), &shapes->items[index]);
    }
    return is_read;
}

bool read_texts(PyObject *tuple, struct texts *texts) {
    texts->items = (const char **)allocate_for(tuple, sizeof(*texts->items), &texts->count);
    bool is_read = texts->items != NULL;
    for (size_t index = 0; is_read && index < texts->count; index++) {
        is_read = PyArg_Parse(PyTuple_GetItem(tuple, (Py_ssize_t)index), "s", &texts->items[index]);
    }
    return is_read;
}

bool read_keywords(PyObject *dictionary, const char *format, char **names, ...) {
    PyObject *nothing = PyTuple_New(0);
    va_list places;
    va_start(places, names);
    const bool is_read = nothing != NULL &&
                         PyArg_VaParseTupleAndKeywords(nothing, dictionary, format, names, places);
    va_end(places);
    Py_XDECREF(nothing);
    return is_read;
}

bool read_options(PyObject *dictionary, tarsia_options *options, struct shapes *shapes) {
    static char *names[] = {"shapes",           "threads",     "backends",     "isa",
                            "signature",        "weight_file", "keep",         "layout",
                            "memory",           "fusion",      "executor",     "as_float",
                            "unpacked_weights", "free_shapes", "arena_budget", "cache_bytes",
                            "pool_limit",       NULL};
    PyObject *shape_tuple = NULL;
    const char *kept = NULL;
    Py_ssize_t kept_bytes = 0;
    int as_float = 0;
    int unpacked_weights = 0;
    int free_shapes = 0;
    if (!read_keywords(dictionary, "O|izzzyy#iiiipppnnn", names, &shape_tuple, &options->threads,
                       &options->backends, &options->isa, &options->signature,
                       &options->weight_file, &kept, &kept_bytes, &options->form.layout,
                       &options->memory, &options->fusion, &options->executor, &as_float,
                       &unpacked_weights, &free_shapes, &options->arena_budget,
                       &options->cache_bytes, &options->pool_limit) ||
        !read_shapes(shape_tuple, shapes)) {
        return false;
    }
    options->shapes = shapes->items;
    options->shape_count = shapes->count;
    options->kept_tensors =
        (tarsia_id_list){(const int32_t *)kept, (size_t)kept_bytes / sizeof(int32_t)};
    options->form.as_float = as_float;
    options->unpacked_weights = unpacked_weights;
    options->free_shapes = free_shapes;
    return true;
}

bool views_acquire(PyObject *tuple, int flags, struct views *views) {
    views->items = allocate_for(tuple, sizeof(*views->items), &views->count);
    bool is_acquired = views->items != NULL;
    for (size_t index = 0; is_acquired && index < views->count; index++) {
        PyObject *array = PyTuple_GetItem(tuple, (Py_ssize_t)index);
        is_acquired =
            array == Py_None || PyObject_GetBuffer(array, &views->items[index], flags) == 0;
    }
    return is_acquired;
}

void views_release(struct views *views) {
    for (size_t index = 0; index < views->count; index++) {
        PyBuffer_Release(&views->items[index]);
    }
    PyMem_Free(views->items);
}
