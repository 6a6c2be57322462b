// Stands in for operators.c in a build that leaves operators out.
#include <string.h>

#include "base/error.h"
#include "ops/chosen.h"
#include "ops/operators.h"

static const char absence[] = "left out of this build by " ABSENCE_OPTION;

// Reached by the nodes that convert inputs and outputs.
static tarsia_status refuse(const struct operator_call *call, tarsia_shape *shapes,
                            tarsia_error *error) {
    (void)call;
    (void)shapes;
    return FAIL(error, TARSIA_UNSUPPORTED, "%s", absence);
}

#define DEFINE_ABSENT(word)                                                                        \
    const struct operator_descriptor operator_##word = {                                           \
        .name = #word, .max_inputs = ANY_COUNT, .output_count = ANY_COUNT, .infer = refuse};
ABSENT_OPERATORS(DEFINE_ABSENT)

#define ADDRESS(word) &operator_##word,
static const struct operator_descriptor *const descriptors[] = {PRESENT_OPERATORS(ADDRESS)
                                                                    ABSENT_OPERATORS(ADDRESS)};

const char *operator_absence(const struct operator_descriptor *descriptor) {
    return descriptor->infer == refuse ? absence : NULL;
}

const struct operator_descriptor *operator_at(size_t index) {
    const bool exists = index < COUNT_OF(descriptors) && descriptors[index]->infer != refuse;
    return exists ? descriptors[index] : NULL;
}

const struct operator_descriptor *operator_find(const char *name) {
    for (size_t index = 0; index < COUNT_OF(descriptors); index++) {
        if (strcmp(descriptors[index]->name, name) == 0) {
            return descriptors[index];
        }
    }
    return NULL;
}
