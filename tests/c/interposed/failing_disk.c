// Preloaded, it gives a process the fault that $DISK_FAULT names:
//
//   killed      passing the limit on a file's size ends the process, as it can ignore no signal
//   late        the disk reports that it is full only when a file is synchronised, as NFS does
//   terminated  SIGTERM arrives at that moment
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool has_fault(const char *name) {
    const char *chosen = getenv("DISK_FAULT");
    return chosen != NULL && strcmp(chosen, name) == 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those are reserved
sighandler_t signal(int number, sighandler_t handler) {
    const struct sigaction action = {.sa_handler = has_fault("killed") ? SIG_DFL : handler};
    struct sigaction former;
    return sigaction(number, &action, &former) == 0 ? former.sa_handler : SIG_ERR;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those are reserved
int fsync(int descriptor) {
    if (has_fault("late")) {
        errno = ENOSPC;
        return -1;
    }
    if (has_fault("terminated")) {
        raise(SIGTERM);
    }
    return fdatasync(descriptor);
}
