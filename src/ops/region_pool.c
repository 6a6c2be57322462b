// region_pool: cuts a box out of an image and pools it to a fixed grid of bins, as detectors do
// between their stages.
#include <math.h>

#include "base/arithmetic.h"
#include "ops/attributes.h"
#include "ops/fields.h"
#include "ops/indices.h"
#include "ops/operators.h"

enum input {
    INPUT,
    BOXES,
    IMAGES,
};

enum {
    BOX_VALUES = 4, // left, top, right and bottom
    // Along a bin's side. Models ask for 1 to 4, and a small file must not ask for hours.
    MOST_STATED_SAMPLES = 64,
    // A float counts no further.
    MOST_SAMPLES = 1 << 24,
};

struct region_attributes {
    int32_t mode;
    int32_t height;
    int32_t width;
    int32_t samples; // 0 for one to each pixel
    int32_t half_pixel_centers;
    float scale;
};

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    const struct region_attributes *attributes = call->attributes;
    const tarsia_tensor *input = call->inputs[INPUT].tensor;
    const tarsia_tensor *images = call->inputs[IMAGES].tensor;
    TRY(check_uniform_type(call, 2, TYPE_BIT(TARSIA_FLOAT32), error));
    TRY(check_rank(input, "the input", 4, error));
    TRY(check_index_type(images, "the images' numbers", error));
    TRY(check_rank(images, "the images' numbers", 1, error));
    const int32_t count = images->shape.dimensions[0];
    TRY(check_shape(call->inputs[BOXES].tensor, "the boxes",
                    &(tarsia_shape){2, {count, BOX_VALUES}}, error));
    if (input->shape.dimensions[1] == 0 || input->shape.dimensions[2] == 0) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected an image with pixels, found %s",
                    shape_text(&input->shape).text);
    }
    shapes[0] = (tarsia_shape){
        4, {count, attributes->height, attributes->width, input->shape.dimensions[3]}};
    return TARSIA_OK;
}

// One side of a bin.
struct side {
    int32_t size; // of the image
    float start;
    float step;
    float count; // of samples
    // The samples that may lie in the image, or else the pixels.
    int32_t begin;
    int32_t end;
};

struct bin {
    enum region_pooling mode;
    struct side rows;
    struct side columns;
    const float *image;
    size_t channels;
    float *result;
};

// A NaN gives 0.
static int32_t bounded(float number, int32_t most) {
    return number > 0 ? (int32_t)fmin(number, most) : 0;
}

// `edges` has a box's first coordinate on this axis, and two places later its second.
static struct side side_of(const struct region_attributes *attributes, const float *edges,
                           int32_t size, int32_t bin, int32_t bin_count) {
    const float shift = attributes->half_pixel_centers ? 0.5F : 0;
    const float first = edges[0] * attributes->scale - shift;
    const float last = edges[2] * attributes->scale - shift;
    const float index = (float)bin;
    const float bins = (float)bin_count;
    if (attributes->mode == REGION_LARGEST_PIXEL) {
        const float length = fmaxf(roundf(last) - roundf(first) + 1, 1) / bins;
        return (struct side){size, .begin = bounded(roundf(first) + floorf(index * length), size),
                             .end = bounded(roundf(first) + ceilf((index + 1) * length), size)};
    }
    const float length = (shift != 0 ? last - first : fmaxf(last - first, 1)) / bins;
    const int32_t count =
        attributes->samples != 0 ? attributes->samples : bounded(ceilf(length), MOST_SAMPLES);
    struct side side = {size, first + index * length, .count = (float)max_int(count, 1),
                        .end = count};
    side.step = length / side.count;
    // A huge box costs no more than the image. One sample outside it stays, to stand for the rest.
    if (count > MOST_STATED_SAMPLES) {
        side.begin = bounded((-1 - side.start) / side.step - 2, count - 1);
        side.end = (int32_t)min_int(side.begin + 2 * (int64_t)size + 8, count);
    }
    return side;
}

struct neighbors {
    size_t pixels[2];
    float weights[2];
};

// A sample that is more than a pixel outside the image is zero.
static struct neighbors neighbors_of(const struct side *side, int32_t sample) {
    const float place = side->start + ((float)sample + 0.5F) * side->step;
    if (!(place >= -1 && place <= (float)side->size)) {
        return (struct neighbors){0};
    }
    const int32_t low = bounded(place, side->size - 1);
    const bool has_next = low < side->size - 1;
    const float share = has_next && place > 0 ? place - (float)low : 0;
    return (struct neighbors){{(size_t)low, (size_t)low + has_next}, {1 - share, share}};
}

