#include "placement.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "operator_names.h"
#include "session.h"

// Our names are compared by address.
static const char cpu[] = "cpu";
static const char opencl[] = "opencl";
static const char reference[] = "reference";

static const char *const backend_names[][2] = {
    {"cpu", cpu},       {"acl_neon", cpu},  {"ruy", cpu},       {"xnnpack", cpu},
    {"srcn", cpu},      {"train", cpu},     {"bcq", cpu},       {"ggml", cpu},
    {"acl_cl", opencl}, {"gpu_cl", opencl}, {"opencl", opencl}, {"reference", reference},
};

// NULL for a backend that has no counterpart, such as an NPU's.
static const char *translate(const char *name, size_t length) {
    for (size_t index = 0; index < COUNT_OF(backend_names); index++) {
        const char *known = backend_names[index][0];
        if (strlen(known) == length && strncasecmp(known, name, length) == 0) {
            return backend_names[index][1];
        }
    }
    return NULL;
}

// ---- The list ----

static void list_backend(struct placement *placement, const char *backend) {
    const size_t length = strlen(placement->backends);
    if (backend != NULL && strstr(placement->backends, backend) == NULL) {
        snprintf(placement->backends + length, sizeof(placement->backends) - length, "%s%s",
                 length == 0 ? "" : ",", backend);
    }
}

// The host's backends take every node, so only a choice by costs has any use for those after them.
// Leaving them out spares the opening of a device.
static void list_backends(struct placement *placement, const char *names, bool are_all_used) {
    for (; *names != '\0'; names += strspn(names, "; ")) {
        const bool has_host = strstr(placement->backends, cpu) != NULL ||
                              strstr(placement->backends, reference) != NULL;
        const size_t length = strcspn(names, "; ");
        if (are_all_used || !has_host) {
            list_backend(placement, translate(names, length));
        }
        names += length;
    }
}

// ---- Rules ----

// As in onert, a rule is ignored if its backend is missing. Tarsia does that for a listed one.
static bool add_rule(struct placement *placement, tarsia_placement_rule rule) {
    const size_t count = placement->options.rule_count;
    if (count == placement->rule_capacity) {
        const size_t capacity = 2 * count + 1;
        tarsia_placement_rule *rules = realloc(placement->rules, capacity * sizeof(rule));
        if (rules == NULL) {
            return false;
        }
        placement->rules = rules;
        placement->rule_capacity = capacity;
    }
    placement->rules[count] = rule;
    placement->options.rules = placement->rules;
    placement->options.rule_count++;
    if (rule.backend == opencl) {
        list_backend(placement, opencl);
    }
    return true;
}

static bool add_operator_rules(void *context, const char *name, size_t length, const char *value) {
    const char *backend = translate(value, strlen(value));
    tarsia_operator_info info;
    for (size_t index = 0; backend != NULL && tarsia_operator_describe(index, &info); index++) {
        if (operator_is_called(info.name, name, length) &&
            !add_rule(context,
                      (tarsia_placement_rule){.backend = backend, .operator_name = info.name})) {
            return false;
        }
    }
    return true;
}

struct assignment {
    unsigned long node;
    const char *backend; // ours, or NULL
};

// Reads one "3=cpu" of a list, and moves on to the next. False if the text is anything else.
static bool read_assignment(const char **text, struct assignment *assignment) {
    if (!isdigit((unsigned char)**text)) {
        return false;
    }
    char *end = NULL;
    assignment->node = strtoul(*text, &end, 10);
    if (*end != '=') {
        return false;
    }
    const char *name = end + 1;
    const size_t length = strcspn(name, ";=");
    assignment->backend = translate(name, length);
    *text = name + length + strspn(name + length, "; ");
    return length != 0 && name[length] != '=';
}

// Without a placement it only checks the text. onert ignores numbers that the model lacks.
static NNFW_STATUS add_node_rules(nnfw_session *session, const char *map,
                                  struct placement *placement) {
    const size_t node_count = tarsia_graph_node_count(tarsia_model_graph(session->source.model));
    for (const char *rest = map + strspn(map, "; "); *rest != '\0';) {
        struct assignment assignment;
        if (!read_assignment(&rest, &assignment)) {
            return FAIL(session, NNFW_STATUS_ERROR,
                        "expected a map of backends such as 0=cpu;1=acl_cl, found '%s'", map);
        }
        if (placement == NULL || assignment.backend == NULL || assignment.node >= node_count) {
            continue;
        }
        const int32_t node = (int32_t)assignment.node;
        if (!add_rule(placement, (tarsia_placement_rule){assignment.backend, NULL, node, node})) {
            return FAIL_OUT_OF_MEMORY(session);
        }
    }
    return NNFW_STATUS_NO_ERROR;
}

// Each call adds to the map.
NNFW_STATUS nnfw_set_backends_per_operation(nnfw_session *session, const char *backend_settings) {
    REQUIRE_STATE(session, STATES_ALL);
    if (backend_settings == NULL) {
        return FAIL(session, NNFW_STATUS_ERROR, "expected a map of backends, found NULL");
    }
    REQUIRE_STATE(session, STATE_LOADED);
    TRY(add_node_rules(session, backend_settings, NULL));
    const char *earlier = setting_text(&session->settings, "OP_BACKEND_MAP");
    char *map = NULL;
    if (asprintf(&map, "%s%s%s", earlier, earlier[0] != '\0' ? ";" : "", backend_settings) < 0) {
        return FAIL_OUT_OF_MEMORY(session);
    }
    const bool is_kept = setting_assign(&session->settings, "OP_BACKEND_MAP", map);
    free(map);
    return is_kept ? NNFW_STATUS_NO_ERROR : FAIL_OUT_OF_MEMORY(session);
}

// ---- The whole ----

NNFW_STATUS placement_make(nnfw_session *session, bool places_nodes, struct placement *placement) {
    static const tarsia_backend_setting half_precision = {"opencl.precision", "float16"};
    const struct settings *settings = &session->settings;
    if (setting_is_on(settings, "DISABLE_COMPILE")) {
        list_backend(placement, reference);
        return NNFW_STATUS_NO_ERROR;
    }
    const bool uses_costs =
        setting_is_on(settings, "USE_SCHEDULER") || setting_is_on(settings, "PROFILING_MODE");
    list_backends(placement, setting_text(settings, "OP_BACKEND_ALLOPS"), uses_costs);
    list_backends(placement, setting_text(settings, "BACKENDS"), uses_costs);
    if (placement->backends[0] == '\0') {
        return FAIL(session, NNFW_STATUS_ERROR,
                    "expected a backend such as cpu or acl_cl, found '%s'",
                    setting_text(settings, "BACKENDS"));
    }
    if (!settings_visit(settings, "OP_BACKEND_", add_operator_rules, placement)) {
        return FAIL_OUT_OF_MEMORY(session);
    }
    if (places_nodes) {
        TRY(add_node_rules(session, setting_text(settings, "OP_BACKEND_MAP"), placement));
    }
    if (setting_is_on(settings, "FP16_ENABLE") && strstr(placement->backends, opencl) != NULL) {
        placement->options.settings = &half_precision;
        placement->options.setting_count = 1;
    }
    return NNFW_STATUS_NO_ERROR;
}

void placement_release(struct placement *placement) {
    free(placement->rules);
}
