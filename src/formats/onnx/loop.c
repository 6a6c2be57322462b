#include "formats/onnx/loop.h"

#include "formats/sketch/bodies.h"
#include "graph/control.h"
#include "graph/shape.h"

enum {
    // Unrolling stops at about a thousand nodes, and leaves most of the sketch's budget.
    MOST_UNROLLED_BYTES = 128 * 1024,
    BUDGET_PER_UNROLLED_BYTE = 256,
};

static struct value *argument_like(struct value *value) {
    struct value *argument = sketch_argument(value->sketch, value->tensor.type, value->rank);
    take_common_form(argument, value, value);
    return argument;
}

// ---- Unrolled ----

static bool is_short(const struct loop *loop, size_t *trips) {
    double number = 0;
    if (!value_number(loop->most_trips, &number) || number < 1 || number > MOST_UNROLLED_BYTES) {
        return false;
    }
    *trips = (size_t)number;
    return saturating_multiply(*trips, loop->body_bytes) <=
           min_size(MOST_UNROLLED_BYTES, loop->node->sketch->bytes_left / BUDGET_PER_UNROLLED_BYTE);
}

// Gives no values unless the loop is sure to go on to its last trip.
static struct values unroll(const struct loop *loop, size_t trips) {
    struct sketch *sketch = loop->node->sketch;
    const size_t carried = loop->first.count;
    struct value **elements =
        sketch_allocate(sketch, loop->stack_count, trips * sizeof(struct value *));
    struct values results = loop->first;
    for (size_t trip = 0; trip < trips; trip++) {
        double goes_on = 0;
        if (sketch->status != TARSIA_OK || !value_number(results.items[0], &goes_on) ||
            goes_on == 0) {
            return (struct values){0};
        }
        results = loop->iterate(loop, integer(loop->node->near, (int64_t)trip),
                                (struct values){results.items, carried});
        for (size_t index = carried; index < results.count; index++) {
            elements[(index - carried) * trips + trip] = results.items[index];
        }
    }
    for (size_t index = carried; index < results.count; index++) {
        const struct values stack = {elements + (index - carried) * trips, trips};
        ((struct value **)results.items)[index] =
            with_rank(emit(&operator_pack, stack, NULL), rank_sum(stack.items[0]->rank, 1));
    }
    return results;
}

// ---- As a while ----

// Its values are the iteration's number, those that the loop carries, and for each stack its
// elements so far, flat, and the shape of one.
struct frame {
    size_t count;
    struct value **initial;
    struct value **inputs;
    struct value **outputs;
    struct value **forms; // what is assumed of each in every iteration
};

// Assumes less of the carried values that the body changes, and tells whether there were none.
static bool settle_forms(const struct frame *frame, size_t carried) {
    bool is_settled = true;
    for (size_t index = 0; index <= carried; index++) {
        struct value *form = frame->forms[index];
        const struct value former = *form;
        take_common_form(form, &former, frame->outputs[index]);
        is_settled &= form->rank == former.rank && form->has_shape == former.has_shape;
    }
    return is_settled;
}

static void add_stack(const struct frame *frame, size_t place, struct value *element) {
    struct sketch *sketch = element->sketch;
    const int64_t none[TARSIA_MAX_RANK] = {0};
    frame->initial[place] = constant(element, element->tensor.type, EMPTY_SHAPE, NULL);
    frame->inputs[place] = sketch_argument(sketch, element->tensor.type, 1);
    frame->outputs[place] = joined(VALUES(frame->inputs[place], flattened(element)), 0);
    frame->outputs[place + 1] = shape_of(element);
    frame->initial[place + 1] = element->has_shape
                                    ? frame->outputs[place + 1]
                                    : integers(element, (size_t)max_int(element->rank, 0), none);
    frame->inputs[place + 1] = sketch_argument(sketch, TARSIA_INT64, 1);
    take_common_form(frame->inputs[place + 1], frame->initial[place + 1],
                     frame->outputs[place + 1]);
    frame->forms[place] = frame->inputs[place];
    frame->forms[place + 1] = frame->inputs[place + 1];
}

