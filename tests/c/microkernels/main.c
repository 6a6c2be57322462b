// Checks every microkernel of every instruction set that runs here against naive C.
//
// Usage: test_microkernels [--bench] [--every-set] [PATTERN]
//   --bench      time each microkernel at one typical size
//   --every-set  fail if a set of this architecture cannot run
//   PATTERN      only the checks whose names, such as "avx2 depthwise floats", it matches
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/training_microkernels.h"
#include "base/compiler.h"
#include "checks.h"
#include "support/check.h"

enum {
    // Enough to reach each pairing of a tile's height and width many times.
    TRIALS = 400,
    LONGEST_NAME = 64,
};

struct check {
    const char *name;
    size_t entry; // where `struct microkernels` has its family
    void (*run)(struct trial *trial);
    enum element_kind kind; // of the inputs, or of the output if they are always floats
    int function;
};

#define ENTRY(family) offsetof(struct microkernels, family)

static const struct check checks[] = {
    {"float gemm", ENTRY(float_gemm), check_float_gemm, ELEMENTS_FLOAT, 0},
    {"pack rows", ENTRY(integer_gemm), check_pack_rows, ELEMENTS_BYTE, 0},
    {"sum rows", ENTRY(integer_gemm), check_sum_rows, ELEMENTS_BYTE, 0},
    {"integer gemm", ENTRY(integer_gemm), check_integer_gemm, ELEMENTS_BYTE, 0},
    {"quantize rows", ENTRY(mixed), check_quantize_rows, ELEMENTS_FLOAT, 0},
    {"split rows", ENTRY(mixed), check_split_rows, ELEMENTS_FLOAT, 0},
    {"scale sums", ENTRY(mixed), check_scale_sums, ELEMENTS_FLOAT, 0},
    {"join sums", ENTRY(mixed), check_join_sums, ELEMENTS_BYTE, 0},
    {"convolve wide", ENTRY(mixed), check_convolve_wide, ELEMENTS_BYTE, 0},
    {"depthwise floats", ENTRY(depthwise), check_depthwise, ELEMENTS_FLOAT, 0},
    {"depthwise bytes", ENTRY(depthwise), check_depthwise, ELEMENTS_BYTE, 0},
    {"dot depthwise", ENTRY(dot_depthwise), check_dot_depthwise, ELEMENTS_BYTE, 0},
    {"maximum floats", ENTRY(pooling), check_maximum, ELEMENTS_FLOAT, 0},
    {"maximum bytes", ENTRY(pooling), check_maximum, ELEMENTS_BYTE, 0},
    {"average floats", ENTRY(pooling), check_average, ELEMENTS_FLOAT, 0},
    {"average bytes", ENTRY(pooling), check_average, ELEMENTS_BYTE, 0},
    {"sum floats", ENTRY(elementwise), check_binary, ELEMENTS_FLOAT, BINARY_SUM},
    {"sum bytes", ENTRY(elementwise), check_binary, ELEMENTS_BYTE, BINARY_SUM},
    {"product floats", ENTRY(elementwise), check_binary, ELEMENTS_FLOAT, BINARY_PRODUCT},
    {"product bytes", ENTRY(elementwise), check_binary, ELEMENTS_BYTE, BINARY_PRODUCT},
    {"prelu floats", ENTRY(elementwise), check_binary, ELEMENTS_FLOAT, BINARY_PRELU},
    {"prelu bytes", ENTRY(elementwise), check_binary, ELEMENTS_BYTE, BINARY_PRELU},
    {"squared sum floats", ENTRY(elementwise), check_binary, ELEMENTS_FLOAT, BINARY_SQUARED_SUM},
    {"squared sum bytes", ENTRY(elementwise), check_binary, ELEMENTS_BYTE, BINARY_SQUARED_SUM},
    {"larger floats", ENTRY(elementwise), check_binary, ELEMENTS_FLOAT, BINARY_MAXIMUM},
    {"larger bytes", ENTRY(elementwise), check_binary, ELEMENTS_BYTE, BINARY_MAXIMUM},
    {"smaller floats", ENTRY(elementwise), check_binary, ELEMENTS_FLOAT, BINARY_MINIMUM},
    {"smaller bytes", ENTRY(elementwise), check_binary, ELEMENTS_BYTE, BINARY_MINIMUM},
    {"quotient", ENTRY(elementwise), check_binary, ELEMENTS_FLOAT, BINARY_QUOTIENT},
    {"abs", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_ABS},
    {"neg", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_NEG},
    {"square", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_SQUARE},
    {"sqrt", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_SQRT},
    {"rsqrt", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_RSQRT},
    {"exp", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_EXP},
    {"log", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_LOG},
    {"softplus", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_SOFTPLUS},
    {"erf", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_ERF},
    {"gelu", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_GELU},
    {"approximate gelu", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_APPROXIMATE_GELU},
    {"sum of floats", ENTRY(reducing), check_reduction, ELEMENTS_FLOAT, REDUCING_SUM},
    {"sum of bytes", ENTRY(reducing), check_reduction, ELEMENTS_BYTE, REDUCING_SUM},
    {"extreme of floats", ENTRY(reducing), check_reduction, ELEMENTS_FLOAT, REDUCING_EXTREME},
    {"extreme of bytes", ENTRY(reducing), check_reduction, ELEMENTS_BYTE, REDUCING_EXTREME},
    {"softmax floats", ENTRY(reducing), check_softmax, ELEMENTS_FLOAT, 0},
    {"layer norm", ENTRY(reducing), check_layer_norm, ELEMENTS_FLOAT, 0},
    {"scale queries", ENTRY(scoring), check_scale_queries, ELEMENTS_FLOAT, 0},
    {"bias scores", ENTRY(scoring), check_adjust_scores, ELEMENTS_FLOAT, 0},
    {"mask scores", ENTRY(scoring), check_adjust_scores, ELEMENTS_BYTE, 0},
    {"weigh scores", ENTRY(scoring), check_weigh_scores, ELEMENTS_FLOAT, 0},
    {"winograd", ENTRY(winograd), check_winograd, ELEMENTS_FLOAT, 0},
    {"softmax bytes", ENTRY(reducing), check_byte_softmax, ELEMENTS_BYTE, 0},
    {"clamp", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_CLAMP},
    {"leaky relu", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_LEAKY_RELU},
    {"elu", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_ELU},
    {"hard swish", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_HARD_SWISH},
    {"logistic", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_LOGISTIC},
    {"swish", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_SWISH},
    {"tanh", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_TANH},
    {"quantize", ENTRY(elementwise), check_unary, ELEMENTS_FLOAT, UNARY_QUANTIZE},
    {"dequantize", ENTRY(elementwise), check_unary, ELEMENTS_BYTE, UNARY_DEQUANTIZE},
    {"dot floats", ENTRY(routines), check_dot_floats, ELEMENTS_FLOAT, 0},
    {"dot bytes", ENTRY(routines), check_dot_integers, ELEMENTS_BYTE, sizeof(int8_t)},
    {"dot shorts", ENTRY(routines), check_dot_integers, ELEMENTS_BYTE, sizeof(int16_t)},
    {"gate floats", ENTRY(routines), check_gate_floats, ELEMENTS_FLOAT, 0},
    {"gate shorts", ENTRY(routines), check_gate_shorts, ELEMENTS_FLOAT, 0},
    {"lookup", ENTRY(lookup), check_lookup, ELEMENTS_BYTE, 0},
    {"blend rows floats", ENTRY(interpolation), check_blend_rows, ELEMENTS_FLOAT, 0},
    {"blend rows bytes", ENTRY(interpolation), check_blend_rows, ELEMENTS_BYTE, 0},
    {"blend columns floats", ENTRY(interpolation), check_blend_columns, ELEMENTS_FLOAT, 0},
    {"blend columns bytes", ENTRY(interpolation), check_blend_columns, ELEMENTS_BYTE, 0},
    {"plain depthwise", ENTRY(depthwise), check_plain_depthwise, ELEMENTS_FLOAT, 0},
    {"outer products", ENTRY(backward), check_outer_products, ELEMENTS_FLOAT, 0},
    {"correlation", ENTRY(backward), check_correlation, ELEMENTS_FLOAT, 0},
    {"choices", ENTRY(choices), check_choices, ELEMENTS_FLOAT, 0},
    {"routing", ENTRY(choices), check_routing, ELEMENTS_FLOAT, 0},
    {"copy rows", ENTRY(float_moves), check_move, ELEMENTS_FLOAT, MOVE_COPY},
    {"clear rows", ENTRY(float_moves), check_move, ELEMENTS_FLOAT, MOVE_CLEAR},
    {"transpose rows", ENTRY(float_moves), check_move, ELEMENTS_FLOAT, MOVE_TRANSPOSE},
    {"add rows", ENTRY(float_moves), check_move, ELEMENTS_FLOAT, MOVE_ADD},
    {"clamp slope", ENTRY(learning), check_slope, ELEMENTS_FLOAT, SLOPE_CLAMP},
    {"logistic slope", ENTRY(learning), check_slope, ELEMENTS_FLOAT, SLOPE_LOGISTIC},
    {"tanh slope", ENTRY(learning), check_slope, ELEMENTS_FLOAT, SLOPE_TANH},
    {"elu slope", ENTRY(learning), check_slope, ELEMENTS_FLOAT, SLOPE_ELU},
    {"hard swish slope", ENTRY(learning), check_slope, ELEMENTS_FLOAT, SLOPE_HARD_SWISH},
    {"gelu slope", ENTRY(learning), check_slope, ELEMENTS_FLOAT, SLOPE_GELU},
    {"gelu tanh slope", ENTRY(learning), check_slope, ELEMENTS_FLOAT, SLOPE_GELU_TANH},
    {"accumulate", ENTRY(learning), check_update, ELEMENTS_FLOAT, UPDATING_ACCUMULATE},
    {"sgd", ENTRY(learning), check_update, ELEMENTS_FLOAT, UPDATING_SGD},
    {"momentum", ENTRY(learning), check_update, ELEMENTS_FLOAT, UPDATING_MOMENTUM},
    {"adam", ENTRY(learning), check_update, ELEMENTS_FLOAT, UPDATING_ADAM},
};

