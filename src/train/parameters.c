// Selects the parameters, and gives each a tensor of its own.
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/hash.h"
#include "graph/shape.h"
#include "train/candidates.h"

static bool matches(const char *pattern, const char *text) {
    const char *after_star = NULL;
    const char *retry = NULL; // where the last star's match ends
    while (*text != '\0') {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star != NULL) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

// ---- Names ----

// False if it is taken. Another name with the same hash counts as that too, which does no harm.
static bool take_name(struct tree_node **taken, struct candidate *candidate, const char *name) {
    candidate->name_hash = hash_bytes(HASH_START, name, strlen(name));
    struct tree_node **place = tree_find(taken, &candidate->name_hash, sizeof(uint64_t));
    if (*place != NULL) {
        return false;
    }
    *place = &candidate->node;
    return true;
}

// A constant's first use has its name. Any other is named after its node's output.
static tarsia_status give_names(struct candidates *candidates, struct region *region,
                                tarsia_error *error) {
    static const char *const roles[] = {"weights", "bias", "scale"};
    struct tree_node *taken = NULL;
    for (size_t index = 0; index < candidates->count; index++) {
        struct candidate *candidate = &candidates->items[index];
        tarsia_parameter *parameter = &candidate->parameter.description;
        if (parameter->name[0] != '\0' && take_name(&taken, candidate, parameter->name)) {
            continue;
        }
        const size_t size =
            strlen(candidate->output_name) + sizeof("/weights#18446744073709551615");
        char *name = region_allocate(region, size, 1);
        if (name == NULL) {
            return FAIL_OUT_OF_MEMORY(error);
        }
        const char *role = roles[parameter->role];
        const int length = snprintf(name, size, "%s/%s", candidate->output_name, role);
        for (size_t suffix = index; !take_name(&taken, candidate, name); suffix++) {
            snprintf(name + length, size - (size_t)length, "#%zu", suffix);
        }
        parameter->name = name;
    }
    return TARSIA_OK;
}

// ---- Selecting ----

static void drop_missing_biases(struct candidates *candidates) {
    size_t count = 0;
    for (size_t index = 0; index < candidates->count; index++) {
        const struct parameter *parameter = &candidates->items[index].parameter;
        if (parameter->source != TARSIA_NONE || parameter->description.is_fresh) {
            candidates->items[count++] = candidates->items[index];
        }
    }
    candidates->count = count;
}

static void select_last(struct candidates *candidates, size_t count) {
    size_t least = SIZE_MAX;
    for (size_t index = 0; index < candidates->count; index++) {
        const struct candidate *candidate = &candidates->items[index];
        least = candidate->parameter.description.is_fresh ? least : candidate->operators_after;
    }
    for (size_t index = 0; index < candidates->count; index++) {
        struct candidate *candidate = &candidates->items[index];
        candidate->is_selected |= candidate->operators_after <= max_size(count - 1, least);
    }
}

static tarsia_status select_matching(struct candidates *candidates, const char *pattern,
                                     tarsia_error *error) {
    REQUIRE_ARGUMENT(pattern, error);
    bool has_match = false;
    for (size_t index = 0; index < candidates->count; index++) {
        struct candidate *candidate = &candidates->items[index];
        if (matches(pattern, candidate->parameter.description.name) ||
            matches(pattern, candidate->output_name)) {
            candidate->is_selected = true;
            has_match = true;
        }
    }
    return has_match ? TARSIA_OK
                     : FAIL(error, TARSIA_INVALID_ARGUMENT,
                            "expected a parameter that matches '%.200s', found none", pattern);
}

static tarsia_status select_node(const struct trainee *trainee, struct candidates *candidates,
                                 int32_t node, tarsia_error *error) {
    if ((size_t)node >= trainee->model_node_count) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a trainable node below %zu, found %d",
                    trainee->model_node_count, (int)node);
    }
    for (size_t index = 0; index < candidates->count; index++) {
        struct candidate *candidate = &candidates->items[index];
        candidate->is_selected |= candidate->parameter.description.node == node;
    }
    return TARSIA_OK;
}

