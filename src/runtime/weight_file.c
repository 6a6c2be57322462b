// The file is a header, the records, and then each record's bytes on a cache line of their own.
#include "runtime/weight_file.h"

#include <stdatomic.h>
#include <string.h>

#include "base/allocator.h"
#include "base/error.h"
#include "base/hash.h"

// Raise it when a packing changes but keeps its format and its size.
static const uint64_t packing_version = 1;

static const char magic[8] = "TarsiaWt";

struct header {
    char magic[sizeof(magic)];
    uint64_t origin; // stands for the model and the library
    uint64_t record_count;
    uint64_t records_checksum;
};

// As a weight_key, but with the numbers of tensors for addresses. The format names the microkernel,
// and so the instruction set.
struct name {
    uint64_t subgraph;
    int32_t sources[MOST_PACKED_INPUTS];
    uint64_t format;
    uint64_t bytes;
};

struct record {
    struct name name;
    uint64_t offset;
    uint64_t checksum;
};

static struct name name_of(const tarsia_graph *graph, const struct link *link) {
    struct name name = {graph->number, .format = link->kernel.packing.format,
                        .bytes = link->kernel.packing.bytes};
    packed_sources(graph, link, name.sources);
    return name;
}

// A model's file is known by what the system says of it, so that it need not be read.
static uint64_t origin_of(const tarsia_model *model) {
    const struct graph_family *family = model->graph->family;
    uint64_t hash = hash_bytes(HASH_START, TARSIA_VERSION, sizeof(TARSIA_VERSION));
    hash = hash_bytes(hash, &packing_version, sizeof(packing_version));
    if (model->file.bytes != NULL && model->data_files == NULL) {
        return hash_bytes(hash, &model->file_identity, sizeof(model->file_identity));
    }
    if (model->bytes != NULL && model->data_files == NULL) {
        return hash_long(hash, model->bytes, model->size);
    }
    for (size_t number = 0; number < family->subgraph_count; number++) {
        const tarsia_graph *graph = family->subgraphs[number];
        for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
            const tarsia_tensor *tensor = &graph->tensors[id].description;
            const size_t blocks = tensor->blocks.size != 0 ? tarsia_shape_elements(&tensor->shape) /
                                                                 (size_t)tensor->blocks.size
                                                           : 0;
            hash = hash_long(hash, tensor->data, tensor->data_bytes);
            hash = hash_long(hash, tensor->blocks.scales, blocks * sizeof(uint16_t));
        }
    }
    return hash;
}

// Never 0, which is what a file system without seals gives.
static uint32_t seal_of(const struct header *header) {
    return 1 + (uint32_t)((header->origin ^ header->records_checksum) % (SEAL_COUNT - 1));
}

// ---- Reading ----

static const struct header *header_of(const struct mapped_file *file) {
    return (const void *)file->bytes;
}

static const struct record *records_of(const struct mapped_file *file) {
    return (const void *)(header_of(file) + 1);
}

struct inspection {
    const struct mapped_file *file;
    bool is_sealed; // it is as it was written, so its weights need not be read
    atomic_size_t next_record;
    atomic_bool is_damaged;
};

static void inspect_records(void *context, size_t task, size_t thread) {
    (void)task;
    (void)thread;
    struct inspection *inspection = context;
    const struct mapped_file *file = inspection->file;
    for (size_t number = atomic_fetch_add(&inspection->next_record, 1);
         number < header_of(file)->record_count;
         number = atomic_fetch_add(&inspection->next_record, 1)) {
        const struct record *record = &records_of(file)[number];
        const bool is_inside = record->offset % BLOCK_ALIGNMENT == 0 &&
                               record->offset <= file->size &&
                               record->name.bytes <= file->size - record->offset;
        if (is_inside) {
            platform_prefault(file->bytes + record->offset, (size_t)record->name.bytes, false);
        }
        if (!is_inside || (!inspection->is_sealed &&
                           record->checksum != hash_long(HASH_START, file->bytes + record->offset,
                                                         (size_t)record->name.bytes))) {
            atomic_store(&inspection->is_damaged, true);
        }
    }
}

static bool is_fresh(const struct mapped_file *file, uint32_t seal, const tarsia_model *model,
                     struct thread_pool *threads) {
    const struct header *header = header_of(file);
    if (file->size < sizeof(*header) || header->origin != origin_of(model) ||
        header->record_count > (file->size - sizeof(*header)) / sizeof(struct record) ||
        header->records_checksum !=
            hash_long(HASH_START, records_of(file),
                      (size_t)header->record_count * sizeof(struct record))) {
        return false;
    }
    struct inspection inspection = {.file = file, .is_sealed = seal == seal_of(header)};
    thread_pool_run_on_each(threads, inspect_records, &inspection);
    return !atomic_load(&inspection.is_damaged);
}

