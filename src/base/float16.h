// IEEE 754 half precision, as a storage format.
#ifndef TARSIA_BASE_FLOAT16_H
#define TARSIA_BASE_FLOAT16_H

#include <stdint.h>
#include <string.h>

// Exact for every value. Subnormal halves take the integer path, so no subnormal float is touched.
// There is no branch, so that loops of it become vectors.
static inline float float16_to_float(uint16_t half) {
    const uint32_t exponent = (half >> 10) & 0x1FU;
    const uint32_t fraction = half & 0x3FFU;
    const uint32_t exponent_rebias = 127 - 15;
    const float small = (float)(int32_t)fraction * 0x1p-24F;
    uint32_t bits = 0;
    memcpy(&bits, &small, sizeof(bits));
    const uint32_t is_small = 0 - (uint32_t)(exponent == 0);
    const uint32_t normal =
        (exponent == 0x1F ? 0xFFU : exponent + exponent_rebias) << 23 | fraction << 13;
    bits = (bits & is_small) | (normal & ~is_small) | (uint32_t)(half & 0x8000U) << 16;
    float value = 0;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

#endif
