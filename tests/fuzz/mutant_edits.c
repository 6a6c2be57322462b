#include <float.h>
#include <math.h>
#include <string.h>

#include "base/compiler.h"
#include "mutant.h"
#include "tarsia/catalog.h"

// One place in a mutant. An edit takes what it needs of it.
struct site {
    struct mutant *mutant;
    struct random *random;
    struct mutant_graph *graph;
    tarsia_tensor *tensor;
    struct mutant_node *node;
};

static size_t below(struct random *random, size_t count) {
    return (size_t)random_between(random, 0, (int32_t)count - 1);
}

#define PICK(random, array) ((array)[below(random, COUNT_OF(array))])

static int32_t draw_length(struct random *random) {
    // Around the widths of vectors and tiles, and where products overflow.
    static const int32_t edges[] = {0,  7,  8,  9,   15,    16,      17,       31,
                                    33, 64, 65, 257, 46341, 1 << 24, INT32_MAX};
    return random_chance(random, 2) ? PICK(random, edges) : random_between(random, 1, 6);
}

static int32_t draw_integer(struct random *random) {
    static const int32_t extremes[] = {INT32_MIN, INT32_MIN + 1, -65536,         -9,       64,
                                       65536,     1 << 30,       INT32_MAX - 16, INT32_MAX};
    return random_chance(random, 3) ? PICK(random, extremes) : random_between(random, -2, 5);
}

static float draw_real(struct random *random) {
    static const float reals[] = {
        0, -1,   FLT_TRUE_MIN, FLT_MIN, 1e-20F,   1e-8F, 0.004F,   0.5F,     1,
        3, 1e6F, 1e20F,        FLT_MAX, -FLT_MAX, NAN,   INFINITY, -INFINITY};
    return PICK(random, reals);
}

// The scales of blocks are as many as the old shape needs.
static bool can_reshape(const tarsia_tensor *tensor) {
    return tensor->blocks.size == 0;
}

// ---- Tensors ----

// All axes of one length change together, which leaves most graphs valid.
static void change_lengths(const struct site *site) {
    const tarsia_shape *example = &site->tensor->shape;
    if (example->rank == 0) {
        return;
    }
    const int32_t former = example->dimensions[below(site->random, (size_t)example->rank)];
    const int32_t length = draw_length(site->random);
    for (int32_t id = 0; id < site->graph->tensor_count; id++) {
        tarsia_tensor *tensor = &site->graph->tensors[id];
        for (int32_t axis = 0; can_reshape(tensor) && axis < tensor->shape.rank; axis++) {
            int32_t *dimension = &tensor->shape.dimensions[axis];
            *dimension = *dimension == former ? length : *dimension;
        }
    }
}

static void change_length(const struct site *site) {
    tarsia_shape *shape = &site->tensor->shape;
    if (can_reshape(site->tensor) && shape->rank != 0) {
        const size_t axis = below(site->random, (size_t)shape->rank);
        shape->dimensions[axis] = draw_length(site->random);
    }
}

static void change_rank(const struct site *site) {
    tarsia_shape *shape = &site->tensor->shape;
    if (can_reshape(site->tensor)) {
        const int32_t rank = random_between(site->random, 0, TARSIA_MAX_RANK);
        for (int32_t axis = shape->rank; axis < rank; axis++) {
            shape->dimensions[axis] = random_between(site->random, 1, 2);
        }
        shape->rank = rank;
    }
}

// Of one tensor, or of all that share its type.
static void change_type(const struct site *site) {
    const tarsia_type former = site->tensor->type;
    const tarsia_type type = (tarsia_type)random_between(site->random, 0, TARSIA_INT2);
    const bool changes_all = !random_chance(site->random, 4);
    for (int32_t id = 0; id < site->graph->tensor_count; id++) {
        tarsia_tensor *tensor = &site->graph->tensors[id];
        if (tensor == site->tensor || (changes_all && tensor->type == former)) {
            tensor->type = type;
        }
    }
}

static void change_encoding(const struct site *site) {
    float *scale = mutant_allocate(site->mutant, 1, sizeof(*scale));
    int32_t *zero_point = mutant_allocate(site->mutant, 1, sizeof(*zero_point));
    *scale = draw_real(site->random);
    *zero_point = random_chance(site->random, 2) ? 0 : random_between(site->random, -129, 256);
    const int32_t count = random_chance(site->random, 8) ? 0 : 1;
    site->tensor->quantization = (tarsia_quantization){count, 0, scale, zero_point};
}

