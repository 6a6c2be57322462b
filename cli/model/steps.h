// Describes a program's steps, for plans, profiles and traces.
#ifndef TARSIA_CLI_STEPS_H
#define TARSIA_CLI_STEPS_H

#include "common/json.h"
#include "common/text.h"
#include "tarsia/program.h"

struct step_view {
    const tarsia_step *step;
    const char *operator_name;   // the main node's
    const tarsia_tensor *output; // the last node's first
    tarsia_storage storage;
};

struct step_view view_step(const tarsia_program *program, size_t index);

// "conv_2d + add"
struct phrase operators_phrase(const tarsia_program *program, const tarsia_step *step);

void json_step_members(struct json *json, const tarsia_program *program, size_t index);

// Its number among the program's devices, or SIZE_MAX for a step of the host's.
size_t device_of_step(const tarsia_program *program, const tarsia_step *step);

uint64_t program_macs(const tarsia_program *program);

#endif
