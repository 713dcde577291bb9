/* The few things that Cython cannot say. */
#pragma once

#if defined(__aarch64__) || defined(_M_ARM64)
#define IS_ARM 1
#else
#define IS_ARM 0
#endif

#if defined(__GNUC__)
/* A constant argument of an inline function then selects its branch at compile time. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#define prefetch(address) __builtin_prefetch(address)
#define count_ones(word) __builtin_popcountll(word)
#define lowest_one(word) __builtin_ctzll(word)
#elif IS_ARM
#include <intrin.h>
#define prefetch(address) __prefetch(address)
#define count_ones(word) _CountOneBits64(word)
#define lowest_one(word) _CountTrailingZeros64(word)
#else
#include <intrin.h>
#define prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#define count_ones(word) __popcnt64(word)
#define lowest_one(word) _tzcnt_u64(word)
#endif

#if defined(__FMA__) || defined(__AVX2__) || IS_ARM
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
#elif defined(__AVX2__) || IS_ARM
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
#define read_cpuid(leaf, subleaf, registers) \
    __cpuid_count(leaf, subleaf, (registers)[0], (registers)[1], (registers)[2], (registers)[3])
static inline unsigned int read_xcr0(void) {
    unsigned int low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#elif defined(_M_X64)
#define read_cpuid(leaf, subleaf, registers) __cpuidex((int *)(registers), leaf, subleaf)
#define read_xcr0() ((unsigned int)_xgetbv(0))
#else
#define read_cpuid(leaf, subleaf, registers) ((void)0)
#define read_xcr0() 0u
#endif

/* Vectors of 32-bit lanes. add_products adds to each lane the products of its four bytes in `a`
   with its four signed bytes in `b`. Those of `a` are unsigned, except on ARM. On x86 without VNNI,
   the sum of two products must fit 16 bits. */
#define TAKES_UNSIGNED (!IS_ARM)
#if defined(__AVX2__)
#include <immintrin.h>
#if defined(__AVX512BW__)
typedef __m512i Register;
#define WORD_LANES 16
#define WORD_VECTORS 4 /* for each of six rows, within the registers */
#define X86(name) _mm512_##name
#define load_words(address) as_words(_mm512_loadu_si512(address))
#else
typedef __m256i Register;
#define WORD_LANES 8
#define WORD_VECTORS 2
#define X86(name) _mm256_##name
#define load_words(address) as_words(_mm256_loadu_si256((const __m256i *)(address)))
#endif
#if defined(__GNUC__) /* which spills running sums of the intrinsics' own 64-bit lanes */
typedef int Words __attribute__((vector_size(4 * WORD_LANES)));
#define as_words(bits) ((Words)(bits))
#define as_bits(words) ((Register)(words))
#else
typedef Register Words;
#define as_words(bits) (bits)
#define as_bits(words) (words)
#endif
#define splat_word(word) as_words(X86(set1_epi32)(word))
#define store_as_floats(address, words) X86(storeu_ps)(address, X86(cvtepi32_ps)(as_bits(words)))
#if defined(__AVX512VNNI__)
#define add_bits(sums, a, b) _mm512_dpbusd_epi32(sums, a, b)
#elif defined(__AVXVNNI__)
#define add_bits(sums, a, b) _mm256_dpbusd_avx_epi32(sums, a, b)
#else
#define add_bits(sums, a, b) \
    X86(add_epi32)(sums, X86(madd_epi16)(X86(maddubs_epi16)(a, b), X86(set1_epi16)(1)))
#endif
#define add_products(sums, a, b) as_words(add_bits(as_bits(sums), as_bits(a), as_bits(b)))
#elif IS_ARM && defined(__ARM_FEATURE_DOTPROD)
#include <arm_neon.h>
typedef int32x4_t Words;
#define WORD_LANES 4
#define WORD_VECTORS 4
#define splat_word(word) vdupq_n_s32(word)
#define load_words(address) vld1q_s32((const int32_t *)(address))
#define store_as_floats(address, words) vst1q_f32(address, vcvtq_f32_s32(words))
#define add_products(sums, a, b) vdotq_s32(sums, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b))
#else /* One lane, which is right but slower than float32, so the filter does not use it. */
typedef int Words;
#define WORD_LANES 1
#define WORD_VECTORS 1
#define splat_word(word) (word)
#define load_words(address) (*(const int *)(address))
#define store_as_floats(address, words) (*(address) = (float)(words))
#define byte_product(a, b, k) \
    ((TAKES_UNSIGNED ? (unsigned char)((a) >> k) : (signed char)((a) >> k)) \
     * (signed char)((b) >> k))
#define add_products(sums, a, b) \
    ((sums) + byte_product(a, b, 0) + byte_product(a, b, 8) + byte_product(a, b, 16) \
     + byte_product(a, b, 24))
#endif