// Every member of these tables is a pointer.
_Static_assert(sizeof(struct microkernels) == 17 * sizeof(void *), "a new family needs a check");
_Static_assert(sizeof(struct elementwise) == 34 * sizeof(void *), "a new function needs a check");

// One check of one instruction set.
struct job {
    char name[LONGEST_NAME];
    const struct check *check;
    struct microkernels kernels;
    struct trial trial;
    uint64_t seed; // of the trial under way, or 0
};

struct options {
    bool is_timed;
    bool needs_every_set;
    const char *pattern;
};

struct job_list {
    struct job jobs[ISA_COUNT * COUNT_OF(checks)];
    size_t count;
};

static void run_trial(struct job *job, uint64_t seed, bool is_timed) {
    job->seed = seed;
    job->trial = (struct trial){
        .kernels = &job->kernels,
        .kind = job->check->kind,
        .function = job->check->function,
        .is_timed = is_timed,
        .random = {seed},
    };
    job->check->run(&job->trial);
    assert_true(job->trial.stopwatch.calls > 0);
    trial_release(&job->trial);
    job->seed = 0;
}

static void run_job(void **state) {
    for (uint64_t seed = 1; seed <= TRIALS; seed++) {
        run_trial(*state, seed, false);
    }
}

// Also runs after a crash, which cmocka catches.
static int finish_job(void **state) {
    struct job *job = *state;
    if (job->seed != 0) {
        print_error("%s failed on seed %u, with\n", job->name, (unsigned)job->seed);
        trial_print_choices(&job->trial);
        trial_release(&job->trial);
    }
    return 0;
}

