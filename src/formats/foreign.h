// Names the kind of a file that was given in place of another, for a message's "found ...".
#ifndef TARSIA_FORMATS_FOREIGN_H
#define TARSIA_FORMATS_FOREIGN_H

#include <stddef.h>

// For what a failed download leaves: a Git LFS pointer or a web page. NULL for anything else. No
// real data starts so, so it also serves files that have no mark of their own.
const char *describe_failed_download(const unsigned char *bytes, size_t size);

// For any kind that we know, and else `otherwise`.
const char *describe_foreign(const unsigned char *bytes, size_t size, const char *otherwise);

#endif
