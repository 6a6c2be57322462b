// Reads MiniMalloc's CSV, and writes it back with offsets.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "commands/plan/problem.h"
#include "commands/plan/problem_columns.h"
#include "common/allocation.h"
#include "common/names.h"

struct table {
    struct problem_file *file;
    struct csv_reader reader;
    struct columns columns;
    bool ignores_offsets;
    uint64_t end_shift; // 1 if upper times are inclusive
};

#define FAIL_ROW(table, format, ...)                                                               \
    FAIL("%s: line %zu: " format, (table)->file->path, (table)->reader.line, __VA_ARGS__)

// The number of cells up to the last that is not empty.
static size_t count_filled(const struct csv_reader *reader) {
    size_t count = reader->cell_count;
    while (count > 0 && span_length(reader->cells[count - 1].value) == 0) {
        count--;
    }
    return count;
}

// Empty if the file has no such column.
static struct span value_of(const struct table *table, enum column column) {
    const size_t place = table->columns.places[column];
    return place == NO_COLUMN ? (struct span){table->reader.next, table->reader.next}
                              : table->reader.cells[place].value;
}

// An optional column's cell may be empty, and is then 0.
static bool read_number(const struct table *table, enum column column, uint64_t *value) {
    const struct span text = value_of(table, column);
    const char *name = table->columns.names[column];
    if (span_length(text) == 0) {
        return column >= REQUIRED_COLUMNS ||
               FAIL_ROW(table, "expected a number in column '%s', found an empty cell", name);
    }
    const char *fault = csv_parse_number(text, table->reader.delimiter, value);
    return fault == NULL || FAIL_ROW(table, "cannot read '%s' in column '%s': %s",
                                     span_phrase(text).text, name, fault);
}

// Reads "3-5" or "0:64".
static bool parse_range(struct span text, char mark, uint64_t *first, uint64_t *second) {
    const char *middle = memchr(text.begin, mark, span_length(text));
    return middle != NULL &&
           csv_parse_number((struct span){text.begin, middle}, 0, first) == NULL &&
           csv_parse_number((struct span){middle + 1, text.end}, 0, second) == NULL;
}

static bool read_gap(const struct table *table, struct span text, const tarsia_plan_buffer *buffer,
                     tarsia_plan_gap *gap) {
    const char *window = memchr(text.begin, '@', span_length(text));
    const struct span times = {text.begin, window == NULL ? text.end : window};
    if (!parse_range(times, '-', &gap->begin, &gap->end) ||
        (window != NULL && !parse_range((struct span){window + 1, text.end}, ':', &gap->held_begin,
                                        &gap->held_end))) {
        return FAIL_ROW(table, "expected a gap such as 3-5 or 3-5@0:64, found '%s'",
                        span_phrase(text).text);
    }
    gap->end += table->end_shift;
    if (gap->begin < buffer->begin || gap->end < gap->begin || gap->end > buffer->end) {
        return FAIL_ROW(table, "expected a gap within the buffer's lifetime, found '%s'",
                        span_phrase(text).text);
    }
    return (gap->held_begin <= gap->held_end && gap->held_end <= buffer->bytes) ||
           FAIL_ROW(table, "expected a window within the buffer's %" PRIu64 " bytes, found '%s'",
                    buffer->bytes, span_phrase(text).text);
}

static int compare_gaps(const void *first, const void *second) {
    const tarsia_plan_gap *one = first;
    const tarsia_plan_gap *other = second;
    if (one->begin != other->begin) {
        return one->begin < other->begin ? -1 : 1;
    }
    return (one->end > other->end) - (one->end < other->end);
}

