// Works back from each product with a softmax: through a mask, biases and scalar factors to the
// product of queries and keys, and through the transposes and factors before the three inputs.
#include "ops/attention.h"

#include <math.h>

#include "base/error.h"
#include "graph/shape.h"
#include "ops/attributes.h"
#include "ops/operators.h"
#include "passes/patterns.h"
#include "passes/queries.h"

// The fast kernel puts queries in the lanes of a vector. With fewer, as in a decoder's step, the
// lanes would stand idle, and the scores are small anyway.
static const int32_t least_queries = 16;

struct match {
    const tarsia_graph *graph;
    const size_t *reads; // of each tensor
    int32_t inputs[ATTENTION_INPUTS];
    struct attention_attributes attributes;
};

static const tarsia_shape *shape_of(const tarsia_graph *graph, int32_t tensor) {
    return &graph->tensors[tensor].description.shape;
}

static const struct graph_node *find_step(const struct match *match, int32_t tensor,
                                          const struct operator_descriptor *descriptor) {
    const struct graph_node *node =
        match->reads[tensor] <= 1 ? find_movable_producer(match->graph, tensor) : NULL;
    return node != NULL && node->descriptor == descriptor &&
                   node_integer(node, "activation") == ACTIVATION_NONE
               ? node
               : NULL;
}

// These move `tensor` one node back, or return false.

static bool pass_factor(const struct match *match, int32_t *tensor, float *scale) {
    const tarsia_graph *graph = match->graph;
    const struct graph_node *quotient = find_step(match, *tensor, &operator_div);
    const struct graph_node *node =
        quotient != NULL ? quotient : find_step(match, *tensor, &operator_mul);
    for (size_t side = quotient != NULL; node != NULL && side < 2; side++) {
        const int32_t other = node->description.inputs.ids[1 - side];
        float factor = 0;
        if (read_scalar(graph, node->description.inputs.ids[side], &factor) && isnormal(factor) &&
            shape_equal(shape_of(graph, other), shape_of(graph, *tensor))) {
            *scale = quotient != NULL ? *scale / factor : *scale * factor;
            *tensor = other;
            return true;
        }
    }
    return false;
}

static bool pass_transpose(const struct match *match, int32_t *tensor, int32_t *layout) {
    // How far from the end each layout has the heads, the tokens and the depth.
    static const int32_t distances[ATTENTION_LAYOUTS][3] = {
        [LAYOUT_HTD] = {3, 2, 1}, [LAYOUT_THD] = {2, 3, 1}, [LAYOUT_HDT] = {3, 1, 2}};
    const tarsia_graph *graph = match->graph;
    const struct graph_node *node = find_step(match, *tensor, &operator_transpose);
    const int32_t rank = shape_of(graph, *tensor)->rank;
    if (node == NULL || rank < 3) {
        return false;
    }
    for (int32_t earlier = 0; earlier < ATTENTION_LAYOUTS; earlier++) {
        bool fits = true;
        for (int32_t axis = 0; axis < rank; axis++) {
            const int32_t role = axis - (rank - 3);
            const int32_t place = role < 0 ? axis : rank - distances[*layout][role];
            const int32_t source = role < 0 ? axis : rank - distances[earlier][role];
            fits &= read_axis(graph, node->description.inputs.ids[1], place, rank) == source;
        }
        if (fits) {
            *layout = earlier;
            *tensor = node->description.inputs.ids[0];
            return true;
        }
    }
    return false;
}

// Whether `operand` has an entry for each key, in a node that keeps the shape of its `scores`.
static bool lines_up(const tarsia_graph *graph, int32_t operand, int32_t scores, int32_t result) {
    return shape_equal(shape_of(graph, scores), shape_of(graph, result)) &&
           axis_from_end(shape_of(graph, operand), 1) == axis_from_end(shape_of(graph, scores), 1);
}

