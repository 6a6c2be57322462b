// Splits CSV into rows and cells without changing it, so that it can be written back as it was.
#ifndef TARSIA_CLI_CSV_H
#define TARSIA_CLI_CSV_H

#include <stdbool.h>
#include <stdint.h>

#include "common/text.h"

struct span {
    const char *begin;
    const char *end;
};

struct csv_cell {
    struct span whole; // from one delimiter to the next
    struct span value; // without quotes and outer spaces; inner quotes are still doubled
    bool is_quoted;
};

// Set the first three members and zero the rest. Release `cells` with free.
struct csv_reader {
    const char *next; // UTF-8, ending in NUL
    size_t next_line;
    char delimiter;

    // The row last read, and the line on which it starts.
    struct csv_cell *cells;
    size_t cell_count;
    size_t cell_capacity;
    size_t line;
};

// Gives NULL, or what is wrong with the row.
const char *csv_read_row(struct csv_reader *reader);

// The start of the line after the one that `text` is in, or the end of the text.
const char *csv_next_line(const char *text);

static inline size_t span_length(struct span span) {
    return (size_t)(span.end - span.begin);
}

// For messages.
struct phrase span_phrase(struct span span);

// Writes the cell's text and a NUL. `text` has room for the value and one byte more.
void csv_copy_cell(const struct csv_cell *cell, char *text);

// Reads a whole number below 2^60 as a spreadsheet may write it: 1024, 1024.0, 1.024E+03 or
// 1 024. Gives NULL, or why it is not certainly one. The file's delimiter shows whether a comma
// may be a decimal mark.
const char *csv_parse_number(struct span text, char delimiter, uint64_t *value);

#endif
