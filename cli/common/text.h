// Text for people. Short pieces are returned by value, so that they can be arguments of printf.
#ifndef TARSIA_CLI_TEXT_H
#define TARSIA_CLI_TEXT_H

#include "common/report.h"
#include "tarsia/tensor.h"

enum {
    // Longer names are cut: converters join the names of fused layers into thousands of bytes.
    PHRASE_BYTES = 400
};

struct phrase {
    char text[PHRASE_BYTES];
};

// Adds to the end, as far as it fits.
void phrase_append(struct phrase *phrase, const char *format, ...) PRINTF_LIKE(2, 3);

// The length of the UTF-8 character at the start of `text`, or 0 if the bytes there are not one.
size_t utf8_decode(const char *text, uint32_t *character);

// Whether a terminal might act on the character instead of showing it.
bool is_control(uint32_t character);

// Replaces control characters and invalid bytes with '?', and ends in "..." if it does not fit.
void copy_printable(char *destination, size_t capacity, const char *source);

// Any text that came from a file passes through this on its way to stdout.
struct phrase printable(const char *text);

// "1x224x224x3" or "scalar". Dynamic axes show as "?".
struct phrase shape_phrase(const tarsia_shape *shape, uint32_t dynamic_axes);

// "uint8 1x224x224x3"
struct phrase tensor_phrase(const tarsia_tensor *tensor);

// "1.43 MiB"
struct phrase bytes_phrase(uint64_t bytes);

// "301 M"
struct phrase count_phrase(uint64_t count);

// Whether `candidate` is just the first `length` bytes of `name`.
bool is_spelled(const char *candidate, const char *name, size_t length);

// "s" unless there is exactly one.
const char *plural(size_t count);

#endif
