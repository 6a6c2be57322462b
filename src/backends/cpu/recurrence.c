// recurrence with constant weights, which are packed for the float GEMM. The batches of a step then
// share one pass over them.
#include "ops/recurrence.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/training_microkernels.h"
#include "backends/cpu/weights.h"

struct packed_cell {
    const struct float_gemm *gemm;
    const struct float_moves *moves;
    const struct routines *routines;
    struct weight_part parts[2];
    size_t units;
};

// Where the panels from `row` of a part on start, in floats.
static size_t panel_offset(const struct packed_cell *cell, size_t part, size_t row) {
    const size_t lanes = cell->gemm->panel.lanes;
    return (round_up(cell->parts[part].first_row, lanes) + round_up(row, lanes)) *
           (1 + cell->units);
}

static size_t packed_bytes(const struct packed_cell *cell) {
    return saturating_multiply(panel_offset(cell, 1, cell->parts[1].row_count), sizeof(float));
}

static void pack(const void *parameters, const struct operator_call *node, void *packed) {
    const struct packed_cell *cell = parameters;
    const struct panel_shape shape = cell->gemm->panel;
    const float *weights = node->inputs[RECURRENCE_WEIGHTS].data;
    const float *bias = node->inputs[RECURRENCE_BIAS].data;
    memset(packed, 0, packed_bytes(cell));
    for (size_t part = 0; part < COUNT_OF(cell->parts); part++) {
        for (size_t row = 0; row < cell->parts[part].row_count; row += shape.nr) {
            const size_t first = cell->parts[part].first_row + row;
            const size_t count = min_size(cell->parts[part].row_count - row, shape.nr);
            const size_t width = round_up(count, shape.lanes);
            float *panel = (float *)packed + panel_offset(cell, part, row);
            if (bias != NULL) {
                memcpy(panel, bias + first, count * sizeof(float));
            }
            cell->moves->transpose(&(struct float_rows){
                (const unsigned char *)(weights + first * cell->units), cell->units * sizeof(float),
                (unsigned char *)(panel + width), width * sizeof(float), count, cell->units});
        }
    }
}

static void multiply(const void *context, const struct recurrent_product *product) {
    const struct whole_call *call = context;
    const struct packed_cell *cell = call->parameters;
    const unsigned char *pointers[RECURRENCE_BLOCK];
    for (size_t index = 0; index < product->count; index++) {
        pointers[index] = (const unsigned char *)(product->vectors + index * cell->units);
    }
    const struct gathered_pixels pixels = {pointers, .pixel_count = product->count,
                                           .segment_count = 1, .segment_length = cell->units};
    const size_t nr = cell->gemm->panel.nr;
    const size_t rows = cell->parts[product->part].row_count;
    const size_t panels = divide_up(rows, nr);
    for (size_t index = 0; index < panels; index++) {
        // Each step starts with the panels that the last one left in the cache.
        const size_t row = (product->time % 2 == 0 ? index : panels - 1 - index) * nr;
        const struct panel_output output = {
            .data = (unsigned char *)(product->results + row),
            .pixel_stride = (cell->parts[0].row_count + cell->parts[1].row_count) * sizeof(float),
            .channel_count = min_size(rows - row, nr),
            .coding = {-INFINITY, INFINITY, 0},
        };
        cell->gemm->multiply(
            &pixels, (const float *)call->packed + panel_offset(cell, product->part, row), &output);
    }
}

static tarsia_status run(const struct whole_call *call, tarsia_error *error) {
    struct operator_call node = call->node;
    node.routines = ((const struct packed_cell *)call->parameters)->routines;
    const uint64_t float_mode = cpu_flush_subnormals();
    const tarsia_status status = recurrence_run(&node, multiply, call, error);
    cpu_restore_float_mode(float_mode);
    return status;
}

tarsia_status prepare_recurrence(const struct cpu_request *request, struct kernel *kernel,
                                 tarsia_error *error) {
    const struct operator_call *node = request->node;
    const struct weights weights = weights_of(node);
    if (request->leaves_weights_unpacked || !weights_are_constant(&weights)) {
        return TARSIA_OK;
    }
    const struct packed_cell cell = {
        .gemm = request->microkernels.float_gemm,
        .moves = request->microkernels.float_moves,
        .routines = request->microkernels.routines,
        .parts = {recurrence_part(node, 0), recurrence_part(node, 1)},
        .units = (size_t)last_dimension(&node->inputs[RECURRENCE_WEIGHTS]),
    };
    kernel->name = cell.gemm->name;
    kernel->run_whole = run;
    kernel->scratch_bytes = recurrence_scratch_bytes(node);
    kernel->packing =
        weights_packing(&weights, "recurrence",
                        (uint64_t)cell.gemm->panel.nr << 48 |
                            (uint64_t)cell.gemm->panel.lanes << 32 | cell.parts[0].row_count);
    kernel->packing.bytes = packed_bytes(&cell);
    kernel->packing.pack = pack;
    return keep_parameters(request, &cell, sizeof(cell), kernel, error);
}
