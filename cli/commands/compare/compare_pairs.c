// Decides which tensors of two runs stand for the same values.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "commands/compare/compare.h"
#include "common/allocation.h"
#include "common/elements.h"
#include "common/names.h"

enum {
    // For one record. It bounds the work on models with thousands of tensors that look alike.
    MOST_MATCHES = 64,
    // A true fault does not shrink by this much from one pair to the next.
    RECOVERY = 4,
};

struct match {
    size_t baseline;
    size_t candidate;
    struct turn turn;
    double gap;
};

static const struct record *record_at(const struct layer_comparison *comparison, size_t side,
                                      size_t number) {
    return &comparison->sides[side].recording.records[number];
}

const struct record *layer_record(const struct layer_comparison *comparison, size_t layer,
                                  size_t side) {
    const size_t partner = comparison->sides[CANDIDATE].partners[layer];
    return partner == NO_RECORD ? NULL
                                : record_at(comparison, side, side == BASELINE ? partner : layer);
}

static bool only_moves(const struct record *record) {
    static const char *const movers[] = {"transpose", "reshape", "squeeze", "expand_dims"};
    for (size_t index = 0; index < COUNT_OF(movers); index++) {
        if (strcmp(record->operator_name, movers[index]) == 0) {
            return true;
        }
    }
    return false;
}

// Where the shapes allow several orders of axes, the values tell.
static bool find_turn(const struct layer_comparison *comparison, struct match *match) {
    const tarsia_tensor *one = &record_at(comparison, BASELINE, match->baseline)->tensor;
    const tarsia_tensor *other = &record_at(comparison, CANDIDATE, match->candidate)->tensor;
    struct turn turns[MOST_TURNS];
    const size_t count = find_turns(&one->shape, &other->shape, turns);
    for (size_t index = 0; index < count; index++) {
        const double gap = estimate_gap(one, other, turns[index]);
        if (index == 0 || gap < match->gap) {
            match->gap = gap;
            match->turn = turns[index];
        }
    }
    return count > 0;
}

static bool is_free(const struct layer_comparison *comparison, const struct match *match) {
    return comparison->sides[BASELINE].partners[match->baseline] == NO_RECORD &&
           comparison->sides[CANDIDATE].partners[match->candidate] == NO_RECORD;
}

static void join(struct layer_comparison *comparison, const struct match *match) {
    const tarsia_tensor *one = &record_at(comparison, BASELINE, match->baseline)->tensor;
    const tarsia_tensor *other = &record_at(comparison, CANDIDATE, match->candidate)->tensor;
    comparison->sides[BASELINE].partners[match->baseline] = match->candidate;
    comparison->sides[CANDIDATE].partners[match->candidate] = match->baseline;
    comparison->layers[match->candidate] = (struct layer){
        .turn = match->turn,
        .is_paired_by_name = one->name[0] != '\0' && strcmp(one->name, other->name) == 0,
        .accumulated = measure_gap(one, other, match->turn),
    };
}

// ---- By name ----

// Its name may be a mere count, and its value is never a layer's fault.
static bool is_size(const struct record *record) {
    return strcmp(record->operator_name, "shape") == 0;
}

// The number of each record whose name is its own, by the name's number in the table.
static size_t *index_names(const struct recording *recording, struct name_table *table) {
    size_t *owners = allocate(recording->count, sizeof(*owners));
    *table = name_table_make(recording->count);
    for (size_t number = 0; number < recording->count; number++) {
        const size_t earlier = name_table_add(table, recording->records[number].tensor.name);
        owners[earlier == NO_NAME ? table->count - 1 : earlier] =
            earlier == NO_NAME ? number : NO_RECORD;
    }
    return owners;
}

static void pair_by_name(struct layer_comparison *comparison) {
    struct name_table tables[SIDES];
    size_t *owners[SIDES];
    for (size_t side = 0; side < SIDES; side++) {
        owners[side] = index_names(&comparison->sides[side].recording, &tables[side]);
    }
    for (size_t number = 0; number < tables[CANDIDATE].count; number++) {
        const char *name = tables[CANDIDATE].names[number];
        const size_t found = name_table_find(&tables[BASELINE], name);
        struct match match = {.baseline = found == NO_NAME ? NO_RECORD : owners[BASELINE][found],
                              .candidate = owners[CANDIDATE][number]};
        if (name[0] != '\0' && match.baseline != NO_RECORD && match.candidate != NO_RECORD &&
            find_turn(comparison, &match) &&
            (match.gap == 0 || !is_size(record_at(comparison, BASELINE, match.baseline)))) {
            join(comparison, &match);
        }
    }
    for (size_t side = 0; side < SIDES; side++) {
        name_table_release(&tables[side]);
        free(owners[side]);
    }
}

// ---- By position ----

// Whether both have the same operators and shapes in the same order, and no name says otherwise.
static bool are_twins(const struct layer_comparison *comparison) {
    const size_t count = comparison->sides[CANDIDATE].recording.count;
    bool are_alike = comparison->sides[BASELINE].recording.count == count;
    for (size_t number = 0; are_alike && number < count; number++) {
        const struct record *one = record_at(comparison, BASELINE, number);
        const struct record *other = record_at(comparison, CANDIDATE, number);
        const size_t partner = comparison->sides[CANDIDATE].partners[number];
        are_alike = (partner == number || partner == NO_RECORD) && one->depth == other->depth &&
                    strcmp(one->operator_name, other->operator_name) == 0 &&
                    strcmp(shape_phrase(&one->tensor.shape, 0).text,
                           shape_phrase(&other->tensor.shape, 0).text) == 0;
    }
    return are_alike;
}

