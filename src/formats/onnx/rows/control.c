// If, Loop and Scan.
#include "graph/control.h"

#include "formats/onnx/loop.h"
#include "formats/onnx/rows/rows.h"
#include "formats/sketch/bodies.h"

static struct value *as_scalar(struct value *value) {
    return value->rank == 0 ? value : reshaped(value, integers(value, 0, NULL));
}

// NULL after a failure.
static struct scope *open_graph(struct onnx_node *node, const char *name, size_t input_count,
                                size_t output_count) {
    const struct span graph = message_attribute(node, name, ATTRIBUTE_GRAPH);
    struct scope *scope = scope_of_graph(node->scope->importer, node, graph);
    if (scope != NULL &&
        (scope->input_count != input_count || scope->output_count != output_count)) {
        INVALID(node, "expected a %s of %zu inputs and %zu outputs, found %zu and %zu", name,
                input_count, output_count, scope->input_count, scope->output_count);
        return NULL;
    }
    return scope;
}

// ---- If ----

static struct values lower_branch(struct onnx_node *node, size_t place) {
    accept_attribute(node, place == CALLEE_THEN ? "else_branch" : "then_branch");
    struct scope *scope = open_graph(node, place == CALLEE_THEN ? "then_branch" : "else_branch", 0,
                                     node->output_count);
    return scope != NULL ? scope_lower(scope, (struct values){0}) : (struct values){0};
}

static struct value *lower_if(struct onnx_node *node) {
    struct sketch *sketch = node->sketch;
    double holds = 0;
    if (value_number(input_at(node, 0), &holds)) {
        const struct values results = lower_branch(node, holds != 0 ? CALLEE_THEN : CALLEE_ELSE);
        for (size_t index = 0; index < results.count; index++) {
            set_exact_output(node, index, results.items[index]);
        }
        return NULL;
    }
    struct body *branches[MOST_CALLEES];
    for (size_t place = 0; place < MOST_CALLEES; place++) {
        branches[place] = enter_body(sketch);
        if (branches[place] == NULL) {
            return NULL;
        }
        const struct values results = lower_branch(node, place);
        for (size_t index = 0; place != 0 && index < results.count; index++) {
            ((struct value **)results.items)[index] =
                in_agreement(results.items[index], branches[0]->outputs.items[index]);
        }
        leave_body(sketch, (struct values){0}, results);
    }
    struct step *step =
        add_opaque_step(sketch, &operator_if, VALUES(input_at(node, 0)), node->output_count);
    for (size_t index = 0; step != NULL && index < node->output_count; index++) {
        memcpy((void *)step->callees, (const void *)branches, sizeof(branches));
        take_common_form(step->outputs.items[index], branches[0]->outputs.items[index],
                         branches[1]->outputs.items[index]);
        set_exact_output(node, index, step->outputs.items[index]);
    }
    return NULL;
}

// ---- Loop ----

// The values after a first one, which the caller sets, and with room for `further` ones.
static struct value **after_one(struct sketch *sketch, struct values values, size_t further) {
    struct value **items =
        sketch_allocate(sketch, 1 + values.count + further, sizeof(struct value *));
    for (size_t index = 0; items != NULL && index < values.count; index++) {
        items[1 + index] = values.items[index];
    }
    return items;
}

// Some exporters declare the number and the condition as vectors of one element.
static struct value *as_declared(const struct scope *scope, size_t input, struct value *scalar) {
    const struct binding *binding = scope_find(scope, scope->input_names[input]);
    return onnx_declaration(binding->declaration).tensor.shape.rank == 1 ? flattened(scalar)
                                                                         : scalar;
}

static struct values iterate_loop(const struct loop *loop, struct value *number,
                                  struct values carried) {
    struct value **arguments = after_one(loop->node->sketch, carried, 0);
    struct scope *scope =
        open_graph(loop->node, "body", 1 + carried.count, carried.count + loop->stack_count);
    if (scope == NULL) {
        return (struct values){0};
    }
    arguments[0] = as_declared(scope, 0, number);
    arguments[1] = as_declared(scope, 1, arguments[1]);
    const struct values results = scope_lower(scope, (struct values){arguments, 1 + carried.count});
    if (results.count != 0) {
        *(struct value **)results.items = as_scalar(results.items[0]);
    }
    return results;
}

// False after a failure. The carried values are the inputs from `first` on.
static bool begin_loop(struct onnx_node *node, size_t first, size_t count, struct loop *loop) {
    const struct span body = message_attribute(node, "body", ATTRIBUTE_GRAPH);
    const struct values carried = {node->inputs + min_size(first, node->input_count), count};
    for (size_t index = first; index < node->input_count; index++) {
        if (node->inputs[index] == NULL) {
            INVALID(node, "expected input %zu, found none", index);
        }
    }
    if (node->output_count < count) {
        INVALID(node, "expected an output for each of %zu carried values, found %zu", count,
                node->output_count);
    }
    struct value **items = after_one(node->sketch, carried, 0);
    if (items == NULL) {
        return false;
    }
    items[0] = cast(integer(node->near, 1), TARSIA_BOOL);
    *loop = (struct loop){node, body.size, .first = {items, 1 + count},
                          .stack_count = node->output_count - count};
    return true;
}

