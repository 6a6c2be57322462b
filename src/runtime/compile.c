// The pipeline from a model to a program: copy, fix shapes, verify, simplify, place, schedule.
#include "base/error.h"
#include "graph/shape.h"
#include "graph/verify.h"
#include "passes/simplify.h"
#include "runtime/program.h"

static tarsia_status check_interface(const tarsia_program *program, tarsia_error *error) {
    for (size_t index = 0; index < program_user_count(program); index++) {
        const tarsia_tensor *tensor = program_user_tensor(program, index);
        if (tensor->type == TARSIA_TYPE_OPAQUE) {
            return FAIL(error, TARSIA_UNSUPPORTED,
                        "expected numeric inputs and outputs, found another type in '%s'",
                        tensor->name);
        }
    }
    return TARSIA_OK;
}

// Its callees have their frames already.
static tarsia_status make_frame(tarsia_program *program, size_t number, struct region *temporary,
                                tarsia_error *error) {
    const struct settings *settings = &program->settings;
    const tarsia_options *options = &settings->options;
    tarsia_graph *graph = program->graph->family->subgraphs[number];
    TRY(graph_simplify(graph, options->fusion != TARSIA_FUSION_NONE, temporary, error));
    for (int32_t id = 0; graph_has_node(graph, id); id++) {
        struct graph_node *node = &graph->nodes[id];
        if (!node->is_removed && node->descriptor->control != CONTROL_NONE) {
            node->scratch_bytes = control_scratch_bytes(program, graph, id);
        }
    }
    // A callee stays on the host and in order: its step has the threads to itself. The least
    // memory, too, takes a fixed order.
    const bool is_placed = number == 0 && settings->roster != NULL;
    const bool has_order = number != 0 || options->memory == TARSIA_MEMORY_MIN;
    const tarsia_executor executor = has_order ? TARSIA_EXECUTOR_LINEAR : options->executor;
    if (is_placed) {
        TRY(graph_place(&(struct place_request){graph, settings->roster, executor,
                                                graph->number == settings->first_subgraph,
                                                temporary},
                        error));
    }
    // A callee cannot know how much of a budget its callers need.
    const bool shares_budget = number != 0 && options->memory == TARSIA_MEMORY_BUDGET;
    const struct schedule_request request = {
        .graph = graph,
        .target = settings->target,
        .backends = settings->backends.backends,
        .fusion = options->fusion,
        .goal = shares_budget ? TARSIA_MEMORY_MIN : options->memory,
        .arena_budget = options->arena_budget,
        .temporary = temporary,
        .roster = is_placed ? settings->roster : NULL,
        .executor = executor,
    };
    struct frame *frame = &program->frames[number];
    *frame = (struct frame){.program = program, .graph = graph};
    TRY(schedule_build(&request, &frame->schedule, error));
    return frame_equip(frame, graph, options->profile && number == 0, error);
}

static tarsia_status make_frames(tarsia_program *program, tarsia_error *error) {
    struct region *region = graph_region(program->graph);
    program->frames = region_allocate(region, program_frame_count(program), sizeof(struct frame));
    program->buffers =
        region_allocate(region, program_user_count(program), sizeof(struct user_buffer));
    program->private_weights = region_allocate(region, 1, sizeof(struct weight_cache));
    if (program->frames == NULL || program->buffers == NULL || program->private_weights == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t index = 0; index < program_user_count(program); index++) {
        program->buffers[index].bytes = tarsia_tensor_bytes(program_user_tensor(program, index));
    }
    for (size_t count = program_frame_count(program); count > 0; count--) {
        struct region temporary = graph_temporary_region(program->graph);
        const tarsia_status status = make_frame(program, count - 1, &temporary, error);
        region_release(&temporary);
        if (status != TARSIA_OK && count > 1) {
            error_add_context(error, "subgraph %zu",
                              program->graph->family->subgraphs[count - 1]->number);
        }
        TRY(status);
    }
    return TARSIA_OK;
}

static bool is_given_shape(const tarsia_graph *graph, struct entry_point entry, size_t input) {
    bool is_given = false;
    for (size_t index = 0; index < entry.shape_count; index++) {
        size_t found = 0;
        options_find_input(&entry.shapes[index], entry.signature, graph, &found, NULL);
        is_given |= found == input;
    }
    return is_given;
}

