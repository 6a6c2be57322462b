// Building, reading and verifying graphs through tarsia/graph.h.
#include <string.h>

#include "graph/graph.h"
#include "support/check.h"
#include "support/sketch.h"

struct fixture {
    tarsia_graph *graph;
    int32_t input; // float32 1x5x5x2
};

static int set_up(void **state) {
    static struct fixture fixture;
    fixture.graph = sketch_graph(NULL);
    fixture.input = sketch_tensor(fixture.graph, (tarsia_tensor){.name = "a \"quoted\" image",
                                                                 .type = TARSIA_FLOAT32,
                                                                 .shape = SHAPE(1, 5, 5, 2)});
    ASSERT_OK(
        tarsia_graph_set_interface(fixture.graph, IDS(fixture.input), (tarsia_id_list){0}, &error));
    *state = &fixture;
    return 0;
}

static int tear_down(void **state) {
    tarsia_graph_destroy(((struct fixture *)*state)->graph);
    return 0;
}

static int32_t blank(tarsia_graph *graph) {
    return sketch_floats(graph, (tarsia_shape){0}, NULL);
}

static void assert_invalid(tarsia_graph *graph, const char *text) {
    ASSERT_FAILS(tarsia_graph_verify(graph, &error), TARSIA_INVALID_MODEL, text);
}

static void nodes_may_come_in_any_order(void **state) {
    const struct fixture *fixture = *state;
    tarsia_graph *graph = fixture->graph;
    const float weights[3 * 3 * 3 * 2] = {0};
    const int32_t middle = blank(graph);
    const int32_t output = sketch_apply(graph, "add", IDS(middle, middle));
    const int32_t filter = sketch_floats(graph, SHAPE(3, 3, 3, 2), weights);
    const int32_t convolution = sketch_node(graph, "conv_2d", IDS(fixture->input, filter), middle,
                                            ATTRIBUTES(named_integer("stride_width", 2)));
    ASSERT_OK(tarsia_graph_verify(graph, &error));

    const tarsia_shape expected = SHAPE(1, 3, 2, 3);
    assert_memory_equal(&tarsia_graph_tensor(graph, output)->shape, &expected, 5 * sizeof(int32_t));
    assert_int_equal(tarsia_graph_node_macs(graph, convolution), 3 * 2 * 3 * 18);
    assert_int_equal(tarsia_graph_tensor_producer(graph, middle), convolution);
    assert_int_equal(tarsia_graph_tensor_producer(graph, filter), TARSIA_NONE);
    int32_t consumer = TARSIA_NONE;
    assert_int_equal(tarsia_graph_tensor_consumers(graph, middle, &consumer, 1), 2);
    assert_string_equal(tarsia_graph_node(graph, consumer)->operator_name, "add");
    assert_null(tarsia_graph_node(graph, 2));
    assert_null(tarsia_graph_tensor(graph, -1));
}

static void attributes_read_back(void **state) {
    const struct fixture *fixture = *state;
    const int32_t node =
        sketch_node(fixture->graph, "add", IDS(fixture->input, fixture->input),
                    blank(fixture->graph), ATTRIBUTES(named_choice("activation", "relu6")));
    tarsia_attribute attribute;
    assert_true(tarsia_graph_node_attribute(fixture->graph, node, 0, &attribute));
    assert_string_equal(attribute.name, "activation");
    assert_string_equal(attribute.choice, "relu6");
    assert_true(tarsia_graph_node_attribute(fixture->graph, node, 1, &attribute));
    assert_string_equal(attribute.name, "shifts_powers_of_two");
    assert_false(tarsia_graph_node_attribute(fixture->graph, node, 2, &attribute));
}

static void a_name_finds_its_first_tensor(void **state) {
    const struct fixture *fixture = *state;
    const tarsia_tensor twin = {.name = "twin", .type = TARSIA_FLOAT32};
    const int32_t first = sketch_tensor(fixture->graph, twin);
    sketch_tensor(fixture->graph, twin);
    assert_int_equal(tarsia_graph_find_tensor(fixture->graph, "twin"), first);
    assert_int_equal(tarsia_graph_find_tensor(fixture->graph, "twi"), TARSIA_NONE);
}

