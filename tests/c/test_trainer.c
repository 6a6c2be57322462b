// Trainers of random networks: their memory, and that no way of planning changes their results.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/block_allocator.h"
#include "base/compiler.h"
#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/random.h"
#include "support/random_model.h"

enum {
    BATCH_SIZE = 3,
    MOST_INPUTS = 2,
    MOST_OUTPUTS = 13, // of a random model
    TYPES = 3,         // a random model is float32 if its seed is a multiple of this
};

// It owns what it points to.
struct samples {
    void *inputs[MOST_INPUTS];
    tarsia_batch_output outputs[MOST_OUTPUTS];
    tarsia_batch batch; // with the first output's targets
};

static void *draw_samples(const tarsia_tensor *sample, struct random *random) {
    const size_t bytes = BATCH_SIZE * tarsia_tensor_bytes(sample);
    void *values = checked_allocate(bytes);
    random_bytes(random, values, bytes);
    for (size_t index = 0; sample->type == TARSIA_FLOAT32 && index < bytes / sizeof(float);
         index++) {
        ((float *)values)[index] = random_real(random, -1, 1);
    }
    return values;
}

// For the mean squared error.
static void samples_make(struct samples *samples, const tarsia_trainer *trainer) {
    struct random random = {7};
    *samples = (struct samples){0};
    for (size_t index = 0; index < tarsia_trainer_input_count(trainer); index++) {
        samples->inputs[index] = draw_samples(tarsia_trainer_input(trainer, index), &random);
    }
    const size_t outputs = tarsia_trainer_output_count(trainer);
    assert_in_range(outputs, 1, MOST_OUTPUTS);
    assert_null(tarsia_trainer_output_target(trainer, outputs));
    assert_null(tarsia_trainer_output_prediction(trainer, outputs));
    for (size_t index = 0; index < outputs; index++) {
        samples->outputs[index].targets =
            draw_samples(tarsia_trainer_output_target(trainer, index), &random);
    }
    samples->batch = (tarsia_batch){
        .count = BATCH_SIZE,
        .inputs = (const void *const *)samples->inputs,
        .targets = samples->outputs[0].targets,
    };
}

static void samples_release(struct samples *samples) {
    for (size_t index = 0; index < MOST_INPUTS; index++) {
        free(samples->inputs[index]);
    }
    for (size_t index = 0; index < MOST_OUTPUTS; index++) {
        free((void *)samples->outputs[index].targets);
    }
}

// A quantised model gets a fresh head, and so does every other float one. Half of the rest have
// a loss on each output.
static tarsia_train_options options_for(uint64_t seed) {
    const bool is_float = seed % TYPES == 0;
    return (tarsia_train_options){
        .run = {.threads = 1 + (int32_t)(seed / 2 % 2),
                .memory = seed / 4 % 2 == 0 ? TARSIA_MEMORY_FAST : TARSIA_MEMORY_MIN,
                .executor = seed % 7 < 3 ? TARSIA_EXECUTOR_PARALLEL : TARSIA_EXECUTOR_LINEAR},
        .output = is_float && seed % 4 == 2 ? TARSIA_ALL_OUTPUTS : 0,
        .batch_size = BATCH_SIZE,
        .optimizer = seed % 5 < 2 ? TARSIA_OPTIMIZER_ADAM : TARSIA_OPTIMIZER_SGD,
        .clip_norm = seed % 7 < 2 ? 1 : 0,
        .trainable = {.all = is_float},
        .classes = is_float && seed % 2 == 0 ? 0 : 4,
    };
}

// NULL if the model has no parameter ahead of its output, which is the only reason there may be.
static tarsia_trainer *try_trainer(tarsia_model *model, const tarsia_train_options *options) {
    tarsia_trainer *trainer = NULL;
    tarsia_error cause = {0};
    if (tarsia_trainer_create(model, options, &trainer, &cause) != TARSIA_OK &&
        strstr(cause.message, "none selected of the model's 0") == NULL) {
        fail_msg("%s", cause.message);
    }
    return trainer;
}

