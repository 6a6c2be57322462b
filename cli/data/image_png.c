// PNG files, by libpng, or a refusal in a build without it.
#include "common/report.h"
#include "data/image.h"

#ifdef HAVE_LIBPNG

#include <png.h>
#include <string.h>

struct source {
    const struct contents *file;
    size_t position;
};

static void read_bytes(png_structp decoder, png_bytep destination, size_t count) {
    struct source *source = png_get_io_ptr(decoder);
    if (count > source->file->size - source->position) {
        png_error(decoder, "the file ends early");
    }
    memcpy(destination, source->file->bytes + source->position, count);
    source->position += count;
}

static void report_and_escape(png_structp decoder, png_const_charp message) {
    const struct source *source = png_get_error_ptr(decoder);
    report_failure("%s: expected a whole PNG image, found a truncated or damaged one (%s)",
                   source->file->path, message);
    png_longjmp(decoder, 1);
}

// Warnings concern colour profiles and other chunks that we do not use.
static void ignore_warning(png_structp decoder, png_const_charp message) {
    (void)decoder;
    (void)message;
}

// Gamma and colour profiles are not applied, as in the pipelines that models are trained with.
static bool read_pixels(png_structp decoder, png_infop header, const struct contents *file,
                        struct image *image) {
    png_read_info(decoder, header);
    image->had_alpha = (png_get_color_type(decoder, header) & PNG_COLOR_MASK_ALPHA) != 0 ||
                       png_get_valid(decoder, header, PNG_INFO_tRNS) != 0;
    png_set_expand(decoder);
    png_set_scale_16(decoder);
    png_set_strip_alpha(decoder);
    const int passes = png_set_interlace_handling(decoder);
    png_read_update_info(decoder, header);
    image->width = png_get_image_width(decoder, header);
    image->height = png_get_image_height(decoder, header);
    image->channels = png_get_channels(decoder, header);
    if (!image_allocate(file, image)) {
        return false;
    }
    for (int pass = 0; pass < passes; pass++) {
        for (size_t y = 0; y < image->height; y++) {
            png_read_row(decoder, image->pixels + y * image->width * image->channels, NULL);
        }
    }
    png_read_end(decoder, header);

    png_uint_32 exif_size = 0;
    png_bytep exif = NULL;
    if (png_get_eXIf_1(decoder, header, &exif_size, &exif) != 0) {
        image->orientation = exif_orientation(exif, exif_size);
    }
    return true;
}

// Apart from its caller, so that no variable that the jump could clobber is used after it.
static bool read_or_escape(png_structp decoder, png_infop header, struct source *source,
                           struct image *image) {
    if (setjmp(png_jmpbuf(decoder)) != 0) {
        return false;
    }
    png_set_read_fn(decoder, source, read_bytes);
    return read_pixels(decoder, header, source->file, image);
}

bool decode_png(const struct contents *file, struct image *image) {
    struct source source = {.file = file};
    png_structp decoder =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, &source, report_and_escape, ignore_warning);
    png_infop header = png_create_info_struct(decoder);
    const bool done = header == NULL ? FAIL("%s: cannot start libpng", file->path)
                                     : read_or_escape(decoder, header, &source, image);
    png_destroy_read_struct(&decoder, &header, NULL);
    return done;
}

bool encode_png(FILE *stream, const struct image *image) {
    png_image header = {.version = PNG_IMAGE_VERSION,
                        .width = (png_uint_32)image->width,
                        .height = (png_uint_32)image->height,
                        .format = PNG_FORMAT_RGB,
                        .flags = PNG_IMAGE_FLAG_FAST};
    return png_image_write_to_stdio(&header, stream, 0, image->pixels, 0, NULL) != 0 ||
           ferror(stream) != 0 || FAIL("cannot make a PNG image: %s", header.message);
}

#else

bool encode_png(FILE *stream, const struct image *image) {
    (void)stream;
    (void)image;
    return FAIL("this build cannot write PNG: install libpng-dev and rebuild");
}

bool decode_png(const struct contents *file, struct image *image) {
    (void)image;
    return FAIL("%s: this build cannot read PNG: install libpng-dev and rebuild", file->path);
}

#endif
