#include "data/csv.h"

#include <string.h>

#include "common/allocation.h"
#include "common/encoding.h"

// With which DOS ends a file.
#define CONTROL_Z '\x1a'

static bool ends_line(char character) {
    return character == '\0' || character == '\n' || character == '\r';
}

const char *csv_next_line(const char *text) {
    while (!ends_line(*text)) {
        text++;
    }
    // CR, LF, CR LF, and the CR CR LF of a file that was converted twice.
    const size_t returns = text[0] == '\r' && text[1] == '\r' ? 2 : text[0] == '\r';
    return text[returns] == '\n' ? text + returns + 1 : text + (returns > 0);
}

// The length of the space or invisible mark at the start of `text`, or 0.
static size_t space_length(const char *text) {
    if (text[0] == '\xc2' && text[1] == '\xa0') {
        return 2;
    }
    if (text[0] == BYTE_ORDER_MARK[0]) {
        return (size_t)(skip_byte_order_mark(text) - text);
    }
    return text[0] == ' ' || text[0] == '\t' || text[0] == CONTROL_Z;
}

static const char *skip_spaces(const char *text, char delimiter) {
    while (*text != delimiter && space_length(text) != 0) {
        text += space_length(text);
    }
    return text;
}

static struct span trim(struct span span) {
    struct span kept = {span.end, span.end};
    for (const char *text = span.begin; text < span.end;) {
        const size_t space = space_length(text);
        if (space == 0) {
            kept = (struct span){kept.begin < text ? kept.begin : text, text + 1};
        }
        text += space == 0 ? 1 : space;
    }
    return kept;
}

// `text` follows the opening quote. NULL if there is no closing one.
static const char *find_closing_quote(const char *text, size_t *line) {
    while (*text != '\0' && (text[0] != '"' || text[1] == '"')) {
        if (ends_line(*text)) {
            text = csv_next_line(text);
            ++*line;
        } else {
            text += *text == '"' ? 2 : 1;
        }
    }
    return *text == '\0' ? NULL : text;
}

// Leaves `next` at the delimiter or the end of the line.
static const char *read_cell(struct csv_reader *reader, struct csv_cell *cell) {
    const char *first = skip_spaces(reader->next, reader->delimiter);
    const char *end = first;
    cell->is_quoted = *first == '"';
    if (cell->is_quoted) {
        const char *quote = find_closing_quote(first + 1, &reader->next_line);
        if (quote == NULL) {
            return "expected a closing quote, found the end of the file";
        }
        cell->value = trim((struct span){first + 1, quote});
        end = skip_spaces(quote + 1, reader->delimiter);
        if (*end != reader->delimiter && !ends_line(*end)) {
            return "expected a quoted cell to end at its closing quote, found more text";
        }
    } else {
        while (*end != reader->delimiter && !ends_line(*end)) {
            end++;
        }
        cell->value = trim((struct span){first, end});
    }
    cell->whole = (struct span){reader->next, end};
    reader->next = end;
    return NULL;
}

const char *csv_read_row(struct csv_reader *reader) {
    reader->line = reader->next_line;
    reader->cell_count = 0;
    for (;; reader->next++) {
        reader->cells = make_room(reader->cells, reader->cell_count, &reader->cell_capacity,
                                  sizeof(*reader->cells));
        const char *fault = read_cell(reader, &reader->cells[reader->cell_count]);
        if (fault != NULL) {
            return fault;
        }
        reader->cell_count++;
        if (*reader->next != reader->delimiter) {
            reader->next = csv_next_line(reader->next);
            reader->next_line++;
            return NULL;
        }
    }
}

struct phrase span_phrase(struct span span) {
    enum {
        // Leaves room for the rest of a message.
        MOST_BYTES = 100
    };
    struct phrase phrase = {""};
    const bool is_long = span_length(span) > MOST_BYTES;
    phrase_append(&phrase, "%.*s%s", is_long ? MOST_BYTES : (int)span_length(span), span.begin,
                  is_long ? "..." : "");
    return phrase;
}

void csv_copy_cell(const struct csv_cell *cell, char *text) {
    for (const char *source = cell->value.begin; source < cell->value.end; source++) {
        *text++ = *source;
        source += cell->is_quoted && *source == '"';
    }
    *text = '\0';
}
