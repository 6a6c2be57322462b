// What every kernel starts with. Tensors are dense, and arithmetic is in float.
//
// For each operand NAME, the generator defines two readers over these functions:
//   NAME_at(index)             one element
//   NAME_vector(index, count)  four elements, of which only the first `count` need exist

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#define UNROLL _Pragma("unroll")

#define one_float(data, index) ((data)[index])
#define one_half(data, index) vload_half(index, data)
#define one_uchar(data, index) ((float)(data)[index])

// The index is a multiple of four, and all four elements exist.
#define whole_float(data, index) (*(global const float4 *)((data) + (index)))
#define whole_half(data, index) vloada_half4(0, (data) + (index))
#define whole_uchar(data, index) convert_float4(*(global const uchar4 *)((data) + (index)))

// Lanes from `count` on are zero, and are not read.
#define STRIDED(type, data, index, step, count)                                                    \
    (float4)(one_##type(data, index), (count) > 1 ? one_##type(data, (index) + (step)) : 0.0f,     \
             (count) > 2 ? one_##type(data, (index) + 2 * (step)) : 0.0f,                          \
             (count) > 3 ? one_##type(data, (index) + 3 * (step)) : 0.0f)

static float4 strided_float(global const float *data, int index, int step, int count) {
    return STRIDED(float, data, index, step, count);
}

static float4 strided_half(global const half *data, int index, int step, int count) {
    return STRIDED(half, data, index, step, count);
}

static float4 strided_uchar(global const uchar *data, int index, int step, int count) {
    return STRIDED(uchar, data, index, step, count);
}

static float4 ragged_float(global const float *data, int index, int count) {
    return count >= 4 ? vload4(0, data + index) : strided_float(data, index, 1, count);
}

static float4 ragged_half(global const half *data, int index, int count) {
    return count >= 4 ? vload_half4(0, data + index) : strided_half(data, index, 1, count);
}

static float4 ragged_uchar(global const uchar *data, int index, int count) {
    return strided_uchar(data, index, 1, count);
}

static void write_whole_float(global float *data, float4 value, int count) {
    *(global float4 *)data = value;
}

static void write_whole_half(global half *data, float4 value, int count) {
    vstorea_half4_rte(value, 0, data);
}

static void write_ragged_float(global float *data, float4 value, int count) {
    if (count >= 4) {
        vstore4(value, 0, data);
        return;
    }
    for (int lane = 0; lane < count; lane++) {
        data[lane] = value.x;
        value = value.yzwx;
    }
}

static void write_ragged_half(global half *data, float4 value, int count) {
    if (count >= 4) {
        vstore_half4_rte(value, 0, data);
        return;
    }
    for (int lane = 0; lane < count; lane++) {
        vstore_half_rte(value.x, lane, data);
        value = value.yzwx;
    }
}

// Unlike clamp(), it keeps a NaN.
static float4 bounded(float4 value, float lowest, float highest) {
    const float4 raised = select(value, (float4)lowest, value < lowest);
    return select(raised, (float4)highest, raised > highest);
}

static float4 first_lanes(float4 value, int count, float filler) {
    return select((float4)filler, value, (int4)(0, 1, 2, 3) < count);
}

static float lane_sum(float4 value) {
    return (value.x + value.y) + (value.z + value.w);
}

static float lane_maximum(float4 value) {
    return fmax(fmax(value.x, value.y), fmax(value.z, value.w));
}

// Adds a row of four factors times a 4x4 block.
static float4 add_products(float4 sum, float4 factors, const float4 *block) {
    sum += factors.x * block[0];
    sum += factors.y * block[1];
    sum += factors.z * block[2];
    sum += factors.w * block[3];
    return sum;
}

static void transpose_block(float4 *block) {
    const float4 first = block[0];
    const float4 second = block[1];
    const float4 third = block[2];
    const float4 fourth = block[3];
    block[0] = (float4)(first.x, second.x, third.x, fourth.x);
    block[1] = (float4)(first.y, second.y, third.y, fourth.y);
    block[2] = (float4)(first.z, second.z, third.z, fourth.z);
    block[3] = (float4)(first.w, second.w, third.w, fourth.w);
}

// Most kernels give an item four columns of the output, in the order of memory.
#define VECTORS_IN(count) (((count) + 3) / 4)
#define ITEM_ROW ((int)get_global_id(0) / VECTORS_IN(columns))
#define ITEM_COLUMN ((int)get_global_id(0) % VECTORS_IN(columns) * 4)
