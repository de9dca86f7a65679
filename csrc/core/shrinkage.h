/* Keeps least squares from showing outputs that it has no grounds for.
 *
 * Weights in directions that the input has hardly excited are fitted to noise, which does no harm
 * until a regressor points that way. Its conversion factor, 1 / (1 + u^H P u), tells so before the
 * target is seen: the a-priori error then has the variance noise / conversion. Such an output is an
 * extrapolation, and is drawn towards that of the start weights. The fit itself is left alone. */
#ifndef TW_SHRINKAGE_H
#define TW_SHRINKAGE_H

#include "transversal.h"

enum { FORGETTING, REGULARIZATION, WINDUP_GUARD };

/* A delay line's default prior, as a share of one sample's energy; also the guard's floor. */
#define LINE_PRIOR 1e-2

/* A sample's residual, conversion * |error|^2, has the noise's power as its mean. */
typedef struct {
    ptrdiff_t warmup;         /* samples until the noise is known, and any of the fit is shown */
    double peak;              /* the largest |d|^2 */
    double input_peak;        /* the largest |x|^2 that has passed through a delay line */
    double residual, samples; /* recent sums */
    double surprise; /* the largest residual of recent extrapolations: the model may be wrong */
} shrinkage;

INLINE void start_warmup(shrinkage *k, const tw_config *config) {
    k->warmup = 2 * weight_count(config);
}

/* Below this conversion factor a sample is an extrapolation. Steady input of any spectrum has a
 * geometric mean of forgetting^weights, and the further that is from 1, the wider the scatter. A
 * short memory widens it too, however few the weights. */
#define HIGHEST_THRESHOLD 0.25
INLINE double extrapolation_threshold(const tw_config *config) {
    return HIGHEST_THRESHOLD *
           pow(config->parameter[FORGETTING], 2.0 * MAX(weight_count(config), 8));
}

INLINE bool extrapolates(const tw_config *config, double conversion) {
    return UNLIKELY(conversion < HIGHEST_THRESHOLD) && conversion < extrapolation_threshold(config);
}

INLINE real largest_power(planar x, ptrdiff_t count) {
    vec peak = splat(0);
    for (ptrdiff_t i = 0; i < count; i += LANES)
        peak = vmax(peak, cv_abs2(cv_load_first(x, i, MIN(count - i, LANES))));
    return max_lane(peak);
}

INLINE double line_growth(const shrinkage *k, const tw_config *config, planar u) {
    return largest_power(u, weight_count(config)) / k->input_peak;
}

/* How much to show of the fit's `change` to the start weights' output; that and the fit's `output`
 * are powers. Each bound is continuous, so that rounding cannot flip a decision. */
NOINLINE double share_to_show(const shrinkage *k, const tw_config *config, planar u,
                              double conversion, double change, double output) {
    if (!isfinite(change))
        return 0;
    if (conversion == 0) /* it meets a weight that is not fitted yet, which hides the rest */
        return output > 4 * k->peak ? 4 * k->peak / output : 1;
    /* All of it if its deviation is small beside the targets, or if it stands far out of that
     * deviation, which a handful of residuals cannot tell. */
    const double noise = MAX(k->residual / MAX(k->samples, 1), k->surprise);
    const double excess = k->samples < 16 ? 0 : change * conversion / 64 - noise;
    const double support = MAX(k->peak / 8 * conversion, excess);
    double share = support < noise ? support / noise : 1;
    /* A system that the taps cannot match leaves huge weights and little residual. So an output
     * passes the largest target only as far as a louder input explains the conversion factor. */
    if (config->taps > 1 && output > k->peak) {
        const double explained = MAX(8 * line_growth(k, config, u) * conversion, k->peak / output);
        share = MIN(explained, share);
    }
    /* All of it at the threshold. A wild output grows as 1 / sqrt(conversion), so fall quickly. */
    const double nearness = conversion / extrapolation_threshold(config);
    return MAX(share, nearness * nearness);
}

/* Takes note of a sample whose fitted output is y, and returns the output to show. */
INLINE scalar shrunk_output(shrinkage *k, const tw_config *config, planar start_weights, planar u,
                            scalar d, scalar y, double conversion) {
    const ptrdiff_t n = weight_count(config);
    double residual = conversion * wide_abs2(sub(d, y)), share = 1;
    residual = isfinite(residual) ? residual : 0;
    const bool doubted = !k->warmup && extrapolates(config, conversion);
    if (k->warmup || doubted) {
        const scalar start = dot(start_weights, u, n), change = sub(y, start);
        share =
            doubted ? share_to_show(k, config, u, conversion, wide_abs2(change), wide_abs2(y)) : 0;
        if (share < 1)
            y = share > 0 ? add(start, scaled(change, (real)share)) : start;
    }
    if (doubted)
        k->surprise = MAX(k->surprise, residual);
    /* A jump in level explains extrapolations for as long as they prove sound. */
    if (config->taps > 1 && !(doubted && share == 1))
        for (ptrdiff_t i = 0; i < config->inputs; i++)
            k->input_peak = MAX(k->input_peak, wide_abs2(at(u, i)));
    k->peak = MAX(k->peak, wide_abs2(d));
    k->residual += residual;
    k->samples += k->warmup <= n; /* the first rows are fitted exactly */
    k->warmup -= k->warmup > 0;
    return y;
}

