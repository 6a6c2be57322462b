// Finds a plug-in, checks its table, and opens its device.
#include "backends/plugin/plugin.h"

#include <stdio.h>

#include "base/allocator.h"
#include "base/error.h"
#include "base/platform.h"

enum {
    MOST_NAME_BYTES = 64,
    // Far above a page, and within what the planner takes.
    MOST_ALIGNMENT = 1 << 20,
};

// Names go into file names, settings and reports as they are.
static bool is_plain_name(const char *name) {
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    const size_t length = strspn(name, letters);
    return length != 0 && length <= MOST_NAME_BYTES && name[length] == '\0';
}

// Only `version` is read before it is known to be ours.
static tarsia_status check_table(const tarsia_backend *calls, tarsia_error *error) {
    if (calls->version != TARSIA_BACKEND_VERSION) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected a plug-in for version %d of the interface, found version %lu; build "
                    "it with this release's tarsia/backend.h",
                    TARSIA_BACKEND_VERSION, (unsigned long)calls->version);
    }
    if (calls->name == NULL || !is_plain_name(calls->name)) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected a name of 1 to %d letters, digits, '_' and '-', found '%.80s'",
                    MOST_NAME_BYTES, calls->name != NULL ? calls->name : "");
    }
    REQUIRE_ARGUMENT(calls->open, error);
    REQUIRE_ARGUMENT(calls->close, error);
    REQUIRE_ARGUMENT(calls->supports, error);
    REQUIRE_ARGUMENT(calls->prepare, error);
    REQUIRE_ARGUMENT(calls->discard, error);
    REQUIRE_ARGUMENT(calls->run, error);
    const int count = (calls->allocate != NULL) + (calls->release != NULL) +
                      (calls->upload != NULL) + (calls->download != NULL);
    if (count != 0 && count != 4) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected all or none of allocate, release, upload and download, found %d",
                    count);
    }
    return TARSIA_OK;
}

static tarsia_status load(const char *name, const tarsia_backend **calls, tarsia_error *error) {
    char file[MOST_NAME_BYTES + sizeof("libtarsia-.so")];
    (void)snprintf(file, sizeof(file), "libtarsia-%.*s.so", MOST_NAME_BYTES, name);
    tarsia_error cause = {0};
    const char *path = is_plain_name(name) ? file : name;
    void *library = name[0] != '\0' ? platform_load_library(path, &cause) : NULL;
    if (library == NULL) {
        // Only OpenCL is ours, so only its absence is no mistake of the caller's.
        const bool is_ours = strcmp(name, "opencl") == 0;
        return is_ours ? FAIL(error, TARSIA_UNSUPPORTED, "its plug-in cannot be loaded: %s",
                              cause.message)
                       : FAIL(error, TARSIA_INVALID_ARGUMENT,
                              "expected cpu, reference, opencl, or a plug-in's name or path; %s",
                              name[0] != '\0' ? cause.message : "found an empty name");
    }
    *calls = platform_find_symbol(library, "tarsia_plugin");
    if (*calls == NULL) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected a plug-in, found a library that does not define tarsia_plugin");
    }
    return TARSIA_OK;
}

static tarsia_status find_table(const char *name, const tarsia_placement *placement,
                                const tarsia_backend **calls, tarsia_error *error) {
    for (size_t index = 0; index < placement->custom_backend_count; index++) {
        *calls = &placement->custom_backends[index];
        TRY(check_table(*calls, error));
        if (strcmp((*calls)->name, name) == 0) {
            return TARSIA_OK;
        }
    }
    TRY(load(name, calls, error));
    return check_table(*calls, error);
}

tarsia_status plugin_find(const char *name, const tarsia_placement *placement,
                          struct plugin *plugin, tarsia_error *error) {
    const tarsia_backend *calls = NULL;
    const tarsia_status status = find_table(name, placement, &calls, error);
    if (status != TARSIA_OK) {
        error_add_context(error, "backend '%.200s'", name);
        return status;
    }
    plugin->calls = *calls;
    return TARSIA_OK;
}

const char *plugin_setting_key(const char *name, const char *key) {
    const size_t length = strlen(name);
    return strncmp(key, name, length) == 0 && key[length] == '.' ? key + length + 1 : NULL;
}

static void notify(void *context, const char *text) {
    const struct plugin *plugin = context;
    tarsia_error note;
    error_format(&note, TARSIA_OK, "backend '%s': %s", plugin->calls.name, text);
    observer_note(plugin->observer, &note);
}

static tarsia_status complete_traits(struct plugin *plugin, tarsia_error *error) {
    tarsia_device_traits *traits = &plugin->traits;
    traits->description = traits->description != NULL ? traits->description : "";
    traits->alignment = traits->alignment != 0 ? traits->alignment : BLOCK_ALIGNMENT;
    const size_t most = plugin_has_memory(plugin) ? MOST_ALIGNMENT : BLOCK_ALIGNMENT;
    if (traits->alignment > most || (traits->alignment & (traits->alignment - 1)) != 0) {
        plugin->calls.close(plugin->device);
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "backend '%s': expected an alignment that is a power of two up to %zu, found "
                    "%zu",
                    plugin->calls.name, most, traits->alignment);
    }
    return TARSIA_OK;
}

tarsia_status plugin_open(struct plugin *plugin, const tarsia_placement *placement,
                          struct region *region, tarsia_error *error) {
    tarsia_backend_setting *settings =
        region_allocate(region, placement->setting_count, sizeof(*settings));
    if (settings == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    tarsia_device_request request = {plugin->calls.context, settings, 0, notify, plugin};
    for (size_t index = 0; index < placement->setting_count; index++) {
        const tarsia_backend_setting *setting = &placement->settings[index];
        const char *key = plugin_setting_key(plugin->calls.name, setting->key);
        if (key != NULL) {
            settings[request.setting_count++] = (tarsia_backend_setting){key, setting->value};
        }
    }
    tarsia_error report = {0};
    const tarsia_status status =
        plugin->calls.open(&request, &plugin->device, &plugin->traits, &report);
    TRY(plugin_outcome(plugin, status, &report, error));
    return complete_traits(plugin, error);
}

tarsia_status plugin_outcome(const struct plugin *plugin, tarsia_status status,
                             const tarsia_error *report, tarsia_error *error) {
    if (status == TARSIA_OK) {
        return status;
    }
    return FAIL(error, status, "backend '%s': %.*s", plugin->calls.name, TARSIA_ERROR_CAPACITY - 1,
                report->message[0] != '\0' ? report->message : "it failed with no message");
}

tarsia_status plugin_finish(const struct plugin *plugin, tarsia_error *error) {
    if (plugin->calls.finish == NULL) {
        return TARSIA_OK;
    }
    tarsia_error report = {0};
    return plugin_outcome(plugin, plugin->calls.finish(plugin->device, &report), &report, error);
}
