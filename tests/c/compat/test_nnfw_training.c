// Training through libonert.so, against gradient descent in plain C.
#include <math.h>

#include "nnfw_support.h"

enum {
    BATCH = 4,
    STEPS = 6,
};

struct batch {
    float inputs[BATCH][FEATURES];
    float targets[BATCH][CLASSES];
};

// The last of each row is the bias.
struct layer {
    float weights[CLASSES][FEATURES + 1];
};

static const float tolerance = 1e-4F;

static const nnfw_train_info descent = {
    .learning_rate = 0.5F,
    .batch_size = BATCH,
    .loss_info = {NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR,
                  NNFW_TRAIN_LOSS_REDUCTION_SUM_OVER_BATCH_SIZE},
    .opt = NNFW_TRAIN_OPTIMIZER_SGD,
    .num_of_trainable_ops = NNFW_TRAIN_TRAINABLE_ALL,
};

// ---- The oracle ----

// Zeros give the biases, and each unit vector a column of the weights.
static struct layer read_layer(const char *path) {
    struct layer layer;
    nnfw_session *session = prepare(path);
    for (int feature = FEATURES; feature >= 0; feature--) {
        float input[FEATURES + 1] = {0};
        float output[CLASSES];
        input[feature] = 1;
        SUCCEEDS(run_floats(session, input, FEATURES, output, CLASSES));
        for (size_t row = 0; row < CLASSES; row++) {
            const float bias = feature < FEATURES ? layer.weights[row][FEATURES] : 0;
            layer.weights[row][feature] = output[row] - bias;
        }
    }
    SUCCEEDS(nnfw_close_session(session));
    return layer;
}

static float predict(const struct layer *layer, size_t row, const float *input) {
    float sum = layer->weights[row][FEATURES];
    for (size_t feature = 0; feature < FEATURES; feature++) {
        sum += layer->weights[row][feature] * input[feature];
    }
    return sum;
}

// Gives the loss before the step. The model has no bias, and training must add none.
static float descend(struct layer *layer, const struct batch *batch) {
    const struct layer before = *layer;
    float loss = 0;
    for (size_t sample = 0; sample < BATCH; sample++) {
        const float *input = batch->inputs[sample];
        for (size_t row = 0; row < CLASSES; row++) {
            const float miss = predict(&before, row, input) - batch->targets[sample][row];
            const float change = descent.learning_rate * 2 * miss / (BATCH * CLASSES);
            loss += miss * miss / (BATCH * CLASSES);
            for (size_t feature = 0; feature < FEATURES; feature++) {
                layer->weights[row][feature] -= change * input[feature];
            }
        }
    }
    return loss;
}

static void assert_layer_is(const char *path, const struct layer *expected) {
    const struct layer found = read_layer(path);
    for (size_t row = 0; row < CLASSES; row++) {
        assert_near(found.weights[row], expected->weights[row], FEATURES + 1, tolerance);
    }
}

// ---- Sessions ----

static struct batch make_batch(uint32_t step) {
    struct batch batch;
    for (uint32_t sample = 0; sample < BATCH; sample++) {
        fill_with_noise(batch.inputs[sample], FEATURES, 2 * (step * BATCH + sample));
        fill_with_noise(batch.targets[sample], CLASSES, 2 * (step * BATCH + sample) + 1);
    }
    return batch;
}

static nnfw_session *prepare_training(const char *path, const nnfw_train_info *info) {
    nnfw_session *session = load(path);
    if (info != NULL) {
        SUCCEEDS(nnfw_train_set_traininfo(session, info));
    }
    SUCCEEDS(nnfw_train_prepare(session));
    return session;
}

static float train(nnfw_session *session, const struct batch *batch, bool updates) {
    float loss = NAN;
    SUCCEEDS(nnfw_train_set_input(session, 0, batch->inputs, NULL));
    SUCCEEDS(nnfw_train_set_expected(session, 0, batch->targets, NULL));
    SUCCEEDS(nnfw_train(session, updates));
    SUCCEEDS(nnfw_train_get_loss(session, 0, &loss));
    return loss;
}

// ---- Tests ----

