#include "model/inputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/allocation.h"
#include "common/elements.h"
#include "common/foreign.h"
#include "data/arrays.h"

// ---- Reading ----

static bool assign_paths(const struct entry *entry, struct input *inputs) {
    const struct arguments *arguments = entry->arguments;
    const char **paths = allocate(entry->input_count, sizeof(*paths));
    const bool done = entry_assign_files(entry, arguments->inputs, arguments->input_count, paths);
    for (size_t index = 0; index < entry->input_count; index++) {
        inputs[index].file.path = paths[index];
    }
    free(paths);
    return done;
}

// Raw data may start with any bytes, so it alone is recognised by its name.
static bool has_raw_extension(const char *path) {
    return has_extension(path, "bin") || has_extension(path, "raw");
}

static bool is_number(const char *text, double *number) {
    char *end = NULL;
    *number = strtod(text, &end);
    return end != text && *end == '\0' && isfinite(*number) && access(text, F_OK) != 0;
}

bool input_read_file(struct input *input) {
    const struct contents *file = &input->file;
    if (is_number(file->path, &input->number)) {
        input->kind = INPUT_NUMBER;
        return true;
    }
    if (!read_file(file->path, &input->file)) {
        return false;
    }
    if (has_raw_extension(file->path)) {
        input->kind = INPUT_RAW;
        return true;
    }
    if (starts_with(file, NPY_MAGIC)) {
        input->kind = INPUT_ARRAY;
        return npy_parse(file, &input->array);
    }
    if (is_image(file)) {
        input->kind = INPUT_IMAGE;
        return image_decode(file, &input->image);
    }
    if (is_sound(file)) {
        input->kind = INPUT_SOUND;
        return sound_decode(file, &input->sound);
    }
    return FAIL("%s: expected a .npy array, a JPEG, PNG or BMP image, a WAV sound, or raw data "
                "named .bin, found %s",
                file->path, name_foreign(file));
}

// Damaged metadata states no rate, which the input's note then says.
struct sound_input sound_input_of(const struct entry *entry, size_t index,
                                  const struct input *input) {
    tarsia_tensor_info info;
    if (tarsia_model_describe_input(entry->model, entry->subgraph, index, &info, NULL) !=
        TARSIA_OK) {
        info = (tarsia_tensor_info){0};
    }
    const int32_t given = entry->arguments->sample_rate;
    return (struct sound_input){&input->sound, given != 0 ? given : info.sample_rate,
                                info.sound_channels};
}

bool input_take_shape(struct entry *entry, size_t index, const struct input *input) {
    const tarsia_tensor *tensor = entry_input(entry, index);
    if (tensor->dynamic_axes == 0 || entry_has_shape(entry, index)) {
        return true;
    }
    const struct port_view *view = &entry->forms.inputs[index];
    tarsia_shape shape = view->original->shape;
    if (input->kind == INPUT_IMAGE) {
        image_input_shape(&input->image, view->original->dynamic_axes, &shape);
    } else if (input->kind == INPUT_SOUND) {
        const struct sound_input sound = sound_input_of(entry, index, input);
        if (!sound_input_shape(&sound, view->original, &shape)) {
            return false;
        }
    }
    shape = shape_in_form(&shape, view->form);
    if (input->kind == INPUT_ARRAY) {
        if (!array_check(input->file.path, &input->array, tensor, tensor->dynamic_axes)) {
            return false;
        }
        shape = array_shape_for(&input->array.shape, tensor);
    }
    entry_set_shape(entry, index, &shape);
    return true;
}

bool input_read(struct entry *entry, size_t index, struct input *input) {
    return input_read_file(input) && input_take_shape(entry, index, input);
}

bool inputs_read(struct entry *entry, struct input *inputs) {
    if (!assign_paths(entry, inputs)) {
        return false;
    }
    bool has_image = false;
    bool has_sound = false;
    for (size_t index = 0; index < entry->input_count; index++) {
        struct input *input = &inputs[index];
        if (input->file.path != NULL && !input_read(entry, index, input)) {
            return false;
        }
        has_image |= input->kind == INPUT_IMAGE;
        has_sound |= input->kind == INPUT_SOUND;
    }
    if (!has_sound && entry->arguments->sample_rate != 0) {
        note("--sample-rate applies only to sounds, and was not used");
    }
    const struct image_options *options = &entry->arguments->image;
    if (!has_image && (options->means.count > 0 || options->deviations.count > 0 || options->bgr ||
                       options->resize != RESIZE_STRETCH)) {
        note("--mean, --std, --bgr and --resize apply only to images, and were not used");
    }
    return true;
}

// ---- Filling ----

