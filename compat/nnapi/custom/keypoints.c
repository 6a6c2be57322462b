// HEATMAP_MAX_KEYPOINT: the peak of each channel of a square map, refined between pixels by the
// quadratic through its neighbours, and placed in the map's box.
#include <math.h>

#include "custom/boxes.h"

enum {
    HEATMAPS,
    BOXES,
    FLATNESS, // a quadratic this close to having no extremum does not move the peak
    INPUT_COUNT,
};

enum {
    SCORES,
    KEYPOINTS,
    OUTPUT_COUNT,
};

// A peak moves no further than the edge of its neighbours.
static const float longest_shift = 1.5F;

struct heatmap {
    const float *values;
    int32_t size;
    size_t stride; // from one pixel to the next
    float flatness;
};

struct peak {
    float score;
    float position[BOX_AXES];
};

static tarsia_status infer(const tarsia_custom_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    TRY_STATUS(expect_shape(call, HEATMAPS,
                            (tarsia_shape){4, {ANY_SIZE, ANY_SIZE, ANY_SIZE, ANY_SIZE}}, error));
    const int32_t boxes = dimension(call, HEATMAPS, 0);
    const int32_t size = dimension(call, HEATMAPS, 1);
    const int32_t keypoints = dimension(call, HEATMAPS, 3);
    TRY_STATUS(expect_shape(call, BOXES, (tarsia_shape){2, {boxes, COORDINATES}}, error));
    shapes[SCORES] = (tarsia_shape){2, {boxes, keypoints}};
    shapes[KEYPOINTS] = (tarsia_shape){3, {boxes, keypoints, BOX_AXES}};
    return expect(size >= 2 && dimension(call, HEATMAPS, 2) == size,
                  "square maps of at least 2 by 2", error);
}

static size_t mirrored(int32_t position, int32_t size) {
    return (size_t)(position == size ? size - 2 : abs(position));
}

static float value_at(const struct heatmap *map, int32_t x, int32_t y) {
    const size_t pixel = mirrored(y, map->size) * (size_t)map->size + mirrored(x, map->size);
    return map->values[pixel * map->stride];
}

// One step of Newton's method.
static struct peak refine(const struct heatmap *map, int32_t x, int32_t y) {
    const float center = value_at(map, x, y);
    const float slope_x = (value_at(map, x + 1, y) - value_at(map, x - 1, y)) / 2;
    const float slope_y = (value_at(map, x, y + 1) - value_at(map, x, y - 1)) / 2;
    const float bend_x = value_at(map, x - 1, y) - 2 * center + value_at(map, x + 1, y);
    const float bend_y = value_at(map, x, y - 1) - 2 * center + value_at(map, x, y + 1);
    const float twist = (value_at(map, x + 1, y + 1) - value_at(map, x - 1, y + 1) -
                         value_at(map, x + 1, y - 1) + value_at(map, x - 1, y - 1)) /
                        4;
    const float determinant = bend_x * bend_y - twist * twist;
    if (fabsf(determinant) < map->flatness + map->flatness * (bend_x * bend_y)) {
        return (struct peak){center, {(float)x, (float)y}};
    }
    float shift_x = (twist * slope_y - bend_y * slope_x) / determinant;
    float shift_y = (twist * slope_x - bend_x * slope_y) / determinant;
    const float shortening = fminf(longest_shift / fmaxf(fabsf(shift_x), fabsf(shift_y)), 1);
    shift_x *= shortening;
    shift_y *= shortening;
    const float curve = (bend_x * shift_x + twist * shift_y) * shift_x +
                        (twist * shift_x + bend_y * shift_y) * shift_y;
    const float score = center + slope_x * shift_x + slope_y * shift_y + curve / 2;
    return (struct peak){score, {(float)x + shift_x, (float)y + shift_y}};
}

static struct peak find_peak(const struct heatmap *map) {
    const size_t size = (size_t)map->size;
    size_t best = 0;
    for (size_t pixel = 1; pixel < size * size; pixel++) {
        best = map->values[pixel * map->stride] > map->values[best * map->stride] ? pixel : best;
    }
    return refine(map, (int32_t)(best % size), (int32_t)(best / size));
}

static tarsia_status run(const tarsia_custom_call *call, tarsia_error *error) {
    const int32_t size = dimension(call, HEATMAPS, 1);
    const size_t keypoints = (size_t)dimension(call, HEATMAPS, 3);
    const float *maps = input_data(call, HEATMAPS);
    const struct box *box = input_data(call, BOXES);
    float *scores = output_data(call, SCORES);
    float *positions = output_data(call, KEYPOINTS);
    for (int32_t index = 0; index < dimension(call, BOXES, 0); index++, box++) {
        TRY_STATUS(expect_ordered_corners(box, error));
        for (size_t keypoint = 0; keypoint < keypoints; keypoint++) {
            const struct heatmap map = {maps + keypoint, size, keypoints, real_at(call, FLATNESS)};
            const struct peak peak = find_peak(&map);
            *scores++ = peak.score;
            for (size_t axis = 0; axis < BOX_AXES; axis++) {
                const float share = (peak.position[axis] + 0.5F) / (float)size;
                *positions++ = share * (box->highest[axis] - box->lowest[axis]) + box->lowest[axis];
            }
        }
        maps += (size_t)size * (size_t)size * keypoints;
    }
    return TARSIA_OK;
}

const tarsia_custom_operator find_keypoints_operator = {
    .name = "find_keypoints",
    .min_inputs = INPUT_COUNT,
    .max_inputs = INPUT_COUNT,
    .output_count = OUTPUT_COUNT,
    .is_pure = true,
    .infer = infer,
    .run = run,
};
