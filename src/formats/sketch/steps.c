// Adds steps to a sketch, and infers what can be known of their outputs.
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "formats/sketch/folding.h"
#include "graph/shape.h"
#include "ops/elementwise.h"

struct step *add_opaque_step(struct sketch *sketch, const struct operator_descriptor *descriptor,
                             struct values inputs, size_t output_count) {
    struct step *step = sketch_allocate(sketch, 1, sizeof(*step));
    struct value **values =
        sketch_allocate(sketch, saturating_add(inputs.count, output_count), sizeof(struct value *));
    void *attributes =
        sketch_allocate(sketch, descriptor != NULL ? descriptor->attribute_bytes : 0, 1);
    if (attributes == NULL) {
        return NULL;
    }
    bool is_doubtful = descriptor == NULL;
    for (size_t index = 0; index < inputs.count; index++) {
        values[index] = inputs.items[index];
        is_doubtful |= values[index] != NULL && values[index]->is_doubtful;
    }
    for (size_t index = 0; index < output_count; index++) {
        struct value *output = sketch_argument(sketch, TARSIA_FLOAT32, UNKNOWN_RANK);
        if (sketch->status != TARSIA_OK) {
            return NULL;
        }
        output->step = step;
        output->is_doubtful = is_doubtful;
        values[inputs.count + index] = output;
    }
    if (descriptor != NULL) {
        attributes_reset(descriptor, attributes);
    }
    *step = (struct step){
        .descriptor = descriptor,
        .inputs = {values, inputs.count},
        .outputs = {values + inputs.count, output_count},
        .attributes = attributes,
        .source = sketch->source,
        .name = sketch->name,
        .earlier = sketch->body->last_step,
        .node = TARSIA_NONE,
    };
    sketch->body->last_step = step;
    return step;
}

static tarsia_status apply_setting(const struct step *step, struct setting setting,
                                   tarsia_error *error) {
    const struct attribute_field *field = step->descriptor->fields;
    while (field != NULL && field->name != NULL && strcmp(field->name, setting.name) != 0) {
        field++;
    }
    tarsia_attribute attribute = {setting.name, TARSIA_ATTRIBUTE_REAL,
                                  .real = (float)setting.value};
    if (field != NULL && field->name != NULL && field->kind != TARSIA_ATTRIBUTE_REAL) {
        if (!(fabs(setting.value) <= INT32_MAX)) {
            return FAIL(error, TARSIA_INVALID_MODEL, "expected %s to fit 32 bits, found %g",
                        setting.name, setting.value);
        }
        attribute.kind = field->kind;
        attribute.integer = (int32_t)setting.value;
        attribute.choice = field->choices != NULL ? field->choices[attribute.integer] : NULL;
    }
    return attributes_set(step->descriptor, step->attributes, &attribute, error);
}

static tarsia_status set_attributes(const struct step *step, const struct step_request *request,
                                    tarsia_error *error) {
    if (request->attributes != NULL) {
        memcpy(step->attributes, request->attributes, step->descriptor->attribute_bytes);
    }
    for (const struct setting *setting = request->settings;
         setting != NULL && setting->name != NULL; setting++) {
        TRY(apply_setting(step, *setting, error));
    }
    return TARSIA_OK;
}

// `infer` trusts that the verifier has seen to this.
static tarsia_status check_operands(const struct step *step, tarsia_error *error) {
    const struct operator_descriptor *descriptor = step->descriptor;
    const size_t count = step->inputs.count;
    bool fits =
        count >= descriptor->min_inputs && count <= descriptor->max_inputs &&
        (descriptor->output_count == ANY_COUNT || descriptor->output_count == step->outputs.count);
    for (size_t index = 0; index < count; index++) {
        fits &= step->inputs.items[index] != NULL ||
                (index >= descriptor->min_inputs && descriptor->max_inputs != ANY_COUNT);
    }
    return fits ? TARSIA_OK
                : FAIL(error, TARSIA_INVALID_MODEL,
                       "expected all the operands of %s, found some missing or too many",
                       descriptor->name);
}

static int32_t assumed_rank(const struct step *step) {
    int32_t rank = step->inputs.items[0]->rank;
    if ((step->descriptor->traits & OPERATOR_ELEMENTWISE) == 0) {
        return rank;
    }
    for (size_t index = 1; index < step->inputs.count && rank != UNKNOWN_RANK; index++) {
        const int32_t other = step->inputs.items[index]->rank;
        rank = other == UNKNOWN_RANK || other > rank ? other : rank;
    }
    return rank;
}