static void take_pixel(const struct bin *bin, size_t row, size_t column, float weight) {
    const float *pixel = bin->image + (row * (size_t)bin->columns.size + column) * bin->channels;
    float *result = bin->result;
    if (bin->mode == REGION_AVERAGE) {
        for (size_t channel = 0; channel < bin->channels; channel++) {
            result[channel] += weight * pixel[channel];
        }
        return;
    }
    for (size_t channel = 0; channel < bin->channels; channel++) {
        const float term = weight * pixel[channel];
        result[channel] = term > result[channel] ? term : result[channel];
    }
}

static void take_sample(const struct bin *bin, int32_t row, int32_t column) {
    const struct neighbors y = neighbors_of(&bin->rows, row);
    const struct neighbors x = neighbors_of(&bin->columns, column);
    const float share =
        bin->mode == REGION_AVERAGE ? 1 / (bin->rows.count * bin->columns.count) : 1;
    for (size_t corner = 0; corner < 4; corner++) {
        take_pixel(bin, y.pixels[corner / 2], x.pixels[corner % 2],
                   y.weights[corner / 2] * x.weights[corner % 2] * share);
    }
}

static void pool_bin(const struct bin *bin) {
    const bool is_empty =
        bin->rows.begin >= bin->rows.end || bin->columns.begin >= bin->columns.end;
    for (size_t channel = 0; channel < bin->channels; channel++) {
        bin->result[channel] = is_empty || bin->mode == REGION_AVERAGE ? 0 : -INFINITY;
    }
    for (int32_t row = bin->rows.begin; row < bin->rows.end; row++) {
        for (int32_t column = bin->columns.begin; column < bin->columns.end; column++) {
            if (bin->mode == REGION_LARGEST_PIXEL) {
                take_pixel(bin, (size_t)row, (size_t)column, 1);
            } else {
                take_sample(bin, row, column);
            }
        }
    }
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    const struct region_attributes *attributes = call->attributes;
    const tarsia_shape *input = &call->inputs[INPUT].tensor->shape;
    struct bin bin = {(enum region_pooling)attributes->mode,
                      .channels = (size_t)input->dimensions[3], .result = call->outputs[0].data};
    for (size_t box = 0; box < (size_t)call->outputs[0].tensor->shape.dimensions[0]; box++) {
        const float *edges = (const float *)call->inputs[BOXES].data + box * BOX_VALUES;
        int32_t image = 0;
        TRY(read_position(&call->inputs[IMAGES], box, input->dimensions[0], &image, error));
        bin.image =
            (const float *)call->inputs[INPUT].data + (size_t)image * shape_product(input, 1, 4);
        for (int32_t row = 0; row < attributes->height; row++) {
            bin.rows =
                side_of(attributes, edges + 1, input->dimensions[1], row, attributes->height);
            for (int32_t column = 0; column < attributes->width; column++) {
                bin.columns =
                    side_of(attributes, edges, input->dimensions[2], column, attributes->width);
                pool_bin(&bin);
                bin.result += bin.channels;
            }
        }
    }
    return TARSIA_OK;
}

static const char *const modes[] = {"average", "largest_term", "largest_pixel", NULL};

static const struct attribute_field fields[] = {
    CHOICE_FIELD(region_attributes, mode, modes),
    INTEGER_FIELD(region_attributes, height, 1, INT32_MAX, 1),
    INTEGER_FIELD(region_attributes, width, 1, INT32_MAX, 1),
    INTEGER_FIELD(region_attributes, samples, 0, MOST_STATED_SAMPLES, 0),
    FLAG_FIELD(region_attributes, half_pixel_centers),
    REAL_FIELD(region_attributes, scale, 1),
    END_OF_FIELDS,
};

const struct operator_descriptor operator_region_pool = {
    .name = "region_pool",
    .manual =
        {"input, boxes as left, top, right and bottom, each box's image",
         "float32; a bin has `samples` bilinear samples a side, or with 0 one for each pixel, "
         "as in RoI Align; `largest_pixel` is RoI pooling"},
    .min_inputs = 3,
    .max_inputs = 3,
    .output_count = 1,
    .fields = fields,
    .attribute_bytes = sizeof(struct region_attributes),
    .infer = infer,
    .run = run,
};
