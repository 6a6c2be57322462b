// The codes and options of recurrent cells, normalisations and the custom operators of detectors
// and segmenters.
#include <string.h>

#include "formats/flexbuffer.h"
#include "formats/tflite/loader.h"
#include "formats/tflite/operators.h"
#include "ops/cell.h"
#include "ops/operators.h"
#include "ops/quantized.h"

static const struct tflite_option rnn_options[] = {
    {"activation", 0, OPTION_CELL_ACTIVATION},
    {"asymmetric_inputs", 1, OPTION_FLAG},
    {0},
};

static const struct tflite_option sequence_rnn_options[] = {
    {"time_major", 0, OPTION_FLAG},
    {"activation", 1, OPTION_CELL_ACTIVATION},
    {"asymmetric_inputs", 2, OPTION_FLAG},
    {0},
};

static const struct tflite_option bidirectional_rnn_options[] = {
    {"time_major", 0, OPTION_FLAG},
    {"activation", 1, OPTION_CELL_ACTIVATION},
    {"merge_outputs", 2, OPTION_FLAG},
    {"asymmetric_inputs", 3, OPTION_FLAG},
    {0},
};

static const struct tflite_option svdf_options[] = {
    {"rank", 0, OPTION_INTEGER},
    {"activation", 1, OPTION_CELL_ACTIVATION},
    {"asymmetric_inputs", 2, OPTION_FLAG},
    {0},
};

static const struct tflite_option lstm_options[] = {
    {"activation", 0, OPTION_CELL_ACTIVATION}, {"cell_clip", 1, OPTION_REAL},
    {"projection_clip", 2, OPTION_REAL},       {"kernel", 3, OPTION_CHOICE},
    {"asymmetric_inputs", 4, OPTION_FLAG},     {0},
};

// Field 5, whether the recurrent weights are diagonal, follows from their rank.
static const struct tflite_option sequence_lstm_options[] = {
    {"activation", 0, OPTION_CELL_ACTIVATION}, {"cell_clip", 1, OPTION_REAL},
    {"projection_clip", 2, OPTION_REAL},       {"time_major", 3, OPTION_FLAG},
    {"asymmetric_inputs", 4, OPTION_FLAG},     {0},
};

enum {
    BIDIRECTIONAL_TIME_MAJOR = 4
};

static const struct tflite_option bidirectional_lstm_options[] = {
    {"activation", 0, OPTION_CELL_ACTIVATION},
    {"cell_clip", 1, OPTION_REAL},
    {"projection_clip", 2, OPTION_REAL},
    {"merge_outputs", 3, OPTION_FLAG},
    {"time_major", BIDIRECTIONAL_TIME_MAJOR, OPTION_FLAG},
    {"asymmetric_inputs", 5, OPTION_FLAG},
    {0},
};

// ONE reads neither field 0, an activation, nor field 2, whether time comes first.
static const struct tflite_option gru_options[] = {{"return_sequences", 1, OPTION_FLAG}, {0}};

static const struct tflite_option l2_options[] = {{"activation", 0, OPTION_ACTIVATION}, {0}};

static const struct tflite_option local_response_options[] = {
    {"radius", 0, OPTION_INTEGER},
    {"bias", 1, OPTION_REAL},
    {"alpha", 2, OPTION_REAL},
    {"beta", 3, OPTION_REAL},
    {0},
};

static const struct tflite_option instance_norm_options[] = {
    {"epsilon", 0, OPTION_REAL},
    {"activation", 1, OPTION_ACTIVATION},
    {0},
};

static const struct tflite_option rms_norm_options[] = {{"epsilon", 0, OPTION_REAL}, {0}};
static const struct tflite_option rope_options[] = {{"mode", 0, OPTION_CHOICE}, {0}};

static tarsia_status set_integer(struct tflite_loader *loader, const char *name, int32_t value) {
    return tflite_set_attribute(loader, (tarsia_attribute){.name = name, .integer = value});
}

static tarsia_status read_intermediates(struct tflite_loader *loader, struct flatbuffer_table table,
                                        struct flatbuffer_table options) {
    (void)options;
    tarsia_id_list tensors;
    TRY(tflite_read_ids(loader, table, OPERATOR_INTERMEDIATES, &tensors));
    TRY(graph_check_tensor_list(loader->graph, tensors, "intermediate", false, loader->error));
    struct intermediate *values = region_allocate(loader->kept, tensors.count, sizeof(*values));
    if (values == NULL) {
        return FAIL_OUT_OF_MEMORY(loader->error);
    }
    for (size_t index = 0; index < tensors.count; index++) {
        const tarsia_tensor *tensor = &loader->graph->tensors[tensors.ids[index]].description;
        const struct encoding encoding = encoding_of(tensor);
        values[index] = (struct intermediate){tensor->quantization.count == 1 ? encoding.scale : 0,
                                              encoding.zero_point};
    }
    return tflite_set_attribute(loader, (tarsia_attribute){
                                            .name = "intermediates",
                                            .kind = TARSIA_ATTRIBUTE_BYTES,
                                            .bytes = values,
                                            .byte_count = tensors.count * sizeof(*values),
                                        });
}

