// The gradients of operators that only move elements.
#include <string.h>

#include "graph/shape.h"
#include "ops/check.h"
#include "ops/moving.h"
#include "train/rules.h"
#include "train/sweep.h"

static int32_t derive_view(const struct derivation *derivation, size_t input) {
    return tape_reshape(derivation->tape, derivation->gradients[0], input_shape(derivation, input));
}

static int32_t derive_transpose(const struct derivation *derivation, size_t input) {
    const int32_t rank = input_shape(derivation, input).rank;
    int32_t inverse[TARSIA_MAX_RANK];
    for (int32_t axis = 0; axis < rank; axis++) {
        const int64_t source = operand_integer(&derivation->call.inputs[1], (size_t)axis);
        inverse[positive_axis(source, rank)] = axis;
    }
    const int32_t permutation = tape_vector(derivation->tape, rank, inverse);
    return tape_apply(derivation->tape, &operator_transpose,
                      IDS(derivation->gradients[0], permutation), NULL);
}

static int32_t derive_blocks(const struct derivation *derivation, size_t input) {
    (void)input;
    const bool spreads = derivation->node->descriptor == &operator_depth_to_space;
    return tape_apply(derivation->tape,
                      spreads ? &operator_space_to_depth : &operator_depth_to_space,
                      IDS(derivation->gradients[0]), derivation->call.attributes);
}

// ---- Joining and cutting ----

static int32_t cut(const struct derivation *derivation, const int32_t *begins, tarsia_shape shape) {
    struct tape *tape = derivation->tape;
    const int32_t first = tape_vector(tape, shape.rank, begins);
    const int32_t sizes = tape_vector(tape, shape.rank, shape.dimensions);
    return tape_apply(tape, &operator_slice, IDS(derivation->gradients[0], first, sizes), NULL);
}

static int32_t derive_pad(const struct derivation *derivation, size_t input) {
    const tarsia_shape shape = input_shape(derivation, input);
    int32_t begins[TARSIA_MAX_RANK] = {0};
    for (size_t axis = 0; axis < (size_t)shape.rank; axis++) {
        begins[axis] = (int32_t)operand_integer(&derivation->call.inputs[1], 2 * axis);
    }
    return cut(derivation, begins, shape);
}

// Of a concatenation or a pack.
static int32_t derive_join(const struct derivation *derivation, size_t input) {
    tarsia_shape shape = derivation->call.outputs[0].tensor->shape;
    const int32_t axis = positive_axis(node_integer(derivation->node, "axis"), shape.rank);
    const bool stacks = derivation->node->descriptor == &operator_pack;
    struct join_cursor *cursor = &derivation->sweep->join;
    if (cursor->node != derivation->node || cursor->input > input) {
        *cursor = (struct join_cursor){.node = derivation->node};
    }
    for (; cursor->input < input; cursor->input++) {
        cursor->begin += stacks ? 1 : input_shape(derivation, cursor->input).dimensions[axis];
    }
    int32_t begins[TARSIA_MAX_RANK] = {0};
    begins[axis] = cursor->begin;
    shape.dimensions[axis] = stacks ? 1 : input_shape(derivation, input).dimensions[axis];
    return tape_reshape(derivation->tape, cut(derivation, begins, shape),
                        input_shape(derivation, input));
}

static tarsia_id_list output_gradients(const struct derivation *derivation) {
    return (tarsia_id_list){derivation->gradients, derivation->call.output_count};
}

static int32_t derive_split(const struct derivation *derivation, size_t input) {
    const size_t axis_input = input == 0 ? 2 : 0;
    const struct concatenation_attributes attributes = {
        .axis = (int32_t)operand_integer(&derivation->call.inputs[axis_input], 0)};
    return tape_apply(derivation->tape, &operator_concatenation, output_gradients(derivation),
                      &attributes);
}

static int32_t derive_unpack(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    tarsia_shape shape = input_shape(derivation, input);
    const struct concatenation_attributes attributes = {
        .axis = positive_axis(node_integer(derivation->node, "axis"), shape.rank)};
    const size_t count = derivation->call.output_count;
    int32_t *parts = tape_borrow(tape, count, sizeof(*parts));
    shape.dimensions[attributes.axis] = 1;
    for (size_t index = 0; parts != NULL && index < count; index++) {
        parts[index] = tape_reshape(tape, derivation->gradients[index], shape);
    }
    return tape_apply(tape, &operator_concatenation, (tarsia_id_list){parts, count}, &attributes);
}

// ---- Gathering ----

