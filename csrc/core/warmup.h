/* Least squares with no prior worth the name gives wild outputs until it has seen enough rows, at
 * the start and again when hiss or a sweep, from which it learned huge weights, turns into
 * broadband signal. For a while after either, a filter goes on learning but shows and applies its
 * start weights. */
#ifndef TW_WARMUP_H
#define TW_WARMUP_H

#include "transversal.h"

/* A delay line's default prior, as a share of one sample's energy. The guard keeps it as a floor.
 */
#define LINE_PRIOR 1e-2

typedef struct {
    ptrdiff_t left;    /* samples until the learned weights take over */
    double peak;       /* the largest |d|^2 */
    double input_peak; /* the largest |x|^2 that has passed through a lone delay line */
    double dd, ee;     /* recent energies of d and of the error */
} warmup;

INLINE ptrdiff_t warmup_length(ptrdiff_t weights) { return 2 * weights; }

/* An output far above any target so far, from a filter that has lately explained nothing. */
INLINE bool is_burst(const warmup *w, double output) {
    return output > 16 * w->peak && w->ee > 0.5 * w->dd;
}

INLINE bool is_one_line(const tw_config *config) { return config->taps > 1 && config->inputs == 1; }

/* An output that has grown far more than the delay line's samples have. A filter may fit a narrow
 * band perfectly, and still have fitted all others to noise. */
INLINE bool outgrows_line(const warmup *w, double output, const tw_config *config, planar u) {
    if (output <= 16 * w->peak || !is_one_line(config))
        return false;
    double loudest = 0;
    for (ptrdiff_t i = 0; i < config->taps; i++)
        loudest = MAX(loudest, wide_abs2(at(u, i)));
    return output > 16 * w->peak * (loudest / w->input_peak);
}

/* WILD: the output outgrew the line, and its target has shown it to be wrong; or it is still a
 * burst after a whole warm-up. */
typedef enum { SHOWN, COVERED, WILD } cover;

/* Whether the start weights stand in for the output y of the regressor u. */
INLINE cover warmup_covers(warmup *w, const tw_config *config, planar u, scalar d, scalar y) {
    const ptrdiff_t weights = weight_count(config);
    if (!w->left && is_burst(w, wide_abs2(y)))
        w->left = warmup_length(weights);
    const bool doubted = !w->left && outgrows_line(w, wide_abs2(y), config, u);
    if (is_one_line(config))
        w->input_peak = MAX(w->input_peak, wide_abs2(at(u, 0)));
    w->peak = MAX(w->peak, wide_abs2(d));
    w->dd += wide_abs2(d);
    if (w->left) {
        w->left--;
        w->ee += wide_abs2(d);
        return !w->left && is_burst(w, wide_abs2(y)) ? WILD : COVERED;
    }
    w->ee += wide_abs2(doubted ? d : sub(d, y));
    /* Even a system that changes sign leaves no error of twice the largest target. */
    if (wide_abs2(sub(d, y)) > 4 * w->peak)
        w->left = warmup_length(weights);
    return !doubted ? SHOWN : w->left ? WILD : COVERED;
}

/* Takes note of several samples at once, if it is plain that none of them is covered: from the
 * largest powers of their outputs, targets and oldest inputs, and the energies of their targets and
 * errors. */
INLINE bool warmup_takes(warmup *w, double loudest, double peak, double input_peak, double dd,
                         double ee) {
    if (w->left || loudest > w->peak || !isfinite(input_peak + dd + ee))
        return false;
    w->peak = MAX(w->peak, peak);
    w->input_peak = MAX(w->input_peak, input_peak);
    w->dd += dd;
    w->ee += ee;
    return true;
}

/* The largest power among the oldest samples of the stretch's regressors. */
INLINE real line_peak(const tw_config *config, const stretch *s) {
    vec peak = splat(0);
    for (ptrdiff_t t = 0; is_one_line(config) && t < s->count; t += LANES)
        peak = vmax(peak,
                    cv_abs2(cv_load_first(regressor(config, s, 0), t, MIN(s->count - t, LANES))));
    return max_lane(peak);
}

INLINE bool warmup_passes(warmup *w, const tw_config *config, const stretch *s) {
    const ptrdiff_t count = s->count;
    if (w->left)
        return false;
    vec loudest = splat(0), peak = loudest, dd = loudest, ee = loudest;
    for (ptrdiff_t t = 0; t < count; t += LANES) {
        const mask live = first_lanes(MIN(count - t, LANES));
        const cvec target = cv_keep(live, cv_load(s->d, t)),
                   output = cv_keep(live, cv_load(s->y, t));
        loudest = vmax(loudest, cv_abs2(output));
        peak = vmax(peak, cv_abs2(target));
        dd += cv_abs2(target);
        ee += cv_abs2(cv_sub(target, output));
    }
    return warmup_takes(w, max_lane(loudest), max_lane(peak), line_peak(config, s), sum_lanes(dd),
                        sum_lanes(ee));
}

/* Puts the start weights' outputs in place of those that the warm-up covers. Returns whether one
 * was WILD. */
static inline bool warm_up(warmup *w, const tw_config *config, planar start_weights,
                           const stretch *s) {
    const ptrdiff_t n = weight_count(config);
    if (s->count > 1 && warmup_passes(w, config, s))
        return false;
    bool wild = false;
    for (ptrdiff_t t = 0; t < s->count; t++) {
        const planar u = regressor(config, s, t);
        const cover found = warmup_covers(w, config, u, at(s->d, t), at(s->y, t));
        wild |= found == WILD;
        if (found != SHOWN) {
            put(s->y, t, dot(start_weights, u, n));
            trace_weights(config, start_weights, s, t);
        }
    }
    return wild;
}

/* Called every 64 samples, which gives the energies a memory of about a thousand. */
INLINE void warmup_forget(warmup *w) {
    w->dd *= 15.0 / 16;
    w->ee *= 15.0 / 16;
}

static inline void exchange_warmup(tw_archive *archive, warmup *w, ptrdiff_t weights) {
    double levels[] = {w->peak, w->input_peak, w->dd, w->ee};
    exchange_doubles(archive, "warmup_levels", levels, 4);
    *w = (warmup){w->left, levels[0], levels[1], levels[2], levels[3]};
    exchange_count(archive, "warmup_left", &w->left, warmup_length(weights));
}

#endif
