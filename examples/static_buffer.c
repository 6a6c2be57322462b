// Runs a model in one static buffer: Tarsia never calls malloc. The input's bytes come from
// standard input, and the output's go to standard output.
// Usage: static_buffer MODEL <INPUT >OUTPUT
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

#include <tarsia/tarsia.h>

// On a device, this would be a constant array in flash.
static alignas(16) char model_bytes[64 * 1024];

// `tarsia plan MODEL --threads 1 --memory min` gives the total that a model needs.
static alignas(TARSIA_ARENA_ALIGNMENT) char block[256 * 1024];

static bool fail(tarsia_error *error, const char *message) {
    snprintf(error->message, sizeof(error->message), "%s", message);
    return false;
}

static bool read_model(const char *path, size_t *size, tarsia_error *error) {
    FILE *file = fopen(path, "rb");
    if (file == NULL) {
        return fail(error, "cannot read the model");
    }
    *size = fread(model_bytes, 1, sizeof(model_bytes), file);
    fclose(file);
    return *size < sizeof(model_bytes) || fail(error, "expected a model of less than 64 KiB");
}

static bool run(tarsia_session *session, tarsia_error *error) {
    const tarsia_program *program = tarsia_session_program(session);
    if (tarsia_program_input_count(program) != 1 || tarsia_program_output_count(program) != 1) {
        return fail(error, "expected a model with one input and one output");
    }
    const size_t input_bytes = tarsia_tensor_bytes(tarsia_program_input(program, 0));
    if (fread(tarsia_session_input_data(session, 0), 1, input_bytes, stdin) != input_bytes) {
        return fail(error, "standard input is shorter than the model's input");
    }
    if (tarsia_session_run(session, error) != TARSIA_OK) {
        return false;
    }
    const size_t output_bytes = tarsia_tensor_bytes(tarsia_session_output(session, 0));
    fwrite(tarsia_session_output_data(session, 0), 1, output_bytes, stdout);
    fprintf(stderr, "it needs %zu of the buffer's %zu bytes\n",
            tarsia_program_memory(program)->total_bytes, sizeof(block));
    return true;
}

int main(int count, char **words) {
    if (count != 2) {
        fputs("Usage: static_buffer MODEL <INPUT >OUTPUT\n", stderr);
        return 2;
    }
    tarsia_allocator allocator;
    const tarsia_model_options model_options = {.allocator = &allocator};
    // Starting a thread would take memory from the system.
    const tarsia_options options = {.threads = 1, .memory = TARSIA_MEMORY_MIN};
    size_t size = 0;
    tarsia_model *model = NULL;
    tarsia_session *session = NULL;
    tarsia_error error;
    const bool done =
        read_model(words[1], &size, &error) &&
        tarsia_allocator_from_block(block, sizeof(block), &allocator, &error) == TARSIA_OK &&
        tarsia_model_open_buffer(model_bytes, size, &model_options, &model, &error) == TARSIA_OK &&
        tarsia_session_create(model, &options, &session, &error) == TARSIA_OK &&
        run(session, &error);
    if (!done) {
        fprintf(stderr, "%s\n", error.message);
    }
    tarsia_session_destroy(session);
    tarsia_model_close(model);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
