#include "formats/sketch/bodies.h"

#include "formats/sketch/formulas.h"
#include "graph/shape.h"

struct body *enter_body(struct sketch *sketch) {
    struct body *body = sketch_allocate(sketch, 1, sizeof(*body));
    if (body != NULL) {
        body->outer = sketch->body;
        sketch->body = body;
    }
    return body;
}

void leave_body(struct sketch *sketch, struct values inputs, struct values outputs) {
    sketch->body->inputs = inputs;
    sketch->body->outputs = outputs;
    sketch->body = sketch->body->outer;
}

void take_common_form(struct value *target, const struct value *first, const struct value *second) {
    if (target->sketch->status != TARSIA_OK) {
        return;
    }
    const bool has_shape = first->has_shape && second->has_shape &&
                           shape_equal(&first->tensor.shape, &second->tensor.shape);
    const tarsia_tensor tensor = {.type = first->tensor.type,
                                  .shape = has_shape ? first->tensor.shape : (tarsia_shape){0}};
    target->rank = first->rank == second->rank ? first->rank : UNKNOWN_RANK;
    target->tensor = tensor;
    target->foreign_type = first->foreign_type;
    target->has_shape = has_shape;
    target->is_doubtful = first->is_doubtful || second->is_doubtful;
}

struct value *in_agreement(struct value *value, const struct value *other) {
    return value->is_doubtful || other->is_doubtful ? cast(value, other->tensor.type) : value;
}
