#include "settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "session.h"

static const char operator_prefix[] = "OP_BACKEND_";

// Besides these, any key that starts with operator_prefix is known, and is empty by default.
static const char *const defaults[][2] = {
    {"BACKENDS", "cpu;acl_cl"}, {"CPU_MEMORY_PLANNER", "WIC"},  {"DISABLE_COMPILE", "0"},
    {"ENABLE_LOG", "0"},        {"EXECUTOR", "Linear"},         {"FP16_ENABLE", "0"},
    {"GRAPH_DOT_DUMP", "0"},    {"INTERNAL_OUTPUT_ALLOC", "0"}, {"MINMAX_DUMP", "0"},
    {"NUM_THREADS", "-1"},      {"PROFILING_MODE", "0"},        {"TRACING_MODE", "0"},
    {"USE_MMAPED_DATA", "0"},   {"USE_SCHEDULER", "0"},         {"WORKSPACE_DIR", "."},
};

// ---- Lists ----

static const char *default_of(const char *key) {
    for (size_t index = 0; index < COUNT_OF(defaults); index++) {
        if (strcmp(defaults[index][0], key) == 0) {
            return defaults[index][1];
        }
    }
    return strncmp(key, operator_prefix, strlen(operator_prefix)) == 0 ? "" : NULL;
}

// Case does not matter, as it does not in a package for Tarsia's own interface.
static char **find(const struct assignments *list, const char *key) {
    const size_t length = strlen(key);
    for (size_t index = 0; index < list->count; index++) {
        if (strncasecmp(list->texts[index], key, length) == 0 &&
            list->texts[index][length] == '=') {
            return &list->texts[index];
        }
    }
    return NULL;
}

static bool assign(struct assignments *list, const char *key, const char *value) {
    char **texts = realloc(list->texts, (list->count + 2) * sizeof(char *));
    if (texts == NULL) {
        return false;
    }
    list->texts = texts;
    texts[list->count] = NULL;
    texts[list->count + 1] = NULL;
    char *text = NULL;
    if (asprintf(&text, "%s=%s", key, value) < 0) {
        return false;
    }
    char **place = find(list, key);
    if (place == NULL) {
        place = &texts[list->count++];
    }
    free(*place);
    *place = text;
    return true;
}

static void release(struct assignments *list) {
    for (size_t index = 0; index < list->count; index++) {
        free(list->texts[index]);
    }
    free(list->texts);
}

// ---- Reading and writing ----

const char *setting_text(const struct settings *settings, const char *key) {
    char **called = find(&settings->called, key);
    if (called != NULL) {
        return *called + strlen(key) + 1;
    }
    const char *inherited = getenv(key);
    if (inherited != NULL && inherited[0] != '\0') {
        return inherited;
    }
    char **packaged = find(&settings->packaged, key);
    return packaged != NULL ? *packaged + strlen(key) + 1 : default_of(key);
}

bool setting_is_on(const struct settings *settings, const char *key) {
    static const char *const denials[] = {"", "0", "off", "false", "n", "no"};
    const char *text = setting_text(settings, key);
    for (size_t index = 0; index < COUNT_OF(denials); index++) {
        if (strcasecmp(denials[index], text) == 0) {
            return false;
        }
    }
    return true;
}

bool setting_assign(struct settings *settings, const char *key, const char *value) {
    return assign(&settings->called, key, value);
}

// A package may come from anywhere, so it cannot have files written outside the working folder.
static bool is_allowed_in_package(const tarsia_package_setting *setting) {
    return strcasecmp(setting->key, "WORKSPACE_DIR") != 0 ||
           (setting->value[0] != '/' && strstr(setting->value, "..") == NULL);
}

// They are copied, since they also hold for a quantised model that takes the package's place.
bool settings_take_package(struct settings *settings, const tarsia_model *model) {
    for (size_t index = 0; tarsia_package_setting_at(model, index) != NULL; index++) {
        const tarsia_package_setting *setting = tarsia_package_setting_at(model, index);
        if (setting->value[0] != '\0' && is_allowed_in_package(setting) &&
            !assign(&settings->packaged, setting->key, setting->value)) {
            return false;
        }
    }
    return true;
}

bool settings_visit(const struct settings *settings, const char *prefix,
                    bool (*visit)(void *context, const char *rest, size_t length,
                                  const char *value),
                    void *context) {
    char **const lists[] = {settings->packaged.texts, environ, settings->called.texts};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (char **text = lists[list]; text != NULL && *text != NULL; text++) {
            const char *equals = strchr(*text, '=');
            if (equals == NULL || strncasecmp(*text, prefix, strlen(prefix)) != 0) {
                continue;
            }
            const char *rest = *text + strlen(prefix);
            if (!visit(context, rest, (size_t)(equals - rest), equals + 1)) {
                return false;
            }
        }
    }
    return true;
}