static bool test_jobs(struct job_list *list) {
    struct CMUnitTest tests[COUNT_OF(list->jobs)];
    for (size_t index = 0; index < list->count; index++) {
        struct job *job = &list->jobs[index];
        tests[index] = (struct CMUnitTest){job->name, run_job, NULL, finish_job, job};
    }
    return _cmocka_run_group_tests("microkernels", tests, list->count, NULL, NULL) == 0;
}

// An operation is a multiply-add in a product or convolution, an input in a pool, and otherwise an
// element.
static void time_jobs(struct job_list *list) {
    printf("%-32s %12s %18s\n", "microkernel", "ns per call", "operations per ns");
    for (size_t index = 0; index < list->count; index++) {
        struct job *job = &list->jobs[index];
        run_trial(job, 1, true);
        const struct stopwatch *watch = &job->trial.stopwatch;
        const double nanoseconds = watch->best_seconds * 1e9;
        printf("%-32s %12.0f %18.2f\n", job->name, nanoseconds,
               (double)watch->operations / nanoseconds);
    }
}

// Whether a set has its own kernels for a check, rather than those of a set below it.
static bool overrides(enum isa isa, const struct check *check) {
    const struct microkernels with = microkernels_select(isa_cap(isa));
    const struct microkernels without = isa == ISA_GENERIC
                                            ? (struct microkernels){0}
                                            : microkernels_select(isa_cap(isa) & ~ISA_BIT(isa));
    return memcmp((const char *)&with + check->entry, (const char *)&without + check->entry,
                  sizeof(void *)) != 0;
}

