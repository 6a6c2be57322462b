// Boxes, and the suppression of those that overlap a better one.
#ifndef NNAPI_BOXES_H
#define NNAPI_BOXES_H

#include "custom/operators.h"

enum {
    BOX_AXES = 2,
    COORDINATES = 2 * BOX_AXES,
};

// A row of a tensor of boxes. x comes before y, except in DETECTION_POSTPROCESSING.
struct box {
    float lowest[BOX_AXES];
    float highest[BOX_AXES];
};

tarsia_status expect_ordered_corners(const struct box *box, tarsia_error *error);

struct candidate {
    struct box box;
    float score;
    int32_t class_number;
    size_t place; // for sorting
};

// What becomes of the score of a box that overlaps a chosen one. The API numbers the first three.
enum penalty {
    PENALTY_HARD,
    PENALTY_LINEAR,
    PENALTY_GAUSSIAN,
    PENALTY_REMOVAL, // whatever the lowest score is
};

struct suppression {
    enum penalty penalty;
    float overlap_threshold;
    float sigma;
    float lowest_score; // a candidate whose score falls below it is dropped
    size_t most_chosen;
};

// Moves the chosen candidates to the front, best first, and returns how many they are.
size_t suppress(struct candidate *candidates, size_t count, const struct suppression *rule);

// Both are stable. No score may be NaN.
void sort_by_score(struct candidate *candidates, size_t count);
void sort_by_class(struct candidate *candidates, size_t count);

static inline size_t smaller(size_t first, size_t second) {
    return first < second ? first : second;
}

#endif