static void select_by_default(const struct trainee *trainee, const tarsia_trainable *trainable,
                              struct candidates *candidates) {
    const bool is_narrowed = trainable->last_operators != 0 || trainable->nodes.count != 0 ||
                             trainable->pattern_count != 0;
    const bool takes_all =
        trainable->all || (!is_narrowed && (!has_fresh_head(trainee) || trainable->biases_only));
    bool has_floats = false;
    for (size_t index = 0; index < candidates->count; index++) {
        has_floats |= !candidates->items[index].is_quantized;
    }
    // Quantised layers stay frozen. If there are no others, selecting them gets them listed.
    for (size_t index = 0; index < candidates->count; index++) {
        struct candidate *candidate = &candidates->items[index];
        candidate->is_selected = takes_all && !(candidate->is_quantized && has_floats);
    }
}

static tarsia_status select_candidates(const struct trainee *trainee,
                                       const tarsia_trainable *trainable,
                                       struct candidates *candidates, tarsia_error *error) {
    select_by_default(trainee, trainable, candidates);
    if (trainable->last_operators != 0) {
        select_last(candidates, trainable->last_operators);
    }
    for (size_t index = 0; index < trainable->nodes.count; index++) {
        TRY(select_node(trainee, candidates, trainable->nodes.ids[index], error));
    }
    for (size_t index = 0; index < trainable->pattern_count; index++) {
        TRY(select_matching(candidates, trainable->patterns[index], error));
    }
    for (size_t index = 0; index < candidates->count; index++) {
        struct candidate *candidate = &candidates->items[index];
        const tarsia_parameter *parameter = &candidate->parameter.description;
        candidate->is_selected &=
            !trainable->biases_only || parameter->role == TARSIA_PARAMETER_BIAS;
        candidate->is_selected |= parameter->is_fresh;
    }
    return TARSIA_OK;
}

static tarsia_status require_selection(const struct candidates *candidates, tarsia_error *error) {
    for (size_t index = 0; index < candidates->count; index++) {
        if (candidates->items[index].is_selected) {
            return TARSIA_OK;
        }
    }
    return FAIL(error, TARSIA_INVALID_ARGUMENT,
                "expected a parameter to train, found none selected of the model's %zu",
                candidates->count);
}

// ---- Tensors ----

// Marks the constants whose uses share one parameter.
static tarsia_status mark_tied(const tarsia_graph *graph, const char *pattern, bool *is_tied,
                               tarsia_error *error) {
    REQUIRE_ARGUMENT(pattern, error);
    bool has_match = false;
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        const struct graph_tensor *tensor = &graph->tensors[id];
        if (tensor_known_value(tensor) != NULL && matches(pattern, tensor->description.name)) {
            is_tied[id] = true;
            has_match = true;
        }
    }
    return has_match
               ? TARSIA_OK
               : FAIL(error, TARSIA_INVALID_ARGUMENT,
                      "expected a constant that matches '%.200s' to tie, found none", pattern);
}

// Formulas may give each use its own copy of a constant, in the form that it needs.
static tarsia_status join_copies(const tarsia_graph *graph, struct candidates *candidates,
                                 int32_t constant, tarsia_error *error) {
    const tarsia_tensor *own = &graph->tensors[constant].description;
    int32_t first = TARSIA_NONE;
    for (size_t index = 0; index < candidates->count; index++) {
        int32_t *source = &candidates->items[index].parameter.source;
        if (*source == TARSIA_NONE ||
            strcmp(graph->tensors[*source].description.name, own->name) != 0) {
            continue;
        }
        const tarsia_tensor *copy = &graph->tensors[*source].description;
        if (!shape_equal(&copy->shape, &own->shape) || copy->type != own->type ||
            memcmp(copy->data, own->data, own->data_bytes) != 0) {
            return FAIL(error, TARSIA_UNSUPPORTED,
                        "expected the uses of '%.200s' to read it alike to be tied, found one that "
                        "transposes or scales it",
                        own->name);
        }
        first = first == TARSIA_NONE ? *source : first;
        *source = first;
    }
    return TARSIA_OK;
}

