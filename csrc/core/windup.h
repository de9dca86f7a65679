/* The wind-up guard. With forgetting, the energy of a direction that goes unexcited decays to
 * nothing, and the next sample that excites it throws the weights far off. So a pivot's decay stops
 * at a small share of its own peak, which does not depend on any column's scale.
 *
 * A signal may also really become quieter. Then what reaches a held pivot stays correlated with the
 * error, block after block, and the hold is released.
 *
 * All is decided at reviews, a period apart, counted in samples learned: so how the input is cut
 * into calls or tiles changes nothing. */
#ifndef TW_WINDUP_H
#define TW_WINDUP_H

#include "archive.h"
#include "arena.h"

#define FLOOR_SHARE 1e-4
enum { WINDUP_BLOCK = 64 };

/* One value per pivot in each array. */
typedef struct {
    double *fresh;    /* energy brought since the last review; the filter keeps it up */
    double *reviewed; /* energy after the last review */
    double *steady;   /* energy with outliers clipped */
    double *peak;     /* of `steady` */
    double *held;     /* 1 or 0 */
    double *block[2]; /* this block's sum of error * conj(entry), if held; the filter keeps it up */
    double *drift[2]; /* leaky sum of the blocks' signs */
    double floor_share;
} windup_guard;

/* The first few depend on the input alone. */
enum { WINDUP_INPUT_ARRAYS = 5, WINDUP_ARRAYS = WINDUP_INPUT_ARRAYS + 2 * PLANES };

INLINE windup_guard take_windup_guard(arena *from, ptrdiff_t n) {
    double *a = take(from, WINDUP_ARRAYS * n * sizeof(double));
    if (!from->base)
        return (windup_guard){0};
    double *block = a + 5 * n, *drift = block + PLANES * n;
    return (windup_guard){a,
                          a + n,
                          a + 2 * n,
                          a + 3 * n,
                          a + 4 * n,
                          {block, block + IS_COMPLEX * n},
                          {drift, drift + IS_COMPLEX * n},
                          FLOOR_SHARE};
}

/* The samples between reviews: a power of two, over which an energy decays thirtyfold at most. */
typedef struct {
    ptrdiff_t length;
    double decay, block_decay; /* over a period, and over a block */
} windup_period;

INLINE windup_period windup_period_for(double forgetting) {
    windup_period period = {1, forgetting};
    while (period.length < WINDUP_BLOCK && period.decay * period.decay >= 0.03)
        period = (windup_period){2 * period.length, period.decay * period.decay};
    period.block_decay = period.decay;
    for (ptrdiff_t length = period.length; length < WINDUP_BLOCK; length *= 2)
        period.block_decay *= period.block_decay;
    return period;
}

INLINE void windup_note(const windup_guard *g, ptrdiff_t i, scalar correlation) {
    g->block[0][i] += correlation.re;
    if (IS_COMPLEX)
        g->block[1][i] += correlation.im;
}

/* The share of its peak that the best excited pivot has kept, down to a millionth; zero in silence.
 */
static inline double windup_level(const windup_guard *g, ptrdiff_t n) {
    double level = 1e-6, fresh = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        level = MAX(level, g->peak[i] > 0 ? g->steady[i] / g->peak[i] : 0);
        fresh += g->fresh[i];
    }
    return fresh > 0 ? level : 0;
}

/* Stops the decay of `energy` at its floors; `prior` stands for the peak of a pivot that has none
 * yet. Returns whether any is held.
 *
 * A lower floor than the usual is for keeping to the textbook's numbers wherever they are sound. It
 * only bounds the pivots' spread, so it falls and rises with the input as a whole. */
static inline bool windup_hold(const windup_guard *g, double *restrict energy, ptrdiff_t n,
                               double decay, double prior) {
    double *restrict fresh = g->fresh, *restrict reviewed = g->reviewed;
    double *restrict steady = g->steady, *restrict peak = g->peak, *restrict held = g->held;
    const double level = g->floor_share < FLOOR_SHARE ? windup_level(g, n) : 0;
    const bool follows = level > 0;
    const double share = g->floor_share * (follows ? level : 1);
    int64_t any = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        const double known = peak[i], floor = share * (known > 0 ? known : prior);
        const double lowest = follows && known > 0 ? floor : MIN(floor, reviewed[i]);
        const double clipped = MIN(fresh[i], 16 * known);
        any |= energy[i] < lowest;
        held[i] = energy[i] < lowest ? 1.0 : 0.0;
        reviewed[i] = energy[i] = MAX(energy[i], lowest);
        steady[i] = decay * steady[i] + (known > 0 ? clipped : fresh[i]);
        peak[i] = MAX(known, steady[i]);
        fresh[i] = 0;
    }
    return any;
}

/* Ends a block. Returns whether some held pivot's blocks have kept one sign for so long that chance
 * is ruled out: under noise the drift has a deviation of 5.7, and the limit takes 58 blocks. */
static inline bool windup_has_drifted(const windup_guard *g, ptrdiff_t n) {
    bool drifted = false;
    for (ptrdiff_t i = 0; i < n; i++)
        for (int p = 0; p < PLANES; p++) {
            const double sign = (g->block[p][i] > 0) - (g->block[p][i] < 0);
            g->drift[p][i] = g->held[i] * (g->drift[p][i] * (63.0 / 64) + sign);
            g->block[p][i] = 0;
            drifted |= fabs(g->drift[p][i]) > 38;
        }
    return drifted;
}

/* Ends a period, `phase` samples into a block. Returns whether to release the held pivots. */
static inline bool windup_review(const windup_guard *g, double *energy, ptrdiff_t n,
                                 windup_period period, double prior, ptrdiff_t phase,
                                 ptrdiff_t *holding) {
    const bool held = windup_hold(g, energy, n, period.decay, prior);
    *holding |= held;
    if (phase || !*holding)
        return false;
    *holding = held;
    return windup_has_drifted(g, n);
}

/* Lets a held pivot down to its present level, if that is more than `noise`. */
static inline void windup_release(const windup_guard *g, double *energy, ptrdiff_t i,
                                  double noise) {
    if (g->held[i] && g->steady[i] > noise)
        energy[i] = g->reviewed[i] = g->peak[i] = g->steady[i];
    g->drift[0][i] = g->drift[1][i] = 0;
}

static inline void exchange_windup(tw_archive *archive, const windup_guard *g, ptrdiff_t n) {
    /* A peak or a sum that has overflowed acts like the largest number, which a file can hold. */
    for (ptrdiff_t i = 0; i < WINDUP_ARRAYS * n; i++)
        g->fresh[i] = isnan(g->fresh[i]) ? 0 : MAX(MIN(g->fresh[i], DBL_MAX), -DBL_MAX);
    exchange_doubles(archive, "guard", g->fresh, WINDUP_ARRAYS * n);
    for (ptrdiff_t i = 0; i < 5 * n; i++)
        require(archive, "guard", g->fresh[i] >= 0);
}

#endif
