// Nodes that work in any order of axes form zones, between the layers that need one. Each zone
// takes the order that leaves the fewest elements to be moved at its borders, and what then meets
// there is collapsed. So transposes travel up or down a graph, and never multiply.
#include "passes/permutations.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/order.h"
#include "graph/shape.h"
#include "ops/chosen.h"
#include "ops/operators.h"
#include "passes/axes.h"
#include "passes/queries.h"
#include "passes/simplify.h"

enum {
    MOST_CANDIDATES = 4,
    LONGEST_EXIT = 8,
    // Of moving one element. It is a little less where a later zone may still avoid it.
    FINAL_COST = 8,
    PROVISIONAL_COST = 7,
};

struct member {
    int32_t rank; // 0 for a node that is in no zone
    int32_t zone; // a node of the same zone; in the end the one that stands for it
    int32_t next; // in the order of the graph
    int32_t first;
    bool is_settled;
};

struct zones {
    struct editor editor;
    struct member *members;
    size_t member_count; // nodes that are added later are in no zone
    int32_t zone;        // the one at hand
    int32_t rank;
};

static const tarsia_shape *shape_at(const struct zones *zones, int32_t tensor) {
    return &zones->editor.graph->tensors[tensor].description.shape;
}

// ---- Zones ----

static int32_t zone_of(const struct zones *zones, int32_t node) {
    if (node == TARSIA_NONE || (size_t)node >= zones->member_count ||
        zones->members[node].rank == 0) {
        return TARSIA_NONE;
    }
    while (zones->members[node].zone != node) {
        zones->members[node].zone = zones->members[zones->members[node].zone].zone;
        node = zones->members[node].zone;
    }
    return node;
}

// Whether a tensor passes from one member to another as it is.
static bool is_link(const struct zones *zones, int32_t reader, size_t input) {
    const tarsia_graph *graph = zones->editor.graph;
    const int32_t tensor = graph->nodes[reader].description.inputs.ids[input];
    if (zone_of(zones, reader) == TARSIA_NONE || !is_data_input(graph, reader, input)) {
        return false;
    }
    const int32_t producer = graph->tensors[tensor].producer;
    const int32_t rank = zones->members[reader].rank;
    return zone_of(zones, producer) != TARSIA_NONE && zones->members[producer].rank == rank &&
           shape_at(zones, tensor)->rank == rank;
}

static void find_zones(const struct zones *zones) {
    const tarsia_graph *graph = zones->editor.graph;
    struct member *members = zones->members;
    for (int32_t id = 0; graph_has_node(graph, id); id++) {
        members[id] = (struct member){free_rank(graph, id), id, TARSIA_NONE, .first = TARSIA_NONE};
    }
    for (int32_t id = 0; graph_has_node(graph, id); id++) {
        const tarsia_id_list inputs = graph->nodes[id].description.inputs;
        for (size_t input = 0; input < inputs.count; input++) {
            if (is_link(zones, id, input)) {
                const int32_t other = zone_of(zones, graph->tensors[inputs.ids[input]].producer);
                members[zone_of(zones, id)].zone = other;
            }
        }
    }
    for (size_t position = graph->order.count; position > 0; position--) {
        const int32_t id = graph->order.ids[position - 1];
        const int32_t zone = zone_of(zones, id);
        if (zone != TARSIA_NONE) {
            members[id].next = members[zone].first;
            members[zone].first = id;
        }
    }
}

// ---- Costs ----

static tarsia_shape broadcast_shape(const struct zones *zones, int32_t tensor) {
    tarsia_shape shape = {.rank = zones->rank};
    for (int32_t axis = 0; axis < shape.rank; axis++) {
        shape.dimensions[axis] = axis_from_end(shape_at(zones, tensor), shape.rank - axis);
    }
    return shape;
}

static uint64_t move_cost(const struct move *move, const tarsia_shape *shape, uint64_t weight) {
    return move_is_view(move) ? 0 : weight * tarsia_shape_elements(shape);
}

// Continues a move, and gives the cost of what must be done first if they are not one.
static uint64_t continue_move(const struct zones *zones, struct move *move,
                              const tarsia_shape *shape, const struct permutation *permutation) {
    if (move_permute(move, shape, permutation)) {
        return 0;
    }
    *move = move_from(zones->editor.graph, move->source);
    move_permute(move, shape, permutation);
    return FINAL_COST * tarsia_shape_elements(shape);
}

// Readers share what is moved for them, and constants are moved once and for all.
static uint64_t entry_cost(const struct zones *zones, int32_t node, size_t input,
                           const struct permutation *order) {
    const tarsia_graph *graph = zones->editor.graph;
    const int32_t tensor = graph->nodes[node].description.inputs.ids[input];
    if (!is_data_input(graph, node, input) || is_link(zones, node, input) ||
        tensor_known_value(&graph->tensors[tensor]) != NULL) {
        return 0;
    }
    const struct tensor_use *use = graph->nodes[node].uses[input].previous;
    for (size_t count = 0; use != NULL && count < MOST_SIBLINGS; count++, use = use->previous) {
        if (zone_of(zones, use->node) == zones->zone) {
            return 0;
        }
    }
    const tarsia_shape shape = broadcast_shape(zones, tensor);
    struct move move = move_behind(graph, tensor);
    const uint64_t cost = continue_move(zones, &move, &shape, order);
    return cost + move_cost(&move, &shape, FINAL_COST);
}