// A tied constant is trained in all its uses if it is in one.
static void select_tied(struct candidates *candidates, int32_t constant) {
    bool is_selected = false;
    for (size_t index = 0; index < candidates->count; index++) {
        const struct candidate *candidate = &candidates->items[index];
        is_selected |= candidate->parameter.source == constant && candidate->is_selected;
    }
    for (size_t index = 0; index < candidates->count; index++) {
        struct candidate *candidate = &candidates->items[index];
        candidate->is_selected |= is_selected && candidate->parameter.source == constant;
    }
}

static tarsia_status install(struct trainee *trainee, struct parameter parameter, bool is_tied,
                             tarsia_error *error) {
    tarsia_graph *graph = trainee->graph;
    const tarsia_parameter *description = &parameter.description;
    size_t number = is_tied ? 0 : trainee->parameter_count;
    while (number < trainee->parameter_count &&
           trainee->parameters[number].source != parameter.source) {
        number++;
    }
    if (number == trainee->parameter_count && parameter.tensor == TARSIA_NONE) {
        const tarsia_tensor tensor = {description->name, TARSIA_FLOAT32, description->shape,
                                      .flags = TARSIA_TENSOR_STATE | TARSIA_TENSOR_TRAINABLE};
        TRY(graph_add_tensor(graph, &tensor, parameter.source, error));
        parameter.tensor = (int32_t)graph->tensor_count - 1;
    }
    if (number == trainee->parameter_count) {
        trainee->parameters[trainee->parameter_count++] = parameter;
    }
    TRY(graph_widen_inputs(graph, description->node, description->input + 1, error));
    graph_replace_input(graph, description->node, description->input,
                        trainee->parameters[number].tensor);
    return TARSIA_OK;
}

static tarsia_status install_all(struct trainee *trainee, const struct candidates *candidates,
                                 const bool *is_tied, tarsia_error *error) {
    tarsia_graph *graph = trainee->graph;
    TRY(graph_reserve(graph, graph->tensor_count + candidates->count, 0, error));
    trainee->parameters =
        region_allocate(graph_region(graph), candidates->count, sizeof(struct parameter));
    if (trainee->parameters == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t index = 0; index < candidates->count; index++) {
        const struct parameter *parameter = &candidates->items[index].parameter;
        if (candidates->items[index].is_selected) {
            TRY(install(trainee, *parameter,
                        parameter->source != TARSIA_NONE && is_tied[parameter->source], error));
        }
    }
    return TARSIA_OK;
}

tarsia_status trainee_choose_parameters(struct trainee *trainee,
                                        const tarsia_train_options *options,
                                        struct region *temporary, tarsia_error *error) {
    const tarsia_trainable *trainable = &options->trainable;
    tarsia_graph *graph = trainee->graph;
    bool *is_tied = region_allocate(temporary, graph->tensor_count, sizeof(bool));
    if (is_tied == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    struct candidates candidates;
    TRY(candidates_find(trainee, temporary, &candidates, error));
    if (options->no_added_biases != 0) {
        drop_missing_biases(&candidates);
    }
    TRY(give_names(&candidates, graph_region(graph), error));
    TRY(select_candidates(trainee, trainable, &candidates, error));
    for (size_t index = 0; index < trainable->tied_pattern_count; index++) {
        TRY(mark_tied(graph, trainable->tied_patterns[index], is_tied, error));
    }
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        if (is_tied[id] && is_made_of_formulas(trainee)) {
            TRY(join_copies(graph, &candidates, id, error));
        }
        if (is_tied[id]) {
            select_tied(&candidates, id);
        }
    }
    TRY(require_selection(&candidates, error));
    TRY(candidates_check_gradients(trainee, &candidates, temporary, error));
    return install_all(trainee, &candidates, is_tied, error);
}
