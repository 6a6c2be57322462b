// Turns a data set's photos into inputs. Decoding one from a camera takes far longer than training
// on it, so a small form of it is shelved.
#include <math.h>
#include <stdlib.h>

#include "common/allocation.h"
#include "common/chance.h"
#include "model/dataset.h"

// Times the input's sides. A crop of a copy this large still has more pixels than the input.
static const double copy_margin = 1.5;
// Shrinking by less than this saves little.
static const double largest_zoom = 0.5;

// What would make an image its copy's size, in its own proportions.
static double zoom_for(const struct dataset *data, const struct image *image) {
    const struct layout *layout = &data->sources[0].conversion.layout;
    return copy_margin * fmax((double)layout->width / (double)image->width,
                              (double)layout->height / (double)image->height);
}

static size_t count_bytes(const struct image *image) {
    return image->width * image->height * image->channels;
}

static void shrink(struct image *image, double zoom) {
    const size_t width = (size_t)ceil((double)image->width * zoom);
    const size_t height = (size_t)ceil((double)image->height * zoom);
    float *values = image_resize(image, width, height, RESIZE_STRETCH);
    image->width = width;
    image->height = height;
    for (size_t index = 0; index < count_bytes(image); index++) {
        image->pixels[index] = (unsigned char)lrintf(values[index]);
    }
    free(values);
}

// A large photo is shrunk whether or not the shelf takes it, so that results never depend on that.
static bool read_for_augmenting(const struct dataset *data, size_t number, struct image *image) {
    struct image *copy = &data->copies[number];
    if (count_bytes(copy) > 0) {
        *image = *copy;
        image->pixels = allocate(count_bytes(image), 1);
        if (shelf_get(data->shelf, number, image->pixels, count_bytes(image))) {
            return true;
        }
        free(image->pixels);
    }
    if (!photo_decode(&data->photos.photos[number], image)) {
        return false;
    }
    const double zoom = zoom_for(data, image);
    if (zoom <= largest_zoom) {
        shrink(image, zoom);
        shelf_put(data->shelf, number, image->pixels, count_bytes(image));
        *copy = (struct image){
            .width = image->width, .height = image->height, .channels = image->channels};
    }
    return true;
}

static bool fill(const struct dataset *data, size_t number, const struct image *image,
                 void *input) {
    const struct image_input source = {data->photos.photos[number].path, image,
                                       &data->entry->arguments->image, data->stated};
    return image_input_fill(&source, &data->sources[0].input, input);
}

static bool read_plain(const struct dataset *data, size_t number, void *input) {
    const size_t bytes = tarsia_tensor_bytes(&data->sources[0].input);
    if (data->shelf != NULL && shelf_get(data->shelf, number, input, bytes)) {
        return true;
    }
    struct image image;
    const bool done =
        photo_decode(&data->photos.photos[number], &image) && fill(data, number, &image, input);
    if (done && data->shelf != NULL && zoom_for(data, &image) <= largest_zoom) {
        shelf_put(data->shelf, number, input, bytes);
    }
    free(image.pixels);
    return done;
}

bool read_photo(const struct dataset *data, size_t number, struct variation variation,
                void *input) {
    if (variation.kinds == AUGMENT_NONE) {
        return read_plain(data, number, input);
    }
    struct image image;
    bool done = read_for_augmenting(data, number, &image);
    if (done) {
        augment(&image, variation.kinds, mix(variation.seed, number));
        done = fill(data, number, &image, input);
    }
    free(image.pixels);
    return done;
}
