// Failures and notes, which go to stderr.
//
// A function of the command that can fail returns false, having reported why, once.
#ifndef TARSIA_CLI_REPORT_H
#define TARSIA_CLI_REPORT_H

#include "tarsia/base.h"

#if defined(__GNUC__)
#define PRINTF_LIKE(format_index, first_argument)                                                  \
    __attribute__((format(printf, format_index, first_argument)))
#else
#define PRINTF_LIKE(format_index, first_argument)
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Reports a failure and gives false. It is a macro so that static analysis sees the value.
#define FAIL(...) (report_failure(__VA_ARGS__), false)

void report_failure(const char *format, ...) PRINTF_LIKE(1, 2);

// The message of the last failure.
const char *last_failure(void);

// Until it is set to NULL, failures that do not name this file start with its name.
void set_failure_subject(const char *path);

// Reports the outcome of a call to the library, if it is a failure.
static inline bool succeeded(tarsia_status status, const tarsia_error *error) {
    return status == TARSIA_OK || FAIL("%s", error->message);
}

// For a terminal: a line on stderr that the next replaces, as does a failure.
void show_status_line(const char *text);
void clear_status_line(void);

// Records something that the command assumed or noticed. Notes are shown only on success, so that
// a failure is the one message on stderr.
void note(const char *format, ...) PRINTF_LIKE(1, 2);

// NULL after the last.
const char *note_at(size_t index);

size_t count_notes(void);

// For work that is repeated for many files, and would say the same of each.
void forget_notes_after(size_t count);

// Prints the notes if `show`, and forgets them.
void finish_notes(bool show);

#endif
