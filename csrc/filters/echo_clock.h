/* Follows the drift between the loudspeaker's clock and the microphone's. */
#ifndef TW_ECHO_CLOCK_H
#define TW_ECHO_CLOCK_H

#include "echo_state.h"

enum { POINTS = 2 * SLIDE_REACH + 1, SLID_VECTORS = TAP_MARGIN / LANES };

/* Each group of taps is stored only once the next has been read. The margins end as zeros. */
INLINE void convolve_in_place(real *taps, ptrdiff_t count, const real *weights) {
    vec waiting[SLID_VECTORS] = {0};
    ptrdiff_t i = 0;
    for (; i < count; i += TAP_MARGIN) {
        vec sums[SLID_VECTORS][2] = {0};
        UNROLLED (j, POINTS)
            UNROLLED (v, SLID_VECTORS)
                sums[v][j % 2] += weights[j] * load(taps + i + v * LANES + SLIDE_REACH - j);
        UNROLLED (v, SLID_VECTORS) {
            store(taps + i - TAP_MARGIN + v * LANES, waiting[v]);
            waiting[v] = sums[v][0] + sums[v][1];
        }
    }
    UNROLLED (v, SLID_VECTORS)
        store(taps + i - TAP_MARGIN + v * LANES, waiting[v]);
    clear_reals(taps + count, i - count);
}

/* Delays the taps by a fraction of a sample, with a windowed sinc. */
static void slide_taps(const canceller *c, double delay) {
    const partitioned *f = &c->f;
    real weights[POINTS];
    double total = 0;
    for (int j = 0; j < POINTS; j++) {
        const double lag = j - SLIDE_REACH - delay;
        total += weights[j] = (real)((j % 2 ? -1 : 1) * exp(-lag * lag / SLIDE_WIDTH) / lag);
    }
    for (int j = 0; j < POINTS; j++)
        weights[j] /= (real)total;
    for (ptrdiff_t input = 0; input < f->inputs; input++)
        for (int part = 0; part < PLANES; part++)
            convolve_in_place(plane(taps_of(f, f->filter, input), part), f->taps, weights);
}

/* From 0 to 1. On a tone, sliding the taps cannot be told from adapting them, and the two would
 * wander off against each other. */
static double broadness(const canceller *c) {
    const partitioned *f = &c->f;
    vec sum = splat(0), squares = sum;
    EACH_BIN(k, f) {
        const vec heard = load(c->reach + k) / load(c->power + k);
        sum += heard;
        squares += heard * heard;
    }
    const double bins = sum_lanes(sum) / (sum_lanes(squares) + DBL_MIN) * sum_lanes(sum);
    return isfinite(bins) ? 1 / (1 + pow(TONE_BINS / bins, 4)) : 0;
}

/* Most devices have one clock. There the estimate is noise, and must not add up in a pause. */
static double applied_drift(const findings *found) {
    const double square = found->drift * found->drift;
    return found->drift * square / (square + LEAST_DRIFT * LEAST_DRIFT);
}

/* `weight` is what this block's slope test counts for. Returns whether the taps have moved. */
static bool follow_clock(const canceller *c, double weight) {
    findings *found = c->found;
    const double pace = c->memory->pace;
    const evidence e = found->tests[SLOPE];
    const double lag = weight * e.score / (e.information + SLOPE_PRIOR * pace);
    found->drift += pace * (DRIFT_GAIN * lag / MAX(USUAL_BLOCK, (double)c->f.block / pace) -
                            DRIFT_LEAK * found->drift);
    found->drift = clamp(found->drift, -MAX_DRIFT, MAX_DRIFT);
    found->slide += applied_drift(found) * (double)c->f.block + MIN(PHASE_GAIN * pace, 1) * lag;
    if (fabs(found->slide) <= MIN_SLIDE)
        return false;
    slide_taps(c, clamp(found->slide, -0.9, 0.9));
    found->slide = 0;
    return true;
}

#endif
