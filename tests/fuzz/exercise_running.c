#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

#include "dry_device.h"
#include "exercise.h"

enum {
    MOST_BYTES = 2 << 20,
    MOST_MACS = 2 << 20,
    MOST_PORTS = 64,
    // Of CPU time, after which a run is taken for a loop without end.
    PATIENCE_MICROSECONDS = 100 * 1000,
    LARGEST_NEW_DIMENSION = 9,
};

bool is_quick(const tarsia_program *program) {
    const tarsia_graph *root = tarsia_program_graph(program);
    double macs = 0;
    for (size_t number = 0; number < tarsia_graph_subgraph_count(root); number++) {
        const tarsia_graph *graph = tarsia_graph_subgraph(root, number);
        for (int32_t node = 0; (size_t)node < tarsia_graph_node_count(graph); node++) {
            macs += (double)tarsia_graph_node_macs(graph, node);
        }
    }
    const tarsia_memory *memory = tarsia_program_memory(program);
    return macs <= MOST_MACS && memory->arena_bytes <= MOST_BYTES &&
           memory->io_bytes <= MOST_BYTES && memory->state_bytes <= MOST_BYTES &&
           memory->layerwise_bound_bytes <= MOST_BYTES;
}

void *draw_values(struct random *choices, const tarsia_tensor *tensor, size_t copies) {
    const size_t bytes = tarsia_tensor_bytes(tensor) * copies;
    uint8_t *values = exact_zeros(bytes);
    const size_t width = tarsia_type_bytes(tensor->type);
    if (width == 0 || random_chance(choices, 4)) {
        random_bytes(choices, values, bytes);
        return values;
    }
    for (size_t index = 0; index < bytes / width; index++) {
        if (tensor->type == TARSIA_FLOAT32) {
            ((float *)(void *)values)[index] = random_real(choices, -1, 2);
        } else {
            values[index * width] = (uint8_t)random_between(choices, 0, 2);
        }
    }
    return values;
}

// ---- One run ----

static tarsia_session *volatile running_session;

static void cancel_run(int signal_number) {
    (void)signal_number;
    if (running_session != NULL) {
        tarsia_session_cancel(running_session);
    }
}

static bool run_patiently(tarsia_session *session) {
    // libFuzzer has the alarm signal.
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = cancel_run, .sa_flags = SA_RESTART}, NULL);
    running_session = session;
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = PATIENCE_MICROSECONDS}, NULL);
    tarsia_error error = {0};
    const bool has_run = accepted(tarsia_session_run(session, &error), &error);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    running_session = NULL;
    return has_run;
}

static void read_outputs(const tarsia_session *session) {
    const tarsia_tensor *output = NULL;
    for (size_t index = 0; (output = tarsia_session_output(session, index)) != NULL; index++) {
        discard(NULL, tarsia_session_output_data(session, index), tarsia_tensor_bytes(output));
    }
}

// Each port has an exact allocation, which the session's own buffers are not. They stay bound, so
// they are kept until the next run.
struct ports {
    void *inputs[MOST_PORTS];
    void *outputs[MOST_PORTS];
};

static void bind_ports(struct random *choices, tarsia_session *session, struct ports *ports) {
    const tarsia_program *program = tarsia_session_program(session);
    for (size_t index = 0; index < MOST_PORTS; index++) {
        free(ports->inputs[index]);
        free(ports->outputs[index]);
        ports->inputs[index] = NULL;
        ports->outputs[index] = NULL;
        const tarsia_tensor *input = tarsia_program_input(program, index);
        const tarsia_tensor *output = tarsia_program_output(program, index);
        if (input != NULL) {
            ports->inputs[index] = draw_values(choices, input, 1);
            tarsia_session_bind_input(session, index, ports->inputs[index],
                                      tarsia_tensor_bytes(input), NULL);
        }
        if (output != NULL) {
            ports->outputs[index] = draw_values(choices, output, 1);
            tarsia_session_bind_output(session, index, ports->outputs[index],
                                       tarsia_tensor_bytes(output), NULL);
        }
    }
}

bool run_session(struct random *choices, tarsia_session *session) {
    static struct ports ports;
    if (!is_quick(tarsia_session_program(session))) {
        return false;
    }
    bind_ports(choices, session, &ports);
    const bool has_run = run_patiently(session);
    if (has_run) {
        read_outputs(session);
    }
    return has_run;
}

// ---- Sessions ----

