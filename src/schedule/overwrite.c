// Lets a group's output use the bytes of an input that dies in it. The two either coincide, where
// an element-wise node replaces each element, or overlap, with the output far enough below that it
// never catches up with the rows that are still to be read.
//
// Where groups run in any order, they only coincide, and only if no other group reads the input.
#include "schedule/bands.h"
#include "schedule/storage.h"

enum {
    // Each takes a walk through the group.
    MOST_INPUTS_TRIED = 8
};

// By how many bytes the writing of the output gets ahead of the reading of an input.
struct chase {
    const struct storage *storage;
    const struct group *group;
    const struct home *output;
    const struct home *input;
    int64_t written; // the end of the output so far
    int64_t lead;
    // The same for an output that coincides with the input, where reads in place do not count.
    int64_t lead_in_place;
    bool is_read_in_place;
};

// From the start of its host.
static int64_t row_offset(const struct storage *storage, int32_t tensor, int32_t batch,
                          int32_t row) {
    const struct placement *placement = &storage->flow->schedule->placements[tensor];
    return (int64_t)(shift_of(storage, tensor) + (size_t)batch * placement->batch_stride +
                     (size_t)row * placement->row_stride);
}

static void note_read(struct chase *chase, const struct band *band, int32_t batch,
                      const struct read *read) {
    const struct flow *flow = chase->storage->flow;
    const struct step *step = &flow->schedule->steps[band->step];
    int64_t lowest = 0;
    if (chase->group->is_banded && reads_by_rows(flow, step, read)) {
        const struct range rows = rows_read(read, band->rows);
        if (rows.begin == rows.end) {
            return;
        }
        lowest = row_offset(chase->storage, read->tensor, batch, rows.begin);
    }
    chase->lead = max_int(chase->lead, chase->written - lowest);
    if (band->step == group_last_step(chase->group) && reads_in_place(flow, step, read)) {
        chase->is_read_in_place = true;
    } else {
        chase->lead_in_place = max_int(chase->lead_in_place, chase->written - lowest);
    }
}

static void note_band(struct chase *chase, const struct band *band, int32_t batch) {
    const struct storage *storage = chase->storage;
    const struct step *step = &storage->flow->schedule->steps[band->step];
    const int32_t output = step->outputs.ids[0];
    if (host_of(storage, output) == chase->output) {
        const int64_t end = chase->group->is_banded
                                ? row_offset(storage, output, batch, band->rows.end)
                                : (int64_t)host_bytes(storage, chase->output);
        chase->written = max_int(chase->written, end);
    }
    for (size_t index = 0; index < step->read_count; index++) {
        if (host_of(storage, step->reads[index].tensor) == chase->input) {
            note_read(chase, band, batch, &step->reads[index]);
        }
    }
}

static void follow(struct chase *chase) {
    const struct group *group = chase->group;
    const struct range rows = {0, group->parts.output.rows};
    struct band band = {group->description.first_step, rows};
    if (!group->is_banded) {
        note_band(chase, &band, 0);
        return;
    }
    for (int32_t batch = 0; batch < group->parts.output.batches; batch++) {
        struct band_walk walk;
        band_walk_start(&walk, chase->storage->flow->schedule, group, rows);
        while (band_walk_next(&walk, &band)) {
            note_band(chase, &band, batch);
        }
    }
}

static bool can_coincide(const struct chase *chase) {
    const struct storage *storage = chase->storage;
    return chase->is_read_in_place && chase->lead_in_place == 0 && !chase->output->has_parts &&
           host_bytes(storage, chase->input) == host_bytes(storage, chase->output);
}

// If the output is the graph's, the input moves to the caller's buffer too, and leaves the arena.
static void coincide(struct storage *storage, struct home *output, struct home *input) {
    input->block = output->block;
    input->last_group = output->last_group;
    input->is_kept = output->is_kept;
    input->is_shared = output->is_shared;
    output->host = (int32_t)(input - storage->homes);
}

static size_t list_dying_inputs(const struct storage *storage, int32_t number,
                                struct home **inputs) {
    const struct schedule *schedule = storage->flow->schedule;
    const struct group *group = &schedule->groups[number];
    size_t count = 0;
    for (size_t step = group->description.first_step; step <= group_last_step(group); step++) {
        for (size_t index = 0; index < schedule->steps[step].read_count; index++) {
            struct home *host = host_of(storage, schedule->steps[step].reads[index].tensor);
            bool is_wanted = host->block == BLOCK_ARENA && host->first_group < number &&
                             host->last_group == number && !host->is_kept &&
                             count < MOST_INPUTS_TRIED &&
                             !(host->is_shared && flow_is_concurrent(storage->flow));
            for (size_t earlier = 0; earlier < count; earlier++) {
                is_wanted = is_wanted && inputs[earlier] != host;
            }
            if (is_wanted) {
                inputs[count++] = host;
            }
        }
    }
    return count;
}

void overwrite_input(struct storage *storage, size_t number) {
    const struct group *group = &storage->flow->schedule->groups[number];
    const struct step *last = &storage->flow->schedule->steps[group_last_step(group)];
    struct home *output = host_of(storage, last->outputs.ids[0]);
    if (group->description.has_private_bands || last->outputs.count > 1 ||
        (output->block != BLOCK_ARENA && output->block < BLOCK_FIRST_USER) ||
        output->first_group != (int32_t)number) {
        return;
    }
    struct home *inputs[MOST_INPUTS_TRIED];
    const size_t count = list_dying_inputs(storage, (int32_t)number, inputs);
    int64_t most_saved = 0;
    for (size_t index = 0; index < count; index++) {
        struct chase chase = {
            .storage = storage, .group = group, .output = output, .input = inputs[index]};
        follow(&chase);
        if (can_coincide(&chase)) {
            coincide(storage, output, inputs[index]);
            return;
        }
        const int64_t saved = min_int((int64_t)host_bytes(storage, inputs[index]),
                                      (int64_t)host_bytes(storage, output) - chase.lead);
        if (saved > most_saved && !flow_is_concurrent(storage->flow)) {
            most_saved = saved;
            output->overwrites = (int32_t)(inputs[index] - storage->homes);
            output->distance = (size_t)chase.lead;
        }
    }
}
