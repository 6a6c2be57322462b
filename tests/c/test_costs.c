// Placing by costs, against the best split as brute force finds it.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/compiler.h"
#include "runtime/cost_file.h"
#include "support/check.h"
#include "support/mock_device.h"
#include "support/random.h"
#include "support/random_model.h"
#include "support/sketch.h"
#include "support/trial.h"

enum {
    BACKENDS = 3,
    NODES = 8,
    CHAINS = 200,
};

static void times_are_interpolated_over_size(void **state) {
    (void)state;
    struct region region = region_make(NULL);
    struct cost_table table = {0};
    const struct cost_key key = {"cpu", "add", "float32"};
    const struct cost_point points[] = {{400, 90}, {100, 7}, {200, 50}, {100, 10}};
    for (size_t index = 0; index < COUNT_OF(points); index++) {
        ASSERT_OK(costs_record(&table, key, points[index], &region, &error));
    }
    const struct cost_point expected[] = {{1, 10},   {100, 10}, {125, 20},
                                          {200, 50}, {300, 70}, {800, 180}};
    for (size_t index = 0; index < COUNT_OF(expected); index++) {
        assert_true(costs_estimate(&table, key, expected[index].size) ==
                    expected[index].nanoseconds);
    }
    assert_true(costs_estimate(&table, (struct cost_key){"cpu", "add", "int8"}, 100) < 0);
    region_release(&region);
}

#if defined(HAVE_PACKAGES)

// Each node has an operator of its own, and so a time of its own.
static const char *const operators[NODES] = {"tanh", "abs", "neg",      "sin",
                                             "cos",  "exp", "logistic", "add"};
static const char *const backends[BACKENDS] = {"reference", "a", "b"};

struct known_costs {
    int32_t nodes[NODES][BACKENDS];
    int32_t uploads[BACKENDS];
    int32_t downloads[BACKENDS];
};

struct setting {
    char path[sizeof("/tmp/tarsia-costs-XXXXXX")];
    struct mock_device mocks[BACKENDS - 1];
    tarsia_backend tables[BACKENDS - 1];
    tarsia_placement placement;
};

static int set_up(void **state) {
    struct setting *setting = checked_allocate(sizeof(*setting));
    *setting = (struct setting){"/tmp/tarsia-costs-XXXXXX",
                                {{.name = "a"}, {.name = "b"}},
                                .placement = {.cost_file = setting->path,
                                              .custom_backends = setting->tables,
                                              .custom_backend_count = BACKENDS - 1}};
    setting->tables[0] = mock_backend(&setting->mocks[0]);
    setting->tables[1] = mock_backend(&setting->mocks[1]);
    *state = setting;
    return close(mkstemp(setting->path)) | unlink(setting->path);
}

static int tear_down(void **state) {
    struct setting *setting = *state;
    const int result = unlink(setting->path);
    free(setting);
    return result;
}

static void write_entry(FILE *file, const char *backend, const char *name, int32_t time) {
    fprintf(file,
            ",{\"backend\": \"%s\", \"operator\": \"%s\", \"type\": \"float32\", "
            "\"times\": [[1000000, %d]]}",
            backend, name, (int)time);
}

static void write_costs(const char *path, const struct known_costs *costs) {
    FILE *file = fopen(path, "w");
    fputs("{\"tarsia_costs\": 1, \"costs\": [{\"backend\": \"\", \"operator\": \"\", "
          "\"type\": \"\", \"times\": []}",
          file);
    for (size_t backend = 0; backend < BACKENDS; backend++) {
        for (size_t node = 0; node < NODES; node++) {
            write_entry(file, backends[backend], operators[node], costs->nodes[node][backend]);
        }
        write_entry(file, backends[backend], "upload", costs->uploads[backend]);
        write_entry(file, backends[backend], "download", costs->downloads[backend]);
    }
    fputs("]}", file);
    assert_int_equal(fclose(file), 0);
}

// A chain, but that node `restart` reads the input again. The last node adds both ends.
static tarsia_model *model_of(size_t restart) {
    tarsia_graph *graph = sketch_graph(NULL);
    const int32_t input = sketch_floats(graph, SHAPE(4, 4), NULL);
    int32_t end = input;
    int32_t other_end = TARSIA_NONE;
    for (size_t node = 0; node + 1 < NODES; node++) {
        other_end = node == restart ? end : other_end;
        end = sketch_apply(graph, operators[node], IDS(node == restart ? input : end));
    }
    other_end = other_end == TARSIA_NONE ? end : other_end;
    return sketch_model(graph, IDS(input), IDS(sketch_apply(graph, "add", IDS(other_end, end))));
}

