#include "formats/sketch/integers.h"

#include <math.h>

#include "ops/attributes.h"
#include "ops/quantized.h"

enum {
    UINT8_SHIFT = 128,
    // Of the steps between one quantised node and the next.
    LONGEST_WAY = 12,
};

// ---- Grids ----

bool read_grid(struct value *scale, struct value *zero_point, struct grid *grid) {
    double real = 0;
    double zero = 0;
    if (!is_8_bit(zero_point->tensor.type) || !value_number(scale, &real) ||
        !value_number(zero_point, &zero)) {
        return false;
    }
    *grid = (struct grid){
        (float)real, (int32_t)zero - (zero_point->tensor.type == TARSIA_UINT8 ? UINT8_SHIFT : 0)};
    // Beyond these, a factor between two grids could outgrow the kernels' fixed point.
    return real > 1e-12 && real < 1e12;
}

struct grid grid_of(const struct value *steps) {
    const struct encoding encoding = encoding_of(&steps->tensor);
    return (struct grid){encoding.scale,
                         encoding.zero_point - (encoding.lowest == 0 ? UINT8_SHIFT : 0)};
}

static bool lies_on(const struct value *steps, struct grid grid) {
    return grid_of(steps).scale == grid.scale && grid_of(steps).zero_point == grid.zero_point;
}

tarsia_quantization quantization_of(struct value *near, struct grid grid) {
    struct grid *kept = sketch_allocate(near->sketch, 1, sizeof(*kept));
    if (kept == NULL) {
        return (tarsia_quantization){0};
    }
    *kept = grid;
    return (tarsia_quantization){1, 0, &kept->scale, &kept->zero_point};
}

tarsia_tensor tensor_on(struct value *near, tarsia_type type, struct grid grid) {
    grid.zero_point += type == TARSIA_UINT8 ? UINT8_SHIFT : 0;
    return (tarsia_tensor){.type = type, .quantization = quantization_of(near, grid)};
}

struct value *labelled(struct value *bytes, tarsia_quantization quantization) {
    const tarsia_tensor output = {.type = bytes->tensor.type, .quantization = quantization};
    return emit_step(&(struct step_request){&operator_reshape, VALUES(bytes, shape_of(bytes)),
                                            .outputs = &output});
}

struct value *converted(struct value *from, tarsia_type type, struct grid grid) {
    const struct step *earlier = made_by(from, &operator_quantize);
    struct value *source = earlier != NULL ? earlier->inputs.items[0] : from;
    // Only a change of type can be undone.
    from = is_8_bit(source->tensor.type) && lies_on(source, grid_of(from)) ? source : from;
    if (from->tensor.type == type && lies_on(from, grid)) {
        return from;
    }
    const tarsia_tensor output = tensor_on(from, type, grid);
    return emit_step(&(struct step_request){&operator_quantize, VALUES(from), .outputs = &output});
}

// A step like this one, from other inputs and onto a grid.
static struct value *remade(const struct step *step, struct values inputs, struct grid grid) {
    tarsia_tensor *outputs =
        sketch_allocate(inputs.items[0]->sketch, step->outputs.count, sizeof(*outputs));
    if (outputs == NULL) {
        return inputs.items[0];
    }
    for (size_t index = 0; index < step->outputs.count; index++) {
        outputs[index] = tensor_on(inputs.items[0], TARSIA_INT8, grid);
    }
    struct value *first = emit_step(&(struct step_request){
        step->descriptor, inputs, NULL, step->attributes, outputs, step->outputs.count});
    for (size_t index = 0; index < step->outputs.count; index++) {
        with_rank(step_output(first, index), step->outputs.items[index]->rank);
    }
    return first;
}

// ---- Plain integers ----

struct value *steps_from_stored(struct value *stored, struct grid grid) {
    struct value *steps = exact_steps(stored);
    if (steps != NULL) {
        return lies_on(steps, grid) ? steps : labelled(steps, quantization_of(steps, grid));
    }
    const tarsia_tensor form = tensor_on(stored, stored->tensor.type, grid);
    return converted(labelled(stored, form.quantization), TARSIA_INT8, grid);
}

struct value *stored_from_steps(struct value *steps, tarsia_type type) {
    return with_twin(labelled(converted(steps, type, grid_of(steps)), (tarsia_quantization){0}),
                     steps);
}

struct value *real_from_steps(struct value *steps) {
    return with_twin(emit_as(TARSIA_FLOAT32, &operator_dequantize, VALUES(steps), NULL), steps);
}

struct value *any_steps(struct value *stored) {
    struct value *steps = exact_steps(stored);
    return steps != NULL ? steps : steps_from_stored(stored, (struct grid){1, 0});
}

