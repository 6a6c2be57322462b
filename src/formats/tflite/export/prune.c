// Counts the references to tensors, buffers and operator codes, and removes those that lost theirs.
#include "formats/tflite/export/export.h"
#include "formats/tflite/loader.h"

// A walk over all references to one list either counts them, or gives them new numbers.
struct walk {
    struct uses uses;
    const int32_t *numbers; // NULL to count
};

typedef void (*walker)(const struct export *export, const struct walk *walk);

static int32_t visit(const struct walk *walk, int32_t number) {
    if (walk->uses.counts == NULL || (size_t)number >= walk->uses.length) {
        return number;
    }
    if (walk->numbers != NULL) {
        return walk->numbers[number];
    }
    walk->uses.counts[number]++;
    return number;
}

static void visit_field(const struct walk *walk, struct draft *table, size_t field) {
    draft_set_int32(table, field, visit(walk, draft_int32(table, field)));
}

static void visit_each(const struct walk *walk, const struct draft *tables, size_t field) {
    for (size_t index = 0; index < draft_count(tables); index++) {
        visit_field(walk, draft_child(tables, index), field);
    }
}

static void visit_vector(const struct walk *walk, struct draft *table, size_t field) {
    for (size_t index = 0; index < draft_count(draft_child(table, field)); index++) {
        draft_set_number_at(table, field, index,
                            visit(walk, draft_number_at(draft_child(table, field), index)));
    }
}

// ---- Where the references are ----

// Blockwise scales are tensors. Circle's own types have other details under the same code.
static void visit_scales(const struct walk *walk, const struct draft *tensor) {
    const struct draft *quantization = draft_child(tensor, TENSOR_QUANTIZATION);
    if (draft_int8(quantization, QUANTIZATION_DETAILS) >= DETAILS_BLOCKWISE &&
        draft_int8(tensor, TENSOR_TYPE) >= 0) {
        struct draft *details = draft_child(quantization, QUANTIZATION_DETAILS + 1);
        visit_field(walk, details, BLOCKWISE_SCALES);
        visit_field(walk, details, BLOCKWISE_ZERO_POINTS);
    }
}

static void walk_tensors(const struct export *export, const struct walk *walk) {
    visit_vector(walk, export->subgraph, SUBGRAPH_INPUTS);
    visit_vector(walk, export->subgraph, SUBGRAPH_OUTPUTS);
    const struct draft *operators = draft_child(export->subgraph, SUBGRAPH_OPERATORS);
    for (size_t index = 0; index < draft_count(operators); index++) {
        visit_vector(walk, draft_child(operators, index), OPERATOR_INPUTS);
        visit_vector(walk, draft_child(operators, index), OPERATOR_OUTPUTS);
        visit_vector(walk, draft_child(operators, index), OPERATOR_INTERMEDIATES);
    }
    const struct draft *signatures = draft_child(export->model, MODEL_SIGNATURES);
    for (size_t index = 0; index < draft_count(signatures); index++) {
        const struct draft *signature = draft_child(signatures, index);
        if (draft_int32(signature, SIGNATURE_SUBGRAPH) ==
            (int32_t) export->request->graph->number) {
            visit_each(walk, draft_child(signature, SIGNATURE_INPUTS), TENSOR_MAP_TENSOR);
            visit_each(walk, draft_child(signature, SIGNATURE_OUTPUTS), TENSOR_MAP_TENSOR);
        }
    }
    const struct draft *tensors = draft_child(export->subgraph, SUBGRAPH_TENSORS);
    for (size_t index = 0; index < draft_count(tensors); index++) {
        visit_scales(walk, draft_child(tensors, index));
    }
}

static void visit_subgraphs(const struct export *export, const struct walk *walk, size_t list,
                            size_t field) {
    const struct draft *subgraphs = draft_child(export->model, MODEL_SUBGRAPHS);
    for (size_t index = 0; index < draft_count(subgraphs); index++) {
        visit_each(walk, draft_child(draft_child(subgraphs, index), list), field);
    }
}

