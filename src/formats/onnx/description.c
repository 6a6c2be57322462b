// Numbers are read and written with a point, whatever the locale says.
#include "formats/onnx/description.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "formats/onnx/file.h"

enum {
    // With a sign, an exponent, a separator and any locale's point.
    NUMBER_CAPACITY = 32
};

struct key {
    char text[sizeof("tarsia.input.18446744073709551615.normalization")];
};

static struct key key_of(bool is_output, size_t index) {
    struct key key;
    snprintf(key.text, sizeof(key.text), "tarsia.%s.%zu.%s", is_output ? "output" : "input", index,
             is_output ? "labels" : "normalization");
    return key;
}

// ---- Reading ----

static const struct metadata_entry *find_entry(const tarsia_graph *graph, struct key key) {
    const struct graph_family *family = graph->family;
    for (size_t index = 0; index < family->metadata_count; index++) {
        if (strcmp(family->metadata[index].name, key.text) == 0) {
            return &family->metadata[index];
        }
    }
    return NULL;
}

// Takes a number and the space after it. NaN if it is none.
static float take_number(struct span *text) {
    char digits[NUMBER_CAPACITY] = "";
    size_t count = 0;
    size_t point = SIZE_MAX;
    for (bool is_done = false; !is_done && text->size != 0; text->bytes++, text->size--) {
        is_done = *text->bytes == ' ';
        if (*text->bytes == '.' && point == SIZE_MAX) {
            point = count;
        } else if (!is_done && count + 1 < sizeof(digits)) {
            digits[count++] = (char)*text->bytes;
        }
    }
    char *end = NULL;
    const size_t decimals = point < count ? strspn(digits + point, "0123456789") : 0;
    const double number = strtod(digits, &end) / pow(10, (double)decimals);
    const bool is_whole = count != 0 && count + 1 < sizeof(digits) && end == digits + count &&
                          strspn(digits, "+-0123456789eE") == count;
    return is_whole && fabs(number) <= FLT_MAX ? (float)number : NAN;
}

static tarsia_status read_normalization(const struct metadata_entry *entry,
                                        tarsia_tensor_info *info, tarsia_error *error) {
    struct span text = {entry->bytes, entry->size};
    tarsia_normalization found = {0};
    for (; text.size != 0; found.count++) {
        const float mean = take_number(&text);
        const float deviation = take_number(&text);
        if (found.count == TARSIA_MAX_NORMALIZED_CHANNELS || isnan(mean + deviation) ||
            deviation == 0) {
            return FAIL(error, TARSIA_INVALID_MODEL,
                        "%s: expected up to %d pairs of a mean and a non-zero deviation, found "
                        "something else",
                        entry->name, TARSIA_MAX_NORMALIZED_CHANNELS);
        }
        found.means[found.count] = mean;
        found.deviations[found.count] = deviation;
    }
    info->normalization = found;
    return TARSIA_OK;
}

tarsia_status onnx_describe(const tarsia_graph *graph, bool is_output, size_t index,
                            tarsia_tensor_info *info, tarsia_error *error) {
    const struct metadata_entry *entry = find_entry(graph, key_of(is_output, index));
    if (entry != NULL && is_output) {
        info->label_file = entry->name;
    }
    return entry != NULL && !is_output ? read_normalization(entry, info, error) : TARSIA_OK;
}

// ---- Writing ----

bool onnx_entry_is_stale(const struct export_request *request, struct span entry) {
    const struct span key = protobuf_last(entry, ENTRY_KEY).content;
    if (span_is(key, key_of(true, request->output).text)) {
        return request->options.label_count != 0 || export_replaces_output(request);
    }
    return request->options.normalization.count != 0 && span_is(key, key_of(false, 0).text);
}

static void put_labels(struct protobuf_writer *writer, const void *subject) {
    const tarsia_export_options *options = subject;
    for (size_t index = 0; index < options->label_count; index++) {
        protobuf_put_raw(writer, span_of(options->labels[index]));
        protobuf_put_raw(writer, span_of("\n"));
    }
}

static void put_number(struct protobuf_writer *writer, float number, bool is_first) {
    char text[NUMBER_CAPACITY];
    snprintf(text, sizeof(text), "%s%.9g", is_first ? "" : " ", (double)number);
    const size_t whole = strspn(text, " +-0123456789e");
    protobuf_put_raw(writer, (struct span){(const unsigned char *)text, whole});
    if (text[whole] != '\0') {
        protobuf_put_raw(writer, span_of("."));
        protobuf_put_raw(writer, span_of(text + whole + strcspn(text + whole, "0123456789")));
    }
}

static void put_normalization(struct protobuf_writer *writer, const void *subject) {
    const tarsia_normalization *normalization = subject;
    for (size_t channel = 0; channel < normalization->count; channel++) {
        put_number(writer, normalization->means[channel], channel == 0);
        put_number(writer, normalization->deviations[channel], false);
    }
}

static void put_labels_entry(struct protobuf_writer *writer, const void *subject) {
    const struct export_request *request = subject;
    protobuf_put_bytes(writer, ENTRY_KEY, span_of(key_of(true, request->output).text));
    protobuf_put_message(writer, ENTRY_VALUE, put_labels, &request->options);
}

static void put_normalization_entry(struct protobuf_writer *writer, const void *normalization) {
    protobuf_put_bytes(writer, ENTRY_KEY, span_of(key_of(false, 0).text));
    protobuf_put_message(writer, ENTRY_VALUE, put_normalization, normalization);
}

void onnx_put_description(struct protobuf_writer *writer, const struct export_request *request) {
    const tarsia_export_options *options = &request->options;
    if (options->normalization.count != 0) {
        protobuf_put_message(writer, MODEL_METADATA, put_normalization_entry,
                             &options->normalization);
    }
    if (options->label_count != 0) {
        protobuf_put_message(writer, MODEL_METADATA, put_labels_entry, request);
    }
}
