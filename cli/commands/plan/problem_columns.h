// The header of MiniMalloc's CSV.
#ifndef TARSIA_CLI_PROBLEM_COLUMNS_H
#define TARSIA_CLI_PROBLEM_COLUMNS_H

#include "data/csv.h"

#define NO_COLUMN SIZE_MAX

enum column {
    COLUMN_ID,
    COLUMN_LOWER,
    COLUMN_UPPER,
    COLUMN_SIZE,
    REQUIRED_COLUMNS,
    COLUMN_ALIGNMENT = REQUIRED_COLUMNS,
    COLUMN_OFFSET,
    COLUMN_GAPS,
    COLUMN_HINT,
    KNOWN_COLUMNS,
};

struct columns {
    size_t places[KNOWN_COLUMNS];     // in a row, or NO_COLUMN
    const char *names[KNOWN_COLUMNS]; // the alias that the file uses
    size_t count;                     // up to the last that has a name
    bool is_inclusive;                // the upper time is called `end`
    struct phrase unknown;            // the other columns' names
    struct phrase repeated;           // two names for the same column
};

// Finds the line and the delimiter that give the most required columns, and leaves that row in the
// reader, whose cells the caller releases. Lines above it are a title.
void find_columns(const char *text, struct csv_reader *reader, struct columns *columns);

// Fails unless each required column is there, and no column twice.
bool check_columns(const char *path, const struct csv_reader *reader,
                   const struct columns *columns);

#endif
