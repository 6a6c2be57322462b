// A set that needs no memory but its members': a binary tree in which the bits of a key's hash
// choose the way down. So it is balanced without ever being rearranged.
#ifndef TARSIA_BASE_TREE_H
#define TARSIA_BASE_TREE_H

#include <stddef.h>

// The first member of a struct whose second is its key.
struct tree_node {
    struct tree_node *children[2];
};

// The link to the node whose key has these bytes, or the empty link at which to add one.
struct tree_node **tree_find(struct tree_node **root, const void *key, size_t key_bytes);

#endif
