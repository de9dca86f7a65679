/* Transforms of which only part of the signal matters, as in overlap-save. Each cuts the signal in
 * the loop that twists or scales it, and so saves the copies that fft.h's pair would need.
 *
 * `count` is at most `bins`, so a real signal's part lies in its first plane. */
#ifndef TW_FFT_PARTS_H
#define TW_FFT_PARTS_H

#include "fft.h"
#include "scalar.h"

INLINE fft_vec fft_twisted(const real *plan, ptrdiff_t bins, ptrdiff_t t, fft_vec a) {
    return IS_COMPLEX ? a : fft_mul(fft_load(plan, plan + bins, t), a);
}

/* From the passes' output to `bins` times the signal. */
INLINE fft_vec fft_untwisted(const real *plan, ptrdiff_t bins, ptrdiff_t t, const real *raw) {
    const fft_vec a = fft_load(raw, raw + bins, t);
    return IS_COMPLEX ? a : fft_conj_mul(fft_load(plan, plan + bins, t), a);
}

INLINE void fft_put_sample(const real *plan, ptrdiff_t bins, real *to, ptrdiff_t t, cvec a) {
    const fft_vec twist = fft_load(plan, plan + bins, t);
    fft_store(to, to + bins, t,
              IS_COMPLEX ? (fft_vec){a.re, a.im} : (fft_vec){twist.re * a.re, twist.im * a.re});
}

/* The spectrum of `count` samples and then zeros. */
NOINLINE void fft_forward_padded(const real *plan, ptrdiff_t bins, real *work, planar samples,
                                 ptrdiff_t count, real *spectrum) {
    ptrdiff_t t = 0;
    for (; t + LANES <= count; t += LANES)
        fft_put_sample(plan, bins, spectrum, t, cv_load(samples, t));
    for (; t < bins; t += LANES)
        fft_put_sample(plan, bins, spectrum, t,
                       t < count ? cv_load_first(samples, t, count - t) : CV_ZERO);
    fft_complex_forward(plan, bins, work, spectrum, spectrum);
}

/* Scales `count` samples, and adds the start of the spectrum's signal. Uses up the spectrum. */
NOINLINE void fft_add_inverse(const real *plan, ptrdiff_t bins, real *work, real *spectrum,
                              real scale, planar samples, ptrdiff_t count) {
    fft_passes(plan, bins, work, spectrum + bins, spectrum, spectrum + bins, spectrum);
    const real per_bin = 1 / (real)bins;
    ptrdiff_t t = 0;
    for (; t + LANES <= count; t += LANES) {
        const fft_vec change = fft_scale(fft_untwisted(plan, bins, t, spectrum), per_bin);
        cv_store(
            samples, t,
            cv_add(cv_scaled(cv_load(samples, t), splat(scale)), (cvec){change.re, change.im}));
    }
    if (t == count)
        return;
    const fft_vec change = fft_scale(fft_untwisted(plan, bins, t, spectrum), per_bin);
    UNROLLED (part, PLANES) {
        real *last = plane(samples, part) + t;
        store_first(last, scale * load_first(last, count - t) + (part ? change.im : change.re),
                    count - t);
    }
}

/* Sets the spectrum's signal to zero outside the samples `from` to `to`. */
NOINLINE void fft_keep_samples(const real *plan, ptrdiff_t bins, real *work, real *spectrum,
                               ptrdiff_t from, ptrdiff_t to) {
    fft_passes(plan, bins, work, spectrum + bins, spectrum, spectrum + bins, spectrum);
    const real per_bin = 1 / (real)bins;
    vec time = __builtin_convertvector(lane_numbers(), vec);
    for (ptrdiff_t t = 0; t < bins; t += LANES, time += LANES) {
        const fft_vec a = fft_scale(fft_untwisted(plan, bins, t, spectrum), per_bin);
        const vec later = IS_COMPLEX ? time : time + (real)bins;
        const fft_vec kept = {keep((mask)(time >= (real)from) & (mask)(time < (real)to), a.re),
                              keep((mask)(later >= (real)from) & (mask)(later < (real)to), a.im)};
        fft_store(spectrum, spectrum + bins, t, fft_twisted(plan, bins, t, kept));
    }
    fft_complex_forward(plan, bins, work, spectrum, spectrum);
}

#endif