// A symbolic axis that the caller has not sized is the likely cause of a mismatch.
static tarsia_status verify_entry(tarsia_graph *graph, struct entry_point entry,
                                  tarsia_error *error) {
    const tarsia_status status = graph_verify(graph, SHAPES_FINAL, error);
    if (status != TARSIA_INVALID_MODEL || !graph_model_family(graph)->has_symbolic_shapes) {
        return status;
    }
    for (size_t index = 0; index < graph->inputs.count; index++) {
        const tarsia_tensor *input = &graph->tensors[graph->inputs.ids[index]].description;
        if (input->dynamic_axes != 0 && !is_given_shape(graph, entry, index)) {
            error_append(error, "; the input '%.100s' is %s until it is given a shape", input->name,
                         shape_text(&input->shape).text);
        }
    }
    return status;
}

static tarsia_status run_pipeline(tarsia_program *program, struct entry_point entry,
                                  struct region *temporary, tarsia_error *error) {
    tarsia_graph *graph = program->graph;
    TRY(settings_keep(&program->settings, graph_region(graph), error));
    TRY(settings_mark_kept(&program->settings, graph, error));
    TRY(settings_convert_interface(&program->settings, graph, temporary, error));
    TRY(options_set_shapes(entry.shapes, entry.shape_count, entry.signature,
                           program->settings.options.free_shapes, graph, error));
    TRY(verify_entry(graph, entry, error));
    TRY(graph_require_supported(graph, error));
    TRY(check_interface(program, error));
    TRY(layerwise_bound(graph, temporary, &program->memory.layerwise_bound_bytes, error));
    TRY(make_frames(program, error));
    return program_count_memory(program, temporary, error);
}

tarsia_status program_compile(const tarsia_model *model, const struct settings *settings,
                              struct entry_point entry, tarsia_program **program,
                              tarsia_error *error) {
    tarsia_graph *graph = NULL;
    const size_t subgraph = entry.signature != NULL ? entry.signature->subgraph : 0;
    TRY(graph_clone(tarsia_graph_subgraph(model->graph, subgraph), &graph, error));
    tarsia_program *made = region_allocate(graph_region(graph), 1, sizeof(*made));
    if (made == NULL) {
        tarsia_graph_destroy(graph);
        return FAIL_OUT_OF_MEMORY(error);
    }
    *made = (tarsia_program){model, *settings, entry.signature, .graph = graph};
    roster_retain(settings->roster);
    struct region temporary = graph_temporary_region(graph);
    const tarsia_status status = run_pipeline(made, entry, &temporary, error);
    region_release(&temporary);
    if (status != TARSIA_OK) {
        tarsia_program_destroy(made);
        return status;
    }
    *program = made;
    return TARSIA_OK;
}

static tarsia_status compile_options(const tarsia_model *model, const tarsia_options *options,
                                     isa_set allowed_isas, tarsia_program **program,
                                     tarsia_error *error) {
    struct settings settings;
    TRY(settings_make(model, options, &settings, error));
    settings.target.isas &= allowed_isas;
    const struct entry_point entry = {settings.first_signature, options->shapes,
                                      options->shape_count};
    const tarsia_status status = program_compile(model, &settings, entry, program, error);
    settings_release(&settings);
    return status;
}

tarsia_status program_from_options(const tarsia_model *model, const tarsia_options *options,
                                   isa_set allowed_isas, tarsia_program **program,
                                   tarsia_error *error) {
    const tarsia_options defaults = {0};
    const tarsia_status status =
        compile_options(model, options != NULL ? options : &defaults, allowed_isas, program, error);
    if (status != TARSIA_OK) {
        model_add_context(model, error);
    }
    return status;
}

tarsia_status tarsia_program_compile(const tarsia_model *model, const tarsia_options *options,
                                     tarsia_program **program, tarsia_error *error) {
    REQUIRE_ARGUMENT(program, error);
    *program = NULL;
    REQUIRE_ARGUMENT(model, error);
    return program_from_options(model, options, cpu_architecture_isas(), program, error);
}

void tarsia_program_destroy(tarsia_program *program) {
    if (program != NULL) {
        settings_release(&program->settings);
        tarsia_graph_destroy(program->graph);
    }
}
