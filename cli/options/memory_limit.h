// The memory that a command lets a model take.
#ifndef TARSIA_CLI_MEMORY_LIMIT_H
#define TARSIA_CLI_MEMORY_LIMIT_H

#include "options/arguments.h"

// Without --memory-limit the limit is all that the process could get, so that a model which needs
// more is refused with a message. The system would promise the memory, and later kill the process.
tarsia_model_options model_options(const struct arguments *arguments);

#endif
