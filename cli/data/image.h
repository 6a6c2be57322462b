// Decoded images, and resizing them.
#ifndef TARSIA_CLI_IMAGE_H
#define TARSIA_CLI_IMAGE_H

#include "common/boxes.h"
#include "common/files.h"

enum {
    GREY = 1,
    RGB = 3,
};

// Rows from the top, with one byte for each channel. Release the pixels with free.
struct image {
    size_t width;
    size_t height;
    size_t channels; // GREY or RGB
    unsigned char *pixels;
    int orientation; // EXIF's, from 1 to 8; anything else means upright
    bool had_alpha;  // which was dropped
};

bool is_image(const struct contents *file);

// Decodes a file that is_image accepts, and turns it upright.
bool image_decode(const struct contents *file, struct image *image);

// Of an RGB image. Write errors stay on the stream.
bool encode_png(FILE *stream, const struct image *image);

// ---- resize.c ----

enum resize_mode {
    RESIZE_STRETCH,
    RESIZE_CROP,
    RESIZE_LETTERBOX,
};

// By mode, ending in NULL.
extern const char *const resize_mode_names[];

// Gives `height` rows of `width` pixels of the image's channels, from 0 to 255. Release with free.
float *image_resize(const struct image *image, size_t width, size_t height, enum resize_mode mode);

// What that result covers, in the image's pixels: less than the image for a crop, and more for a
// letterbox.
struct box image_resize_view(const struct image *image, size_t width, size_t height,
                             enum resize_mode mode);

// ---- For the decoders ----

// Allocates the pixels, once the size and channels are set.
bool image_allocate(const struct contents *file, struct image *image);

// The orientation in an EXIF block that starts at its TIFF header, or 0.
int exif_orientation(const unsigned char *block, size_t size);

bool decode_jpeg(const struct contents *file, struct image *image);
bool decode_png(const struct contents *file, struct image *image);
bool decode_bmp(const struct contents *file, struct image *image);

#endif
