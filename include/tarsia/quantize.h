// Quantises a float model after training: records the range of each tensor over ordinary runs, and
// writes a copy of the model's file in integers. docs/quantizing.md has the rules.
//
// One thread at a time may use a tarsia_ranges. Its model must outlive it.
#ifndef TARSIA_QUANTIZE_H
#define TARSIA_QUANTIZE_H

#include "tarsia/session.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Ranges ----

// The least and the greatest value that each float32 tensor of a model has had.
typedef struct tarsia_ranges tarsia_ranges;

// Starts with no runs. It fails with TARSIA_UNSUPPORTED for a model that is not one file.
TARSIA_API tarsia_status tarsia_ranges_create(const tarsia_model *model, tarsia_ranges **ranges,
                                              tarsia_error *error);

// Accepts NULL.
TARSIA_API void tarsia_ranges_destroy(tarsia_ranges *ranges);

// The kept_tensors of a session that is to be recorded. `subgraph` is that of the session's
// signature, or 0, and a session keeps tensors only for the signature that it was made with. The
// list lives as long as `ranges`, and is empty for a number out of range.
TARSIA_API tarsia_id_list tarsia_ranges_tensors(const tarsia_ranges *ranges, size_t subgraph);

// Adds the last run of such a session, before its inputs change. Runs may differ in shapes and
// signatures. A tensor that takes a value that is not finite is noted, and stays float. An input
// with such a value is an error, and then nothing changes.
TARSIA_API tarsia_status tarsia_ranges_record(tarsia_ranges *ranges, const tarsia_session *session,
                                              tarsia_error *error);

// How many runs have been recorded, with those that were loaded.
TARSIA_API uint64_t tarsia_ranges_run_count(const tarsia_ranges *ranges);

// Forgets every run.
TARSIA_API void tarsia_ranges_clear(tarsia_ranges *ranges);

// Replaces the file whole or not at all.
TARSIA_API tarsia_status tarsia_ranges_save(const tarsia_ranges *ranges, const char *path,
                                            tarsia_error *error);

// Adds a file's runs to those that `ranges` has. Nothing changes if the file cannot be read
// (TARSIA_SYSTEM_ERROR), is damaged or for another model (TARSIA_INVALID_ARGUMENT), or is of a
// later version (TARSIA_UNSUPPORTED).
TARSIA_API tarsia_status tarsia_ranges_load(tarsia_ranges *ranges, const char *path,
                                            tarsia_error *error);

// ---- Quantising ----

// onert's kinds are these:
//   U8_ASYM     INT8 with TARSIA_PORTS_UINT8, since its weights too have a scale for each channel
//   I16_SYM     INT16 with TARSIA_PORTS_INTEGER
//   WO_I8_SYM   WEIGHTS_INT8
//   WO_I16_SYM  WEIGHTS_INT16
typedef enum tarsia_quantize_kind {
    TARSIA_QUANTIZE_INT8 = 0,  // LiteRT's 8-bit specification: weights have a scale per channel
    TARSIA_QUANTIZE_UINT8 = 1, // its older form, with a scale per tensor, which is less exact
    TARSIA_QUANTIZE_INT16 = 2, // symmetric int16 activations, and int8 weights
    // These two need no ranges. Only the file shrinks: weights are widened, and used as floats.
    TARSIA_QUANTIZE_WEIGHTS_INT8 = 3,
    TARSIA_QUANTIZE_WEIGHTS_INT16 = 4,
} tarsia_quantize_kind;

// What becomes of float32 inputs or outputs. The kinds that quantise only weights leave them float.
typedef enum tarsia_quantize_ports {
    TARSIA_PORTS_FLOAT = 0,   // the new model takes the old one's place
    TARSIA_PORTS_INTEGER = 1, // the type of the kind's activations
    TARSIA_PORTS_UINT8 = 2,   // for the two 8-bit kinds
} tarsia_quantize_ports;

// All zeros, or a NULL pointer to the options, selects the defaults.
typedef struct tarsia_quantize_options {
    tarsia_quantize_kind kind;
    tarsia_quantize_ports inputs;
    tarsia_quantize_ports outputs;
    const char *format;         // "tflite" or "circle"; default: the model's
    tarsia_id_list float_nodes; // nodes of subgraph 0 that are to stay as they are
    // May be NULL. Told of each node that goes on computing in floats, with a phrase that says why
    // and is never freed. The numbers are those of the float model.
    void (*stays_float)(void *context, size_t subgraph, int32_t node, const char *reason);
    void *context;
    void *reserved[8]; // zero: room for later options
} tarsia_quantize_options;

typedef struct tarsia_quantize_summary {
    size_t quantized_nodes;
    size_t float_nodes;
    size_t conversions; // the quantize and dequantize nodes that were added
    size_t file_bytes;
} tarsia_quantize_summary;

// Writes a quantised copy of the model's file, with the same inputs, outputs, signatures and
// metadata. A node that has no integer kernel in both Tarsia and LiteRT stays float, between
// conversions. If no node can be quantised, that is TARSIA_UNSUPPORTED. Writing starts only once
// nothing else can fail, and a writer that stops is TARSIA_SYSTEM_ERROR. `summary` may be NULL, and
// so may `ranges` for a kind that needs none.
TARSIA_API tarsia_status tarsia_quantize(const tarsia_model *model, const tarsia_ranges *ranges,
                                         const tarsia_quantize_options *options,
                                         tarsia_write_function write, void *context,
                                         tarsia_quantize_summary *summary, tarsia_error *error);

// The same into a file, which is replaced whole or not at all.
TARSIA_API tarsia_status tarsia_quantize_to_file(const tarsia_model *model,
                                                 const tarsia_ranges *ranges,
                                                 const tarsia_quantize_options *options,
                                                 const char *path, tarsia_quantize_summary *summary,
                                                 tarsia_error *error);

#ifdef __cplusplus
}
#endif

#endif
