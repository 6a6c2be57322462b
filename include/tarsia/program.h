// A program: a model compiled for fixed shapes and a target. It states the exact memory that a
// session will take, and making one packs no weights and allocates no arena.
//
// A program never changes, and may be read from many threads at once.
#ifndef TARSIA_PROGRAM_H
#define TARSIA_PROGRAM_H

#include "tarsia/model.h"
#include "tarsia/placement.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tarsia_program tarsia_program;

#define TARSIA_MAX_THREADS 256

// Replaces an input's shape. An input that marks dynamic axes may change only those, unless the
// options have `free_shapes`.
typedef struct tarsia_input_shape {
    const char *name; // the tensor's name or its name in the signature; NULL to use `index`
    size_t index;
    tarsia_shape shape;
} tarsia_input_shape;

typedef enum tarsia_layout {
    TARSIA_LAYOUT_NHWC = 0, // as the model has it
    TARSIA_LAYOUT_NCHW = 1,
} tarsia_layout;

// How the caller sees an input or output. Conversions are nodes of the program, whose inputs and
// outputs describe the result. Shapes are given in it too.
typedef struct tarsia_form {
    tarsia_layout layout; // of a tensor of rank 4
    bool as_float;        // float32 in place of quantised int8, uint8 or int16
} tarsia_form;

// The form of one input or output. It is an error if it cannot apply.
typedef struct tarsia_port_form {
    bool is_output;
    const char *name; // the tensor's name or its name in the signature; NULL to use `index`
    size_t index;
    tarsia_form form;
} tarsia_port_form;

typedef enum tarsia_memory_goal {
    TARSIA_MEMORY_FAST = 0,   // the least memory that costs no speed
    TARSIA_MEMORY_MIN = 1,    // the least memory
    TARSIA_MEMORY_BUDGET = 2, // the fastest plan whose arena fits `arena_budget`
} tarsia_memory_goal;

// How much is fused. Results are the same; the last two are for comparing and debugging.
typedef enum tarsia_fusion {
    TARSIA_FUSION_ALL = 0,
    TARSIA_FUSION_EPILOGUES = 1, // all but depth-first: each step computes its whole output
    TARSIA_FUSION_NONE = 2,      // a step for each node, in the model's order
} tarsia_fusion;

// In what order groups run. For one placement, results are the same. TARSIA_MEMORY_MIN, and a
// budget that no other order meets, give the linear one.
typedef enum tarsia_executor {
    TARSIA_EXECUTOR_LINEAR = 0, // a fixed one, which needs the least memory
    // One at a time, as their inputs become ready, so that the CPU works while a device is busy.
    TARSIA_EXECUTOR_DATAFLOW = 1,
    TARSIA_EXECUTOR_PARALLEL = 2, // independent branches and different backends at once
} tarsia_executor;

// Nanoseconds since the start of the run. Steps that take turns in a group divide its time.
typedef struct tarsia_step_time {
    uint64_t start;
    uint64_t end;
} tarsia_step_time;

// A group's steps all start, and then all end.
typedef struct tarsia_step_event {
    size_t step;
    bool has_ended;
    tarsia_step_time time; // once it has ended
} tarsia_step_event;

// The struct is copied; `context` must outlive the program or session. Either function may be NULL.
typedef struct tarsia_observer {
    // Called before and after each step of the entry's graph. It implies the `profile` option. The
    // parallel executor calls it from several threads at once.
    void (*step)(void *context, const tarsia_step_event *event);
    // Told of each fallback, such as a missing device or a damaged cache, in one line.
    void (*note)(void *context, const char *text);
    void *context;
    void *reserved[3]; // zero: room for later members
} tarsia_observer;

// All zeros, or a NULL pointer to the options, selects the defaults. Nothing that the options point
// to is needed after the call that takes them.
typedef struct tarsia_options {
    // Default: the cores that the process may use.
    int32_t threads;
    // "cpu" (the default), "reference", "opencl", or another plug-in's name or path; or several,
    // comma-separated, in order of preference. What none of them takes runs on the CPU.
    const char *backends;
    // A cap: "generic", "avx2", "avxvnni", "avx512", "avx512vnni", "amx", "neon", "dotprod" or
    // "i8mm". A program is planned for that very set; a session uses as much of it as the CPU has.
    const char *isa;
    // Default: subgraph 0.
    const char *signature;
    const tarsia_input_shape *shapes;
    size_t shape_count;
    // For every input and output that it can apply to, other than state.
    tarsia_form form;
    // These replace `form` for single inputs and outputs of the entry point that `signature` gives.
    const tarsia_port_form *port_forms;
    size_t port_form_count;
    // Tensors of the model's graph to keep readable after a run, which no fusion then does away
    // with: see tarsia_session_tensor_data.
    tarsia_id_list kept_tensors;
    // The session allocates no arena: the caller gives one with tarsia_session_bind_arena.
    bool caller_arena;
    // The session allocates no inputs or outputs: the caller binds every one.
    bool caller_buffers;
    // The session times each step, and so waits for a device after each: see
    // tarsia_session_step_time.
    bool profile;
    // Kernels read weights from the model's bytes, which may lie in flash, and no copy is made.
    // Runs are slower.
    bool unpacked_weights;
    tarsia_memory_goal memory;
    // A budget that cannot be met is TARSIA_OUT_OF_MEMORY, and the message has the least that would
    // do: the arena_bytes of TARSIA_MEMORY_MIN, which is the same for any number of threads.
    size_t arena_budget;
    tarsia_fusion fusion;
    // The largest cache that a core has to itself, which the plan depends on. Default: the host's.
    size_t cache_bytes;
    // The most that dynamic tensors may take; a run that needs more fails. Default: no limit.
    size_t pool_limit;
    // A file that keeps a new session's packed weights, which later ones then map. It is written if
    // it is missing, damaged, or made for another model, instruction set or release.
    const char *weight_file;
    // Inputs may take any shape, of any rank, whatever axes they mark as dynamic. LiteRT allows
    // that.
    bool free_shapes;
    const tarsia_placement *placement;
    const tarsia_observer *observer;
    tarsia_executor executor;
    void *reserved[11]; // zero: room for later options
} tarsia_options;

