// Runs a matrix product over a window: a block of pixels at a time, through each panel in turn.
#include <math.h>
#include <string.h>

#include "backends/cpu/matrix.h"
#include "base/allocator.h"
#include "base/compiler.h"

// Scratch holds a strip or the gatherer's, then the operand rows and their terms, then what hybrid
// and wide products need around the GEMM, and last any panel.
struct matrix_scratch {
    struct gather_scratch gather;
    size_t terms_offset;
    size_t sums_offset;
    size_t pointers_offset;
    size_t codings_offset;
    size_t bytes_offset;
    size_t panel_offset;
    size_t bytes;
};

struct matrix_job {
    const struct kernel_call *call;
    const struct matrix_product *product;
    const struct matrix_source *source;
    struct matrix_scratch layout;
    struct image input;
};

static size_t row_count(const struct matrix_product *product, size_t pixels) {
    return product->mode == PRODUCT_WIDE ? 2 * pixels : pixels;
}

static size_t widest_panel(const struct matrix_product *product) {
    return min_size(round_up(product->group_channels, product->panel.lanes), product->panel.nr);
}

static ALWAYS_INLINE struct matrix_scratch lay_out(const struct matrix_product *product,
                                                   size_t block_pixels) {
    struct matrix_scratch layout = {.gather.block_pixels = block_pixels};
    if (product->segment_depth != 0) {
        layout.gather.bytes = matrix_strip_bytes(product, block_pixels);
    } else {
        layout.gather = gather_lay_out(&product->gatherer, block_pixels);
    }
    const size_t rows = row_count(product, block_pixels);
    const size_t term_bytes = product->weight_zero_point != 0 ? sizeof(int32_t) : 0;
    layout.terms_offset =
        saturating_add(layout.gather.bytes, saturating_multiply(rows, product->operand_stride));
    layout.bytes = saturating_add(layout.terms_offset, rows * term_bytes);
    if (product->mode == PRODUCT_HYBRID || product->mode == PRODUCT_WIDE) {
        layout.sums_offset = round_up(layout.bytes, BLOCK_ALIGNMENT);
        layout.pointers_offset =
            saturating_add(layout.sums_offset, rows * widest_panel(product) * sizeof(int32_t));
        layout.codings_offset = saturating_add(layout.pointers_offset, rows * sizeof(void *));
        layout.bytes_offset =
            saturating_add(layout.codings_offset, rows * sizeof(struct row_coding));
        layout.bytes = saturating_add(layout.bytes_offset, rows * product->depth);
    }
    if (product->is_unpacked) {
        layout.panel_offset = round_up(layout.bytes, BLOCK_ALIGNMENT);
        layout.bytes =
            saturating_add(layout.panel_offset, saturating_multiply(widest_panel(product),
                                                                    product->packed_channel_bytes));
    }
    return layout;
}

size_t matrix_scratch_bytes(const void *product, size_t block_pixels) {
    return lay_out(product, block_pixels).bytes;
}

static void *in_scratch(const struct matrix_job *job, size_t offset) {
    return (unsigned char *)job->call->scratch + offset;
}

static struct operand_rows operand_rows_of(const struct matrix_job *job, size_t pixels) {
    const struct matrix_product *product = job->product;
    return (struct operand_rows){
        .data = in_scratch(job, job->layout.gather.bytes),
        .stride = product->operand_stride,
        .count = row_count(product, pixels),
        .depth = product->packed_depth,
        .terms = product->weight_zero_point != 0 ? in_scratch(job, job->layout.terms_offset) : NULL,
    };
}

// The panel that starts at channel `first` of a group.
static const void *find_panel(const struct matrix_job *job, size_t group, size_t first) {
    const struct matrix_product *product = job->product;
    if (product->is_unpacked) {
        void *panel = in_scratch(job, job->layout.panel_offset);
        matrix_pack_panel(product, job->source, group, first, panel);
        return panel;
    }
    const size_t group_offset = group == 0 ? 0 : matrix_group_offset(product, group);
    return (const unsigned char *)job->call->packed + group_offset +
           first * product->packed_channel_bytes;
}

