#include "common/signals.h"

#include <signal.h>

#include "common/report.h"

static volatile sig_atomic_t held_signal;

static void hold(int number) {
    held_signal = number;
}

// A mask would not do, as any other thread would take the signal. A second one acts at once, in
// case a write is stuck.
static void replace_handlers(void (*former)(int), void (*handler)(int)) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t index = 0; index < COUNT_OF(numbers); index++) {
        struct sigaction action;
        if (sigaction(numbers[index], NULL, &action) == 0 && action.sa_handler == former) {
            action = (struct sigaction){.sa_handler = handler, .sa_flags = (int)SA_RESETHAND};
            sigaction(numbers[index], &action, NULL);
        }
    }
}

void hold_signals(void) {
    replace_handlers(SIG_DFL, hold);
}

bool is_signal_held(void) {
    return held_signal != 0;
}

void release_signals(void) {
    replace_handlers(hold, SIG_DFL);
    if (is_signal_held()) {
        raise(held_signal);
    }
}
