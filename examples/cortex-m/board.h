// What the firmware needs from a board. Here the host's files stand in for a sensor and a radio.
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stddef.h>

void board_print(const char *text);
void board_print_number(const char *name, size_t number);

// Both are false unless every byte was moved.
bool board_read(const char *path, void *data, size_t bytes);
bool board_write(const char *path, const void *data, size_t bytes);

// The most of the stack that has been used so far.
size_t board_stack_bytes(void);

#endif
