#include "runtime/options.h"

#include <string.h>

#include "backends/default.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/shape.h"

// For a host that does not tell: a small second-level cache, as on phones and boards.
static const size_t assumed_cache_bytes = (size_t)256 * 1024;

const char *tarsia_isa_name(size_t index, bool *usable) {
    const bool exists = index < ISA_COUNT;
    if (usable != NULL) {
        *usable = exists && (cpu_detect_isas() & ISA_BIT(index)) != 0;
    }
    return exists ? isa_name((enum isa)index) : NULL;
}

static tarsia_status parse_isa(const char *name, isa_set *isas, tarsia_error *error) {
    const isa_set built = cpu_architecture_isas();
    for (enum isa isa = ISA_GENERIC; isa < ISA_COUNT; isa++) {
        if ((built & ISA_BIT(isa)) != 0 && strcmp(isa_name(isa), name) == 0) {
            *isas = isa_cap(isa);
            return TARSIA_OK;
        }
    }
    error_format(error, TARSIA_INVALID_ARGUMENT, "expected an instruction set of this build (");
    for (enum isa isa = ISA_GENERIC; isa < ISA_COUNT; isa++) {
        if ((built & ISA_BIT(isa)) != 0) {
            error_append(error, "%s%s", isa == ISA_GENERIC ? "" : ", ", isa_name(isa));
        }
    }
    error_append(error, "), found '%s'", name);
    return TARSIA_INVALID_ARGUMENT;
}

tarsia_status tarsia_measure_core_limit(const char *isa, tarsia_core_limit *limit,
                                        tarsia_error *error) {
    REQUIRE_ARGUMENT(limit, error);
    if (default_backend != &cpu_backend) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "to measure a core, build with TARSIA_CPU_BACKEND=ON");
    }
    isa_set isas = cpu_architecture_isas();
    if (isa != NULL) {
        TRY(parse_isa(isa, &isas, error));
    }
    *limit = cpu_measure_limit(isas & cpu_detect_isas());
    return TARSIA_OK;
}

tarsia_status options_target(const tarsia_model *model, const tarsia_options *options,
                             struct target *target, tarsia_error *error) {
    if (options->threads < 0 || options->threads > TARSIA_MAX_THREADS) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected 1 to %d threads, found %d",
                    TARSIA_MAX_THREADS, (int)options->threads);
    }
    target->thread_count =
        (size_t)(options->threads != 0 ? options->threads : model->package.threads);
    if (target->thread_count == 0) {
        target->thread_count = (size_t)min_int(platform_usable_cores(), TARSIA_MAX_THREADS);
    }
    target->cache_bytes = options->cache_bytes != 0 ? options->cache_bytes : platform_cache_bytes();
    if (target->cache_bytes == 0) {
        target->cache_bytes = assumed_cache_bytes;
    }
    target->leaves_weights_unpacked = options->unpacked_weights;
    target->isas = model->host_isas;
    return options->isa == NULL ? TARSIA_OK : parse_isa(options->isa, &target->isas, error);
}

tarsia_status options_check_choices(const tarsia_options *options, tarsia_error *error) {
    if ((unsigned)options->memory > TARSIA_MEMORY_BUDGET) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a tarsia_memory_goal, found %d",
                    (int)options->memory);
    }
    if ((unsigned)options->fusion > TARSIA_FUSION_NONE) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a tarsia_fusion, found %d",
                    (int)options->fusion);
    }
    if (tarsia_executor_name(options->executor) == NULL) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a tarsia_executor, found %d",
                    (int)options->executor);
    }
    if (options->arena_budget != 0 && options->memory != TARSIA_MEMORY_BUDGET) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected the goal TARSIA_MEMORY_BUDGET with an arena_budget, found another");
    }
    return TARSIA_OK;
}

tarsia_status options_signature(const tarsia_model *model, const char *name,
                                const tarsia_signature **signature, tarsia_error *error) {
    const struct graph_family *family = model->graph->family;
    *signature = NULL;
    for (size_t index = 0; index < family->signature_count; index++) {
        const tarsia_signature *candidate = &family->signatures[index];
        if (name != NULL ? strcmp(candidate->name, name) == 0 : candidate->subgraph == 0) {
            *signature = candidate;
            return TARSIA_OK;
        }
    }
    if (name == NULL) {
        return TARSIA_OK;
    }
    error_format(error, TARSIA_INVALID_ARGUMENT, "found no signature '%s'; the model has%s", name,
                 family->signature_count == 0 ? " none" : "");
    for (size_t index = 0; index < family->signature_count; index++) {
        error_append(error, "%s '%s'", index == 0 ? "" : ",", family->signatures[index].name);
    }
    return TARSIA_INVALID_ARGUMENT;
}

