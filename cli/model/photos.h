// A folder of images, with a sub-folder for each class.
#ifndef TARSIA_CLI_PHOTOS_H
#define TARSIA_CLI_PHOTOS_H

#include "data/image.h"
#include "options/train_arguments.h"

#define NO_FOLDER SIZE_MAX

struct photo {
    char *path;
    size_t folder; // NO_FOLDER outside any sub-folder
};

// Both lists are sorted by the bytes of their names.
struct photos {
    const char *path;
    char **folders;
    size_t *classes; // each folder's; at first its own number
    size_t folder_count;
    struct photo *photos;
    size_t count;
    size_t capacity;
    uint64_t fingerprint; // of the names within the folder, and the sizes
    bool needs_classes;
    size_t loose_count; // of those outside any sub-folder
    size_t skipped_count;
    char *first_skipped;
};

// Release them even if this fails. Releasing accepts all zeros.
bool photos_list(const char *path, bool needs_classes, struct photos *photos);
void photos_release(struct photos *photos);

// Numbers the classes as in `names`. Gives NULL, or a folder that is not among them, and then
// changes nothing.
const char *photos_number_by(struct photos *photos, const char *const *names, size_t count);

// Free the pixels in either case.
bool photo_decode(const struct photo *photo, struct image *image);

// Flips and crops in place, by the seed alone.
void augment(struct image *image, enum augmentation kinds, uint64_t seed);

#endif
