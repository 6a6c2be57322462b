// A file of packed weights, which later sessions map in place of packing. It is only a cache: it is
// in the host's byte order, and any doubt about it makes it stale.
#ifndef TARSIA_RUNTIME_WEIGHT_FILE_H
#define TARSIA_RUNTIME_WEIGHT_FILE_H

#include "base/thread_pool.h"
#include "runtime/program.h"

// Leaves `file` empty if there is none, or if it is stale. Fails for a file of another kind, which
// must not be replaced.
tarsia_status weight_file_open(const char *path, const tarsia_model *model,
                               struct thread_pool *threads, struct mapped_file *file,
                               tarsia_error *error);

// NULL if the file, which may be empty, does not have the link's weights.
// The search starts at `*next_record`, at first 0, since links come in the order of the records.
const void *weight_file_find(const struct mapped_file *file, const tarsia_graph *graph,
                             const struct link *link, size_t *next_record);

// Replaces the file by one with the weights of a program that has them.
tarsia_status weight_file_write(const char *path, const tarsia_program *program,
                                tarsia_error *error);

#endif
