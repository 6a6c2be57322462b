// Streams sound through Silero's voice detector, and prints the chance of speech in each frame. The
// model returns its state, and takes it back with the next frame. (A model that holds its state in
// variables needs less: the session keeps them from run to run.)
// Usage: arecord -t raw -f S16_LE -r 16000 | stream silero_vad.onnx
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tarsia/tarsia.h>

enum {
    RATE = 16000,
    FRAME = 512,
    CONTEXT = 64, // the model also sees the end of the last frame
    STATE = 2 * 128,
};

// The model's inputs and outputs.
enum {
    INPUT_SOUND,
    INPUT_STATE,
    INPUT_RATE
};
enum {
    OUTPUT_SPEECH,
    OUTPUT_STATE
};

static bool holds_floats(const tarsia_tensor *tensor, size_t count) {
    return tensor != NULL && tensor->type == TARSIA_FLOAT32 &&
           tarsia_shape_elements(&tensor->shape) == count;
}

static bool detect(tarsia_session *session, tarsia_error *error) {
    // Binding checks each size, and runs then read these arrays in place.
    static float sound[CONTEXT + FRAME];
    static float state[STATE];
    static const int64_t rate = RATE;
    if (tarsia_session_bind_input(session, INPUT_SOUND, sound, sizeof(sound), error) != TARSIA_OK ||
        tarsia_session_bind_input(session, INPUT_STATE, state, sizeof(state), error) != TARSIA_OK ||
        tarsia_session_bind_input(session, INPUT_RATE, &rate, sizeof(rate), error) != TARSIA_OK) {
        return false;
    }
    int16_t samples[FRAME];
    for (size_t frame = 0; fread(samples, sizeof(samples), 1, stdin) == 1; frame++) {
        memcpy(sound, sound + FRAME, CONTEXT * sizeof(*sound));
        for (size_t index = 0; index < FRAME; index++) {
            sound[CONTEXT + index] = (float)samples[index] / 32768;
        }
        if (tarsia_session_run(session, error) != TARSIA_OK) {
            return false;
        }
        if (!holds_floats(tarsia_session_output(session, OUTPUT_SPEECH), 1) ||
            !holds_floats(tarsia_session_output(session, OUTPUT_STATE), STATE)) {
            snprintf(error->message, sizeof(error->message), "expected a chance and a state");
            return false;
        }
        memcpy(state, tarsia_session_output_data(session, OUTPUT_STATE), sizeof(state));
        const float *speech = tarsia_session_output_data(session, OUTPUT_SPEECH);
        printf("%.3f s: %.4f\n", (double)frame * FRAME / RATE, *speech);
        fflush(stdout);
    }
    return true;
}

int main(int count, char **words) {
    if (count != 2) {
        fputs("Usage: stream MODEL <SAMPLES\n", stderr);
        return 2;
    }
    const tarsia_input_shape shape = {.index = INPUT_SOUND, .shape = {2, {1, CONTEXT + FRAME}}};
    const tarsia_options options = {.threads = 1, .shapes = &shape, .shape_count = 1};
    tarsia_model *model = NULL;
    tarsia_session *session = NULL;
    tarsia_error error;
    const bool done = tarsia_model_open_file(words[1], NULL, &model, &error) == TARSIA_OK &&
                      tarsia_session_create(model, &options, &session, &error) == TARSIA_OK &&
                      detect(session, &error);
    if (!done) {
        fprintf(stderr, "%s\n", error.message);
    }
    tarsia_session_destroy(session);
    tarsia_model_close(model);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
