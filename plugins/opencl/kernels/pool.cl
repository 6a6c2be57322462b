// Pools: the MAXIMUM, or else the mean, or the root of the mean of SQUARES. Padding takes no part.
KERNEL pool(PARAMETERS) {
    const int pixel = ITEM_ROW;
    const int channel = ITEM_COLUMN;
    if (pixel >= rows) {
        return;
    }
    const int count = columns - channel;
    const int line = pixel / output_width;
    const int2 corner = (int2)(pixel % output_width * stride_width - pad_left,
                               line % output_height * stride_height - pad_top);
    const int2 begin = max(corner, (int2)0);
    const int2 end =
        min(corner + (int2)(filter_width, filter_height), (int2)(input_width, input_height));
    float4 result = MAXIMUM ? -INFINITY : 0.0f;
    for (int y = begin.y; y < end.y; y++) {
        const int start = (line / output_height * input_height + y) * input_width;
        for (int x = begin.x; x < end.x; x++) {
            const float4 value = input_vector((start + x) * columns + channel, count);
            result = MAXIMUM ? fmax(result, value) : result + (SQUARES ? value * value : value);
        }
    }
    if (!MAXIMUM) {
        result /= (float)((end.x - begin.x) * (end.y - begin.y));
    }
    if (SQUARES) {
        result = sqrt(result);
    }
    store(ARGUMENTS, bounded(result, lowest, highest), pixel, channel, count);
}
