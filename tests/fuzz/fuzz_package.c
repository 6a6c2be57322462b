// nnpackages. An input is a zip, or the files of a folder with a separator between them, since
// few mutations of a zip pass its checksums.
#include <string.h>

#include "exercise.h"

static const char separator[] = "<file>";

static const char *const paths[] = {"package/metadata/MANIFEST", "package/metadata/0.cfg",
                                    "package/0.tflite", "package/1.tflite", "package/2.tflite"};

static void write_folder(const uint8_t *bytes, size_t size) {
    const uint8_t *end = bytes + size;
    for (size_t index = 0; index < sizeof(paths) / sizeof(paths[0]); index++) {
        const uint8_t *next = memmem(bytes, (size_t)(end - bytes), separator, strlen(separator));
        write_scratch_file(paths[index], bytes, (size_t)((next != NULL ? next : end) - bytes));
        bytes = next != NULL ? next + strlen(separator) : end;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size < 2 || memcmp(bytes, "PK", 2) == 0) {
        exercise_bytes(bytes, size);
        return 0;
    }
    write_folder(bytes, size);
    struct exercise exercise;
    exercise_begin(&exercise, bytes, size);
    tarsia_error error = {0};
    tarsia_model *model = NULL;
    const char *folder = scratch_path("package");
    accepted(tarsia_model_open_file(folder, &exercise.model_options, &model, &error), &error);
    exercise_finish(&exercise, model);
    return 0;
}
