// Packs a filter and its bias into the panels that microkernels.h and matrix.h describe.
#include <string.h>

#include "backends/cpu/matrix.h"
#include "backends/cpu/training_microkernels.h"
#include "base/compiler.h"
#include "ops/copying.h"
#include "ops/packed.h"

// Weights are transposed in pieces of this size for each channel, so that the part of the panel
// being written stays in the first-level cache. It is a multiple of every kr.
static const size_t piece_bytes = 256;

struct panel {
    const struct matrix_product *product;
    const struct matrix_source *source;
    size_t first_channel;
    size_t channel_count;
    size_t width;
    void *data;
};

// Successive weights of the panel's channels, within one run of the filter.
struct piece {
    size_t element; // the filter's, for the first channel
    size_t begin;   // in the panel, from the start of the block
    size_t count;
};

// The piece at `begin` in the block of the depth that starts at `block` and has `length` weights.
static struct piece piece_at(const struct panel *panel, size_t block, size_t length, size_t begin) {
    const struct filter_layout *layout = &panel->product->layout;
    const size_t piece_depth =
        piece_bytes / (panel->product->mode == PRODUCT_FLOATS ? sizeof(float) : 1);
    const size_t run = (block + begin) / layout->run_length;
    const size_t within = (block + begin) % layout->run_length;
    return (struct piece){
        .element = panel->source->first + panel->first_channel * layout->channel_step +
                   run / layout->runs_per_row * layout->row_step +
                   run % layout->runs_per_row * layout->run_step + within * layout->depth_step,
        .begin = panel->product->segment_depth != 0 ? run * panel->product->segment_depth + within
                                                    : begin,
        .count = min_size(min_size(piece_depth, length - begin), layout->run_length - within),
    };
}

static void pack_float16_lane(const struct panel *panel, struct piece piece, size_t lane) {
    const struct filter_layout *layout = &panel->product->layout;
    const uint16_t *source = (const uint16_t *)panel->source->weights.filter.data + piece.element +
                             lane * layout->channel_step;
    const size_t step = layout->depth_step;
    const size_t width = panel->width;
    float *weights = (float *)panel->data + (1 + piece.begin) * width + lane;
    for (size_t index = 0; index < piece.count; index++) {
        weights[index * width] = float16_to_float(source[index * step]);
    }
}

// Either the filter's channels or its weights for one channel are adjacent.
static void pack_float_piece(const struct panel *panel, struct piece piece) {
    const struct operand *filter = &panel->source->weights.filter;
    const struct filter_layout *layout = &panel->product->layout;
    if (filter->tensor->type == TARSIA_FLOAT16) {
        for (size_t lane = 0; lane < panel->channel_count; lane++) {
            pack_float16_lane(panel, piece, lane);
        }
        return;
    }
    const bool has_rows = layout->channel_step == 1;
    const struct float_rows rows = {
        .source = (const unsigned char *)filter->data + piece.element * sizeof(float),
        .source_stride = (has_rows ? layout->depth_step : layout->channel_step) * sizeof(float),
        .destination = (void *)((float *)panel->data + (1 + piece.begin) * panel->width),
        .destination_stride = panel->width * sizeof(float),
        .row_count = has_rows ? piece.count : panel->channel_count,
        .length = has_rows ? panel->channel_count : piece.count,
    };
    const struct float_moves *moves = panel->product->float_moves;
    (has_rows ? moves->copy : moves->transpose)(&rows);
}

static void pack_real_biases(const struct panel *panel) {
    const struct operand *bias = &panel->source->weights.bias;
    if (bias->tensor != NULL && bias->tensor->type == TARSIA_FLOAT32) {
        memcpy(panel->data, (const float *)bias->data + panel->first_channel,
               panel->channel_count * sizeof(float));
        return;
    }
    for (size_t lane = 0; lane < panel->channel_count; lane++) {
        ((float *)panel->data)[lane] =
            bias->tensor == NULL ? 0 : operand_real(bias, panel->first_channel + lane);
    }
}