// A digit for each node's backend. The run must also give the reference's results.
static void find_split(struct setting *setting, tarsia_model *model, tarsia_executor executor,
                       char split[NODES + 1]) {
    const tarsia_options options = {1, "reference,a,b", .placement = &setting->placement,
                                    .executor = executor};
    struct trial trial = trial_of(model, options);
    struct trial reference = trial_of(model, (tarsia_options){.backends = "reference"});
    assert_true(trials_agree(&trial, &reference, 0));
    memset(split, 0, NODES + 1);
    for (size_t index = 0; index < tarsia_program_step_count(trial.program); index++) {
        const tarsia_step *step = tarsia_program_step(trial.program, index);
        for (size_t backend = 0; step->node < NODES && backend < BACKENDS; backend++) {
            if (strcmp(step->backend, backends[backend]) == 0) {
                split[step->node] = (char)('0' + backend);
            }
        }
    }
    trial_release(&reference);
    trial_release(&trial);
}

static int32_t chain_time(const struct known_costs *costs, const char *split) {
    int32_t time = 0;
    int former = 0;
    for (size_t node = 0; node <= NODES; node++) {
        const int backend = node < NODES ? split[node] - '0' : 0;
        time += backend == former ? 0 : costs->downloads[former] + costs->uploads[backend];
        time += node < NODES ? costs->nodes[node][backend] : 0;
        former = backend;
    }
    return time;
}

static int32_t least_chain_time(const struct known_costs *costs) {
    char split[] = "00000000";
    int32_t least = INT32_MAX;
    for (size_t carry = 0; carry < NODES;) {
        const int32_t time = chain_time(costs, split);
        least = time < least ? time : least;
        for (carry = 0; carry < NODES && ++split[carry] == '0' + BACKENDS; carry++) {
            split[carry] = '0';
        }
    }
    return least;
}

static void a_chain_gets_the_best_split(void **state) {
    struct setting *setting = *state;
    tarsia_model *model = model_of(NODES);
    size_t mixed = 0;
    for (uint64_t seed = 0; seed < seed_count(CHAINS); seed++) {
        struct random random = {seed};
        struct known_costs costs = {0};
        for (size_t backend = 0; backend < BACKENDS; backend++) {
            for (size_t node = 0; node < NODES; node++) {
                costs.nodes[node][backend] = random_between(&random, 0, 1000);
            }
            costs.uploads[backend] = backend == 0 ? 0 : random_between(&random, 0, 600);
            costs.downloads[backend] = backend == 0 ? 0 : random_between(&random, 0, 600);
        }
        write_costs(setting->path, &costs);
        char split[NODES + 1];
        find_split(setting, model, (tarsia_executor)(seed % 3), split);
        if (chain_time(&costs, split) != least_chain_time(&costs)) {
            fail_msg("seed %" PRIu64 ": %s", seed, split);
        }
        mixed +=
            strchr(split, '0') != NULL && strchr(split, '1') != NULL && strchr(split, '2') != NULL;
    }
    assert_true(mixed > 0);
    tarsia_model_close(model);
}

// Nodes 0 to 3 take 400 on the host and 320 on a; nodes 4 to 6 take 300 and 270; b is useless. In
// turn, all on a takes 20 + 320 + 270 + 15 + 20. At once, the longer branch on a takes
// 20 + 320 + 20 + 10, and the shorter is hidden behind it.
static void branches_are_parted_only_if_they_run_at_once(void **state) {
    struct setting *setting = *state;
    struct known_costs costs = {.uploads = {0, 20, 20}, .downloads = {0, 20, 20}};
    for (size_t node = 0; node < NODES; node++) {
        costs.nodes[node][0] = node < 7 ? 100 : 10;
        costs.nodes[node][1] = node < 4 ? 80 : node < 7 ? 90 : 15;
        costs.nodes[node][2] = 1000;
    }
    write_costs(setting->path, &costs);
    tarsia_model *model = model_of(4);
    char split[NODES + 1];
    find_split(setting, model, TARSIA_EXECUTOR_LINEAR, split);
    assert_string_equal(split, "11111111");
    find_split(setting, model, TARSIA_EXECUTOR_PARALLEL, split);
    assert_string_equal(split, "11110000");
    setting->placement.rules = &(tarsia_placement_rule){"b", .operator_name = "add"};
    setting->placement.rule_count = 1;
    find_split(setting, model, TARSIA_EXECUTOR_PARALLEL, split);
    assert_string_equal(split, "11110002");
    tarsia_model_close(model);
}