typedef struct tarsia_memory {
    size_t arena_bytes;       // all that a run writes but outputs and state; kernel scratch counts
    size_t io_bytes;          // inputs and outputs
    size_t state_bytes;       // what is kept from one run to the next
    size_t weight_bytes;      // packed or converted weights, which a model's sessions share
    size_t bookkeeping_bytes; // the model, the program, one session, and alignment padding
    size_t loading_bytes;     // what opening and compiling briefly need beyond the five above
    // The sum of the six above: the smallest block for tarsia_allocator_from_block in which the
    // model opens and a session with memory of its own runs. Stacks and the file come on top.
    size_t total_bytes;
    size_t lower_bound_bytes; // no placement of the same buffers has a smaller arena
    bool optimal;             // arena_bytes is proven least for these buffers
    // The most activation bytes live at once when the file's nodes run in order, none in place.
    size_t layerwise_bound_bytes;
    // Some shapes depend on data, so a pool comes on top of total_bytes.
    bool uses_pool;
    size_t peak_step; // the first at which the most of the arena is in use
} tarsia_memory;

typedef enum tarsia_storage {
    TARSIA_STORAGE_NONE = 0,      // not needed, or simplified away
    TARSIA_STORAGE_USER = 1,      // an input's or output's buffer
    TARSIA_STORAGE_CONSTANT = 2,  // the model's file, or a packed copy
    TARSIA_STORAGE_STATE = 3,     // the session's
    TARSIA_STORAGE_AUXILIARY = 4, // an arena, from its producer to its last consumer
    TARSIA_STORAGE_SCRATCH = 5,   // the arena, for one step
    TARSIA_STORAGE_VIEW =
        6, // another tensor's bytes: a reshape, a result in place, a concat's input
    TARSIA_STORAGE_VIRTUAL = 7, // never whole: a tile or a few rows in its group's scratch
    TARSIA_STORAGE_DYNAMIC = 8, // the session's pool, as its shape depends on data
} tarsia_storage;

// A kernel, with the element-wise kernels that follow it over each tile.
typedef struct tarsia_step {
    int32_t node; // the main one, in the program's graph
    const char *backend;
    const char *kernel; // the main node's
    uint64_t macs;
    size_t scratch_bytes; // for all threads together; a part of its group's
    tarsia_id_list nodes; // all of them, in order; the last gives the step's output
    size_t group;
    int32_t band_rows; // the output rows that it computes at a time
} tarsia_step;

// Why a group does not go on to the next step.
typedef enum tarsia_group_end {
    TARSIA_GROUP_END_LAST = 0,        // there is none
    TARSIA_GROUP_END_FUSION_OFF = 1,  // by the options
    TARSIA_GROUP_END_NO_BANDS = 2,    // one of the two cannot be computed by rows
    TARSIA_GROUP_END_WHOLE_INPUT = 3, // it needs all rows of a result, or reads one reshaped
    TARSIA_GROUP_END_LENGTH = 4,      // the group is as long as one may be
    TARSIA_GROUP_END_MEMORY = 5,      // the longer group would not fit the arena
    TARSIA_GROUP_END_SPEED = 6,       // the longer group would fit, but the run would be no faster
} tarsia_group_end;

// Steps that run together: one alone, or several that take turns on bands of rows.
typedef struct tarsia_group {
    size_t first_step;
    size_t step_count;
    int32_t threads;
    // Each thread has its own rows and line buffers. Otherwise the threads share each band.
    bool has_private_bands;
    size_t scratch_bytes; // line buffers, tiles and kernels' scratch, for all threads together
    tarsia_group_end end;
} tarsia_group;