struct value *decoded(struct value *stored, struct value *zero_point, struct value *scale) {
    // A float32 holds the differences of all integers but those of 32 bits.
    const tarsia_type type =
        tarsia_type_bytes(stored->tensor.type) > 2 ? TARSIA_INT64 : TARSIA_FLOAT32;
    return times(cast(minus(cast(stored, type), cast(zero_point, type)), TARSIA_FLOAT32), scale);
}

struct value *encoded(struct value *real, struct value *zero_point, struct value *scale) {
    struct value *steps = unary(&operator_round, divided(real, scale));
    return cast(plus(steps, cast(zero_point, TARSIA_FLOAT32)), zero_point->tensor.type);
}

// ---- Through moves ----

// How many of its inputs are data, if the step only moves or selects among them; otherwise 0.
static size_t moved_input_count(const struct step *step) {
    static const struct operator_descriptor *const moves[] = {
        &operator_transpose,    &operator_strided_slice,  &operator_split_v,
        &operator_gather,       &operator_mirror_pad,     &operator_tile,
        &operator_broadcast_to, &operator_depth_to_space, &operator_space_to_depth,
        &operator_max_pool_2d,  &operator_reduce_max,     &operator_resize_nearest_neighbor};
    const struct operator_descriptor *descriptor = step != NULL ? step->descriptor : NULL;
    if (descriptor == NULL || descriptor == &operator_concatenation) {
        return descriptor != NULL ? step->inputs.count : 0;
    }
    // A real zero is no plain one.
    bool moves_first = (descriptor->traits & OPERATOR_VIEW) != 0 ||
                       (descriptor == &operator_pad && step->inputs.count == 2 &&
                        step->outputs.items[0]->tensor.type == TARSIA_FLOAT32);
    for (size_t index = 0; index < COUNT_OF(moves); index++) {
        moves_first |= descriptor == moves[index];
    }
    return moves_first && step->inputs.items[0]->tensor.quantization.count == 0;
}

static struct value **copy_inputs(const struct step *step) {
    struct value **inputs =
        sketch_allocate(step->outputs.items[0]->sketch, step->inputs.count, sizeof(struct value *));
    for (size_t index = 0; inputs != NULL && index < step->inputs.count; index++) {
        inputs[index] = step->inputs.items[index];
    }
    return inputs;
}

static bool is_visible(const struct value *value) {
    const struct body *body = value->sketch->body;
    while (body != NULL && body != value->body) {
        body = body->outer;
    }
    return body != NULL || value->is_constant;
}

static struct value *find_steps(struct value *value, size_t depth_left) {
    if (value->twin != NULL && value->twin->tensor.quantization.count != 0 &&
        is_visible(value->twin)) {
        return value->twin;
    }
    const struct step *step = value->step;
    const size_t count = depth_left != 0 ? moved_input_count(step) : 0;
    struct value **inputs = count != 0 ? copy_inputs(step) : NULL;
    for (size_t index = 0; inputs != NULL && index < count; index++) {
        inputs[index] = find_steps(inputs[index], depth_left - 1);
        if (inputs[index] == NULL || !lies_on(inputs[index], grid_of(inputs[0]))) {
            return NULL;
        }
    }
    if (inputs == NULL) {
        return NULL;
    }
    struct value *first =
        remade(step, (struct values){inputs, step->inputs.count}, grid_of(inputs[0]));
    for (size_t index = 0; index < step->outputs.count && value->sketch->status == TARSIA_OK;
         index++) {
        step->outputs.items[index]->twin = step_output(first, index);
    }
    return value->sketch->status == TARSIA_OK ? value->twin : NULL;
}

struct value *exact_steps(struct value *value) {
    return find_steps(value, LONGEST_WAY);
}

// ---- Arithmetic ----

// A chain of element-wise steps on one value that has steps, and on scalars. This gives it for all
// 256 of them, and sets `source`; NULL for any other value.
static struct value *tabulated(struct value *real, struct value **source, size_t depth_left) {
    if (real->is_constant) {
        return length_of(real) == 1 && real->rank <= 1 ? real : NULL;
    }
    // Plain integers have steps too, but stand for themselves.
    struct value *steps = real->tensor.type == TARSIA_FLOAT32 ? exact_steps(real) : NULL;
    if (steps != NULL && (*source == NULL || *source == steps)) {
        *source = steps;
        struct value *bytes = cast(counting(integer(real, BYTE_VALUES)), TARSIA_INT8);
        return real_from_steps(labelled(bytes, steps->tensor.quantization));
    }
    const struct step *step = real->step;
    const bool is_elementwise = steps == NULL && step != NULL && step->descriptor != NULL &&
                                (step->descriptor->traits & OPERATOR_ELEMENTWISE) != 0;
    struct value **inputs = is_elementwise && depth_left != 0 ? copy_inputs(step) : NULL;
    for (size_t index = 0; inputs != NULL && index < step->inputs.count; index++) {
        inputs[index] = tabulated(inputs[index], source, depth_left - 1);
        inputs = inputs[index] != NULL ? inputs : NULL;
    }
    return inputs == NULL ? NULL
                          : emit_step(&(struct step_request){step->descriptor,
                                                             {inputs, step->inputs.count},
                                                             NULL,
                                                             step->attributes,
                                                             .outputs = &real->tensor});
}

