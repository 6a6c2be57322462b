// Fails each allocation in turn, through the whole life of a model. Each failure must be an error,
// after which the same objects go on to give the results that they give with no failure.
//
// The fuzz preset runs this too. There, every request to a region is an allocation of its own.
#include <stdlib.h>

#include "base/hash.h"
#include "base/platform.h"
#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/trial.h"
#include "tarsia/quantize.h"

struct life {
    const char *path;
    struct allocation_counts counts;
    tarsia_allocator allocator;
    tarsia_model *model;
    tarsia_session *session;
    tarsia_trainer *trainer;
    tarsia_ranges *ranges;
    uint64_t results; // a hash of all that has been computed and written
    size_t failures;
};

typedef tarsia_status (*stage)(struct life *life, tarsia_error *error);

static bool take_result(void *life, const char *bytes, size_t size) {
    uint64_t *results = &((struct life *)life)->results;
    *results = hash_bytes(*results, bytes, size);
    return true;
}

// ---- Stages. Each may be tried again after it has failed. ----

static tarsia_status open_model(struct life *life, tarsia_error *error) {
    const tarsia_model_options options = {.allocator = &life->allocator};
    return tarsia_model_open_file(life->path, &options, &life->model, error);
}

static tarsia_status compile_for_least_memory(struct life *life, tarsia_error *error) {
    const tarsia_options options = {.threads = 1, .memory = TARSIA_MEMORY_MIN};
    tarsia_program *program = NULL;
    const tarsia_status status = tarsia_program_compile(life->model, &options, &program, error);
    if (status == TARSIA_OK) {
        const size_t *bytes = &tarsia_program_memory(program)->arena_bytes;
        take_result(life, (const char *)bytes, sizeof(*bytes));
    }
    tarsia_program_destroy(program);
    return status;
}

static tarsia_status create_ranges(struct life *life, tarsia_error *error) {
    return tarsia_ranges_create(life->model, &life->ranges, error);
}

static tarsia_status create_session(struct life *life, tarsia_error *error) {
    tarsia_options options = {
        .threads = 2, .executor = TARSIA_EXECUTOR_PARALLEL, .free_shapes = true};
    if (life->ranges != NULL) {
        options.kept_tensors = tarsia_ranges_tensors(life->ranges, 0);
    }
    return tarsia_session_create(life->model, &options, &life->session, error);
}

static tarsia_status run(struct life *life, tarsia_error *error) {
    const tarsia_program *program = tarsia_session_program(life->session);
    for (size_t index = 0; index < tarsia_program_input_count(program); index++) {
        fill_input(tarsia_program_input(program, index),
                   tarsia_session_input_data(life->session, index), index);
    }
    const tarsia_status status = tarsia_session_run(life->session, error);
    if (status == TARSIA_OK) {
        take_result(life, tarsia_session_output_data(life->session, 0),
                    tarsia_tensor_bytes(tarsia_session_output(life->session, 0)));
    }
    return status;
}

static tarsia_status double_the_batch(struct life *life, tarsia_error *error) {
    const tarsia_program *program = tarsia_session_program(life->session);
    tarsia_input_shape shape = {.shape = tarsia_program_input(program, 0)->shape};
    shape.shape.dimensions[0] *= 2;
    return tarsia_session_resize(life->session, &shape, 1, error);
}

static tarsia_status record(struct life *life, tarsia_error *error) {
    return tarsia_ranges_record(life->ranges, life->session, error);
}

static tarsia_status quantize(struct life *life, tarsia_error *error) {
    return tarsia_quantize(life->model, life->ranges, NULL, take_result, life, NULL, error);
}

static tarsia_status create_trainer(struct life *life, tarsia_error *error) {
    const tarsia_train_options options = {.run.threads = 1,
                                          .batch_size = 1,
                                          .optimizer = TARSIA_OPTIMIZER_ADAM,
                                          .trainable.all = true};
    return tarsia_trainer_create(life->model, &options, &life->trainer, error);
}

