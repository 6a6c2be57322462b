// Puts off the signals that ask the command to end, so that it can remove its temporary files
// first.
#ifndef TARSIA_CLI_SIGNALS_H
#define TARSIA_CLI_SIGNALS_H

#include <stdbool.h>

// Leaves alone those that are ignored or already handled.
void hold_signals(void);

bool is_signal_held(void);

// If one came in between, it now ends the process.
void release_signals(void);

#endif
