#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char ellipsis[] = "...";

// The length of the UTF-8 character at `text`, or 0 if there is none or a terminal might act on it.
static size_t printable_length(const unsigned char *text) {
    static const uint32_t smallest[] = {0, 0, 0xA0, 0x800, 0x10000};
    if (text[0] < 0xC0 || text[0] > 0xF4) {
        return text[0] >= ' ' && text[0] <= '~';
    }
    const size_t length = 2U + (text[0] >= 0xE0) + (text[0] >= 0xF0);
    uint32_t character = text[0] & (0x7FU >> length);
    for (size_t index = 1; index < length; index++) {
        if ((text[index] & 0xC0U) != 0x80) {
            return 0;
        }
        character = character << 6 | (text[index] & 0x3FU);
    }
    const bool is_surrogate = character >= 0xD800 && character <= 0xDFFF;
    const bool moves_text = (character >= 0x2028 && character <= 0x202E) ||
                            (character >= 0x2066 && character <= 0x2069);
    return character < smallest[length] || character > 0x10FFFF || is_surrogate || moves_text
               ? 0
               : length;
}

// Writes from `offset` on. Names come from untrusted files and end up on terminals and in logs, so
// a message is made printable UTF-8; one that does not fit ends in an ellipsis.
PRINTF_LIKE(3, 0)
static void write_message(tarsia_error *error, size_t offset, const char *format,
                          va_list arguments) {
    const size_t room = sizeof(error->message) - offset;
    const int length = vsnprintf(error->message + offset, room, format, arguments);
    if (length < 0) {
        error->message[offset] = '\0';
    } else if ((size_t)length >= room) {
        char *tail = error->message + sizeof(error->message) - sizeof(ellipsis);
        memcpy(tail, ellipsis, sizeof(ellipsis));
    }
    for (char *next = error->message; *next != '\0';) {
        const size_t printable = printable_length((const unsigned char *)next);
        if (printable == 0) {
            *next++ = '?';
        }
        next += printable;
    }
}

void error_format(tarsia_error *error, tarsia_status status, const char *format, ...) {
    if (error == NULL) {
        return;
    }
    error->status = status;
    va_list arguments;
    va_start(arguments, format);
    write_message(error, 0, format, arguments);
    va_end(arguments);
}

void error_append(tarsia_error *error, const char *format, ...) {
    if (error == NULL) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    write_message(error, strlen(error->message), format, arguments);
    va_end(arguments);
}

void error_add_context(tarsia_error *error, const char *format, ...) {
    if (error == NULL) {
        return;
    }
    const tarsia_error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    write_message(error, 0, format, arguments);
    va_end(arguments);

    // A very long path or name must not push out the cause.
    const size_t longest_context = sizeof(error->message) / 4;
    if (strlen(error->message) > longest_context) {
        memcpy(error->message + longest_context, ellipsis, sizeof(ellipsis));
    }
    error_append(error, ": %s", cause.message);
}

const char *tarsia_status_name(tarsia_status status) {
    static const char *const names[] = {
        [TARSIA_OK] = "ok",
        [TARSIA_INVALID_ARGUMENT] = "invalid argument",
        [TARSIA_INVALID_MODEL] = "invalid model",
        [TARSIA_UNSUPPORTED] = "unsupported",
        [TARSIA_OUT_OF_MEMORY] = "out of memory",
        [TARSIA_SYSTEM_ERROR] = "system error",
        [TARSIA_INTERNAL_ERROR] = "internal error",
        [TARSIA_CANCELLED] = "cancelled",
        [TARSIA_DIVERGED] = "diverged",
    };
    return (size_t)status < COUNT_OF(names) ? names[status] : "unknown status";
}

const char *tarsia_version(void) {
    return TARSIA_VERSION;
}
