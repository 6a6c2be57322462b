// Finds what a mistyped word was meant to be.
#ifndef TARSIA_CLI_SUGGESTION_H
#define TARSIA_CLI_SUGGESTION_H

#include <stddef.h>

struct suggestion {
    const char *typed;
    size_t length;       // of the word at the start of `typed`
    const char *nearest; // NULL until a candidate is near enough
    size_t distance;
};

// Keeps the candidate if it is the nearest so far: it starts with the word, or is a few slips away.
void suggestion_consider(struct suggestion *suggestion, const char *candidate);

#endif
