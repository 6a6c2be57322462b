// The operators whose output is a strided view of their input.
#include "roots.h"
#include "walk.h"

// It starts zeroed. Its axes are the output's, or the factors that they are cut into.
struct view {
    int64_t first;
    struct walk rows;
    int32_t last_extent; // of the latest axis, which is not yet in `rows`
    int64_t last_stride;
};

static void view_add(struct view *view, int32_t extent, int64_t stride) {
    if (view->last_extent > 0) {
        walk_add(&view->rows, view->last_extent, view->last_stride);
    }
    view->last_extent = extent;
    view->last_stride = extent == 1 ? 1 : stride;
}

static enum access access_of_view(const struct view *view) {
    if (view->last_stride != 1) {
        return ACCESS_STRIDED;
    }
    bool is_whole = view->first % 4 == 0 && view->last_extent % 4 == 0;
    for (int32_t axis = 0; axis < view->rows.count; axis++) {
        is_whole &= view->rows.axes[axis].stride % 4 == 0;
    }
    return is_whole ? ACCESS_WHOLE : ACCESS_RAGGED;
}

static void add_view(struct recipe *recipe, const tarsia_backend_node *node, struct view *view) {
    const bool gathers = view->last_extent != recipe->form.columns;
    const enum access access = gathers ? ACCESS_RAGGED : access_of_view(view);
    if (gathers) {
        view_add(view, 1, 0);
    }
    recipe->body = BODY_VIEW;
    cover_rows(recipe, recipe->form.rows);
    define(recipe, "GATHERS", gathers);
    add_operand(recipe, "input", &node->inputs[0], access);
    add_walk(recipe, "source", &view->rows);
    add_integer(recipe, "first", view->first);
    add_integer(recipe, "column_step", view->last_stride);
    if (access == ACCESS_STRIDED) {
        add_integer(recipe, "input_lane_step", view->last_stride);
    }
}

// Refuses the recipe unless inputs 1 to `last` are constant indices.
static bool has_indices(struct recipe *recipe, const tarsia_backend_node *node, size_t last) {
    for (size_t input = 1; input <= last; input++) {
        recipe->is_refused |= !holds_indices(&node->inputs[input]);
    }
    return !recipe->is_refused;
}

// ---- Transposes ----

static int32_t source_axis(const tarsia_backend_node *node, int32_t axis) {
    const int32_t stated = index_at(&node->inputs[1], (size_t)axis);
    return stated < 0 ? stated + output_shape(node)->rank : stated;
}

// The input's last axis becomes the output's axis `moved`, which is not its last.
static void add_turning_transpose(struct recipe *recipe, const tarsia_backend_node *node,
                                  int32_t moved) {
    const tarsia_shape *input = input_shape(node, 0);
    const tarsia_shape *output = output_shape(node);
    const int32_t last = output->rank - 1;
    const int32_t length = output->dimensions[moved];
    struct walk planes = {0};
    for (int32_t axis = 0; axis < last; axis++) {
        if (axis != moved) {
            walk_add(&planes, output->dimensions[axis],
                     shape_stride(input, source_axis(node, axis)));
        }
    }
    recipe->body = BODY_TRANSPOSE;
    cover_rows(recipe, recipe->form.rows / length * divide_up(length, 4));
    add_operand(recipe, "input", &node->inputs[0], access_of_runs(length));
    add_walk(recipe, "source_plane", &planes);
    add_integer(recipe, "length", length);
    add_integer(recipe, "row_step", shape_product(output, moved + 1, last));
    add_integer(recipe, "column_step", shape_stride(input, source_axis(node, last)));
}

void root_transpose(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *output = output_shape(node);
    if (!has_indices(recipe, node, 1)) {
        return;
    }
    struct view view = {0};
    for (int32_t axis = 0; axis < output->rank; axis++) {
        const int32_t source = source_axis(node, axis);
        if (source == output->rank - 1 && axis != source) {
            add_turning_transpose(recipe, node, axis);
            return;
        }
        view_add(&view, output->dimensions[axis], shape_stride(input_shape(node, 0), source));
    }
    add_view(recipe, node, &view);
}

// ---- Slices ----

void root_slice(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *output = output_shape(node);
    if (!has_indices(recipe, node, 1)) {
        return;
    }
    struct view view = {0};
    for (int32_t axis = 0; axis < output->rank; axis++) {
        const int64_t stride = shape_stride(input_shape(node, 0), axis);
        view.first += index_at(&node->inputs[1], (size_t)axis) * stride;
        view_add(&view, output->dimensions[axis], stride);
    }
    add_view(recipe, node, &view);
}

