// Opens a data set, and checks it before training starts.
#include "model/dataset.h"

#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/chance.h"
#include "common/elements.h"
#include "common/progress.h"

enum {
    // Enough to tell one data set from another, without reading one that exceeds memory.
    FINGERPRINTED_SAMPLES = 64
};

// ---- Opening ----

static bool open_arrays(struct dataset *data, const char *const *paths, const char *targets) {
    for (size_t index = 0; index < data->entry->input_count; index++) {
        if (!sample_file_open(paths[index], &data->sources[index].file)) {
            return false;
        }
    }
    if (targets != NULL && !sample_file_open(targets, &data->targets)) {
        return false;
    }
    const struct sample_file *leader = targets != NULL ? &data->targets : &data->sources[0].file;
    data->count = leader->count;
    for (size_t index = 0; index < data->entry->input_count; index++) {
        const size_t count = data->sources[index].file.count;
        if (count != data->count) {
            return FAIL(
                "sample %zu: expected it in both files, found %zu sample%s in %s and %zu in %s",
                count < data->count ? count : data->count, count, plural(count), paths[index],
                data->count, leader->path);
        }
    }
    return true;
}

static bool open_folder(struct dataset *data, const char *path, bool needs_targets) {
    data->is_folder = true;
    const bool done = photos_list(path, needs_targets, &data->photos);
    data->count = data->photos.count;
    return done;
}

static bool open_any(const struct entry *entry, const struct data_arguments *paths,
                     bool needs_targets, struct dataset *data) {
    *data = (struct dataset){.entry = entry,
                             .sources = allocate(entry->input_count, sizeof(struct source))};
    if (paths->inputs.count != entry->input_count) {
        return entry_refuse_count(entry, paths->inputs.count);
    }
    const char **inputs = allocate(entry->input_count, sizeof(*inputs));
    bool done = entry_assign_files(entry, paths->inputs.texts, paths->inputs.count, inputs);
    if (done && entry->input_count == 1 && paths->targets == NULL && is_folder(inputs[0])) {
        done = open_folder(data, inputs[0], needs_targets);
    } else if (done) {
        done = open_arrays(data, inputs, paths->targets) &&
               (paths->targets != NULL || !needs_targets ||
                FAIL("expected targets for the samples in %s, found none", inputs[0]));
    }
    free(inputs);
    return done;
}

bool dataset_open(const struct entry *entry, const struct data_arguments *paths,
                  struct dataset *data) {
    return open_any(entry, paths, true, data);
}

bool dataset_open_samples(const struct entry *entry, const struct data_arguments *paths,
                          struct dataset *data) {
    return open_any(entry, paths, false, data);
}

void dataset_close(struct dataset *data) {
    for (size_t index = 0; data->sources != NULL && index < data->entry->input_count; index++) {
        sample_file_close(&data->sources[index].file);
    }
    free(data->sources);
    sample_file_close(&data->targets);
    photos_release(&data->photos);
    shelf_release(data->shelf);
    free(data->copies);
}

bool dataset_reads(const struct dataset *data, const char *path) {
    bool is_read = data->targets.path != NULL && is_same_file(data->targets.path, path);
    for (size_t index = 0;
         data->sources != NULL && !data->is_folder && index < data->entry->input_count; index++) {
        is_read = is_read || is_same_file(data->sources[index].file.path, path);
    }
    for (size_t index = 0; index < data->photos.count; index++) {
        is_read = is_read || is_same_file(data->photos.photos[index].path, path);
    }
    return is_read;
}

bool dataset_shape_input(const struct dataset *data, struct entry *entry, size_t index,
                         bool may_be_batch) {
    const tarsia_tensor *input = entry_input(entry, index);
    const uint32_t open_axes = may_be_batch ? input->dynamic_axes : input->dynamic_axes >> 1;
    if (open_axes == 0 || entry_has_shape(entry, index)) {
        return true;
    }
    if (data->is_folder) {
        return input->dynamic_axes >> 1 == 0 ||
               FAIL(
                   "expected --shape with the size that images are to have, since input '%s' is %s",
                   input->name, shape_phrase(&input->shape, input->dynamic_axes).text);
    }
    const tarsia_shape *sample = &data->sources[index].file.sample.shape;
    tarsia_shape shape = input->shape;
    const int32_t first = may_be_batch && sample->rank == shape.rank ? 0 : 1;
    for (int32_t axis = first; axis < shape.rank && axis - first < sample->rank; axis++) {
        if (is_dynamic(input->dynamic_axes, axis)) {
            shape.dimensions[axis] = sample->dimensions[axis - first];
        }
    }
    entry_set_shape(entry, index, &shape);
    return true;
}

// ---- Arrays ----

static bool holds_pixels(const struct dataset *data, const struct source *source) {
    const struct image_options *options = &data->entry->arguments->image;
    const tarsia_tensor *input = &source->input;
    const bool is_asked = options->means.count > 0 || options->deviations.count > 0;
    const bool takes_reals = is_float_type(input->type) || input->quantization.count > 0;
    return source->file.sample.type == TARSIA_UINT8 && takes_reals &&
           (input->type != TARSIA_UINT8 || is_asked);
}

