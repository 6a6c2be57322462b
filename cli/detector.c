#include "detector.h"

#include <string.h>
#include <strings.h>

#include "elements.h"

static const tarsia_tensor *output_at(const struct runner *runner, size_t index) {
    return tarsia_session_output(runner->session, index);
}

static size_t count_elements(const struct runner *runner, size_t index) {
    return tarsia_shape_elements(&output_at(runner, index)->shape);
}

static size_t last_size(const struct runner *runner, size_t index) {
    const tarsia_shape *shape = &output_at(runner, index)->shape;
    return shape->rank == 0 ? 1 : (size_t)shape->dimensions[shape->rank - 1];
}

static bool is_among(const char *word, const char *const *words) {
    while (*words != NULL && strcasecmp(word, *words) != 0) {
        words++;
    }
    return *words != NULL;
}

// ---- The graph ----

// These change only the type or the shape.
static const char *const carriers[] = {"quantize", "dequantize",  "cast", "reshape",
                                       "squeeze",  "expand_dims", NULL};
// These also move values about, but compute none.
static const char *const movers[] = {"transpose",     "concatenation",  "slice",
                                     "strided_slice", "depth_to_space", NULL};

struct origin {
    const char *operator_name; // "" for an input or a constant
    int32_t node;
    int32_t tensor;
};

// The operator that computed an output's values.
static struct origin find_origin(const struct runner *runner, size_t output, bool passes_movers) {
    const tarsia_graph *graph = runner->entry.graph;
    struct origin origin = {"", TARSIA_NONE, tarsia_graph_outputs(graph).ids[output]};
    // A state tensor could lead round in a circle.
    for (size_t step = 0; step < tarsia_graph_node_count(graph); step++) {
        origin.node = tarsia_graph_tensor_producer(graph, origin.tensor);
        const tarsia_node *node = tarsia_graph_node(graph, origin.node);
        if (node == NULL) {
            break;
        }
        const char *name = node->operator_name;
        if (!is_among(name, carriers) && !(passes_movers && is_among(name, movers))) {
            origin.operator_name = name;
            break;
        }
        origin.tensor = node->inputs.ids[0];
    }
    return origin;
}

static bool comes_from(const struct runner *runner, size_t output, const char *operator_name) {
    return strcmp(find_origin(runner, output, true).operator_name, operator_name) == 0;
}

// A convolution is the same everywhere, so it cannot tell where in the picture a box is.
static bool comes_from_convolution(const struct runner *runner, size_t output) {
    return comes_from(runner, output, "conv_2d") || comes_from(runner, output, "depthwise_conv_2d");
}

static size_t count_classes(const tarsia_graph *graph, int32_t node) {
    tarsia_attribute attribute;
    for (size_t index = 0; tarsia_graph_node_attribute(graph, node, index, &attribute); index++) {
        if (strcmp(attribute.name, "num_classes") == 0) {
            return (size_t)attribute.integer;
        }
    }
    return 0;
}

// ---- Three ways to tell the outputs apart ----

// The operator's outputs are in the order of the roles.
static void assign_by_operator(const struct runner *runner, struct detector *detector) {
    const tarsia_graph *graph = runner->entry.graph;
    int32_t chosen = TARSIA_NONE;
    for (size_t index = 0; index < tarsia_graph_outputs(graph).count; index++) {
        const struct origin origin = find_origin(runner, index, false);
        if (strcmp(origin.operator_name, "detection_postprocess") != 0 ||
            (chosen != TARSIA_NONE && origin.node != chosen)) {
            continue;
        }
        chosen = origin.node;
        for (size_t role = 0; role < DETECTOR_ROLES; role++) {
            if (tarsia_graph_node(graph, chosen)->outputs.ids[role] == origin.tensor) {
                detector->outputs[role] = index;
            }
        }
        detector->class_count = count_classes(graph, chosen);
        detector->is_postprocessed = true;
    }
}

static void assign_by_metadata(const struct runner *runner, struct detector *detector) {
    static const char *const names[DETECTOR_ROLES][5] = {
        [ROLE_BOXES] = {"location", "locations", "boxes", "detection_boxes"},
        [ROLE_CLASSES] = {"category", "categories", "classes", "detection_classes"},
        [ROLE_SCORES] = {"score", "scores", "detection_scores"},
        [ROLE_COUNT] = {"number of detections", "num_detections"},
    };
    const struct entry *entry = &runner->entry;
    for (size_t index = 0; index < tarsia_graph_outputs(entry->graph).count; index++) {
        tarsia_tensor_info info;
        const tarsia_status status =
            tarsia_model_describe_output(entry->model, entry->subgraph, index, &info, NULL);
        for (size_t role = 0; status == TARSIA_OK && role < DETECTOR_ROLES; role++) {
            if (is_among(info.name, names[role])) {
                detector->outputs[role] = index;
            }
        }
    }
}

static bool is_whole_type(const tarsia_tensor *tensor) {
    return !is_float_type(tensor->type) && tensor->quantization.count == 0;
}

static bool holds_whole_numbers(const struct runner *runner, size_t output) {
    const int32_t source = find_origin(runner, output, false).tensor;
    return is_whole_type(output_at(runner, output)) ||
           is_whole_type(tarsia_graph_tensor(runner->entry.graph, source));
}

// The number of rows in N, 1xN or the like, where `axes` more follow; SIZE_MAX for a batch.
static size_t count_rows(const tarsia_shape *shape, int32_t axes) {
    const int32_t axis = shape->rank - 1 - axes;
    for (int32_t before = 0; before < axis; before++) {
        if (shape->dimensions[before] != 1) {
            return SIZE_MAX;
        }
    }
    return axis < 0 ? SIZE_MAX : (size_t)shape->dimensions[axis];
}

