#include "commands/run/anchors.h"

#include "commands/run/origin.h"

struct anchors find_anchors(const tarsia_graph *graph, int32_t tensor, size_t row_size) {
    tarsia_id_list pieces = find_pieces(graph, tensor);
    if (pieces.count == 0) {
        pieces = (tarsia_id_list){&tensor, 1};
    }
    struct anchors anchors = {0};
    for (size_t index = 0; index < pieces.count; index++) {
        const struct origin origin = find_origin(graph, pieces.ids[index]);
        const tarsia_shape *map = &tarsia_graph_tensor(graph, origin.tensor)->shape;
        const int32_t *sizes = map->dimensions;
        if (index == MOST_ANCHOR_GRIDS || map->rank != 4 || (size_t)sizes[3] % row_size != 0) {
            return (struct anchors){0};
        }
        const struct anchor_grid grid = {(size_t)sizes[1], (size_t)sizes[2],
                                         (size_t)sizes[3] / row_size};
        anchors.grids[anchors.grid_count++] = grid;
        anchors.count += grid.height * grid.width * grid.per_cell;
    }
    return anchors;
}

struct box add_anchor(const struct anchors *anchors, size_t row, struct box box) {
    for (size_t index = 0; index < anchors->grid_count; index++) {
        const struct anchor_grid *grid = &anchors->grids[index];
        const size_t count = grid->height * grid->width * grid->per_cell;
        if (row < count) {
            const size_t across = row / grid->per_cell % grid->width;
            const size_t down = row / grid->per_cell / grid->width;
            const double x = ((double)across + 0.5) / (double)grid->width;
            const double y = ((double)down + 0.5) / (double)grid->height;
            return (struct box){box.left + x, box.top + y, box.right + x, box.bottom + y};
        }
        row -= count;
    }
    return box;
}
