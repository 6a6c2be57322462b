#include "schedule/estimate.h"

#include "base/allocator.h"
#include "schedule/bands.h"

enum {
    // The inputs of a group that are considered for overwriting.
    MOST_DYING_INPUTS = 8
};

// Far above any arena, and low enough that sums do not overflow.
static const uint64_t most_bytes = UINT64_C(1) << 48;

// For writing a tensor and reading it again, if it leaves the cache in between.
static const float spilled_bytes_per_cycle = 32;

// Output row r reads about `span` rows from r * stride + shift on.
struct reach {
    int32_t stride;
    int32_t shift;
    int32_t span;
    bool is_in_place;
    bool is_by_rows;
};

struct step_facts {
    struct reach *reaches;  // one for each read
    int32_t barrier;        // the latest step that must be complete before this one starts
    uint64_t live_bytes;    // in the arena, just before it
    uint64_t written_bytes; // to the arena, if it is stored
    uint64_t row_bytes;
    // At the present pace:
    bool suits_pace;
    int32_t band_rows;
    uint64_t scratch_bytes;
    struct step_cost cost;
    float spill_cycles; // if its output does not stay in the cache
};

// What the group's steps ask of one tensor, in its rows, relative to how far the sinks have got.
struct demand {
    uint64_t group_number; // the rest counts only for this group
    int64_t ahead;         // what has been read
    int64_t behind;        // what is still to be read
    int64_t band_rows;     // read at a time
    int64_t halo_rows;     // that two threads with private bands would both need
    int64_t lag_rows;      // by which the group's output must stay below it, if it overwrites it
    bool needs_ring;
    bool is_read_in_place;
    uint64_t reader_bytes; // what its reader has in the shared area
};

struct growth {
    int32_t first_step;
    int32_t last_step;
    int32_t barrier;
    size_t part_count;
    float part_share; // of the work, for the busiest thread
    float halo_share; // of a halo that it computes as well
    uint64_t stored_bytes;
    uint64_t ring_bytes;
    uint64_t shared_bytes;
    uint64_t weight_bytes;
    float cycles;
    float cycles_if_missed; // further, if the group does not fit the cache
    int32_t dying[MOST_DYING_INPUTS];
    size_t dying_count;
};

struct estimator {
    const struct flow *flow;
    struct step_facts *facts;
    struct demand *demands; // for the output of each step
    uint64_t group_number;
    struct pace pace;
    struct growth group;
};

// ---- What depends on the graph alone ----

static struct reach probe(const struct flow *flow, const struct step *step,
                          const struct read *read) {
    const int32_t input_rows = extent_of(&flow_tensor(flow, read->tensor)->shape).rows;
    struct reach reach = {1, 0, input_rows, reads_in_place(flow, step, read), false};
    if (!step->has_bands || !reads_by_rows(flow, step, read)) {
        return reach;
    }
    const int32_t middle = step->extent.rows / 2;
    const struct range rows = rows_read(read, (struct range){middle, middle + 1});
    const struct range earlier = rows_read(read, (struct range){middle - 1, middle});
    reach.span = (int32_t)max_int(rows.end - rows.begin, 1);
    reach.is_by_rows = reach.span < input_rows;
    reach.stride = (int32_t)max_int(max_int(rows.begin - earlier.begin, rows.end - earlier.end), 1);
    reach.shift =
        (int32_t)clamp_int(rows.begin - (int64_t)middle * reach.stride, 1 - reach.span, 0);
    return reach;
}

static bool find_facts(struct estimator *estimator, size_t number, struct region *region) {
    const struct flow *flow = estimator->flow;
    const struct step *step = &flow->schedule->steps[number];
    struct step_facts *facts = &estimator->facts[number];
    facts->reaches = region_allocate(region, step->read_count, sizeof(struct reach));
    facts->barrier = TARSIA_NONE;
    for (size_t index = 0; facts->reaches != NULL && index < step->read_count; index++) {
        const struct read *read = &step->reads[index];
        facts->reaches[index] = probe(flow, step, read);
        if (!facts->reaches[index].is_by_rows || flow->values[read->tensor].root != read->tensor) {
            facts->barrier = (int32_t)max_int(facts->barrier, read->writer);
        }
    }
    const tarsia_tensor *output = flow_tensor(flow, step->outputs.ids[0]);
    facts->row_bytes = dense_image(NULL, step->extent, tarsia_type_bytes(output->type)).row_stride;
    // Until estimator_make sums them, live_bytes holds the changes.
    for (size_t index = 0; index < step->outputs.count; index++) {
        const struct value *value = value_of(flow, step->outputs.ids[index]);
        facts->written_bytes += value->arena_bytes;
        estimator->facts[number + 1].live_bytes += value->arena_bytes;
        estimator->facts[value->last_reader + 1].live_bytes -= value->arena_bytes;
    }
    return facts->reaches != NULL;
}

