// A progress bar on stderr, if that is a terminal. clear_status_line takes it away.
#ifndef TARSIA_CLI_PROGRESS_H
#define TARSIA_CLI_PROGRESS_H

#include <stdbool.h>

struct progress {
    bool is_terminal;
    double shown_ms;
};

struct progress progress_make(void);

// Does nothing if it was shown only a moment ago.
void progress_show(struct progress *progress, const char *title, double share, const char *remark);

#endif
