// Names what a JPEG photo shows, with a classifier such as MobileNet, whether float or quantised.
// Usage: photo MODEL LABELS PHOTO
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>
#include <tarsia/tarsia.h>

enum {
    RGB = 3
};

static bool is_classifier(const tarsia_program *program) {
    if (tarsia_program_input_count(program) != 1 || tarsia_program_output_count(program) != 1) {
        return false;
    }
    const tarsia_tensor *image = tarsia_program_input(program, 0);
    const tarsia_tensor *scores = tarsia_program_output(program, 0);
    return image->type == TARSIA_FLOAT32 && image->shape.rank == 4 &&
           image->shape.dimensions[0] == 1 && image->shape.dimensions[3] == RGB &&
           scores->type == TARSIA_FLOAT32 && tarsia_shape_elements(&scores->shape) > 0;
}

// Stretches the photo to the input, by the nearest pixel. libjpeg ends the program on a bad file.
static void read_photo(FILE *file, const tarsia_shape *shape, float *input) {
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&jpeg);
    jpeg_stdio_src(&jpeg, file);
    jpeg_read_header(&jpeg, TRUE);
    jpeg.out_color_space = JCS_RGB;
    jpeg_start_decompress(&jpeg);
    JSAMPARRAY row =
        jpeg.mem->alloc_sarray((j_common_ptr)&jpeg, JPOOL_IMAGE, jpeg.output_width * RGB, 1);

    const size_t height = (size_t)shape->dimensions[1];
    const size_t width = (size_t)shape->dimensions[2];
    for (size_t y = 0; y < height; y++) {
        while (jpeg.output_scanline <= y * jpeg.output_height / height) {
            jpeg_read_scanlines(&jpeg, row, 1);
        }
        for (size_t x = 0; x < width; x++) {
            const JSAMPLE *pixel = row[0] + x * jpeg.output_width / width * RGB;
            for (size_t channel = 0; channel < RGB; channel++) {
                *input++ = (float)pixel[channel] / 128 - 1; // MobileNet's range is -1 to 1
            }
        }
    }
    jpeg_destroy_decompress(&jpeg);
}

static void print_best_class(const tarsia_session *session, FILE *labels) {
    const float *scores = tarsia_session_output_data(session, 0);
    const size_t classes = tarsia_shape_elements(&tarsia_session_output(session, 0)->shape);
    size_t best = 0;
    for (size_t index = 1; index < classes; index++) {
        best = scores[index] > scores[best] ? index : best;
    }
    char line[1024];
    const char *label = NULL;
    for (size_t index = 0; index <= best; index++) {
        label = fgets(line, sizeof(line), labels);
    }
    printf("class %zu, score %.3f: %s", best, scores[best], label != NULL ? label : "no label\n");
}

static bool classify(tarsia_session *session, char **paths, tarsia_error *error) {
    const tarsia_program *program = tarsia_session_program(session);
    FILE *labels = fopen(paths[0], "r");
    FILE *photo = fopen(paths[1], "rb");
    bool done = false;
    if (labels == NULL || photo == NULL) {
        snprintf(error->message, sizeof(error->message), "cannot read %s", paths[labels != NULL]);
    } else if (!is_classifier(program)) {
        snprintf(error->message, sizeof(error->message), "expected a classifier of 1xHxWx3 images");
    } else {
        read_photo(photo, &tarsia_program_input(program, 0)->shape,
                   tarsia_session_input_data(session, 0));
        done = tarsia_session_run(session, error) == TARSIA_OK;
    }
    if (done) {
        print_best_class(session, labels);
    }
    if (labels != NULL) {
        fclose(labels);
    }
    if (photo != NULL) {
        fclose(photo);
    }
    return done;
}

int main(int count, char **words) {
    if (count != 4) {
        fputs("Usage: photo MODEL LABELS PHOTO\n", stderr);
        return 2;
    }
    // The session converts between floats and a quantised model's integers.
    const tarsia_options options = {.form.as_float = true};
    tarsia_model *model = NULL;
    tarsia_session *session = NULL;
    tarsia_error error;
    const bool done = tarsia_model_open_file(words[1], NULL, &model, &error) == TARSIA_OK &&
                      tarsia_session_create(model, &options, &session, &error) == TARSIA_OK &&
                      classify(session, words + 2, &error);
    if (!done) {
        fprintf(stderr, "%s\n", error.message);
    }
    tarsia_session_destroy(session);
    tarsia_model_close(model);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