// Floats from -1 to 1, and any value of a small integer type. Wider integers are mostly indices or
// sizes, so they stay zero.
static void fill_seeded(const tarsia_tensor *tensor, uint64_t seed, void *data) {
    const bool is_float = is_float_type(tensor->type);
    if (!is_float && tarsia_type_bytes(tensor->type) > sizeof(int16_t)) {
        return;
    }
    const size_t count =
        is_float ? tarsia_shape_elements(&tensor->shape) : tarsia_tensor_bytes(tensor);
    uint64_t state = seed;
    for (size_t index = 0; index < count; index++) {
        // Knuth's 64-bit linear congruential generator, whose high bits are the good ones.
        state = state * 6364136223846793005U + 1442695040888963407U;
        if (is_float) {
            element_store(tensor->type, data, index, (double)state * 0x1p-63 - 1);
        } else {
            ((uint8_t *)data)[index] = (uint8_t)(state >> (tensor->type == TARSIA_BOOL ? 63 : 56));
        }
    }
}

static bool fill_number(const struct input *input, const tarsia_tensor *tensor, void *data) {
    const size_t count = tarsia_shape_elements(&tensor->shape);
    const bool is_real = is_float_type(tensor->type) || tensor->quantization.count > 0;
    for (size_t index = 0; index < count; index++) {
        const double stored = element_quantize(tensor, index, input->number);
        if (!element_store(tensor->type, data, index, stored) ||
            (!is_real && element_real(tensor, data, index) != input->number)) {
            return FAIL("input '%s': expected a number that its %s can hold, found %g",
                        tensor->name, tarsia_type_name(tensor->type), input->number);
        }
    }
    if (count > 1 && input->file.path != NULL) {
        note("input '%s': every element is %g", tensor->name, input->number);
    }
    return true;
}

bool check_downloaded(const struct contents *file) {
    const char *download = name_failed_download(file);
    return download == NULL || FAIL("%s: expected raw data, found %s", file->path, download);
}

static bool fill_raw(const struct contents *file, const tarsia_tensor *tensor, void *data) {
    const size_t bytes = tarsia_tensor_bytes(tensor);
    if (file->size != bytes) {
        return check_downloaded(file) &&
               FAIL("%s: wrong size for input '%s': expected %zu bytes for %s, found %zu",
                    file->path, tensor->name, bytes, tensor_phrase(tensor).text, file->size);
    }
    if (bytes > 0) {
        memcpy(data, file->bytes, bytes);
    }
    return true;
}

static bool fill_array(const struct input *input, const tarsia_tensor *tensor, void *data) {
    const char *path = input->file.path;
    if (input->array.shape.rank != tensor->shape.rank) {
        note("%s: taken as a batch of one", path);
    }
    return array_check(path, &input->array, tensor, 0) &&
           array_copy(path, &input->array, tensor, data);
}

static bool fill_media(const struct entry *entry, size_t index, const struct input *input,
                       const tarsia_tensor *tensor, void *data) {
    if (input->kind == INPUT_SOUND) {
        const struct sound_input sound = sound_input_of(entry, index, input);
        return sound_input_fill(&sound, tensor, data);
    }
    const struct image_input image = {input->file.path, &input->image, &entry->arguments->image,
                                      entry_normalization(entry, index)};
    return image_input_fill(&image, tensor, data);
}

// What is assumed about an image or a sound follows from the model's own input, whatever its form.
static bool fill_media_in_form(const struct entry *entry, size_t index, const struct input *input,
                               tarsia_session *session) {
    const tarsia_graph *graph = tarsia_program_graph(tarsia_session_program(session));
    const tarsia_tensor *original =
        tarsia_graph_tensor(graph, tarsia_graph_inputs(entry->graph).ids[index]);
    const tarsia_form form = entry->forms.inputs[index].form;
    void *data = tarsia_session_input_data(session, index);
    if (form.layout == TARSIA_LAYOUT_NHWC && !form.as_float) {
        return fill_media(entry, index, input, original, data);
    }
    void *source = allocate(tarsia_tensor_bytes(original), 1);
    const bool done = fill_media(entry, index, input, original, source);
    copy_in_form(original, source, form, data);
    free(source);
    return done;
}

bool input_fill(const struct entry *entry, size_t index, const struct input *input,
                tarsia_session *session) {
    const tarsia_tensor *tensor = tarsia_program_input(tarsia_session_program(session), index);
    void *data = tarsia_session_input_data(session, index);
    if (input->kind == INPUT_RAW) {
        return fill_raw(&input->file, tensor, data);
    }
    if (input->kind == INPUT_IMAGE || input->kind == INPUT_SOUND) {
        return fill_media_in_form(entry, index, input, session);
    }
    if (input->kind == INPUT_NUMBER) {
        return fill_number(input, tensor, data);
    }
    if (input->kind == INPUT_SEEDED) {
        fill_seeded(tensor, index + 1, data);
        return true;
    }
    return fill_array(input, tensor, data);
}

bool inputs_fill(const struct entry *entry, const struct input *inputs, tarsia_session *session) {
    for (size_t index = 0; index < entry->input_count; index++) {
        if (!input_fill(entry, index, &inputs[index], session)) {
            return false;
        }
    }
    return true;
}

void inputs_release(struct input *inputs, size_t count) {
    for (size_t index = 0; index < count; index++) {
        free(inputs[index].file.bytes);
        free(inputs[index].image.pixels);
        free(inputs[index].sound.samples);
    }
    free(inputs);
}
