// Samples and their targets, from arrays or from a folder of images, in the form that a trainer or
// a session takes.
#ifndef TARSIA_CLI_DATASET_H
#define TARSIA_CLI_DATASET_H

#include "common/shelf.h"
#include "data/sample_file.h"
#include "model/entry.h"
#include "model/photos.h"

// What fills one input.
struct source {
    struct sample_file file; // all zeros for a folder
    tarsia_tensor input;     // for one sample
    bool has_pixels;
    struct conversion conversion; // of those
};

struct dataset {
    const struct entry *entry;
    size_t count;
    struct source *sources; // one for each input
    struct sample_file targets;
    bool is_folder;
    struct photos photos;

    // The rest is set by dataset_bind.
    const tarsia_trainer *trainer;
    tarsia_normalization stated; // for a folder
    size_t classes;              // the prediction's last axis
    size_t positions;            // and all before it
    bool has_class_numbers;
    uint64_t fingerprint; // of the classes, and of some samples or the names of all files
    struct shelf *shelf;  // for each large photo, its input or a shrunken copy
    struct image *copies; // the sizes of those copies
};

// Close it even if this fails. Closing accepts all zeros.
bool dataset_open(const struct entry *entry, const struct data_arguments *paths,
                  struct dataset *data);
// The same, but targets may be missing, and images need not be sorted into classes.
bool dataset_open_samples(const struct entry *entry, const struct data_arguments *paths,
                          struct dataset *data);
void dataset_close(struct dataset *data);

// Checks the shapes, the types, every class and every image against the trainer.
bool dataset_bind(struct dataset *data, const tarsia_trainer *trainer);

// With no trainer: checks only the samples' shapes and types, against each source's `input`.
bool dataset_bind_samples(struct dataset *data);

// Whether the file is one that the samples come from.
bool dataset_reads(const struct dataset *data, const char *path);

// An array sets the dynamic axes of its input, unless --shape has; images come in many sizes, and
// so need that. With `may_be_batch`, a sample of the input's own rank sets the batch axis too.
bool dataset_shape_input(const struct dataset *data, struct entry *entry, size_t index,
                         bool may_be_batch);

// ---- dataset_photos.c ----

struct variation {
    enum augmentation kinds;
    uint64_t seed;
};

// Without augmentation, exactly as `tarsia run` would, notes included. A photo is read either
// always with augmentation or always without.
bool read_photo(const struct dataset *data, size_t number, struct variation variation, void *input);

// ---- dataset_samples.c ----

bool read_sample(const struct dataset *data, size_t index, size_t number,
                 struct variation variation, void *input);

// Writes a class for each position.
bool read_classes(const struct dataset *data, size_t number, int32_t *classes);

struct batch {
    tarsia_batch view;
    unsigned char **inputs;
    size_t input_count;
    unsigned char *targets;
    int32_t *classes; // one sample's
};

struct batch batch_make(const struct dataset *data, size_t capacity, bool has_predictions);
void batch_release(struct batch *batch);

// Fills it with the samples of these numbers, which must last as long as it is used.
bool batch_fill(struct batch *batch, const struct dataset *data, const size_t *numbers,
                size_t count, struct variation variation);

// The sum, over the samples, of the share of their positions at which the best class is right.
double batch_count_right(const struct batch *batch, const struct dataset *data);

#endif