// Turns floats or int16 values into rows of unsigned bytes.
static struct gathered_pixels narrow_pixels(const struct matrix_job *job,
                                            const struct gathered_pixels *pixels) {
    const struct matrix_product *product = job->product;
    const size_t count = row_count(product, pixels->pixel_count);
    uint8_t *bytes = in_scratch(job, job->layout.bytes_offset);
    const unsigned char **pointers = in_scratch(job, job->layout.pointers_offset);
    for (size_t row = 0; row < count; row++) {
        pointers[row] = bytes + row * product->depth;
    }
    if (product->mode == PRODUCT_WIDE) {
        product->mixed->split_rows(pixels, bytes);
    } else {
        product->mixed->quantize_rows(pixels, product->is_symmetric, bytes,
                                      in_scratch(job, job->layout.codings_offset));
    }
    return (struct gathered_pixels){pointers, count, count, 1, product->depth, 0};
}

static void make_operands(const struct matrix_job *job, const struct gathered_pixels *pixels,
                          const struct operand_rows *rows) {
    const struct matrix_product *product = job->product;
    if (product->gatherer.element_bytes != 1) {
        const struct gathered_pixels narrowed = narrow_pixels(job, pixels);
        product->integer_gemm->pack_rows(&narrowed, product->operand_flip, rows);
        return;
    }
    product->integer_gemm->pack_rows(pixels, product->operand_flip, rows);
    if (rows->terms != NULL) {
        product->integer_gemm->sum_rows(rows, -product->weight_zero_point);
    }
}

// For bytes that need no gathering. Pixels that are already rows of operands are read where they
// lie, and otherwise converted all at once.
static bool make_direct_operands(const struct matrix_job *job, struct pixel_block block,
                                 struct operand_rows *rows) {
    const struct matrix_product *product = job->product;
    if (product->segment_depth != 0) {
        *rows = matrix_make_strip(product, &job->input, block, job->call->scratch);
        return true;
    }
    if (product->gatherer.element_bytes != 1 || product->groups != 1 || rows->terms != NULL ||
        job->input.pixel_stride != product->packed_depth ||
        product->depth != product->packed_depth) {
        return false;
    }
    unsigned char *first = gather_evenly_spaced(&product->gatherer, &job->input, block);
    if (first != NULL && product->operand_flip == 0 && product->integer_gemm->operand_bytes == 1) {
        rows->data = first;
    } else if (first != NULL) {
        const unsigned char *const pointers[] = {first};
        const struct gathered_pixels all = {pointers, 1, 1, 1, block.count * product->depth, 0};
        product->integer_gemm->pack_rows(&all, product->operand_flip, rows);
    }
    return first != NULL;
}

// Where the GEMM leaves the sums for `output`.
static struct panel_output sums_for(const struct matrix_job *job,
                                    const struct panel_output *output) {
    return (struct panel_output){
        .data = in_scratch(job, job->layout.sums_offset),
        .pixel_stride =
            round_up(output->channel_count, job->product->panel.lanes) * sizeof(int32_t),
        .channel_count = output->channel_count,
        .takes_sums = true,
    };
}

