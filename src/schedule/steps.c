// Makes the steps. A node joins the step of its consumers if they are all element-wise and in that
// one step, so that its result never leaves the tile on which they work.
#include "base/error.h"
#include "graph/shape.h"
#include "schedule/flow.h"

enum {
    MOST_STEP_LINKS = 16,
    // Scheduling takes a moment for each band and each read, so these bound its time.
    MOST_BANDED_ROWS = 1 << 20,
    MOST_BANDED_READS = 256,
};

// One for each node.
struct member {
    struct link link; // without a call if the node needs no step
    const char *backend;
    const struct plugin *plugin; // if that is one
    bool is_ordered;             // it may write state, or calls, or has an ordering edge
    bool reads_state;
    size_t position; // in the graph's order, from 1
    int32_t tail;    // the last node of its step
    int32_t next;    // in its step, or TARSIA_NONE
    // For a tail:
    int32_t head;
    size_t link_count;
    bool has_main;
};

struct step_maker {
    const struct schedule_request *request;
    const tarsia_graph *graph;
    struct schedule *schedule;
    struct member *members;
    size_t barrier; // the position of the next node that is ordered
};

// The runtime decides how to run such a node when it gets there.
static bool is_unplanned(const struct graph_node *node) {
    return node->is_dynamic || node->descriptor->control != CONTROL_NONE;
}

static bool needs_step(const tarsia_graph *graph, int32_t node) {
    if (!graph->nodes[node].is_removed && is_unplanned(&graph->nodes[node])) {
        return true;
    }
    const tarsia_id_list outputs = graph->nodes[node].description.outputs;
    for (size_t index = 0; index < outputs.count; index++) {
        if (tarsia_tensor_bytes(&graph->tensors[outputs.ids[index]].description) != 0) {
            return !node_is_view(graph, node);
        }
    }
    return false;
}

static tarsia_status ask_backends(const struct schedule_request *request, struct member *member,
                                  tarsia_error *error) {
    const struct kernel_request asked = {member->link.descriptor, member->link.call,
                                         &request->target, graph_region(request->graph)};
    const uint8_t mark = request->graph->nodes[member->link.node].backend;
    struct kernel *kernel = &member->link.kernel;
    if (mark == 0) {
        return kernel_choose(request->backends, &asked, kernel, &member->backend, error);
    }
    const struct roster_entry *entry = &request->roster->backends[mark - 1];
    if (entry->plugin == NULL) {
        const struct backend *const placed[] = {entry->built_in, &reference_backend};
        return kernel_choose(placed, &asked, kernel, &member->backend, error);
    }
    member->backend = entry->name;
    member->plugin = entry->plugin;
    kernel->name = member->link.descriptor->name;
    return TARSIA_OK;
}

