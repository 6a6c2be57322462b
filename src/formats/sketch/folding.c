#include "formats/sketch/folding.h"

#include "base/error.h"
#include "graph/evaluate.h"
#include "ops/numbers.h"

enum {
    SMALL_CONSTANT_BYTES = 256,
    // A step that makes much of little is left to a program, which may never need it. Widening
    // packed weights to floats makes eight bytes of one.
    LARGEST_GROWTH = 8,
    FREE_GROWTH_BYTES = 64 * 1024,
    // Of steps that wait for each other, which bounds the recursion here.
    DEEPEST_FOLDING = 16,
};

struct evaluation {
    struct sketch *sketch;
    struct region *region; // for all but the goal
    const struct value *goal;
    struct region *goal_region;
    struct value *evaluated; // a list of those that have been given data
    tarsia_error *error;
};

bool step_call(const struct step *step, struct region *region, struct operator_call *call) {
    const size_t most = step->descriptor->max_inputs;
    const size_t slots = most == ANY_COUNT ? step->inputs.count : most;
    struct operand *operands =
        region_allocate(region, slots + step->outputs.count, sizeof(*operands));
    if (operands == NULL) {
        return false;
    }
    for (size_t index = 0; index < step->inputs.count + step->outputs.count; index++) {
        const bool is_input = index < step->inputs.count;
        const size_t place = is_input ? index : index - step->inputs.count;
        const struct value *value = (is_input ? step->inputs : step->outputs).items[place];
        if (value != NULL) {
            operands[is_input ? place : slots + place] =
                (struct operand){&value->tensor, (void *)value->tensor.data};
        }
    }
    *call = (struct operator_call){step->attributes, operands, slots, operands + slots,
                                   .output_count = step->outputs.count};
    return true;
}

static tarsia_status give_room(struct evaluation *evaluation, struct value *value) {
    struct region *region =
        value == evaluation->goal ? evaluation->goal_region : evaluation->region;
    value->tensor.data_bytes = tarsia_tensor_bytes(&value->tensor);
    value->tensor.data = region_allocate(region, value->tensor.data_bytes, 1);
    value->next_evaluated = evaluation->evaluated;
    evaluation->evaluated = value;
    return value->tensor.data == NULL ? FAIL_OUT_OF_MEMORY(evaluation->error) : TARSIA_OK;
}

static tarsia_status run_step(const struct evaluation *evaluation, const struct step *step) {
    struct operator_call call;
    if (!step_call(step, evaluation->region, &call)) {
        return FAIL_OUT_OF_MEMORY(evaluation->error);
    }
    if (step->descriptor->scratch_bytes != NULL) {
        call.scratch =
            region_allocate(evaluation->region, step->descriptor->scratch_bytes(&call), 1);
        if (call.scratch == NULL) {
            return FAIL_OUT_OF_MEMORY(evaluation->error);
        }
    }
    return step->descriptor->run(&call, evaluation->error);
}

static tarsia_status evaluate(struct evaluation *evaluation, struct value *value) {
    if (value == NULL || value->tensor.data != NULL) {
        return TARSIA_OK;
    }
    const struct step *step = value->step;
    if (step == NULL) {
        TRY(give_room(evaluation, value));
        value->encoded->decode(value->encoded, &value->tensor, (void *)value->tensor.data);
        return TARSIA_OK;
    }
    for (size_t index = 0; index < step->inputs.count; index++) {
        TRY(evaluate(evaluation, step->inputs.items[index]));
    }
    // An output that has data already gets the same again.
    bool has_elements = false;
    for (size_t index = 0; index < step->outputs.count; index++) {
        struct value *output = step->outputs.items[index];
        TRY(output->tensor.data == NULL ? give_room(evaluation, output) : TARSIA_OK);
        has_elements |= output->tensor.data_bytes != 0;
    }
    return has_elements ? run_step(evaluation, step) : TARSIA_OK;
}

static void forget(const struct evaluation *evaluation, const struct value *kept) {
    for (struct value *value = evaluation->evaluated; value != NULL;
         value = value->next_evaluated) {
        if (value != kept) {
            value->tensor.data = NULL;
        }
    }
}

// What lies on the way to a small value is dropped again, so that one weight costs no copy of all.
static tarsia_status compute(struct value *value, struct region *region, tarsia_error *error) {
    struct sketch *sketch = value->sketch;
    struct region temporary = graph_temporary_region(sketch->graph);
    struct evaluation evaluation = {sketch, &temporary, value, region, .error = error};
    const tarsia_status status = evaluate(&evaluation, value);
    forget(&evaluation, status == TARSIA_OK ? value : NULL);
    region_release(&temporary);
    return status;
}