static bool pass_mask(struct match *match, int32_t *tensor) {
    const struct graph_node *node = find_step(match, *tensor, &operator_select_v2);
    for (size_t side = 1; node != NULL && side <= 2; side++) {
        const int32_t *inputs = node->description.inputs.ids;
        if (lines_up(match->graph, inputs[0], inputs[3 - side], *tensor) &&
            read_scalar(match->graph, inputs[side], &match->attributes.filler)) {
            match->attributes.masks_true = side == 1;
            match->inputs[ATTENTION_MASK] = inputs[0];
            *tensor = inputs[3 - side];
            return true;
        }
    }
    return false;
}

// PyTorch follows a masked softmax by where(weights != weights, 0, weights). Gives the softmax,
// with or without that, or NULL.
static const struct graph_node *find_softmax(struct match *match, int32_t tensor) {
    const struct graph_node *choice = find_step(match, tensor, &operator_select_v2);
    if (choice == NULL) {
        return find_step(match, tensor, &operator_softmax);
    }
    const int32_t *inputs = choice->description.inputs.ids;
    const int32_t weights = inputs[2];
    const int32_t tester = match->graph->tensors[inputs[0]].producer;
    const struct graph_node *test = tester != TARSIA_NONE ? &match->graph->nodes[tester] : NULL;
    const struct graph_node *softmax = find_movable_producer(match->graph, weights);
    const size_t guard_reads = 3;
    float filler = 0;
    match->attributes.clears_nan =
        test != NULL && test->descriptor == &operator_not_equal && match->reads[inputs[0]] == 1 &&
        test->description.inputs.ids[0] == weights && test->description.inputs.ids[1] == weights &&
        match->reads[weights] == guard_reads && softmax != NULL &&
        softmax->descriptor == &operator_softmax && read_scalar(match->graph, inputs[1], &filler) &&
        filler == 0 && shape_equal(shape_of(match->graph, weights), shape_of(match->graph, tensor));
    return match->attributes.clears_nan ? softmax : NULL;
}

// The product of which `tensor` is a multiple, or NULL.
static const struct graph_node *find_product(struct match *match, int32_t tensor) {
    float scale = match->attributes.scale;
    while (pass_factor(match, &tensor, &scale)) {
    }
    const struct graph_node *product = find_step(match, tensor, &operator_batch_matmul);
    match->attributes.scale = product != NULL ? scale : match->attributes.scale;
    return product;
}

static const struct graph_node *find_scores(struct match *match, int32_t tensor) {
    pass_mask(match, &tensor);
    const struct graph_node *sum = find_step(match, tensor, &operator_add);
    for (size_t side = 0; sum != NULL && side < 2; side++) {
        const int32_t *terms = sum->description.inputs.ids;
        const struct graph_node *product =
            lines_up(match->graph, terms[1 - side], terms[side], tensor)
                ? find_product(match, terms[side])
                : NULL;
        if (product != NULL) {
            match->inputs[ATTENTION_BIASES] = terms[1 - side];
            return product;
        }
    }
    return find_product(match, tensor);
}

// False if the input is not one for the operator. Constant ones do better packed, in a product.
static bool take_input(struct match *match, size_t input, int32_t tensor, int32_t *layout) {
    const tarsia_graph *graph = match->graph;
    while (pass_transpose(match, &tensor, layout) ||
           (input != ATTENTION_VALUES && pass_factor(match, &tensor, &match->attributes.scale))) {
    }
    match->inputs[input] = tensor;
    const struct graph_tensor *source = &graph->tensors[tensor];
    return source->description.type == TARSIA_FLOAT32 && tensor_known_value(source) == NULL &&
           tarsia_shape_elements(&source->description.shape) != 0;
}

