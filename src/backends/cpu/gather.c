#include "backends/cpu/gather.h"

#include <string.h>

#include "base/allocator.h"
#include "base/compiler.h"

// From here on a tap is long enough that starting a segment for each costs little.
static const size_t fewest_channels_for_tap_segments = 32;

// The output positions at which taps `first_tap` to `last_tap` are all inside the input.
static struct range positions_inside(const struct axis_geometry *axis, int64_t first_tap,
                                     int64_t last_tap) {
    const int64_t lowest = max_int(axis->pad_before - first_tap * axis->dilation, 0);
    const int64_t limit =
        max_int((int64_t)axis->input_size + axis->pad_before - last_tap * axis->dilation, 0);
    const int64_t begin = min_int((lowest + axis->stride - 1) / axis->stride, axis->output_size);
    const int64_t end = (limit + axis->stride - 1) / axis->stride;
    return (struct range){(int32_t)begin, (int32_t)clamp_int(end, begin, axis->output_size)};
}

static size_t segment_bytes(const struct gatherer *gatherer) {
    return gatherer->segment_length * gatherer->element_bytes;
}

static size_t most_patched_pixels(const struct gatherer *gatherer, size_t block_pixels) {
    if (gatherer->taps_per_segment == 1) {
        return 0;
    }
    const size_t width = (size_t)gatherer->geometry.columns.output_size;
    const size_t per_row = width - range_size(gatherer->inner_columns);
    const size_t rows = divide_up(block_pixels - 1, max_size(width, 1)) + 1;
    return min_size(per_row * rows, block_pixels);
}

void gatherer_finish(struct gatherer *gatherer, bool taps_touch) {
    const struct axis_geometry *rows = &gatherer->geometry.rows;
    const struct axis_geometry *columns = &gatherer->geometry.columns;
    const bool joins_taps = taps_touch && columns->dilation == 1 &&
                            gatherer->tap_length < fewest_channels_for_tap_segments;
    gatherer->taps_per_segment = joins_taps ? (size_t)columns->filter_size : 1;
    gatherer->segment_count =
        (size_t)rows->filter_size * (size_t)columns->filter_size / gatherer->taps_per_segment;
    gatherer->segment_length = gatherer->tap_length * gatherer->taps_per_segment;
    gatherer->inner_columns = positions_inside(columns, 0, columns->filter_size - 1);
    gatherer->is_padded =
        range_size(gatherer->inner_columns) != (size_t)columns->output_size ||
        range_size(positions_inside(rows, 0, rows->filter_size - 1)) != (size_t)rows->output_size;
    gatherer->is_pointwise = is_pointwise(rows) && is_pointwise(columns);
}

struct gather_scratch gather_lay_out(const struct gatherer *gatherer, size_t block_pixels) {
    const size_t pointer_bytes =
        saturating_multiply(gatherer->segment_count, block_pixels * sizeof(void *));
    const size_t patch_bytes =
        saturating_multiply(most_patched_pixels(gatherer, block_pixels),
                            saturating_multiply(gatherer->segment_count, segment_bytes(gatherer)));
    const size_t patch_offset =
        saturating_add(pointer_bytes, gatherer->is_padded ? segment_bytes(gatherer) : 0);
    return (struct gather_scratch){
        .block_pixels = block_pixels,
        .padding_offset = pointer_bytes,
        .patch_offset = patch_offset,
        .bytes = round_up(saturating_add(patch_offset, patch_bytes), BLOCK_ALIGNMENT),
    };
}

void gather_begin(const struct gatherer *gatherer, const struct gather_scratch *layout,
                  void *scratch) {
    memset((unsigned char *)scratch + layout->padding_offset, gatherer->padding_byte,
           layout->patch_offset - layout->padding_offset);
}

// Fills the table for some adjacent pixels of one output row.
struct run {
    const struct gatherer *gatherer;
    size_t pixel_stride; // the input's
    size_t pointer_stride;
    struct range columns;
    const unsigned char *padding;
    unsigned char *next_patch;
};