// `move` makes the tensor from what the zone holds.
static uint64_t exit_cost(const struct zones *zones, int32_t tensor, const struct move *move,
                          size_t nodes_left) {
    const tarsia_graph *graph = zones->editor.graph;
    uint64_t weight = graph->tensors[tensor].is_output ? FINAL_COST : 0;
    uint64_t cost = 0;
    for (const struct tensor_use *use = graph->tensors[tensor].uses; use != NULL; use = use->next) {
        const int32_t zone = zone_of(zones, use->node);
        struct permutation permutation;
        if (is_link(zones, use->node, (size_t)use->input) ||
            (graph->nodes[use->node].descriptor->traits & OPERATOR_READS_SHAPES_ONLY) != 0) {
            continue;
        }
        if (use->input == 0 && nodes_left != 0 && read_move_node(graph, use->node, &permutation)) {
            struct move further = *move;
            cost += continue_move(zones, &further, shape_at(zones, tensor), &permutation);
            cost += exit_cost(zones, graph->nodes[use->node].description.outputs.ids[0], &further,
                              nodes_left - 1);
            continue;
        }
        const bool is_open = zone != TARSIA_NONE && !zones->members[zone].is_settled;
        weight = max_count(weight, is_open ? PROVISIONAL_COST : FINAL_COST);
    }
    return cost + move_cost(move, shape_at(zones, tensor), weight);
}

static uint64_t zone_cost(const struct zones *zones, const struct permutation *order) {
    const tarsia_graph *graph = zones->editor.graph;
    uint64_t cost = 0;
    for (int32_t id = zones->members[zones->zone].first; id != TARSIA_NONE;
         id = zones->members[id].next) {
        const tarsia_node *node = &graph->nodes[id].description;
        for (size_t input = 0; input < node->inputs.count; input++) {
            cost += entry_cost(zones, id, input, order);
        }
        const struct permutation held = output_permutation(graph, id, order);
        const struct permutation back = permutation_inverse(&held);
        for (size_t index = 0; index < node->outputs.count; index++) {
            const int32_t output = node->outputs.ids[index];
            const tarsia_shape shape = permuted_shape(shape_at(zones, output), &held);
            struct move move = move_from(graph, output);
            move_permute(&move, &shape, &back);
            cost += exit_cost(zones, output, &move, LONGEST_EXIT);
        }
    }
    return cost;
}

// ---- Choosing ----

struct candidates {
    struct permutation items[MOST_CANDIDATES];
    size_t count;
};

static void propose(const struct zones *zones, int32_t node, bool is_entry,
                    struct candidates *candidates) {
    struct permutation order;
    if (node == TARSIA_NONE || candidates->count == MOST_CANDIDATES ||
        !read_move_node(zones->editor.graph, node, &order) || order.rank != zones->rank) {
        return;
    }
    order = is_entry ? permutation_inverse(&order) : order;
    for (size_t index = 0; index < candidates->count; index++) {
        if (memcmp(&candidates->items[index], &order, sizeof(order)) == 0) {
            return;
        }
    }
    candidates->items[candidates->count++] = order;
}

// Channels last, and whatever cancels a transpose at the border.
static struct candidates find_candidates(const struct zones *zones) {
    const tarsia_graph *graph = zones->editor.graph;
    struct candidates candidates = {{{.rank = zones->rank}}, 1};
    for (int32_t axis = 1; axis < zones->rank; axis++) {
        candidates.items[0].axes[axis] = axis + 1 < zones->rank ? axis + 1 : 1;
    }
    for (int32_t id = zones->members[zones->zone].first; id != TARSIA_NONE;
         id = zones->members[id].next) {
        const tarsia_node *node = &graph->nodes[id].description;
        for (size_t index = 0; index < node->inputs.count; index++) {
            propose(zones, tarsia_graph_tensor_producer(graph, node->inputs.ids[index]), true,
                    &candidates);
        }
        for (const struct tensor_use *use = graph->tensors[node->outputs.ids[0]].uses; use != NULL;
             use = use->next) {
            propose(zones, use->node, false, &candidates);
        }
    }
    return candidates;
}

// ---- Changing the order ----

static void permute_entry(struct zones *zones, int32_t node, size_t input,
                          const struct permutation *order) {
    struct editor *editor = &zones->editor;
    int32_t tensor = editor->graph->nodes[node].description.inputs.ids[input];
    const tarsia_shape shape = broadcast_shape(zones, tensor);
    if (tarsia_shape_elements(&shape) == 1) {
        return;
    }
    if (shape_at(zones, tensor)->rank != shape.rank) {
        tensor = edit_reshape(editor, tensor, edit_tensor(editor, tensor, shape));
    }
    tensor = edit_transpose(editor, tensor, order,
                            edit_tensor(editor, tensor, permuted_shape(&shape, order)));
    if (editor->status == TARSIA_OK) {
        graph_replace_input(editor->graph, node, input, tensor);
    }
}