// The gradient is `slices` of outer by gathered by inner.
static int32_t scatter(const struct derivation *derivation, size_t input, int32_t indices,
                       tarsia_shape slices) {
    struct tape *tape = derivation->tape;
    const tarsia_shape shape = input_shape(derivation, input);
    const struct gather_gradient_attributes attributes = {
        (int32_t)tarsia_shape_elements(&shape) / slices.dimensions[0] / slices.dimensions[2]};
    const int32_t gradient = tape_reshape(tape, derivation->gradients[0], slices);
    indices = tape_reshape(tape, indices, (tarsia_shape){2, {slices.dimensions[1], 1}});
    return tape_reshape(
        tape, tape_apply(tape, &operator_gather_gradient, IDS(gradient, indices), &attributes),
        shape);
}

// Runs the node on the numbers of its input's elements, from 1, so that padding comes out as 0.
static int32_t *trace_sources(const struct derivation *derivation) {
    struct tape *tape = derivation->tape;
    const struct operator_descriptor *descriptor = derivation->node->descriptor;
    struct operator_call call = derivation->call;
    const tarsia_tensor input = {"", TARSIA_INT32, .shape = call.inputs[0].tensor->shape};
    const tarsia_tensor output = {"", TARSIA_INT32, .shape = call.outputs[0].tensor->shape};
    int32_t *numbers = tape_borrow(tape, tarsia_shape_elements(&input.shape), sizeof(int32_t));
    int32_t *sources = tape_borrow(tape, tarsia_shape_elements(&output.shape), sizeof(int32_t));
    struct operand *inputs = tape_borrow(tape, call.input_count, sizeof(*inputs));
    call.scratch =
        tape_borrow(tape, descriptor->scratch_bytes ? descriptor->scratch_bytes(&call) : 0, 1);
    if (call.scratch == NULL) {
        return NULL;
    }
    for (size_t index = 0; index < tarsia_shape_elements(&input.shape); index++) {
        numbers[index] = (int32_t)index + 1;
    }
    memcpy(inputs, call.inputs, call.input_count * sizeof(*inputs));
    inputs[0] = (struct operand){&input, numbers};
    call.inputs = inputs;
    call.outputs = &(struct operand){&output, sources};
    return tape_check(tape, descriptor->run(&call, tape->error)) ? sources : NULL;
}

// Whether the elements move in whole runs of this length, or such a run is all padding.
static bool moves_runs(const int32_t *sources, size_t count, size_t length) {
    for (size_t index = 0; index < count; index++) {
        const size_t within = index % length;
        const size_t first = (size_t)sources[index - within];
        const bool is_in_place =
            first == 0 ? sources[index] == 0
                       : (first - 1) % length == 0 && (size_t)sources[index] == first + within;
        if (!is_in_place) {
            return false;
        }
    }
    return count % length == 0;
}

// For any operator that copies elements of input 0 to places that are known before the run.
static int32_t derive_by_tracing(const struct derivation *derivation, size_t input) {
    const tarsia_shape shape = input_shape(derivation, input);
    const size_t count = tarsia_shape_elements(&derivation->call.outputs[0].tensor->shape);
    const int32_t *sources = trace_sources(derivation);
    int32_t length = 1;
    for (int32_t axis = shape.rank - 1; sources != NULL && axis >= 0; axis--) {
        if (!moves_runs(sources, count, shape_product(&shape, axis, shape.rank))) {
            break;
        }
        length *= shape.dimensions[axis];
    }
    const tarsia_shape table = {2, {(int32_t)count / length, 1}};
    int32_t *runs = tape_allocate(derivation->tape, count / (size_t)length, sizeof(int32_t));
    for (size_t run = 0; sources != NULL && runs != NULL && run < count / (size_t)length; run++) {
        const int32_t source = sources[run * (size_t)length];
        runs[run] = source == 0 ? TARSIA_NONE : (source - 1) / length;
    }
    return scatter(derivation, input, tape_constant(derivation->tape, TARSIA_INT32, table, runs),
                   (tarsia_shape){3, {1, table.dimensions[0], length}});
}

static int32_t derive_slice(const struct derivation *derivation, size_t input) {
    const struct operator_call *call = &derivation->call;
    const tarsia_shape shape = input_shape(derivation, input);
    struct crop crop;
    bool is_box = derivation->node->descriptor == &operator_slice ? slice_crop(call, &crop)
                                                                  : strided_slice_crop(call, &crop);
    int32_t amounts[TARSIA_MAX_RANK][2];
    for (int32_t axis = 0; is_box && axis < shape.rank; axis++) {
        amounts[axis][0] = crop.begins[axis];
        amounts[axis][1] = shape.dimensions[axis] - crop.begins[axis] -
                           call->outputs[0].tensor->shape.dimensions[axis];
        is_box = crop.steps[axis] == 1;
    }
    if (!is_box) {
        return derive_by_tracing(derivation, input);
    }
    const int32_t listed =
        tape_integers(derivation->tape, (tarsia_shape){2, {shape.rank, 2}}, &amounts[0][0]);
    return tape_apply(derivation->tape, &operator_pad, IDS(derivation->gradients[0], listed), NULL);
}

