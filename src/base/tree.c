#include "base/tree.h"

#include <string.h>

#include "base/hash.h"

struct tree_node **tree_find(struct tree_node **root, const void *key, size_t key_bytes) {
    uint64_t hash = hash_bytes(HASH_START, key, key_bytes);
    struct tree_node **link = root;
    for (; *link != NULL && memcmp(*link + 1, key, key_bytes) != 0; hash <<= 1) {
        link = &(*link)->children[hash >> 63];
    }
    return link;
}
