// Runs a node whose shapes are known only now: infers them, takes its outputs from the pool, and
// prepares a kernel, which it keeps for as long as the shapes stay the same.
#include <string.h>

#include "base/allocator.h"
#include "base/error.h"
#include "base/hash.h"
#include "runtime/session.h"

struct dynamic_kernel {
    struct region region; // holds this, too
    uint64_t key;
    struct operator_call call;
    struct kernel kernel;
    const void *packed;
    struct partition shares;
    size_t scratch_stride;
    size_t scratch_copies;
};

void dynamic_kernel_release(struct dynamic_kernel *kernel) {
    if (kernel != NULL) {
        region_release(&kernel->region);
    }
}

static bool has_bit(uint32_t bits, size_t index) {
    return index < 32 && (bits >> index & 1U) != 0;
}

// Stands for all that a kernel may have been prepared for.
static uint64_t key_of(const struct link *link, const struct operator_call *call) {
    const uint32_t static_inputs = operator_static_inputs(link->descriptor, call);
    uint64_t key = HASH_START;
    for (size_t index = 0; index < call->input_count; index++) {
        const tarsia_tensor *input = call->inputs[index].tensor;
        if (input != NULL) {
            key = hash_bytes(key, &input->shape, sizeof(int32_t) * (size_t)(1 + input->shape.rank));
        }
        if (input != NULL && has_bit(static_inputs, index)) {
            key = hash_bytes(key, call->inputs[index].data, tarsia_tensor_bytes(input));
        }
    }
    return key;
}

// As a kernel sees a node before a run: with data only for constants and static inputs.
static bool copy_call(const struct link *link, const struct operator_call *call,
                      struct dynamic_kernel *kept) {
    const size_t count = call->input_count + call->output_count;
    const uint32_t static_inputs = operator_static_inputs(link->descriptor, call);
    struct operand *operands = region_copy(&kept->region, call->inputs, count, sizeof(*operands));
    for (size_t index = 0; operands != NULL && index < count; index++) {
        struct operand *operand = &operands[index];
        if (operand->tensor == NULL ||
            (index < call->input_count && link->call->inputs[index].data != NULL)) {
            continue;
        }
        const bool is_static = index < call->input_count && has_bit(static_inputs, index);
        operand->data = is_static ? region_copy(&kept->region, operand->data,
                                                tarsia_tensor_bytes(operand->tensor), 1)
                                  : NULL;
        operand->tensor = region_copy(&kept->region, operand->tensor, 1, sizeof(tarsia_tensor));
        if (operand->tensor == NULL || (is_static && operand->data == NULL)) {
            return false;
        }
    }
    kept->call = *call;
    kept->call.inputs = operands;
    kept->call.outputs = operands == NULL ? NULL : operands + call->input_count;
    return operands != NULL;
}

static tarsia_status choose_kernel(const struct frame *frame, const struct link *link,
                                   struct dynamic_kernel *kept, tarsia_error *error) {
    const struct settings *settings = &frame->program->settings;
    const struct kernel_request request = {link->descriptor, &kept->call, &settings->target,
                                           &kept->region};
    struct kernel *kernel = &kept->kernel;
    const char *backend_name = NULL;
    TRY(kernel_choose(settings->backends.backends, &request, kernel, &backend_name, error));
    kept->scratch_stride =
        round_up(kernel_scratch_bytes(kernel, kernel->block_pixels), BLOCK_ALIGNMENT);
    kept->scratch_copies = 1;
    if (kernel->run_window != NULL) {
        const size_t threads = settings->target.thread_count;
        kept->shares =
            partition_for_kernel(kernel, extent_of(&kept->call.outputs[0].tensor->shape),
                                 partition_tasks_worth((float)kernel->cycles, threads, false));
        kept->scratch_copies = partition_task_count(&kept->shares);
    }
    const struct link prepared = {link->node, link->descriptor, &kept->call, *kernel};
    return pack_link(frame, &prepared, &kept->packed, error);
}

static tarsia_status fail_for_pool(const struct pool *pool, tarsia_error *error) {
    if (pool->limit == 0) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    return FAIL(error, TARSIA_OUT_OF_MEMORY,
                "out of memory for a kernel, within the pool's limit of %zu bytes", pool->limit);
}

static tarsia_status prepare(struct frame *frame, const struct link *link,
                             const struct operator_call *call, struct dynamic_kernel **slot,
                             tarsia_error *error) {
    const uint64_t key = key_of(link, call);
    if (*slot != NULL && (*slot)->key == key) {
        return TARSIA_OK;
    }
    dynamic_kernel_release(*slot);
    const tarsia_allocator allocator = pool_allocator(&frame->session->pool);
    struct region region = region_make(&allocator);
    *slot = region_allocate(&region, 1, sizeof(**slot));
    if (*slot == NULL) {
        return fail_for_pool(&frame->session->pool, error);
    }
    (*slot)->region = region;
    (*slot)->key = key;
    const tarsia_status status = copy_call(link, call, *slot)
                                     ? choose_kernel(frame, link, *slot, error)
                                     : fail_for_pool(&frame->session->pool, error);
    if (status != TARSIA_OK) {
        dynamic_kernel_release(*slot);
        *slot = NULL;
    }
    return status;
}

