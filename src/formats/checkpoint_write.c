// Writes a checkpoint as a stream, and allocates nothing.
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/checkpoint.h"
#include "formats/stream.h"

// Without `write` it only counts.
struct output {
    struct checksum sum;
    tarsia_write_function write;
    void *context;
    bool has_stopped;
};

bool checksum_add(void *checksum, const char *bytes, size_t size) {
    struct checksum *sum = checksum;
    sum->crc = crc_extend(sum->tables, sum->crc, bytes, size);
    sum->bytes += size;
    return true;
}

static bool put_piece(void *context, const char *bytes, size_t size) {
    struct output *output = context;
    return checksum_add(&output->sum, bytes, size) && output->write(output->context, bytes, size);
}

static void put(struct output *output, const void *bytes, size_t size) {
    if (output->write == NULL) {
        output->sum.bytes += size;
    } else if (!output->has_stopped) {
        output->has_stopped = !stream_bytes(NULL, bytes, size, put_piece, output);
    }
}

static void pad(struct output *output) {
    static const char zeros[CHECKPOINT_ALIGNMENT] = {0};
    put(output, zeros, (size_t)(-output->sum.bytes % CHECKPOINT_ALIGNMENT));
}

static void start_record(struct output *output, const char *tag, uint64_t bytes) {
    struct checkpoint_record record = {.bytes = bytes};
    memcpy(record.tag, tag, sizeof(record.tag));
    put(output, &record, sizeof(record));
}

static void put_record(struct output *output, const char *tag, const void *bytes, size_t size) {
    start_record(output, tag, size);
    put(output, bytes, size);
    pad(output);
}

static void put_parameter(struct output *output, struct checkpoint_parameter parameter,
                          size_t array_count) {
    const struct checkpoint_parameter_header header = {(uint32_t)parameter.shape.rank,
                                                       (uint32_t)strlen(parameter.name)};
    const size_t shape_bytes = header.rank * sizeof(int32_t);
    const size_t array_bytes = tarsia_shape_elements(&parameter.shape) * sizeof(float);
    start_record(output, "PARM",
                 round_up(sizeof(header) + shape_bytes + header.name_bytes, CHECKPOINT_ALIGNMENT) +
                     (uint64_t)array_count * array_bytes);
    put(output, &header, sizeof(header));
    put(output, parameter.shape.dimensions, shape_bytes);
    put(output, parameter.name, header.name_bytes);
    pad(output);
    for (size_t index = 0; index < array_count; index++) {
        put(output, parameter.arrays[index], array_bytes);
    }
    pad(output);
}

static void put_file(struct output *output, const struct checkpoint *checkpoint,
                     uint64_t file_bytes) {
    struct checkpoint_header header = {.version = CHECKPOINT_VERSION, .file_bytes = file_bytes};
    memcpy(header.magic, CHECKPOINT_MAGIC, sizeof(header.magic));
    put(output, &header, sizeof(header));
    put_record(output, "MODL", &checkpoint->model, sizeof(checkpoint->model));
    put_record(output, "OPTM", &checkpoint->optimizer, sizeof(checkpoint->optimizer));
    put_record(output, "ORDR", &checkpoint->order, sizeof(checkpoint->order));
    for (size_t index = 0; index < checkpoint->parameter_count; index++) {
        put_parameter(output, checkpoint->parameter(checkpoint->owner, index),
                      1 + checkpoint->optimizer.moment_count);
    }
    const uint32_t crc = output->sum.crc;
    put(output, &crc, sizeof(crc));
}

tarsia_status checkpoint_write(const struct checkpoint *checkpoint, const struct crc_tables *tables,
                               tarsia_write_function write, void *context, tarsia_error *error) {
    struct output counter = {0};
    put_file(&counter, checkpoint, 0);
    struct output output = {{.tables = tables}, write, context, false};
    put_file(&output, checkpoint, counter.sum.bytes);
    return output.has_stopped ? FAIL(error, TARSIA_SYSTEM_ERROR, "the writer stopped") : TARSIA_OK;
}
