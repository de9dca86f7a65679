/* Steady noise at the microphone: a tone, mains hum, rumble. Cut into blocks, it leaks into every
 * bin and hides the echo there; and a tone, being predictable, passes the tests for a change of
 * path. So the error's steady spectrum is measured on long, tapered frames, and if it is far from
 * flat, the canceller learns through its prediction-error filter.
 *
 * No echo is learned within a notch of that filter. So the spectrum is modelled as exact lines on a
 * smooth background, which makes the notches narrow, and what may be echo is not taken for noise.
 */
#ifndef TW_ECHO_STEADY_NOISE_H
#define TW_ECHO_STEADY_NOISE_H

#include "echo_whitening.h"

enum { LOBE = 2 }; /* the bins on each side of a line that the taper spreads it over */

static void plan_frames(const whitener *w) {
    fft_plan(w->plan, w->bins);
    const double count = (double)FFT_SAMPLES(w->bins);
    for (ptrdiff_t t = 0; t < FFT_SAMPLES(w->bins); t++)
        w->taper[t] = (real)((1 - cos(FFT_TURN * ((double)t + 0.5) / count)) / count);
}

static real frame_mean(const whitener *w, const real *values) {
    vec sum = splat(0);
    for (ptrdiff_t k = 0; k < w->bins; k += LANES)
        sum += load(values + k);
    return sum_lanes(sum) / (real)w->bins;
}

INLINE vec eighth_root(vec a) { return vsqrt(vsqrt(vsqrt(a))); }

/* Turns a frame into its power spectrum, and returns the mean of that. */
static real frame_power(const whitener *w, real *frame) {
    fft_forward(w->plan, w->bins, w->work, frame, frame);
    for (ptrdiff_t k = 0; k < w->bins; k += LANES)
        store(frame + k, bin_power(fft_load(frame, frame + w->bins, k)));
    return frame_mean(w, frame);
}

/* The noise is a geometric mean that falls faster than it rises, so words hardly enter it. */
static void follow_spectra(const whitener *w) {
    real *error = w->frames, *far = w->frames + 2 * w->bins;
    const real error_power = frame_power(w, error), far_power = frame_power(w, far);
    const real least = error_power * (real)1e-9;
    if (!(least >= REAL_MIN && (error_power + far_power) * (real)(2 * w->bins) < REAL_MAX))
        return;
    steady_progress *now = w->now;
    const real share = (real)MAX(1 - FRAME_MEMORY,
                                 now->frames < DESIGN_FRAMES ? 1.0 / (double)(now->frames + 1) : 0);
    const double bound = now->frames ? STEADY_RISE * now->error_power : INFINITY; /* for clicks */
    now->error_power += share * (MIN(error_power, bound) - now->error_power);
    for (ptrdiff_t k = 0; k < w->bins; k += LANES) {
        const vec power = load(error + k) + least, before = load(w->noise + k);
        const vec noise = choose((mask)(before > 0), before, power);
        const vec step = eighth_root(
            vmin(vmax(power / noise, splat((real)STEADY_FALL)), splat((real)STEADY_RISE)));
        store(w->noise + k, noise * step * vmin(step, splat(1)));
        store(w->far + k, (1 - share) * load(w->far + k) + share * load(far + k));
    }
    if (++now->frames == 2 * DESIGN_FRAMES)
        now->frames = DESIGN_FRAMES;
}

static void add_tapered(const whitener *w, real *frame, planar samples, ptrdiff_t count) {
    UNROLLED (part, PLANES) {
        real *restrict to = frame + part * w->bins + w->now->filled;
        const real *restrict from = plane(samples, part);
        const real *restrict taper = w->taper + w->now->filled;
        for (ptrdiff_t i = 0; i < count; i++)
            to[i] += taper[i] * from[i];
    }
}