const void *value_data(struct value *value) {
    if (value == NULL || !value->is_constant) {
        return NULL;
    }
    struct sketch *sketch = value->sketch;
    if (value->tensor.data == NULL && sketch_spend(sketch, tarsia_tensor_bytes(&value->tensor))) {
        sketch_check(sketch, compute(value, &sketch->region, &sketch->error));
        value->folding_depth = 0;
    }
    return value->tensor.data;
}

const void *value_data_in(struct value *value, struct region *region) {
    const void *kept = value->tensor.data;
    sketch_check(value->sketch, compute(value, region, &value->sketch->error));
    const void *data = value->tensor.data;
    value->tensor.data = kept;
    return data;
}

void settle_constant(struct value *value) {
    struct sketch *sketch = value->sketch;
    if (value->is_data_lasting || sketch->status != TARSIA_OK) {
        return;
    }
    struct region *region = graph_region(sketch->graph);
    if (value->tensor.data == NULL) {
        sketch_check(sketch, compute(value, region, &sketch->error));
    } else {
        value->tensor.data = region_copy(region, value->tensor.data, value->tensor.data_bytes, 1);
        sketch_check(sketch,
                     value->tensor.data == NULL ? FAIL_OUT_OF_MEMORY(&sketch->error) : TARSIA_OK);
    }
    value->is_data_lasting = true;
    if (value->tensor.data_bytes > SMALL_CONSTANT_BYTES) {
        sketch->graph->family->converted_bytes += value->tensor.data_bytes;
    }
}

static size_t total_bytes(struct values values) {
    size_t bytes = 0;
    for (size_t index = 0; index < values.count; index++) {
        if (values.items[index] != NULL) {
            bytes = saturating_add(bytes, tarsia_tensor_bytes(&values.items[index]->tensor));
        }
    }
    return bytes;
}

// A long computation is left to the program too, well before the sketch's budget would end.
static bool afford_work(struct sketch *sketch, uint64_t macs) {
    const uint64_t cost = macs / MACS_PER_FOLDED_BYTE;
    return cost <= sketch->bytes_left / 2 && sketch_spend(sketch, (size_t)cost);
}

void fold_step(struct step *step, uint64_t macs) {
    uint8_t depth = 0;
    for (size_t index = 0; index < step->inputs.count; index++) {
        const struct value *input = step->inputs.items[index];
        if (input != NULL && !input->is_constant) {
            return;
        }
        depth = input != NULL && input->folding_depth > depth ? input->folding_depth : depth;
    }
    const size_t bytes = total_bytes(step->outputs);
    const size_t allowed = saturating_multiply(total_bytes(step->inputs), LARGEST_GROWTH);
    if ((step->descriptor->traits & OPERATOR_IMPURE) != 0 ||
        bytes > saturating_add(allowed, FREE_GROWTH_BYTES) ||
        !afford_work(step->outputs.items[0]->sketch, macs)) {
        return;
    }
    for (size_t index = 0; index < step->outputs.count; index++) {
        struct value *output = step->outputs.items[index];
        struct sketch *sketch = output->sketch;
        // Computing one output computes all, which takes time even if they are empty.
        output->is_constant = sketch_spend(
            sketch, saturating_add(bytes, step->outputs.count * sizeof(struct operand)));
        output->folding_depth = depth + 1;
        if (output->is_constant && (bytes <= SMALL_CONSTANT_BYTES || depth == DEEPEST_FOLDING)) {
            // A step that fails, perhaps in a branch that is never taken, is left to fail in a run.
            tarsia_error error;
            const tarsia_status status = compute(output, &sketch->region, &error);
            output->is_constant = status == TARSIA_OK;
            output->folding_depth = 0;
            if (status == TARSIA_OUT_OF_MEMORY) {
                sketch_fail(sketch, status, "%s", error.message);
            }
        }
    }
}

bool value_integers(struct value *value, size_t capacity, int64_t *integers, size_t *count) {
    *count = 0;
    if (value == NULL || !is_among(value->tensor.type, NUMBERS_INTEGER | NUMBERS_BOOL) ||
        tarsia_shape_elements(&value->tensor.shape) > capacity || value_data(value) == NULL) {
        return false;
    }
    *count = tarsia_shape_elements(&value->tensor.shape);
    load_integers((struct strand){value->tensor.type, value->tensor.data, 1}, *count, integers);
    return true;
}

bool value_number(struct value *value, double *number) {
    int64_t integer = 0;
    size_t count = 0;
    if (value_integers(value, 1, &integer, &count)) {
        *number = (double)integer;
        return count == 1;
    }
    if (value == NULL || !is_among(value->tensor.type, NUMBERS_FLOAT) ||
        tarsia_shape_elements(&value->tensor.shape) != 1 || value_data(value) == NULL) {
        return false;
    }
    load_reals((struct strand){value->tensor.type, value->tensor.data, 1}, 1, number);
    return true;
}
