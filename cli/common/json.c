#include "common/json.h"

#include <inttypes.h>
#include <math.h>

#include "common/report.h"
#include "common/text.h"

enum {
    REPLACEMENT_CHARACTER = 0xFFFD
};

static void write_string(const struct json *json, const char *text) {
    FILE *stream = json->stream;
    fputc('"', stream);
    while (*text != '\0') {
        uint32_t character = 0;
        const size_t length = utf8_decode(text, &character);
        if (length == 0 || is_control(character) || (json->is_in_html && character == '<')) {
            fprintf(stream, "\\u%04" PRIx32, length == 0 ? REPLACEMENT_CHARACTER : character);
        } else if (character == '"' || character == '\\') {
            fprintf(stream, "\\%c", *text);
        } else {
            fwrite(text, 1, length, stream);
        }
        text += length == 0 ? 1 : length;
    }
    fputc('"', stream);
}

static void begin_value(struct json *json, const char *key) {
    if (json->needs_comma) {
        fputs(", ", json->stream);
    }
    if (key != NULL) {
        write_string(json, key);
        fputs(": ", json->stream);
    }
    json->needs_comma = true;
}

static void begin_container(struct json *json, const char *key, char bracket) {
    begin_value(json, key);
    fputc(bracket, json->stream);
    json->depth++;
    json->needs_comma = false;
}

static void end_container(struct json *json, char bracket) {
    fputc(bracket, json->stream);
    json->needs_comma = true;
    if (--json->depth == 0) {
        fputc('\n', json->stream);
    }
}

void json_new_line(struct json *json) {
    fputs(json->needs_comma ? ",\n" : "\n", json->stream);
    json->needs_comma = false;
}

void json_begin_object(struct json *json, const char *key) {
    begin_container(json, key, '{');
}

void json_end_object(struct json *json) {
    end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key) {
    begin_container(json, key, '[');
}

void json_end_array(struct json *json) {
    end_container(json, ']');
}

void json_string(struct json *json, const char *key, const char *value) {
    begin_value(json, key);
    if (value == NULL) {
        fputs("null", json->stream);
    } else {
        write_string(json, value);
    }
}

void json_integer(struct json *json, const char *key, int64_t value) {
    begin_value(json, key);
    fprintf(json->stream, "%" PRId64, value);
}

void json_count(struct json *json, const char *key, uint64_t value) {
    begin_value(json, key);
    fprintf(json->stream, "%" PRIu64, value);
}

void json_index(struct json *json, const char *key, int64_t value) {
    if (value < 0) {
        json_string(json, key, NULL);
    } else {
        json_integer(json, key, value);
    }
}

void json_real(struct json *json, const char *key, double value) {
    begin_value(json, key);
    if (isfinite(value)) {
        // Twelve digits keep every float32, and the nanoseconds in a quarter of an hour.
        fprintf(json->stream, "%.12g", value);
    } else {
        fputs("null", json->stream);
    }
}

void json_bool(struct json *json, const char *key, bool value) {
    begin_value(json, key);
    fputs(value ? "true" : "false", json->stream);
}

static void write_integers(struct json *json, const char *key, const int32_t *values,
                           int32_t count) {
    json_begin_array(json, key);
    for (int32_t index = 0; index < count; index++) {
        json_integer(json, NULL, values[index]);
    }
    json_end_array(json);
}

void json_tensor_members(struct json *json, const tarsia_tensor *tensor) {
    json_string(json, "name", tensor->name);
    json_string(json, "type", tarsia_type_name(tensor->type));
    write_integers(json, "shape", tensor->shape.dimensions, tensor->shape.rank);

    const tarsia_quantization *quantization = &tensor->quantization;
    if (quantization->count == 0) {
        return;
    }
    json_begin_object(json, "quantization");
    json_begin_array(json, "scales");
    for (int32_t index = 0; index < quantization->count; index++) {
        json_real(json, NULL, quantization->scales[index]);
    }
    json_end_array(json);
    write_integers(json, "zero_points", quantization->zero_points, quantization->count);
    json_integer(json, "axis", quantization->axis);
    json_end_object(json);
}

void json_notes(struct json *json) {
    json_begin_array(json, "notes");
    for (size_t index = 0; note_at(index) != NULL; index++) {
        json_string(json, NULL, note_at(index));
    }
    json_end_array(json);
}
