// Finds the lifetimes that LiteRT-Micro gives a model's tensors. It reads the file and not our
// graph, since that runtime takes the file's order and shapes as they stand.
#include "formats/tflite/micro_arena.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/tflite/loader.h"

enum {
    // Far beyond any real nesting of loops and branches. It stops a subgraph that calls itself.
    DEEPEST_CALL = 64,
    // A subgraph is read again for every call. This allows for millions of operators.
    EXTRA_ALLOWANCE = 64 << 20,
    CODE_VAR_HANDLE = 142,
};

// The operators that call subgraphs, by the schema's codes. Their options start with the subgraphs'
// numbers.
static const struct {
    int32_t code;
    uint8_t options_type;
    size_t callee_count;
} callers[] = {
    {118, 92, 2},  // IF
    {119, 93, 2},  // WHILE
    {129, 103, 1}, // CALL_ONCE
};

// Vela's command stream has the offsets of its own plan built in.
static const char compiled_operator[] = "ethos-u";

enum use {
    USE_READ = 1 << 0,
    USE_HELD = 1 << 1, // as a subgraph's input or output
    USE_COMPUTED = 1 << 2,
    USE_HANDLE = 1 << 3, // given by VAR_HANDLE, whose kernel keeps the bytes itself
};

struct subgraph {
    struct flatbuffer_table table;
    struct flatbuffer_vector tensors;
    struct flatbuffer_vector nodes;
    // Zeros until they are first used.
    struct micro_span *tensor_lives;
    struct micro_span *node_lives;
    uint8_t *uses; // of each tensor, as a set
};

struct walk {
    struct flatbuffer file;
    struct flatbuffer_vector codes;
    struct flatbuffer_vector file_buffers;
    struct subgraph *subgraphs;
    uint64_t time;
    size_t depth;
    struct micro_arena *arena;
    tarsia_error *error;
};

static struct flatbuffer_table code_of(const struct walk *walk, struct flatbuffer_table node) {
    return flatbuffer_table_at(walk->codes, flatbuffer_uint32(node, OPERATOR_CODE_INDEX));
}

// ---- Lifetimes ----

static void extend(struct micro_span *life, uint64_t time, bool begins) {
    if (begins && life->begin == 0) {
        life->begin = time;
    }
    life->end = time + 1;
}

// Notes a use, now, of the tensors that a field lists.
static void mark(const struct walk *walk, const struct subgraph *subgraph,
                 struct flatbuffer_table table, size_t field, enum use use) {
    const struct flatbuffer_vector numbers = flatbuffer_vector(table, field, sizeof(int32_t));
    for (size_t index = 0; index < numbers.count; index++) {
        // An omitted operand is -1.
        const size_t tensor = (size_t)flatbuffer_int32_at(numbers, index);
        if (tensor < subgraph->tensors.count) {
            extend(&subgraph->tensor_lives[tensor], walk->time, use != USE_READ);
            subgraph->uses[tensor] |= (uint8_t)use;
        }
    }
}

static tarsia_status walk_subgraph(struct walk *walk, size_t number);

static tarsia_status walk_callees(struct walk *walk, struct flatbuffer_table node) {
    const int32_t code = tflite_builtin_code(code_of(walk, node));
    for (size_t row = 0; row < COUNT_OF(callers); row++) {
        const size_t count = callers[row].code == code ? callers[row].callee_count : 0;
        for (size_t field = 0; field < count; field++) {
            const struct flatbuffer_table options =
                flatbuffer_union(node, OPERATOR_OPTIONS, callers[row].options_type);
            TRY(walk_subgraph(walk, flatbuffer_uint32(options, field)));
        }
    }
    return TARSIA_OK;
}

