// Chooses a trainer's options. The arguments go before a circle+ model's, and those before defaults
// that depend on the data.
#include <math.h>

#include "commands/train/training.h"

enum {
    ARRAY_BATCH_SIZE = 32,
    // With these, 100 photos give a head about 100 steps.
    FOLDER_BATCH_SIZE = 16,
    FINE_TUNING_EPOCHS = 20,
};

static const float sgd_rate = 0.01F;
static const float adam_rate = 0.001F;
// Adam's, for a head that starts at zero and has few steps.
static const float head_rate = 0.003F;
// Adam's, for layers that have been trained. Ten times as much harms them.
static const float pretrained_rate = 1e-4F;
static const float most_pretrained_factor = 0.1F;

// ---- What is trained ----

static bool selects_any(const tarsia_trainable *trainable) {
    return trainable->all || trainable->last_operators > 0 || trainable->nodes.count > 0 ||
           trainable->pattern_count > 0;
}

static void choose_trainable(const struct training *training, const struct trained_output *output,
                             tarsia_train_options *options) {
    const bool *is_given = training->arguments->is_given;
    const struct train_arguments *train = &training->arguments->train;
    const bool fits = output->type == TARSIA_FLOAT32 && output->elements == training->class_count &&
                      output->last_axis == output->elements;
    options->classes =
        training->data.is_folder && !fits ? (int32_t)training->class_count : train->numbers.classes;
    options->from_scratch = is_given[KEY_FROM_SCRATCH];
    tarsia_trainable *trainable = &options->trainable;
    const tarsia_trainable given = {
        .all = is_given[KEY_TRAIN_ALL],
        .last_operators = (size_t)train->last_operators,
        .nodes = {train->nodes, train->node_count},
        .patterns = train->patterns.texts,
        .pattern_count = train->patterns.count,
    };
    if (selects_any(&given) || options->classes != 0) {
        *trainable = given;
    }
    trainable->biases_only = is_given[KEY_BIASES_ONLY];
    trainable->tied_patterns = train->tied_patterns.texts;
    trainable->tied_pattern_count = train->tied_patterns.count;
    if (selects_any(trainable)) {
        return;
    }
    trainable->all = options->from_scratch || trainable->biases_only;
    trainable->last_operators =
        !trainable->all && training->data.is_folder && options->classes == 0;
}

// ---- The loss ----

// The exact shapes are checked once there is a trainer.
static bool has_class_numbers(const struct training *training, const struct trained_output *output,
                              const tarsia_train_options *options) {
    const size_t elements = options->classes != 0 ? (size_t)options->classes : output->elements;
    if (options->classes == 0 && output->last_axis < 2) {
        return false;
    }
    return training->data.targets.path == NULL ||
           tarsia_shape_elements(&training->data.targets.sample.shape) != elements;
}

static void choose_loss(const struct training *training, const struct trained_output *output,
                        bool is_stated, tarsia_train_options *options) {
    const struct arguments *arguments = training->arguments;
    const bool has_numbers = has_class_numbers(training, output, options);
    bool is_entropy = has_numbers || output->is_softmax || options->classes != 0;
    if (arguments->is_given[KEY_LOSS]) {
        is_entropy = arguments->train.loss != TARSIA_LOSS_MSE;
    } else if (is_stated) {
        is_entropy = options->loss != TARSIA_LOSS_MSE;
    }
    const tarsia_loss entropy =
        has_numbers ? TARSIA_LOSS_SPARSE_CROSS_ENTROPY : TARSIA_LOSS_CROSS_ENTROPY;
    options->loss = is_entropy ? entropy : TARSIA_LOSS_MSE;
    if (arguments->is_given[KEY_REDUCTION]) {
        options->reduction = (tarsia_reduction)arguments->train.reduction;
    }
}

// ---- The optimizer ----

static bool choose_optimizer(const struct arguments *arguments, tarsia_train_options *options) {
    const bool *is_given = arguments->is_given;
    const tarsia_train_options *given = &arguments->train.numbers;
    if (is_given[KEY_OPTIMIZER]) {
        options->optimizer = (tarsia_optimizer)arguments->train.optimizer;
    } else if (is_given[KEY_MOMENTUM]) {
        options->optimizer = TARSIA_OPTIMIZER_SGD;
    }
    options->momentum = given->momentum;
    options->beta1 = is_given[KEY_BETA1] ? given->beta1 : options->beta1;
    options->beta2 = is_given[KEY_BETA2] ? given->beta2 : options->beta2;
    options->epsilon = is_given[KEY_EPSILON] ? given->epsilon : options->epsilon;
    options->weight_decay = given->weight_decay;
    options->clip_norm = given->clip_norm;
    return options->optimizer == TARSIA_OPTIMIZER_ADAM ||
           !(is_given[KEY_BETA1] || is_given[KEY_BETA2] || is_given[KEY_EPSILON]) ||
           FAIL("--beta1, --beta2 and --epsilon are for Adam, and the optimizer is SGD");
}

