/* Tests of the echo canceller's errors for what its model has missed; see echo.c. */
#ifndef TW_ECHO_EVIDENCE_H
#define TW_ECHO_EVIDENCE_H

#include "echo_state.h"

/* The share of the bins that is independent: transforms may be longer than two blocks. */
static double independent_share(const partitioned *f) {
    return 2 * (double)f->block / (double)FFT_SAMPLES(f->bins);
}

static void gather_evidence(const canceller *c, int test, const real *signal) {
    const partitioned *f = &c->f;
    vec score = splat(0), variance = score, information = score;
    EACH_BIN(k, f) {
        const fft_vec z = bin_at(f, signal, k);
        const vec term = bin_dot(bin_at(f, f->solution, k), z);
        score += term;
        variance += term * term;
        information += bin_power(z) / load(c->power + k);
    }
    const double share = independent_share(f);
    evidence fresh = {share * sum_lanes(score), share * sum_lanes(variance),
                      share * sum_lanes(information) / 2};
    if (!isfinite(fresh.variance + fresh.information))
        fresh = (evidence){0};
    const double memory = c->memory->tests[test];
    if (test >= PATH && fresh.information > 0) { /* their signals have no scale of their own */
        const double scale = 1 / sqrt(fresh.information);
        fresh = (evidence){fresh.score * scale, fresh.variance * scale * scale, 1};
        real *scores = c->bin_scores + (test - PATH) * f->bins;
        EACH_BIN(k, f) {
            const vec term = bin_dot(bin_at(f, f->solution, k), bin_at(f, signal, k));
            store(scores + k, (real)memory * load(scores + k) + (real)scale * term);
        }
    }
    evidence *sums = &c->found->tests[test];
    sums->score = memory * sums->score + fresh.score;
    sums->variance = memory * memory * sums->variance + fresh.variance;
    sums->information = memory * sums->information + fresh.information;
}

static void run_tests(const canceller *c) {
    const partitioned *f = &c->f;
    EACH_BIN(k, f) {
        const fft_vec y = bin_scaled(bin_at(f, f->estimate, k), load(c->frequency + k));
        put_bin(f, f->product, k, (fft_vec){y.im, -y.re});
    }
    const real *signals[TESTS] = {f->estimate, f->product, c->path, c->strong_path};
    for (int test = 0; test < TESTS; test++)
        gather_evidence(c, test, signals[test]);
}

/* The path test again, bin by bin and over a longer time: the sum over all bins misses a narrow
 * band whose P has fallen too far. A voice's harmonics would fool it, so it waits for the far end
 * to be `alone`. Turns `path` into the factor on each bin's P. */
static void judge_bins(const canceller *c, real kept, bool alone) {
    const partitioned *f = &c->f;
    const real memory = (real)c->memory->bin, gain = (real)(BIN_GAIN * c->memory->pace);
    EACH_BIN(k, f) {
        vec factor = splat(kept);
        if (alone) {
            const fft_vec z = bin_at(f, c->path, k);
            const vec deviation = vsqrt(bin_power(z) / load(c->power + k));
            const vec score = bin_dot(bin_at(f, f->solution, k), z) / deviation;
            const vec mean = memory * load(c->bin_evidence + k) +
                             (1 - memory) * keep((mask)(vabs(score) < 100), score);
            store(c->bin_evidence + k, mean);
            factor += gain * vmax(mean - (real)BIN_THRESHOLD, splat(0));
        }
        store(c->path + k, factor);
    }
}

/* By how many standard deviations the score passes the threshold. */
static double surprise(evidence e, double threshold) {
    return e.variance > 0 ? MAX(e.score / sqrt(e.variance) - threshold, 0) : 0;
}

static evidence opposite(evidence e) { return (evidence){-e.score, e.variance}; }

/* When blocks are short, a few harmonics of the near end line up with the far end's for many of
 * them, and pass for a change of path. So a filter with much to lose is `wary`: it also takes the
 * bins as the independent trials, which only a broad change passes. */
static double path_surprise(const canceller *c, int test, double threshold, bool wary) {
    const double usual = surprise(c->found->tests[test], threshold);
    if (!wary || usual == 0)
        return usual;
    vec sum = splat(0), squares = sum;
    EACH_BIN(k, &c->f) {
        const vec score = load(c->bin_scores + (test - PATH) * c->f.bins + k);
        sum += score;
        squares += score * score;
    }
    const evidence by_bin = {sum_lanes(sum), sum_lanes(squares) / independent_share(&c->f)};
    const double broad = surprise(by_bin, BROAD_THRESHOLD);
    return MIN(usual, broad);
}

/* From 0 to 1. In a pause the output is mostly the weights' own noise, which says nothing about the
 * volume or the clocks. */
static double audibility(const canceller *c, double output) {
    const double peak = c->found->output_peak = MAX(output, c->memory->far * c->found->output_peak);
    return output / (output + FAINT_OUTPUT * peak + DBL_MIN);
}

