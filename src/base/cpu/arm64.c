// cpu.h for AArch64.
#include "base/cpu.h"

#if defined(__linux__)
#include <sys/auxv.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif

// FPCR's flush-to-zero bit.
static const uint64_t flush_bit = (uint64_t)1 << 24;

#if defined(__linux__)

// The bits are spelled out, since older headers lack their names.

static bool has_dotprod(void) {
    return (getauxval(AT_HWCAP) & (1UL << 20)) != 0;
}

static bool has_i8mm(void) {
    return (getauxval(AT_HWCAP2) & (1UL << 13)) != 0;
}

#elif defined(__APPLE__)

static bool has_feature(const char *name) {
    int value = 0;
    size_t size = sizeof(value);
    return sysctlbyname(name, &value, &size, NULL, 0) == 0 && value != 0;
}

static bool has_dotprod(void) {
    return has_feature("hw.optional.arm.FEAT_DotProd");
}

static bool has_i8mm(void) {
    return has_feature("hw.optional.arm.FEAT_I8MM");
}

#else

static bool has_dotprod(void) {
    return false;
}

static bool has_i8mm(void) {
    return false;
}

#endif

isa_set cpu_architecture_isas(void) {
    return isa_cap(ISA_I8MM);
}

isa_set cpu_detect_isas(void) {
    if (!has_dotprod()) {
        return isa_cap(ISA_NEON);
    }
    return isa_cap(has_i8mm() ? ISA_I8MM : ISA_DOTPROD);
}

void cpu_pause(void) {
    __asm__ volatile("yield");
}

uint64_t cpu_flush_subnormals(void) {
    uint64_t mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    cpu_restore_float_mode(mode | flush_bit);
    return mode;
}

void cpu_restore_float_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}
