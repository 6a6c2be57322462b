// Recognises a detector, by its graph, its metadata and the shapes of its outputs.
#ifndef TARSIA_CLI_DETECTOR_H
#define TARSIA_CLI_DETECTOR_H

#include "runner.h"

#define NO_OUTPUT SIZE_MAX

enum detector_role {
    ROLE_BOXES,
    ROLE_CLASSES,
    ROLE_SCORES,
    ROLE_COUNT,
    DETECTOR_ROLES,
};

struct detector {
    size_t outputs[DETECTOR_ROLES]; // classes and count may be NO_OUTPUT
    size_t rows;
    size_t columns;     // of scores in a row; with an output of classes there is one
    size_t class_count; // 0 if the model does not tell
    enum box_order order;
    bool is_postprocessed; // by detection_postprocess, which leaves nothing to assume
    bool has_softmax;      // over a row's scores, so that the first is the background's
};

// After a run. If the model is none, `problem` may say what keeps a near miss from being read.
bool find_detector(const struct runner *runner, struct detector *detector, struct phrase *problem);

#endif
