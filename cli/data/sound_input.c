#include "data/sound_input.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/elements.h"
#include "common/text.h"

// What full scale is in 16-bit samples.
static const double pcm_scale = 32768;

static int32_t rate_of(const struct sound_input *input) {
    return input->rate != 0 ? input->rate : input->sound->rate;
}

// The clip's samples at the model's rate.
static double length_of(const struct sound_input *input) {
    return fmax(1, floor((double)input->sound->count * rate_of(input) / input->sound->rate));
}

// A scale of 1 leaves nothing between -1 and 1, so it too asks for the samples as stored.
static bool takes_pcm(const tarsia_tensor *tensor) {
    const tarsia_quantization *quantization = &tensor->quantization;
    return (tensor->type == TARSIA_INT16 || tensor->type == TARSIA_INT32) &&
           (quantization->count == 0 || quantization->scales[0] == 1);
}

// Time runs along the one fixed axis longer than 1, or else the last dynamic one.
static bool find_time_axis(const struct sound_input *input, const tarsia_tensor *tensor,
                           uint32_t dynamic_axes, int32_t *time_axis) {
    size_t long_axes = 0;
    *time_axis = -1;
    for (int32_t axis = 0; axis < tensor->shape.rank; axis++) {
        if (!is_dynamic(dynamic_axes, axis) && tensor->shape.dimensions[axis] > 1) {
            *time_axis = axis;
            long_axes++;
        } else if (is_dynamic(dynamic_axes, axis) && long_axes == 0) {
            *time_axis = axis;
        }
    }
    const bool is_real =
        is_float_type(tensor->type) || tensor->quantization.count > 0 || takes_pcm(tensor);
    const bool is_mono = long_axes <= 1 && input->channels <= 1;
    return (is_real && is_mono &&
            (*time_axis >= 0 || tarsia_shape_elements(&tensor->shape) == 1)) ||
           FAIL("%s: input '%s' expected %s %s, found a sound; a sound suits only an input of one "
                "mono waveform that is float, int16 or quantised, so give a .npy file%s",
                input->sound->path, tensor->name, tarsia_type_name(tensor->type),
                shape_phrase(&tensor->shape, dynamic_axes).text,
                long_axes > 1 ? " of the features, such as a spectrogram, that this one takes"
                              : "");
}

bool sound_input_shape(const struct sound_input *input, const tarsia_tensor *tensor,
                       tarsia_shape *shape) {
    int32_t time_axis = 0;
    if (!find_time_axis(input, tensor, tensor->dynamic_axes, &time_axis)) {
        return false;
    }
    const double length = length_of(input);
    if (is_dynamic(tensor->dynamic_axes, time_axis) && length > INT32_MAX) {
        return FAIL("%s: expected at most %d samples, found %.0f at %d Hz", input->sound->path,
                    INT32_MAX, length, (int)rate_of(input));
    }
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        if (is_dynamic(tensor->dynamic_axes, axis)) {
            shape->dimensions[axis] = axis == time_axis ? (int32_t)length : 1;
        }
    }
    return true;
}

static void note_conversion(const struct sound_input *input, const tarsia_tensor *tensor,
                            size_t clipped) {
    const struct sound *sound = input->sound;
    const size_t count = tarsia_shape_elements(&tensor->shape);
    struct phrase steps = {""};
    if (sound->file_channels > 1) {
        phrase_append(&steps, "%d channels mixed to one, ", (int)sound->file_channels);
    }
    if (rate_of(input) != sound->rate) {
        phrase_append(&steps, "resampled to %d Hz, ", (int)input->rate);
    }
    if (length_of(input) != (double)count) {
        phrase_append(&steps, "%s %zu samples (%.3g s), ",
                      length_of(input) > (double)count ? "cut to the first"
                                                       : "padded with silence to",
                      count, (double)count / rate_of(input));
    }
    phrase_append(&steps, takes_pcm(tensor) ? "as 16-bit samples" : "scaled from -1 to 1");
    if (!takes_pcm(tensor) && tensor->quantization.count > 0) {
        phrase_append(&steps, " and quantised");
    }
    if (clipped > 0) {
        phrase_append(&steps, ", with %zu sample%s clipped", clipped, plural(clipped));
    }
    note("%s: %.3g s at %d Hz, %s", sound->path, (double)sound->count / sound->rate,
         (int)sound->rate, steps.text);
    if (input->rate == 0) {
        note("input '%s' is assumed to take a waveform, not features, at the clip's rate; "
             "--sample-rate gives another",
             tensor->name);
    }
}

bool sound_input_check(const struct sound_input *input, const tarsia_tensor *tensor) {
    int32_t time_axis = 0;
    return find_time_axis(input, tensor, 0, &time_axis);
}

bool store_sample(const tarsia_tensor *tensor, void *data, size_t index, double sample) {
    const double real = takes_pcm(tensor) ? sample * pcm_scale : sample;
    return element_store(tensor->type, data, index, element_quantize(tensor, index, real));
}

bool sound_input_fill(const struct sound_input *input, const tarsia_tensor *tensor, void *data) {
    if (!sound_input_check(input, tensor)) {
        return false;
    }
    const size_t count = tarsia_shape_elements(&tensor->shape);
    const size_t used = (size_t)fmin((double)count, length_of(input));
    float *samples = allocate(count, sizeof(*samples));
    bool done = true;
    if (rate_of(input) == input->sound->rate) {
        memcpy(samples, input->sound->samples, used * sizeof(*samples));
    } else {
        done = sound_resample(input->sound, input->rate, samples, used);
    }
    size_t clipped = 0;
    for (size_t index = 0; index < count; index++) {
        clipped += !store_sample(tensor, data, index, samples[index]);
    }
    free(samples);
    note_conversion(input, tensor, clipped);
    return done;
}
