// A growing string.
#ifndef TARSIA_OPENCL_TEXT_H
#define TARSIA_OPENCL_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// It starts zeroed. Once memory has run out it stays failed, so one check at the end will do.
struct text {
    char *characters; // terminated, if anything was added
    size_t length;
    size_t capacity;
    bool has_failed;
};

// These do nothing if `text` is NULL.
void text_append(struct text *text, const void *characters, size_t length);
void text_print(struct text *text, const char *format, ...) PRINTF_LIKE(2);

void text_release(struct text *text);

#endif
