// Depthwise convolutions. An item computes four channels of PIXELS neighbours in a row, and
// adjacent items have adjacent channels. If the generator fixes FILTER_WIDTH and STRIDE, each input
// of the row is read once for all the taps that use it.

// `line` counts the rows of all images. Padding is zero.
static float4 read_pixel(PARAMETERS, int line, int x, int channel) {
    const int start = (line * input_width + clamp(x, 0, input_width - 1)) * input_channels;
#if MULTIPLIES
    const int4 sources =
        start + min(channel + (int4)(0, 1, 2, 3), (int4)(columns - 1)) / multiplier;
    const float4 value = (float4)(input_at(sources.x), input_at(sources.y), input_at(sources.z),
                                  input_at(sources.w));
#else
    const float4 value = input_vector(start + channel, columns - channel);
#endif
    return (uint)x < (uint)input_width ? value : (float4)0.0f;
}

static void add_row(PARAMETERS, float4 *sums, int line, int first_x, int tap_y, int channel) {
#ifdef FILTER_WIDTH
    float4 inputs[(PIXELS - 1) * STRIDE + FILTER_WIDTH];
    UNROLL
    for (int offset = 0; offset < (PIXELS - 1) * STRIDE + FILTER_WIDTH; offset++) {
        inputs[offset] = read_pixel(ARGUMENTS, line, first_x * STRIDE - pad_left + offset, channel);
    }
    UNROLL
    for (int tap_x = 0; tap_x < FILTER_WIDTH; tap_x++) {
        const int tap = tap_y * FILTER_WIDTH + tap_x;
        const float4 weights = filter_vector(tap * columns + channel, columns - channel);
        UNROLL
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            sums[pixel] += inputs[pixel * STRIDE + tap_x] * weights;
        }
    }
#else
    for (int tap_x = 0; tap_x < filter_width; tap_x++) {
        const int tap = tap_y * filter_width + tap_x;
        const float4 weights = filter_vector(tap * columns + channel, columns - channel);
        UNROLL
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            const int left = min(first_x + pixel, output_width - 1) * stride_width - pad_left;
            const int x = left + tap_x * dilation_width;
            sums[pixel] += read_pixel(ARGUMENTS, line, x, channel) * weights;
        }
    }
#endif
}

KERNEL depthwise(PARAMETERS) {
    const int tiles_across = (output_width + PIXELS - 1) / PIXELS;
    const int channel = ITEM_COLUMN;
    const int first_x = ITEM_ROW % tiles_across * PIXELS;
    const int line = ITEM_ROW / tiles_across;
    if (line >= lines) {
        return;
    }
    const int count = columns - channel;
    const int top = line % output_height * stride_height - pad_top;
    const int first_line = line / output_height * input_height;
    float4 sums[PIXELS];
    UNROLL
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        sums[pixel] = bias_vector(channel, count);
    }
    for (int tap_y = 0; tap_y < filter_height; tap_y++) {
        const int y = top + tap_y * dilation_height;
        if ((uint)y < (uint)input_height) {
            add_row(ARGUMENTS, sums, first_line + y, first_x, tap_y, channel);
        }
    }
    UNROLL
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        if (first_x + pixel < output_width) {
            const float4 value = bounded(sums[pixel], lowest, highest);
            store(ARGUMENTS, value, line * output_width + first_x + pixel, channel, count);
        }
    }
}
