// attention, for a block of queries and a stretch of keys at a time, so that the scores stay in the
// first-level cache however long the sequence is.
//
// Both products are computed transposed, with the queries in the lanes. Keys and values are then
// read where they lie, and the scores come out as the panel that the second product needs.
#include "ops/attention.h"

#include <float.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/training_microkernels.h"
#include "graph/shape.h"
#include "ops/products.h"

enum {
    // With the widest panel, 24 KiB of scores. It is a multiple of every tile's rows and of every
    // vector's lanes.
    STRETCH_KEYS = 96,
    // Peaks, totals and decays.
    SOFTMAX_ROWS = 3,
    CYCLES_PER_SCORE_VECTOR = 10,
    BLOCK_START_CYCLES = 300,
};

struct attention {
    const struct operator_call *node;
    const struct scoring *scoring;
    const struct backward *products;
    const struct float_moves *moves;
    struct panel_shape panel;
    size_t key_count;
    size_t key_depth;
    size_t value_depth;
};

// One head of an input. Strides are in bytes.
struct head {
    const unsigned char *data; // NULL if the input is left out
    size_t token_stride;
    size_t depth_stride;
};

struct block {
    const struct attention *attention;
    const struct head *heads;
    size_t first_query;
    size_t query_count;
    struct query_panel queries;
    struct query_panel sums;
    struct query_panel scores;
    struct running_softmax softmax;
};

static size_t block_width(const struct attention *attention, size_t queries) {
    return min_size(round_up(queries, attention->panel.lanes), attention->panel.nr);
}

static size_t scratch_bytes(const void *parameters, size_t block_pixels) {
    const struct attention *attention = parameters;
    const size_t rows = saturating_add(attention->key_depth + attention->value_depth,
                                       min_size(attention->key_count, STRETCH_KEYS) + SOFTMAX_ROWS);
    return saturating_multiply(rows, block_width(attention, block_pixels) * sizeof(float));
}

static void lay_out(struct block *block, float *scratch) {
    const struct attention *attention = block->attention;
    const size_t width = block_width(attention, block->query_count);
    block->softmax = (struct running_softmax){scratch, scratch + width, scratch + 2 * width};
    scratch += SOFTMAX_ROWS * width;
    block->queries = (struct query_panel){scratch, attention->key_depth, width};
    scratch += attention->key_depth * width;
    block->sums = (struct query_panel){scratch, attention->value_depth, width};
    block->scores = (struct query_panel){scratch + attention->value_depth * width, 0, width};
}

static struct head find_head(const struct kernel_call *call, size_t input, size_t matrix) {
    const struct operator_call *node = ((const struct attention *)call->parameters)->node;
    if (node->inputs[input].tensor == NULL) {
        return (struct head){0};
    }
    const tarsia_shape shape = attention_shape_of(node, input);
    const int32_t source =
        (int32_t)broadcast_matrix(&shape, &node->outputs[0].tensor->shape, matrix);
    const int32_t batch = source / axis_from_end(&shape, 3);
    const int32_t head = source % axis_from_end(&shape, 3);
    const struct image *image = &call->inputs[input];
    switch (attention_layout_of(node, input)) {
    case LAYOUT_THD:
        return (struct head){image_pixel(image, batch, 0, head), image->row_stride, sizeof(float)};
    case LAYOUT_HDT:
        return (struct head){image_row(image, batch, head), sizeof(float), image->pixel_stride};
    default:
        return (struct head){image_row(image, batch, head),
                             axis_from_end(&shape, 2) == 1 ? 0 : image->pixel_stride,
                             sizeof(float)};
    }
}

static void start_block(const struct block *block) {
    const struct attention *attention = block->attention;
    const struct attention_attributes *attributes = attention->node->attributes;
    const struct head *head = &block->heads[ATTENTION_QUERIES];
    const struct query_panel *panel = &block->queries;
    if (block->query_count != panel->width) {
        memset(panel->data, 0, panel->rows * panel->width * sizeof(float));
    }
    const bool is_transposed = attributes->query_layout == LAYOUT_HDT;
    (is_transposed ? attention->moves->copy : attention->moves->transpose)(&(struct float_rows){
        .source = head->data + block->first_query * head->token_stride,
        .source_stride = is_transposed ? head->depth_stride : head->token_stride,
        .destination = (unsigned char *)panel->data,
        .destination_stride = panel->width * sizeof(float),
        .row_count = is_transposed ? panel->rows : block->query_count,
        .length = is_transposed ? block->query_count : panel->rows,
    });
    for (size_t lane = 0; lane < panel->width; lane++) {
        block->softmax.peaks[lane] = -FLT_MAX;
        block->softmax.totals[lane] = 0;
        block->softmax.decays[lane] = attributes->scale;
    }
    attention->scoring->scale(panel, block->softmax.decays);
}

// `left` has a token for each row of the result, and a place in its depth for each of the panel's.
static void multiply(const struct block *block, struct head left, const struct query_panel *panel,
                     const struct query_panel *result, bool adds) {
    block->attention->products->multiply(&(struct outer_products){
        .left = left.data,
        .left_term_stride = left.depth_stride,
        .left_row_stride = left.token_stride,
        .panel = panel->data,
        .term_count = panel->rows,
        .output = (unsigned char *)result->data,
        .output_stride = result->width * sizeof(float),
        .row_count = result->rows,
        .channel_count = result->width,
        .adds = adds,
        .ahead = left.data,
    });
}

