// What onert calls Tarsia's operators, in the settings OP_BACKEND_<operator>.
#ifndef TARSIA_NNFW_OPERATOR_NAMES_H
#define TARSIA_NNFW_OPERATOR_NAMES_H

#include <stdbool.h>
#include <stddef.h>

// Whether `theirs`, of `length` bytes, names our operator or a family that has it.
bool operator_is_called(const char *ours, const char *theirs, size_t length);

#endif
