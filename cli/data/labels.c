#include "data/labels.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/allocation.h"
#include "common/encoding.h"
#include "common/foreign.h"
#include "common/report.h"
#include "common/text.h"

enum {
    // Numbered lists leave gaps, but numbers far beyond the count are names, such as years.
    MOST_NUMBERS_PER_LINE = 4,
};

static char *trim(char *line) {
    line += skip_byte_order_mark(line) - line;
    line += strspn(line, " \t");
    // DOS ends a file with Control-Z.
    for (size_t end = strlen(line); end > 0 && strchr(" \t\x1a", line[end - 1]) != NULL; end--) {
        line[end - 1] = '\0';
    }
    return line;
}

// Blank lines keep their places, except at the end.
static void split_lines(struct labels *labels) {
    size_t most = 1;
    for (const char *character = labels->text; *character != '\0'; character++) {
        most += *character == '\n' || *character == '\r';
    }
    labels->names = allocate(most, sizeof(*labels->names));
    size_t count = 0;
    for (char *line = labels->text; *line != '\0';) {
        char *end = line + strcspn(line, "\r\n");
        // CR, LF, CR LF, and the CR CR LF of a file that was converted twice.
        const size_t returns = strspn(end, "\r");
        char *next = end[returns] == '\n' ? end + returns + 1 : end + (returns > 0);
        *end = '\0';
        labels->names[count] = trim(line);
        if (labels->names[count++][0] != '\0') {
            labels->count = count;
        }
        line = next;
    }
}

// Splits "17 cat", "17: cat" or "17,cat". NULL if the line is not of that form.
static const char *split_number(const char *line, size_t *number) {
    char *end = NULL;
    *number = strtoul(line, &end, 10);
    const size_t separator = strspn(end, " \t:,;");
    return isdigit((unsigned char)line[0]) && separator > 0 ? end + separator : NULL;
}

// The classes that a numbered list covers, or 0 if the list is not one: its numbers must start at 0
// and rise.
static size_t count_numbered_classes(const struct labels *labels) {
    size_t classes = 0;
    for (size_t line = 0; line < labels->count; line++) {
        size_t number = 0;
        if (labels->names[line][0] == '\0') {
            continue;
        }
        if (split_number(labels->names[line], &number) == NULL || number < classes ||
            (classes == 0 && number != 0) || number / MOST_NUMBERS_PER_LINE >= labels->count) {
            return 0;
        }
        classes = number + 1;
    }
    return classes;
}

static void apply_numbers(struct labels *labels, size_t classes) {
    const char **names = allocate(classes, sizeof(*names));
    for (size_t index = 0; index < classes; index++) {
        names[index] = "";
    }
    for (size_t line = 0; line < labels->count; line++) {
        size_t number = 0;
        const char *name = split_number(labels->names[line], &number);
        if (name != NULL) {
            names[number] = name;
        }
    }
    free(labels->names);
    labels->names = names;
    labels->count = classes;
}

const char *labels_parse(const struct contents *file, struct labels *labels) {
    *labels = (struct labels){.path = file->path, .text = convert_to_utf8(file)};
    if (labels->text == NULL) {
        return "binary data, or text in an unknown encoding";
    }
    const char *download = name_failed_download(file);
    if (download != NULL) {
        return download;
    }
    split_lines(labels);
    if (labels->count == 0) {
        return "an empty file";
    }
    const size_t classes = count_numbered_classes(labels);
    if (classes > 0) {
        apply_numbers(labels, classes);
    }
    return NULL;
}

bool labels_read(const char *path, struct labels *labels) {
    struct contents file;
    const bool is_read = read_file(path, &file);
    const char *problem = is_read ? labels_parse(&file, labels) : NULL;
    free(file.bytes);
    return is_read &&
           (problem == NULL || FAIL("%s: expected labels, one a line, found %s", path, problem));
}

void labels_release(struct labels *labels) {
    free(labels->names);
    free(labels->text);
    *labels = (struct labels){0};
}

bool is_background(const char *name) {
    static const char *const words[] = {"", "background", "bg", "dummy", "none", "unlabeled"};
    name += strspn(name, "_?");
    const size_t length = strcspn(name, "_");
    for (size_t index = 0; index < COUNT_OF(words); index++) {
        if (strlen(words[index]) == length && strncasecmp(name, words[index], length) == 0) {
            return true;
        }
    }
    return false;
}

bool labels_fit(const struct labels *labels, size_t classes, size_t *skipped) {
    *skipped = labels->count == classes + 1 && is_background(labels->names[0]) ? 1 : 0;
    return labels->count == classes + *skipped;
}

// A remark may follow the names, after a blank line.
static bool has_remark_after(const struct labels *labels, size_t classes) {
    size_t named = 0;
    while (named < labels->count && labels->names[named][0] != '\0') {
        named++;
    }
    return named == classes;
}

struct class_names labels_align(const struct labels *labels, size_t classes, const char *output) {
    size_t skipped = 0;
    if (labels == NULL) {
        return (struct class_names){0};
    }
    if (classes != 0 && !labels_fit(labels, classes, &skipped) &&
        !has_remark_after(labels, classes)) {
        note("%s has %zu label%s, but output '%s' has %zu classes, so they are shown by number",
             labels->path, labels->count, plural(labels->count), output, classes);
        return (struct class_names){0};
    }
    if (skipped > 0) {
        note("%s has %zu labels for %zu classes, so its first line ('%s') is skipped as background",
             labels->path, labels->count, classes, labels->names[0]);
    }
    return (struct class_names){labels->names + skipped, labels->count - skipped, 0};
}

const char *class_name(struct class_names names, size_t number) {
    const size_t place = number - names.first;
    return place < names.count && names.names[place][0] != '\0' ? names.names[place] : NULL;
}
