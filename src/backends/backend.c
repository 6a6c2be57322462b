#include "backends/backend.h"

#include "base/error.h"

tarsia_status kernel_choose(const struct backend *const *backends,
                            const struct kernel_request *request, struct kernel *kernel,
                            const char **backend_name, tarsia_error *error) {
    do {
        *kernel = (struct kernel){0};
        *backend_name = (*backends)->name;
        TRY((*backends++)->prepare(request, kernel, error));
    } while (kernel->name == NULL);
    return TARSIA_OK;
}
