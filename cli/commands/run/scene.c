#include "commands/run/scene.h"

#include <math.h>

// As the model has it, whatever its form.
static const tarsia_tensor *own_input(const struct runner *runner, size_t index) {
    return tarsia_graph_tensor(tarsia_program_graph(runner->program),
                               tarsia_graph_inputs(runner->entry.graph).ids[index]);
}

// Any matrix could hold a grey picture, so a shape alone counts only with this many axes.
static bool find_picture_input(const struct runner *runner, int32_t least_rank,
                               struct layout *layout) {
    for (size_t index = 0; index < runner->entry.input_count; index++) {
        const tarsia_shape *shape = &own_input(runner, index)->shape;
        if (shape->rank >= least_rank && find_picture_layout(shape, layout)) {
            return true;
        }
    }
    return false;
}

bool find_scene(const struct runner *runner, const struct input *inputs, struct scene *scene) {
    *scene = (struct scene){0};
    struct layout *layout = &scene->layout;
    for (size_t index = 0; index < runner->entry.input_count; index++) {
        const struct image *image = &inputs[index].image;
        if (inputs[index].kind != INPUT_IMAGE) {
            continue;
        }
        if (!find_picture_layout(&own_input(runner, index)->shape, layout)) {
            *layout = (struct layout){image->height, image->width, image->channels, false};
        }
        scene->image = image;
        scene->width = image->width;
        scene->height = image->height;
        scene->view = image_resize_view(image, layout->width, layout->height,
                                        runner->entry.arguments->image.resize);
        return true;
    }
    if (!find_picture_input(runner, 4, layout)) {
        return false;
    }
    scene->width = layout->width;
    scene->height = layout->height;
    scene->view = (struct box){0, 0, (double)layout->width, (double)layout->height};
    return true;
}

struct box scene_place(const struct scene *scene, struct box shares) {
    const struct box view = scene->view;
    const double width = view.right - view.left;
    const double height = view.bottom - view.top;
    const struct box box = {view.left + shares.left * width, view.top + shares.top * height,
                            view.left + shares.right * width, view.top + shares.bottom * height};
    return box_clip(box, (double)scene->width, (double)scene->height);
}

// 0 for a grid in other proportions than the input's, beyond the rounding of strides; 2 for one of
// the input's own size; and else 1.
static int rate_grid(const struct layout *grid, const struct layout *input) {
    const double across = (double)grid->width / (double)input->width;
    const double down = (double)grid->height / (double)input->height;
    const double rounding = 1 / fmin((double)input->width, (double)input->height);
    if (grid->width < 2 || grid->height < 2 || fabs(across - down) >= rounding) {
        return 0;
    }
    return grid->width == input->width && grid->height == input->height ? 2 : 1;
}

bool find_grid(const struct runner *runner, size_t output, struct layout *grid) {
    const tarsia_shape *shape = &tarsia_session_output(runner->session, output)->shape;
    struct layout input;
    if (shape->rank < 2 || tarsia_shape_elements(shape) == 0 ||
        !(find_picture_input(runner, 4, &input) || find_picture_input(runner, 2, &input))) {
        return false;
    }
    const int32_t *end = shape->dimensions + shape->rank;
    const size_t sizes[] = {shape->rank > 2 ? (size_t)end[-3] : 1, (size_t)end[-2],
                            (size_t)end[-1]};
    const struct layout last = {sizes[0], sizes[1], sizes[2], false};
    const struct layout first = {sizes[1], sizes[2], sizes[0], true};
    const bool expects_first =
        input.planar || runner->entry.forms.outputs[output].form.layout == TARSIA_LAYOUT_NCHW;
    *grid = rate_grid(&first, &input) + expects_first > rate_grid(&last, &input) ? first : last;
    return sizes[0] * sizes[1] * sizes[2] == tarsia_shape_elements(shape) &&
           rate_grid(grid, &input) > 0;
}
