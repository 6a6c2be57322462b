// Resizes an image: BILINEAR, or to the nearest pixel.

// A position must round as the reference's does, or it may pick another pixel.
#pragma OPENCL FP_CONTRACT OFF

KERNEL resize(PARAMETERS) {
    const int pixel = ITEM_ROW;
    const int channel = ITEM_COLUMN;
    if (pixel >= rows) {
        return;
    }
    const int count = columns - channel;
    const int line = pixel / output_width;
    const int first_line = line / output_height * input_height;
    const int2 last = (int2)(input_width - 1, input_height - 1);
    const float2 place = convert_float2((int2)(pixel % output_width, line % output_height));
    const float2 scaled = (place + center) * (float2)(scale_x, scale_y);
#define PIXEL(x, y)                                                                                \
    input_vector(((first_line + (y)) * input_width + (x)) * columns + channel, count)
#if BILINEAR
    const float2 source = scaled - center;
    const int2 near = clamp(convert_int2(floor(source)), (int2)0, last);
    const int2 far = clamp(convert_int2(ceil(source)), (int2)0, last);
    const float2 share = fmin(source - convert_float2(near), 1.0f);
    const float2 rest = 1.0f - share;
    const float4 value =
        PIXEL(near.x, near.y) * rest.y * rest.x + PIXEL(near.x, far.y) * share.y * rest.x +
        PIXEL(far.x, near.y) * rest.y * share.x + PIXEL(far.x, far.y) * share.y * share.x;
#else
    const int2 source = min(convert_int2(aligns_corners ? round(scaled) : floor(scaled)), last);
    const float4 value = PIXEL(source.x, source.y);
#endif
    store(ARGUMENTS, value, pixel, channel, count);
}
