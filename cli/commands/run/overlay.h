// Draws what a model found over the image.
#ifndef TARSIA_CLI_OVERLAY_H
#define TARSIA_CLI_OVERLAY_H

#include "commands/run/detections.h"
#include "commands/run/mask.h"

// Each box with its label and score.
void draw_detections(struct image *canvas, const struct detections *detections);

// Each class tinted and outlined, and a legend.
void draw_mask(struct image *canvas, const struct mask *mask);

#endif
