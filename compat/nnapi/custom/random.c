// RANDOM_MULTINOMIAL and STATELESS_RANDOM_UNIFORM_EX. Both draw from Philox 4x32-10, seeded and
// read as in TensorFlow, so that a seed gives the numbers that it gives there.
#include <math.h>

#include "custom/operators.h"

enum {
    BLOCK_WORDS = 4,
    ROUNDS = 10,
    SEED_COUNT = 2,
    WORD_BITS = 32,
    FLOAT_FRACTION_BITS = 23,
    DOUBLE_FRACTION_BITS = 52,
};

struct block {
    uint32_t words[BLOCK_WORDS];
};

struct generator {
    uint32_t key[2];
    uint32_t stream[2]; // the upper half of the counter
    uint64_t drawn;     // words
    struct block block;
};

static struct block scramble(struct block block, uint32_t low_key, uint32_t high_key) {
    for (int pass = 0; pass < ROUNDS; pass++) {
        const uint64_t first = UINT64_C(0xD2511F53) * block.words[0];
        const uint64_t second = UINT64_C(0xCD9E8D57) * block.words[2];
        block = (struct block){{
            (uint32_t)(second >> WORD_BITS) ^ block.words[1] ^ low_key,
            (uint32_t)second,
            (uint32_t)(first >> WORD_BITS) ^ block.words[3] ^ high_key,
            (uint32_t)first,
        }};
        low_key += UINT32_C(0x9E3779B9);
        high_key += UINT32_C(0xBB67AE85);
    }
    return block;
}

static uint32_t draw_word(struct generator *generator) {
    if (generator->drawn % BLOCK_WORDS == 0) {
        const uint64_t number = generator->drawn / BLOCK_WORDS;
        const struct block counter = {{(uint32_t)number, (uint32_t)(number >> WORD_BITS),
                                       generator->stream[0], generator->stream[1]}};
        generator->block = scramble(counter, generator->key[0], generator->key[1]);
    }
    return generator->block.words[generator->drawn++ % BLOCK_WORDS];
}

// From 0 to just under 1.
static double fraction_of(uint64_t bits, int count) {
    return ldexp((double)(bits & ((UINT64_C(1) << count) - 1)), -count);
}

// ---- RANDOM_MULTINOMIAL ----

enum {
    LOGITS,
    SAMPLE_COUNT,
    MULTINOMIAL_SEEDS,
    MULTINOMIAL_INPUTS,
};

static tarsia_status infer_multinomial(const tarsia_custom_call *call, tarsia_shape *shapes,
                                       tarsia_error *error) {
    TRY_STATUS(expect_shape(call, LOGITS, (tarsia_shape){2, {ANY_SIZE, ANY_SIZE}}, error));
    TRY_STATUS(expect_shape(call, MULTINOMIAL_SEEDS, (tarsia_shape){1, {SEED_COUNT}}, error));
    shapes[0] = (tarsia_shape){2, {dimension(call, LOGITS, 0), integer_at(call, SAMPLE_COUNT)}};
    return expect(dimension(call, LOGITS, 1) > 0 && integer_at(call, SAMPLE_COUNT) >= 0,
                  "a class, and no negative count of samples", error);
}

static size_t multinomial_scratch(const tarsia_custom_call *call) {
    return scratch_for((uint64_t)dimension(call, LOGITS, 1), sizeof(double));
}

// A logit that is not finite has no weight.
static void accumulate_weights(const float *logits, size_t classes, double *totals) {
    double largest = -INFINITY;
    for (size_t index = 0; index < classes; index++) {
        largest = isfinite(logits[index]) ? fmax(largest, logits[index]) : largest;
    }
    double total = 0;
    for (size_t index = 0; index < classes; index++) {
        total += isfinite(logits[index]) ? exp(logits[index] - largest) : 0;
        totals[index] = total;
    }
}

static int32_t draw_class(struct generator *generator, const double *totals, size_t classes) {
    const uint64_t high = draw_word(generator);
    const uint64_t bits = high << WORD_BITS | draw_word(generator);
    const double target = fraction_of(bits, DOUBLE_FRACTION_BITS) * totals[classes - 1];
    size_t first = 0;
    size_t last = classes - 1;
    while (first < last) {
        const size_t middle = first + (last - first) / 2;
        if (totals[middle] > target) {
            last = middle;
        } else {
            first = middle + 1;
        }
    }
    return (int32_t)first;
}