// DETECTOR_ROLES if the output has none, beside boxes in that many rows.
static enum detector_role role_by_shape(const struct runner *runner, size_t index, size_t rows) {
    const tarsia_shape *shape = &output_at(runner, index)->shape;
    const bool is_whole = holds_whole_numbers(runner, index);
    if (count_rows(shape, 0) == rows || count_rows(shape, 1) == rows) {
        return is_whole ? ROLE_CLASSES : ROLE_SCORES;
    }
    return is_whole && tarsia_shape_elements(shape) == 1 ? ROLE_COUNT : DETECTOR_ROLES;
}

// Assigns nothing if two outputs could have the same role.
static void assign_by_shapes(const struct runner *runner, struct detector *detector) {
    const size_t count = tarsia_program_output_count(runner->program);
    struct detector found = *detector;
    size_t rows = SIZE_MAX;
    for (size_t index = 0; index < count; index++) {
        const size_t own_rows = count_rows(&output_at(runner, index)->shape, 1);
        if (last_size(runner, index) != BOX_COORDINATES || own_rows == SIZE_MAX ||
            comes_from(runner, index, "softmax")) {
            continue;
        }
        if (rows != SIZE_MAX) {
            return;
        }
        found.outputs[ROLE_BOXES] = index;
        rows = own_rows;
    }
    for (size_t index = 0; rows != SIZE_MAX && index < count; index++) {
        const enum detector_role role = role_by_shape(runner, index, rows);
        if (index == found.outputs[ROLE_BOXES] || role == DETECTOR_ROLES) {
            continue;
        }
        if (found.outputs[role] != NO_OUTPUT) {
            return;
        }
        found.outputs[role] = index;
    }
    *detector = found;
}

// ---- Checks ----

// Whether every row can be read from every output.
static bool measure(const struct runner *runner, struct detector *detector) {
    const size_t *outputs = detector->outputs;
    if (outputs[ROLE_BOXES] == NO_OUTPUT || outputs[ROLE_SCORES] == NO_OUTPUT) {
        return false;
    }
    const size_t rows = count_elements(runner, outputs[ROLE_BOXES]) / BOX_COORDINATES;
    const size_t scores = count_elements(runner, outputs[ROLE_SCORES]);
    const bool is_table = count_rows(&output_at(runner, outputs[ROLE_SCORES])->shape, 1) == rows;
    detector->rows = rows;
    detector->columns = is_table ? last_size(runner, outputs[ROLE_SCORES]) : 1;
    if (outputs[ROLE_CLASSES] == NO_OUTPUT) {
        detector->class_count = detector->columns;
        detector->has_softmax =
            detector->columns > 1 && comes_from(runner, outputs[ROLE_SCORES], "softmax");
    } else if (detector->columns != 1 || count_elements(runner, outputs[ROLE_CLASSES]) != rows) {
        return false;
    }
    return count_elements(runner, outputs[ROLE_BOXES]) == rows * BOX_COORDINATES &&
           detector->columns > 0 && scores == rows * detector->columns &&
           (outputs[ROLE_COUNT] == NO_OUTPUT || count_elements(runner, outputs[ROLE_COUNT]) == 1);
}

// Many detectors leave the decoding of their boxes to the application.
static void explain_offsets(const struct runner *runner, struct phrase *problem) {
    const size_t count = tarsia_program_output_count(runner->program);
    for (size_t index = 0; count > 1 && index < count; index++) {
        const size_t rows = count_rows(&output_at(runner, index)->shape, 1);
        const size_t size = last_size(runner, index);
        // Each landmark adds two coordinates.
        if (output_at(runner, index)->shape.rank == 3 && rows != SIZE_MAX && rows > size &&
            size >= BOX_COORDINATES && size % 2 == 0 && comes_from_convolution(runner, index)) {
            phrase_append(problem,
                          "output %zu (%s) comes straight from convolutions, so any boxes in it "
                          "are offsets from anchors that the model does not hold",
                          index, tensor_phrase(output_at(runner, index)).text);
            return;
        }
    }
}

static bool has_probabilities(const struct runner *runner, size_t output, struct phrase *problem) {
    const void *data = tarsia_session_output_data(runner->session, output);
    const size_t count = count_elements(runner, output);
    for (size_t index = 0; index < count; index++) {
        const double score = element_real(output_at(runner, output), data, index);
        if (!is_probability(score)) {
            phrase_append(problem, "output %zu holds %g, which is no score from 0 to 1", output,
                          score);
            return false;
        }
    }
    return true;
}

bool find_detector(const struct runner *runner, struct detector *detector, struct phrase *problem) {
    static void (*const ways[])(const struct runner *, struct detector *) = {
        assign_by_operator, assign_by_metadata, assign_by_shapes};
    bool is_found = false;
    for (size_t way = 0; !is_found && way < COUNT_OF(ways); way++) {
        *detector = (struct detector){.outputs = {NO_OUTPUT, NO_OUTPUT, NO_OUTPUT, NO_OUTPUT}};
        ways[way](runner, detector);
        is_found = measure(runner, detector);
    }
    if (!is_found || comes_from_convolution(runner, detector->outputs[ROLE_BOXES])) {
        explain_offsets(runner, problem);
        return false;
    }
    // TensorFlow puts y first, and PyTorch x.
    const struct arguments *arguments = runner->entry.arguments;
    const bool is_onnx = strcmp(tarsia_model_format(runner->entry.model), "onnx") == 0;
    detector->order = is_onnx && !detector->is_postprocessed ? BOX_XYXY : BOX_YXYX;
    if (arguments->is_given[KEY_BOXES]) {
        detector->order = (enum box_order)arguments->box_order;
    }
    return detector->is_postprocessed ||
           has_probabilities(runner, detector->outputs[ROLE_SCORES], problem);
}
