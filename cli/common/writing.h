// Writes files whole or not at all.
#ifndef TARSIA_CLI_WRITING_H
#define TARSIA_CLI_WRITING_H

#include <stdbool.h>
#include <stdio.h>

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
