#include "device.h"

#include "lowering/lower.h"

struct ANeuralNetworksDevice {
    const char *name;
    int32_t type;
    int64_t feature_level;
};

enum {
    ANDROID_10 = 29 // the API level that brought version 1.2
};

static const ANeuralNetworksDevice cpu = {"tarsia-cpu", ANEURALNETWORKS_DEVICE_CPU, ANDROID_10};

int ANeuralNetworks_getDeviceCount(uint32_t *count) {
    if (count == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *count = 1;
    return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworks_getDevice(uint32_t index, ANeuralNetworksDevice **device) {
    if (device == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *device = index == 0 ? (ANeuralNetworksDevice *)&cpu : NULL;
    return index == 0 ? ANEURALNETWORKS_NO_ERROR : ANEURALNETWORKS_BAD_DATA;
}

int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice *device, const char **name) {
    if (device == NULL || name == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *name = device->name;
    return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice *device, int32_t *type) {
    if (device == NULL || type == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *type = device->type;
    return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice *device, const char **version) {
    if (device == NULL || version == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *version = tarsia_version();
    return ANEURALNETWORKS_NO_ERROR;
}

int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice *device, int64_t *level) {
    if (device == NULL || level == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *level = device->feature_level;
    return ANEURALNETWORKS_NO_ERROR;
}

int check_devices(const ANeuralNetworksDevice *const *devices, uint32_t count) {
    if (devices == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    for (size_t index = 0; index < count; index++) {
        if (devices[index] == NULL) {
            return ANEURALNETWORKS_UNEXPECTED_NULL;
        }
    }
    return count == 1 && devices[0] == &cpu ? ANEURALNETWORKS_NO_ERROR : ANEURALNETWORKS_BAD_DATA;
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel *model, const ANeuralNetworksDevice *const *devices,
    uint32_t device_count, bool *supported) {
    if (devices == NULL || supported == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    TRY(model_check_stage(model, STAGE_FINISHED));
    TRY(check_devices(devices, device_count));
    for (size_t index = 0; index < model->operation_count; index++) {
        tarsia_error error;
        const tarsia_status status = try_lowering(model, index, &error);
        supported[index] = status == TARSIA_OK;
        TRY(result_of(status, &error, ANEURALNETWORKS_NO_ERROR));
    }
    return ANEURALNETWORKS_NO_ERROR;
}
