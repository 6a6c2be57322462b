#include "walk.h"

void walk_add(struct walk *walk, int32_t extent, int64_t stride) {
    if (extent == 1) {
        return;
    }
    if (walk->count == 0 || walk->axes[walk->count - 1].stride != stride * extent) {
        walk->axes[walk->count++].extent = 1;
    }
    walk->axes[walk->count - 1].extent *= extent;
    walk->axes[walk->count - 1].stride = stride;
}

struct walk broadcast_walk(const tarsia_shape *operand, const tarsia_shape *output, int32_t axes) {
    struct walk walk = {0};
    for (int32_t axis = 0; axis < axes; axis++) {
        const int32_t distance = output->rank - axis;
        const bool is_broadcast = axis_from_end(operand, distance) == 1;
        walk_add(&walk, output->dimensions[axis],
                 is_broadcast ? 0 : shape_stride(operand, operand->rank - distance));
    }
    return walk;
}

void add_walk(struct recipe *recipe, const char *name, const struct walk *walk) {
    struct text *text = definitions_of(recipe);
    text_print(text, "#define %s(position) (0", name);
    int64_t period = 1;
    for (int32_t axis = walk->count - 1; axis >= 0; period *= walk->axes[axis--].extent) {
        if (walk->axes[axis].stride == 0) {
            continue;
        }
        text_print(text, " + (position)");
        if (period > 1) {
            const struct name divisor = make_name("%s_period_%d", name, (int)axis);
            add_integer(recipe, divisor.text, period);
            text_print(text, " / %s", divisor.text);
        }
        if (axis > 0) {
            const struct name extent = make_name("%s_extent_%d", name, (int)axis);
            add_integer(recipe, extent.text, walk->axes[axis].extent);
            text_print(text, " %% %s", extent.text);
        }
        const struct name stride = make_name("%s_stride_%d", name, (int)axis);
        add_integer(recipe, stride.text, walk->axes[axis].stride);
        text_print(text, " * %s", stride.text);
    }
    text_print(text, ")\n");
}
