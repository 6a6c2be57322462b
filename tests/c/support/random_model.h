// Seeded networks with branches, strides, dilation, odd sizes, batches and several outputs. The
// seed also decides between float32, int8 and uint8.
#ifndef TARSIA_TESTS_RANDOM_MODEL_H
#define TARSIA_TESTS_RANDOM_MODEL_H

#include "tarsia/tarsia.h"

// `allocator` may be NULL.
tarsia_model *random_model(uint64_t seed, const tarsia_allocator *allocator);

// One with more rows and more layers, for which depth-first fusion pays.
tarsia_model *random_tall_model(uint64_t seed, const tarsia_allocator *allocator);

// One with many small branches, which part and meet again in any way.
tarsia_model *random_branching_model(uint64_t seed, const tarsia_allocator *allocator);

// `usual`, or one in $TARSIA_TEST_THINNING of them, for a slow emulator.
uint64_t thinned_count(uint64_t usual);

// How many seeds a property test tries: that count, unless $TARSIA_TEST_SEEDS says otherwise.
uint64_t seed_count(uint64_t usual);

// For a test that must meet some rare case: it goes beyond a lowered count until it has.
bool tries_seed(uint64_t seed, uint64_t usual, bool has_met_enough);

#endif