void settings_release(struct settings *settings) {
    release(&settings->called);
    release(&settings->packaged);
}

// ---- The calls ----

static NNFW_STATUS set(nnfw_session *session, const char *key, const char *value) {
    return setting_assign(&session->settings, key, value) ? NNFW_STATUS_NO_ERROR
                                                          : FAIL_OUT_OF_MEMORY(session);
}

static NNFW_STATUS check_key(nnfw_session *session, const char *key) {
    if (default_of(key) == NULL || strchr(key, '=') != NULL) {
        return FAIL(session, NNFW_STATUS_ERROR, "expected a setting such as EXECUTOR, found '%s'",
                    key);
    }
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_config(nnfw_session *session, const char *key, const char *value) {
    REQUIRE_STATE(session, STATE_LOADED);
    REQUIRE_ARGUMENT(session, key);
    REQUIRE_ARGUMENT(session, value);
    TRY(check_key(session, key));
    return set(session, key, value);
}

NNFW_STATUS nnfw_get_config(nnfw_session *session, const char *key, char *value,
                            size_t value_size) {
    REQUIRE_STATE(session, STATE_LOADED);
    REQUIRE_ARGUMENT(session, key);
    REQUIRE_ARGUMENT(session, value);
    TRY(check_key(session, key));
    const char *text = setting_text(&session->settings, key);
    const size_t bytes = strlen(text) + 1;
    if (value_size < bytes) {
        return FAIL(session, NNFW_STATUS_ERROR, "%s: expected room for %zu bytes, found %zu", key,
                    bytes, value_size);
    }
    memcpy(value, text, bytes);
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_workspace(nnfw_session *session, const char *dir) {
    REQUIRE_ARGUMENT(session, dir);
    REQUIRE_STATE(session, STATE_CREATED);
    return set(session, "WORKSPACE_DIR", dir);
}

NNFW_STATUS nnfw_set_available_backends(nnfw_session *session, const char *backends) {
    REQUIRE_STATE(session, STATE_LOADED);
    REQUIRE_ARGUMENT(session, backends);
    return set(session, "BACKENDS", backends);
}

NNFW_STATUS nnfw_set_prepare_config(nnfw_session *session, NNFW_PREPARE_CONFIG key,
                                    const char *value) {
    REQUIRE_STATE(session, STATE_LOADED);
    (void)value;
    switch (key) {
    case NNFW_PREPARE_CONFIG_PROFILE:
        return set(session, "PROFILING_MODE", "1");
    case NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC:
        return set(session, "INTERNAL_OUTPUT_ALLOC", "1");
    }
    return FAIL(session, NNFW_STATUS_ERROR, "expected an NNFW_PREPARE_CONFIG, found %d", (int)key);
}

NNFW_STATUS nnfw_reset_prepare_config(nnfw_session *session) {
    REQUIRE_STATE(session, STATE_LOADED);
    TRY(set(session, "PROFILING_MODE", "0"));
    return set(session, "INTERNAL_OUTPUT_ALLOC", "0");
}

NNFW_STATUS nnfw_set_execute_config(nnfw_session *session, NNFW_RUN_CONFIG key, const char *value) {
    REQUIRE_STATE(session, STATES_READY);
    (void)value;
    switch (key) {
    case NNFW_RUN_CONFIG_DUMP_MINMAX:
        TRY(workspace_require(session));
        session->quantization.is_recording = true;
        return NNFW_STATUS_NO_ERROR;
    case NNFW_RUN_CONFIG_TRACE:
        TRY(workspace_require(session));
        session->trace.is_on = true;
        return NNFW_STATUS_NO_ERROR;
    case NNFW_RUN_CONFIG_PROFILE:
        // onert ignores it without NNFW_PREPARE_CONFIG_PROFILE, which has measured already.
        return NNFW_STATUS_NO_ERROR;
    }
    return FAIL(session, NNFW_STATUS_ERROR, "expected an NNFW_RUN_CONFIG, found %d", (int)key);
}

NNFW_STATUS nnfw_reset_execute_config(nnfw_session *session) {
    REQUIRE_STATE(session, STATES_READY);
    session->quantization.is_recording = false;
    session->trace.is_on = false;
    return NNFW_STATUS_NO_ERROR;
}
