// Paths, folders, and reading a file whole.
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

// Each gives a new string: "folder/name", `name` in the folder of `path`, and a longer `path`.
char *join_path(const char *folder, const char *name);
char *path_beside(const char *path, const char *name);
char *append_to_path(const char *path, const char *suffix);

// Makes missing parents too.
bool make_folder(const char *path);

// $TMPDIR, or /tmp.
const char *temporary_folder(void);

// A file there that has no name, and so goes with the process. NULL, with errno set, on failure.
FILE *open_temporary(void);

#endif
