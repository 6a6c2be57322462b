// `tarsia run` on a folder of images.
#ifndef TARSIA_CLI_ALBUM_H
#define TARSIA_CLI_ALBUM_H

#include "model/runner.h"

// For a runner that is not compiled yet. `paths` has each input's, and number `index` is the
// folder. It fails if any image does, after reporting the others.
bool run_album(struct runner *runner, const char *const *paths, size_t index);

#endif
