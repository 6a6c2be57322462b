// Trainers. The library takes bare pointers to samples, so every size is checked here.
#include "core.h"

// ---- Making and describing ----

static bool read_train_options(PyObject *dictionary, tarsia_train_options *options,
                               struct texts *patterns) {
    static char *names[] = {"patterns",
                            "output",
                            "last_operators",
                            "loss",
                            "reduction",
                            "optimizer",
                            "batch_size",
                            "micro_batch_size",
                            "classes",
                            "learning_rate",
                            "momentum",
                            "beta1",
                            "beta2",
                            "epsilon",
                            "weight_decay",
                            "clip_norm",
                            "pretrained_rate_factor",
                            "seed",
                            "all",
                            "biases_only",
                            "from_scratch",
                            NULL};
    PyObject *pattern_tuple = NULL;
    unsigned long long seed = 0;
    int all = 0;
    int biases_only = 0;
    int from_scratch = 0;
    if (!read_keywords(
            dictionary, "O|nniiiiiiffffffffKppp", names, &pattern_tuple, &options->output,
            &options->trainable.last_operators, &options->loss, &options->reduction,
            &options->optimizer, &options->batch_size, &options->micro_batch_size,
            &options->classes, &options->learning_rate, &options->momentum, &options->beta1,
            &options->beta2, &options->epsilon, &options->weight_decay, &options->clip_norm,
            &options->pretrained_rate_factor, &seed, &all, &biases_only, &from_scratch) ||
        !read_texts(pattern_tuple, patterns)) {
        return false;
    }
    options->trainable.patterns = patterns->items;
    options->trainable.pattern_count = patterns->count;
    options->trainable.all = all;
    options->trainable.biases_only = biases_only;
    options->from_scratch = from_scratch;
    options->seed = seed;
    return true;
}

static PyObject *create(struct handle *model, PyObject *arguments) {
    PyObject *running = NULL;
    PyObject *training = NULL;
    tarsia_train_options options = {0};
    struct shapes shapes = {0};
    struct texts patterns = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(arguments, "O!O!", &PyDict_Type, &running, &PyDict_Type, &training) &&
        read_options(running, &options.run, &shapes) &&
        read_train_options(training, &options, &patterns)) {
        tarsia_trainer *trainer = NULL;
        tarsia_error error;
        PyThreadState *thread = PyEval_SaveThread();
        const tarsia_status status =
            tarsia_trainer_create(model->pointer, &options, &trainer, &error);
        PyEval_RestoreThread(thread);
        result = status == TARSIA_OK ? handle_create(KIND_TRAINER, trainer, &model->base)
                                     : raise_error(&error);
    }
    PyMem_Free(shapes.items);
    PyMem_Free((void *)patterns.items);
    return result;
}

static PyObject *input_item(const void *trainer, size_t index) {
    return tensor_object(tarsia_trainer_input(trainer, index));
}

static PyObject *parameter_item(const void *trainer, size_t index) {
    const tarsia_parameter *parameter = tarsia_trainer_parameter(trainer, index);
    return Py_BuildValue("NN", text_object(parameter->name), shape_object(&parameter->shape));
}

static PyObject *describe(struct handle *handle, PyObject *Py_UNUSED(arguments)) {
    const tarsia_trainer *trainer = handle->pointer;
    return Py_BuildValue(
        "NNNNNi", tuple_of(trainer, tarsia_trainer_input_count(trainer), input_item),
        tensor_object(tarsia_trainer_target(trainer)),
        tensor_object(tarsia_trainer_prediction(trainer)),
        tuple_of(trainer, tarsia_trainer_parameter_count(trainer), parameter_item),
        memory_object(tarsia_trainer_memory(trainer)), tarsia_trainer_options(trainer)->batch_size);
}

static PyObject *progress(struct handle *handle, PyObject *Py_UNUSED(arguments)) {
    return Py_BuildValue("Kf", (unsigned long long)tarsia_trainer_step_count(handle->pointer),
                         (double)tarsia_trainer_options(handle->pointer)->learning_rate);
}

