#include "support/random_model.h"

#include <stdlib.h>

#include "base/compiler.h"
#include "support/check.h"
#include "support/random_layers.h"

enum {
    MOST_BLOCKS = 12,
    MOST_BRANCHES = 24,
    // A block on a larger tensor would make the tests slow.
    MOST_ELEMENTS = 40 * 1000,
};

static int32_t channels_of(const struct layer_maker *maker, int32_t tensor) {
    return layer_shape(maker, tensor).dimensions[3];
}

static int32_t residual_block(struct layer_maker *maker, int32_t input) {
    return layer_arithmetic(maker, input, layer_branch(maker, input, channels_of(maker, input)));
}

static int32_t gated_activation(struct layer_maker *maker, int32_t input) {
    return layer_arithmetic(maker, input, layer_activation(maker, input));
}

static int32_t squeeze_and_excite(struct layer_maker *maker, int32_t input) {
    const int32_t mean = layer_mean(maker, input);
    return layer_arithmetic(maker, input, layer_branch(maker, mean, channels_of(maker, input)));
}

static int32_t padded_layer(struct layer_maker *maker, int32_t input) {
    static layer_function *const layers[] = {layer_convolution, layer_depthwise, layer_pool};
    const int32_t padded = layer_pad(maker, input);
    return layers[random_between(&maker->random, 0, COUNT_OF(layers) - 1)](maker, padded);
}

// A pad that feeds element-wise arithmetic: with a branch from its input, if only channels grow.
static int32_t padded_shortcut(struct layer_maker *maker, int32_t input) {
    const int32_t padded = layer_pad(maker, input);
    const tarsia_shape before = layer_shape(maker, input);
    const tarsia_shape after = layer_shape(maker, padded);
    if (before.dimensions[1] != after.dimensions[1] ||
        before.dimensions[2] != after.dimensions[2]) {
        return layer_constant_arithmetic(maker, padded);
    }
    return layer_arithmetic(maker, padded, layer_branch(maker, input, after.dimensions[3]));
}

// Two branches that change the size alike, as where a residual network halves its images.
static int32_t strided_join(struct layer_maker *maker, int32_t input) {
    const int32_t channels = random_between(&maker->random, 1, maker->most_channels);
    const int32_t shortcut = layer_halving(maker, input, channels);
    const int32_t branch = layer_halving(maker, layer_branch(maker, input, channels), channels);
    return layer_arithmetic(maker, shortcut, layer_branch(maker, branch, channels));
}

static layer_function *const blocks[] = {
    layer_convolution,   layer_convolution,   layer_convolution,
    layer_depthwise,     layer_depthwise,     layer_pool,
    layer_pad,           layer_resize,        layer_fully_connected,
    layer_reshape,       layer_activation,    layer_activation,
    layer_softmax,       layer_concatenation, layer_constant_arithmetic,
    layer_concatenation, residual_block,      layer_constant_arithmetic,
    residual_block,      gated_activation,    squeeze_and_excite,
    padded_layer,        strided_join,        padded_shortcut,
    layer_transposed,    layer_batch_matmul,  layer_slice,
    layer_mirror_pad,    layer_depth_move,    layer_transpose,
    layer_normalization, layer_attention,     layer_wide_convolutions,
};

static bool is_small(const struct layer_maker *maker, int32_t tensor) {
    const tarsia_shape shape = layer_shape(maker, tensor);
    return tarsia_shape_elements(&shape) <= MOST_ELEMENTS;
}

static tarsia_shape choose_input_shape(struct layer_maker *maker, bool is_tall) {
    // Few pixels with many channels, or the reverse.
    const bool is_deep = !is_tall && random_chance(&maker->random, 4);
    maker->most_channels = is_deep ? 150 : 24;
    tarsia_shape shape = {.rank = 4};
    shape.dimensions[0] = random_chance(&maker->random, 5) ? 2 : 1;
    shape.dimensions[1] = random_between(&maker->random, is_tall ? 30 : 1,
                                         is_deep   ? 10
                                         : is_tall ? 70
                                                   : 40);
    shape.dimensions[2] = random_between(&maker->random, 1, is_deep ? 10 : 24);
    shape.dimensions[3] = random_between(&maker->random, 1, maker->most_channels);
    return shape;
}

static const tarsia_type types[] = {TARSIA_FLOAT32, TARSIA_INT8, TARSIA_UINT8};

