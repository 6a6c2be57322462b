// Chooses a trainer's options. The arguments go before a circle+ model's, and those before defaults
// that depend on the data.
#include <math.h>
#include <string.h>

#include "training.h"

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

// ---- The output ----

static bool find_output_index(const struct entry *entry, size_t *index) {
    const char *name = entry->arguments->train.loss_output;
    const tarsia_id_list outputs = tarsia_graph_outputs(entry->graph);
    struct phrase names = {""};
    for (*index = 0; *index < outputs.count; ++*index) {
        const char *own = tarsia_graph_tensor(entry->graph, outputs.ids[*index])->name;
        const char *shown = entry->signature != NULL ? entry->signature->output_names[*index] : own;
        struct phrase number = {""};
        phrase_append(&number, "%zu", *index);
        if (name == NULL || strcmp(name, own) == 0 || strcmp(name, shown) == 0 ||
            strcmp(name, number.text) == 0) {
            return true;
        }
        phrase_append(&names, "%s'%s'", *index == 0 ? "" : ", ", shown);
    }
    return FAIL("%s: expected the name or number of an output (%s), found '%s'",
                entry->arguments->model, outputs.count == 0 ? "it has none" : names.text,
                name == NULL ? "" : name);
}

// The loss of a float16 output is on what it is cast from.
static bool is_narrowing(const tarsia_graph *graph, const tarsia_node *node) {
    return strcmp(node->operator_name, "cast") == 0 &&
           tarsia_graph_tensor(graph, node->outputs.ids[0])->type == TARSIA_FLOAT16;
}

static bool comes_from_softmax(const tarsia_graph *graph, int32_t tensor) {
    const tarsia_node *node = tarsia_graph_node(graph, tarsia_graph_tensor_producer(graph, tensor));
    while (node != NULL &&
           (is_narrowing(graph, node) || strcmp(node->operator_name, "reshape") == 0 ||
            strcmp(node->operator_name, "squeeze") == 0 ||
            strcmp(node->operator_name, "expand_dims") == 0)) {
        node = tarsia_graph_node(graph, tarsia_graph_tensor_producer(graph, node->inputs.ids[0]));
    }
    return node != NULL && strcmp(node->operator_name, "softmax") == 0;
}

static void measure_output(const tarsia_tensor *input, const tarsia_tensor *tensor,
                           struct trained_output *output) {
    const tarsia_shape *shape = &tensor->shape;
    const int32_t samples = input->shape.rank > 1 ? input->shape.dimensions[0] : 0;
    const bool has_batch_axis =
        samples > 0 && shape->rank > 0 && shape->dimensions[0] % samples == 0;
    output->type = tensor->type;
    output->elements = tarsia_shape_elements(shape) / (has_batch_axis ? (size_t)samples : 1);
    output->last_axis =
        shape->rank > 1 ? (size_t)shape->dimensions[shape->rank - 1] : output->elements;
}

bool find_trained_output(const struct entry *entry, struct trained_output *output) {
    *output = (struct trained_output){0};
    if (!find_output_index(entry, &output->index)) {
        return false;
    }
    if (entry->input_count == 0) {
        return FAIL("%s: expected a model with an input, found none", entry->arguments->model);
    }
    const int32_t tensor = tarsia_graph_outputs(entry->graph).ids[output->index];
    output->is_softmax = comes_from_softmax(entry->graph, tensor);
    if (entry->shape_count == 0) {
        measure_output(entry_input(entry, 0), tarsia_graph_tensor(entry->graph, tensor), output);
        return true;
    }
    // Only compiling tells what other shapes lead to.
    const tarsia_options options = {.signature = entry->arguments->signature,
                                    .shapes = entry->shapes,
                                    .shape_count = entry->shape_count,
                                    .fusion = TARSIA_FUSION_NONE};
    tarsia_program *program = NULL;
    tarsia_error error;
    if (!succeeded(tarsia_program_compile(entry->model, &options, &program, &error), &error)) {
        return false;
    }
    measure_output(tarsia_program_input(program, 0), tarsia_program_output(program, output->index),
                   output);
    tarsia_program_destroy(program);
    return true;
}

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
