// A writer that keeps what it is given, and can be told to stop.
#ifndef TARSIA_TESTS_WRITTEN_H
#define TARSIA_TESTS_WRITTEN_H

#include <stdbool.h>
#include <stddef.h>

struct written {
    unsigned char *bytes; // an exact allocation; released with free
    size_t size;
    size_t calls;
    size_t failing_call; // counted from 1; 0 for none
};

// A tarsia_write_function for a struct written. A call after the failing one fails the test.
bool written_append(void *context, const char *bytes, size_t size);

#endif
