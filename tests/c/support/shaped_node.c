#include "support/shaped_node.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/microkernels.h"
#include "ops/backward.h"
#include "ops/cell.h"
#include "ops/operators.h"
#include "support/check.h"

// An operand is a word: a role, which gives its type, then a capital or digit for each dimension.
// After ! it is state; after ?n it is left out, with all of group n, in half the nodes.
// Roles: v value, w weight, p peephole, b bias, c cell, f float. The sizes T, B, I, A, C and U are
// free, but for C and U being equal without group 2. J is I + C, G is 4 C, H is 3 C and M is C A.
#define CELL "wCI?0 wCI wCI wCI wCU?0 wCU wCU wCU pC?1 pC?1 pC?1 bC?0 bC bC bC wUC?2 bU?2 "
#define NORMS "cC?3 cC?3 cC?3 cC?3"
#define AUXILIARY "wCA?3 wCA?3 wCA?3 wCA?3 "

struct recipe {
    const char *name;
    const char *inputs;
    const char *outputs; // their roles
};

static const struct recipe recipes[] = {
    {"rnn", "vBI wCI wCC bC vBC!", "v"},
    {"sequence_rnn", "vBTI wCI wCC bC vBC!", "v"},
    {"bidirectional_rnn", "vBBI wCI wCC bC vBC! wUI wUU bU vBU! vBBA?4 wCA?3 wUA?3", "vv"},
    {"bidirectional_rnn", "vBBI wCI wCC bC vBC! wUI wUU bU vBU! vBBA?4 wCA?3 wUA?3", "v"},
    {"lstm", "vBI " CELL "vBU! cBC! " NORMS, "v"},
    {"lstm", "vBI vBC! wGJ bG cBC!", "vcvc"},
    {"sequence_lstm", "vBTI " CELL "vBU! cBC! " NORMS, "v"},
    {"bidirectional_lstm", "vBBI " CELL CELL "vBU! cBC! vBU! cBC! vBBA?4 " AUXILIARY AUXILIARY,
     "vv"},
    {"bidirectional_lstm", "vBBI " CELL CELL "vBU! cBC! vBU! cBC! vBBA?4 " AUXILIARY AUXILIARY,
     "v"},
    {"gru", "fTBI fHI fH?0 fHC fH?1 fBC", "f"},
    {"recurrence", "fTBC fCC fC?0 bB?1 fBC?2", "ff"},
    {"recurrence", "fTBH fHC fH?0 bB?1 fBC?2", "ff"},
    {"recurrence", "fTBG fGC fG?0 bB?1 fBC?2 fBC?3 fH?4", "fff"},
    {"svdf", "vBI wCI pCA bC?0 cBM!", "v"},
    {"svdf", "vBI wCI wCA bC?0 vBM!", "v"},
    {"l2_normalization", "vBTI", "v"},
    {"instance_norm", "fBTAC fC f1", "f"},
    {"instance_norm", "fBCT f1 fC", "f"},
    {"rms_norm", "fBTC fC fC?0", "f"},
    {"attention", "fBTC fBAC fBAU fTA?0", "f"},
    {"attention", "fCCC fCCC f1CC fC?0 vCC?1", "f"},
    {"rope", "fBTG fTG f1G", "f"},
    {"detection_postprocess", "v1J4 v1JT vJ4", "ffff"},
    {"max_pool_with_argmax", "fBIAC", "ff"},
    {"max_unpool", "fBTTC fBTTC", "f"},
    {"region_pool", "fTIAC fB4 bB", "f"},
    {"conv_2d_input_gradient", "fBTBC fCTBI", "f"},
    {"conv_2d_filter_gradient", "fBTBC fBBTI", "f"},
    {"depthwise_input_gradient", "fBTBC f1TBC", "f"},
    {"depthwise_filter_gradient", "fBTBG fBBTB", "f"},
    {"sum_pool_gradient", "fBTIC", "f"},
    {"max_pool_gradient", "fBTIC vBTIC", "f"},
    {"max_pool_gradient", "fBTIC bBTIC", "f"},
    {"max_pool_choices", "fBIAC", "v"},
    {"max_pool_choices", "fBIAC", "b"},
    {"gather_gradient", "fBTI bTA fTA?0", "f"},
    {"activation_gradient", "fBTC fBTC", "f"},
    {"mean_squared_error", "fBTC fBTC fB", "ff"},
    {"cross_entropy", "fBTC fBTC fB", "ff"},
    {"cross_entropy", "fBTC bBT fB", "ff"},
    {"gradient_norm", "fIC f5", "f"},
    {"update_control", "f5 fB f f1", "f"},
    {"accumulate", "fIC f5 fIC!", "f"},
    {"sgd", "fIC f5 fIC! fIC!?0", "f"},
    {"adam", "fIC f5 fIC! fIC! fIC!", "f"},
};

