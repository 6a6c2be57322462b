// tarsia._core, the private half of the Python package. It keeps the library's objects alive and
// used by one thread at a time; the Python half gives names, arrays and defaults.
#ifndef TARSIA_PYTHON_CORE_H
#define TARSIA_PYTHON_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <tarsia/tarsia.h>

// ---- Handles ----

enum kind {
    KIND_NONE,
    KIND_MODEL,
    KIND_SESSION,
    KIND_TRAINER
};

struct handle {
    PyObject base;
    enum kind kind;
    void *pointer;       // NULL once closed
    PyObject *owner;     // what must outlive it: a model's bytes, or the model
    unsigned generation; // of the process that made it
    bool is_busy;        // read and written under the GIL
};

// Takes `pointer`, also on failure.
PyObject *handle_create(enum kind kind, void *pointer, PyObject *owner);

// Marks an open, idle handle as busy, so that neither another thread nor a finaliser can close it.
// One that came through a fork has no threads, and is refused unless it `is_only_read`.
struct handle *handle_claim(PyObject *object, enum kind kind, bool is_only_read);

bool handle_type_create(PyObject *module);

// A function of the module. Unless its kind is none, the first argument is a handle, which is
// claimed for the call and taken off `arguments`.
struct function {
    const char *name;
    PyObject *(*call)(struct handle *handle, PyObject *arguments);
    enum kind kind;
    bool is_only_read;
};

// Each ends with a row of zeros.
extern const struct function model_functions[];
extern const struct function session_functions[];
extern const struct function trainer_functions[];
extern const struct function planner_functions[];
extern const struct function process_functions[];

// ---- Forks and signals ----

// How many forks lie between the import and this process.
unsigned process_generation(void);
bool process_watch(void);

// Runs without the GIL. Ctrl-C cancels the run wherever it would raise KeyboardInterrupt.
tarsia_status run_interruptibly(tarsia_session *session, tarsia_error *error);

// ---- From Python. On failure these have raised an exception. ----

struct shapes {
    tarsia_input_shape *items; // for PyMem_Free, also after a failure
    size_t count;
};
// From a tuple of (name or None, index, dimensions).
bool read_shapes(PyObject *tuple, struct shapes *shapes);

// The options borrow from the dictionary, and from `shapes`.
bool read_options(PyObject *dictionary, tarsia_options *options, struct shapes *shapes);
bool read_keywords(PyObject *dictionary, const char *format, char **names, ...);

struct texts {
    const char **items; // for PyMem_Free, also after a failure
    size_t count;
};
bool read_texts(PyObject *tuple, struct texts *texts);

// The memory of a tuple of contiguous arrays, in which None stands for NULL.
struct views {
    Py_buffer *items;
    size_t count;
};
// They are to be released also after a failure.
bool views_acquire(PyObject *tuple, int flags, struct views *views);
void views_release(struct views *views);

// ---- To Python. On failure these have raised an exception, and return NULL. ----

PyObject *raise_error(const tarsia_error *error);
PyObject *raise_misuse(const char *message);
PyObject *none_or_error(tarsia_status status, const tarsia_error *error);

// Names come from files, so bytes that are not UTF-8 are replaced.
PyObject *text_object(const char *text);
PyObject *shape_object(const tarsia_shape *shape);
PyObject *ids_object(tarsia_id_list list);
PyObject *tensor_object(const tarsia_tensor *tensor);
// The description, and a copy of the data.
PyObject *value_object(const tarsia_tensor *tensor, const void *data);
PyObject *memory_object(const tarsia_memory *memory);
PyObject *program_object(const tarsia_program *program);

typedef PyObject *item_function(const void *source, size_t index);
PyObject *tuple_of(const void *source, size_t count, item_function *item);

#endif
