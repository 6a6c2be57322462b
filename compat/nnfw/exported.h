// The interface, marked as what the library exports.
#ifndef TARSIA_NNFW_EXPORTED_H
#define TARSIA_NNFW_EXPORTED_H

#pragma GCC visibility push(default)
#include "nnfw/nnfw.h"
#include "nnfw/nnfw_experimental.h"
#include "nnfw/nnfw_internal.h"
#pragma GCC visibility pop

#endif
