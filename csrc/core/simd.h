/* Real numbers and vectors of them, for the dtype and instruction set being compiled.
 * Meson defines REAL_BYTES, IS_COMPLEX, VECTOR_BYTES and TW_VARIANT. All intrinsics live here. */
#ifndef TW_SIMD_H
#define TW_SIMD_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* With a sanitizer's checks in each copy, forced inlining and unrolling take an age to compile. */
#ifdef TW_SANITIZED
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif
#define NOINLINE static __attribute__((noinline, unused))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PASTE_(a, b, c) a##b##c
#define PASTE(a, b, c) PASTE_(a, b, c)

/* A loop over 0..count-1 for a constant count, unrolled so that its arrays stay in registers. */
#ifdef TW_SANITIZED
#define UNROLLED(i, count) for (int i = 0; i < (count); i++)
#elif defined(__clang__)
#define UNROLLED(i, count) _Pragma("clang loop unroll(full)") for (int i = 0; i < (count); i++)
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define UNROLLED(i, count) _Pragma("GCC unroll 32") for (int i = 0; i < (count); i++)
#endif

/* A loop over the lanes in scalar code, kept rolled so that the compiler can vectorise it. */
#if defined(__clang__)
#define IN_LANES(l)                                                                                \
    _Pragma("clang loop vectorize_width(LANES) unroll(disable)") for (int l = 0; l < LANES; l++)
#else
#define IN_LANES(l) _Pragma("GCC unroll 1") for (int l = 0; l < LANES; l++)
#endif

/* The linker's name for something that one file of this variant shares with another. */
#define SHARED(name) PASTE(tw_##name, _, TW_VARIANT)
/* The one symbol that a registered file exports. */
#define TW_EXPORT(name, table) const void *const SHARED(name) = &(table)

#if REAL_BYTES == 4
typedef float real;
typedef int32_t real_bits;
#define REAL_EPSILON FLT_EPSILON
#define REAL_MAX FLT_MAX
#define REAL_MIN FLT_MIN
#define MATH(function) function##f
#define X86_TYPE _ps
#else
typedef double real;
typedef int64_t real_bits;
#define REAL_EPSILON DBL_EPSILON
#define REAL_MAX DBL_MAX
#define REAL_MIN DBL_MIN
#define MATH(function) function
#define X86_TYPE _pd
#endif

#define LANES (VECTOR_BYTES / REAL_BYTES)
typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits mask __attribute__((vector_size(VECTOR_BYTES))); /* what a comparison gives */
typedef real unaligned_vec
    __attribute__((vector_size(VECTOR_BYTES), aligned(REAL_BYTES), may_alias));

#if defined(__AVX512F__) && VECTOR_BYTES == 64
#include <immintrin.h>
#define X86(name) PASTE(_mm512_, name, X86_TYPE)
#elif defined(__AVX2__) && VECTOR_BYTES == 32
#include <immintrin.h>
#define X86(name) PASTE(_mm256_, name, X86_TYPE)
#elif defined(__SSE2__) && VECTOR_BYTES == 16
#include <emmintrin.h>
#define X86(name) PASTE(_mm_, name, X86_TYPE)
#endif

/* How many vectors fit in the register file. */
#if defined(__AVX512F__) || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

/* F(lane, argument) for each lane, separated by commas. */
#define LANES_2(F, k, at) F((at), k), F((at + 1), k)
#define LANES_4(F, k, at) LANES_2(F, k, at), LANES_2(F, k, at + 2)
#define LANES_8(F, k, at) LANES_4(F, k, at), LANES_4(F, k, at + 4)
#define LANES_16(F, k, at) LANES_8(F, k, at), LANES_8(F, k, at + 8)
#if LANES == 2
#define EACH_LANE(F, k) LANES_2(F, k, 0)
#define LANE_BITS 1
#elif LANES == 4
#define EACH_LANE(F, k) LANES_4(F, k, 0)
#define LANE_BITS 2
#elif LANES == 8
#define EACH_LANE(F, k) LANES_8(F, k, 0)
#define LANE_BITS 3
#else
#define EACH_LANE(F, k) LANES_16(F, k, 0)
#define LANE_BITS 4
#endif

/* Lane l of the result is element F(l, k) of a followed by b; F and k are constant. */
#if defined(__clang__)
#define SHUFFLE(a, b, F, k) __builtin_shufflevector(a, b, EACH_LANE(F, k))
#else
#define SHUFFLE(a, b, F, k) __builtin_shuffle(a, b, (mask){EACH_LANE(F, k)})
#endif

/* SHUFFLE for a power of two k that is known only once the caller is inlined. */
#define SHUFFLE_BY(a, b, F, k)                                                                     \
    ((k) == 1   ? SHUFFLE(a, b, F, 1)                                                              \
     : (k) == 2 ? SHUFFLE(a, b, F, 2 % LANES)                                                      \
     : (k) == 4 ? SHUFFLE(a, b, F, 4 % LANES)                                                      \
                : SHUFFLE(a, b, F, 8 % LANES))

