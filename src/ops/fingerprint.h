// The hash that lsh_projection is defined by.
#ifndef TARSIA_OPS_FINGERPRINT_H
#define TARSIA_OPS_FINGERPRINT_H

#include <stddef.h>
#include <stdint.h>

// The value of FarmHash's Fingerprint64, with which models that hash their inputs were trained.
// `count` is at least 4.
uint64_t fingerprint(const uint8_t *bytes, size_t count);

#endif
