#include "support/check.h"

#include <stdlib.h>
#include <string.h>

void check_status(tarsia_status found, const tarsia_error *error, tarsia_status expected,
                  const char *text, const char *file, int line) {
    if (found == expected && error->status == expected && strstr(error->message, text) != NULL) {
        return;
    }
    print_error("expected %s \"%s\", found %s \"%s\"\n", tarsia_status_name(expected), text,
                tarsia_status_name(found), error->message);
    _fail(file, line);
}

void skip_without(const char *path) {
    print_message("there is nothing at %s\n", path);
    assert_null(getenv("CI"));
    skip();
}

void *checked_allocate(size_t bytes) {
    void *pointer = calloc(1, bytes == 0 ? 1 : bytes);
    if (pointer == NULL) {
        abort();
    }
    return pointer;
}
