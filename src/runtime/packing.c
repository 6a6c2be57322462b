// Finds or makes the packed weights of a program's links.
#include "base/error.h"
#include "runtime/session.h"
#include "runtime/weight_file.h"

// The file's copy of packed weights is not read again, so it need not stay in memory.
static void evict_sources(const void *model, const struct link *link) {
    uint32_t inputs = link->kernel.packing.inputs;
    for (size_t index = 0; inputs != 0; index++, inputs >>= 1) {
        const tarsia_tensor *tensor = link->call->inputs[index].tensor;
        if ((inputs & 1U) != 0 && tensor != NULL) {
            model_evict(model, tensor);
        }
    }
}

struct packer {
    tarsia_session *session;
    const tarsia_program *program;
    struct mapped_file file;
    size_t next_record;
    bool borrows_from_file;
    bool is_file_incomplete;
};

static void begin_packing(const struct packer *packer) {
    weight_cache_lock(&packer->session->model->weights);
}

// Also after a failure, since whatever has been reserved must be filled.
static void finish_packing(const struct packer *packer, struct thread_pool *threads) {
    tarsia_model *model = packer->session->model;
    weight_cache_fill(&model->weights, threads, evict_sources, model);
    weight_cache_fill(packer->program->private_weights, threads, evict_sources, model);
    weight_cache_unlock(&model->weights);
}

static tarsia_status reserve(struct packer *packer, const tarsia_graph *graph,
                             const struct link *link, const void **packed, tarsia_error *error) {
    if (link->kernel.packing.bytes == 0) {
        return TARSIA_OK;
    }
    const struct weight_key key = weight_key_of(graph, link);
    const bool is_private = weights_are_private(graph, link);
    const void *stored =
        is_private ? NULL : weight_file_find(&packer->file, graph, link, &packer->next_record);
    struct weight_cache *cache =
        is_private ? packer->program->private_weights : &packer->session->model->weights;
    *packed = weight_cache_reserve(cache, &key, link, stored);
    if (*packed == NULL) {
        return FAIL(error, TARSIA_OUT_OF_MEMORY, "out of memory for %zu bytes of weights",
                    key.bytes);
    }
    packer->borrows_from_file |= *packed == stored;
    packer->is_file_incomplete |= stored == NULL && !is_private;
    return TARSIA_OK;
}

tarsia_status pack_link(const struct frame *frame, const struct link *link, const void **packed,
                        tarsia_error *error) {
    struct packer packer = {frame->session, .program = frame->program};
    if (link->kernel.packing.bytes == 0) {
        return TARSIA_OK;
    }
    begin_packing(&packer);
    const tarsia_status status = reserve(&packer, frame->graph, link, packed, error);
    finish_packing(&packer, NULL);
    return status;
}

static tarsia_status reserve_all(struct packer *packer, tarsia_error *error) {
    const tarsia_program *program = packer->program;
    for (struct frame *frame = program->frames;
         frame < program->frames + program_frame_count(program); frame++) {
        frame->session = packer->session;
        frame->blocks[BLOCK_STATE] = packer->session->state;
        for (size_t link = 0; link < frame->schedule.link_count; link++) {
            TRY(reserve(packer, frame->graph, &frame->schedule.links[link], &frame->packed[link],
                        error));
        }
    }
    return TARSIA_OK;
}

static tarsia_status pack_with(struct packer *packer, tarsia_error *error) {
    struct weight_cache *cache = &packer->session->model->weights;
    begin_packing(packer);
    // The cache has room for one file. A model's later sessions, if they differ, pack for
    // themselves.
    struct mapped_file unused = {0};
    if (cache->file.bytes != NULL) {
        unused = packer->file;
        packer->file = (struct mapped_file){0};
    }
    const tarsia_status status = reserve_all(packer, error);
    if (packer->borrows_from_file) {
        cache->file = packer->file;
    } else {
        platform_unmap_file(&packer->file);
    }
    packer->is_file_incomplete &= unused.bytes == NULL;
    platform_unmap_file(&unused);
    finish_packing(packer, packer->session->threads);
    return status;
}

static tarsia_status pack_with_file(struct packer *packer, const char *path, tarsia_error *error) {
    const tarsia_session *session = packer->session;
    TRY(weight_file_open(path, session->model, session->threads, &packer->file, error));
    TRY(pack_with(packer, error));
    return packer->is_file_incomplete ? weight_file_write(path, packer->program, error) : TARSIA_OK;
}

tarsia_status pack_program(tarsia_session *session, tarsia_program *program, tarsia_error *error) {
    struct packer packer = {session, .program = program};
    const char *path = session->weight_file;
    if (path == NULL) {
        return pack_with(&packer, error);
    }
    const tarsia_status status = pack_with_file(&packer, path, error);
    if (status != TARSIA_OK) {
        error_add_context(error, "%s", path);
    }
    return status;
}
