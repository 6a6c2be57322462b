#include "common/progress.h"

#include <unistd.h>

#include "common/meters.h"
#include "common/text.h"

enum {
    // With a title and a remark, it fits 80 columns.
    BAR_WIDTH = 20,
    REDRAW_MS = 100,
};

struct progress progress_make(void) {
    return (struct progress){.is_terminal = isatty(STDERR_FILENO) == 1};
}

void progress_show(struct progress *progress, const char *title, double share, const char *remark) {
    if (!progress->is_terminal || now_ms() - progress->shown_ms < REDRAW_MS) {
        return;
    }
    progress->shown_ms = now_ms();
    struct phrase line = {""};
    phrase_append(&line, "%s [", title);
    for (int column = 0; column < BAR_WIDTH; column++) {
        phrase_append(&line, "%c", column < (int)(share * BAR_WIDTH) ? '#' : '.');
    }
    phrase_append(&line, "] %3.0f%%  %s", 100 * share, remark);
    show_status_line(line.text);
}
