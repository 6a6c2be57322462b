// Names the kind of a file that was given in place of another, for a message's "found ...".
#ifndef TARSIA_CLI_FOREIGN_H
#define TARSIA_CLI_FOREIGN_H

#include "common/files.h"

// For what a failed download leaves: a Git LFS pointer or a web page. NULL for anything else. No
// real data starts so, so it also serves files that have no mark of their own.
const char *name_failed_download(const struct contents *file);

// For any file. Its start is enough.
const char *name_foreign(const struct contents *file);

#endif