/* Takes in the block's error and far end. Returns whether it is time to design the filter again. */
static bool note_steady_noise(const canceller *c) {
    const partitioned *f = &c->f;
    const whitener *w = &c->w;
    steady_progress *now = w->now;
    bool due = false;
    for (ptrdiff_t t = f->block, count; t < 2 * f->block; t += count) {
        count = MIN(2 * f->block - t, FFT_SAMPLES(w->bins) - now->filled);
        add_tapered(w, w->frames, advanced(time_signal(f), t), count);
        for (ptrdiff_t input = 0; input < f->inputs; input++)
            add_tapered(w, w->frames + 2 * w->bins, advanced(window_of(f, input), t), count);
        if ((now->filled += count) < FFT_SAMPLES(w->bins))
            break;
        const ptrdiff_t before = now->frames;
        follow_spectra(w);
        due |=
            now->frames != before && (now->frames <= EARLY_FRAMES || now->frames == DESIGN_FRAMES);
        clear_reals(w->frames, 2 * 2 * w->bins);
        now->filled = 0;
    }
    return due;
}

/* Whether the noise is far from flat, much of it is above the far end's power times `gain`, and the
 * far end would stand out better without it. Audio that leaves its top band empty fails the last.
 */
static bool needs_whitening(const whitener *w, real mean, real gain) {
    vec roots = splat(0), unexplained = roots, clearer = roots;
    for (ptrdiff_t k = 0; k < w->bins; k += LANES) {
        const vec noise = load(w->noise + k), relative = noise * (1 / mean), far = load(w->far + k);
        roots += eighth_root(relative + (real)WHITE_FLOOR);
        unexplained += keep((mask)(noise > gain * far), relative);
        clearer += far / (relative + (real)WHITE_FLOOR);
    }
    const double bins = (double)w->bins;
    return PEAKED * pow(sum_lanes(roots) / bins, 8) < 1 &&
           sum_lanes(unexplained) > UNEXPLAINED * bins &&
           sum_lanes(clearer) >= CLEARER * bins * frame_mean(w, w->far);
}

/* The bin with the j-th frequency. See fft.h: a real spectrum's go up and come back down. */
INLINE ptrdiff_t bin_by_frequency(const whitener *w, ptrdiff_t j) {
    if (IS_COMPLEX)
        return j < 0 ? j + w->bins : j < w->bins ? j : j - w->bins;
    j = j < 0 ? -1 - j : j < w->bins ? j : 2 * w->bins - 1 - j;
    return j % 2 || j == 0 ? (j + 1) / 2 : w->bins - j / 2;
}

INLINE real by_frequency(const whitener *w, const real *power, ptrdiff_t j) {
    return power[bin_by_frequency(w, j)];
}

INLINE real beside_line(const whitener *w, const real *power, ptrdiff_t j) {
    return MAX(by_frequency(w, power, j - LOBE - 1), by_frequency(w, power, j + LOBE + 1));
}

/* Adds a line's autocorrelation to `forward`. */
static void add_line(const whitener *w, double radians, real power) {
    real *re = w->backward, *im = re + w->bins;
    re[0] = power, im[0] = 0;
    for (ptrdiff_t done = 1; done < w->length; done *= 2) {
        const real c = (real)cos(radians * (double)done), s = (real)sin(radians * (double)done);
        for (ptrdiff_t t = 0, count = MIN(done, w->length - done); t < count; t++) {
            const real a = re[t], b = im[t];
            re[done + t] = a * c - b * s, im[done + t] = a * s + b * c;
        }
    }
    UNROLLED (part, PLANES)
        for (ptrdiff_t t = 0; t < w->length; t++)
            w->forward[part * w->bins + t] += re[part * w->bins + t];
}

/* Takes the lines out of the spectrum in `signal`, which is the noise over its `mean`. Adds to
 * `forward` those that cannot be the echo of a line in the far end. */
