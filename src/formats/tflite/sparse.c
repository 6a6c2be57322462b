// Expands sparse tensors. Their axes, some of them cut into blocks, are traversed as nested levels;
// a level has either all its indices, or a list of them for each position of the level above.
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/tflite/loader.h"
#include "graph/shape.h"

enum {
    SPARSITY_TRAVERSAL_ORDER = 0,
    SPARSITY_BLOCK_MAP = 1,
    SPARSITY_LEVELS = 2,

    LEVEL_FORMAT = 0,
    LEVEL_DENSE_SIZE = 1,
    LEVEL_SEGMENTS = 2,
    LEVEL_INDICES = 4,

    // The types of an index vector, from 1, are int32, uint16 and uint8.
    INDEX_TYPES = 3,
    MOST_LEVELS = 2 * TARSIA_MAX_RANK,

    // So that a small file cannot ask for gigabytes. Pruned networks keep a weight in ten or so.
    MOST_EXPANSION = 256,
    FREE_DENSE_BYTES = 16 * 1024 * 1024,
};

struct index_vector {
    struct flatbuffer_vector values;
    size_t width;
};

struct level {
    bool is_sparse;
    size_t size;
    size_t stride; // in dense elements
    struct index_vector segments;
    struct index_vector indices;
};

struct expansion {
    struct level levels[MOST_LEVELS];
    size_t level_count;
    size_t element_bytes;
    const unsigned char *values;
    unsigned char *dense;
};

static struct index_vector read_indices(struct flatbuffer_table level, size_t field) {
    const int32_t type = flatbuffer_int8(level, field);
    if (type < 1 || type > INDEX_TYPES) {
        return (struct index_vector){0};
    }
    const size_t width = sizeof(int32_t) >> (type - 1);
    return (struct index_vector){
        flatbuffer_vector(flatbuffer_union(level, field, (uint8_t)type), 0, width), width};
}

// A negative int32 comes out too large for any use.
static size_t index_at(const struct index_vector *vector, size_t position) {
    size_t value = 0;
    for (size_t byte = 0; byte < vector->width; byte++) {
        value |= (size_t)vector->values.bytes[position * vector->width + byte] << byte * CHAR_BIT;
    }
    return value;
}

static tarsia_status fail_sparse(const char *expected, tarsia_error *error) {
    return FAIL(error, TARSIA_INVALID_MODEL,
                "expected a sparse tensor with %s, found a damaged one", expected);
}

// Gives each level its size and stride. Axes from `rank` on are those within a block.
static tarsia_status lay_out_levels(struct expansion *expansion, struct flatbuffer_table sparsity,
                                    const tarsia_shape *shape, tarsia_error *error) {
    const struct flatbuffer_vector order =
        flatbuffer_vector(sparsity, SPARSITY_TRAVERSAL_ORDER, sizeof(int32_t));
    const struct flatbuffer_vector block_map =
        flatbuffer_vector(sparsity, SPARSITY_BLOCK_MAP, sizeof(int32_t));
    const size_t rank = (size_t)shape->rank;
    const size_t count = expansion->level_count;
    if (order.count != count || count != rank + block_map.count) {
        return fail_sparse("a level for each axis and each block axis", error);
    }
    struct level *of_axis[MOST_LEVELS] = {0};
    for (size_t index = 0; index < count; index++) {
        const size_t axis = (size_t)flatbuffer_int32_at(order, index);
        if (axis >= count || of_axis[axis] != NULL) {
            return fail_sparse("each axis once in its traversal order", error);
        }
        of_axis[axis] = &expansion->levels[index];
        if (axis < rank) {
            of_axis[axis]->size = (size_t)shape->dimensions[axis];
            of_axis[axis]->stride = shape_product(shape, (int32_t)axis + 1, shape->rank);
        }
    }
    for (size_t block = block_map.count; block > 0; block--) {
        const size_t axis = (size_t)flatbuffer_int32_at(block_map, block - 1);
        struct level *inner = of_axis[rank + block - 1];
        struct level *outer = axis < rank ? of_axis[axis] : NULL;
        if (inner == NULL || outer == NULL || inner->size == 0 || outer->size % inner->size != 0) {
            return fail_sparse("blocks that divide its axes", error);
        }
        inner->stride = outer->stride;
        outer->stride *= inner->size;
        outer->size /= inner->size;
    }
    return TARSIA_OK;
}

