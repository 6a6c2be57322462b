// A memory plan as people see it, whether it comes from a model or from a problem file.
#ifndef TARSIA_CLI_PICTURE_H
#define TARSIA_CLI_PICTURE_H

#include "common/json.h"
#include "tarsia/plan.h"
#include "tarsia/program.h"

struct picture_buffer {
    const char *name;
    const char *storage;
    const tarsia_tensor *tensor; // NULL unless it holds a model's tensor
    uint64_t offset;
    uint64_t bytes;
    uint64_t begin;
    uint64_t end; // exclusive
    const tarsia_plan_gap *gaps;
    size_t gap_count;
    bool is_at_peak;
};

// It points into what it was made from. Release `buffers` with free.
struct picture {
    const char *path;
    const tarsia_program *program; // NULL for a problem
    uint64_t arena_bytes;
    uint64_t lower_bound_bytes;
    bool optimal;
    uint64_t peak_time;
    struct picture_buffer *buffers;
    size_t buffer_count;
};

struct picture picture_of_program(const char *path, const tarsia_program *program);
struct picture picture_of_plan(const char *path, const tarsia_plan_problem *problem,
                               const tarsia_plan *plan);

// Prints the largest buffers of the peak.
void print_peak(const struct picture *picture);

// Writes one self-contained HTML page. Write errors stay on the stream.
void write_page(FILE *stream, const struct picture *picture);

// The word for a kind in the JSON form, or NULL after the last.
const char *plan_kind_name(size_t kind);

#endif
