// Adds the activation snake(x) = x + sin(x)^2, and prints tanh(snake(x)) from a graph of two nodes.
// For a file's custom nodes, the same struct goes in tarsia_model_options.
// Usage: custom_operator X...
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <tarsia/tarsia.h>

// Refuses whatever `run` cannot handle, and gives the output's shape.
static tarsia_status infer(const tarsia_custom_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    const tarsia_tensor *input = tarsia_custom_input(call, 0).tensor;
    const tarsia_tensor *output = tarsia_custom_output(call, 0).tensor;
    if (input->type != TARSIA_FLOAT32 || output->type != TARSIA_FLOAT32) {
        snprintf(error->message, sizeof(error->message), "expected float32 tensors");
        return TARSIA_UNSUPPORTED;
    }
    shapes[0] = input->shape;
    return TARSIA_OK;
}

static tarsia_status run(const tarsia_custom_call *call, tarsia_error *error) {
    (void)error;
    const tarsia_operand input = tarsia_custom_input(call, 0);
    const float *values = input.data;
    float *results = tarsia_custom_output(call, 0).data;
    const size_t count = tarsia_shape_elements(&input.tensor->shape);
    for (size_t index = 0; index < count; index++) {
        const float sine = sinf(values[index]);
        results[index] = values[index] + sine * sine;
    }
    return TARSIA_OK;
}

static const tarsia_custom_operator snake = {
    .name = "Snake",
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .is_pure = true,
    .infer = infer,
    .run = run,
};

static bool build(tarsia_graph *graph, int32_t length, tarsia_error *error) {
    const tarsia_tensor vector = {.type = TARSIA_FLOAT32, .shape = {1, {length}}};
    int32_t ids[3];
    for (size_t index = 0; index < 3; index++) {
        if (tarsia_graph_add_tensor(graph, &vector, &ids[index], error) != TARSIA_OK) {
            return false;
        }
    }
    const tarsia_node first = {"Snake", .inputs = {&ids[0], 1}, .outputs = {&ids[1], 1}};
    const tarsia_node second = {"tanh", .inputs = {&ids[1], 1}, .outputs = {&ids[2], 1}};
    return tarsia_graph_add_operator(graph, &snake, error) == TARSIA_OK &&
           tarsia_graph_add_node(graph, &first, NULL, 0, NULL, error) == TARSIA_OK &&
           tarsia_graph_add_node(graph, &second, NULL, 0, NULL, error) == TARSIA_OK &&
           tarsia_graph_set_interface(graph, first.inputs, second.outputs, error) == TARSIA_OK;
}

static bool compute(tarsia_session *session, int count, char **numbers, tarsia_error *error) {
    float *input = tarsia_session_input_data(session, 0);
    for (int index = 0; index < count; index++) {
        input[index] = strtof(numbers[index], NULL);
    }
    if (tarsia_session_run(session, error) != TARSIA_OK) {
        return false;
    }
    const float *output = tarsia_session_output_data(session, 0);
    for (int index = 0; index < count; index++) {
        printf("%f\n", output[index]);
    }
    return true;
}

int main(int count, char **words) {
    if (count < 2) {
        fputs("Usage: custom_operator X...\n", stderr);
        return 2;
    }
    tarsia_graph *graph = NULL;
    tarsia_model *model = NULL;
    tarsia_session *session = NULL;
    tarsia_error error;
    const bool done = tarsia_graph_create(NULL, &graph, &error) == TARSIA_OK &&
                      build(graph, count - 1, &error) &&
                      tarsia_model_from_graph(graph, &model, &error) == TARSIA_OK &&
                      tarsia_session_create(model, NULL, &session, &error) == TARSIA_OK &&
                      compute(session, count - 1, words + 1, &error);
    if (!done) {
        fprintf(stderr, "%s\n", error.message);
    }
    tarsia_session_destroy(session);
    // A model owns its graph.
    tarsia_graph_destroy(model == NULL ? graph : NULL);
    tarsia_model_close(model);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
