// JPEG files, by libjpeg, or a refusal in a build without it.
#include "common/report.h"
#include "data/image.h"

#ifdef HAVE_LIBJPEG

#include <setjmp.h>
#include <string.h>

#include <jpeglib.h>
// After jpeglib.h, whose settings it reads.
#include <jerror.h>

enum {
    CMYK_CHANNELS = 4,
    EXIF_MARKER = JPEG_APP0 + 1,
    LONGEST_MARKER = 0xFFFF,
};

static void escape(j_common_ptr decoder) {
    longjmp(*(jmp_buf *)decoder->client_data, 1);
}

// The library only warns of missing or corrupt data, and makes up the pixels. Warnings that cost no
// pixels are common in files from cameras.
static void escape_on_damage(j_common_ptr decoder, int level) {
    const int code = decoder->err->msg_code;
    const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                          code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless) {
        escape(decoder);
    }
}

static int find_orientation(const struct jpeg_decompress_struct *decoder) {
    static const char prefix[] = "Exif\0";
    for (jpeg_saved_marker_ptr marker = decoder->marker_list; marker != NULL;
         marker = marker->next) {
        if (marker->data_length >= sizeof(prefix) &&
            memcmp(marker->data, prefix, sizeof(prefix)) == 0) {
            return exif_orientation(marker->data + sizeof(prefix),
                                    marker->data_length - sizeof(prefix));
        }
    }
    return 0;
}

// JPEG files follow Adobe in storing 255 for no ink, so each value is the light that is let
// through.
static void convert_cmyk(const unsigned char *cmyk, size_t width, unsigned char *rgb) {
    for (size_t x = 0; x < width; x++, cmyk += CMYK_CHANNELS) {
        for (size_t channel = 0; channel < RGB; channel++) {
            *rgb++ = (unsigned char)((cmyk[channel] * cmyk[RGB] + UINT8_MAX / 2) / UINT8_MAX);
        }
    }
}

static bool read_pixels(struct jpeg_decompress_struct *decoder, const struct contents *file,
                        struct image *image) {
    jpeg_create_decompress(decoder);
    jpeg_mem_src(decoder, file->bytes, file->size);
    jpeg_save_markers(decoder, EXIF_MARKER, LONGEST_MARKER);
    jpeg_read_header(decoder, TRUE);
    const bool is_cmyk = decoder->out_color_space == JCS_CMYK;
    const bool is_grey = decoder->out_color_space == JCS_GRAYSCALE;
    if (!is_cmyk && !is_grey) {
        decoder->out_color_space = JCS_RGB;
    }
    image->width = decoder->image_width;
    image->height = decoder->image_height;
    image->channels = is_grey ? GREY : RGB;
    image->orientation = find_orientation(decoder);
    if (!image_allocate(file, image)) {
        return false;
    }
    jpeg_start_decompress(decoder);
    JSAMPARRAY cmyk_row = decoder->mem->alloc_sarray((j_common_ptr)decoder, JPOOL_IMAGE,
                                                     decoder->image_width * CMYK_CHANNELS, 1);
    for (size_t y = 0; y < image->height; y++) {
        unsigned char *row = image->pixels + y * image->width * image->channels;
        jpeg_read_scanlines(decoder, is_cmyk ? cmyk_row : &row, 1);
        if (is_cmyk) {
            convert_cmyk(cmyk_row[0], image->width, row);
        }
    }
    jpeg_finish_decompress(decoder);
    return true;
}

// Apart from its caller, so that no variable that the jump could clobber is used after it.
static bool read_or_report(struct jpeg_decompress_struct *decoder, const struct contents *file,
                           struct image *image) {
    if (setjmp(*(jmp_buf *)decoder->client_data) != 0) {
        char message[JMSG_LENGTH_MAX];
        decoder->err->format_message((j_common_ptr)decoder, message);
        return FAIL("%s: expected a whole JPEG image, found a truncated or damaged one (%s)",
                    file->path, message);
    }
    return read_pixels(decoder, file, image);
}

bool decode_jpeg(const struct contents *file, struct image *image) {
    jmp_buf on_failure;
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct decoder = {.err = jpeg_std_error(&errors),
                                             .client_data = &on_failure};
    errors.error_exit = escape;
    errors.emit_message = escape_on_damage;
    const bool done = read_or_report(&decoder, file, image);
    jpeg_destroy_decompress(&decoder);
    return done;
}

#else

bool decode_jpeg(const struct contents *file, struct image *image) {
    (void)image;
    return FAIL("%s: this build cannot read JPEG: install libjpeg-dev and rebuild", file->path);
}

#endif
