// A variant: the model lowered to one Tarsia graph, with the sessions that have run it.
//
// An execution may give what a graph holds fixed: parameters such as a stride, and which inputs are
// left out. Most models have no such input, and so one variant. The caller guards a variant with a
// lock, but for variant_open_session.
#ifndef NNAPI_VARIANT_H
#define NNAPI_VARIANT_H

#include "lowering/lower.h"

// What one of the model's inputs was when the graph was built.
struct assumption {
    bool is_omitted;
    tarsia_shape shape;
    void *value; // a parameter's
};

// A session, which one execution at a time borrows.
struct runner {
    tarsia_session *session;
    struct runner *next;
};

struct variant {
    struct lowered lowered;
    struct assumption *assumptions;
    size_t input_count;
    struct runner *idle;
    size_t borrowers;
    struct variant *next;
};

// `inputs` is NULL before any execution; if the graph cannot do without, so is the variant.
tarsia_status variant_create(const ANeuralNetworksModel *model, const struct binding *inputs,
                             struct variant **variant, tarsia_error *error);

// Accepts NULL.
void variant_destroy(struct variant *variant);

bool variant_serves(const struct variant *variant, const struct binding *inputs);

// Makes one more session. It shares the packed weights of the others.
tarsia_status variant_open_session(const struct variant *variant, int32_t threads,
                                   struct runner **runner, tarsia_error *error);

#endif
