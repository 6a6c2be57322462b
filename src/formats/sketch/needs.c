#include "formats/sketch/needs.h"

struct list {
    struct value **items;
    size_t count;
    size_t capacity;
};

static void mark(struct values values) {
    for (size_t index = 0; index < values.count; index++) {
        if (values.items[index] != NULL) {
            values.items[index]->is_live = true;
        }
    }
}

static bool is_needed(const struct step *step) {
    bool has_reader = false;
    for (size_t index = 0; index < step->outputs.count; index++) {
        has_reader |=
            step->outputs.items[index]->is_live && !step->outputs.items[index]->is_constant;
    }
    return has_reader;
}

static void capture(struct values values, const struct body *callee, const struct step *call,
                    struct list *list) {
    for (size_t index = 0; index < values.count; index++) {
        struct value *value = values.items[index];
        if (value == NULL || value->is_constant || value->body == callee ||
            value->listed_by == call) {
            continue;
        }
        struct sketch *sketch = value->sketch;
        struct value **items = region_grow(&sketch->region, (void *)list->items, &list->capacity,
                                           list->count + 1, sizeof(struct value *));
        if (items == NULL) {
            sketch_fail(sketch, TARSIA_OUT_OF_MEMORY, "out of memory");
            return;
        }
        value->listed_by = call;
        list->items = items;
        items[list->count++] = value;
    }
}

static void find_captures(struct step *call) {
    struct list list = {0};
    for (size_t place = 0; place < MOST_CALLEES && call->callees[place] != NULL; place++) {
        const struct body *callee = call->callees[place];
        capture(callee->outputs, callee, call, &list);
        for (const struct step *step = callee->first_needed; step != NULL;
             step = step->next_needed) {
            capture(step->inputs, callee, call, &list);
            capture(step->captures, callee, call, &list);
        }
    }
    call->captures = (struct values){list.items, list.count};
}

// ---- Order ----

// A step of the same body that this one still waits for, or NULL.
static struct step *next_awaited(const struct body *body, struct step *step) {
    while (step->operands_seen < step->inputs.count + step->captures.count) {
        const size_t index = step->operands_seen++;
        const struct value *value = index < step->inputs.count
                                        ? step->inputs.items[index]
                                        : step->captures.items[index - step->inputs.count];
        if (value != NULL && !value->is_constant && value->body == body && value->step != NULL &&
            !value->step->is_listed) {
            return value->step;
        }
    }
    return NULL;
}

// Gives the new end of the list. `earlier` leads back to the step that is waiting.
static struct step **list_with_awaited(const struct body *body, struct step *step,
                                       struct step **end) {
    step->earlier = NULL;
    while (step != NULL) {
        step->is_listed = true;
        struct step *awaited = next_awaited(body, step);
        if (awaited != NULL) {
            awaited->earlier = step;
        } else {
            *end = step;
            end = &step->next_needed;
        }
        step = awaited != NULL ? awaited : step->earlier;
    }
    return end;
}

// Compilers differ in which of a formula's arguments they make first. So that every build gives the
// same graph, only steps with the file's names keep their order, and each brings what it waits for.
static void put_in_order(struct body *body, struct step *first) {
    struct step **end = &body->first_needed;
    for (struct step *step = first; step != NULL; step = step->later) {
        if (!step->is_listed && step->outputs.items[0]->tensor.name != NULL) {
            end = list_with_awaited(body, step, end);
        }
    }
    for (size_t index = 0; index < body->outputs.count; index++) {
        const struct value *output = body->outputs.items[index];
        if (!output->is_constant && output->body == body && output->step != NULL &&
            !output->step->is_listed) {
            end = list_with_awaited(body, output->step, end);
        }
    }
}

void find_needed(struct body *body) {
    struct step *first = NULL;
    mark(body->outputs);
    for (struct step *step = body->last_step; step != NULL; step = step->earlier) {
        if (!is_needed(step)) {
            continue;
        }
        mark(step->inputs);
        for (size_t place = 0; place < MOST_CALLEES && step->callees[place] != NULL; place++) {
            find_needed(step->callees[place]);
        }
        find_captures(step);
        step->later = first;
        first = step;
    }
    put_in_order(body, first);
}