static void pack_float_panel(const struct panel *panel) {
    const size_t depth = panel->product->depth;
    pack_real_biases(panel);
    for (size_t begin = 0; begin < depth;) {
        const struct piece piece = piece_at(panel, 0, depth, begin);
        pack_float_piece(panel, piece);
        begin += piece.count;
    }
}

// Makes the weights int8, and returns their sum. `weights` are those of an integer panel.
static uint32_t pack_integer_lane(const struct panel *panel, struct piece piece, size_t lane,
                                  int8_t *weights) {
    const struct operand *filter = &panel->source->weights.filter;
    const tarsia_type type = filter->tensor->type;
    const uint8_t *bytes = filter->data;
    const uint8_t flip = weights_flip(&panel->source->weights);
    const size_t step = panel->product->layout.depth_step;
    const size_t kr = panel->product->integer_gemm->kr;
    const size_t width = panel->width;
    size_t element = piece.element + lane * panel->product->layout.channel_step;
    uint32_t sum = 0;
    for (size_t index = piece.begin; index < piece.begin + piece.count; index++) {
        const int8_t weight =
            (int8_t)(is_packed(type) ? packed_value(type, bytes, element) : bytes[element] ^ flip);
        const size_t within = index & (kr - 1);
        weights[(index - within) * width + lane * kr + within] = weight;
        sum += (uint32_t)(int32_t)weight;
        element += step;
    }
    return sum;
}

// Whether `kr` is the constant `wanted`. Where no kernel has that, its loops are left out.
static ALWAYS_INLINE bool kr_is(size_t kr, size_t wanted) {
#if defined(__aarch64__)
    return kr == wanted;
#else
    return (wanted == 2 || wanted == 4) && kr == wanted;
#endif
}

// For int8 rows of adjacent channels. With a constant `kr`, compilers make vector shuffles of it.
static ALWAYS_INLINE void interleave_rows(const struct panel *panel, struct piece piece, size_t kr,
                                          uint32_t *restrict sums, int8_t *restrict weights) {
    const int8_t *restrict source =
        (const int8_t *)panel->source->weights.filter.data + piece.element;
    const size_t step = panel->product->layout.depth_step;
    const size_t count = panel->channel_count;
    const size_t width = panel->width;
    for (size_t index = 0; index < piece.count; index += kr) {
        for (size_t lane = 0; lane < count; lane++) {
            int16_t sum = 0;
            for (size_t within = 0; within < kr; within++) {
                const int8_t weight = source[(index + within) * step + lane];
                weights[(piece.begin + index) * width + lane * kr + within] = weight;
                sum = (int16_t)(sum + weight);
            }
            sums[lane] += (uint32_t)sum;
        }
    }
}

static uint32_t sum_bytes(const uint8_t *bytes, size_t count, uint8_t flip) {
    // The bytes are made unsigned, which compilers can sum in 16-bit vectors: a piece's sum fits.
    uint16_t sum = 0;
    for (size_t index = 0; index < count; index++) {
        sum = (uint16_t)(sum + (uint8_t)(bytes[index] ^ flip ^ 0x80));
    }
    return sum - (uint32_t)count * 0x80;
}

// Elements of eight bytes move fast enough without shuffles.
static void transpose_long_elements(const struct transposition *matrix) {
    for (size_t row = 0; row < matrix->rows; row++) {
        const unsigned char *from = matrix->from + (ptrdiff_t)row * matrix->from_stride;
        unsigned char *to = matrix->to + row * sizeof(uint64_t);
        for (size_t column = 0; column < matrix->columns; column++, to += matrix->to_stride) {
            memcpy(to, from + column * sizeof(uint64_t), sizeof(uint64_t));
        }
    }
}

