#include "schedule/tiling.h"

#include "base/allocator.h"

enum {
    // A tile and the operands that stream past it fit the first-level cache.
    MOST_TILE_BYTES = 16 * 1024,
    TILE_BYTES_PER_PACE_PIXEL = 256,
    // A kernel that works in blocks gathers its inputs again for each tile of channels. With this
    // many, that is under 1% of its work.
    BLOCK_TILE_CHANNELS = 256,
    // Sliding kernels compute this many pixels at a time.
    LEAST_TILE_PIXELS = 8,
    REFERENCE_CYCLES_PER_ELEMENT = 8,
};

// The figures below are fitted to profiles of x86 cores. The choices that they lead to are
// insensitive to errors of a factor of two.
static const float band_cycles = 300;
static const float call_cycles = 250;
static const float weight_bytes_per_cycle = 16;
static const float reloaded_bytes_per_cycle = 40;
const float fork_cycles = 3000;

static size_t pixels_of(struct extent extent) {
    return (size_t)extent.rows * (size_t)extent.columns;
}

static size_t all_pixels_of(struct extent extent) {
    return (size_t)extent.batches * pixels_of(extent);
}

// The rows nearest to `pixels` that cut the extent evenly.
static int32_t rows_for(const struct step *step, struct extent extent, size_t pixels) {
    const size_t columns = (size_t)extent.columns;
    const size_t rows = max_size((pixels + columns / 2) / columns, 1);
    const size_t even = divide_up((size_t)extent.rows, divide_up((size_t)extent.rows, rows));
    return (int32_t)min_size(round_up(even, (size_t)step_row_unit(step)), (size_t)extent.rows);
}

// Rather one piece a little too long than a second that is very short.
static size_t stretch(size_t piece, size_t whole) {
    return whole <= piece + piece / 2 ? whole : piece;
}

// Scratch of this size hardly adds to a line buffer, so the slowest paces need not go below it.
static size_t negligible_bytes(const struct step *step) {
    const tarsia_type type = step->main->call->outputs[0].tensor->type;
    return (size_t)step->extent.columns * (size_t)step->extent.channels * tarsia_type_bytes(type) /
           2;
}

static size_t choose_block(const struct step *step, struct pace pace) {
    const struct kernel *kernel = &step->main->kernel;
    size_t pixels = min_size(kernel->block_pixels, pace.pixels);
    while (pixels != 0 && 2 * pixels <= kernel->block_pixels &&
           kernel_scratch_bytes(kernel, 2 * pixels) <= negligible_bytes(step)) {
        pixels *= 2;
    }
    return pixels;
}

static struct extent choose_tile(const struct step *step, struct extent band, struct pace pace,
                                 size_t block_pixels) {
    const struct kernel *kernel = &step->main->kernel;
    struct extent tile = band;
    tile.batches = 1;
    size_t unit = LEAST_TILE_PIXELS;
    if (kernel->block_pixels != 0) {
        const size_t channels = round_up(BLOCK_TILE_CHANNELS, (size_t)kernel->channel_step);
        tile.channels = (int32_t)stretch(channels, (size_t)band.channels);
        unit = max_size(min_size(block_pixels, pace.pixels), 1);
    }
    const size_t room =
        min_size(max_size((size_t)pace.pixels * TILE_BYTES_PER_PACE_PIXEL, negligible_bytes(step)),
                 MOST_TILE_BYTES);
    const size_t element_bytes = tarsia_type_bytes(step->main->call->outputs[0].tensor->type);
    if (link_is_elementwise(step->main)) {
        tile.channels = (int32_t)stretch(room / element_bytes, (size_t)band.channels);
        unit = 1;
    }
    const size_t fitting = room / element_bytes / (size_t)tile.channels;
    const size_t pixels = max_size(fitting / unit, 1) * unit;
    tile.columns = (int32_t)stretch(pixels, (size_t)band.columns);
    tile.rows = tile.columns == band.columns ? rows_for(step, band, pixels)
                                             : (int32_t)min_int(step_row_unit(step), band.rows);
    // Small images share a block, and so a pass through the weights.
    if (kernel->block_pixels != 0) {
        tile.batches =
            (int32_t)clamp_int((int64_t)(unit / pixels_of(step->extent)), 1, band.batches);
    }
    return tile;
}

static float pieces(int32_t size, int32_t piece) {
    return (float)divide_up((size_t)size, (size_t)piece);
}

