#include "launch.h"

#include <stdlib.h>

#include "buffers.h"
#include "generator/generate.h"
#include "programs.h"

enum {
    // Some drivers start nothing until a flush, and each flush is a system call.
    LAUNCHES_FOR_A_FLUSH = 16
};

static tarsia_status create_kernel(struct device *device, const struct target *target,
                                   const tarsia_backend_group *group, struct recipe *recipe,
                                   cl_kernel *kernel, tarsia_error *error) {
    struct text source = {0};
    cl_program program = NULL;
    const tarsia_status status =
        generate(target, group, recipe, &source)
            ? program_for(device, &source, &program, error)
            : FAIL(error, TARSIA_INTERNAL_ERROR, "was asked to prepare a group that it declined");
    text_release(&source);
    TRY(status);
    cl_int code = CL_SUCCESS;
    *kernel = clCreateKernel(program, body_name(recipe->body), &code);
    return check_code(code, "make a kernel", error);
}

// A kernel with many registers may allow a smaller work-group than its device does, which is only
// known once it is compiled.
static tarsia_status create_fitting_kernel(struct device *device, const tarsia_backend_group *group,
                                           struct recipe *recipe, struct launch *launch,
                                           tarsia_error *error) {
    struct target target = device->target;
    for (;;) {
        TRY(create_kernel(device, &target, group, recipe, &launch->kernel, error));
        size_t allowed = 0;
        const cl_int code = clGetKernelWorkGroupInfo(
            launch->kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof(allowed), &allowed, NULL);
        TRY(check_code(code, "read a kernel's limits", error));
        launch->group_size = (size_t)target.group_size;
        if (launch->group_size <= allowed || launch->group_size == 1) {
            return TARSIA_OK;
        }
        clReleaseKernel(launch->kernel);
        launch->kernel = NULL;
        while (target.group_size > 1 && (size_t)target.group_size > allowed) {
            target.group_size /= 2;
        }
    }
}

static tarsia_status set_parameter(cl_kernel kernel, cl_uint parameter, size_t bytes,
                                   const void *value, tarsia_error *error) {
    return check_code(clSetKernelArg(kernel, parameter, bytes, value), "set an argument", error);
}

static tarsia_status bind(struct device *device, const struct argument *argument, cl_uint parameter,
                          struct launch *launch, tarsia_error *error) {
    if (argument->kind == ARGUMENT_INTEGER) {
        return set_parameter(launch->kernel, parameter, sizeof(cl_int), &argument->integer, error);
    }
    if (argument->kind == ARGUMENT_REAL) {
        return set_parameter(launch->kernel, parameter, sizeof(cl_float), &argument->real, error);
    }
    struct binding *binding = &launch->bindings[launch->binding_count++];
    binding->parameter = parameter;
    if (argument->kind == ARGUMENT_STORED) {
        binding->location = argument->location;
        return TARSIA_OK;
    }
    TRY(constant_create(device, &argument->constant, &binding->constant, error));
    return set_parameter(launch->kernel, parameter, sizeof(cl_mem), &binding->constant, error);
}

tarsia_status launch_prepare(struct device *device, const tarsia_backend_group *group,
                             struct launch *launch, tarsia_error *error) {
    struct recipe recipe;
    TRY(create_fitting_kernel(device, group, &recipe, launch, error));
    const int64_t group_size = (int64_t)launch->group_size;
    launch->items[0] = (size_t)(divide_up(recipe.items[0], group_size) * group_size);
    launch->items[1] = (size_t)recipe.items[1];
    launch->items[2] = (size_t)recipe.items[2];
    launch->bindings = calloc(recipe.argument_count, sizeof(*launch->bindings));
    if (launch->bindings == NULL) {
        return FAIL_ON_HOST_MEMORY(error);
    }
    cl_uint parameter = 0;
    for (size_t index = 0; index < recipe.argument_count; index++) {
        TRY(bind(device, &recipe.arguments[index], parameter, launch, error));
        parameter += recipe.arguments[index].kind == ARGUMENT_STORED ? 2 : 1;
    }
    return TARSIA_OK;
}

void launch_release(struct device *device, struct launch *launch) {
    if (launch->kernel != NULL) {
        clReleaseKernel(launch->kernel);
    }
    for (size_t index = 0; index < launch->binding_count; index++) {
        buffer_release(device, launch->bindings[index].constant);
    }
    free(launch->bindings);
}

static tarsia_status set_location(cl_kernel kernel, cl_uint parameter, tarsia_location location,
                                  tarsia_error *error) {
    cl_mem arena = location.memory;
    const cl_uint offset = (cl_uint)(location.offset / OFFSET_UNIT_BYTES);
    TRY(set_parameter(kernel, parameter, sizeof(cl_mem), &arena, error));
    return set_parameter(kernel, parameter + 1, sizeof(offset), &offset, error);
}

tarsia_status launch_queue(struct device *device, const struct launch *launch,
                           const tarsia_location *locations, tarsia_error *error) {
    for (size_t index = 0; index < launch->binding_count; index++) {
        const struct binding *binding = &launch->bindings[index];
        if (binding->constant == NULL) {
            TRY(set_location(launch->kernel, binding->parameter, locations[binding->location],
                             error));
        }
    }
    const size_t group[3] = {launch->group_size, 1, 1};
    cl_int code = clEnqueueNDRangeKernel(device->queue, launch->kernel, 3, NULL, launch->items,
                                         group, 0, NULL, NULL);
    device->has_unmarked_work = true;
    if (code == CL_SUCCESS && ++device->unflushed_launches == LAUNCHES_FOR_A_FLUSH) {
        device->unflushed_launches = 0;
        code = clFlush(device->queue);
    }
    return check_queued(device, code, "launch a kernel", error);
}
