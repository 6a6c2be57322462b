#include "text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Makes room for `length` more characters and a terminator.
static bool reserve(struct text *text, size_t length) {
    if (text == NULL || text->has_failed) {
        return false;
    }
    const size_t needed = text->length + length + 1;
    if (needed <= text->capacity) {
        return true;
    }
    char *grown = realloc(text->characters, 2 * needed);
    if (grown == NULL) {
        text->has_failed = true;
        return false;
    }
    text->characters = grown;
    text->capacity = 2 * needed;
    return true;
}

void text_append(struct text *text, const void *characters, size_t length) {
    if (length > 0 && reserve(text, length)) {
        memcpy(text->characters + text->length, characters, length);
        text->length += length;
        text->characters[text->length] = '\0';
    }
}

static void text_print_list(struct text *text, const char *format, va_list arguments) {
    if (text == NULL) {
        return;
    }
    va_list copy;
    va_copy(copy, arguments);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    if (reserve(text, length)) {
        vsnprintf(text->characters + text->length, length + 1, format, arguments);
        text->length += length;
    }
}

void text_print(struct text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_print_list(text, format, arguments);
    va_end(arguments);
}

void text_release(struct text *text) {
    free(text->characters);
    *text = (struct text){0};
}
