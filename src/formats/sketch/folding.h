// Computing a sketch's constants. Small ones are computed at once. Weights wait until they are
// known to be needed, so that a chain of changes to them leaves one copy and no more.
#ifndef TARSIA_FORMATS_SKETCH_FOLDING_H
#define TARSIA_FORMATS_SKETCH_FOLDING_H

#include "formats/sketch/sketch.h"

// The step as its descriptor sees it, with the data that its values have now. False after a
// failure.
bool step_call(const struct step *step, struct region *region, struct operator_call *call);

// Marks the outputs of an inferred step as constants, if they are.
void fold_step(struct step *step, uint64_t macs);

// Gives a constant data that lasts as long as the sketch's graph.
void settle_constant(struct value *value);

#endif
