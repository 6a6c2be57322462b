// Seeded chance that is the same on every machine, and hashes.
#ifndef TARSIA_CLI_CHANCE_H
#define TARSIA_CLI_CHANCE_H

#include <stddef.h>
#include <stdint.h>

// A hash of both, which also serves to derive one seed from another.
uint64_t mix(uint64_t seed, uint64_t value);

uint64_t mix_bytes(uint64_t seed, const void *bytes, size_t count);

// From 0 to `limit` - 1.
size_t draw(uint64_t seed, uint64_t draw_number, size_t limit);

void shuffle(size_t *numbers, size_t count, uint64_t seed);

#endif