static const char roles[] = "vwpbcf";
static const char size_letters[] = "TBIACUJGHM145";

// By role.
static const tarsia_type type_sets[][sizeof(roles) - 1] = {
    {TARSIA_FLOAT32, TARSIA_FLOAT32, TARSIA_FLOAT32, TARSIA_FLOAT32, TARSIA_FLOAT32,
     TARSIA_FLOAT32},
    {TARSIA_FLOAT32, TARSIA_INT8, TARSIA_INT8, TARSIA_FLOAT32, TARSIA_FLOAT32, TARSIA_FLOAT32},
    {TARSIA_INT8, TARSIA_INT8, TARSIA_INT16, TARSIA_INT32, TARSIA_INT16, TARSIA_FLOAT32},
    {TARSIA_UINT8, TARSIA_UINT8, TARSIA_INT16, TARSIA_INT32, TARSIA_INT16, TARSIA_FLOAT32},
};

enum {
    MOST_INPUTS = 48,
    MOST_OUTPUTS = 4,
    MOST_OPERANDS = MOST_INPUTS + MOST_OUTPUTS,
    MOST_INTERMEDIATES = 12,
    MOST_OUTPUT_ELEMENTS = 20000,
    MOST_BYTES = 1 << 20,
};

// The outputs follow all the inputs.
struct node {
    struct random *random;
    const struct operator_descriptor *descriptor;
    const tarsia_type *types;
    int32_t sizes[sizeof(size_letters) - 1];
    uint32_t absent_groups;
    bool is_narrow; // the form of integer LSTM that has MOST_INTERMEDIATES
    tarsia_tensor tensors[MOST_OPERANDS];
    struct intermediate encodings[MOST_OPERANDS];
    struct operand operands[MOST_OPERANDS];
    struct intermediate intermediates[MOST_INTERMEDIATES];
    struct operator_call call;
};

#define PICK(node, array) (array)[random_between((node)->random, 0, COUNT_OF(array) - 1)]

// Exact, so that a sanitizer sees any access outside it.
static float extreme_real(struct node *node) {
    static const float reals[] = {0,    -1,    FLT_MIN, 1e-20F,   1e-8F,
                                  1e4F, 1e20F, FLT_MAX, INFINITY, NAN};
    return PICK(node, reals);
}

static int32_t extreme_integer(struct node *node) {
    static const int32_t integers[] = {INT32_MIN, -128, 127, 255, 65536, INT32_MAX};
    return PICK(node, integers);
}

static void draw_sizes(struct node *node) {
    static const int32_t lengths[] = {1, 2, 3, 8, 17};
    const int32_t steps = random_between(node->random, 1, 3);
    const int32_t batches = random_between(node->random, 1, 2);
    const int32_t features = PICK(node, lengths);
    const int32_t other = PICK(node, lengths);
    const int32_t cells = PICK(node, lengths);
    const int32_t units = (node->absent_groups & 1U << 2) != 0 ? cells : PICK(node, lengths);
    const int32_t sizes[] = {
        steps,     batches,   features,      other, cells, units, features + cells,
        4 * cells, 3 * cells, cells * other, 1,     4,     5};
    memcpy(node->sizes, sizes, sizeof(sizes));
}

static void describe(struct node *node, size_t index, char role) {
    const tarsia_type type = node->types[strchr(roles, role) - roles];
    const float cell_scale = node->is_narrow ? 0x1p-15F : 0x1p-11F;
    struct intermediate *encoding = &node->encodings[index];
    *encoding =
        (struct intermediate){role == 'c' ? cell_scale : 0x1p-7F, type == TARSIA_UINT8 ? 128 : 0};
    node->tensors[index] = (tarsia_tensor){
        .name = "", .type = type, .quantization = {1, 0, &encoding->scale, &encoding->zero_point}};
    node->operands[index].tensor = &node->tensors[index];
}

static void describe_inputs(struct node *node, const char *text) {
    size_t index = 0;
    for (; *text != '\0'; index++) {
        tarsia_tensor *tensor = &node->tensors[index];
        describe(node, index, *text++);
        for (; *text != '\0' && *text != ' '; text++) {
            if (*text == '!') {
                tensor->flags = TARSIA_TENSOR_STATE;
            } else if (*text != '?') {
                tensor->shape.dimensions[tensor->shape.rank++] =
                    node->sizes[strchr(size_letters, *text) - size_letters];
            } else if ((node->absent_groups >> (*++text - '0') & 1) != 0) {
                node->operands[index].tensor = NULL;
            }
        }
        text += *text == ' ';
    }
    const size_t most = node->descriptor->max_inputs;
    node->call.input_count = most == ANY_COUNT ? index : most;
}

