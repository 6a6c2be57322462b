// Finds things by name.
#ifndef TARSIA_CLI_NAMES_H
#define TARSIA_CLI_NAMES_H

#include <stddef.h>
#include <stdint.h>

#define NO_NAME SIZE_MAX

// Names are numbered in the order they are added, and must outlive the table.
struct name_table {
    const char **names;
    size_t count;
    size_t *slots; // a name's number plus one, or 0
    size_t slot_count;
};

struct name_table name_table_make(size_t most_names);
void name_table_release(struct name_table *table);

// Gives NO_NAME, or adds nothing and gives the number of an equal name.
size_t name_table_add(struct name_table *table, const char *name);

// Gives NO_NAME if it is not there.
size_t name_table_find(const struct name_table *table, const char *name);

#endif
