// JSON through cJSON, with messages for what is wrong.
#ifndef TARSIA_FORMATS_PACKAGE_JSON_H
#define TARSIA_FORMATS_PACKAGE_JSON_H

#include <cjson/cJSON.h>

#include "tarsia/base.h"

// Fails with `refusal`, naming the line. Release the root with cJSON_Delete.
tarsia_status json_parse(const char *text, tarsia_status refusal, cJSON **root,
                         tarsia_error *error);

// A phrase such as "a list". `value` may be NULL.
const char *json_kind(const cJSON *value);

#endif
