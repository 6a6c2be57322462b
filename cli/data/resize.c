// Bilinear resizing. In shrinking, the filter widens to cover every source pixel, which is the
// antialiasing of Pillow and torchvision.
#include <math.h>
#include <stdlib.h>

#include "common/allocation.h"
#include "data/image.h"

const char *const resize_mode_names[] = {
    [RESIZE_STRETCH] = "stretch",
    [RESIZE_CROP] = "crop",
    [RESIZE_LETTERBOX] = "letterbox",
    NULL,
};

// Along one axis: the part of the source that is used, and the part of the target that it fills.
struct axis_map {
    size_t source_size;
    double source_start;
    double source_length;
    size_t target_start;
    size_t target_length;
};

// The source pixels that make one target pixel.
struct taps {
    size_t first;
    size_t end;
    float *weights; // release with free
};

// `zoom` is the magnification of both axes, for the modes that keep proportions.
static struct axis_map map_axis(size_t source, size_t target, enum resize_mode mode, double zoom) {
    struct axis_map map = {source, 0, (double)source, 0, target};
    if (mode == RESIZE_CROP) {
        map.source_length = (double)target / zoom;
        map.source_start = ((double)source - map.source_length) / 2;
    } else if (mode == RESIZE_LETTERBOX) {
        map.target_length = (size_t)fmax(round((double)source * zoom), 1);
        map.target_start = (target - map.target_length) / 2;
    }
    return map;
}

static double tap_weight(double center, double radius, size_t pixel) {
    return fmax(1 - fabs((double)pixel + 0.5 - center) / radius, 0);
}

static struct taps find_taps(const struct axis_map *map, size_t position) {
    const double step = map->source_length / (double)map->target_length;
    const double center = map->source_start + ((double)position + 0.5) * step;
    const double radius = fmax(step, 1);
    struct taps taps = {
        .first = (size_t)fmax(floor(center - radius), 0),
        .end = (size_t)fmin(ceil(center + radius), (double)map->source_size),
    };
    double total = 0;
    for (size_t pixel = taps.first; pixel < taps.end; pixel++) {
        total += tap_weight(center, radius, pixel);
    }
    taps.weights = allocate(taps.end - taps.first, sizeof(*taps.weights));
    for (size_t pixel = taps.first; pixel < taps.end; pixel++) {
        taps.weights[pixel - taps.first] = (float)(tap_weight(center, radius, pixel) / total);
    }
    return taps;
}

// Blends rows of the image into one line of its full width.
static void blend_rows(const struct image *image, struct taps taps, float *line) {
    const size_t length = image->width * image->channels;
    for (size_t index = 0; index < length; index++) {
        line[index] = 0;
    }
    for (size_t y = taps.first; y < taps.end; y++) {
        const float weight = taps.weights[y - taps.first];
        const unsigned char *row = image->pixels + y * length;
        for (size_t index = 0; index < length; index++) {
            line[index] += weight * (float)row[index];
        }
    }
}

// Blends pixels of a line into `pixel`, which starts at zero.
static void blend_columns(const float *line, size_t channels, struct taps taps, float *pixel) {
    for (size_t x = taps.first; x < taps.end; x++) {
        const float weight = taps.weights[x - taps.first];
        for (size_t channel = 0; channel < channels; channel++) {
            pixel[channel] += weight * line[x * channels + channel];
        }
    }
}

static double find_zoom(const struct image *image, size_t width, size_t height,
                        enum resize_mode mode) {
    const double across = (double)width / (double)image->width;
    const double down = (double)height / (double)image->height;
    return mode == RESIZE_CROP ? fmax(across, down) : fmin(across, down);
}

static double source_of(const struct axis_map *map, size_t target) {
    const double step = map->source_length / (double)map->target_length;
    return map->source_start + ((double)target - (double)map->target_start) * step;
}

struct box image_resize_view(const struct image *image, size_t width, size_t height,
                             enum resize_mode mode) {
    const double zoom = find_zoom(image, width, height, mode);
    const struct axis_map columns = map_axis(image->width, width, mode, zoom);
    const struct axis_map rows = map_axis(image->height, height, mode, zoom);
    return (struct box){source_of(&columns, 0), source_of(&rows, 0), source_of(&columns, width),
                        source_of(&rows, height)};
}

float *image_resize(const struct image *image, size_t width, size_t height, enum resize_mode mode) {
    const double zoom = find_zoom(image, width, height, mode);
    const struct axis_map columns = map_axis(image->width, width, mode, zoom);
    const struct axis_map rows = map_axis(image->height, height, mode, zoom);

    const size_t channels = image->channels;
    float *result = allocate(width * height, channels * sizeof(*result));
    float *line = allocate(image->width, channels * sizeof(*line));
    struct taps *column_taps = allocate(columns.target_length, sizeof(*column_taps));
    for (size_t x = 0; x < columns.target_length; x++) {
        column_taps[x] = find_taps(&columns, x);
    }
    for (size_t y = 0; y < rows.target_length; y++) {
        const struct taps row_taps = find_taps(&rows, y);
        blend_rows(image, row_taps, line);
        free(row_taps.weights);
        float *row = result + ((rows.target_start + y) * width + columns.target_start) * channels;
        for (size_t x = 0; x < columns.target_length; x++) {
            blend_columns(line, channels, column_taps[x], row + x * channels);
        }
    }
    for (size_t x = 0; x < columns.target_length; x++) {
        free(column_taps[x].weights);
    }
    free(column_taps);
    free(line);
    return result;
}
