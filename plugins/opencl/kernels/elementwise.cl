// A group with no root: all the work is in its store.
KERNEL elementwise(PARAMETERS) {
    const int row = ITEM_ROW;
    const int column = ITEM_COLUMN;
    if (row < rows) {
        store(ARGUMENTS, 0.0f, row, column, columns - column);
    }
}
