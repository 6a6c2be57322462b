// AXIS_ALIGNED_BBOX_TRANSFORM and GENERATE_PROPOSALS, which move boxes by predicted deltas.
#include <math.h>

#include "custom/boxes.h"

// An image's size has its height first.
static float image_extent(const float *image_size, size_t axis) {
    return image_size[BOX_AXES - 1 - axis];
}

// The deltas shift the centre by a share of the size, and then are logarithms of growth.
static struct box move_box(const struct box *box, const float *deltas, const float *image_size) {
    struct box moved;
    for (size_t axis = 0; axis < BOX_AXES; axis++) {
        const float size = box->highest[axis] - box->lowest[axis];
        const float center = (box->lowest[axis] + box->highest[axis]) / 2 + deltas[axis] * size;
        const float half = expf(deltas[BOX_AXES + axis]) * size / 2;
        moved.lowest[axis] = fminf(fmaxf(center - half, 0), image_extent(image_size, axis));
        moved.highest[axis] = fminf(fmaxf(center + half, 0), image_extent(image_size, axis));
    }
    return moved;
}

// ---- AXIS_ALIGNED_BBOX_TRANSFORM ----

enum {
    BOXES,
    DELTAS,
    BATCHES,
    IMAGE_SIZES,
    TRANSFORM_INPUTS,
};

static tarsia_status infer_transform(const tarsia_custom_call *call, tarsia_shape *shapes,
                                     tarsia_error *error) {
    TRY_STATUS(expect_shape(call, BOXES, (tarsia_shape){2, {ANY_SIZE, COORDINATES}}, error));
    const int32_t boxes = dimension(call, BOXES, 0);
    TRY_STATUS(expect_shape(call, DELTAS, (tarsia_shape){2, {boxes, ANY_SIZE}}, error));
    TRY_STATUS(expect_shape(call, BATCHES, (tarsia_shape){1, {boxes}}, error));
    TRY_STATUS(expect_shape(call, IMAGE_SIZES, (tarsia_shape){2, {ANY_SIZE, BOX_AXES}}, error));
    shapes[0] = (tarsia_shape){2, {boxes, dimension(call, DELTAS, 1)}};
    return expect(dimension(call, DELTAS, 1) % COORDINATES == 0, "four deltas for each class",
                  error);
}

static tarsia_status run_transform(const tarsia_custom_call *call, tarsia_error *error) {
    const struct box *boxes = input_data(call, BOXES);
    const float *deltas = input_data(call, DELTAS);
    const int32_t *batches = input_data(call, BATCHES);
    const float *image_sizes = input_data(call, IMAGE_SIZES);
    struct box *output = output_data(call, 0);
    for (int32_t index = 0; index < dimension(call, BOXES, 0); index++) {
        const int32_t batch = batches[index];
        TRY_STATUS(expect(batch >= 0 && batch < dimension(call, IMAGE_SIZES, 0),
                          "the number of an image", error));
        TRY_STATUS(expect_ordered_corners(&boxes[index], error));
        for (int32_t column = 0; column < dimension(call, DELTAS, 1); column += COORDINATES) {
            *output++ = move_box(&boxes[index], deltas, image_sizes + (size_t)batch * BOX_AXES);
            deltas += COORDINATES;
        }
    }
    return TARSIA_OK;
}

const tarsia_custom_operator transform_boxes_operator = {
    .name = "transform_boxes",
    .min_inputs = TRANSFORM_INPUTS,
    .max_inputs = TRANSFORM_INPUTS,
    .output_count = 1,
    .is_pure = true,
    .infer = infer_transform,
    .run = run_transform,
};

// ---- GENERATE_PROPOSALS. Its deltas and image sizes have the same places. ----

enum {
    SCORES = 0,
    ANCHORS = 2,
    HEIGHT_RATIO = 4,
    WIDTH_RATIO,
    MOST_CONSIDERED,
    MOST_PROPOSED,
    OVERLAP_THRESHOLD,
    LEAST_SIZE,
    PROPOSAL_INPUTS,
};

enum {
    FOUND_SCORES,
    FOUND_BOXES,
    FOUND_BATCHES,
    FOUND_COUNT,
    PROPOSAL_OUTPUTS,
};

static size_t boxes_per_image(const tarsia_custom_call *call) {
    return (size_t)dimension(call, SCORES, 1) * (size_t)dimension(call, SCORES, 2) *
           (size_t)dimension(call, SCORES, 3);
}

static size_t limit_at(const tarsia_custom_call *call, size_t input) {
    return integer_at(call, input) > 0 ? (size_t)integer_at(call, input) : SIZE_MAX;
}

