// Joins the inputs that EACH_PART lists. The output is a series of blocks of `block_size`, each
// with a piece of every input.

// Returns READ of the part that has the output's element `index`.
#define FIND_PART(part)                                                                            \
    if (place < size_##part) {                                                                     \
        return READ(part, index / block_size * size_##part + place);                               \
    }                                                                                              \
    place -= size_##part;

#if WHOLE
#define READ(part, source) part_##part##_vector(source, 4)
#define PIECE float4
#else
#define READ(part, source) part_##part##_at(source)
#define PIECE float
#endif

static PIECE read_piece(PARAMETERS, int index) {
    int place = index % block_size;
    EACH_PART(FIND_PART)
    return 0.0f;
}

KERNEL concatenation(PARAMETERS) {
    const int row = ITEM_ROW;
    const int column = ITEM_COLUMN;
    if (row >= rows) {
        return;
    }
#if WHOLE
    const float4 value = read_piece(ARGUMENTS, row * columns + column);
#else
    const int4 indices = row * columns + min(column + (int4)(0, 1, 2, 3), (int4)(columns - 1));
    const float4 value =
        (float4)(read_piece(ARGUMENTS, indices.x), read_piece(ARGUMENTS, indices.y),
                 read_piece(ARGUMENTS, indices.z), read_piece(ARGUMENTS, indices.w));
#endif
    store(ARGUMENTS, value, row, column, columns - column);
}
