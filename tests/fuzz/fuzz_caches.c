// The files that keep work for later: packed weights, ranges, costs and compiled kernels. An input
// goes to the reader that its first bytes name, mostly with its checksums mended.
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/crc.h"
#include "base/hash.h"
#include "exercise.h"
#include "opencl/cache.h"
#include "tarsia/quantize.h"

static tarsia_model *model;
static struct crc_tables tables;

static void run_with(struct random *choices, const tarsia_options *options) {
    tarsia_error error = {0};
    tarsia_session *session = NULL;
    if (accepted(tarsia_session_create(model, options, &session, &error), &error)) {
        require(run_session(choices, session), "a session that was created runs");
    }
    tarsia_session_destroy(session);
}

// ---- Packed weights ----

// The layout of src/runtime/weight_file.c, in words of 64 bits.
enum {
    HEADER_ORIGIN = 1,
    HEADER_RECORD_COUNT,
    HEADER_CHECKSUM,
    HEADER_WORDS,
    RECORD_BYTES = 3,
    RECORD_OFFSET,
    RECORD_CHECKSUM,
    RECORD_WORDS,
};

// It stands for the model's file on this machine, which a stored input cannot know.
static uint64_t origin;

static void mend_weights(uint8_t *bytes, size_t size) {
    uint64_t *header = (uint64_t *)(void *)bytes;
    const size_t words = size / sizeof(uint64_t);
    if (words < HEADER_WORDS ||
        header[HEADER_RECORD_COUNT] > (words - HEADER_WORDS) / RECORD_WORDS) {
        return;
    }
    uint64_t *records = header + HEADER_WORDS;
    const size_t record_words = (size_t)header[HEADER_RECORD_COUNT] * RECORD_WORDS;
    for (uint64_t *record = records; record < records + record_words; record += RECORD_WORDS) {
        if (record[RECORD_OFFSET] <= size && record[RECORD_BYTES] <= size - record[RECORD_OFFSET]) {
            record[RECORD_CHECKSUM] =
                hash_long(HASH_START, bytes + record[RECORD_OFFSET], record[RECORD_BYTES]);
        }
    }
    header[HEADER_ORIGIN] = origin;
    header[HEADER_CHECKSUM] = hash_long(HASH_START, records, record_words * sizeof(uint64_t));
}

static void use_weights(struct random *choices, const char *path) {
    run_with(choices, &(tarsia_options){.threads = 1, .weight_file = path});
}

// ---- Ranges ----

static void mend_ranges(uint8_t *bytes, size_t size) {
    const uint32_t crc = crc_extend(&tables, 0, bytes, size - sizeof(uint32_t));
    memcpy(bytes + size - sizeof(crc), &crc, sizeof(crc));
}

static void use_ranges(const char *path) {
    tarsia_error error = {0};
    tarsia_ranges *ranges = NULL;
    require(tarsia_ranges_create(model, &ranges, NULL) == TARSIA_OK, "the model has ranges");
    if (accepted(tarsia_ranges_load(ranges, path, &error), &error)) {
        accepted(tarsia_quantize(model, ranges, NULL, discard, NULL, NULL, &error), &error);
    }
    tarsia_ranges_destroy(ranges);
}

static void save_ranges(struct random *choices, const char *path) {
    tarsia_ranges *ranges = NULL;
    tarsia_session *session = NULL;
    tarsia_ranges_create(model, &ranges, NULL);
    const tarsia_options options = {.threads = 1, .kept_tensors = tarsia_ranges_tensors(ranges, 0)};
    tarsia_session_create(model, &options, &session, NULL);
    while (run_session(choices, session) &&
           tarsia_ranges_record(ranges, session, NULL) != TARSIA_OK) {
    }
    tarsia_ranges_save(ranges, path, NULL);
    tarsia_session_destroy(session);
    tarsia_ranges_destroy(ranges);
}

// ---- Costs ----

static tarsia_options options_with(const tarsia_placement *placement) {
    return (tarsia_options){.threads = 1, .backends = "cpu,reference", .placement = placement};
}

static void use_costs(struct random *choices, const char *path) {
    const tarsia_placement placement = {.cost_file = path};
    const tarsia_options options = options_with(&placement);
    run_with(choices, &options);
}

static void save_costs(const char *path) {
    const tarsia_placement placement = {.cost_file = path};
    const tarsia_options options = options_with(&placement);
    tarsia_model_measure_costs(model, &options, NULL);
}

// ---- Compiled kernels ----

static char key_text[] = "a device and a source";
static const struct text key = {key_text, sizeof(key_text) - 1, sizeof(key_text), false};
static unsigned char kernel[] = "a compiled kernel";
static char kernel_name[NAME_MAX];

static void save_kernel(void) {
    cache_store(scratch_path("kernels"), &key, (struct binary){kernel, sizeof(kernel)});
    glob_t found;
    require(glob(scratch_path("kernels/*"), 0, NULL, &found) == 0, "a kernel can be stored");
    snprintf(kernel_name, sizeof(kernel_name), "kernels%s", strrchr(found.gl_pathv[0], '/'));
    globfree(&found);
}

static void use_kernel(void) {
    struct binary binary;
    if (cache_load(scratch_path("kernels"), &key, &binary) == CACHE_FOUND) {
        discard(NULL, (const char *)binary.bytes, binary.size);
        free(binary.bytes);
    }
}

// ---- The target ----

static void offer_file(const char *name) {
    const struct written seed = read_whole_file(scratch_path(name));
    offer_seed(seed);
    if (strcmp(name, "weights") == 0) {
        memcpy(&origin, seed.bytes + HEADER_ORIGIN * sizeof(origin), sizeof(origin));
    }
    free(seed.bytes);
}

// libFuzzer lists the corpus before its first input, so the seeds are made ahead of that.
__attribute__((constructor)) static void make_seeds(void) {
    const char *path = PROJECT_FOLDER "/tests/python/data/version_1.tflite";
    require(tarsia_model_open_file(path, NULL, &model, NULL) == TARSIA_OK, "the model opens");
    crc_make_tables(&tables);
    struct random choices = {0};
    use_weights(&choices, scratch_path("weights"));
    save_ranges(&choices, scratch_path("ranges"));
    save_costs(scratch_path("costs"));
    save_kernel();
    offer_file("weights");
    offer_file("ranges");
    offer_file("costs");
    offer_file(kernel_name);
}

static bool starts_with(const uint8_t *bytes, size_t size, const char *magic) {
    return size >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct random choices = choices_for(bytes, size);
    const bool mends = !random_chance(&choices, 8);
    uint8_t *file = exact_copy(bytes, size);
    if (starts_with(file, size, "Tars")) {
        if (mends) {
            mend_weights(file, size);
        }
        use_weights(&choices, write_scratch_file("weights", file, size));
    } else if (starts_with(file, size, "TARS")) {
        if (mends) {
            mend_ranges(file, size);
        }
        use_ranges(write_scratch_file("ranges", file, size));
    } else if (starts_with(file, size, "TRS")) {
        write_scratch_file(kernel_name, file, size);
        use_kernel();
    } else {
        use_costs(&choices, write_scratch_file("costs", file, size));
    }
    free(file);
    return 0;
}