// One planned block of the arena.
typedef struct tarsia_arena_buffer {
    tarsia_storage storage; // auxiliary or scratch
    int32_t tensor;         // the first tensor to live in it; TARSIA_NONE for scratch
    size_t offset;
    size_t bytes;
    size_t first_step;
    size_t last_step; // inclusive
    // The buffer whose consumed rows this one's first group may overwrite, or TARSIA_NONE.
    int32_t overwrites;
} tarsia_arena_buffer;

// A plug-in that a program has opened. Its memory is not part of total_bytes, but for the tensors
// and scratch of one that works in the host's memory.
typedef struct tarsia_device {
    const char *backend;
    const char *description;
    size_t step_count;   // transfers included
    size_t arena_bytes;  // on the device
    size_t weight_bytes; // as the plug-in states them
} tarsia_device;

// Fails with TARSIA_UNSUPPORTED, naming every kind of node that cannot be run.
TARSIA_API tarsia_status tarsia_program_compile(const tarsia_model *model,
                                                const tarsia_options *options,
                                                tarsia_program **program, tarsia_error *error);

// Accepts NULL.
TARSIA_API void tarsia_program_destroy(tarsia_program *program);

TARSIA_API const tarsia_memory *tarsia_program_memory(const tarsia_program *program);
TARSIA_API int32_t tarsia_program_threads(const tarsia_program *program);
TARSIA_API const char *tarsia_program_isa(const tarsia_program *program);
TARSIA_API tarsia_executor tarsia_program_executor(const tarsia_program *program);

// How long ordering, grouping and placing took, in nanoseconds.
TARSIA_API uint64_t tarsia_program_planning_time(const tarsia_program *program);

// The simplified graph with its final shapes. Tensors and nodes keep the numbers that they have in
// the model; a node that was simplified away has no inputs and no outputs. Its subgraphs are the
// copies that each call has. Between backends it has nodes "upload", "download" and "relabel".
TARSIA_API const tarsia_graph *tarsia_program_graph(const tarsia_program *program);

// Below, an index out of range gives NULL or TARSIA_STORAGE_NONE.

TARSIA_API size_t tarsia_program_input_count(const tarsia_program *program);
TARSIA_API const tarsia_tensor *tarsia_program_input(const tarsia_program *program, size_t index);
TARSIA_API size_t tarsia_program_output_count(const tarsia_program *program);
TARSIA_API const tarsia_tensor *tarsia_program_output(const tarsia_program *program, size_t index);

TARSIA_API size_t tarsia_program_step_count(const tarsia_program *program);
TARSIA_API const tarsia_step *tarsia_program_step(const tarsia_program *program, size_t index);

TARSIA_API size_t tarsia_program_group_count(const tarsia_program *program);
TARSIA_API const tarsia_group *tarsia_program_group(const tarsia_program *program, size_t index);

TARSIA_API size_t tarsia_program_buffer_count(const tarsia_program *program);
TARSIA_API const tarsia_arena_buffer *tarsia_program_buffer(const tarsia_program *program,
                                                            size_t index);

TARSIA_API size_t tarsia_program_device_count(const tarsia_program *program);
TARSIA_API const tarsia_device *tarsia_program_device(const tarsia_program *program, size_t index);

TARSIA_API tarsia_storage tarsia_program_tensor_storage(const tarsia_program *program,
                                                        int32_t tensor);

// The number of the buffer of the host's arena that holds the tensor, or TARSIA_NONE.
TARSIA_API int32_t tarsia_program_tensor_buffer(const tarsia_program *program, int32_t tensor);

// The number of the group that computes the tensor, or TARSIA_NONE.
TARSIA_API int32_t tarsia_program_tensor_group(const tarsia_program *program, int32_t tensor);

// As tarsia_graph_write_dot, with the groups, each tensor's storage class, and a colour for each
// backend.
TARSIA_API tarsia_status tarsia_program_write_dot(const tarsia_program *program,
                                                  tarsia_write_function write, void *context,
                                                  tarsia_error *error);

// A word such as "auxiliary".
TARSIA_API const char *tarsia_storage_name(tarsia_storage storage);

// A word such as "linear"; NULL for a value that is none.
TARSIA_API const char *tarsia_executor_name(tarsia_executor executor);

// A word such as "whole-input", and a phrase for people.
TARSIA_API const char *tarsia_group_end_name(tarsia_group_end end);
TARSIA_API const char *tarsia_group_end_text(tarsia_group_end end);

// The name of instruction set number `index`, from 0, or NULL after the last. `usable`, which may
// be NULL, tells whether this build has kernels for it and this CPU runs them.
TARSIA_API const char *tarsia_isa_name(size_t index, bool *usable);

// Billions of multiply-accumulates a second.
typedef struct tarsia_core_limit {
    double float32;
    double int8; // with sums that cannot saturate
} tarsia_core_limit;

// Times this core's multipliers under a cap on the instruction set, which may be NULL. That takes
// some 30 ms.
TARSIA_API tarsia_status tarsia_measure_core_limit(const char *isa, tarsia_core_limit *limit,
                                                   tarsia_error *error);

#ifdef __cplusplus
}
#endif

#endif
