// Where the backward pass ends: the nodes that sum, clip and apply the gradients.
#include "train/sweep.h"

enum {
    // The inputs of update_control before the norms.
    FIRST_NORM = 2
};

static bool clips(const struct sweep *sweep) {
    return sweep->request->options->clip_norm > 0;
}

static void add_control(struct sweep *sweep, size_t norm_count) {
    const struct update_control_attributes attributes = {sweep->request->options->clip_norm};
    sweep->tape.name = "control";
    *sweep->control = tape_apply(&sweep->tape, &operator_update_control,
                                 (tarsia_id_list){sweep->clipping_inputs, FIRST_NORM + norm_count},
                                 clips(sweep) ? &attributes : NULL);
}

static int32_t add_state(struct sweep *sweep, size_t parameter, const char *name) {
    const tarsia_shape shape = sweep->request->trainee->parameters[parameter].description.shape;
    const uint32_t flags = TARSIA_TENSOR_STATE | TARSIA_TENSOR_TRAINABLE;
    return tape_tensor(&sweep->tape, (tarsia_tensor){name, TARSIA_FLOAT32, shape, .flags = flags});
}

// So that any loss that is not finite stops the updates.
static int32_t sum_losses(struct sweep *sweep) {
    int32_t sum = sweep->outputs[TRAINING_LOSSES];
    sweep->tape.name = "losses";
    for (size_t output = 1; output < sweep->request->trainee->outputs.count; output++) {
        sum = tape_add(&sweep->tape, sum,
                       sweep->outputs[output * TRAINING_RESULTS + TRAINING_LOSSES]);
    }
    return sum;
}

void begin_updates(struct sweep *sweep) {
    struct tape *tape = &sweep->tape;
    const tarsia_train_options *options = sweep->request->options;
    const bool is_adam = options->optimizer == TARSIA_OPTIMIZER_ADAM;
    const size_t count = sweep->request->trainee->parameter_count;
    struct companions *companions = tape_allocate(tape, count, sizeof(*companions));
    sweep->result->companions = companions;
    sweep->finished = tape_borrow(tape, count, sizeof(int32_t));
    sweep->clipping_inputs = tape_borrow(tape, FIRST_NORM + count, sizeof(int32_t));
    if (tape->status != TARSIA_OK) {
        return;
    }
    for (size_t number = 0; number < count; number++) {
        const bool has_first = is_adam || options->momentum != 0;
        companions[number].moments[0] =
            has_first ? add_state(sweep, number, "moment") : TARSIA_NONE;
        companions[number].moments[1] = is_adam ? add_state(sweep, number, "moment") : TARSIA_NONE;
        companions[number].total =
            sweep->request->keeps_totals ? add_state(sweep, number, "total") : TARSIA_NONE;
    }
    sweep->steering[TRAINING_SETTINGS] = tape_tensor(
        tape, (tarsia_tensor){"settings", TARSIA_FLOAT32, .shape = {1, {UPDATE_SETTINGS}}});
    sweep->clipping_inputs[0] = sweep->steering[TRAINING_SETTINGS];
    sweep->clipping_inputs[1] = sum_losses(sweep);
    if (!clips(sweep)) {
        add_control(sweep, 0);
    }
}

static void add_optimizer(struct sweep *sweep, int32_t number) {
    const tarsia_train_options *options = sweep->request->options;
    const struct parameter *parameter = &sweep->request->trainee->parameters[number];
    const int32_t *moments = sweep->result->companions[number].moments;
    const bool is_pretrained = options->classes != 0 && !parameter->description.is_fresh;
    const struct optimizer_attributes attributes = {
        .rate_factor = is_pretrained ? options->pretrained_rate_factor : 1,
        .weight_decay = options->weight_decay,
        .momentum = options->momentum,
        .beta1 = options->beta1,
        .beta2 = options->beta2,
        .epsilon = options->epsilon,
    };
    const struct operator_descriptor *optimizer =
        options->optimizer == TARSIA_OPTIMIZER_ADAM ? &operator_adam : &operator_sgd;
    const int32_t inputs[] = {sweep->adjoints[parameter->tensor].gradient, *sweep->control,
                              parameter->tensor, moments[0], moments[1]};
    const tarsia_node node = {NULL, {inputs, optimizer->max_inputs}, {&parameter->tensor, 1}};
    tape_node(&sweep->tape, optimizer, node, &attributes);
}

void flush_updates(struct sweep *sweep) {
    struct tape *tape = &sweep->tape;
    const int32_t settings = sweep->steering[TRAINING_SETTINGS];
    for (; sweep->updated_count < sweep->finished_count; sweep->updated_count++) {
        const int32_t number = sweep->finished[sweep->updated_count];
        const int32_t total = sweep->result->companions[number].total;
        int32_t *gradient =
            &sweep->adjoints[sweep->request->trainee->parameters[number].tensor].gradient;
        if (total != TARSIA_NONE) {
            tape_node(tape, &operator_accumulate,
                      (tarsia_node){NULL, IDS(*gradient, settings, total), IDS(total)}, NULL);
            *gradient = total;
        }
        if (clips(sweep)) {
            sweep->clipping_inputs[FIRST_NORM + sweep->updated_count] =
                tape_apply(tape, &operator_gradient_norm, IDS(*gradient, settings), NULL);
        } else {
            add_optimizer(sweep, number);
        }
    }
}

// A parameter that acts only through indices or steps has a gradient of zero.
static void finish_the_rest(struct sweep *sweep) {
    const struct trainee *trainee = sweep->request->trainee;
    for (size_t number = 0; number < trainee->parameter_count; number++) {
        struct adjoint *adjoint = &sweep->adjoints[trainee->parameters[number].tensor];
        if (!adjoint->is_wanted) {
            adjoint->gradient =
                tape_zeros(&sweep->tape, trainee->parameters[number].description.shape);
        }
        if (!adjoint->is_wanted || adjoint->waiting_uses != 0) {
            sweep->finished[sweep->finished_count++] = (int32_t)number;
        }
    }
}

void end_updates(struct sweep *sweep) {
    if (sweep->tape.status != TARSIA_OK) {
        return;
    }
    finish_the_rest(sweep);
    flush_updates(sweep);
    if (clips(sweep)) {
        add_control(sweep, sweep->finished_count);
        for (size_t index = 0; index < sweep->finished_count; index++) {
            add_optimizer(sweep, sweep->finished[index]);
        }
    }
}
