// tarsia operators
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "common/allocation.h"
#include "common/json.h"
#include "common/report.h"
#include "tarsia/catalog.h"

static size_t count_operators(void) {
    size_t count = 0;
    tarsia_operator_info info;
    while (tarsia_operator_describe(count, &info)) {
        count++;
    }
    return count;
}

// ---- Markdown ----

// A bar would end the cell.
static void print_cell(FILE *stream, const char *text) {
    for (; *text != '\0'; text++) {
        fprintf(stream, "%s%c", *text == '|' ? "\\" : "", *text);
    }
}

static void print_attribute(FILE *stream, const tarsia_attribute_info *attribute) {
    const tarsia_attribute *initial = &attribute->initial;
    fprintf(stream, "`%s`", initial->name);
    if (initial->kind == TARSIA_ATTRIBUTE_CHOICE) {
        fprintf(stream, " (%s", initial->choice);
        for (const char *const *choice = attribute->choices; *choice != NULL; choice++) {
            if (strcmp(*choice, initial->choice) != 0) {
                fprintf(stream, ", %s", *choice);
            }
        }
        fputs(")", stream);
    } else if (initial->kind == TARSIA_ATTRIBUTE_LIST || initial->kind == TARSIA_ATTRIBUTE_BYTES) {
        fputs(initial->kind == TARSIA_ATTRIBUTE_LIST ? " (a list)" : " (bytes)", stream);
    } else if (initial->integer != 0) {
        fprintf(stream, " = %d", (int)initial->integer);
    } else if (initial->real != 0) {
        fprintf(stream, " = %g", initial->real);
    }
}

struct row {
    const char *name;
    char *cells; // all but the name
    bool is_printed;
};

static bool make_row(size_t index, struct row *row) {
    tarsia_operator_info info;
    tarsia_operator_describe(index, &info);
    row->name = info.name;
    size_t length = 0;
    FILE *stream = open_memstream(&row->cells, &length);
    if (stream == NULL) {
        return FAIL("out of memory");
    }
    print_cell(stream, info.inputs);
    fputs(" |", stream);
    tarsia_attribute_info attribute;
    for (size_t place = 0; tarsia_operator_describe_attribute(info.name, place, &attribute);
         place++) {
        fputs(place == 0 ? " " : ", ", stream);
        print_attribute(stream, &attribute);
    }
    fputs(" | ", stream);
    print_cell(stream, info.types);
    return fclose(stream) == 0 || FAIL("out of memory");
}

// Prints the first row, with the names of all that differ from it only in name.
static void print_group(struct row *rows, size_t count) {
    for (size_t index = 0; index < count; index++) {
        if (strcmp(rows[index].cells, rows[0].cells) == 0) {
            printf("%s `%s`", index == 0 ? "|" : ",", rows[index].name);
            rows[index].is_printed = true;
        }
    }
    printf(" | %s |\n", rows[0].cells);
}

static bool print_table(void) {
    const size_t count = count_operators();
    struct row *rows = allocate(count, sizeof(*rows));
    bool done = true;
    for (size_t index = 0; done && index < count; index++) {
        done = make_row(index, &rows[index]);
    }
    if (done) {
        puts("| Operator | Inputs | Attributes | Types |\n|---|---|---|---|");
    }
    for (size_t index = 0; index < count; index++) {
        if (done && !rows[index].is_printed) {
            print_group(rows + index, count - index);
        }
        free(rows[index].cells);
    }
    free(rows);
    return done;
}

// ---- JSON ----

static void write_attribute(struct json *json, const tarsia_attribute_info *attribute) {
    static const char *const kinds[] = {
        [TARSIA_ATTRIBUTE_INTEGER] = "integer", [TARSIA_ATTRIBUTE_REAL] = "real",
        [TARSIA_ATTRIBUTE_CHOICE] = "choice",   [TARSIA_ATTRIBUTE_LIST] = "list",
        [TARSIA_ATTRIBUTE_BYTES] = "bytes",
    };
    const tarsia_attribute *initial = &attribute->initial;
    json_begin_object(json, NULL);
    json_string(json, "name", initial->name);
    json_string(json, "kind", kinds[initial->kind]);
    if (initial->kind == TARSIA_ATTRIBUTE_INTEGER) {
        json_integer(json, "default", initial->integer);
        json_integer(json, "lowest", attribute->lowest);
        json_integer(json, "highest", attribute->highest);
    } else if (initial->kind == TARSIA_ATTRIBUTE_REAL) {
        json_real(json, "default", initial->real);
    } else if (initial->kind == TARSIA_ATTRIBUTE_CHOICE) {
        json_string(json, "default", initial->choice);
        json_begin_array(json, "choices");
        for (const char *const *choice = attribute->choices; *choice != NULL; choice++) {
            json_string(json, NULL, *choice);
        }
        json_end_array(json);
    }
    json_end_object(json);
}

static void write_limit(struct json *json, const char *key, size_t count) {
    json_index(json, key, count == TARSIA_ANY_COUNT ? -1 : (int64_t)count);
}

static void write_operator(struct json *json, const tarsia_operator_info *info) {
    json_begin_object(json, NULL);
    json_string(json, "name", info->name);
    json_string(json, "inputs", info->inputs);
    json_string(json, "types", info->types);
    json_count(json, "min_inputs", info->min_inputs);
    write_limit(json, "max_inputs", info->max_inputs);
    write_limit(json, "outputs", info->output_count);
    json_begin_array(json, "attributes");
    tarsia_attribute_info attribute;
    for (size_t index = 0; tarsia_operator_describe_attribute(info->name, index, &attribute);
         index++) {
        write_attribute(json, &attribute);
    }
    json_end_array(json);
    json_end_object(json);
}

bool command_operators(const struct arguments *arguments) {
    if (!arguments->json) {
        return print_table();
    }
    struct json json = {.stream = stdout};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "operators");
    tarsia_operator_info info;
    for (size_t index = 0; tarsia_operator_describe(index, &info); index++) {
        write_operator(&json, &info);
    }
    json_end_array(&json);
    json_end_object(&json);
    return true;
}