// Numbers the indices through all the axes up to `axis`, of which they share the first `shared`.
static int32_t number_through(const struct derivation *derivation, int32_t indices, int32_t shared,
                              int32_t axis) {
    struct tape *tape = derivation->tape;
    const tarsia_shape shape = input_shape(derivation, 0);
    const tarsia_shape listed = input_shape(derivation, 1);
    const int32_t batches = (int32_t)shape_product(&shape, 0, shared);
    const tarsia_shape slabs = {3, {batches, (int32_t)shape_product(&shape, shared, axis), 1}};
    int32_t *starts = tape_allocate(tape, tarsia_shape_elements(&slabs), sizeof(int32_t));
    for (size_t slab = 0; starts != NULL && slab < tarsia_shape_elements(&slabs); slab++) {
        starts[slab] = (int32_t)slab * shape.dimensions[axis];
    }
    const int32_t offsets = tape_constant(tape, TARSIA_INT32, slabs, starts);
    const int32_t count = (int32_t)shape_product(&listed, shared, listed.rank);
    indices = tape_reshape(tape, indices, (tarsia_shape){3, {batches, 1, count}});
    return tape_apply_as(tape, TARSIA_INT32, &operator_add, IDS(indices, offsets), NULL);
}

// Also of an embedding_lookup, which has its inputs the other way round, and no attributes.
static int32_t derive_gather(const struct derivation *derivation, size_t input) {
    const tarsia_shape shape = input_shape(derivation, input);
    const tarsia_tensor *listed = derivation->call.inputs[1 - input].tensor;
    const int32_t axis = positive_axis(node_integer(derivation->node, "axis"), shape.rank);
    const int32_t shared =
        positive_axis(node_integer(derivation->node, "batch_dimensions"), listed->shape.rank);
    int32_t indices = saved_input(derivation, 1 - input);
    if (listed->type != TARSIA_INT32) {
        indices = tape_apply_as(derivation->tape, TARSIA_INT32, &operator_cast, IDS(indices), NULL);
    }
    if (shared != 0) {
        indices = number_through(derivation, indices, shared, axis);
    }
    const tarsia_shape numbered = tape_shape(derivation->tape, indices);
    const tarsia_shape slices = {3,
                                 {shared != 0 ? 1 : (int32_t)shape_product(&shape, 0, axis),
                                  (int32_t)tarsia_shape_elements(&numbered),
                                  (int32_t)shape_product(&shape, axis + 1, shape.rank)}};
    return scatter(derivation, input, indices, slices);
}

#define CONSTANT_RULE(name, function)                                                              \
    { &operator_##name, (function), INPUT_BIT(0), .needs_constants = true }

const struct gradient_rule moving_rules[] = {
    FIRST_INPUT_RULE(reshape, derive_view),
    FIRST_INPUT_RULE(squeeze, derive_view),
    FIRST_INPUT_RULE(expand_dims, derive_view),
    FIRST_INPUT_RULE(transpose, derive_transpose),
    FIRST_INPUT_RULE(depth_to_space, derive_blocks),
    FIRST_INPUT_RULE(space_to_depth, derive_blocks),
    FIRST_INPUT_RULE(split_v, derive_split),
    FIRST_INPUT_RULE(unpack, derive_unpack),
    CONSTANT_RULE(pad, derive_pad),
    CONSTANT_RULE(slice, derive_slice),
    CONSTANT_RULE(strided_slice, derive_slice),
    CONSTANT_RULE(mirror_pad, derive_by_tracing),
    CONSTANT_RULE(reverse, derive_by_tracing),
    CONSTANT_RULE(tile, derive_by_tracing),
    CONSTANT_RULE(space_to_batch, derive_by_tracing),
    CONSTANT_RULE(batch_to_space, derive_by_tracing),
    CONSTANT_RULE(gather_nd, derive_by_tracing),
    {&operator_split, derive_split, .inputs = INPUT_BIT(1)},
    {&operator_concatenation, derive_join, .inputs = ALL_INPUTS},
    {&operator_pack, derive_join, .inputs = ALL_INPUTS},
    {&operator_gather, derive_gather, INPUT_BIT(0), .constants = CONSTANTS_WEIGHTS},
    {&operator_embedding_lookup, derive_gather, INPUT_BIT(1), .constants = CONSTANTS_WEIGHTS},
    {0},
};
