#include "support/mock_device.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/compiler.h"
#include "base/region.h"
#include "ops/operators.h"
#include "support/check.h"

enum {
    SCRAMBLE = 0x5A,
    PADDING_BYTES = 24,
    SCRATCH_BYTES = 100,
    MOST_GROUP_NODES = 3,
    MOST_OPERANDS = 32,
    QUEUE_LENGTH = 4,
};

struct job {
    const tarsia_backend_group *group;
    tarsia_location locations[MOST_OPERANDS];
    tarsia_location scratch;
};

struct device_state {
    struct mock_device *mock;
    struct job queue[QUEUE_LENGTH];
    size_t queued;
};

void sleep_nanoseconds(uint64_t nanoseconds) {
    const uint64_t second = 1000000000;
    if (nanoseconds != 0) {
        nanosleep(&(struct timespec){(time_t)(nanoseconds / second), (long)(nanoseconds % second)},
                  NULL);
    }
}

static tarsia_status enter(struct mock_device *mock, enum mock_call call, tarsia_error *error) {
    mock->calls[call]++;
    if (mock->failing_call != call) {
        return TARSIA_OK;
    }
    (void)snprintf(error->message, sizeof(error->message), "call %d was told to fail", (int)call);
    return mock->failure;
}

// ---- Computing ----

static unsigned char *address_of(tarsia_location location) {
    return (unsigned char *)location.memory + location.offset;
}

// Between the dense NHWC that a kernel wants and the device's own form.
static void convert(const struct mock_device *mock, const tarsia_tensor *tensor,
                    unsigned char *dense, unsigned char *stored, bool is_storing) {
    const size_t width = tarsia_type_bytes(tensor->type);
    const int32_t *dimensions = tensor->shape.dimensions;
    const bool permutes = mock->is_channels_first && tensor->shape.rank == 4;
    const size_t channels = permutes ? (size_t)dimensions[3] : 1;
    const size_t pixels = permutes ? (size_t)dimensions[1] * (size_t)dimensions[2] : 1;
    const unsigned char mask = mock->shares_memory ? 0 : SCRAMBLE;
    for (size_t index = 0; index < tarsia_shape_elements(&tensor->shape); index++) {
        const size_t image = index / (pixels * channels);
        const size_t place =
            (image * channels + index % channels) * pixels + index / channels % pixels;
        unsigned char *target = is_storing ? stored + place * width : dense + index * width;
        const unsigned char *source = is_storing ? dense + index * width : stored + place * width;
        for (size_t byte = 0; byte < width; byte++) {
            target[byte] = source[byte] ^ mask;
        }
    }
}

struct work {
    const struct mock_device *mock;
    const struct job *job;
    struct region region;
    void *results[MOST_GROUP_NODES];
};

static struct operand load(struct work *work, const tarsia_backend_operand *operand) {
    if (operand->kind == TARSIA_OPERAND_VIRTUAL) {
        return (struct operand){operand->tensor, work->results[operand->index]};
    }
    if (operand->kind != TARSIA_OPERAND_STORED) {
        return (struct operand){operand->tensor,
                                operand->tensor != NULL ? (void *)operand->tensor->data : NULL};
    }
    void *dense = region_allocate(&work->region, tarsia_tensor_bytes(operand->tensor), 1);
    convert(work->mock, operand->tensor, dense, address_of(work->job->locations[operand->index]),
            false);
    return (struct operand){operand->tensor, dense};
}

