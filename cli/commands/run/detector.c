#include "commands/run/detector.h"

#include <string.h>
#include <strings.h>

#include "commands/run/origin.h"
#include "common/elements.h"

#define NO_ROWS SIZE_MAX

static size_t count_outputs(const struct runner *runner) {
    return tarsia_program_output_count(runner->program);
}

static int32_t id_of(const struct runner *runner, size_t output) {
    return tarsia_graph_outputs(runner->entry.graph).ids[output];
}

static const tarsia_shape *shape_of(const struct runner *runner, size_t output) {
    return &tarsia_session_output(runner->session, output)->shape;
}

static size_t last_size(const tarsia_shape *shape) {
    return shape->rank == 0 ? 1 : (size_t)shape->dimensions[shape->rank - 1];
}

// The N of a shape such as 1xN, where `axes` more follow it. NO_ROWS for a batch.
static size_t count_rows(const tarsia_shape *shape, int32_t axes) {
    const int32_t axis = shape->rank - 1 - axes;
    for (int32_t before = 0; before < axis; before++) {
        if (shape->dimensions[before] != 1) {
            return NO_ROWS;
        }
    }
    return axis < 0 ? NO_ROWS : (size_t)shape->dimensions[axis];
}

// For a detector with an output for each role. Gives whether every row can be read from each.
static bool lay_out(const struct runner *runner, struct detector *detector) {
    if (!has_role(detector, ROLE_BOXES) || !has_role(detector, ROLE_SCORES)) {
        return false;
    }
    const size_t scores = detector->tables[ROLE_SCORES].output;
    const size_t rows =
        tarsia_shape_elements(shape_of(runner, detector->tables[ROLE_BOXES].output)) /
        BOX_COORDINATES;
    const bool has_columns =
        !has_role(detector, ROLE_CLASSES) && count_rows(shape_of(runner, scores), 1) == rows;
    detector->rows = rows;
    detector->columns = has_columns ? last_size(shape_of(runner, scores)) : 1;
    detector->has_softmax =
        detector->columns > 1 && comes_from(runner->entry.graph, id_of(runner, scores), "softmax");
    const size_t steps[DETECTOR_ROLES] = {
        [ROLE_BOXES] = BOX_COORDINATES, [ROLE_CLASSES] = 1, [ROLE_SCORES] = detector->columns};
    for (size_t role = 0; role < DETECTOR_ROLES; role++) {
        struct table *table = &detector->tables[role];
        *table = (struct table){table->output, 0, steps[role], 1};
        const size_t elements = role == ROLE_COUNT ? 1 : rows * steps[role];
        if (table->output != NO_OUTPUT &&
            tarsia_shape_elements(shape_of(runner, table->output)) != elements) {
            return false;
        }
    }
    return detector->columns > 0;
}

// ---- By the operator that ends the model ----

// The operator's outputs are in the order of the roles.
static bool match_operator(const struct runner *runner, struct detector *detector) {
    const tarsia_graph *graph = runner->entry.graph;
    int32_t chosen = TARSIA_NONE;
    for (size_t index = 0; index < count_outputs(runner); index++) {
        const struct origin origin = find_origin(graph, id_of(runner, index));
        if (strcmp(origin.operator_name, "detection_postprocess") != 0 ||
            (chosen != TARSIA_NONE && origin.node != chosen)) {
            continue;
        }
        chosen = origin.node;
        for (size_t role = 0; role < DETECTOR_ROLES; role++) {
            if (tarsia_graph_node(graph, chosen)->outputs.ids[role] == origin.tensor) {
                detector->tables[role].output = index;
            }
        }
    }
    detector->kind = DETECTOR_POSTPROCESSED;
    detector->class_count = (size_t)integer_attribute(graph, chosen, "num_classes");
    detector->order = BOX_YXYX;
    return lay_out(runner, detector);
}

// ---- By the names in the metadata ----

static bool is_among(const char *word, const char *const *words) {
    while (*words != NULL && strcasecmp(word, *words) != 0) {
        words++;
    }
    return *words != NULL;
}