static void walk_buffers(const struct export *export, const struct walk *walk) {
    // It stands for no data, and so must stay.
    visit(walk, 0);
    visit_subgraphs(export, walk, SUBGRAPH_TENSORS, TENSOR_BUFFER);
    visit_each(walk, draft_child(export->model, MODEL_METADATA), METADATA_BUFFER);
    visit_vector(walk, export->model, MODEL_METADATA_BUFFERS);
}

static void walk_codes(const struct export *export, const struct walk *walk) {
    visit_subgraphs(export, walk, SUBGRAPH_OPERATORS, OPERATOR_CODE_INDEX);
}

static struct uses count_uses(struct export *export, const struct draft *list, walker walk_all) {
    size_t *counts = draft_allocate(&export->drafter, draft_count(list), sizeof(*counts));
    const struct walk walk = {{counts, counts != NULL ? draft_count(list) : 0}, NULL};
    walk_all(export, &walk);
    return walk.uses;
}

struct census export_take_census(struct export *export) {
    return (struct census){
        count_uses(export, draft_child(export->subgraph, SUBGRAPH_TENSORS), walk_tensors),
        count_uses(export, draft_child(export->model, MODEL_BUFFERS), walk_buffers),
        count_uses(export, draft_child(export->model, MODEL_OPERATOR_CODES), walk_codes),
    };
}

// ---- Removing ----

static bool has_lost_uses(struct uses before, struct uses now, size_t index) {
    return index < before.length && before.counts[index] != 0 && now.counts[index] == 0;
}

// Gives whether it removed any.
static bool remove_unused(struct export *export, struct draft *list, struct uses *before,
                          walker walk_all) {
    const struct uses now = count_uses(export, list, walk_all);
    int32_t *numbers = draft_allocate(&export->drafter, now.length, sizeof(*numbers));
    size_t *counts = draft_allocate(&export->drafter, now.length, sizeof(*counts));
    if (numbers == NULL || counts == NULL) {
        return false;
    }
    size_t kept = 0;
    for (size_t index = 0; index < now.length; index++) {
        numbers[index] = (int32_t)kept;
        if (has_lost_uses(*before, now, index)) {
            draft_set_child(list, index, NULL);
        } else {
            counts[kept++] = now.counts[index];
        }
    }
    draft_close_gaps(list);
    walk_all(export, &(struct walk){now, numbers});
    *before = (struct uses){counts, kept};
    return kept < now.length;
}

// A field that we do not know may hold a number, so each item keeps its own, and is only emptied.
static void empty_unused(struct export *export, const struct census *before) {
    struct draft *tensors = draft_child(export->subgraph, SUBGRAPH_TENSORS);
    struct uses now = count_uses(export, tensors, walk_tensors);
    for (size_t index = 0; index < now.length; index++) {
        if (has_lost_uses(before->tensors, now, index)) {
            draft_set_child(tensors, index, draft_table(&export->drafter));
            draft_set_number_at(draft_child(tensors, index), TENSOR_SHAPE, 0, 0);
        }
    }
    struct draft *buffers = draft_child(export->model, MODEL_BUFFERS);
    now = count_uses(export, buffers, walk_buffers);
    for (size_t index = 0; index < now.length; index++) {
        if (has_lost_uses(before->buffers, now, index)) {
            draft_set_child(buffers, index, draft_table(&export->drafter));
        }
    }
}

void export_prune(struct export *export, const struct census *before) {
    if (export->drafter.has_unknown_fields) {
        empty_unused(export, before);
        return;
    }
    struct census last = *before;
    struct draft *tensors = draft_child(export->subgraph, SUBGRAPH_TENSORS);
    // A second pass removes the blockwise scales of what the first removed.
    if (remove_unused(export, tensors, &last.tensors, walk_tensors)) {
        remove_unused(export, tensors, &last.tensors, walk_tensors);
    }
    remove_unused(export, draft_child(export->model, MODEL_BUFFERS), &last.buffers, walk_buffers);
    remove_unused(export, draft_child(export->model, MODEL_OPERATOR_CODES), &last.codes,
                  walk_codes);
}
