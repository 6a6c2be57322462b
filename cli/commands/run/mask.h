// A segmentation: the class of each pixel of the original image.
#ifndef TARSIA_CLI_MASK_H
#define TARSIA_CLI_MASK_H

#include "commands/run/classes.h"
#include "commands/run/scene.h"

// For a pixel that the model did not see, or gave no usable number.
#define NO_CLASS UINT16_MAX

struct mask {
    size_t output;
    bool has_threshold; // it came from one probability for each place
    size_t background;  // the class that is left unpainted, or NO_CLASS
    uint16_t *pixels;   // the scene's
    // The classes that occur, with their shares of the pixels that the model saw.
    struct ranking ranking;
};

// `grid` is what find_grid gave for the output, and `labels` may be NULL.
struct mask read_mask(const struct runner *runner, size_t output, const struct layout *grid,
                      const struct scene *scene, const struct labels *labels);

// Accepts all zeros.
void mask_release(struct mask *mask);

#endif