static struct body *make_body(const struct loop *loop, const struct frame *frame) {
    struct sketch *sketch = loop->node->sketch;
    const size_t carried = loop->first.count;
    struct body *body = enter_body(sketch);
    if (body == NULL) {
        return NULL;
    }
    for (size_t index = 0; index <= carried; index++) {
        frame->inputs[index] = argument_like(frame->forms[index]);
    }
    const struct values results =
        loop->iterate(loop, frame->inputs[0], (struct values){frame->inputs + 1, carried});
    frame->outputs[0] = with_number(&operator_add, frame->inputs[0], 1);
    for (size_t index = 0; index < results.count; index++) {
        if (index < carried) {
            frame->outputs[1 + index] =
                in_agreement(results.items[index], frame->inputs[1 + index]);
        } else {
            add_stack(frame, 1 + carried + 2 * (index - carried), results.items[index]);
        }
    }
    leave_body(sketch, (struct values){frame->inputs, frame->count},
               (struct values){frame->outputs, frame->count});
    return sketch->status == TARSIA_OK ? body : NULL;
}

static struct body *make_condition(const struct loop *loop, const struct frame *frame) {
    struct sketch *sketch = loop->node->sketch;
    struct value **values = sketch_allocate(sketch, frame->count + 1, sizeof(struct value *));
    struct body *body = enter_body(sketch);
    if (body == NULL) {
        return NULL;
    }
    for (size_t index = 0; index < frame->count; index++) {
        values[index] = argument_like(frame->forms[index]);
    }
    values[frame->count] = loop->most_trips == NULL
                               ? values[1]
                               : binary(&operator_logical_and, values[1],
                                        binary(&operator_less, values[0], loop->most_trips));
    leave_body(sketch, (struct values){values, frame->count},
               (struct values){values + frame->count, 1});
    return body;
}

static struct values collect(const struct loop *loop, const struct frame *frame,
                             const struct step *step) {
    const size_t carried = loop->first.count;
    struct value *const *outputs = step->outputs.items;
    for (size_t index = 0; index < frame->count; index++) {
        take_common_form(outputs[index], frame->forms[index], frame->forms[index]);
    }
    struct value **results = frame->initial;
    memcpy((void *)results, (const void *)(outputs + 1), carried * sizeof(struct value *));
    for (size_t index = 0; index < loop->stack_count; index++) {
        struct value *const *stack = outputs + 1 + carried + 2 * index;
        results[carried + index] = reshaped(stack[0], LIST(outputs[0], stack[1]));
    }
    return (struct values){results, carried + loop->stack_count};
}

static struct values repeat(const struct loop *loop) {
    struct sketch *sketch = loop->node->sketch;
    const size_t carried = loop->first.count;
    const size_t count = 1 + carried + 2 * loop->stack_count;
    struct value **values = sketch_allocate(sketch, count, 4 * sizeof(struct value *));
    if (values == NULL) {
        return (struct values){0};
    }
    const struct frame frame = {count, values, values + count, values + 2 * count,
                                values + 3 * count};
    for (size_t index = 0; index <= carried; index++) {
        frame.initial[index] =
            index == 0 ? integer(loop->node->near, 0) : loop->first.items[index - 1];
        frame.forms[index] = argument_like(frame.initial[index]);
    }
    struct body *body = make_body(loop, &frame);
    while (body != NULL && !settle_forms(&frame, carried)) {
        body = make_body(loop, &frame);
    }
    struct body *condition = make_condition(loop, &frame);
    struct step *step =
        add_opaque_step(sketch, &operator_while, (struct values){frame.initial, count}, count);
    if (step == NULL) {
        return (struct values){0};
    }
    step->callees[CALLEE_CONDITION] = condition;
    step->callees[CALLEE_BODY] = body;
    return collect(loop, &frame, step);
}

struct values run_loop(const struct loop *loop) {
    size_t trips = 0;
    struct values results = is_short(loop, &trips) ? unroll(loop, trips) : (struct values){0};
    results = results.count != 0 ? results : repeat(loop);
    return loop->node->sketch->status == TARSIA_OK ? results : (struct values){0};
}
