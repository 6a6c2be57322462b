// Stands in for quantize/ and the ranges in a build without quantising.
#include "base/error.h"
#include "tarsia/quantize.h"

// NOLINTBEGIN(misc-unused-parameters)

static tarsia_status refuse(tarsia_error *error) {
    return FAIL(error, TARSIA_UNSUPPORTED,
                "to quantise, build with TARSIA_QUANTIZE=ON, TARSIA_TFLITE=ON and every operator");
}

tarsia_status tarsia_ranges_create(const tarsia_model *model, tarsia_ranges **ranges,
                                   tarsia_error *error) {
    REQUIRE_ARGUMENT(ranges, error);
    *ranges = NULL;
    return refuse(error);
}

void tarsia_ranges_destroy(tarsia_ranges *ranges) {
}

tarsia_id_list tarsia_ranges_tensors(const tarsia_ranges *ranges, size_t subgraph) {
    return (tarsia_id_list){0};
}

tarsia_status tarsia_ranges_record(tarsia_ranges *ranges, const tarsia_session *session,
                                   tarsia_error *error) {
    return refuse(error);
}

uint64_t tarsia_ranges_run_count(const tarsia_ranges *ranges) {
    return 0;
}

void tarsia_ranges_clear(tarsia_ranges *ranges) {
}

tarsia_status tarsia_ranges_save(const tarsia_ranges *ranges, const char *path,
                                 tarsia_error *error) {
    return refuse(error);
}

tarsia_status tarsia_ranges_load(tarsia_ranges *ranges, const char *path, tarsia_error *error) {
    return refuse(error);
}

tarsia_status tarsia_quantize(const tarsia_model *model, const tarsia_ranges *ranges,
                              const tarsia_quantize_options *options, tarsia_write_function write,
                              void *context, tarsia_quantize_summary *summary,
                              tarsia_error *error) {
    return refuse(error);
}

tarsia_status tarsia_quantize_to_file(const tarsia_model *model, const tarsia_ranges *ranges,
                                      const tarsia_quantize_options *options, const char *path,
                                      tarsia_quantize_summary *summary, tarsia_error *error) {
    return refuse(error);
}

// NOLINTEND(misc-unused-parameters)
