// Allocation that cannot fail.
#ifndef TARSIA_CLI_ALLOCATION_H
#define TARSIA_CLI_ALLOCATION_H

#include <stddef.h>

// Zeroed, and never NULL: the command exits if memory runs out.
void *allocate(size_t count, size_t element_bytes);

// As realloc, and never NULL.
void *reallocate(void *pointer, size_t count, size_t element_bytes);

// As strdup, and never NULL.
char *copy_text(const char *text);

// Grows an array of `count` elements, if need be, to take one more.
void *make_room(void *array, size_t count, size_t *capacity, size_t element_bytes);

#endif
