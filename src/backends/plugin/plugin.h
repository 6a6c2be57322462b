// An opened plug-in: the library's side of tarsia/backend.h.
#ifndef TARSIA_BACKENDS_PLUGIN_PLUGIN_H
#define TARSIA_BACKENDS_PLUGIN_PLUGIN_H

#include "graph/graph.h"
#include "tarsia/program.h"

struct plugin {
    tarsia_backend calls;
    const tarsia_observer *observer;
    void *device;
    tarsia_device_traits traits;
};

// A note is made as an error is, so that it is one line of bounded length.
static inline void observer_note(const tarsia_observer *observer, const tarsia_error *note) {
    if (observer->note != NULL) {
        observer->note(observer->context, note->message);
    }
}

// Sets `calls` to those of the custom backend of that name, or else of a shared library: `name` is
// its path, or what follows "libtarsia-".
tarsia_status plugin_find(const char *name, const tarsia_placement *placement,
                          struct plugin *plugin, tarsia_error *error);

// The key of a setting for this plug-in, without its prefix; NULL if it is for another.
const char *plugin_setting_key(const char *name, const char *key);

// `plugin` must not move afterwards.
tarsia_status plugin_open(struct plugin *plugin, const tarsia_placement *placement,
                          struct region *region, tarsia_error *error);

// Gives the status of a call to the plug-in, and passes on what that wrote to `report`.
tarsia_status plugin_outcome(const struct plugin *plugin, tarsia_status status,
                             const tarsia_error *report, tarsia_error *error);

// Waits for the device.
tarsia_status plugin_finish(const struct plugin *plugin, tarsia_error *error);

static inline bool plugin_has_memory(const struct plugin *plugin) {
    return plugin->calls.allocate != NULL;
}

// Whether the plug-in stores the tensor's elements in another order than the host.
static inline bool plugin_permutes(const struct plugin *plugin, const tarsia_tensor *tensor) {
    return plugin->traits.is_channels_first && tensor->shape.rank == 4;
}

static inline size_t plugin_stored_bytes(const struct plugin *plugin, const tarsia_tensor *tensor) {
    return plugin->calls.stored_bytes != NULL ? plugin->calls.stored_bytes(plugin->device, tensor)
                                              : tarsia_tensor_bytes(tensor);
}

// Nodes as a plug-in sees them. It points into the graph, so adding a tensor invalidates it.
struct plugin_group {
    tarsia_backend_group description;
    int32_t *stored; // the tensor at each of a run's locations
    tarsia_group_needs needs;
    bool is_supported;
};

// Describes the nodes in memory from `region`, and asks the plug-in about them.
tarsia_status plugin_ask(const struct plugin *plugin, const tarsia_graph *graph,
                         tarsia_id_list nodes, struct region *region, struct plugin_group *group,
                         tarsia_error *error);

// The same, for only the answer. Of a view, it tells whether that can be one on the device.
tarsia_status plugin_supports(const struct plugin *plugin, const tarsia_graph *graph,
                              tarsia_id_list nodes, const tarsia_allocator *allocator,
                              bool *is_supported, tarsia_error *error);

#endif