// Patches are a few bytes, for which a call of memcpy would take longest.
static ALWAYS_INLINE void copy_short(unsigned char *destination, const unsigned char *source,
                                     size_t count) {
    if (count >= sizeof(uint64_t)) {
        const size_t last = count - sizeof(uint64_t);
        for (size_t offset = 0; offset < last; offset += sizeof(uint64_t)) {
            memcpy(destination + offset, source + offset, sizeof(uint64_t));
        }
        memcpy(destination + last, source + last, sizeof(uint64_t));
    } else if (count >= sizeof(uint32_t)) {
        const size_t last = count - sizeof(uint32_t);
        memcpy(destination, source, sizeof(uint32_t));
        memcpy(destination + last, source + last, sizeof(uint32_t));
    } else {
        destination[0] = source[0];
        destination[count / 2] = source[count / 2];
        destination[count - 1] = source[count - 1];
    }
}

// The segments of a pixel near the edge that start at input column `first`: one for each filter
// row, `step` apart. Each entry holds its input row, or NULL outside the image.
static void gather_edge(struct run *run, int64_t first, const unsigned char **pointer,
                        size_t step) {
    const struct gatherer *gatherer = run->gatherer;
    const int64_t taps = (int64_t)gatherer->taps_per_segment;
    const int64_t begin = max_int(first, 0);
    const int64_t end = min_int(first + taps, gatherer->geometry.columns.input_size);
    const size_t offset = (size_t)begin * run->pixel_stride;
    const size_t skipped = (size_t)(begin - first) * run->pixel_stride;
    const size_t copied = (size_t)(end - begin) * run->pixel_stride;
    const size_t patch_bytes = segment_bytes(gatherer);
    const unsigned char *padding = run->padding;
    unsigned char *patch = run->next_patch;
    for (int32_t rows = gatherer->geometry.rows.filter_size; rows > 0; rows--, pointer += step) {
        if (*pointer == NULL || begin >= end) {
            *pointer = padding;
        } else if (end - begin == taps) {
            *pointer += offset;
        } else {
            copy_short(patch + skipped, *pointer + offset, copied);
            *pointer = patch;
            patch += patch_bytes;
        }
    }
    run->next_patch = patch;
}

// Four at a time, as a loop of one store waits for its branch.
static void fill_pointers(const unsigned char **pointers, size_t count, const unsigned char *first,
                          size_t step) {
    size_t index = 0;
    for (; index + 4 <= count; index += 4) {
        UNROLL
        for (size_t pixel = 0; pixel < 4; pixel++) {
            pointers[index + pixel] = first + (index + pixel) * step;
        }
    }
    for (; index < count; index++) {
        pointers[index] = first + index * step;
    }
}

// The segments that start at column `tap` of the filter. `pointers` has the first filter row's
// entry for the run's first pixel, and the next row's is `step` on.
static void gather_tap(struct run *run, const struct image *input, struct pixel_block start,
                       int64_t tap, const unsigned char **pointers, size_t step) {
    const struct axis_geometry rows = run->gatherer->geometry.rows;
    const struct axis_geometry *columns = &run->gatherer->geometry.columns;
    const int64_t stride = columns->stride;
    const struct range inner = range_intersect(run->gatherer->inner_columns, run->columns);
    const size_t count = range_size(run->columns);
    const size_t before = (size_t)(inner.begin - run->columns.begin);
    const size_t after = before + range_size(inner);
    const int64_t first =
        run->columns.begin * stride + tap * columns->dilation - columns->pad_before;
    const size_t offset = (size_t)(first + (int64_t)before * stride) * run->pixel_stride;
    for (int32_t index = 0; index < rows.filter_size; index++) {
        const int32_t number = start.row * rows.stride + index * rows.dilation - rows.pad_before;
        const bool is_inside = number >= 0 && number < rows.input_size;
        const unsigned char *row = is_inside ? image_row(input, start.batch, number) : NULL;
        const unsigned char **entries = pointers + (size_t)index * step;
        if (before != after) {
            fill_pointers(entries + before, after - before, is_inside ? row + offset : run->padding,
                          is_inside ? (size_t)stride * run->pixel_stride : 0);
        }
        for (size_t pixel = before == 0 ? after : 0; pixel < count;
             pixel = pixel + 1 == before ? after : pixel + 1) {
            entries[pixel] = row;
        }
    }
    for (size_t pixel = before == 0 ? after : 0; pixel < count;
         pixel = pixel + 1 == before ? after : pixel + 1) {
        gather_edge(run, first + (int64_t)pixel * stride, pointers + pixel, step);
    }
}