static void adjust_scores(const struct block *block, size_t input, size_t first_key) {
    const struct attention_attributes *attributes = block->attention->node->attributes;
    const struct head *head = &block->heads[input];
    if (head->data == NULL) {
        return;
    }
    const bool is_mask = input == ATTENTION_MASK;
    const struct score_mask mask = {
        .data = head->data + block->first_query * head->token_stride +
                first_key * (is_mask ? 1 : sizeof(float)),
        .query_stride = head->token_stride,
        .query_count = block->query_count,
        .filler = attributes->filler,
        .masks_true = attributes->masks_true != 0,
    };
    block->attention->scoring->adjust[is_mask ? ELEMENTS_BYTE : ELEMENTS_FLOAT](&block->scores,
                                                                                &mask);
}

static void add_stretch(struct block *block, size_t first_key) {
    const struct attention *attention = block->attention;
    struct head keys = block->heads[ATTENTION_KEYS];
    keys.data += first_key * keys.token_stride;
    block->scores.rows = min_size(attention->key_count - first_key, STRETCH_KEYS);
    multiply(block, keys, &block->queries, &block->scores, false);
    adjust_scores(block, ATTENTION_BIASES, first_key);
    adjust_scores(block, ATTENTION_MASK, first_key);
    attention->scoring->weigh(&block->scores, &block->softmax);
    if (first_key != 0) {
        attention->scoring->scale(&block->sums, block->softmax.decays);
    }
    const struct head *values = &block->heads[ATTENTION_VALUES];
    const struct head transposed = {values->data + first_key * values->token_stride,
                                    values->depth_stride, values->token_stride};
    multiply(block, transposed, &block->scores, &block->sums, first_key != 0);
}

static void finish_block(const struct block *block, unsigned char *output, size_t pixel_stride) {
    const struct query_panel *sums = &block->sums;
    for (size_t lane = 0; lane < sums->width; lane++) {
        block->softmax.decays[lane] = 1 / block->softmax.totals[lane];
    }
    block->attention->scoring->scale(sums, block->softmax.decays);
    block->attention->moves->transpose(
        &(struct float_rows){(const unsigned char *)sums->data, sums->width * sizeof(float), output,
                             pixel_stride, sums->rows, block->query_count});
    const struct attention_attributes *attributes = block->attention->node->attributes;
    for (size_t query = 0; attributes->clears_nan && query < block->query_count; query++) {
        if (!(block->softmax.totals[query] > 0)) {
            memset(output + query * pixel_stride, 0, sums->rows * sizeof(float));
        }
    }
}

static void run_head(const struct kernel_call *call, int32_t batch, int32_t row) {
    const struct attention *attention = call->parameters;
    const int32_t head_count = axis_from_end(&attention->node->outputs[0].tensor->shape, 3);
    struct head heads[ATTENTION_INPUTS];
    for (size_t input = 0; input < ATTENTION_INPUTS; input++) {
        heads[input] = find_head(call, input, (size_t)batch * (size_t)head_count + (size_t)row);
    }
    const size_t end = (size_t)call->window.columns.end;
    struct block block = {attention, heads, .first_query = (size_t)call->window.columns.begin};
    for (; block.first_query < end; block.first_query += block.query_count) {
        block.query_count =
            min_size(end - block.first_query, block_width(attention, call->block_pixels));
        lay_out(&block, call->scratch);
        start_block(&block);
        for (size_t key = 0; key < attention->key_count; key += STRETCH_KEYS) {
            add_stretch(&block, key);
        }
        finish_block(&block, image_pixel(&call->output, batch, row, (int32_t)block.first_query),
                     call->output.pixel_stride);
    }
}

static void run(const struct kernel_call *call) {
    const struct window *window = &call->window;
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t row = window->rows.begin; row < window->rows.end; row++) {
            run_head(call, batch, row);
        }
    }
}

tarsia_status prepare_attention(const struct cpu_request *request, struct kernel *kernel,
                                tarsia_error *error) {
    const tarsia_shape keys = attention_shape_of(request->node, ATTENTION_KEYS);
    const tarsia_shape *output = &request->output->shape;
    const struct attention attention = {
        .node = request->node,
        .scoring = request->microkernels.scoring,
        .products = request->microkernels.backward,
        .moves = request->microkernels.float_moves,
        .panel = request->microkernels.float_gemm->panel,
        .key_count = (size_t)axis_from_end(&keys, 2),
        .key_depth = (size_t)axis_from_end(&keys, 1),
        .value_depth = (size_t)axis_from_end(output, 1),
    };
    const uint64_t depths = (uint64_t)attention.key_depth + attention.value_depth;
    const uint64_t vectors =
        divide_up(shape_product(output, 0, output->rank - 1), attention.panel.lanes);
    kernel->name = attention.scoring->name;
    kernel->run_window = run;
    kernel->channel_step = (int32_t)attention.value_depth;
    // Two multiply-adds a cycle. Narrow tiles fall short of that, as if each block had a further
    // half vector.
    const uint64_t product_cycles = attention.key_count * depths / 2;
    kernel->cycles = vectors * (product_cycles + attention.key_count * CYCLES_PER_SCORE_VECTOR);
    kernel->block_pixels = attention.panel.nr;
    kernel->block_cycles = product_cycles / 2 + BLOCK_START_CYCLES;
    kernel->block_scratch_bytes = scratch_bytes;
    return keep_parameters(request, &attention, sizeof(attention), kernel, error);
}
