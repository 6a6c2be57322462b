// Rewrites chains of views and transposes.
#include <string.h>

#include "graph/shape.h"
#include "passes/editor.h"

static tarsia_shape shape_of_tensor(const struct editor *editor, int32_t tensor) {
    return editor->graph->tensors[tensor].description.shape;
}

static void make_view(struct editor *editor, int32_t source, int32_t output) {
    tarsia_graph *graph = editor->graph;
    const struct graph_tensor *made = &graph->tensors[output];
    const struct graph_node *node = &graph->nodes[made->producer];
    const bool is_same =
        shape_equal(&graph->tensors[source].description.shape, &made->description.shape);
    // A parameter that only a view reads must not become a layer's own.
    while (is_same && made->uses != NULL && !tensor_is_state(&graph->tensors[source])) {
        graph_replace_input(graph, made->uses->node, (size_t)made->uses->input, source);
        editor->has_changed = true;
    }
    if ((node->descriptor->traits & OPERATOR_VIEW) == 0 ||
        node->description.inputs.ids[0] != source) {
        edit_reshape(editor, source, output);
    }
}

// Kernels do best on the shapes that layers have, so this looks for a permutation of the source's
// own axes that gives the output's.
static bool find_permutation(const tarsia_graph *graph, const struct move *move,
                             const tarsia_shape *output, struct permutation *permutation) {
    const tarsia_shape *source = &graph->tensors[move->source].description.shape;
    uint32_t taken = 0;
    *permutation = (struct permutation){.rank = output->rank};
    if (source->rank != output->rank) {
        return false;
    }
    // The stride of an axis is that of the loop in which its first step lies.
    for (int32_t axis = 0; axis < output->rank; axis++) {
        size_t step = shape_product(output, axis + 1, output->rank);
        int32_t loop = move->count - 1;
        for (; loop > 0 && step >= (size_t)move->extents[loop]; loop--) {
            step /= (size_t)move->extents[loop];
        }
        int32_t from = 0;
        while (from < source->rank &&
               ((taken >> from & 1U) != 0 || source->dimensions[from] != output->dimensions[axis] ||
                (output->dimensions[axis] != 1 && shape_product(source, from + 1, source->rank) !=
                                                      step * (size_t)move->strides[loop]))) {
            from++;
        }
        if (from == source->rank) {
            return false;
        }
        taken |= 1U << from;
        permutation->axes[axis] = from;
    }
    struct move found = move_from(graph, move->source);
    return move_permute(&found, source, permutation) && memcmp(&found, move, sizeof(found)) == 0;
}

static void make_transpose(struct editor *editor, const struct move *move, int32_t output) {
    const tarsia_shape shape = shape_of_tensor(editor, output);
    struct permutation permutation;
    if (find_permutation(editor->graph, move, &shape, &permutation)) {
        edit_transpose(editor, move->source, &permutation, output);
        return;
    }
    // The loops, by falling strides, are the axes of a view of the source.
    tarsia_shape loops = {.rank = move->count};
    permutation = (struct permutation){.rank = move->count};
    for (int32_t loop = 0; loop < move->count; loop++) {
        for (int32_t other = 0; other < move->count; other++) {
            permutation.axes[loop] += move->strides[other] > move->strides[loop];
        }
        loops.dimensions[permutation.axes[loop]] = move->extents[loop];
    }
    const int32_t viewed = edit_reshape(editor, move->source, edit_tensor(editor, output, loops));
    const int32_t moved = edit_tensor(editor, output, permuted_shape(&loops, &permutation));
    edit_reshape(editor, edit_transpose(editor, viewed, &permutation, moved), output);
}

static void collapse_node(struct editor *editor, int32_t id,
                          const struct permutation *permutation) {
    const tarsia_graph *graph = editor->graph;
    const int32_t input = graph->nodes[id].description.inputs.ids[0];
    const int32_t output = graph->nodes[id].description.outputs.ids[0];
    const struct move whole = move_behind(graph, output);
    const struct move earlier = move_behind(graph, input);
    struct move own = move_from(graph, input);
    move_permute(&own, &graph->tensors[input].description.shape, permutation);
    if (move_is_view(&whole)) {
        make_view(editor, whole.source, output);
    } else if (move_is_view(&own)) {
        make_view(editor, input, output);
    } else if (!move_is_view(&earlier) && whole.source != input) {
        make_transpose(editor, &whole, output);
    }
}

static void share_transpose(struct editor *editor, int32_t id,
                            const struct permutation *permutation) {
    const tarsia_graph *graph = editor->graph;
    const struct tensor_use *use = graph->tensors[graph->nodes[id].description.inputs.ids[0]].uses;
    for (size_t count = 0; use != NULL && count < MOST_SIBLINGS; count++, use = use->next) {
        struct permutation other;
        if (use->node != id && use->input == 0 && read_move_node(graph, use->node, &other) &&
            memcmp(&other, permutation, sizeof(other)) == 0) {
            make_view(editor, graph->nodes[use->node].description.outputs.ids[0],
                      graph->nodes[id].description.outputs.ids[0]);
            return;
        }
    }
}

void collapse_moves(struct editor *editor) {
    const tarsia_graph *graph = editor->graph;
    struct permutation permutation;
    for (size_t position = 0; position < graph->order.count && editor->status == TARSIA_OK;
         position++) {
        if (read_move_node(graph, graph->order.ids[position], &permutation)) {
            collapse_node(editor, graph->order.ids[position], &permutation);
        }
    }
    for (int32_t id = 0; graph_has_node(graph, id) && editor->status == TARSIA_OK; id++) {
        if (read_move_node(graph, id, &permutation) && permutation.rank != 0) {
            share_transpose(editor, id, &permutation);
        }
    }
}
