// Sound clips: decoding, by libsndfile, and resampling, by libsamplerate.
#ifndef TARSIA_CLI_SOUND_H
#define TARSIA_CLI_SOUND_H

#include "common/files.h"

// Mono. Release the samples with free.
struct sound {
    const char *path;
    float *samples; // full scale is -1 to 1
    size_t count;   // not zero
    int32_t rate;
    int32_t file_channels; // before they were mixed
};

bool is_sound(const struct contents *file);

bool sound_decode(const struct contents *file, struct sound *sound);

// Writes the first `count` samples of the clip at another rate. Any beyond its end stay as they
// are.
bool sound_resample(const struct sound *sound, int32_t rate, float *samples, size_t count);

#endif
