// BMP with any of its headers: palettes, bit fields and run lengths. libjpeg-turbo's loader knows
// only the oldest headers, which few programs still write.
#include <stdlib.h>
#include <string.h>

#include "common/report.h"
#include "data/image.h"

enum {
    PIXELS_OFFSET_POSITION = 10,
    HEADER_POSITION = 14,
    WIDTH_POSITION = 18,
    // These are absent from the 12-byte header of OS/2, whose other fields are half as wide.
    COMPRESSION_POSITION = 30,
    MASKS_POSITION = 54,
    OS2_HEADER_BYTES = 12,
    WINDOWS_HEADER_BYTES = 40,
    FIRST_HEADER_WITH_ALPHA = 56,
    MOST_PALETTE_BITS = 8,
};

enum compression {
    UNCOMPRESSED = 0,
    RUNS_OF_8_BITS = 1,
    RUNS_OF_4_BITS = 2,
    BIT_FIELDS = 3,
};

// What follows a run length of 0. Any higher code counts pixels that are given one by one.
enum {
    END_OF_ROW = 0,
    END_OF_IMAGE = 1,
    SKIP_AHEAD = 2,
};

struct bitmap {
    const struct contents *file;
    struct image *image;
    size_t pixels_offset;
    size_t bits; // in a pixel
    uint32_t compression;
    bool top_down;
    uint32_t masks[RGB];
    unsigned char palette[1 << MOST_PALETTE_BITS][RGB];
};

// 0 past the end of the file.
static uint32_t field(const struct bitmap *bitmap, size_t position, size_t bytes) {
    const struct contents *file = bitmap->file;
    const bool inside = position <= file->size && bytes <= file->size - position;
    return inside ? load_unsigned(file->bytes + position, bytes, false) : 0;
}

static bool check_size(const struct bitmap *bitmap, uint64_t needed) {
    return needed <= bitmap->file->size ||
           FAIL("%s: truncated BMP image: expected at least %llu bytes, found %zu",
                bitmap->file->path, (unsigned long long)needed, bitmap->file->size);
}

static bool check_encoding(const struct bitmap *bitmap) {
    const size_t bits = bitmap->bits;
    const bool known[] = {
        [UNCOMPRESSED] =
            bits == 1 || bits == 2 || bits == 4 || (bits % 8 == 0 && bits > 0 && bits <= 32),
        [RUNS_OF_8_BITS] = bits == 8,
        [RUNS_OF_4_BITS] = bits == 4,
        [BIT_FIELDS] = bits == 16 || bits == 32,
    };
    return (bitmap->compression < COUNT_OF(known) && known[bitmap->compression]) ||
           FAIL("%s: expected a plain or run-length BMP image, found compression %u with %zu bits "
                "a pixel",
                bitmap->file->path, (unsigned)bitmap->compression, bits);
}

// The palette lies between the header and the pixels. Colours that it lacks stay black.
static void read_palette(struct bitmap *bitmap, size_t position, size_t entry_bytes) {
    for (size_t index = 0; index < COUNT_OF(bitmap->palette); index++, position += entry_bytes) {
        for (size_t channel = 0; channel < RGB && position + RGB <= bitmap->pixels_offset;
             channel++) {
            bitmap->palette[index][channel] =
                (unsigned char)field(bitmap, position + RGB - 1 - channel, 1);
        }
    }
}

static void read_masks(struct bitmap *bitmap, size_t header_bytes) {
    const size_t channel_bits = bitmap->bits == 16 ? 5 : 8;
    const bool given = bitmap->compression == BIT_FIELDS;
    for (size_t channel = 0; channel < RGB; channel++) {
        bitmap->masks[channel] =
            given ? field(bitmap, MASKS_POSITION + channel * sizeof(uint32_t), sizeof(uint32_t))
                  : ((1U << channel_bits) - 1) << (channel_bits * (RGB - 1 - channel));
    }
    bitmap->image->had_alpha =
        given && header_bytes >= FIRST_HEADER_WITH_ALPHA &&
        field(bitmap, MASKS_POSITION + sizeof(bitmap->masks), sizeof(uint32_t)) != 0;
}