struct estimator *estimator_make(const struct flow *flow, struct region *region) {
    const size_t step_count = flow->schedule->step_count;
    struct estimator *estimator = region_allocate(region, 1, sizeof(*estimator));
    struct step_facts *facts = region_allocate(region, step_count + 2, sizeof(*facts));
    struct demand *demands = region_allocate(region, step_count, sizeof(*demands));
    if (estimator == NULL || facts == NULL || demands == NULL) {
        return NULL;
    }
    *estimator = (struct estimator){.flow = flow, .facts = facts, .demands = demands};
    for (size_t step = 0; step < step_count; step++) {
        if (!find_facts(estimator, step, region)) {
            return NULL;
        }
        facts[step + 1].live_bytes += facts[step].live_bytes;
    }
    return estimator;
}

tarsia_group_end estimator_obstacle(const struct estimator *estimator, int32_t first_step,
                                    int32_t last_step) {
    const struct step *steps = estimator->flow->schedule->steps;
    if (!steps[last_step - 1].has_bands || !steps[last_step].has_bands ||
        steps[last_step - 1].extent.batches != steps[last_step].extent.batches) {
        return TARSIA_GROUP_END_NO_BANDS;
    }
    if (estimator->facts[last_step].barrier >= first_step) {
        return TARSIA_GROUP_END_WHOLE_INPUT;
    }
    return last_step - first_step >= MOST_GROUP_STEPS ? TARSIA_GROUP_END_LENGTH
                                                      : TARSIA_GROUP_END_SPEED;
}

// ---- Growing a group ----

static void pace_step(const struct step *step, struct pace pace, const struct target *target,
                      struct step_facts *facts) {
    const struct tiling tiling = tiling_make(step, pace, target, &facts->cost);
    const uint64_t bytes = facts->row_bytes * (uint64_t)step->extent.rows *
                           (uint64_t)step->extent.batches / pace.threads;
    facts->band_rows = tiling.band_rows;
    facts->scratch_bytes = min_count(tiling.scratch_stride, most_bytes) * tiling.scratch_copies;
    // Prefetching hides the way to the next cache, so only a tensor well beyond this one costs.
    facts->spill_cycles = (float)bytes / spilled_bytes_per_cycle * missed_share(bytes / 3, target);
}

void estimator_set_pace(struct estimator *estimator, struct pace pace) {
    const struct flow *flow = estimator->flow;
    estimator->pace = pace;
    for (size_t number = 0; number < flow->schedule->step_count; number++) {
        const struct step *step = &flow->schedule->steps[number];
        struct step_facts *facts = &estimator->facts[number];
        facts->suits_pace = tiling_suits(step, pace);
        if (facts->suits_pace) {
            pace_step(step, pace, &flow->request->target, facts);
        }
    }
}

void estimator_start(struct estimator *estimator, int32_t last_step) {
    const struct pace pace = estimator->pace;
    estimator->group_number++;
    estimator->group = (struct growth){.first_step = last_step + 1,
                                       .last_step = last_step,
                                       .barrier = TARSIA_NONE,
                                       .part_count = 1,
                                       .part_share = 1};
    if (pace.is_private) {
        const struct partition parts =
            partition_rows(estimator->flow->schedule->steps[last_step].extent, pace.threads);
        estimator->group.part_count = partition_task_count(&parts);
        estimator->group.part_share = partition_slowest_share(&parts, pace.threads);
        estimator->group.halo_share = (float)min_int(parts.parts.rows - 1, 2) / 2;
    }
}