static void assert_runs_without_allocating(tarsia_trainer *trainer,
                                           const struct allocation_counts *counts) {
    struct samples samples;
    samples_make(&samples, trainer);
    const size_t calls = counts->calls;
    for (; samples.batch.count > 0; samples.batch.count--) {
        const tarsia_batch *batch = &samples.batch;
        if (tarsia_trainer_output_count(trainer) == 1) {
            ASSERT_OK(tarsia_trainer_step(trainer, batch, NULL, &error));
            ASSERT_OK(tarsia_trainer_evaluate(trainer, batch, NULL, &error));
        } else {
            ASSERT_OK(tarsia_trainer_step_outputs(trainer, batch, samples.outputs, NULL, &error));
            ASSERT_OK(
                tarsia_trainer_evaluate_outputs(trainer, batch, samples.outputs, NULL, &error));
        }
    }
    assert_int_equal(counts->calls, calls);
    assert_int_equal(tarsia_trainer_step_count(trainer), BATCH_SIZE);
    samples_release(&samples);
}

static void a_trainer_holds_what_it_states_and_takes_no_more(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(60); seed++) {
        struct allocation_counts counts = {0};
        const tarsia_allocator allocator = counting_allocator(&counts);
        tarsia_model *model = random_model(seed, &allocator);
        tarsia_train_options options = options_for(seed);
        tarsia_trainer *trainer = try_trainer(model, &options);
        if (trainer != NULL) {
            const size_t total = tarsia_trainer_memory(trainer)->total_bytes;
            assert_int_equal(BLOCK_ALLOCATOR_BYTES + counts.padded_bytes, total);
            assert_runs_without_allocating(trainer, &counts);
            tarsia_trainer_destroy(trainer);

            options.plan_only = true;
            trainer = try_trainer(model, &options);
            assert_int_equal(tarsia_trainer_memory(trainer)->total_bytes, total);
            assert_null(tarsia_trainer_values(trainer, 0));
            ASSERT_FAILS(tarsia_trainer_step(trainer, &(tarsia_batch){0}, NULL, &error),
                         TARSIA_INVALID_ARGUMENT, "only planned");
            tarsia_trainer_destroy(trainer);
        }
        tarsia_model_close(model);
        assert_int_equal(counts.live_bytes, 0);
    }
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(8); seed++) {
        struct allocation_counts counts = {0};
        const tarsia_allocator allocator = counting_allocator(&counts);
        tarsia_model *model = random_model(seed, &allocator);
        const tarsia_train_options options = options_for(seed);
        const size_t model_bytes = counts.live_bytes;
        counts.allocations = 0;
        tarsia_trainer_destroy(try_trainer(model, &options));
        for (size_t failing = counts.allocations; failing > 0; failing--) {
            counts.allocations = 0;
            counts.failing_allocation = failing;
            tarsia_trainer *trainer = NULL;
            ASSERT_FAILS(tarsia_trainer_create(model, &options, &trainer, &error),
                         TARSIA_OUT_OF_MEMORY, "out of memory");
            assert_null(trainer);
            assert_int_equal(counts.live_bytes, model_bytes);
        }
        tarsia_model_close(model);
    }
}

// All the gradients of one step. NULL as for try_trainer.
static float *train_once(tarsia_model *model, const tarsia_train_options *options, size_t *count) {
    tarsia_trainer *trainer = try_trainer(model, options);
    if (trainer == NULL) {
        return NULL;
    }
    const size_t parameters = tarsia_trainer_parameter_count(trainer);
    *count = 0;
    for (size_t number = 0; number < parameters; number++) {
        *count += tarsia_shape_elements(&tarsia_trainer_parameter(trainer, number)->shape);
    }
    struct samples samples;
    samples_make(&samples, trainer);
    ASSERT_OK(tarsia_trainer_step_outputs(trainer, &samples.batch, samples.outputs, NULL, &error));
    float *gradients = checked_allocate(*count * sizeof(float));
    for (size_t number = 0, first = 0; number < parameters; number++) {
        const size_t size =
            tarsia_shape_elements(&tarsia_trainer_parameter(trainer, number)->shape);
        memcpy(gradients + first, tarsia_trainer_gradient(trainer, number), size * sizeof(float));
        first += size;
    }
    samples_release(&samples);
    tarsia_trainer_destroy(trainer);
    return gradients;
}

