#include "common/meters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "common/text.h"

double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

// Linux's getrusage also counts what the parent held when it started us, so it is the second
// choice.
size_t peak_resident_bytes(void) {
    static const char key[] = "VmHWM:";
    size_t kibibytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    if (status != NULL) {
        struct phrase line;
        while (kibibytes == 0 && fgets(line.text, sizeof(line.text), status) != NULL) {
            if (strncmp(line.text, key, strlen(key)) == 0) {
                kibibytes = strtoul(line.text + strlen(key), NULL, 10);
            }
        }
        fclose(status);
    }
    struct rusage usage;
    if (kibibytes == 0 && getrusage(RUSAGE_SELF, &usage) == 0) {
        kibibytes = (size_t)usage.ru_maxrss;
    }
    return kibibytes * 1024;
}

double gmacs_per_second(uint64_t macs, double milliseconds) {
    return milliseconds > 0 ? (double)macs / milliseconds / 1e6 : 0;
}

static int compare_values(const void *first, const void *second) {
    const double one = *(const double *)first;
    const double other = *(const double *)second;
    return (one > other) - (one < other);
}

double percentile(double *values, size_t count, double fraction) {
    qsort(values, count, sizeof(*values), compare_values);
    const double position = fraction * (double)(count - 1);
    const size_t below = (size_t)position;
    const size_t above = below + 1 < count ? below + 1 : below;
    return values[below] + (position - (double)below) * (values[above] - values[below]);
}