static void damage(struct node *node) {
    const size_t inputs = node->call.input_count;
    const size_t choice =
        (size_t)random_between(node->random, 0, (int32_t)(inputs + node->call.output_count) - 1);
    const size_t index = choice < inputs ? choice : MOST_INPUTS + choice - inputs;
    tarsia_tensor *tensor = &node->tensors[index];
    switch (random_between(node->random, 0, 8)) {
    case 0:
        tensor->type = (tarsia_type)random_between(node->random, 0, TARSIA_BOOL);
        break;
    case 1:
        tensor->shape.rank = random_between(node->random, 0, 4);
        break;
    case 2:
        tensor->shape.dimensions[random_between(node->random, 0, 2)] =
            random_between(node->random, 0, 3);
        break;
    case 3:
        if (index >= node->descriptor->min_inputs && index < inputs &&
            node->descriptor->max_inputs != ANY_COUNT) {
            node->operands[index].tensor = NULL;
        }
        break;
    case 4:
        tensor->quantization.count = 0;
        break;
    case 5:
        node->encodings[index].zero_point = extreme_integer(node);
        break;
    case 6:
        PICK(node, node->intermediates).scale = extreme_real(node);
        break;
    default:
        node->encodings[index].scale = extreme_real(node);
    }
}

// A value that the field refuses leaves its default.
static void draw_attributes(struct node *node, void *attributes) {
    for (size_t index = 0; index < MOST_INTERMEDIATES; index++) {
        node->intermediates[index] =
            (struct intermediate){0x1p-7F, random_between(node->random, INT8_MIN, INT8_MAX)};
    }
    attributes_reset(node->descriptor, attributes);
    tarsia_attribute value;
    for (size_t index = 0; attributes_get(node->descriptor, attributes, index, &value); index++) {
        const char *const *choices = node->descriptor->fields[index].choices;
        for (int32_t count = 0; choices != NULL && choices[count] != NULL; count++) {
            value.choice = random_chance(node->random, count + 1) ? choices[count] : value.choice;
        }
        const bool is_extreme = random_chance(node->random, 16);
        value.integer = is_extreme ? extreme_integer(node) : random_between(node->random, 0, 3);
        value.real = is_extreme ? extreme_real(node) : random_real(node->random, 0, 1);
        value.bytes = node->intermediates;
        value.byte_count = sizeof(struct intermediate) * (node->is_narrow ? MOST_INTERMEDIATES : 5);
        attributes_set(node->descriptor, attributes, &value, NULL);
    }
}

// The same values for the same seed. Half the time floats and int32s are tame.
static void fill_inputs(const struct node *node, struct random random) {
    const bool is_tame = random_chance(&random, 2);
    for (size_t index = 0; index < node->call.input_count; index++) {
        const struct operand *input = &node->operands[index];
        if (input->tensor == NULL) {
            continue;
        }
        const size_t bytes = tarsia_tensor_bytes(input->tensor);
        random_bytes(&random, input->data, bytes);
        for (size_t element = 0;
             is_tame && input->tensor->type == TARSIA_FLOAT32 && element < bytes / sizeof(float);
             element++) {
            ((float *)input->data)[element] = random_real(&random, -0.9F, 1);
        }
        for (size_t element = 0;
             is_tame && input->tensor->type == TARSIA_INT32 && element < bytes / sizeof(int32_t);
             element++) {
            ((int32_t *)input->data)[element] = random_between(&random, 0, 2);
        }
    }
}

// The output of such an operator is one of its inputs.
static bool updates_state(const struct node *node) {
    return (node->descriptor->traits & OPERATOR_UPDATES_STATE) != 0;
}

static size_t owned_operands(const struct node *node) {
    return updates_state(node) ? MOST_INPUTS : MOST_OPERANDS;
}

static tarsia_status infer(struct node *node, size_t *bytes, tarsia_error *error) {
    tarsia_shape shapes[MOST_OUTPUTS] = {0};
    TRY(node->descriptor->infer(&node->call, shapes, error));
    for (size_t index = 0; index < node->call.output_count; index++) {
        TRY(shape_check(&shapes[index], error));
        if (tarsia_shape_elements(&shapes[index]) > MOST_OUTPUT_ELEMENTS) {
            return FAIL_OUT_OF_MEMORY(error);
        }
        node->tensors[MOST_INPUTS + index].shape = shapes[index];
        *bytes += tarsia_tensor_bytes(node->call.outputs[index].tensor);
    }
    for (size_t index = 0; index < owned_operands(node); index++) {
        if (node->operands[index].tensor != NULL) {
            node->operands[index].data =
                checked_allocate(tarsia_tensor_bytes(&node->tensors[index]));
        }
    }
    if (updates_state(node)) {
        node->operands[MOST_INPUTS].data = node->operands[UPDATE_VALUES].data;
    }
    if (node->descriptor->macs != NULL) {
        assert_true(node->descriptor->macs(&node->call) < MOST_BYTES);
    }
    return TARSIA_OK;
}

