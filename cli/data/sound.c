#include "data/sound.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/report.h"

enum {
    // After the container's name and its length.
    FORM_OFFSET = 8
};

bool is_sound(const struct contents *file) {
    static const char form[] = {'W', 'A', 'V', 'E'};
    return (starts_with(file, "RIFF") || starts_with(file, "RIFX") || starts_with(file, "RF64")) &&
           file->size >= FORM_OFFSET + sizeof(form) &&
           memcmp(file->bytes + FORM_OFFSET, form, sizeof(form)) == 0;
}

#ifdef HAVE_LIBSNDFILE

#include <dlfcn.h>
#include <sndfile.h>

// libsndfile brings seven codecs with it, which would add a megabyte to every process. So it is
// loaded when a sound needs it.
struct decoder {
    SNDFILE *(*open)(SF_VIRTUAL_IO *access, int mode, SF_INFO *info, void *context);
    sf_count_t (*read)(SNDFILE *stream, float *frames, sf_count_t count);
    int (*error)(SNDFILE *stream);
    const char *(*describe_error)(SNDFILE *stream);
    int (*close)(SNDFILE *stream);
};

static bool find_function(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof(address));
    return address != NULL;
}

static bool load_decoder(const char *path, struct decoder *decoder) {
    void *library = dlopen("libsndfile.so.1", RTLD_LAZY);
    return (library != NULL && find_function(library, "sf_open_virtual", &decoder->open) &&
            find_function(library, "sf_readf_float", &decoder->read) &&
            find_function(library, "sf_error", &decoder->error) &&
            find_function(library, "sf_strerror", &decoder->describe_error) &&
            find_function(library, "sf_close", &decoder->close)) ||
           FAIL("%s: a WAV file needs libsndfile: %s", path, dlerror());
}

// The file may have been a pipe, so libsndfile reads it from memory.
struct cursor {
    const struct contents *file;
    sf_count_t position;
};

static sf_count_t cursor_length(void *context) {
    return (sf_count_t)((const struct cursor *)context)->file->size;
}

static sf_count_t cursor_tell(void *context) {
    return ((const struct cursor *)context)->position;
}

// As in a file, it may go beyond the end.
static sf_count_t cursor_seek(sf_count_t offset, int whence, void *context) {
    struct cursor *cursor = context;
    sf_count_t base = whence == SEEK_CUR ? cursor->position : 0;
    if (whence == SEEK_END) {
        base = cursor_length(context);
    }
    if (offset < -base || offset > SF_COUNT_MAX - base) {
        return -1;
    }
    cursor->position = base + offset;
    return cursor->position;
}

static sf_count_t cursor_read(void *bytes, sf_count_t wanted, void *context) {
    struct cursor *cursor = context;
    const sf_count_t left = cursor_length(context) - cursor->position;
    const sf_count_t count = wanted < left ? wanted : left;
    if (count <= 0) {
        return 0;
    }
    memcpy(bytes, cursor->file->bytes + cursor->position, (size_t)count);
    cursor->position += count;
    return count;
}

// The header's length is not trusted: the clip grows as frames arrive.
static bool read_frames(const struct decoder *decoder, SNDFILE *stream, struct sound *sound) {
    enum {
        FRAMES_AT_ONCE = 1024
    };
    const size_t channels = (size_t)sound->file_channels;
    float *frames = allocate(FRAMES_AT_ONCE * channels, sizeof(*frames));
    size_t capacity = 0;
    bool is_finite = true;
    sf_count_t count = 0;
    while ((count = decoder->read(stream, frames, FRAMES_AT_ONCE)) > 0) {
        for (size_t frame = 0; frame < (size_t)count; frame++) {
            double sum = 0;
            for (size_t channel = 0; channel < channels; channel++) {
                sum += frames[frame * channels + channel];
            }
            is_finite = is_finite && isfinite(sum);
            sound->samples = make_room(sound->samples, sound->count, &capacity, sizeof(float));
            sound->samples[sound->count++] = (float)(sum / (double)channels);
        }
    }
    free(frames);
    if (decoder->error(stream) != SF_ERR_NO_ERROR) {
        return FAIL("%s: cannot decode the WAV file: %s", sound->path,
                    decoder->describe_error(stream));
    }
    return (sound->count > 0 && is_finite) ||
           FAIL("%s: expected a WAV file with finite samples, found %s", sound->path,
                is_finite ? "none" : "NaN or infinity");
}

bool sound_decode(const struct contents *file, struct sound *sound) {
    struct decoder decoder;
    if (!load_decoder(file->path, &decoder)) {
        return false;
    }
    struct cursor cursor = {.file = file};
    SF_VIRTUAL_IO access = {.get_filelen = cursor_length,
                            .seek = cursor_seek,
                            .read = cursor_read,
                            .tell = cursor_tell};
    SF_INFO info = {0};
    SNDFILE *stream = decoder.open(&access, SFM_READ, &info, &cursor);
    if (stream == NULL) {
        return FAIL("%s: cannot decode the WAV file: %s", file->path, decoder.describe_error(NULL));
    }
    *sound =
        (struct sound){.path = file->path, .rate = info.samplerate, .file_channels = info.channels};
    const bool done = read_frames(&decoder, stream, sound);
    decoder.close(stream);
    return done;
}

#else

bool sound_decode(const struct contents *file, struct sound *sound) {
    (void)sound;
    return FAIL("%s: this build has no libsndfile to read a WAV file; give a .npy file",
                file->path);
}

#endif

#ifdef HAVE_LIBSAMPLERATE

#include <samplerate.h>

bool sound_resample(const struct sound *sound, int32_t rate, float *samples, size_t count) {
    SRC_DATA job = {
        .data_in = sound->samples,
        .input_frames = (long)sound->count,
        .output_frames = (long)count,
        .src_ratio = (double)rate / sound->rate,
    };
    job.data_out = samples;
    const int status = src_simple(&job, SRC_SINC_BEST_QUALITY, 1);
    return status == 0 || FAIL("%s: cannot resample from %d to %d Hz: %s", sound->path,
                               (int)sound->rate, (int)rate, src_strerror(status));
}

#else

bool sound_resample(const struct sound *sound, int32_t rate, float *samples, size_t count) {
    (void)samples;
    (void)count;
    return FAIL("%s: expected %d Hz, found %d Hz, and this build has no libsamplerate", sound->path,
                (int)rate, (int)sound->rate);
}

#endif
