// ROI_ALIGN and ROI_POOLING: each divides boxes of an image into bins, and gives a pixel for each.
#include <math.h>

#include "custom/boxes.h"

enum {
    IMAGES,
    BOXES,
    BATCHES,
    OUTPUT_HEIGHT,
    OUTPUT_WIDTH,
    HEIGHT_RATIO, // of the boxes' coordinates to the image's
    WIDTH_RATIO,
    HEIGHT_SAMPLES,
    WIDTH_SAMPLES,
    ALIGNING_INPUTS,
    POOLING_INPUTS = HEIGHT_SAMPLES,

    X = 0,
    Y = 1,
};

// One box, along x or y, in pixels of the image.
struct span {
    float begin;
    float end;
    int32_t size; // of the image
    int32_t bins;
    int32_t samples; // in a bin; 0 for as many as it has pixels
};

struct region {
    const float *image;
    size_t channels;
    struct span spans[BOX_AXES];
};

typedef void (*bin_function)(const struct region *region, const int32_t *bin, float *output);

static tarsia_status infer(const tarsia_custom_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    TRY_STATUS(expect_shape(call, IMAGES,
                            (tarsia_shape){4, {ANY_SIZE, ANY_SIZE, ANY_SIZE, ANY_SIZE}}, error));
    TRY_STATUS(expect_shape(call, BOXES, (tarsia_shape){2, {ANY_SIZE, COORDINATES}}, error));
    const int32_t boxes = dimension(call, BOXES, 0);
    TRY_STATUS(expect_shape(call, BATCHES, (tarsia_shape){1, {boxes}}, error));
    const int32_t height = integer_at(call, OUTPUT_HEIGHT);
    const int32_t width = integer_at(call, OUTPUT_WIDTH);
    shapes[0] = (tarsia_shape){4, {boxes, height, width, dimension(call, IMAGES, 3)}};
    const bool has_pixels = dimension(call, IMAGES, 1) > 0 && dimension(call, IMAGES, 2) > 0;
    return expect(has_pixels && height > 0 && width > 0, "an image and an output with pixels",
                  error);
}

static tarsia_status read_span(const tarsia_custom_call *call, const struct box *box, size_t axis,
                               struct span *span, tarsia_error *error) {
    const float scale = 1 / real_at(call, axis == X ? WIDTH_RATIO : HEIGHT_RATIO);
    *span = (struct span){
        .begin = box->lowest[axis] * scale,
        .end = box->highest[axis] * scale,
        .size = dimension(call, IMAGES, axis == X ? 2 : 1),
        .bins = integer_at(call, axis == X ? OUTPUT_WIDTH : OUTPUT_HEIGHT),
    };
    if (call->input_count == ALIGNING_INPUTS) {
        span->samples = integer_at(call, axis == X ? WIDTH_SAMPLES : HEIGHT_SAMPLES);
    }
    TRY_STATUS(
        expect(scale > 0 && span->samples >= 0, "positive ratios, and no negative samples", error));
    const bool is_inside =
        span->begin >= 0 && span->begin <= span->end && span->end <= (float)span->size;
    return expect(is_inside, "a box that lies in the image", error);
}

static tarsia_status read_region(const tarsia_custom_call *call, size_t index,
                                 struct region *region, tarsia_error *error) {
    const struct box *box = (const struct box *)input_data(call, BOXES) + index;
    const int32_t batch = ((const int32_t *)input_data(call, BATCHES))[index];
    TRY_STATUS(
        expect(batch >= 0 && batch < dimension(call, IMAGES, 0), "the number of an image", error));
    TRY_STATUS(read_span(call, box, X, &region->spans[X], error));
    TRY_STATUS(read_span(call, box, Y, &region->spans[Y], error));
    region->channels = (size_t)dimension(call, IMAGES, 3);
    const size_t pixels = (size_t)region->spans[X].size * (size_t)region->spans[Y].size;
    region->image =
        (const float *)input_data(call, IMAGES) + (size_t)batch * pixels * region->channels;
    return TARSIA_OK;
}

static tarsia_status run_bins(const tarsia_custom_call *call, bin_function compute,
                              tarsia_error *error) {
    clear_outputs(call);
    float *output = output_data(call, 0);
    for (size_t index = 0; index < (size_t)dimension(call, BOXES, 0); index++) {
        struct region region = {0};
        TRY_STATUS(read_region(call, index, &region, error));
        int32_t bin[BOX_AXES];
        for (bin[Y] = 0; bin[Y] < region.spans[Y].bins; bin[Y]++) {
            for (bin[X] = 0; bin[X] < region.spans[X].bins; bin[X]++) {
                compute(&region, bin, output);
                output += region.channels;
            }
        }
    }
    return TARSIA_OK;
}

