#include "commands/run/frames.h"

#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/elements.h"
#include "data/arrays.h"

enum {
    // That of a transform of 64 samples, which is the shortest in use for sound.
    FEWEST_BINS = 33
};

// ---- Shapes ----

// Whether `shape`, from axis `first` on, ends as `other` does from axis `other_first` on.
static bool ends_alike(const tarsia_shape *shape, int32_t first, const tarsia_shape *other,
                       int32_t other_first) {
    const int32_t count = shape->rank - first;
    return count >= 0 && count == other->rank - other_first &&
           memcmp(shape->dimensions + first, other->dimensions + other_first,
                  (size_t)count * sizeof(int32_t)) == 0;
}

bool holds_frames(const struct input *input, const tarsia_tensor *tensor) {
    if (input->kind == INPUT_RAW) {
        return input->file.size != tarsia_tensor_bytes(tensor);
    }
    if (input->kind == INPUT_ARRAY) {
        const tarsia_shape shape = array_shape_for(&input->array.shape, tensor);
        return !ends_alike(&shape, 0, &tensor->shape, 0);
    }
    return input->kind == INPUT_SOUND;
}

bool frames_take_shape(struct entry *entry, size_t index, const struct input *input) {
    const tarsia_tensor *tensor = entry_input(entry, index);
    if (tensor->dynamic_axes == 0 || entry_has_shape(entry, index)) {
        return true;
    }
    if (input->kind == INPUT_IMAGE) {
        return input_take_shape(entry, index, input);
    }
    tarsia_shape shape = tensor->shape;
    const tarsia_shape *array = &input->array.shape;
    // Axes line up at the end. The first of the array counts frames, so it sizes nothing.
    for (int32_t axis = 0; input->kind == INPUT_ARRAY && axis < shape.rank; axis++) {
        const int32_t from = array->rank - shape.rank + axis;
        if (is_dynamic(tensor->dynamic_axes, axis) && from > 0) {
            shape.dimensions[axis] = array->dimensions[from];
        }
    }
    const bool is_sized = input->kind == INPUT_ARRAY && array->rank > 1;
    if (!is_sized && tarsia_shape_elements(&shape) == 1 && entry->arguments->hop != 1 &&
        is_dynamic(tensor->dynamic_axes, shape.rank - 1)) {
        return FAIL("%s: expected the length of a frame for input '%s', %s, found none; give it as "
                    "in --shape %s=%s512",
                    input->file.path, tensor->name,
                    shape_phrase(&tensor->shape, tensor->dynamic_axes).text, tensor->name,
                    shape.rank > 1 ? "1x" : "");
    }
    entry_set_shape(entry, index, &shape);
    return true;
}

// ---- Opening ----

// An array is a stack of frames, or one long frame whose first long axis is time.
static bool open_array(const struct npy_array *array, int32_t hop, struct frames *frames) {
    const tarsia_tensor *tensor = frames->tensor;
    const tarsia_shape frame = without_unit_axes(&tensor->shape);
    const tarsia_shape whole = without_unit_axes(&array->shape);
    const bool is_stack = ends_alike(&whole, 1, &frame, 0);
    const bool is_series = frame.rank == 0 ? whole.rank == 0 : ends_alike(&whole, 1, &frame, 1);
    // A pipe's bytes go to the input as they come.
    const bool has_type =
        frames->pipe == NULL ? array_type_suits(array->type, tensor) : array->type == tensor->type;
    if (!has_type || (!is_stack && !is_series)) {
        return FAIL("%s: wrong %s for input '%s': expected frames of %s, stacked or end to end, "
                    "found %s %s",
                    frames->path, has_type ? "shape" : "type", tensor->name,
                    tensor_phrase(tensor).text, tarsia_type_name(array->type),
                    shape_phrase(&array->shape, 0).text);
    }
    if (is_stack && frame.rank > 0) {
        frames->hop_bytes = frames->frame_bytes;
        if (hop != 0) {
            note("%s: --hop does not apply to frames that are already cut", frames->path);
        }
    }
    if (frames->pipe != NULL) {
        return true;
    }
    frames->size = tarsia_shape_elements(&array->shape) * tarsia_type_bytes(tensor->type);
    frames->bytes = allocate(frames->size, 1);
    return array_copy(frames->path, array, tensor, frames->bytes);
}

// A flat input has a waveform's shape whatever it wants, but may give itself away.
static bool check_waveform(const struct sound_input *sound, const tarsia_tensor *tensor) {
    const size_t length = tarsia_shape_elements(&tensor->shape);
    const bool is_spectrum = length >= FEWEST_BINS && ((length - 1) & (length - 2)) == 0;
    unsigned char stored[sizeof(double[2])];
    element_store(tensor->type, stored, 0, element_quantize(tensor, 0, -1));
    const bool has_no_sign =
        tensor->quantization.count == 1 && element_real(tensor, stored, 0) >= 0;
    return sound->rate != 0 || (!is_spectrum && !has_no_sign) ||
           FAIL("%s: input '%s', %s, expected features, found a sound: it %s. Give a .npy file of "
                "features, or --sample-rate if it does take a waveform",
                sound->sound->path, tensor->name, tensor_phrase(tensor).text,
                is_spectrum ? "has the length of a spectrum" : "holds no negative values");
}

