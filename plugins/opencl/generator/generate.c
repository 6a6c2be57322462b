#include "generate.h"

#include "kernel_files.h"
#include "roots.h"
#include "store.h"

static const struct {
    const char *operator_name;
    root_function *describe;
} roots[] = {
    {"conv_2d", root_convolution},
    {"transpose_conv", root_transposed_convolution},
    {"transpose_conv_bias", root_transposed_convolution},
    {"fully_connected", root_fully_connected},
    {"batch_matmul", root_batch_matmul},
    {"depthwise_conv_2d", root_depthwise},
    {"average_pool_2d", root_pool},
    {"max_pool_2d", root_pool},
    {"l2_pool_2d", root_pool},
    {"resize_bilinear", root_resize},
    {"resize_nearest_neighbor", root_resize},
    {"mean", root_reduction},
    {"sum", root_reduction},
    {"reduce_max", root_reduction},
    {"reduce_min", root_reduction},
    {"softmax", root_softmax},
    {"log_softmax", root_softmax},
    {"layer_norm", root_normalization},
    {"rms_norm", root_normalization},
    {"l2_normalization", root_normalization},
    {"attention", root_attention},
    {"transpose", root_transpose},
    {"slice", root_slice},
    {"strided_slice", root_strided_slice},
    {"reverse", root_reverse},
    {"broadcast_to", root_tile},
    {"tile", root_tile},
    {"depth_to_space", root_depth_to_space},
    {"space_to_depth", root_space_to_depth},
    {"pad", root_pad},
    {"mirror_pad", root_pad},
    {"concatenation", root_concatenation},
    {"pack", root_concatenation},
    {"split", root_split},
    {"split_v", root_split},
    {"unpack", root_split},
};

#define BODY(name)                                                                                 \
    { #name, name##_file, sizeof(name##_file) }

static const struct {
    const char *name;
    const unsigned char *text;
    size_t length;
} bodies[] = {
    [BODY_ELEMENTWISE] = BODY(elementwise),
    [BODY_CONVOLUTION] = BODY(convolution),
    [BODY_MATRIX_PRODUCT] = BODY(matrix_product),
    [BODY_DEPTHWISE] = BODY(depthwise),
    [BODY_POOL] = BODY(pool),
    [BODY_RESIZE] = BODY(resize),
    [BODY_REDUCTION] = BODY(reduction),
    [BODY_NORMALIZATION] = BODY(normalization),
    [BODY_ATTENTION] = BODY(attention),
    [BODY_VIEW] = BODY(view),
    [BODY_TRANSPOSE] = BODY(transpose),
    [BODY_PAD] = BODY(pad),
    [BODY_CONCATENATION] = BODY(concatenation),
    [BODY_SPLIT] = BODY(split),
};

const char *body_name(enum body body) {
    return bodies[body].name;
}

// A lone reshape, or the like, of a tensor that the device can store.
static bool is_view(const tarsia_backend_group *group) {
    const tarsia_backend_node *node = &group->nodes[0];
    return group->node_count == 1 &&
           (is_operator(node, "reshape") || is_operator(node, "squeeze") ||
            is_operator(node, "expand_dims")) &&
           node->inputs[0].kind == TARSIA_OPERAND_STORED &&
           node->inputs[0].tensor->type == TARSIA_FLOAT32;
}

static bool gives_floats(const tarsia_backend_group *group) {
    for (size_t index = 0; index < group->node_count; index++) {
        const tarsia_backend_node *node = &group->nodes[index];
        if (node->output_count == 0 || node->outputs[0].tensor->type != TARSIA_FLOAT32) {
            return false;
        }
    }
    return true;
}

static void add_root(struct recipe *recipe, const tarsia_backend_node *node) {
    set_output_form(recipe, output_shape(node), 1);
    for (size_t index = 0; index < COUNT_OF(roots); index++) {
        if (is_operator(node, roots[index].operator_name)) {
            roots[index].describe(recipe, node);
            return;
        }
    }
    recipe->is_refused = true;
}

static void describe(struct recipe *recipe, const tarsia_backend_group *group) {
    size_t root = 0;
    while (root < group->node_count && group->nodes[root].is_elementwise) {
        root++;
    }
    define(recipe, "GROUP_SIZE", recipe->target->group_size);
    if (root < group->node_count) {
        add_root(recipe, &group->nodes[root]);
    } else {
        recipe->body = BODY_ELEMENTWISE;
        set_output_form(recipe, output_shape(&group->nodes[0]), mergeable_axes(group));
        cover_rows(recipe, recipe->form.rows);
    }
    if (recipe->body == BODY_SPLIT) {
        recipe->is_refused |= group->node_count > 1;
    } else {
        add_store(recipe, group);
    }
    recipe->is_refused |= recipe->items[0] > MOST_ELEMENTS ||
                          most_of(recipe->items[1], recipe->items[2]) > MOST_OUTER_ITEMS;
}

// Moves a part to the end of the source.
static void append_part(struct text *source, const char *heading, struct text *part) {
    text_print(source, "\n%s", heading);
    text_append(source, part->characters, part->length);
    source->has_failed |= part->has_failed;
    text_release(part);
}

bool generate(const struct target *target, const tarsia_backend_group *group, struct recipe *recipe,
              struct text *source) {
    if (!gives_floats(group)) {
        return false;
    }
    struct listing listing = {0};
    *recipe = (struct recipe){.target = target, .items = {1, 1, 1}};
    recipe->listing = source != NULL ? &listing : NULL;
    describe(recipe, group);
    recipe->target = NULL;
    recipe->listing = NULL;
    if (source != NULL) {
        text_append(source, prelude_file, sizeof(prelude_file));
        text_append(source, formulas_file, sizeof(formulas_file));
        append_part(source, "#define PARAMETERS", &listing.parameters);
        append_part(source, "#define ARGUMENTS", &listing.names);
        append_part(source, "", &listing.definitions);
        append_part(source, "", &listing.store);
        text_print(source, "\n");
        text_append(source, bodies[recipe->body].text, bodies[recipe->body].length);
    }
    return !recipe->is_refused;
}

bool find_needs(const struct target *target, const tarsia_backend_group *group,
                tarsia_group_needs *needs) {
    if (is_view(group)) {
        needs->is_view = true;
        return true;
    }
    struct recipe recipe;
    if (!generate(target, group, &recipe, NULL)) {
        return false;
    }
    needs->kernel = body_name(recipe.body);
    needs->weight_bytes = recipe.weight_bytes;
    return true;
}
