// Reads the TFLITE_METADATA entry, which is a FlatBuffer with a schema of its own, or
// what stands for it in an ONNX file.
#include "tarsia/metadata.h"

#include <math.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/flatbuffer.h"
#include "formats/metadata_schema.h"
#include "formats/onnx/description.h"

static const char entry_name[] = METADATA_ENTRY_NAME;

// The root is an absent table if there is no entry, and on failure.
static tarsia_status open_entry(const tarsia_model *model, struct flatbuffer *buffer,
                                struct flatbuffer_table *root, tarsia_error *error) {
    size_t size = 0;
    const void *bytes = tarsia_model_metadata(model, entry_name, &size);
    *buffer = flatbuffer_make(bytes, bytes == NULL ? 0 : size);
    *root = (struct flatbuffer_table){.buffer = buffer};
    if (bytes == NULL) {
        return TARSIA_OK;
    }
    if (!flatbuffer_has_identifier(bytes, size, METADATA_IDENTIFIER)) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected the identifier M001, found another");
    }
    *root = flatbuffer_root(buffer);
    return TARSIA_OK;
}

static tarsia_status close_entry(const struct flatbuffer *buffer, tarsia_status status,
                                 tarsia_error *error) {
    if (buffer->damage != FLATBUFFER_INTACT) {
        status = flatbuffer_check(buffer, error);
    }
    if (status != TARSIA_OK) {
        error_add_context(error, "%s", entry_name);
    }
    return status;
}

tarsia_status tarsia_model_describe(const tarsia_model *model, tarsia_model_info *info,
                                    tarsia_error *error) {
    struct flatbuffer buffer;
    struct flatbuffer_table root;
    const tarsia_status status = open_entry(model, &buffer, &root, error);
    *info = (tarsia_model_info){
        .name = flatbuffer_string(root, MODEL_NAME),
        .description = flatbuffer_string(root, MODEL_DESCRIPTION),
        .version = flatbuffer_string(root, MODEL_VERSION),
        .author = flatbuffer_string(root, MODEL_AUTHOR),
        .license = flatbuffer_string(root, MODEL_LICENSE),
    };
    return close_entry(&buffer, status, error);
}

// A single mean or deviation stands for every channel.
static tarsia_status read_normalization(struct flatbuffer_table table,
                                        tarsia_normalization *normalization, tarsia_error *error) {
    const struct flatbuffer_vector means =
        flatbuffer_vector(table, NORMALIZATION_MEANS, sizeof(float));
    const struct flatbuffer_vector deviations =
        flatbuffer_vector(table, NORMALIZATION_DEVIATIONS, sizeof(float));
    const size_t count = max_size(means.count, deviations.count);
    if (means.count != deviations.count && min_size(means.count, deviations.count) != 1) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected as many means as deviations, found %zu and %zu", means.count,
                    deviations.count);
    }
    if (count > TARSIA_MAX_NORMALIZED_CHANNELS) {
        return FAIL(error, TARSIA_UNSUPPORTED, "expected at most %d normalised channels, found %zu",
                    TARSIA_MAX_NORMALIZED_CHANNELS, count);
    }
    for (size_t channel = 0; channel < count; channel++) {
        const float mean = flatbuffer_float_at(means, channel % means.count);
        const float deviation = flatbuffer_float_at(deviations, channel % deviations.count);
        if (!isfinite(mean) || !isfinite(deviation) || deviation == 0) {
            return FAIL(error, TARSIA_INVALID_MODEL,
                        "expected a finite mean and a non-zero deviation, found %g and %g", mean,
                        deviation);
        }
        normalization->means[channel] = mean;
        normalization->deviations[channel] = deviation;
    }
    normalization->count = count;
    return TARSIA_OK;
}

static tarsia_status read_tensor(struct flatbuffer_table table, tarsia_tensor_info *info,
                                 tarsia_error *error) {
    info->name = flatbuffer_string(table, TENSOR_NAME);
    info->description = flatbuffer_string(table, TENSOR_DESCRIPTION);

    const struct flatbuffer_table audio = flatbuffer_union(flatbuffer_table(table, TENSOR_CONTENT),
                                                           CONTENT_PROPERTIES, PROPERTIES_AUDIO);
    info->sample_rate = (int32_t)min_size(flatbuffer_uint32(audio, AUDIO_SAMPLE_RATE), INT32_MAX);
    info->sound_channels = (int32_t)min_size(flatbuffer_uint32(audio, AUDIO_CHANNELS), INT32_MAX);

    // The first file of labels is the default; any others are translations.
    const struct flatbuffer_vector files = flatbuffer_tables(table, TENSOR_FILES);
    for (size_t index = 0; index < files.count && info->label_file[0] == '\0'; index++) {
        const struct flatbuffer_table file = flatbuffer_table_at(files, index);
        const int32_t type = flatbuffer_int8(file, FILE_TYPE);
        if (type == FILE_OF_AXIS_LABELS || type == FILE_OF_VALUE_LABELS) {
            info->label_file = flatbuffer_string(file, FILE_NAME);
            info->labels_name_values = type == FILE_OF_VALUE_LABELS;
        }
    }

    const struct flatbuffer_vector units = flatbuffer_tables(table, TENSOR_PROCESS_UNITS);
    for (size_t index = 0; index < units.count && info->normalization.count == 0; index++) {
        const struct flatbuffer_table options = flatbuffer_union(
            flatbuffer_table_at(units, index), PROCESS_UNIT_OPTIONS, OPTIONS_NORMALIZATION);
        TRY(read_normalization(options, &info->normalization, error));
    }
    return TARSIA_OK;
}

struct tensor_place {
    size_t subgraph;
    size_t side; // SUBGRAPH_INPUTS or SUBGRAPH_OUTPUTS
    size_t index;
};

static tarsia_status describe_tensor(const tarsia_model *model, struct tensor_place place,
                                     tarsia_tensor_info *info, tarsia_error *error) {
    *info = (tarsia_tensor_info){.name = "", .description = "", .label_file = ""};
    if (place.subgraph == 0 && strcmp(tarsia_model_format(model), "onnx") == 0) {
        return onnx_describe(tarsia_model_graph(model), place.side == SUBGRAPH_OUTPUTS, place.index,
                             info, error);
    }
    struct flatbuffer buffer;
    struct flatbuffer_table root;
    tarsia_status status = open_entry(model, &buffer, &root, error);
    if (status == TARSIA_OK) {
        const struct flatbuffer_table subgraph =
            flatbuffer_table_at(flatbuffer_tables(root, MODEL_SUBGRAPHS), place.subgraph);
        const struct flatbuffer_vector tensors = flatbuffer_tables(subgraph, place.side);
        status = read_tensor(flatbuffer_table_at(tensors, place.index), info, error);
    }
    return close_entry(&buffer, status, error);
}

tarsia_status tarsia_model_describe_input(const tarsia_model *model, size_t subgraph, size_t index,
                                          tarsia_tensor_info *info, tarsia_error *error) {
    return describe_tensor(model, (struct tensor_place){subgraph, SUBGRAPH_INPUTS, index}, info,
                           error);
}

tarsia_status tarsia_model_describe_output(const tarsia_model *model, size_t subgraph, size_t index,
                                           tarsia_tensor_info *info, tarsia_error *error) {
    return describe_tensor(model, (struct tensor_place){subgraph, SUBGRAPH_OUTPUTS, index}, info,
                           error);
}
