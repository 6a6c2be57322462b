#include "runtime/roster.h"

#include "backends/default.h"
#include "base/error.h"
#include "formats/custom.h"
#include "ops/operators.h"
#include "runtime/cost_file.h"

enum {
    MISSING = TARSIA_MAX_BACKENDS
};

// A name as the caller gave it, which may be a path.
struct mention {
    const char *given;
    const char *name;
    size_t backend; // or MISSING
};

struct roster_maker {
    struct roster *roster;
    const tarsia_placement *placement;
    struct mention *mentions;
    size_t mention_count;
    size_t mention_capacity;
    tarsia_error *error;
};

static const struct backend *find_built_in(const char *name, size_t length) {
    static const struct backend *const known[BUILT_IN_COUNT] = {&cpu_backend, &reference_backend};
    for (size_t index = 0; index < BUILT_IN_COUNT; index++) {
        if (strlen(known[index]->name) == length && memcmp(known[index]->name, name, length) == 0) {
            return known[index];
        }
    }
    return NULL;
}

// Tells whether the names are all built in.
static bool list_built_in(const char *names, struct backend_list *list) {
    const struct backend *first = NULL;
    bool are_all = true;
    for (bool has_more = true; has_more; names++) {
        const size_t length = strcspn(names, ",");
        const struct backend *backend = find_built_in(names, length);
        first = first != NULL ? first : backend;
        are_all = are_all && backend != NULL;
        names += length;
        has_more = *names != '\0';
    }
    *list = (struct backend_list){{first != NULL ? first : default_backend, &reference_backend}};
    return are_all;
}

// ---- Backends ----

static const struct mention *find_mention(const struct roster_maker *maker, const char *name) {
    for (size_t index = 0; index < maker->mention_count; index++) {
        const struct mention *mention = &maker->mentions[index];
        if (strcmp(mention->given, name) == 0 || strcmp(mention->name, name) == 0) {
            return mention;
        }
    }
    return NULL;
}

static tarsia_status add_plugin(struct roster_maker *maker, struct mention *mention) {
    struct roster *roster = maker->roster;
    struct plugin *plugin = region_allocate(&roster->region, 1, sizeof(*plugin));
    if (plugin == NULL) {
        return FAIL_OUT_OF_MEMORY(maker->error);
    }
    plugin->observer = &roster->observer;
    TRY(plugin_find(mention->given, maker->placement, plugin, maker->error));
    mention->name = plugin->calls.name;
    if (find_built_in(mention->name, strlen(mention->name)) != NULL ||
        find_mention(maker, mention->name) != NULL) {
        return FAIL(maker->error, TARSIA_INVALID_ARGUMENT,
                    "backend '%.200s': expected a name of its own, found '%s' again",
                    mention->given, mention->name);
    }
    TRY(plugin_open(plugin, maker->placement, &roster->region, maker->error));
    roster->backends[roster->count++] = (struct roster_entry){mention->name, NULL, plugin};
    return TARSIA_OK;
}

static tarsia_status add_backend(struct roster_maker *maker, struct mention *mention) {
    struct roster *roster = maker->roster;
    const struct backend *built_in = find_built_in(mention->given, strlen(mention->given));
    if (roster->count == TARSIA_MAX_BACKENDS) {
        return FAIL(maker->error, TARSIA_INVALID_ARGUMENT,
                    "expected at most %d backends, the CPU's included, found more",
                    TARSIA_MAX_BACKENDS);
    }
    if (built_in == NULL) {
        return add_plugin(maker, mention);
    }
    roster->backends[roster->count++] = (struct roster_entry){built_in->name, built_in, NULL};
    return TARSIA_OK;
}

// A backend that the machine lacks is MISSING if it `has_stand_in`, and otherwise an error.
static tarsia_status resolve(struct roster_maker *maker, const char *name, bool has_stand_in,
                             size_t *backend) {
    const struct mention *earlier = find_mention(maker, name);
    if (earlier != NULL) {
        *backend = earlier->backend;
        return TARSIA_OK;
    }
    struct mention mention = {name, name, maker->roster->count};
    const tarsia_status status = add_backend(maker, &mention);
    if (status != TARSIA_OK && (status != TARSIA_UNSUPPORTED || !has_stand_in)) {
        return status;
    }
    if (status != TARSIA_OK) {
        error_append(maker->error, "; the other backends stand in");
        observer_note(&maker->roster->observer, maker->error);
        mention.backend = MISSING;
    }
    maker->mentions = region_grow(&maker->roster->region, maker->mentions, &maker->mention_capacity,
                                  maker->mention_count + 1, sizeof(mention));
    if (maker->mentions == NULL) {
        return FAIL_OUT_OF_MEMORY(maker->error);
    }
    maker->mentions[maker->mention_count++] = mention;
    *backend = mention.backend;
    return TARSIA_OK;
}

static tarsia_status add_listed(struct roster_maker *maker, const char *names,
                                const struct backend *host) {
    struct roster *roster = maker->roster;
    size_t backend = 0;
    for (bool has_more = true; has_more; names++) {
        const size_t length = strcspn(names, ",");
        const char *name = region_copy_text(&roster->region, names, length);
        if (name == NULL) {
            return FAIL_OUT_OF_MEMORY(maker->error);
        }
        names += length;
        has_more = *names != '\0';
        TRY(resolve(maker, name, has_more || roster->count != 0, &backend));
    }
    TRY(resolve(maker, host->name, false, &backend));
    roster->host = (uint8_t)backend;
    roster->listed_count = roster->count;
    return TARSIA_OK;
}

// ---- Rules and settings ----

