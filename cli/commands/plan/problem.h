// A planning problem in a file, in either of the forms of docs/plan-files.md.
#ifndef TARSIA_CLI_PROBLEM_H
#define TARSIA_CLI_PROBLEM_H

#include "options/arguments.h"
#include "tarsia/plan.h"

struct problem_file {
    const char *path;
    char *text; // in UTF-8
    tarsia_plan_problem problem;
    // What `problem` points into.
    struct pool_block *pool;
    // Writes the file again with the offsets. Write errors stay on the stream.
    void (*write)(FILE *stream, const struct problem_file *file, const tarsia_plan *plan);
};

// Whether the file is text, and has no model's name. It is not read if it is a pipe, which is taken
// to be.
bool is_problem_file(const char *path);

// Close the file even if this fails.
bool problem_open(const struct arguments *arguments, struct problem_file *file);
void problem_close(struct problem_file *file);

// Zeroed memory that lasts until the file is closed.
void *problem_allocate(struct problem_file *file, size_t count, size_t element_bytes);

// The readers of the two forms, which fill in `problem` and `write`.
bool read_csv_problem(const struct problem_options *options, struct problem_file *file);
bool read_json_problem(const struct problem_options *options, struct problem_file *file);

#endif
