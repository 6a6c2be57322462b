// Small seeded planning problems, and the rules for them written out naively: the oracle for the
// planner's solvers and for its checker.
#ifndef TARSIA_TESTS_PLAN_SAMPLE_H
#define TARSIA_TESTS_PLAN_SAMPLE_H

#include "support/random.h"
#include "tarsia/plan.h"

enum {
    SAMPLE_MOST_BUFFERS = 48,
    SAMPLE_MOST_NODES = 24,
    SAMPLE_MOST_LINKS = 3, // consumers of a buffer, or members of a list
};

enum sample_feature {
    WITH_ALIGNMENTS = 1 << 0,
    WITH_PINS = 1 << 1,
    WITH_GAPS = 1 << 2, // or, with streams, kinds of buffer
    WITH_UNIONS = 1 << 3,
    WITH_LISTS = 1 << 4,
    WITH_OVERLAPS = 1 << 5,
    WITH_STREAMS = 1 << 6,
    FEATURE_COMBINATIONS = 1 << 7,
};

// It points into itself. Its constraints may contradict each other.
struct sample {
    tarsia_plan_problem problem;
    tarsia_plan_buffer buffers[SAMPLE_MOST_BUFFERS];
    tarsia_plan_gap gaps[SAMPLE_MOST_BUFFERS];
    size_t consumers[SAMPLE_MOST_BUFFERS][SAMPLE_MOST_LINKS];
    tarsia_plan_node nodes[SAMPLE_MOST_NODES];
    size_t predecessors[SAMPLE_MOST_NODES];
    bool precedes[SAMPLE_MOST_NODES][SAMPLE_MOST_NODES]; // by any path
    size_t united[2];
    tarsia_plan_list union_list;
    size_t listed[SAMPLE_MOST_LINKS];
    tarsia_plan_contiguous contiguous;
    tarsia_plan_overlap overlaps[SAMPLE_MOST_BUFFERS];
};

void sample_make(struct sample *sample, struct random *random, size_t buffer_count,
                 unsigned features);

// Rounded up to the problem's alignment.
int64_t sample_bytes(const struct sample *sample, size_t buffer);

bool sample_allows_plan(const struct sample *sample, const uint64_t *offsets, uint64_t arena_bytes);

// Tries every offset for every buffer.
bool sample_fits(const struct sample *sample, uint64_t arena_bytes);

#endif