static void gather_run(struct run *run, const struct image *input, struct pixel_block start,
                       const unsigned char **pointers) {
    const size_t taps = run->gatherer->taps_per_segment == 1
                            ? (size_t)run->gatherer->geometry.columns.filter_size
                            : 1;
    for (size_t tap = 0; tap < taps; tap++) {
        gather_tap(run, input, start, (int64_t)tap, pointers + tap * run->pointer_stride,
                   taps * run->pointer_stride);
    }
}

// For an image of one column, as in a model of sound, where each run would be a single pixel.
static void gather_column(const struct run *run, const struct image *shared_input,
                          struct pixel_block block, const unsigned char **pointers) {
    // Copies that no store can alias.
    const struct axis_geometry rows = run->gatherer->geometry.rows;
    const struct image input = *shared_input;
    for (int32_t tap = 0; tap < rows.filter_size; tap++, pointers += run->pointer_stride) {
        int32_t row = block.row * rows.stride + tap * rows.dilation - rows.pad_before;
        for (size_t pixel = 0; pixel < block.count; pixel++, row += rows.stride) {
            pointers[pixel] = row >= 0 && row < rows.input_size
                                  ? image_row(&input, block.batch, row)
                                  : run->padding;
        }
    }
}

static void gather_runs(struct run *run, const struct image *input, struct pixel_block block,
                        const unsigned char **pointers) {
    for (size_t done = 0; done < block.count; done += range_size(run->columns)) {
        const int64_t end = block.column + (int64_t)(block.count - done);
        run->columns.begin = block.column;
        run->columns.end = (int32_t)min_int(end, run->gatherer->geometry.columns.output_size);
        gather_run(run, input, block, pointers + done);
        block.row = block.row + 1 < run->gatherer->geometry.rows.output_size ? block.row + 1 : 0;
        block.batch += block.row == 0;
        block.column = 0;
    }
}

unsigned char *gather_evenly_spaced(const struct gatherer *gatherer, const struct image *input,
                                    struct pixel_block block) {
    if (!gatherer->is_pointwise) {
        return NULL;
    }
    const size_t width = (size_t)gatherer->geometry.columns.input_size;
    const struct range rest = {block.row, gatherer->geometry.rows.input_size};
    const size_t joined = (size_t)image_joined_rows(input, rest, width) * width;
    return (size_t)block.column + block.count <= joined
               ? image_pixel(input, block.batch, block.row, block.column)
               : NULL;
}

struct gathered_pixels gather_block(const struct gatherer *gatherer,
                                    const struct gather_scratch *layout, const struct image *input,
                                    struct pixel_block block, void *scratch) {
    const unsigned char **pointers = scratch;
    struct run run = {
        .gatherer = gatherer,
        .pixel_stride = input->pixel_stride,
        .pointer_stride = layout->block_pixels,
        .padding = (unsigned char *)scratch + layout->padding_offset,
        .next_patch = (unsigned char *)scratch + layout->patch_offset,
    };
    const unsigned char *first = gather_evenly_spaced(gatherer, input, block);
    const struct axis_geometry *columns = &gatherer->geometry.columns;
    const bool is_in_one_image =
        (size_t)block.row + block.count <= (size_t)gatherer->geometry.rows.output_size;
    if (first != NULL) {
        fill_pointers(pointers, block.count, first, input->pixel_stride);
    } else if (columns->output_size == 1 && columns->filter_size == 1 && columns->pad_before == 0 &&
               is_in_one_image) {
        gather_column(&run, input, block, pointers);
    } else {
        memset(run.next_patch, gatherer->padding_byte, layout->bytes - layout->patch_offset);
        gather_runs(&run, input, block, pointers);
    }
    return (struct gathered_pixels){
        .pointers = pointers,
        .pointer_stride = layout->block_pixels,
        .pixel_count = block.count,
        .segment_count = gatherer->segment_count,
        .segment_length = gatherer->segment_length,
    };
}