// For channels whose bytes are adjacent: a transpose, whose elements are `kr` weights each.
static void transpose_channels(const struct panel *panel, struct piece piece, uint32_t *sums,
                               int8_t *weights) {
    const size_t kr = panel->product->integer_gemm->kr;
    const size_t step = panel->product->layout.channel_step;
    const uint8_t flip = weights_flip(&panel->source->weights);
    const struct transposition matrix = {
        .to = (unsigned char *)weights + piece.begin * panel->width,
        .from = (const unsigned char *)panel->source->weights.filter.data + piece.element,
        .to_stride = (ptrdiff_t)(panel->width * kr),
        .from_stride = (ptrdiff_t)step,
        .rows = panel->channel_count,
        .columns = piece.count / kr,
        .element_bytes = kr,
    };
    if (kr_is(kr, 8)) {
        transpose_long_elements(&matrix);
    } else {
        transpose_matrix(&matrix);
    }
    for (size_t lane = 0; lane < matrix.rows; lane++) {
        sums[lane] += sum_bytes(matrix.from + lane * step, piece.count, flip);
    }
    for (size_t column = 0; flip != 0 && column < matrix.columns; column++) {
        unsigned char *bytes = matrix.to + (ptrdiff_t)column * matrix.to_stride;
        for (size_t index = 0; index < matrix.rows * kr; index++) {
            bytes[index] ^= flip;
        }
    }
}

static void pack_integer_piece(const struct panel *panel, struct piece piece, uint32_t *sums,
                               int8_t *weights) {
    const size_t kr = panel->product->integer_gemm->kr;
    const bool has_rows = panel->product->layout.channel_step == 1 &&
                          panel->source->weights.filter.tensor->type == TARSIA_INT8 &&
                          ((piece.begin | piece.count) & (kr - 1)) == 0;
    if (panel->product->layout.depth_step == 1 &&
        is_8_bit(panel->source->weights.filter.tensor->type) &&
        ((piece.begin | piece.count) & (kr - 1)) == 0 &&
        (kr_is(kr, 8) || can_transpose(panel->channel_count, piece.count / kr, kr))) {
        transpose_channels(panel, piece, sums, weights);
    } else if (has_rows && kr_is(kr, 1)) {
        interleave_rows(panel, piece, 1, sums, weights);
    } else if (has_rows && kr_is(kr, 2)) {
        interleave_rows(panel, piece, 2, sums, weights);
    } else if (has_rows && kr_is(kr, 4)) {
        interleave_rows(panel, piece, 4, sums, weights);
    } else if (has_rows && kr_is(kr, 8)) {
        interleave_rows(panel, piece, 8, sums, weights);
    } else {
        for (size_t lane = 0; lane < panel->channel_count; lane++) {
            sums[lane] += pack_integer_lane(panel, piece, lane, weights);
        }
    }
}

// Fills an integer panel with the block of the depth that starts at `block`. Its biases are the
// sums of its weights.
static void pack_integer_block(const struct panel *panel, size_t block, void *packed) {
    const struct matrix_product *product = panel->product;
    const struct weights *weights = &panel->source->weights;
    const tarsia_tensor *filter = weights->filter.tensor;
    const size_t length = min_size(product->block_depth, product->depth - block);
    uint32_t *sums = memset(packed, 0, panel->width * sizeof(*sums));
    for (size_t begin = 0; begin < length;) {
        const struct piece piece = piece_at(panel, block, length, begin);
        pack_integer_piece(panel, piece, sums,
                           (int8_t *)packed + panel->width * INTEGER_HEADER_BYTES);
        begin += piece.count;
    }
    float *scales = (float *)packed + panel->width;
    for (size_t lane = 0; lane < panel->channel_count; lane++) {
        const size_t channel = panel->first_channel + lane;
        if (filter->blocks.size != 0) {
            scales[lane] = block_scale(filter, channel * product->depth + block);
        } else {
            const bool repeats = lane > 0 && filter->quantization.count == 1;
            scales[lane] = repeats ? scales[0] : (float)weights_scale(weights, channel);
        }
    }
}

