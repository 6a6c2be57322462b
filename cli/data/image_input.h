// Turns an image into a model's input: layout, size, colour, normalisation and quantisation.
#ifndef TARSIA_CLI_IMAGE_INPUT_H
#define TARSIA_CLI_IMAGE_INPUT_H

#include "common/text.h"
#include "data/image.h"
#include "tarsia/metadata.h"

// None, one for all channels, or one for each.
struct channel_values {
    size_t count;
    double values[RGB];
};

// What the user asked for.
struct image_options {
    struct channel_values means;
    struct channel_values deviations;
    bool bgr;
    enum resize_mode resize;
};

struct image_input {
    const char *path;
    const struct image *image; // NULL for pixels that already have the shape of the tensor
    const struct image_options *options;
    tarsia_normalization stated; // by the model's metadata
};

struct layout {
    size_t height;
    size_t width;
    size_t channels;
    bool planar;
};

static inline size_t pixel_index(const struct layout *layout, size_t position, size_t channel) {
    return layout->planar ? channel * layout->width * layout->height + position
                          : position * layout->channels + channel;
}

// How pixels become a tensor's elements.
struct conversion {
    struct channel_values means;
    struct channel_values deviations;
    // The result is what the tensor stores, and is not quantised again.
    bool is_stored_value;
    const char *source;
    struct layout layout;
};

bool choose_conversion(const struct image_input *input, const tarsia_tensor *tensor,
                       struct conversion *conversion);

// "stored as (pixel - mean) / std with ..."
struct phrase conversion_phrase(const struct conversion *conversion, const tarsia_tensor *tensor);

struct pixel_value {
    size_t position;
    size_t channel;
    double value;
};

// False if the value was clipped.
bool store_pixel(const struct conversion *conversion, const tarsia_tensor *tensor,
                 struct pixel_value pixel, void *data);

// False, with the layout unchanged, if the shape is not that of one picture.
bool find_picture_layout(const tarsia_shape *shape, struct layout *layout);

// Whether only the last axis is longer than 1.
bool is_flat(const tarsia_shape *shape);

// Whether the shape tells the size to resize to, which a flat one does not.
bool takes_any_image_size(const tarsia_shape *shape);

// Sets the dynamic axes of `shape` from the image, where the shape is that of an image.
void image_input_shape(const struct image *image, uint32_t dynamic_axes, tarsia_shape *shape);

// Writes the tensor's data, and notes what was assumed.
bool image_input_fill(const struct image_input *input, const tarsia_tensor *tensor, void *data);

#endif
