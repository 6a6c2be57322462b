// Packed weights, by source tensors and packing format. Entries last as long as the cache; in a
// caller's block, until its last user leaves, so that the next session finds the room that the
// first did.
#ifndef TARSIA_RUNTIME_WEIGHT_CACHE_H
#define TARSIA_RUNTIME_WEIGHT_CACHE_H

#include "base/platform.h"
#include "base/thread_pool.h"
#include "base/tree.h"
#include "schedule/schedule.h"

// A filter and its bias.
enum {
    MOST_PACKED_INPUTS = 2
};

struct weight_key {
    const void *sources[MOST_PACKED_INPUTS];
    uint64_t format;
    size_t bytes;
};

// Without the padding.
#define WEIGHT_KEY_BYTES (offsetof(struct weight_key, bytes) + sizeof(size_t))

struct weight_entry;

struct weight_cache {
    tarsia_allocator allocator;
    struct platform_lock lock;
    struct tree_node *tree;
    struct weight_entry *entries; // the same, newest first
    struct weight_entry *filled;  // those before this one are only reserved
    struct mapped_file file;      // in which some entries have their bytes
    size_t user_count;
};

// What the cache allocates for an entry, beyond the packed bytes.
size_t weight_entry_overhead(void);

// The tensors that a link packs, filled up with TARSIA_NONE.
void packed_sources(const tarsia_graph *graph, const struct link *link,
                    int32_t sources[MOST_PACKED_INPUTS]);

struct weight_key weight_key_of(const tarsia_graph *graph, const struct link *link);

// Whether a source was computed for one program and goes with it, so that the model's cache must
// not keep its address.
bool weights_are_private(const tarsia_graph *graph, const struct link *link);

void weight_cache_create(struct weight_cache *cache, const tarsia_allocator *allocator);
void weight_cache_destroy(struct weight_cache *cache);

// A session joins a shared cache before it asks for weights. Both are safe from many threads.
void weight_cache_join(struct weight_cache *cache);
void weight_cache_leave(struct weight_cache *cache);

// A shared cache is locked from reserving until after filling, so that a second session waits for
// the copy rather than make another.
void weight_cache_lock(struct weight_cache *cache);
void weight_cache_unlock(struct weight_cache *cache);

// Gives the address of the link's packed weights, or NULL when out of memory. If the cache lacks
// them they are those at `stored`, or without that are still to be filled in.
const void *weight_cache_reserve(struct weight_cache *cache, const struct weight_key *key,
                                 const struct link *link, const void *stored);

typedef void packed_function(const void *context, const struct link *link);

// Packs all that is reserved, and reports each link. `threads` may be NULL.
void weight_cache_fill(struct weight_cache *cache, struct thread_pool *threads,
                       packed_function *report, const void *context);

#endif