// The clock ticks on entering a subgraph and at each operator. An operator's inputs and outputs
// last through the subgraphs that it calls.
static tarsia_status walk_subgraph(struct walk *walk, size_t number) {
    if (number >= walk->arena->subgraph_count) {
        return FAIL(walk->error, TARSIA_INVALID_MODEL,
                    "expected a call of a subgraph below %zu, found %zu",
                    walk->arena->subgraph_count, number);
    }
    if (walk->depth == DEEPEST_CALL) {
        return FAIL(walk->error, TARSIA_UNSUPPORTED,
                    "expected calls at most %d deep, found subgraph %zu deeper or calling itself",
                    DEEPEST_CALL, number);
    }
    const struct subgraph *subgraph = &walk->subgraphs[number];
    flatbuffer_spend(&walk->file, subgraph->nodes.count * sizeof(uint32_t));
    TRY(flatbuffer_check(&walk->file, walk->error));
    walk->depth++;
    walk->time++;
    mark(walk, subgraph, subgraph->table, SUBGRAPH_INPUTS, USE_HELD);
    for (size_t index = 0; index < subgraph->nodes.count; index++) {
        const struct flatbuffer_table node = flatbuffer_table_at(subgraph->nodes, index);
        const bool gives_handle = tflite_builtin_code(code_of(walk, node)) == CODE_VAR_HANDLE;
        const enum use output_use = gives_handle ? USE_HANDLE : USE_COMPUTED;
        walk->time++;
        mark(walk, subgraph, node, OPERATOR_OUTPUTS, output_use);
        extend(&subgraph->node_lives[index], walk->time, true);
        TRY(walk_callees(walk, node));
        mark(walk, subgraph, node, OPERATOR_INPUTS, USE_READ);
        mark(walk, subgraph, node, OPERATOR_OUTPUTS, output_use);
        extend(&subgraph->node_lives[index], walk->time, true);
    }
    mark(walk, subgraph, subgraph->table, SUBGRAPH_OUTPUTS, USE_HELD);
    walk->depth--;
    return TARSIA_OK;
}

// ---- Buffers ----

static tarsia_status add_buffer(const struct walk *walk, struct micro_buffer buffer) {
    if (buffer.bytes > INT32_MAX) {
        return FAIL(walk->error, TARSIA_UNSUPPORTED,
                    "expected a size that fits LiteRT-Micro's 31-bit offsets, found a larger one "
                    "or a negative dimension");
    }
    if (buffer.bytes != 0) {
        buffer.bytes = round_up((size_t)buffer.bytes, MICRO_ALIGNMENT);
        // What is never used still gets its bytes, at a time before all others.
        buffer.life.end += buffer.life.end == 0;
        walk->arena->buffers[walk->arena->buffer_count++] = buffer;
    }
    return TARSIA_OK;
}

// `inferred` is our own view of the tensor.
static tarsia_status add_tensor(const struct walk *walk, const struct subgraph *subgraph,
                                size_t index, const tarsia_tensor *inferred) {
    const struct flatbuffer_table tensor = flatbuffer_table_at(subgraph->tensors, index);
    const size_t number = walk->arena->tensor_count++;
    const struct flatbuffer_table data =
        flatbuffer_table_at(walk->file_buffers, flatbuffer_uint32(tensor, TENSOR_BUFFER));
    // A variable lies in the arena's tail.
    if (tflite_read_buffer(data).bytes != NULL ||
        flatbuffer_uint32(tensor, TENSOR_TFLITE_EXTERNAL_BUFFER) != 0 ||
        flatbuffer_int8(tensor, TENSOR_IS_VARIABLE) != 0 ||
        (subgraph->uses[index] & USE_HANDLE) != 0) {
        return TARSIA_OK;
    }
    if (!micro_knows_type(tensor)) {
        return FAIL(walk->error, TARSIA_UNSUPPORTED,
                    "expected a type that LiteRT-Micro has a size for, found a string, a variant "
                    "or a newer type");
    }
    const size_t bytes = micro_tensor_bytes(tensor);
    // A shape that was left out looks like a scalar's.
    const bool is_unsized = (subgraph->uses[index] & USE_COMPUTED) != 0 &&
                            (flatbuffer_vector(tensor, TENSOR_SHAPE, sizeof(int32_t)).count == 0 ||
                             tarsia_tensor_bytes(inferred) > bytes);
    return add_buffer(walk, (struct micro_buffer){is_unsized ? MICRO_UNSIZED_TENSOR : MICRO_TENSOR,
                                                  number, bytes, subgraph->tensor_lives[index]});
}

static tarsia_status add_tensors(const struct walk *walk, const struct subgraph *subgraph,
                                 const tarsia_graph *graph) {
    for (size_t index = 0; index < subgraph->tensors.count; index++) {
        const tarsia_tensor *inferred = tarsia_graph_tensor(graph, (int32_t)index);
        const tarsia_status status = add_tensor(walk, subgraph, index, inferred);
        if (status != TARSIA_OK) {
            error_add_context(walk->error, "tensor '%s'", inferred->name);
            return status;
        }
    }
    return TARSIA_OK;
}

