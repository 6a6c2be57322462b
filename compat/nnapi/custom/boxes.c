#include "custom/boxes.h"

#include <math.h>

tarsia_status expect_ordered_corners(const struct box *box, tarsia_error *error) {
    return expect(box->lowest[0] <= box->highest[0] && box->lowest[1] <= box->highest[1],
                  "a box whose second corner is not before its first", error);
}

static float area_of(const struct box *box) {
    return (box->highest[0] - box->lowest[0]) * (box->highest[1] - box->lowest[1]);
}

// Intersection over union.
static float overlap_of(const struct box *first, const struct box *second) {
    float shared = 1;
    for (size_t axis = 0; axis < BOX_AXES; axis++) {
        const float side = fminf(first->highest[axis], second->highest[axis]) -
                           fmaxf(first->lowest[axis], second->lowest[axis]);
        if (!(side > 0)) {
            return 0;
        }
        shared *= side;
    }
    return shared / (area_of(first) + area_of(second) - shared);
}

// Returns whether the candidate stays.
static bool penalize(struct candidate *candidate, float overlap, const struct suppression *rule) {
    if (rule->penalty == PENALTY_GAUSSIAN) {
        candidate->score *= expf(-overlap * overlap / rule->sigma);
    } else if (overlap >= rule->overlap_threshold) {
        if (rule->penalty == PENALTY_REMOVAL) {
            return false;
        }
        candidate->score *= rule->penalty == PENALTY_LINEAR ? 1 - overlap : 0;
    }
    return candidate->score >= rule->lowest_score;
}

static void bring_best_forward(struct candidate *candidates, size_t count) {
    size_t best = 0;
    for (size_t index = 1; index < count; index++) {
        best = candidates[index].score > candidates[best].score ? index : best;
    }
    const struct candidate first = candidates[0];
    candidates[0] = candidates[best];
    candidates[best] = first;
}

// The last candidate takes the place of a dropped one, so that ties go the way they do on Android.
size_t suppress(struct candidate *candidates, size_t count, const struct suppression *rule) {
    size_t chosen = 0;
    for (; chosen < count && chosen < rule->most_chosen; chosen++) {
        bring_best_forward(&candidates[chosen], count - chosen);
        for (size_t index = chosen + 1; index < count;) {
            const float overlap = overlap_of(&candidates[index].box, &candidates[chosen].box);
            if (penalize(&candidates[index], overlap, rule)) {
                index++;
            } else {
                candidates[index] = candidates[--count];
            }
        }
    }
    return chosen;
}

// ---- Sorting ----

static int compare_places(const struct candidate *first, const struct candidate *second) {
    return (first->place > second->place) - (first->place < second->place);
}

static int compare_scores(const void *left, const void *right) {
    const struct candidate *first = left;
    const struct candidate *second = right;
    if (first->score != second->score) {
        return first->score > second->score ? -1 : 1;
    }
    return compare_places(first, second);
}

static int compare_classes(const void *left, const void *right) {
    const struct candidate *first = left;
    const struct candidate *second = right;
    if (first->class_number != second->class_number) {
        return first->class_number < second->class_number ? -1 : 1;
    }
    return compare_places(first, second);
}

static void sort(struct candidate *candidates, size_t count,
                 int (*compare)(const void *, const void *)) {
    for (size_t index = 0; index < count; index++) {
        candidates[index].place = index;
    }
    if (count > 1) {
        qsort(candidates, count, sizeof(*candidates), compare);
    }
}

void sort_by_score(struct candidate *candidates, size_t count) {
    sort(candidates, count, compare_scores);
}

void sort_by_class(struct candidate *candidates, size_t count) {
    sort(candidates, count, compare_classes);
}
