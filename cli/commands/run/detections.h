// What a detector found: classes, scores, and boxes in the original image's pixels.
#ifndef TARSIA_CLI_DETECTIONS_H
#define TARSIA_CLI_DETECTIONS_H

#include "commands/run/classes.h"
#include "commands/run/detector.h"
#include "commands/run/scene.h"

struct detection {
    struct ranked_class ranked;
    struct box box;
    size_t row; // of the model's outputs
};

// Best first. Release the list with free.
struct detections {
    struct detection *list;
    size_t count;
    size_t capacity;
    double best_rejected; // the highest score below the threshold, or 0
};

// `labels` may be NULL.
struct detections read_detections(const struct runner *runner, const struct detector *detector,
                                  const struct scene *scene, const struct labels *labels);

void print_detections(const struct detections *detections, double threshold);

// The member "detections".
void json_detections(struct json *json, const struct detections *detections);

#endif