static void change_element(const struct site *site) {
    tarsia_tensor *tensor = site->tensor;
    const size_t width = tarsia_type_bytes(tensor->type);
    if (width == 0 || width > sizeof(int64_t) || tensor->data_bytes < width) {
        return;
    }
    uint8_t *bytes = mutant_allocate(site->mutant, tensor->data_bytes, 1);
    tensor->data = memcpy(bytes, tensor->data, tensor->data_bytes);
    const float real = draw_real(site->random);
    const int64_t factor = random_chance(site->random, 8) ? INT64_C(1) << 32 : 1;
    const int64_t integer = draw_integer(site->random) * factor;
    const void *value = tensor->type == TARSIA_FLOAT32 ? (const void *)&real : &integer;
    memcpy(bytes + below(site->random, tensor->data_bytes / width) * width, value, width);
}

static tarsia_id_list extend(struct mutant *mutant, tarsia_id_list list, int32_t id) {
    int32_t *ids = mutant_allocate(mutant, list.count + 1, sizeof(*ids));
    for (size_t index = 0; index < list.count; index++) {
        ids[index] = list.ids[index];
    }
    ids[list.count] = id;
    return (tarsia_id_list){ids, list.count + 1};
}

// A constant becomes an input, so that shapes depend on data, and any other tensor an output.
static void expose(const struct site *site) {
    const int32_t id = (int32_t)(site->tensor - site->graph->tensors);
    tarsia_id_list *ports =
        site->tensor->data != NULL ? &site->graph->inputs : &site->graph->outputs;
    *ports = extend(site->mutant, *ports, id);
    site->tensor->data = NULL;
    site->tensor->data_bytes = 0;
}

// ---- Nodes ----

static const char *draw_choice(const struct site *site, const tarsia_attribute *attribute) {
    const char *operator_name = site->node->node.operator_name;
    tarsia_attribute_info info;
    for (size_t index = 0; tarsia_operator_describe_attribute(operator_name, index, &info);
         index++) {
        if (strcmp(info.initial.name, attribute->name) == 0) {
            size_t count = 0;
            while (info.choices[count] != NULL) {
                count++;
            }
            return info.choices[below(site->random, count)];
        }
    }
    return attribute->choice;
}

static void change_attribute(const struct site *site) {
    if (site->node->attribute_count == 0) {
        return;
    }
    tarsia_attribute *attribute =
        &site->node->attributes[below(site->random, site->node->attribute_count)];
    attribute->integer = draw_integer(site->random);
    attribute->real = draw_real(site->random);
    if (attribute->kind == TARSIA_ATTRIBUTE_CHOICE) {
        attribute->choice = draw_choice(site, attribute);
    }
    if (attribute->list_count != 0) {
        const size_t bytes = attribute->list_count * sizeof(int32_t);
        int32_t *list = memcpy(mutant_allocate(site->mutant, bytes, 1), attribute->list, bytes);
        list[below(site->random, attribute->list_count)] = attribute->integer;
        attribute->list = list;
    }
}

// To another tensor, or to none.
static void rewire(const struct site *site) {
    tarsia_id_list *inputs = &site->node->node.inputs;
    const size_t count = inputs->count;
    const int32_t id = random_between(site->random, TARSIA_NONE, site->graph->tensor_count - 1);
    const size_t place = below(site->random, count + 1);
    int32_t *ids = (int32_t *)extend(site->mutant, *inputs, id).ids;
    ids[place] = id;
    *inputs = (tarsia_id_list){ids, place == count ? count + 1 : count};
}

static void change_operator(const struct site *site) {
    tarsia_node *node = &site->node->node;
    const size_t input_count = node->inputs.count;
    int32_t candidates = 0;
    tarsia_operator_info info;
    for (size_t index = 0; tarsia_operator_describe(index, &info); index++) {
        if (info.min_inputs <= input_count && input_count <= info.max_inputs &&
            random_chance(site->random, ++candidates)) {
            node->operator_name = info.name;
            site->node->attribute_count = 0;
        }
    }
}

void mutant_edit(struct mutant *mutant, struct random *random) {
    // Those that are listed twice are the likeliest to give a valid graph.
    static void (*const edits[])(const struct site *site) = {
        change_lengths,  change_lengths,   change_length,    change_rank, change_type,
        change_encoding, change_element,   change_element,   expose,      rewire,
        change_operator, change_attribute, change_attribute,
    };
    struct mutant_graph *graph = &mutant->graphs[below(random, (size_t)mutant->graph_count)];
    if (graph->tensor_count != 0 && graph->node_count != 0) {
        struct site site = {.mutant = mutant, .random = random, .graph = graph};
        site.tensor = &graph->tensors[below(random, (size_t)graph->tensor_count)];
        site.node = &graph->nodes[below(random, (size_t)graph->node_count)];
        PICK(random, edits)(&site);
    }
}
