// Convolutions, transposed ones, and products with constant weights.
//
// An item keeps PIXELS by VECTORS sums in registers. The `lanes` items that share a tile of pixels
// cover one panel of output channels: they read the same inputs and adjacent weights, and write
// adjacent outputs. Where that leaves too few items to fill the device, SPLITS of them share each
// sum, and add up their parts in local memory.
//
// Dimension 1 is the panel. Dimension 2 is the group of channels; or if TRANSPOSED the phase of the
// stride, since the same taps reach all the pixels of a phase.

#define SLOTS (GROUP_SIZE / SPLITS)

#if TRANSPOSED
#define GROUP 0
#define PHASE_Y ((int)get_global_id(2) / phases_across)
#define PHASE_X ((int)get_global_id(2) % phases_across)
#define EACH_TAP(tap, size, stride, phase, pad)                                                    \
    for (int tap = ((phase) + (pad)) % (stride); tap < (size); tap += (stride))
#define SOURCE(position, tap, stride, dilation, phase, pad)                                        \
    ((position) + ((phase) + (pad) - (tap)) / (stride))
#else
#define GROUP ((int)get_global_id(2))
#define EACH_TAP(tap, size, stride, phase, pad) for (int tap = 0; tap < (size); tap++)
#define SOURCE(position, tap, stride, dilation, phase, pad)                                        \
    ((position) * (stride) - (pad) + (tap) * (dilation))
#endif

// Adds one tap's products. `weight` is where the item's weights for that tap start.
static void add_tap(PARAMETERS, float4 sums[PIXELS][VECTORS], const int *sources,
                    const bool *is_inside, int weight, int split) {
    const int panel_width = 4 * VECTORS * lanes;
    for (int channel = 4 * split; channel < depth; channel += 4 * SPLITS) {
        float4 inputs[PIXELS];
        UNROLL
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            const float4 value = input_vector(sources[pixel] + channel, depth - channel);
            inputs[pixel] = is_inside[pixel] ? value : (float4)0.0f;
        }
        UNROLL
        for (int vector = 0; vector < VECTORS; vector++) {
            float4 block[4];
            UNROLL
            for (int row = 0; row < 4; row++) {
                const int index = weight + (channel + row) * panel_width + 4 * vector * lanes;
                block[row] = filter_vector(index, 4);
            }
            UNROLL
            for (int pixel = 0; pixel < PIXELS; pixel++) {
                sums[pixel][vector] = add_products(sums[pixel][vector], inputs[pixel], block);
            }
        }
    }
}

static void add_taps(PARAMETERS, float4 sums[PIXELS][VECTORS], int first_pixel, int lane,
                     int split) {
    const int panel = GROUP * (int)get_global_size(1) + (int)get_global_id(1);
    const int tap_weights = 4 * VECTORS_IN(depth) * 4 * VECTORS * lanes;
    int sources[PIXELS];
    bool is_inside[PIXELS];
#if POINTWISE
    UNROLL
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        sources[pixel] = min(first_pixel + pixel, pixels - 1) * input_channels + GROUP * depth;
        is_inside[pixel] = true;
    }
    add_tap(ARGUMENTS, sums, sources, is_inside, panel * tap_weights + 4 * lane, split);
#else
    int4 places[PIXELS]; // column, row and image
    UNROLL
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        const int index = min(first_pixel + pixel, pixels - 1);
        const int line = index / grid_width;
        places[pixel] = (int4)(index % grid_width, line % grid_height, line / grid_height, 0);
    }
    EACH_TAP (tap_y, filter_height, stride_height, PHASE_Y, pad_top) {
        EACH_TAP (tap_x, filter_width, stride_width, PHASE_X, pad_left) {
            UNROLL
            for (int pixel = 0; pixel < PIXELS; pixel++) {
                const int4 place = places[pixel];
                const int y =
                    SOURCE(place.y, tap_y, stride_height, dilation_height, PHASE_Y, pad_top);
                const int x =
                    SOURCE(place.x, tap_x, stride_width, dilation_width, PHASE_X, pad_left);
                is_inside[pixel] = (uint)y < (uint)input_height && (uint)x < (uint)input_width;
                // Padding reads the first pixel and discards it, so the inner loop has no branch.
                const int source =
                    is_inside[pixel] ? (place.z * input_height + y) * input_width + x : 0;
                sources[pixel] = source * input_channels + GROUP * depth;
            }
            const int tap = (panel * filter_height + tap_y) * filter_width + tap_x;
            add_tap(ARGUMENTS, sums, sources, is_inside, tap * tap_weights + 4 * lane, split);
        }
    }
#endif
}

static void finish(PARAMETERS, float4 sum, int pixel, int vector, int lane) {
    const int channel = 4 * (((int)get_global_id(1) * VECTORS + vector) * lanes + lane);
    if (pixel >= pixels || channel >= group_outputs) {
        return;
    }
#if TRANSPOSED
    const int line = pixel / grid_width;
    const int y = line % grid_height * stride_height + PHASE_Y;
    const int x = pixel % grid_width * stride_width + PHASE_X;
    if (y >= output_height || x >= output_width) {
        return;
    }
    pixel = (line / grid_height * output_height + y) * output_width + x;
#endif
    const int column = GROUP * group_outputs + channel;
    const int count = group_outputs - channel;
    const float4 value = bounded(sum + bias_vector(column, count), lowest, highest);
    store(ARGUMENTS, value, pixel, column, count);
}

KERNEL convolution(PARAMETERS) {
    const int slot = (int)get_local_id(0) % SLOTS;
    const int split = (int)get_local_id(0) / SLOTS;
    const int item = (int)get_group_id(0) * SLOTS + slot;
    const int lane = item % lanes;
    const int first_pixel = item / lanes * PIXELS;
    float4 sums[PIXELS][VECTORS];
    UNROLL
    for (int entry = 0; entry < PIXELS * VECTORS; entry++) {
        sums[entry / VECTORS][entry % VECTORS] = 0.0f;
    }
    if (first_pixel < pixels) {
        add_taps(ARGUMENTS, sums, first_pixel, lane, split);
    }
#if SPLITS == 1
    UNROLL
    for (int entry = 0; entry < PIXELS * VECTORS; entry++) {
        finish(ARGUMENTS, sums[entry / VECTORS][entry % VECTORS], first_pixel + entry / VECTORS,
               entry % VECTORS, lane);
    }
#else
    local float4 parts[PIXELS * VECTORS][GROUP_SIZE];
    UNROLL
    for (int entry = 0; entry < PIXELS * VECTORS; entry++) {
        parts[entry][get_local_id(0)] = sums[entry / VECTORS][entry % VECTORS];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int entry = split; entry < PIXELS * VECTORS; entry += SPLITS) {
        float4 sum = 0.0f;
        for (int part = 0; part < SPLITS; part++) {
            sum += parts[entry][part * SLOTS + slot];
        }
        finish(ARGUMENTS, sum, first_pixel + entry / VECTORS, entry % VECTORS, lane);
    }
#endif
}