static tarsia_model *make_model(uint64_t seed, bool is_tall, const tarsia_allocator *allocator) {
    struct layer_maker maker = {
        .graph = sketch_graph(allocator), .random = {seed}, .type = types[seed % COUNT_OF(types)]};
    const tarsia_shape shape = choose_input_shape(&maker, is_tall);
    int32_t inputs[2];
    inputs[0] = layer_input(&maker, shape);
    inputs[1] = layer_input(&maker, shape);
    const tarsia_id_list input_list = {inputs, random_chance(&maker.random, 5) ? 2 : 1};
    ASSERT_OK(tarsia_graph_set_interface(maker.graph, input_list, (tarsia_id_list){0}, &error));

    int32_t ends[MOST_BLOCKS + 1] = {inputs[0]};
    bool is_read[MOST_BLOCKS + 1] = {false};
    if (input_list.count == 2) {
        ends[0] = layer_arithmetic(&maker, inputs[0], inputs[1]);
    }
    const int32_t block_count =
        random_between(&maker.random, is_tall ? 4 : 1, is_tall ? MOST_BLOCKS : 9);
    for (int32_t block = 0; block < block_count; block++) {
        int32_t source = block;
        while (source > 0 && (!is_small(&maker, ends[source]) || random_chance(&maker.random, 6))) {
            source--;
        }
        is_read[source] = true;
        ends[block + 1] =
            blocks[random_between(&maker.random, 0, COUNT_OF(blocks) - 1)](&maker, ends[source]);
    }

    int32_t outputs[MOST_BLOCKS + 1];
    size_t output_count = 0;
    for (int32_t block = 0; block <= block_count; block++) {
        if (!is_read[block] || random_chance(&maker.random, 12)) {
            outputs[output_count++] = ends[block];
        }
    }
    return sketch_model(maker.graph, input_list, (tarsia_id_list){outputs, output_count});
}

tarsia_model *random_model(uint64_t seed, const tarsia_allocator *allocator) {
    return make_model(seed, false, allocator);
}

tarsia_model *random_tall_model(uint64_t seed, const tarsia_allocator *allocator) {
    return make_model(seed, true, allocator);
}

static int32_t same_shaped_branch(struct layer_maker *maker, int32_t input) {
    return layer_branch(maker, input, channels_of(maker, input));
}

// Both tensors are written into the concatenation by whatever computes them.
static int32_t concatenate_and_mix(struct layer_maker *maker, int32_t first, int32_t second) {
    if (maker->type != TARSIA_FLOAT32) {
        return layer_arithmetic(maker, first, second);
    }
    const int32_t joined = sketch_floats(maker->graph, (tarsia_shape){0}, NULL);
    sketch_node(maker->graph, "concatenation", IDS(first, second), joined,
                ATTRIBUTES(named_integer("axis", 3)));
    ASSERT_OK(tarsia_graph_verify(maker->graph, &error));
    const int32_t mixed =
        random_chance(&maker->random, 2) ? layer_activation(maker, joined) : joined;
    return layer_branch(maker, mixed, channels_of(maker, first));
}

tarsia_model *random_branching_model(uint64_t seed, const tarsia_allocator *allocator) {
    static layer_function *const layers[] = {same_shaped_branch, same_shaped_branch,
                                             layer_activation,   layer_constant_arithmetic,
                                             layer_softmax,      squeeze_and_excite};
    struct layer_maker maker = {sketch_graph(allocator), {seed}, types[seed % COUNT_OF(types)], 12};
    struct random *random = &maker.random;
    const int32_t rows = random_between(random, 1, random_chance(random, 4) ? 40 : 8);
    int32_t ends[MOST_BRANCHES + 1] = {layer_input(&maker, SHAPE(1, rows, 7, 10))};
    bool is_read[MOST_BRANCHES + 1] = {false};
    ASSERT_OK(tarsia_graph_set_interface(maker.graph, IDS(ends[0]), (tarsia_id_list){0}, &error));
    const int32_t count = random_between(random, 6, MOST_BRANCHES);
    for (int32_t made = 0; made < count; made++) {
        const int32_t first = random_between(random, 0, made);
        const int32_t second = random_between(random, made / 2, made);
        const int32_t kind = random_between(random, -3, COUNT_OF(layers) - 1);
        is_read[first] = true;
        is_read[second] |= kind < 0;
        ends[made + 1] = kind >= 0    ? layers[kind](&maker, ends[first])
                         : kind == -1 ? layer_arithmetic(&maker, ends[first], ends[second])
                                      : concatenate_and_mix(&maker, ends[first], ends[second]);
    }
    // Most loose ends are gathered, so that they lie in the arena.
    int32_t outputs[MOST_BRANCHES + 1] = {ends[count]};
    size_t output_count = 1;
    for (int32_t end = 1; end < count; end++) {
        if (!is_read[end] && random_chance(random, 4)) {
            outputs[output_count++] = ends[end];
        } else if (!is_read[end]) {
            outputs[0] = layer_arithmetic(&maker, ends[end], outputs[0]);
        }
    }
    return sketch_model(maker.graph, IDS(ends[0]), (tarsia_id_list){outputs, output_count});
}

uint64_t thinned_count(uint64_t usual) {
    const char *text = getenv("TARSIA_TEST_THINNING");
    const uint64_t factor = text != NULL ? strtoull(text, NULL, 10) : 1;
    return factor > 1 ? (usual + factor - 1) / factor : usual;
}

uint64_t seed_count(uint64_t usual) {
    const char *text = getenv("TARSIA_TEST_SEEDS");
    return text != NULL ? strtoull(text, NULL, 10) : thinned_count(usual);
}

bool tries_seed(uint64_t seed, uint64_t usual, bool has_met_enough) {
    return seed < seed_count(usual) || (!has_met_enough && seed < usual);
}
