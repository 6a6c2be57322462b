// Painting on an RGB image.
#ifndef TARSIA_CLI_CANVAS_H
#define TARSIA_CLI_CANVAS_H

#include "common/boxes.h"
#include "data/image.h"

struct colour {
    double values[RGB]; // from 0 to 255
};

#define BLACK ((struct colour){{0, 0, 0}})
#define WHITE ((struct colour){{255, 255, 255}})

// Whole pixels, up to but without `right` and `bottom`.
struct area {
    size_t left;
    size_t top;
    size_t right;
    size_t bottom;
};

// An RGB copy. Release its pixels with free.
struct image canvas_from(const struct image *image);

// The pixels whose centres are in the box.
struct area area_within(const struct image *canvas, struct box box);

void blend_pixel(struct image *canvas, size_t x, size_t y, struct colour colour, double opacity);
void fill_box(struct image *canvas, struct box box, struct colour colour, double opacity);

// The line lies inside the box.
void frame_box(struct image *canvas, struct box box, double thickness, struct colour colour,
               double opacity);

// Bright, the same in every picture, and far from those of nearby numbers.
struct colour class_colour(size_t number);

// Black or white, whichever is easier to read on the colour.
struct colour ink_for(struct colour paper);

#endif
