#include "runtime/cost_file.h"

#include <string.h>

#include "base/error.h"
#include "base/platform.h"
#include "formats/foreign.h"
#include "formats/package/json.h"

enum {
    FORMAT_VERSION = 1,
    // Far more than there are operators, types and backends in use, and few enough to search.
    MOST_SERIES = 4096,
    MOST_FILE_BYTES = 16 << 20,
};

// Keeps every estimate, and the sum of a graph's, finite.
static const double largest_number = 1e18;

// ---- Reading ----

static tarsia_status refuse(const char *key, const char *expected, const cJSON *value,
                            tarsia_error *error) {
    return FAIL(error, TARSIA_INVALID_ARGUMENT, "\"%s\": expected %s, found %s", key, expected,
                json_kind(value));
}

static tarsia_status read_text(const cJSON *entry, const char *key, const char **text,
                               tarsia_error *error) {
    const cJSON *value = cJSON_GetObjectItemCaseSensitive(entry, key);
    *text = cJSON_GetStringValue(value);
    return *text != NULL ? TARSIA_OK : refuse(key, "a string", value, error);
}

static bool read_number(const cJSON *value, double lowest, double *number) {
    *number = cJSON_IsNumber(value) ? value->valuedouble : -1;
    return *number >= lowest && *number <= largest_number;
}

// `point` comes in as the one before.
static tarsia_status read_point(const cJSON *pair, struct cost_point *point, tarsia_error *error) {
    const double former_size = point->size;
    if (!cJSON_IsArray(pair) || cJSON_GetArraySize(pair) != 2 ||
        !read_number(pair->child, 1, &point->size) ||
        !read_number(pair->child->next, 0, &point->nanoseconds)) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "\"times\": expected pairs of a size from 1 and nanoseconds from 0, both up to "
                    "1e18, found something else");
    }
    if (point->size <= former_size) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "\"times\": expected rising sizes, found %.0f after %.0f", point->size,
                    former_size);
    }
    return TARSIA_OK;
}

static tarsia_status read_series(const cJSON *entry, struct region *region,
                                 struct cost_table *table, tarsia_error *error) {
    struct cost_key key;
    TRY(read_text(entry, "backend", &key.backend, error));
    TRY(read_text(entry, "operator", &key.operator_name, error));
    TRY(read_text(entry, "type", &key.type, error));
    if (costs_estimate(table, key, 0) >= 0) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected one entry for %.100s of %.100s on %.100s, found another",
                    key.operator_name, key.type, key.backend);
    }
    const cJSON *times = cJSON_GetObjectItemCaseSensitive(entry, "times");
    if (!cJSON_IsArray(times)) {
        return refuse("times", "a list", times, error);
    }
    struct cost_point point = {0};
    for (const cJSON *pair = times->child; pair != NULL; pair = pair->next) {
        TRY(read_point(pair, &point, error));
        TRY(costs_record(table, key, point, region, error));
    }
    return TARSIA_OK;
}

static tarsia_status read_root(const cJSON *root, struct region *region, struct cost_table *table,
                               tarsia_error *error) {
    const cJSON *version = cJSON_GetObjectItemCaseSensitive(root, "tarsia_costs");
    const cJSON *entries = cJSON_GetObjectItemCaseSensitive(root, "costs");
    if (!cJSON_IsNumber(version)) {
        return refuse("tarsia_costs", "the version of a file of costs", version, error);
    }
    if (version->valuedouble != FORMAT_VERSION) {
        return FAIL(error, TARSIA_UNSUPPORTED, "expected costs of version %d, found version %g",
                    FORMAT_VERSION, version->valuedouble);
    }
    if (!cJSON_IsArray(entries)) {
        return refuse("costs", "a list", entries, error);
    }
    size_t number = 0;
    for (const cJSON *entry = entries->child; entry != NULL; entry = entry->next, number++) {
        const tarsia_status status =
            number < MOST_SERIES
                ? read_series(entry, region, table, error)
                : FAIL(error, TARSIA_UNSUPPORTED, "expected at most %d entries", MOST_SERIES);
        if (status != TARSIA_OK) {
            error_add_context(error, "entry %zu", number);
            return status;
        }
    }
    return TARSIA_OK;
}

