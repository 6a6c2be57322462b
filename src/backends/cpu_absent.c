// Stands in for cpu/ in a build without the fast kernels.
#include "backends/default.h"
#include "base/error.h"

static tarsia_status refuse(const struct kernel_request *request, struct kernel *kernel,
                            tarsia_error *error) {
    (void)request;
    (void)kernel;
    return FAIL(error, TARSIA_UNSUPPORTED,
                "to use the backend 'cpu', build with TARSIA_CPU_BACKEND=ON");
}

const struct backend cpu_backend = {.name = "cpu", .prepare = refuse};
const struct backend *const default_backend = &reference_backend;

tarsia_core_limit cpu_measure_limit(isa_set isas) {
    (void)isas;
    return (tarsia_core_limit){0};
}
