#include "common/shelf.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/allocation.h"
#include "common/files.h"

enum {
    // About 500 photos. The temporary folder may itself be in memory.
    MOST_BYTES = 256 << 20
};

struct place {
    size_t offset;
    size_t size;
};

struct shelf {
    FILE *stream; // NULL until something is put
    size_t used_bytes;
    struct place *places;
};

struct shelf *shelf_make(size_t count) {
    struct shelf *shelf = allocate(1, sizeof(*shelf));
    shelf->places = allocate(count, sizeof(*shelf->places));
    return shelf;
}

void shelf_release(struct shelf *shelf) {
    if (shelf == NULL) {
        return;
    }
    if (shelf->stream != NULL) {
        fclose(shelf->stream);
    }
    free(shelf->places);
    free(shelf);
}

void shelf_put(struct shelf *shelf, size_t number, const void *bytes, size_t size) {
    if (size > MOST_BYTES - shelf->used_bytes) {
        return;
    }
    shelf->stream = shelf->stream != NULL ? shelf->stream : open_temporary();
    if (shelf->stream == NULL) {
        return;
    }
    if (pwrite(fileno(shelf->stream), bytes, size, (off_t)shelf->used_bytes) == (ssize_t)size) {
        shelf->places[number] = (struct place){shelf->used_bytes, size};
        shelf->used_bytes += size;
        return;
    }
    // On a full disk, the checkpoint needs the room more.
    fclose(shelf->stream);
    shelf->stream = NULL;
    shelf->used_bytes = MOST_BYTES;
}

bool shelf_get(const struct shelf *shelf, size_t number, void *bytes, size_t size) {
    const struct place place = shelf->places[number];
    return shelf->stream != NULL && place.size == size &&
           pread(fileno(shelf->stream), bytes, size, (off_t)place.offset) == (ssize_t)size;
}
