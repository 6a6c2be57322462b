// The OpenCL backend with no driver. It generates each kernel and packs its constants, and a run
// only touches the operands. So fuzzers reach placement, transfers and the generator at full speed.
#ifndef TARSIA_FUZZ_DRY_DEVICE_H
#define TARSIA_FUZZ_DRY_DEVICE_H

#include "tarsia/backend.h"

struct dry_traits {
    bool stores_halves;
    bool is_channels_first; // no OpenCL device is, but other plug-ins may be
    int32_t group_size;
};

// Its name is "dry", and `traits` is its context.
TARSIA_API tarsia_backend dry_backend(struct dry_traits *traits);

#endif
