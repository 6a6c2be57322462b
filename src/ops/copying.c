#include "ops/copying.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/compiler.h"

enum {
    // Up to here a call to memcpy costs more than its copying.
    SHORT_RUN_BYTES = 256,
    LONGEST_PIECE = 32,
    ELEMENTS_PER_TURN = 4,
    // A tile's row fills the vector that every instruction set has.
    TILE_BYTES = 16,
    // Tiles are visited in strips of this width, so that a cache line is used up while it is held.
    STRIP_BYTES = 64,
};

// ---- Runs ----

// In pieces of a constant size, which need no call; the last overlaps the one before.
static ALWAYS_INLINE void move_pieces(struct runs runs, const int32_t *positions, size_t piece,
                                      size_t last) {
    for (size_t run = 0; run < runs.count; run++) {
        const ptrdiff_t position = positions != NULL ? positions[run] : (ptrdiff_t)run;
        const unsigned char *from = runs.from + position * runs.from_stride;
        unsigned char *to = runs.to + (ptrdiff_t)run * runs.to_stride;
        if (piece == LONGEST_PIECE) {
            for (size_t offset = 0; offset < last; offset += piece) {
                memcpy(to + offset, from + offset, piece);
            }
        } else if (last != 0) {
            memcpy(to, from, piece);
        }
        memcpy(to + last, from + last, piece);
    }
}

// Several in each turn, as the loop would cost more than one move does.
static ALWAYS_INLINE void move_elements(struct runs runs, const int32_t *positions, size_t bytes) {
    for (; runs.count >= ELEMENTS_PER_TURN; runs.count -= ELEMENTS_PER_TURN) {
        struct runs turn = runs;
        turn.count = ELEMENTS_PER_TURN;
        move_pieces(turn, positions, bytes, 0);
        if (runs.count == ELEMENTS_PER_TURN) {
            return;
        }
        runs.to += ELEMENTS_PER_TURN * runs.to_stride;
        if (positions != NULL) {
            positions += ELEMENTS_PER_TURN;
        } else {
            runs.from += ELEMENTS_PER_TURN * runs.from_stride;
        }
    }
    move_pieces(runs, positions, bytes, 0);
}

static ALWAYS_INLINE void move_runs(const struct runs *runs, const int32_t *positions) {
    const size_t bytes = runs->bytes;
    if (bytes > SHORT_RUN_BYTES) {
        move_pieces(*runs, positions, bytes, 0);
    } else if (bytes >= LONGEST_PIECE) {
        move_pieces(*runs, positions, LONGEST_PIECE, bytes - LONGEST_PIECE);
    } else if (bytes >= 16) {
        move_pieces(*runs, positions, 16, bytes - 16);
    } else if (bytes >= 8) {
        move_pieces(*runs, positions, 8, bytes - 8);
    } else if (bytes == 4) {
        move_elements(*runs, positions, 4);
    } else if (bytes > 4) {
        move_pieces(*runs, positions, 4, bytes - 4);
    } else if (bytes == 3) {
        move_pieces(*runs, positions, 2, 1);
    } else if (bytes == 2) {
        move_elements(*runs, positions, 2);
    } else if (bytes == 1) {
        move_elements(*runs, positions, 1);
    }
}

void copy_runs(const struct runs *runs) {
    const ptrdiff_t bytes = (ptrdiff_t)runs->bytes;
    if (runs->count == 0 || bytes == 0) {
        return;
    }
    if (runs->to_stride == bytes && runs->from_stride == bytes) {
        memcpy(runs->to, runs->from, runs->count * runs->bytes);
    } else {
        move_runs(runs, NULL);
    }
}

void gather_runs(const struct runs *runs, const int32_t *positions) {
    if (positions != NULL) {
        move_runs(runs, positions);
    }
}

// ---- Transposition ----

#if HAS_VECTOR_TYPES

typedef unsigned char tile_line __attribute__((vector_size(TILE_BYTES)));

typedef uint16_t short_line __attribute__((vector_size(TILE_BYTES)));
typedef uint32_t word_line __attribute__((vector_size(TILE_BYTES)));

#define SHUFFLE(type, ...)                                                                         \
    (tile_line) __builtin_shufflevector((type)first, (type)second, __VA_ARGS__)

