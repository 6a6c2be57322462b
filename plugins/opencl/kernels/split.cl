// Cuts the input into the outputs that EACH_PART lists: the reverse of a concatenation. It has no
// store, as nothing is fused with several outputs. An item moves four elements if WHOLE, or one.

#define WIDTH (WHOLE ? 4 : 1)

#define WRITE_PART(part)                                                                           \
    if (place < size_##part) {                                                                     \
        part_##part##_write(index / block_size * size_##part + place, value, WIDTH);               \
        return;                                                                                    \
    }                                                                                              \
    place -= size_##part;

KERNEL split(PARAMETERS) {
    const int index = (int)get_global_id(0) * WIDTH;
    if (index < blocks * block_size) {
        const float4 value = input_vector(index, WIDTH);
        int place = index % block_size;
        EACH_PART(WRITE_PART)
    }
}
