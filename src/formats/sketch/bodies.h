// The bodies that branches and loops call, and what is known of a value that several paths give.
#ifndef TARSIA_FORMATS_SKETCH_BODIES_H
#define TARSIA_FORMATS_SKETCH_BODIES_H

#include "formats/sketch/sketch.h"

// Makes a new body the current one. NULL after a failure; otherwise leave_body must follow.
struct body *enter_body(struct sketch *sketch);
void leave_body(struct sketch *sketch, struct values inputs, struct values outputs);

// Gives `target` the type of both, and as much of a shape as they share.
void take_common_form(struct value *target, const struct value *first, const struct value *second);

// Gives a value the type that it must share with `other`, if either type is a guess. A wrong guess
// would otherwise make the model invalid, and hide the node that cannot be run.
struct value *in_agreement(struct value *value, const struct value *other);

#endif
