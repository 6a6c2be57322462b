// Copies a strided view of the input: slices, reversals, broadcasts, and the transposes that keep
// the last axis.
KERNEL view(PARAMETERS) {
    const int row = ITEM_ROW;
    const int column = ITEM_COLUMN;
    if (row < rows) {
        const int count = columns - column;
        const int index = first + source_row(row) + column * column_step;
        store(ARGUMENTS, input_vector(index, count), row, column, count);
    }
}
