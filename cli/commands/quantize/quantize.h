// What the parts of `tarsia quantize` share.
#ifndef TARSIA_CLI_QUANTIZE_H
#define TARSIA_CLI_QUANTIZE_H

#include "model/dataset.h"

// Some of a data set's samples, as the runs of a session.
struct feed {
    struct dataset data;
    size_t *numbers;
    size_t count;
    size_t batch; // samples in a run; the last is filled up with the first samples
    bool has_targets;
};

struct float_node {
    size_t subgraph;
    int32_t node;
    const char *reason;
};

// Sums over all the values of one output.
struct difference {
    double largest;
    double squared_error;
    double squared_signal;
    size_t values;
    // Along the last axis.
    size_t rows;
    size_t rows_with_same_best;
    size_t runs_with_other_shape;
};

struct comparison {
    const struct feed *feed; // NULL if there was none
    struct difference *outputs;
    size_t predictions; // that had a target
    size_t float_right;
    size_t quantized_right;
};

struct quantizing {
    const struct arguments *arguments;
    struct entry entry;
    tarsia_session *session; // of the float model
    tarsia_ranges *ranges;
    struct feed calibration;
    struct feed validation;

    unsigned char *bytes; // of the new file
    size_t size;
    size_t capacity;
    tarsia_quantize_summary summary;
    struct float_node *float_nodes;
    size_t float_node_count;
    size_t float_node_capacity;
    tarsia_model *model;
    tarsia_session *quantized;
    struct comparison comparison;
};

// ---- quantize_feed.c ----

// Also gives the entry's dynamic inputs the samples' shapes. Without files the feed stays empty.
bool feed_open(struct entry *entry, const struct data_arguments *paths, struct feed *feed);
void feed_close(struct feed *feed);

// Checks the samples and their targets against the program, and chooses at most `limit`.
bool feed_bind(struct feed *feed, const tarsia_program *program, size_t limit);

static inline size_t feed_run_count(const struct feed *feed) {
    return feed->count == 0 ? 0 : (feed->count + feed->batch - 1) / feed->batch;
}

// Fills the session's inputs.
bool feed_fill(const struct feed *feed, size_t run, tarsia_session *session);

// Writes a class for each position of the sample at that place in the feed.
bool feed_classes(const struct feed *feed, size_t place, int32_t *classes);

// Runs a session on its inputs, from a fresh state if --reset-state says so.
bool feed_run(const struct feed *feed, size_t run, tarsia_session *session);

// ---- quantize_compare.c ----

// Runs both models on the feed.
bool compare_models(struct quantizing *quantizing, const struct feed *feed);

// The rms error as a share of the float output's rms; NaN if there is nothing to compare.
double relative_error(const struct difference *difference);

// ---- quantize_report.c ----

void print_quantizing(const struct quantizing *quantizing);
void print_quantizing_json(const struct quantizing *quantizing);

#endif