static void multiply_hybrid(const struct matrix_job *job, const struct operand_rows *rows,
                            const float *panel, const struct panel_output *output) {
    const struct matrix_product *product = job->product;
    const struct integer_gemm *gemm = product->integer_gemm;
    const struct panel_output sums = sums_for(job, output);
    const size_t width = sums.pixel_stride / sizeof(int32_t);
    struct operand_rows block = *rows;
    block.depth = product->block_depth;
    struct hybrid_sums hybrid = {
        .sums = (const void *)sums.data,
        .width = width,
        .row_count = rows->count,
        .codings = in_scratch(job, job->layout.codings_offset),
        // The GEMM starts from the sums of the weights, as if each operand were 1 more.
        .zero_point_shift = gemm->operands_are_signed ? 1 + INT8_MIN : 1,
        .biases = panel,
    };
    const unsigned char *block_panel = (const void *)(panel + width);
    struct panel_output partial = *output;
    partial.coding = (struct output_coding){-INFINITY, INFINITY, 0};
    for (size_t end = block.depth; end <= rows->depth; end += block.depth) {
        gemm->multiply(&block, block_panel, &sums);
        hybrid.weight_sums = (const void *)block_panel;
        hybrid.scales = (const void *)(block_panel + width * sizeof(int32_t));
        product->mixed->scale_sums(&hybrid, end == rows->depth ? output : &partial);
        hybrid.biases = NULL;
        block.data += block.depth * gemm->operand_bytes;
        block_panel += width * (INTEGER_HEADER_BYTES + block.depth);
    }
}

static void multiply_wide(const struct matrix_job *job, const struct operand_rows *rows,
                          const double *panel, const struct panel_output *output) {
    const struct panel_output sums = sums_for(job, output);
    const size_t width = sums.pixel_stride / sizeof(int32_t);
    job->product->integer_gemm->multiply(rows, panel + 2 * width, &sums);
    const struct wide_sums wide = {
        (const void *)sums.data, width, rows->count / 2, {panel, panel + width}};
    job->product->mixed->join_sums(&wide, output);
}

// `channels` lie in one group, and count from its start.
static void run_group(const struct matrix_job *job, struct pixel_block block, size_t group,
                      struct range channels) {
    const struct kernel_call *call = job->call;
    const struct matrix_product *product = job->product;
    const struct gatherer *gatherer = &product->gatherer;
    struct image input = job->input;
    input.data += group * gatherer->tap_length * gatherer->element_bytes;
    struct gathered_pixels pixels = {0};
    struct operand_rows rows = operand_rows_of(job, block.count);
    if (!make_direct_operands(job, block, &rows)) {
        pixels = gather_block(gatherer, &job->layout.gather, &input, block, call->scratch);
        if (product->mode != PRODUCT_FLOATS) {
            make_operands(job, &pixels, &rows);
        }
    }

    const size_t first_channel = group * product->group_channels + (size_t)channels.begin;
    unsigned char *first_result = image_element(&call->output, block.batch, block.row, block.column,
                                                first_channel * matrix_result_bytes(product));
    struct panel_output output = {.pixel_stride = call->output.pixel_stride,
                                  .coding = product->output_coding};
    const size_t count = range_size(channels);
    for (size_t done = 0; done < count; done += product->panel.nr) {
        const void *panel = find_panel(job, group, (size_t)channels.begin + done);
        output.data = first_result + done * matrix_result_bytes(product);
        output.channel_count = min_size(count - done, product->panel.nr);
        if (product->mode == PRODUCT_FLOATS) {
            matrix_multiply_floats(product, &pixels, panel, &output);
        } else if (product->mode == PRODUCT_BYTES) {
            product->integer_gemm->multiply(&rows, panel, &output);
        } else if (product->mode == PRODUCT_HYBRID) {
            multiply_hybrid(job, &rows, panel, &output);
        } else {
            multiply_wide(job, &rows, panel, &output);
        }
    }
}

static void run_block(const struct matrix_job *job, struct pixel_block block) {
    const struct range channels = job->call->window.channels;
    if (job->product->groups == 1) {
        run_group(job, block, 0, channels);
        return;
    }
    const int32_t size = (int32_t)job->product->group_channels;
    for (int32_t group = channels.begin / size; group < channels.end / size; group++) {
        run_group(job, block, (size_t)group, (struct range){0, size});
    }
}

