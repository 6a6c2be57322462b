// The model's top level: subgraphs, signatures and metadata.
#include "formats/tflite.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/tflite/loader.h"
#include "graph/limits.h"

tarsia_status tflite_read_ids(struct tflite_loader *loader, struct flatbuffer_table table,
                              size_t field, tarsia_id_list *list) {
    const struct flatbuffer_vector ids = flatbuffer_vector(table, field, sizeof(int32_t));
    list->ids = region_copy(&loader->temporary, ids.bytes, ids.count, sizeof(int32_t));
    list->count = ids.count;
    return list->ids == NULL ? FAIL_OUT_OF_MEMORY(loader->error) : TARSIA_OK;
}

typedef tarsia_status (*table_reader)(struct tflite_loader *loader, struct flatbuffer_table table);

// Reads every table of a vector. A failure gains `kind` and the table's number as context.
static tarsia_status read_each(struct tflite_loader *loader, struct flatbuffer_vector tables,
                               table_reader read, const char *kind) {
    for (size_t index = 0; index < tables.count; index++) {
        const tarsia_status status = read(loader, flatbuffer_table_at(tables, index));
        if (status != TARSIA_OK) {
            error_add_context(loader->error, "%s %zu", kind, index);
            return status;
        }
        TRY(flatbuffer_check(&loader->file, loader->error));
    }
    return TARSIA_OK;
}

// A constant with no elements, such as the shape of a scalar, has an empty buffer just as an
// activation does. It is told apart by having no source.
static void mark_empty_constants(tarsia_graph *graph) {
    static const uint64_t nothing = 0;
    for (size_t index = 0; index < graph->tensor_count; index++) {
        struct graph_tensor *tensor = &graph->tensors[index];
        if (tensor->description.data == NULL && tensor->description.flags == 0 &&
            tensor->producer == TARSIA_NONE && !tensor->is_input &&
            tarsia_shape_elements(&tensor->description.shape) == 0) {
            tensor->description.data = &nothing;
        }
    }
}

static tarsia_status read_subgraph(struct tflite_loader *loader, struct flatbuffer_table table) {
    const struct flatbuffer_vector tensors = flatbuffer_tables(table, SUBGRAPH_TENSORS);
    const struct flatbuffer_vector nodes = flatbuffer_tables(table, SUBGRAPH_OPERATORS);
    const bool channels_first = loader->dialect == DIALECT_CIRCLE &&
                                flatbuffer_int8(table, SUBGRAPH_CIRCLE_DATA_FORMAT) != 0;
    loader->subgraph_obstacle =
        channels_first ? "expected channels-last data, found a channels-first subgraph" : NULL;
    TRY(graph_reserve(loader->graph, tensors.count, nodes.count, loader->error));
    loader->tensor_obstacles = region_allocate(&loader->temporary, tensors.count, sizeof(char *));
    if (loader->tensor_obstacles == NULL) {
        return FAIL_OUT_OF_MEMORY(loader->error);
    }
    loader->tensor_tables = tensors;
    TRY(read_each(loader, tensors, tflite_read_tensor, "tensor"));
    TRY(read_each(loader, nodes, tflite_read_node, "node"));

    tarsia_id_list inputs;
    tarsia_id_list outputs;
    TRY(tflite_read_ids(loader, table, SUBGRAPH_INPUTS, &inputs));
    TRY(tflite_read_ids(loader, table, SUBGRAPH_OUTPUTS, &outputs));
    TRY(tarsia_graph_set_interface(loader->graph, inputs, outputs, loader->error));
    mark_empty_constants(loader->graph);
    return TARSIA_OK;
}

