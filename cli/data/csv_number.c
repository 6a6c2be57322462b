// Whole numbers as spreadsheets write them. A spelling that could stand for two is refused.
#include <string.h>

#include "data/csv.h"
#include "tarsia/plan.h"

enum {
    GROUP_DIGITS = 3,
    // Enough for any whole number of 64 bits.
    MOST_EXPONENT_DIGITS = 3,
};

static const char not_whole[] = "it is not a whole number from 0 up";
static const char too_large[] = "it is not below 2^60";

static size_t count_digits(const char *text, const char *end) {
    size_t count = 0;
    while (text + count < end && text[count] >= '0' && text[count] <= '9') {
        count++;
    }
    return count;
}

// The value stops growing at the limit.
static void append_digits(uint64_t *value, const char *digits, size_t count) {
    for (size_t index = 0; index < count && *value < TARSIA_PLAN_LIMIT; index++) {
        *value = 10 * *value + (uint64_t)(digits[index] - '0');
    }
}

// Whether `mark` and exactly three digits come next.
static bool starts_group(struct span text, const char *mark) {
    const size_t length = strlen(mark);
    return span_length(text) > length && memcmp(text.begin, mark, length) == 0 &&
           count_digits(text.begin + length, text.end) == GROUP_DIGITS;
}

// Takes the groups of thousands after the first digits. False if they could be a fraction.
static bool take_groups(struct span *text, char delimiter, uint64_t *value) {
    // The last four are the no-break, narrow and thin spaces, and the typographic apostrophe.
    static const char *const marks[] = {
        ",", ".", " ", "'", "_", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", "\xe2\x80\x99"};
    for (size_t index = 0; index < COUNT_OF(marks); index++) {
        const char *mark = marks[index];
        size_t groups = 0;
        for (; starts_group(*text, mark); groups++) {
            append_digits(value, text->begin + strlen(mark), GROUP_DIGITS);
            text->begin += strlen(mark) + GROUP_DIGITS;
        }
        if (groups != 0) {
            const bool may_be_decimal = mark[0] == '.' || (mark[0] == ',' && delimiter != ',');
            const bool goes_on = text->begin < text->end;
            return goes_on ? text->begin[0] != mark[0] : groups > 1 || !may_be_decimal;
        }
    }
    return true;
}

// Reads "e+06", which is the rest of the text.
static bool take_exponent(struct span text, uint64_t *exponent) {
    if (text.begin[0] != 'e' && text.begin[0] != 'E') {
        return false;
    }
    text.begin += span_length(text) > 1 && text.begin[1] == '+' ? 2 : 1;
    const size_t digits = count_digits(text.begin, text.end);
    append_digits(exponent, text.begin, digits);
    return digits > 0 && digits <= MOST_EXPONENT_DIGITS && digits == span_length(text);
}

// Applies what follows the whole part: a fraction, an exponent or both.
static const char *take_tail(struct span text, uint64_t *value) {
    struct span fraction = {text.begin, text.begin};
    if (text.begin[0] == '.' || text.begin[0] == ',') {
        fraction.begin++;
        fraction.end = fraction.begin + count_digits(fraction.begin, text.end);
    }
    uint64_t exponent = 0;
    if (fraction.end < text.end &&
        !take_exponent((struct span){fraction.end, text.end}, &exponent)) {
        return not_whole;
    }
    if (exponent > span_length(fraction)) {
        return "its last digits may have been rounded off; write all of them";
    }
    append_digits(value, fraction.begin, (size_t)exponent);
    for (const char *digit = fraction.begin + exponent; digit < fraction.end; digit++) {
        if (*digit != '0') {
            return not_whole;
        }
    }
    return NULL;
}

static bool has_exponent(struct span text) {
    return memchr(text.begin, 'e', span_length(text)) != NULL ||
           memchr(text.begin, 'E', span_length(text)) != NULL;
}

const char *csv_parse_number(struct span text, char delimiter, uint64_t *value) {
    *value = 0;
    text.begin += text.begin < text.end && text.begin[0] == '+';
    const size_t digits = count_digits(text.begin, text.end);
    if (digits == 0) {
        return not_whole;
    }
    const bool may_have_groups = digits <= GROUP_DIGITS && text.begin[0] != '0';
    append_digits(value, text.begin, digits);
    text.begin += digits;
    if (text.begin < text.end && may_have_groups && !has_exponent(text) &&
        !take_groups(&text, delimiter, value)) {
        return "its mark could be decimal or for thousands; write digits only";
    }
    const char *fault = text.begin < text.end ? take_tail(text, value) : NULL;
    return fault == NULL && *value >= TARSIA_PLAN_LIMIT ? too_large : fault;
}
