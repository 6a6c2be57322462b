// Brings a model, its data and their classes together in a trainer.
#include "commands/train/training.h"

#include <math.h>
#include <stdlib.h>

#include "common/allocation.h"
#include "common/chance.h"
#include "common/elements.h"
#include "data/archive.h"

// Of 100 photos, that leaves enough to learn from, and enough to notice a failure.
static const float folder_validation_share = 0.2F;

// ---- Shapes ----

static bool open_data(struct training *training) {
    const struct train_arguments *train = &training->arguments->train;
    if (train->data.inputs.count == 0) {
        return true;
    }
    bool done = dataset_open(&training->entry, &train->data, &training->data);
    for (size_t index = 0; done && index < training->entry.input_count; index++) {
        done = dataset_shape_input(&training->data, &training->entry, index, false);
    }
    return done && (train->validation.inputs.count == 0 ||
                    dataset_open(&training->entry, &train->validation, &training->validation_data));
}

// ---- Classes ----

static bool read_labels(struct training *training) {
    const bool done = labels_read(training->arguments->labels, &training->labels);
    training->class_names = training->labels.names;
    training->class_count = training->labels.count;
    return done;
}

// A model that already knows the folders' classes keeps its numbers for them.
static void try_own_labels(struct training *training, const struct trained_output *output) {
    const struct entry *entry = &training->entry;
    struct labels *labels = &training->labels;
    struct photos *photos = &training->data.photos;
    struct contents file = {0};
    tarsia_tensor_info info;
    if (output->elements == photos->folder_count &&
        tarsia_model_describe_output(entry->model, entry->subgraph, output->index, &info, NULL) ==
            TARSIA_OK &&
        info.label_file[0] != '\0' && archive_read(entry->model, info.label_file, &file) &&
        labels_parse(&file, labels) == NULL && labels->count == photos->folder_count &&
        photos_number_by(photos, labels->names, labels->count) == NULL) {
        training->class_names = labels->names;
    }
    free(file.bytes);
}

static bool number_folders(const struct training *training, struct dataset *data) {
    if (!data->is_folder) {
        return true;
    }
    if (training->class_names == NULL) {
        return FAIL("%s: expected --labels to tell the numbers of its classes, found none",
                    data->photos.path);
    }
    const char *labels = training->arguments->labels;
    const char *unknown =
        photos_number_by(&data->photos, training->class_names, training->class_count);
    return unknown == NULL ||
           FAIL("%s: expected only classes that are in %s, found '%s'", data->photos.path,
                labels != NULL ? labels : training->data.photos.path, unknown);
}

static bool name_classes(struct training *training, const struct trained_output *output) {
    const struct arguments *arguments = training->arguments;
    const struct photos *photos = &training->data.photos;
    if (arguments->labels != NULL && !read_labels(training)) {
        return false;
    }
    if (arguments->labels == NULL && training->data.is_folder) {
        training->class_names = (const char *const *)photos->folders;
        training->class_count = photos->folder_count;
        try_own_labels(training, output);
    }
    const char *source = arguments->labels != NULL ? arguments->labels : photos->path;
    if (training->data.is_folder && training->class_count < 2) {
        return FAIL("%s: expected at least 2 classes, found only '%s'", source,
                    training->class_names[0]);
    }
    const int32_t classes = arguments->train.numbers.classes;
    if (training->class_names != NULL && classes != 0 && (size_t)classes != training->class_count) {
        return FAIL("%s: expected %d classes, as --classes says, found %zu", source, (int)classes,
                    training->class_count);
    }
    return number_folders(training, &training->data) &&
           number_folders(training, &training->validation_data);
}

static bool check_label_count(const struct training *training) {
    const tarsia_shape *shape = &tarsia_trainer_prediction(training->trainer)->shape;
    const size_t classes = shape->rank == 0 ? 1 : (size_t)shape->dimensions[shape->rank - 1];
    if (training->validation_data.is_folder && tarsia_shape_elements(shape) != classes) {
        return FAIL("%s: expected an output of one class for each image, found %s",
                    training->validation_data.photos.path, shape_phrase(shape, 0).text);
    }
    return training->class_names == NULL || training->class_count == classes ||
           FAIL("%s: expected %zu labels, one for each class of the output, found %zu",
                training->labels.path, classes, training->class_count);
}

// ---- The split ----

static struct subset whole_subset(const struct dataset *data) {
    const struct subset subset = {data, allocate(data->count, sizeof(size_t)), data->count};
    for (size_t number = 0; number < data->count; number++) {
        subset.numbers[number] = number;
    }
    return subset;
}

// Marks the share of each group, but never all of one, as -1. The choice does not depend on --seed,
// so that runs can be compared.
static void mark_held_out(const struct dataset *data, int32_t *groups, double share) {
    size_t *quotas = allocate(data->classes, sizeof(*quotas));
    for (size_t number = 0; number < data->count; number++) {
        quotas[groups[number]]++;
    }
    for (size_t group = 0; group < data->classes; group++) {
        const double size = (double)quotas[group];
        quotas[group] = (size_t)fmin(round(size * share), fmax(size - 1, 0));
    }
    const struct subset all = whole_subset(data);
    shuffle(all.numbers, all.count, 0);
    for (size_t place = 0; place < all.count; place++) {
        int32_t *group = &groups[all.numbers[place]];
        if (quotas[*group] > 0) {
            quotas[*group]--;
            *group = -1;
        }
    }
    free(all.numbers);
    free(quotas);
}