#define OWN_LANE(l, k) (l)
#define CONSTANT_LANE(l, k) (k)
#define PARTNER_LANE(l, k) ((l) ^ (k))
#define EARLIER_LANE(l, k) (LANES + (l) - (k))
#define LATER_LANE(l, k) ((l) + (k))
#define LOW_PAIR(l, k) ((l) & (k) ? LANES + (l) - (k) : (l))
#define HIGH_PAIR(l, k) ((l) & (k) ? LANES + (l) : (l) + (k))
#define ALTERNATE_LANE(l, k) (2 * (l) + (k))
/* Even or odd lanes within each 16 bytes, and even or odd runs of 16 bytes: the cheapest shuffles.
 */
#define QUAD (16 / REAL_BYTES)
#define PAIRED_LANE(l, k)                                                                          \
    (2 * ((l) % QUAD) / QUAD * LANES + (l) / QUAD * QUAD + 2 * (l) % QUAD + (k))
#define PAIRED_QUAD(l, k) (((2 * ((l) / QUAD) + (k)) * QUAD + (l) % QUAD) % (2 * LANES))
#define ZIPPED_LANE(l, k) ((l) % 2 * LANES + (l) / 2 + (k) * LANES / 2)
#define MIRRORED_LANE(l, k) (LANES - 1 - (l))

/* `count` rounded up to whole vectors. */
INLINE ptrdiff_t padded(ptrdiff_t count) { return (count + LANES - 1) & -LANES; }

INLINE vec splat(real value) { return (vec){EACH_LANE(CONSTANT_LANE, value)}; }
INLINE mask lane_numbers(void) { return (mask){EACH_LANE(OWN_LANE, 0)}; }
INLINE mask first_lanes(ptrdiff_t count) { return lane_numbers() < (real_bits)count; }
INLINE vec load(const real *from) { return *(const unaligned_vec *)from; }
INLINE void store(real *to, vec value) { *(unaligned_vec *)to = value; }
INLINE vec keep(mask where, vec value) { return (vec)(where & (mask)value); }
INLINE vec choose(mask where, vec yes, vec no) {
    return (vec)((where & (mask)yes) | (~where & (mask)no));
}
INLINE vec vabs(vec a) { return keep(~(mask)splat((real)-0.0), a); }
INLINE vec reversed(vec a) { return SHUFFLE(a, a, MIRRORED_LANE, 0); }
INLINE vec even_lanes(vec a, vec b) { return SHUFFLE(a, b, ALTERNATE_LANE, 0); }
INLINE vec odd_lanes(vec a, vec b) { return SHUFFLE(a, b, ALTERNATE_LANE, 1); }
INLINE vec zip_low(vec a, vec b) { return SHUFFLE(a, b, ZIPPED_LANE, 0); }
INLINE vec zip_high(vec a, vec b) { return SHUFFLE(a, b, ZIPPED_LANE, 1); }
INLINE vec last_lane(vec a) { return SHUFFLE(a, a, CONSTANT_LANE, LANES - 1); }

/* `a` moved up by k lanes (a power of two below LANES); the top of `before` moves in below it. */
INLINE vec shifted_up(vec before, vec a, int k) { return SHUFFLE_BY(before, a, EARLIER_LANE, k); }

/* shifted_up for any k below 8 that is known once the caller is inlined. */
INLINE vec shifted_up_by(vec before, vec a, int k) {
#define SHIFT_CASE(k)                                                                              \
    case k:                                                                                        \
        return SHUFFLE(before, a, EARLIER_LANE, k % LANES);
    switch (k) {
        SHIFT_CASE(1)
        SHIFT_CASE(2) SHIFT_CASE(3) SHIFT_CASE(4) SHIFT_CASE(5) SHIFT_CASE(6) SHIFT_CASE(7)
    }
    return a;
}

/* `a` moved down by one lane; the first lane of `after` moves in above it. */
INLINE vec shifted_down(vec a, vec after) { return SHUFFLE(a, after, LATER_LANE, 1); }

/* vmax and vmin give b where either is NaN. */
#ifdef X86
INLINE vec vmax(vec a, vec b) { return X86(max)(a, b); }
INLINE vec vmin(vec a, vec b) { return X86(min)(a, b); }
INLINE vec vsqrt(vec a) { return X86(sqrt)(a); }
#else
INLINE vec vmax(vec a, vec b) { return choose((mask)(a > b), a, b); }
INLINE vec vmin(vec a, vec b) { return choose((mask)(a < b), a, b); }
INLINE vec vsqrt(vec a) {
    UNROLLED (l, LANES)
        a[l] = MATH(sqrt)(a[l]);
    return a;
}
#endif

