// Stands in for cost_file.c in a build without cJSON.
#include "base/error.h"
#include "runtime/cost_file.h"

static tarsia_status refuse(const char *path, tarsia_error *error) {
    return FAIL(error, TARSIA_UNSUPPORTED,
                "%.200s: to use a file of costs, build with TARSIA_PACKAGES=ON, cJSON and libzip",
                path);
}

tarsia_status cost_file_read(const char *path, struct region *region, struct cost_table *table,
                             tarsia_error *error) {
    (void)region;
    (void)table;
    return refuse(path, error);
}

tarsia_status cost_file_write(const char *path, const struct cost_table *table,
                              struct region *temporary, tarsia_error *error) {
    (void)table;
    (void)temporary;
    return refuse(path, error);
}
