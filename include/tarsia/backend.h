// Your own backend: a plug-in that takes some nodes of a model. docs/plugins.md is the guide.
//
// A plug-in needs this header alone, and does not link the library. Tarsia opens a device for each
// session, and calls its functions from one thread at a time, though not always the same one.
//
// To fail, a function writes error->message and returns another status than TARSIA_OK; `error` is
// never NULL. The library puts the backend's name before the message.
#ifndef TARSIA_BACKEND_H
#define TARSIA_BACKEND_H

#include <string.h>

#include "tarsia/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

// It changes whenever a plug-in that was built for the former one would no longer work.
#define TARSIA_BACKEND_VERSION 1

// ---- Devices ----

typedef struct tarsia_backend_setting {
    const char *key;
    const char *value;
} tarsia_backend_setting;

// Valid during `open`, but `notify` may be called with `notify_context` until `close`.
typedef struct tarsia_device_request {
    void *context; // the backend's
    // Those for this backend, without its name: "precision" for "opencl.precision".
    const tarsia_backend_setting *settings;
    size_t setting_count;
    // Tells the user of a fallback, in one line. Not NULL.
    void (*notify)(void *notify_context, const char *text);
    void *notify_context;
} tarsia_device_request;

// It comes zeroed.
typedef struct tarsia_device_traits {
    const char *description; // for people; valid until `close`
    size_t alignment;        // of offsets in its memory: a power of two, by default 64
    // Stored tensors of rank 4 have their elements in NCHW order, also in `upload` and `download`.
    // Their shapes, and all constants, are NHWC regardless.
    bool is_channels_first;
    bool fuses; // it is asked about groups of more than one node
    void *reserved[4];
} tarsia_device_traits;

// ---- Groups ----

typedef enum tarsia_operand_kind {
    TARSIA_OPERAND_ABSENT = 0,   // an optional input that is left out
    TARSIA_OPERAND_CONSTANT = 1, // tensor->data has its value
    TARSIA_OPERAND_STORED = 2,   // it lies at a run's locations[index]
    TARSIA_OPERAND_VIRTUAL = 3,  // the output of the group's node `index`, which has no memory
} tarsia_operand_kind;

typedef struct tarsia_backend_operand {
    tarsia_operand_kind kind;
    size_t index;
    const tarsia_tensor *tensor; // with its final shape; NULL if absent
} tarsia_backend_operand;

// A verified node, as docs/operators.md describes it. It has no state and no dynamic shape, and no
// operand is empty. Weights of a float32 node may be float16 constants.
typedef struct tarsia_backend_node {
    const char *operator_name;
    // Optional inputs are all there, if only as absent ones.
    const tarsia_backend_operand *inputs;
    size_t input_count;
    const tarsia_backend_operand *outputs;
    size_t output_count;
    const tarsia_attribute *attributes; // all of the operator's
    size_t attribute_count;
    // Each output element depends only on the input elements at its own, broadcast, position.
    bool is_elementwise;
} tarsia_backend_node;

// Nodes to be computed as one, each after those that it reads. With more than one, all have one
// output of the same shape, and only the last one's is stored. At most one is not element-wise, and
// it reads nothing virtual. An output overlaps no other operand.
typedef struct tarsia_backend_group {
    const tarsia_backend_node *nodes;
    size_t node_count;
    size_t stored_count; // the different tensors among its stored operands
} tarsia_backend_group;

// What a group will take. It comes zeroed.
typedef struct tarsia_group_needs {
    const char *kernel;   // a name for reports, valid until `close`; by default the operator's
    size_t scratch_bytes; // they are planned with the tensors
    size_t weight_bytes;  // of the device's copies of constants, for reports
    // For a lone reshape or the like: the output is the input's memory. Such a node is never
    // prepared or run, and Tarsia takes no other answer for one.
    bool is_view;
    void *reserved[4];
} tarsia_group_needs;

// A place in what `allocate` gave. A backend without `allocate` gets an address, and offset 0.
typedef struct tarsia_location {
    void *memory;
    size_t offset;
} tarsia_location;

typedef struct tarsia_backend_run {
    void *prepared;
    size_t group; // among those that were prepared together
    const tarsia_location *locations;
    tarsia_location scratch;
} tarsia_backend_run;

// ---- The backend ----

typedef struct tarsia_backend {
    uint32_t version; // TARSIA_BACKEND_VERSION
    const char *name; // as options and reports have it
    void *context;

    // TARSIA_UNSUPPORTED says that the machine has no such device, so that a later backend of the
    // user's list may stand in. An unknown setting is TARSIA_INVALID_ARGUMENT.
    tarsia_status (*open)(const tarsia_device_request *request, void **device,
                          tarsia_device_traits *traits, tarsia_error *error);
    void (*close)(void *device);

    // Asked of each node alone, and then of ever longer groups. It should be quick, and give the
    // same answer each time. The group is valid until it returns.
    bool (*supports)(void *device, const tarsia_backend_group *group, tarsia_group_needs *needs);

    // Compiles all of a program's groups, and copies their constants. They are supported, and
    // valid until `discard`.
    tarsia_status (*prepare)(void *device, const tarsia_backend_group *groups, size_t group_count,
                             void **prepared, tarsia_error *error);
    void (*discard)(void *device, void *prepared);

    // It may only queue the work, if there is a `finish`. A device keeps the order of its runs and
    // transfers.
    tarsia_status (*run)(void *device, const tarsia_backend_run *run, tarsia_error *error);
    // May be NULL. Waits for all that was queued.
    tarsia_status (*finish)(void *device, tarsia_error *error);
    // May be NULL. Whether queued work remains; it does not wait.
    bool (*is_busy)(void *device);

    // The next four are all NULL for a backend that works on dense tensors in the host's memory.
    // Otherwise Tarsia allocates one arena for each program, and lays it out.
    tarsia_status (*allocate)(void *device, size_t bytes, void **memory, tarsia_error *error);
    void (*release)(void *device, void *memory);
    // The host's side is dense and of the tensor's type. Both are done with it when they return.
    tarsia_status (*upload)(void *device, const tarsia_tensor *tensor, const void *source,
                            tarsia_location target, tarsia_error *error);
    tarsia_status (*download)(void *device, const tarsia_tensor *tensor, tarsia_location source,
                              void *target, tarsia_error *error);
    // May be NULL. A stored tensor's size on the device, if that is not its size on the host.
    size_t (*stored_bytes)(void *device, const tarsia_tensor *tensor);

    void *reserved[8]; // zero: room for later members
} tarsia_backend;

// What a plug-in's shared library defines.
extern TARSIA_API const tarsia_backend tarsia_plugin;

// NULL if the operator has no such attribute.
static inline const tarsia_attribute *tarsia_backend_attribute(const tarsia_backend_node *node,
                                                               const char *name) {
    for (size_t index = 0; index < node->attribute_count; index++) {
        if (strcmp(node->attributes[index].name, name) == 0) {
            return &node->attributes[index];
        }
    }
    return NULL;
}

#ifdef __cplusplus
}
#endif

#endif
