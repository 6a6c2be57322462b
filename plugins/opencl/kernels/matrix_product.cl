// Products of matrices that are only known during a run. An item computes a 4x4 block from 4x4
// blocks of both sides, which it reads along memory and transposes in registers if need be.
// Dimension 1 is the matrix.

// Reads the block at (line, place) of a matrix with `lines` of `length`, with zeros outside it.
#define READ_BLOCK(block, name, start, line, lines, place, length)                                 \
    UNROLL                                                                                         \
    for (int offset = 0; offset < 4; offset++) {                                                   \
        const int index = (start) + min((line) + offset, (lines)-1) * (length) + (place);          \
        const float4 value = name##_vector(index, (length) - (place));                             \
        block[offset] = (line) + offset < (lines) ? value : (float4)0.0f;                          \
    }

KERNEL matrix_product(PARAMETERS) {
    const int matrix = get_global_id(1);
    const int row = 4 * ITEM_ROW;
    const int column = ITEM_COLUMN;
    if (row >= height) {
        return;
    }
    const int left_start = left_matrix(matrix);
    const int right_start = right_matrix(matrix);
    float4 sums[4] = {(float4)0.0f, (float4)0.0f, (float4)0.0f, (float4)0.0f};
    for (int term = 0; term < depth; term += 4) {
        float4 lefts[4];
        float4 rights[4];
#if TRANSPOSE_LEFT
        READ_BLOCK(lefts, left, left_start, term, depth, row, height)
        transpose_block(lefts);
#else
        READ_BLOCK(lefts, left, left_start, row, height, term, depth)
#endif
#if TRANSPOSE_RIGHT
        READ_BLOCK(rights, right, right_start, column, columns, term, depth)
        transpose_block(rights);
#else
        READ_BLOCK(rights, right, right_start, term, depth, column, columns)
#endif
        UNROLL
        for (int offset = 0; offset < 4; offset++) {
            sums[offset] = add_products(sums[offset], lefts[offset], rights);
        }
    }
    const int count = columns - column;
    const float4 shift = bias_vector(column, count);
    UNROLL
    for (int offset = 0; offset < 4; offset++) {
        if (row + offset < height) {
            const float4 value = bounded(sums[offset] + shift, lowest, highest);
            store(ARGUMENTS, value, matrix * height + row + offset, column, count);
        }
    }
}