static struct value *lower_loop(struct onnx_node *node) {
    struct loop loop;
    if (!begin_loop(node, 2, max_size(node->input_count, 2) - 2, &loop)) {
        return NULL;
    }
    loop.iterate = iterate_loop;
    loop.most_trips = input_at(node, 0) != NULL ? as_scalar(input_at(node, 0)) : NULL;
    if (input_at(node, 1) != NULL) {
        *(struct value **)loop.first.items = as_scalar(input_at(node, 1));
    }
    const struct values results = run_loop(&loop);
    for (size_t index = 1; index < results.count; index++) {
        set_exact_output(node, index - 1, results.items[index]);
    }
    return NULL;
}

// ---- Scan ----

struct scan {
    struct values sequences;
    int64_t *axes; // of the sequences, and then of the stacks
    int64_t *directions;
    struct values states; // of every sample, in opset 8
};

static struct values iterate_scan(const struct loop *loop, struct value *number,
                                  struct values carried) {
    const struct scan *scan = loop->context;
    const struct values states = {carried.items + 1, carried.count - 1};
    struct value **arguments = after_one(loop->node->sketch, states, scan->sequences.count);
    struct scope *scope = open_graph(loop->node, "body", states.count + scan->sequences.count,
                                     states.count + loop->stack_count);
    if (scope == NULL) {
        return (struct values){0};
    }
    for (size_t index = 0; index < scan->sequences.count; index++) {
        struct value *place = scan->directions[index] == 0
                                  ? number
                                  : minus(with_number(&operator_sub, loop->most_trips, 1), number);
        arguments[carried.count + index] =
            gathered(scan->sequences.items[index], place, scan->axes[index]);
    }
    const struct values results =
        scope_lower(scope, (struct values){arguments + 1, scope->input_count});
    struct value **next = after_one(loop->node->sketch, results, 0);
    if (next == NULL) {
        return (struct values){0};
    }
    next[0] = carried.items[0];
    return (struct values){next, 1 + results.count};
}

static struct values run_scan(struct loop loop, const struct scan *scan) {
    loop.iterate = iterate_scan;
    loop.context = scan;
    loop.most_trips = as_scalar(size_of(scan->sequences.items[0], scan->axes[0]));
    const struct values results = run_loop(&loop);
    for (size_t index = loop.first.count; index < results.count; index++) {
        const size_t place = scan->sequences.count + index - loop.first.count;
        struct value *stack = results.items[index];
        if (scan->directions[place] != 0) {
            stack = binary(&operator_reverse, stack, INTEGERS(stack, 0));
        }
        ((struct value **)results.items)[index] = moved_axis(stack, 0, scan->axes[place]);
    }
    return results;
}

// In opset 8 everything has a batch axis. An outer loop scans each sample, and stacks all results.
static struct values iterate_sample(const struct loop *outer, struct value *number,
                                    struct values carried) {
    struct scan scan = *(const struct scan *)outer->context;
    const size_t count = scan.states.count + scan.sequences.count;
    struct value **items =
        after_one(outer->node->sketch, (struct values){scan.states.items, count}, 0);
    if (items == NULL) {
        return (struct values){0};
    }
    items[0] = carried.items[0];
    for (size_t index = 1; index <= count; index++) {
        items[index] = gathered(items[index], number, 0);
    }
    scan.sequences.items = items + 1 + scan.states.count;
    return run_scan((struct loop){outer->node, outer->body_bytes,
                                  .first = {items, 1 + scan.states.count},
                                  .stack_count = outer->stack_count - scan.states.count},
                    &scan);
}

static struct values run_samples(struct loop loop, const struct scan *scan) {
    if (exact_input(loop.node, 0) != NULL) {
        REFUSE(loop.node, "expected sequences of one length, found sequence_lens");
    }
    loop.iterate = iterate_sample;
    loop.context = scan;
    loop.most_trips = as_scalar(size_of(scan->sequences.items[0], 0));
    loop.stack_count += scan->states.count;
    loop.first.count = 1;
    return run_loop(&loop);
}

static struct value *lower_scan(struct onnx_node *node) {
    const bool has_batch = node->opset < 9;
    const size_t first = has_batch;
    const int64_t stated = integer_attribute(node, "num_scan_inputs", 0);
    if (stated < 1 || (uint64_t)stated + first > node->input_count) {
        return INVALID(node, "expected a num_scan_inputs within the inputs, found another");
    }
    const size_t count = (size_t)stated;
    const size_t states = node->input_count - first - count;
    struct loop loop;
    int64_t *lists = sketch_allocate(node->sketch, count + node->output_count, 2 * sizeof(int64_t));
    if (!begin_loop(node, first, states, &loop)) {
        return NULL;
    }
    const struct scan scan = {{node->inputs + first + states, count},
                              lists,
                              lists + count + node->output_count,
                              {node->inputs + first, states}};
    list_attribute(node, "scan_input_axes", count, 0, scan.axes);
    list_attribute(node, "scan_output_axes", loop.stack_count, 0, scan.axes + count);
    list_attribute(node, has_batch ? "directions" : "scan_input_directions", count, 0,
                   scan.directions);
    list_attribute(node, "scan_output_directions", loop.stack_count, 0, scan.directions + count);
    const struct values results = has_batch ? run_samples(loop, &scan) : run_scan(loop, &scan);
    for (size_t index = 1; index < results.count; index++) {
        set_exact_output(node, index - 1, results.items[index]);
    }
    return NULL;
}

const struct onnx_row onnx_control_rows[] = {
    ROW("If", lower_if, 1, 1),
    ROW("Loop", lower_loop, 0, MANY_INPUTS),
    ROW("Scan", lower_scan, 0, MANY_INPUTS),
    END_OF_ROWS,
};
