#include "report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

enum {
    // A message of the library's, with a path before it.
    MESSAGE_BYTES = 2 * TARSIA_ERROR_CAPACITY
};

struct message {
    char text[MESSAGE_BYTES];
};

static struct message *notes;
static size_t note_count;
static bool has_status_line;
static struct message failure;
static struct message subject;

// The escape sequence erases the rest of the line.
void show_status_line(const char *text) {
    fprintf(stderr, "\r%s\033[K", text);
    has_status_line = text[0] != '\0';
}

void clear_status_line(void) {
    if (has_status_line) {
        show_status_line("");
    }
}

PRINTF_LIKE(2, 0)
static void compose(struct message *message, const char *format, va_list arguments) {
    struct message raw;
    vsnprintf(raw.text, sizeof(raw.text), format, arguments);
    copy_printable(message->text, sizeof(message->text), raw.text);
}

void report_failure(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(&failure, format, arguments);
    va_end(arguments);
    clear_status_line();
    if (strstr(failure.text, subject.text) == NULL) {
        fprintf(stderr, "tarsia: %s: %s\n", subject.text, failure.text);
    } else {
        fprintf(stderr, "tarsia: %s\n", failure.text);
    }
}

const char *last_failure(void) {
    return failure.text;
}

void set_failure_subject(const char *path) {
    copy_printable(subject.text, sizeof(subject.text), path == NULL ? "" : path);
}

void note(const char *format, ...) {
    notes = reallocate(notes, note_count + 1, sizeof(*notes));
    va_list arguments;
    va_start(arguments, format);
    compose(&notes[note_count++], format, arguments);
    va_end(arguments);
}

const char *note_at(size_t index) {
    return index < note_count ? notes[index].text : NULL;
}

size_t count_notes(void) {
    return note_count;
}

void forget_notes_after(size_t count) {
    note_count = count;
}

void finish_notes(bool show) {
    for (size_t index = 0; show && index < note_count; index++) {
        fprintf(stderr, "note: %s\n", notes[index].text);
    }
    free(notes);
    notes = NULL;
    note_count = 0;
}

static void *exit_if_null(void *pointer, size_t count, size_t element_bytes) {
    if (pointer == NULL) {
        report_failure("out of memory: %.0f more bytes are needed",
                       (double)count * (double)element_bytes);
        exit(EXIT_FAILURE);
    }
    return pointer;
}

void *allocate(size_t count, size_t element_bytes) {
    const bool empty = count == 0 || element_bytes == 0;
    return exit_if_null(empty ? calloc(1, 1) : calloc(count, element_bytes), count, element_bytes);
}

void *reallocate(void *pointer, size_t count, size_t element_bytes) {
    const bool fits = element_bytes == 0 || count < SIZE_MAX / element_bytes;
    // One byte more, since realloc may answer an empty request with NULL.
    return exit_if_null(fits ? realloc(pointer, count * element_bytes + 1) : NULL, count,
                        element_bytes);
}

char *copy_text(const char *text) {
    return memcpy(allocate(strlen(text) + 1, 1), text, strlen(text) + 1);
}

void *make_room(void *array, size_t count, size_t *capacity, size_t element_bytes) {
    if (count < *capacity) {
        return array;
    }
    *capacity = 2 * count + 1;
    return reallocate(array, *capacity, element_bytes);
}