static void *make_sample(const tarsia_tensor *tensor) {
    void *values = checked_allocate(tarsia_tensor_bytes(tensor));
    fill_input(tensor, values, 1);
    return values;
}

static tarsia_status train(struct life *life, tarsia_error *error) {
    void *input = make_sample(tarsia_trainer_input(life->trainer, 0));
    void *target = make_sample(tarsia_trainer_target(life->trainer));
    const tarsia_batch batch = {.count = 1, .inputs = &(const void *){input}, .targets = target};
    const tarsia_status status = tarsia_trainer_step(life->trainer, &batch, NULL, error);
    free(input);
    free(target);
    return status;
}

static tarsia_status save(struct life *life, tarsia_error *error) {
    return tarsia_trainer_save(life->trainer, NULL, take_result, life, error);
}

static tarsia_status export_model(struct life *life, tarsia_error *error) {
    return tarsia_trainer_export(life->trainer, NULL, take_result, life, error);
}

// ---- Lives ----

static void pass_with_failures(struct life *life, stage pass) {
    const uint64_t results = life->results;
    for (size_t failing = 1;; failing++) {
        life->counts.allocations = 0;
        life->counts.failing_allocation = failing;
        tarsia_error error = {0};
        const tarsia_status status = pass(life, &error);
        if (life->counts.allocations < failing) {
            check_status(status, &error, TARSIA_OK, "", __FILE__, __LINE__);
            return;
        }
        check_status(status, &error, TARSIA_OUT_OF_MEMORY, "out of memory", __FILE__, __LINE__);
        // An export is written as it goes, so a failed one may have given a part.
        life->results = results;
        life->failures++;
    }
}

// `stages` ends in NULL.
static uint64_t live(const char *path, const stage *stages, bool fails) {
    struct life life = {.path = path, .results = HASH_START};
    life.allocator = counting_allocator(&life.counts);
    for (; *stages != NULL; stages++) {
        if (fails) {
            pass_with_failures(&life, *stages);
        } else {
            ASSERT_OK((*stages)(&life, &error));
        }
    }
    tarsia_trainer_destroy(life.trainer);
    tarsia_session_destroy(life.session);
    tarsia_ranges_destroy(life.ranges);
    tarsia_model_close(life.model);
    assert_int_equal(life.counts.live_bytes, 0);
    assert_int_equal(life.failures != 0, fails);
    return life.results;
}

static void assert_failures_change_nothing(const char *path, const stage *stages) {
    assert_int_equal(live(path, stages, true), live(path, stages, false));
}

static void running_a_tflite_model(void **state) {
    (void)state;
    const stage stages[] = {open_model, compile_for_least_memory, create_session, run, NULL};
    assert_failures_change_nothing(PROJECT_FOLDER "/examples/fashion-mnist/model.tflite", stages);
}

static void resizing_and_training_a_tflite_model(void **state) {
    (void)state;
    const stage stages[] = {open_model, create_session, double_the_batch, run, create_trainer,
                            train,      save,           export_model,     NULL};
    assert_failures_change_nothing(PROJECT_FOLDER "/tests/python/data/version_1.tflite", stages);
}

static void quantizing(void **state) {
    (void)state;
    const stage stages[] = {open_model, create_ranges, create_session, run, record, quantize, NULL};
    assert_failures_change_nothing(PROJECT_FOLDER "/tests/python/data/mixed_network.tflite",
                                   stages);
}

static void running_and_training_an_onnx_model(void **state) {
    (void)state;
    const char *path = PROJECT_FOLDER "/../shared/corpus/models/winml/mnist.onnx";
    if (!platform_exists(path)) {
        skip_without(path);
    }
    const stage stages[] = {open_model, create_session, run, create_trainer,
                            train,      export_model,   NULL};
    assert_failures_change_nothing(path, stages);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(running_a_tflite_model),
        cmocka_unit_test(resizing_and_training_a_tflite_model),
        cmocka_unit_test(quantizing),
        cmocka_unit_test(running_and_training_an_onnx_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
