// Lets the producers of a concatenation's or a pad's inputs write straight into its output.
#include "schedule/storage.h"

enum {
    // Each part looks at the steps and reads of its lifetime. With thousands of long-lived parts
    // the effort runs out, and the rest are copied.
    JOINING_EFFORT = 1 << 23,
    JOINING_EFFORT_PER_STEP = 64,
};

struct part {
    const struct step *step; // that would copy it
    const struct read *read;
    int32_t root;
    struct home *host; // of the step's output
};

static bool spend(struct storage *storage, size_t effort) {
    storage->effort -= min_size(effort, storage->effort);
    return storage->effort != 0;
}

// Whether the input's elements would be adjacent in the output.
static bool stays_dense(const struct storage *storage, const struct part *part) {
    const struct placement *placements = storage->flow->schedule->placements;
    const struct placement *own = &placements[part->read->tensor];
    const struct placement *output = &placements[part->step->outputs.ids[0]];
    const struct extent extent = extent_of(&flow_tensor(storage->flow, part->read->tensor)->shape);
    return (extent.batches == 1 || own->batch_stride == output->batch_stride) &&
           (extent.rows == 1 || own->row_stride == output->row_stride) &&
           (extent.columns == 1 || own->pixel_stride == output->pixel_stride);
}

// Whether its writer and all its readers can do with gaps.
static bool allows_gaps(struct storage *storage, const struct value *value) {
    const struct step *steps = storage->flow->schedule->steps;
    if (value->is_viewed || steps[value->writer].main->kernel.run_window == NULL) {
        return false;
    }
    int32_t readers = value->reader_count;
    for (int32_t step = value->last_reader; readers > 0; step--) {
        if (!spend(storage, 1 + steps[step].read_count)) {
            return false;
        }
        bool is_reader = false;
        for (size_t index = 0; index < steps[step].read_count; index++) {
            const struct read *read = &steps[step].reads[index];
            const struct kernel *kernel = &read->link->kernel;
            if (read->tensor == value->root &&
                (kernel->run_window == NULL || kernel->needs_dense_input)) {
                return false;
            }
            is_reader = is_reader || read->tensor == value->root;
        }
        readers -= is_reader;
    }
    return true;
}

// The change in a group's load if the part moves into the host.
static int64_t load_change(const struct storage *storage, const struct grouping *grouping,
                           const struct part *part, int32_t group) {
    const struct value *value = &storage->flow->values[part->root];
    const struct home *home = &storage->homes[part->root];
    const struct choice *choice = &grouping->choices[group];
    int64_t change = 0;
    if (group < part->host->first_group && part->host->block == BLOCK_ARENA) {
        change += (int64_t)host_bytes(storage, part->host);
    }
    if (group <= home->last_group && storage->flow->schedule->steps[value->writer].is_sink) {
        change -= (int64_t)value->arena_bytes;
    }
    // It can no longer take an input's place.
    return change + (choice->last_step == value->writer ? (int64_t)choice->saved_bytes : 0);
}

// The host is needed from when the part is written, which may be long before the rest.
static bool take_load(struct storage *storage, const struct grouping *grouping,
                      const struct part *part) {
    const int32_t first = storage->homes[part->root].first_group;
    const int32_t last =
        (int32_t)max_int(storage->homes[part->root].last_group, part->host->first_group);
    if (!spend(storage, (size_t)(last - first))) {
        return false;
    }
    for (int32_t group = first; group <= last; group++) {
        const int64_t change = load_change(storage, grouping, part, group);
        if (change > 0 && storage->loads[group] + (uint64_t)change > grouping->peak_bytes) {
            return false;
        }
    }
    for (int32_t group = first; group <= last; group++) {
        const int64_t load =
            (int64_t)storage->loads[group] + load_change(storage, grouping, part, group);
        storage->loads[group] = (uint64_t)max_int(load, 0);
    }
    return true;
}

static bool can_join(struct storage *storage, const struct part *part) {
    const struct flow *flow = storage->flow;
    const struct value *value = &flow->values[part->root];
    const struct home *home = &storage->homes[part->root];
    if (value->block != BLOCK_ARENA || value->is_kept || home->host != part->root) {
        return false;
    }
    const bool outlives_host =
        part->host->block == BLOCK_ARENA && home->last_group > part->host->last_group;
    // With private bands, another reader would have two threads write the same rows.
    const bool is_shared_line =
        !flow->schedule->steps[value->writer].is_sink && value->reader_count > 1;
    return !outlives_host && !is_shared_line &&
           (stays_dense(storage, part) || allows_gaps(storage, value));
}

static void join(struct storage *storage, const struct part *part) {
    const struct flow *flow = storage->flow;
    const int32_t output = part->step->outputs.ids[0];
    const struct placement *outer = &flow->schedule->placements[output];
    const struct window *place = &part->step->main->kernel.input_places[part->read->input];
    if (!stays_dense(storage, part)) {
        struct placement *inner = &flow->schedule->placements[part->root];
        inner->batch_stride = outer->batch_stride;
        inner->row_stride = outer->row_stride;
        inner->pixel_stride = outer->pixel_stride;
    }
    struct home *home = &storage->homes[part->root];
    home->host = (int32_t)(part->host - storage->homes);
    home->shift =
        shift_of(storage, output) + (size_t)place->batches.begin * outer->batch_stride +
        (size_t)place->rows.begin * outer->row_stride +
        (size_t)place->columns.begin * outer->pixel_stride +
        (size_t)place->channels.begin * tarsia_type_bytes(flow_tensor(flow, output)->type);
    part->host->first_group = (int32_t)min_int(part->host->first_group, home->first_group);
    part->host->has_parts = true;
    part->host->is_shared |= home->is_shared;
}

static void join_inputs(struct storage *storage, const struct grouping *grouping,
                        struct step *step) {
    const int32_t output = step->outputs.ids[0];
    struct home *host = host_of(storage, output);
    const bool is_virtual = !step->is_sink && host == &storage->homes[output];
    if (is_virtual || host->block == BLOCK_STATE) {
        return;
    }
    size_t joined = 0;
    for (size_t index = 0; index < step->read_count; index++) {
        const struct read *read = &step->reads[index];
        const struct part part = {step, read, storage->flow->values[read->tensor].root, host};
        if (can_join(storage, &part) && take_load(storage, grouping, &part)) {
            join(storage, &part);
            joined++;
        }
    }
    step->is_idle =
        joined == step->main->call->input_count && !step->main->kernel.fills_around_inputs;
}

// From the last step to the first, so that a nested output has its place before its own inputs.
void join_parts(struct storage *storage, const struct grouping *grouping) {
    const struct schedule *schedule = storage->flow->schedule;
    storage->effort = JOINING_EFFORT + JOINING_EFFORT_PER_STEP * schedule->step_count;
    for (size_t number = schedule->step_count; number > 0; number--) {
        struct step *step = &schedule->steps[number - 1];
        if (step->description.nodes.count == 1 && step->main->kernel.input_places != NULL) {
            join_inputs(storage, grouping, step);
        }
    }
}
