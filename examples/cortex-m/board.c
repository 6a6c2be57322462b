// Start-up code for a Cortex-M, and input and output by semihosting, which a debugger or QEMU
// serves.
#include "board.h"

#include <stdint.h>
#include <string.h>

int main(void);
void board_start(void);

// From the linker script.
extern char stack_start[], stack_end[], data_in_flash[], data_start[], data_end[];
extern char bss_start[], bss_end[];

enum request {
    OPEN = 1,
    CLOSE = 2,
    PRINT = 4,
    WRITE = 5,
    READ = 6,
    EXIT = 0x20
};
enum {
    MODE_READ = 1,
    MODE_WRITE = 5,
    APPLICATION_EXIT = 0x20026,
    STACK_PAINT = 0x5A
};

static intptr_t ask_host(enum request request, const void *arguments) {
    register intptr_t result __asm__("r0") = request;
    register const void *block __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
    return result;
}

void board_print(const char *text) {
    ask_host(PRINT, text);
}

void board_print_number(const char *name, size_t number) {
    char text[] = "4294967295\n";
    char *start = strchr(text, '\n');
    do {
        *--start = (char)('0' + number % 10);
        number /= 10;
    } while (number != 0);
    board_print(name);
    board_print(": ");
    board_print(start);
}

static bool transfer(enum request request, const char *path, const void *data, size_t bytes) {
    const uintptr_t mode = request == READ ? MODE_READ : MODE_WRITE;
    const intptr_t file = ask_host(OPEN, (uintptr_t[]){(uintptr_t)path, mode, strlen(path)});
    if (file == -1) {
        return false;
    }
    const intptr_t left = ask_host(request, (uintptr_t[]){(uintptr_t)file, (uintptr_t)data, bytes});
    return ask_host(CLOSE, &file) == 0 && left == 0;
}

bool board_read(const char *path, void *data, size_t bytes) {
    return transfer(READ, path, data, bytes);
}

bool board_write(const char *path, const void *data, size_t bytes) {
    return transfer(WRITE, path, data, bytes);
}

size_t board_stack_bytes(void) {
    const char *lowest = stack_start;
    while (*lowest == STACK_PAINT) {
        lowest++;
    }
    return (size_t)(stack_end - lowest);
}

static void stop(int status) {
    ask_host(EXIT, (uintptr_t[]){APPLICATION_EXIT, (uintptr_t)status});
}

static void report_fault(void) {
    board_print("the processor faulted\n");
    stop(2);
}

void board_start(void) {
#if defined(__ARM_FP)
    *(volatile uint32_t *)0xE000ED88 |= 0xFU << 20; // CPACR: turns the floating-point unit on
    __asm__ volatile("dsb; isb" ::: "memory");
#endif
    memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    const size_t in_use = 256; // by this function and memset, at most
    memset(stack_start, STACK_PAINT, (size_t)(stack_end - stack_start) - in_use);
    stop(main());
}

__attribute__((used, section(".vectors"))) static const struct {
    void *stack;
    void (*handlers[3])(void); // reset, NMI and hard fault
} vectors = {stack_end, {board_start, report_fault, report_fault}};