struct window_job {
    const struct dynamic_kernel *kept;
    struct kernel_call call;
};

static void run_share(void *context, size_t task, size_t thread) {
    (void)thread;
    const struct window_job *job = context;
    struct kernel_call call = job->call;
    call.window = partition_window(&job->kept->shares, &job->call.window, task);
    call.scratch = (unsigned char *)call.scratch + task * job->kept->scratch_stride;
    const uint64_t float_mode = cpu_flush_subnormals();
    job->kept->kernel.run_window(&call);
    cpu_restore_float_mode(float_mode);
}

static struct image image_of(const struct operand *operand) {
    if (operand->tensor == NULL) {
        return (struct image){0};
    }
    return dense_image(operand->data, extent_of(&operand->tensor->shape),
                       tarsia_type_bytes(operand->tensor->type));
}

static void run_windows(const struct frame *frame, const struct dynamic_kernel *kept,
                        const struct operator_call *call) {
    for (size_t index = 0; index < call->input_count; index++) {
        frame->images[index] = image_of(&call->inputs[index]);
    }
    struct window_job job = {
        .kept = kept,
        .call = {kept->kernel.parameters, kept->packed, frame->images, image_of(&call->outputs[0]),
                 whole_window(kept->shares.output), call->scratch, kept->kernel.block_pixels},
    };
    if (kept->scratch_copies == 1) {
        run_share(&job, 0, 0);
    } else {
        thread_pool_run(frame->session->threads, run_share, &job, kept->scratch_copies);
    }
}

static tarsia_status run_kernel(struct frame *frame, const struct link *link,
                                struct operator_call *call, tarsia_error *error) {
    struct dynamic_kernel **slot = &frame->kernels[link - frame->schedule.links];
    TRY(prepare(frame, link, call, slot, error));
    const struct dynamic_kernel *kept = *slot;
    TRY(pool_take(&frame->session->pool,
                  saturating_multiply(kept->scratch_stride, kept->scratch_copies), &call->scratch,
                  error));
    if (kept->kernel.run_window == NULL) {
        return kept->kernel.run_whole(
            &(struct whole_call){kept->kernel.parameters, kept->packed, *call}, error);
    }
    run_windows(frame, kept, call);
    return TARSIA_OK;
}

static tarsia_status run_reference(struct frame *frame, const struct link *link,
                                   struct operator_call *call, tarsia_error *error) {
    if (link->descriptor->scratch_bytes != NULL) {
        TRY(pool_take(&frame->session->pool, link->descriptor->scratch_bytes(call), &call->scratch,
                      error));
    }
    return link->descriptor->run(call, error);
}

// Preparing would take longer than a reshape, or than arithmetic on a shape.
static bool is_trivial(const struct link *link, const struct operator_call *call) {
    const tarsia_tensor *output = call->outputs[0].tensor;
    const bool is_count =
        output->type == TARSIA_INT32 || output->type == TARSIA_INT64 || output->type == TARSIA_BOOL;
    return (link->descriptor->traits & OPERATOR_VIEW) != 0 ||
           (is_count && tarsia_shape_elements(&output->shape) <= TARSIA_MAX_RANK);
}

tarsia_status run_dynamic_node(struct frame *frame, const struct link *link, tarsia_error *error) {
    const tarsia_id_list outputs = frame->graph->nodes[link->node].description.outputs;
    struct operator_call call = frame_node_call(frame, link->node, 0);
    memset(frame->shapes, 0, outputs.count * sizeof(*frame->shapes));
    TRY(link->descriptor->infer(&call, frame->shapes, error));
    bool has_elements = false;
    for (size_t index = 0; index < outputs.count; index++) {
        struct dynamic_value *value = frame_value(frame, outputs.ids[index]);
        TRY(value_resize(&frame->session->pool, value, &frame->shapes[index], error));
        frame->operands[call.input_count + index].data = value->data;
        has_elements = has_elements || tarsia_shape_elements(&frame->shapes[index]) != 0;
    }
    if (!has_elements) {
        return TARSIA_OK;
    }
    const tarsia_status status = is_trivial(link, &call) ? run_reference(frame, link, &call, error)
                                                         : run_kernel(frame, link, &call, error);
    pool_give(&frame->session->pool, call.scratch);
    return status;
}
