#include "support/scatter.h"

void scatter_nodes(struct scatter *scatter, const tarsia_model *model, const char *host,
                   struct random *random) {
    *scatter = (struct scatter){
        .mocks = {{"plain", .fuses = true},
                  {"planar", .is_channels_first = true, .fuses = true},
                  {"near", .shares_memory = true, .fuses = true},
                  {"near-planar", .shares_memory = true, .is_channels_first = true}},
        .placement = {scatter->rules, .custom_backends = scatter->backends,
                      .custom_backend_count = MOCK_COUNT},
    };
    for (size_t index = 0; index < MOCK_COUNT; index++) {
        scatter->backends[index] = mock_backend(&scatter->mocks[index]);
    }
    const int32_t last = (int32_t)tarsia_graph_node_count(tarsia_model_graph(model)) - 1;
    for (int32_t node = 0; node <= last && scatter->placement.rule_count < MOST_RULES;) {
        const int32_t choice = random_between(random, -2, MOCK_COUNT - 1);
        const int32_t end = random_between(random, node, node + 3 < last ? node + 3 : last);
        scatter->rules[scatter->placement.rule_count++] = (tarsia_placement_rule){
            choice < 0 ? host : scatter->mocks[choice].name, NULL, node, end};
        node = end + 1;
    }
}
