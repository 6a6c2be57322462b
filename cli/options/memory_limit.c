#include "options/memory_limit.h"

#if defined(__linux__)

#include <stdio.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

// A container's limit, or 0 if it has none.
static uint64_t read_group_limit(void) {
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "r");
    if (file == NULL) {
        return 0;
    }
    char text[sizeof("18446744073709551615\n")];
    const uint64_t limit = fgets(text, sizeof(text), file) != NULL ? strtoull(text, NULL, 10) : 0;
    fclose(file);
    return limit;
}

// With its swap space; 0 if that is not known.
static size_t machine_bytes(void) {
    struct sysinfo machine;
    if (sysinfo(&machine) != 0) {
        return 0;
    }
    const uint64_t installed = (uint64_t)machine.totalram * machine.mem_unit;
    const uint64_t allowed = read_group_limit();
    const uint64_t bytes = (allowed != 0 && allowed < installed ? allowed : installed) +
                           (uint64_t)machine.totalswap * machine.mem_unit;
    return bytes < SIZE_MAX ? (size_t)bytes : 0;
}

#else

static size_t machine_bytes(void) {
    return 0;
}

#endif

tarsia_model_options model_options(const struct arguments *arguments) {
    const size_t given = arguments->memory_limit;
    return (tarsia_model_options){.memory_limit = given != 0 ? given : machine_bytes()};
}
