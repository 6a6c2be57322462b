// Finds the steps of a sketch that are to reach the graph.
#ifndef TARSIA_FORMATS_SKETCH_NEEDS_H
#define TARSIA_FORMATS_SKETCH_NEEDS_H

#include "formats/sketch/sketch.h"

// Lists the steps that the outputs of the body need, and those of its callees, from `first_needed`
// on. Each call among them gets its captures.
void find_needed(struct body *body);

#endif
