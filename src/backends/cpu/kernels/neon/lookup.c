// A 256-entry table in sixteen registers, as four look-ups of 64 entries.
#include <arm_neon.h>

#include "backends/cpu/microkernels.h"
#include "base/compiler.h"

enum {
    QUARTERS = 4,
    QUARTER_ENTRIES = sizeof(uint8x16x4_t),
};

// An index beyond a quarter leaves its byte of the result as it is.
static ALWAYS_INLINE uint8x16_t translate_vector(const uint8x16x4_t quarters[QUARTERS],
                                                 uint8x16_t bytes) {
    uint8x16_t result = vqtbl4q_u8(quarters[0], bytes);
    UNROLL
    for (size_t quarter = 1; quarter < QUARTERS; quarter++) {
        bytes = vsubq_u8(bytes, vdupq_n_u8(QUARTER_ENTRIES));
        result = vqtbx4q_u8(result, quarters[quarter], bytes);
    }
    return result;
}

static void translate(const struct element_block *shared_block,
                      const struct element_parameters *parameters) {
    // A copy that no store can alias, so its members stay in registers.
    const struct element_block block = *shared_block;
    const uint8_t *table = parameters->table;
    uint8x16x4_t quarters[QUARTERS];
    UNROLL
    for (size_t quarter = 0; quarter < QUARTERS; quarter++) {
        quarters[quarter] = vld1q_u8_x4(table + quarter * QUARTER_ENTRIES);
    }
    const size_t whole = block.channel_count - block.channel_count % sizeof(uint8x16_t);
    for (size_t pixel = 0; pixel < block.pixel_count; pixel++) {
        const uint8_t *input = block.inputs[0].data + pixel * block.inputs[0].pixel_stride;
        uint8_t *output = block.output + pixel * block.output_stride;
        for (size_t index = 0; index < whole; index += sizeof(uint8x16_t)) {
            vst1q_u8(output + index, translate_vector(quarters, vld1q_u8(input + index)));
        }
        // Not translate_bytes, as a call would take the table out of its registers.
        for (size_t index = whole; index < block.channel_count; index++) {
            output[index] = table[input[index]];
        }
    }
}

const struct lookup neon_lookup = {.translate = translate};
