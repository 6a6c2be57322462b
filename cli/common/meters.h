// Measures time and memory, and sums up the measurements.
#ifndef TARSIA_CLI_METERS_H
#define TARSIA_CLI_METERS_H

#include <stddef.h>
#include <stdint.h>

// On a clock that never goes back.
double now_ms(void);

size_t peak_resident_bytes(void);

// Billions of multiply-accumulates a second.
double gmacs_per_second(uint64_t macs, double milliseconds);

// Sorts the values and interpolates, as NumPy does. There is at least one.
double percentile(double *values, size_t count, double fraction);

#endif
