// Sums and extremes, and the normalisations that are made of them.
#include "backends/cpu/kernels/common/functions.h"

enum {
    // Floats are summed in stretches of this many terms, so that rounding errors grow slowly.
    STRETCH = 256,
};

struct reducer {
    enum reducing_function function;
    struct decoder decoder;
    floats factor;
};

static ALWAYS_INLINE floats start_of(const struct reducer *reducer) {
    return floats_splat(reducer->function == REDUCING_SUM ? 0 : -INFINITY);
}

static ALWAYS_INLINE floats combine(const struct reducer *reducer, floats first, floats second) {
    return reducer->function == REDUCING_SUM ? floats_add(first, second)
                                             : floats_keep_largest(first, second);
}

static ALWAYS_INLINE floats load_term(const struct reducer *reducer, const unsigned char *source,
                                      struct lanes lanes) {
    const floats value = load_elements(&reducer->decoder, source, lanes);
    return reducer->function == REDUCING_SUM ? value : floats_multiply(value, reducer->factor);
}

// Vectors that lie `stride` apart, reduced lane by lane in two chains.
static ALWAYS_INLINE floats reduce_vectors(const struct reducer *reducer,
                                           const unsigned char *source, size_t stride, size_t count,
                                           struct lanes lanes) {
    floats total = start_of(reducer);
    for (size_t first = 0; first < count; first += STRETCH) {
        const size_t end = min_size(count, first + STRETCH);
        floats even = start_of(reducer);
        floats odd = even;
        size_t term = first;
        for (; term + 1 < end; term += 2) {
            even = combine(reducer, even, load_term(reducer, source + term * stride, lanes));
            odd = combine(reducer, odd, load_term(reducer, source + (term + 1) * stride, lanes));
        }
        if (term < end) {
            even = combine(reducer, even, load_term(reducer, source + term * stride, lanes));
        }
        total = combine(reducer, total, combine(reducer, even, odd));
    }
    return total;
}

static ALWAYS_INLINE float combine_scalars(enum reducing_function function, float first,
                                           float second) {
    if (function == REDUCING_SUM) {
        return first + second;
    }
    return second > first ? second : first;
}

// No lane is NaN in an extreme.
static ALWAYS_INLINE float reduce_lanes(enum reducing_function function, floats value) {
    float lanes[LANES];
    floats_store(lanes, value);
    UNROLL
    for (size_t half = LANES / 2; half > 0; half /= 2) {
        for (size_t lane = 0; lane < half; lane++) {
            lanes[lane] = combine_scalars(function, lanes[lane], lanes[lane + half]);
        }
    }
    return lanes[0];
}

static ALWAYS_INLINE floats keep_lanes(floats value, size_t count, floats otherwise) {
    static const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    _Static_assert(LANES <= COUNT_OF(numbers), "every lane has a number");
    return floats_select_less(floats_load(numbers), floats_splat((float)count), value, otherwise);
}

// Adjacent terms.
static ALWAYS_INLINE float reduce_row(const struct reducer *reducer, const unsigned char *source,
                                      size_t count) {
    const size_t step = LANES * element_bytes(reducer->decoder.kind);
    floats total = reduce_vectors(reducer, source, step, count / LANES, all_lanes());
    if (count % LANES != 0) {
        const floats rest =
            load_term(reducer, source + count / LANES * step, some_lanes(count % LANES));
        total = combine(reducer, total, keep_lanes(rest, count % LANES, start_of(reducer)));
    }
    return reduce_lanes(reducer->function, total);
}

// For a few floats, the vector's lanes would cost more than the terms.
static ALWAYS_INLINE float reduce_short_row(enum reducing_function function, const float *terms,
                                            size_t count, float factor) {
    float total = function == REDUCING_SUM ? 0 : -INFINITY;
    for (size_t index = 0; index < count; index++) {
        total = combine_scalars(function, total,
                                function == REDUCING_SUM ? terms[index] : terms[index] * factor);
    }
    return total;
}

