#include "compilation.h"

#include "device.h"

enum {
    MOST_VARIANTS = 8 // each has its own copy of the weights
};

int ANeuralNetworksCompilation_create(ANeuralNetworksModel *model,
                                      ANeuralNetworksCompilation **compilation) {
    if (compilation == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *compilation = NULL;
    TRY(model_check_stage(model, STAGE_FINISHED));
    ANeuralNetworksCompilation *made = calloc(1, sizeof(*made));
    if (made == NULL || pthread_mutex_init(&made->lock, NULL) != 0) {
        free(made);
        return ANEURALNETWORKS_OUT_OF_MEMORY;
    }
    atomic_init(&made->references, 1);
    atomic_fetch_add(&model->references, 1);
    made->model = model;
    *compilation = made;
    return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel *model,
                                                const ANeuralNetworksDevice *const *devices,
                                                uint32_t device_count,
                                                ANeuralNetworksCompilation **compilation) {
    if (model == NULL || compilation == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *compilation = NULL;
    TRY(check_devices(devices, device_count));
    TRY(ANeuralNetworksCompilation_create(model, compilation));
    (*compilation)->has_chosen_device = true;
    return ANEURALNETWORKS_NO_ERROR;
}

void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation *compilation) {
    if (compilation == NULL || !drop_reference(&compilation->references)) {
        return;
    }
    while (compilation->variants != NULL) {
        struct variant *variant = compilation->variants;
        compilation->variants = variant->next;
        variant_destroy(variant);
    }
    pthread_mutex_destroy(&compilation->lock);
    ANeuralNetworksModel_free(compilation->model);
    free(compilation);
}

int compilation_check_stage(const ANeuralNetworksCompilation *compilation, enum stage stage) {
    if (compilation == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    return compilation->stage == stage ? ANEURALNETWORKS_NO_ERROR : ANEURALNETWORKS_BAD_STATE;
}

int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation *compilation,
                                             int32_t preference) {
    TRY(compilation_check_stage(compilation, STAGE_OPEN));
    if (preference < ANEURALNETWORKS_PREFER_LOW_POWER ||
        preference > ANEURALNETWORKS_PREFER_SUSTAINED_SPEED) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    compilation->threads = preference == ANEURALNETWORKS_PREFER_LOW_POWER ? 1 : 0;
    return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation *compilation,
                                          const char *folder, const uint8_t *token) {
    if (folder == NULL || token == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    return compilation_check_stage(compilation, STAGE_OPEN);
}

// An output's shape is settled only if it depends on no input's shape that is still to come.
static tarsia_status check_outputs(const ANeuralNetworksModel *model, const tarsia_program *program,
                                   tarsia_error *error) {
    for (size_t index = 0; index < model->inputs.count; index++) {
        if (!type_is_complete(&model->operands[model->inputs.indices[index]].type)) {
            return TARSIA_OK;
        }
    }
    for (size_t index = 0; index < model->outputs.count; index++) {
        const tarsia_tensor *output = tarsia_program_output(program, index);
        if ((output->flags & TARSIA_TENSOR_DYNAMIC) == 0 &&
            !shape_fits(&output->shape,
                        &model->operands[model->outputs.indices[index]].type.shape)) {
            return fail(error, TARSIA_INVALID_MODEL,
                        "output %zu does not have the shape that was declared", index);
        }
    }
    return TARSIA_OK;
}

int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation *compilation) {
    TRY(compilation_check_stage(compilation, STAGE_OPEN));
    tarsia_error error;
    tarsia_status status = variant_create(compilation->model, NULL, &compilation->variants, &error);
    struct variant *variant = compilation->variants;
    if (variant != NULL) {
        status = variant_open_session(variant, compilation->threads, &variant->idle, &error);
    }
    if (variant != NULL && status == TARSIA_OK) {
        status = check_outputs(compilation->model, tarsia_session_program(variant->idle->session),
                               &error);
    }
    compilation->stage = status == TARSIA_OK ? STAGE_FINISHED : STAGE_INVALID;
    return result_of(status, &error, ANEURALNETWORKS_BAD_DATA);
}

// ---- Lending ----

static struct variant *unlink_variant(ANeuralNetworksCompilation *compilation,
                                      const struct binding *inputs) {
    for (struct variant **link = &compilation->variants; *link != NULL; link = &(*link)->next) {
        struct variant *variant = *link;
        if (variant_serves(variant, inputs)) {
            *link = variant->next;
            return variant;
        }
    }
    return NULL;
}

static void drop_old_variants(ANeuralNetworksCompilation *compilation) {
    size_t kept = 0;
    for (struct variant **link = &compilation->variants; *link != NULL;) {
        struct variant *variant = *link;
        if (kept >= MOST_VARIANTS && variant->borrowers == 0) {
            *link = variant->next;
            variant_destroy(variant);
        } else {
            link = &variant->next;
            kept++;
        }
    }
}

// It runs under the lock, so that executions which start together build one variant between them.
static tarsia_status borrow_variant(ANeuralNetworksCompilation *compilation,
                                    const struct binding *inputs, struct loan *loan,
                                    tarsia_error *error) {
    struct variant *variant = unlink_variant(compilation, inputs);
    if (variant == NULL) {
        TRY_STATUS(variant_create(compilation->model, inputs, &variant, error));
    }
    variant->next = compilation->variants;
    compilation->variants = variant;
    variant->borrowers++;
    *loan = (struct loan){variant, variant->idle};
    if (variant->idle != NULL) {
        variant->idle = variant->idle->next;
    }
    drop_old_variants(compilation);
    return TARSIA_OK;
}

tarsia_status compilation_lend(ANeuralNetworksCompilation *compilation,
                               const struct binding *inputs, struct loan *loan,
                               tarsia_error *error) {
    *loan = (struct loan){0};
    pthread_mutex_lock(&compilation->lock);
    const tarsia_status status = borrow_variant(compilation, inputs, loan, error);
    pthread_mutex_unlock(&compilation->lock);
    if (status != TARSIA_OK || loan->runner != NULL) {
        return status;
    }
    return variant_open_session(loan->variant, compilation->threads, &loan->runner, error);
}

void compilation_take_back(ANeuralNetworksCompilation *compilation, const struct loan *loan) {
    if (loan->variant == NULL) {
        return;
    }
    pthread_mutex_lock(&compilation->lock);
    if (loan->runner != NULL) {
        loan->runner->next = loan->variant->idle;
        loan->variant->idle = loan->runner;
    }
    loan->variant->borrowers--;
    pthread_mutex_unlock(&compilation->lock);
}
