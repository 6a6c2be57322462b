// Results must not depend on how a model is planned, shared among threads or vectorised.
#include <inttypes.h>

#include "support/check.h"
#include "support/random_layers.h"
#include "support/random_model.h"
#include "support/trial.h"

enum {
    MODELS = 90,
    FORMULAS = 60,
};

static const float model_tolerance = 1e-3F;

// Takes the trial.
static void require_agreement(struct trial found, const struct trial *expected, float tolerance,
                              uint64_t seed, const char *setting) {
    if (!trials_agree(&found, expected, tolerance)) {
        fail_msg("seed %" PRIu64 ", %s", seed, setting);
    }
    trial_release(&found);
}

static void sharing_memory_changes_no_bit(void **state) {
    (void)state;
    size_t shared_bytes = 0;
    size_t separate_bytes = 0;
    for (uint64_t seed = 0; seed < seed_count(MODELS); seed++) {
        tarsia_model *model = random_model(seed, NULL);
        const tarsia_options options = {.threads = 1,
                                        .backends = seed % 8 == 0 ? "reference" : "cpu"};
        struct trial separate = trial_keeping_all(model, options);
        const struct trial shared = trial_prepare(model, options, GUARD_BEFORE);
        trial_run(&shared);
        shared_bytes += shared.arena.bytes;
        separate_bytes += separate.arena.bytes;
        require_agreement(shared, &separate, 0, seed, "shared memory");
        trial_release(&separate);
        tarsia_model_close(model);
    }
    assert_true(shared_bytes < separate_bytes);
}

static void threads_change_no_bit(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(MODELS); seed++) {
        tarsia_model *model = random_model(seed, NULL);
        struct trial alone = trial_of(model, (tarsia_options){.threads = 1});
        const tarsia_options options = {.threads = (int32_t)(2 + seed % 4)};
        require_agreement(trial_of(model, options), &alone, 0, seed, "threads");
        trial_release(&alone);
        tarsia_model_close(model);
    }
}

static void instruction_sets_change_no_integer(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(MODELS); seed++) {
        tarsia_model *model = random_model(seed, NULL);
        struct trial portable = trial_of(model, (tarsia_options){.threads = 1, .isa = "generic"});
        bool usable = false;
        for (size_t index = 1; tarsia_isa_name(index, &usable) != NULL; index++) {
            const tarsia_options options = {.threads = 1, .isa = tarsia_isa_name(index, NULL)};
            if (usable) {
                require_agreement(trial_of(model, options), &portable, model_tolerance, seed,
                                  options.isa);
            }
        }
        trial_release(&portable);
        tarsia_model_close(model);
    }
}

static void float_models_match_the_reference(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(MODELS); seed += 3) {
        tarsia_model *model = random_model(seed, NULL);
        struct trial reference = trial_of(model, (tarsia_options){.backends = "reference"});
        assert_int_equal(tarsia_program_input(reference.program, 0)->type, TARSIA_FLOAT32);
        require_agreement(trial_of(model, (tarsia_options){.threads = 1}), &reference,
                          model_tolerance, seed, "cpu");
        trial_release(&reference);
        tarsia_model_close(model);
    }
}

// A formula that has become one operator rounds differently from its steps.
static void keeping_a_formulas_steps_changes_no_bit(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(FORMULAS); seed++) {
        struct layer_maker maker = {sketch_graph(NULL), {seed}, TARSIA_FLOAT32, 24};
        const int32_t input = layer_input(&maker, SHAPE(1, 17, 18, 19));
        ASSERT_OK(tarsia_graph_set_interface(maker.graph, IDS(input), (tarsia_id_list){0}, &error));
        const int32_t formula =
            seed % 2 == 0 ? layer_normalization(&maker, input) : layer_attention(&maker, input);
        const int32_t output = layer_constant_arithmetic(&maker, formula);
        tarsia_model *model = sketch_model(maker.graph, IDS(input), IDS(output));
        const tarsia_options options = {.threads = 1};
        struct trial keeping = trial_keeping_all(model, options);
        require_agreement(trial_of(model, options), &keeping, 0, seed, "nothing kept");
        trial_release(&keeping);
        tarsia_model_close(model);
    }
}

// Its vector of conditions lies along the first axis, where any other operand would be broadcast
// along the last.
static void a_select_between_transposes_keeps_its_axis(void **state) {
    (void)state;
    static const bool flags[] = {true, false};
    tarsia_graph *graph = sketch_graph(NULL);
    const int32_t input = sketch_floats(graph, SHAPE(2, 2), NULL);
    const int32_t swap = sketch_integers(graph, SHAPE(2), IDS(1, 0).ids);
    const int32_t condition = sketch_tensor(
        graph, (tarsia_tensor){.type = TARSIA_BOOL, .shape = SHAPE(2), .data = flags});
    const int32_t swapped = sketch_apply(graph, "transpose", IDS(input, swap));
    const int32_t negated = sketch_apply(graph, "neg", IDS(swapped));
    const int32_t chosen = sketch_apply(graph, "select", IDS(condition, swapped, negated));
    const int32_t output = sketch_apply(graph, "transpose", IDS(chosen, swap));
    tarsia_model *model = sketch_model(graph, IDS(input), IDS(output));
    struct trial trial = trial_of(model, (tarsia_options){.threads = 1});
    const float *given = (const float *)trial.inputs[0].data;
    const float expected[] = {given[0], -given[1], given[2], -given[3]};
    assert_memory_equal(trial.outputs[0].data, expected, sizeof(expected));
    trial_release(&trial);
    tarsia_model_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_select_between_transposes_keeps_its_axis),
        cmocka_unit_test(keeping_a_formulas_steps_changes_no_bit),
        cmocka_unit_test(sharing_memory_changes_no_bit),
        cmocka_unit_test(threads_change_no_bit),
        cmocka_unit_test(instruction_sets_change_no_integer),
        cmocka_unit_test(float_models_match_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
