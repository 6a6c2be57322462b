#include "common/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/text.h"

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