// In this table alone, time comes first by default.
static tarsia_status read_default_order(struct tflite_loader *loader, struct flatbuffer_table table,
                                        struct flatbuffer_table options) {
    (void)table;
    const bool is_default =
        options.position != 0 && !flatbuffer_has(options, BIDIRECTIONAL_TIME_MAJOR);
    return is_default ? set_integer(loader, "time_major", 1) : TARSIA_OK;
}

static tarsia_status read_detection(struct tflite_loader *loader, struct flatbuffer_table table,
                                    struct flatbuffer_table options) {
    (void)options;
    const struct tflite_buffer bytes = tflite_custom_options(table);
    const struct graph_node *node = &loader->graph->nodes[loader->graph->node_count - 1];
    struct flexbuffer_map map;
    TRY(flexbuffer_open(bytes.bytes, bytes.size, &map, loader->error));
    tarsia_attribute value;
    for (size_t index = 0; attributes_get(node->descriptor, node->attributes, index, &value);
         index++) {
        TRY(value.kind == TARSIA_ATTRIBUTE_REAL
                ? flexbuffer_real(&map, value.name, &value.real, loader->error)
                : flexbuffer_integer(&map, value.name, &value.integer, loader->error));
        TRY(tflite_set_attribute(loader, value));
    }
    return TARSIA_OK;
}

// The start of LiteRT's TfLitePoolParams, which MediaPipe stores as it is.
struct raw_pool {
    int32_t padding; // 1 for same, 2 for valid
    int32_t stride_width;
    int32_t stride_height;
    int32_t filter_width;
    int32_t filter_height;
    int32_t activation;
};

static tarsia_status read_window(struct tflite_loader *loader, struct flatbuffer_table table,
                                 struct raw_pool *pool) {
    const struct tflite_buffer bytes = tflite_custom_options(table);
    if (bytes.size < sizeof(*pool)) {
        return FAIL(loader->error, TARSIA_INVALID_MODEL,
                    "expected at least %zu bytes of options, found %zu", sizeof(*pool), bytes.size);
    }
    memcpy(pool, bytes.bytes, sizeof(*pool));
    TRY(set_integer(loader, "stride_width", pool->stride_width));
    TRY(set_integer(loader, "stride_height", pool->stride_height));
    TRY(set_integer(loader, "filter_width", pool->filter_width));
    return set_integer(loader, "filter_height", pool->filter_height);
}

static tarsia_status read_unpool(struct tflite_loader *loader, struct flatbuffer_table table,
                                 struct flatbuffer_table options) {
    (void)options;
    struct raw_pool pool;
    return read_window(loader, table, &pool);
}

static tarsia_status set_choice(struct tflite_loader *loader, const char *name, const char *word) {
    return tflite_set_attribute(
        loader, (tarsia_attribute){.name = name, .kind = TARSIA_ATTRIBUTE_CHOICE, .choice = word});
}

static tarsia_status read_pool(struct tflite_loader *loader, struct flatbuffer_table table,
                               struct flatbuffer_table options) {
    (void)options;
    struct raw_pool pool;
    TRY(read_window(loader, table, &pool));
    if (pool.padding < 1 || pool.padding > 2 || pool.activation < 0 ||
        pool.activation >= CELL_ACTIVATION_TANH) {
        return FAIL(loader->error, TARSIA_INVALID_MODEL,
                    "expected a padding of 1 or 2 and an activation from 0 to 3, found %d and %d",
                    (int)pool.padding, (int)pool.activation);
    }
    TRY(set_choice(loader, "padding", pool.padding == 1 ? "same" : "valid"));
    return set_choice(loader, "activation", activation_choices[pool.activation]);
}

const struct tflite_operator tflite_sequence_operators[] = {
    {11, 12, &operator_l2_normalization, .options = l2_options},
    {13, 13, &operator_local_response_normalization, .options = local_response_options},
    {16, 14, &operator_lstm, .options = lstm_options, .read_rest = read_intermediates},
    {24, 7, &operator_rnn, .options = rnn_options},
    {27, 6, &operator_svdf, .options = svdf_options},
    {35, 31, &operator_sequence_rnn, .options = sequence_rnn_options},
    {44, 71, &operator_sequence_lstm, .options = sequence_lstm_options,
     .read_rest = read_intermediates},
    {46, 70, &operator_bidirectional_rnn, .options = bidirectional_rnn_options},
    {52, 69, &operator_bidirectional_lstm, .options = bidirectional_lstm_options,
     .read_rest = read_default_order},
    {-2, 254, &operator_instance_norm, .options = instance_norm_options},
    {-5, 251, &operator_gru, .options = gru_options},
    {-6, 250, &operator_rms_norm, .options = rms_norm_options},
    {-7, 249, &operator_rope, .options = rope_options},
    {CUSTOM_CODE, 0, &operator_detection_postprocess, .custom_name = "TFLite_Detection_PostProcess",
     .read_rest = read_detection},
    {CUSTOM_CODE, 0, &operator_max_pool_with_argmax, .custom_name = "MaxPoolingWithArgmax2D",
     .read_rest = read_pool},
    {CUSTOM_CODE, 0, &operator_max_unpool, .custom_name = "MaxUnpooling2D",
     .read_rest = read_unpool},
    {0},
};