static const float *pixel_at(const struct region *region, int32_t row, int32_t column) {
    const size_t pixel = (size_t)row * (size_t)region->spans[X].size + (size_t)column;
    return region->image + pixel * region->channels;
}

// ---- ROI_ALIGN: the mean of interpolated samples ----

// The two pixels around a sample, with their weights.
struct neighbors {
    int32_t positions[2];
    float weights[2];
};

static float aligned_bin_size(const struct span *span) {
    return fmaxf(span->end - span->begin, 1) / (float)span->bins;
}

static int64_t sample_count(const struct span *span) {
    return span->samples > 0 ? span->samples : (int64_t)ceilf(aligned_bin_size(span));
}

static struct neighbors neighbors_of(const struct span *span, int32_t bin, int64_t sample) {
    const float bin_size = aligned_bin_size(span);
    const float step = bin_size / (float)sample_count(span);
    const float position = bin_size * (float)bin + span->begin + step / 2 + step * (float)sample;
    const int32_t last = span->size - 1;
    if ((double)position >= last) {
        return (struct neighbors){{last, last}, {1, 0}};
    }
    const int32_t before = (int32_t)position;
    const float share = position - (float)before;
    return (struct neighbors){{before, before + 1}, {1 - share, share}};
}

static void add_sample(const struct region *region, struct neighbors rows, struct neighbors columns,
                       float *sums) {
    for (size_t row = 0; row < 2; row++) {
        for (size_t column = 0; column < 2; column++) {
            const float *pixel = pixel_at(region, rows.positions[row], columns.positions[column]);
            const float weight = rows.weights[row] * columns.weights[column];
            for (size_t channel = 0; channel < region->channels; channel++) {
                sums[channel] += weight * pixel[channel];
            }
        }
    }
}

static void align_bin(const struct region *region, const int32_t *bin, float *output) {
    const int64_t rows = sample_count(&region->spans[Y]);
    const int64_t columns = sample_count(&region->spans[X]);
    for (int64_t row = 0; row < rows; row++) {
        const struct neighbors vertical = neighbors_of(&region->spans[Y], bin[Y], row);
        for (int64_t column = 0; column < columns; column++) {
            add_sample(region, vertical, neighbors_of(&region->spans[X], bin[X], column), output);
        }
    }
    for (size_t channel = 0; channel < region->channels; channel++) {
        output[channel] /= (float)(rows * columns);
    }
}

static tarsia_status run_aligning(const tarsia_custom_call *call, tarsia_error *error) {
    return run_bins(call, align_bin, error);
}

// ---- ROI_POOLING: the maximum over whole pixels, or 0 if a bin has none ----

// The box includes both of its rounded corners.
static float pooled_edge(const struct span *span, int32_t bin) {
    const float begin = roundf(span->begin);
    const float bin_size = (roundf(span->end) - begin + 1) / (float)span->bins;
    return bin_size * (float)bin + begin;
}

static int32_t clip_to_image(const struct span *span, float edge) {
    return (double)edge < span->size ? (int32_t)edge : span->size;
}

static void pool_bin(const struct region *region, const int32_t *bin, float *output) {
    int32_t begins[BOX_AXES];
    int32_t ends[BOX_AXES];
    for (size_t axis = 0; axis < BOX_AXES; axis++) {
        const struct span *span = &region->spans[axis];
        begins[axis] = clip_to_image(span, floorf(pooled_edge(span, bin[axis])));
        ends[axis] = clip_to_image(span, ceilf(pooled_edge(span, bin[axis] + 1)));
    }
    for (int32_t row = begins[Y]; row < ends[Y]; row++) {
        for (int32_t column = begins[X]; column < ends[X]; column++) {
            const float *pixel = pixel_at(region, row, column);
            const bool is_first = row == begins[Y] && column == begins[X];
            for (size_t channel = 0; channel < region->channels; channel++) {
                output[channel] =
                    is_first || pixel[channel] > output[channel] ? pixel[channel] : output[channel];
            }
        }
    }
}

static tarsia_status run_pooling(const tarsia_custom_call *call, tarsia_error *error) {
    return run_bins(call, pool_bin, error);
}

const tarsia_custom_operator align_regions_operator = {
    .name = "align_regions",
    .min_inputs = ALIGNING_INPUTS,
    .max_inputs = ALIGNING_INPUTS,
    .output_count = 1,
    .static_inputs = 1U << OUTPUT_HEIGHT | 1U << OUTPUT_WIDTH,
    .is_pure = true,
    .infer = infer,
    .run = run_aligning,
};

const tarsia_custom_operator pool_regions_operator = {
    .name = "pool_regions",
    .min_inputs = POOLING_INPUTS,
    .max_inputs = POOLING_INPUTS,
    .output_count = 1,
    .static_inputs = 1U << OUTPUT_HEIGHT | 1U << OUTPUT_WIDTH,
    .is_pure = true,
    .infer = infer,
    .run = run_pooling,
};
