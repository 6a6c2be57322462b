// Records the ranges of a model's tensors.
#include "runtime/ranges.h"

#include "base/error.h"
#include "ops/operators.h"
#include "runtime/model.h"
#include "runtime/session.h"

// Keeping float16 weights in their widened form would make a copy of each.
static bool is_widened_constant(const tarsia_graph *graph, const struct graph_tensor *tensor) {
    while (tensor->producer != TARSIA_NONE) {
        const struct graph_node *node = &graph->nodes[tensor->producer];
        if (node->descriptor != &operator_dequantize && node->descriptor != &operator_densify) {
            return false;
        }
        tensor = &graph->tensors[node->description.inputs.ids[0]];
    }
    return tensor_known_value(tensor) != NULL;
}

// False if memory runs out.
static bool list_tensors(const tarsia_graph *graph, struct region *region, tarsia_id_list *list) {
    int32_t *ids = region_allocate(region, graph->tensor_count, sizeof(*ids));
    for (int32_t id = 0; ids != NULL && graph_has_tensor(graph, id); id++) {
        const struct graph_tensor *tensor = &graph->tensors[id];
        if (is_float_tensor(graph, id) && !tensor_is_state(tensor) &&
            (tensor->is_input ||
             (tensor->producer != TARSIA_NONE && !is_widened_constant(graph, tensor)))) {
            ids[list->count++] = id;
        }
    }
    list->ids = ids;
    return ids != NULL;
}

// False if memory runs out.
static bool make_lists(tarsia_ranges *ranges) {
    const struct graph_family *family = ranges->model->graph->family;
    struct region *region = &ranges->region;
    for (size_t index = 0; index < family->subgraph_count; index++) {
        ranges->span_count += family->subgraphs[index]->tensor_count;
    }
    ranges->spans = region_allocate(region, ranges->span_count, sizeof(*ranges->spans));
    ranges->first_spans = region_allocate(region, family->subgraph_count, sizeof(struct span *));
    ranges->kept = region_allocate(region, family->subgraph_count, sizeof(*ranges->kept));
    bool is_made = ranges->spans != NULL && ranges->first_spans != NULL && ranges->kept != NULL;
    for (size_t index = 0, first = 0; is_made && index < family->subgraph_count; index++) {
        ranges->first_spans[index] = ranges->spans + first;
        first += family->subgraphs[index]->tensor_count;
        is_made = list_tensors(family->subgraphs[index], region, &ranges->kept[index]);
    }
    return is_made;
}

tarsia_status tarsia_ranges_create(const tarsia_model *model, tarsia_ranges **ranges,
                                   tarsia_error *error) {
    REQUIRE_ARGUMENT(ranges, error);
    *ranges = NULL;
    REQUIRE_ARGUMENT(model, error);
    TRY(model_require_file(model, error));
    struct region region = region_make(&graph_region(model->graph)->allocator);
    tarsia_ranges *made = region_allocate(&region, 1, sizeof(*made));
    if (made == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    made->region = region;
    made->model = model;
    if (!make_lists(made)) {
        tarsia_ranges_destroy(made);
        return FAIL_OUT_OF_MEMORY(error);
    }
    crc_make_tables(&made->tables);
    made->model_crc = crc_extend(&made->tables, 0, model->bytes, model->size);
    tarsia_ranges_clear(made);
    *ranges = made;
    return TARSIA_OK;
}

void tarsia_ranges_destroy(tarsia_ranges *ranges) {
    if (ranges != NULL) {
        region_release(&ranges->region);
    }
}

tarsia_id_list tarsia_ranges_tensors(const tarsia_ranges *ranges, size_t subgraph) {
    return subgraph < ranges->model->graph->family->subgraph_count ? ranges->kept[subgraph]
                                                                   : (tarsia_id_list){0};
}

uint64_t tarsia_ranges_run_count(const tarsia_ranges *ranges) {
    return ranges->run_count;
}

void tarsia_ranges_clear(tarsia_ranges *ranges) {
    ranges->run_count = 0;
    for (size_t index = 0; index < ranges->span_count; index++) {
        ranges->spans[index] = UNSEEN_SPAN;
    }
}

static struct span measure(const tarsia_session *session, int32_t tensor) {
    const float *values = tarsia_session_tensor_data(session, tensor);
    return values != NULL
               ? span_of_values(
                     values, tarsia_shape_elements(&tarsia_session_tensor(session, tensor)->shape))
               : UNSEEN_SPAN;
}

static tarsia_status check_run(const tarsia_ranges *ranges, const tarsia_session *session,
                               tarsia_error *error) {
    const tarsia_graph *graph = session->program->graph;
    const tarsia_graph *original = tarsia_graph_subgraph(ranges->model->graph, graph->number);
    const tarsia_id_list kept = ranges->kept[graph->number];
    for (size_t index = 0; index < kept.count; index++) {
        const int32_t id = kept.ids[index];
        const char *name = original->tensors[id].description.name;
        if (!graph->tensors[id].is_kept) {
            return FAIL(error, TARSIA_INVALID_ARGUMENT,
                        "expected a session that keeps the tensors of tarsia_ranges_tensors, found "
                        "one without '%s'",
                        name);
        }
        if (original->tensors[id].is_input && measure(session, id).highest == INFINITY) {
            return FAIL(error, TARSIA_INVALID_ARGUMENT,
                        "input '%s': expected finite values, found an infinity or a NaN", name);
        }
    }
    return TARSIA_OK;
}

tarsia_status tarsia_ranges_record(tarsia_ranges *ranges, const tarsia_session *session,
                                   tarsia_error *error) {
    REQUIRE_ARGUMENT(ranges, error);
    TRY(session_require_idle(session, error));
    if (session->model != ranges->model) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected a session of the ranges' model, found one of another");
    }
    TRY(check_run(ranges, session, error));
    const size_t subgraph = session->program->graph->number;
    const tarsia_id_list kept = ranges->kept[subgraph];
    for (size_t index = 0; index < kept.count; index++) {
        span_widen(&ranges->first_spans[subgraph][kept.ids[index]],
                   measure(session, kept.ids[index]));
    }
    ranges->run_count++;
    return TARSIA_OK;
}
