#include "runtime/frame.h"

#include <string.h>

#include "base/error.h"
#include "runtime/session.h"

// The most of each that a node has.
struct node_sizes {
    size_t operands;
    size_t dynamic_outputs;
    size_t call_outputs;
};

static struct node_sizes measure_nodes(const struct frame *frame) {
    struct node_sizes most = {0};
    for (size_t link = 0; link < frame->schedule.link_count; link++) {
        const struct graph_node *node = &frame->graph->nodes[frame->schedule.links[link].node];
        const size_t outputs = node->description.outputs.count;
        most.operands = max_size(most.operands, node_input_slots(node) + outputs);
        most.dynamic_outputs = max_size(most.dynamic_outputs, node->is_dynamic ? outputs : 0);
        most.call_outputs =
            max_size(most.call_outputs, node->descriptor->control != CONTROL_NONE ? outputs : 0);
    }
    return most;
}

tarsia_status frame_equip(struct frame *frame, tarsia_graph *graph, bool is_profiled,
                          tarsia_error *error) {
    struct region *region = graph_region(graph);
    const struct schedule *schedule = &frame->schedule;
    const struct node_sizes most = measure_nodes(frame);
    const size_t threads = frame->program->settings.target.thread_count;
    const size_t block_count = BLOCK_FIRST_USER + graph->inputs.count + graph->outputs.count;
    // With enough to spare that threads share no cache line.
    frame->image_stride = most.operands + (threads > 1 ? 2 : 0);
    frame->blocks = region_allocate(region, block_count, sizeof(*frame->blocks));
    frame->packed = region_allocate(region, schedule->link_count, sizeof(*frame->packed));
    frame->times =
        region_allocate(region, is_profiled ? schedule->step_count : 0, sizeof(*frame->times));
    frame->thread_times = region_allocate(region, is_profiled ? threads * schedule->group_count : 0,
                                          sizeof(*frame->thread_times));
    frame->operands = region_allocate(
        region, schedule->task_graph.tasks != NULL ? threads * frame->image_stride : most.operands,
        sizeof(*frame->operands));
    frame->shapes = region_allocate(region, most.dynamic_outputs, sizeof(*frame->shapes));
    frame->sinks = region_allocate(region, most.call_outputs, sizeof(*frame->sinks));
    frame->spares = region_allocate(region, most.call_outputs, sizeof(*frame->spares));
    frame->images = region_allocate(region, threads * frame->image_stride, sizeof(*frame->images));
    frame->values = region_allocate(region, schedule->dynamic_count, sizeof(*frame->values));
    frame->kernels = region_allocate(region, most.dynamic_outputs != 0 ? schedule->link_count : 0,
                                     sizeof(struct dynamic_kernel *));
    if (frame->blocks == NULL || frame->packed == NULL || frame->times == NULL ||
        frame->operands == NULL || frame->shapes == NULL || frame->sinks == NULL ||
        frame->spares == NULL || frame->images == NULL || frame->values == NULL ||
        frame->kernels == NULL || frame->thread_times == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    frame->times = is_profiled ? frame->times : NULL;
    frame->kernels = most.dynamic_outputs != 0 ? frame->kernels : NULL;
    for (int32_t tensor = 0; graph_has_tensor(graph, tensor); tensor++) {
        if (frame_value(frame, tensor) != NULL) {
            frame_value(frame, tensor)->tensor = graph->tensors[tensor].description;
        }
    }
    return TARSIA_OK;
}

void frame_release(struct frame *frame) {
    for (size_t index = 0; index < frame->schedule.dynamic_count; index++) {
        value_release(&frame->session->pool, &frame->values[index]);
    }
    for (size_t link = 0; frame->kernels != NULL && link < frame->schedule.link_count; link++) {
        dynamic_kernel_release(frame->kernels[link]);
        frame->kernels[link] = NULL;
    }
}

// Stands for the data of an empty tensor: memcpy does not take NULL even for no bytes.
static void *empty_address(const struct frame *frame) {
    return frame->operands;
}

void *frame_address(const struct frame *frame, int32_t tensor) {
    const struct placement *placement = &frame->schedule.placements[tensor];
    if (placement->block >= BLOCK_ARENA && frame->blocks[placement->block] != NULL) {
        return frame->blocks[placement->block] + placement->offset;
    }
    const struct graph_tensor *known = &frame->graph->tensors[tensor];
    const struct dynamic_value *value = frame_value(frame, tensor);
    void *data = value != NULL ? value->data : (void *)tensor_known_value(known);
    return data == NULL && tarsia_tensor_bytes(&known->description) == 0 ? empty_address(frame)
                                                                         : data;
}

struct operand frame_operand(const struct frame *frame, int32_t tensor) {
    const struct dynamic_value *value = frame_value(frame, tensor);
    return (struct operand){value != NULL ? &value->tensor
                                          : &frame->graph->tensors[tensor].description,
                            frame_address(frame, tensor)};
}

static void describe_operands(const struct frame *frame, tarsia_id_list list, size_t slots,
                              struct operand *operands) {
    for (size_t index = 0; index < slots; index++) {
        const bool is_present = index < list.count && list.ids[index] != TARSIA_NONE;
        operands[index] = is_present ? frame_operand(frame, list.ids[index]) : (struct operand){0};
    }
}

struct operator_call frame_node_call(const struct frame *frame, int32_t id, size_t thread) {
    struct operand *operands = frame->operands + thread * frame->image_stride;
    const struct graph_node *node = &frame->graph->nodes[id];
    const tarsia_id_list outputs = node->description.outputs;
    const size_t slots = node_input_slots(node);
    describe_operands(frame, node->description.inputs, slots, operands);
    describe_operands(frame, outputs, outputs.count, operands + slots);
    return (struct operator_call){
        .attributes = node->attributes,
        .inputs = operands,
        .input_count = slots,
        .outputs = operands + slots,
        .output_count = outputs.count,
    };
}

tarsia_status sink_store(struct pool *pool, struct sink sink, struct operand source,
                         tarsia_error *error) {
    void *address = sink.address;
    if (sink.value != NULL && source.tensor != &sink.value->tensor) {
        TRY(value_resize(pool, sink.value, &source.tensor->shape, error));
        address = sink.value->data;
    }
    if (address != NULL && address != source.data) {
        memcpy(address, source.data, tarsia_tensor_bytes(source.tensor));
    }
    return TARSIA_OK;
}

struct sink frame_sink(const struct frame *frame, int32_t tensor) {
    struct dynamic_value *value = frame_value(frame, tensor);
    return (struct sink){value, value == NULL ? frame_address(frame, tensor) : NULL};
}
