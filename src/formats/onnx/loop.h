// What Loop and Scan share: a body that is run again and again, with values that it carries from
// one iteration to the next and others that are stacked.
#ifndef TARSIA_FORMATS_ONNX_LOOP_H
#define TARSIA_FORMATS_ONNX_LOOP_H

#include "formats/onnx/importer.h"

struct loop {
    struct onnx_node *node;
    size_t body_bytes;        // of its message, as a measure of its size
    struct value *most_trips; // an int64 scalar, or NULL
    struct values first;      // a bool scalar that says whether to go on, and the carried values
    size_t stack_count;
    // Adds one iteration to the sketch. Gives the next of `first`, and then an element for each
    // stack; or no values after a failure.
    struct values (*iterate)(const struct loop *loop, struct value *number, struct values carried);
    const void *context;
};

// Gives the last of `first`, and then the stacks, with the iterations along axis 0. A short loop of
// a known length is unrolled, so that its shapes are planned. There are no values after a failure.
struct values run_loop(const struct loop *loop);

#endif
