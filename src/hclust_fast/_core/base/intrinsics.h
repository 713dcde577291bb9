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

/* Vectors of 32-bit lanes. Six rows of ROW_VECTORS of them fit the registers.

   Floats holds float32 and Ints int32. add_short_products adds to each lane the products of its two
   int16 in `a` with those in `b`. Only x86 does that more quickly than it multiplies floats.

   add_byte_products adds to each lane of Words the products of its four bytes in `a` with its four
   signed bytes in `b`. Those of `a` are unsigned, except on ARM. `widened` turns such sums into
   Ints. With HAS_SHORT_SUMS, each half of a lane keeps its own sum modulo 2^16, of two products at
   a time that must together fit 16 bits. */
#define TAKES_UNSIGNED (!IS_ARM)
#if defined(__AVX2__)
#include <immintrin.h>
#define MULTIPLIES_BYTES 1
#define MULTIPLIES_SHORTS 1
#if defined(__AVX512BW__)
typedef __m512i Register;
typedef __m512 Floats;
#define VECTOR_LANES 16
#define ROW_VECTORS 4
#define X86(name) _mm512_##name
#define load_bits(address) _mm512_loadu_si512(address)
#define store_ints(address, ints) _mm512_storeu_si512(address, AS(Register, ints))
#else
typedef __m256i Register;
typedef __m256 Floats;
#define VECTOR_LANES 8
#define ROW_VECTORS 2
#define X86(name) _mm256_##name
#define load_bits(address) _mm256_loadu_si256((const __m256i *)(address))
#define store_ints(address, ints) _mm256_storeu_si256((__m256i *)(address), AS(Register, ints))
#endif
#if defined(__AVX512VNNI__)
#define add_bytes(sums, a, b) _mm512_dpbusd_epi32(sums, a, b)
#define add_shorts(sums, a, b) _mm512_dpwssd_epi32(sums, a, b)
#elif defined(__AVXVNNI__)
#define add_bytes(sums, a, b) _mm256_dpbusd_avx_epi32(sums, a, b)
#define add_shorts(sums, a, b) _mm256_dpwssd_avx_epi32(sums, a, b)
#else
#define HAS_SHORT_SUMS 1
#define add_bytes(sums, a, b) X86(add_epi16)(sums, X86(maddubs_epi16)(a, b))
#define add_shorts(sums, a, b) X86(add_epi32)(sums, X86(madd_epi16)(a, b))
#define widened(sums) AS(Ints, X86(madd_epi16)(AS(Register, sums), X86(set1_epi16)(1)))
#endif
#if defined(__GNUC__) /* which spills running sums unless their lanes are those of the addition */
#define AS(Type, vector) ((Type)(vector))
typedef int Ints __attribute__((vector_size(4 * VECTOR_LANES)));
#if defined(HAS_SHORT_SUMS)
typedef short Words __attribute__((vector_size(4 * VECTOR_LANES)));
#else
typedef Ints Words;
#endif
#else
#define AS(Type, vector) (vector)
typedef Register Ints, Words;
#endif
#define load_floats(address) X86(loadu_ps)(address)
#define splat_float(value) X86(set1_ps)(value)
#define store_floats(address, floats) X86(storeu_ps)(address, floats)
#define add_float_products(sums, a, b) X86(fmadd_ps)(a, b, sums)
#define load_ints(address) AS(Ints, load_bits(address))
#define splat_int(value) AS(Ints, X86(set1_epi32)(value))
#define add_ints(a, b) AS(Ints, X86(add_epi32)(AS(Register, a), AS(Register, b)))
#define as_floats(ints) X86(cvtepi32_ps)(AS(Register, ints))
#define add_short_products(sums, a, b) \
    AS(Ints, add_shorts(AS(Register, sums), AS(Register, a), AS(Register, b)))
#define as_words(ints) AS(Words, ints)
#define as_ints(words) AS(Ints, words)
#define add_byte_products(sums, a, b) \
    AS(Words, add_bytes(AS(Register, sums), AS(Register, a), AS(Register, b)))