static bool is_built(enum isa isa) {
    for (size_t index = 0; index < COUNT_OF(checks); index++) {
        if (overrides(isa, &checks[index])) {
            return true;
        }
    }
    return false;
}

// Returns how many it added.
static size_t add_jobs(struct job_list *list, enum isa isa, const char *pattern) {
    const size_t before = list->count;
    for (size_t index = 0; index < COUNT_OF(checks); index++) {
        struct job *job = &list->jobs[list->count];
        *job = (struct job){.check = &checks[index], .kernels = microkernels_select(isa_cap(isa))};
        snprintf(job->name, sizeof(job->name), "%s %s", isa_name(isa), job->check->name);
        if (overrides(isa, job->check) && fnmatch(pattern, job->name, 0) == 0) {
            list->count++;
        }
    }
    return list->count - before;
}

// Prints what becomes of each set, and returns whether none is skipped. The build defines
// EMULATED_ISAS as the sets that it has linked in portable form; if there are any, only they run.
static bool list_jobs(struct job_list *list, const char *pattern) {
    const isa_set emulated = EMULATED_ISAS;
    const isa_set wanted = emulated != 0 ? emulated : cpu_architecture_isas();
    const isa_set runnable = emulated | cpu_detect_isas();
    bool is_complete = true;
    for (enum isa isa = ISA_GENERIC; isa < ISA_COUNT; isa++) {
        if ((wanted & ISA_BIT(isa)) == 0) {
            continue;
        }
        if (is_built(isa) && (runnable & ISA_BIT(isa)) != 0) {
            printf("%s: running %zu checks%s\n", isa_name(isa), add_jobs(list, isa, pattern),
                   emulated != 0 ? " over SIMDe" : "");
        } else {
            printf("%s: skipped, as %s lacks it\n", isa_name(isa),
                   is_built(isa) ? "this CPU" : "the compiler");
            is_complete = false;
        }
    }
    return is_complete;
}

static bool parse_options(int count, char **arguments, struct options *options) {
    for (int index = 1; index < count; index++) {
        const char *argument = arguments[index];
        if (strcmp(argument, "--bench") == 0) {
            options->is_timed = true;
        } else if (strcmp(argument, "--every-set") == 0) {
            options->needs_every_set = true;
        } else if (argument[0] != '-' && index == count - 1) {
            options->pattern = argument;
        } else {
            return false;
        }
    }
    return true;
}

static int refuse(const char *message) {
    fflush(stdout);
    fprintf(stderr, "%s\n", message);
    return EXIT_FAILURE;
}

int main(int count, char **arguments) {
    static struct job_list list;
    struct options options = {.pattern = "*"};
    if (!parse_options(count, arguments, &options)) {
        return refuse("usage: test_microkernels [--bench] [--every-set] [PATTERN]");
    }
    if (!list_jobs(&list, options.pattern) && options.needs_every_set) {
        return refuse("expected every instruction set to run, but some are skipped");
    }
    if (list.count == 0) {
        return refuse("no check matches the pattern");
    }
    if (options.is_timed) {
        time_jobs(&list);
        return EXIT_SUCCESS;
    }
    return test_jobs(&list) ? EXIT_SUCCESS : EXIT_FAILURE;
}
