// The files that -i names: matching them with inputs, reading them, and filling a session's inputs.
#ifndef TARSIA_CLI_INPUTS_H
#define TARSIA_CLI_INPUTS_H

#include "data/npy.h"
#include "data/sound_input.h"
#include "model/entry.h"

enum input_kind {
    INPUT_SEEDED, // no file was given
    INPUT_ARRAY,
    INPUT_RAW,
    INPUT_IMAGE,
    INPUT_SOUND,
    INPUT_NUMBER, // in place of a file, for every element
};

struct input {
    enum input_kind kind;
    struct contents file;
    struct npy_array array;
    struct image image;
    struct sound sound;
    double number;
};

// Reads the files into `inputs`, which has a zeroed element for each of the entry's inputs. The
// shapes of dynamic inputs go to the entry.
bool inputs_read(struct entry *entry, struct input *inputs);

// Fails if a file does not suit its input.
bool inputs_fill(const struct entry *entry, const struct input *inputs, tarsia_session *session);

// The same two for one input, whose file's path is set.
bool input_read(struct entry *entry, size_t index, struct input *input);
bool input_fill(const struct entry *entry, size_t index, const struct input *input,
                tarsia_session *session);

// The part of reading that lets the file set a dynamic input's shape, unless --shape has.
bool input_take_shape(struct entry *entry, size_t index, const struct input *input);

// The other part, which reads and decodes the file.
bool input_read_file(struct input *input);

// For raw data that no exact size vouches for: refuses what a failed download leaves.
bool check_downloaded(const struct contents *file);

// With the rate that the arguments or the model state.
struct sound_input sound_input_of(const struct entry *entry, size_t index,
                                  const struct input *input);

// Frees the array too.
void inputs_release(struct input *inputs, size_t count);

#endif
