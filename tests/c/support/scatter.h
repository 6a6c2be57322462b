// Seeded placements, over mock devices of every kind.
#ifndef TARSIA_TESTS_SCATTER_H
#define TARSIA_TESTS_SCATTER_H

#include "support/mock_device.h"
#include "support/random.h"

enum {
    MOCK_COUNT = 4,
    MOST_RULES = 512,
};

struct scatter {
    struct mock_device mocks[MOCK_COUNT];
    tarsia_backend backends[MOCK_COUNT];
    tarsia_placement_rule rules[MOST_RULES];
    tarsia_placement placement;
};

// Gives runs of nodes to the mocks or to `host`.
void scatter_nodes(struct scatter *scatter, const tarsia_model *model, const char *host,
                   struct random *random);

#endif