static bool is_marked(const tarsia_backend_node *node, const char *mask, size_t entry) {
    return ((uint32_t)integer_attribute(node, mask) >> entry & 1) != 0;
}

// The first index that an entry selects, which exists as the output is not empty.
static int64_t entry_begin(const tarsia_backend_node *node, size_t entry, int64_t size,
                           bool goes_backwards) {
    if (is_marked(node, "begin_mask", entry)) {
        return goes_backwards ? size - 1 : 0;
    }
    const int64_t stated = index_at(&node->inputs[1], entry);
    return least_of(most_of(stated < 0 ? stated + size : stated, 0), size - 1);
}

void root_strided_slice(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *input = input_shape(node, 0);
    const tarsia_shape *output = output_shape(node);
    if (!has_indices(recipe, node, 3)) {
        return;
    }
    const size_t entries = (size_t)shape_elements(input_shape(node, 1));
    int32_t skipped = input->rank; // the axes that an ellipsis stands for
    for (size_t entry = 0; entry < entries; entry++) {
        skipped -=
            !is_marked(node, "ellipsis_mask", entry) && !is_marked(node, "new_axis_mask", entry);
    }
    struct view view = {0};
    int32_t axis = 0;
    int32_t output_axis = 0;
    for (size_t entry = 0; entry < entries; entry++) {
        if (is_marked(node, "ellipsis_mask", entry)) {
            for (int32_t count = 0; count < skipped; count++) {
                view_add(&view, output->dimensions[output_axis++], shape_stride(input, axis++));
            }
        } else if (is_marked(node, "new_axis_mask", entry)) {
            view_add(&view, output->dimensions[output_axis++], 0);
        } else {
            const bool is_range = !is_marked(node, "shrink_axis_mask", entry);
            const int64_t step = is_range ? index_at(&node->inputs[3], entry) : 1;
            const int64_t stride = shape_stride(input, axis);
            view.first += entry_begin(node, entry, input->dimensions[axis++], step < 0) * stride;
            if (is_range) {
                view_add(&view, output->dimensions[output_axis++], step * stride);
            }
        }
    }
    while (axis < input->rank) {
        view_add(&view, output->dimensions[output_axis++], shape_stride(input, axis++));
    }
    add_view(recipe, node, &view);
}

// ---- Others ----

void root_reverse(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *shape = output_shape(node);
    if (!has_indices(recipe, node, 1)) {
        return;
    }
    const uint32_t axes = listed_axes(&node->inputs[1], shape->rank);
    struct view view = {0};
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        const bool is_reversed = (axes >> axis & 1) != 0;
        const int64_t stride = shape_stride(shape, axis);
        view.first += is_reversed ? (shape->dimensions[axis] - 1) * stride : 0;
        view_add(&view, shape->dimensions[axis], is_reversed ? -stride : stride);
    }
    add_view(recipe, node, &view);
}

// A broadcast is a tiling of the axes of size 1.
void root_tile(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *input = input_shape(node, 0);
    const tarsia_shape *output = output_shape(node);
    struct view view = {0};
    for (int32_t distance = output->rank; distance >= 1; distance--) {
        const int32_t size = axis_from_end(input, distance);
        view_add(&view, axis_from_end(output, distance) / size, 0);
        if (size > 1) {
            view_add(&view, size, shape_stride(input, input->rank - distance));
        }
    }
    add_view(recipe, node, &view);
}

void root_depth_to_space(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *input = input_shape(node, 0);
    const int32_t block = integer_attribute(node, "block_size");
    const int32_t channels = recipe->form.columns;
    struct view view = {0};
    view_add(&view, shape_product(input, 0, 2), shape_stride(input, 1));
    view_add(&view, block, (int64_t)block * channels);
    view_add(&view, input->dimensions[2], shape_stride(input, 2));
    view_add(&view, block, channels);
    view_add(&view, channels, 1);
    add_view(recipe, node, &view);
}

void root_space_to_depth(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *input = input_shape(node, 0);
    const tarsia_shape *output = output_shape(node);
    const int32_t block = integer_attribute(node, "block_size");
    const int32_t run = block * input->dimensions[3];
    struct view view = {0};
    view_add(&view, shape_product(output, 0, 2), (int64_t)block * shape_stride(input, 1));
    view_add(&view, output->dimensions[2], run);
    view_add(&view, block, shape_stride(input, 1));
    view_add(&view, run, 1);
    add_view(recipe, node, &view);
}