static tarsia_status add_scratch(const struct walk *walk, const struct subgraph *subgraph,
                                 size_t index, size_t number) {
    const struct flatbuffer_table node = flatbuffer_table_at(subgraph->nodes, index);
    const struct micro_span life = subgraph->node_lives[index];
    const int32_t code = tflite_builtin_code(code_of(walk, node));
    if (code == CUSTOM_CODE) {
        const char *name = flatbuffer_string(code_of(walk, node), CODE_CUSTOM_NAME);
        if (strcmp(name, compiled_operator) == 0) {
            return FAIL(walk->error, TARSIA_UNSUPPORTED,
                        "expected tensors that may move, found a model compiled for Ethos-U, which "
                        "needs the plan that it has");
        }
        walk->arena->custom_spans[walk->arena->custom_count++] = life;
    }
    const struct micro_scratch scratch = micro_operator_scratch(code, node, subgraph->tensors);
    for (size_t request = 0; request < COUNT_OF(scratch.bytes); request++) {
        const struct micro_buffer buffer = {MICRO_SCRATCH, number, scratch.bytes[request], life};
        const tarsia_status status = add_buffer(walk, buffer);
        if (status != TARSIA_OK) {
            error_add_context(walk->error, "the scratch of node %zu", index);
            return status;
        }
    }
    return TARSIA_OK;
}

static tarsia_status add_buffers(const struct walk *walk, const tarsia_graph *root) {
    for (size_t index = 0; index < walk->arena->subgraph_count; index++) {
        TRY(add_tensors(walk, &walk->subgraphs[index], tarsia_graph_subgraph(root, index)));
    }
    size_t number = 0;
    for (size_t index = 0; index < walk->arena->subgraph_count; index++) {
        for (size_t node = 0; node < walk->subgraphs[index].nodes.count; node++) {
            TRY(add_scratch(walk, &walk->subgraphs[index], node, number++));
        }
    }
    return TARSIA_OK;
}

// False if out of memory.
static bool open_subgraphs(struct walk *walk, struct flatbuffer_vector tables,
                           struct region *region) {
    walk->subgraphs = region_allocate(region, tables.count, sizeof(*walk->subgraphs));
    if (walk->subgraphs == NULL) {
        return false;
    }
    size_t tensor_count = 0;
    size_t node_count = 0;
    for (size_t index = 0; index < tables.count; index++) {
        struct subgraph *subgraph = &walk->subgraphs[index];
        subgraph->table = flatbuffer_table_at(tables, index);
        subgraph->tensors = flatbuffer_tables(subgraph->table, SUBGRAPH_TENSORS);
        subgraph->nodes = flatbuffer_tables(subgraph->table, SUBGRAPH_OPERATORS);
        subgraph->tensor_lives =
            region_allocate(region, subgraph->tensors.count, sizeof(struct micro_span));
        subgraph->node_lives =
            region_allocate(region, subgraph->nodes.count, sizeof(struct micro_span));
        subgraph->uses = region_allocate(region, subgraph->tensors.count, sizeof(uint8_t));
        if (subgraph->tensor_lives == NULL || subgraph->node_lives == NULL ||
            subgraph->uses == NULL) {
            return false;
        }
        tensor_count += subgraph->tensors.count;
        node_count += subgraph->nodes.count;
    }
    *walk->arena = (struct micro_arena){
        .buffers = region_allocate(region, tensor_count + node_count * MICRO_MOST_SCRATCH_BUFFERS,
                                   sizeof(struct micro_buffer)),
        .custom_spans = region_allocate(region, node_count, sizeof(struct micro_span)),
        .subgraph_count = tables.count,
    };
    return walk->arena->buffers != NULL && walk->arena->custom_spans != NULL;
}

tarsia_status micro_read_arena(const tarsia_model *model, struct region *region,
                               struct micro_arena *arena, tarsia_error *error) {
    size_t size = 0;
    const void *bytes = tarsia_model_bytes(model, &size);
    struct walk walk = {.file = flatbuffer_make(bytes, size), .arena = arena, .error = error};
    walk.file.allowance = saturating_add(walk.file.allowance, EXTRA_ALLOWANCE);
    const struct flatbuffer_table root = flatbuffer_root(&walk.file);
    walk.codes = flatbuffer_tables(root, MODEL_OPERATOR_CODES);
    walk.file_buffers = flatbuffer_tables(root, MODEL_BUFFERS);
    if (!open_subgraphs(&walk, flatbuffer_tables(root, MODEL_SUBGRAPHS), region)) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    TRY(walk_subgraph(&walk, 0));
    TRY(add_buffers(&walk, tarsia_model_graph(model)));
    return flatbuffer_check(&walk.file, error);
}
