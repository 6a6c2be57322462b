// Keeps numbered results that are slow to make in a temporary file, and so out of memory. It may
// decline any of them, so its user must be able to make them again.
#ifndef TARSIA_CLI_SHELF_H
#define TARSIA_CLI_SHELF_H

#include <stdbool.h>
#include <stddef.h>

struct shelf;

// For the numbers below `count`.
struct shelf *shelf_make(size_t count);

// Accepts NULL.
void shelf_release(struct shelf *shelf);

void shelf_put(struct shelf *shelf, size_t number, const void *bytes, size_t size);

// False unless that many bytes were kept under the number.
bool shelf_get(const struct shelf *shelf, size_t number, void *bytes, size_t size);

#endif
