// The files that training writes: checkpoints, the model and gradients.
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands/train/training.h"
#include "common/allocation.h"
#include "common/chance.h"
#include "common/writing.h"

static bool is_one_path(const char *one, const char *other) {
    return one != NULL && other != NULL && is_same_place(one, other);
}

static bool check_not_read(const struct training *training, const char *path) {
    const struct arguments *arguments = training->arguments;
    const bool is_read =
        path != NULL &&
        (is_one_path(path, arguments->model) || is_one_path(path, arguments->labels) ||
         dataset_reads(&training->data, path) || dataset_reads(&training->validation_data, path));
    return !is_read || FAIL("cannot write %s: it is one of the files being read", path);
}

bool check_training_outputs(const struct training *training) {
    const struct arguments *arguments = training->arguments;
    const char *checkpoint = arguments->train.checkpoint;
    if (is_one_path(checkpoint, arguments->output_file) ||
        is_one_path(checkpoint, arguments->page_file)) {
        return FAIL("cannot write %s: it is also the --checkpoint", checkpoint);
    }
    return check_not_read(training, checkpoint) &&
           check_not_read(training, arguments->output_file) &&
           check_not_read(training, arguments->page_file);
}

// ---- Checkpoints ----

// An order's fingerprint has fields, so that a resumed run can say what has changed.
enum {
    BATCH_BITS = 20,
    HANDLING_BITS = 12,
    DATA_SHIFT = BATCH_BITS + HANDLING_BITS,
};

static uint64_t low_bits(uint64_t value, int count) {
    return value & ((UINT64_C(1) << count) - 1);
}

static uint64_t hash_handling(const struct training *training) {
    const struct arguments *arguments = training->arguments;
    uint64_t hash = mix(arguments->is_given[KEY_NO_SHUFFLE], training->augmentation);
    hash = mix(mix(hash, arguments->image.bgr), arguments->image.resize);
    for (size_t index = 0; index < training->entry.input_count; index++) {
        const struct conversion *conversion = &training->data.sources[index].conversion;
        hash = mix_bytes(hash, conversion->means.values, sizeof(conversion->means.values));
        hash =
            mix_bytes(hash, conversion->deviations.values, sizeof(conversion->deviations.values));
    }
    return hash;
}

static tarsia_data_order first_order(const struct training *training) {
    const tarsia_train_options *options = tarsia_trainer_options(training->trainer);
    return (tarsia_data_order){
        .sample_count = training->trained.count,
        .fingerprint = training->data.fingerprint << DATA_SHIFT |
                       low_bits(hash_handling(training), HANDLING_BITS) << BATCH_BITS |
                       low_bits((uint64_t)options->batch_size, BATCH_BITS),
        .seed = training->arguments->train.numbers.seed,
    };
}

static struct phrase describe_changes(const tarsia_data_order *saved,
                                      const tarsia_data_order *now) {
    const uint64_t difference = saved->fingerprint ^ now->fingerprint;
    struct phrase changes = {""};
    if (saved->sample_count != now->sample_count) {
        phrase_append(&changes, "; the data set had %" PRIu64 " samples and now has %" PRIu64,
                      saved->sample_count, now->sample_count);
    } else if (difference >> DATA_SHIFT != 0) {
        phrase_append(&changes, "; the data set has other samples or targets");
    }
    if (low_bits(difference, BATCH_BITS) != 0) {
        phrase_append(&changes, "; the batch size was %" PRIu64 " and is now %" PRIu64,
                      low_bits(saved->fingerprint, BATCH_BITS),
                      low_bits(now->fingerprint, BATCH_BITS));
    }
    if (low_bits(difference >> BATCH_BITS, HANDLING_BITS) != 0) {
        phrase_append(&changes, "; the shuffling, augmentation or preprocessing differs");
    }
    if (saved->seed != now->seed) {
        phrase_append(&changes, "; the seed was %" PRIu64 " and is now %" PRIu64, saved->seed,
                      now->seed);
    }
    return changes;
}

// Going on with other data is allowed: the user may have taken out a bad sample, or added photos.
static bool take_order(struct training *training, const tarsia_data_order *saved) {
    const char *path = training->arguments->train.checkpoint;
    tarsia_data_order *order = &training->order;
    const bool keeps_position =
        saved->sample_count == order->sample_count && saved->position < order->sample_count;
    order->seed = training->arguments->is_given[KEY_SEED] ? order->seed : saved->seed;
    order->epoch = saved->epoch;
    order->position = keeps_position ? saved->position : 0;
    // A program that uses the library may have stored no order.
    const struct phrase changes =
        saved->sample_count == 0 ? (struct phrase){""} : describe_changes(saved, order);
    const bool is_complete = order->epoch >= (uint64_t)training->epochs;
    if (changes.text[0] != '\0' && is_complete && training->epochs > 0) {
        return FAIL("%s is from a different run, which has finished %" PRIu64
                    " epoch%s%s. Give more "
                    "--epochs to go on from it, or another --checkpoint to start again",
                    path, order->epoch, plural((size_t)order->epoch), changes.text);
    }
    if (changes.text[0] != '\0') {
        note("the run has changed since %s was saved, so it will not end as it would have%s", path,
             changes.text);
    }
    note("resumed from %s at step %" PRIu64 ", with %" PRIu64 " of %d epoch%s complete", path,
         tarsia_trainer_step_count(training->trainer), order->epoch, (int)training->epochs,
         plural((size_t)training->epochs));
    return true;
}

