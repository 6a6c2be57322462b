// Describes a program as a whole: where it runs, and the memory that it takes.
#ifndef TARSIA_CLI_OVERVIEW_H
#define TARSIA_CLI_OVERVIEW_H

#include "common/json.h"
#include "common/text.h"
#include "tarsia/program.h"

// "2 threads, avx2"
struct phrase target_phrase(const tarsia_program *program);

// A line for each plug-in, with its name in a column of that width.
void print_devices(const tarsia_program *program, int width);

// The members "threads" and "isa", and one for each figure of tarsia_memory.
void json_program_members(struct json *json, const tarsia_program *program);

// The same with other figures, such as a trainer's.
void json_memory_members(struct json *json, const tarsia_program *program,
                         const tarsia_memory *memory);

#endif
