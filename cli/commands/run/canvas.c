#include "commands/run/canvas.h"

#include <math.h>

#include "common/allocation.h"
#include "common/report.h"

struct image canvas_from(const struct image *image) {
    const size_t pixels = image->width * image->height;
    struct image canvas = {.width = image->width,
                           .height = image->height,
                           .channels = RGB,
                           .pixels = allocate(pixels, RGB)};
    for (size_t index = 0; index < pixels * RGB; index++) {
        canvas.pixels[index] = image->pixels[image->channels == RGB ? index : index / RGB];
    }
    return canvas;
}

struct area area_within(const struct image *canvas, struct box box) {
    box = box_clip(box, (double)canvas->width, (double)canvas->height);
    return (struct area){(size_t)round(box.left), (size_t)round(box.top), (size_t)round(box.right),
                         (size_t)round(box.bottom)};
}

void blend_pixel(struct image *canvas, size_t x, size_t y, struct colour colour, double opacity) {
    unsigned char *pixel = canvas->pixels + (y * canvas->width + x) * RGB;
    for (size_t channel = 0; channel < RGB; channel++) {
        const double change = (colour.values[channel] - pixel[channel]) * opacity;
        pixel[channel] = (unsigned char)round(pixel[channel] + change);
    }
}

void fill_box(struct image *canvas, struct box box, struct colour colour, double opacity) {
    const struct area area = area_within(canvas, box);
    for (size_t y = area.top; y < area.bottom; y++) {
        for (size_t x = area.left; x < area.right; x++) {
            blend_pixel(canvas, x, y, colour, opacity);
        }
    }
}

void frame_box(struct image *canvas, struct box box, double thickness, struct colour colour,
               double opacity) {
    const double across = fmin(thickness, box.right - box.left);
    const double down = fmin(thickness, box.bottom - box.top);
    const struct box sides[] = {
        {box.left, box.top, box.right, box.top + down},
        {box.left, box.bottom - down, box.right, box.bottom},
        {box.left, box.top, box.left + across, box.bottom},
        {box.right - across, box.top, box.right, box.bottom},
    };
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        fill_box(canvas, sides[side], colour, opacity);
    }
}

struct colour class_colour(size_t number) {
    // Steps of the golden angle leave the widest gaps between hues. Those that come close again, 8
    // and 13 steps on, differ in paleness.
    static const double golden_turn = 0.3819660113;
    static const double first_hue = 0.72;
    static const double palenesses[] = {0.05, 0.15, 0.4};
    const double hue = first_hue + (double)number * golden_turn;
    const double paleness = palenesses[number % COUNT_OF(palenesses)];
    struct colour colour;
    for (size_t channel = 0; channel < RGB; channel++) {
        // A channel is full within a sixth of a turn of its own hue, and out at a third.
        const double distance = fabs(remainder(hue - (double)channel / RGB, 1));
        const double strength = fmin(fmax(2 - 6 * distance, 0), 1);
        colour.values[channel] = round(UINT8_MAX * (paleness + (1 - paleness) * strength));
    }
    return colour;
}

struct colour ink_for(struct colour paper) {
    const double luma = 0.299 * paper.values[0] + 0.587 * paper.values[1] + 0.114 * paper.values[2];
    return luma > UINT8_MAX / 2.0 ? BLACK : WHITE;
}