// How far a step runs ahead of the sinks, and what it has in the shared area.
struct position {
    int64_t lead_rows;
    int64_t halo_rows;
    uint64_t shared_bytes;
};

static void ask(struct estimator *estimator, const struct read *read, struct reach reach,
                struct position reader) {
    struct growth *group = &estimator->group;
    const struct step *steps = estimator->flow->schedule->steps;
    const int64_t height = steps[read->writer].extent.rows;
    const int64_t band_rows = (int64_t)estimator->facts[group->first_step].band_rows * reach.stride;
    const int64_t behind = min_int(reader.lead_rows * reach.stride + reach.shift, height);
    const bool writes_output = group->first_step == group->last_step;
    const bool is_in_place = writes_output && reach.is_in_place;
    const bool is_by_rows = reach.is_by_rows && estimator->pace.is_banded;
    const int64_t lag = is_by_rows ? (writes_output ? band_rows : 0) - behind : INT32_MAX;
    struct demand next = {
        .group_number = estimator->group_number,
        .ahead = behind + reach.span - reach.stride,
        .behind = behind,
        .band_rows = band_rows,
        .halo_rows = clamp_int((reader.halo_rows - 1) * reach.stride + reach.span, 0, height),
        .lag_rows = is_in_place ? 0 : max_int(lag, 0),
        .needs_ring = reach.span != 1 || band_rows != estimator->facts[read->writer].band_rows ||
                      reach.stride != 1 || read != steps[group->first_step].reads,
        .is_read_in_place = is_in_place,
        .reader_bytes = reader.shared_bytes,
    };
    struct demand *demand = &estimator->demands[read->writer];
    const struct value *value = value_of(estimator->flow, read->tensor);
    if (demand->group_number == estimator->group_number) {
        next.ahead = max_int(next.ahead, demand->ahead);
        next.behind = min_int(next.behind, demand->behind);
        next.band_rows = max_int(next.band_rows, demand->band_rows);
        next.halo_rows = max_int(next.halo_rows, demand->halo_rows);
        next.lag_rows = max_int(next.lag_rows, demand->lag_rows);
        next.needs_ring = demand->needs_ring || value->reader_count > 1;
        next.is_read_in_place |= demand->is_read_in_place;
    } else if (value->last_reader <= group->last_step && group->dying_count < MOST_DYING_INPUTS &&
               steps[read->writer].outputs.count == 1) {
        group->dying[group->dying_count++] = read->writer;
    }
    *demand = next;
}

// Counts the memory of the new first step's output.
static struct position hold_output(struct estimator *estimator, bool is_stored) {
    struct growth *group = &estimator->group;
    const struct step_facts *facts = &estimator->facts[group->first_step];
    const struct demand *demand = &estimator->demands[group->first_step];
    const int64_t height = estimator->flow->schedule->steps[group->first_step].extent.rows;
    struct position position = {.shared_bytes = facts->scratch_bytes};
    if (demand->group_number == estimator->group_number) {
        position.lead_rows = clamp_int(demand->ahead, is_stored ? 0 : -height, height);
        position.halo_rows = demand->halo_rows;
    }
    const int64_t rows = clamp_int(demand->ahead - demand->behind + demand->band_rows, 1, height);
    const uint64_t line_bytes = (uint64_t)rows * facts->row_bytes;
    if (is_stored) {
        group->stored_bytes += facts->written_bytes;
    } else if (demand->needs_ring) {
        group->ring_bytes += line_bytes;
    } else {
        position.shared_bytes += line_bytes;
        group->shared_bytes = max_count(group->shared_bytes, demand->reader_bytes + line_bytes);
    }
    group->shared_bytes = max_count(group->shared_bytes, position.shared_bytes);
    return position;
}

static void count_cycles(struct estimator *estimator, bool is_stored, int64_t halo_rows) {
    struct growth *group = &estimator->group;
    const struct step *step = &estimator->flow->schedule->steps[group->first_step];
    const struct step_facts *facts = &estimator->facts[group->first_step];
    // The first of several outputs may be empty.
    const float rows = (float)max_int(step->extent.rows, 1);
    const float share = group->part_share + group->halo_share * (float)halo_rows / rows;
    group->cycles += share * facts->cost.cycles + (is_stored ? facts->spill_cycles : 0);
    group->cycles_if_missed +=
        share * facts->cost.reload_cycles + (is_stored ? 0 : facts->spill_cycles);
    group->weight_bytes += step->main->kernel.packing.bytes;
}

