// Times a model's nodes and transfers on each backend, for placing by costs.
#include "base/error.h"
#include "runtime/cost_file.h"
#include "runtime/devices.h"
#include "runtime/session.h"

enum {
    // The first warms caches and lets a driver finish compiling. Of all, the quickest counts.
    MEASURED_RUNS = 8
};

struct gauge {
    tarsia_model *model;
    struct settings settings;
    struct region region;
    struct cost_table table;
    tarsia_error *error;
};

static tarsia_status time_steps(tarsia_session *session, uint64_t *least, tarsia_error *error) {
    const struct frame *frame = session->program->frames;
    for (size_t run = 0; run < MEASURED_RUNS; run++) {
        TRY(session_run_plainly(session, error));
        for (size_t step = 0; step < frame->schedule.step_count; step++) {
            const uint64_t time = frame->times[step].end - frame->times[step].start;
            least[step] = run == 0 ? time : min_count(least[step], time);
        }
    }
    return TARSIA_OK;
}

static tarsia_status measure_nodes(struct gauge *gauge, tarsia_session *session, size_t backend) {
    const tarsia_graph *graph = session->program->graph;
    const struct schedule *schedule = &session->program->frames->schedule;
    const char *name = gauge->settings.roster->backends[backend].name;
    uint64_t *least = region_allocate(&gauge->region, schedule->step_count, sizeof(*least));
    if (least == NULL) {
        return FAIL_OUT_OF_MEMORY(gauge->error);
    }
    TRY(time_steps(session, least, gauge->error));
    for (size_t number = 0; number < schedule->step_count; number++) {
        const struct link *link = schedule->steps[number].main;
        const struct cost_point point = {node_cost_size(graph, link->node), (double)least[number]};
        if (graph->nodes[link->node].backend == 1 + backend && point.size >= 1 &&
            !graph->nodes[link->node].is_dynamic &&
            offload_kind_of(link->descriptor) == OFFLOAD_COMPUTE) {
            TRY(costs_record(&gauge->table, node_cost_key(name, graph, link->node), point,
                             &gauge->region, gauge->error));
        }
    }
    return TARSIA_OK;
}

static tarsia_status measure_transfer(struct gauge *gauge, const struct plugin *plugin,
                                      const struct transfer *transfer) {
    uint64_t least = UINT64_MAX;
    for (size_t run = 0; run < MEASURED_RUNS; run++) {
        const uint64_t start = platform_nanoseconds();
        TRY(device_transfer(plugin, transfer, gauge->error));
        TRY(plugin_finish(plugin, gauge->error));
        least = min_count(least, platform_nanoseconds() - start);
    }
    const struct cost_key key = {
        plugin->calls.name, transfer->is_upload ? operator_upload.name : operator_download.name,
        tarsia_type_name(transfer->tensor->type)};
    const struct cost_point point = {(double)tarsia_tensor_bytes(transfer->tensor), (double)least};
    return costs_record(&gauge->table, key, point, &gauge->region, gauge->error);
}

// Any of the device's tensors might become a border.
static tarsia_status measure_transfers(struct gauge *gauge, const tarsia_program *program,
                                       size_t backend) {
    const tarsia_graph *graph = program->graph;
    const struct plugin *plugin = gauge->settings.roster->backends[backend].plugin;
    const struct device *device = program->frames->schedule.devices;
    while (device->plugin != plugin) {
        device++;
    }
    tarsia_status status = TARSIA_OK;
    for (int32_t id = 0; status == TARSIA_OK && graph_has_tensor(graph, id); id++) {
        const struct placement *placement = &program->frames->schedule.placements[id];
        const tarsia_tensor *tensor = &graph->tensors[id].description;
        if (graph->tensors[id].device != 1 + backend || placement->block != BLOCK_DEVICE) {
            continue;
        }
        struct region region = region_make(&gauge->region.allocator);
        struct transfer transfer = {true, tensor,
                                    region_allocate(&region, tarsia_tensor_bytes(tensor), 1),
                                    (tarsia_location){device->arena, placement->offset}};
        status = transfer.host != NULL ? measure_transfer(gauge, plugin, &transfer)
                                       : FAIL_OUT_OF_MEMORY(gauge->error);
        transfer.is_upload = false;
        status = status == TARSIA_OK ? measure_transfer(gauge, plugin, &transfer) : status;
        region_release(&region);
    }
    return status;
}

// A rule for all nodes gives it whatever it can run.
static tarsia_status measure_backend(struct gauge *gauge, struct entry_point entry,
                                     struct place_rule *rule) {
    struct roster *roster = gauge->settings.roster;
    roster->rules = rule;
    roster->rule_count = 1;
    tarsia_program *program = NULL;
    tarsia_session *session = NULL;
    TRY(program_compile(gauge->model, &gauge->settings, entry, &program, gauge->error));
    TRY(session_of_program(gauge->model, program, NULL, &session, gauge->error));
    tarsia_status status = measure_nodes(gauge, session, rule->backend);
    if (status == TARSIA_OK && roster->backends[rule->backend].plugin != NULL) {
        status = measure_transfers(gauge, program, rule->backend);
    }
    tarsia_session_destroy(session);
    return status;
}

// Nodes run one at a time, since a placement may part any two.
static tarsia_options measuring_options(const tarsia_options *given) {
    return (tarsia_options){
        .threads = given->threads,
        .backends = given->backends,
        .isa = given->isa,
        .signature = given->signature,
        .form = given->form,
        .port_forms = given->port_forms,
        .port_form_count = given->port_form_count,
        .profile = true,
        .unpacked_weights = given->unpacked_weights,
        .fusion = TARSIA_FUSION_NONE,
        .cache_bytes = given->cache_bytes,
        .pool_limit = given->pool_limit,
        .free_shapes = given->free_shapes,
        .observer = given->observer,
    };
}

static tarsia_status measure(struct gauge *gauge, const tarsia_options *given) {
    tarsia_placement placement = *given->placement;
    tarsia_options options = measuring_options(given);
    const char *path = placement.cost_file;
    placement.cost_file = NULL;
    options.placement = &placement;
    if (platform_exists(path)) {
        TRY(cost_file_read(path, &gauge->region, &gauge->table, gauge->error));
    }
    TRY(settings_make(gauge->model, &options, &gauge->settings, gauge->error));
    gauge->settings.target.isas &= gauge->model->host_isas;
    gauge->settings.observer.step = NULL;
    const struct entry_point entry = {gauge->settings.first_signature, given->shapes,
                                      given->shape_count};
    for (size_t backend = 0; backend < gauge->settings.roster->count; backend++) {
        struct place_rule rule = {NULL, 0, INT32_MAX, (uint8_t)backend, .is_silent = true};
        TRY(measure_backend(gauge, entry, &rule));
    }
    return cost_file_write(path, &gauge->table, &gauge->region, gauge->error);
}

tarsia_status tarsia_model_measure_costs(tarsia_model *model, const tarsia_options *options,
                                         tarsia_error *error) {
    REQUIRE_ARGUMENT(model, error);
    REQUIRE_ARGUMENT(options, error);
    REQUIRE_ARGUMENT(options->placement, error);
    REQUIRE_ARGUMENT(options->placement->cost_file, error);
    struct gauge gauge = {model, .region = region_make(&graph_region(model->graph)->allocator),
                          .error = error};
    const tarsia_status status = measure(&gauge, options);
    settings_release(&gauge.settings);
    region_release(&gauge.region);
    if (status != TARSIA_OK) {
        model_add_context(model, error);
    }
    return status;
}
