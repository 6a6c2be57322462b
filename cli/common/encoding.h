// Text files in the encodings that editors and spreadsheets save.
#ifndef TARSIA_CLI_ENCODING_H
#define TARSIA_CLI_ENCODING_H

#include "common/files.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

// "UTF-16LE" or "UTF-16BE" for a file that starts so, with or without a byte order mark, or NULL.
const char *utf16_name(const struct contents *file);

// Whether the file is UTF-8 with no NUL.
bool is_utf8(const struct contents *file);

// A new string from UTF-8, UTF-16 or Windows-1252, or NULL if the file is not text. A byte order
// mark stays.
char *convert_to_utf8(const struct contents *file);

const char *skip_byte_order_mark(const char *text);

#endif
