// Arithmetic on offsets and times, which are 64 bits wide on every platform.
#ifndef TARSIA_PLAN_NUMBERS_H
#define TARSIA_PLAN_NUMBERS_H

#include <stdbool.h>

#include "base/arithmetic.h"

// From 0 up to the modulus, also for a negative value.
static inline int64_t remainder_of(int64_t value, int64_t modulus) {
    const bool is_power_of_two = (modulus & (modulus - 1)) == 0;
    return is_power_of_two ? value & (modulus - 1) : (value % modulus + modulus) % modulus;
}

static inline int64_t round_up_to(int64_t value, int64_t multiple) {
    return value + remainder_of(-value, multiple);
}

// Of two numbers that are not negative.
static inline int64_t common_factor(int64_t first, int64_t second) {
    while (second != 0) {
        const int64_t rest = first % second;
        first = second;
        second = rest;
    }
    return first;
}

#endif
