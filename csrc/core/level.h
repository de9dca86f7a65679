/* The default `eps` of normalised filters: a small share of the loudest regressor energy so far, so
 * that it follows the signal's scale and hiss after speech moves the weights very little.
 *
 * Two things would go wrong with that alone. A recording may open with hiss, where the filter
 * learns huge weights: so when the level rises and the filter has explained nothing lately, the
 * weights go back to the `anchor`, the last ones that were any good. And a signal may really become
 * quieter: so a review, once a period, lowers the level if the quiet output still has to do with
 * the target.
 *
 * A filter learns at most level_room samples, noting their largest energy in `peak`, and stops
 * before one whose energy passes level_ceiling. It then calls level_account, and level_rise if it
 * stopped. */
#ifndef TW_LEVEL_H
#define TW_LEVEL_H

#include "archive.h"
#include "vector.h"

/* An energy below this is silence: dividing by it could overflow. */
#define SILENT_ENERGY ((real)(REAL_BYTES == 4 ? 1e-30 : 1e-280))

/* numerator / (eps + energy), or zero in silence. */
INLINE real normalised(real numerator, real eps, real energy) {
    return eps + energy > SILENT_ENERGY ? numerator / (eps + energy) : 0;
}

typedef struct {
    double level;
    double peak, dd, dy, yy;       /* over this period: largest energy; sums of d and y products */
    double earlier_dd, earlier_ee; /* over the period before */
    ptrdiff_t age;                 /* samples of this period */
    ptrdiff_t proven;              /* the filter has done some good at this level */
} level_guard;

INLINE real level_eps(const level_guard *g) { return (real)(2e-3 * g->level); }

/* About fourfold; an irrational ratio, so that rounding never decides a tie on integer data. */
INLINE real level_ceiling(const level_guard *g) {
    return (real)MAX(4.123105625617661 * g->level, SILENT_ENERGY);
}

INLINE ptrdiff_t level_period(ptrdiff_t weights) { return MAX(1024, (4 * weights + 63) / 64 * 64); }
INLINE ptrdiff_t level_room(const level_guard *g, ptrdiff_t weights) {
    return level_period(weights) - g->age;
}

INLINE double error_energy(const level_guard *g) { return g->dd - 2 * g->dy + g->yy; }

NOINLINE void level_rise(level_guard *g, double energy, planar w, planar anchor,
                         ptrdiff_t weights) {
    if (error_energy(g) + g->earlier_ee > 0.5 * (g->dd + g->earlier_dd))
        copy(w, anchor, weights);
    g->level = energy;
    g->proven = false;
}

INLINE bool correlated(double ab, double aa, double bb) {
    return fabs(ab) > 0.5 * sqrt(aa) * sqrt(bb);
}

NOINLINE void level_review(level_guard *g, planar w, planar anchor, ptrdiff_t weights) {
    const double ee = MAX(error_energy(g), 0);
    if (ee < 0.5 * g->dd)
        copy(anchor, w, weights);
    g->proven |= ee < 0.98 * g->dd;
    const bool held = g->peak < 1e-2 * g->level && g->peak > SILENT_ENERGY;
    if (held &&
        (!g->proven || correlated(g->dy, g->dd, g->yy) || correlated(g->dy - g->yy, ee, g->yy)))
        g->level = g->peak;
    *g = (level_guard){g->level, .earlier_dd = g->dd, .earlier_ee = ee, .proven = g->proven};
}

INLINE void add_level_terms(vec sums[3], cvec d, cvec y) {
    sums[0] += cv_abs2(d);
    sums[1] += cv_mul(d, cv_conjugate(y)).re;
    sums[2] += cv_abs2(y);
}

INLINE void level_account(level_guard *g, planar d, planar y, ptrdiff_t count, planar w,
                          planar anchor, ptrdiff_t weights) {
    if (count == 1) {
        g->dd += abs2(at(d, 0));
        g->dy += mul(at(d, 0), conjugate(at(y, 0))).re;
        g->yy += abs2(at(y, 0));
    } else {
        vec sums[3] = {0};
        const ptrdiff_t whole = count & -LANES;
        for (ptrdiff_t i = 0; i < whole; i += LANES)
            add_level_terms(sums, cv_load(d, i), cv_load(y, i));
        add_level_terms(sums, cv_load_first(d, whole, count - whole),
                        cv_load_first(y, whole, count - whole));
        g->dd += sum_lanes(sums[0]), g->dy += sum_lanes(sums[1]), g->yy += sum_lanes(sums[2]);
    }
    g->age += count;
    if (!level_room(g, weights))
        level_review(g, w, anchor, weights);
}

INLINE bool level_finite(const level_guard *g) {
    return isfinite(g->level + g->peak + g->dd + g->yy + g->earlier_dd + g->earlier_ee);
}

static inline void exchange_level(tw_archive *archive, level_guard *g, ptrdiff_t weights) {
    double sums[] = {g->peak, g->dd, g->dy, g->yy, g->earlier_dd, g->earlier_ee};
    exchange_doubles(archive, "level", &g->level, 1);
    require(archive, "level", g->level >= 0 && g->level <= REAL_MAX);
    exchange_doubles(archive, "level_sums", sums, 6);
    *g = (level_guard){g->level, sums[0], sums[1], sums[2],  sums[3],
                       sums[4],  sums[5], g->age,  g->proven};
    exchange_count(archive, "level_age", &g->age, level_period(weights) - 1);
    exchange_count(archive, "level_proven", &g->proven, 1);
}

#endif
