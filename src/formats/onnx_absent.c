// Stands in for onnx/ in a build without it.
#include "base/error.h"
#include "formats/onnx/description.h"
#include "formats/onnx/export/export.h"
#include "formats/onnx/onnx.h"

// NOLINTBEGIN(misc-unused-parameters)

static tarsia_status refuse(tarsia_error *error) {
    return FAIL(error, TARSIA_UNSUPPORTED,
                "to use an .onnx model, build with TARSIA_ONNX=ON and every operator");
}

tarsia_status onnx_read(const struct model_file *source, tarsia_graph *graph,
                        struct data_file **files, tarsia_error *error) {
    return refuse(error);
}

tarsia_status onnx_describe(const tarsia_graph *graph, bool is_output, size_t index,
                            tarsia_tensor_info *info, tarsia_error *error) {
    return refuse(error);
}

tarsia_status onnx_find_open_inputs(const struct onnx_source *source, uint8_t *open_inputs,
                                    tarsia_error *error) {
    return refuse(error);
}

tarsia_status onnx_export(const struct onnx_source *source, const struct export_request *request,
                          int32_t replaced_layer, tarsia_write_function write, void *context,
                          tarsia_error *error) {
    return refuse(error);
}

void data_files_close(struct data_file *files) {
}

// NOLINTEND(misc-unused-parameters)
