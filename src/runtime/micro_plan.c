// Chooses the offsets for LiteRT-Micro. That runtime fits its kernels' scratch around them when it
// starts, so a plan is judged by the arena that it ends up with there.
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "formats/tflite/micro_arena.h"
#include "formats/tflite/rewrite.h"
#include "runtime/model.h"
#include "tarsia/micro.h"

static const char entry_name[] = "OfflineMemoryAllocation";

// The entry is 32-bit words: these, then an offset for each tensor.
enum {
    WORD_VERSION,
    WORD_SUBGRAPH_COUNT,
    WORD_TENSOR_COUNT,
    HEADER_WORDS,
};

enum {
    ENTRY_VERSION = 1,
    LEFT_TO_RUNTIME = -1,
};

struct job {
    struct micro_arena arena;
    struct region region;
    tarsia_error *error;
    tarsia_micro_summary summary;
};

// An offset for each buffer, all MICRO_UNPLACED. NULL if out of memory.
static uint64_t *make_offsets(struct job *job) {
    uint64_t *offsets = region_allocate(&job->region, job->arena.buffer_count, sizeof(*offsets));
    for (size_t index = 0; offsets != NULL && index < job->arena.buffer_count; index++) {
        offsets[index] = MICRO_UNPLACED;
    }
    return offsets;
}

static tarsia_status lay_out(struct job *job, const struct micro_buffer *buffers, uint64_t *offsets,
                             uint64_t *arena_bytes) {
    return micro_lay_out(buffers, job->arena.buffer_count, &job->region, offsets, arena_bytes)
               ? TARSIA_OK
               : FAIL_OUT_OF_MEMORY(job->error);
}

// ---- Custom operators ----
//
// Their scratch may have any size. It costs no more than in any other layout if the tensors that
// are live beside it lie at the bottom of the arena, without a gap.

static bool is_beside_custom(const struct micro_arena *arena, const struct micro_buffer *buffer) {
    for (size_t index = 0; buffer->kind == MICRO_TENSOR && index < arena->custom_count; index++) {
        if (micro_spans_meet(buffer->life, arena->custom_spans[index])) {
            return true;
        }
    }
    return false;
}

static bool leaves_gap(const struct micro_arena *arena, const uint64_t *pins,
                       struct micro_span span) {
    uint64_t load = 0;
    uint64_t top = 0;
    for (size_t index = 0; index < arena->buffer_count; index++) {
        const struct micro_buffer *buffer = &arena->buffers[index];
        if (pins[index] != MICRO_UNPLACED && micro_spans_meet(buffer->life, span)) {
            const uint64_t end = pins[index] + buffer->bytes;
            top = end > top ? end : top;
            load += buffer->life.begin <= span.begin ? buffer->bytes : 0;
        }
    }
    return top > load;
}

// Gives offsets to the tensors beside custom operators, or to none if that would leave a gap.
static tarsia_status pin_beside_customs(struct job *job, uint64_t *pins, bool *is_packed) {
    const struct micro_arena *arena = &job->arena;
    struct micro_buffer *subset =
        region_copy(&job->region, arena->buffers, arena->buffer_count, sizeof(*subset));
    if (subset == NULL) {
        return FAIL_OUT_OF_MEMORY(job->error);
    }
    for (size_t index = 0; index < arena->buffer_count; index++) {
        subset[index].bytes = is_beside_custom(arena, &subset[index]) ? subset[index].bytes : 0;
    }
    uint64_t bytes = 0;
    TRY(lay_out(job, subset, pins, &bytes));
    for (size_t index = 0; index < arena->buffer_count; index++) {
        pins[index] = subset[index].bytes != 0 ? pins[index] : MICRO_UNPLACED;
    }
    *is_packed = true;
    for (size_t index = 0; *is_packed && index < arena->custom_count; index++) {
        *is_packed = !leaves_gap(arena, pins, arena->custom_spans[index]);
    }
    for (size_t index = 0; !*is_packed && index < arena->buffer_count; index++) {
        pins[index] = MICRO_UNPLACED;
    }
    return TARSIA_OK;
}

// ---- The plan ----

// An operator's scratch becomes one buffer, so that it fits in whatever order the runtime takes it.
// Tensors keep their numbers.
static size_t state_problem(const struct micro_arena *arena, const uint64_t *pins,
                            tarsia_plan_buffer *stated) {
    size_t count = 0;
    for (size_t index = 0; index < arena->buffer_count; index++) {
        const struct micro_buffer *buffer = &arena->buffers[index];
        if (index > 0 && buffer[-1].kind == MICRO_SCRATCH && buffer[-1].source == buffer->source) {
            stated[count - 1].bytes += buffer->bytes;
            continue;
        }
        const bool is_pinned = pins[index] != MICRO_UNPLACED;
        stated[count++] = (tarsia_plan_buffer){
            .bytes = buffer->bytes,
            .begin = buffer->life.begin,
            .end = buffer->life.end,
            .is_pinned = is_pinned,
            .pinned_offset = is_pinned ? pins[index] : 0,
        };
    }
    return count;
}