// Sleeping takes at least as long as it is asked to, so this needs no upper bound on any time.
static void measuring_records_nodes_and_transfers_and_keeps_the_rest(void **state) {
    struct setting *setting = *state;
    const struct known_costs earlier = {.uploads = {0, 0, 77}};
    write_costs(setting->path, &earlier);
    setting->mocks[0].node_nanoseconds = 2000000;
    setting->mocks[0].transfer_nanoseconds = 1000000;
    tarsia_model *model = model_of(4);
    const tarsia_options options = {1, "a,reference", .placement = &setting->placement};
    ASSERT_OK(tarsia_model_measure_costs(model, &options, &error));
    struct region region = region_make(NULL);
    struct cost_table table = {0};
    ASSERT_OK(cost_file_read(setting->path, &region, &table, &error));
    const double bytes = 16 * sizeof(float);
    assert_true(costs_estimate(&table, (struct cost_key){"a", "sin", "float32"}, 2 * bytes) >= 2e6);
    assert_true(costs_estimate(&table, (struct cost_key){"a", "upload", "float32"}, bytes) >= 1e6);
    assert_true(costs_estimate(&table, (struct cost_key){"a", "download", "float32"}, bytes) >=
                1e6);
    assert_true(costs_estimate(&table, (struct cost_key){"reference", "add", "float32"}, 1) > 0);
    assert_true(costs_estimate(&table, (struct cost_key){"b", "upload", "float32"}, 1) == 77);
    assert_int_equal(setting->mocks[0].live_objects, 0);
    region_release(&region);
    tarsia_model_close(model);
}

static void measured_random_models_keep_their_results(void **state) {
    struct setting *setting = *state;
    setting->mocks[1].is_channels_first = true;
    for (uint64_t seed = 0; seed < seed_count(CHAINS) / 16; seed++) {
        tarsia_model *model = random_branching_model(seed, NULL);
        const tarsia_options options = {2, "a,b,reference", .placement = &setting->placement,
                                        .executor = (tarsia_executor)(seed / 2 % 3)};
        // Every other model has only the earlier ones' times.
        if (seed % 2 == 0) {
            ASSERT_OK(tarsia_model_measure_costs(model, &options, &error));
        }
        struct trial trial = trial_of(model, options);
        struct trial reference = trial_of(model, (tarsia_options){.backends = "reference"});
        assert_true(trials_agree(&trial, &reference, 0));
        trial_release(&reference);
        trial_release(&trial);
        tarsia_model_close(model);
    }
}

static tarsia_status start_session(const tarsia_options *options, const tarsia_allocator *allocator,
                                   size_t *total_bytes, tarsia_error *error) {
    tarsia_model *model = NULL;
    tarsia_session *session = NULL;
    tarsia_status status =
        tarsia_model_open_file(PROJECT_FOLDER "/examples/fashion-mnist/model.tflite",
                               &(tarsia_model_options){.allocator = allocator}, &model, error);
    status = status == TARSIA_OK ? tarsia_session_create(model, options, &session, error) : status;
    if (status == TARSIA_OK) {
        *total_bytes = tarsia_program_memory(tarsia_session_program(session))->total_bytes;
    }
    tarsia_session_destroy(session);
    tarsia_model_close(model);
    return status;
}

static void a_long_file_of_costs_fits_the_stated_block(void **state) {
    struct setting *setting = *state;
    write_costs(setting->path, &(struct known_costs){0});
    FILE *file = fopen(setting->path, "a");
    fprintf(file, "%100000s", "");
    assert_int_equal(fclose(file), 0);
    const tarsia_options options = {1, "cpu,a", .placement = &setting->placement};
    size_t bytes = 0;
    ASSERT_OK(start_session(&options, NULL, &bytes, &error));
    struct guarded block = guarded_make(bytes, GUARD_AFTER);
    tarsia_allocator allocator;
    ASSERT_OK(tarsia_allocator_from_block(block.data, bytes, &allocator, &error));
    ASSERT_OK(start_session(&options, &allocator, &bytes, &error));
    guarded_release(&block);
}

#endif

#define FILE_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_interpolated_over_size),
#if defined(HAVE_PACKAGES)
        FILE_TEST(a_chain_gets_the_best_split),
        FILE_TEST(branches_are_parted_only_if_they_run_at_once),
        FILE_TEST(measuring_records_nodes_and_transfers_and_keeps_the_rest),
        FILE_TEST(a_long_file_of_costs_fits_the_stated_block),
        FILE_TEST(measured_random_models_keep_their_results),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
