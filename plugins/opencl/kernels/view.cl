// Copies a strided view of the input: slices, reversals, tilings, and the transposes that keep the
// last axis. If a row has no single stride, it GATHERS each element by its index in the output.
KERNEL view(PARAMETERS) {
    const int row = ITEM_ROW;
    const int column = ITEM_COLUMN;
    if (row >= rows) {
        return;
    }
    const int count = columns - column;
#if GATHERS
    const int4 lanes = min(column + (int4)(0, 1, 2, 3), (int4)(columns - 1));
    const int4 indices = first + source(row * columns + lanes);
    const float4 value = (float4)(input_at(indices.x), input_at(indices.y), input_at(indices.z),
                                  input_at(indices.w));
#else
    const float4 value = input_vector(first + source(row) + column * column_step, count);
#endif
    store(ARGUMENTS, value, row, column, count);
}
