// What the parts of the ONNX exporter share.
//
// It reads the file again, as far as the sketch, in which each step still knows its ONNX node. No
// weight has been computed then. Learned values are put back into the file's layout by formulas
// too, so each is computed only while it is written.
#ifndef TARSIA_FORMATS_ONNX_EXPORT_EXPORTER_H
#define TARSIA_FORMATS_ONNX_EXPORT_EXPORTER_H

#include "formats/onnx/export/export.h"
#include "formats/onnx/importer.h"

// A new initializer, or a new node with one output.
struct addition {
    struct span name;
    struct value *value;
    const char *operator_name; // NULL for an initializer
    struct span inputs[3];     // empty after the last
    const char *attribute;     // an integer; may be NULL
    int64_t setting;
    struct addition *next;
};

struct exporter {
    struct importer importer;
    const struct onnx_source *source;
    tarsia_graph *scratch;
    struct data_file *data_files; // they end in the source's
    struct step **steps;          // by the numbers of their nodes in the source's graph
    size_t step_count;

    const struct export_request *request;
    struct addition *additions;
    struct addition **last_addition;
    struct span head_name; // of a fresh head's output; otherwise empty
};

// ---- places.c ----

// An input of an ONNX node, and what it is to be.
struct place {
    struct onnx_node *node;
    size_t input;
    struct value *value; // in the layout of that input; NULL for a bias that the node lacks
};

enum {
    // A layer's weights and bias, and the constants of a batch normalisation.
    MOST_PLACES = 6
};

// Finds where an input of a step can be written, and gives the number of places: 0 if there is
// none. The first is the input's own, and any others must be written with it.
size_t find_places(const struct exporter *exporter, size_t step, size_t input,
                   struct place places[MOST_PLACES]);

// Moves a place out of any functions, and back through the nodes that only rearrange it for this
// one reader. False if it cannot get to the model's own graph.
bool trace_back(struct place *place);

// Finds the name in the model's own graph of what a step's layer reads. Gives 1; or 3 if the names
// of a scale and a zero point follow; or 0 if there is none.
size_t find_features(const struct step *step, const struct span **names);

// `values` has the layout of `from`. This gives them in that of `to`, another form of the same
// constant.
struct value *rearranged(struct value *values, struct value *from, struct value *to);

// ---- edits.c ----

// Changes the model's scope and makes the additions. `replaced_layer` may be TARSIA_NONE.
void edit_graph(struct exporter *exporter, int32_t replaced_layer);

// ---- write.c ----

void write_model(struct exporter *exporter, tarsia_write_function write, void *context);

#endif