static ALWAYS_INLINE floats reduce_rows(const struct reducer *reducer,
                                        const struct reduction_block *block, size_t first,
                                        size_t count) {
    const size_t longest_short_row = 4;
    const bool is_short =
        reducer->decoder.kind == ELEMENTS_FLOAT && block->term_count <= longest_short_row;
    float results[LANES] = {0};
    for (size_t lane = 0; lane < count; lane++) {
        const void *source = block->input + (first + lane) * block->term_count * block->term_stride;
        results[lane] =
            is_short ? reduce_short_row(reducer->function, source, block->term_count, block->factor)
                     : reduce_row(reducer, source, block->term_count);
    }
    return floats_load(results);
}

static ALWAYS_INLINE void reduce(const struct reduction_block *shared_block,
                                 enum reducing_function function, enum element_kind kind) {
    // A copy that no store can alias, so its members stay in registers.
    const struct reduction_block block = *shared_block;
    const struct reducer reducer = {function, decoder_of(kind, block.input_coding),
                                    floats_splat(block.factor)};
    const struct encoder encoder = encoder_of(kind, &block.output_coding);
    for (size_t first = 0; first < block.result_count; first += LANES) {
        const size_t count = min_size(block.result_count - first, LANES);
        const size_t offset = first * element_bytes(kind);
        floats results;
        if (block.term_stride == element_bytes(kind)) {
            results = reduce_rows(&reducer, &block, first, count);
        } else if (count == LANES) {
            results = reduce_vectors(&reducer, block.input + offset, block.term_stride,
                                     block.term_count, all_lanes());
        } else {
            results = reduce_vectors(&reducer, block.input + offset, block.term_stride,
                                     block.term_count, some_lanes(count));
        }
        store_elements(&encoder, block.output + offset, floats_multiply(results, reducer.factor),
                       some_lanes(count));
    }
}

static void sum_floats(const struct reduction_block *block) {
    reduce(block, REDUCING_SUM, ELEMENTS_FLOAT);
}

static void sum_bytes(const struct reduction_block *block) {
    reduce(block, REDUCING_SUM, ELEMENTS_BYTE);
}

static void extreme_floats(const struct reduction_block *block) {
    reduce(block, REDUCING_EXTREME, ELEMENTS_FLOAT);
}

static void extreme_bytes(const struct reduction_block *block) {
    reduce(block, REDUCING_EXTREME, ELEMENTS_BYTE);
}

// ---- softmax ----

// Returns the terms, and stores them or their logarithms.
static ALWAYS_INLINE floats store_terms(const struct softmax_row *row, size_t first, floats peak,
                                        struct lanes lanes) {
    const floats argument = floats_multiply(
        floats_subtract(load_floats(row->input + first, lanes), peak), floats_splat(row->beta));
    const floats terms = exp_of_negative(argument);
    store_floats(row->output + first, row->is_logarithm ? argument : terms, lanes);
    return lanes.is_whole ? terms : keep_lanes(terms, lanes.count, floats_splat(0));
}

static ALWAYS_INLINE void normalize(float *values, floats factor, floats offset,
                                    struct lanes lanes) {
    store_floats(values, floats_multiply_add(offset, load_floats(values, lanes), factor), lanes);
}

// The logarithm of the terms' sum, while the output holds theirs. Near 1 the sum has rounded away
// most of what the terms other than the peak's add, so those are summed again alone.
static float logarithm_of_sum(const struct softmax_row *row, float sum) {
    const float nearly_one = 1.01F;
    if (!(sum < nearly_one)) {
        return logf(sum);
    }
    const floats zero = floats_splat(0);
    floats others = zero;
    for (size_t first = 0; first < row->count; first += LANES) {
        const size_t count = min_size(row->count - first, LANES);
        const floats argument = load_floats(row->output + first, some_lanes(count));
        const floats terms = select_negative(argument, exp_of_negative(argument), zero);
        others = floats_add(others, keep_lanes(terms, count, zero));
    }
    return log1pf(reduce_lanes(REDUCING_SUM, others));
}

