#include "common/encoding.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/text.h"

enum {
    // One byte of Windows-1252 becomes up to three of UTF-8, and UTF-16 grows less.
    MOST_GROWTH = 3,
    FIRST_BEYOND_ASCII = 0x80,
};

// Whether the file starts with two characters of 16 bits whose byte number `low` is the low one.
static bool starts_wide(const struct contents *file, size_t low) {
    const unsigned char *bytes = file->bytes;
    return file->size >= 4 && bytes[low] != 0 && bytes[1 - low] == 0 && bytes[2 + low] != 0 &&
           bytes[3 - low] == 0;
}

const char *utf16_name(const struct contents *file) {
    if (starts_with(file, "\xff\xfe") || starts_wide(file, 0)) {
        return "UTF-16LE";
    }
    return starts_with(file, "\xfe\xff") || starts_wide(file, 1) ? "UTF-16BE" : NULL;
}

bool is_utf8(const struct contents *file) {
    size_t index = 0;
    size_t length = 1;
    for (; file->bytes[index] != '\0' && length != 0; index += length) {
        uint32_t character = file->bytes[index];
        length = character < FIRST_BEYOND_ASCII
                     ? 1
                     : utf8_decode((const char *)file->bytes + index, &character);
    }
    return index == file->size;
}

char *convert_to_utf8(const struct contents *file) {
    const char *encoding = utf16_name(file);
    if (encoding == NULL) {
        encoding = is_utf8(file) ? "UTF-8" : "WINDOWS-1252";
    }
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        return NULL;
    }
    char *source = (char *)file->bytes;
    size_t source_left = file->size;
    size_t room = file->size * MOST_GROWTH;
    char *text = allocate(room + 1, 1);
    char *end = text;
    const size_t result = iconv(converter, &source, &source_left, &end, &room);
    iconv_close(converter);
    if (result == (size_t)-1 || strlen(text) != (size_t)(end - text)) {
        free(text);
        return NULL;
    }
    return text;
}

const char *skip_byte_order_mark(const char *text) {
    const size_t length = strlen(BYTE_ORDER_MARK);
    return strncmp(text, BYTE_ORDER_MARK, length) == 0 ? text + length : text;
}