static tarsia_status choose_kernel(struct step_maker *maker, int32_t id, tarsia_error *error) {
    const struct schedule_request *request = maker->request;
    const struct graph_node *node = &maker->graph->nodes[id];
    struct region *region = graph_region(request->graph);
    struct operator_call *call = region_allocate(region, 1, sizeof(*call));
    if (call == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    TRY(graph_node_call(maker->graph, id, region, call, error));
    struct member *member = &maker->members[id];
    member->link = (struct link){.node = id, .descriptor = node->descriptor, .call = call};
    member->reads_state =
        any_tensor_has(maker->graph, node->description.inputs, TARSIA_TENSOR_STATE);
    member->is_ordered |=
        node->descriptor->control != CONTROL_NONE ||
        any_tensor_has(maker->graph, node->description.outputs, TARSIA_TENSOR_STATE);
    maker->schedule->is_ordered |= member->is_ordered || member->reads_state;
    if (is_unplanned(node)) {
        member->backend = node->is_dynamic ? "dynamic" : "control";
        member->link.kernel =
            (struct kernel){.name = node->descriptor->name, .scratch_bytes = node->scratch_bytes};
        return TARSIA_OK;
    }
    return ask_backends(request, member, error);
}

// A step has at most one. Element-wise nodes and pads compute any tile as cheaply as any other.
static bool is_main(const struct link *link) {
    return !link_is_elementwise(link) && !link->kernel.fills_around_inputs;
}

static bool can_fuse(const struct member *member) {
    if (member->plugin != NULL) {
        return member->plugin->traits.fuses && member->link.call->output_count == 1 &&
               offload_kind_of(member->link.descriptor) == OFFLOAD_COMPUTE;
    }
    return member->link.kernel.run_window != NULL && !member->is_ordered;
}

static int32_t output_of(const struct step_maker *maker, int32_t node) {
    return maker->graph->nodes[node].description.outputs.ids[0];
}

// The tail of the step that the node can join, or TARSIA_NONE.
static int32_t find_step_to_join(const struct step_maker *maker, const struct member *member) {
    const struct graph_tensor *output = &maker->graph->tensors[output_of(maker, member->link.node)];
    // A concatenation does better to vanish, by having its inputs written in place.
    const struct kernel *kernel = &member->link.kernel;
    const bool concatenates = kernel->input_places != NULL && !kernel->fills_around_inputs;
    if (maker->request->fusion == TARSIA_FUSION_NONE || !can_fuse(member) || concatenates ||
        output->is_output || output->is_kept || output->uses == NULL) {
        return TARSIA_NONE;
    }
    const struct member *first = &maker->members[output->uses->node];
    for (const struct tensor_use *use = output->uses; use != NULL; use = use->next) {
        const struct member *consumer = &maker->members[use->node];
        if (!can_fuse(consumer) || !link_is_elementwise(&consumer->link) ||
            consumer->tail != first->tail || consumer->backend != member->backend) {
            return TARSIA_NONE;
        }
    }
    const struct member *tail = &maker->members[first->tail];
    // A step runs where its last node stands, and the state may have changed by then.
    const bool is_too_late = member->reads_state && tail->position > maker->barrier;
    const bool fits =
        !is_too_late && tail->link_count < MOST_STEP_LINKS &&
        !(is_main(&member->link) && tail->has_main) &&
        shape_equal(&output->description.shape, &tail->link.call->outputs[0].tensor->shape);
    return fits ? first->tail : TARSIA_NONE;
}

// A plug-in has its say about each longer step.
static tarsia_status confirm_joining(const struct step_maker *maker, const struct member *member,
                                     int32_t *tail, tarsia_error *error) {
    if (member->plugin == NULL || *tail == TARSIA_NONE) {
        return TARSIA_OK;
    }
    int32_t nodes[MOST_STEP_LINKS] = {member->link.node};
    size_t count = 1;
    for (int32_t node = maker->members[*tail].head; node != TARSIA_NONE;
         node = maker->members[node].next) {
        nodes[count++] = node;
    }
    bool is_supported = false;
    TRY(plugin_supports(member->plugin, maker->graph, (tarsia_id_list){nodes, count},
                        &maker->request->temporary->allocator, &is_supported, error));
    *tail = is_supported ? *tail : TARSIA_NONE;
    return TARSIA_OK;
}

// From the last node to the first, so that consumers have their steps already.
static tarsia_status form_chains(struct step_maker *maker, tarsia_error *error) {
    const tarsia_graph *graph = maker->graph;
    for (size_t position = graph->order.count; position > 0; position--) {
        const int32_t node = graph->order.ids[position - 1];
        if (!needs_step(graph, node)) {
            continue;
        }
        TRY(choose_kernel(maker, node, error));
        struct member *member = &maker->members[node];
        member->position = position;
        // A kernel of the whole node may write to the state that it reads.
        member->is_ordered |= member->reads_state && member->link.kernel.run_window == NULL;
        maker->barrier = member->is_ordered ? position : maker->barrier;
        int32_t joined = find_step_to_join(maker, member);
        TRY(confirm_joining(maker, member, &joined, error));
        member->tail = joined != TARSIA_NONE ? joined : node;
        struct member *tail = &maker->members[member->tail];
        member->next = joined != TARSIA_NONE ? tail->head : TARSIA_NONE;
        tail->head = node;
        tail->link_count++;
        tail->has_main |= is_main(&member->link);
        maker->schedule->link_count++;
        maker->schedule->step_count += joined == TARSIA_NONE;
    }
    return TARSIA_OK;
}

static bool is_read_from_outside(const struct step_maker *maker, int32_t tail, int32_t tensor) {
    if (tensor == TARSIA_NONE || tensor_known_value(&maker->graph->tensors[tensor]) != NULL) {
        return false;
    }
    const int32_t producer = maker->graph->tensors[tensor].producer;
    return producer == TARSIA_NONE || producer == tail ||
           maker->members[producer].link.call == NULL || maker->members[producer].tail != tail;
}

// Counts the reads, and lists them if `reads` is not NULL.
static size_t list_reads(const struct step_maker *maker, const struct step *step,
                         struct read *reads) {
    const tarsia_id_list nodes = step->description.nodes;
    size_t count = 0;
    for (size_t link = 0; link < nodes.count; link++) {
        const tarsia_id_list inputs = maker->graph->nodes[nodes.ids[link]].description.inputs;
        for (size_t input = 0; input < inputs.count; input++) {
            if (!is_read_from_outside(maker, nodes.ids[nodes.count - 1], inputs.ids[input])) {
                continue;
            }
            if (reads != NULL) {
                reads[count] = (struct read){&step->links[link], input, inputs.ids[input], 0};
            }
            count++;
        }
    }
    return count;
}

// The last link of the step that reads the result of link `number`.
static size_t last_use(const struct step_maker *maker, const struct step *step, size_t number) {
    const tarsia_id_list nodes = step->description.nodes;
    const struct tensor_use *uses = maker->graph->tensors[output_of(maker, nodes.ids[number])].uses;
    size_t last = number;
    for (const struct tensor_use *use = uses; use != NULL; use = use->next) {
        for (size_t link = last + 1; link < nodes.count; link++) {
            last = nodes.ids[link] == use->node ? link : last;
        }
    }
    return last;
}

// The first link that may write to the output. Before it, that could spoil an input whose place
// the output takes.
static size_t first_link_in_output(const struct step_maker *maker, const struct step *step) {
    const tarsia_tensor *output =
        step->links[step->description.nodes.count - 1].call->outputs[0].tensor;
    size_t first = 0;
    for (size_t index = 0; index < step->read_count; index++) {
        const struct read *read = &step->reads[index];
        const struct graph_tensor *input = &maker->graph->tensors[read->tensor];
        if (link_is_elementwise(read->link) && !input->is_input &&
            tarsia_tensor_bytes(&input->description) == tarsia_tensor_bytes(output)) {
            first = (size_t)(read->link - step->links);
        }
    }
    return first;
}

// Gives each result but the last a tile, which is the output itself where that is safe.
static void assign_tiles(const struct step_maker *maker, struct step *step) {
    const size_t count = step->description.nodes.count;
    const size_t first_in_output = first_link_in_output(maker, step);
    size_t busy_until[MOST_STEP_LINKS] = {0};
    size_t element_bytes[MOST_STEP_LINKS] = {0};
    element_bytes[0] = tarsia_type_bytes(step->links[count - 1].call->outputs[0].tensor->type);
    for (size_t link = 0; link + 1 < count; link++) {
        const size_t bytes = tarsia_type_bytes(step->links[link].call->outputs[0].tensor->type);
        size_t tile = link < first_in_output ? 1 : 0;
        while (element_bytes[tile] != 0 &&
               (element_bytes[tile] != bytes || busy_until[tile] > link)) {
            tile++;
        }
        element_bytes[tile] = bytes;
        busy_until[tile] = last_use(maker, step, link);
        step->tile_count = max_size(step->tile_count, tile);
        step->tile_element_bytes = max_size(step->tile_element_bytes, tile == 0 ? 0 : bytes);
        maker->schedule->placements[output_of(maker, step->links[link].node)] = (struct placement){
            TARSIA_STORAGE_VIRTUAL, BLOCK_TILE, TARSIA_NONE, .offset = tile, .pixel_stride = bytes};
    }
}

// `links` and `nodes` have room for the step's.
static tarsia_status make_step(const struct step_maker *maker, const struct member *tail,
                               struct link *links, int32_t *nodes, struct step *step,
                               tarsia_error *error) {
    *step = (struct step){
        .description = {.backend = tail->backend, .nodes = {nodes, tail->link_count}},
        .links = links,
        .main = links,
        .outputs = maker->graph->nodes[tail->link.node].description.outputs,
        .extent = extent_of(&tail->link.call->outputs[0].tensor->shape),
    };
    for (int32_t node = tail->head; node != TARSIA_NONE; node = maker->members[node].next) {
        *links = maker->members[node].link;
        *nodes++ = node;
        step->main = is_main(links) ? links : step->main;
        step->description.macs += maker->graph->nodes[node].macs;
        step->is_serial |= maker->members[node].is_ordered || node_is_serial(maker->graph, node);
        links++;
    }
    step->description.node = step->main->node;
    if (tail->plugin != NULL) {
        TRY(offload_make(maker->request, maker->schedule, tail->plugin, step, error));
    }
    step->description.kernel = step->main->kernel.name;
    step->read_count = list_reads(maker, step, NULL);
    step->reads =
        region_allocate(graph_region(maker->request->graph), step->read_count, sizeof(struct read));
    if (step->reads == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    list_reads(maker, step, step->reads);
    assign_tiles(maker, step);
    step->has_bands = can_fuse(tail) && tail->plugin == NULL && step->extent.rows > 1 &&
                      (int64_t)step->extent.batches * step->extent.rows <= MOST_BANDED_ROWS &&
                      step->read_count <= MOST_BANDED_READS;
    return TARSIA_OK;
}

static tarsia_status list_steps(const struct step_maker *maker, tarsia_error *error) {
    struct schedule *schedule = maker->schedule;
    struct region *region = graph_region(maker->request->graph);
    int32_t *nodes = region_allocate(region, schedule->link_count, sizeof(*nodes));
    schedule->links = region_allocate(region, schedule->link_count, sizeof(struct link));
    schedule->steps = region_allocate(region, schedule->step_count, sizeof(struct step));
    schedule->placements =
        region_allocate(region, maker->graph->tensor_count, sizeof(struct placement));
    if (nodes == NULL || schedule->links == NULL || schedule->steps == NULL ||
        schedule->placements == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    struct step *step = schedule->steps;
    size_t first = 0;
    for (size_t position = 0; position < maker->graph->order.count; position++) {
        const struct member *tail = &maker->members[maker->graph->order.ids[position]];
        if (tail->link_count != 0) {
            TRY(make_step(maker, tail, &schedule->links[first], &nodes[first], step++, error));
            first += tail->link_count;
        }
    }
    return TARSIA_OK;
}

tarsia_status steps_make(const struct schedule_request *request, struct schedule *schedule,
                         tarsia_error *error) {
    const tarsia_graph *graph = request->graph;
    struct region region = region_make(&request->temporary->allocator);
    struct step_maker maker = {request, graph, schedule,
                               region_allocate(&region, graph->node_count, sizeof(struct member)),
                               SIZE_MAX};
    if (maker.members == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t edge = 0; edge < graph->ordering_count; edge++) {
        maker.members[graph->orderings[edge].before].is_ordered = true;
        maker.members[graph->orderings[edge].after].is_ordered = true;
    }
    tarsia_status status = form_chains(&maker, error);
    if (status == TARSIA_OK) {
        status = list_steps(&maker, error);
    }
    region_release(&region);
    return status;
}
