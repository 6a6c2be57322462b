// Lists of class names: one a line, or each after its class's number, as in "17  cat".
#ifndef TARSIA_CLI_LABELS_H
#define TARSIA_CLI_LABELS_H

#include "common/files.h"

struct labels {
    const char *path;
    char *text;         // UTF-8, which the names point into
    const char **names; // by class; "" for a blank line, or a number that is left out
    size_t count;
};

// Takes UTF-8, UTF-16 with a byte-order mark, or Windows-1252, with any line ending. Gives NULL, or
// what the file is if it is no such list. Release the labels in either case.
const char *labels_parse(const struct contents *file, struct labels *labels);
// The same from a path, and it reports what is wrong.
bool labels_read(const char *path, struct labels *labels);
void labels_release(struct labels *labels);

// The lines before the first class's name: 0, or 1 for a background line that the model lacks.
// False if the list is not one of `classes` classes.
bool labels_fit(const struct labels *labels, size_t classes, size_t *skipped);

// Matches "__background__" and "???" too.
bool is_background(const char *name);

// The names of an output's classes. All zeros names none.
struct class_names {
    const char *const *names;
    size_t count;
    size_t first; // the class of the first name
};

// Names from a list of the wrong length would be wrong names, so that gives none, and a note.
// `labels` may be NULL, and `classes` 0 for an unknown number.
struct class_names labels_align(const struct labels *labels, size_t classes, const char *output);

// NULL if it has none.
const char *class_name(struct class_names names, size_t number);

#endif