static bool bind_source(struct dataset *data, size_t index) {
    struct source *source = &data->sources[index];
    const tarsia_tensor *input = &source->input;
    const tarsia_shape *found = &source->file.sample.shape;
    const char *path = source->file.path;
    source->has_pixels = holds_pixels(data, source);
    // As in `tarsia run`, a flat input takes an image of just its size.
    const bool is_flattened = source->has_pixels && without_unit_axes(&input->shape).rank == 1 &&
                              tarsia_shape_elements(found) == tarsia_shape_elements(&input->shape);
    if (!is_flattened && !have_same_long_axes(found, &input->shape)) {
        return FAIL(
            "%s: sample 0, like all %zu, has the wrong shape for input '%s': expected %s, found %s",
            path, data->count, input->name, shape_phrase(&input->shape, 0).text,
            shape_phrase(found, 0).text);
    }
    if (!source->has_pixels) {
        return true;
    }
    const struct image_input pixels = {path, NULL, &data->entry->arguments->image,
                                       entry_normalization(data->entry, index)};
    if (!choose_conversion(&pixels, input, &source->conversion)) {
        return false;
    }
    note("%s: its bytes are pixels, %s", path, conversion_phrase(&source->conversion, input).text);
    return true;
}

static bool bind_targets(struct dataset *data) {
    const tarsia_shape *output = &tarsia_trainer_prediction(data->trainer)->shape;
    const tarsia_shape *found = &data->targets.sample.shape;
    tarsia_shape numbers = *output;
    numbers.rank -= numbers.rank > 0;
    const bool takes_numbers = tarsia_trainer_target(data->trainer)->type == TARSIA_INT32;
    data->has_class_numbers = data->classes > 1 && have_same_long_axes(found, &numbers);
    if (data->has_class_numbers || (!takes_numbers && have_same_long_axes(found, output))) {
        return true;
    }
    struct phrase expected = shape_phrase(takes_numbers ? &numbers : output, 0);
    if (data->classes > 1) {
        expected = (struct phrase){""};
        phrase_append(&expected, "the output's %s, or class numbers (%s)",
                      shape_phrase(output, 0).text, shape_phrase(&numbers, 0).text);
    }
    return FAIL(
        "%s: sample 0, like all %zu, has the wrong shape for a target: expected %s, found %s",
        data->targets.path, data->count, expected.text, shape_phrase(found, 0).text);
}

static bool check_classes(struct dataset *data) {
    int32_t *classes = allocate(data->positions, sizeof(*classes));
    bool done = true;
    for (size_t number = 0; done && number < data->count; number++) {
        done = read_classes(data, number, classes);
        data->fingerprint =
            mix_bytes(data->fingerprint, classes, data->positions * sizeof(*classes));
    }
    free(classes);
    return done;
}

static bool add_to_fingerprint(struct dataset *data, const struct sample_file *file) {
    const size_t stride = (file->count + FINGERPRINTED_SAMPLES - 1) / FINGERPRINTED_SAMPLES;
    for (size_t number = 0; number < file->count; number += stride) {
        if (!sample_file_read(file, number)) {
            return false;
        }
        data->fingerprint =
            mix_bytes(data->fingerprint, file->values, tarsia_tensor_bytes(&file->sample));
    }
    return true;
}

static bool bind_arrays(struct dataset *data) {
    for (size_t index = 0; index < data->entry->input_count; index++) {
        if (!bind_source(data, index) || !add_to_fingerprint(data, &data->sources[index].file)) {
            return false;
        }
    }
    return bind_targets(data) &&
           (data->has_class_numbers ? check_classes(data)
                                    : add_to_fingerprint(data, &data->targets));
}

// ---- Folders ----

static bool bind_first_photo(struct dataset *data) {
    struct source *source = &data->sources[0];
    const struct photo *photo = &data->photos.photos[0];
    const size_t note_count = count_notes();
    struct image image;
    const struct image_input input = {photo->path, &image, &data->entry->arguments->image,
                                      data->stated};
    const bool done = photo_decode(photo, &image) &&
                      choose_conversion(&input, &source->input, &source->conversion);
    free(image.pixels);
    forget_notes_after(note_count);
    source->has_pixels = true;
    return done;
}

// Every image is tried, and the first stands for all in the notes.
static bool bind_folder(struct dataset *data) {
    data->has_class_numbers = true;
    data->fingerprint = data->photos.fingerprint;
    data->stated = entry_normalization(data->entry, 0);
    if (!bind_first_photo(data) || !check_classes(data)) {
        return false;
    }
    void *input = allocate(tarsia_tensor_bytes(&data->sources[0].input), 1);
    struct progress progress = progress_make();
    size_t note_count = 0;
    bool done = true;
    for (size_t number = 0; done && number < data->count; number++) {
        progress_show(&progress, "checking images", (double)number / (double)data->count, "");
        done = read_photo(data, number, (struct variation){0}, input);
        note_count = number == 0 ? count_notes() : note_count;
        forget_notes_after(note_count);
    }
    clear_status_line();
    free(input);
    data->shelf = shelf_make(data->count);
    data->copies = allocate(data->count, sizeof(*data->copies));
    return done;
}

bool dataset_bind(struct dataset *data, const tarsia_trainer *trainer) {
    const tarsia_shape *output = &tarsia_trainer_prediction(trainer)->shape;
    data->trainer = trainer;
    data->classes = output->rank == 0 ? 1 : (size_t)output->dimensions[output->rank - 1];
    data->positions = tarsia_shape_elements(output) / data->classes;
    for (size_t index = 0; index < data->entry->input_count; index++) {
        data->sources[index].input = *tarsia_trainer_input(trainer, index);
    }
    return data->is_folder ? bind_folder(data) : bind_arrays(data);
}

bool dataset_bind_samples(struct dataset *data) {
    if (data->is_folder) {
        data->stated = entry_normalization(data->entry, 0);
        void *input = allocate(tarsia_tensor_bytes(&data->sources[0].input), 1);
        // For its notes, which stand for all.
        const bool done = read_photo(data, 0, (struct variation){0}, input);
        free(input);
        return done;
    }
    bool done = true;
    for (size_t index = 0; done && index < data->entry->input_count; index++) {
        done = bind_source(data, index);
    }
    return done;
}
