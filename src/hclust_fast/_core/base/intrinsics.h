/* The few things that Cython cannot say. */
#pragma once

#if defined(__GNUC__)
/* A constant argument of an inline function then selects its branch at compile time. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#define prefetch(address) __builtin_prefetch(address)
#define count_ones(word) __builtin_popcountll(word)
#define lowest_one(word) __builtin_ctzll(word)
#else
#include <intrin.h>
#define prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#define count_ones(word) __popcnt64(word)
#define lowest_one(word) _tzcnt_u64(word)
#endif

#if defined(__FMA__) || defined(__AVX2__) || defined(__aarch64__)
#define multiply_add(a, b, c) fma(a, b, c)
#define multiply_add_float(a, b, c) fmaf(a, b, c)
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#define multiply_add_float(a, b, c) ((a) * (b) + (c))
#endif

/* Plain x86-64 cannot compare vectors of 64-bit integers. */
#if (defined(__x86_64__) || defined(_M_X64)) && !defined(__AVX2__)
#define COMPARES_VECTORS 0
#else
#define COMPARES_VECTORS 1
#endif

#if defined(__AVX512F__)
#define HAS_INTEGER_MIN 1
#else
#define HAS_INTEGER_MIN 0
#endif

/* Points per panel: four rows of sums over one panel fill most of the vector registers. */
#if defined(__AVX512F__)
#define PANEL_WIDTH 32
#else
#define PANEL_WIDTH 8
#endif

/* The same for six rows of float32 sums. */
#if defined(__AVX512F__)
#define FILTER_LANES 64
#elif defined(__AVX2__) || defined(__aarch64__)
#define FILTER_LANES 16
#else
#define FILTER_LANES 8
#endif

/* Doubles in four vectors. GCC keeps a longer array of running values in memory. */
#if defined(__AVX512F__)
#define FOUR_VECTORS 32
#elif defined(__AVX2__)
#define FOUR_VECTORS 16
#else
#define FOUR_VECTORS 8
#endif

/* The x86 instructions CPUID and XGETBV. Other processors leave `registers` alone and give 0. */
#if defined(__x86_64__) && defined(__GNUC__)
#include <cpuid.h>
#define read_cpuid(leaf, registers) \
    __cpuid_count(leaf, 0, (registers)[0], (registers)[1], (registers)[2], (registers)[3])
static inline unsigned int read_xcr0(void) {
    unsigned int low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#elif defined(_M_X64)
#define read_cpuid(leaf, registers) __cpuidex((int *)(registers), leaf, 0)
#define read_xcr0() ((unsigned int)_xgetbv(0))
#else
#define read_cpuid(leaf, registers) ((void)0)
#define read_xcr0() 0u
#endif