static void compute_node(struct work *work, size_t number) {
    const tarsia_backend_node *node = &work->job->group->nodes[number];
    const struct operator_descriptor *descriptor = operator_find(node->operator_name);
    struct operand inputs[MOST_OPERANDS];
    struct operand outputs[MOST_OPERANDS] = {{0}};
    void *attributes = region_allocate(&work->region, descriptor->attribute_bytes, 1);
    attributes_reset(descriptor, attributes);
    for (size_t index = 0; index < node->attribute_count; index++) {
        const tarsia_attribute *attribute = &node->attributes[index];
        if (attribute->kind != TARSIA_ATTRIBUTE_LIST || attribute->list != NULL) {
            ASSERT_OK(attributes_set(descriptor, attributes, attribute, &error));
        }
    }
    for (size_t index = 0; index < node->input_count; index++) {
        inputs[index] = load(work, &node->inputs[index]);
    }
    for (size_t index = 0; index < node->output_count; index++) {
        const tarsia_tensor *tensor = node->outputs[index].tensor;
        outputs[index] = (struct operand){
            tensor, region_allocate(&work->region, tarsia_tensor_bytes(tensor), 1)};
    }
    struct operator_call call = {attributes, inputs, node->input_count, outputs,
                                 .output_count = node->output_count};
    call.scratch = region_allocate(
        &work->region, descriptor->scratch_bytes != NULL ? descriptor->scratch_bytes(&call) : 0, 1);
    ASSERT_OK(descriptor->run(&call, &error));
    work->results[number] = outputs[0].data;
    for (size_t index = 0; index < node->output_count; index++) {
        const tarsia_backend_operand *output = &node->outputs[index];
        if (output->kind == TARSIA_OPERAND_STORED) {
            convert(work->mock, output->tensor, outputs[index].data,
                    address_of(work->job->locations[output->index]), true);
        }
    }
    sleep_nanoseconds(work->mock->node_nanoseconds);
}

static size_t stored_bytes(void *device, const tarsia_tensor *tensor) {
    const struct device_state *state = device;
    return tarsia_tensor_bytes(tensor) + (state->mock->shares_memory ? 0 : PADDING_BYTES);
}

// Outputs and scratch are spoiled first, which shows if they overlap anything that is alive.
static void compute(struct device_state *state, const struct job *job) {
    const tarsia_backend_node *last = &job->group->nodes[job->group->node_count - 1];
    for (size_t index = 0; index < last->output_count; index++) {
        memset(address_of(job->locations[last->outputs[index].index]), 0xFF,
               stored_bytes(state, last->outputs[index].tensor));
    }
    memset(address_of(job->scratch), 0xFF, SCRATCH_BYTES);
    struct work work = {state->mock, job, .region = region_make(NULL)};
    for (size_t number = 0; number < job->group->node_count; number++) {
        compute_node(&work, number);
    }
    region_release(&work.region);
}

static void drain(struct device_state *state) {
    for (size_t index = 0; index < state->queued; index++) {
        compute(state, &state->queue[index]);
    }
    state->queued = 0;
}

// ---- The plug-in's functions ----

static tarsia_status open_device(const tarsia_device_request *request, void **device,
                                 tarsia_device_traits *traits, tarsia_error *error) {
    struct mock_device *mock = request->context;
    const tarsia_status status = enter(mock, MOCK_OPEN, error);
    if (status != TARSIA_OK) {
        return status;
    }
    for (size_t index = 0; index < request->setting_count; index++) {
        (void)snprintf(mock->setting, sizeof(mock->setting), "%s=%s", request->settings[index].key,
                       request->settings[index].value);
        request->notify(request->notify_context, mock->setting);
    }
    struct device_state *state = checked_allocate(sizeof(*state));
    state->mock = mock;
    *device = state;
    *traits = (tarsia_device_traits){"a mock", 8, mock->is_channels_first, .fuses = mock->fuses};
    mock->live_objects++;
    return TARSIA_OK;
}

static void close_device(void *device) {
    struct device_state *state = device;
    assert_int_equal(state->queued, 0);
    state->mock->live_objects--;
    free(state);
}

