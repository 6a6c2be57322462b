// A session's part in quantising on the device.
#ifndef TARSIA_NNFW_QUANTIZATION_H
#define TARSIA_NNFW_QUANTIZATION_H

#include "exported.h"
#include "tarsia/quantize.h"

struct quantization {
    NNFW_QUANTIZE_TYPE type;
    char *path;
    bool is_recording;
    tarsia_ranges *ranges; // of the present model; NULL until they are needed

    // For nnfw_run_with_auto_compilation.
    int wanted_runs;
    bool has_codegen_path;
    bool has_switched; // the quantised model has taken the float one's place
};

// What Tarsia's session must keep, so that its runs can be recorded.
NNFW_STATUS quantization_list_tensors(nnfw_session *session, tarsia_id_list *tensors);

// Adds the run that has just ended to the ranges, and to their file in the workspace.
NNFW_STATUS quantization_record(nnfw_session *session);

// Call it before the model closes.
void quantization_forget_model(struct quantization *quantization);

#endif
