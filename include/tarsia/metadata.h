// What a model's TFLITE_METADATA entry says about the model and how to use it. An ONNX model
// has only labels and normalisation, in the entries that docs/training-files.md describes.
//
// A model without the entry gives empty answers, and one whose entry is damaged gives
// TARSIA_INVALID_MODEL. Strings are never NULL and live as long as the model. They come from the
// file, so they may hold any bytes.
#ifndef TARSIA_METADATA_H
#define TARSIA_METADATA_H

#include "tarsia/model.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tarsia_model_info {
    const char *name;
    const char *description;
    const char *version;
    const char *author;
    const char *license;
} tarsia_model_info;

// Red, green, blue and alpha.
#define TARSIA_MAX_NORMALIZED_CHANNELS 4

// real value = (raw value - mean) / deviation
typedef struct tarsia_normalization {
    size_t count; // 0: none is stated; 1: one pair for all channels; more: one pair per channel
    float means[TARSIA_MAX_NORMALIZED_CHANNELS];
    float deviations[TARSIA_MAX_NORMALIZED_CHANNELS];
} tarsia_normalization;

typedef struct tarsia_tensor_info {
    const char *name;
    const char *description;
    tarsia_normalization normalization;
    // The name of a file of labels, one a line, in the zip archive at the end of the model's bytes.
    // For an ONNX model it is the name to give to tarsia_model_metadata.
    const char *label_file;
    // Whether the labels name the tensor's values, and not the positions along its last axis.
    bool labels_name_values;
    // For a waveform; 0 where none is stated.
    int32_t sample_rate;
    int32_t sound_channels;
} tarsia_tensor_info;

TARSIA_API tarsia_status tarsia_model_describe(const tarsia_model *model, tarsia_model_info *info,
                                               tarsia_error *error);

// Describe input or output number `index` of a subgraph. They fail with TARSIA_UNSUPPORTED for a
// normalisation of more channels than tarsia_normalization holds.
TARSIA_API tarsia_status tarsia_model_describe_input(const tarsia_model *model, size_t subgraph,
                                                     size_t index, tarsia_tensor_info *info,
                                                     tarsia_error *error);
TARSIA_API tarsia_status tarsia_model_describe_output(const tarsia_model *model, size_t subgraph,
                                                      size_t index, tarsia_tensor_info *info,
                                                      tarsia_error *error);

#ifdef __cplusplus
}
#endif

#endif
