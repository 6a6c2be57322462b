// The interface between the schedule and whatever computes.
//
// Preparing, packing and running are separate. Preparing reads shapes and attributes and runs no
// kernel, so a plan can be made without packing, and for an instruction set that the host lacks.
#ifndef TARSIA_BACKENDS_BACKEND_H
#define TARSIA_BACKENDS_BACKEND_H

#include "backends/window.h"
#include "base/cpu.h"
#include "base/region.h"
#include "tarsia/program.h"

// All that a plan depends on, besides the graph.
struct target {
    isa_set isas;
    size_t thread_count;
    size_t cache_bytes; // the largest cache that a core has to itself
    bool leaves_weights_unpacked;
};

struct kernel_call {
    const void *parameters;
    const void *packed;
    const struct image *inputs; // one for each input operand
    struct image output;
    struct window window; // of the output; not empty
    void *scratch;        // this thread's, on a cache line and not initialised
    size_t block_pixels;  // what the scratch was sized for, if the kernel works in blocks
};

struct whole_call {
    const void *parameters;
    const void *packed;
    struct operator_call node; // with this run's addresses, and the scratch
};

// A kernel's own form of a node's constant inputs.
struct packing {
    size_t bytes;    // 0 if there is nothing to pack
    uint32_t inputs; // INPUT_BITs of the weights, for which a run gets no images
    // A hash of all else that the packed bytes depend on. With the inputs' addresses it identifies
    // them, so that nodes and sessions can share them.
    uint64_t format;
    // `packed` starts on a cache line and is not initialised.
    void (*pack)(const void *parameters, const struct operator_call *node, void *packed);
};

// How a backend will compute one node. It has either `run_whole` or `run_window`.
struct kernel {
    const char *name;
    const void *parameters;
    size_t scratch_bytes; // for each thread, unless it works in blocks
    struct packing packing;

    // Computes the whole node from dense operands, on one thread.
    tarsia_status (*run_whole)(const struct whole_call *call, tarsia_error *error);

    // Computes any window of the single output, with the same result however it is divided. It
    // touches no byte outside its operands' elements. Subnormal floats count as zero.
    void (*run_window)(const struct kernel_call *call);
    // A window's channels start at a multiple of this, and end at one or at the last. An
    // element-wise kernel or a copy takes any, and this only keeps threads apart.
    int32_t channel_step;
    // No input has gaps between its pixels, nor between its rows unless input_rows gives only some.
    // Otherwise any image may have wider strides than its elements need.
    bool needs_dense_input;
    // It computes rows 2n and 2n + 1 together, so a window had better not part them.
    bool pairs_rows;
    // Threads do better to share out the channels, as the weights outweigh the activations.
    bool prefers_channel_split;
    // For a kernel that only copies: where each input lies in the output. It skips an input that
    // is there already.
    const struct window *input_places;
    bool fills_around_inputs;

    // The rough cost of the whole node on one core, with its operands in cache.
    uint64_t cycles;
    uint64_t call_cycles; // what each further band of rows adds
    // A kernel may go through its weights once for each block of output pixels, at a further cost
    // of `block_cycles`. This is then the best size; smaller blocks need less scratch.
    size_t block_pixels;
    uint64_t block_cycles;
    size_t (*block_scratch_bytes)(const void *parameters, size_t block_pixels);
};

static inline size_t kernel_scratch_bytes(const struct kernel *kernel, size_t block_pixels) {
    return kernel->block_pixels == 0
               ? kernel->scratch_bytes
               : kernel->block_scratch_bytes(kernel->parameters, block_pixels);
}

struct kernel_request {
    const struct operator_descriptor *descriptor;
    // Verified, with a non-empty output. It outlives the kernel.
    const struct operator_call *node;
    const struct target *target;
    struct region *region; // for the kernel's parameters
};

struct backend {
    const char *name;
    // Fills in the zeroed `kernel`, or leaves its name NULL to pass the node to the next backend.
    tarsia_status (*prepare)(const struct kernel_request *request, struct kernel *kernel,
                             tarsia_error *error);
};

// Asks the backends in turn until one takes the node. The last takes every node.
tarsia_status kernel_choose(const struct backend *const *backends,
                            const struct kernel_request *request, struct kernel *kernel,
                            const char **backend_name, tarsia_error *error);

// Takes every node.
extern const struct backend reference_backend;
extern const struct backend cpu_backend;

// The CPU has all of `isas`.
tarsia_core_limit cpu_measure_limit(isa_set isas);

#endif
