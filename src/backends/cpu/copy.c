// concatenation and pad as window kernels: both place their inputs in the output, and pad fills in
// the rest. Unlike the reference kernels they write each byte once, and on several threads.
#include <string.h>

#include "backends/cpu/cpu.h"
#include "ops/copying.h"

enum {
    // Up to here a call to memcpy costs more than its copying.
    SHORT_PIXEL_BYTES = 256
};

struct placement_plan {
    const struct window *places; // where each input lies in the output
    size_t input_count;
    size_t element_bytes;
    bool fills;
    uint8_t fill_byte;
};

struct row {
    int32_t batch;
    int32_t number;
};

// Some adjacent pixels of a row, each cut to some channels.
struct strip {
    unsigned char *data;
    size_t pixel_stride;
    size_t pixel_count;
    size_t pixel_bytes;
};

static struct strip strip_of(const struct kernel_call *call, struct row row, struct range columns,
                             struct range channels) {
    const struct placement_plan *plan = call->parameters;
    const size_t stride = call->output.pixel_stride;
    if (range_size(columns) == 0 || range_size(channels) == 0) {
        return (struct strip){0};
    }
    return (struct strip){
        .data = image_element(&call->output, row.batch, row.number, columns.begin,
                              (size_t)channels.begin * plan->element_bytes),
        .pixel_stride = stride,
        .pixel_count = range_size(columns),
        .pixel_bytes = range_size(channels) * plan->element_bytes,
    };
}

static void copy_strip(struct strip strip, const unsigned char *source, size_t source_stride) {
    if (source != strip.data) {
        copy_runs(&(struct runs){strip.data, source, (ptrdiff_t)strip.pixel_stride,
                                 (ptrdiff_t)source_stride, strip.pixel_count, strip.pixel_bytes});
    }
}

static void fill_strip(struct strip strip, uint8_t byte) {
    if (strip.pixel_count == 0) {
        return;
    }
    if (strip.pixel_stride == strip.pixel_bytes) {
        memset(strip.data, byte, strip.pixel_count * strip.pixel_bytes);
        return;
    }
    unsigned char pixel[SHORT_PIXEL_BYTES];
    memset(pixel, byte, sizeof(pixel));
    for (size_t left = strip.pixel_bytes; left > 0; left -= strip.pixel_bytes) {
        strip.pixel_bytes = min_size(left, sizeof(pixel));
        copy_strip(strip, pixel, 0);
        strip.data += left > strip.pixel_bytes ? strip.pixel_bytes : 0;
    }
}

// Fills the window's part of a row, but for a rectangle of columns and channels.
static void fill_around(const struct kernel_call *call, struct row row, struct range columns,
                        struct range channels) {
    const uint8_t byte = ((const struct placement_plan *)call->parameters)->fill_byte;
    const struct window *window = &call->window;
    const struct range left = {window->columns.begin, columns.begin};
    const struct range right = {columns.end, window->columns.end};
    const struct range before = {window->channels.begin, channels.begin};
    const struct range after = {channels.end, window->channels.end};
    fill_strip(strip_of(call, row, left, window->channels), byte);
    fill_strip(strip_of(call, row, columns, before), byte);
    fill_strip(strip_of(call, row, columns, after), byte);
    fill_strip(strip_of(call, row, right, window->channels), byte);
}

static void place_row(const struct kernel_call *call, size_t input, int32_t batch, int32_t row) {
    const struct placement_plan *plan = call->parameters;
    const struct window *place = &plan->places[input];
    const struct range channels = range_intersect(place->channels, call->window.channels);
    struct range columns = range_intersect(place->columns, call->window.columns);
    if (!range_contains(place->batches, batch) || !range_contains(place->rows, row)) {
        columns.end = columns.begin;
    }
    const struct row output = {batch, row};
    const struct strip strip = strip_of(call, output, columns, channels);
    if (strip.pixel_count != 0) {
        const struct image *image = &call->inputs[input];
        const unsigned char *pixel =
            image_pixel(image, batch - place->batches.begin, row - place->rows.begin,
                        columns.begin - place->columns.begin);
        const size_t skipped = (size_t)(channels.begin - place->channels.begin);
        copy_strip(strip, pixel + skipped * plan->element_bytes, image->pixel_stride);
    }
    if (plan->fills) {
        fill_around(call, output, columns, channels);
    }
}

