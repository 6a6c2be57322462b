#include "formats/foreign.h"

#include <ctype.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/compiler.h"

// Enough of a file to tell text from anything else.
enum {
    TEXT_SAMPLE_BYTES = 256
};

static const char web_page[] = "an HTML or XML page, such as a failed download leaves";

static const struct {
    const char *magic;
    const char *description;
} kinds[] = {
    {"PK\3\4", "a zip archive"},      {"\x1f\x8b", "a gzip archive"},
    {"\xff\xd8\xff", "a JPEG image"}, {"\x89PNG", "a PNG image"},
    {"GIF8", "a GIF image"},          {"BM", "a BMP image"},
    {"\x93NUMPY", "a NumPy array"},   {"\x89HDF", "an HDF5 file, such as a Keras model"},
    {"GGUF", "a GGUF model"},         {"\177ELF", "a program or library"},
};

// `start` is in lower case, and the bytes in either.
static bool starts_as(const unsigned char *bytes, size_t size, const char *start) {
    size_t index = 0;
    while (index < size && start[index] != '\0' && tolower(bytes[index]) == start[index]) {
        index++;
    }
    return start[index] == '\0';
}

// How many bytes precede the first visible ASCII one, as blank lines and a byte order mark do.
static size_t count_invisible(const unsigned char *bytes, size_t size) {
    size_t count = 0;
    while (count < min_size(size, TEXT_SAMPLE_BYTES) &&
           (isspace(bytes[count]) || bytes[count] > '~')) {
        count++;
    }
    return count;
}

const char *describe_failed_download(const unsigned char *bytes, size_t size) {
    static const char *const tags[] = {"<!doctype html", "<html", "<?xml "};
    if (starts_as(bytes, size, "version https://git-lfs")) {
        return "a Git LFS pointer; fetch the file with `git lfs pull`";
    }
    const size_t skipped = count_invisible(bytes, size);
    for (size_t index = 0; skipped < size && index < COUNT_OF(tags); index++) {
        if (starts_as(bytes + skipped, size - skipped, tags[index])) {
            return web_page;
        }
    }
    return NULL;
}

static bool is_text(const unsigned char *bytes, size_t size) {
    for (size_t index = 0; index < min_size(size, TEXT_SAMPLE_BYTES); index++) {
        if (bytes[index] < ' ' && !isspace(bytes[index])) {
            return false;
        }
    }
    return true;
}

const char *describe_foreign(const unsigned char *bytes, size_t size, const char *otherwise) {
    const char *download = describe_failed_download(bytes, size);
    if (size == 0 || download != NULL) {
        return size == 0 ? "an empty file" : download;
    }
    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        const size_t length = strlen(kinds[index].magic);
        if (size >= length && memcmp(bytes, kinds[index].magic, length) == 0) {
            return kinds[index].description;
        }
    }
    if (!is_text(bytes, size)) {
        return otherwise;
    }
    const size_t skipped = count_invisible(bytes, size);
    return skipped < size && bytes[skipped] == '<' ? web_page : "text";
}
