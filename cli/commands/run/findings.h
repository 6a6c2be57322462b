// What a run's outputs mean: classes, boxes or a mask.
#ifndef TARSIA_CLI_FINDINGS_H
#define TARSIA_CLI_FINDINGS_H

#include "commands/run/detections.h"
#include "commands/run/mask.h"

// All zeros at first. One set serves every run of a session.
struct findings {
    struct rankings rankings;
    struct scene scene;
    struct detections detections; // `list` is NULL unless the model is a detector
    struct mask mask;             // `pixels` is NULL unless one was read
    // An output is brought down to a line, so a mask is read without --draw.
    bool is_brief;
};

// After a run. Fails if an option asks for what the outputs are not. The inputs must outlive any
// drawing.
bool findings_read(const struct runner *runner, const struct input *inputs,
                   struct findings *findings);
void findings_release(struct findings *findings);

void print_findings(const struct runner *runner, const struct findings *findings);

// "cat 0.64, dog 0.50"
struct phrase findings_phrase(const struct runner *runner, const struct findings *findings);

// The members "outputs", and "detections" or "mask" with "width" and "height".
void json_findings(struct json *json, const struct runner *runner, const struct findings *findings);

// For findings that were read with --draw.
bool save_drawing(const struct findings *findings, const char *path);

#endif