static ALWAYS_INLINE void interleave(tile_line first, tile_line second, tile_line result[2],
                                     size_t bytes) {
    if (bytes == 1) {
        result[0] = SHUFFLE(tile_line, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        result[1] =
            SHUFFLE(tile_line, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    } else if (bytes == 2) {
        result[0] = SHUFFLE(short_line, 0, 8, 1, 9, 2, 10, 3, 11);
        result[1] = SHUFFLE(short_line, 4, 12, 5, 13, 6, 14, 7, 15);
    } else {
        result[0] = SHUFFLE(word_line, 0, 4, 1, 5);
        result[1] = SHUFFLE(word_line, 2, 6, 3, 7);
    }
}

#else

typedef struct {
    unsigned char bytes[TILE_BYTES];
} tile_line;

static ALWAYS_INLINE void interleave(tile_line first, tile_line second, tile_line result[2],
                                     size_t bytes) {
    for (size_t offset = 0; offset < TILE_BYTES; offset += bytes) {
        memcpy((unsigned char *)result + 2 * offset, first.bytes + offset, bytes);
        memcpy((unsigned char *)result + 2 * offset + bytes, second.bytes + offset, bytes);
    }
}

#endif

// Interleaving the two halves of a square rotates the bits of each element's number by one, so
// doing it once for each bit of the side swaps row and column.
static ALWAYS_INLINE void transpose_tile(const struct transposition *matrix, size_t row,
                                         size_t column, size_t bytes) {
    const size_t side = TILE_BYTES / bytes;
    const unsigned char *from = matrix->from + (ptrdiff_t)row * matrix->from_stride;
    unsigned char *to = matrix->to + (ptrdiff_t)column * matrix->to_stride;
    tile_line tiles[2][TILE_BYTES];
    size_t current = 0;
    UNROLL
    for (size_t line = 0; line < side; line++) {
        memcpy(&tiles[0][line], from + (ptrdiff_t)line * matrix->from_stride + column * bytes,
               TILE_BYTES);
    }
    UNROLL
    for (size_t bit = 1; bit < side; bit *= 2) {
        UNROLL
        for (size_t line = 0; line < side / 2; line++) {
            interleave(tiles[current][line], tiles[current][line + side / 2],
                       &tiles[1 - current][2 * line], bytes);
        }
        current = 1 - current;
    }
    UNROLL
    for (size_t line = 0; line < side; line++) {
        memcpy(to + (ptrdiff_t)line * matrix->to_stride + row * bytes, &tiles[current][line],
               TILE_BYTES);
    }
}

// The last tile of a row or column overlaps the one before.
static ALWAYS_INLINE void transpose_tiles(struct transposition matrix, size_t bytes) {
    const size_t side = TILE_BYTES / bytes;
    for (size_t strip = 0; strip < matrix.rows; strip += STRIP_BYTES / bytes) {
        const size_t strip_end = min_size(strip + STRIP_BYTES / bytes, matrix.rows);
        for (size_t column = 0; column < matrix.columns; column += side) {
            for (size_t row = strip; row < strip_end; row += side) {
                transpose_tile(&matrix, min_size(row, matrix.rows - side),
                               min_size(column, matrix.columns - side), bytes);
            }
        }
    }
}

bool can_transpose(size_t rows, size_t columns, size_t element_bytes) {
    return (element_bytes == 1 || element_bytes == 2 || element_bytes == 4) &&
           min_size(rows, columns) * element_bytes >= TILE_BYTES;
}

void transpose_matrix(const struct transposition *matrix) {
    if (matrix->element_bytes == 1) {
        transpose_tiles(*matrix, 1);
    } else if (matrix->element_bytes == 2) {
        transpose_tiles(*matrix, 2);
    } else {
        transpose_tiles(*matrix, 4);
    }
}

static ALWAYS_INLINE void weave(const struct transposition *matrix, size_t rows, size_t bytes) {
    unsigned char *restrict to = matrix->to;
    const unsigned char *restrict from = matrix->from;
    const ptrdiff_t stride = matrix->from_stride;
    const size_t columns = matrix->columns;
    for (size_t column = 0; column < columns; column++) {
        UNROLL
        for (size_t row = 0; row < rows; row++) {
            memcpy(to + (column * rows + row) * bytes,
                   from + (ptrdiff_t)row * stride + column * bytes, bytes);
        }
    }
}

bool can_weave(const struct transposition *matrix) {
    const size_t bytes = matrix->element_bytes;
    return (size_t)matrix->to_stride == matrix->rows * bytes &&
           (bytes == 1 ? matrix->rows == 2 : bytes == sizeof(float) && matrix->rows == 3);
}

void weave_rows(const struct transposition *matrix) {
    if (matrix->element_bytes == 1) {
        weave(matrix, 2, 1);
    } else {
        weave(matrix, 3, sizeof(float));
    }
}

// ---- Filling ----

void fill_operand(const struct operand *operand, const void *value) {
    const size_t bytes = tarsia_tensor_bytes(operand->tensor);
    const size_t element_bytes = tarsia_type_bytes(operand->tensor->type);
    unsigned char *data = operand->data;
    if (bytes == 0) {
        return;
    }
    memcpy(data, value, element_bytes);
    if (memcmp(data, data + 1, element_bytes - 1) == 0) {
        memset(data, data[0], bytes);
        return;
    }
    for (size_t filled = element_bytes; filled < bytes;) {
        const size_t more = min_size(filled, bytes - filled);
        memcpy(data + filled, data, more);
        filled += more;
    }
}

void clear_operand(const struct operand *operand) {
    const tarsia_tensor *tensor = operand->tensor;
    const int32_t zero_point =
        tensor->quantization.count > 0 ? tensor->quantization.zero_points[0] : 0;
    if (tensor->type == TARSIA_INT8 || tensor->type == TARSIA_UINT8) {
        fill_operand(operand, &(uint8_t){(uint8_t)zero_point});
    } else if (tensor->type == TARSIA_INT16) {
        fill_operand(operand, &(uint16_t){(uint16_t)zero_point});
    } else if (tarsia_tensor_bytes(tensor) != 0) {
        memset(operand->data, 0, tarsia_tensor_bytes(tensor));
    }
}
