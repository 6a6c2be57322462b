// Stands in for the reader and the writers of .tflite and .circle files in a build without them.
#include "base/error.h"
#include "formats/tflite.h"
#include "formats/tflite/export/export.h"
#include "tarsia/micro.h"

// NOLINTBEGIN(misc-unused-parameters)

static tarsia_status refuse(tarsia_error *error) {
    return FAIL(error, TARSIA_UNSUPPORTED,
                "to use a .tflite or .circle model, build with TARSIA_TFLITE=ON");
}

tarsia_status tflite_read(const unsigned char *bytes, size_t size, enum tflite_dialect dialect,
                          tarsia_graph *graph, tarsia_error *error) {
    return refuse(error);
}

tarsia_status export_model(const struct export_request *request, struct region *temporary,
                           tarsia_write_function write, void *context, tarsia_error *error) {
    return refuse(error);
}

tarsia_status tarsia_micro_write_plan(const tarsia_model *model, const tarsia_plan_options *options,
                                      tarsia_write_function write, void *context,
                                      tarsia_micro_summary *summary, tarsia_error *error) {
    return refuse(error);
}

// NOLINTEND(misc-unused-parameters)
