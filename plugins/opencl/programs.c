#include "programs.h"

#include <stdlib.h>

#include "cache.h"

// No relaxed mathematics: results are held to the reference's, with its infinities and NaNs.
static const char build_options[] = "-cl-std=CL1.2 -w";

struct compiled {
    struct compiled *next;
    struct text key;
    cl_program program;
};

static cl_int build(const struct device *device, cl_program program) {
    return clBuildProgram(program, 1, &device->id, build_options, NULL, NULL);
}

// ---- The cache ----

// NULL unless the cache has a program that the driver takes.
static cl_program load(struct device *device, const struct text *key) {
    struct binary binary;
    const enum cache_outcome outcome = cache_load(device->cache_folder.characters, key, &binary);
    cl_program program = NULL;
    if (outcome == CACHE_FOUND) {
        const unsigned char *bytes = binary.bytes;
        program = clCreateProgramWithBinary(device->context, 1, &device->id, &binary.size, &bytes,
                                            NULL, NULL);
    }
    if (program != NULL && build(device, program) != CL_SUCCESS) {
        clReleaseProgram(program);
        program = NULL;
    }
    free(binary.bytes);
    device->rebuilt_count += outcome != CACHE_MISSING && program == NULL;
    return program;
}

static bool read_binary(cl_program program, struct binary *binary) {
    if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof(binary->size), &binary->size,
                         NULL) != CL_SUCCESS ||
        binary->size == 0) {
        return false;
    }
    binary->bytes = malloc(binary->size);
    return binary->bytes != NULL &&
           clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(binary->bytes), &binary->bytes,
                            NULL) == CL_SUCCESS;
}

static void save(struct device *device, const struct compiled *compiled) {
    const char *folder = device->cache_folder.characters;
    struct binary binary = {0};
    if (!read_binary(compiled->program, &binary)) {
        device->is_cache_unwritable = true;
        device_notify(device, "kernels are not cached, as the driver gave no binary");
    } else {
        const int reason = cache_store(folder, &compiled->key, binary);
        if (reason != 0) {
            device->is_cache_unwritable = true;
            device_notify(device, "kernels are not cached, as %s cannot be written: %s", folder,
                          strerror(reason));
        }
    }
    free(binary.bytes);
}

void programs_report(struct device *device) {
    if (device->rebuilt_count > 0) {
        device_notify(device, "compiled again: %zu damaged or unusable %s in %s",
                      device->rebuilt_count, device->rebuilt_count == 1 ? "kernel" : "kernels",
                      device->cache_folder.characters);
    }
    device->rebuilt_count = 0;
}

// ---- Compiling ----

static tarsia_status fail_with_log(const struct device *device, cl_program program,
                                   tarsia_error *error) {
    size_t bytes = 0;
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log == NULL) {
        return FAIL_ON_HOST_MEMORY(error);
    }
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    write_message(error, "the driver cannot compile a kernel: %s", log);
    free(log);
    return TARSIA_SYSTEM_ERROR;
}

static tarsia_status compile(const struct device *device, const struct text *source,
                             cl_program *program, tarsia_error *error) {
    const char *characters = source->characters;
    cl_int code = CL_SUCCESS;
    *program = clCreateProgramWithSource(device->context, 1, &characters, &source->length, &code);
    TRY(check_code(code, "make a program", error));
    code = build(device, *program);
    return code == CL_BUILD_PROGRAM_FAILURE ? fail_with_log(device, *program, error)
                                            : check_code(code, "compile a kernel", error);
}

static tarsia_status load_or_compile(struct device *device, const struct text *source,
                                     struct compiled *compiled, tarsia_error *error) {
    const bool has_cache = device->cache_folder.length > 0;
    compiled->program = has_cache ? load(device, &compiled->key) : NULL;
    if (compiled->program == NULL) {
        TRY(compile(device, source, &compiled->program, error));
        if (has_cache && !device->is_cache_unwritable) {
            save(device, compiled);
        }
    }
    return TARSIA_OK;
}

// ---- The device's list ----

static void release(struct compiled *compiled) {
    if (compiled->program != NULL) {
        clReleaseProgram(compiled->program);
    }
    text_release(&compiled->key);
    free(compiled);
}

static const struct compiled *find(const struct device *device, const struct text *key) {
    const struct compiled *compiled = device->programs;
    while (compiled != NULL && (compiled->key.length != key->length ||
                                strcmp(compiled->key.characters, key->characters) != 0)) {
        compiled = compiled->next;
    }
    return compiled;
}

// Takes the key, also on failure.
static tarsia_status add(struct device *device, struct text key, const struct text *source,
                         cl_program *program, tarsia_error *error) {
    struct compiled *fresh = calloc(1, sizeof(*fresh));
    if (fresh == NULL) {
        text_release(&key);
        return FAIL_ON_HOST_MEMORY(error);
    }
    *fresh = (struct compiled){.next = device->programs, .key = key};
    const tarsia_status status = load_or_compile(device, source, fresh, error);
    if (status != TARSIA_OK) {
        release(fresh);
        return status;
    }
    device->programs = fresh;
    *program = fresh->program;
    return TARSIA_OK;
}

tarsia_status program_for(struct device *device, const struct text *source, cl_program *program,
                          tarsia_error *error) {
    if (source->has_failed) {
        return FAIL_ON_HOST_MEMORY(error);
    }
    struct text key = {0};
    text_print(&key, "%s%s\n%s", device->identity.characters, build_options, source->characters);
    if (key.has_failed) {
        text_release(&key);
        return FAIL_ON_HOST_MEMORY(error);
    }
    const struct compiled *known = find(device, &key);
    if (known == NULL) {
        return add(device, key, source, program, error);
    }
    text_release(&key);
    *program = known->program;
    return TARSIA_OK;
}

void programs_release(struct device *device) {
    while (device->programs != NULL) {
        struct compiled *compiled = device->programs;
        device->programs = compiled->next;
        release(compiled);
    }
}
