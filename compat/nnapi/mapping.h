// An ANeuralNetworksMemory: a mapped part of a file.
#ifndef NNAPI_MAPPING_H
#define NNAPI_MAPPING_H

#include "support.h"

// Finds a range of the memory, which must allow `access`: PROT_READ or PROT_WRITE.
int memory_locate(const ANeuralNetworksMemory *memory, size_t offset, size_t length, int access,
                  void **bytes);

// Makes `holder` an owner of `memory` in place of what it held. Either may be NULL.
void memory_hold(ANeuralNetworksMemory **holder, const ANeuralNetworksMemory *memory);

#endif