static bool match_metadata(const struct runner *runner, struct detector *detector) {
    static const char *const names[DETECTOR_ROLES][5] = {
        [ROLE_BOXES] = {"location", "locations", "boxes", "detection_boxes"},
        [ROLE_CLASSES] = {"category", "categories", "classes", "detection_classes"},
        [ROLE_SCORES] = {"score", "scores", "detection_scores"},
        [ROLE_COUNT] = {"number of detections", "num_detections"},
    };
    const struct entry *entry = &runner->entry;
    for (size_t index = 0; index < count_outputs(runner); index++) {
        tarsia_tensor_info info;
        const tarsia_status status =
            tarsia_model_describe_output(entry->model, entry->subgraph, index, &info, NULL);
        for (size_t role = 0; status == TARSIA_OK && role < DETECTOR_ROLES; role++) {
            if (is_among(info.name, names[role])) {
                detector->tables[role].output = index;
            }
        }
    }
    return lay_out(runner, detector);
}

// ---- By shapes and types ----

static bool is_whole_type(const tarsia_tensor *tensor) {
    return !is_float_type(tensor->type) && tensor->quantization.count == 0;
}

// DETECTOR_ROLES if the output has none, beside boxes in that many rows.
static enum detector_role role_by_shape(const struct runner *runner, size_t output, size_t rows) {
    const tarsia_graph *graph = runner->entry.graph;
    const tarsia_tensor *tensor = tarsia_session_output(runner->session, output);
    const bool is_whole =
        is_whole_type(tensor) ||
        is_whole_type(tarsia_graph_tensor(graph, find_origin(graph, id_of(runner, output)).tensor));
    if (count_rows(&tensor->shape, 0) == rows || count_rows(&tensor->shape, 1) == rows) {
        return is_whole ? ROLE_CLASSES : ROLE_SCORES;
    }
    return is_whole && tarsia_shape_elements(&tensor->shape) == 1 ? ROLE_COUNT : DETECTOR_ROLES;
}

// The longest table of four columns, since 1x4 may also be four scores. NO_OUTPUT after a tie.
static size_t find_boxes(const struct runner *runner) {
    size_t found = NO_OUTPUT;
    size_t least_rows = 0;
    for (size_t index = 0; index < count_outputs(runner); index++) {
        const size_t rows = count_rows(shape_of(runner, index), 1);
        if (last_size(shape_of(runner, index)) != BOX_COORDINATES || rows == NO_ROWS ||
            rows + 1 < least_rows ||
            comes_from(runner->entry.graph, id_of(runner, index), "softmax")) {
            continue;
        }
        found = rows >= least_rows ? index : NO_OUTPUT;
        least_rows = rows + 1;
    }
    return found;
}

static bool match_shapes(const struct runner *runner, struct detector *detector) {
    const size_t boxes = find_boxes(runner);
    detector->tables[ROLE_BOXES].output = boxes;
    for (size_t index = 0; boxes != NO_OUTPUT && index < count_outputs(runner); index++) {
        const enum detector_role role =
            role_by_shape(runner, index, count_rows(shape_of(runner, boxes), 1));
        if (index == boxes || role == DETECTOR_ROLES) {
            continue;
        }
        if (has_role(detector, role)) {
            return false;
        }
        detector->tables[role].output = index;
    }
    return lay_out(runner, detector);
}

// ---- By how the outputs are put together ----

// Whether the output is four rows of something above rows of sigmoids.
static bool is_stack(const struct runner *runner, size_t output) {
    const tarsia_graph *graph = runner->entry.graph;
    const tarsia_id_list pieces = find_pieces(graph, id_of(runner, output));
    if (pieces.count != 2 || !comes_from(graph, pieces.ids[1], "logistic")) {
        return false;
    }
    if (count_rows(&tarsia_graph_tensor(graph, pieces.ids[0])->shape, 1) == BOX_COORDINATES) {
        return true;
    }
    // Behind a dynamic input the pieces' shapes mean nothing, which leaves the axis to go by.
    const tarsia_shape *shape = shape_of(runner, output);
    const int32_t axis =
        integer_attribute(graph, find_origin(graph, id_of(runner, output)).node, "axis");
    return tarsia_graph_tensor(graph, id_of(runner, output))->dynamic_axes != 0 &&
           shape->rank == 3 && (axis == 1 || axis == -2);
}

static bool match_stack(const struct runner *runner, struct detector *detector) {
    const size_t fields = count_outputs(runner) == 1 ? count_rows(shape_of(runner, 0), 1) : NO_ROWS;
    if (fields == NO_ROWS || fields <= BOX_COORDINATES || !is_stack(runner, 0)) {
        return false;
    }
    detector->kind = DETECTOR_STACKED;
    detector->order = BOX_CXCYWH;
    detector->rows = last_size(shape_of(runner, 0));
    detector->columns = fields - BOX_COORDINATES;
    detector->tables[ROLE_BOXES] = (struct table){0, 0, 1, detector->rows};
    detector->tables[ROLE_SCORES] =
        (struct table){0, BOX_COORDINATES * detector->rows, 1, detector->rows};
    return true;
}

