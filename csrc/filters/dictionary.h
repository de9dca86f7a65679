/* The stored inputs of a kernel filter, and the Gaussian kernel exp(-distance^2 / (2 width^2)).
 *
 * Kernel matrices are too ill-conditioned for float32, so `real` is double here whatever the dtype,
 * and only samples and weights have the type `sample`. Include this header before any other. */
#ifndef TW_DICTIONARY_H
#define TW_DICTIONARY_H

#if REAL_BYTES == 4
typedef float sample;
#define SAMPLE_MAX FLT_MAX
#else
typedef double sample;
#define SAMPLE_MAX DBL_MAX
#endif
#undef REAL_BYTES
#define REAL_BYTES 8

#include "../core/algorithm.h"
#include "../learning/dense.h"

typedef struct {
    ptrdiff_t dimensions, pitch;
    ptrdiff_t *size;
    double *centres; /* coordinate i of centre j at i * pitch + j */
    double *point;   /* scratch: the input at hand */
    double *kernel;  /* scratch: its kernel with each centre, then zeros */
    double inverse_width;
} dictionary;

INLINE dictionary take_dictionary(arena *state, arena *scratch, const tw_config *config,
                                  ptrdiff_t capacity, double width) {
    dictionary d = {.dimensions = config->taps * config->inputs, .pitch = padded(capacity)};
    d.size = take(state, sizeof(ptrdiff_t));
    d.centres = take_reals(state, d.dimensions * d.pitch);
    d.point = take_reals(scratch, d.dimensions);
    d.kernel = take_reals(scratch, d.pitch);
    d.inverse_width = 1 / width;
    return d;
}

/* Sample t as a point: input by input, the newest tap first. */
INLINE void read_point(const dictionary *d, const tw_config *config, const stretch *s,
                       ptrdiff_t t) {
    const sample *x = (const sample *)s->x.re;
    for (ptrdiff_t k = 0; k < config->inputs; k++)
        for (ptrdiff_t i = 0; i < config->taps; i++)
            d->point[k * config->taps + i] = x[(t - i) * s->pitch + k];
}

INLINE void keep_point(const dictionary *d, ptrdiff_t j) {
    for (ptrdiff_t i = 0; i < d->dimensions; i++)
        d->centres[i * d->pitch + j] = d->point[i];
}

/* exp(x) for x <= 0: 2^n times a Taylor series in x - n log 2. */
INLINE vec decaying_exp(vec x) {
    const double rounder = 0x1.8p52, log2_high = 0x1.62e42feep-1, log2_low = 0x1.a39ef35793c76p-33;
    const vec shifted = x * 0x1.71547652b82fep0 + rounder, n = shifted - rounder;
    const vec r = x - n * log2_high - n * log2_low;
    double factorial = 6227020800; /* 13! */
    vec series = splat(1 / factorial);
    UNROLLED (i, 13) {
        factorial /= 13 - i;
        series = series * r + 1 / factorial;
    }
    const vec power = (vec)((((mask)shifted + 1023) & 0x7ff) << 52);
    return keep((mask)(x > -700), series * power);
}

/* Leaves the kernel's exponents for `tile` vectors of centres in d->kernel. */
INLINE void measure_distances(const dictionary *d, ptrdiff_t j, int tile) {
    vec distance[4] = {0};
    for (ptrdiff_t i = 0; i < d->dimensions; i++)
        UNROLLED (v, tile) {
            const vec gap = load(d->centres + i * d->pitch + j + v * LANES) - d->point[i];
            distance[v] += gap * gap;
        }
    UNROLLED (v, tile)
        store(d->kernel + j + v * LANES,
              distance[v] * (-0.5 * d->inverse_width * d->inverse_width));
}

/* Fills d->kernel for d->point and the first `size` centres. */
static inline void evaluate_kernel(const dictionary *d, ptrdiff_t size) {
    double *kernel = d->kernel;
    ptrdiff_t j = 0;
    for (; j + 3 * LANES < size; j += 4 * LANES)
        measure_distances(d, j, 4);
    for (; j < size; j += LANES)
        measure_distances(d, j, 1);
    for (j = 0; j < size; j += LANES)
        store(kernel + j, keep(first_lanes(size - j), decaying_exp(load(kernel + j))));
}

/* Fields have room for the whole budget, since the channels of a bank share their shapes. */
static inline void exchange_dictionary(tw_archive *archive, const dictionary *d, ptrdiff_t budget) {
    exchange_count(archive, "size", d->size, budget);
    exchange_matrix(archive, "centres", planes(d->centres, 0), d->dimensions, budget, d->pitch);
}

static inline bool weights_fit(const dictionary *d, const double *coefficients) {
    mask beyond = {0};
    for (ptrdiff_t j = 0; j < *d->size; j += LANES)
        beyond |= ~(mask)(vabs(load(coefficients + j)) <= SAMPLE_MAX);
    return !any_lane(beyond);
}

/* The coefficients of the centres in use, then zeros. */
static inline void give_weights(const dictionary *d, const double *coefficients, ptrdiff_t budget,
                                real *weights) {
    for (ptrdiff_t j = 0; j < budget; j++)
        ((sample *)weights)[j] = j < *d->size ? (sample)coefficients[j] : 0;
}

static inline void take_weights(const dictionary *d, const real *weights, double *coefficients) {
    for (ptrdiff_t j = 0; j < d->pitch; j++)
        coefficients[j] = j < *d->size ? ((const sample *)weights)[j] : 0;
}

#endif