static bool split(struct training *training, double share) {
    const struct dataset *data = &training->data;
    int32_t *groups = allocate(data->count, sizeof(*groups));
    bool done = true;
    for (size_t number = 0; data->has_class_numbers && data->positions == 1 && number < data->count;
         number++) {
        done = done && read_classes(data, number, &groups[number]);
    }
    mark_held_out(data, groups, share);
    training->trained = (struct subset){data, allocate(data->count, sizeof(size_t)), 0};
    training->held_out = (struct subset){data, allocate(data->count, sizeof(size_t)), 0};
    for (size_t number = 0; number < data->count; number++) {
        struct subset *subset = groups[number] < 0 ? &training->held_out : &training->trained;
        subset->numbers[subset->count++] = number;
    }
    free(groups);
    if (training->held_out.count == 0) {
        note("there are too few samples to hold any out for validation");
    }
    return done;
}

static bool divide_samples(struct training *training) {
    const struct arguments *arguments = training->arguments;
    const bool has_default = training->data.is_folder &&
                             !arguments->is_given[KEY_VALIDATION_SPLIT] &&
                             !arguments->is_given[KEY_VALIDATION_DATA];
    const float share = has_default ? folder_validation_share : arguments->train.validation_split;
    if (share > 0) {
        return split(training, share);
    }
    training->trained = whole_subset(&training->data);
    training->held_out = whole_subset(&training->validation_data);
    return true;
}

// ---- The whole ----

static bool choose_augmentation(struct training *training) {
    const struct arguments *arguments = training->arguments;
    const struct dataset *data = &training->data;
    const bool can_crop = takes_any_image_size(&data->sources[0].input.shape);
    training->augmentation = (enum augmentation)arguments->train.augmentation;
    if (!arguments->is_given[KEY_AUGMENT] && data->is_folder) {
        training->augmentation = can_crop ? AUGMENT_FLIP_CROP : AUGMENT_FLIP;
    }
    if (training->augmentation != AUGMENT_NONE && !data->is_folder) {
        return FAIL("--augment is for a folder of images, which %s is not",
                    data->sources[0].file.path);
    }
    return can_crop || (training->augmentation & AUGMENT_CROP) == 0 ||
           FAIL("--augment: images cannot be cropped for the flat input '%s'",
                data->sources[0].input.name);
}

static void note_image_options(const struct training *training) {
    const bool *is_given = training->arguments->is_given;
    const bool is_arranged =
        is_given[KEY_BGR] || training->arguments->image.resize != RESIZE_STRETCH;
    bool has_pixels = false;
    for (size_t index = 0; index < training->entry.input_count; index++) {
        has_pixels |= training->data.sources[index].has_pixels;
    }
    if (!has_pixels && (is_given[KEY_MEAN] || is_given[KEY_STD])) {
        note("--mean and --std apply only to images and bytes, and were not used");
    }
    if (is_arranged) {
        note("--bgr and --resize %s",
             training->data.is_folder
                 ? "have no place in a model's metadata, so give them to `tarsia run` too"
                 : "apply only to folders of images, and were not used");
    }
}

static bool bind_data(struct training *training) {
    if (!dataset_bind(&training->data, training->trainer)) {
        return false;
    }
    note_image_options(training);
    if (training->arguments->is_given[KEY_TRAIN_ALL] &&
        tarsia_trainer_parameter(training->trainer, 0)->is_fresh) {
        note("--train-all found no float parameters but the head's; quantised layers stay frozen");
    }
    return choose_augmentation(training) &&
           (training->validation_data.count == 0 ||
            dataset_bind(&training->validation_data, training->trainer)) &&
           divide_samples(training);
}

bool training_open(const struct arguments *arguments, bool plan_only, struct training *training) {
    *training = (struct training){.arguments = arguments};
    struct trained_output output;
    tarsia_train_options options;
    if (!entry_open(arguments, &training->entry) || !open_data(training) ||
        !check_training_outputs(training) || !find_trained_output(&training->entry, &output) ||
        !name_classes(training, &output) || !choose_train_options(training, &output, &options)) {
        return false;
    }
    options.plan_only = plan_only;
    tarsia_error error;
    return succeeded(
               tarsia_trainer_create(training->entry.model, &options, &training->trainer, &error),
               &error) &&
           check_label_count(training) && (plan_only || bind_data(training));
}

void training_close(struct training *training) {
    tarsia_trainer_destroy(training->trainer);
    free(training->trained.numbers);
    free(training->held_out.numbers);
    labels_release(&training->labels);
    dataset_close(&training->data);
    dataset_close(&training->validation_data);
    entry_close(&training->entry);
}