static bool have_same_position(const struct record *one, const struct record *other) {
    if (is_input_record(one) || is_input_record(other)) {
        return is_input_record(one) && is_input_record(other);
    }
    return (one->is_output && other->is_output) ||
           (one->depth == other->depth && !only_moves(one) && !only_moves(other));
}

static bool holds_reals(const tarsia_tensor *tensor) {
    return is_float_type(tensor->type) || is_complex_type(tensor->type) ||
           tensor->quantization.count > 0;
}

// Exporters compute sizes and indices in many ways, so those pair only if they are equal.
static bool is_plausible(const struct record *one, const struct record *other, double gap) {
    if (is_input_record(one) || (one->is_output && other->is_output)) {
        return true;
    }
    return holds_reals(&one->tensor) == holds_reals(&other->tensor) &&
           (holds_reals(&one->tensor) || gap == 0);
}

static int compare_matches(const void *left, const void *right) {
    const struct match *one = left;
    const struct match *other = right;
    if (one->gap != other->gap) {
        return one->gap < other->gap ? -1 : 1;
    }
    if (one->candidate != other->candidate) {
        return one->candidate < other->candidate ? -1 : 1;
    }
    return (one->baseline > other->baseline) - (one->baseline < other->baseline);
}

// One model may have a convolution, a sum and a ReLU where the other has one node. So among tensors
// of one position and shape, those that are most alike pair first.
static void pair_by_position(struct layer_comparison *comparison) {
    struct match *matches = allocate(0, sizeof(*matches));
    size_t count = 0;
    size_t capacity = 0;
    for (size_t layer = 0; layer < comparison->sides[CANDIDATE].recording.count; layer++) {
        const size_t limit = count + MOST_MATCHES;
        for (size_t number = 0;
             number < comparison->sides[BASELINE].recording.count && count < limit; number++) {
            struct match match = {.baseline = number, .candidate = layer};
            const struct record *one = record_at(comparison, BASELINE, number);
            const struct record *other = record_at(comparison, CANDIDATE, layer);
            if (is_free(comparison, &match) && have_same_position(one, other) &&
                find_turn(comparison, &match) && is_plausible(one, other, match.gap)) {
                matches = make_room(matches, count, &capacity, sizeof(*matches));
                matches[count++] = match;
            }
        }
    }
    qsort(matches, count, sizeof(*matches), compare_matches);
    for (size_t index = 0; index < count; index++) {
        if (is_free(comparison, &matches[index])) {
            join(comparison, &matches[index]);
        }
    }
    free(matches);
}

// ---- Second thoughts ----

static bool is_certain(const struct layer_comparison *comparison, size_t layer) {
    const struct record *one = layer_record(comparison, layer, BASELINE);
    const struct record *other = layer_record(comparison, layer, CANDIDATE);
    // Another runtime's dump may name no operators.
    const bool has_operators = one->operator_name[0] != '\0' && other->operator_name[0] != '\0';
    return is_input_record(one) ||
           (comparison->layers[layer].is_paired_by_name &&
            (!has_operators ||
             (strcmp(one->operator_name, other->operator_name) == 0 && !only_moves(one))));
}

// Parts tensors that differ though those computed from them agree, such as a convolution's result
// before its ReLU and after it.
static void part_false_pairs(struct layer_comparison *comparison) {
    const size_t side = comparison->replayed;
    const struct recording *recording = &comparison->sides[side].recording;
    // For each record, the largest gap among the nearest pairs after it, or NaN if there is none.
    double *later_gaps = allocate(recording->count, sizeof(*later_gaps));
    for (size_t number = 0; number < recording->count; number++) {
        later_gaps[number] = NAN;
    }
    for (size_t number = recording->count; number-- > 0;) {
        const struct record *record = &recording->records[number];
        const size_t partner = comparison->sides[side].partners[number];
        const size_t layer = side == CANDIDATE ? number : partner;
        double gap = partner == NO_RECORD ? later_gaps[number]
                                          : comparison->layers[layer].accumulated.relative;
        if (partner != NO_RECORD && !record->is_output && !is_certain(comparison, layer) &&
            gap > comparison->tolerance / 2 && gap > RECOVERY * later_gaps[number]) {
            comparison->sides[side].partners[number] = NO_RECORD;
            comparison->sides[!side].partners[partner] = NO_RECORD;
            gap = later_gaps[number];
        }
        const tarsia_node *node = tarsia_graph_node(recording->graph, record->node);
        for (size_t index = 0; node != NULL && index < node->inputs.count; index++) {
            const int32_t id = node->inputs.ids[index];
            const size_t source = id == TARSIA_NONE ? NO_RECORD : recording->record_of[id];
            if (source != NO_RECORD) {
                later_gaps[source] = fmax(later_gaps[source], gap);
            }
        }
    }
    free(later_gaps);
}

void pair_records(struct layer_comparison *comparison) {
    for (struct side *side = comparison->sides; side < comparison->sides + SIDES; side++) {
        side->partners = allocate(side->recording.count, sizeof(*side->partners));
        for (size_t number = 0; number < side->recording.count; number++) {
            side->partners[number] = NO_RECORD;
        }
    }
    const size_t count = comparison->sides[CANDIDATE].recording.count;
    comparison->layers = allocate(count, sizeof(*comparison->layers));
    pair_by_name(comparison);
    if (!are_twins(comparison)) {
        pair_by_position(comparison);
        if (comparison->replayed != SIDES) {
            part_false_pairs(comparison);
        }
        return;
    }
    for (size_t number = 0; number < count; number++) {
        const struct match match = {number, number, NO_TURN, 0};
        if (is_free(comparison, &match)) {
            join(comparison, &match);
        }
    }
}