// What the group's last output saves by overwriting the output of step `writer`.
static uint64_t overwriting_saves(const struct estimator *estimator, int32_t writer) {
    const struct step_facts *last = &estimator->facts[estimator->group.last_step];
    const struct demand *demand = &estimator->demands[writer];
    const uint64_t smaller = min_count(last->written_bytes, estimator->facts[writer].written_bytes);
    const int64_t height = estimator->flow->schedule->steps[writer].extent.rows;
    if (smaller == 0 || (demand->is_read_in_place && demand->lag_rows == 0)) {
        return smaller;
    }
    const int64_t lag = max_int(demand->lag_rows, demand->is_read_in_place ? last->band_rows : 0);
    // In a run of overlaps the distances add up, so each counts twice.
    return smaller / (uint64_t)height * (uint64_t)max_int(height - 2 * lag, 0);
}

static struct choice summarise(const struct estimator *estimator) {
    const struct growth *group = &estimator->group;
    const struct pace pace = estimator->pace;
    const uint64_t part_bytes = group->ring_bytes + group->shared_bytes;
    struct choice choice = {
        .first_step = group->first_step,
        .last_step = group->last_step,
        .pace = pace,
        .is_measured = group->first_step == group->last_step,
        .cycles = group->cycles + (pace.is_private ? fork_cycles : 0) +
                  group->cycles_if_missed * missed_share(part_bytes + group->weight_bytes,
                                                         &estimator->flow->request->target),
        .scratch_bytes = part_bytes * group->part_count,
    };
    for (size_t index = 0; index < group->dying_count && !pace.is_private; index++) {
        choice.saved_bytes =
            max_count(choice.saved_bytes, overwriting_saves(estimator, group->dying[index]));
    }
    choice.tensor_bytes =
        estimator->facts[group->first_step].live_bytes + group->stored_bytes - choice.saved_bytes;
    return choice;
}

static bool can_grow(const struct estimator *estimator) {
    const struct growth *group = &estimator->group;
    const struct step *steps = estimator->flow->schedule->steps;
    const int32_t number = group->first_step - 1;
    if (!estimator->pace.is_banded) {
        return number == group->last_step && estimator->facts[number].suits_pace;
    }
    if (number <= group->barrier || group->last_step - number >= MOST_GROUP_STEPS ||
        !estimator->facts[number].suits_pace ||
        steps[number].extent.batches != steps[group->last_step].extent.batches) {
        return false;
    }
    // A step that the group does not read could as well run beside it.
    if (estimator->demands[number].group_number != estimator->group_number) {
        return number == group->last_step || !steps[number].has_one_thread;
    }
    // Two threads would both write the rows at their border.
    return !estimator->pace.is_private ||
           !outlives(estimator->flow, &steps[number], (size_t)group->last_step);
}

bool estimator_grow(struct estimator *estimator, struct choice *choice) {
    struct growth *group = &estimator->group;
    if (!can_grow(estimator)) {
        return false;
    }
    const int32_t number = --group->first_step;
    const struct step *step = &estimator->flow->schedule->steps[number];
    const struct step_facts *facts = &estimator->facts[number];
    const bool is_stored =
        number == group->last_step || outlives(estimator->flow, step, (size_t)group->last_step);
    for (size_t index = 0; index < group->dying_count; index++) {
        if (group->dying[index] == number) {
            group->dying[index] = group->dying[--group->dying_count];
        }
    }
    const struct position position = hold_output(estimator, is_stored);
    count_cycles(estimator, is_stored, position.halo_rows);
    group->barrier = (int32_t)max_int(group->barrier, facts->barrier);
    for (size_t index = 0; index < step->read_count; index++) {
        if (step->reads[index].writer != TARSIA_NONE) {
            ask(estimator, &step->reads[index], facts->reaches[index], position);
        }
    }
    *choice = summarise(estimator);
    return true;
}