static double relative_distance(const float *found, const float *expected, size_t count) {
    double squares = 0;
    double scale = 1e-30;
    for (size_t index = 0; index < count; index++) {
        const double difference = (double)found[index] - expected[index];
        squares += difference * difference;
        scale += (double)expected[index] * expected[index];
    }
    return sqrt(squares / scale);
}

// The rate is so large that a parameter which is updated too early spoils the gradients before it.
// The forward kernels are the same in each plan, so no ReLU takes another side.
static void assert_plans_agree(size_t output) {
    static const tarsia_options others[] = {
        {.threads = 1},
        {.threads = 3, .memory = TARSIA_MEMORY_MIN},
        {.threads = 2, .cache_bytes = 4096},
    };
    for (uint64_t seed = 0; seed < TYPES * seed_count(60); seed += TYPES) {
        tarsia_model *model =
            seed % 4 == 0 ? random_tall_model(seed, NULL) : random_model(seed, NULL);
        tarsia_train_options options = {
            .run = {.threads = 1, .fusion = TARSIA_FUSION_NONE},
            .output = output,
            .batch_size = BATCH_SIZE,
            .learning_rate = 1000,
            .clip_norm = 1e30F, // defers the updates
            .keep_gradients = true,
        };
        size_t count = 0;
        float *expected = train_once(model, &options, &count);
        options.clip_norm = 0;
        for (size_t index = 0; expected != NULL && index < COUNT_OF(others); index++) {
            options.run = others[index];
            float *found = train_once(model, &options, &count);
            const double distance = relative_distance(found, expected, count);
            if (!(distance < 1e-4)) {
                fail_msg("seed %d, plan %zu: off by %g", (int)seed, index, distance);
            }
            free(found);
        }
        free(expected);
        tarsia_model_close(model);
    }
}

static void fusion_recomputation_and_micro_batches_keep_the_gradients(void **state) {
    (void)state;
    assert_plans_agree(0);
    assert_plans_agree(TARSIA_ALL_OUTPUTS);
}

static void messages_use_the_callers_sample_numbers(void **state) {
    (void)state;
    tarsia_model *model = random_model(0, NULL);
    const tarsia_train_options options = {.loss = TARSIA_LOSS_SPARSE_CROSS_ENTROPY, .classes = 4};
    tarsia_trainer *trainer = try_trainer(model, &options);
    struct samples samples;
    samples_make(&samples, trainer);
    tarsia_batch batch = samples.batch;
    batch.targets = (const int32_t[BATCH_SIZE]){0, 4, 1};
    batch.sample_numbers = (const size_t[BATCH_SIZE]){70, 50, 60};
    ASSERT_FAILS(tarsia_trainer_step(trainer, &batch, NULL, &error), TARSIA_INVALID_ARGUMENT,
                 "sample 50: expected a class from 0 to 3, found 4");
    batch.count = 0;
    ASSERT_FAILS(tarsia_trainer_step(trainer, &batch, NULL, &error), TARSIA_INVALID_ARGUMENT,
                 "found none");
    assert_int_equal(tarsia_trainer_step_count(trainer), 0);
    samples_release(&samples);
    tarsia_trainer_destroy(trainer);
    tarsia_model_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trainer_holds_what_it_states_and_takes_no_more),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(fusion_recomputation_and_micro_batches_keep_the_gradients),
        cmocka_unit_test(messages_use_the_callers_sample_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