static bool read_header(struct bitmap *bitmap) {
    const size_t header_bytes = field(bitmap, HEADER_POSITION, sizeof(uint32_t));
    if (!check_size(bitmap, WIDTH_POSITION) ||
        !check_size(bitmap, (uint64_t)HEADER_POSITION + header_bytes)) {
        return false;
    }
    const bool is_os2 = header_bytes == OS2_HEADER_BYTES;
    if (!is_os2 && header_bytes < WINDOWS_HEADER_BYTES) {
        return FAIL("%s: expected a BMP header of %d bytes or more, found %zu", bitmap->file->path,
                    WINDOWS_HEADER_BYTES, header_bytes);
    }
    // The width and the height, then two bytes of planes, then the bits.
    const size_t size_bytes = is_os2 ? sizeof(uint16_t) : sizeof(uint32_t);
    const int32_t height = (int32_t)field(bitmap, WIDTH_POSITION + size_bytes, size_bytes);
    bitmap->image->width = field(bitmap, WIDTH_POSITION, size_bytes);
    bitmap->image->height = (size_t)llabs(height);
    bitmap->image->channels = RGB;
    bitmap->top_down = height < 0;
    bitmap->bits =
        field(bitmap, WIDTH_POSITION + 2 * size_bytes + sizeof(uint16_t), sizeof(uint16_t));
    bitmap->compression = is_os2 ? 0 : field(bitmap, COMPRESSION_POSITION, sizeof(uint32_t));
    bitmap->pixels_offset = field(bitmap, PIXELS_OFFSET_POSITION, sizeof(uint32_t));
    if (bitmap->pixels_offset < HEADER_POSITION + header_bytes) {
        return FAIL("%s: expected the BMP pixels after the header, found them at byte %zu",
                    bitmap->file->path, bitmap->pixels_offset);
    }
    read_palette(bitmap, HEADER_POSITION + header_bytes, is_os2 ? RGB : sizeof(uint32_t));
    read_masks(bitmap, header_bytes);
    return check_encoding(bitmap);
}

// `row` counts in the file's order. Pixels outside the image are dropped.
static void put_pixel(const struct bitmap *bitmap, size_t row, size_t column, uint32_t value) {
    const struct image *image = bitmap->image;
    if (row >= image->height || column >= image->width) {
        return;
    }
    const size_t y = bitmap->top_down ? row : image->height - 1 - row;
    unsigned char *pixel = image->pixels + (y * image->width + column) * RGB;
    if (bitmap->bits <= MOST_PALETTE_BITS) {
        memcpy(pixel, bitmap->palette[value], RGB);
        return;
    }
    for (size_t channel = 0; channel < RGB; channel++) {
        const uint64_t mask = bitmap->masks[channel];
        pixel[channel] = mask == 0 ? 0 : (unsigned char)((value & mask) * UINT8_MAX / mask);
    }
}

// Pixel number `index` of those packed from `position` on, the first in the high bits.
static uint32_t packed_pixel(const struct bitmap *bitmap, size_t position, size_t index) {
    const size_t bits = bitmap->bits;
    if (bits >= 8) {
        return field(bitmap, position + index * (bits / 8), bits / 8);
    }
    const uint32_t byte = field(bitmap, position + index * bits / 8, 1);
    return byte >> (8 - bits - index * bits % 8) & ((1U << bits) - 1);
}

static bool read_rows(const struct bitmap *bitmap) {
    const struct image *image = bitmap->image;
    // Rows are padded to 32 bits.
    const uint64_t stride = ((uint64_t)image->width * bitmap->bits + 31) / 32 * sizeof(uint32_t);
    if (!check_size(bitmap, bitmap->pixels_offset + stride * image->height)) {
        return false;
    }
    for (size_t row = 0; row < image->height; row++) {
        const size_t position = bitmap->pixels_offset + row * (size_t)stride;
        for (size_t column = 0; column < image->width; column++) {
            put_pixel(bitmap, row, column, packed_pixel(bitmap, position, column));
        }
    }
    return true;
}

static bool read_runs(const struct bitmap *bitmap) {
    size_t position = bitmap->pixels_offset;
    size_t row = 0;
    size_t column = 0;
    while (row < bitmap->image->height) {
        if (!check_size(bitmap, (uint64_t)position + 2)) {
            return false;
        }
        const size_t length = field(bitmap, position, 1);
        const size_t code = field(bitmap, position + 1, 1);
        position += 2;
        if (length > 0) {
            for (size_t index = 0; index < length; index++) {
                const size_t half = index % (8 / bitmap->bits);
                put_pixel(bitmap, row, column++, packed_pixel(bitmap, position - 1, half));
            }
        } else if (code == END_OF_ROW) {
            row++;
            column = 0;
        } else if (code == END_OF_IMAGE) {
            break;
        } else if (code == SKIP_AHEAD) {
            column += field(bitmap, position++, 1);
            row += field(bitmap, position++, 1);
        } else {
            for (size_t index = 0; index < code; index++) {
                put_pixel(bitmap, row, column++, packed_pixel(bitmap, position, index));
            }
            // They are padded to 16 bits.
            position += (code * bitmap->bits + 15) / 16 * sizeof(uint16_t);
        }
    }
    return true;
}

bool decode_bmp(const struct contents *file, struct image *image) {
    struct bitmap bitmap = {.file = file, .image = image};
    if (!read_header(&bitmap) || !image_allocate(file, image)) {
        return false;
    }
    const bool has_runs =
        bitmap.compression == RUNS_OF_8_BITS || bitmap.compression == RUNS_OF_4_BITS;
    return has_runs ? read_runs(&bitmap) : read_rows(&bitmap);
}
