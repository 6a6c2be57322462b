#include "data/json_reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/foreign.h"
#include "data/csv.h"

// Doubles hold every whole number below this.
static const uint64_t exact_limit = UINT64_C(1) << 53;

static void *allocate_for_parser(size_t bytes) {
    return allocate(bytes, 1);
}

bool parse_json(const char *path, const char *text, struct json_place *root) {
    cJSON_InitHooks(&(cJSON_Hooks){allocate_for_parser, free});
    const char *end = text;
    *root = (struct json_place){.name = path, .value = cJSON_ParseWithOpts(text, &end, true)};
    if (root->value != NULL) {
        return true;
    }
    const struct contents file = {path, (unsigned char *)text, strlen(text)};
    if (name_failed_download(&file) != NULL) {
        return FAIL("%s: expected JSON, found %s", path, name_failed_download(&file));
    }
    size_t line = 1;
    const char *line_start = text;
    ptrdiff_t depth = 0;
    for (const char *next = text; next < end; next++) {
        depth += (*next == '[' || *next == '{') - (*next == ']' || *next == '}');
        line += *next == '\n';
        line_start = *next == '\n' ? next + 1 : line_start;
    }
    if (depth >= CJSON_NESTING_LIMIT) {
        return FAIL("%s: line %zu: expected JSON nested at most %d deep, found more", path, line,
                    CJSON_NESTING_LIMIT);
    }
    return FAIL("%s: line %zu: expected JSON, found %s near column %zu", path, line,
                *end == '\0' ? "the end of the file" : "a syntax error",
                (size_t)(end - line_start) + 1);
}

struct phrase place_phrase(const struct json_place *place) {
    struct phrase phrase = {""};
    if (place->parent == NULL) {
        phrase_append(&phrase, "%s", place->name);
        return phrase;
    }
    phrase = place_phrase(place->parent);
    if (place->name == NULL) {
        phrase_append(&phrase, "[%zu]", place->index);
    } else {
        phrase_append(&phrase, "%s%s", place->parent->parent == NULL ? ": " : ".", place->name);
    }
    return phrase;
}

struct json_place member_of(const struct json_place *object, const char *name) {
    cJSON *value = cJSON_GetObjectItemCaseSensitive(object->value, name);
    return (struct json_place){object, name, 0, cJSON_IsNull(value) ? NULL : value};
}

cJSON *first_item(const struct json_place *array) {
    return array->value == NULL ? NULL : array->value->child;
}

bool refuse_value(const struct json_place *place, const char *what) {
    if (cJSON_IsArray(place->value) || cJSON_IsObject(place->value)) {
        return FAIL_AT(place, "expected %s, found %s", what,
                       cJSON_IsArray(place->value) ? "an array" : "an object");
    }
    char *text = cJSON_PrintUnformatted(place->value);
    const struct phrase found = printable(text);
    free(text);
    return FAIL_AT(place, "expected %s, found %s", what, found.text);
}

static bool check_member(const struct json_place *place, const cJSON *member,
                         const char *const *members) {
    struct phrase known = {""};
    for (; *members != NULL && strcmp(*members, member->string) != 0; members++) {
        phrase_append(&known, "%s%s", known.text[0] == '\0' ? "" : ", ", *members);
    }
    if (*members == NULL) {
        return FAIL_AT(place, "expected a member from %s; found '%s'", known.text,
                       printable(member->string).text);
    }
    return cJSON_GetObjectItemCaseSensitive(place->value, *members) == member ||
           FAIL_AT(place, "expected '%s' once, found it twice", *members);
}

bool check_object(const struct json_place *place, const char *const *members, size_t required) {
    if (!cJSON_IsObject(place->value)) {
        return refuse_value(place, "an object");
    }
    for (const cJSON *member = place->value->child; member != NULL; member = member->next) {
        if (strcmp(member->string, "comment") != 0 && !check_member(place, member, members)) {
            return false;
        }
    }
    for (size_t index = 0; index < required; index++) {
        if (member_of(place, members[index]).value == NULL) {
            return FAIL_AT(place, "expected a member '%s', found none", members[index]);
        }
    }
    return true;
}

bool read_array(const struct json_place *place, size_t *count) {
    if (place->value != NULL && !cJSON_IsArray(place->value)) {
        return refuse_value(place, "an array");
    }
    *count = (size_t)cJSON_GetArraySize(place->value);
    return true;
}

bool read_string(const struct json_place *place, const char **value) {
    if (cJSON_IsString(place->value)) {
        *value = place->value->valuestring;
        return true;
    }
    return place->value == NULL || refuse_value(place, "a string");
}

bool read_flag(const struct json_place *place, bool *value) {
    if (cJSON_IsBool(place->value)) {
        *value = cJSON_IsTrue(place->value);
        return true;
    }
    return place->value == NULL || refuse_value(place, "true or false");
}

bool read_count(const struct json_place *place, uint64_t *value) {
    if (place->value == NULL) {
        return true;
    }
    if (cJSON_IsString(place->value)) {
        const char *text = place->value->valuestring;
        const struct span digits = {text, text + strspn(text, "0123456789")};
        return (*digits.end == '\0' && csv_parse_number(digits, 0, value) == NULL) ||
               refuse_value(place, "a whole number below 2^60");
    }
    const double number = place->value->valuedouble;
    if (!cJSON_IsNumber(place->value) || number < 0 || number != floor(number)) {
        return refuse_value(place, "a whole number from 0 up");
    }
    if (number >= (double)exact_limit) {
        return refuse_value(place, "a number below 2^53, or a string of its digits");
    }
    *value = (uint64_t)number;
    return true;
}

cJSON *create_count(uint64_t value) {
    struct phrase digits = {""};
    phrase_append(&digits, "%" PRIu64, value);
    return value < exact_limit ? cJSON_CreateRaw(digits.text) : cJSON_CreateString(digits.text);
}

bool read_word(const struct json_place *place, const char *(*word_at)(size_t), size_t *number) {
    if (place->value == NULL) {
        return true;
    }
    struct phrase words = {"one of "};
    for (size_t index = 0; word_at(index) != NULL; index++) {
        if (cJSON_IsString(place->value) &&
            strcmp(place->value->valuestring, word_at(index)) == 0) {
            *number = index;
            return true;
        }
        phrase_append(&words, "%s%s", index == 0 ? "" : ", ", word_at(index));
    }
    return refuse_value(place, words.text);
}