/* What shrunk_output would note of some samples, lane by lane. */
typedef struct {
    vec doubt; /* the largest 1 - conversion */
    vec peak, input_peak, residual;
} sample_levels;

INLINE void note_levels(sample_levels *levels, cvec d, cvec error, vec conversion) {
    levels->doubt = vmax(levels->doubt, 1 - conversion);
    levels->peak = vmax(levels->peak, cv_abs2(d));
    levels->residual += conversion * cv_abs2(error);
}

/* Takes note of `count` samples at once, if it is plain that all their outputs stand. */
INLINE bool outputs_stand(shrinkage *k, const tw_config *config, ptrdiff_t count, real doubt,
                          double peak, double input_peak, double residual) {
    if (k->warmup || extrapolates(config, 1 - doubt - REAL_EPSILON) ||
        !isfinite(peak + input_peak + residual))
        return false;
    k->peak = MAX(k->peak, peak);
    k->input_peak = MAX(k->input_peak, input_peak);
    k->residual += residual;
    k->samples += (double)count;
    return true;
}

/* The largest power among the oldest samples of the stretch's regressors. */
INLINE real line_peak(const tw_config *config, const stretch *s) {
    return config->taps > 1 ? largest_power(regressor(config, s, 0), s->count * config->inputs) : 0;
}

INLINE bool stretch_stands(shrinkage *k, const tw_config *config, const stretch *s,
                           const real *conversions) {
    sample_levels levels = {0};
    ptrdiff_t t = 0;
    for (; t + LANES <= s->count; t += LANES)
        note_levels(&levels, cv_load(s->d, t), cv_sub(cv_load(s->d, t), cv_load(s->y, t)),
                    load(conversions + t));
    if (t < s->count) {
        const mask live = first_lanes(s->count - t);
        const cvec d = cv_keep(live, cv_load(s->d, t));
        note_levels(&levels, d, cv_sub(d, cv_keep(live, cv_load(s->y, t))),
                    choose(live, load(conversions + t), splat(1)));
    }
    return outputs_stand(k, config, s->count, max_lane(levels.doubt), max_lane(levels.peak),
                         line_peak(config, s), sum_lanes(levels.residual));
}

/* shrunk_output for sample t of a stretch. Its traced weights are those that a user would read. */
INLINE void shrink_sample(shrinkage *k, const tw_config *config, planar start_weights,
                          const stretch *s, ptrdiff_t t, double conversion) {
    if (k->warmup)
        trace_weights(config, start_weights, s, t);
    put(s->y, t,
        shrunk_output(k, config, start_weights, regressor(config, s, t), at(s->d, t), at(s->y, t),
                      conversion));
}

/* `conversions` is padded to whole vectors. */
static inline void shrink_outputs(shrinkage *k, const tw_config *config, planar start_weights,
                                  const stretch *s, const real *conversions) {
    if (s->count == 1 || !stretch_stands(k, config, s, conversions))
        for (ptrdiff_t t = 0; t < s->count; t++)
            shrink_sample(k, config, start_weights, s, t, conversions[t]);
}

/* Called every 64 samples. The noise is remembered as long as the fit, or for a thousand samples.
 */
INLINE void shrinkage_forget(shrinkage *k, double block_decay) {
    const double decay = MAX(block_decay, 15.0 / 16);
    k->residual *= decay;
    k->samples *= decay;
    k->surprise *= 0.25;
}

INLINE bool shrinkage_is_finite(const shrinkage *k) { return isfinite(k->peak + k->residual); }

static inline void exchange_shrinkage(tw_archive *archive, shrinkage *k, ptrdiff_t weights) {
    double levels[] = {k->peak, MIN(k->input_peak, DBL_MAX), k->residual, k->samples, k->surprise};
    exchange_doubles(archive, "shrinkage", levels, 5);
    for (int i = 0; i < 5; i++)
        require(archive, "shrinkage", levels[i] >= 0);
    *k = (shrinkage){k->warmup, levels[0], levels[1], levels[2], levels[3], levels[4]};
    exchange_count(archive, "warmup", &k->warmup, 2 * weights);
}

#endif