static tarsia_status parse(const struct mapped_file *file, struct region *temporary, cJSON **root,
                           tarsia_error *error) {
    if (file->size > MOST_FILE_BYTES) {
        return FAIL(error, TARSIA_UNSUPPORTED, "expected at most %d bytes of costs, found %zu",
                    MOST_FILE_BYTES, file->size);
    }
    const char *text = region_copy_text(temporary, (const char *)file->bytes, file->size);
    if (text == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    if (file->size == 0 || strlen(text) != file->size ||
        describe_failed_download(file->bytes, file->size) != NULL) {
        return FAIL(
            error, TARSIA_INVALID_ARGUMENT, "expected JSON in UTF-8, found %s",
            describe_foreign(file->bytes, file->size, "zero bytes, as in UTF-16 or binary data"));
    }
    return json_parse(text, TARSIA_INVALID_ARGUMENT, root, error);
}

tarsia_status cost_file_read(const char *path, struct region *region, struct cost_table *table,
                             tarsia_error *error) {
    // From malloc, like cJSON's tree, so that it leaves no hole in a caller's block.
    struct region temporary = region_make(NULL);
    struct mapped_file file = {0};
    cJSON *root = NULL;
    tarsia_status status = platform_map_file(path, &file, error);
    if (status == TARSIA_OK) {
        status = parse(&file, &temporary, &root, error);
    }
    if (status == TARSIA_OK) {
        status = read_root(root, region, table, error);
    }
    cJSON_Delete(root);
    platform_unmap_file(&file);
    region_release(&temporary);
    if (status != TARSIA_OK) {
        error_add_context(error, "costs in %s", path);
    }
    return status;
}

// ---- Writing ----

// One line, which cJSON_free releases; NULL when out of memory.
static char *print_series(const struct cost_series *series) {
    cJSON *entry = cJSON_CreateObject();
    bool is_whole = cJSON_AddStringToObject(entry, "backend", series->key.backend) != NULL &&
                    cJSON_AddStringToObject(entry, "operator", series->key.operator_name) != NULL &&
                    cJSON_AddStringToObject(entry, "type", series->key.type) != NULL;
    cJSON *times = cJSON_AddArrayToObject(entry, "times");
    is_whole = is_whole && times != NULL;
    for (size_t index = 0; is_whole && index < series->count; index++) {
        const double pair[] = {series->points[index].size, series->points[index].nanoseconds};
        is_whole = cJSON_AddItemToArray(times, cJSON_CreateDoubleArray(pair, 2));
    }
    char *line = is_whole ? cJSON_PrintUnformatted(entry) : NULL;
    cJSON_Delete(entry);
    return line;
}

static void put(struct file_writer *writer, const char *text) {
    platform_write(writer, text, strlen(text));
}

// All is printed first, so that running out of memory leaves the old file.
static const char **print_lines(const struct cost_table *table, struct region *region) {
    const char **lines = region_allocate(region, table->count, sizeof(*lines));
    for (size_t index = 0; lines != NULL && index < table->count; index++) {
        char *line = print_series(&table->series[index]);
        lines[index] = line != NULL ? region_copy_text(region, line, strlen(line)) : NULL;
        cJSON_free(line);
        lines = lines[index] != NULL ? lines : NULL;
    }
    return lines;
}

static tarsia_status write_lines(struct file_writer *writer, const char *const *lines, size_t count,
                                 tarsia_error *error) {
    _Static_assert(FORMAT_VERSION == 1, "the text below has it");
    TRY(platform_begin_writing(writer, error));
    put(writer, "{\"tarsia_costs\": 1, \"costs\": [");
    for (size_t index = 0; index < count; index++) {
        put(writer, index == 0 ? "\n  " : ",\n  ");
        put(writer, lines[index]);
    }
    put(writer, "\n]}\n");
    return platform_finish_writing(writer, 0, error);
}

tarsia_status cost_file_write(const char *path, const struct cost_table *table,
                              struct region *temporary, tarsia_error *error) {
    const char **lines = print_lines(table, temporary);
    struct file_writer writer = {
        .path = path,
        .temporary_path = region_allocate(temporary, strlen(path) + TEMPORARY_SUFFIX_BYTES, 1),
    };
    const tarsia_status status = lines == NULL || writer.temporary_path == NULL
                                     ? FAIL_OUT_OF_MEMORY(error)
                                     : write_lines(&writer, lines, table->count, error);
    if (status != TARSIA_OK) {
        error_add_context(error, "costs in %s", path);
    }
    return status;
}
