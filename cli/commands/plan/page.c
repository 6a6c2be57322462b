// The HTML page of a plan: the files of page/, and the plan as JSON for its scripts to draw.
#include <string.h>

#include "commands/plan/picture.h"
#include "model/groups.h"
#include "model/overview.h"
#include "page_files.h"

// A row is an array, as there may be a million. data.js names the columns.
static void write_buffer(struct json *json, const struct picture_buffer *buffer) {
    json_begin_array(json, NULL);
    json_string(json, NULL, buffer->name);
    json_string(json, NULL, buffer->storage);
    json_count(json, NULL, buffer->offset);
    json_count(json, NULL, buffer->bytes);
    json_count(json, NULL, buffer->begin);
    json_count(json, NULL, buffer->end);
    json_bool(json, NULL, buffer->is_at_peak);
    for (size_t index = 0; index < buffer->gap_count; index++) {
        const tarsia_plan_gap *gap = &buffer->gaps[index];
        json_begin_array(json, NULL);
        json_count(json, NULL, gap->begin);
        json_count(json, NULL, gap->end);
        json_count(json, NULL, gap->held_begin);
        json_count(json, NULL, gap->held_end);
        json_end_array(json);
    }
    json_end_array(json);
}

static void write_model(struct json *json, const tarsia_program *program) {
    json_begin_object(json, "model");
    json_program_members(json, program);
    json_schedule_members(json, program);
    json_end_object(json);
}

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash == NULL ? path : slash + 1;
}

static void write_data(FILE *stream, const struct picture *picture) {
    struct json json = {.stream = stream, .is_in_html = true};
    json_begin_object(&json, NULL);
    json_string(&json, "title", file_name(picture->path));
    json_count(&json, "arena", picture->arena_bytes);
    json_count(&json, "bound", picture->lower_bound_bytes);
    json_bool(&json, "optimal", picture->optimal);
    json_count(&json, "peakTime", picture->peak_time);
    json_begin_array(&json, "buffers");
    for (size_t index = 0; index < picture->buffer_count; index++) {
        write_buffer(&json, &picture->buffers[index]);
    }
    json_end_array(&json);
    if (picture->program != NULL) {
        write_model(&json, picture->program);
    }
    json_end_object(&json);
}

void write_page(FILE *stream, const struct picture *picture) {
    fwrite(page_markup, 1, sizeof(page_markup), stream);
    fputs("<script id=\"plan\" type=\"application/json\">", stream);
    write_data(stream, picture);
    fputs("</script>\n<script>\n", stream);
    fwrite(page_script, 1, sizeof(page_script), stream);
    fputs("</script>\n", stream);
}
