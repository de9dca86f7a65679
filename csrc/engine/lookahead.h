/* For loops in which a sample's gain takes long to find, w = decay * w + gain * conj(v).
 *
 * The weights run two updates behind, and the missing ones enter the output as single terms:
 *     y[t] = w . u[t] + sum over lag of gain[t - lag] * (u[t] . conj(v[t - lag])).
 * So no pass over the weights waits for the latest gains. The products need no gain at all, and are
 * taken beforehand for a whole piece of samples. */
#ifndef TW_LOOKAHEAD_H
#define TW_LOOKAHEAD_H

#include "../core/arena.h"
#include "../core/vector.h"

enum { LAGS = 2 };

/* Regressors of n values, `pitch` apart. */
INLINE ptrdiff_t longest_piece(ptrdiff_t pitch) { return MAX(MIN(256, 1024 / pitch), 1); }

/* Sample t's are at t * pitch. */
typedef struct {
    real *energy; /* of v */
    planar overlap[LAGS];
    planar terms;
} piece_products;

INLINE piece_products take_products(arena *memory, ptrdiff_t n, ptrdiff_t pitch) {
    const ptrdiff_t span = longest_piece(pitch) * pitch + LANES;
    piece_products p;
    p.energy = take_reals(memory, span);
    UNROLLED (lag, LAGS)
        p.overlap[lag] = take_planar(memory, span);
    p.terms = take_planar(memory, span + n + 2 * LANES);
    return p;
}

/* to[i] is the sum of n terms from i on, for i below `span`. Sums of 1, 2, 4, ... terms make it up,
 * so nothing is subtracted, and a loud passage leaves no rounding error behind. */
NOINLINE void window_sums(real *to, real *terms, ptrdiff_t n, ptrdiff_t span) {
    for (ptrdiff_t width = 1, taken = 0; taken < n; width *= 2) {
        if (n & width) {
            for (ptrdiff_t i = 0; i < span; i += LANES)
                store(to + i, load(terms + taken + i) + (taken ? load(to + i) : splat(0)));
            taken += width;
        }
        for (ptrdiff_t i = 0; taken < n && i < span + n - 2 * width; i += LANES)
            store(terms + i, load(terms + i) + load(terms + i + width));
    }
}

/* The first `parts` planes of a[t] . conj(b[t]), for `count` regressors. */
INLINE void slide_products(planar to, const int parts, planar terms, planar a, planar b,
                           ptrdiff_t n, ptrdiff_t pitch, ptrdiff_t count) {
    const ptrdiff_t span = (count - 1) * pitch + 1;
    if (count <= 8 || pitch >= 8) {
        for (ptrdiff_t i = 0; i < span; i += pitch) {
            const scalar sum = dot_conjugate(advanced(a, i), advanced(b, i), n);
            UNROLLED (p, parts)
                plane(to, p)[i] = p ? sum.im : sum.re;
        }
        return;
    }
    for (ptrdiff_t i = 0; i < span + n - 1; i += LANES)
        cv_store(terms, i, cv_mul(cv_load(a, i), cv_conjugate(cv_load(b, i))));
    UNROLLED (p, parts)
        window_sums(plane(to, p), plane(terms, p), n, span);
}

/* A vector may be read past the last regressor. */
NOINLINE void find_products(const piece_products *p, planar u, planar v, ptrdiff_t n,
                            ptrdiff_t pitch, ptrdiff_t count) {
    slide_products(planes(p->energy, 0), 1, p->terms, v, v, n, pitch, count);
    for (int lag = 1; lag <= LAGS; lag++) {
        for (ptrdiff_t t = 0; t < MIN(lag, count); t++)
            put(p->overlap[lag - 1], t * pitch, ZERO);
        if (count > lag)
            slide_products(advanced(p->overlap[lag - 1], lag * pitch), PLANES, p->terms,
                           advanced(u, lag * pitch), v, n, pitch, count - lag);
    }
}

