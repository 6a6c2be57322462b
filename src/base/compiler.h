// The few compiler extensions in use. Each is optional, and a hint is empty where it is missing.
#ifndef TARSIA_BASE_COMPILER_H
#define TARSIA_BASE_COMPILER_H

#if defined(__GNUC__)
#define PRINTF_LIKE(format_index, first_argument)                                                  \
    __attribute__((format(printf, format_index, first_argument)))
#define NEVER_INLINE __attribute__((noinline))
#define RARELY_CALLED __attribute__((cold)) // so the way to a call is compiled for size
#define LIKELY(condition) __builtin_expect((condition), 1)
#define PREFETCH(address) __builtin_prefetch(address)
#define PREFETCH_FAR(address) __builtin_prefetch(address, 0, 2) // into the second-level cache
#else
#define PRINTF_LIKE(format_index, first_argument)
#define NEVER_INLINE
#define RARELY_CALLED
#define LIKELY(condition) (condition)
#define PREFETCH(address) ((void)(address))
#define PREFETCH_FAR(address) ((void)(address))
#endif

// UNROLL goes before a loop with a small constant count, so that the arrays it indexes become
// registers.
#if !defined(__GNUC__) || defined(TARSIA_NO_FORCED_EXPANSION)
#define ALWAYS_INLINE inline
#define UNROLL
#elif defined(__clang__)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#endif

// Whether there are vector types and __builtin_shufflevector. Code that uses them has a plain twin.
#if defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 12)
#define HAS_VECTOR_TYPES 1
#else
#define HAS_VECTOR_TYPES 0
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
