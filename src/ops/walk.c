#include "ops/walk.h"

#include "graph/shape.h"
#include "ops/copying.h"

enum {
    // A call for each row of fewer runs than this costs more than a longer stride does.
    FEW_RUNS = 8
};

void walk_add_axis(struct walk *walk, int64_t extent, int64_t first_stride, int64_t second_stride) {
    if (extent == 1) {
        return;
    }
    const struct walk_axis last = walk->run;
    walk->run = (struct walk_axis){extent, {first_stride, second_stride}};
    if (last.strides[0] == extent * first_stride && last.strides[1] == extent * second_stride) {
        walk->run.extent *= last.extent;
    } else if (last.extent != 1) {
        walk->outer[walk->outer_count++] = last;
    }
}

bool walk_next(struct walk *walk) {
    for (int32_t index = walk->outer_count - 1; index >= 0; index--) {
        const struct walk_axis *axis = &walk->outer[index];
        const bool is_last = walk->positions[index] == axis->extent - 1;
        const int64_t steps = is_last ? -walk->positions[index] : 1;
        walk->positions[index] += steps;
        walk->offsets[0] += steps * axis->strides[0];
        walk->offsets[1] += steps * axis->strides[1];
        if (!is_last) {
            return true;
        }
    }
    return false;
}

// Takes an axis out of those that walk_next goes through.
static struct walk_axis take_outer(struct walk *walk, int32_t index) {
    const struct walk_axis axis = walk->outer[index];
    walk->outer_count--;
    for (; index < walk->outer_count; index++) {
        walk->outer[index] = walk->outer[index + 1];
    }
    return axis;
}

// Copies the box as matrices, if the destination is dense along the run and the source along
// another axis.
static bool copy_transposed(struct walk *walk, const uint8_t *source, uint8_t *destination,
                            size_t element_bytes) {
    int32_t index = 0;
    while (index < walk->outer_count && walk->outer[index].strides[0] != 1) {
        index++;
    }
    if (walk->run.strides[1] != 1 || index == walk->outer_count) {
        return false;
    }
    const int64_t bytes = (int64_t)element_bytes;
    const struct walk_axis columns = walk->outer[index];
    struct transposition matrix = {
        .to_stride = (ptrdiff_t)(columns.strides[1] * bytes),
        .from_stride = (ptrdiff_t)(walk->run.strides[0] * bytes),
        .rows = (size_t)walk->run.extent,
        .columns = (size_t)columns.extent,
        .element_bytes = element_bytes,
    };
    const bool has_tiles = can_transpose(matrix.rows, matrix.columns, element_bytes);
    if (!has_tiles && !can_weave(&matrix)) {
        return false;
    }
    take_outer(walk, index);
    do {
        matrix.from = source + walk->offsets[0] * bytes;
        matrix.to = destination + walk->offsets[1] * bytes;
        (has_tiles ? transpose_matrix : weave_rows)(&matrix);
    } while (walk_next(walk));
    return true;
}

void walk_copy(struct walk *walk, const void *source, void *destination, size_t element_bytes) {
    if (copy_transposed(walk, source, destination, element_bytes)) {
        return;
    }
    const int64_t bytes = (int64_t)element_bytes;
    struct runs runs = {.bytes = element_bytes};
    struct walk_axis row = walk->run;
    if (row.strides[0] == 1 && row.strides[1] == 1 && walk->outer_count > 0) {
        runs.bytes *= (size_t)row.extent;
        row = take_outer(walk, walk->outer_count - 1);
    }
    if (row.extent < FEW_RUNS && walk->outer_count > 0 &&
        walk->outer[walk->outer_count - 1].extent > row.extent) {
        const struct walk_axis longer = walk->outer[walk->outer_count - 1];
        walk->outer[walk->outer_count - 1] = row;
        row = longer;
    }
    runs.count = (size_t)row.extent;
    runs.from_stride = (ptrdiff_t)(row.strides[0] * bytes);
    runs.to_stride = (ptrdiff_t)(row.strides[1] * bytes);
    do {
        runs.from = (const uint8_t *)source + walk->offsets[0] * bytes;
        runs.to = (uint8_t *)destination + walk->offsets[1] * bytes;
        copy_runs(&runs);
    } while (walk_next(walk));
}

int64_t dense_stride(const tarsia_shape *shape, int32_t axis) {
    return (int64_t)shape_product(shape, axis + 1, shape->rank);
}