static tarsia_status run_over(struct node *node, uint8_t earlier, uint8_t *results,
                              tarsia_error *error) {
    const struct operator_descriptor *descriptor = node->descriptor;
    const size_t scratch = descriptor->scratch_bytes ? descriptor->scratch_bytes(&node->call) : 0;
    assert_true(scratch < MOST_BYTES);
    node->call.scratch = memset(checked_allocate(scratch), earlier, scratch);
    for (size_t index = 0; index < node->call.output_count; index++) {
        const struct operand *output = &node->call.outputs[index];
        memset(output->data, earlier, tarsia_tensor_bytes(output->tensor));
    }
    fill_inputs(node, *node->random);
    const tarsia_status status = descriptor->run(&node->call, error);
    for (size_t index = 0; index < node->call.output_count; index++) {
        const struct operand *output = &node->call.outputs[index];
        memcpy(results, output->data, tarsia_tensor_bytes(output->tensor));
        results += tarsia_tensor_bytes(output->tensor);
    }
    free(node->call.scratch);
    return status;
}

// Two runs over different earlier contents agree only if no stale byte is left or read.
static tarsia_status run_twice(struct node *node, size_t bytes, tarsia_error *error) {
    uint8_t *results = checked_allocate(2 * bytes);
    const tarsia_status status = run_over(node, 0, results, error);
    if (status == TARSIA_OK) {
        assert_int_equal(run_over(node, UINT8_MAX, results + bytes, error), TARSIA_OK);
        assert_memory_equal(results, results + bytes, bytes);
    }
    free(results);
    return status;
}

// With no source of chance, the first.
static const struct recipe *find_recipe(const char *name, struct random *random) {
    const struct recipe *found = NULL;
    for (size_t index = 0; index < COUNT_OF(recipes); index++) {
        if (strcmp(recipes[index].name, name) == 0 &&
            (found == NULL || (random != NULL && random_chance(random, 2)))) {
            found = &recipes[index];
        }
    }
    return found;
}

bool has_operand_shapes(const char *operator_name) {
    return find_recipe(operator_name, NULL) != NULL;
}

static void draw_node(struct node *node, const struct recipe *recipe, void *attributes) {
    node->types = PICK(node, type_sets);
    node->is_narrow = random_chance(node->random, 4);
    // The narrow form has no input gate and no peepholes, and all else.
    node->absent_groups = node->is_narrow ? 3 : random_bits(node->random);
    node->call = (struct operator_call){
        .attributes = attributes,
        .inputs = node->operands,
        .outputs = node->operands + MOST_INPUTS,
        .output_count = strlen(recipe->outputs),
    };
    draw_sizes(node);
    draw_attributes(node, attributes);
    describe_inputs(node, recipe->inputs);
    for (size_t index = 0; index < node->call.output_count; index++) {
        describe(node, MOST_INPUTS + index, recipe->outputs[index]);
    }
    if (updates_state(node)) {
        node->operands[MOST_INPUTS].tensor = &node->tensors[UPDATE_VALUES];
    }
    while (random_chance(node->random, 2)) {
        damage(node);
    }
}

bool try_shaped_node(const char *operator_name, struct random *random) {
    static const struct routines *fastest;
    if (fastest == NULL) {
        fastest = microkernels_select(cpu_detect_isas()).routines;
    }
    struct node node = {.random = random, .descriptor = operator_find(operator_name)};
    void *attributes = checked_allocate(node.descriptor->attribute_bytes);
    draw_node(&node, find_recipe(operator_name, random), attributes);
    node.call.routines = random_chance(random, 2) ? fastest : NULL;
    tarsia_error error = {0};
    size_t bytes = 0;
    tarsia_status status = infer(&node, &bytes, &error);
    if (status == TARSIA_OK && bytes > 0) {
        status = run_twice(&node, bytes, &error);
    }
    if (status != TARSIA_OK) {
        assert_int_equal(status, error.status);
        assert_true(strlen(error.message) > 0);
    }
    for (size_t index = 0; index < owned_operands(&node); index++) {
        free(node.operands[index].data);
    }
    free(attributes);
    return status == TARSIA_OK && bytes > 0;
}