static float default_rate(const struct training *training, const tarsia_train_options *options) {
    const tarsia_trainable *trainable = &options->trainable;
    if (options->optimizer == TARSIA_OPTIMIZER_SGD) {
        return sgd_rate;
    }
    if (options->from_scratch) {
        return adam_rate;
    }
    if (options->classes != 0) {
        return head_rate;
    }
    const bool unfreezes = trainable->all || trainable->last_operators > 1 ||
                           trainable->nodes.count > 0 || trainable->pattern_count > 0;
    return training->data.is_folder && unfreezes ? pretrained_rate : adam_rate;
}

static void choose_rates(struct training *training, tarsia_train_options *options) {
    const struct arguments *arguments = training->arguments;
    if (arguments->is_given[KEY_LEARNING_RATE]) {
        options->learning_rate = arguments->train.numbers.learning_rate;
    } else if (options->learning_rate == 0) {
        options->learning_rate = default_rate(training, options);
    }
    training->rate = options->learning_rate;
    // At a constant rate, the last few steps sway the accuracy on so few photos by several points.
    const bool falls = training->data.is_folder && !arguments->is_given[KEY_SCHEDULE];
    training->schedule = falls ? SCHEDULE_COSINE : (enum schedule)arguments->train.schedule;
    float *factor = &options->pretrained_rate_factor;
    *factor = arguments->train.numbers.pretrained_rate_factor;
    if (*factor != 0 && options->classes == 0) {
        note("--pretrained-rate-factor applies only with a fresh head, and was not used");
    } else if (*factor == 0 && options->from_scratch) {
        *factor = 1;
    } else if (*factor == 0 && options->optimizer == TARSIA_OPTIMIZER_ADAM && training->rate > 0) {
        *factor = fminf(most_pretrained_factor, pretrained_rate / training->rate);
    }
}

// ---- Batches and epochs ----

static void choose_lengths(struct training *training, tarsia_train_options *options) {
    const struct arguments *arguments = training->arguments;
    const struct dataset *data = &training->data;
    const tarsia_train_options *given = &arguments->train.numbers;
    if (arguments->is_given[KEY_BATCH_SIZE]) {
        options->batch_size = given->batch_size;
    } else if (options->batch_size == 0) {
        options->batch_size = data->is_folder ? FOLDER_BATCH_SIZE : ARRAY_BATCH_SIZE;
    }
    options->micro_batch_size = given->micro_batch_size;
    // Room for samples that do not exist would cost memory and time.
    if (data->count > 0 && data->count < (size_t)options->batch_size &&
        given->micro_batch_size <= (int32_t)data->count) {
        options->batch_size = (int32_t)data->count;
    }
    if (arguments->is_given[KEY_EPOCHS]) {
        training->epochs = arguments->train.epochs;
    } else if (training->epochs <= 0) {
        training->epochs = data->is_folder || options->classes != 0 ? FINE_TUNING_EPOCHS : 1;
    }
}

bool choose_train_options(struct training *training, const struct trained_output *output,
                          tarsia_train_options *options) {
    const struct arguments *arguments = training->arguments;
    *options = (tarsia_train_options){.optimizer = TARSIA_OPTIMIZER_ADAM};
    bool is_stated = false;
    tarsia_error error;
    if (!succeeded(tarsia_model_train_options(training->entry.model, options, &training->epochs,
                                              &is_stated, &error),
                   &error)) {
        return false;
    }
    if (is_stated) {
        note("%s is a circle+ model, whose training options are the defaults", arguments->model);
    }
    options->run = entry_options(&training->entry);
    options->run.profile = arguments->profile;
    options->output = output->index;
    options->seed = arguments->train.numbers.seed;
    options->keep_gradients = arguments->train.gradient_folder != NULL;
    if (!choose_optimizer(arguments, options)) {
        return false;
    }
    choose_trainable(training, output, options);
    choose_loss(training, output, is_stated, options);
    choose_rates(training, options);
    choose_lengths(training, options);
    return true;
}
