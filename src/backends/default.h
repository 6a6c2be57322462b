// The backend that runs a model unless the options name another.
#ifndef TARSIA_BACKENDS_DEFAULT_H
#define TARSIA_BACKENDS_DEFAULT_H

#include "backends/backend.h"

// The CPU backend, or in a build without it the reference backend.
extern const struct backend *const default_backend;

#endif
