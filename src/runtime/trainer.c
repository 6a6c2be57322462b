// A trainer's lifetime. It is a session with two programs, of a model that it makes itself.
#include "runtime/trainer.h"

#include <string.h>

#include "base/allocator.h"
#include "base/error.h"

// ---- Planning ----

// Only what a trainer can honour.
static tarsia_options run_options(const tarsia_options *given) {
    return (tarsia_options){
        .threads = given->threads,
        .backends = given->backends,
        .isa = given->isa,
        .caller_buffers = true,
        .profile = given->profile,
        .memory = given->memory,
        .arena_budget = given->arena_budget,
        .fusion = given->fusion,
        .cache_bytes = given->cache_bytes,
        .placement = given->placement,
        .observer = given->observer,
        .executor = given->executor,
    };
}

// It has its own goal only if the fastest way would need the larger arena.
static tarsia_status compile_evaluation(tarsia_trainer *trainer, const struct settings *settings,
                                        tarsia_error *error) {
    const struct training_plan *plan = &trainer->plan;
    const struct entry_point entry = {.signature = &trainer->evaluation_entry};
    trainer->evaluation_entry =
        (tarsia_signature){"evaluation", .subgraph = plan->graph.evaluation};
    struct settings fast = *settings;
    fast.options.memory = TARSIA_MEMORY_FAST;
    TRY(program_compile(plan->model, &fast, entry, &trainer->evaluation, error));
    if (settings->options.memory == TARSIA_MEMORY_FAST ||
        trainer->evaluation->memory.arena_bytes <= plan->program->memory.arena_bytes) {
        return TARSIA_OK;
    }
    tarsia_program_destroy(trainer->evaluation);
    trainer->evaluation = NULL;
    return program_compile(plan->model, settings, entry, &trainer->evaluation, error);
}

static tarsia_tensor one_sample(const struct trainee *trainee, int32_t id) {
    tarsia_tensor sample = trainee->graph->tensors[id].description;
    tarsia_shape *shape = &sample.shape;
    sample.dynamic_axes = 0;
    if (trainee->has_batch_axis && shape->dimensions[0] == trainee->model_batch_size) {
        shape->rank--;
        memmove(shape->dimensions, shape->dimensions + 1, (size_t)shape->rank * sizeof(int32_t));
        shape->dimensions[shape->rank] = 0;
    } else if (trainee->has_batch_axis) {
        shape->dimensions[0] /= trainee->model_batch_size;
    }
    return sample;
}

static tarsia_tensor target_for(const tarsia_tensor *prediction, tarsia_loss loss,
                                int32_t classes) {
    tarsia_tensor target = {"targets", TARSIA_FLOAT32, .shape = prediction->shape};
    if (loss == TARSIA_LOSS_SPARSE_CROSS_ENTROPY) {
        const int32_t positions = (int32_t)tarsia_shape_elements(&target.shape) / classes;
        target.type = TARSIA_INT32;
        target.shape.rank--;
        target.shape.dimensions[target.shape.rank] = 0;
        if (prediction->shape.dimensions[target.shape.rank] != classes || positions == 1) {
            target.shape = (tarsia_shape){positions > 1, {positions > 1 ? positions : 0}};
        }
    }
    return target;
}

static tarsia_status describe_samples(tarsia_trainer *trainer, tarsia_error *error) {
    const struct trainee *trainee = &trainer->trainee;
    const tarsia_id_list inputs = trainee->graph->inputs;
    const tarsia_id_list outputs = trainee->outputs;
    trainer->samples = region_allocate(graph_region(trainee->graph),
                                       inputs.count + 2 * outputs.count, sizeof(tarsia_tensor));
    if (trainer->samples == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t index = 0; index < inputs.count; index++) {
        trainer->samples[index] = one_sample(trainee, inputs.ids[index]);
    }
    tarsia_tensor *targets = trainer->samples + inputs.count;
    tarsia_tensor *predictions = targets + outputs.count;
    for (size_t index = 0; index < outputs.count; index++) {
        predictions[index] = one_sample(trainee, outputs.ids[index]);
        targets[index] = target_for(&predictions[index], trainer->options.loss,
                                    trainer->plan.graph.classes[index]);
    }
    return TARSIA_OK;
}

