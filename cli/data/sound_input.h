// Turns a clip into a model's waveform input: rate, length and quantisation.
#ifndef TARSIA_CLI_SOUND_INPUT_H
#define TARSIA_CLI_SOUND_INPUT_H

#include "data/sound.h"
#include "tarsia/tensor.h"

struct sound_input {
    const struct sound *sound;
    int32_t rate;     // that the model takes; 0 if nothing says
    int32_t channels; // the same
};

// Sets the dynamic axes of the tensor's shape from the clip.
bool sound_input_shape(const struct sound_input *input, const tarsia_tensor *tensor,
                       tarsia_shape *shape);

// Fails unless the tensor, with its final shape, can take a waveform.
bool sound_input_check(const struct sound_input *input, const tarsia_tensor *tensor);

// `sample` is from -1 to 1. False if it was clipped.
bool store_sample(const tarsia_tensor *tensor, void *data, size_t index, double sample);

// Writes the tensor's data, and notes what was done.
bool sound_input_fill(const struct sound_input *input, const tarsia_tensor *tensor, void *data);

#endif