static void losses_predictions_and_the_export_follow_gradient_descent(void **state) {
    (void)state;
    struct layer layer = read_layer(DENSE);
    nnfw_session *session = prepare_training(DENSE, &descent);
    float predictions[BATCH][CLASSES];
    SUCCEEDS(nnfw_train_set_output(session, 0, FLOAT32, predictions, sizeof(predictions)));
    for (uint32_t step = 0; step < STEPS; step++) {
        const struct batch batch = make_batch(step);
        const float last = predict(&layer, CLASSES - 1, batch.inputs[BATCH - 1]);
        const float expected = descend(&layer, &batch);
        const float losses[] = {train(session, &batch, false), train(session, &batch, true)};
        assert_near(&losses[0], &expected, 1, tolerance);
        assert_near(&losses[1], &expected, 1, tolerance);
        assert_near(&predictions[BATCH - 1][CLASSES - 1], &last, 1, tolerance);
    }
    SUCCEEDS(nnfw_train_export_circle(session, "trained.circle"));
    FAILS(nnfw_train_export_circle(session, "absent/trained.circle"));
    SUCCEEDS(nnfw_close_session(session));
    assert_layer_is("trained.circle", &layer);
}

static void a_checkpoint_resumes_bit_for_bit(void **state) {
    (void)state;
    nnfw_train_info adam = descent;
    adam.opt = NNFW_TRAIN_OPTIMIZER_ADAM;
    adam.learning_rate = 0.01F;
    nnfw_session *first = prepare_training(DENSE, &adam);
    nnfw_session *second = prepare_training(DENSE, &adam);
    nnfw_session *other = prepare_training(DENSE, &descent);
    for (uint32_t step = 0; step < STEPS; step++) {
        const struct batch batch = make_batch(step);
        train(first, &batch, true);
    }
    SUCCEEDS(nnfw_train_export_checkpoint(first, "checkpoint"));
    SUCCEEDS(nnfw_train_import_checkpoint(second, "checkpoint"));
    FAILS(nnfw_train_import_checkpoint(other, "checkpoint"));
    FAILS(nnfw_train_import_checkpoint(second, DENSE));
    for (uint32_t step = 0; step < STEPS; step++) {
        const struct batch batch = make_batch(step);
        const float expected = train(first, &batch, true);
        const float found = train(second, &batch, true);
        assert_near(&found, &expected, 1, 0);
    }
    SUCCEEDS(nnfw_close_session(first));
    SUCCEEDS(nnfw_close_session(second));
    SUCCEEDS(nnfw_close_session(other));
}

// The second export replaces the very file that its session has mapped.
static void a_circle_plus_model_carries_its_settings(void **state) {
    (void)state;
    struct layer layer = read_layer(DENSE);
    nnfw_session *session = prepare_training(DENSE, &descent);
    SUCCEEDS(nnfw_train_export_circleplus(session, "plus.circle"));
    SUCCEEDS(nnfw_close_session(session));
    session = prepare_training("plus.circle", NULL);
    nnfw_train_info found;
    SUCCEEDS(nnfw_train_get_traininfo(session, &found));
    assert_memory_equal(&found, &descent, sizeof(found));
    for (uint32_t step = 0; step < 2; step++) {
        const struct batch batch = make_batch(step);
        descend(&layer, &batch);
        train(session, &batch, true);
        SUCCEEDS(nnfw_train_export_circleplus(session, "plus.circle"));
    }
    SUCCEEDS(nnfw_close_session(session));
    assert_layer_is("plus.circle", &layer);
}

static void no_trainable_operators_means_no_change(void **state) {
    (void)state;
    const struct layer layer = read_layer(DENSE);
    const struct batch batch = make_batch(0);
    nnfw_train_info frozen = descent;
    frozen.num_of_trainable_ops = NNFW_TRAIN_TRAINABLE_NONE;
    nnfw_session *session = prepare_training(DENSE, &frozen);
    assert_true(train(session, &batch, true) > 0);
    SUCCEEDS(nnfw_train_export_circle(session, "same.circle"));
    SUCCEEDS(nnfw_close_session(session));
    assert_layer_is("same.circle", &layer);
}

