#include "model/photos.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/allocation.h"
#include "common/chance.h"
#include "common/foreign.h"
#include "common/names.h"
#include "common/report.h"
#include "common/text.h"

enum {
    // Deeper than people sort photos, and an end to a loop of symbolic links.
    MOST_DEPTH = 8,
    MAGIC_BYTES = 8,
    // A crop loses up to this fraction of each side, which keeps the subject.
    CROP_DIVISOR = 5,
};

// ---- Listing ----

// macOS adds that folder to the zip files it makes.
static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "__MACOSX") != 0;
}

static int compare_entries(const struct dirent **one, const struct dirent **other) {
    return strcmp((*one)->d_name, (*other)->d_name);
}

// What is named as an image counts as one, so that a broken one is reported. The two letters that
// start a BMP are too little to go by.
static bool is_photo(const char *path, const struct stat *status) {
    // A pipe or a device might never end. A broken link has no mode.
    if (status->st_mode != 0 && !S_ISREG(status->st_mode)) {
        return false;
    }
    if (has_extension(path, "jpg") || has_extension(path, "jpeg") || has_extension(path, "png") ||
        has_extension(path, "bmp")) {
        return true;
    }
    unsigned char magic[MAGIC_BYTES];
    struct contents start = {path, magic, 0};
    FILE *stream = fopen(path, "rb");
    if (stream != NULL) {
        start.size = fread(magic, 1, sizeof(magic), stream);
        fclose(stream);
    }
    return is_image(&start) && !starts_with(&start, "BM");
}

static void add_file(struct photos *photos, const char *path, const struct stat *status,
                     int depth) {
    if ((depth == 0 && photos->needs_classes) || !is_photo(path, status)) {
        photos->first_skipped =
            photos->skipped_count++ == 0 ? copy_text(path) : photos->first_skipped;
        return;
    }
    photos->loose_count += depth == 0;
    photos->photos =
        make_room(photos->photos, photos->count, &photos->capacity, sizeof(struct photo));
    photos->photos[photos->count++] =
        (struct photo){copy_text(path), depth == 0 ? NO_FOLDER : photos->folder_count - 1};
    photos->fingerprint = mix(photos->fingerprint, (uint64_t)status->st_size);
    const char *name = strrchr(path, '/');
    photos->fingerprint = mix_bytes(photos->fingerprint, name, strlen(name));
}

static void add_class(struct photos *photos, const char *name) {
    const size_t number = photos->folder_count++;
    photos->folders = reallocate(photos->folders, number + 1, sizeof(*photos->folders));
    photos->classes = reallocate(photos->classes, number + 1, sizeof(*photos->classes));
    photos->folders[number] = copy_text(name);
    photos->classes[number] = number;
    photos->fingerprint = mix_bytes(photos->fingerprint, name, strlen(name));
}

static bool list_folder(struct photos *photos, const char *folder, int depth);

static bool list_entry(struct photos *photos, const char *path, const char *name, int depth) {
    struct stat status;
    if (stat(path, &status) != 0) {
        status = (struct stat){0};
    }
    if (!S_ISDIR(status.st_mode)) {
        add_file(photos, path, &status, depth);
        return true;
    }
    const size_t before = photos->count;
    if (depth == 0) {
        add_class(photos, name);
    }
    return list_folder(photos, path, depth + 1) &&
           (depth > 0 || photos->count > before || !photos->needs_classes ||
            FAIL("%s: expected JPEG, PNG or BMP images of this class, found none", path));
}

static bool list_folder(struct photos *photos, const char *folder, int depth) {
    if (depth > MOST_DEPTH) {
        return FAIL("%s: expected folders at most %d deep; is there a loop of links?", folder,
                    MOST_DEPTH);
    }
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_visible, compare_entries);
    bool done = count >= 0 || FAIL("cannot read %s: %s", folder, strerror(errno));
    for (int index = 0; index < count; index++) {
        char *path = join_path(folder, entries[index]->d_name);
        done = done && list_entry(photos, path, entries[index]->d_name, depth);
        free(path);
        free(entries[index]);
    }
    free(entries);
    return done;
}

