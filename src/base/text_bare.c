#include "base/text_bare.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    MOST_DIGITS = 20, // of a 64-bit integer
    REAL_DIGITS = 6,
    REAL_UNIT = 100000, // the first of those
};

struct output {
    char *text;
    size_t capacity;
    size_t length; // what did not fit counts too
};

struct conversion {
    char padding;
    size_t width;
    size_t precision; // SIZE_MAX if there is none
    size_t bytes;     // of an integer argument
    char kind;
};

static void put(struct output *output, char character) {
    if (output->length + 1 < output->capacity) {
        output->text[output->length] = character;
    }
    output->length++;
}

static void put_text(struct output *output, const char *text, size_t most) {
    for (size_t index = 0; index < most && text[index] != '\0'; index++) {
        put(output, text[index]);
    }
}

static void put_digits(struct output *output, uint64_t value, const struct conversion *conversion) {
    const unsigned base = conversion->kind == 'x' ? 16 : 10;
    char digits[MOST_DIGITS];
    size_t count = 0;
    do {
        digits[count++] = "0123456789abcdef"[value % base];
        value /= base;
    } while (value != 0);
    for (size_t filled = count; filled < conversion->width; filled++) {
        put(output, conversion->padding);
    }
    while (count > 0) {
        put(output, digits[--count]);
    }
}

static void put_integer(struct output *output, const struct conversion *conversion,
                        va_list *arguments) {
    const bool is_wide = conversion->bytes > sizeof(uint32_t);
    uint64_t value = is_wide ? va_arg(*arguments, uint64_t) : va_arg(*arguments, uint32_t);
    const int64_t signed_value = is_wide ? (int64_t)value : (int32_t)value;
    if (conversion->kind == 'd' && signed_value < 0) {
        put(output, '-');
        value = 0 - (uint64_t)signed_value;
    }
    put_digits(output, value, conversion);
}

// The leading digits of a finite value that is not negative, and the first one's power of ten.
static uint32_t leading_digits(double value, int *exponent) {
    *exponent = 0;
    for (; value >= 10; ++*exponent) {
        value /= 10;
    }
    for (; value != 0 && value < 1; --*exponent) {
        value *= 10;
    }
    const uint32_t digits = (uint32_t)(value * REAL_UNIT + 0.5);
    const bool has_carried = digits == 10 * REAL_UNIT;
    *exponent += has_carried;
    return has_carried ? REAL_UNIT : digits;
}

static void put_real(struct output *output, double value) {
    put_text(output, signbit(value) ? "-" : "", 1);
    if (!isfinite(value)) {
        put_text(output, isnan(value) ? "nan" : "inf", SIZE_MAX);
        return;
    }
    int exponent = 0;
    uint32_t digits = leading_digits(fabs(value), &exponent);
    const bool is_plain = exponent >= -4 && exponent < REAL_DIGITS;
    const int first = is_plain ? exponent : 0;
    for (int place = first > 0 ? first : 0; place >= 0 || digits != 0; place--) {
        put_text(output, place == -1 ? "." : "", 1);
        put(output, (char)('0' + (place <= first ? digits / REAL_UNIT : 0)));
        digits = place <= first ? digits % REAL_UNIT * 10 : digits;
    }
    if (!is_plain) {
        put_text(output, exponent < 0 ? "e-" : "e+", SIZE_MAX);
        put_digits(output, (uint64_t)(exponent < 0 ? -exponent : exponent),
                   &(struct conversion){.padding = '0', .width = 2});
    }
}

static size_t read_number(const char **format, va_list *arguments) {
    if (**format == '*') {
        ++*format;
        return (size_t)va_arg(*arguments, int);
    }
    size_t number = 0;
    for (; **format >= '0' && **format <= '9'; ++*format) {
        number = number * 10 + (size_t)(**format - '0');
    }
    return number;
}

// Reads what follows a percent sign, and stops at its last letter.
static struct conversion read_conversion(const char **format, va_list *arguments) {
    struct conversion conversion = {**format == '0' ? '0' : ' ', .precision = SIZE_MAX};
    conversion.width = read_number(format, arguments);
    if (**format == '.') {
        ++*format;
        conversion.precision = read_number(format, arguments);
    }
    const size_t by_letters[] = {sizeof(int), **format == 'z' ? sizeof(size_t) : sizeof(long),
                                 sizeof(long long)};
    const size_t letters = strspn(*format, "lz");
    conversion.bytes = by_letters[letters];
    *format += letters;
    conversion.kind = **format;
    return conversion;
}

static void convert(struct output *output, struct conversion conversion, va_list *arguments) {
    switch (conversion.kind) {
    case 's':
        put_text(output, va_arg(*arguments, const char *), conversion.precision);
        break;
    case 'c':
        put(output, (char)va_arg(*arguments, int));
        break;
    case 'd':
    case 'u':
    case 'x':
        put_integer(output, &conversion, arguments);
        break;
    case 'f':
    case 'g':
        put_real(output, va_arg(*arguments, double));
        break;
    default:
        put(output, conversion.kind);
    }
}

int text_format_list(char *text, size_t capacity, const char *format, va_list arguments) {
    struct output output = {text, capacity, 0};
    va_list rest;
    va_copy(rest, arguments);
    for (; *format != '\0'; format++) {
        if (*format == '%') {
            format++;
            convert(&output, read_conversion(&format, &rest), &rest);
        } else {
            put(&output, *format);
        }
    }
    va_end(rest);
    if (capacity != 0) {
        text[output.length < capacity ? output.length : capacity - 1] = '\0';
    }
    return (int)output.length;
}

int text_format(char *text, size_t capacity, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = text_format_list(text, capacity, format, arguments);
    va_end(arguments);
    return length;
}