static void extract_lines(const whitener *w, real mean, real gain) {
    for (ptrdiff_t j = 0; j < w->bins; j++) {
        const real top = by_frequency(w, w->noise, j);
        if (top < (real)FAINTEST_LINE * mean)
            continue;
        const real below = by_frequency(w, w->noise, j - 1),
                   above = by_frequency(w, w->noise, j + 1);
        if (top <= below || top < above || top < (real)LINE_HEIGHT * beside_line(w, w->noise, j))
            continue;
        const real background = beside_line(w, w->noise, j) / mean,
                   far = by_frequency(w, w->far, j);
        real power = 0;
        for (int i = -LOBE; i <= LOBE; i++) {
            real *bin = w->signal + bin_by_frequency(w, j + i);
            const real excess = MAX(*bin - background, 0);
            power += excess, *bin -= excess;
        }
        if (gain * far > top && far > (real)LINE_HEIGHT * beside_line(w, w->far, j))
            continue;
        /* Exact for one line under this taper. */
        const double shift =
            2 * (sqrt(above) - sqrt(below)) / (sqrt(below) + 2 * sqrt(top) + sqrt(above));
        const double place = (double)j + shift + (IS_COMPLEX ? 0 : 0.5);
        add_line(w, FFT_TURN * place / (double)FFT_SAMPLES(w->bins), power / (real)w->bins);
    }
}

/* Leaves the modelled noise's autocorrelation in `signal`. */
static void model_noise(const whitener *w, real mean, real gain) {
    for (ptrdiff_t k = 0; k < w->bins; k += LANES)
        fft_store(w->signal, w->signal + w->bins, k, (fft_vec){load(w->noise + k) * (1 / mean)});
    clear_reals(w->forward, 2 * w->bins);
    extract_lines(w, mean, gain);
    fft_inverse(w->plan, w->bins, w->work, w->signal, w->signal);
    const planar lags = planes(w->signal, w->bins), lines = planes(w->forward, w->bins);
    const double bend = exp(-1 / pow(SMOOTH_LAGS * (double)w->length, 2));
    double bell = 1, slope = sqrt(bend);
    for (ptrdiff_t t = 0; t < w->length; t++, bell *= slope, slope *= bend)
        put(lags, t, add(scaled(at(lags, t), (real)bell), at(lines, t)));
}

/* Levinson's recursion, from the autocorrelation in `signal` to the prediction-error filter. */
static planar fit_predictor(const whitener *w) {
    const planar lags = planes(w->signal, w->bins), a = planes(w->forward, w->bins);
    planar b = advanced(planes(w->backward, w->bins), w->length); /* a, reversed and conjugated */
    clear_reals(w->forward, 2 * w->bins);
    clear_reals(w->backward, 2 * w->bins);
    a.re[0] = b.re[0] = 1;
    real left = lags.re[0];
    scalar missed = at(lags, 1);
    for (ptrdiff_t m = 1; m < w->length; m++) {
        const scalar reflection = scaled(missed, -1 / left);
        left *= 1 - abs2(reflection);
        if (!(left > WHITE_FLOOR / 2)) /* only by rounding */
            break;
        b = advanced(b, -1);
        const cvec k = cv_splat(reflection);
        cvec sum = CV_ZERO;
        for (ptrdiff_t i = 0; i <= m; i += LANES) {
            const cvec ahead = cv_load(a, i), behind = cv_load(b, i);
            const cvec next = cv_mul_add(behind, cv_conjugate(k), ahead);
            cv_store(a, i, cv_mul_add(ahead, k, behind));
            cv_store(b, i, next);
            sum = cv_mul_add(sum, cv_conjugate(next), cv_load(lags, i + 1));
        }
        missed = cv_sum(sum);
    }
    return a;
}

static void design_whitener(const canceller *c) {
    const whitener *w = &c->w;
    const real mean = frame_mean(w, w->noise);
    /* The most that the path's gain can be: by the peaks, and for what is left in the error. */
    const double by_peaks = c->found->mic_peak / (c->found->far_peak + DBL_MIN);
    const double by_error = w->now->error_power / (frame_mean(w, w->far) + DBL_MIN);
    /* A note may fall on a resonance of the room. */
    const double margin = ECHO_MARGIN + MUSIC_MARGIN * c->found->music;
    const real gain = (real)MIN(margin * MIN(by_peaks, by_error), REAL_MAX);
    if (!needs_whitening(w, mean, gain)) {
        w->now->active = false;
        return;
    }
    model_noise(w, mean, gain);
    /* The floor keeps the filter off the echo that is left, of which music leaves the most. */
    w->signal[0] += (real)(WHITE_FLOOR + MUSIC_FLOOR * c->found->music);
    use_whitener(c, fit_predictor(w));
}

#endif