static double volume_change(const canceller *c, double audible) {
    const evidence e = c->found->tests[VOLUME];
    const double beyond_chance = MAX(fabs(e.score) - VOLUME_THRESHOLD * sqrt(e.variance), 0);
    const double change = copysign(beyond_chance, e.score) / (e.information + VOLUME_PRIOR);
    return clamp(MIN(VOLUME_GAIN * c->memory->pace, 1) * audible * change, -0.5, 0.5);
}

/* Multiples of the prior's shape: the uncertainty that there is, and how much more would account
 * for the whole error. */
typedef struct {
    double present, missing;
} shortfall;

static shortfall measure_shortfall(const canceller *c) {
    vec present = splat(0), missing = present, norm = present;
    EACH_BIN(k, &c->f) {
        const vec inverse = 1 / load(c->power + k), reach = load(c->reach + k) * inverse;
        const vec excess = load(c->error_power + k) - (real)EXPLAINED * load(c->residual + k);
        present += reach * (load(c->residual + k) * inverse);
        missing += reach * (vmax(excess, splat(0)) * inverse);
        norm += reach * reach;
    }
    const double total = sum_lanes(norm);
    const shortfall fit = {sum_lanes(present) / total, 2 * sum_lanes(missing) / total};
    return isfinite(fit.present + fit.missing) ? fit : (shortfall){0};
}

/* Double talk raises brief false alarms, so a filter that is doing well is unsettled only
 * gradually, and the faster the greater the surprise. */
static double rise(shortfall fit, double gain, double surprise, bool gradual) {
    const double wanted = gain * MIN(surprise, 1) * fit.missing;
    return gradual ? MIN(wanted, fit.present * GROWTH * expm1(GROWTH_CURVE * MIN(surprise, 50)))
                   : wanted;
}

/* What the tests call for in this block. */
typedef struct {
    real volume, kept; /* the factors on W and on P */
    real everywhere;   /* added to P, times the prior's shape */
    real where_strong; /* likewise, times the section's strength */
    real ceiling;      /* on P */
    double clock;      /* the weight of the slope test */
} verdict;

/* What the block was like. */
typedef struct {
    double level;   /* the far end's energy over its usual peak */
    double audible; /* from 0 to 1: the output is not that of a pause */
    double broad;   /* likewise: the far end is not a tone */
    double left;    /* the error's energy over the microphone's */
} conditions;

static verdict judge(const canceller *c, double strength, conditions now) {
    findings *found = c->found;
    const double pace = c->memory->pace;
    const shortfall fit = measure_shortfall(c);
    const double playing = now.level / (now.level + FAINT_FAR);
    /* Under a far end that only hisses, nothing would undo a false alarm, and they would add up. */
    const double caution = FAINT_THRESHOLD * (1 - playing);
    /* A new path makes the volume test shrink the weights, which no talker does. */
    const bool upset = strength < UNSETTLING * found->settled && now.left > SINGLE_TALK;
    const bool searching = upset || !found->trusted;
    const bool wary = found->settled > 0 && !upset && now.left > NO_TALK;
    const double path = path_surprise(c, PATH, PATH_THRESHOLD + caution, wary);
    const double strong_path = path_surprise(c, STRONG_PATH, STRONG_THRESHOLD + caution, wary);
    /* Errors that run against the recent gradients show that the search began too boldly. */
    const double calm = surprise(opposite(found->tests[PATH]), CALM_THRESHOLD);
    const double hope = 1 + MIN(found->trust, 0) / DOUBT_LIMIT; /* there may be no echo at all */
    const double loud = now.level / (now.level + COLD_FAR); /* in a pause, any error looks huge */
    const double cold = searching ? COLD_GAIN * loud * loud * hope * fit.missing : 0;
    const double everywhere = MAX(rise(fit, PATH_GAIN, path, !searching), cold);
    const double strong = rise(fit, STRONG_GAIN, strong_path, true) * (double)c->f.sections;
    /* A false alarm while the far end is faint must not suggest a huge gain. Only firm evidence
     * can show that it has become quieter for good. */
    if (path > 1)
        found->far_peak *= c->memory->tests[VOLUME];
    if (path > 0)
        found->far_usual *= c->memory->tests[VOLUME];
    return (verdict){
        .volume = (real)(1 + volume_change(c, playing * now.audible)),
        .kept = (real)(calm > 0 && !found->trusted ? exp(-CALM_GAIN * pace * MIN(calm, 1)) : 1),
        .everywhere = (real)(pace * everywhere),
        .where_strong =
            (real)(pace * (WANDER + (strength > 0 ? MIN(now.broad * strong / strength, 1e6) : 0))),
        .clock = playing * now.audible * now.broad,
        .ceiling = (real)clamp(found->mic_peak / found->far_peak, strength, REAL_MAX),
    };
}

#endif