static bool read_gaps(const struct table *table, tarsia_plan_buffer *buffer) {
    const struct span text = value_of(table, COLUMN_GAPS);
    if (span_length(text) == 0) {
        return true;
    }
    size_t most = 1;
    for (const char *character = text.begin; character < text.end; character++) {
        most += *character == ' ';
    }
    tarsia_plan_gap *gaps = problem_allocate(table->file, most, sizeof(*gaps));
    for (const char *next = text.begin; next < text.end;) {
        const char *space = memchr(next, ' ', (size_t)(text.end - next));
        const struct span word = {next, space == NULL ? text.end : space};
        if (span_length(word) != 0 && !read_gap(table, word, buffer, &gaps[buffer->gap_count++])) {
            return false;
        }
        next = word.end + (space != NULL);
    }
    qsort(gaps, buffer->gap_count, sizeof(*gaps), compare_gaps);
    for (size_t index = 1; index < buffer->gap_count; index++) {
        if (gaps[index].begin < gaps[index - 1].end) {
            return FAIL_ROW(table, "expected gaps that do not overlap, found '%s'",
                            span_phrase(text).text);
        }
    }
    buffer->gaps = gaps;
    return true;
}

static bool read_name(const struct table *table, tarsia_plan_buffer *buffer) {
    const struct csv_cell *cell = &table->reader.cells[table->columns.places[COLUMN_ID]];
    if (span_length(cell->value) == 0) {
        return FAIL_ROW(table, "expected a name in column '%s', found an empty cell",
                        table->columns.names[COLUMN_ID]);
    }
    char *name = problem_allocate(table->file, span_length(cell->value) + 1, 1);
    csv_copy_cell(cell, name);
    buffer->name = name;
    return true;
}

static bool read_buffer(const struct table *table, tarsia_plan_buffer *buffer) {
    const size_t filled = count_filled(&table->reader);
    const size_t expected = table->columns.count;
    if (table->reader.cell_count < expected || filled > expected) {
        return FAIL_ROW(table, "expected %zu cells as in the header, found %zu", expected,
                        filled > expected ? filled : table->reader.cell_count);
    }
    buffer->is_pinned = !table->ignores_offsets && span_length(value_of(table, COLUMN_OFFSET)) != 0;
    if (!read_name(table, buffer) || !read_number(table, COLUMN_LOWER, &buffer->begin) ||
        !read_number(table, COLUMN_UPPER, &buffer->end) ||
        !read_number(table, COLUMN_SIZE, &buffer->bytes) ||
        !read_number(table, COLUMN_ALIGNMENT, &buffer->alignment) ||
        (buffer->is_pinned && !read_number(table, COLUMN_OFFSET, &buffer->pinned_offset))) {
        return false;
    }
    if (buffer->end + table->end_shift < buffer->begin) {
        return FAIL_ROW(table, "expected '%s' no less than '%s' (%" PRIu64 "), found %" PRIu64,
                        table->columns.names[COLUMN_UPPER], table->columns.names[COLUMN_LOWER],
                        buffer->begin, buffer->end);
    }
    buffer->end += table->end_shift;
    return read_gaps(table, buffer);
}

// Reads the rows once without keeping them, so that the large arrays never have to grow.
static bool count_rows(struct table *table, size_t *count) {
    const char *first = table->reader.next;
    const size_t first_line = table->reader.next_line;
    while (*table->reader.next != '\0') {
        const char *fault = csv_read_row(&table->reader);
        if (fault != NULL) {
            return FAIL_ROW(table, "%s", fault);
        }
        *count += count_filled(&table->reader) != 0;
    }
    table->reader.next = first;
    table->reader.next_line = first_line;
    return true;
}

// For rows that count_rows has seen.
static void next_filled_row(struct csv_reader *reader) {
    do {
        csv_read_row(reader);
    } while (count_filled(reader) == 0);
}

// A spreadsheet's row of totals would be one more buffer, as large as all the others.
static bool ends_in_totals(const tarsia_plan_buffer *buffers, size_t count) {
    static const char *const words[] = {"total", "grand total", "sum"};
    uint64_t sum = 0;
    for (size_t index = 0; index + 1 < count; index++) {
        sum += buffers[index].bytes;
    }
    for (size_t index = 0; index < COUNT_OF(words) && count > 2; index++) {
        if (strcasecmp(buffers[count - 1].name, words[index]) == 0) {
            return buffers[count - 1].bytes == sum;
        }
    }
    return false;
}