// Keeps the offsets that are given, and finds those of the other tensors.
static tarsia_status solve(struct job *job, const tarsia_plan_options *options, uint64_t *offsets) {
    const struct micro_arena *arena = &job->arena;
    tarsia_plan_buffer *stated =
        region_allocate(&job->region, arena->buffer_count, sizeof(*stated));
    if (stated == NULL) {
        return FAIL_OUT_OF_MEMORY(job->error);
    }
    const tarsia_plan_problem problem = {
        .buffers = stated,
        .buffer_count = state_problem(arena, offsets, stated),
        .alignment = MICRO_ALIGNMENT,
    };
    tarsia_plan *plan = NULL;
    TRY(tarsia_plan_solve(&problem, options, &plan, job->error));
    for (size_t index = 0; index < arena->buffer_count; index++) {
        if (arena->buffers[index].kind == MICRO_TENSOR) {
            offsets[index] = plan->placements[index].offset;
        }
    }
    job->summary.lower_bound_bytes = plan->lower_bound_bytes;
    tarsia_plan_destroy(plan);
    return TARSIA_OK;
}

// `*chosen` is NULL if every tensor is best left to the runtime.
static tarsia_status choose_offsets(struct job *job, const tarsia_plan_options *options,
                                    const uint64_t **chosen) {
    tarsia_micro_summary *summary = &job->summary;
    uint64_t *theirs = make_offsets(job);
    uint64_t *ours = make_offsets(job);
    if (theirs == NULL || ours == NULL) {
        return FAIL_OUT_OF_MEMORY(job->error);
    }
    const bool has_customs = job->arena.custom_count != 0;
    bool is_safe = true;
    if (has_customs) {
        TRY(pin_beside_customs(job, ours, &is_safe));
    }
    TRY(solve(job, options, ours));
    TRY(lay_out(job, job->arena.buffers, ours, &summary->arena_bytes));
    TRY(lay_out(job, job->arena.buffers, theirs, &summary->unplanned_arena_bytes));
    if (is_safe && summary->arena_bytes < summary->unplanned_arena_bytes) {
        *chosen = ours;
    } else {
        summary->arena_bytes = summary->unplanned_arena_bytes;
        *chosen = has_customs ? NULL : theirs;
    }
    if (summary->arena_bytes > INT32_MAX) {
        return FAIL(job->error, TARSIA_UNSUPPORTED,
                    "expected an arena that fits LiteRT-Micro's 31-bit offsets, found %" PRIu64
                    " bytes",
                    summary->arena_bytes);
    }
    return TARSIA_OK;
}

static void fill_entry(struct job *job, const uint64_t *offsets, int32_t *words) {
    const struct micro_arena *arena = &job->arena;
    words[WORD_VERSION] = ENTRY_VERSION;
    words[WORD_SUBGRAPH_COUNT] = (int32_t)arena->subgraph_count;
    words[WORD_TENSOR_COUNT] = (int32_t)arena->tensor_count;
    for (size_t tensor = 0; tensor < arena->tensor_count; tensor++) {
        words[HEADER_WORDS + tensor] = LEFT_TO_RUNTIME;
    }
    for (size_t index = 0; index < arena->buffer_count; index++) {
        const struct micro_buffer *buffer = &arena->buffers[index];
        job->summary.arena_tensors += buffer->kind != MICRO_SCRATCH;
        if (offsets != NULL && buffer->kind == MICRO_TENSOR) {
            words[HEADER_WORDS + buffer->source] = (int32_t)offsets[index];
            job->summary.planned_tensors++;
        }
    }
}

static tarsia_status plan_model(struct job *job, const tarsia_model *model,
                                const tarsia_plan_options *options, struct rewrite *rewrite) {
    const struct package_file *sole_model = model->package.sole_model;
    if (strcmp(sole_model != NULL ? sole_model->description.kind : model->format, "tflite") != 0) {
        return FAIL(
            job->error, TARSIA_UNSUPPORTED,
            "expected a .tflite model, the only kind that LiteRT-Micro reads, found %s %s one",
            strcmp(model->format, "onnx") == 0 ? "an" : "a", model->format);
    }
    TRY(micro_read_arena(model, &job->region, &job->arena, job->error));
    job->summary.custom_operators = job->arena.custom_count;
    const uint64_t *offsets = NULL;
    TRY(choose_offsets(job, options, &offsets));
    const size_t word_count = HEADER_WORDS + job->arena.tensor_count;
    int32_t *words = region_allocate(&job->region, word_count, sizeof(*words));
    if (words == NULL) {
        return FAIL_OUT_OF_MEMORY(job->error);
    }
    fill_entry(job, offsets, words);
    return rewrite_set_metadata(rewrite, entry_name, words, word_count * sizeof(*words));
}

tarsia_status tarsia_micro_write_plan(const tarsia_model *model, const tarsia_plan_options *options,
                                      tarsia_write_function write, void *context,
                                      tarsia_micro_summary *summary, tarsia_error *error) {
    REQUIRE_ARGUMENT(model, error);
    tarsia_plan_options settings = options != NULL ? *options : (tarsia_plan_options){0};
    if (settings.allocator == NULL) {
        settings.allocator = &graph_region(model->graph)->allocator;
    }
    struct job job = {.region = region_make(settings.allocator), .error = error};
    struct rewrite rewrite = {
        .file = flatbuffer_make(model->bytes, model->size), .region = &job.region, .error = error};
    tarsia_status status = plan_model(&job, model, &settings, &rewrite);
    if (status == TARSIA_OK) {
        status = rewrite_finish(&rewrite, write, context);
    }
    region_release(&job.region);
    if (status != TARSIA_OK) {
        model_add_context(model, error);
    } else if (summary != NULL) {
        *summary = job.summary;
    }
    return status;
}