static void edits_keep_the_chains_of_uses(void **state) {
    const struct fixture *fixture = *state;
    tarsia_graph *graph = fixture->graph;
    const int32_t first = sketch_apply(graph, "relu", IDS(fixture->input));
    const int32_t second = sketch_apply(graph, "add", IDS(first, fixture->input));
    graph_replace_input(graph, 1, 1, first);
    assert_int_equal(tarsia_graph_tensor_consumers(graph, fixture->input, NULL, 0), 1);
    assert_int_equal(tarsia_graph_tensor_consumers(graph, first, NULL, 0), 2);
    graph_remove_node(graph, 1);
    assert_int_equal(tarsia_graph_tensor_consumers(graph, first, NULL, 0), 0);
    assert_int_equal(tarsia_graph_tensor_producer(graph, second), TARSIA_NONE);
    ASSERT_OK(tarsia_graph_verify(graph, &error));
}

static void a_cycle_is_refused(void **state) {
    const struct fixture *fixture = *state;
    const int32_t loop = blank(fixture->graph);
    const int32_t sum = sketch_apply(fixture->graph, "add", IDS(fixture->input, loop));
    sketch_node(fixture->graph, "relu", IDS(sum), loop, NO_ATTRIBUTES);
    assert_invalid(fixture->graph, "cycle");
}

static void a_cycle_through_an_ordering_is_refused(void **state) {
    const struct fixture *fixture = *state;
    const int32_t first = sketch_apply(fixture->graph, "relu", IDS(fixture->input));
    sketch_apply(fixture->graph, "relu", IDS(first));
    ASSERT_OK(tarsia_graph_add_ordering(fixture->graph, 1, 0, &error));
    assert_invalid(fixture->graph, "cycle");
}

static void a_tensor_from_nowhere_is_refused(void **state) {
    const struct fixture *fixture = *state;
    sketch_apply(fixture->graph, "relu", IDS(sketch_floats(fixture->graph, SHAPE(2), NULL)));
    assert_invalid(fixture->graph, "node 0 (relu");
}

static void writing_an_input_is_refused(void **state) {
    const struct fixture *fixture = *state;
    const int32_t constant = sketch_floats(fixture->graph, SHAPE(1), (const float[]){1});
    sketch_node(fixture->graph, "relu", IDS(constant), fixture->input, NO_ATTRIBUTES);
    assert_invalid(fixture->graph, "found a graph input");
}

static void a_missing_input_is_refused(void **state) {
    const struct fixture *fixture = *state;
    sketch_apply(fixture->graph, "add", IDS(fixture->input));
    assert_invalid(fixture->graph, "expected 2 inputs, found 1");
}

static void shapes_that_do_not_fit_are_refused(void **state) {
    const struct fixture *fixture = *state;
    const int32_t three = sketch_floats(fixture->graph, SHAPE(3), (const float[]){1, 2, 3});
    sketch_apply(fixture->graph, "add", IDS(fixture->input, three));
    assert_invalid(fixture->graph, "1x5x5x2");
}

static void a_fault_in_a_subgraph_is_located(void **state) {
    const struct fixture *fixture = *state;
    tarsia_graph *subgraph = NULL;
    ASSERT_OK(tarsia_graph_add_subgraph(fixture->graph, &subgraph, &error));
    sketch_apply(subgraph, "relu", IDS(sketch_floats(subgraph, SHAPE(2), NULL)));
    assert_int_equal(tarsia_graph_subgraph_count(fixture->graph), 2);
    assert_invalid(fixture->graph, "subgraph 1");
}

static void assert_node_refused(tarsia_graph *graph, tarsia_node node,
                                struct attribute_set attributes, const char *text) {
    const size_t count = tarsia_graph_node_count(graph);
    tarsia_error error = {0};
    assert_int_not_equal(
        tarsia_graph_add_node(graph, &node, attributes.attributes, attributes.count, NULL, &error),
        TARSIA_OK);
    assert_non_null(strstr(error.message, text));
    assert_int_equal(tarsia_graph_node_count(graph), count);
}

