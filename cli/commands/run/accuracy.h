// How often a classifier agrees with the sub-folders that images are in.
#ifndef TARSIA_CLI_ACCURACY_H
#define TARSIA_CLI_ACCURACY_H

#include "commands/run/classes.h"
#include "model/photos.h"

// How a sub-folder stands for a class.
enum folder_rule {
    FOLDERS_ARE_NO_CLASSES,
    FOLDERS_BY_LABEL,
    FOLDERS_BY_NUMBER,
    FOLDERS_BY_ORDER,
};

struct tally {
    bool is_class;
    size_t number; // unless it goes by label
    size_t images;
    size_t correct;
};

struct accuracy {
    const struct photos *photos;
    enum folder_rule rule;
    struct tally *folders;
    struct tally total;
};

// `ranking` is any image's, or NULL if the model is no classifier. Notes say what is assumed.
struct accuracy accuracy_make(const struct photos *photos, const struct ranking *ranking);

// Accepts all zeros.
void accuracy_release(struct accuracy *accuracy);

// The name of the photo's sub-folder if that is a class, and else NULL.
const char *expected_class(const struct accuracy *accuracy, const struct photo *photo);

// For a photo with an expected class. Gives whether the answer is right.
bool accuracy_add(struct accuracy *accuracy, const struct photo *photo,
                  const struct ranked_class *answer);

// Both do nothing if no photo was added.
void print_accuracy(const struct accuracy *accuracy);
void json_accuracy_members(struct json *json, const struct accuracy *accuracy);

#endif