// ---- Batches ----

// They follow the inputs among a batch's arrays.
enum {
    TARGETS,
    SAMPLE_NUMBERS,
    ARRAYS_AFTER_INPUTS
};

static bool holds(const Py_buffer *view, size_t count, size_t sample_bytes) {
    size_t bytes = 0;
    return !__builtin_mul_overflow(count, sample_bytes, &bytes) && (size_t)view->len == bytes;
}

static bool is_absent_or_holds(const Py_buffer *view, size_t count, size_t sample_bytes) {
    return view->buf == NULL || holds(view, count, sample_bytes);
}

static bool fits(const tarsia_trainer *trainer, size_t count, const struct views *given,
                 const struct views *written) {
    const size_t inputs = tarsia_trainer_input_count(trainer);
    if (given->count != inputs + ARRAYS_AFTER_INPUTS || written->count != 1) {
        return false;
    }
    for (size_t index = 0; index < inputs; index++) {
        if (!holds(&given->items[index], count,
                   tarsia_tensor_bytes(tarsia_trainer_input(trainer, index)))) {
            return false;
        }
    }
    return is_absent_or_holds(&given->items[inputs + TARGETS], count,
                              tarsia_tensor_bytes(tarsia_trainer_target(trainer))) &&
           is_absent_or_holds(&given->items[inputs + SAMPLE_NUMBERS], count, sizeof(size_t)) &&
           is_absent_or_holds(written->items, count,
                              tarsia_tensor_bytes(tarsia_trainer_prediction(trainer)));
}

static PyObject *compute(tarsia_trainer *trainer, bool is_step, size_t count,
                         const struct views *given, const struct views *written) {
    if (!fits(trainer, count, given, written)) {
        return raise_misuse("expected arrays of whole samples, found other sizes");
    }
    const size_t input_count = given->count - ARRAYS_AFTER_INPUTS;
    const void **inputs = (const void **)PyMem_Calloc(input_count, sizeof(*inputs));
    if (inputs == NULL) {
        return PyErr_NoMemory();
    }
    for (size_t index = 0; index < input_count; index++) {
        inputs[index] = given->items[index].buf;
    }
    const tarsia_batch batch = {.count = count,
                                .inputs = inputs,
                                .targets = given->items[input_count + TARGETS].buf,
                                .predictions = written->items->buf,
                                .sample_numbers = given->items[input_count + SAMPLE_NUMBERS].buf};
    double loss = 0;
    tarsia_error error;
    PyThreadState *thread = PyEval_SaveThread();
    const tarsia_status status = is_step ? tarsia_trainer_step(trainer, &batch, &loss, &error)
                                         : tarsia_trainer_evaluate(trainer, &batch, &loss, &error);
    PyEval_RestoreThread(thread);
    PyMem_Free((void *)inputs);
    return status == TARSIA_OK ? PyFloat_FromDouble(loss) : raise_error(&error);
}

static PyObject *run_batch(struct handle *handle, PyObject *arguments) {
    int is_step = 0;
    Py_ssize_t count = 0;
    PyObject *arrays = NULL;
    PyObject *predictions = NULL;
    struct views given = {0};
    struct views written = {0};
    const bool is_read =
        PyArg_ParseTuple(arguments, "pnOO", &is_step, &count, &arrays, &predictions) &&
        views_acquire(arrays, PyBUF_SIMPLE, &given) &&
        views_acquire(predictions, PyBUF_WRITABLE, &written);
    PyObject *loss =
        is_read ? compute(handle->pointer, is_step, (size_t)count, &given, &written) : NULL;
    views_release(&given);
    views_release(&written);
    return loss;
}

// ---- Parameters ----

static PyObject *values_item(const void *trainer, size_t index) {
    const tarsia_tensor tensor = {.type = TARSIA_FLOAT32,
                                  .shape = tarsia_trainer_parameter(trainer, index)->shape};
    return value_object(&tensor, tarsia_trainer_values(trainer, index));
}