tarsia_status weight_file_open(const char *path, const tarsia_model *model,
                               struct thread_pool *threads, struct mapped_file *file,
                               tarsia_error *error) {
    *file = (struct mapped_file){0};
    if (!platform_exists(path)) {
        return TARSIA_OK;
    }
    struct file_marks marks = {0};
    TRY(platform_map_marked(path, file, &marks, error));
    const bool is_ours =
        file->size == 0 || memcmp(file->bytes, magic, min_size(file->size, sizeof(magic))) == 0;
    if (!is_ours || !is_fresh(file, marks.seal, model, threads)) {
        platform_unmap_file(file);
    }
    return is_ours ? TARSIA_OK
                   : FAIL(error, TARSIA_INVALID_ARGUMENT,
                          "expected a file of packed weights or none, found another kind of file, "
                          "which is left alone");
}

const void *weight_file_find(const struct mapped_file *file, const tarsia_graph *graph,
                             const struct link *link, size_t *next_record) {
    const size_t count = file->bytes != NULL ? (size_t)header_of(file)->record_count : 0;
    const struct name name = name_of(graph, link);
    for (size_t tries = 0; tries < count; tries++) {
        const struct record *record = &records_of(file)[*next_record];
        *next_record = *next_record + 1 < count ? *next_record + 1 : 0;
        if (record->name.format == name.format && memcmp(&record->name, &name, sizeof(name)) == 0) {
            return file->bytes + record->offset;
        }
    }
    return NULL;
}

// ---- Writing ----

struct listed_weights {
    struct tree_node node;
    struct name name;
    const void *packed;
};

struct contents {
    struct record *records;
    struct listed_weights *weights; // for each record
    struct tree_node *tree;
    size_t count;
};

static void list_frame(const struct frame *frame, struct contents *contents) {
    for (size_t number = 0; number < frame->schedule.link_count; number++) {
        const struct link *link = &frame->schedule.links[number];
        const struct name name = name_of(frame->graph, link);
        struct tree_node **place = tree_find(&contents->tree, &name, sizeof(name));
        if (name.bytes != 0 && !weights_are_private(frame->graph, link) && *place == NULL) {
            struct listed_weights *weights = &contents->weights[contents->count];
            *weights = (struct listed_weights){.name = name, .packed = frame->packed[number]};
            *place = &weights->node;
            contents->records[contents->count++] = (struct record){
                name, .checksum = hash_long(HASH_START, weights->packed, (size_t)name.bytes)};
        }
    }
}

// Returns the seal.
static uint32_t write_contents(struct file_writer *writer, const tarsia_model *model,
                               const struct contents *contents) {
    static const unsigned char zeros[BLOCK_ALIGNMENT];
    const size_t records_bytes = contents->count * sizeof(struct record);
    size_t end = sizeof(struct header) + records_bytes;
    for (size_t number = 0, offset = end; number < contents->count; number++) {
        contents->records[number].offset = round_up(offset, BLOCK_ALIGNMENT);
        offset = (size_t)(contents->records[number].offset + contents->records[number].name.bytes);
    }
    struct header header = {.origin = origin_of(model),
                            .record_count = contents->count,
                            .records_checksum =
                                hash_long(HASH_START, contents->records, records_bytes)};
    memcpy(header.magic, magic, sizeof(magic));
    platform_write(writer, &header, sizeof(header));
    platform_write(writer, contents->records, records_bytes);
    for (size_t number = 0; number < contents->count; number++) {
        const struct record *record = &contents->records[number];
        platform_write(writer, zeros, (size_t)record->offset - end);
        platform_write(writer, contents->weights[number].packed, (size_t)record->name.bytes);
        end = (size_t)(record->offset + record->name.bytes);
    }
    return seal_of(&header);
}

static tarsia_status write_file(const char *path, const tarsia_program *program,
                                struct region *region, tarsia_error *error) {
    const size_t most = program_link_count(program);
    struct contents contents = {region_allocate(region, most, sizeof(struct record)),
                                region_allocate(region, most, sizeof(struct listed_weights)), NULL,
                                0};
    const size_t name_bytes = strlen(path) + TEMPORARY_SUFFIX_BYTES;
    struct file_writer writer = {path, .temporary_path = region_allocate(region, name_bytes, 1)};
    if (contents.records == NULL || contents.weights == NULL || writer.temporary_path == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t frame = 0; frame < program_frame_count(program); frame++) {
        list_frame(&program->frames[frame], &contents);
    }
    TRY(platform_begin_writing(&writer, error));
    const uint32_t seal = write_contents(&writer, program->model, &contents);
    return platform_finish_writing(&writer, seal, error);
}

tarsia_status weight_file_write(const char *path, const tarsia_program *program,
                                tarsia_error *error) {
    struct region region = region_make(&graph_region(program->graph)->allocator);
    const tarsia_status status = write_file(path, program, &region, error);
    region_release(&region);
    return status;
}
