#include "common/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/elements.h"

void phrase_append(struct phrase *phrase, const char *format, ...) {
    const size_t length = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text + length, sizeof(phrase->text) - length, format, arguments);
    va_end(arguments);
}

size_t utf8_decode(const char *text, uint32_t *character) {
    // By length: a smaller character has a shorter spelling, which is the only valid one.
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = 0;
    while (length < COUNT_OF(smallest) && (bytes[0] & (0x80U >> length)) != 0) {
        length++;
    }
    *character = bytes[0] & (0x7FU >> length);
    if (length == 0) {
        return 1;
    }
    if (length == 1 || length == COUNT_OF(smallest)) {
        return 0;
    }
    for (size_t index = 1; index < length; index++) {
        if ((bytes[index] & 0xC0U) != 0x80) {
            return 0;
        }
        *character = *character << 6 | (bytes[index] & 0x3FU);
    }
    const bool is_surrogate = *character >= 0xD800 && *character <= 0xDFFF;
    return *character < smallest[length] || *character > 0x10FFFF || is_surrogate ? 0 : length;
}

bool is_control(uint32_t character) {
    // Line separators, and the marks that reorder the text after them.
    const bool moves_text = (character >= 0x2028 && character <= 0x202E) ||
                            (character >= 0x2066 && character <= 0x2069);
    return character < ' ' || (character >= 0x7F && character <= 0x9F) || moves_text;
}

void copy_printable(char *destination, size_t capacity, const char *source) {
    static const char ellipsis[] = "...";
    size_t written = 0;
    while (*source != '\0') {
        uint32_t character = 0;
        const size_t length = utf8_decode(source, &character);
        const bool keep = length != 0 && !is_control(character);
        const size_t needed = keep ? length : 1;
        if (written + needed + sizeof(ellipsis) > capacity) {
            memcpy(destination + written, ellipsis, sizeof(ellipsis));
            return;
        }
        memcpy(destination + written, keep ? source : "?", needed);
        written += needed;
        source += length == 0 ? 1 : length;
    }
    destination[written] = '\0';
}

struct phrase printable(const char *text) {
    struct phrase phrase;
    copy_printable(phrase.text, sizeof(phrase.text), text);
    return phrase;
}

struct phrase shape_phrase(const tarsia_shape *shape, uint32_t dynamic_axes) {
    struct phrase phrase = {""};
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        const char *separator = axis == 0 ? "" : "x";
        if (is_dynamic(dynamic_axes, axis)) {
            phrase_append(&phrase, "%s?", separator);
        } else {
            phrase_append(&phrase, "%s%d", separator, (int)shape->dimensions[axis]);
        }
    }
    return shape->rank == 0 ? (struct phrase){"scalar"} : phrase;
}

struct phrase tensor_phrase(const tarsia_tensor *tensor) {
    struct phrase phrase = {""};
    phrase_append(&phrase, "%s %s", tarsia_type_name(tensor->type),
                  shape_phrase(&tensor->shape, 0).text);
    return phrase;
}

// About three digits and a unit. Each of the four units is `step` times the one before.
static struct phrase scaled_phrase(double value, double step, const char *const units[4]) {
    size_t unit = 0;
    for (; value >= step && unit < 3; unit++) {
        value /= step;
    }
    int decimals = 0;
    if (unit > 0 && value < 100) {
        decimals = value < 10 ? 2 : 1;
    }
    struct phrase phrase = {""};
    phrase_append(&phrase, "%.*f%s", decimals, value, units[unit]);
    return phrase;
}

struct phrase bytes_phrase(uint64_t bytes) {
    static const char *const units[] = {" B", " KiB", " MiB", " GiB"};
    return scaled_phrase((double)bytes, 1024, units);
}

struct phrase count_phrase(uint64_t count) {
    static const char *const units[] = {"", " k", " M", " G"};
    return scaled_phrase((double)count, 1000, units);
}

bool is_spelled(const char *candidate, const char *name, size_t length) {
    return strncmp(candidate, name, length) == 0 && candidate[length] == '\0';
}

const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}