static tarsia_status infer_proposals(const tarsia_custom_call *call, tarsia_shape *shapes,
                                     tarsia_error *error) {
    TRY_STATUS(expect_shape(call, SCORES,
                            (tarsia_shape){4, {ANY_SIZE, ANY_SIZE, ANY_SIZE, ANY_SIZE}}, error));
    tarsia_shape deltas = tarsia_custom_input(call, SCORES).tensor->shape;
    const int32_t images = deltas.dimensions[0];
    TRY_STATUS(
        expect_shape(call, ANCHORS, (tarsia_shape){2, {deltas.dimensions[3], COORDINATES}}, error));
    deltas.dimensions[3] *= COORDINATES;
    TRY_STATUS(expect_shape(call, DELTAS, deltas, error));
    TRY_STATUS(expect_shape(call, IMAGE_SIZES, (tarsia_shape){2, {images, BOX_AXES}}, error));
    const int32_t most =
        (int32_t)((size_t)images * smaller(boxes_per_image(call), limit_at(call, MOST_PROPOSED)));
    shapes[FOUND_SCORES] = (tarsia_shape){1, {most}};
    shapes[FOUND_BOXES] = (tarsia_shape){2, {most, COORDINATES}};
    shapes[FOUND_BATCHES] = shapes[FOUND_SCORES];
    shapes[FOUND_COUNT] = (tarsia_shape){0};
    return TARSIA_OK;
}

static size_t proposal_scratch(const tarsia_custom_call *call) {
    return scratch_for(boxes_per_image(call), sizeof(struct candidate));
}

// Every pixel has each of the anchors, shifted to its place.
static struct box anchor_of(const tarsia_custom_call *call, size_t index) {
    const size_t width = (size_t)dimension(call, SCORES, 2);
    const size_t anchors = (size_t)dimension(call, SCORES, 3);
    const size_t place[BOX_AXES] = {index / anchors % width, index / anchors / width};
    const float ratios[BOX_AXES] = {real_at(call, WIDTH_RATIO), real_at(call, HEIGHT_RATIO)};
    struct box box = ((const struct box *)input_data(call, ANCHORS))[index % anchors];
    for (size_t axis = 0; axis < BOX_AXES; axis++) {
        box.lowest[axis] += (float)place[axis] * ratios[axis];
        box.highest[axis] += (float)place[axis] * ratios[axis];
    }
    return box;
}

static bool is_proposable(const struct box *box, const float *image_size, float least_size) {
    for (size_t axis = 0; axis < BOX_AXES; axis++) {
        const float size = box->highest[axis] - box->lowest[axis];
        if (!(size > least_size && box->lowest[axis] + size / 2 < image_extent(image_size, axis))) {
            return false;
        }
    }
    return true;
}

// Leaves an image's proposals in the scratch, and returns how many they are.
static size_t propose(const tarsia_custom_call *call, size_t image) {
    const size_t total = boxes_per_image(call);
    const float *scores = (const float *)input_data(call, SCORES) + image * total;
    const float *deltas = (const float *)input_data(call, DELTAS) + image * total * COORDINATES;
    const float *image_size = (const float *)input_data(call, IMAGE_SIZES) + image * BOX_AXES;
    struct candidate *candidates = call->scratch;
    for (size_t index = 0; index < total; index++) {
        const struct box anchor = anchor_of(call, index);
        candidates[index] = (struct candidate){
            .box = move_box(&anchor, deltas + index * COORDINATES, image_size),
            .score = isnan(scores[index]) ? -INFINITY : scores[index],
        };
    }
    const size_t considered = smaller(total, limit_at(call, MOST_CONSIDERED));
    if (considered < total) {
        sort_by_score(candidates, total);
    }
    size_t count = 0;
    for (size_t index = 0; index < considered; index++) {
        if (is_proposable(&candidates[index].box, image_size, real_at(call, LEAST_SIZE))) {
            candidates[count++] = candidates[index];
        }
    }
    const struct suppression rule = {
        .penalty = PENALTY_REMOVAL,
        .overlap_threshold = real_at(call, OVERLAP_THRESHOLD),
        .lowest_score = -INFINITY,
        .most_chosen = limit_at(call, MOST_PROPOSED),
    };
    return suppress(candidates, count, &rule);
}

static tarsia_status run_proposals(const tarsia_custom_call *call, tarsia_error *error) {
    for (int32_t anchor = 0; anchor < dimension(call, ANCHORS, 0); anchor++) {
        TRY_STATUS(
            expect_ordered_corners((const struct box *)input_data(call, ANCHORS) + anchor, error));
    }
    clear_outputs(call);
    const struct candidate *candidates = call->scratch;
    int32_t *found = output_data(call, FOUND_COUNT);
    for (int32_t image = 0; image < dimension(call, SCORES, 0); image++) {
        const size_t count = propose(call, (size_t)image);
        for (size_t index = 0; index < count; index++, (*found)++) {
            ((float *)output_data(call, FOUND_SCORES))[*found] = candidates[index].score;
            ((struct box *)output_data(call, FOUND_BOXES))[*found] = candidates[index].box;
            ((int32_t *)output_data(call, FOUND_BATCHES))[*found] = image;
        }
    }
    return TARSIA_OK;
}

const tarsia_custom_operator propose_boxes_operator = {
    .name = "propose_boxes",
    .min_inputs = PROPOSAL_INPUTS,
    .max_inputs = PROPOSAL_INPUTS,
    .output_count = PROPOSAL_OUTPUTS,
    .static_inputs = 1U << MOST_PROPOSED,
    .is_pure = true,
    .infer = infer_proposals,
    .scratch_bytes = proposal_scratch,
    .run = run_proposals,
};