#elif IS_ARM
#include <arm_neon.h>
typedef float32x4_t Floats;
typedef int32x4_t Ints, Words;
#define VECTOR_LANES 4
#define ROW_VECTORS 4
#define load_floats(address) vld1q_f32(address)
#define splat_float(value) vdupq_n_f32(value)
#define store_floats(address, floats) vst1q_f32(address, floats)
#define add_float_products(sums, a, b) vfmaq_f32(sums, a, b)
#define load_ints(address) vld1q_s32((const int32_t *)(address))
#define splat_int(value) vdupq_n_s32(value)
#define store_ints(address, ints) vst1q_s32((int32_t *)(address), ints)
#define add_ints(a, b) vaddq_s32(a, b)
#define as_floats(ints) vcvtq_f32_s32(ints)
#if defined(__ARM_FEATURE_DOTPROD)
#define MULTIPLIES_BYTES 1
#define add_byte_products(sums, a, b) \
    vdotq_s32(sums, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b))
#endif
#elif defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
typedef __m128 Floats;
#define VECTOR_LANES 4
#define ROW_VECTORS 2
#define load_floats(address) _mm_loadu_ps(address)
#define splat_float(value) _mm_set1_ps(value)
#define store_floats(address, floats) _mm_storeu_ps(address, floats)
#define add_float_products(sums, a, b) _mm_add_ps(sums, _mm_mul_ps(a, b))
#else
typedef float Floats;
#define VECTOR_LANES 1
#define ROW_VECTORS 4
#define load_floats(address) (*(address))
#define splat_float(value) (value)
#define store_floats(address, floats) (*(address) = (floats))
#define add_float_products(sums, a, b) ((sums) + (a) * (b))
#endif

/* Where x86 has vectors but cannot count their bits, it looks up four bits at a time.
   add_common_ones adds to each byte of `counts` the ones that the byte has in both `word` and its
   64-bit lane of `words`. add_byte_sums adds each eight bytes to their 64-bit lane of `sums`. */
#if defined(__AVX2__) && !defined(__AVX512VPOPCNTDQ__)
#define LOOKS_UP_ONES 1
#if defined(__AVX512BW__)
#define both(a, b) _mm512_and_si512(a, b)
#define splat_word(word) _mm512_set1_epi64(word)
#define in_each_quarter(bytes) _mm512_broadcast_i32x4(bytes)
#else
#define both(a, b) _mm256_and_si256(a, b)
#define splat_word(word) _mm256_set1_epi64x(word)
#define in_each_quarter(bytes) _mm256_broadcastsi128_si256(bytes)
#endif
static inline Ints add_common_ones(Ints counts, long long word, Ints words) {
    Register ones = in_each_quarter(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    Register bits = both(splat_word(word), AS(Register, words)), low = X86(set1_epi8)(15);
    return add_ints(counts, X86(add_epi8)(
        X86(shuffle_epi8)(ones, both(bits, low)),
        X86(shuffle_epi8)(ones, both(X86(srli_epi16)(bits, 4), low))));
}
#define add_byte_sums(sums, counts) \
    AS(Ints, X86(add_epi64)(AS(Register, sums), X86(sad_epu8)(AS(Register, counts), splat_word(0))))
#else
#define LOOKS_UP_ONES 0
#define add_common_ones(counts, word, words) ((void)(word), (void)(words), counts)
#define add_byte_sums(sums, counts) ((void)(counts), sums)
#endif

/* A level never calls the kernels of products that it lacks, but they have to compile. */
#ifndef load_ints
typedef int Ints, Words;
#define load_ints(address) (*(const int *)(address))
#define splat_int(value) (value)
#define store_ints(address, ints) (*(int *)(address) = (ints))
#define add_ints(a, b) ((a) + (b))
#define as_floats(ints) splat_float((float)(ints))
#endif
#ifndef MULTIPLIES_BYTES
#define MULTIPLIES_BYTES 0
#define add_byte_products(sums, a, b) ((void)(a), (void)(b), sums)
#endif
#ifndef MULTIPLIES_SHORTS
#define MULTIPLIES_SHORTS 0
#define add_short_products(sums, a, b) ((void)(a), (void)(b), sums)
#define as_words(ints) (ints)
#define as_ints(words) (words)
#endif
#ifndef HAS_SHORT_SUMS
#define HAS_SHORT_SUMS 0
#define widened(sums) (sums)
#endif
