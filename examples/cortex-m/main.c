// Runs a model that lies in flash on input.bin, and writes output.bin. All memory is one static
// block.
#include <stdalign.h>

#include <tarsia/tarsia.h>

#include "board.h"

extern const unsigned char model_start[], model_end[];
__asm__(".pushsection .model, \"a\"\n"
        ".balign 16\n" // so that weights can be read where they lie
        "model_start: .incbin \"" MODEL_PATH "\"\n"
        "model_end:\n"
        ".popsection");

static alignas(TARSIA_ARENA_ALIGNMENT) unsigned char block[BLOCK_BYTES];
static tarsia_error error;

// NULL on failure. Nothing needs releasing: the block is all that the library holds.
static tarsia_session *open_session(void) {
    tarsia_allocator allocator;
    tarsia_model *model = NULL;
    tarsia_session *session = NULL;
    const tarsia_model_options model_options = {.allocator = &allocator};
    const tarsia_options options = {.memory = TARSIA_MEMORY_MIN, .unpacked_weights = true};
    const size_t model_bytes = (size_t)(model_end - model_start);
    if (tarsia_allocator_from_block(block, sizeof(block), &allocator, &error) == TARSIA_OK &&
        tarsia_model_open_buffer(model_start, model_bytes, &model_options, &model, &error) ==
            TARSIA_OK) {
        tarsia_session_create(model, &options, &session, &error);
    }
    return session;
}

static int fail(const char *message) {
    board_print(message);
    board_print("\n");
    return 1;
}

int main(void) {
    tarsia_session *session = open_session();
    if (session == NULL) {
        return fail(error.message);
    }
    const tarsia_program *program = tarsia_session_program(session);
    const size_t input_bytes = tarsia_tensor_bytes(tarsia_program_input(program, 0));
    if (!board_read("input.bin", tarsia_session_input_data(session, 0), input_bytes)) {
        return fail("cannot read a whole input from input.bin");
    }
    if (tarsia_session_run(session, &error) != TARSIA_OK) {
        return fail(error.message);
    }
    const size_t output_bytes = tarsia_tensor_bytes(tarsia_session_output(session, 0));
    if (!board_write("output.bin", tarsia_session_output_data(session, 0), output_bytes)) {
        return fail("cannot write output.bin");
    }
    board_print_number("block", tarsia_program_memory(program)->total_bytes);
    board_print_number("arena", tarsia_program_memory(program)->arena_bytes);
    board_print_number("stack", board_stack_bytes());
    return 0;
}