/* The first `count` (0..LANES) lanes alone are read or written; those not read are zero. */
#if defined(X86) && VECTOR_BYTES == 64
INLINE vec load_first(const real *from, ptrdiff_t count) {
    return X86(maskz_loadu)((1u << count) - 1, from);
}
INLINE void store_first(real *to, vec value, ptrdiff_t count) {
    X86(mask_storeu)(to, (1u << count) - 1, value);
}
#else
INLINE vec load_first(const real *from, ptrdiff_t count) {
#if defined(X86) && VECTOR_BYTES == 32
    return X86(maskload)(from, (__m256i)first_lanes(count));
#else
#define LANE_OR_ZERO(l, k) ((l) < (k) ? from[l] : 0)
    return (vec){EACH_LANE(LANE_OR_ZERO, count)};
#endif
}
INLINE void store_first(real *to, vec value, ptrdiff_t count) {
    UNROLLED (l, LANES)
        if (l < count)
            to[l] = value[l];
}
#endif

/* An aligned store that neither fetches its cache line nor keeps it. Other threads are sure to see
 * it only after finish_streaming. */
#ifdef X86
INLINE void store_streaming(real *to, vec value) { X86(stream)(to, value); }
INLINE void finish_streaming(void) { _mm_sfence(); }
#else
INLINE void store_streaming(real *to, vec value) { store(to, value); }
INLINE void finish_streaming(void) {}
#endif

/* Keeps a vector that several multiplications share from being loaded anew by each. */
INLINE vec once(vec value) {
#if defined(X86)
    __asm__("" : "+v"(value));
#endif
    return value;
}

INLINE bool any_lane(mask where) {
#if defined(X86) && VECTOR_BYTES == 64
    return _mm512_test_epi32_mask((__m512i)where, (__m512i)where) != 0;
#elif defined(X86)
    return X86(movemask)((vec)where) != 0;
#else
    real_bits any = 0;
    UNROLLED (l, LANES)
        any |= where[l];
    return any != 0;
#endif
}

INLINE real sum_lanes(vec a) {
    UNROLLED (bit, LANE_BITS)
        a += SHUFFLE_BY(a, a, PARTNER_LANE, LANES / 2 >> bit);
    return a[0];
}

INLINE real max_lane(vec a) {
    UNROLLED (bit, LANE_BITS)
        a = vmax(a, SHUFFLE_BY(a, a, PARTNER_LANE, LANES / 2 >> bit));
    return a[0];
}

/* Lane l holds the sum of lanes 0..l. */
INLINE vec running_sum(vec a) {
    UNROLLED (bit, LANE_BITS)
        a += shifted_up(splat(0), a, 1 << bit);
    return a;
}

/* Lane l holds the sum of the lanes below l. Nothing is subtracted, so that a huge lane cannot
 * spoil those before it. */
INLINE vec sum_before(vec a) { return running_sum(shifted_up(splat(0), a, 1)); }

/* Lane l holds the sum over the lanes of v[l % count]; count is a power of two up to LANES.
 * Overwrites v. */
INLINE vec sum_each(vec *v, int count) {
    UNROLLED (bit, LANE_BITS)
        UNROLLED (i, MAX(count >> bit >> 1, 1)) {
            const vec a = v[2 * i], b = count >> bit > 1 ? v[2 * i + 1] : a;
            v[i] = 2 << bit <= QUAD ? SHUFFLE(a, b, PAIRED_LANE, 0) + SHUFFLE(a, b, PAIRED_LANE, 1)
                                    : SHUFFLE(a, b, PAIRED_QUAD, 0) + SHUFFLE(a, b, PAIRED_QUAD, 1);
        }
    return v[0];
}

INLINE void transpose(vec v[LANES]) {
    UNROLLED (bit, LANE_BITS) {
        const int k = 1 << bit;
        UNROLLED (i, LANES)
            if (!(i & k)) {
                const vec a = v[i], b = v[i | k];
                v[i] = SHUFFLE_BY(a, b, LOW_PAIR, k);
                v[i | k] = SHUFFLE_BY(a, b, HIGH_PAIR, k);
            }
    }
}

/* Denormals cost a hundred cycles each on many CPUs. Kernels that meet fading signals run between
 * flush_denormals and restore_float_mode. */
#if defined(__x86_64__)
#include <xmmintrin.h>
INLINE uint64_t float_mode(void) { return _mm_getcsr(); }
INLINE void restore_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#define FLUSHING_MODE 0x8040
#elif defined(__aarch64__)
INLINE uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
INLINE void restore_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#define FLUSHING_MODE (1 << 24)
#else
INLINE uint64_t float_mode(void) { return 0; }
INLINE void restore_float_mode(uint64_t mode) {}
#define FLUSHING_MODE 0
#endif

INLINE uint64_t flush_denormals(void) {
    const uint64_t mode = float_mode();
    restore_float_mode(mode | FLUSHING_MODE);
    return mode;
}

#endif