// A tensor that only the zone reads changes its shape. Any other is made again from a new one.
static void permute_output(struct zones *zones, int32_t node, size_t index,
                           const struct permutation *held) {
    struct editor *editor = &zones->editor;
    tarsia_graph *graph = editor->graph;
    const int32_t output = graph->nodes[node].description.outputs.ids[index];
    const tarsia_shape shape = permuted_shape(shape_at(zones, output), held);
    bool is_private = !graph->tensors[output].is_output && !graph->tensors[output].is_kept;
    for (const struct tensor_use *use = graph->tensors[output].uses; use != NULL; use = use->next) {
        is_private &= is_link(zones, use->node, (size_t)use->input);
    }
    if (is_private) {
        graph->tensors[output].description.shape = shape;
        return;
    }
    const int32_t inner = edit_tensor(editor, output, shape);
    if (editor->status != TARSIA_OK) {
        return;
    }
    for (const struct tensor_use *use = graph->tensors[output].uses; use != NULL;) {
        const struct tensor_use reading = *use;
        if (is_link(zones, reading.node, (size_t)reading.input)) {
            graph_replace_input(graph, reading.node, (size_t)reading.input, inner);
        }
        use = reading.next;
    }
    graph_replace_output(graph, node, index, inner);
    const struct permutation back = permutation_inverse(held);
    edit_transpose(editor, inner, &back, output);
}

static void permute_zone(struct zones *zones, const struct permutation *order) {
    const tarsia_graph *graph = zones->editor.graph;
    zones->editor.has_changed = true;
    for (int32_t id = zones->members[zones->zone].first;
         id != TARSIA_NONE && zones->editor.status == TARSIA_OK; id = zones->members[id].next) {
        const tarsia_node node = graph->nodes[id].description;
        const struct permutation held = output_permutation(graph, id, order);
        for (size_t input = 0; input < node.inputs.count; input++) {
            if (is_data_input(graph, id, input) && !is_link(zones, id, input)) {
                permute_entry(zones, id, input, order);
            }
        }
        permute_parameters(&zones->editor, id, order);
        for (size_t index = 0; index < node.outputs.count; index++) {
            permute_output(zones, id, index, &held);
        }
    }
}

static void settle_zone(struct zones *zones) {
    struct permutation best = {.rank = zones->rank};
    for (int32_t axis = 0; axis < best.rank; axis++) {
        best.axes[axis] = axis;
    }
    zones->members[zones->zone].is_settled = true;
    const uint64_t present = zone_cost(zones, &best);
    uint64_t least = present;
    const struct candidates candidates = find_candidates(zones);
    for (size_t index = 0; least != 0 && index < candidates.count; index++) {
        const uint64_t cost = zone_cost(zones, &candidates.items[index]);
        best = cost < least ? candidates.items[index] : best;
        least = min_count(cost, least);
    }
    if (least < present) {
        permute_zone(zones, &best);
    }
}

static tarsia_status collapse(struct editor *editor, struct region *temporary, bool *has_changed) {
    editor->has_changed = false;
    collapse_moves(editor);
    TRY(editor->status);
    if (editor->has_changed) {
        *has_changed = true;
        TRY(graph_sort(editor->graph, temporary, editor->error));
        graph_remove_dead_nodes(editor->graph);
    }
    editor->has_changed = false;
    return TARSIA_OK;
}

tarsia_status graph_cancel_permutations(tarsia_graph *graph, struct region *temporary,
                                        bool *has_changed, tarsia_error *error) {
    struct zones zones = {.editor = {graph, .error = error}};
    *has_changed = false;
    if (graph->ordering_count != 0) {
        return TARSIA_OK;
    }
    TRY(collapse(&zones.editor, temporary, has_changed));
    if (!HAS_OPERATOR(transpose) || !graph_has_operator(graph, &operator_transpose)) {
        return TARSIA_OK;
    }
    zones.member_count = graph->node_count;
    zones.members = region_allocate(temporary, zones.member_count, sizeof(*zones.members));
    if (zones.members == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    find_zones(&zones);
    for (size_t position = 0; position < graph->order.count && zones.editor.status == TARSIA_OK;
         position++) {
        zones.zone = zone_of(&zones, graph->order.ids[position]);
        if (zones.zone != TARSIA_NONE && !zones.members[zones.zone].is_settled) {
            zones.rank = zones.members[zones.zone].rank;
            settle_zone(&zones);
        }
    }
    if (zones.editor.status != TARSIA_OK || !zones.editor.has_changed) {
        return zones.editor.status;
    }
    *has_changed = true;
    TRY(graph_sort(graph, temporary, error));
    return collapse(&zones.editor, temporary, has_changed);
}
