// Stands in for package/ in a build without cJSON and libzip.
#include "base/error.h"
#include "formats/package.h"

tarsia_status package_read(const struct model_source *source, const tarsia_model_options *options,
                           tarsia_graph *graph, struct package *package, tarsia_error *error) {
    (void)options;
    (void)graph;
    (void)package;
    return FAIL(
        error, TARSIA_UNSUPPORTED,
        "expected a .tflite, .circle or .onnx model, found %s; to read an nnpackage, build with "
        "TARSIA_PACKAGES=ON, cJSON and libzip",
        source->folder != NULL ? "a folder" : "a zip archive");
}
