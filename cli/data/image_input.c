#include "data/image_input.h"

#include <stdlib.h>

#include "common/elements.h"
#include "common/report.h"
#include "common/text.h"

// ---- Layout ----

enum {
    NO_AXIS = -1
};

// Where an image's axes are in a tensor. The columns follow the rows; every other axis has size 1.
struct image_axes {
    int32_t rows;
    int32_t channels; // NO_AXIS for grey
};

static bool axes_fit(const tarsia_shape *shape, uint32_t dynamic_axes, struct image_axes axes) {
    if (axes.rows < 0) {
        return false;
    }
    // In any other layout than NHWC, a single row or column is more likely a vector of features.
    const int32_t least_size = shape->rank == 4 && axes.channels == 3 ? 1 : 2;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        const int32_t size = shape->dimensions[axis];
        const bool is_spatial = axis == axes.rows || axis == axes.rows + 1;
        const bool fits =
            is_spatial ? size >= least_size : size == 1 || (axis == axes.channels && size == RGB);
        if (!fits && !is_dynamic(dynamic_axes, axis)) {
            return false;
        }
    }
    return true;
}

// Tries channels last, then channels first or none. A fixed number of channels goes before a
// dynamic one, so that 1x3x?x? is not taken for three rows.
static bool find_axes(const tarsia_shape *shape, uint32_t dynamic_axes, struct image_axes *axes) {
    const int32_t rank = shape->rank;
    const struct image_axes last = {rank - 3, rank - 1};
    const struct image_axes first = {rank - 2, rank >= 3 ? rank - 3 : NO_AXIS};
    const bool last_fits = axes_fit(shape, dynamic_axes, last);
    const bool first_fits = axes_fit(shape, dynamic_axes, first);
    const bool first_is_surer = last_fits && first_fits &&
                                is_dynamic(dynamic_axes, last.channels) &&
                                !is_dynamic(dynamic_axes, first.channels);
    *axes = last_fits && !first_is_surer ? last : first;
    return last_fits || first_fits;
}

bool is_flat(const tarsia_shape *shape) {
    return shape->rank > 0 &&
           (size_t)shape->dimensions[shape->rank - 1] == tarsia_shape_elements(shape);
}

void image_input_shape(const struct image *image, uint32_t dynamic_axes, tarsia_shape *shape) {
    struct image_axes axes;
    // The first axis of a matrix is far more often a batch than rows of pixels.
    if (shape->rank < 3 || !find_axes(shape, dynamic_axes, &axes)) {
        return;
    }
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        size_t size = axis == axes.channels && axis > 0 ? image->channels : 1;
        if (axis == axes.rows || axis == axes.rows + 1) {
            size = axis == axes.rows ? image->height : image->width;
        }
        if (is_dynamic(dynamic_axes, axis)) {
            shape->dimensions[axis] = (int32_t)size;
        }
    }
}

static struct layout layout_of_axes(const tarsia_shape *shape, struct image_axes axes) {
    return (struct layout){
        .height = (size_t)shape->dimensions[axes.rows],
        .width = (size_t)shape->dimensions[axes.rows + 1],
        .channels = axes.channels == NO_AXIS ? GREY : (size_t)shape->dimensions[axes.channels],
        .planar = axes.channels < axes.rows,
    };
}

bool find_picture_layout(const tarsia_shape *shape, struct layout *layout) {
    struct image_axes axes;
    if (!find_axes(shape, 0, &axes)) {
        return false;
    }
    *layout = layout_of_axes(shape, axes);
    return true;
}

// Pixels that come in the tensor's own shape are one grey row if that is not an image's.
static struct layout array_layout(const tarsia_shape *shape) {
    struct layout layout = {1, tarsia_shape_elements(shape), GREY, false};
    find_picture_layout(shape, &layout);
    return layout;
}

bool takes_any_image_size(const tarsia_shape *shape) {
    struct image_axes axes;
    return find_axes(shape, 0, &axes);
}