// The cycles of all threads together.
static float estimate_work(const struct step *step, const struct tiling *tiling, struct extent band,
                           const struct target *target) {
    const struct kernel *main = &step->main->kernel;
    const struct extent tile = tiling->tile;
    const float strips = pieces(step->extent.batches, tile.batches) *
                         pieces(step->extent.rows, band.rows) * pieces(band.rows, tile.rows) *
                         pieces(band.columns, tile.columns);
    const float calls = strips * pieces(band.channels, tile.channels);
    float work = calls * (float)main->call_cycles;
    for (size_t link = 0; link < step->description.nodes.count; link++) {
        work += (float)step->links[link].kernel.cycles + calls * call_cycles;
    }
    float passes = 1;
    if (tiling->block_pixels != 0) {
        const float blocks = strips * (float)divide_up(all_pixels_of(tile), tiling->block_pixels);
        work += blocks * (float)main->block_cycles;
        passes = blocks;
    }
    const float weight_bytes = (float)main->packing.bytes;
    return work + weight_bytes / weight_bytes_per_cycle +
           (passes - 1) * missed_share(main->packing.bytes, target) * weight_bytes /
               reloaded_bytes_per_cycle;
}

static struct tiling whole_node_tiling(const struct step *step, struct step_cost *cost) {
    const size_t elements = tarsia_shape_elements(&step->main->call->outputs[0].tensor->shape);
    *cost = (struct step_cost){.cycles = (float)step->description.macs +
                                         (float)elements * REFERENCE_CYCLES_PER_ELEMENT};
    return (struct tiling){
        .band_rows = step->extent.rows,
        .scratch_stride = round_up(step->main->kernel.scratch_bytes, BLOCK_ALIGNMENT),
        .scratch_copies = 1,
    };
}

static void lay_out_scratch(const struct step *step, struct tiling *tiling) {
    size_t kernel_bytes = 0;
    for (size_t link = 0; link < step->description.nodes.count; link++) {
        const struct kernel *kernel = &step->links[link].kernel;
        kernel_bytes = max_size(kernel_bytes, kernel_scratch_bytes(kernel, tiling->block_pixels));
    }
    const size_t elements = all_pixels_of(tiling->tile) * (size_t)tiling->tile.channels;
    tiling->tiles_offset = round_up(kernel_bytes, BLOCK_ALIGNMENT);
    tiling->tile_stride = round_up(elements * step->tile_element_bytes, BLOCK_ALIGNMENT);
    tiling->scratch_stride = saturating_add(
        tiling->tiles_offset, saturating_multiply(tiling->tile_stride, step->tile_count));
}

bool tiling_suits(const struct step *step, struct pace pace) {
    if (pace.is_private && step->has_one_thread) {
        return false;
    }
    if (pace.is_banded) {
        return step->has_bands && (pace.pixels < pixels_of(step->extent) || pace.is_private);
    }
    const bool is_limited = step->description.nodes.count > 1 &&
                            pace.pixels < MOST_TILE_BYTES / TILE_BYTES_PER_PACE_PIXEL;
    return pace.pixels >= MOST_PACE_PIXELS || is_limited ||
           pace.pixels < min_size(step->main->kernel.block_pixels, pixels_of(step->extent));
}

struct tiling tiling_make(const struct step *step, struct pace pace, const struct target *target,
                          struct step_cost *cost) {
    const struct kernel *main = &step->main->kernel;
    if (main->run_window == NULL) {
        return whole_node_tiling(step, cost);
    }
    struct extent band = step->extent;
    if (pace.is_banded) {
        band.batches = 1;
        band.rows = rows_for(step, step->extent, pace.pixels);
    }
    const size_t block_pixels = choose_block(step, pace);
    struct tiling tiling = {
        .band_rows = band.rows,
        .tile =
            step->description.nodes.count > 1 ? choose_tile(step, band, pace, block_pixels) : band,
    };
    tiling.block_pixels = stretch(block_pixels, all_pixels_of(tiling.tile));
    lay_out_scratch(step, &tiling);

    const float work = estimate_work(step, &tiling, band, target);
    const float bands =
        pieces(step->extent.batches, band.batches) * pieces(step->extent.rows, band.rows);
    const size_t threads = pace.is_private || step->has_one_thread ? 1 : pace.threads;
    // With fewer threads than the pool has, each task needs scratch of its own.
    const bool allows_spares = threads == target->thread_count;
    tiling.shares = partition_for_kernel(
        main, band, partition_tasks_worth(work / bands, threads, allows_spares));
    tiling.scratch_copies = min_size(partition_task_count(&tiling.shares), threads);

    const float share = partition_slowest_share(&tiling.shares, threads);
    const float reloaded =
        (1 - missed_share(main->packing.bytes, target)) * (float)main->packing.bytes;
    *cost = (struct step_cost){
        .cycles =
            work * share + bands * (band_cycles + (tiling.scratch_copies > 1 ? fork_cycles : 0)),
        .reload_cycles = (bands - 1) * reloaded / reloaded_bytes_per_cycle,
    };
    return tiling;
}
