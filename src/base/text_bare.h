// Stands in for snprintf and vsnprintf where there is no operating system: those of small C
// libraries bring malloc with them, or lack %zu.
//
// It knows %%, %c, %s, %d, %u and %x, with a width, the flag 0, a precision and the sizes l, ll and
// z. Any real number is written as by %g, though its last digit may be rounded the other way.
#ifndef TARSIA_BASE_TEXT_BARE_H
#define TARSIA_BASE_TEXT_BARE_H

#include <stdarg.h>
#include <stddef.h>

#include "base/compiler.h"

int text_format(char *text, size_t capacity, const char *format, ...) PRINTF_LIKE(3, 4);
int text_format_list(char *text, size_t capacity, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);

#endif
