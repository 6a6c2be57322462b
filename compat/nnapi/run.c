// Running an execution on a borrowed session. The program's buffers are used in place where they
// can be, and are otherwise staged through copies.
#include <string.h>
#include <time.h>

#include "execution.h"

struct run {
    ANeuralNetworksExecution *execution;
    const struct lowered *lowered;
    tarsia_session *session;
    size_t output_count;
    void **staged; // for the graph's inputs and outputs: at most one each
    size_t staged_count;
    tarsia_error error;
};

static uint64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * UINT64_C(1000000000) + (uint64_t)now.tv_nsec;
}

static const struct binding *graph_input(const struct run *run, size_t index) {
    const ANeuralNetworksModel *model = run->execution->compilation->model;
    return &run->execution->inputs[model->operands[run->lowered->sources[index]].input_position];
}

static tarsia_status resize(struct run *run) {
    const tarsia_program *program = tarsia_session_program(run->session);
    const size_t count = run->lowered->source_count;
    bool is_same = true;
    for (size_t index = 0; index < count && is_same; index++) {
        is_same = shapes_equal(&tarsia_program_input(program, index)->shape,
                               &graph_input(run, index)->type.shape);
    }
    if (is_same) {
        return TARSIA_OK;
    }
    tarsia_input_shape *shapes = allocate_array(count, sizeof(*shapes));
    if (shapes == NULL) {
        return fail_out_of_memory(&run->error);
    }
    for (size_t index = 0; index < count; index++) {
        shapes[index] = (tarsia_input_shape){NULL, index, graph_input(run, index)->type.shape};
    }
    const tarsia_status status = tarsia_session_resize(run->session, shapes, count, &run->error);
    free(shapes);
    return status;
}

static void *stage(struct run *run, size_t bytes) {
    void *buffer = allocate_array(bytes, 1);
    run->staged[run->staged_count++] = buffer;
    return buffer;
}

static bool is_aligned(const struct binding *binding) {
    return (uintptr_t)binding->bytes % tarsia_type_bytes(type_element(&binding->type)) == 0;
}

// As when a recurrent state is read from and written to one buffer.
static bool overlaps_output(const struct run *run, const struct binding *input) {
    const uintptr_t begin = (uintptr_t)input->bytes;
    for (size_t index = 0; index < run->output_count; index++) {
        const struct binding *output = &run->execution->outputs[index];
        const uintptr_t output_begin = (uintptr_t)output->bytes;
        if (begin < output_begin + output->length && output_begin < begin + input->length) {
            return true;
        }
    }
    return false;
}

static tarsia_status bind_input(struct run *run, size_t index) {
    const struct binding *input = graph_input(run, index);
    void *bytes = input->bytes;
    if (!is_aligned(input) || overlaps_output(run, input)) {
        bytes = stage(run, input->length);
        if (bytes == NULL) {
            return fail_out_of_memory(&run->error);
        }
        memcpy(bytes, input->bytes, input->length);
    }
    return tarsia_session_bind_input(run->session, index, bytes, input->length, &run->error);
}

static tarsia_status bind_output(struct run *run, size_t index) {
    const tarsia_tensor *tensor =
        tarsia_program_output(tarsia_session_program(run->session), index);
    if ((tensor->flags & TARSIA_TENSOR_DYNAMIC) != 0) {
        return TARSIA_OK;
    }
    const struct binding *output = &run->execution->outputs[index];
    const size_t length = tarsia_tensor_bytes(tensor);
    void *bytes = output->bytes;
    if (bytes == NULL || output->length < length || !is_aligned(output)) {
        bytes = stage(run, length);
        if (bytes == NULL) {
            return fail_out_of_memory(&run->error);
        }
    }
    return tarsia_session_bind_output(run->session, index, bytes, length, &run->error);
}

static tarsia_status deliver_output(struct run *run, size_t index) {
    struct binding *output = &run->execution->outputs[index];
    const tarsia_tensor *tensor = tarsia_session_output(run->session, index);
    if (!shape_fits(&tensor->shape, &output->type.shape)) {
        return fail(&run->error, TARSIA_INVALID_MODEL,
                    "output %zu does not have the shape that was declared", index);
    }
    output->type.shape = tensor->shape;
    const size_t length = tarsia_tensor_bytes(tensor);
    const void *bytes = tarsia_session_output_data(run->session, index);
    output->is_too_small = output->bytes != NULL && output->length < length;
    if (output->bytes != NULL && output->bytes != bytes && length != 0 && !output->is_too_small) {
        memcpy(output->bytes, bytes, length);
    }
    return TARSIA_OK;
}

static tarsia_status run_session(struct run *run) {
    run->staged = allocate_array(run->lowered->source_count + run->output_count, sizeof(void *));
    if (run->staged == NULL) {
        return fail_out_of_memory(&run->error);
    }
    TRY_STATUS(resize(run));
    for (size_t index = 0; index < run->lowered->source_count; index++) {
        TRY_STATUS(bind_input(run, index));
    }
    for (size_t index = 0; index < run->output_count; index++) {
        TRY_STATUS(bind_output(run, index));
    }
    const uint64_t start = nanoseconds();
    TRY_STATUS(tarsia_session_run(run->session, &run->error));
    run->execution->durations[ANEURALNETWORKS_DURATION_ON_HARDWARE] = nanoseconds() - start;
    for (size_t index = 0; index < run->output_count; index++) {
        TRY_STATUS(deliver_output(run, index));
    }
    return TARSIA_OK;
}

static int outcome_of(const struct run *run, tarsia_status status) {
    TRY(result_of(status, &run->error, ANEURALNETWORKS_OP_FAILED));
    for (size_t index = 0; index < run->output_count; index++) {
        if (run->execution->outputs[index].is_too_small) {
            return ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE;
        }
    }
    return ANEURALNETWORKS_NO_ERROR;
}

int execution_run(ANeuralNetworksExecution *execution) {
    const uint64_t start = nanoseconds();
    ANeuralNetworksCompilation *compilation = execution->compilation;
    struct run run = {.execution = execution, .output_count = compilation->model->outputs.count};
    struct loan loan;
    tarsia_status status = compilation_lend(compilation, execution->inputs, &loan, &run.error);
    if (status == TARSIA_OK) {
        run.lowered = &loan.variant->lowered;
        run.session = loan.runner->session;
        status = run_session(&run);
    }
    compilation_take_back(compilation, &loan);
    for (size_t index = 0; index < run.staged_count; index++) {
        free(run.staged[index]);
    }
    free(run.staged);
    const int result = outcome_of(&run, status);
    execution->result = result;
    execution->durations[ANEURALNETWORKS_DURATION_IN_DRIVER] = nanoseconds() - start;
    execution->progress = PROGRESS_ENDED;
    return result;
}