// Where the training program's input or output number `index` starts; after the last, their size.
static size_t io_offset(const tarsia_trainer *trainer, size_t index) {
    size_t offset = 0;
    for (size_t earlier = 0; earlier < index; earlier++) {
        const size_t bytes = trainer->plan.program->buffers[earlier].bytes;
        offset = saturating_add(offset, round_up(bytes, BLOCK_ALIGNMENT));
    }
    return offset;
}

static size_t io_size(const tarsia_trainer *trainer) {
    return io_offset(trainer, program_user_count(trainer->plan.program));
}

static tarsia_status count_memory(tarsia_trainer *trainer, tarsia_error *error) {
    const tarsia_program *program = trainer->plan.program;
    tarsia_memory *memory = &trainer->memory;
    *memory = program->memory;
    TRY(program_count_companion(program, trainer->evaluation, memory, error));
    const size_t graph_bytes = graph_region(trainer->source->graph)->allocated_bytes +
                               graph_region(trainer->trainee.graph)->allocated_bytes +
                               graph_region(trainer->plan.forward)->allocated_bytes;
    memory->bookkeeping_bytes += graph_bytes;
    memory->loading_bytes = 0;
    memory->total_bytes =
        saturating_add(saturating_add(memory->arena_bytes, memory->io_bytes),
                       saturating_add(saturating_add(memory->state_bytes, memory->weight_bytes),
                                      memory->bookkeeping_bytes));
    return memory->total_bytes < SIZE_MAX && io_size(trainer) < SIZE_MAX
               ? TARSIA_OK
               : FAIL(error, TARSIA_OUT_OF_MEMORY, "the tensors exceed the address space");
}

// The batch axis keeps the model's size, which its reshapes may have baked in.
static tarsia_status set_shapes(const tarsia_options *options, const tarsia_signature *signature,
                                tarsia_graph *graph, tarsia_error *error) {
    for (size_t index = 0; index < options->shape_count; index++) {
        REQUIRE_ARGUMENT(options->shapes, error);
        tarsia_input_shape given = options->shapes[index];
        size_t input = 0;
        TRY(options_find_input(&given, signature, graph, &input, error));
        const tarsia_shape *own = &graph->tensors[graph->inputs.ids[input]].description.shape;
        if (own->rank > 1 && own->rank == given.shape.rank) {
            given.shape.dimensions[0] = own->dimensions[0];
        }
        TRY(options_set_shapes(&given, 1, signature, false, graph, error));
    }
    return TARSIA_OK;
}

static tarsia_status compile(tarsia_trainer *trainer, const tarsia_signature *signature,
                             const struct settings *settings, tarsia_error *error) {
    const tarsia_train_options *options = &trainer->options;
    TRY(set_shapes(&options->run, signature, trainer->trainee.graph, error));
    TRY(trainer_find_open_inputs(trainer, error));
    TRY(trainee_make(&trainer->trainee, options, error));
    TRY(training_plan_choose(&trainer->trainee, options, settings, &trainer->plan, error));
    return compile_evaluation(trainer, settings, error);
}

// The graph that is trained has other nodes than the model's.
static tarsia_status refuse_node_rules(const tarsia_placement *placement, tarsia_error *error) {
    for (size_t index = 0;
         placement != NULL && placement->rules != NULL && index < placement->rule_count; index++) {
        if (placement->rules[index].operator_name == NULL) {
            return FAIL(error, TARSIA_INVALID_ARGUMENT,
                        "expected training to be placed by operator, found a rule about nodes");
        }
    }
    return TARSIA_OK;
}

static tarsia_status plan(tarsia_trainer *trainer, const tarsia_signature *signature,
                          tarsia_error *error) {
    tarsia_train_options *options = &trainer->options;
    const tarsia_options run = run_options(&options->run);
    struct settings settings;
    TRY(train_options_complete(options, error));
    TRY(refuse_node_rules(run.placement, error));
    TRY(settings_make(trainer->source, &run, &settings, error));
    settings.target.isas &=
        options->plan_only ? cpu_architecture_isas() : trainer->source->host_isas;
    const tarsia_status status = compile(trainer, signature, &settings, error);
    settings_release(&settings);
    TRY(status);
    TRY(describe_samples(trainer, error));
    options->run = settings.options;
    options->micro_batch_size = trainer->plan.micro_batch_size;
    options->trainable = (tarsia_trainable){.all = options->trainable.all,
                                            .last_operators = options->trainable.last_operators,
                                            .biases_only = options->trainable.biases_only};
    return count_memory(trainer, error);
}

