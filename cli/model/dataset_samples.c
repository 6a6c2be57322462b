// Reads samples into batches.
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/elements.h"
#include "model/dataset.h"

// ---- Samples ----

static void convert_pixels(const struct source *source, void *input) {
    const struct layout *layout = &source->conversion.layout;
    const uint8_t *pixels = source->file.values;
    for (size_t position = 0; position < layout->width * layout->height; position++) {
        for (size_t channel = 0; channel < layout->channels; channel++) {
            const struct pixel_value pixel = {position, channel,
                                              pixels[pixel_index(layout, position, channel)]};
            store_pixel(&source->conversion, &source->input, pixel, input);
        }
    }
}

// An activation may swallow a NaN, which would then reach the weights unseen by the loss.
static bool refuse_value(const struct sample_file *file, size_t number, double value) {
    return FAIL("%s: sample %zu: expected finite values, found %g, which would give a non-finite "
                "loss or range",
                file->path, number, isnan(value) ? fabs(value) : value);
}

static bool copy_floats(const struct sample_file *file, size_t number, float *values) {
    const size_t count = tarsia_shape_elements(&file->sample.shape);
    memcpy(values, file->values, count * sizeof(*values));
    for (size_t index = 0; index < count; index++) {
        if (!isfinite(values[index])) {
            return refuse_value(file, number, values[index]);
        }
    }
    return true;
}

// Floats for a quantised tensor are real values, and are clipped. Anything else must be kept.
static bool convert_values(const struct sample_file *file, size_t number,
                           const tarsia_tensor *tensor, void *values) {
    const tarsia_type type = file->sample.type;
    if (type == TARSIA_FLOAT32 && tensor->type == type) {
        return copy_floats(file, number, values);
    }
    if (!is_float_type(type) && tensor->type == type) {
        memcpy(values, file->values, tarsia_tensor_bytes(tensor));
        return true;
    }
    const bool quantizes = is_float_type(type) && tensor->quantization.count > 0;
    const tarsia_tensor stored = {.type = tensor->type};
    const size_t count = tarsia_shape_elements(&tensor->shape);
    for (size_t index = 0; index < count; index++) {
        const double value = element_real(&file->sample, file->values, index);
        if (!(fabs(value) <= FLT_MAX)) {
            return refuse_value(file, number, value);
        }
        element_store(tensor->type, values, index,
                      quantizes ? element_quantize(tensor, index, value) : value);
        if (!quantizes && !is_float_type(tensor->type) &&
            element_real(&stored, values, index) != value) {
            return FAIL("%s: sample %zu: expected values that %s can hold, found %.17g", file->path,
                        number, tarsia_type_name(tensor->type), value);
        }
    }
    return true;
}

static bool read_input(const struct source *source, size_t number, void *input) {
    if (!sample_file_read(&source->file, number)) {
        return false;
    }
    if (source->has_pixels) {
        convert_pixels(source, input);
        return true;
    }
    return convert_values(&source->file, number, &source->input, input);
}

bool read_sample(const struct dataset *data, size_t index, size_t number,
                 struct variation variation, void *input) {
    return data->is_folder ? read_photo(data, number, variation, input)
                           : read_input(&data->sources[index], number, input);
}

bool read_classes(const struct dataset *data, size_t number, int32_t *classes) {
    const struct sample_file *file = &data->targets;
    if (data->is_folder) {
        classes[0] = (int32_t)data->photos.classes[data->photos.photos[number].folder];
        return true;
    }
    if (!sample_file_read(file, number)) {
        return false;
    }
    for (size_t position = 0; position < data->positions; position++) {
        const double value = element_real(&file->sample, file->values, position);
        if (!(value >= 0 && value < (double)data->classes) || value != floor(value)) {
            return FAIL("%s: sample %zu: expected a class from 0 to %zu, found %.15g", file->path,
                        number, data->classes - 1, value);
        }
        classes[position] = (int32_t)value;
    }
    return true;
}

// A loss that takes no class numbers gets a 1 for the class and 0 for the others.
static bool read_target(const struct dataset *data, size_t number, int32_t *classes, void *target) {
    const tarsia_tensor *tensor = tarsia_trainer_target(data->trainer);
    if (!data->has_class_numbers) {
        return sample_file_read(&data->targets, number) &&
               convert_values(&data->targets, number, tensor, target);
    }
    if (tensor->type == TARSIA_INT32) {
        return read_classes(data, number, target);
    }
    const bool done = read_classes(data, number, classes);
    memset(target, 0, tarsia_tensor_bytes(tensor));
    for (size_t position = 0; done && position < data->positions; position++) {
        ((float *)target)[position * data->classes + (size_t)classes[position]] = 1;
    }
    return done;
}

// ---- Batches ----

struct batch batch_make(const struct dataset *data, size_t capacity, bool has_predictions) {
    struct batch batch = {
        .inputs = allocate(data->entry->input_count, sizeof(*batch.inputs)),
        .input_count = data->entry->input_count,
        .targets = allocate(capacity, tarsia_tensor_bytes(tarsia_trainer_target(data->trainer))),
        .classes = allocate(data->positions, sizeof(*batch.classes)),
    };
    for (size_t index = 0; index < batch.input_count; index++) {
        batch.inputs[index] = allocate(capacity, tarsia_tensor_bytes(&data->sources[index].input));
    }
    batch.view.inputs = (const void *const *)batch.inputs;
    batch.view.targets = batch.targets;
    if (has_predictions) {
        batch.view.predictions =
            allocate(capacity, data->positions * data->classes * sizeof(float));
    }
    return batch;
}

void batch_release(struct batch *batch) {
    for (size_t index = 0; index < batch->input_count; index++) {
        free(batch->inputs[index]);
    }
    free(batch->inputs);
    free(batch->targets);
    free(batch->classes);
    free(batch->view.predictions);
}

bool batch_fill(struct batch *batch, const struct dataset *data, const size_t *numbers,
                size_t count, struct variation variation) {
    const size_t target_bytes = tarsia_tensor_bytes(tarsia_trainer_target(data->trainer));
    const size_t note_count = count_notes();
    bool done = true;
    for (size_t place = 0; done && place < count; place++) {
        for (size_t index = 0; done && index < batch->input_count; index++) {
            const struct source *source = &data->sources[index];
            void *input = batch->inputs[index] + place * tarsia_tensor_bytes(&source->input);
            done = read_sample(data, index, numbers[place], variation, input);
        }
        done = done && read_target(data, numbers[place], batch->classes,
                                   batch->targets + place * target_bytes);
        forget_notes_after(note_count);
    }
    batch->view.count = count;
    batch->view.sample_numbers = numbers;
    return done;
}

static size_t best_class(const float *scores, size_t count) {
    size_t best = 0;
    for (size_t index = 1; index < count; index++) {
        best = scores[index] > scores[best] ? index : best;
    }
    return best;
}

double batch_count_right(const struct batch *batch, const struct dataset *data) {
    const bool are_numbers = tarsia_trainer_target(data->trainer)->type == TARSIA_INT32;
    const void *targets = batch->view.targets;
    size_t right = 0;
    for (size_t row = 0;
         batch->view.predictions != NULL && row < batch->view.count * data->positions; row++) {
        const size_t wanted =
            are_numbers ? (size_t)((const int32_t *)targets)[row]
                        : best_class((const float *)targets + row * data->classes, data->classes);
        right += best_class(batch->view.predictions + row * data->classes, data->classes) == wanted;
    }
    return (double)right / (double)data->positions;
}