static bool read_buffers(struct table *table, size_t count) {
    tarsia_plan_buffer *buffers = problem_allocate(table->file, count, sizeof(*buffers));
    size_t *lines = allocate(count, sizeof(*lines));
    bool done = true;
    for (size_t index = 0; done && index < count; index++) {
        next_filled_row(&table->reader);
        lines[index] = table->reader.line;
        done = read_buffer(table, &buffers[index]);
    }
    if (done && ends_in_totals(buffers, count)) {
        done =
            FAIL_ROW(table, "expected a buffer, found a row of totals, '%s'; remove or rename it",
                     buffers[count - 1].name);
    }
    struct name_table names = name_table_make(count);
    for (size_t index = 0; done && index < count; index++) {
        const size_t earlier = name_table_add(&names, buffers[index].name);
        done = earlier == NO_NAME ||
               FAIL("%s: line %zu: expected a new id, found '%s', as on line %zu",
                    table->file->path, lines[index], buffers[index].name, lines[earlier]);
    }
    name_table_release(&names);
    free(lines);
    table->file->problem = (tarsia_plan_problem){.buffers = buffers, .buffer_count = count};
    return done;
}

static void note_assumptions(const struct table *table) {
    const tarsia_plan_problem *problem = &table->file->problem;
    if (table->columns.unknown.text[0] != '\0') {
        note("columns that play no part in the plan: %s", table->columns.unknown.text);
    }
    size_t never_live = 0;
    for (size_t index = 0; index < problem->buffer_count; index++) {
        never_live += problem->buffers[index].begin == problem->buffers[index].end;
    }
    if (never_live != 0 && table->end_shift == 0) {
        note("'upper' equals 'lower' for %zu buffer%s, which so need no memory; if 'upper' is "
             "inclusive, pass --inclusive",
             never_live, plural(never_live));
    }
}

// Copies the text, with one cell of each row replaced or added.
static void write_csv(FILE *stream, const struct problem_file *file, const tarsia_plan *plan) {
    struct csv_reader reader = {0};
    struct columns columns;
    find_columns(file->text, &reader, &columns);
    const bool adds = columns.places[COLUMN_OFFSET] == NO_COLUMN;
    const size_t place = adds ? columns.count - 1 : columns.places[COLUMN_OFFSET];
    struct span kept = {file->text, reader.cells[place].whole.end};
    fwrite(kept.begin, 1, span_length(kept), stream);
    if (adds) {
        fprintf(stream, "%coffset", reader.delimiter);
    }
    const char *copied = kept.end;
    for (size_t index = 0; index < file->problem.buffer_count; index++) {
        next_filled_row(&reader);
        const struct span cell = reader.cells[place].whole;
        kept = (struct span){copied, adds ? cell.end : cell.begin};
        fwrite(kept.begin, 1, span_length(kept), stream);
        if (adds) {
            fputc(reader.delimiter, stream);
        }
        fprintf(stream, "%" PRIu64, plan->placements[index].offset);
        copied = cell.end;
    }
    fputs(copied, stream);
    free(reader.cells);
}

bool read_csv_problem(const struct problem_options *options, struct problem_file *file) {
    struct table table = {.file = file, .ignores_offsets = options->ignores_offsets};
    find_columns(file->text, &table.reader, &table.columns);
    table.end_shift = table.columns.is_inclusive || options->is_inclusive;
    size_t count = 0;
    const bool done = check_columns(file->path, &table.reader, &table.columns) &&
                      count_rows(&table, &count) && read_buffers(&table, count);
    if (done) {
        note_assumptions(&table);
    }
    free(table.reader.cells);
    file->write = write_csv;
    return done;
}
