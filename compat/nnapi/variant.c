#include "variant.h"

#include <string.h>

static bool record_assumptions(struct variant *variant, const ANeuralNetworksModel *model,
                               const struct binding *inputs) {
    variant->assumptions = allocate_array(model->inputs.count, sizeof(struct assumption));
    if (variant->assumptions == NULL) {
        return false;
    }
    variant->input_count = model->inputs.count;
    for (size_t position = 0; position < variant->input_count; position++) {
        struct assumption *assumption = &variant->assumptions[position];
        if (inputs == NULL) {
            assumption->shape = model->operands[model->inputs.indices[position]].type.shape;
            continue;
        }
        const struct binding *input = &inputs[position];
        assumption->is_omitted = input->bytes == NULL;
        assumption->shape = input->type.shape;
        if (input->bytes != NULL && variant->lowered.is_parameter[position]) {
            assumption->value = malloc(input->length);
            if (assumption->value == NULL) {
                return false;
            }
            memcpy(assumption->value, input->bytes, input->length);
        }
    }
    return true;
}

tarsia_status variant_create(const ANeuralNetworksModel *model, const struct binding *inputs,
                             struct variant **variant, tarsia_error *error) {
    *variant = NULL;
    struct variant *made = calloc(1, sizeof(*made));
    if (made == NULL) {
        return fail_out_of_memory(error);
    }
    tarsia_status status = lower_model(model, inputs, &made->lowered, error);
    if (status == TARSIA_OK && made->lowered.model != NULL) {
        if (record_assumptions(made, model, inputs)) {
            *variant = made;
            return TARSIA_OK;
        }
        status = fail_out_of_memory(error);
    }
    variant_destroy(made);
    return status;
}

void variant_destroy(struct variant *variant) {
    if (variant == NULL) {
        return;
    }
    while (variant->idle != NULL) {
        struct runner *runner = variant->idle;
        variant->idle = runner->next;
        tarsia_session_destroy(runner->session);
        free(runner);
    }
    for (size_t position = 0; position < variant->input_count; position++) {
        free(variant->assumptions[position].value);
    }
    free(variant->assumptions);
    lowered_release(&variant->lowered);
    free(variant);
}

// Other dimensions only take a resize of the session, unless the graph was built around them.
static bool holds(const struct assumption *assumption, const struct binding *input,
                  bool reads_shapes) {
    if (assumption->is_omitted || input->bytes == NULL) {
        return assumption->is_omitted == (input->bytes == NULL);
    }
    if (!reads_shapes && assumption->value == NULL) {
        return assumption->shape.rank == input->type.shape.rank;
    }
    return shapes_equal(&assumption->shape, &input->type.shape) &&
           (assumption->value == NULL ||
            memcmp(assumption->value, input->bytes, input->length) == 0);
}

bool variant_serves(const struct variant *variant, const struct binding *inputs) {
    for (size_t position = 0; position < variant->input_count; position++) {
        if (!holds(&variant->assumptions[position], &inputs[position],
                   variant->lowered.reads_shapes)) {
            return false;
        }
    }
    return true;
}

tarsia_status variant_open_session(const struct variant *variant, int32_t threads,
                                   struct runner **runner, tarsia_error *error) {
    *runner = calloc(1, sizeof(**runner));
    if (*runner == NULL) {
        return fail_out_of_memory(error);
    }
    const tarsia_options options = {.threads = threads, .caller_buffers = true};
    const tarsia_status status =
        tarsia_session_create(variant->lowered.model, &options, &(*runner)->session, error);
    if (status != TARSIA_OK) {
        free(*runner);
        *runner = NULL;
    }
    return status;
}
