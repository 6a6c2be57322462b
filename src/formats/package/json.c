#include "formats/package/json.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"

enum {
    SHOWN_BYTES = 20
};

tarsia_status json_parse(const char *text, tarsia_status refusal, cJSON **root,
                         tarsia_error *error) {
    const char *place = text;
    *root = cJSON_ParseWithOpts(text, &place, true);
    if (*root != NULL) {
        return TARSIA_OK;
    }
    size_t line = 1;
    ptrdiff_t depth = 0;
    for (; text < place; text++) {
        depth += (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
        line += *text == '\n';
    }
    if (depth >= CJSON_NESTING_LIMIT) {
        return FAIL(error, refusal, "line %zu: expected JSON nested at most %d deep, found more",
                    line, CJSON_NESTING_LIMIT);
    }
    const size_t shown = min_size(strcspn(place, "\r\n"), SHOWN_BYTES);
    return FAIL(error, refusal, "line %zu: expected JSON, found a mistake at %s%.*s%s", line,
                shown == 0 ? "the line's end" : "'", (int)shown, place, shown == 0 ? "" : "'");
}

const char *json_kind(const cJSON *value) {
    if (value == NULL || cJSON_IsNull(value)) {
        return "none";
    }
    if (cJSON_IsArray(value) || cJSON_IsObject(value)) {
        return cJSON_IsArray(value) ? "a list" : "an object";
    }
    if (cJSON_IsString(value)) {
        return "a string";
    }
    return cJSON_IsNumber(value) ? "a number" : "a boolean";
}
