// Prints the least time of a run from C, in nanoseconds, for bench/python_calls.py.
// Usage: c_calls MODEL
#include <math.h>
#include <stdio.h>
#include <tarsia/tarsia.h>
#include <time.h>

enum {
    BLOCKS = 200,
    CALLS = 200
};

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int count, char **words) {
    tarsia_model *model = NULL;
    tarsia_session *session = NULL;
    tarsia_error error;
    tarsia_status status = tarsia_model_open_file(count > 1 ? words[1] : "", NULL, &model, &error);
    if (status == TARSIA_OK) {
        status = tarsia_session_create(model, &(tarsia_options){.threads = 1}, &session, &error);
    }
    double least = INFINITY;
    for (int block = 0; block < BLOCKS && status == TARSIA_OK; block++) {
        const double start = nanoseconds();
        for (int call = 0; call < CALLS && status == TARSIA_OK; call++) {
            status = tarsia_session_run(session, &error);
        }
        least = fmin(least, (nanoseconds() - start) / CALLS);
    }
    if (status == TARSIA_OK) {
        printf("%f\n", least);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    tarsia_session_destroy(session);
    tarsia_model_close(model);
    return status == TARSIA_OK ? 0 : 1;
}