/* A piece under way. In each cvec all lanes are equal. */
typedef struct {
    planar w, u, v; /* w is padded with zeros; the piece's first regressors */
    ptrdiff_t n, pitch, count;
    piece_products products;
    real decay;
    cvec gain[LAGS];   /* not yet applied, the latest first */
    real fading[LAGS]; /* their decays, which are 1 before the piece */
    cvec output;       /* the coming sample's, under `w` */
} lookahead;

INLINE lookahead open_piece(planar w, planar u, planar v, ptrdiff_t n, ptrdiff_t pitch,
                            ptrdiff_t count, real decay, void *scratch) {
    const piece_products products = take_products(&(arena){scratch}, n, pitch);
    find_products(&(piece_products[]){products}[0], u, v, n, pitch, count);
    return (lookahead){w,
                       u,
                       v,
                       n,
                       pitch,
                       count,
                       products,
                       decay,
                       .fading = {1, 1},
                       .output = cv_splat(dot(w, u, n))};
}

INLINE real energy_at(const lookahead *a, ptrdiff_t t) { return a->products.energy[t * a->pitch]; }

INLINE cvec output_at(const lookahead *a, ptrdiff_t t, const bool leaky) {
    cvec y = a->output;
    UNROLLED (i, LAGS) {
        const int lag = LAGS - 1 - i;
        y = cv_mul_add(leaky ? cv_scaled(y, splat(a->fading[lag])) : y, a->gain[lag],
                       cv_splat(at(a->products.overlap[lag], t * a->pitch)));
    }
    return y;
}

INLINE cvec sweep_vector(const lookahead *a, ptrdiff_t i, cvec v, cvec u, const bool leaky) {
    cvec w = leaky ? cv_scaled(cv_load(a->w, i), splat(a->fading[LAGS - 1])) : cv_load(a->w, i);
    v = (cvec){once(v.re), IS_COMPLEX ? once(v.im) : v.im};
    u = (cvec){once(u.re), IS_COMPLEX ? once(u.im) : u.im};
    w = cv_mul_add(w, a->gain[LAGS - 1], cv_conjugate(v));
    cv_store(a->w, i, w);
    return cv_mul(w, u);
}

#define PAIR_LANE(l, k) (((l) & ~1) + (k))

/* Takes sample t's gain, applies the oldest that waits, and starts on the next output. */
INLINE void move_on(lookahead *a, ptrdiff_t t, cvec gain, const bool leaky) {
    const planar v = advanced(a->v, MAX(t - LAGS, 0) * a->pitch);
    const planar u = advanced(a->u, MIN(t + 1, a->count - 1) * a->pitch);
    const ptrdiff_t last = (a->n - 1) & -LANES, rest = a->n - last;
    cvec sum =
        sweep_vector(a, last, cv_load_first(v, last, rest), cv_load_first(u, last, rest), leaky);
    for (ptrdiff_t i = 0; i < last; i += LANES)
        sum = cv_add(sum, sweep_vector(a, i, cv_load(v, i), cv_load(u, i), leaky));
    if (IS_COMPLEX) {
        const vec both = sum_each((vec[]){sum.re, sum.im}, 2);
        a->output = (cvec){SHUFFLE(both, both, PAIR_LANE, 0), SHUFFLE(both, both, PAIR_LANE, 1)};
    } else
        a->output.re = sum_each(&sum.re, 1);
    a->gain[1] = a->gain[0], a->gain[0] = gain;
    a->fading[1] = a->fading[0], a->fading[0] = a->decay;
}

/* Applies the gains that wait, after `done` samples. */
INLINE void close_piece(const lookahead *a, ptrdiff_t done) {
    UNROLLED (i, LAGS)
        if (done >= LAGS - i)
            nudge(a->w, a->decay, cv_lane(a->gain[LAGS - 1 - i], 0),
                  advanced(a->v, (done - LAGS + i) * a->pitch), a->n);
}

#endif
