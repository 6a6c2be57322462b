// A whole backend plug-in. Its "device" is a block of malloc's memory, on which it computes a few
// element-wise float operators. A group is one loop, and its virtual tensors are local variables.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <tarsia/backend.h>

enum {
    MOST_NODES = 8
};

// ---- Operators ----

typedef float element_function(float first, float second);

static float add(float first, float second) {
    return first + second;
}

static float multiply(float first, float second) {
    return first * second;
}

static float relu(float first, float second) {
    (void)second;
    return first < 0 ? 0 : first;
}

static float logistic(float first, float second) {
    (void)second;
    return 1 / (1 + expf(-first));
}

static element_function *find_function(const tarsia_backend_node *node) {
    static const struct {
        const char *name;
        element_function *function;
    } operators[] = {{"add", add}, {"mul", multiply}, {"relu", relu}, {"logistic", logistic}};
    for (size_t index = 0; index < sizeof(operators) / sizeof(operators[0]); index++) {
        if (strcmp(operators[index].name, node->operator_name) == 0) {
            return operators[index].function;
        }
    }
    return NULL;
}

static size_t element_count(const tarsia_tensor *tensor) {
    size_t count = 1;
    for (int32_t axis = 0; axis < tensor->shape.rank; axis++) {
        count *= (size_t)tensor->shape.dimensions[axis];
    }
    return count;
}

// ---- Choosing nodes: decline whatever `run` would not get right ----

static bool supports_node(const tarsia_backend_node *node) {
    const tarsia_attribute *activation = tarsia_backend_attribute(node, "activation");
    if (find_function(node) == NULL ||
        (activation != NULL && strcmp(activation->choice, "none") != 0)) {
        return false;
    }
    const tarsia_tensor *output = node->outputs[0].tensor;
    for (size_t index = 0; index < node->input_count; index++) {
        const tarsia_tensor *input = node->inputs[index].tensor;
        if (input->type != TARSIA_FLOAT32 || element_count(input) != element_count(output)) {
            return false;
        }
    }
    return output->type == TARSIA_FLOAT32;
}

static bool supports(void *device, const tarsia_backend_group *group, tarsia_group_needs *needs) {
    (void)device;
    needs->kernel = "loop";
    for (size_t index = 0; index < group->node_count; index++) {
        if (!supports_node(&group->nodes[index])) {
            return false;
        }
    }
    return group->node_count <= MOST_NODES;
}

// ---- Preparing and running ----

struct kernel {
    const tarsia_backend_group *group; // valid until `discard`
    element_function *functions[MOST_NODES];
};

static tarsia_status fail_for_memory(size_t bytes, tarsia_error *error) {
    (void)snprintf(error->message, sizeof(error->message), "out of memory for %zu bytes", bytes);
    return TARSIA_OUT_OF_MEMORY;
}

static tarsia_status prepare(void *device, const tarsia_backend_group *groups, size_t group_count,
                             void **prepared, tarsia_error *error) {
    (void)device;
    struct kernel *kernels = calloc(group_count, sizeof(*kernels));
    if (kernels == NULL) {
        return fail_for_memory(group_count * sizeof(*kernels), error);
    }
    for (size_t group = 0; group < group_count; group++) {
        kernels[group].group = &groups[group];
        for (size_t node = 0; node < groups[group].node_count; node++) {
            kernels[group].functions[node] = find_function(&groups[group].nodes[node]);
        }
    }
    *prepared = kernels;
    return TARSIA_OK;
}

static float *floats_at(tarsia_location location) {
    return (float *)location.memory + location.offset / sizeof(float);
}

static float read_element(const tarsia_backend_run *run, const tarsia_backend_operand *operand,
                          const float *results, size_t element) {
    if (operand->kind == TARSIA_OPERAND_VIRTUAL) {
        return results[operand->index];
    }
    const float *values = operand->kind == TARSIA_OPERAND_CONSTANT
                              ? operand->tensor->data
                              : floats_at(run->locations[operand->index]);
    return values[element];
}

static tarsia_status run_group(void *device, const tarsia_backend_run *run, tarsia_error *error) {
    (void)device;
    (void)error;
    const struct kernel *kernel = (const struct kernel *)run->prepared + run->group;
    const size_t last = kernel->group->node_count - 1;
    const tarsia_backend_operand *output = &kernel->group->nodes[last].outputs[0];
    const size_t count = element_count(output->tensor);
    for (size_t element = 0; element < count; element++) {
        float results[MOST_NODES] = {0};
        for (size_t index = 0; index <= last; index++) {
            const tarsia_backend_node *node = &kernel->group->nodes[index];
            const tarsia_backend_operand *second = &node->inputs[node->input_count - 1];
            results[index] =
                kernel->functions[index](read_element(run, &node->inputs[0], results, element),
                                         read_element(run, second, results, element));
        }
        floats_at(run->locations[output->index])[element] = results[last];
    }
    return TARSIA_OK;
}

// ---- The device and its memory ----

static tarsia_status open_device(const tarsia_device_request *request, void **device,
                                 tarsia_device_traits *traits, tarsia_error *error) {
    if (request->setting_count != 0) {
        (void)snprintf(error->message, sizeof(error->message),
                       "expected no settings, found '%.100s'", request->settings[0].key);
        return TARSIA_INVALID_ARGUMENT;
    }
    *device = NULL;
    traits->description = "the heap";
    traits->alignment = sizeof(float);
    traits->fuses = true;
    return TARSIA_OK;
}

static void close_device(void *device) {
    (void)device;
}

static tarsia_status allocate(void *device, size_t bytes, void **memory, tarsia_error *error) {
    (void)device;
    *memory = malloc(bytes);
    return *memory != NULL ? TARSIA_OK : fail_for_memory(bytes, error);
}

static void release(void *device, void *memory) {
    (void)device;
    free(memory);
}

static tarsia_status upload(void *device, const tarsia_tensor *tensor, const void *source,
                            tarsia_location target, tarsia_error *error) {
    (void)device;
    (void)error;
    memcpy(floats_at(target), source, element_count(tensor) * sizeof(float));
    return TARSIA_OK;
}

static tarsia_status download(void *device, const tarsia_tensor *tensor, tarsia_location source,
                              void *target, tarsia_error *error) {
    (void)device;
    (void)error;
    memcpy(target, floats_at(source), element_count(tensor) * sizeof(float));
    return TARSIA_OK;
}

const tarsia_backend tarsia_plugin = {
    .version = TARSIA_BACKEND_VERSION,
    .name = "example",
    .open = open_device,
    .close = close_device,
    .supports = supports,
    .prepare = prepare,
    .discard = release,
    .run = run_group,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
};