// ---- Memory ----

static void bind_buffers(const tarsia_trainer *trainer) {
    tarsia_program *training = trainer->plan.program;
    const size_t settings = training->graph->inputs.count - 1;
    for (size_t index = 0; index < program_user_count(training); index++) {
        training->buffers[index].data = trainer->io + io_offset(trainer, index);
    }
    for (size_t index = 0; index < program_user_count(trainer->evaluation); index++) {
        trainer->evaluation->buffers[index].data =
            training->buffers[index + (index >= settings)].data;
    }
}

static void initialize_parameters(const tarsia_trainer *trainer) {
    const struct trainee *trainee = &trainer->trainee;
    for (size_t number = 0; number < trainee->parameter_count; number++) {
        const struct parameter *parameter = &trainee->parameters[number];
        parameter_initialize(trainee, number, &trainer->options,
                             trainer_state(trainer, parameter->tensor));
        if (parameter->source != TARSIA_NONE) {
            model_evict(trainer->source, &trainee->graph->tensors[parameter->source].description);
        }
    }
    // Frozen weights have been packed, and the graph is in memory of its own.
    const tarsia_tensor file = {.data = trainer->source->bytes,
                                .data_bytes = trainer->source->size};
    model_evict(trainer->source, &file);
}

// A session takes a program even if it fails to equip it.
static tarsia_status equip(tarsia_trainer *trainer, tarsia_error *error) {
    const tarsia_status status = session_of_program(trainer->plan.model, trainer->plan.program,
                                                    NULL, &trainer->session, error);
    if (status != TARSIA_OK) {
        trainer->plan.program = NULL;
        return status;
    }
    TRY(session_adopt(trainer->session, trainer->evaluation, error));
    const size_t io_bytes = io_size(trainer);
    trainer->io = allocator_allocate(session_allocator(trainer->session), io_bytes);
    if (trainer->io == NULL) {
        return FAIL(error, TARSIA_OUT_OF_MEMORY, "out of memory for %zu bytes of samples",
                    io_bytes);
    }
    bind_buffers(trainer);
    initialize_parameters(trainer);
    return TARSIA_OK;
}

static tarsia_status create(const tarsia_model *model, const tarsia_train_options *options,
                            tarsia_trainer **trainer, tarsia_error *error) {
    const tarsia_signature *signature = NULL;
    tarsia_graph *graph = NULL;
    TRY(options_signature(model, options->run.signature, &signature, error));
    TRY(graph_clone(
        tarsia_graph_subgraph(model->graph, signature != NULL ? signature->subgraph : 0), &graph,
        error));
    *trainer = region_allocate(graph_region(graph), 1, sizeof(**trainer));
    if (*trainer == NULL) {
        tarsia_graph_destroy(graph);
        return FAIL_OUT_OF_MEMORY(error);
    }
    **trainer = (tarsia_trainer){model, *options, .trainee.graph = graph};
    TRY(plan(*trainer, signature, error));
    return options->plan_only ? TARSIA_OK : equip(*trainer, error);
}

tarsia_status tarsia_trainer_create(tarsia_model *model, const tarsia_train_options *options,
                                    tarsia_trainer **trainer, tarsia_error *error) {
    REQUIRE_ARGUMENT(trainer, error);
    *trainer = NULL;
    REQUIRE_ARGUMENT(model, error);
    const tarsia_train_options defaults = {0};
    // Planning tries things that may fail, and `error` is written only if all of it does.
    tarsia_error cause;
    const tarsia_status status =
        create(model, options != NULL ? options : &defaults, trainer, &cause);
    if (status != TARSIA_OK) {
        tarsia_trainer_destroy(*trainer);
        *trainer = NULL;
        error_format(error, status, "%s", cause.message);
        model_add_context(model, error);
    }
    return status;
}

void tarsia_trainer_destroy(tarsia_trainer *trainer) {
    if (trainer == NULL) {
        return;
    }
    if (trainer->session != NULL) {
        allocator_release(session_allocator(trainer->session), trainer->io, io_size(trainer));
        tarsia_session_destroy(trainer->session);
        trainer->plan.program = NULL;
        trainer->evaluation = NULL;
    }
    tarsia_program_destroy(trainer->evaluation);
    training_plan_destroy(&trainer->plan);
    tarsia_graph_destroy(trainer->trainee.graph);
}
