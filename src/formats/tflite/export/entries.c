// The model's metadata entries and buffers.
#include <string.h>

#include "formats/tflite/export/export.h"
#include "formats/tflite/loader.h"

static bool is_named(const struct draft *entry, const char *name) {
    return draft_is_text(draft_child(entry, METADATA_NAME), name, strlen(name));
}

struct mapped_file export_entry(const struct export *export, const char *name) {
    const struct draft *entries = draft_child(export->model, MODEL_METADATA);
    const struct draft *buffers = draft_child(export->model, MODEL_BUFFERS);
    for (size_t index = 0; index < draft_count(entries); index++) {
        const struct draft *entry = draft_child(entries, index);
        const size_t buffer = (uint32_t)draft_int32(entry, METADATA_BUFFER);
        const struct draft *data = draft_child(draft_child(buffers, buffer), BUFFER_DATA);
        if (is_named(entry, name) && draft_count(data) != 0) {
            return (struct mapped_file){data->bytes, data->count};
        }
    }
    return (struct mapped_file){0};
}

int32_t export_add_buffer(struct export *export, struct draft *contents) {
    struct draft *buffers = draft_list_in(export->model, MODEL_BUFFERS);
    // Number 0 stands for no data.
    if (draft_count(buffers) == 0) {
        draft_append_table(buffers);
    }
    draft_set_child(draft_append_table(buffers), BUFFER_DATA, contents);
    return (int32_t)draft_count(buffers) - 1;
}

void export_set_entry(struct export *export, const char *name, struct draft *contents) {
    struct draft *entries = draft_child(export->model, MODEL_METADATA);
    for (size_t index = 0; index < draft_count(entries); index++) {
        if (is_named(draft_child(entries, index), name)) {
            draft_set_child(entries, index, NULL);
        }
    }
    draft_close_gaps(entries);
    if (contents != NULL) {
        struct draft *entry = draft_append_table(draft_list_in(export->model, MODEL_METADATA));
        draft_set_child(entry, METADATA_NAME, draft_text(&export->drafter, name));
        draft_set_int32(entry, METADATA_BUFFER, export_add_buffer(export, contents));
    }
}