static tarsia_status read_subgraphs(struct tflite_loader *loader, struct flatbuffer_table model,
                                    tarsia_graph *root) {
    const struct flatbuffer_vector tables = flatbuffer_tables(model, MODEL_SUBGRAPHS);
    if (tables.count == 0) {
        return FAIL(loader->error, TARSIA_INVALID_MODEL, "expected a subgraph, found none");
    }
    TRY(check_limit(tables.count, MOST_SUBGRAPHS, "subgraphs", loader->error));
    loader->graph = root;
    for (size_t index = 0; index < tables.count; index++) {
        if (index > 0) {
            TRY(tarsia_graph_add_subgraph(root, &loader->graph, loader->error));
        }
        const tarsia_status status = read_subgraph(loader, flatbuffer_table_at(tables, index));
        if (status != TARSIA_OK) {
            if (tables.count > 1) {
                error_add_context(loader->error, "subgraph %zu", index);
            }
            return status;
        }
    }
    return TARSIA_OK;
}

// One side of a signature. The file maps names to tensors in any order.
struct signature_side {
    struct flatbuffer_vector maps;
    const tarsia_graph *graph;
    tarsia_id_list tensors;
};

// Lists a side's names in the subgraph's order. A tensor that it leaves out keeps its own name.
// `by_tensor` has an entry for every tensor, which is NULL before and after.
static tarsia_status order_names(struct tflite_loader *loader, struct signature_side side,
                                 const char **by_tensor, const char *const **ordered) {
    flatbuffer_spend(&loader->file, side.tensors.count * sizeof(int32_t));
    TRY(flatbuffer_check(&loader->file, loader->error));
    const char **names = region_allocate(loader->kept, side.tensors.count, sizeof(*names));
    if (names == NULL) {
        return FAIL_OUT_OF_MEMORY(loader->error);
    }
    for (size_t index = 0; index < side.maps.count; index++) {
        const struct flatbuffer_table map = flatbuffer_table_at(side.maps, index);
        const size_t tensor = flatbuffer_uint32(map, TENSOR_MAP_TENSOR);
        if (tensor >= side.graph->tensor_count) {
            return FAIL(loader->error, TARSIA_INVALID_MODEL,
                        "expected a signature to name a tensor below %zu, found %zu",
                        side.graph->tensor_count, tensor);
        }
        by_tensor[tensor] = flatbuffer_string(map, TENSOR_MAP_NAME);
    }
    for (size_t index = 0; index < side.tensors.count; index++) {
        const int32_t tensor = side.tensors.ids[index];
        names[index] = by_tensor[tensor] != NULL ? by_tensor[tensor]
                                                 : side.graph->tensors[tensor].description.name;
    }
    for (size_t index = 0; index < side.maps.count; index++) {
        by_tensor[flatbuffer_uint32(flatbuffer_table_at(side.maps, index), TENSOR_MAP_TENSOR)] =
            NULL;
    }
    *ordered = names;
    return TARSIA_OK;
}

static tarsia_status read_signature(struct tflite_loader *loader, struct flatbuffer_table table,
                                    const char **by_tensor, tarsia_signature *signature) {
    const struct graph_family *family = loader->graph->family;
    signature->name = flatbuffer_string(table, SIGNATURE_KEY);
    signature->subgraph = flatbuffer_uint32(table, SIGNATURE_SUBGRAPH);
    if (signature->subgraph >= family->subgraph_count) {
        return FAIL(loader->error, TARSIA_INVALID_MODEL,
                    "expected signature '%s' to name a subgraph below %zu, found %zu",
                    signature->name, family->subgraph_count, signature->subgraph);
    }
    const tarsia_graph *graph = family->subgraphs[signature->subgraph];
    const struct signature_side inputs = {flatbuffer_tables(table, SIGNATURE_INPUTS), graph,
                                          graph->inputs};
    const struct signature_side outputs = {flatbuffer_tables(table, SIGNATURE_OUTPUTS), graph,
                                           graph->outputs};
    signature->input_count = graph->inputs.count;
    signature->output_count = graph->outputs.count;
    TRY(order_names(loader, inputs, by_tensor, &signature->input_names));
    return order_names(loader, outputs, by_tensor, &signature->output_names);
}

