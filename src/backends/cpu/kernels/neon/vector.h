// The vector header for 64-bit Arm's NEON. generic/vector.h states the contract.
#ifndef TARSIA_KERNELS_VECTOR_H
#define TARSIA_KERNELS_VECTOR_H

#include <arm_neon.h>
#include <stdint.h>

#include "backends/cpu/kernels/common/short_bytes.h"
#include "base/compiler.h"

// It has floats_multiply_add_lane, so one load serves a row of a matrix product for four steps.
#define MULTIPLIES_BY_LANE
// It has ints_store_joined_bytes, which takes a third of the instructions of separate stores.
#define JOINS_BYTES
// Many of its cores run in order, and so cannot overlap work from both sides of a branch.
#define MAY_RUN_IN_ORDER

enum {
    LANES = 4,
    TILE_VECTORS = 4,
#if defined(TILES_PAIR_ROWS)
    // Of 32 registers, 3 or 4 hold a pair of rows each, and the rest weights.
    TILE_ACCUMULATORS = 24,
#else
    // Of 32 registers, 4 hold weights, and the rest the inputs of one row each.
    TILE_ACCUMULATORS = 20,
#endif
};

typedef float32x4_t floats;
typedef uint32x4_t ints;

static ALWAYS_INLINE floats floats_splat(float value) {
    return vdupq_n_f32(value);
}

static ALWAYS_INLINE floats floats_load(const void *source) {
    return vreinterpretq_f32_u8(vld1q_u8(source));
}

static ALWAYS_INLINE floats floats_load_part(const void *source, size_t count) {
    const float *values = source;
    floats result = vsetq_lane_f32(values[0], floats_splat(0), 0);
    result = count > 1 ? vsetq_lane_f32(values[1], result, 1) : result;
    result = count > 2 ? vsetq_lane_f32(values[2], result, 2) : result;
    return count > 3 ? vsetq_lane_f32(values[3], result, 3) : result;
}

static ALWAYS_INLINE void floats_store(void *destination, floats value) {
    vst1q_f32(destination, value);
}

static ALWAYS_INLINE void floats_store_part(void *destination, floats value, size_t count) {
    float *values = destination;
    vst1q_lane_f32(values, value, 0);
    if (count > 1) {
        vst1q_lane_f32(values + 1, value, 1);
    }
    if (count > 2) {
        vst1q_lane_f32(values + 2, value, 2);
    }
    if (count > 3) {
        vst1q_lane_f32(values + 3, value, 3);
    }
}

static ALWAYS_INLINE floats floats_add(floats first, floats second) {
    return vaddq_f32(first, second);
}

static ALWAYS_INLINE floats floats_subtract(floats first, floats second) {
    return vsubq_f32(first, second);
}

static ALWAYS_INLINE floats floats_multiply(floats first, floats second) {
    return vmulq_f32(first, second);
}

static ALWAYS_INLINE floats floats_square_root(floats value) {
    return vsqrtq_f32(value);
}

static ALWAYS_INLINE floats floats_divide(floats first, floats second) {
    return vdivq_f32(first, second);
}

static ALWAYS_INLINE floats floats_multiply_add(floats sum, floats first, floats second) {
    return vfmaq_f32(sum, first, second);
}

// For floats_multiply_add_lane. Told where they came from, GCC would load each lane by itself.
static ALWAYS_INLINE floats floats_load_lanes(const float *source) {
    floats lanes = vld1q_f32(source);
    __asm__("" : "+w"(lanes));
    return lanes;
}

static ALWAYS_INLINE floats floats_multiply_add_lane(floats sum, floats first, floats second,
                                                     size_t lane) {
    return vfmaq_n_f32(sum, first, second[lane]);
}

static ALWAYS_INLINE floats floats_select_less(floats first, floats second, floats if_less,
                                               floats otherwise) {
    return vbslq_f32(vcltq_f32(first, second), if_less, otherwise);
}

static ALWAYS_INLINE floats floats_at_least(floats value, floats bound) {
    return vmaxq_f32(value, bound);
}

static ALWAYS_INLINE floats floats_at_most(floats value, floats bound) {
    return vminq_f32(value, bound);
}

static ALWAYS_INLINE floats floats_keep_largest(floats largest, floats value) {
    return floats_select_less(largest, value, value, largest);
}

