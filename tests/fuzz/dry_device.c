#include "dry_device.h"

#include <stdio.h>
#include <stdlib.h>

#include "opencl/generator/generate.h"
#include "read_through.h"

enum {
    COMPUTE_UNITS = 4,
    LARGEST_BUFFER = 8 << 20,
};

static tarsia_status fail(tarsia_error *error, tarsia_status status, const char *message) {
    snprintf(error->message, sizeof(error->message), "%s", message);
    return status;
}

// Exact, so that the sanitizer sees any access beyond it.
static tarsia_status allocate(void *device, size_t bytes, void **memory, tarsia_error *error) {
    (void)device;
    *memory = bytes <= LARGEST_BUFFER ? calloc(bytes != 0 ? bytes : 1, 1) : NULL;
    return *memory != NULL ? TARSIA_OK : fail(error, TARSIA_OUT_OF_MEMORY, "the device is full");
}

static void release(void *device, void *memory) {
    (void)device;
    free(memory);
}

// ---- Devices. One is its `struct target`. ----

static tarsia_status open_device(const tarsia_device_request *request, void **device,
                                 tarsia_device_traits *traits, tarsia_error *error) {
    const struct dry_traits *wanted = request->context;
    const tarsia_status status = allocate(NULL, sizeof(struct target), device, error);
    if (status == TARSIA_OK) {
        *(struct target *)*device = (struct target){wanted->stores_halves, wanted->group_size,
                                                    COMPUTE_UNITS, MOST_PARAMETER_BYTES};
        traits->is_channels_first = wanted->is_channels_first;
        traits->fuses = true;
    }
    return status;
}

static size_t stored_bytes(void *device, const tarsia_tensor *tensor) {
    return stored_size(device, tensor);
}

static void touch(void *device, const tarsia_tensor *tensor, tarsia_location location) {
    memset((char *)location.memory + location.offset, 0, stored_size(device, tensor));
}

static size_t host_bytes(const tarsia_tensor *tensor) {
    return stored_size(&(struct target){.stores_halves = false}, tensor);
}

static tarsia_status upload(void *device, const tarsia_tensor *tensor, const void *source,
                            tarsia_location target, tarsia_error *error) {
    (void)error;
    read_through(source, host_bytes(tensor));
    touch(device, tensor, target);
    return TARSIA_OK;
}

static tarsia_status download(void *device, const tarsia_tensor *tensor, tarsia_location source,
                              void *target, tarsia_error *error) {
    (void)error;
    touch(device, tensor, source);
    memset(target, 0, host_bytes(tensor));
    return TARSIA_OK;
}

// ---- Groups. What is prepared is the groups themselves. ----

static bool supports(void *device, const tarsia_backend_group *group, tarsia_group_needs *needs) {
    return find_needs(device, group, needs);
}

static tarsia_status pack(void *device, const struct constant *constant, tarsia_error *error) {
    void *packed = NULL;
    const tarsia_status status = allocate(device, constant_bytes(constant), &packed, error);
    if (status == TARSIA_OK) {
        constant_pack(constant, packed);
    }
    free(packed);
    return status;
}

static tarsia_status prepare_group(void *device, const tarsia_backend_group *group,
                                   tarsia_error *error) {
    struct recipe recipe;
    struct text source = {0};
    const bool is_generated = generate(device, group, &recipe, &source);
    text_release(&source);
    if (!is_generated) {
        return fail(error, TARSIA_INTERNAL_ERROR, "a prepared group is a supported one");
    }
    tarsia_status status = TARSIA_OK;
    for (size_t index = 0; index < recipe.argument_count && status == TARSIA_OK; index++) {
        if (recipe.arguments[index].kind == ARGUMENT_CONSTANT) {
            status = pack(device, &recipe.arguments[index].constant, error);
        }
    }
    return status;
}

static tarsia_status prepare(void *device, const tarsia_backend_group *groups, size_t group_count,
                             void **prepared, tarsia_error *error) {
    tarsia_status status = TARSIA_OK;
    for (size_t index = 0; index < group_count && status == TARSIA_OK; index++) {
        status = prepare_group(device, &groups[index], error);
    }
    *prepared = (void *)groups;
    return status;
}

static void discard(void *device, void *prepared) {
    (void)device;
    (void)prepared;
}

static void touch_operands(void *device, const tarsia_backend_operand *operands, size_t count,
                           const tarsia_location *locations) {
    for (size_t index = 0; index < count; index++) {
        if (operands[index].kind == TARSIA_OPERAND_STORED) {
            touch(device, operands[index].tensor, locations[operands[index].index]);
        }
    }
}

static tarsia_status run(void *device, const tarsia_backend_run *request, tarsia_error *error) {
    (void)error;
    const tarsia_backend_group *groups = request->prepared;
    const tarsia_backend_group *group = &groups[request->group];
    for (size_t index = 0; index < group->node_count; index++) {
        const tarsia_backend_node *node = &group->nodes[index];
        touch_operands(device, node->inputs, node->input_count, request->locations);
        touch_operands(device, node->outputs, node->output_count, request->locations);
    }
    return TARSIA_OK;
}

tarsia_backend dry_backend(struct dry_traits *traits) {
    return (tarsia_backend){
        .version = TARSIA_BACKEND_VERSION,
        .name = "dry",
        .context = traits,
        .open = open_device,
        .close = free,
        .supports = supports,
        .prepare = prepare,
        .discard = discard,
        .run = run,
        .allocate = allocate,
        .release = release,
        .upload = upload,
        .download = download,
        .stored_bytes = stored_bytes,
    };
}