static bool find_layout(const struct image_input *input, const tarsia_tensor *tensor,
                        struct layout *layout) {
    const tarsia_shape *shape = &tensor->shape;
    const struct image *image = input->image;
    const bool is_numeric = tensor->type != TARSIA_BOOL && tensor->type != TARSIA_TYPE_OPAQUE;
    if (is_numeric && find_picture_layout(shape, layout)) {
        return true;
    }
    // A flat input does not tell its width, so it takes only an image of just its size.
    const size_t pixels = image->width * image->height;
    const size_t elements = tarsia_shape_elements(shape);
    if (is_numeric && is_flat(shape) && (elements == pixels * GREY || elements == pixels * RGB)) {
        *layout = (struct layout){image->height, image->width, elements / pixels, false};
        return true;
    }
    return FAIL("%s: input '%s' expected %s, found a %zux%zu image; an image suits only an input "
                "of one picture with 1 or 3 channels, so give a .npy file",
                input->path, tensor->name, tensor_phrase(tensor).text, image->width, image->height);
}

// ---- Normalisation ----

static struct channel_values one_value(double value) {
    return (struct channel_values){.count = 1, .values = {value}};
}

static struct channel_values stated_values(const float *values, size_t count) {
    struct channel_values result = {.count = count};
    for (size_t channel = 0; channel < count; channel++) {
        result.values[channel] = values[channel];
    }
    return result;
}

// An 8-bit input was calibrated on images, so its range stands for the pixels' range, whatever the
// real values are. Nothing in a float input tells its range; 0 to 1 is the most common.
static struct conversion assumed_conversion(const tarsia_tensor *tensor) {
    const bool is_real = is_float_type(tensor->type) ||
                         (tensor->quantization.count > 0 && tarsia_type_bytes(tensor->type) > 1);
    return (struct conversion){
        .means = one_value(tensor->type == TARSIA_INT8 ? -INT8_MIN : 0),
        .deviations = one_value(is_real ? UINT8_MAX : 1),
        .is_stored_value = !is_real,
        .source = "assumed: --mean and --std override it",
    };
}

static bool check_channel_count(const char *option, struct channel_values values, size_t channels) {
    return values.count <= 1 || values.count == channels ||
           FAIL("%s: expected one value for a grey input, found %zu", option, values.count);
}

static struct conversion find_conversion(const struct image_input *input,
                                         const tarsia_tensor *tensor, size_t channels) {
    const tarsia_normalization *stated = &input->stated;
    const struct image_options *options = input->options;
    // An integer input with no scale cannot hold normalised values, and takes the pixels.
    const bool takes_reals = is_float_type(tensor->type) || tensor->quantization.count > 0;
    const bool is_stated = takes_reals && (stated->count == 1 || stated->count == channels);
    const bool is_given = options->means.count > 0 || options->deviations.count > 0;
    if (!is_stated && !is_given) {
        return assumed_conversion(tensor);
    }
    struct conversion conversion = {
        .means = is_stated ? stated_values(stated->means, stated->count) : one_value(0),
        .deviations = is_stated ? stated_values(stated->deviations, stated->count) : one_value(1),
        .source = is_given ? "as given" : "from the model's metadata",
    };
    if (options->means.count > 0) {
        conversion.means = options->means;
    }
    if (options->deviations.count > 0) {
        conversion.deviations = options->deviations;
    }
    if (is_stated && (options->means.count > 0) != (options->deviations.count > 0)) {
        conversion.source = "one as given, the other from the model's metadata";
    }
    return conversion;
}

bool choose_conversion(const struct image_input *input, const tarsia_tensor *tensor,
                       struct conversion *conversion) {
    struct layout layout;
    if (input->image == NULL) {
        layout = array_layout(&tensor->shape);
    } else if (!find_layout(input, tensor, &layout)) {
        return false;
    }
    *conversion = find_conversion(input, tensor, layout.channels);
    conversion->layout = layout;
    return check_channel_count("--mean", input->options->means, layout.channels) &&
           check_channel_count("--std", input->options->deviations, layout.channels);
}