// The rule's name for the operator becomes one that outlives the options.
static tarsia_status check_rule(const tarsia_model *model, size_t subgraph, struct place_rule *rule,
                                tarsia_error *error) {
    if (rule->operator_name != NULL) {
        const struct operator_descriptor *custom = custom_find(model->graph, rule->operator_name);
        const struct operator_descriptor *found =
            custom != NULL ? custom : operator_find(rule->operator_name);
        if (found == NULL) {
            return FAIL(error, TARSIA_INVALID_ARGUMENT,
                        "expected an operator to place, such as conv_2d, found '%.200s'",
                        rule->operator_name);
        }
        rule->operator_name = found->name;
        return TARSIA_OK;
    }
    const tarsia_graph *graph = tarsia_graph_subgraph(model->graph, subgraph);
    if (!graph_has_node(graph, rule->first_node) || !graph_has_node(graph, rule->last_node) ||
        rule->first_node > rule->last_node) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected a range of the %zu nodes to place, found %d to %d", graph->node_count,
                    (int)rule->first_node, (int)rule->last_node);
    }
    return TARSIA_OK;
}

static tarsia_status add_rules(struct roster_maker *maker, const tarsia_model *model,
                               size_t subgraph) {
    struct roster *roster = maker->roster;
    const tarsia_placement *placement = maker->placement;
    roster->rules = region_allocate(&roster->region, placement->rule_count, sizeof(*roster->rules));
    if (roster->rules == NULL) {
        return FAIL_OUT_OF_MEMORY(maker->error);
    }
    for (size_t index = 0; index < placement->rule_count; index++) {
        const tarsia_placement_rule *rule = &placement->rules[index];
        struct place_rule *kept = &roster->rules[roster->rule_count];
        *kept = (struct place_rule){rule->operator_name, rule->first_node,
                                    .last_node = rule->last_node};
        size_t backend = 0;
        REQUIRE_ARGUMENT(rule->backend, maker->error);
        TRY(check_rule(model, subgraph, kept, maker->error));
        TRY(resolve(maker, rule->backend, false, &backend));
        kept->backend = (uint8_t)backend;
        roster->rule_count += backend != MISSING;
    }
    return TARSIA_OK;
}

static tarsia_status check_setting_owner(const struct roster_maker *maker, const char *key) {
    for (size_t index = 0; index < maker->mention_count; index++) {
        const char *name = maker->mentions[index].name;
        if (plugin_setting_key(name, key) != NULL && find_built_in(name, strlen(name)) == NULL) {
            return TARSIA_OK;
        }
    }
    return FAIL(maker->error, TARSIA_INVALID_ARGUMENT,
                "expected a setting that starts with the name of a plug-in in use and a dot, found "
                "'%.200s'",
                key);
}

static tarsia_status check_pointers(const tarsia_placement *placement, tarsia_error *error) {
    if (placement->rule_count != 0) {
        REQUIRE_ARGUMENT(placement->rules, error);
    }
    if (placement->custom_backend_count != 0) {
        REQUIRE_ARGUMENT(placement->custom_backends, error);
    }
    for (size_t index = 0; index < placement->setting_count; index++) {
        REQUIRE_ARGUMENT(placement->settings, error);
        REQUIRE_ARGUMENT(placement->settings[index].key, error);
        REQUIRE_ARGUMENT(placement->settings[index].value, error);
    }
    return TARSIA_OK;
}

// ---- The whole ----

static tarsia_status fill(struct roster_maker *maker, const struct roster_request *request,
                          const struct backend *host) {
    struct roster *roster = maker->roster;
    const tarsia_placement *placement = maker->placement;
    TRY(check_pointers(placement, maker->error));
    TRY(add_listed(maker, request->names, host));
    TRY(add_rules(maker, request->model, request->subgraph));
    for (size_t index = 0; index < placement->setting_count; index++) {
        TRY(check_setting_owner(maker, placement->settings[index].key));
    }
    roster->has_costs = placement->cost_file != NULL;
    return roster->has_costs
               ? cost_file_read(placement->cost_file, &roster->region, &roster->costs, maker->error)
               : TARSIA_OK;
}

tarsia_status roster_make(const struct roster_request *request, struct backend_list *list,
                          struct roster **roster, tarsia_error *error) {
    *roster = NULL;
    if (list_built_in(request->names, list) && request->placement == NULL) {
        return TARSIA_OK;
    }
    struct region region = region_make(&graph_region(request->model->graph)->allocator);
    struct roster *made = region_allocate(&region, 1, sizeof(*made));
    if (made == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    *made = (struct roster){region, 1, .observer = request->observer};
    // A fallback's cause must not reach the caller's error, which is written only on failure.
    tarsia_error cause;
    const tarsia_placement by_order = {0};
    struct roster_maker maker = {made, request->placement != NULL ? request->placement : &by_order,
                                 .error = &cause};
    const tarsia_status status = fill(&maker, request, list->backends[0]);
    if (status != TARSIA_OK) {
        roster_release(made);
        return FAIL(error, status, "%s", cause.message);
    }
    *roster = made;
    return TARSIA_OK;
}

void roster_retain(struct roster *roster) {
    if (roster != NULL) {
        roster->user_count++;
    }
}

void roster_release(struct roster *roster) {
    if (roster == NULL || --roster->user_count != 0) {
        return;
    }
    for (size_t index = 0; index < roster->count; index++) {
        const struct plugin *plugin = roster->backends[index].plugin;
        if (plugin != NULL) {
            plugin->calls.close(plugin->device);
        }
    }
    region_release(&roster->region);
}
