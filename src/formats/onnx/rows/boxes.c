// The operators of detection models, which work on boxes.
#include <math.h>

#include "formats/onnx/rows/rows.h"
#include "ops/attributes.h"

// From a centre and two sizes.
static struct value *corners_of(struct value *boxes) {
    struct value *centers = part_of(boxes, -1, 0, 2);
    struct value *halves = with_number(&operator_mul, part_of(boxes, -1, 2, INT64_MAX), 0.5);
    return joined(VALUES(minus(centers, halves), plus(centers, halves)), -1);
}

static struct value *given_or(struct onnx_node *node, size_t index, struct value *otherwise) {
    struct value *input = given_input(node, index);
    return input != NULL ? input : otherwise;
}

static struct value *lower_suppression(struct onnx_node *node) {
    struct value *boxes = input_at(node, 0);
    struct value *scores = input_at(node, 1);
    if (integer_attribute(node, "center_point_box", 0) != 0) {
        boxes = corners_of(boxes);
    }
    struct value *most = with_number(&operator_maximum, given_or(node, 2, integer(boxes, 0)), 0);
    struct value *selected =
        emit_as(TARSIA_INT32, &operator_batched_non_max_suppression,
                VALUES(boxes, scores, binary(&operator_minimum, most, size_of(scores, 2)),
                       given_or(node, 3, number_like(scores, 0)),
                       given_or(node, 4, number_like(scores, -INFINITY))),
                NULL);
    struct value *is_used = with_number(&operator_greater_equal, with_rank(selected, 3), 0);
    struct value *places =
        with_rank(emit_as(TARSIA_INT64, &operator_where, VALUES(is_used), NULL), 2);
    struct value *numbers = with_rank(binary(&operator_gather_nd, selected, places), 1);
    return joined(VALUES(part_of(places, 1, 0, 2),
                         unsqueezed(cast(numbers, TARSIA_INT64), INTEGERS(boxes, 1))),
                  1);
}

// ---- Regions ----

struct regions {
    struct value *boxes;
    struct value *images;
    int64_t sizes[2];
    enum region_pooling mode;
    int64_t samples;
    bool centers_pixels;
};

static struct value *pool_regions(struct onnx_node *node, const struct regions *regions) {
    struct value *input = input_at(node, 0);
    struct value *pixels = transposed(input, INTEGERS(input, 0, 2, 3, 1));
    if (input->tensor.type != TARSIA_FLOAT32) {
        return REFUSE(node, "expected float16 or float32, found %s",
                      tarsia_type_name(input->tensor.type));
    }
    return channels_first(
        emit(&operator_region_pool, VALUES(pixels, regions->boxes, regions->images),
             SETTINGS({"mode", regions->mode}, {"height", (double)regions->sizes[0]},
                      {"width", (double)regions->sizes[1]}, {"samples", (double)regions->samples},
                      {"half_pixel_centers", regions->centers_pixels},
                      {"scale", real_attribute(node, "spatial_scale", 1)})));
}

static struct value *lower_region_align(struct onnx_node *node) {
    static const char *const modes[] = {"avg", "max", NULL};
    static const char *const mappings[] = {"half_pixel", "output_half_pixel", NULL};
    static const char mapping[] = "coordinate_transformation_mode";
    const struct regions regions = {
        input_at(node, 1),
        input_at(node, 2),
        {integer_attribute(node, "output_height", 1), integer_attribute(node, "output_width", 1)},
        (enum region_pooling)choice_attribute(node, "mode", modes),
        integer_attribute(node, "sampling_ratio", 0),
        node->opset >= 16 && choice_attribute(node, mapping, mappings) == 0,
    };
    return pool_regions(node, &regions);
}

static struct value *lower_region_maximum(struct onnx_node *node) {
    struct value *rows = input_at(node, 1);
    struct regions regions = {part_of(rows, 1, 1, INT64_MAX),
                              cast(gathered(rows, integer(rows, 0), 1), TARSIA_INT32),
                              .mode = REGION_LARGEST_PIXEL};
    list_attribute(node, "pooled_shape", COUNT_OF(regions.sizes), 0, regions.sizes);
    return pool_regions(node, &regions);
}

const struct onnx_row onnx_boxes_rows[] = {
    ROW("MaxRoiPool", lower_region_maximum, 2, 2),
    ROW("NonMaxSuppression", lower_suppression, 2, 5),
    ROW("RoiAlign", lower_region_align, 3, 3),
    END_OF_ROWS,
};