static double channel_value(const struct channel_values *values, size_t channel) {
    return values->values[values->count == 1 ? 0 : channel];
}

static struct phrase values_phrase(const struct channel_values *values) {
    struct phrase phrase = {""};
    for (size_t channel = 0; channel < values->count; channel++) {
        phrase_append(&phrase, "%s%g", channel == 0 ? "" : ",", values->values[channel]);
    }
    return phrase;
}

struct phrase conversion_phrase(const struct conversion *conversion, const tarsia_tensor *tensor) {
    const bool is_quantized = tensor->quantization.count > 0 && !conversion->is_stored_value;
    struct phrase phrase = {""};
    phrase_append(&phrase, "%s as (pixel - mean) / std with mean %s and std %s (%s)",
                  is_quantized ? "quantised" : "stored", values_phrase(&conversion->means).text,
                  values_phrase(&conversion->deviations).text, conversion->source);
    return phrase;
}

// ---- Filling ----

bool store_pixel(const struct conversion *conversion, const tarsia_tensor *tensor,
                 struct pixel_value pixel, void *data) {
    const struct layout *layout = &conversion->layout;
    const size_t index = pixel_index(layout, pixel.position, pixel.channel);
    const double value = (pixel.value - channel_value(&conversion->means, pixel.channel)) /
                         channel_value(&conversion->deviations, pixel.channel);
    const double stored =
        conversion->is_stored_value ? value : element_quantize(tensor, index, value);
    return element_store(tensor->type, data, index, stored);
}

// One of the tensor's channels, from a pixel of the image.
static double pixel_channel(const struct image_input *input, const float *pixel, size_t channel,
                            size_t channels) {
    if (input->image->channels == GREY) {
        return pixel[0];
    }
    if (channels == GREY) {
        // The luma of ITU-R BT.601, as Pillow, OpenCV and TensorFlow compute it.
        return 0.299 * pixel[0] + 0.587 * pixel[1] + 0.114 * pixel[2];
    }
    return pixel[input->options->bgr ? RGB - 1 - channel : channel];
}

static void note_conversion(const struct image_input *input, const struct layout *layout,
                            const struct conversion *conversion, const tarsia_tensor *tensor) {
    const struct image *image = input->image;
    struct phrase size = {""};
    phrase_append(&size, "%zux%zu", image->width, image->height);
    if (image->width != layout->width || image->height != layout->height) {
        phrase_append(&size, " resized (%s) to %zux%zu", resize_mode_names[input->options->resize],
                      layout->width, layout->height);
    }
    const char *order = input->options->bgr ? "BGR" : "RGB";
    note("%s: %s, %s%s; %s", input->path, size.text, layout->channels == GREY ? "grey" : order,
         layout->planar && layout->channels > 1 ? " in planes" : "",
         conversion_phrase(conversion, tensor).text);
}

bool image_input_fill(const struct image_input *input, const tarsia_tensor *tensor, void *data) {
    struct conversion conversion;
    if (!choose_conversion(input, tensor, &conversion)) {
        return false;
    }
    const struct layout layout = conversion.layout;
    float *resized =
        image_resize(input->image, layout.width, layout.height, input->options->resize);
    const size_t pixels = layout.width * layout.height;
    size_t clipped = 0;
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        const float *source = resized + pixel * input->image->channels;
        for (size_t channel = 0; channel < layout.channels; channel++) {
            const double value = pixel_channel(input, source, channel, layout.channels);
            clipped += !store_pixel(&conversion, tensor,
                                    (struct pixel_value){pixel, channel, value}, data);
        }
    }
    free(resized);
    note_conversion(input, &layout, &conversion, tensor);
    if (clipped > 0) {
        note("%s: %zu of %zu values are outside the input's range and were clipped; check --mean "
             "and --std",
             input->path, clipped, pixels * layout.channels);
    }
    return true;
}
