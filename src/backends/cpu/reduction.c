// Sums, means and extremes over adjacent axes.
#include <float.h>

#include "backends/cpu/cpu.h"

// With more terms, a sum of bytes is not exact as a float, and one of floats loses precision.
static const size_t most_terms = 1 << 16;

// The input is seen as [outer][terms][inner], and the output as [outer][inner].
struct reduction {
    void (*reduce)(const struct reduction_block *block);
    struct reduction_block block; // what all blocks share
    size_t inner;
    size_t element_bytes;
    struct extent output;
};

// Adjacent results, from number `first` of the whole output.
static void reduce_run(const struct kernel_call *call, size_t first, size_t count,
                       unsigned char *output) {
    const struct reduction *reduction = call->parameters;
    const size_t inner = reduction->inner;
    struct reduction_block block = reduction->block;
    for (size_t result = first; result < first + count; result += block.result_count) {
        const size_t left = first + count - result;
        const size_t start = result / inner * inner * block.term_count + result % inner;
        block.input = call->inputs[0].data + start * reduction->element_bytes;
        block.output = output + (result - first) * reduction->element_bytes;
        block.result_count = inner == 1 ? left : min_size(left, inner - result % inner);
        reduction->reduce(&block);
    }
}

static void run_reduction(const struct kernel_call *call) {
    const struct reduction *reduction = call->parameters;
    const struct window *window = &call->window;
    const struct extent extent = reduction->output;
    const size_t channels = range_size(window->channels);
    const size_t columns = range_size(window->columns);
    const bool pixels_join = channels == (size_t)extent.channels &&
                             call->output.pixel_stride == channels * reduction->element_bytes;
    const size_t joined = pixels_join ? columns : 1;
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t row = window->rows.begin; row < window->rows.end; row++) {
            unsigned char *output =
                window_row(&call->output, window, batch, row, reduction->element_bytes);
            const int32_t pixel =
                (batch * extent.rows + row) * extent.columns + window->columns.begin;
            for (size_t column = 0; column < columns; column += joined) {
                const size_t first = ((size_t)pixel + column) * (size_t)extent.channels +
                                     (size_t)window->channels.begin;
                reduce_run(call, first, joined * channels,
                           output + column * call->output.pixel_stride);
            }
        }
    }
}

// False unless the reduced axes are adjacent, but for axes of size 1.
static bool find_layout(const struct cpu_request *request, struct reduction *reduction) {
    const tarsia_shape *shape = &request->input->shape;
    const uint32_t axes = reduced_axes(request->node);
    size_t terms = 1;
    reduction->inner = 1;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        const size_t size = (size_t)shape->dimensions[axis];
        if ((axes >> axis & 1U) == 0) {
            reduction->inner *= terms > 1 ? size : 1;
        } else if (size > 1 && reduction->inner > 1) {
            return false;
        } else {
            terms *= size;
        }
    }
    reduction->block.term_count = terms;
    reduction->block.term_stride = reduction->inner * reduction->element_bytes;
    return terms <= most_terms || request->descriptor == &operator_reduce_max ||
           request->descriptor == &operator_reduce_min;
}

// The microkernel starts from infinity. Clamping its result is the same as a finite start.
static void bound_extreme(const struct cpu_request *request, struct output_coding *coding) {
    const struct reduction_attributes *attributes = request->node->attributes;
    if (attributes->from_infinity != 0) {
        return;
    }
    if (request->descriptor == &operator_reduce_max) {
        coding->lowest = -FLT_MAX;
    } else {
        coding->highest = FLT_MAX;
    }
}

tarsia_status prepare_reduction(const struct cpu_request *request, struct kernel *kernel,
                                tarsia_error *error) {
    const bool is_sum =
        request->descriptor == &operator_sum || request->descriptor == &operator_mean;
    struct reduction reduction = {.element_bytes = tarsia_type_bytes(request->input->type),
                                  .output = extent_of(&request->output->shape)};
    if (!(is_sum ? is_float_or_steps(request->input) : is_float_or_byte(request->input)) ||
        !find_layout(request, &reduction)) {
        return TARSIA_OK;
    }
    struct reduction_block *block = &reduction.block;
    const enum element_kind kind = kind_of(request->input);
    const tarsia_tensor stored = {.type = request->input->type};
    block->input_coding = input_coding_of(is_sum ? request->input : &stored);
    block->output_coding = output_coding_of(is_sum ? request->output : &stored, ACTIVATION_NONE);
    if (!is_sum && kind == ELEMENTS_FLOAT) {
        bound_extreme(request, &block->output_coding);
    }
    double factor =
        is_sum && kind == ELEMENTS_BYTE ? scale_ratio(request->input, request->output) : 1;
    factor /= request->descriptor == &operator_mean ? (double)block->term_count : 1;
    block->factor = request->descriptor == &operator_reduce_min ? -1 : (float)factor;
    reduction.reduce =
        request->microkernels.reducing->reduce[is_sum ? REDUCING_SUM : REDUCING_EXTREME][kind];
    kernel->name = request->descriptor->name;
    kernel->run_window = run_reduction;
    kernel->needs_dense_input = true;
    kernel->channel_step = CACHE_LINE_CHANNELS;
    kernel->cycles = tarsia_shape_elements(&request->input->shape) /
                     request->microkernels.float_gemm->panel.lanes * 2;
    return keep_parameters(request, &reduction, sizeof(reduction), kernel, error);
}