static void settings_are_checked(void **state) {
    (void)state;
    nnfw_session *session = load(DENSE);
    nnfw_train_info info = descent;
    SUCCEEDS(nnfw_train_get_traininfo(session, &info));
    assert_memory_equal(&info, &(nnfw_train_info){0}, sizeof(info));
    FAILS(nnfw_train_prepare(session));
    nnfw_train_info unknown[] = {descent, descent, descent, descent, descent};
    unknown[0].opt = NNFW_TRAIN_OPTIMIZER_UNDEFINED;
    unknown[1].loss_info.loss = (NNFW_TRAIN_LOSS)3;
    unknown[2].loss_info.reduction_type = NNFW_TRAIN_LOSS_REDUCTION_UNDEFINED;
    unknown[3].num_of_trainable_ops = NNFW_TRAIN_TRAINABLE_INCORRECT_STATE;
    unknown[4].num_of_trainable_ops = 2;
    for (size_t index = 0; index < COUNT_OF(unknown); index++) {
        FAILS(nnfw_train_set_traininfo(session, &unknown[index]));
    }
    nnfw_train_info unusable[] = {descent, descent, descent, descent, descent};
    unusable[0].learning_rate = 0;
    unusable[1].learning_rate = NAN;
    unusable[2].batch_size = 0;
    unusable[3].batch_size = UINT32_MAX;
    unusable[4].batch_size = INT32_MAX;
    for (size_t index = 0; index < COUNT_OF(unusable); index++) {
        SUCCEEDS(nnfw_train_set_traininfo(session, &unusable[index]));
        FAILS(nnfw_train_prepare(session));
    }
    SUCCEEDS(nnfw_train_set_traininfo(session, &descent));
    SUCCEEDS(nnfw_train_prepare(session));
    SUCCEEDS(nnfw_close_session(session));
}

static void batches_are_described_and_checked(void **state) {
    (void)state;
    struct batch batch = make_batch(0);
    nnfw_session *session = prepare_training(DENSE, &descent);
    nnfw_tensorinfo input;
    nnfw_tensorinfo expected;
    SUCCEEDS(nnfw_train_input_tensorinfo(session, 0, &input));
    SUCCEEDS(nnfw_train_expected_tensorinfo(session, 0, &expected));
    assert_memory_equal(&input, (&(nnfw_tensorinfo){FLOAT32, 2, {BATCH, FEATURES}}), sizeof(input));
    assert_int_equal(count_elements(&expected), BATCH * CLASSES);
    FAILS(nnfw_train(session, true));
    FAILS(nnfw_train_set_input(session, 1, batch.inputs, NULL));
    FAILS(nnfw_train_set_input(session, 0, batch.inputs, &expected));
    FAILS(nnfw_train_set_input(session, 0, batch.inputs, &(nnfw_tensorinfo){(NNFW_TYPE)8, 9, {0}}));
    SUCCEEDS(nnfw_train_set_input(session, 0, batch.inputs, &input));
    FAILS(nnfw_train(session, true));
    FAILS(nnfw_train_set_expected(session, 1, batch.targets, NULL));
    FAILS(nnfw_train_set_expected(session, 0, batch.targets, &input));
    SUCCEEDS(nnfw_train_set_expected(session, 0, batch.targets, &expected));
    float number = 0;
    SUCCEEDS(nnfw_train_set_output(session, 0, FLOAT32, &number, sizeof(number)));
    assert_int_equal(nnfw_train(session, true), NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE);
    SUCCEEDS(nnfw_train_set_output(session, 0, FLOAT32, NULL, 0));
    SUCCEEDS(nnfw_train(session, true));
    FAILS(nnfw_train_get_loss(session, 1, &number));
    batch.inputs[0][0] = INFINITY;
    FAILS(nnfw_train(session, true));
    SUCCEEDS(nnfw_close_session(session));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(losses_predictions_and_the_export_follow_gradient_descent),
        IN_FOLDER(a_checkpoint_resumes_bit_for_bit),
        IN_FOLDER(a_circle_plus_model_carries_its_settings),
        IN_FOLDER(no_trainable_operators_means_no_change),
        IN_FOLDER(settings_are_checked),
        IN_FOLDER(batches_are_described_and_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
