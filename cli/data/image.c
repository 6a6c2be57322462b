#include "data/image.h"

#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/report.h"

enum {
    // Above any camera's photograph, and a bound on what a few bytes of header can make us
    // allocate.
    MOST_PIXELS = 1 << 28,

    TIFF_HEADER_BYTES = 8,
    TIFF_ENTRY_BYTES = 12,
    TIFF_VALUE_POSITION = 8,
    TIFF_ORIENTATION_TAG = 0x112,
};

static const struct decoder {
    const char *magic;
    bool (*decode)(const struct contents *file, struct image *image);
} decoders[] = {
    {"\xff\xd8\xff", decode_jpeg},
    {"\x89PNG", decode_png},
    {"BM", decode_bmp},
};

// By EXIF orientation: how a position in the upright image leads to the stored pixel.
static const struct turn {
    bool swap_axes;
    bool mirror_columns;
    bool mirror_rows;
} turns[] = {
    [2] = {false, true, false}, [3] = {false, true, true}, [4] = {false, false, true},
    [5] = {true, false, false}, [6] = {true, false, true}, [7] = {true, true, true},
    [8] = {true, true, false},
};

static const struct decoder *find_decoder(const struct contents *file) {
    for (size_t index = 0; index < COUNT_OF(decoders); index++) {
        if (starts_with(file, decoders[index].magic)) {
            return &decoders[index];
        }
    }
    return NULL;
}

bool is_image(const struct contents *file) {
    return find_decoder(file) != NULL;
}

bool image_allocate(const struct contents *file, struct image *image) {
    if (image->width == 0 || image->height == 0 || image->width > MOST_PIXELS / image->height) {
        return FAIL("%s: expected an image of 1 to %d pixels, found %zux%zu", file->path,
                    MOST_PIXELS, image->width, image->height);
    }
    image->pixels = allocate(image->width * image->height, image->channels);
    return true;
}

int exif_orientation(const unsigned char *block, size_t size) {
    if (size < TIFF_HEADER_BYTES) {
        return 0;
    }
    const bool big_endian = block[0] == 'M';
    const size_t directory = load_unsigned(block + sizeof(uint32_t), sizeof(uint32_t), big_endian);
    if (directory > size - sizeof(uint16_t)) {
        return 0;
    }
    const size_t count = load_unsigned(block + directory, sizeof(uint16_t), big_endian);
    size_t entry = directory + sizeof(uint16_t);
    for (size_t index = 0; index < count && entry + TIFF_ENTRY_BYTES <= size; index++) {
        if (load_unsigned(block + entry, sizeof(uint16_t), big_endian) == TIFF_ORIENTATION_TAG) {
            return (int)load_unsigned(block + entry + TIFF_VALUE_POSITION, sizeof(uint16_t),
                                      big_endian);
        }
        entry += TIFF_ENTRY_BYTES;
    }
    return 0;
}

static void turn_upright(struct image *image, struct turn turn) {
    const struct image stored = *image;
    image->width = turn.swap_axes ? stored.height : stored.width;
    image->height = turn.swap_axes ? stored.width : stored.height;
    image->pixels = allocate(stored.width * stored.height, stored.channels);
    unsigned char *next = image->pixels;
    for (size_t y = 0; y < image->height; y++) {
        for (size_t x = 0; x < image->width; x++) {
            size_t column = turn.swap_axes ? y : x;
            size_t row = turn.swap_axes ? x : y;
            column = turn.mirror_columns ? stored.width - 1 - column : column;
            row = turn.mirror_rows ? stored.height - 1 - row : row;
            memcpy(next, stored.pixels + (row * stored.width + column) * stored.channels,
                   stored.channels);
            next += stored.channels;
        }
    }
    free(stored.pixels);
}

bool image_decode(const struct contents *file, struct image *image) {
    *image = (struct image){0};
    if (!find_decoder(file)->decode(file, image)) {
        return false;
    }
    if (image->orientation > 1 && (size_t)image->orientation < COUNT_OF(turns)) {
        turn_upright(image, turns[image->orientation]);
        note("%s: turned upright, as its EXIF orientation asks", file->path);
    }
    if (image->had_alpha) {
        note("%s: its transparency is ignored", file->path);
    }
    return true;
}