static bool supports(void *device, const tarsia_backend_group *group, tarsia_group_needs *needs) {
    const struct mock_device *mock = ((struct device_state *)device)->mock;
    bool is_supported = group->node_count <= MOST_GROUP_NODES;
    assert_true(group->node_count == 1 || mock->fuses);
    for (size_t index = 0; index < group->node_count; index++) {
        const tarsia_backend_node *node = &group->nodes[index];
        const struct operator_descriptor *descriptor = operator_find(node->operator_name);
        is_supported =
            is_supported && descriptor != NULL &&
            node->input_count + node->output_count <= MOST_OPERANDS / MOST_GROUP_NODES &&
            (mock->only_operator == NULL || strcmp(mock->only_operator, node->operator_name) == 0);
        needs->is_view = is_supported && (descriptor->traits & OPERATOR_VIEW) != 0;
    }
    needs->scratch_bytes = SCRATCH_BYTES;
    return is_supported;
}

static tarsia_status prepare(void *device, const tarsia_backend_group *groups, size_t group_count,
                             void **prepared, tarsia_error *error) {
    struct mock_device *mock = ((struct device_state *)device)->mock;
    const tarsia_status status = enter(mock, MOCK_PREPARE, error);
    for (size_t index = 0; index < group_count; index++) {
        mock->fused_groups += groups[index].node_count > 1;
    }
    *prepared = (void *)groups;
    mock->live_objects += status == TARSIA_OK;
    return status;
}

static void discard(void *device, void *prepared) {
    (void)prepared;
    ((struct device_state *)device)->mock->live_objects--;
}

static tarsia_status run(void *device, const tarsia_backend_run *given, tarsia_error *error) {
    struct device_state *state = device;
    if (state->queued == QUEUE_LENGTH) {
        drain(state);
    }
    struct job *job = &state->queue[state->queued++];
    job->group = (const tarsia_backend_group *)given->prepared + given->group;
    job->scratch = given->scratch;
    memcpy(job->locations, given->locations, job->group->stored_count * sizeof(tarsia_location));
    return enter(state->mock, MOCK_RUN, error);
}

static tarsia_status finish(void *device, tarsia_error *error) {
    struct device_state *state = device;
    drain(state);
    return enter(state->mock, MOCK_FINISH, error);
}

static bool is_busy(void *device) {
    return ((struct device_state *)device)->queued != 0;
}

static tarsia_status allocate(void *device, size_t bytes, void **memory, tarsia_error *error) {
    struct mock_device *mock = ((struct device_state *)device)->mock;
    const tarsia_status status = enter(mock, MOCK_ALLOCATE, error);
    if (status == TARSIA_OK) {
        *memory = checked_allocate(bytes);
        mock->live_objects++;
    }
    return status;
}

static void release(void *device, void *memory) {
    ((struct device_state *)device)->mock->live_objects--;
    free(memory);
}

static void transfer(struct device_state *state, const tarsia_tensor *tensor,
                     const unsigned char *source, unsigned char *target) {
    drain(state);
    for (size_t index = 0; index < tarsia_tensor_bytes(tensor); index++) {
        target[index] = source[index] ^ SCRAMBLE;
    }
    sleep_nanoseconds(state->mock->transfer_nanoseconds);
}

static tarsia_status upload(void *device, const tarsia_tensor *tensor, const void *source,
                            tarsia_location target, tarsia_error *error) {
    transfer(device, tensor, source, address_of(target));
    return enter(((struct device_state *)device)->mock, MOCK_UPLOAD, error);
}

static tarsia_status download(void *device, const tarsia_tensor *tensor, tarsia_location source,
                              void *target, tarsia_error *error) {
    transfer(device, tensor, address_of(source), target);
    return enter(((struct device_state *)device)->mock, MOCK_DOWNLOAD, error);
}

tarsia_backend mock_backend(struct mock_device *mock) {
    tarsia_backend backend = {
        .version = TARSIA_BACKEND_VERSION,
        .name = mock->name,
        .context = mock,
        .open = open_device,
        .close = close_device,
        .supports = supports,
        .prepare = prepare,
        .discard = discard,
        .run = run,
        .finish = finish,
        .is_busy = is_busy,
    };
    if (!mock->shares_memory) {
        backend.allocate = allocate;
        backend.release = release;
        backend.upload = upload;
        backend.download = download;
        backend.stored_bytes = stored_bytes;
    }
    return backend;
}