static ALWAYS_INLINE void floats_transpose(floats square[LANES]) {
    const floats low_even = vzip1q_f32(square[0], square[2]);
    const floats high_even = vzip2q_f32(square[0], square[2]);
    const floats low_odd = vzip1q_f32(square[1], square[3]);
    const floats high_odd = vzip2q_f32(square[1], square[3]);
    square[0] = vzip1q_f32(low_even, low_odd);
    square[1] = vzip2q_f32(low_even, low_odd);
    square[2] = vzip1q_f32(high_even, high_odd);
    square[3] = vzip2q_f32(high_even, high_odd);
}

static ALWAYS_INLINE ints floats_as_bits(floats value) {
    return vreinterpretq_u32_f32(value);
}

static ALWAYS_INLINE floats floats_from_bits(ints bits) {
    return vreinterpretq_f32_u32(bits);
}

static ALWAYS_INLINE floats floats_from_ints(ints value) {
    return vcvtq_f32_s32(vreinterpretq_s32_u32(value));
}

static ALWAYS_INLINE ints ints_splat(int32_t value) {
    return vdupq_n_u32((uint32_t)value);
}

static ALWAYS_INLINE ints ints_add(ints first, ints second) {
    return vaddq_u32(first, second);
}

static ALWAYS_INLINE ints ints_clamp(ints value, ints lowest, ints highest) {
    const int32x4_t raised = vmaxq_s32(vreinterpretq_s32_u32(value), vreinterpretq_s32_u32(lowest));
    return vreinterpretq_u32_s32(vminq_s32(raised, vreinterpretq_s32_u32(highest)));
}

static ALWAYS_INLINE ints ints_and(ints first, ints second) {
    return vandq_u32(first, second);
}

static ALWAYS_INLINE ints ints_xor(ints first, ints second) {
    return veorq_u32(first, second);
}

static ALWAYS_INLINE ints ints_shift_to_exponent(ints value) {
    return vshlq_n_u32(value, 23);
}

static ALWAYS_INLINE ints ints_shift_from_exponent(ints value) {
    return vshrq_n_u32(value, 23);
}

static ALWAYS_INLINE uint32_t ints_sum(ints value) {
    return vaddvq_u32(value);
}

// From 1 to 8 bytes, and zeros.
static ALWAYS_INLINE uint8x8_t load_byte_vector(const void *source, size_t count) {
    return count == sizeof(uint8x8_t) ? vld1_u8(source)
                                      : vcreate_u8(load_short_bytes(source, count));
}

static ALWAYS_INLINE ints ints_load_bytes_part(const uint8_t *source, size_t count) {
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(load_short_bytes(source, count)))));
}

static ALWAYS_INLINE ints ints_load_bytes(const uint8_t *source) {
    return ints_load_bytes_part(source, LANES);
}

static ALWAYS_INLINE uint16x8_t low_halves(ints first, ints second) {
    return vuzp1q_u16(vreinterpretq_u16_u32(first), vreinterpretq_u16_u32(second));
}

static ALWAYS_INLINE uint64_t low_bytes(ints first, ints second) {
    return vget_lane_u64(vreinterpret_u64_u8(vmovn_u16(low_halves(first, second))), 0);
}

static ALWAYS_INLINE void ints_store_bytes_part(uint8_t *destination, ints value, size_t count) {
    store_short_bytes(destination, low_bytes(value, value), count);
}

static ALWAYS_INLINE void ints_store_bytes(uint8_t *destination, ints value) {
    ints_store_bytes_part(destination, value, LANES);
}

// As ints_store_bytes, for 1 to 4 vectors whose bytes are adjacent.
static ALWAYS_INLINE void ints_store_joined_bytes(uint8_t *destination, const ints *values,
                                                  size_t count) {
    if (count == 4) {
        vst1q_u8(destination, vuzp1q_u8(vreinterpretq_u8_u16(low_halves(values[0], values[1])),
                                        vreinterpretq_u8_u16(low_halves(values[2], values[3]))));
    } else if (count >= 2) {
        vst1_u8(destination, vmovn_u16(low_halves(values[0], values[1])));
    }
    if (count % 2 != 0) {
        ints_store_bytes(destination + (count - 1) * LANES, values[count - 1]);
    }
}

#endif