static bool open_sound(const struct sound_input *sound, struct frames *frames) {
    const tarsia_tensor *tensor = frames->tensor;
    if (!sound_input_check(sound, tensor) || !check_waveform(sound, tensor)) {
        return false;
    }
    const int32_t rate = sound->rate != 0 ? sound->rate : sound->sound->rate;
    const size_t hop = frames->hop_bytes / tarsia_type_bytes(tensor->type);
    frames->is_sound = true;
    frames->seconds_apart = (double)hop / rate;
    if (frames->pipe != NULL) {
        return rate == sound->sound->rate ||
               FAIL("%s: expected %d Hz, found %d Hz; only a file is resampled", frames->path,
                    (int)rate, (int)sound->sound->rate);
    }
    tarsia_tensor clip = *tensor;
    clip.shape = (tarsia_shape){1, {1}};
    clip.dynamic_axes = 1;
    clip.quantization.count = clip.quantization.count > 0;
    if (!sound_input_shape(sound, &clip, &clip.shape)) {
        return false;
    }
    frames->size = tarsia_tensor_bytes(&clip);
    frames->bytes = allocate(frames->size, 1);
    return sound_input_fill(sound, &clip, frames->bytes);
}

bool frames_open(const struct entry *entry, size_t index, const struct input *input,
                 const tarsia_tensor *tensor, struct frames *frames) {
    const tarsia_shape shape = without_unit_axes(&tensor->shape);
    const int32_t rows = shape.rank == 0 ? 1 : shape.dimensions[0];
    const int32_t hop = entry->arguments->hop;
    frames->path = input->file.path;
    frames->tensor = tensor;
    frames->frame_bytes = tarsia_tensor_bytes(tensor);
    if (frames->frame_bytes == 0) {
        return FAIL("input '%s': expected a frame with elements, found %s", tensor->name,
                    tensor_phrase(tensor).text);
    }
    if (hop > rows) {
        return FAIL("--hop: expected at most %d, the length of a frame of input '%s', found %d",
                    (int)rows, tensor->name, (int)hop);
    }
    frames->hop_bytes = frames->frame_bytes / (size_t)rows * (size_t)(hop == 0 ? rows : hop);
    frames->frame = allocate(frames->frame_bytes + 1, 1);
    if (input->kind == INPUT_ARRAY) {
        return open_array(&input->array, hop, frames);
    }
    if (input->kind == INPUT_SOUND) {
        const struct sound_input sound = sound_input_of(entry, index, input);
        return open_sound(&sound, frames);
    }
    if (frames->pipe != NULL) {
        return true;
    }
    frames->size = input->file.size;
    frames->bytes = memcpy(allocate(frames->size, 1), input->file.bytes, frames->size);
    return check_downloaded(&input->file);
}

void frames_close(struct frames *frames) {
    free(frames->bytes);
    free(frames->frame);
}

// ---- Reading ----

// Fills the frame from byte `start` on, as far as there is data, and gives where that ends.
static size_t take_bytes(struct frames *frames, size_t start) {
    const size_t wanted = frames->frame_bytes - start;
    if (frames->pipe == NULL) {
        const size_t left = frames->size - frames->position;
        const size_t count = wanted < left ? wanted : left;
        memcpy(frames->frame + start, frames->bytes + frames->position, count);
        frames->position += count;
        return start + count;
    }
    if (!frames->is_sound) {
        return start + pipe_read(frames->pipe, frames->frame + start, wanted);
    }
    const size_t width = tarsia_type_bytes(frames->tensor->type);
    double sample = 0;
    size_t end = start;
    for (; end < frames->frame_bytes && pipe_read_sample(frames->pipe, &sample); end += width) {
        store_sample(frames->tensor, frames->frame, end / width, sample);
    }
    return end;
}

// The first frame is all that can be seen of raw data that is piped from a failed download.
static bool check_pipe(const struct frames *frames, size_t size) {
    const bool starts_raw = frames->count == 0 && !frames->is_sound && !frames->pipe->is_array;
    return pipe_check() &&
           (!starts_raw || check_downloaded(&(struct contents){frames->path, frames->frame, size}));
}

bool frames_next(struct frames *frames) {
    const size_t start = frames->count == 0 ? 0 : frames->frame_bytes - frames->hop_bytes;
    memmove(frames->frame, frames->frame + frames->hop_bytes, start);
    const size_t end = take_bytes(frames, start);
    if (frames->pipe != NULL && !check_pipe(frames, end)) {
        return false;
    }
    const size_t width = tarsia_type_bytes(frames->tensor->type);
    frames->has_ended = frames->is_sound ? end == start : end < frames->frame_bytes;
    if (frames->has_ended && frames->count == 0) {
        return FAIL("%s: expected a frame for input '%s', %s of %zu bytes, found %zu bytes",
                    frames->path, frames->tensor->name, tensor_phrase(frames->tensor).text,
                    frames->frame_bytes, end);
    }
    if (frames->has_ended && end > start) {
        note("%s: the last %zu bytes are less than a frame, and were not used", frames->path,
             end - start);
    } else if (!frames->has_ended && end < frames->frame_bytes) {
        note("%s: the last frame is padded with silence", frames->path);
        for (size_t index = end / width; index < frames->frame_bytes / width; index++) {
            store_sample(frames->tensor, frames->frame, index, 0);
        }
    }
    frames->count += !frames->has_ended;
    return true;
}
