// A transpose that moves the last axis, whose `length` elements lie `row_step` rows apart in the
// output. An item turns a 4x4 block in registers, so that it both reads and writes vectors.
KERNEL transpose(PARAMETERS) {
    const int column = ITEM_COLUMN;
    const int place = ITEM_ROW % VECTORS_IN(length) * 4;
    const int plane = ITEM_ROW / VECTORS_IN(length);
    if (plane >= rows / length) {
        return;
    }
    const int start = source_plane(plane) + place;
    float4 block[4];
    UNROLL
    for (int offset = 0; offset < 4; offset++) {
        const int index = start + min(column + offset, columns - 1) * column_step;
        block[offset] = input_vector(index, length - place);
    }
    transpose_block(block);
    const int row = (plane / row_step * length + place) * row_step + plane % row_step;
    UNROLL
    for (int offset = 0; offset < 4; offset++) {
        if (place + offset < length) {
            store(ARGUMENTS, block[offset], row + offset * row_step, column, columns - column);
        }
    }
}