static void advance_block(struct pixel_block *block, size_t width, size_t height) {
    const size_t next = (size_t)block->column + block->count;
    const size_t row = (size_t)block->row + next / width;
    block->batch += (int32_t)(row / height);
    block->row = (int32_t)(row % height);
    block->column = (int32_t)(next % width);
}

// `run` is any number of pixels that are evenly spaced in the output.
static void run_pixels(const struct matrix_job *job, struct pixel_block run) {
    const size_t most = job->layout.gather.block_pixels;
    const size_t width = (size_t)job->product->output.columns;
    const size_t height = (size_t)job->product->output.rows;
    struct pixel_block block = run;
    for (size_t left = run.count; left > 0; left -= block.count) {
        // The last two blocks share their pixels, since a very short one would be inefficient.
        const size_t room =
            job->product->segment_depth != 0 ? min_size(left, width - (size_t)block.column) : left;
        block.count = room > most && room < most + most / 4 ? room / 2 : min_size(room, most);
        run_block(job, block);
        if (block.count != left) {
            advance_block(&block, width, height);
        }
    }
}

// Zeroes what follows the operands in each row, which is less than a cache line. The microkernels
// leave it alone.
static void clear_row_ends(const struct matrix_job *job) {
    const struct matrix_product *product = job->product;
    const struct operand_rows rows = operand_rows_of(job, job->layout.gather.block_pixels);
    if (product->integer_gemm == NULL ||
        rows.stride == product->depth * product->integer_gemm->operand_bytes) {
        return;
    }
    if (rows.stride <= BLOCK_ALIGNMENT) {
        memset(rows.data, 0, rows.count * rows.stride);
        return;
    }
    for (size_t row = 1; row <= rows.count; row++) {
        memset(rows.data + row * rows.stride - BLOCK_ALIGNMENT, 0, BLOCK_ALIGNMENT);
    }
}

// Rows that are bytes already have their tensor's zero point, and its scale is in the weights'.
static void set_byte_codings(const struct matrix_job *job) {
    const struct matrix_product *product = job->product;
    struct row_coding *codings = in_scratch(job, job->layout.codings_offset);
    const struct row_coding coding = {1, (float)input_coding_of(product->weights.input).zero_point};
    for (size_t row = 0; row < job->layout.gather.block_pixels; row++) {
        codings[row] = coding;
    }
}

void matrix_multiply(const struct kernel_call *call, const struct matrix_source *source) {
    const struct matrix_product *product = call->parameters;
    const struct window *window = &call->window;
    struct matrix_job job = {call, product, source, lay_out(product, call->block_pixels),
                             call->inputs[0]};
    if (product->reshapes_input) {
        struct extent extent = product->output;
        extent.channels = (int32_t)product->depth;
        job.input = dense_image(job.input.data, extent, product->gatherer.element_bytes);
    }
    if (product->segment_depth == 0) {
        gather_begin(&product->gatherer, &job.layout.gather, call->scratch);
        clear_row_ends(&job);
    }
    if (product->mode == PRODUCT_HYBRID && product->gatherer.element_bytes == 1) {
        set_byte_codings(&job);
    }

    const size_t columns = range_size(window->columns);
    const bool spans_width = columns == (size_t)product->output.columns;
    // Small images share their blocks, and so each pass through the weights.
    const struct image *output = &call->output;
    const size_t height = (size_t)product->output.rows;
    if (spans_width && (size_t)image_joined_rows(output, window->rows, columns) == height &&
        output->batch_stride == height * columns * output->pixel_stride) {
        run_pixels(&job, (struct pixel_block){window->batches.begin, 0, 0,
                                              range_size(window->batches) * height * columns});
        return;
    }
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (struct range rows = window->rows; rows.begin < rows.end;) {
            const int32_t count = spans_width ? image_joined_rows(&call->output, rows, columns) : 1;
            run_pixels(&job, (struct pixel_block){batch, rows.begin, window->columns.begin,
                                                  (size_t)count * columns});
            rows.begin += count;
        }
    }
}