static void softmax(const struct softmax_row *shared_row) {
    const struct softmax_row row = *shared_row;
    const size_t whole = row.count - row.count % LANES;
    const struct lanes rest = some_lanes(row.count % LANES);
    const struct reducer largest = {
        REDUCING_EXTREME, decoder_of(ELEMENTS_FLOAT, (struct input_coding){0}), floats_splat(1)};
    const floats peak =
        floats_splat(reduce_row(&largest, (const unsigned char *)row.input, row.count));
    floats sums = rest.count > 0 ? store_terms(&row, whole, peak, rest) : floats_splat(0);
    for (size_t start = 0; start < whole; start += (size_t)STRETCH * LANES) {
        floats part = floats_splat(0);
        for (size_t first = start; first < min_size(whole, start + (size_t)STRETCH * LANES);
             first += LANES) {
            part = floats_add(part, store_terms(&row, first, peak, all_lanes()));
        }
        sums = floats_add(sums, part);
    }
    const float sum = reduce_lanes(REDUCING_SUM, sums);
    const floats factor = floats_splat(row.is_logarithm ? 1 : 1 / sum);
    const floats offset = floats_splat(row.is_logarithm ? -logarithm_of_sum(&row, sum) : 0);
    for (size_t first = 0; first < whole; first += LANES) {
        normalize(row.output + first, factor, offset, all_lanes());
    }
    if (rest.count > 0) {
        normalize(row.output + whole, factor, offset, rest);
    }
}

// ---- 8-bit softmax, whose terms are summed as integers, so that their order does not matter ----

struct byte_terms {
    struct decoder decoder; // gives steps from the largest value
    floats doublings;
};

// The largest is 2^19. Taylor's series of 2^x, for x within 1/2 of zero, is good to 1/50 of a step.
static ALWAYS_INLINE floats byte_term(const struct byte_terms *terms, const uint8_t *source,
                                      struct lanes lanes) {
    static const float coefficients[] = {0.00961812911F, 0.0555041087F, 0.240226507F, 0.693147181F,
                                         1};
    const floats negligible = floats_splat(-40);
    const floats bias = floats_splat(ROUNDING_BIAS + 127 + 19);
    const floats steps = load_elements(&terms->decoder, source, lanes);
    const floats exponent = floats_at_least(floats_multiply(steps, terms->doublings), negligible);
    const floats biased = floats_add(exponent, bias);
    const floats rest = floats_subtract(exponent, floats_subtract(biased, bias));
    floats series = floats_splat(coefficients[0]);
    UNROLL
    for (size_t index = 1; index < COUNT_OF(coefficients); index++) {
        series = floats_add(floats_multiply(series, rest), floats_splat(coefficients[index]));
    }
    return floats_multiply(series,
                           floats_from_bits(ints_shift_to_exponent(floats_as_bits(biased))));
}

static ALWAYS_INLINE ints rounded_term(floats term) {
    return ints_xor(floats_as_bits(floats_add(term, floats_splat(TWO_TO_THE_23))),
                    ints_splat(TWO_TO_THE_23_BITS));
}