// Computes those that are constant, and tells whether all are.
static bool have_data(const struct step *step, uint32_t inputs) {
    bool have_all = true;
    for (size_t index = 0; index < step->inputs.count && inputs != 0; index++, inputs >>= 1) {
        struct value *input = step->inputs.items[index];
        have_all &= (inputs & 1U) == 0 || input == NULL || value_data(input) != NULL;
    }
    return have_all;
}

static bool have_shapes(struct values values) {
    bool have_all = true;
    for (size_t index = 0; index < values.count; index++) {
        const struct value *value = values.items[index];
        have_all &= value == NULL || (value->has_shape && !value->is_doubtful);
    }
    return have_all;
}

// Leaves the outputs alone if it cannot be done yet.
static tarsia_status infer(struct step *step, struct region *region, tarsia_error *error) {
    const struct operator_descriptor *descriptor = step->descriptor;
    struct operator_call call;
    if (!have_shapes(step->inputs) || !have_data(step, descriptor->static_inputs)) {
        return TARSIA_OK;
    }
    if (!step_call(step, region, &call)) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    if (!have_data(step, operator_static_inputs(descriptor, &call))) {
        return TARSIA_OK;
    }
    tarsia_shape *shapes = region_allocate(region, step->outputs.count, sizeof(*shapes));
    if (shapes == NULL || !step_call(step, region, &call)) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    TRY(descriptor->infer(&call, shapes, error));
    for (size_t index = 0; index < step->outputs.count; index++) {
        tarsia_tensor inferred = step->outputs.items[index]->tensor;
        inferred.shape = shapes[index];
        TRY(tensor_check(&inferred, error));
    }
    for (size_t index = 0; index < step->outputs.count; index++) {
        struct value *output = step->outputs.items[index];
        output->tensor.shape = shapes[index];
        output->rank = shapes[index].rank;
        output->has_shape = true;
    }
    fold_step(step, descriptor->macs != NULL ? descriptor->macs(&call) : 0);
    return TARSIA_OK;
}

struct value *emit_step(const struct step_request *request) {
    const struct value *first = request->inputs.items[0];
    struct sketch *sketch = first->sketch;
    struct step *step = add_opaque_step(sketch, request->descriptor, request->inputs,
                                        max_size(request->output_count, 1));
    if (step == NULL || !sketch_check(sketch, check_operands(step, &sketch->error)) ||
        !sketch_check(sketch, set_attributes(step, request, &sketch->error))) {
        return &sketch->failed;
    }
    for (size_t index = 0; index < step->outputs.count; index++) {
        const tarsia_tensor *like =
            request->outputs != NULL ? &request->outputs[index] : &first->tensor;
        struct value *output = step->outputs.items[index];
        output->tensor.type = like->type;
        output->tensor.quantization = like->quantization;
        output->rank = assumed_rank(step);
    }
    struct region temporary = graph_temporary_region(sketch->graph);
    tarsia_error error;
    const tarsia_status status = infer(step, &temporary, &error);
    region_release(&temporary);
    // A branch may not suit shapes for which it is never taken. The verifier judges those.
    if (status != TARSIA_OK && (status != TARSIA_INVALID_MODEL || sketch->body == &sketch->root)) {
        sketch_fail(sketch, status, "%s: %s", step->descriptor->name, error.message);
    }
    return sketch->status == TARSIA_OK ? step->outputs.items[0] : &sketch->failed;
}

struct value *step_output(struct value *first, size_t index) {
    return first->step != NULL ? first->step->outputs.items[index] : first;
}

struct value *emit_as(tarsia_type type, const struct operator_descriptor *descriptor,
                      struct values inputs, const struct setting *settings) {
    const tarsia_tensor output = {.type = type};
    return emit_step(&(struct step_request){descriptor, inputs, settings, .outputs = &output});
}

struct value *emit(const struct operator_descriptor *descriptor, struct values inputs,
                   const struct setting *settings) {
    if (descriptor->elements != NULL && descriptor->elements->outcomes != 0) {
        return emit_as(TARSIA_BOOL, descriptor, inputs, settings);
    }
    return emit_step(&(struct step_request){descriptor, inputs, .settings = settings});
}

struct value *unary(const struct operator_descriptor *descriptor, struct value *input) {
    return emit(descriptor, VALUES(input), NULL);
}

struct value *binary(const struct operator_descriptor *descriptor, struct value *first,
                     struct value *second) {
    return emit(descriptor, VALUES(first, second), NULL);
}
