// BOX_WITH_NMS_LIMIT: suppression within each class of each image. Class 0 is the background.
#include "custom/boxes.h"

enum {
    SCORES,
    BOXES,
    BATCHES,
    SCORE_THRESHOLD,
    MOST_DETECTIONS,
    PENALTY,
    OVERLAP_THRESHOLD,
    SIGMA,
    LOWEST_SCORE,
    INPUT_COUNT,
};

enum {
    FOUND_SCORES,
    FOUND_BOXES,
    FOUND_CLASSES,
    FOUND_BATCHES,
    FOUND_COUNT,
    OUTPUT_COUNT,
};

static tarsia_status infer(const tarsia_custom_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    TRY_STATUS(expect_shape(call, SCORES, (tarsia_shape){2, {ANY_SIZE, ANY_SIZE}}, error));
    const int32_t rows = dimension(call, SCORES, 0);
    const int32_t classes = dimension(call, SCORES, 1);
    TRY_STATUS(expect(classes > 1 && classes <= INT32_MAX / COORDINATES,
                      "a class besides the background", error));
    TRY_STATUS(expect_shape(call, BOXES, (tarsia_shape){2, {rows, classes * COORDINATES}}, error));
    TRY_STATUS(expect_shape(call, BATCHES, (tarsia_shape){1, {rows}}, error));
    const int32_t most = rows * (classes - 1);
    shapes[FOUND_SCORES] = (tarsia_shape){1, {most}};
    shapes[FOUND_BOXES] = (tarsia_shape){2, {most, COORDINATES}};
    shapes[FOUND_CLASSES] = shapes[FOUND_SCORES];
    shapes[FOUND_BATCHES] = shapes[FOUND_SCORES];
    shapes[FOUND_COUNT] = (tarsia_shape){0};
    return TARSIA_OK;
}

static size_t scratch_bytes(const tarsia_custom_call *call) {
    return scratch_for(tarsia_shape_elements(&tarsia_custom_input(call, SCORES).tensor->shape),
                       sizeof(struct candidate));
}

// Leaves the detections among a range of rows in the scratch, by class and then by score.
static size_t detect(const tarsia_custom_call *call, const struct suppression *rule, size_t begin,
                     size_t end) {
    const size_t classes = (size_t)dimension(call, SCORES, 1);
    const float *scores = input_data(call, SCORES);
    const struct box *boxes = input_data(call, BOXES);
    const float threshold = real_at(call, SCORE_THRESHOLD);
    struct candidate *candidates = call->scratch;
    size_t count = 0;
    for (size_t class_number = 1; class_number < classes; class_number++) {
        size_t added = 0;
        for (size_t index = begin * classes + class_number; index < end * classes;
             index += classes) {
            if (scores[index] > threshold) {
                candidates[count + added++] =
                    (struct candidate){boxes[index], scores[index], (int32_t)class_number, 0};
            }
        }
        count += suppress(&candidates[count], added, rule);
    }
    sort_by_score(candidates, count);
    count = smaller(count, rule->most_chosen);
    sort_by_class(candidates, count);
    return count;
}

static void report(const tarsia_custom_call *call, const struct candidate *candidate,
                   int32_t batch) {
    int32_t *found = output_data(call, FOUND_COUNT);
    ((float *)output_data(call, FOUND_SCORES))[*found] = candidate->score;
    ((struct box *)output_data(call, FOUND_BOXES))[*found] = candidate->box;
    ((int32_t *)output_data(call, FOUND_CLASSES))[*found] = candidate->class_number;
    ((int32_t *)output_data(call, FOUND_BATCHES))[*found] = batch;
    (*found)++;
}

// The rows of an image are next to each other.
static tarsia_status run(const tarsia_custom_call *call, tarsia_error *error) {
    const int32_t penalty = integer_at(call, PENALTY);
    TRY_STATUS(expect(penalty >= PENALTY_HARD && penalty <= PENALTY_GAUSSIAN,
                      "a kernel from 0 to 2", error));
    const int32_t most = integer_at(call, MOST_DETECTIONS);
    const struct suppression rule = {
        .penalty = (enum penalty)penalty,
        .overlap_threshold = real_at(call, OVERLAP_THRESHOLD),
        .sigma = real_at(call, SIGMA),
        .lowest_score = real_at(call, LOWEST_SCORE),
        .most_chosen = most < 0 ? SIZE_MAX : (size_t)most,
    };
    clear_outputs(call);
    const size_t rows = (size_t)dimension(call, SCORES, 0);
    const int32_t *batches = input_data(call, BATCHES);
    size_t begin = 0;
    for (size_t end = 1; end <= rows; end++) {
        if (end == rows || batches[end] != batches[begin]) {
            const size_t count = detect(call, &rule, begin, end);
            for (size_t index = 0; index < count; index++) {
                report(call, (const struct candidate *)call->scratch + index, batches[begin]);
            }
            begin = end;
        }
    }
    return TARSIA_OK;
}

const tarsia_custom_operator limit_boxes_operator = {
    .name = "limit_boxes",
    .min_inputs = INPUT_COUNT,
    .max_inputs = INPUT_COUNT,
    .output_count = OUTPUT_COUNT,
    .is_pure = true,
    .infer = infer,
    .scratch_bytes = scratch_bytes,
    .run = run,
};
