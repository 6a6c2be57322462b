// Recognises a detector, by its graph, its metadata and the shapes of its outputs.
#ifndef TARSIA_CLI_DETECTOR_H
#define TARSIA_CLI_DETECTOR_H

#include "commands/run/anchors.h"
#include "model/runner.h"

enum detector_kind {
    DETECTOR_POSTPROCESSED, // by detection_postprocess, which leaves nothing to assume
    DETECTOR_PLAIN,         // an output of boxes, and one of scores
    DETECTOR_STACKED,       // one output with the scores below the boxes, as in YOLOv8
    DETECTOR_ANCHORED,      // logits, and boxes with landmarks around cells, as in MediaPipe
};

enum detector_role {
    ROLE_BOXES,
    ROLE_CLASSES,
    ROLE_SCORES,
    ROLE_COUNT,
    DETECTOR_ROLES,
};

// Where a role's values are, with a row for each box.
struct table {
    size_t output; // classes and count may have NO_OUTPUT
    size_t first;
    size_t row_step;
    size_t column_step;
};

struct detector {
    enum detector_kind kind;
    struct table tables[DETECTOR_ROLES];
    size_t rows;
    size_t columns;     // of scores; beside classes there is one
    size_t class_count; // 0 if the model does not tell
    enum box_order order;
    bool has_softmax; // over a row's scores, so that the first is the background's
    struct anchors anchors;
};

static inline bool has_role(const struct detector *detector, enum detector_role role) {
    return detector->tables[role].output != NO_OUTPUT;
}

// After a run. If the model is none, `problem` may say what keeps a near miss from being read.
bool find_detector(const struct runner *runner, struct detector *detector, struct phrase *problem);

#endif