static tarsia_tensor *input_tensor(const tarsia_graph *graph, size_t index) {
    return &graph->tensors[graph->inputs.ids[index]].description;
}

tarsia_status options_find_input(const tarsia_input_shape *request,
                                 const tarsia_signature *signature, const tarsia_graph *graph,
                                 size_t *found, tarsia_error *error) {
    const size_t count = graph->inputs.count;
    if (request->name == NULL) {
        *found = request->index;
        return *found < count ? TARSIA_OK
                              : FAIL(error, TARSIA_INVALID_ARGUMENT,
                                     "expected a shape for one of the %zu inputs, found index %zu",
                                     count, *found);
    }
    for (*found = 0; *found < count; (*found)++) {
        const bool is_in_signature = signature != NULL && *found < signature->input_count &&
                                     strcmp(signature->input_names[*found], request->name) == 0;
        if (is_in_signature || strcmp(input_tensor(graph, *found)->name, request->name) == 0) {
            return TARSIA_OK;
        }
    }
    error_format(error, TARSIA_INVALID_ARGUMENT, "found no input '%s'; the model has%s",
                 request->name, count == 0 ? " none" : "");
    for (size_t index = 0; index < count; index++) {
        error_append(error, "%s '%s'", index == 0 ? "" : ",", input_tensor(graph, index)->name);
    }
    return TARSIA_INVALID_ARGUMENT;
}

// Older .tflite files mark no axis as dynamic, and LiteRT lets callers resize those freely; so do
// we.
static bool shape_fits(const tarsia_tensor *input, const tarsia_shape *shape, bool is_strict) {
    if (shape->rank != input->shape.rank) {
        return false;
    }
    for (int32_t axis = 0; axis < shape->rank && (is_strict || input->dynamic_axes != 0); axis++) {
        const bool is_dynamic = (input->dynamic_axes >> axis & 1U) != 0;
        if (!is_dynamic && shape->dimensions[axis] != input->shape.dimensions[axis]) {
            return false;
        }
    }
    return true;
}

static tarsia_status set_input_shape(tarsia_tensor *input, const tarsia_shape *shape, bool is_free,
                                     bool is_strict, tarsia_error *error) {
    tarsia_tensor resized = *input;
    resized.shape = *shape;
    resized.data = NULL;
    resized.dynamic_axes = shape->rank == input->shape.rank ? input->dynamic_axes : 0;
    tarsia_error cause;
    if (tensor_check(&resized, &cause) != TARSIA_OK) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "input '%s': %s", input->name, cause.message);
    }
    if ((is_free && !is_strict) || shape_fits(input, shape, is_strict)) {
        *input = resized;
        return TARSIA_OK;
    }
    error_format(error, TARSIA_INVALID_ARGUMENT, "input '%s': expected the shape %s", input->name,
                 input->shape.rank == 0 ? "scalar" : "");
    for (int32_t axis = 0; axis < input->shape.rank; axis++) {
        if ((input->dynamic_axes >> axis & 1U) != 0) {
            error_append(error, "%s?", axis == 0 ? "" : "x");
        } else {
            error_append(error, "%s%d", axis == 0 ? "" : "x", (int)input->shape.dimensions[axis]);
        }
    }
    error_append(error, ", found %s", shape_text(shape).text);
    return TARSIA_INVALID_ARGUMENT;
}

tarsia_status options_set_shapes(const tarsia_input_shape *shapes, size_t count,
                                 const tarsia_signature *signature, bool are_free,
                                 tarsia_graph *graph, tarsia_error *error) {
    if (count != 0) {
        REQUIRE_ARGUMENT(shapes, error);
    }
    for (size_t index = 0; index < count; index++) {
        size_t input = 0;
        TRY(options_find_input(&shapes[index], signature, graph, &input, error));
        const tarsia_shape former = input_tensor(graph, input)->shape;
        TRY(set_input_shape(input_tensor(graph, input), &shapes[index].shape, are_free,
                            graph_model_family(graph)->has_symbolic_shapes, error));
        graph->family->is_resized |= !shape_equal(&former, &shapes[index].shape);
    }
    return TARSIA_OK;
}
