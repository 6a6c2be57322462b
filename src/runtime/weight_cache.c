#include "runtime/weight_cache.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/block_allocator.h"

// Less than this is packed sooner than another thread wakes.
static const size_t least_shared_bytes = (size_t)256 * 1024;

// One cache line, and then the weights.
struct weight_entry {
    struct tree_node node;
    struct weight_key key;
    struct weight_entry *next;
    const void *data; // `packed`; or in the cache's file, and the entry has no bytes of its own
    // Until it is filled, this holds the address of the link to pack.
    alignas(BLOCK_ALIGNMENT) unsigned char packed[];
};

size_t weight_entry_overhead(void) {
    return sizeof(struct weight_entry);
}

void packed_sources(const tarsia_graph *graph, const struct link *link,
                    int32_t sources[MOST_PACKED_INPUTS]) {
    const tarsia_id_list inputs = graph->nodes[link->node].description.inputs;
    size_t count = 0;
    uint32_t remaining = link->kernel.packing.inputs;
    for (size_t index = 0; index < inputs.count && count < MOST_PACKED_INPUTS; index++) {
        if ((remaining & 1U) != 0 && inputs.ids[index] != TARSIA_NONE) {
            sources[count++] = inputs.ids[index];
        }
        remaining >>= 1;
    }
    while (count < MOST_PACKED_INPUTS) {
        sources[count++] = TARSIA_NONE;
    }
}

struct weight_key weight_key_of(const tarsia_graph *graph, const struct link *link) {
    const struct packing *packing = &link->kernel.packing;
    struct weight_key key = {.format = packing->format, .bytes = packing->bytes};
    int32_t sources[MOST_PACKED_INPUTS];
    packed_sources(graph, link, sources);
    for (size_t index = 0; index < MOST_PACKED_INPUTS && sources[index] != TARSIA_NONE; index++) {
        key.sources[index] = graph->tensors[sources[index]].description.data;
    }
    return key;
}

bool weights_are_private(const tarsia_graph *graph, const struct link *link) {
    int32_t sources[MOST_PACKED_INPUTS];
    packed_sources(graph, link, sources);
    bool is_private = false;
    for (size_t index = 0; index < MOST_PACKED_INPUTS && sources[index] != TARSIA_NONE; index++) {
        is_private |= graph->tensors[sources[index]].is_derived;
    }
    return is_private;
}

void weight_cache_create(struct weight_cache *cache, const tarsia_allocator *allocator) {
    *cache = (struct weight_cache){.allocator = *allocator};
    platform_lock_create(&cache->lock);
}

static bool is_stored(const struct weight_entry *entry) {
    return entry->data != entry->packed;
}

static size_t entry_bytes(const struct weight_key *key, bool is_in_file) {
    const size_t own_bytes = is_in_file ? 0 : max_size(key->bytes, sizeof(const void *));
    return saturating_add(sizeof(struct weight_entry), own_bytes);
}

static void release_entries(struct weight_cache *cache) {
    while (cache->entries != NULL) {
        struct weight_entry *entry = cache->entries;
        cache->entries = entry->next;
        allocator_release(&cache->allocator, entry, entry_bytes(&entry->key, is_stored(entry)));
    }
    cache->tree = NULL;
    cache->filled = NULL;
    platform_unmap_file(&cache->file);
}

void weight_cache_destroy(struct weight_cache *cache) {
    release_entries(cache);
    platform_lock_destroy(&cache->lock);
}

// A forked child goes on with the model, so it must not find the cache locked or half filled.
void weight_cache_lock(struct weight_cache *cache) {
    platform_hold_off_forks();
    platform_lock_acquire(&cache->lock);
}

void weight_cache_unlock(struct weight_cache *cache) {
    platform_lock_release(&cache->lock);
    platform_allow_forks();
}

void weight_cache_join(struct weight_cache *cache) {
    weight_cache_lock(cache);
    cache->user_count++;
    weight_cache_unlock(cache);
}

void weight_cache_leave(struct weight_cache *cache) {
    weight_cache_lock(cache);
    cache->user_count--;
    if (cache->user_count == 0 && allocator_is_block(&cache->allocator)) {
        release_entries(cache);
    }
    weight_cache_unlock(cache);
}

const void *weight_cache_reserve(struct weight_cache *cache, const struct weight_key *key,
                                 const struct link *link, const void *stored) {
    struct tree_node **place = tree_find(&cache->tree, key, WEIGHT_KEY_BYTES);
    if (*place != NULL) {
        return ((const struct weight_entry *)*place)->data;
    }
    struct weight_entry *entry =
        allocator_allocate(&cache->allocator, entry_bytes(key, stored != NULL));
    if (entry == NULL) {
        return NULL;
    }
    *entry = (struct weight_entry){.key = *key, .next = cache->entries, .data = stored};
    if (stored == NULL) {
        entry->data = memcpy(entry->packed, (const void *)&link, sizeof(const void *));
    }
    cache->entries = entry;
    *place = &entry->node;
    return entry->data;
}

struct filling {
    _Atomic(struct weight_entry *) next;
    const struct weight_entry *end;
    packed_function *report;
    const void *context;
};

// The list starts with the last layers, which tend to be the largest, so threads finish together.
static void fill_entries(void *context, size_t task, size_t thread) {
    (void)task;
    (void)thread;
    struct filling *filling = context;
    struct weight_entry *entry = atomic_load(&filling->next);
    while (entry != filling->end) {
        if (!atomic_compare_exchange_weak(&filling->next, &entry, entry->next)) {
            continue;
        }
        if (!is_stored(entry)) {
            const struct link *link = NULL;
            memcpy((void *)&link, entry->packed, sizeof(const void *));
            platform_prefault(entry->packed, entry->key.bytes, true);
            link->kernel.packing.pack(link->kernel.parameters, link->call, entry->packed);
            filling->report(filling->context, link);
        }
        entry = atomic_load(&filling->next);
    }
}

void weight_cache_fill(struct weight_cache *cache, struct thread_pool *threads,
                       packed_function *report, const void *context) {
    size_t bytes = 0;
    for (const struct weight_entry *entry = cache->entries; entry != cache->filled;
         entry = entry->next) {
        bytes += is_stored(entry) ? 0 : entry->key.bytes;
    }
    struct filling filling = {cache->entries, cache->filled, report, context};
    cache->filled = cache->entries;
    if (bytes != 0) {
        thread_pool_run_on_each(bytes >= least_shared_bytes ? threads : NULL, fill_entries,
                                &filling);
    }
}