static bool take_inputs(struct match *match, const struct graph_node *first,
                        const struct graph_node *second) {
    const struct batch_matmul_attributes *scoring = first->attributes;
    const struct batch_matmul_attributes *mixing = second->attributes;
    struct attention_attributes *attributes = &match->attributes;
    attributes->query_layout = scoring->transpose_left ? LAYOUT_HDT : LAYOUT_HTD;
    attributes->key_layout = scoring->transpose_right ? LAYOUT_HTD : LAYOUT_HDT;
    attributes->value_layout = mixing->transpose_right ? LAYOUT_HDT : LAYOUT_HTD;
    const int32_t *operands = first->description.inputs.ids;
    return !mixing->transpose_left &&
           take_input(match, ATTENTION_QUERIES, operands[0], &attributes->query_layout) &&
           take_input(match, ATTENTION_KEYS, operands[1], &attributes->key_layout) &&
           take_input(match, ATTENTION_VALUES, second->description.inputs.ids[1],
                      &attributes->value_layout);
}

// The product that makes the scores, if `node` ends an attention. Otherwise NULL.
static const struct graph_node *find_attention(struct match *match, const struct graph_node *node) {
    const tarsia_graph *graph = match->graph;
    const int32_t weights = node->description.inputs.ids[0];
    const struct graph_node *softmax = find_softmax(match, weights);
    const tarsia_shape *scores = shape_of(graph, weights);
    const tarsia_shape *output = shape_of(graph, node->description.outputs.ids[0]);
    // Scores that serve several heads of values would be computed for each.
    if (softmax == NULL || axis_from_end(scores, 2) < least_queries ||
        shape_product(scores, 0, scores->rank - 1) != shape_product(output, 0, output->rank - 1)) {
        return NULL;
    }
    const float beta = ((const struct softmax_attributes *)softmax->attributes)->beta;
    match->attributes.scale = beta;
    const struct graph_node *first = find_scores(match, softmax->description.inputs.ids[0]);
    const bool is_bare = match->inputs[ATTENTION_BIASES] == TARSIA_NONE &&
                         match->inputs[ATTENTION_MASK] == TARSIA_NONE;
    const bool fits = first != NULL && (beta == 1 || is_bare) && take_inputs(match, first, node) &&
                      isnormal(match->attributes.scale);
    return fits ? first : NULL;
}

// Only nodes that the results depend on count. A kept step is then computed as well as the
// operator, and keeping it changes no result.
static void count_reads(const tarsia_graph *graph, size_t *reads) {
    for (size_t position = graph->order.count; position > 0; position--) {
        const struct graph_node *node = &graph->nodes[graph->order.ids[position - 1]];
        const tarsia_id_list inputs = node->description.inputs;
        const tarsia_id_list outputs = node->description.outputs;
        bool counts = node->descriptor->control != CONTROL_NONE;
        for (size_t index = 0; index < outputs.count; index++) {
            const struct graph_tensor *output = &graph->tensors[outputs.ids[index]];
            counts |=
                reads[outputs.ids[index]] != 0 || output->is_output || tensor_is_state(output);
        }
        for (size_t index = 0; counts && index < inputs.count; index++) {
            if (inputs.ids[index] != TARSIA_NONE) {
                reads[inputs.ids[index]]++;
            }
        }
    }
}

tarsia_status graph_find_attention(tarsia_graph *graph, struct region *temporary,
                                   tarsia_error *error) {
    if (!graph_has_operator(graph, &operator_batch_matmul)) {
        return TARSIA_OK;
    }
    size_t *reads = region_allocate(temporary, graph->tensor_count, sizeof(*reads));
    if (reads == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    count_reads(graph, reads);
    for (int32_t id = 0; graph_has_node(graph, id); id++) {
        struct graph_node *node = &graph->nodes[id];
        if (node->descriptor != &operator_batch_matmul || !is_plain_arithmetic(graph, node)) {
            continue;
        }
        struct match match = {
            .graph = graph,
            .reads = reads,
            .inputs = {[ATTENTION_BIASES] = TARSIA_NONE, [ATTENTION_MASK] = TARSIA_NONE}};
        const struct graph_node *first = find_attention(&match, node);
        if (first != NULL) {
            node->macs += first->macs;
            TRY(graph_replace_operator(graph, id, &operator_attention,
                                       (tarsia_id_list){match.inputs, ATTENTION_INPUTS},
                                       &match.attributes, error));
        }
    }
    return TARSIA_OK;
}
