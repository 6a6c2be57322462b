// The FlexBuffers that hold a custom operator's options.
#include "formats/flexbuffer.h"
#include "harness.h"

// Short keys are soon found by mutation, and the last is in the seeds.
static const char *const keys[] = {"", "a", "b", "ab", "max_detections", "y_scale"};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    tarsia_error error = {0};
    struct flexbuffer_map map;
    if (!accepted(flexbuffer_open(bytes, size, &map, &error), &error)) {
        return 0;
    }
    for (size_t index = 0; index < sizeof(keys) / sizeof(keys[0]); index++) {
        int32_t integer = 0;
        float real = 0;
        bool flag = false;
        accepted(flexbuffer_integer(&map, keys[index], &integer, &error), &error);
        accepted(flexbuffer_real(&map, keys[index], &real, &error), &error);
        accepted(flexbuffer_flag(&map, keys[index], &flag, &error), &error);
    }
    return 0;
}
