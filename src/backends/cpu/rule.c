// Any element-wise node that has no microkernel: the reference's own rule, applied to windows, so
// that the node can be fused and shared among threads.
#include "backends/cpu/elementwise.h"
#include "graph/shape.h"

// Widening, a call and narrowing.
static const uint64_t cycles_per_element = 8;

static void apply(const struct element_block *block, const struct element_parameters *parameters) {
    const struct element_rule *rule = parameters->rule;
    struct element_run run = {.count = block->channel_count};
    for (size_t pixel = 0; pixel < block->pixel_count; pixel++) {
        for (size_t index = 0; index < rule->input_count; index++) {
            const struct element_input *input = &block->inputs[index];
            run.inputs[index] =
                (struct strand){rule->input_types[index], input->data + pixel * input->pixel_stride,
                                input->is_scalar ? 0 : 1};
        }
        run.output = block->output + pixel * block->output_stride;
        rule_apply(rule, &run);
    }
}

static bool has_one_rule(const struct cpu_request *request) {
    const struct operator_call *node = request->node;
    // Such a condition goes along the first axis, not the last.
    const bool selects_slices = request->descriptor == &operator_select &&
                                request->input->shape.rank == 1 && request->output->shape.rank > 1;
    // A rule reads elements of whole bytes. Packed weights get here if they were too many to fold.
    return request->descriptor->elements != NULL && !is_packed(request->input->type) &&
           node->input_count <= MOST_RULE_INPUTS && request->input->quantization.count <= 1 &&
           request->output->quantization.count <= 1 && !selects_slices;
}

// A window kernel cannot fail, so divisors and exponents must be known to be good.
static bool cannot_fail(const struct element_operation *operation,
                        const struct operator_call *node) {
    return !can_refuse_values(operation, node) ||
           (node->inputs[1].data != NULL &&
            check_element_values(operation, node, NULL) == TARSIA_OK);
}

tarsia_status prepare_rule(const struct cpu_request *request, struct kernel *kernel,
                           tarsia_error *error) {
    const struct element_operation *operation = request->descriptor->elements;
    if (!has_one_rule(request) || !cannot_fail(operation, request->node)) {
        return TARSIA_OK;
    }
    const size_t table_bytes =
        rule_needs_table(request->node) ? RULE_TABLE_ENTRIES * sizeof(int16_t) : 0;
    struct element_rule *rule = region_allocate(request->region, 1, sizeof(*rule) + table_bytes);
    if (rule == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    *rule = rule_of(operation, request->node, (int16_t *)(rule + 1));
    const struct element_kernel element = {
        .name = "rule",
        .function = apply,
        .parameters.rule = rule,
        .cycles_per_vector = cycles_per_element * request->microkernels.float_gemm->panel.lanes,
    };
    return prepare_elementwise(request, &element, kernel, error);
}
