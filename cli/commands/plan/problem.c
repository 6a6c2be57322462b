#include "commands/plan/problem.h"

#include <ctype.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/allocation.h"
#include "common/encoding.h"
#include "common/foreign.h"
#include "common/report.h"

enum {
    // Enough of a file to tell text from anything else.
    SAMPLE_BYTES = 256,
    POOL_BLOCK_BYTES = 1 << 16,
};

struct pool_block {
    struct pool_block *previous;
    size_t used;
    size_t capacity;
    alignas(max_align_t) unsigned char bytes[];
};

void *problem_allocate(struct problem_file *file, size_t count, size_t element_bytes) {
    const size_t unit = alignof(max_align_t);
    // A request that overflows becomes one that fails as too large.
    const bool overflows = count > SIZE_MAX / 2 / element_bytes;
    const size_t bytes =
        overflows ? SIZE_MAX / 2 : (count * element_bytes + unit - 1) / unit * unit;
    struct pool_block *block = file->pool;
    if (block == NULL || block->capacity - block->used < bytes) {
        const size_t capacity = bytes > POOL_BLOCK_BYTES ? bytes : POOL_BLOCK_BYTES;
        block = allocate(sizeof(*block) + capacity, 1);
        block->previous = file->pool;
        block->capacity = capacity;
        file->pool = block;
    }
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

static bool looks_like_problem(const struct contents *sample) {
    if (utf16_name(sample) != NULL) {
        return true;
    }
    for (size_t index = 0; index < sample->size; index++) {
        const unsigned char byte = sample->bytes[index];
        // DOS ends a file with Control-Z.
        if (byte < ' ' && !isspace(byte) && (byte != '\x1a' || index + 1 < sample->size)) {
            return false;
        }
    }
    // The model loader explains these, which stand in for a model that was not downloaded.
    const char *text = (const char *)sample->bytes;
    return sample->size > 0 && text[strspn(text, " \t\r\n")] != '<' &&
           name_failed_download(sample) == NULL;
}

bool is_problem_file(const char *path) {
    if (model_format_of(path) != NULL) {
        return false;
    }
    if ((has_extension(path, "csv") || has_extension(path, "json")) && !is_folder(path)) {
        return true;
    }
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) {
        return true;
    }
    FILE *stream = fopen(path, "rb");
    if (stream == NULL) {
        return false;
    }
    unsigned char bytes[SAMPLE_BYTES + 1] = {0};
    const struct contents sample = {path, bytes, fread(bytes, 1, SAMPLE_BYTES, stream)};
    fclose(stream);
    return looks_like_problem(&sample);
}

static bool read_text(struct problem_file *file) {
    struct contents contents;
    if (!read_file(file->path, &contents)) {
        free(contents.bytes);
        return false;
    }
    const char *download = name_failed_download(&contents);
    if (download == NULL && is_utf8(&contents)) {
        file->text = (char *)contents.bytes;
        return true;
    }
    file->text = download == NULL ? convert_to_utf8(&contents) : NULL;
    free(contents.bytes);
    return file->text != NULL ||
           FAIL("%s: expected a planning problem in UTF-8, UTF-16 or Windows-1252, found %s",
                file->path, download != NULL ? download : "binary data or another encoding");
}

static bool read_either_form(const struct arguments *arguments, struct problem_file *file) {
    const char *start = skip_byte_order_mark(file->text);
    // A comment before the brace is then refused as the mistake that it is.
    const bool is_json = start[strspn(start, " \t\r\n")] == '{' ||
                         (has_extension(file->path, "json") && strchr(start, '{') != NULL);
    if (!is_json) {
        return read_csv_problem(&arguments->problem, file);
    }
#ifdef HAVE_CJSON
    return read_json_problem(&arguments->problem, file);
#else
    return FAIL("%s: this build reads no JSON problems: install libcjson-dev and build again",
                file->path);
#endif
}

static void note_pins(const tarsia_plan_problem *problem) {
    size_t pinned = 0;
    for (size_t index = 0; index < problem->buffer_count; index++) {
        pinned += problem->buffers[index].is_pinned;
    }
    if (pinned != 0 && pinned == problem->buffer_count) {
        note("every buffer has an 'offset', which pins it, so the plan was only checked; to make a "
             "new one, pass --ignore-offsets");
    }
}

bool problem_open(const struct arguments *arguments, struct problem_file *file) {
    *file = (struct problem_file){.path = arguments->model};
    if (!read_text(file) || !read_either_form(arguments, file)) {
        return false;
    }
    note_pins(&file->problem);
    return true;
}

void problem_close(struct problem_file *file) {
    while (file->pool != NULL) {
        struct pool_block *previous = file->pool->previous;
        free(file->pool);
        file->pool = previous;
    }
    free(file->text);
}