// Each seed counts as a signed number of 64 bits.
static tarsia_status run_multinomial(const tarsia_custom_call *call, tarsia_error *error) {
    (void)error;
    const int32_t *seeds = input_data(call, MULTINOMIAL_SEEDS);
    struct generator generator = {
        .key = {(uint32_t)seeds[0], seeds[0] < 0 ? UINT32_MAX : 0},
        .stream = {(uint32_t)seeds[1], seeds[1] < 0 ? UINT32_MAX : 0},
    };
    const size_t classes = (size_t)dimension(call, LOGITS, 1);
    const float *logits = input_data(call, LOGITS);
    int32_t *output = output_data(call, 0);
    for (size_t batch = 0; batch < (size_t)dimension(call, LOGITS, 0); batch++) {
        accumulate_weights(logits + batch * classes, classes, call->scratch);
        for (int32_t sample = 0; sample < integer_at(call, SAMPLE_COUNT); sample++) {
            *output++ = draw_class(&generator, call->scratch, classes);
        }
    }
    return TARSIA_OK;
}

const tarsia_custom_operator multinomial_operator = {
    .name = "multinomial",
    .min_inputs = MULTINOMIAL_INPUTS,
    .max_inputs = MULTINOMIAL_INPUTS,
    .output_count = 1,
    .static_inputs = 1U << SAMPLE_COUNT,
    .is_pure = true,
    .infer = infer_multinomial,
    .scratch_bytes = multinomial_scratch,
    .run = run_multinomial,
};

// ---- STATELESS_RANDOM_UNIFORM_EX ----

enum {
    SHAPE,
    UNIFORM_SEEDS,
    UNIFORM_INPUTS,
};

static tarsia_status infer_uniform(const tarsia_custom_call *call, tarsia_shape *shapes,
                                   tarsia_error *error) {
    TRY_STATUS(expect_shape(call, SHAPE, (tarsia_shape){1, {ANY_SIZE}}, error));
    TRY_STATUS(expect_shape(call, UNIFORM_SEEDS, (tarsia_shape){1, {SEED_COUNT}}, error));
    TRY_STATUS(expect(dimension(call, SHAPE, 0) <= TARSIA_MAX_RANK, "at most 8 dimensions", error));
    shapes[0].rank = dimension(call, SHAPE, 0);
    for (int32_t axis = 0; axis < shapes[0].rank; axis++) {
        shapes[0].dimensions[axis] = ((const int32_t *)input_data(call, SHAPE))[axis];
    }
    return TARSIA_OK;
}

// The seeds are first mixed under a fixed key.
static tarsia_status run_uniform(const tarsia_custom_call *call, tarsia_error *error) {
    (void)error;
    const int32_t *seeds = input_data(call, UNIFORM_SEEDS);
    const struct block counter = {{(uint32_t)seeds[0], 0, (uint32_t)seeds[1], 0}};
    const struct block mixed = scramble(counter, UINT32_C(0x3EC8F720), UINT32_C(0x02461E29));
    struct generator generator = {
        .key = {mixed.words[0], mixed.words[1]},
        .stream = {mixed.words[2], mixed.words[3]},
    };
    const tarsia_operand output = tarsia_custom_output(call, 0);
    const size_t count = tarsia_shape_elements(&output.tensor->shape);
    for (size_t index = 0; index < count; index++) {
        ((float *)output.data)[index] =
            (float)fraction_of(draw_word(&generator), FLOAT_FRACTION_BITS);
    }
    return TARSIA_OK;
}

const tarsia_custom_operator random_uniform_operator = {
    .name = "random_uniform",
    .min_inputs = UNIFORM_INPUTS,
    .max_inputs = UNIFORM_INPUTS,
    .output_count = 1,
    .static_inputs = 1U << SHAPE,
    .is_pure = true,
    .infer = infer_uniform,
    .run = run_uniform,
};
