// The parts of `tarsia compare`.
#ifndef TARSIA_CLI_COMPARE_H
#define TARSIA_CLI_COMPARE_H

#include "common/likeness.h"
#include "model/recording.h"
#include "model/runner.h"

enum {
    BASELINE,
    CANDIDATE,
    SIDES
};

// A model with its session, or a dump.
struct side {
    struct arguments arguments; // the command's, with this side's model and backends
    bool is_dump;
    struct runner runner;
    struct recording recording;
    size_t *partners; // for each record, the other side's or NO_RECORD
};

enum fault {
    FAULT_NONE,
    FAULT_ERROR,        // its error is above the tolerance
    FAULT_WEIGHT_SCALE, // its weights' scale contradicts its bias's
    FAULT_OUTPUT_SCALE, // its output's scale contradicts a layer that reads it
};

// A record of the candidate, and how it compares with its partner.
struct layer {
    struct turn turn; // from the baseline's order to the candidate's
    bool is_paired_by_name;
    struct gap accumulated;
    struct gap own; // NaN if it could not be measured
    double saturated;
    enum fault fault;
    double scale_factor; // for a fault of a scale: it over what it should be
};

struct layer_comparison {
    struct side sides[SIDES];
    struct layer *layers;
    double tolerance;
    // The side whose layers are run again on the other's inputs; SIDES if both are dumps.
    size_t replayed;
    size_t first_wrong; // NO_RECORD if there is none
};

// The record of a side that takes part in a layer; NULL if the layer has no partner.
const struct record *layer_record(const struct layer_comparison *comparison, size_t layer,
                                  size_t side);

// Sets the partners, and each layer's turn and accumulated gap.
void pair_records(struct layer_comparison *comparison);

// Runs the nodes that lead to a paired layer from the pairs before it, on the other side's values,
// and measures the result against the other side's. False if they cannot be run alone.
bool replay_layer(const struct layer_comparison *comparison, size_t layer, struct gap *gap);

// Sets the rest of each layer, and finds the first that is wrong.
void judge_layers(struct layer_comparison *comparison);

void print_comparison(const struct layer_comparison *comparison);
void print_comparison_json(const struct layer_comparison *comparison);

#endif
