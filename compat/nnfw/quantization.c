#include "quantization.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine.h"

static const char ranges_file_name[] = "minmax.bin";

static bool ends_with(const char *text, const char *ending) {
    const size_t length = strlen(text);
    return length >= strlen(ending) && strcmp(text + length - strlen(ending), ending) == 0;
}

// ---- Ranges ----

// As in onert, the runs that earlier sessions left in the workspace count too.
static NNFW_STATUS open_ranges(nnfw_session *session) {
    struct quantization *quantization = &session->quantization;
    if (quantization->ranges != NULL) {
        return NNFW_STATUS_NO_ERROR;
    }
    TRY(session_outcome(session, tarsia_ranges_create(session->source.model, &quantization->ranges,
                                                      &session->error)));
    char *path = workspace_path(session, ranges_file_name);
    tarsia_error error;
    if (path != NULL && access(path, F_OK) == 0 &&
        tarsia_ranges_load(quantization->ranges, path, &error) != TARSIA_OK) {
        session_note(session, error.message);
    }
    free(path);
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS quantization_list_tensors(nnfw_session *session, tarsia_id_list *tensors) {
    TRY(open_ranges(session));
    *tensors = tarsia_ranges_tensors(session->quantization.ranges, session->entry->subgraph);
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS quantization_record(nnfw_session *session) {
    tarsia_ranges *ranges = session->quantization.ranges;
    TRY(session_outcome(session,
                        tarsia_ranges_record(ranges, session->engine.session, &session->error)));
    char *path = workspace_path(session, ranges_file_name);
    const tarsia_status status =
        path != NULL ? tarsia_ranges_save(ranges, path, &session->error) : TARSIA_OK;
    free(path);
    return session_outcome(session, status);
}

void quantization_forget_model(struct quantization *quantization) {
    tarsia_ranges_destroy(quantization->ranges);
    quantization->ranges = NULL;
    quantization->has_switched = false;
}

NNFW_STATUS nnfw_odc_delete_minmax_file(nnfw_session *session) {
    REQUIRE_STATE(session, STATE_CREATED | STATES_IDLE);
    if (session->quantization.ranges != NULL) {
        tarsia_ranges_clear(session->quantization.ranges);
    }
    char *path = workspace_path(session, ranges_file_name);
    NNFW_STATUS status = NNFW_STATUS_NO_ERROR;
    if (path != NULL && unlink(path) != 0 && errno != ENOENT) {
        status = FAIL(session, NNFW_STATUS_ERROR, "cannot delete %s: %s", path, strerror(errno));
    }
    free(path);
    return status;
}

// ---- Quantising ----

NNFW_STATUS nnfw_set_quantization_type(nnfw_session *session, NNFW_QUANTIZE_TYPE qtype) {
    REQUIRE_STATE(session, STATES_IDLE);
    if (qtype == NNFW_QUANTIZE_TYPE_NOT_SET || (unsigned)qtype > NNFW_QUANTIZE_TYPE_WO_I16_SYM) {
        return FAIL(session, NNFW_STATUS_INVALID_STATE, "expected a kind of quantisation, found %d",
                    (int)qtype);
    }
    session->quantization.type = qtype;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_quantized_model_path(nnfw_session *session, const char *path) {
    REQUIRE_STATE(session, STATES_IDLE);
    REQUIRE_ARGUMENT(session, path);
    char *copy = strdup(path);
    if (copy == NULL) {
        return FAIL_OUT_OF_MEMORY(session);
    }
    free(session->quantization.path);
    session->quantization.path = copy;
    return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS require_choices(nnfw_session *session) {
    const struct quantization *quantization = &session->quantization;
    if (quantization->type == NNFW_QUANTIZE_TYPE_NOT_SET || quantization->path == NULL ||
        quantization->path[0] == '\0') {
        return FAIL(session, NNFW_STATUS_INVALID_STATE,
                    "expected the type of quantisation and the quantised model's path to be set");
    }
    return NNFW_STATUS_NO_ERROR;
}

static tarsia_quantize_options choose_options(const struct quantization *quantization) {
    static const tarsia_quantize_options kinds[] = {
        [NNFW_QUANTIZE_TYPE_U8_ASYM] = {.kind = TARSIA_QUANTIZE_INT8,
                                        .inputs = TARSIA_PORTS_UINT8,
                                        .outputs = TARSIA_PORTS_UINT8},
        [NNFW_QUANTIZE_TYPE_I16_SYM] = {.kind = TARSIA_QUANTIZE_INT16,
                                        .inputs = TARSIA_PORTS_INTEGER,
                                        .outputs = TARSIA_PORTS_INTEGER},
        [NNFW_QUANTIZE_TYPE_WO_I8_SYM] = {.kind = TARSIA_QUANTIZE_WEIGHTS_INT8},
        [NNFW_QUANTIZE_TYPE_WO_I16_SYM] = {.kind = TARSIA_QUANTIZE_WEIGHTS_INT16},
    };
    tarsia_quantize_options options = kinds[quantization->type];
    if (ends_with(quantization->path, ".tflite")) {
        options.format = "tflite";
    } else if (ends_with(quantization->path, ".circle")) {
        options.format = "circle";
    }
    return options;
}

static NNFW_STATUS write_quantized(nnfw_session *session) {
    const struct quantization *quantization = &session->quantization;
    if (quantization->type == NNFW_QUANTIZE_TYPE_U8_ASYM ||
        quantization->type == NNFW_QUANTIZE_TYPE_I16_SYM) {
        TRY(open_ranges(session));
        if (tarsia_ranges_run_count(quantization->ranges) == 0) {
            return FAIL(session, NNFW_STATUS_INVALID_STATE,
                        "expected runs recorded with NNFW_RUN_CONFIG_DUMP_MINMAX, found none");
        }
    }
    const tarsia_quantize_options options = choose_options(quantization);
    return session_outcome(
        session, tarsia_quantize_to_file(session->source.model, quantization->ranges, &options,
                                         quantization->path, NULL, &session->error));
}

NNFW_STATUS nnfw_quantize(nnfw_session *session) {
    REQUIRE_STATE(session, STATES_IDLE);
    TRY(require_choices(session));
    TRY(write_quantized(session));
    return session_load_file(session, session->quantization.path);
}

// ---- Code generation ----

NNFW_STATUS nnfw_set_codegen_model_path(nnfw_session *session, const char *path) {
    REQUIRE_STATE(session, STATES_IDLE);
    REQUIRE_ARGUMENT(session, path);
    session->quantization.has_codegen_path = path[0] != '\0';
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_codegen(nnfw_session *session, const char *target, NNFW_CODEGEN_PREF pref) {
    REQUIRE_STATE(session, STATES_IDLE);
    REQUIRE_ARGUMENT(session, target);
    (void)pref;
    return FAIL(session, NNFW_STATUS_ERROR, "Tarsia generates no code for an NPU, such as '%s'",
                target);
}

// ---- Switching by itself ----

NNFW_STATUS nnfw_set_odc_param_minmax_records_count(nnfw_session *session,
                                                    int minmax_records_count) {
    REQUIRE_STATE(session, STATES_IDLE);
    if (minmax_records_count < 0) {
        return FAIL(session, NNFW_STATUS_ERROR, "expected a number of runs, found %d",
                    minmax_records_count);
    }
    session->quantization.wanted_runs = minmax_records_count;
    return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS run_and_record(nnfw_session *session) {
    struct quantization *quantization = &session->quantization;
    const bool was_recording = quantization->is_recording;
    quantization->is_recording = true;
    const NNFW_STATUS status = nnfw_run(session);
    quantization->is_recording = was_recording;
    TRY(status);
    if (tarsia_ranges_run_count(quantization->ranges) < (uint64_t)quantization->wanted_runs) {
        return NNFW_STATUS_NO_ERROR;
    }
    TRY(write_quantized(session));
    return nnfw_odc_delete_minmax_file(session);
}

static void keep_floats(struct entry *entry) {
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        for (size_t index = 0; index < entry->counts[side]; index++) {
            struct port *port = &entry->ports[side][index];
            port->is_float |= port->type == TARSIA_FLOAT32;
        }
    }
}

// Unlike nnfw_quantize, this keeps the caller's buffers, shapes and layouts.
static NNFW_STATUS switch_to_quantized(nnfw_session *session) {
    struct quantization *quantization = &session->quantization;
    struct source source;
    TRY(source_open(session, quantization->path, &source));
    if (!entries_suit(session->entries, session->entry_count, source.model)) {
        source_close(&source);
        return FAIL(session, NNFW_STATUS_ERROR,
                    "%s: expected the inputs and outputs of the float model, found others",
                    quantization->path);
    }
    engine_release(&session->engine);
    quantization_forget_model(quantization);
    source_close(&session->source);
    session->source = source;
    session->state = STATE_PREPARED;
    for (size_t number = 0; number < session->entry_count; number++) {
        keep_floats(&session->entries[number]);
    }
    TRY(kernels_bind(session));
    quantization->is_recording = false;
    quantization->has_switched = true;
    return NNFW_STATUS_NO_ERROR;
}

// Where it cannot generate code, onert too goes on with the quantised model.
NNFW_STATUS nnfw_run_with_auto_compilation(nnfw_session *session, const char *target,
                                           NNFW_CODEGEN_PREF pref) {
    REQUIRE_STATE(session, STATES_READY);
    REQUIRE_ARGUMENT(session, target);
    (void)pref;
    const struct quantization *quantization = &session->quantization;
    TRY(require_choices(session));
    if (!quantization->has_codegen_path || !ends_with(target, "-gen")) {
        return FAIL(session, NNFW_STATUS_INVALID_STATE,
                    "expected the generated model's path to be set, and a target such as tvn-gen");
    }
    if (quantization->has_switched) {
        return nnfw_run(session);
    }
    if (access(quantization->path, F_OK) != 0) {
        return run_and_record(session);
    }
    TRY(switch_to_quantized(session));
    return nnfw_run(session);
}
