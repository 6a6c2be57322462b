// Valid graphs with other shapes, types, attributes and constants. Few such changes to a file's
// bytes get past its reader, so these go through the builder.
//
// An input is a model, and perhaps some edits and a marker after it. Only the edits are mutated.
#include <stdlib.h>
#include <string.h>

#include "exercise.h"
#include "mutant.h"

static const char marker[8] = "<edits>";

enum {
    EDIT_COUNT = 6,
};

struct trailer {
    uint64_t seeds[EDIT_COUNT]; // each stands for one edit, and 0 for none
    char marker[sizeof(marker)];
};

// Gives the size of the model.
static size_t split(const uint8_t *bytes, size_t size, struct trailer *trailer) {
    if (size >= sizeof(*trailer)) {
        memcpy(trailer, bytes + size - sizeof(*trailer), sizeof(*trailer));
        if (memcmp(trailer->marker, marker, sizeof(marker)) == 0) {
            return size - sizeof(*trailer);
        }
    }
    *trailer = (struct trailer){0};
    memcpy(trailer->marker, marker, sizeof(marker));
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    struct trailer trailer;
    const size_t model_size = split(bytes, size, &trailer);
    if (model_size + sizeof(trailer) > capacity) {
        return size;
    }
    struct random random = {seed};
    // libFuzzer mutates an input several times over, and one bad edit would spoil all that follow.
    for (size_t index = 0; index < EDIT_COUNT; index++) {
        trailer.seeds[index] = random_chance(&random, 2) ? trailer.seeds[index] : 0;
    }
    trailer.seeds[random_between(&random, 0, EDIT_COUNT - 1)] = random_bits(&random);
    memcpy(bytes + model_size, &trailer, sizeof(trailer));
    return model_size + sizeof(trailer);
}

static tarsia_model *build_mutant(const tarsia_model *original, const struct trailer *trailer,
                                  const tarsia_allocator *allocator) {
    struct mutant mutant = mutant_of(tarsia_model_graph(original));
    for (size_t index = 0; index < EDIT_COUNT; index++) {
        if (trailer->seeds[index] != 0) {
            mutant_edit(&mutant, &(struct random){trailer->seeds[index]});
        }
    }
    tarsia_model *model = mutant_build(&mutant, allocator);
    mutant_release(&mutant);
    return model;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct trailer trailer;
    const size_t model_size = split(bytes, size, &trailer);
    struct exercise exercise;
    exercise_begin(&exercise, bytes, size);
    const tarsia_model_options options = {.memory_limit = exercise.model_options.memory_limit};
    tarsia_model *original = NULL;
    if (tarsia_model_open_buffer(bytes, model_size, &options, &original, NULL) != TARSIA_OK) {
        return 0;
    }
    // A built graph has no options, so its allocator keeps the limit.
    exercise.counts.most_bytes = options.memory_limit;
    exercise_finish(&exercise, build_mutant(original, &trailer, &exercise.allocator));
    tarsia_model_close(original);
    return 0;
}
