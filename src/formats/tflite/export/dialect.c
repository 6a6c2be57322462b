// Turns a .tflite model into a .circle one or back, if it uses only what the two have in common.
#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/tflite/export/export.h"
#include "formats/tflite/loader.h"
#include "formats/tflite/operators.h"

enum {
    // bfloat16. Beyond it, and below 0, each has types of its own.
    LAST_COMMON_TYPE = 18,
    // What ONE's converter writes.
    CIRCLE_SCHEMA_VERSION = 0,
};

static tarsia_status refuse(const struct export *export, const char *what, const char *name) {
    return FAIL(export->error, TARSIA_UNSUPPORTED,
                "expected only what a .%s file can hold, found %s%s; export to .%s instead",
                export->dialect == DIALECT_CIRCLE ? "tflite" : "circle", what, name,
                export->dialect == DIALECT_CIRCLE ? "circle" : "tflite");
}

static tarsia_status check_codes(const struct export *export) {
    const struct draft *codes = draft_child(export->model, MODEL_OPERATOR_CODES);
    for (size_t index = 0; index < draft_count(codes); index++) {
        const struct draft *code = draft_child(codes, index);
        const int32_t lowest =
            (int32_t)min_int(draft_int8(code, CODE_SHORT_BUILTIN), draft_int32(code, CODE_BUILTIN));
        if (lowest < 0) {
            const char *name = tflite_operator_name(lowest, DIALECT_CIRCLE);
            return refuse(export, "the operator ", name != NULL ? name : "of a newer schema");
        }
    }
    return TARSIA_OK;
}

static tarsia_status check_tensor(const struct export *export, const struct draft *tensor) {
    const int32_t type = draft_int8(tensor, TENSOR_TYPE);
    if (type < 0 || type > LAST_COMMON_TYPE) {
        return refuse(export, "a low-precision type of tensor", "");
    }
    if (draft_int8(draft_child(tensor, TENSOR_QUANTIZATION), QUANTIZATION_DETAILS) >=
        DETAILS_BLOCKWISE) {
        return refuse(export, "blockwise quantisation", "");
    }
    if (export->dialect == DIALECT_CIRCLE
            ? draft_int8(tensor, TENSOR_CIRCLE_COMPRESSION) != 0
            : draft_int32(tensor, TENSOR_TFLITE_EXTERNAL_BUFFER) != 0) {
        return refuse(export, "a compressed or external tensor", "");
    }
    return TARSIA_OK;
}

static tarsia_status translate_subgraph(const struct export *export, struct draft *subgraph) {
    const struct draft *tensors = draft_child(subgraph, SUBGRAPH_TENSORS);
    for (size_t index = 0; index < draft_count(tensors); index++) {
        TRY(check_tensor(export, draft_child(tensors, index)));
        draft_set_child(draft_child(tensors, index), TENSOR_CIRCLE_COMPRESSION, NULL);
    }
    const bool is_circle = export->dialect == DIALECT_CIRCLE;
    if (is_circle && draft_int8(subgraph, SUBGRAPH_CIRCLE_DATA_FORMAT) != 0) {
        return refuse(export, "a channels-first subgraph", "");
    }
    const size_t from = is_circle ? SUBGRAPH_CIRCLE_DEBUG_INDEX : SUBGRAPH_TFLITE_DEBUG_INDEX;
    const size_t to = is_circle ? SUBGRAPH_TFLITE_DEBUG_INDEX : SUBGRAPH_CIRCLE_DEBUG_INDEX;
    draft_set_child(subgraph, to, NULL);
    if (draft_has(subgraph, from)) {
        // An absent index is -1, so one of 0 must be stored too.
        draft_set_int32(subgraph, to, -1);
        draft_set_int32(subgraph, to, draft_int32(subgraph, from));
        draft_set_child(subgraph, from, NULL);
    }
    return TARSIA_OK;
}

tarsia_status export_translate(struct export *export, enum tflite_dialect dialect) {
    if (dialect == export->dialect) {
        return TARSIA_OK;
    }
    TRY(check_codes(export));
    const struct draft *subgraphs = draft_child(export->model, MODEL_SUBGRAPHS);
    for (size_t index = 0; index < draft_count(subgraphs); index++) {
        TRY(translate_subgraph(export, draft_child(subgraphs, index)));
    }
    if (export->drafter.has_unknown_fields) {
        return refuse(export, "fields of a newer schema", "");
    }
    draft_set_child(export->model, MODEL_EXTERNAL_GROUPS, NULL);
    draft_set_child(export->model, MODEL_EXTERNAL_BUFFERS, NULL);
    draft_set_int32(export->model, MODEL_VERSION,
                    dialect == DIALECT_TFLITE ? TFLITE_SCHEMA_VERSION : CIRCLE_SCHEMA_VERSION);
    return TARSIA_OK;
}
