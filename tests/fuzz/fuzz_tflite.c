// .tflite and .circle files, with their metadata and the archives behind them.
#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    exercise_bytes(bytes, size);
    return 0;
}
