// An ANeuralNetworksCompilation: it keeps a model's variants, and lends their sessions.
#ifndef NNAPI_COMPILATION_H
#define NNAPI_COMPILATION_H

#include <pthread.h>

#include "variant.h"

struct ANeuralNetworksCompilation {
    atomic_int references;
    ANeuralNetworksModel *model;
    enum stage stage;
    bool has_chosen_device;
    int32_t threads;          // for tarsia_options
    pthread_mutex_t lock;     // guards the variants
    struct variant *variants; // the last used first
};

struct loan {
    struct variant *variant;
    struct runner *runner;
};

// UNEXPECTED_NULL without a compilation, and BAD_STATE at another stage.
int compilation_check_stage(const ANeuralNetworksCompilation *compilation, enum stage stage);

// Lends a session that can run these inputs. It is made only if none is idle. Pass or fail, the
// loan must be returned.
tarsia_status compilation_lend(ANeuralNetworksCompilation *compilation,
                               const struct binding *inputs, struct loan *loan,
                               tarsia_error *error);
void compilation_take_back(ANeuralNetworksCompilation *compilation, const struct loan *loan);

#endif