static const char *draw_isa(struct random *choices) {
    const char *chosen = NULL;
    const char *name = NULL;
    bool is_usable = false;
    int32_t count = 0;
    for (size_t index = 0; (name = tarsia_isa_name(index, &is_usable)) != NULL; index++) {
        if (is_usable && random_chance(choices, ++count)) {
            chosen = name;
        }
    }
    return chosen;
}

void draw_backends(struct random *choices, tarsia_options *options) {
    if (!random_chance(choices, 4)) {
        options->backends = random_chance(choices, 4) ? "reference" : "cpu";
        return;
    }
    static struct dry_traits traits;
    static tarsia_backend backend;
    static const tarsia_placement placement = {.custom_backends = &backend,
                                               .custom_backend_count = 1};
    traits.stores_halves = random_chance(choices, 2);
    traits.is_channels_first = random_chance(choices, 4);
    traits.group_size = 1 << random_between(choices, 0, 6);
    backend = dry_backend(&traits);
    options->backends = "dry,cpu";
    options->placement = &placement;
}

static tarsia_options draw_options(struct random *choices) {
    tarsia_options options = {.pool_limit = MOST_BYTES};
    options.threads = random_chance(choices, 16) ? 3 : 1;
    draw_backends(choices, &options);
    options.isa = draw_isa(choices);
    options.memory = random_chance(choices, 4) ? TARSIA_MEMORY_MIN : TARSIA_MEMORY_FAST;
    options.fusion = random_chance(choices, 8) ? TARSIA_FUSION_NONE : TARSIA_FUSION_ALL;
    options.executor =
        random_chance(choices, 8) ? TARSIA_EXECUTOR_PARALLEL : TARSIA_EXECUTOR_LINEAR;
    options.unpacked_weights = random_chance(choices, 8);
    options.form.as_float = random_chance(choices, 8);
    options.form.layout = random_chance(choices, 8) ? TARSIA_LAYOUT_NCHW : TARSIA_LAYOUT_NHWC;
    options.free_shapes = true;
    return options;
}

// Gives every axis of one length another length, as a new batch or sequence would.
static void resize_and_run(struct random *choices, tarsia_session *session) {
    const int32_t former = random_between(choices, 1, 4);
    const int32_t length = random_between(choices, 0, LARGEST_NEW_DIMENSION);
    tarsia_input_shape shapes[MOST_PORTS];
    size_t count = 0;
    const tarsia_program *program = tarsia_session_program(session);
    for (; count < MOST_PORTS && count < tarsia_program_input_count(program); count++) {
        tarsia_shape shape = tarsia_program_input(program, count)->shape;
        for (int32_t axis = 0; axis < shape.rank; axis++) {
            shape.dimensions[axis] =
                shape.dimensions[axis] == former ? length : shape.dimensions[axis];
        }
        shapes[count] = (tarsia_input_shape){.index = count, .shape = shape};
    }
    // After a failure the session is as it was, so it runs in either case.
    tarsia_error error = {0};
    accepted(tarsia_session_resize(session, shapes, count, &error), &error);
    run_session(choices, session);
}

static void go_on(struct random *choices, const tarsia_model *model, tarsia_session *session) {
    tarsia_error error = {0};
    if (random_chance(choices, 4)) {
        resize_and_run(choices, session);
    }
    const int32_t signatures = (int32_t)tarsia_model_signature_count(model);
    if (signatures > 1) {
        const size_t number = (size_t)random_between(choices, 0, signatures - 1);
        const char *name = tarsia_model_signature(model, number)->name;
        accepted(tarsia_session_select(session, name, &error), &error);
        run_session(choices, session);
    }
    if (random_chance(choices, 8) && accepted(tarsia_session_reset(session, &error), &error)) {
        run_session(choices, session);
    }
}

bool exercise_running(struct random *choices, tarsia_model *model) {
    const tarsia_options options = draw_options(choices);
    tarsia_error error = {0};
    tarsia_session *session = NULL;
    if (!accepted(tarsia_session_create(model, &options, &session, &error), &error)) {
        return false;
    }
    if (random_chance(choices, 8)) {
        const tarsia_program *program = tarsia_session_program(session);
        accepted(tarsia_program_write_dot(program, discard, NULL, &error), &error);
    }
    const bool has_run = run_session(choices, session);
    go_on(choices, model, session);
    tarsia_session_destroy(session);
    return has_run;
}