// `positions` comes in as their number in the level above, and goes out as that in this one.
static tarsia_status check_level(const struct level *level, size_t *positions,
                                 tarsia_error *error) {
    if (!level->is_sparse) {
        *positions = saturating_multiply(*positions, level->size);
        return TARSIA_OK;
    }
    if (level->segments.values.count <= *positions || index_at(&level->segments, 0) != 0) {
        return fail_sparse("a segment of indices for each position", error);
    }
    size_t begin = 0;
    for (size_t position = 1; position <= *positions; position++) {
        const size_t end = index_at(&level->segments, position);
        if (end < begin || end > level->indices.values.count || end - begin > level->size) {
            return fail_sparse("ascending segments within its indices", error);
        }
        for (; begin < end; begin++) {
            if (index_at(&level->indices, begin) >= level->size) {
                return fail_sparse("indices within its shape", error);
            }
        }
    }
    *positions = begin;
    return TARSIA_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): at most MOST_LEVELS deep
static void expand(const struct expansion *expansion, size_t depth, size_t position,
                   size_t offset) {
    const size_t bytes = expansion->element_bytes;
    if (depth == expansion->level_count) {
        memcpy(expansion->dense + offset * bytes, expansion->values + position * bytes, bytes);
        return;
    }
    const struct level *level = &expansion->levels[depth];
    const size_t begin =
        level->is_sparse ? index_at(&level->segments, position) : position * level->size;
    const size_t end =
        level->is_sparse ? index_at(&level->segments, position + 1) : begin + level->size;
    for (size_t child = begin; child < end; child++) {
        const size_t index = level->is_sparse ? index_at(&level->indices, child) : child - begin;
        expand(expansion, depth + 1, child, offset + index * level->stride);
    }
}

static tarsia_status read_levels(struct expansion *expansion, struct flatbuffer_table sparsity,
                                 const tarsia_tensor *tensor, tarsia_error *error) {
    const struct flatbuffer_vector tables = flatbuffer_tables(sparsity, SPARSITY_LEVELS);
    if (tables.count > MOST_LEVELS) {
        return fail_sparse("at most two levels for each axis", error);
    }
    expansion->level_count = tables.count;
    for (size_t index = 0; index < tables.count; index++) {
        const struct flatbuffer_table table = flatbuffer_table_at(tables, index);
        expansion->levels[index] = (struct level){
            .is_sparse = flatbuffer_int8(table, LEVEL_FORMAT) != 0,
            .size = (size_t)max_int(flatbuffer_int32(table, LEVEL_DENSE_SIZE, 0), 0),
            .segments = read_indices(table, LEVEL_SEGMENTS),
            .indices = read_indices(table, LEVEL_INDICES),
        };
    }
    TRY(lay_out_levels(expansion, sparsity, &tensor->shape, error));
    size_t positions = 1;
    for (size_t index = 0; index < tables.count; index++) {
        TRY(check_level(&expansion->levels[index], &positions, error));
    }
    if (saturating_multiply(positions, expansion->element_bytes) != tensor->data_bytes) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected a sparse tensor with %zu values, found %zu bytes", positions,
                    tensor->data_bytes);
    }
    return TARSIA_OK;
}

tarsia_status tflite_densify(struct tflite_loader *loader, struct flatbuffer_table sparsity,
                             tarsia_tensor *tensor) {
    TRY(shape_check(&tensor->shape, loader->error));
    const size_t bytes = tarsia_tensor_bytes(tensor);
    const size_t limit =
        saturating_add(saturating_multiply(loader->file.size, MOST_EXPANSION), FREE_DENSE_BYTES);
    loader->densified_bytes = saturating_add(loader->densified_bytes, bytes);
    if (loader->densified_bytes > limit) {
        return FAIL(loader->error, TARSIA_UNSUPPORTED,
                    "expected the sparse tensors of a file of this size to expand to at most %zu "
                    "bytes, found %zu or more",
                    limit, loader->densified_bytes);
    }
    struct expansion expansion = {.element_bytes = tarsia_type_bytes(tensor->type),
                                  .values = tensor->data};
    TRY(read_levels(&expansion, sparsity, tensor, loader->error));
    expansion.dense = region_allocate(loader->kept, bytes, 1);
    if (expansion.dense == NULL) {
        return FAIL_OUT_OF_MEMORY(loader->error);
    }
    if (tensor->data != NULL) {
        expand(&expansion, 0, 0, 0);
    }
    tensor->data = expansion.dense;
    tensor->data_bytes = bytes;
    return TARSIA_OK;
}
