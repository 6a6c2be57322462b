// The anchors of a detector that measures each box from the centre of a cell of a feature map.
#ifndef TARSIA_CLI_ANCHORS_H
#define TARSIA_CLI_ANCHORS_H

#include "common/boxes.h"
#include "tarsia/graph.h"

enum {
    // Each halves the one before.
    MOST_ANCHOR_GRIDS = 8
};

struct anchor_grid {
    size_t height;
    size_t width;
    size_t per_cell;
};

struct anchors {
    struct anchor_grid grids[MOST_ANCHOR_GRIDS];
    size_t grid_count;
    size_t count;
};

// From the feature maps that a tensor lists, in rows of that size. None if it is not made so.
struct anchors find_anchors(const tarsia_graph *graph, int32_t tensor, size_t row_size);

// Moves a box, in shares of the input's size, by the centre of that row's cell.
struct box add_anchor(const struct anchors *anchors, size_t row, struct box box);

#endif
