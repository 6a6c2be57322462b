// The planner alone, for buffers with lifetimes.
#include "core.h"

// An item is (bytes, begin, end, name, alignment, offset or -1).
static bool read_buffer(PyObject *item, tarsia_plan_buffer *buffer) {
    long long bytes = 0;
    long long begin = 0;
    long long end = 0;
    long long alignment = 0;
    long long offset = 0;
    if (!PyArg_Parse(item, "(LLLzLL)", &bytes, &begin, &end, &buffer->name, &alignment, &offset)) {
        return false;
    }
    buffer->bytes = (uint64_t)bytes;
    buffer->begin = (uint64_t)begin;
    buffer->end = (uint64_t)end;
    buffer->alignment = (uint64_t)alignment;
    buffer->is_pinned = offset >= 0;
    buffer->pinned_offset = offset >= 0 ? (uint64_t)offset : 0;
    return true;
}

static PyObject *offset_item(const void *plan, size_t index) {
    return PyLong_FromUnsignedLongLong(((const tarsia_plan *)plan)->placements[index].offset);
}

static PyObject *solve(const tarsia_plan_problem *problem, const tarsia_plan_options *options) {
    tarsia_plan *plan = NULL;
    tarsia_error error;
    PyThreadState *thread = PyEval_SaveThread();
    const tarsia_status status = tarsia_plan_solve(problem, options, &plan, &error);
    PyEval_RestoreThread(thread);
    if (status != TARSIA_OK) {
        return raise_error(&error);
    }
    PyObject *result = Py_BuildValue("NKKNs", tuple_of(plan, problem->buffer_count, offset_item),
                                     (unsigned long long)plan->arena_bytes,
                                     (unsigned long long)plan->lower_bound_bytes,
                                     PyBool_FromLong(plan->optimal), plan->solver);
    tarsia_plan_destroy(plan);
    return result;
}

static PyObject *plan_buffers(struct handle *Py_UNUSED(handle), PyObject *arguments) {
    PyObject *items = NULL;
    long long alignment = 0;
    long long capacity = 0;
    long long effort = 0;
    tarsia_plan_options options = {0};
    if (!PyArg_ParseTuple(arguments, "O!LzLLd", &PyTuple_Type, &items, &alignment, &options.solver,
                          &capacity, &effort, &options.time_limit)) {
        return NULL;
    }
    options.capacity = (uint64_t)capacity;
    options.effort = (uint64_t)effort;
    const size_t count = (size_t)PyTuple_Size(items);
    tarsia_plan_buffer *buffers = PyMem_Calloc(count, sizeof(*buffers));
    if (buffers == NULL) {
        return PyErr_NoMemory();
    }
    bool is_read = true;
    for (size_t index = 0; is_read && index < count; index++) {
        is_read = read_buffer(PyTuple_GetItem(items, (Py_ssize_t)index), &buffers[index]);
    }
    const tarsia_plan_problem problem = {
        .buffers = buffers, .buffer_count = count, .alignment = (uint64_t)alignment};
    PyObject *result = is_read ? solve(&problem, &options) : NULL;
    PyMem_Free(buffers);
    return result;
}

const struct function planner_functions[] = {
    {"plan_buffers", plan_buffers, KIND_NONE, false},
    {0},
};
