// A plug-in that computes with the reference kernels, and exposes whatever the library gets wrong
// about a device: its memory is scrambled, and its work waits in a queue until it must be done.
#ifndef TARSIA_TESTS_MOCK_DEVICE_H
#define TARSIA_TESTS_MOCK_DEVICE_H

#include "tarsia/tarsia.h"

enum mock_call {
    MOCK_NOTHING,
    MOCK_OPEN,
    MOCK_PREPARE,
    MOCK_ALLOCATE,
    MOCK_UPLOAD,
    MOCK_DOWNLOAD,
    MOCK_RUN,
    MOCK_FINISH,
    MOCK_CALL_COUNT
};

struct mock_device {
    const char *name;
    bool shares_memory; // with the host
    bool is_channels_first;
    bool fuses;
    const char *only_operator; // or NULL for all
    // The time that each node and each transfer then takes at least.
    uint64_t node_nanoseconds;
    uint64_t transfer_nanoseconds;
    enum mock_call failing_call;
    tarsia_status failure;

    // What has happened.
    size_t calls[MOCK_CALL_COUNT];
    size_t fused_groups;
    int live_objects; // devices, arenas and prepared programs
    char setting[64]; // the last one, as "key=value"
};

// `mock` is its context.
tarsia_backend mock_backend(struct mock_device *mock);

void sleep_nanoseconds(uint64_t nanoseconds);

#endif
