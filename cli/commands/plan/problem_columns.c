#include "commands/plan/problem_columns.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/encoding.h"

enum {
    // Bounds the time spent on a large file that has no header.
    MOST_TITLE_LINES = 100
};

// A column's first name here is the one that messages ask for.
static const struct alias {
    const char *name;
    enum column column;
} aliases[] = {
    {"id", COLUMN_ID},         {"buffer", COLUMN_ID},   {"buffer_id", COLUMN_ID},
    {"lower", COLUMN_LOWER},   {"start", COLUMN_LOWER}, {"begin", COLUMN_LOWER},
    {"upper", COLUMN_UPPER},   {"end", COLUMN_UPPER},   {"size", COLUMN_SIZE},
    {"offset", COLUMN_OFFSET}, {"gaps", COLUMN_GAPS},   {"alignment", COLUMN_ALIGNMENT},
    {"hint", COLUMN_HINT},
};

// "Buffer ID" spells buffer_id.
static bool spells(struct span text, const char *name) {
    if (span_length(text) != strlen(name)) {
        return false;
    }
    for (size_t index = 0; name[index] != '\0'; index++) {
        const int letter = tolower((unsigned char)text.begin[index]);
        if ((letter == ' ' || letter == '-' ? '_' : letter) != name[index]) {
            return false;
        }
    }
    return true;
}

static void name_column(struct span text, size_t place, struct columns *columns) {
    for (const struct alias *alias = aliases; alias < aliases + COUNT_OF(aliases); alias++) {
        if (!spells(text, alias->name)) {
            continue;
        }
        if (columns->names[alias->column] != NULL && columns->repeated.text[0] == '\0') {
            phrase_append(&columns->repeated, "'%s' and '%s'", columns->names[alias->column],
                          alias->name);
        }
        columns->places[alias->column] = place;
        columns->names[alias->column] = alias->name;
        columns->is_inclusive |= strcmp(alias->name, "end") == 0;
        return;
    }
    phrase_append(&columns->unknown, "%s'%s'", columns->unknown.text[0] == '\0' ? "" : ", ",
                  span_phrase(text).text);
}

static size_t count_required(const struct columns *columns) {
    size_t count = 0;
    for (size_t column = 0; column < REQUIRED_COLUMNS; column++) {
        count += columns->places[column] != NO_COLUMN;
    }
    return count;
}

struct candidate {
    const char *text;
    size_t line;
    char delimiter;
};

// Gives the number of required columns in it.
static size_t read_header(struct candidate candidate, struct csv_reader *reader,
                          struct columns *columns) {
    reader->next = candidate.text;
    reader->next_line = candidate.line;
    reader->delimiter = candidate.delimiter;
    *columns = (struct columns){0};
    for (size_t column = 0; column < KNOWN_COLUMNS; column++) {
        columns->places[column] = NO_COLUMN;
    }
    if (csv_read_row(reader) != NULL) {
        return 0;
    }
    for (size_t place = 0; place < reader->cell_count; place++) {
        if (span_length(reader->cells[place].value) != 0) {
            name_column(reader->cells[place].value, place, columns);
            columns->count = place + 1;
        }
    }
    return count_required(columns);
}

void find_columns(const char *text, struct csv_reader *reader, struct columns *columns) {
    static const char declaration[] = "sep=";
    const size_t length = strlen(declaration);
    char delimiters[] = ",;\t|";
    text = skip_byte_order_mark(text);
    if (strncasecmp(text, declaration, length) == 0 && ispunct((unsigned char)text[length])) {
        delimiters[strlen(delimiters) - 1] = text[length];
    }
    struct candidate best = {text, 1, ','};
    size_t most = 0;
    for (size_t line = 1; line <= MOST_TITLE_LINES && most < REQUIRED_COLUMNS; line++) {
        for (const char *delimiter = delimiters; *delimiter != '\0'; delimiter++) {
            const struct candidate candidate = {text, line, *delimiter};
            const size_t count = read_header(candidate, reader, columns);
            best = count > most ? candidate : best;
            most = count > most ? count : most;
        }
        text = csv_next_line(text);
    }
    read_header(best, reader, columns);
}

static struct phrase aliases_phrase(enum column column) {
    struct phrase phrase = {""};
    for (const struct alias *alias = aliases; alias < aliases + COUNT_OF(aliases); alias++) {
        if (alias->column == column) {
            phrase_append(&phrase, "%s'%s'", phrase.text[0] == '\0' ? "" : " or ", alias->name);
        }
    }
    return phrase;
}

bool check_columns(const char *path, const struct csv_reader *reader,
                   const struct columns *columns) {
    if (count_required(columns) == 0) {
        return FAIL("%s: expected a model, a JSON problem, or CSV with a header such as "
                    "id,lower,upper,size, found text with no such line",
                    path);
    }
    for (size_t column = 0; column < REQUIRED_COLUMNS; column++) {
        if (columns->places[column] == NO_COLUMN) {
            return FAIL("%s: line %zu: expected a column %s, found %s", path, reader->line,
                        aliases_phrase((enum column)column).text,
                        columns->unknown.text[0] == '\0' ? "none" : columns->unknown.text);
        }
    }
    return columns->repeated.text[0] == '\0' ||
           FAIL("%s: line %zu: expected each column once, found %s", path, reader->line,
                columns->repeated.text);
}
