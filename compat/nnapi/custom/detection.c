// DETECTION_POSTPROCESSING. Tarsia's detection_postprocess takes one image, and has TensorFlow
// Lite's rules for thresholds, unused places and the count, which are not Android's.
#include <math.h>

#include "custom/boxes.h"

enum {
    SCORES,
    DELTAS,
    ANCHORS,
    DIVISORS, // one for each delta
    IS_PER_CLASS = DIVISORS + COORDINATES,
    MOST_DETECTIONS,
    CLASSES_PER_DETECTION,
    DETECTIONS_PER_CLASS,
    SCORE_THRESHOLD,
    OVERLAP_THRESHOLD,
    LABELS_BACKGROUND,
    INPUT_COUNT,
};

enum {
    FOUND_SCORES,
    FOUND_BOXES,
    FOUND_CLASSES,
    FOUND_COUNTS,
    OUTPUT_COUNT,
};

struct image {
    const tarsia_custom_call *call;
    size_t number;
    size_t anchors;
    size_t classes; // the first is the background
    const float *scores;
    float threshold;
};

static tarsia_status infer(const tarsia_custom_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    TRY_STATUS(
        expect_shape(call, SCORES, (tarsia_shape){3, {ANY_SIZE, ANY_SIZE, ANY_SIZE}}, error));
    const int32_t images = dimension(call, SCORES, 0);
    const int32_t anchors = dimension(call, SCORES, 1);
    TRY_STATUS(expect_shape(call, DELTAS, (tarsia_shape){3, {images, anchors, ANY_SIZE}}, error));
    TRY_STATUS(expect_shape(call, ANCHORS, (tarsia_shape){2, {anchors, COORDINATES}}, error));
    TRY_STATUS(expect(anchors > 0 && dimension(call, SCORES, 2) > 1 &&
                          dimension(call, DELTAS, 2) >= COORDINATES,
                      "anchors, a class besides the background, and at least four deltas", error));
    const bool is_per_class = flag_at(call, IS_PER_CLASS);
    const int32_t share =
        integer_at(call, is_per_class ? DETECTIONS_PER_CLASS : CLASSES_PER_DETECTION);
    const int64_t places = (int64_t)integer_at(call, MOST_DETECTIONS) * (is_per_class ? 1 : share);
    TRY_STATUS(expect(share > 0 && places > 0 && places <= INT32_MAX, "positive limits", error));
    shapes[FOUND_SCORES] = (tarsia_shape){2, {images, (int32_t)places}};
    shapes[FOUND_BOXES] = (tarsia_shape){3, {images, (int32_t)places, COORDINATES}};
    shapes[FOUND_CLASSES] = shapes[FOUND_SCORES];
    shapes[FOUND_COUNTS] = (tarsia_shape){1, {images}};
    return TARSIA_OK;
}

// Enough for every score, or for every anchor and one anchor's classes.
static size_t scratch_bytes(const tarsia_custom_call *call) {
    return scratch_for((uint64_t)dimension(call, SCORES, 1) * (uint64_t)dimension(call, SCORES, 2),
                       sizeof(struct candidate));
}

// An anchor is a centre and a size.
static struct box decode_box(const struct image *image, size_t anchor) {
    const tarsia_custom_call *call = image->call;
    const float *prior = (const float *)input_data(call, ANCHORS) + anchor * COORDINATES;
    const size_t row = image->number * image->anchors + anchor;
    const float *deltas =
        (const float *)input_data(call, DELTAS) + row * (size_t)dimension(call, DELTAS, 2);
    struct box box;
    for (size_t axis = 0; axis < BOX_AXES; axis++) {
        const size_t size = BOX_AXES + axis;
        const float center =
            prior[axis] + prior[size] * deltas[axis] / real_at(call, DIVISORS + axis);
        const float half = prior[size] * expf(deltas[size] / real_at(call, DIVISORS + size)) / 2;
        box.lowest[axis] = center - half;
        box.highest[axis] = center + half;
    }
    return box;
}

static float score_of(const struct image *image, size_t anchor, size_t class_number) {
    const float score = image->scores[anchor * image->classes + class_number];
    return isnan(score) ? -INFINITY : score;
}

static size_t remove_overlaps(const struct image *image, struct candidate *candidates, size_t count,
                              size_t limit_input) {
    const struct suppression rule = {
        .penalty = PENALTY_REMOVAL,
        .overlap_threshold = real_at(image->call, OVERLAP_THRESHOLD),
        .lowest_score = -INFINITY,
        .most_chosen = (size_t)integer_at(image->call, limit_input),
    };
    return suppress(candidates, count, &rule);
}

