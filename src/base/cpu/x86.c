// cpu.h for x86-64.
#include "base/cpu.h"

#include <cpuid.h>
#include <xmmintrin.h>

#if defined(__linux__) && defined(__x86_64__)
#include <sys/syscall.h>
#include <unistd.h>
#endif

// Bits of XCR0: the registers that the operating system saves.
static const uint32_t saves_avx = 0x06;
static const uint32_t saves_avx512 = 0xE6;
static const uint32_t saves_tiles = 0x60000;

// CPUID leaf 7, sub-leaf 1, EAX. Older <cpuid.h> lack its name.
static const uint32_t avx_vnni_bit = 1U << 4;
// Sub-leaf 0, EDX: tiles, and their int8 products.
static const uint32_t amx_bits = 3U << 24;

// MXCSR's flush-to-zero and denormals-are-zero bits.
static const unsigned flush_bits = 0x8040;

struct cpuid_leaf {
    unsigned eax;
    unsigned ebx;
    unsigned ecx;
    unsigned edx;
};

// All zeros if the CPU has no such leaf.
static struct cpuid_leaf read_leaf(unsigned leaf, unsigned sub_leaf) {
    struct cpuid_leaf result = {0};
    __get_cpuid_count(leaf, sub_leaf, &result.eax, &result.ebx, &result.ecx, &result.edx);
    return result;
}

static uint32_t read_saved_registers(void) {
    uint32_t low = 0;
    uint32_t high = 0;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static bool has_all(uint32_t bits, uint32_t wanted) {
    return (bits & wanted) == wanted;
}

// Tiles add 8 KiB to a signal's frame, so Linux has each process ask for them. It refuses if some
// thread's signal stack is too small.
static bool request_tiles(void) {
#if defined(__linux__) && defined(__x86_64__)
    const int request_permission = 0x1023;
    const int tile_data = 18;
    return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
    return false;
#endif
}

isa_set cpu_architecture_isas(void) {
    return isa_cap(ISA_AMX);
}

isa_set cpu_detect_isas(void) {
    isa_set isas = ISA_BIT(ISA_GENERIC);
    if (!has_all(read_leaf(1, 0).ecx, bit_OSXSAVE | bit_AVX | bit_FMA)) {
        return isas;
    }
    const uint32_t saved = read_saved_registers();
    const struct cpuid_leaf extended = read_leaf(7, 0);
    if (!has_all(saved, saves_avx) || !has_all(extended.ebx, bit_AVX2)) {
        return isas;
    }
    isas |= ISA_BIT(ISA_AVX2);
    if (extended.eax >= 1 && has_all(read_leaf(7, 1).eax, avx_vnni_bit)) {
        isas |= ISA_BIT(ISA_AVXVNNI);
    }
    const uint32_t avx512_bits = bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | (uint32_t)bit_AVX512VL;
    if (!has_all(saved, saves_avx512) || !has_all(extended.ebx, avx512_bits)) {
        return isas;
    }
    isas |= ISA_BIT(ISA_AVX512);
    if (!has_all(extended.ecx, bit_AVX512VNNI)) {
        return isas;
    }
    isas |= ISA_BIT(ISA_AVX512VNNI);
    if (has_all(saved, saves_tiles) && has_all(extended.edx, amx_bits) && request_tiles()) {
        isas |= ISA_BIT(ISA_AMX);
    }
    return isas;
}

void cpu_pause(void) {
    _mm_pause();
}

uint64_t cpu_flush_subnormals(void) {
    const unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | flush_bits);
    return mode;
}

void cpu_restore_float_mode(uint64_t mode) {
    _mm_setcsr((unsigned)mode);
}
