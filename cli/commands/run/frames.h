// Cuts an array, a sound, raw data or standard input into successive values of one input.
#ifndef TARSIA_CLI_FRAMES_H
#define TARSIA_CLI_FRAMES_H

#include "commands/run/pipe.h"
#include "model/inputs.h"

struct frames {
    const char *path;
    const tarsia_tensor *tensor; // of the input
    size_t frame_bytes;
    size_t hop_bytes;
    double seconds_apart; // 0 unless they are a sound's
    // A file's elements, as the input stores them.
    unsigned char *bytes;
    size_t size;
    // Or else standard input.
    struct pipe_reader *pipe;
    unsigned char *frame; // the latest
    size_t count;         // so far
    size_t position;      // the bytes that were taken
    bool is_sound;        // its last frame is padded with silence
    bool has_ended;
};

// Whether the file holds anything but exactly one value for the input. `input` is in the form that
// input_read_file leaves, and for standard input has the array's or the sound's description alone.
bool holds_frames(const struct input *input, const tarsia_tensor *tensor);

// Gives a dynamic input the shape of one frame, unless --shape has.
bool frames_take_shape(struct entry *entry, size_t index, const struct input *input);

// `frames` is zeroed, but for its `pipe`. Close it even if this fails.
bool frames_open(const struct entry *entry, size_t index, const struct input *input,
                 const tarsia_tensor *tensor, struct frames *frames);
void frames_close(struct frames *frames);

// Sets `frame`, or else `has_ended`.
bool frames_next(struct frames *frames);

#endif
