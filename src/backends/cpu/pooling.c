// Pools, and the mean over an image's rows and columns, which is a pool with one large window.
#include "backends/cpu/sliding.h"

// A float sum of more terms than this, along a row or of rows, may lose more than our tolerance.
static const int32_t longest_sum = 2048;

struct pool {
    struct sliding_window window;
    const struct pooling *microkernel;
    bool is_maximum;
    float scale;
};

static void pool_row(const struct pool *pool, const struct sliding_row *row) {
    if (pool->is_maximum) {
        pool->microkernel->maximum[pool->window.kind](row);
    } else {
        pool->microkernel->average[pool->window.kind](row, pool->scale);
    }
}

static void run_pool(const struct kernel_call *call) {
    const struct pool *pool = call->parameters;
    const struct window *window = &call->window;
    struct sliding_row row = sliding_begin(&pool->window, call);
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t index = window->rows.begin; index < window->rows.end; index++) {
            const struct row_position position = {batch, index, window->channels.begin};
            sliding_find_rows(&pool->window, call, position, &row);
            row.output =
                window_row(&call->output, window, batch, index, pool->window.element_bytes);
            pool_row(pool, &row);
        }
    }
}

// The input's batches are the output's batches if it keeps its rank, and otherwise its columns.
static void run_mean(const struct kernel_call *call) {
    const struct pool *pool = call->parameters;
    const struct window *window = &call->window;
    struct sliding_row row = sliding_begin(&pool->window, call);
    row.first_column = 0;
    row.pixel_count = 1;
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        row.output = window_row(&call->output, window, batch, 0, pool->window.element_bytes);
        for (int32_t column = window->columns.begin; column < window->columns.end; column++) {
            const struct row_position position = {batch + column, 0, window->channels.begin};
            sliding_find_rows(&pool->window, call, position, &row);
            pool_row(pool, &row);
            row.output += column + 1 < window->columns.end ? row.output_stride : 0;
        }
    }
}

static int64_t taps_per_window(const struct axis_geometry *axis) {
    return min_int(axis->filter_size, axis->input_size);
}

static tarsia_status finish(const struct cpu_request *request, const struct pool *pool,
                            struct kernel *kernel, tarsia_error *error) {
    const int64_t rows = taps_per_window(&pool->window.geometry.rows);
    const int64_t columns = taps_per_window(&pool->window.geometry.columns);
    if (!pool->is_maximum && max_int(rows, columns) > longest_sum) {
        return TARSIA_OK;
    }
    kernel->name = pool->is_maximum ? "maximum pool" : "average pool";
    kernel->run_window = request->descriptor == &operator_mean ? run_mean : run_pool;
    kernel->scratch_bytes = sliding_scratch_bytes(&pool->window);
    kernel->channel_step = CACHE_LINE_CHANNELS;
    kernel->cycles = streaming_cycles(request, (uint64_t)(rows * columns) + 2);
    return keep_parameters(request, pool, sizeof(*pool), kernel, error);
}

tarsia_status prepare_pool(const struct cpu_request *request, struct kernel *kernel,
                           tarsia_error *error) {
    const struct spatial_attributes *attributes = request->node->attributes;
    if (!is_float_or_byte(request->input)) {
        return TARSIA_OK;
    }
    struct pool pool = {
        .window =
            sliding_window_of(request, spatial_geometry(request->node), attributes->activation),
        .microkernel = request->microkernels.pooling,
        .is_maximum = request->descriptor == &operator_max_pool_2d,
        .scale = 1,
    };
    // Pools work on stored values, so the same zero point must be taken off and put back.
    pool.window.input_coding = input_coding_of(request->output);
    return finish(request, &pool, kernel, error);
}

static bool reduces_rows_and_columns(const struct cpu_request *request) {
    return request->input->shape.rank == 4 && reduced_axes(request->node) == (1U << 1 | 1U << 2);
}

static struct axis_geometry whole_axis(int32_t size) {
    return (struct axis_geometry){
        .input_size = size, .output_size = 1, .filter_size = size, .stride = 1, .dilation = 1};
}

tarsia_status prepare_mean(const struct cpu_request *request, struct kernel *kernel,
                           tarsia_error *error) {
    if (!is_float_or_steps(request->input) || !reduces_rows_and_columns(request)) {
        return TARSIA_OK;
    }
    const struct extent input = extent_of(&request->input->shape);
    const struct spatial_geometry geometry = {whole_axis(input.rows), whole_axis(input.columns)};
    const struct pool pool = {
        .window = sliding_window_of(request, geometry, ACTIVATION_NONE),
        .microkernel = request->microkernels.pooling,
        .scale = is_8_bit(request->input->type)
                     ? (float)scale_ratio(request->input, request->output)
                     : 1,
    };
    return finish(request, &pool, kernel, error);
}
