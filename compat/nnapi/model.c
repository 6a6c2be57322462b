// Building a model.
#include "model.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "mapping.h"
#include "operations.h"

int ANeuralNetworksModel_create(ANeuralNetworksModel **model) {
    if (model == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *model = calloc(1, sizeof(**model));
    if (*model == NULL) {
        return ANEURALNETWORKS_OUT_OF_MEMORY;
    }
    atomic_init(&(*model)->references, 1);
    return ANEURALNETWORKS_NO_ERROR;
}

void ANeuralNetworksModel_free(ANeuralNetworksModel *model) {
    if (model == NULL || !drop_reference(&model->references)) {
        return;
    }
    for (size_t index = 0; index < model->operand_count; index++) {
        free(model->operands[index].copy);
        free(model->operands[index].channel_scales);
        ANeuralNetworksMemory_free(model->operands[index].memory);
    }
    for (size_t index = 0; index < model->operation_count; index++) {
        free(model->operations[index].inputs.indices);
        free(model->operations[index].outputs.indices);
    }
    free(model->operands);
    free(model->operations);
    free(model->inputs.indices);
    free(model->outputs.indices);
    free(model->order);
    free(model);
}

int model_check_stage(const ANeuralNetworksModel *model, enum stage stage) {
    if (model == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    return model->stage == stage ? ANEURALNETWORKS_NO_ERROR : ANEURALNETWORKS_BAD_STATE;
}

// Makes room for one more item, by doubling when the count is a power of two. NULL on failure.
static void *grow(void *items, size_t count, size_t item_bytes) {
    if ((count & (count - 1)) != 0) {
        return items;
    }
    return reallocarray(items, count == 0 ? 1 : 2 * count, item_bytes);
}

static void *duplicate(const void *items, size_t count, size_t item_bytes) {
    void *copy = allocate_array(count, item_bytes);
    if (copy != NULL && count != 0) {
        memcpy(copy, items, count * item_bytes);
    }
    return copy;
}

// ---- Operands ----

int ANeuralNetworksModel_addOperand(ANeuralNetworksModel *model,
                                    const ANeuralNetworksOperandType *type) {
    if (type == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    TRY(model_check_stage(model, STAGE_OPEN));
    struct operand operand = {0};
    TRY(type_read(type, &operand.type));
    struct operand *operands = grow(model->operands, model->operand_count, sizeof(operand));
    if (operands == NULL) {
        return ANEURALNETWORKS_OUT_OF_MEMORY;
    }
    model->operands = operands;
    operands[model->operand_count++] = operand;
    return ANEURALNETWORKS_NO_ERROR;
}

static int find_operand(ANeuralNetworksModel *model, int32_t index, struct operand **operand) {
    TRY(model_check_stage(model, STAGE_OPEN));
    if (index < 0 || (size_t)index >= model->operand_count) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    *operand = &model->operands[index];
    return ANEURALNETWORKS_NO_ERROR;
}

static int set_value(struct operand *operand, const void *value, size_t length,
                     const ANeuralNetworksMemory *memory) {
    if (operand->source == SOURCE_INPUT || operand->is_output ||
        (value != NULL && !type_has_size(&operand->type, length))) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    void *copy = NULL;
    if (value != NULL && memory == NULL &&
        length <= ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES) {
        copy = duplicate(value, length, 1);
        if (copy == NULL) {
            return ANEURALNETWORKS_OUT_OF_MEMORY;
        }
    }
    free(operand->copy);
    operand->copy = copy;
    memory_hold(&operand->memory, memory);
    operand->source = value == NULL ? SOURCE_OMITTED : SOURCE_CONSTANT;
    operand->value = copy != NULL ? copy : value;
    operand->value_bytes = length;
    return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel *model, int32_t index,
                                         const void *buffer, size_t length) {
    if (buffer == NULL && length != 0) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    struct operand *operand = NULL;
    TRY(find_operand(model, index, &operand));
    return set_value(operand, buffer, length, NULL);
}

int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel *model, int32_t index,
                                                   const ANeuralNetworksMemory *memory,
                                                   size_t offset, size_t length) {
    if (memory == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    struct operand *operand = NULL;
    TRY(find_operand(model, index, &operand));
    void *value = NULL;
    TRY(memory_locate(memory, offset, length, PROT_READ, &value));
    return set_value(operand, value, length, memory);
}

static bool are_valid_channels(const struct operand_type *type,
                               const ANeuralNetworksSymmPerChannelQuantParams *channels) {
    if (type->code != ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL ||
        channels->channelDim >= (uint32_t)type->shape.rank || channels->scaleCount == 0 ||
        channels->scaleCount != (uint32_t)type->shape.dimensions[channels->channelDim]) {
        return false;
    }
    for (size_t channel = 0; channel < channels->scaleCount; channel++) {
        if (!(channels->scales[channel] > 0 && isfinite(channels->scales[channel]))) {
            return false;
        }
    }
    return true;
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel *model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams *channels) {
    if (channels == NULL || channels->scales == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    struct operand *operand = NULL;
    TRY(find_operand(model, index, &operand));
    if (!are_valid_channels(&operand->type, channels)) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    float *scales = duplicate(channels->scales, channels->scaleCount, sizeof(float));
    if (scales == NULL) {
        return ANEURALNETWORKS_OUT_OF_MEMORY;
    }
    free(operand->channel_scales);
    operand->channel_scales = scales;
    operand->channel_axis = (int32_t)channels->channelDim;
    return ANEURALNETWORKS_NO_ERROR;
}

// ---- Operations and the interface ----

static bool are_operands(const ANeuralNetworksModel *model, struct operand_list list) {
    for (size_t position = 0; position < list.count; position++) {
        if (list.indices[position] >= model->operand_count) {
            return false;
        }
    }
    return true;
}

static int check_lists(const ANeuralNetworksModel *model, struct operand_list inputs,
                       struct operand_list outputs) {
    if ((inputs.indices == NULL && inputs.count != 0) ||
        (outputs.indices == NULL && outputs.count != 0)) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    TRY(model_check_stage(model, STAGE_OPEN));
    const bool are_valid = are_operands(model, inputs) && are_operands(model, outputs);
    return are_valid ? ANEURALNETWORKS_NO_ERROR : ANEURALNETWORKS_BAD_DATA;
}

// Replaces both of the caller's lists with copies, or neither.
static int copy_lists(struct operand_list *inputs, struct operand_list *outputs) {
    uint32_t *input_copy = duplicate(inputs->indices, inputs->count, sizeof(uint32_t));
    uint32_t *output_copy = duplicate(outputs->indices, outputs->count, sizeof(uint32_t));
    if (input_copy == NULL || output_copy == NULL) {
        free(input_copy);
        free(output_copy);
        return ANEURALNETWORKS_OUT_OF_MEMORY;
    }
    inputs->indices = input_copy;
    outputs->indices = output_copy;
    return ANEURALNETWORKS_NO_ERROR;
}

static int add_operation(ANeuralNetworksModel *model, struct operation operation) {
    TRY(check_lists(model, operation.inputs, operation.outputs));
    if (operation.kind == NULL || !match_signature(model, &operation)) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    struct operation *operations =
        grow(model->operations, model->operation_count, sizeof(operation));
    if (operations == NULL) {
        return ANEURALNETWORKS_OUT_OF_MEMORY;
    }
    model->operations = operations;
    TRY(copy_lists(&operation.inputs, &operation.outputs));
    operations[model->operation_count++] = operation;
    return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksModel_addOperation(ANeuralNetworksModel *model,
                                      ANeuralNetworksOperationType type, uint32_t input_count,
                                      const uint32_t *inputs, uint32_t output_count,
                                      const uint32_t *outputs) {
    return add_operation(model, (struct operation){
                                    .kind = standard_operation(type),
                                    .inputs = {(uint32_t *)inputs, input_count},
                                    .outputs = {(uint32_t *)outputs, output_count},
                                });
}

int ANeuralNetworksModel_addOperationEx(ANeuralNetworksModel *model,
                                        ANeuralNetworksOperationTypeEx type, uint32_t input_count,
                                        const uint32_t *inputs, uint32_t output_count,
                                        const uint32_t *outputs) {
    return add_operation(model, (struct operation){
                                    .kind = extended_operation((int32_t)type),
                                    .inputs = {(uint32_t *)inputs, input_count},
                                    .outputs = {(uint32_t *)outputs, output_count},
                                });
}

// Returns how many it marked: it stops at a constant, and at an operand that is already marked.
static size_t mark_interface(ANeuralNetworksModel *model, struct operand_list list,
                             bool is_output) {
    for (size_t position = 0; position < list.count; position++) {
        struct operand *operand = &model->operands[list.indices[position]];
        if (operand->source != SOURCE_OPERATION || operand->is_output) {
            return position;
        }
        operand->source = is_output ? SOURCE_OPERATION : SOURCE_INPUT;
        operand->is_output = is_output;
        operand->input_position = position;
    }
    return list.count;
}

static void clear_interface(ANeuralNetworksModel *model, struct operand_list *list) {
    for (size_t position = 0; position < list->count; position++) {
        model->operands[list->indices[position]].source = SOURCE_OPERATION;
        model->operands[list->indices[position]].is_output = false;
    }
    free(list->indices);
    *list = (struct operand_list){0};
}

int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel *model, uint32_t input_count,
                                                  const uint32_t *inputs, uint32_t output_count,
                                                  const uint32_t *outputs) {
    struct operand_list input_list = {(uint32_t *)inputs, input_count};
    struct operand_list output_list = {(uint32_t *)outputs, output_count};
    TRY(check_lists(model, input_list, output_list));
    TRY(copy_lists(&input_list, &output_list));
    clear_interface(model, &model->inputs);
    clear_interface(model, &model->outputs);
    model->inputs =
        (struct operand_list){input_list.indices, mark_interface(model, input_list, false)};
    model->outputs =
        (struct operand_list){output_list.indices, mark_interface(model, output_list, true)};
    if (model->inputs.count != input_count || model->outputs.count != output_count) {
        clear_interface(model, &model->inputs);
        clear_interface(model, &model->outputs);
        return ANEURALNETWORKS_BAD_DATA;
    }
    return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel *model, bool allow) {
    (void)allow;
    return model_check_stage(model, STAGE_OPEN);
}
