#include "formats/package/manifest.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/package/json.h"

enum {
    // One small model could otherwise be named until memory runs out.
    MOST_FILES = 256,
    // So that every number fits an int32_t.
    MOST_DIGITS = 9,
    ADDRESS_PARTS = 3,
};

struct parser {
    struct region *region;
    struct manifest *manifest;
    tarsia_error *error;
};

static tarsia_status refuse_kind(const struct parser *parser, const char *key, const char *expected,
                                 const cJSON *value) {
    return FAIL(parser->error, TARSIA_INVALID_MODEL, "\"%s\": expected %s, found %s", key, expected,
                json_kind(value));
}

// A list that is left out or null is empty.
static tarsia_status find_list(const struct parser *parser, const cJSON *object, const char *key,
                               const cJSON **first, size_t *count) {
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(object, key);
    if (list != NULL && !cJSON_IsNull(list) && !cJSON_IsArray(list)) {
        return refuse_kind(parser, key, "a list", list);
    }
    *first = list != NULL ? list->child : NULL;
    *count = (size_t)cJSON_GetArraySize(list);
    return TARSIA_OK;
}

static tarsia_status read_names(const struct parser *parser, const cJSON *root, const char *key,
                                struct name_list *list) {
    const cJSON *item = NULL;
    TRY(find_list(parser, root, key, &item, &list->count));
    if (list->count > MOST_FILES) {
        return FAIL(parser->error, TARSIA_UNSUPPORTED,
                    "\"%s\": expected at most %d files, found %zu", key, MOST_FILES, list->count);
    }
    list->names = region_allocate(parser->region, list->count, sizeof(*list->names));
    if (list->names == NULL) {
        return FAIL_OUT_OF_MEMORY(parser->error);
    }
    for (size_t index = 0; item != NULL; item = item->next, index++) {
        if (!cJSON_IsString(item)) {
            return refuse_kind(parser, key, "a file's name", item);
        }
        list->names[index] =
            region_copy_text(parser->region, item->valuestring, strlen(item->valuestring));
        if (list->names[index] == NULL) {
            return FAIL_OUT_OF_MEMORY(parser->error);
        }
    }
    return TARSIA_OK;
}

static bool split_address(const char *text, size_t numbers[ADDRESS_PARTS]) {
    for (size_t part = 0; part < ADDRESS_PARTS; part++) {
        const size_t digits = strspn(text, "0123456789");
        const char end = part + 1 < ADDRESS_PARTS ? ':' : '\0';
        if (digits == 0 || digits > MOST_DIGITS || text[digits] != end) {
            return false;
        }
        numbers[part] = strtoul(text, NULL, 10);
        text += digits + 1;
    }
    return true;
}

static tarsia_status read_address(const struct parser *parser, const cJSON *item, const char *key,
                                  struct address *address) {
    if (item == NULL || !cJSON_IsString(item)) {
        return refuse_kind(parser, key, "\"model:subgraph:index\"", item);
    }
    const char *text = item->valuestring;
    size_t numbers[ADDRESS_PARTS];
    if (!split_address(text, numbers)) {
        return FAIL(parser->error, TARSIA_INVALID_MODEL,
                    "\"%s\": expected \"model:subgraph:index\", found \"%s\"", key, text);
    }
    if (numbers[0] >= parser->manifest->models.count) {
        return FAIL(parser->error, TARSIA_INVALID_MODEL,
                    "\"%s\": expected a model below %zu, found \"%s\"", key,
                    parser->manifest->models.count, text);
    }
    if (numbers[1] != 0) {
        return FAIL(parser->error, TARSIA_UNSUPPORTED, "\"%s\": expected subgraph 0, found \"%s\"",
                    key, text);
    }
    *address = (struct address){.model = numbers[0], .index = numbers[2]};
    return TARSIA_OK;
}

static tarsia_status read_addresses(const struct parser *parser, const cJSON *object,
                                    const char *key, struct address_list *list) {
    const cJSON *item = NULL;
    TRY(find_list(parser, object, key, &item, &list->count));
    list->addresses = region_allocate(parser->region, list->count, sizeof(*list->addresses));
    if (list->addresses == NULL) {
        return FAIL_OUT_OF_MEMORY(parser->error);
    }
    for (size_t index = 0; item != NULL; item = item->next, index++) {
        TRY(read_address(parser, item, key, &list->addresses[index]));
    }
    return TARSIA_OK;
}

static tarsia_status read_connections(const struct parser *parser, const cJSON *root) {
    static const char key[] = "model-connect";
    struct manifest *manifest = parser->manifest;
    const cJSON *item = NULL;
    TRY(find_list(parser, root, key, &item, &manifest->connection_count));
    manifest->connections =
        region_allocate(parser->region, manifest->connection_count, sizeof(struct connection));
    if (manifest->connections == NULL) {
        return FAIL_OUT_OF_MEMORY(parser->error);
    }
    for (struct connection *next = manifest->connections; item != NULL; item = item->next, next++) {
        if (!cJSON_IsObject(item)) {
            return refuse_kind(parser, key, "an object with \"from\" and \"to\"", item);
        }
        TRY(read_address(parser, cJSON_GetObjectItemCaseSensitive(item, "from"), "from",
                         &next->from));
        TRY(read_addresses(parser, item, "to", &next->to));
        if (next->to.count == 0) {
            return refuse_kind(parser, "to", "a list of inputs", NULL);
        }
    }
    return TARSIA_OK;
}

// The version and "model-types" are not read: a model is recognised by its content.
static tarsia_status read_root(const struct parser *parser, const cJSON *root) {
    struct manifest *manifest = parser->manifest;
    if (!cJSON_IsObject(root)) {
        return FAIL(parser->error, TARSIA_INVALID_MODEL, "expected a JSON object, found %s",
                    json_kind(root));
    }
    TRY(read_names(parser, root, "models", &manifest->models));
    if (manifest->models.count == 0) {
        return refuse_kind(parser, "models", "at least one file's name", NULL);
    }
    TRY(read_names(parser, root, "configs", &manifest->configs));
    TRY(read_addresses(parser, root, "pkg-inputs", &manifest->inputs));
    TRY(read_addresses(parser, root, "pkg-outputs", &manifest->outputs));
    return read_connections(parser, root);
}

tarsia_status manifest_parse(const char *text, struct region *region, struct manifest *manifest,
                             tarsia_error *error) {
    *manifest = (struct manifest){0};
    cJSON *root = NULL;
    TRY(json_parse(text, TARSIA_INVALID_MODEL, &root, error));
    const struct parser parser = {region, manifest, error};
    const tarsia_status status = read_root(&parser, root);
    cJSON_Delete(root);
    return status;
}
