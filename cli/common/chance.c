#include "common/chance.h"

#include <string.h>

// The step and the scrambling are those of SplitMix64.
uint64_t mix(uint64_t seed, uint64_t value) {
    uint64_t bits = seed + (value + 1) * UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

uint64_t mix_bytes(uint64_t seed, const void *bytes, size_t count) {
    for (size_t start = 0; start < count; start += sizeof(uint64_t)) {
        uint64_t word = 0;
        const size_t rest = count - start;
        memcpy(&word, (const unsigned char *)bytes + start,
               rest < sizeof(word) ? rest : sizeof(word));
        seed = mix(seed, word);
    }
    return mix(seed, count);
}

size_t draw(uint64_t seed, uint64_t draw_number, size_t limit) {
    return (size_t)(mix(seed, draw_number) % limit);
}

void shuffle(size_t *numbers, size_t count, uint64_t seed) {
    for (size_t rest = count; rest > 1; rest--) {
        const size_t place = draw(seed, rest, rest);
        const size_t chosen = numbers[place];
        numbers[place] = numbers[rest - 1];
        numbers[rest - 1] = chosen;
    }
}
