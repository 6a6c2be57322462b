// Reads files whole, and writes them whole or not at all.
#ifndef TARSIA_CLI_FILES_H
#define TARSIA_CLI_FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

// A NUL follows the bytes. Release them with free.
struct contents {
    const char *path; // for messages
    unsigned char *bytes;
    size_t size;
};

// Reads pipes too.
bool read_file(const char *path, struct contents *contents);

bool starts_with(const struct contents *contents, const char *magic);

// An unsigned number of up to four bytes.
uint32_t load_unsigned(const unsigned char *bytes, size_t count, bool big_endian);

bool is_same_file(const char *first, const char *second);

// The same for files that need not exist yet.
bool is_same_place(const char *first, const char *second);

bool is_folder(const char *path);

// In either case. `extension` has no dot.
bool has_extension(const char *path, const char *extension);

// "tflite", "circle" or "onnx" by the extension, or else NULL.
const char *model_format_of(const char *path);

// A new string.
char *join_path(const char *folder, const char *name);

// Makes missing parents too.
bool make_folder(const char *path);

// $TMPDIR, or /tmp.
const char *temporary_folder(void);

// A file there that has no name, and so goes with the process. NULL, with errno set, on failure.
FILE *open_temporary(void);

// Writes the content of file number `index`. Write errors stay on the stream.
typedef bool (*content_writer)(FILE *stream, size_t index, const void *context);

// A tarsia_write_function for a FILE, or for NULL to drop the bytes. It never stops the library: a
// write error stays on the stream, where it is reported with its cause.
bool write_to_stream(void *stream, const char *bytes, size_t length);

// Writes each file under a temporary name, and renames them once all are complete. A device or a
// pipe, which cannot be replaced, is written directly.
bool write_files(const char *const *paths, size_t count, content_writer write, const void *context);

// The same for a file that is written again and again. Its temporary name is always the same, so
// that killed runs do not pile them up.
bool rewrite_file(const char *path, content_writer write, const void *context);

// Finds out before long work whether its result could be written, and changes nothing.
bool check_writable(const char *path);

#endif
