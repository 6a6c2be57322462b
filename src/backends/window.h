// Window kernels see every tensor as an image of batches x rows x columns x channels: the last
// three axes, with all earlier ones folded into the batches and missing ones taken as 1.
#ifndef TARSIA_BACKENDS_WINDOW_H
#define TARSIA_BACKENDS_WINDOW_H

#include "base/arithmetic.h"
#include "graph/operator.h"

struct extent {
    int32_t batches;
    int32_t rows;
    int32_t columns;
    int32_t channels;
};

struct window {
    struct range batches;
    struct range rows;
    struct range columns;
    struct range channels;
};

// Where an image's elements lie. A pixel's channels are adjacent; strides are in bytes. The last
// three members are 0 unless only a part of the image is held.
struct image {
    unsigned char *data;
    size_t batch_stride;
    size_t row_stride;
    size_t pixel_stride;
    int32_t first_row; // the one at `data`
    int32_t ring_rows; // in a line buffer, rows this far apart are in the same place
    // In a tile, which only outputs and element-wise inputs are: the offset, by batch, column and
    // channel, at which `data` stands.
    size_t first_byte;
};

struct extent extent_of(const tarsia_shape *shape);

static inline struct window whole_window(struct extent extent) {
    return (struct window){
        {0, extent.batches}, {0, extent.rows}, {0, extent.columns}, {0, extent.channels}};
}

struct image dense_image(void *data, struct extent extent, size_t element_bytes);

static inline size_t range_size(struct range range) {
    return (size_t)(range.end - range.begin);
}

static inline bool range_contains(struct range range, int32_t position) {
    return position >= range.begin && position < range.end;
}

static inline struct range range_intersect(struct range first, struct range second) {
    const int32_t begin = (int32_t)clamp_int(first.begin, second.begin, second.end);
    return (struct range){begin, (int32_t)clamp_int(first.end, begin, second.end)};
}

static inline bool window_is_empty(const struct window *window) {
    return range_size(window->batches) == 0 || range_size(window->rows) == 0 ||
           range_size(window->columns) == 0 || range_size(window->channels) == 0;
}

static inline int32_t image_row_slot(const struct image *image, int32_t row) {
    return image->ring_rows != 0 ? row % image->ring_rows : row - image->first_row;
}

// Kernels find their operands only through this and the three below, since rows need not be evenly
// spaced.
static inline unsigned char *image_element(const struct image *image, int32_t batch, int32_t row,
                                           int32_t column, size_t channel_bytes) {
    return image->data + ((size_t)batch * image->batch_stride +
                          (size_t)image_row_slot(image, row) * image->row_stride +
                          (size_t)column * image->pixel_stride + channel_bytes - image->first_byte);
}

static inline unsigned char *image_pixel(const struct image *image, int32_t batch, int32_t row,
                                         int32_t column) {
    return image_element(image, batch, row, column, 0);
}

static inline unsigned char *image_row(const struct image *image, int32_t batch, int32_t row) {
    return image_element(image, batch, row, 0, 0);
}

// The window's first element in one of its rows.
static inline unsigned char *window_row(const struct image *image, const struct window *window,
                                        int32_t batch, int32_t row, size_t element_bytes) {
    return image_element(image, batch, row, window->columns.begin,
                         (size_t)window->channels.begin * element_bytes);
}

// How many of `rows`, from the first, can be treated as one row, because the pixel stride also
// leads from the last of their `columns` pixels to the first of the next.
static inline int32_t image_joined_rows(const struct image *image, struct range rows,
                                        size_t columns) {
    if (image->row_stride != columns * image->pixel_stride) {
        return 1;
    }
    const int32_t count = rows.end - rows.begin;
    if (image->ring_rows == 0) {
        return count;
    }
    return (int32_t)min_int(count, image->ring_rows - image_row_slot(image, rows.begin));
}

#endif