static tarsia_status read_signatures(struct tflite_loader *loader, struct flatbuffer_table model) {
    struct graph_family *family = loader->graph->family;
    size_t most_tensors = 0;
    for (size_t index = 0; index < family->subgraph_count; index++) {
        most_tensors = max_size(most_tensors, family->subgraphs[index]->tensor_count);
    }
    const struct flatbuffer_vector tables = flatbuffer_tables(model, MODEL_SIGNATURES);
    tarsia_signature *signatures = region_allocate(loader->kept, tables.count, sizeof(*signatures));
    const char **by_tensor = region_allocate(&loader->temporary, most_tensors, sizeof(*by_tensor));
    if (signatures == NULL || by_tensor == NULL) {
        return FAIL_OUT_OF_MEMORY(loader->error);
    }
    for (size_t index = 0; index < tables.count; index++) {
        TRY(read_signature(loader, flatbuffer_table_at(tables, index), by_tensor,
                           &signatures[index]));
    }
    family->signatures = signatures;
    family->signature_count = tables.count;
    return TARSIA_OK;
}

static tarsia_status read_metadata(struct tflite_loader *loader, struct flatbuffer_table model) {
    const struct flatbuffer_vector tables = flatbuffer_tables(model, MODEL_METADATA);
    struct metadata_entry *entries = region_allocate(loader->kept, tables.count, sizeof(*entries));
    if (entries == NULL) {
        return FAIL_OUT_OF_MEMORY(loader->error);
    }
    for (size_t index = 0; index < tables.count; index++) {
        const struct flatbuffer_table table = flatbuffer_table_at(tables, index);
        struct tflite_buffer *buffer = NULL;
        TRY(tflite_find_buffer(loader, table, METADATA_BUFFER, &buffer));
        entries[index] = (struct metadata_entry){flatbuffer_string(table, METADATA_NAME),
                                                 buffer->bytes, buffer->size};
    }
    loader->graph->family->metadata = entries;
    loader->graph->family->metadata_count = tables.count;
    return TARSIA_OK;
}

static tarsia_status read_model(struct tflite_loader *loader, tarsia_graph *root) {
    const struct flatbuffer_table model = flatbuffer_root(&loader->file);
    // Writers of circle files disagree on the version, and its readers ignore it.
    const size_t version = flatbuffer_uint32(model, MODEL_VERSION);
    if (loader->dialect == DIALECT_TFLITE && version != TFLITE_SCHEMA_VERSION) {
        return FAIL(loader->error, TARSIA_UNSUPPORTED, "expected schema version %d, found %zu",
                    TFLITE_SCHEMA_VERSION, version);
    }
    TRY(tflite_read_operator_codes(loader, model));
    TRY(tflite_read_buffers(loader, model));
    TRY(read_subgraphs(loader, model, root));
    TRY(read_signatures(loader, model));
    return read_metadata(loader, model);
}

tarsia_status tflite_read(const unsigned char *bytes, size_t size, enum tflite_dialect dialect,
                          tarsia_graph *graph, tarsia_error *error) {
    struct tflite_loader loader = {
        .file = flatbuffer_make(bytes, size),
        .dialect = dialect,
        .kept = graph_region(graph),
        .temporary = graph_temporary_region(graph),
        .error = error,
    };
    const tarsia_status status = read_model(&loader, graph);
    region_release(&loader.temporary);
    // Damage reads as absent fields, so it is the true cause of any other failure.
    TRY(flatbuffer_check(&loader.file, error));
    // The graph blames its caller for a bad number or attribute, but here the file chose them.
    if (status == TARSIA_INVALID_ARGUMENT) {
        if (error != NULL) {
            error->status = TARSIA_INVALID_MODEL;
        }
        return TARSIA_INVALID_MODEL;
    }
    return status;
}
