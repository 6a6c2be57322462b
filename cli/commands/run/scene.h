// The picture that a model looked at, and where the model's view of it lies.
#ifndef TARSIA_CLI_SCENE_H
#define TARSIA_CLI_SCENE_H

#include "model/inputs.h"
#include "model/runner.h"

struct scene {
    // NULL if the picture came as an array, whose own pixels then count as the original's.
    const struct image *image;
    size_t width;
    size_t height;
    struct layout layout; // of the model's input
    struct box view;      // what the whole input covers, in the original's pixels
};

// From the first image among the inputs, or else the first array shaped as one. False if there is
// neither.
bool find_scene(const struct runner *runner, const struct input *inputs, struct scene *scene);

// From shares of the input's width and height to the original's pixels, clipped.
struct box scene_place(const struct scene *scene, struct box shares);

// Whether an output has values for each place of a grid in the proportions of the model's input.
bool find_grid(const struct runner *runner, size_t output, struct layout *grid);

#endif
