// Preparing an execution, and reading its outcome.
#include "execution.h"

#include <sys/mman.h>

#include "mapping.h"

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation *compilation,
                                    ANeuralNetworksExecution **execution) {
    if (execution == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *execution = NULL;
    TRY(compilation_check_stage(compilation, STAGE_FINISHED));
    const ANeuralNetworksModel *model = compilation->model;
    ANeuralNetworksExecution *made = calloc(1, sizeof(*made));
    struct binding *bindings =
        allocate_array(model->inputs.count + model->outputs.count, sizeof(*bindings));
    if (made == NULL || bindings == NULL) {
        free(made);
        free(bindings);
        return ANEURALNETWORKS_OUT_OF_MEMORY;
    }
    atomic_init(&made->references, 1);
    atomic_init(&made->progress, PROGRESS_PREPARING);
    atomic_fetch_add(&compilation->references, 1);
    made->compilation = compilation;
    made->inputs = bindings;
    made->outputs = bindings + model->inputs.count;
    *execution = made;
    return ANEURALNETWORKS_NO_ERROR;
}

// The inputs and the outputs are one array.
static size_t binding_count(const ANeuralNetworksExecution *execution) {
    const ANeuralNetworksModel *model = execution->compilation->model;
    return model->inputs.count + model->outputs.count;
}

void ANeuralNetworksExecution_free(ANeuralNetworksExecution *execution) {
    if (execution == NULL || !drop_reference(&execution->references)) {
        return;
    }
    for (size_t index = 0; index < binding_count(execution); index++) {
        ANeuralNetworksMemory_free(execution->inputs[index].memory);
    }
    ANeuralNetworksCompilation_free(execution->compilation);
    free(execution->inputs);
    free(execution);
}

static int check_progress(const ANeuralNetworksExecution *execution, enum progress progress) {
    if (execution == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    return execution->progress == progress ? ANEURALNETWORKS_NO_ERROR : ANEURALNETWORKS_BAD_STATE;
}

// ---- Preparing ----

struct argument {
    bool is_output;
    int32_t index;
    const ANeuralNetworksOperandType *type;
    void *bytes;
    size_t length;
    const ANeuralNetworksMemory *memory;
};

static int set_argument(ANeuralNetworksExecution *execution, struct argument argument) {
    if (argument.bytes == NULL && argument.length != 0) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    TRY(check_progress(execution, PROGRESS_PREPARING));
    const ANeuralNetworksModel *model = execution->compilation->model;
    const struct operand_list list = argument.is_output ? model->outputs : model->inputs;
    if (argument.index < 0 || (size_t)argument.index >= list.count) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    struct operand_type type = model->operands[list.indices[argument.index]].type;
    if (argument.type != NULL) {
        TRY(type_refine(&type, argument.type));
    }
    const bool is_sized = !argument.is_output || type_is_complete(&type);
    if (argument.bytes != NULL && is_sized && !type_has_size(&type, argument.length)) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    struct binding *binding =
        &(argument.is_output ? execution->outputs : execution->inputs)[argument.index];
    binding->is_set = true;
    binding->type = type;
    binding->bytes = argument.bytes;
    binding->length = argument.length;
    memory_hold(&binding->memory, argument.memory);
    return ANEURALNETWORKS_NO_ERROR;
}

static int set_mapped_argument(ANeuralNetworksExecution *execution, struct argument argument,
                               size_t offset) {
    if (execution == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    const int access = argument.is_output ? PROT_WRITE : PROT_READ;
    TRY(memory_locate(argument.memory, offset, argument.length, access, &argument.bytes));
    return set_argument(execution, argument);
}

int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution *execution, int32_t index,
                                      const ANeuralNetworksOperandType *type, const void *buffer,
                                      size_t length) {
    return set_argument(execution,
                        (struct argument){false, index, type, (void *)buffer, length, NULL});
}

int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution *execution, int32_t index,
                                       const ANeuralNetworksOperandType *type, void *buffer,
                                       size_t length) {
    return set_argument(execution, (struct argument){true, index, type, buffer, length, NULL});
}

int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution *execution, int32_t index,
                                                const ANeuralNetworksOperandType *type,
                                                const ANeuralNetworksMemory *memory, size_t offset,
                                                size_t length) {
    const struct argument argument = {false, index, type, NULL, length, memory};
    return set_mapped_argument(execution, argument, offset);
}

int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution *execution, int32_t index,
                                                 const ANeuralNetworksOperandType *type,
                                                 const ANeuralNetworksMemory *memory, size_t offset,
                                                 size_t length) {
    const struct argument argument = {true, index, type, NULL, length, memory};
    return set_mapped_argument(execution, argument, offset);
}

int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution *execution, bool measure) {
    TRY(check_progress(execution, PROGRESS_PREPARING));
    if (!execution->compilation->has_chosen_device) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    execution->measures_timing = measure;
    return ANEURALNETWORKS_NO_ERROR;
}

int execution_begin(ANeuralNetworksExecution *execution) {
    TRY(check_progress(execution, PROGRESS_PREPARING));
    for (size_t index = 0; index < binding_count(execution); index++) {
        if (!execution->inputs[index].is_set) {
            return ANEURALNETWORKS_BAD_DATA;
        }
    }
    enum progress expected = PROGRESS_PREPARING;
    const bool is_first =
        atomic_compare_exchange_strong(&execution->progress, &expected, PROGRESS_RUNNING);
    return is_first ? ANEURALNETWORKS_NO_ERROR : ANEURALNETWORKS_BAD_STATE;
}

// ---- The outcome ----

static int find_output(const ANeuralNetworksExecution *execution, int32_t index,
                       const struct binding **output) {
    TRY(check_progress(execution, PROGRESS_ENDED));
    if (execution->result != ANEURALNETWORKS_NO_ERROR &&
        execution->result != ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE) {
        return ANEURALNETWORKS_BAD_STATE;
    }
    if (index < 0 || (size_t)index >= execution->compilation->model->outputs.count) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    *output = &execution->outputs[index];
    return ANEURALNETWORKS_NO_ERROR;
}

static int sufficiency_of(const struct binding *output) {
    return output->is_too_small ? ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE
                                : ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution *execution,
                                                  int32_t index, uint32_t *rank) {
    if (rank == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    const struct binding *output = NULL;
    TRY(find_output(execution, index, &output));
    *rank = (uint32_t)output->type.shape.rank;
    return sufficiency_of(output);
}

int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution *execution,
                                                        int32_t index, uint32_t *dimensions) {
    if (dimensions == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    const struct binding *output = NULL;
    TRY(find_output(execution, index, &output));
    for (int32_t axis = 0; axis < output->type.shape.rank; axis++) {
        dimensions[axis] = (uint32_t)output->type.shape.dimensions[axis];
    }
    return sufficiency_of(output);
}

int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution *execution, int32_t code,
                                         uint64_t *duration) {
    if (execution == NULL || duration == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *duration = UINT64_MAX;
    if ((uint32_t)code >= COUNT_OF(execution->durations)) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    TRY(check_progress(execution, PROGRESS_ENDED));
    if (execution->measures_timing && execution->result == ANEURALNETWORKS_NO_ERROR) {
        *duration = execution->durations[code];
    }
    return ANEURALNETWORKS_NO_ERROR;
}