static int64_t integer_bias(const struct panel *panel, size_t lane) {
    const struct operand *bias = &panel->source->weights.bias;
    return bias->tensor == NULL ? 0 : operand_integer(bias, panel->first_channel + lane);
}

// What an operand is less than the unsigned byte that it stands for.
static int32_t operand_shift(const struct matrix_product *product) {
    return product->integer_gemm->operands_are_signed ? -INT8_MIN : 0;
}

// With operands a, packed weights w and their zero points za and zw,
//     sum (a - za)(w - zw) = sum a w - zw sum a - za sum (w - zw).
// The second term is the row's, and the third joins the bias. All of it wraps at 32 bits.
static void pack_byte_panel(const struct panel *panel) {
    const struct matrix_product *product = panel->product;
    const int32_t operand_zero_point =
        input_coding_of(product->weights.input).zero_point - operand_shift(product);
    uint32_t *biases = panel->data;
    pack_integer_block(panel, 0, panel->data);
    for (size_t lane = 0; lane < panel->channel_count; lane++) {
        const uint32_t centered_sum =
            biases[lane] - (uint32_t)product->depth * (uint32_t)product->weight_zero_point;
        biases[lane] =
            (uint32_t)integer_bias(panel, lane) - (uint32_t)operand_zero_point * centered_sum;
    }
}

static void pack_hybrid_panel(const struct panel *panel) {
    const struct matrix_product *product = panel->product;
    unsigned char *packed = (unsigned char *)panel->data + panel->width * sizeof(float);
    pack_real_biases(panel);
    for (size_t block = 0; block < product->depth; block += product->block_depth) {
        pack_integer_block(panel, block, packed);
        packed += panel->width * (INTEGER_HEADER_BYTES + product->block_depth);
    }
}

// An input is 256 times its high operand, plus its low one, plus an offset that joins the bias.
static void pack_wide_panel(const struct panel *panel) {
    const double offset = (BYTE_VALUES + 1) * operand_shift(panel->product) + INT16_MIN;
    double *biases = panel->data;
    double *scales = biases + panel->width;
    int32_t *sums = (void *)(scales + panel->width);
    pack_integer_block(panel, 0, sums);
    for (size_t lane = 0; lane < panel->channel_count; lane++) {
        biases[lane] = (double)integer_bias(panel, lane) + offset * sums[lane];
        scales[lane] = weights_scale(&panel->source->weights, panel->first_channel + lane);
        sums[lane] = 0;
    }
}

void matrix_pack_panel(const struct matrix_product *product, const struct matrix_source *source,
                       size_t group, size_t first, void *packed) {
    static void (*const packers[])(const struct panel *panel) = {
        [PRODUCT_FLOATS] = pack_float_panel,
        [PRODUCT_BYTES] = pack_byte_panel,
        [PRODUCT_HYBRID] = pack_hybrid_panel,
        [PRODUCT_WIDE] = pack_wide_panel,
    };
    const size_t channel_count = min_size(product->group_channels - first, product->panel.nr);
    const struct panel panel = {
        .product = product,
        .source = source,
        .first_channel = group * product->group_channels + first,
        .channel_count = channel_count,
        .width = round_up(channel_count, product->panel.lanes),
        .data = packed,
    };
    if (panel.width != channel_count || product->packed_depth != product->depth) {
        memset(packed, 0, panel.width * product->packed_channel_bytes);
    }
    packers[product->mode](&panel);
}

void *matrix_pack_all(const struct matrix_product *product, const struct matrix_source *source,
                      void *packed) {
    for (size_t group = 0; group < product->groups; group++) {
        unsigned char *panels = (unsigned char *)packed + matrix_group_offset(product, group);
        for (size_t first = 0; first < product->group_channels; first += product->panel.nr) {
            matrix_pack_panel(product, source, group, first,
                              panels + first * product->packed_channel_bytes);
        }
    }
    return (unsigned char *)packed + matrix_group_offset(product, product->groups);
}
