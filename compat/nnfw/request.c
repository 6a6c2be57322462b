#include "request.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

// Not onert's exec_time.json, whose format and times are its own.
static const char cost_file_name[] = "tarsia_costs.json";

// onert's default of -1 leaves the choice open, as 0 does here.
static NNFW_STATUS read_threads(nnfw_session *session, int32_t *threads) {
    const char *text = setting_text(&session->settings, "NUM_THREADS");
    char *end = NULL;
    const long count = strtol(text, &end, 10);
    if (*end != '\0' || count < -1 || count > TARSIA_MAX_THREADS) {
        return FAIL(session, NNFW_STATUS_ERROR, "expected NUM_THREADS from -1 to %d, found '%s'",
                    TARSIA_MAX_THREADS, text);
    }
    *threads = count < 0 ? 0 : (int32_t)count;
    return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS read_executor(nnfw_session *session, tarsia_executor *executor) {
    const char *text = setting_text(&session->settings, "EXECUTOR");
    for (*executor = 0; tarsia_executor_name(*executor) != NULL; (*executor)++) {
        if (strcasecmp(tarsia_executor_name(*executor), text) == 0) {
            return NNFW_STATUS_NO_ERROR;
        }
    }
    return FAIL(session, NNFW_STATUS_ERROR,
                "expected EXECUTOR to be Linear, Dataflow or Parallel, found '%s'", text);
}

tarsia_input_shape *request_list_shapes(const struct entry *entry) {
    tarsia_input_shape *shapes = calloc(entry->counts[SIDE_INPUT] + 1, sizeof(*shapes));
    for (size_t index = 0; shapes != NULL && index < entry->counts[SIDE_INPUT]; index++) {
        shapes[index].index = index;
        shapes[index].shape = entry->ports[SIDE_INPUT][index].shape;
    }
    return shapes;
}

NNFW_STATUS request_make(nnfw_session *session, enum request_kind kind, struct request *request) {
    const struct entry *entry = session->entry;
    const size_t port_count = entry->counts[SIDE_INPUT] + entry->counts[SIDE_OUTPUT];
    *request = (struct request){
        .observer = {.note = session_note, .context = session},
        .shapes = request_list_shapes(entry),
        .forms = calloc(port_count + 1, sizeof(tarsia_port_form)),
    };
    if (request->shapes == NULL || request->forms == NULL) {
        return FAIL_OUT_OF_MEMORY(session);
    }
    // Nodes have numbers only in subgraph 0, and training has other nodes.
    const bool places_nodes = kind == REQUEST_INFERENCE && entry->subgraph == 0;
    TRY(placement_make(session, places_nodes, &request->placement));
    const tarsia_signature *signature = entry_signature(entry, session->source.model);
    const bool interprets = setting_is_on(&session->settings, "DISABLE_COMPILE");
    request->options = (tarsia_options){
        .backends = request->placement.backends,
        .signature = signature != NULL ? signature->name : NULL,
        .shapes = request->shapes,
        .shape_count = entry->counts[SIDE_INPUT],
        .port_forms = request->forms,
        .profile = session->trace.is_on,
        .fusion = interprets ? TARSIA_FUSION_NONE : TARSIA_FUSION_ALL,
        .free_shapes = true,
        .placement = &request->placement.options,
        .observer = &request->observer,
    };
    TRY(read_threads(session, &request->options.threads));
    return read_executor(session, &request->options.executor);
}

void request_add_costs(nnfw_session *session, struct request *request) {
    const bool profiles = setting_is_on(&session->settings, "PROFILING_MODE");
    const bool schedules = setting_is_on(&session->settings, "USE_SCHEDULER");
    request->cost_file = profiles || schedules ? workspace_path(session, cost_file_name) : NULL;
    if (request->cost_file == NULL) {
        return;
    }
    request->placement.options.cost_file = request->cost_file;
    tarsia_error error;
    tarsia_status status = TARSIA_OK;
    if ((profiles && session->state == STATE_LOADED) || access(request->cost_file, F_OK) != 0) {
        status = tarsia_model_measure_costs(session->source.model, &request->options, &error);
    }
    if (status != TARSIA_OK) {
        session_complain(session, "%s; placing without costs", error.message);
    }
    if (status != TARSIA_OK || !schedules) {
        request->placement.options.cost_file = NULL;
    }
}

void request_release(struct request *request) {
    placement_release(&request->placement);
    free(request->shapes);
    free(request->forms);
    free(request->cost_file);
}
