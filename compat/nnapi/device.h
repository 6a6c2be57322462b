// The one device: the CPU.
#ifndef NNAPI_DEVICE_H
#define NNAPI_DEVICE_H

#include "support.h"

// Checks that a list names the device, and only once.
int check_devices(const ANeuralNetworksDevice *const *devices, uint32_t count);

#endif
