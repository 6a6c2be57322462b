// arg_max and arg_min over channels, which classifiers and segmenters end in.
#include <string.h>

#include "backends/cpu/cpu.h"

enum {
    // A key is a value above its reversed position, so the largest key is the first extreme.
    POSITION_BITS = 23,
    LAST_POSITION = (1 << POSITION_BITS) - 1,
    // Float pixels are searched this many at a time.
    LANES = 4,
};

struct arg_extreme {
    uint8_t flip; // makes the extreme the largest unsigned byte
    float sign;   // the same for a float; 0 for bytes
    bool is_int64;
    int32_t depth;
    struct extent output;
};

static int32_t find_extreme(const uint8_t *bytes, int32_t depth, uint8_t flip) {
    int32_t best = 0;
    for (int32_t position = 0; position < depth; position++) {
        const int32_t key = (bytes[position] ^ flip) << POSITION_BITS | (LAST_POSITION - position);
        best = key > best ? key : best;
    }
    return LAST_POSITION - (best & LAST_POSITION);
}

#if HAS_VECTOR_TYPES

typedef float real_lanes __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t integer_lanes __attribute__((vector_size(LANES * sizeof(int32_t))));

static void search_lanes(const float *const pixels[LANES], int32_t depth, float sign,
                         int32_t results[LANES]) {
    real_lanes bests = sign * (real_lanes){pixels[0][0], pixels[1][0], pixels[2][0], pixels[3][0]};
    integer_lanes positions = {0};
    for (int32_t at = 1; at < depth; at++) {
        const real_lanes values =
            sign * (real_lanes){pixels[0][at], pixels[1][at], pixels[2][at], pixels[3][at]};
        const integer_lanes wins = values > bests;
        positions = (positions & ~wins) | (at & wins);
        bests = (real_lanes)(((integer_lanes)bests & ~wins) | ((integer_lanes)values & wins));
    }
    memcpy(results, &positions, sizeof(positions));
}

#else

static void search_lanes(const float *const pixels[LANES], int32_t depth, float sign,
                         int32_t results[LANES]) {
    for (size_t lane = 0; lane < LANES; lane++) {
        int32_t best = 0;
        for (int32_t at = 1; at < depth; at++) {
            best = sign * pixels[lane][at] > sign * pixels[lane][best] ? at : best;
        }
        results[lane] = best;
    }
}

#endif

// Searches up to LANES of `count` pixels. A NaN never wins, unless it comes first.
static void find_real_extremes(const struct arg_extreme *search, const float *values, size_t count,
                               int32_t results[LANES]) {
    const float *pixels[LANES];
    for (size_t lane = 0; lane < LANES; lane++) {
        pixels[lane] = values + min_size(lane, count - 1) * (size_t)search->depth;
    }
    search_lanes(pixels, search->depth, search->sign, results);
}

static void find_extremes(const struct arg_extreme *search, const uint8_t *bytes, void *results,
                          size_t count) {
    const size_t depth = (size_t)search->depth;
    int32_t positions[LANES] = {0};
    for (size_t index = 0; index < count; index++) {
        int32_t *position = &positions[index % LANES];
        if (search->sign == 0) {
            *position = find_extreme(bytes + index * depth, search->depth, search->flip);
        } else if (index % LANES == 0) {
            find_real_extremes(search, (const float *)bytes + index * depth, count - index,
                               positions);
        }
        if (search->is_int64) {
            ((int64_t *)results)[index] = *position;
        } else {
            ((int32_t *)results)[index] = *position;
        }
    }
}

static void run_arg_extreme(const struct kernel_call *call) {
    const struct arg_extreme *search = call->parameters;
    const struct window *window = &call->window;
    // The input, seen as an image like the output's whose elements are `depth` bytes.
    const size_t depth = (size_t)search->depth * (search->sign != 0 ? sizeof(float) : 1);
    const struct image input = dense_image(call->inputs[0].data, search->output, depth);
    const size_t result_bytes = search->is_int64 ? sizeof(int64_t) : sizeof(int32_t);
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t row = window->rows.begin; row < window->rows.end; row++) {
            const uint8_t *bytes = window_row(&input, window, batch, row, depth);
            uint8_t *results = window_row(&call->output, window, batch, row, result_bytes);
            for (size_t column = 0; column < range_size(window->columns); column++) {
                find_extremes(search, bytes + column * input.pixel_stride,
                              results + column * call->output.pixel_stride,
                              range_size(window->channels));
            }
        }
    }
}

tarsia_status prepare_arg_extreme(const struct cpu_request *request, struct kernel *kernel,
                                  tarsia_error *error) {
    const tarsia_shape *shape = &request->input->shape;
    const int64_t axis = operand_integer(&request->node->inputs[1], 0);
    if (!is_float_or_byte(request->input) || (axis != -1 && axis != shape->rank - 1) ||
        extent_of(shape).channels > LAST_POSITION) {
        return TARSIA_OK;
    }
    const uint8_t reversal = request->descriptor == &operator_arg_min ? 0xFF : 0;
    const float sign = reversal != 0 ? -1 : 1;
    const struct arg_extreme search = {
        .flip = (uint8_t)((request->input->type == TARSIA_INT8 ? 0x80 : 0) ^ reversal),
        .sign = request->input->type == TARSIA_FLOAT32 ? sign : 0,
        .is_int64 = request->output->type == TARSIA_INT64,
        .depth = extent_of(shape).channels,
        .output = extent_of(&request->output->shape),
    };
    kernel->name = request->descriptor->name;
    kernel->run_window = run_arg_extreme;
    kernel->needs_dense_input = true;
    kernel->channel_step = CACHE_LINE_CHANNELS;
    kernel->cycles = tarsia_shape_elements(shape);
    return keep_parameters(request, &search, sizeof(search), kernel, error);
}
