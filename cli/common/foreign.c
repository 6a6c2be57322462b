#include "common/foreign.h"

#include <string.h>
#include <strings.h>

#include "common/encoding.h"
#include "common/report.h"

static const struct kind {
    size_t position;
    const char *magic;
    const char *name;
} kinds[] = {
    {0, "PK\3\4", "a zip archive, such as a .npz file; save each array with numpy.save"},
    {0, "\x1f\x8b", "a gzip archive"},
    {0, "\x89HDF", "an HDF5 file"},
    {0, "GIF8", "a GIF image"},
    {0, "II*", "a TIFF image"},
    {8, "WEBP", "a WebP image"},
    {4, "ftypheic", "a HEIC image"},
    {4, "ftypavif", "an AVIF image"},
    {4, "ftyp", "an MP4 or M4A file"},
    {8, "WAVE", "a WAV sound"},
    {0, "ID3", "an MP3 sound"},
    {0, "fLaC", "a FLAC sound"},
    {0, "OggS", "an Ogg sound"},
};

const char *name_failed_download(const struct contents *file) {
    static const char *const tags[] = {"<!doctype html", "<html", "<?xml "};
    if (starts_with(file, "version https://git-lfs")) {
        return "a Git LFS pointer; fetch the file with `git lfs pull`";
    }
    const char *text = skip_byte_order_mark((const char *)file->bytes);
    text += strspn(text, " \t\r\n");
    for (size_t index = 0; index < COUNT_OF(tags); index++) {
        if (strncasecmp(text, tags[index], strlen(tags[index])) == 0) {
            return "an HTML or XML page, such as a failed download leaves";
        }
    }
    return NULL;
}

const char *name_foreign(const struct contents *file) {
    const char *download = name_failed_download(file);
    if (file->size == 0 || download != NULL) {
        return file->size == 0 ? "an empty file" : download;
    }
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        const size_t length = strlen(kind->magic);
        if (file->size >= kind->position + length &&
            memcmp(file->bytes + kind->position, kind->magic, length) == 0) {
            return kind->name;
        }
    }
    return is_utf8(file) ? "text, such as a CSV table" : "another kind of file";
}
