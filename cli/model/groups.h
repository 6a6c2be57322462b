// Describes a program's fusion groups and storage classes.
#ifndef TARSIA_CLI_GROUPS_H
#define TARSIA_CLI_GROUPS_H

#include "common/json.h"
#include "tarsia/program.h"

void print_groups(const tarsia_program *program);

// How many tensors and bytes each class has.
void print_storage_classes(const tarsia_program *program);

// The members "steps", "groups" and "tensors".
void json_schedule_members(struct json *json, const tarsia_program *program);

#endif
