#include "formats/export_request.h"

#include <math.h>
#include <string.h>

#include "base/error.h"

static tarsia_status check_labels(const struct export_request *request, tarsia_error *error) {
    const tarsia_export_options *options = &request->options;
    REQUIRE_ARGUMENT(options->labels, error);
    for (size_t index = 0; index < options->label_count; index++) {
        REQUIRE_ARGUMENT(options->labels[index], error);
        if (strpbrk(options->labels[index], "\r\n") != NULL) {
            return FAIL(error, TARSIA_INVALID_ARGUMENT,
                        "expected label %zu to be one line, found a line break", index);
        }
    }
    const tarsia_graph *graph = request->graph;
    const tarsia_shape *shape =
        &graph->tensors[graph->outputs.ids[request->output]].description.shape;
    size_t classes = 1;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        const bool is_batch = axis == 0 && shape->rank > 1;
        classes =
            !is_batch && shape->dimensions[axis] > 1 ? (size_t)shape->dimensions[axis] : classes;
    }
    return options->label_count == classes
               ? TARSIA_OK
               : FAIL(error, TARSIA_INVALID_ARGUMENT,
                      "expected a label for each of %zu classes, found %zu", classes,
                      options->label_count);
}

static tarsia_status check_normalization(const tarsia_normalization *normalization,
                                         tarsia_error *error) {
    if (normalization->count > TARSIA_MAX_NORMALIZED_CHANNELS) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected at most %d normalised channels, found %zu",
                    TARSIA_MAX_NORMALIZED_CHANNELS, normalization->count);
    }
    for (size_t channel = 0; channel < normalization->count; channel++) {
        const float mean = normalization->means[channel];
        const float deviation = normalization->deviations[channel];
        if (!isfinite(mean) || !isfinite(deviation) || deviation == 0) {
            return FAIL(error, TARSIA_INVALID_ARGUMENT,
                        "expected a finite mean and a non-zero deviation, found %g and %g", mean,
                        deviation);
        }
    }
    return TARSIA_OK;
}

tarsia_status export_check_description(const struct export_request *request, tarsia_error *error) {
    TRY(request->options.label_count != 0 ? check_labels(request, error) : TARSIA_OK);
    return check_normalization(&request->options.normalization, error);
}