bool resume_training(struct training *training) {
    const char *path = training->arguments->train.checkpoint;
    training->order = first_order(training);
    if (path == NULL || (access(path, F_OK) != 0 && errno == ENOENT)) {
        return true;
    }
    tarsia_data_order saved = {0};
    tarsia_error error;
    return succeeded(tarsia_trainer_restore_file(training->trainer, path, &saved, &error),
                     &error) &&
           take_order(training, &saved);
}

static bool write_checkpoint(FILE *stream, size_t index, const void *context) {
    (void)index;
    const struct training *training = context;
    tarsia_error error;
    return succeeded(
        tarsia_trainer_save(training->trainer, &training->order, write_to_stream, stream, &error),
        &error);
}

bool save_checkpoint(const struct training *training) {
    return rewrite_file(training->arguments->train.checkpoint, write_checkpoint, training);
}

// ---- The model ----

// Nothing, where the input takes the pixels as they are.
static tarsia_normalization normalization_of(const struct source *source) {
    const struct channel_values *means = &source->conversion.means;
    const struct channel_values *deviations = &source->conversion.deviations;
    tarsia_normalization result = {0};
    if (source->has_pixels && !source->conversion.is_stored_value) {
        result.count = means->count > deviations->count ? means->count : deviations->count;
    }
    for (size_t channel = 0; channel < result.count; channel++) {
        result.means[channel] = (float)means->values[channel % means->count];
        result.deviations[channel] = (float)deviations->values[channel % deviations->count];
    }
    return result;
}

// With no stream, it only finds out whether the model can be made.
static bool write_model(FILE *stream, size_t index, const void *context) {
    (void)index;
    const struct training *training = context;
    const struct arguments *arguments = training->arguments;
    const tarsia_export_options options = {
        .format = model_format_of(arguments->output_file),
        .labels = training->class_names,
        .label_count = training->class_count,
        .normalization = normalization_of(&training->data.sources[0]),
        .with_training_options = arguments->is_given[KEY_STORE_OPTIONS],
        .epochs = training->epochs,
    };
    tarsia_error error;
    return (tarsia_trainer_set_learning_rate(training->trainer, training->rate, &error) ==
                TARSIA_OK &&
            tarsia_trainer_export(training->trainer, &options, write_to_stream, stream, &error) ==
                TARSIA_OK) ||
           FAIL("cannot write %s: %s", arguments->output_file, error.message);
}

// An activation may hide such a value from the loss.
static bool check_finite(const tarsia_trainer *trainer) {
    for (size_t number = 0; number < tarsia_trainer_parameter_count(trainer); number++) {
        const tarsia_parameter *parameter = tarsia_trainer_parameter(trainer, number);
        const float *values = tarsia_trainer_values(trainer, number);
        const size_t count = tarsia_shape_elements(&parameter->shape);
        for (size_t index = 0; index < count; index++) {
            if (!isfinite(values[index])) {
                return FAIL("expected finite values in '%s' after training, found %g; lower the "
                            "learning rate",
                            printable(parameter->name).text, fabs((double)values[index]));
            }
        }
    }
    return true;
}

// ---- Gradients ----

static bool write_gradient(FILE *stream, size_t index, const void *context) {
    const tarsia_trainer *trainer = context;
    const tarsia_tensor tensor = {.type = TARSIA_FLOAT32,
                                  .shape = tarsia_trainer_parameter(trainer, index)->shape};
    npy_write(stream, &tensor, tarsia_trainer_gradient(trainer, index));
    return true;
}

static bool write_gradients(const struct training *training, bool is_trial) {
    const char *folder = training->arguments->train.gradient_folder;
    if (folder == NULL) {
        return true;
    }
    const size_t count = tarsia_trainer_parameter_count(training->trainer);
    char **paths = allocate(count, sizeof(*paths));
    bool done = make_folder(folder);
    for (size_t index = 0; index < count; index++) {
        struct phrase name = {""};
        phrase_append(&name, "%zu.npy", index);
        paths[index] = join_path(folder, name.text);
        done = done && (!is_trial ||
                        (check_not_read(training, paths[index]) && check_writable(paths[index])));
    }
    done = done && (is_trial || write_files((const char *const *)paths, count, write_gradient,
                                            training->trainer));
    for (size_t index = 0; index < count; index++) {
        free(paths[index]);
    }
    free(paths);
    return done;
}

bool try_training_outputs(const struct training *training) {
    const char *checkpoint = training->arguments->train.checkpoint;
    const char *model = training->arguments->output_file;
    return (checkpoint == NULL || check_writable(checkpoint)) &&
           (model == NULL || (check_writable(model) && write_model(NULL, 0, training))) &&
           write_gradients(training, true);
}

bool write_training_results(const struct training *training, bool has_gradients) {
    const char *model = training->arguments->output_file;
    return check_finite(training->trainer) &&
           (model == NULL || write_files(&model, 1, write_model, training)) &&
           (!has_gradients || write_gradients(training, false));
}