static struct value *by_table(struct value *real, struct grid grid) {
    struct value *source = NULL;
    struct value *results = tabulated(real, &source, LONGEST_WAY / 2);
    if (results == NULL || source == NULL || source->rank != real->rank) {
        return NULL;
    }
    struct value *zero_point = cast(integer(real, grid.zero_point), TARSIA_INT8);
    const void *entries = value_data(encoded(results, zero_point, number_like(real, grid.scale)));
    if (entries == NULL) {
        return NULL;
    }
    const struct table_attributes attributes = {
        {sketch_keep(real->sketch, entries, BYTE_VALUES, 1), BYTE_VALUES}};
    const tarsia_tensor output = tensor_on(real, TARSIA_INT8, grid);
    return emit_step(&(struct step_request){&operator_byte_table, VALUES(source), NULL, &attributes,
                                            .outputs = &output});
}

// Whether the step's integer form can give its result on this grid.
static bool has_integer_form(const struct step *step, struct value *first, struct grid grid) {
    const struct operator_descriptor *descriptor = step->descriptor;
    if (descriptor == &operator_softmax) {
        return grid.zero_point == INT8_MIN &&
               (grid.scale == 1.0F / 256 || grid.scale == 1.0F / 255);
    }
    if (descriptor == &operator_average_pool_2d || descriptor == &operator_resize_bilinear) {
        return lies_on(first, grid);
    }
    return grid_of(first).scale < 1000 * grid.scale &&
           (descriptor == &operator_add || descriptor == &operator_sub ||
            descriptor == &operator_mul || descriptor == &operator_mean ||
            (descriptor == &operator_batch_matmul && !step->inputs.items[1]->is_constant));
}

static struct value *by_integer_operator(const struct step *step, struct grid grid) {
    struct value **inputs = copy_inputs(step);
    for (size_t index = 0; inputs != NULL && index < step->inputs.count; index++) {
        if (inputs[index] == NULL || (index != 0 && inputs[index]->tensor.type != TARSIA_FLOAT32)) {
            continue;
        }
        inputs[index] = exact_steps(inputs[index]);
        if (inputs[index] == NULL || !has_integer_form(step, inputs[index], grid)) {
            return NULL;
        }
    }
    return inputs != NULL ? remade(step, (struct values){inputs, step->inputs.count}, grid) : NULL;
}

static struct value *encode(struct value *real, struct grid grid, size_t depth_left,
                            bool *is_fused);

// Rounding commutes with whatever only moves, selects or clamps.
static struct value *encode_before(const struct step *step, struct grid grid, size_t depth_left,
                                   bool *is_fused) {
    const bool clamps = step->descriptor == &operator_relu || step->descriptor == &operator_relu6;
    const size_t count = clamps ? 1 : moved_input_count(step);
    struct value **inputs = count != 0 && step->outputs.count == 1 ? copy_inputs(step) : NULL;
    for (size_t index = 0; inputs != NULL && index < count; index++) {
        inputs[index] = encode(inputs[index], grid, depth_left - 1, is_fused);
    }
    if (inputs != NULL && clamps && grid.zero_point == INT8_MIN &&
        (step->descriptor == &operator_relu || grid.scale * (UINT8_MAX - 0.5F) <= 6)) {
        return inputs[0];
    }
    return inputs != NULL ? remade(step, (struct values){inputs, step->inputs.count}, grid) : NULL;
}

static struct value *encode(struct value *real, struct grid grid, size_t depth_left,
                            bool *is_fused) {
    struct value *steps = exact_steps(real);
    const struct step *step = real->step;
    if (steps != NULL && grid_of(steps).scale < 1e6F * grid.scale) {
        *is_fused = true;
        return converted(steps, TARSIA_INT8, grid);
    }
    // What others read too is computed in real numbers anyway.
    if (step == NULL || step->descriptor == NULL || real->is_constant || real->reader_count > 1 ||
        depth_left == 0) {
        return converted(real, TARSIA_INT8, grid);
    }
    steps = integer_layer(real, grid);
    steps = steps != NULL ? steps : by_table(real, grid);
    steps = steps != NULL ? steps : by_integer_operator(step, grid);
    if (steps == NULL && step->descriptor == &operator_average_pool_2d) {
        steps = integer_average(step, grid);
    }
    *is_fused |= steps != NULL;
    steps = steps != NULL ? steps : encode_before(step, grid, depth_left, is_fused);
    return steps != NULL ? steps : converted(real, TARSIA_INT8, grid);
}

struct value *steps_of(struct value *real, struct grid grid, bool *is_fused) {
    *is_fused = false;
    return encode(real, grid, LONGEST_WAY, is_fused);
}
