#include "common/suggestion.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum {
    // Longer than any command or option.
    LONGEST_WORD = 40,
    // One slip is forgiven for each so many letters.
    LETTERS_PER_SLIP = 3,
};

static size_t smaller(size_t one, size_t other) {
    return one < other ? one : other;
}

// The fewest letters to add, drop, change or swap with a neighbour.
static size_t count_slips(const char *typed, size_t rows, const char *word, size_t columns) {
    size_t slips[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t row = 0; row <= rows; row++) {
        for (size_t column = 0; column <= columns; column++) {
            size_t *cell = &slips[row][column];
            if (row == 0 || column == 0) {
                *cell = row + column;
                continue;
            }
            const bool differs = tolower((unsigned char)typed[row - 1]) != word[column - 1];
            *cell = smaller(slips[row - 1][column - 1] + differs,
                            smaller(slips[row - 1][column], slips[row][column - 1]) + 1);
            if (row > 1 && column > 1 && typed[row - 1] == word[column - 2] &&
                typed[row - 2] == word[column - 1]) {
                *cell = smaller(*cell, slips[row - 2][column - 2] + 1);
            }
        }
    }
    return slips[rows][columns];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate) {
    const size_t length = suggestion->length;
    const size_t size = strlen(candidate);
    if (length < 2 || length > LONGEST_WORD || size > LONGEST_WORD) {
        return;
    }
    const size_t distance = count_slips(suggestion->typed, length, candidate, size);
    const bool is_near = distance <= (length + 1) / LETTERS_PER_SLIP ||
                         strncmp(suggestion->typed, candidate, smaller(length, size)) == 0;
    if (is_near && (suggestion->nearest == NULL || distance < suggestion->distance)) {
        suggestion->nearest = candidate;
        suggestion->distance = distance;
    }
}
