// The zip archive that a model with metadata has after its own bytes. An ONNX model has such files
// as entries of its metadata.
#ifndef TARSIA_CLI_ARCHIVE_H
#define TARSIA_CLI_ARCHIVE_H

#include "common/files.h"
#include "tarsia/model.h"

// Reads a file of the archive. The model runs without it, so a failure is a note and not an error.
// Free the bytes in either case.
bool archive_read(const tarsia_model *model, const char *name, struct contents *contents);

#endif