static void byte_softmax(const struct byte_softmax_row *shared_row) {
    const struct byte_softmax_row row = *shared_row;
    const size_t whole = row.count - row.count % LANES;
    const struct lanes rest = some_lanes(row.count % LANES);
    uint8_t peak = 0;
    for (size_t index = 0; index < row.count; index++) {
        const uint8_t value = (uint8_t)(row.input[index] ^ row.flip);
        peak = value > peak ? value : peak;
    }
    const struct byte_terms terms = {
        decoder_of(ELEMENTS_BYTE, (struct input_coding){row.flip, peak}),
        floats_splat(row.doublings)};
    floats last = floats_splat(0);
    if (rest.count > 0) {
        last = keep_lanes(byte_term(&terms, row.input + whole, rest), rest.count, last);
    }
    ints sums = rounded_term(last);
    for (size_t first = 0; first < whole; first += LANES) {
        sums = ints_add(sums, rounded_term(byte_term(&terms, row.input + first, all_lanes())));
    }
    const floats factor = floats_splat((UINT8_MAX + 1) / (float)ints_sum(sums));
    const struct encoder encoder =
        encoder_of(ELEMENTS_BYTE, &(struct output_coding){0, UINT8_MAX, -row.flip});
    for (size_t first = 0; first < whole; first += LANES) {
        const floats term = byte_term(&terms, row.input + first, all_lanes());
        store_elements(&encoder, row.output + first, floats_multiply(term, factor), all_lanes());
    }
    if (rest.count > 0) {
        store_elements(&encoder, row.output + whole, floats_multiply(last, factor), rest);
    }
}

// ---- layer_norm ----

static ALWAYS_INLINE floats add_squares(floats sums, const float *source, floats mean,
                                        struct lanes lanes) {
    floats centered = floats_subtract(load_floats(source, lanes), mean);
    centered = lanes.is_whole ? centered : keep_lanes(centered, lanes.count, floats_splat(0));
    return floats_multiply_add(sums, centered, centered);
}

static ALWAYS_INLINE void store_normalized(const struct norm_row *row, size_t first, floats mean,
                                           floats factor, struct lanes lanes) {
    const floats centered = floats_subtract(load_floats(row->input + first, lanes), mean);
    if (row->scales != NULL) {
        factor = floats_multiply(factor, load_floats(row->scales + first, lanes));
    }
    const floats shifts =
        row->shifts != NULL ? load_floats(row->shifts + first, lanes) : floats_splat(0);
    store_floats(row->output + first, floats_multiply_add(shifts, centered, factor), lanes);
}

static void layer_norm(const struct norm_row *shared_row) {
    const struct norm_row row = *shared_row;
    const size_t whole = row.count - row.count % LANES;
    const struct lanes rest = some_lanes(row.count % LANES);
    const struct reducer sum = {REDUCING_SUM, decoder_of(ELEMENTS_FLOAT, (struct input_coding){0}),
                                floats_splat(1)};
    const floats mean =
        floats_splat(row.centers ? reduce_row(&sum, (const unsigned char *)row.input, row.count) /
                                       (float)row.count
                                 : 0);
    floats squares = rest.count > 0 ? add_squares(floats_splat(0), row.input + whole, mean, rest)
                                    : floats_splat(0);
    for (size_t start = 0; start < whole; start += (size_t)STRETCH * LANES) {
        floats part = floats_splat(0);
        for (size_t first = start; first < min_size(whole, start + (size_t)STRETCH * LANES);
             first += LANES) {
            part = add_squares(part, row.input + first, mean, all_lanes());
        }
        squares = floats_add(squares, part);
    }
    const floats variance =
        floats_splat(reduce_lanes(REDUCING_SUM, squares) / (float)row.count + row.epsilon);
    const floats factor = floats_divide(floats_splat(1), floats_square_root(variance));
    for (size_t first = 0; first < whole; first += LANES) {
        store_normalized(&row, first, mean, factor, all_lanes());
    }
    if (rest.count > 0) {
        store_normalized(&row, whole, mean, factor, rest);
    }
}

const struct reducing ISA_SYMBOL(reducing) = {
    .reduce[REDUCING_SUM] = {sum_floats, sum_bytes},
    .reduce[REDUCING_EXTREME] = {extreme_floats, extreme_bytes},
    .softmax = softmax,
    .layer_norm = layer_norm,
    .byte_softmax = byte_softmax,
};
