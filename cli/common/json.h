// Writes JSON as a stream. The output is valid whatever the values: bytes that are not UTF-8 become
// U+FFFD, NaN and the infinities become null, and 64-bit integers stay exact.
//
// `key` is the member's name inside an object, and NULL anywhere else. Write errors stay on the
// stream, for whoever closes it.
#ifndef TARSIA_CLI_JSON_H
#define TARSIA_CLI_JSON_H

#include <stdio.h>

#include "tarsia/tensor.h"

struct json {
    FILE *stream;
    bool is_in_html; // no string can then end the element around it
    size_t depth;
    bool needs_comma;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

// Starts a line for the next value.
void json_new_line(struct json *json);

// NULL gives null.
void json_string(struct json *json, const char *key, const char *value);
void json_integer(struct json *json, const char *key, int64_t value);
void json_count(struct json *json, const char *key, uint64_t value);
// A negative number gives null.
void json_index(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);

// The members "name", "type" and "shape", and "quantization" where there is one.
void json_tensor_members(struct json *json, const tarsia_tensor *tensor);

// The member "notes": all that were recorded so far.
void json_notes(struct json *json);

#endif