static void bad_nodes_leave_the_graph_as_it_was(void **state) {
    const struct fixture *fixture = *state;
    tarsia_graph *graph = fixture->graph;
    const tarsia_id_list input = IDS(fixture->input);
    const tarsia_id_list taken = IDS(sketch_apply(graph, "relu", input));
    const int32_t fresh = blank(graph);
    const tarsia_node pool = {"max_pool_2d", input, IDS(fresh)};
    assert_node_refused(graph, (tarsia_node){"frobnicate", input, IDS(fresh)}, NO_ATTRIBUTES,
                        "frobnicate");
    assert_node_refused(graph, (tarsia_node){"relu", IDS(77), IDS(fresh)}, NO_ATTRIBUTES, "77");
    assert_node_refused(graph, (tarsia_node){"relu", input, taken}, NO_ATTRIBUTES, "one writer");
    assert_node_refused(graph, pool, ATTRIBUTES(named_integer("colour", 1)), "colour");
    assert_node_refused(graph, pool, ATTRIBUTES(named_integer("stride_width", 0)), "found 0");
    assert_node_refused(graph, pool, ATTRIBUTES(named_choice("padding", "plush")), "plush");
    assert_int_equal(tarsia_graph_tensor_producer(graph, fresh), TARSIA_NONE);
    assert_int_equal(tarsia_graph_tensor_consumers(graph, fixture->input, NULL, 0), 1);
}

static void bad_tensors_are_refused(void **state) {
    const struct fixture *fixture = *state;
    const float values[2] = {0};
    const tarsia_tensor tensors[] = {
        {.type = TARSIA_FLOAT32, .shape = SHAPE(3), .data = values, .data_bytes = sizeof(values)},
        {.type = TARSIA_FLOAT32, .shape = SHAPE(-1)},
        {.type = TARSIA_FLOAT32, .shape = SHAPE(65536, 65536)},
        {.type = TARSIA_FLOAT32, .shape = {.rank = TARSIA_MAX_RANK + 1}},
    };
    for (size_t index = 0; index < sizeof(tensors) / sizeof(tensors[0]); index++) {
        int32_t id = 0;
        ASSERT_FAILS(tarsia_graph_add_tensor(fixture->graph, &tensors[index], &id, &error),
                     TARSIA_INVALID_MODEL, "expected");
    }
    assert_int_equal(tarsia_graph_tensor_count(fixture->graph), 1);
}

struct page {
    char text[2048];
    size_t length;
};

static bool append(void *context, const char *text, size_t length) {
    struct page *page = context;
    if (length >= sizeof(page->text) - page->length) {
        return false;
    }
    memcpy(page->text + page->length, text, length);
    page->length += length;
    return true;
}

static void dot_escapes_names_and_heeds_its_writer(void **state) {
    const struct fixture *fixture = *state;
    sketch_apply(fixture->graph, "tanh", IDS(fixture->input));
    struct page page = {0};
    ASSERT_OK(tarsia_graph_write_dot(fixture->graph, append, &page, &error));
    assert_non_null(strstr(page.text, "digraph"));
    assert_non_null(strstr(page.text, "tanh"));
    assert_non_null(strstr(page.text, "a \\\"quoted\\\" image"));
    page.length = sizeof(page.text) - 4;
    assert_int_not_equal(tarsia_graph_write_dot(fixture->graph, append, &page, NULL), TARSIA_OK);
}

#define GRAPH_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(nodes_may_come_in_any_order),
        GRAPH_TEST(attributes_read_back),
        GRAPH_TEST(a_name_finds_its_first_tensor),
        GRAPH_TEST(edits_keep_the_chains_of_uses),
        GRAPH_TEST(a_cycle_is_refused),
        GRAPH_TEST(a_cycle_through_an_ordering_is_refused),
        GRAPH_TEST(a_tensor_from_nowhere_is_refused),
        GRAPH_TEST(writing_an_input_is_refused),
        GRAPH_TEST(a_missing_input_is_refused),
        GRAPH_TEST(shapes_that_do_not_fit_are_refused),
        GRAPH_TEST(a_fault_in_a_subgraph_is_located),
        GRAPH_TEST(bad_nodes_leave_the_graph_as_it_was),
        GRAPH_TEST(bad_tensors_are_refused),
        GRAPH_TEST(dot_escapes_names_and_heeds_its_writer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
