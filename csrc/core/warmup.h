/* Least squares with no prior worth the name gives wild outputs until it has seen enough rows, at
 * the start and again when faint hiss, from which it learned huge weights, turns into signal. For a
 * while after either, a filter goes on learning but shows and applies its start weights. */
#ifndef TW_WARMUP_H
#define TW_WARMUP_H

#include "transversal.h"

/* A delay line's default prior, as a share of one sample's energy. The guard keeps it as a floor.
 */
#define LINE_PRIOR 1e-2

typedef struct {
    ptrdiff_t left; /* samples until the learned weights take over */
    double peak;    /* the largest |d|^2 */
    double dd, ee;  /* recent energies of d and of the error */
} warmup;

INLINE ptrdiff_t warmup_length(ptrdiff_t weights) { return 2 * weights; }

/* An output far above any target so far, from a filter that has lately explained nothing. */
INLINE bool is_burst(const warmup *w, double output) {
    return output > 16 * w->peak && w->ee > 0.5 * w->dd;
}

/* Whether the start weights stand in for this output. */
INLINE bool warmup_covers(warmup *w, scalar d, scalar y, ptrdiff_t weights) {
    if (!w->left && is_burst(w, wide_abs2(y)))
        w->left = warmup_length(weights);
    w->peak = MAX(w->peak, wide_abs2(d));
    w->dd += wide_abs2(d);
    if (w->left) {
        w->left--;
        w->ee += wide_abs2(d);
        return true;
    }
    w->ee += wide_abs2(sub(d, y));
    if (wide_abs2(y) > 16 * w->peak) /* a burst after all, as this target shows */
        w->left = warmup_length(weights);
    return false;
}

/* Takes note of several samples at once, if it is plain that none of them is covered: from the
 * largest powers of their outputs and targets, and the energies of their targets and errors. */
INLINE bool warmup_takes(warmup *w, double loudest, double peak, double dd, double ee) {
    if (w->left || loudest > 16 * w->peak || !isfinite(dd + ee))
        return false;
    w->peak = MAX(w->peak, peak);
    w->dd += dd;
    w->ee += ee;
    return true;
}

INLINE bool warmup_passes(warmup *w, planar d, planar y, ptrdiff_t count) {
    if (w->left)
        return false;
    vec loudest = splat(0), peak = loudest, dd = loudest, ee = loudest;
    for (ptrdiff_t t = 0; t < count; t += LANES) {
        const mask live = first_lanes(MIN(count - t, LANES));
        const cvec target = cv_keep(live, cv_load(d, t)), output = cv_keep(live, cv_load(y, t));
        loudest = vmax(loudest, cv_abs2(output));
        peak = vmax(peak, cv_abs2(target));
        dd += cv_abs2(target);
        ee += cv_abs2(cv_sub(target, output));
    }
    return warmup_takes(w, max_lane(loudest), max_lane(peak), sum_lanes(dd), sum_lanes(ee));
}

/* Puts the start weights' outputs in place of those that the warm-up covers. */
static inline void warm_up(warmup *w, const tw_config *config, planar start_weights,
                           const stretch *s) {
    const ptrdiff_t n = weight_count(config);
    if (s->count > 1 && warmup_passes(w, s->d, s->y, s->count))
        return;
    for (ptrdiff_t t = 0; t < s->count; t++)
        if (warmup_covers(w, at(s->d, t), at(s->y, t), n)) {
            put(s->y, t, dot(start_weights, regressor(config, s, t), n));
            trace_weights(config, start_weights, s, t);
        }
}

/* Called every 64 samples, which gives the energies a memory of about a thousand. */
INLINE void warmup_forget(warmup *w) {
    w->dd *= 15.0 / 16;
    w->ee *= 15.0 / 16;
}

static inline void exchange_warmup(tw_archive *archive, warmup *w, ptrdiff_t weights) {
    double levels[] = {w->peak, w->dd, w->ee};
    exchange_doubles(archive, "warmup_levels", levels, 3);
    *w = (warmup){w->left, levels[0], levels[1], levels[2]};
    exchange_count(archive, "warmup_left", &w->left, warmup_length(weights));
}

#endif
