// Reads checked values from parsed JSON. A failure names the file and the place, as in
// "buffers[3].size". A member that is absent or null leaves its result as it was.
#ifndef TARSIA_CLI_JSON_READER_H
#define TARSIA_CLI_JSON_READER_H

#include <cjson/cJSON.h>

#include "common/text.h"

struct json_place {
    const struct json_place *parent; // NULL at the root
    const char *name;                // the member's; the file's at the root; NULL for an item
    size_t index;
    cJSON *value; // NULL if absent
};

#define FAIL_AT(place, format, ...) FAIL("%s: " format, place_phrase(place).text, __VA_ARGS__)

#define FOR_EACH_ITEM(item, array)                                                                 \
    for (struct json_place(item) = {(array), NULL, 0, first_item(array)}; (item).value != NULL;    \
         (item).value = (item).value->next, (item).index++)

// Release `root->value` with cJSON_Delete.
bool parse_json(const char *path, const char *text, struct json_place *root);

struct phrase place_phrase(const struct json_place *place);
struct json_place member_of(const struct json_place *object, const char *name);
cJSON *first_item(const struct json_place *array);

// Fails with "expected `what`", and what was found.
bool refuse_value(const struct json_place *place, const char *what);

// `members` ends in NULL, and the first `required` of them must be there. A "comment" always may.
bool check_object(const struct json_place *place, const char *const *members, size_t required);

bool read_array(const struct json_place *place, size_t *count);
bool read_string(const struct json_place *place, const char **value);
bool read_flag(const struct json_place *place, bool *value);

// A whole number. From 2^53 on, where many tools round, it must be a string of digits.
bool read_count(const struct json_place *place, uint64_t *value);
cJSON *create_count(uint64_t value);

// One of the words that `word_at` gives before its first NULL.
bool read_word(const struct json_place *place, const char *(*word_at)(size_t), size_t *number);

#endif
