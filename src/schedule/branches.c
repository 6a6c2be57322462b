// Decides which steps the parallel executor runs side by side, each on one thread, and which it
// shares among all threads. It does so for each stretch between two steps that all paths go
// through.
#include <math.h>

#include "base/error.h"
#include "schedule/flow.h"
#include "schedule/tiling.h"

// What it costs a thread to find and claim its next step.
static const float handover_cycles = 300;

// Side by side, steps take more memory and leave a thread idle at the end, so it must promise more
// than the estimates' error.
static const float worthwhile_share = 0.9F;

// Either all the steps of a stretch run alone, or those that are too short to be shared well.
static const float alone_limits[] = {INFINITY, 100e3F};

struct price {
    float alone;
    float shared;
    float path; // the longest chain of steps that run alone, up to its end
    bool is_passage;
};

static void price_steps(const struct flow *flow, struct price *prices) {
    const struct target *target = &flow->request->target;
    for (size_t number = 0; number < flow->schedule->step_count; number++) {
        const struct step *step = &flow->schedule->steps[number];
        struct step_cost alone = {0};
        struct step_cost shared = {0};
        if (step->offload == NULL) {
            const uint16_t threads = (uint16_t)target->thread_count;
            tiling_make(step, (struct pace){MOST_PACE_PIXELS, .threads = 1}, target, &alone);
            tiling_make(step, (struct pace){MOST_PACE_PIXELS, .threads = threads}, target, &shared);
        }
        prices[number] = (struct price){.alone = alone.cycles, .shared = shared.cycles};
    }
}

// A step is a passage if every earlier one has a reader up to it, and every later one reads from it
// on.
static void find_passages(const struct flow *flow, struct price *prices) {
    const struct step *steps = flow->schedule->steps;
    const int32_t count = (int32_t)flow->schedule->step_count;
    int32_t reach = 0;
    for (int32_t number = 0; number < count; number++) {
        const int32_t reader = value_of(flow, steps[number].outputs.ids[0])->first_reader;
        prices[number].is_passage = reach <= number;
        reach = (int32_t)max_int(reach, reader != TARSIA_NONE ? reader : count);
    }
    reach = count;
    for (int32_t number = count - 1; number >= 0; number--) {
        int32_t writer = TARSIA_NONE;
        for (size_t index = 0; index < steps[number].read_count; index++) {
            writer = (int32_t)max_int(writer, steps[number].reads[index].writer);
        }
        prices[number].is_passage &= reach >= number;
        reach = (int32_t)min_int(reach, writer);
    }
}

static bool runs_alone(const struct step *step, const struct price *price, float limit) {
    return price->alone < limit && !step->is_serial;
}

// Graham's bound for list scheduling, or the longest chain.
static float estimate(const struct flow *flow, struct price *prices, struct range stretch,
                      float limit) {
    float shared = 0;
    float sum = 0;
    float longest_step = 0;
    float longest_path = 0;
    for (int32_t number = stretch.begin; number < stretch.end; number++) {
        const struct step *step = &flow->schedule->steps[number];
        struct price *price = &prices[number];
        const bool is_alone = runs_alone(step, price, limit);
        const float cycles = is_alone ? price->alone + handover_cycles : 0;
        price->path = cycles;
        for (size_t index = 0; index < step->read_count; index++) {
            const int32_t writer = step->reads[index].writer;
            if (writer >= stretch.begin) {
                price->path = fmaxf(price->path, prices[writer].path + cycles);
            }
        }
        shared += is_alone ? 0 : price->shared;
        sum += cycles;
        longest_step = fmaxf(longest_step, cycles);
        longest_path = fmaxf(longest_path, price->path);
    }
    const float threads = (float)flow->request->target.thread_count;
    return shared + fmaxf(longest_path, (sum - longest_step) / threads + longest_step);
}

static void decide(const struct flow *flow, struct price *prices, struct range stretch) {
    float chosen = 0;
    float least = worthwhile_share * estimate(flow, prices, stretch, chosen);
    for (size_t index = 0; index < COUNT_OF(alone_limits); index++) {
        const float cycles = estimate(flow, prices, stretch, alone_limits[index]);
        chosen = cycles < least ? alone_limits[index] : chosen;
        least = fminf(least, cycles);
    }
    for (int32_t number = stretch.begin; number < stretch.end; number++) {
        struct step *step = &flow->schedule->steps[number];
        step->has_one_thread = runs_alone(step, &prices[number], chosen);
    }
}

tarsia_status branches_choose(const struct flow *flow, tarsia_error *error) {
    const int32_t count = (int32_t)flow->schedule->step_count;
    if (flow->request->executor != TARSIA_EXECUTOR_PARALLEL ||
        flow->request->target.thread_count == 1) {
        return TARSIA_OK;
    }
    struct price *prices =
        region_allocate(flow->request->temporary, (size_t)count, sizeof(*prices));
    if (prices == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    price_steps(flow, prices);
    find_passages(flow, prices);
    for (struct range stretch = {0}; stretch.begin < count; stretch.begin = stretch.end + 1) {
        stretch.end = stretch.begin;
        while (stretch.end < count && !prices[stretch.end].is_passage) {
            stretch.end++;
        }
        decide(flow, prices, stretch);
    }
    return TARSIA_OK;
}
