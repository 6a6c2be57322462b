// An open model and the entry point that the arguments choose in it.
#ifndef TARSIA_CLI_ENTRY_H
#define TARSIA_CLI_ENTRY_H

#include "common/text.h"
#include "options/arguments.h"
#include "tarsia/tarsia.h"

#define NO_INPUT SIZE_MAX
#define NO_OUTPUT SIZE_MAX

struct entry {
    const struct arguments *arguments;
    tarsia_model *model;
    size_t subgraph;
    const tarsia_graph *graph;
    const tarsia_signature *signature; // NULL if none leads to the subgraph
    size_t input_count;
    struct forms forms;
    // The inputs whose shapes are replaced, each at most once.
    tarsia_input_shape *shapes;
    size_t shape_count;
    // The tensors that a session keeps, for --dump and `compare`.
    int32_t *kept;
    size_t kept_count;
};

// Applies --signature, --shape and the forms. Close the entry even if this fails.
bool entry_open(const struct arguments *arguments, struct entry *entry);
void entry_close(struct entry *entry);

// As the caller sees it, before any change of shape.
const tarsia_tensor *entry_input(const struct entry *entry, size_t index);

// The input that the first `length` bytes of `name` stand for: its name in the signature, its
// tensor's name, or its number. NO_INPUT if there is none.
size_t entry_find_input(const struct entry *entry, const char *name, size_t length);

// The same for an output, or NO_OUTPUT.
size_t entry_find_output(const struct entry *entry, const char *name, size_t length);

// "'image' uint8 1x224x224x3, 'state' float32 ?x64"
struct phrase entry_inputs_phrase(const struct entry *entry);

// Reports that `count` files do not suit the inputs.
bool entry_refuse_count(const struct entry *entry, size_t count);

// Fails unless -i was given once for each input.
bool entry_check_inputs_given(const struct entry *entry);

// Each text is [NAME=]FILE. Files with a name go to that input, and the others to the remaining
// inputs in order. `paths` has a NULL for each input.
bool entry_assign_files(const struct entry *entry, const char *const *texts, size_t count,
                        const char **paths);

// The same, but the inputs that are marked in `is_reserved`, which may be NULL, take only files by
// name.
bool entry_assign_around(const struct entry *entry, const char *const *texts, size_t count,
                         const bool *is_reserved, const char **paths);

// What the metadata states for an input. If it is damaged, that is nothing, and a note.
tarsia_normalization entry_normalization(const struct entry *entry, size_t index);

bool entry_has_shape(const struct entry *entry, size_t index);

// For an input that has none yet.
void entry_set_shape(struct entry *entry, size_t index, const tarsia_shape *shape);

tarsia_options entry_options(const struct entry *entry);

#endif