static PyObject *values(struct handle *handle, PyObject *Py_UNUSED(arguments)) {
    return tuple_of(handle->pointer, tarsia_trainer_parameter_count(handle->pointer), values_item);
}

static PyObject *set_values(struct handle *handle, PyObject *arguments) {
    struct views views = {0};
    const bool is_read = views_acquire(arguments, PyBUF_SIMPLE, &views);
    tarsia_error error;
    tarsia_status status = TARSIA_OK;
    for (size_t index = 0; is_read && status == TARSIA_OK && index < views.count; index++) {
        status = tarsia_trainer_set_values(handle->pointer, index, views.items[index].buf,
                                           (size_t)views.items[index].len / sizeof(float), &error);
    }
    views_release(&views);
    return is_read ? none_or_error(status, &error) : NULL;
}

static PyObject *set_learning_rate(struct handle *handle, PyObject *arguments) {
    float rate = 0;
    if (!PyArg_ParseTuple(arguments, "f", &rate)) {
        return NULL;
    }
    tarsia_error error;
    return none_or_error(tarsia_trainer_set_learning_rate(handle->pointer, rate, &error), &error);
}

// ---- Files ----

static bool call_writer(void *writer, const char *text, size_t length) {
    PyObject *result =
        PyErr_Occurred() ? NULL : PyObject_CallFunction(writer, "y#", text, (Py_ssize_t)length);
    Py_XDECREF(result);
    return !PyErr_Occurred();
}

static PyObject *save(struct handle *handle, PyObject *arguments) {
    PyObject *writer = NULL;
    unsigned long long epoch = 0;
    if (!PyArg_ParseTuple(arguments, "OK", &writer, &epoch)) {
        return NULL;
    }
    const tarsia_data_order order = {.epoch = epoch};
    tarsia_error error;
    const tarsia_status status =
        tarsia_trainer_save(handle->pointer, &order, call_writer, writer, &error);
    return PyErr_Occurred() ? NULL : none_or_error(status, &error);
}

static PyObject *restore(struct handle *handle, PyObject *arguments) {
    const char *bytes = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "y#", &bytes, &size)) {
        return NULL;
    }
    tarsia_data_order order = {0};
    tarsia_error error;
    const tarsia_status status =
        tarsia_trainer_restore_buffer(handle->pointer, bytes, (size_t)size, &order, &error);
    return status == TARSIA_OK ? PyLong_FromUnsignedLongLong(order.epoch) : raise_error(&error);
}

static PyObject *export_model(struct handle *handle, PyObject *arguments) {
    PyObject *writer = NULL;
    PyObject *label_tuple = NULL;
    tarsia_export_options options = {0};
    struct texts labels = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(arguments, "OzO", &writer, &options.format, &label_tuple) &&
        read_texts(label_tuple, &labels)) {
        options.labels = labels.count != 0 ? labels.items : NULL;
        options.label_count = labels.count;
        tarsia_error error;
        const tarsia_status status =
            tarsia_trainer_export(handle->pointer, &options, call_writer, writer, &error);
        result = PyErr_Occurred() ? NULL : none_or_error(status, &error);
    }
    PyMem_Free((void *)labels.items);
    return result;
}

const struct function trainer_functions[] = {
    {"trainer_create", create, KIND_MODEL, true},
    {"trainer_describe", describe, KIND_TRAINER, true},
    {"trainer_progress", progress, KIND_TRAINER, true},
    {"trainer_run", run_batch, KIND_TRAINER, false},
    {"trainer_values", values, KIND_TRAINER, true},
    {"trainer_set_values", set_values, KIND_TRAINER, false},
    {"trainer_set_learning_rate", set_learning_rate, KIND_TRAINER, false},
    {"trainer_save", save, KIND_TRAINER, true},
    {"trainer_restore", restore, KIND_TRAINER, false},
    {"trainer_export", export_model, KIND_TRAINER, true},
    {0},
};
