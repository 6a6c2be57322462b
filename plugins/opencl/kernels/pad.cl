// Pads with a value, or if it MIRRORS with the input itself. EACH_AXIS lists the axes before the
// last, from the innermost.

// The input's position for an output's, or -1 for the value.
static int source_of(PARAMETERS, int position, int before, int size) {
    const int source = position - before;
#if MIRRORS
    return source < 0 ? -source - repeats_edge
                      : (source < size ? source : 2 * size - 2 + repeats_edge - source);
#else
    return (uint)source < (uint)size ? source : -1;
#endif
}

static float read_lane(PARAMETERS, int start, int column) {
    const int source = source_of(ARGUMENTS, min(column, columns - 1), before_columns, length);
    return source < 0 ? filler_at(0) : input_at(start + source);
}

KERNEL pad(PARAMETERS) {
    const int row = ITEM_ROW;
    const int column = ITEM_COLUMN;
    if (row >= rows) {
        return;
    }
    int rest = row;
    int start = 0;
    int step = length;
    bool is_inside = true;
#define FOLLOW_AXIS(axis)                                                                          \
    {                                                                                              \
        const int source = source_of(ARGUMENTS, rest % padded_##axis, before_##axis, size_##axis); \
        is_inside = is_inside && source >= 0;                                                      \
        start += source * step;                                                                    \
        step *= size_##axis;                                                                       \
        rest /= padded_##axis;                                                                     \
    }
    EACH_AXIS(FOLLOW_AXIS)

    const int place = column - before_columns;
    float4 value = filler_at(0);
    if (is_inside && place >= 0 && place + 4 <= length) {
        value = input_vector(start + place, 4);
    } else if (is_inside) {
        value =
            (float4)(read_lane(ARGUMENTS, start, column), read_lane(ARGUMENTS, start, column + 1),
                     read_lane(ARGUMENTS, start, column + 2),
                     read_lane(ARGUMENTS, start, column + 3));
    }
    store(ARGUMENTS, value, row, column, columns - column);
}
