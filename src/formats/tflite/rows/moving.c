// The codes and options of the operators that move or select elements.
#include "base/error.h"
#include "formats/tflite/loader.h"
#include "formats/tflite/operators.h"
#include "ops/operators.h"

static const struct tflite_option concatenation_options[] = {
    {"axis", 0, OPTION_INTEGER},
    {"activation", 1, OPTION_ACTIVATION},
    {0},
};

static const struct tflite_option reshape_options[] = {{"new_shape", 0, OPTION_SHAPE}, {0}};

static const struct tflite_option squeeze_options[] = {{"axes", 0, OPTION_LIST}, {0}};

static const struct tflite_option strided_slice_options[] = {
    {"begin_mask", 0, OPTION_INTEGER},
    {"end_mask", 1, OPTION_INTEGER},
    {"ellipsis_mask", 2, OPTION_INTEGER},
    {"new_axis_mask", 3, OPTION_INTEGER},
    {"shrink_axis_mask", 4, OPTION_INTEGER},
    {"offset", 5, OPTION_FLAG},
    {0},
};

static const struct tflite_option pack_options[] = {{"axis", 1, OPTION_INTEGER}, {0}};

static const struct tflite_option block_options[] = {{"block_size", 0, OPTION_INTEGER}, {0}};

static const struct tflite_option gather_options[] = {
    {"axis", 0, OPTION_INTEGER},
    {"batch_dimensions", 1, OPTION_INTEGER},
    {0},
};

static const struct tflite_option one_hot_options[] = {{"axis", 0, OPTION_INTEGER}, {0}};

static const struct tflite_option mirror_pad_options[] = {{"mode", 0, OPTION_CHOICE}, {0}};

static const struct tflite_option reverse_sequence_options[] = {
    {"sequence_axis", 0, OPTION_INTEGER},
    {"batch_axis", 1, OPTION_INTEGER},
    {0},
};

static const struct tflite_option sparse_lookup_options[] = {{"combiner", 0, OPTION_CHOICE}, {0}};

static const struct tflite_option reduce_window_options[] = {{"function", 0, OPTION_CHOICE}, {0}};

static tarsia_status read_projection(struct tflite_loader *loader,
                                     struct flatbuffer_table operator_table,
                                     struct flatbuffer_table options) {
    (void)operator_table;
    enum {
        SPARSE = 1,
        DENSE = 2
    };
    const int32_t type = flatbuffer_int8(options, 0);
    if (type != SPARSE && type != DENSE) {
        return FAIL(loader->error, TARSIA_INVALID_MODEL,
                    "expected a sparse or dense projection, found code %d", (int)type);
    }
    return tflite_set_attribute(loader,
                                (tarsia_attribute){.name = "sparse", .integer = type == SPARSE});
}

static tarsia_status read_boundaries(struct tflite_loader *loader,
                                     struct flatbuffer_table operator_table,
                                     struct flatbuffer_table options) {
    (void)operator_table;
    const struct flatbuffer_vector values = flatbuffer_vector(options, 0, sizeof(float));
    return tflite_set_attribute(loader,
                                (tarsia_attribute){.name = "boundaries",
                                                   .kind = TARSIA_ATTRIBUTE_BYTES,
                                                   .bytes = values.bytes,
                                                   .byte_count = values.count * sizeof(float)});
}

const struct tflite_operator tflite_moving_operators[] = {
    {2, 10, &operator_concatenation, .options = concatenation_options, .only_moves = true},
    {5, 94, &operator_depth_to_space, .options = block_options},
    {7, 0, &operator_embedding_lookup, .options = NULL},
    {10, 0, &operator_hashtable_lookup, .options = NULL},
    {15, 4, &operator_lsh_projection, .read_rest = read_projection},
    {22, 17, &operator_reshape, .options = reshape_options, .only_moves = true},
    {26, 19, &operator_space_to_depth, .options = block_options},
    {33, 20, &operator_embedding_lookup_sparse, .options = sparse_lookup_options},
    {34, 0, &operator_pad, .options = NULL},
    {36, 23, &operator_gather, .options = gather_options, .only_moves = true},
    {37, 0, &operator_batch_to_space, .options = NULL},
    {38, 0, &operator_space_to_batch, .options = NULL},
    {39, 0, &operator_transpose, .options = NULL, .only_moves = true},
    {43, 30, &operator_squeeze, .options = squeeze_options},
    {45, 32, &operator_strided_slice, .options = strided_slice_options},
    {48, 0, &operator_top_k, .options = NULL},
    {49, 0, &operator_split, .options = NULL},
    {60, 0, &operator_pad, .options = NULL}, // PADV2, whose third input is the value
    {65, 0, &operator_slice, .options = NULL, .only_moves = true},
    {68, 0, &operator_sparse_to_dense, .options = NULL},
    {69, 0, &operator_tile, .options = NULL},
    {70, 0, &operator_expand_dims, .options = NULL},
    {77, 0, &operator_shape, .options = NULL},
    {83, 59, &operator_pack, .options = pack_options},
    {85, 61, &operator_one_hot, .options = one_hot_options},
    {88, 64, &operator_unpack, .options = pack_options},
    {94, 0, &operator_fill, .options = NULL},
    {96, 0, &operator_range, .options = NULL},
    {100, 77, &operator_mirror_pad, .options = mirror_pad_options},
    {102, 0, &operator_split_v, .options = NULL},
    {103, 0, &operator_unique, .options = NULL},
    {105, 0, &operator_reverse, .options = NULL},
    {107, 0, &operator_gather_nd, .options = NULL},
    {109, 0, &operator_where, .options = NULL},
    {110, 0, &operator_rank, .options = NULL},
    {112, 87, &operator_reverse_sequence, .options = reverse_sequence_options},
    {113, 0, &operator_matrix_diag, .options = NULL},
    {115, 0, &operator_matrix_set_diag, .options = NULL},
    {120, 0, &operator_non_max_suppression, .options = NULL},
    {121, 0, &operator_soft_non_max_suppression, .options = NULL},
    {122, 0, &operator_scatter_nd, .options = NULL},
    {125, 0, &operator_segment_sum, .options = NULL},
    {130, 0, &operator_broadcast_to, .options = NULL},
    {145, 0, &operator_broadcast_args, .options = NULL},
    {147, 115, &operator_bucketize, .read_rest = read_boundaries},
    {151, 0, &operator_dynamic_update_slice, .options = NULL},
    {153, 0, &operator_unsorted_segment_prod, .options = NULL},
    {154, 0, &operator_unsorted_segment_max, .options = NULL},
    {155, 0, &operator_unsorted_segment_sum, .options = NULL},
    {157, 0, &operator_unsorted_segment_min, .options = NULL},
    {159, 0, &operator_bitcast, .options = NULL},
    {203, 0, &operator_dilate, .options = NULL},
    {205, SECOND_UNION + 20, &operator_reduce_window, .options = reduce_window_options},
    {0},
};