// A table from a convolution, which is the same everywhere and so cannot tell where a box is. Each
// landmark adds two coordinates.
static bool holds_offsets(const struct runner *runner, size_t output) {
    const tarsia_shape *shape = shape_of(runner, output);
    const size_t rows = count_rows(shape, 1);
    const size_t size = last_size(shape);
    return rows != NO_ROWS && rows > 1 && size >= BOX_COORDINATES && size % 2 == 0 &&
           comes_from_convolution(runner->entry.graph, id_of(runner, output));
}

// Without landmarks it would be an SSD, whose anchors also have sizes that only its makers know.
static bool match_anchors(const struct runner *runner, struct detector *detector) {
    if (count_outputs(runner) != 2) {
        return false;
    }
    const tarsia_graph *graph = runner->entry.graph;
    const size_t boxes = holds_offsets(runner, 0) ? 0 : 1;
    const size_t scores = 1 - boxes;
    const size_t size = last_size(shape_of(runner, boxes));
    if (!holds_offsets(runner, boxes) || size == BOX_COORDINATES ||
        !comes_from_convolution(graph, id_of(runner, scores))) {
        return false;
    }
    detector->kind = DETECTOR_ANCHORED;
    detector->order = BOX_CXCYWH;
    detector->rows = count_rows(shape_of(runner, boxes), 1);
    detector->columns = 1;
    detector->tables[ROLE_BOXES] = (struct table){boxes, 0, size, 1};
    detector->tables[ROLE_SCORES] = (struct table){scores, 0, 1, 1};
    detector->anchors = find_anchors(graph, id_of(runner, boxes), size);
    return detector->anchors.count == detector->rows &&
           tarsia_shape_elements(shape_of(runner, scores)) == detector->rows;
}

// ---- Near misses ----

static void explain_offsets(const struct runner *runner, struct phrase *problem) {
    for (size_t index = 0; count_outputs(runner) > 1 && index < count_outputs(runner); index++) {
        if (holds_offsets(runner, index)) {
            phrase_append(problem,
                          "output %zu (%s) comes straight from convolutions, so any boxes in it "
                          "are offsets from anchors that the model does not hold",
                          index, tensor_phrase(tarsia_session_output(runner->session, index)).text);
            return;
        }
    }
}

static bool has_probabilities(const struct runner *runner, size_t output, struct phrase *problem) {
    const tarsia_tensor *tensor = tarsia_session_output(runner->session, output);
    const void *data = tarsia_session_output_data(runner->session, output);
    const size_t count = tarsia_shape_elements(&tensor->shape);
    for (size_t index = 0; index < count; index++) {
        const double score = element_real(tensor, data, index);
        if (!is_probability(score)) {
            phrase_append(problem, "output %zu holds %g, which is no score from 0 to 1", output,
                          score);
            return false;
        }
    }
    return true;
}

bool find_detector(const struct runner *runner, struct detector *detector, struct phrase *problem) {
    static bool (*const matches[])(const struct runner *, struct detector *) = {
        match_operator, match_metadata, match_shapes, match_stack, match_anchors};
    // PyTorch puts x first, and TensorFlow y.
    const bool is_onnx = strcmp(tarsia_model_format(runner->entry.model), "onnx") == 0;
    bool is_found = false;
    for (size_t index = 0; !is_found && index < COUNT_OF(matches); index++) {
        *detector =
            (struct detector){.kind = DETECTOR_PLAIN, .order = is_onnx ? BOX_XYXY : BOX_YXYX};
        for (size_t role = 0; role < DETECTOR_ROLES; role++) {
            detector->tables[role].output = NO_OUTPUT;
        }
        is_found = matches[index](runner, detector);
    }
    const bool is_plain = detector->kind == DETECTOR_PLAIN;
    if (!is_found || (is_plain && holds_offsets(runner, detector->tables[ROLE_BOXES].output))) {
        explain_offsets(runner, problem);
        return false;
    }
    if (!has_role(detector, ROLE_CLASSES)) {
        detector->class_count = detector->columns;
    }
    if (runner->entry.arguments->is_given[KEY_BOXES]) {
        detector->order = (enum box_order)runner->entry.arguments->box_order;
    }
    return !is_plain || has_probabilities(runner, detector->tables[ROLE_SCORES].output, problem);
}