// An image of one column, such as a stream's history, has its rows copied like pixels.
static void place_column(const struct kernel_call *call, size_t input, int32_t batch) {
    const struct placement_plan *plan = call->parameters;
    const struct window *place = &plan->places[input];
    const struct image *image = &call->inputs[input];
    const struct range channels = range_intersect(place->channels, call->window.channels);
    struct range rows = range_intersect(place->rows, call->window.rows);
    while (range_contains(place->batches, batch) && range_size(channels) != 0 &&
           rows.begin < rows.end) {
        const struct range source = {rows.begin - place->rows.begin, rows.end - place->rows.begin};
        const size_t skipped = (size_t)(channels.begin - place->channels.begin);
        struct strip strip =
            strip_of(call, (struct row){batch, rows.begin}, place->columns, channels);
        strip.pixel_count = (size_t)min_int(image_joined_rows(&call->output, rows, 1),
                                            image_joined_rows(image, source, 1));
        copy_strip(strip,
                   image_element(image, batch - place->batches.begin, source.begin, 0,
                                 skipped * plan->element_bytes),
                   image->pixel_stride);
        rows.begin += (int32_t)strip.pixel_count;
    }
}

static void run_columns(const struct kernel_call *call) {
    const struct placement_plan *plan = call->parameters;
    for (int32_t batch = call->window.batches.begin; batch < call->window.batches.end; batch++) {
        for (size_t input = 0; input < plan->input_count; input++) {
            place_column(call, input, batch);
        }
    }
}

static void run(const struct kernel_call *call) {
    const struct placement_plan *plan = call->parameters;
    const struct window *window = &call->window;
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t row = window->rows.begin; row < window->rows.end; row++) {
            for (size_t input = 0; input < plan->input_count; input++) {
                place_row(call, input, batch, row);
            }
        }
    }
}

// The range of a window that stands for `axis` of a tensor of rank 4 or less.
static struct range *axis_range(struct window *window, int32_t axis, int32_t rank) {
    struct range *ranges[] = {&window->channels, &window->columns, &window->rows, &window->batches};
    return ranges[rank - 1 - axis];
}

static void shift(struct range *range, int32_t distance) {
    range->begin += distance;
    range->end += distance;
}

static tarsia_status finish(const struct cpu_request *request, struct placement_plan *plan,
                            struct kernel *kernel, tarsia_error *error) {
    plan->element_bytes = tarsia_type_bytes(request->output->type);
    kernel->name = "copy";
    const bool is_column = !plan->fills && extent_of(&request->output->shape).columns == 1;
    kernel->run_window = is_column ? run_columns : run;
    kernel->input_places = plan->places;
    kernel->fills_around_inputs = plan->fills;
    kernel->channel_step = CACHE_LINE_CHANNELS;
    kernel->cycles = tarsia_tensor_bytes(request->output) / 16;
    return keep_parameters(request, plan, sizeof(*plan), kernel, error);
}

tarsia_status prepare_concatenation(const struct cpu_request *request, struct kernel *kernel,
                                    tarsia_error *error) {
    const struct operator_call *node = request->node;
    const struct concatenation_attributes *attributes = node->attributes;
    const int32_t rank = request->output->shape.rank;
    bool is_plain_copy = rank >= 1 && rank <= 4 && attributes->activation == ACTIVATION_NONE;
    for (size_t index = 0; index < node->input_count; index++) {
        is_plain_copy = is_plain_copy && same_encoding(node->inputs[index].tensor, request->output);
    }
    if (!is_plain_copy) {
        return TARSIA_OK;
    }
    struct window *places = region_allocate(request->region, node->input_count, sizeof(*places));
    if (places == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    int32_t position = 0;
    for (size_t index = 0; index < node->input_count; index++) {
        places[index] = whole_window(extent_of(&node->inputs[index].tensor->shape));
        struct range *range = axis_range(&places[index], (attributes->axis + rank) % rank, rank);
        shift(range, position);
        position = range->end;
    }
    struct placement_plan plan = {.places = places, .input_count = node->input_count};
    return finish(request, &plan, kernel, error);
}

tarsia_status prepare_pad(const struct cpu_request *request, struct kernel *kernel,
                          tarsia_error *error) {
    const int32_t rank = request->output->shape.rank;
    // The fill is one repeated byte.
    const bool has_wide_zero =
        request->output->type == TARSIA_INT16 && encoding_of(request->output).zero_point != 0;
    if (rank > 4 || request->node->inputs[2].tensor != NULL || has_wide_zero) {
        return TARSIA_OK;
    }
    struct window place = whole_window(extent_of(&request->input->shape));
    for (int32_t axis = 0; axis < rank; axis++) {
        const int64_t before = operand_integer(&request->node->inputs[1], 2 * (size_t)axis);
        shift(axis_range(&place, axis, rank), (int32_t)before);
    }
    struct placement_plan plan = {
        .places = region_copy(request->region, &place, 1, sizeof(place)),
        .input_count = 1,
        .fills = true,
        .fill_byte =
            is_8_bit(request->output->type) ? (uint8_t)encoding_of(request->output).zero_point : 0,
    };
    return plan.places == NULL ? FAIL_OUT_OF_MEMORY(error) : finish(request, &plan, kernel, error);
}
