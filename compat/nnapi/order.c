// Finishing a model: each operand must have one source, and the operations an order.
#include "model.h"

static bool are_ready(const bool *has_value, struct operand_list list) {
    for (size_t position = 0; position < list.count; position++) {
        if (!has_value[list.indices[position]]) {
            return false;
        }
    }
    return true;
}

// False if one of them has a value already.
static bool give_values(bool *has_value, struct operand_list list) {
    for (size_t position = 0; position < list.count; position++) {
        if (has_value[list.indices[position]]) {
            return false;
        }
        has_value[list.indices[position]] = true;
    }
    return true;
}

// Sweeps over the operations that are left, and moves those that can run to the front. Programs
// mostly add them in order, which takes one sweep.
static bool sort_operations(ANeuralNetworksModel *model, bool *has_value) {
    size_t placed = 0;
    while (placed < model->operation_count) {
        const size_t placed_before = placed;
        for (size_t position = placed; position < model->operation_count; position++) {
            const size_t index = model->order[position];
            if (!are_ready(has_value, model->operations[index].inputs)) {
                continue;
            }
            if (!give_values(has_value, model->operations[index].outputs)) {
                return false;
            }
            model->order[position] = model->order[placed];
            model->order[placed++] = index;
        }
        if (placed == placed_before) {
            return false;
        }
    }
    return true;
}

static bool is_well_formed(ANeuralNetworksModel *model, bool *has_value) {
    for (size_t index = 0; index < model->operand_count; index++) {
        const struct operand *operand = &model->operands[index];
        if (operand->type.code == ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL &&
            operand->channel_scales == NULL) {
            return false;
        }
        has_value[index] = operand->source != SOURCE_OPERATION;
    }
    for (size_t index = 0; index < model->operation_count; index++) {
        model->order[index] = index;
    }
    return model->outputs.count != 0 && sort_operations(model, has_value) &&
           are_ready(has_value, model->outputs);
}

int ANeuralNetworksModel_finish(ANeuralNetworksModel *model) {
    TRY(model_check_stage(model, STAGE_OPEN));
    bool *has_value = allocate_array(model->operand_count, sizeof(bool));
    model->order = allocate_array(model->operation_count, sizeof(size_t));
    int result = ANEURALNETWORKS_OUT_OF_MEMORY;
    if (has_value != NULL && model->order != NULL) {
        result =
            is_well_formed(model, has_value) ? ANEURALNETWORKS_NO_ERROR : ANEURALNETWORKS_BAD_DATA;
    }
    free(has_value);
    model->stage = result == ANEURALNETWORKS_NO_ERROR ? STAGE_FINISHED : STAGE_INVALID;
    return result;
}