static void report(const struct image *image, const struct candidate *candidates, size_t count) {
    const tarsia_custom_call *call = image->call;
    const size_t places =
        (size_t)tarsia_custom_output(call, FOUND_SCORES).tensor->shape.dimensions[1];
    const int32_t first_label = flag_at(call, LABELS_BACKGROUND) ? 0 : 1;
    int32_t *found = (int32_t *)output_data(call, FOUND_COUNTS) + image->number;
    for (size_t index = 0; index < count; index++, (*found)++) {
        const size_t place = image->number * places + (size_t)*found;
        ((float *)output_data(call, FOUND_SCORES))[place] = candidates[index].score;
        ((struct box *)output_data(call, FOUND_BOXES))[place] = candidates[index].box;
        ((int32_t *)output_data(call, FOUND_CLASSES))[place] =
            candidates[index].class_number - first_label;
    }
}

static void detect_per_class(const struct image *image, struct candidate *candidates) {
    size_t count = 0;
    for (size_t class_number = 1; class_number < image->classes; class_number++) {
        size_t added = 0;
        for (size_t anchor = 0; anchor < image->anchors; anchor++) {
            const float score = score_of(image, anchor, class_number);
            if (score > image->threshold) {
                candidates[count + added++] =
                    (struct candidate){decode_box(image, anchor), score, (int32_t)class_number, 0};
            }
        }
        count += remove_overlaps(image, &candidates[count], added, DETECTIONS_PER_CLASS);
    }
    sort_by_score(candidates, count);
    report(image, candidates, smaller(count, (size_t)integer_at(image->call, MOST_DETECTIONS)));
}

// A box competes with the score of its best class. Its place is its anchor.
static void detect_per_box(const struct image *image, struct candidate *candidates) {
    size_t count = 0;
    for (size_t anchor = 0; anchor < image->anchors; anchor++) {
        float best = -INFINITY;
        for (size_t class_number = 1; class_number < image->classes; class_number++) {
            best = fmaxf(best, score_of(image, anchor, class_number));
        }
        if (best > image->threshold) {
            candidates[count++] = (struct candidate){decode_box(image, anchor), best, 0, anchor};
        }
    }
    count = remove_overlaps(image, candidates, count, MOST_DETECTIONS);
    struct candidate *labels = &candidates[count];
    const size_t label_count = image->classes - 1;
    for (size_t index = 0; index < count; index++) {
        for (size_t label = 0; label < label_count; label++) {
            const float score = score_of(image, candidates[index].place, label + 1);
            labels[label] = (struct candidate){candidates[index].box, score, (int32_t)label + 1, 0};
        }
        sort_by_score(labels, label_count);
        report(image, labels,
               smaller(label_count, (size_t)integer_at(image->call, CLASSES_PER_DETECTION)));
    }
}

static tarsia_status run(const tarsia_custom_call *call, tarsia_error *error) {
    for (size_t index = 0; index < COORDINATES; index++) {
        TRY_STATUS(expect(real_at(call, DIVISORS + index) > 0, "positive scales", error));
    }
    clear_outputs(call);
    struct image image = {
        .call = call,
        .anchors = (size_t)dimension(call, SCORES, 1),
        .classes = (size_t)dimension(call, SCORES, 2),
        .scores = input_data(call, SCORES),
        .threshold = real_at(call, SCORE_THRESHOLD),
    };
    for (; image.number < (size_t)dimension(call, SCORES, 0); image.number++) {
        if (flag_at(call, IS_PER_CLASS)) {
            detect_per_class(&image, call->scratch);
        } else {
            detect_per_box(&image, call->scratch);
        }
        image.scores += image.anchors * image.classes;
    }
    return TARSIA_OK;
}

const tarsia_custom_operator detect_operator = {
    .name = "detect",
    .min_inputs = INPUT_COUNT,
    .max_inputs = INPUT_COUNT,
    .output_count = OUTPUT_COUNT,
    .static_inputs = 1U << IS_PER_CLASS | 1U << MOST_DETECTIONS | 1U << CLASSES_PER_DETECTION |
                     1U << DETECTIONS_PER_CLASS,
    .is_pure = true,
    .infer = infer,
    .scratch_bytes = scratch_bytes,
    .run = run,
};
