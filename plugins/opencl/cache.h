// Compiled programs on disk, a file for each.
//
// A file holds its whole key and a checksum, so only what this cache wrote for that very key is
// ever handed to a driver. It appears by a rename, so processes may share the folder.
#ifndef TARSIA_OPENCL_CACHE_H
#define TARSIA_OPENCL_CACHE_H

#include <stdint.h>

#include "generator/text.h"

struct binary {
    unsigned char *bytes; // from malloc
    size_t size;
};

enum cache_outcome {
    CACHE_FOUND,
    CACHE_MISSING,
    CACHE_DAMAGED,
};

// Appends the default folder; false if the environment names no home.
bool cache_default_folder(struct text *folder);

enum cache_outcome cache_load(const char *folder, const struct text *key, struct binary *binary);

// Makes the folder if need be. Returns 0, or an errno.
int cache_store(const char *folder, const struct text *key, struct binary binary);

#endif
