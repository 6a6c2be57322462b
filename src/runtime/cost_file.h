// The JSON file that keeps a table of costs. docs/backends.md gives its form.
#ifndef TARSIA_RUNTIME_COST_FILE_H
#define TARSIA_RUNTIME_COST_FILE_H

#include "schedule/costs.h"

// `table` is empty.
tarsia_status cost_file_read(const char *path, struct region *region, struct cost_table *table,
                             tarsia_error *error);

tarsia_status cost_file_write(const char *path, const struct cost_table *table,
                              struct region *temporary, tarsia_error *error);

#endif