bool photos_list(const char *path, bool needs_classes, struct photos *photos) {
    *photos = (struct photos){.path = path, .needs_classes = needs_classes};
    if (!list_folder(photos, path, 0)) {
        return false;
    }
    if (photos->skipped_count > 0) {
        note("skipped %zu file%s, such as %s: only JPEG, PNG and BMP images%s count",
             photos->skipped_count, plural(photos->skipped_count), photos->first_skipped,
             needs_classes ? " in a class's folder" : "");
    }
    return photos->count > 0 || FAIL("%s: expected %s, found none", path,
                                     needs_classes ? "a sub-folder of images for each class"
                                                   : "JPEG, PNG or BMP images");
}

void photos_release(struct photos *photos) {
    for (size_t index = 0; index < photos->folder_count; index++) {
        free(photos->folders[index]);
    }
    for (size_t index = 0; index < photos->count; index++) {
        free(photos->photos[index].path);
    }
    free(photos->folders);
    free(photos->classes);
    free(photos->photos);
    free(photos->first_skipped);
}

static size_t find_name(const char *const *names, size_t count, const char *name) {
    for (size_t index = 0; index < count; index++) {
        if (strcmp(names[index], name) == 0) {
            return index;
        }
    }
    return NO_NAME;
}

const char *photos_number_by(struct photos *photos, const char *const *names, size_t count) {
    for (size_t folder = 0; folder < photos->folder_count; folder++) {
        if (find_name(names, count, photos->folders[folder]) == NO_NAME) {
            return photos->folders[folder];
        }
    }
    for (size_t folder = 0; folder < photos->folder_count; folder++) {
        photos->classes[folder] = find_name(names, count, photos->folders[folder]);
    }
    return NULL;
}

// ---- Pixels ----

bool photo_decode(const struct photo *photo, struct image *image) {
    *image = (struct image){0};
    struct contents file;
    const bool done = read_file(photo->path, &file) &&
                      (is_image(&file) || FAIL("%s: expected a JPEG, PNG or BMP image, found %s",
                                               photo->path, name_foreign(&file))) &&
                      image_decode(&file, image);
    free(file.bytes);
    return done;
}

enum draw_number {
    DRAW_WIDTH,
    DRAW_HEIGHT,
    DRAW_LEFT,
    DRAW_TOP,
    DRAW_FLIP,
};

static void crop(struct image *image, uint64_t seed) {
    const size_t width = image->width - draw(seed, DRAW_WIDTH, image->width / CROP_DIVISOR + 1);
    const size_t height = image->height - draw(seed, DRAW_HEIGHT, image->height / CROP_DIVISOR + 1);
    const size_t left = draw(seed, DRAW_LEFT, image->width - width + 1);
    const size_t top = draw(seed, DRAW_TOP, image->height - height + 1);
    for (size_t y = 0; y < height; y++) {
        memmove(image->pixels + y * width * image->channels,
                image->pixels + ((top + y) * image->width + left) * image->channels,
                width * image->channels);
    }
    image->width = width;
    image->height = height;
}

static void mirror_row(unsigned char *row, size_t width, size_t channels) {
    for (size_t x = 0; x < width / 2; x++) {
        unsigned char *left = row + x * channels;
        unsigned char *right = row + (width - 1 - x) * channels;
        for (size_t channel = 0; channel < channels; channel++) {
            const unsigned char kept = left[channel];
            left[channel] = right[channel];
            right[channel] = kept;
        }
    }
}

void augment(struct image *image, enum augmentation kinds, uint64_t seed) {
    if ((kinds & AUGMENT_CROP) != 0) {
        crop(image, seed);
    }
    if ((kinds & AUGMENT_FLIP) != 0 && draw(seed, DRAW_FLIP, 2) == 1) {
        for (size_t y = 0; y < image->height; y++) {
            mirror_row(image->pixels + y * image->width * image->channels, image->width,
                       image->channels);
        }
    }
}
