// Checks the options for training, and fills in their defaults.
#include <float.h>

#include "base/error.h"
#include "runtime/trainer.h"

enum {
    DEFAULT_BATCH_SIZE = 32
};

static const float default_sgd_rate = 0.01F;
static const float default_adam_rate = 0.001F;

struct real_option {
    const char *name;
    float *value;
    float initial;
    bool is_fraction;
};

static tarsia_status complete_real(struct real_option option, tarsia_error *error) {
    const float value = *option.value;
    if (!(value >= 0 && (option.is_fraction ? value < 1 : value <= FLT_MAX))) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected %s %s, found %g", option.name,
                    option.is_fraction ? "from 0 to below 1" : "that is finite and not negative",
                    (double)value);
    }
    *option.value = value != 0 ? value : option.initial;
    return TARSIA_OK;
}

static tarsia_status check_range(const char *name, int64_t value, int32_t most,
                                 tarsia_error *error) {
    if (value < 0 || value > most) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected %s from 0 to %d, found %d", name,
                    (int)most, (int)value);
    }
    return TARSIA_OK;
}

static tarsia_status check_lists(const tarsia_trainable *trainable, tarsia_error *error) {
    if (trainable->nodes.count != 0) {
        REQUIRE_ARGUMENT(trainable->nodes.ids, error);
    }
    if (trainable->pattern_count != 0) {
        REQUIRE_ARGUMENT(trainable->patterns, error);
    }
    if (trainable->tied_pattern_count != 0) {
        REQUIRE_ARGUMENT(trainable->tied_patterns, error);
    }
    return TARSIA_OK;
}

static tarsia_status complete_integers(tarsia_train_options *options, tarsia_error *error) {
    TRY(check_range("a loss", options->loss, TARSIA_LOSS_SPARSE_CROSS_ENTROPY, error));
    TRY(check_range("a reduction", options->reduction, TARSIA_REDUCTION_SUM, error));
    TRY(check_range("an optimizer", options->optimizer, TARSIA_OPTIMIZER_ADAM, error));
    TRY(check_range("a batch size", options->batch_size, INT32_MAX, error));
    options->batch_size = options->batch_size != 0 ? options->batch_size : DEFAULT_BATCH_SIZE;
    TRY(check_range("a micro-batch size", options->micro_batch_size, options->batch_size, error));
    if (options->classes < 0 || options->classes == 1) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected at least 2 classes, found %d",
                    (int)options->classes);
    }
    if (options->classes != 0 && options->output == TARSIA_ALL_OUTPUTS) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected one output for a fresh head, found all chosen");
    }
    return TARSIA_OK;
}

tarsia_status train_options_complete(tarsia_train_options *options, tarsia_error *error) {
    const bool is_adam = options->optimizer == TARSIA_OPTIMIZER_ADAM;
    const struct real_option reals[] = {
        {"a learning rate", &options->learning_rate, is_adam ? default_adam_rate : default_sgd_rate,
         false},
        {"a momentum", &options->momentum, 0, true},
        {"a beta1", &options->beta1, 0.9F, true},
        {"a beta2", &options->beta2, 0.999F, true},
        {"an epsilon", &options->epsilon, 1e-7F, false},
        {"a weight decay", &options->weight_decay, 0, false},
        {"a norm to clip to", &options->clip_norm, 0, false},
        {"a rate factor", &options->pretrained_rate_factor, options->from_scratch ? 1 : 0.1F,
         false},
    };
    for (size_t index = 0; index < COUNT_OF(reals); index++) {
        TRY(complete_real(reals[index], error));
    }
    if (is_adam && options->momentum != 0) {
        return FAIL(
            error, TARSIA_INVALID_ARGUMENT,
            "expected a momentum only with SGD, found one with Adam, which has beta1 for that");
    }
    TRY(check_lists(&options->trainable, error));
    return complete_integers(options, error);
}
