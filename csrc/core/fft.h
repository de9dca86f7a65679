/* The FFT behind every block convolution.
 *
 * A transform has `bins` complex points; fft_bins() rounds up to a number that works. Signals and
 * spectra alike are 2 * bins reals with no gap. A spectrum is its real plane, then its imaginary
 * plane, and so is a complex signal; a real signal is 2 * bins samples in order.
 *
 *   complex   X[k] = sum x[t] exp(-2 pi i t k / bins)                    t < bins
 *   real      X[k] = sum x[t] exp(-2 pi i t (2 k - 1/2) / (2 bins))      t < 2 bins
 *
 * The real transform samples the spectrum half a bin off the usual grid. That needs no reordering
 * and has no special bin at 0 or Nyquist, so the same loops serve real and complex spectra. The one
 * difference: where a product of spectra wraps around in time, it changes sign. Overlap-save
 * discards those samples, for convolution (X * W) and correlation (conj(X) * E) alike.
 *
 * fft_forward and fft_inverse are the pair for the dtype being compiled; their signals have
 * FFT_SAMPLES(bins) samples. fft_vec and its helpers do arithmetic on spectra in any build.
 *
 * Inverses include the 1 / n. Input and output may be the same array, and need no alignment.
 * A plan is fft_plan_reals(bins) reals that the caller owns, filled by fft_plan(). It holds no
 * pointers, so it can be copied. Transforms only read it; they write to fft_work_reals(bins) reals
 * of work space. Both counts are multiples of 16, and both areas are fastest when aligned.
 */
#ifndef TW_FFT_H
#define TW_FFT_H

#include "simd.h"

#define FFT_TURN 6.283185307179586476925

/* Two radix-4 passes come first, so that all later ones move whole vectors of up to 16 lanes. */
enum { FFT_GRAIN = 16, FFT_MIN_BINS = 4 * FFT_GRAIN };

typedef struct {
    vec re, im;
} fft_vec;

typedef struct {
    real *re, *im;
} fft_planes;

/* The smallest size from `least` up: 16 times a product of 2, 3 and 5, on every instruction set. */
static inline ptrdiff_t fft_bins(ptrdiff_t least) {
    ptrdiff_t grains = (least < FFT_MIN_BINS ? FFT_MIN_BINS : least + FFT_GRAIN - 1) / FFT_GRAIN;
    for (;; grains++) {
        ptrdiff_t rest = grains;
        for (int prime = 2; prime <= 5; prime++)
            while (rest % prime == 0)
                rest /= prime;
        if (rest == 1)
            return grains * FFT_GRAIN;
    }
}

static inline ptrdiff_t fft_plan_reals(ptrdiff_t bins) { return 6 * bins; }

/* Four planes, spaced so that they do not share cache sets. */
static inline ptrdiff_t fft_work_reals(ptrdiff_t bins) { return 4 * (bins + FFT_GRAIN); }

static inline int fft_radix(ptrdiff_t length) {
    return length % 4 == 0 ? 4 : length % 2 == 0 ? 2 : length % 3 == 0 ? 3 : 5;
}

static inline void fft_root(real *re, real *im, ptrdiff_t power, ptrdiff_t order) {
    double angle = -FFT_TURN * (double)power / (double)order;
    *re = (real)cos(angle);
    *im = (real)sin(angle);
}

/* The real transform's twist, then each pass's twiddles: per lane in the two narrow passes. */
NOINLINE void fft_plan(real *plan, ptrdiff_t bins) {
    for (ptrdiff_t t = 0; t < bins; t++)
        fft_root(plan + t, plan + bins + t, -t, 4 * bins);
    plan += 2 * bins;
    for (ptrdiff_t run = 1; run < bins; run *= fft_radix(bins / run)) {
        ptrdiff_t length = bins / run, repeats = run < FFT_GRAIN ? run : 1;
        ptrdiff_t count = length / fft_radix(length) * repeats;
        for (int j = 1; j < fft_radix(length); j++, plan += 2 * count)
            for (ptrdiff_t i = 0; i < count; i++)
                fft_root(plan + i, plan + count + i, j * (i / repeats), length);
    }
}

INLINE fft_vec fft_load(const real *re, const real *im, ptrdiff_t i) {
    return (fft_vec){load(re + i), load(im + i)};
}

INLINE void fft_store(real *re, real *im, ptrdiff_t i, fft_vec a) {
    store(re + i, a.re);
    store(im + i, a.im);
}

INLINE fft_vec fft_add(fft_vec a, fft_vec b) { return (fft_vec){a.re + b.re, a.im + b.im}; }
INLINE fft_vec fft_sub(fft_vec a, fft_vec b) { return (fft_vec){a.re - b.re, a.im - b.im}; }
INLINE fft_vec fft_scale(fft_vec a, real c) { return (fft_vec){a.re * c, a.im * c}; }

INLINE fft_vec fft_mul(fft_vec a, fft_vec b) {
    return (fft_vec){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* conj(a) * b */
INLINE fft_vec fft_conj_mul(fft_vec a, fft_vec b) {
    return (fft_vec){a.re * b.re + a.im * b.im, a.re * b.im - a.im * b.re};
}

/* even - i odd, and even + i odd: the two outputs at opposite frequencies. */
INLINE void fft_mirror(fft_vec even, fft_vec odd, fft_vec *low, fft_vec *high) {
    *low = (fft_vec){even.re + odd.im, even.im - odd.re};
    *high = (fft_vec){even.re - odd.im, even.im + odd.re};
}

INLINE void fft_butterfly(fft_vec *a, int radix) {
    if (radix == 2) {
        fft_vec difference = fft_sub(a[0], a[1]);
        a[0] = fft_add(a[0], a[1]);
        a[1] = difference;
    } else if (radix == 3) {
        const real sine = (real)0.866025403784438646764;
        fft_vec sum = fft_add(a[1], a[2]), odd = fft_scale(fft_sub(a[1], a[2]), sine);
        fft_mirror(fft_sub(a[0], fft_scale(sum, (real)0.5)), odd, &a[1], &a[2]);
        a[0] = fft_add(a[0], sum);
    } else if (radix == 4) {
        fft_vec sum02 = fft_add(a[0], a[2]), sum13 = fft_add(a[1], a[3]);
        fft_mirror(fft_sub(a[0], a[2]), fft_sub(a[1], a[3]), &a[1], &a[3]);
        a[0] = fft_add(sum02, sum13);
        a[2] = fft_sub(sum02, sum13);
    } else {
        const real cos1 = (real)0.309016994374947424102, cos2 = (real)-0.809016994374947424102;
        const real sin1 = (real)0.951056516295153572116, sin2 = (real)0.587785252292473129169;
        fft_vec sum1 = fft_add(a[1], a[4]), odd1 = fft_sub(a[1], a[4]);
        fft_vec sum2 = fft_add(a[2], a[3]), odd2 = fft_sub(a[2], a[3]);
        fft_mirror(fft_add(fft_add(a[0], fft_scale(sum1, cos1)), fft_scale(sum2, cos2)),
                   fft_add(fft_scale(odd1, sin1), fft_scale(odd2, sin2)), &a[1], &a[4]);
        fft_mirror(fft_add(fft_add(a[0], fft_scale(sum1, cos2)), fft_scale(sum2, cos1)),
                   fft_sub(fft_scale(odd1, sin2), fft_scale(odd2, sin1)), &a[2], &a[3]);
        a[0] = fft_add(a[0], fft_add(sum1, sum2));
    }
}

#define FFT_ZIPPED(l, run) ((l) / (run) % 2 * LANES + (l) / (2 * (run)) * (run) + (l) % (run))
#define FFT_ZIPPED_1(l, half) (FFT_ZIPPED(l, 1) + (half) * LANES / 2)
#define FFT_ZIPPED_4(l, half) (FFT_ZIPPED(l, 4) + (half) * LANES / 2)

INLINE void fft_zip(vec *low, vec *high, int run) {
    const vec a = *low, b = *high;
    *low = run == 1 ? SHUFFLE(a, b, FFT_ZIPPED_1, 0) : SHUFFLE(a, b, FFT_ZIPPED_4, 0);
    *high = run == 1 ? SHUFFLE(a, b, FFT_ZIPPED_1, 1) : SHUFFLE(a, b, FFT_ZIPPED_4, 1);
}

/* Deals four vectors out to 4 * LANES reals, `run` lanes from each in turn. */
INLINE void fft_deal(real *out, vec a, vec b, vec c, vec d, int run) {
    if (run < LANES) {
        fft_zip(&a, &c, run);
        fft_zip(&b, &d, run);
        fft_zip(&a, &b, run);
        fft_zip(&c, &d, run);
    }
    int step = run < LANES ? LANES : run;
    store(out, a);
    store(out + step, b);
    store(out + 2 * step, c);
    store(out + 3 * step, d);
}

/* A Stockham pass takes inputs bins / radix apart and writes its outputs in alternating runs of
 * `run` points. Here the runs (1 or 4) may be shorter than a vector. */
INLINE void fft_narrow_pass(fft_planes out, const real *re, const real *im, const real *twiddles,
                            ptrdiff_t bins, int run) {
    ptrdiff_t quarter = bins / 4;
    for (ptrdiff_t next = 0; next < quarter; next += LANES) {
        ptrdiff_t i = next < quarter - LANES ? next : quarter - LANES; /* the last may overlap */
        fft_vec a[4];
        UNROLLED (j, 4)
            a[j] = fft_load(re, im, i + j * quarter);
        fft_butterfly(a, 4);
        UNROLLED (j, 3)
            a[j + 1] =
                fft_mul(a[j + 1], fft_load(twiddles, twiddles + quarter, 2 * j * quarter + i));
        ptrdiff_t to = run <= LANES ? 4 * i : 4 * i - 3 * (i % run);
        fft_deal(out.re + to, a[0].re, a[1].re, a[2].re, a[3].re, run);
        fft_deal(out.im + to, a[0].im, a[1].im, a[2].im, a[3].im, run);
    }
}

INLINE void fft_wide_pass(fft_planes out, fft_planes in, const real *twiddles, ptrdiff_t runs,
                          ptrdiff_t run, int radix) {
    ptrdiff_t apart = runs * run;
    for (ptrdiff_t r = 0; r < runs; r++) {
        fft_vec roots[4], a[5];
        UNROLLED (j, radix - 1)
            roots[j] = (fft_vec){splat(twiddles[2 * j * runs + r]),
                                 splat(twiddles[(2 * j + 1) * runs + r])};
        for (ptrdiff_t i = 0; i < run; i += LANES) {
            UNROLLED (j, radix)
                a[j] = fft_load(in.re, in.im, r * run + j * apart + i);
            fft_butterfly(a, radix);
            if (r > 0)
                UNROLLED (j, radix - 1)
                    a[j + 1] = fft_mul(a[j + 1], roots[j]);
            UNROLLED (j, radix)
                fft_store(out.re, out.im, (r * radix + j) * run + i, a[j]);
        }
    }
}

/* The forward transform. With the planes of input and output swapped, it is the inverse. */
NOINLINE void fft_passes(const real *plan, ptrdiff_t bins, real *work, const real *re,
                         const real *im, real *out_re, real *out_im) {
    ptrdiff_t pitch = bins + FFT_GRAIN;
    fft_planes spare = {work, work + pitch}, in = {work + 2 * pitch, work + 3 * pitch};
    const real *twiddles = plan + 2 * bins;
    fft_narrow_pass(spare, re, im, twiddles, bins, 1);
    fft_narrow_pass(in, spare.re, spare.im, twiddles + 3 * bins / 2, bins, 4);
    twiddles += 3 * bins;
    for (ptrdiff_t run = FFT_GRAIN, runs = bins / FFT_GRAIN; runs > 1;) {
        int radix = fft_radix(runs);
        fft_planes out = runs == radix ? (fft_planes){out_re, out_im} : spare;
        if (radix == 4)
            fft_wide_pass(out, in, twiddles, runs /= 4, run, 4);
        else if (radix == 2)
            fft_wide_pass(out, in, twiddles, runs /= 2, run, 2);
        else if (radix == 3)
            fft_wide_pass(out, in, twiddles, runs /= 3, run, 3);
        else
            fft_wide_pass(out, in, twiddles, runs /= 5, run, 5);
        twiddles += 2 * (radix - 1) * runs;
        run *= radix;
        spare = in;
        in = out;
    }
}

static inline void fft_complex_forward(const real *plan, ptrdiff_t bins, real *work,
                                       const real *signal, real *spectrum) {
    fft_passes(plan, bins, work, signal, signal + bins, spectrum, spectrum + bins);
}

static inline void fft_complex_inverse(const real *plan, ptrdiff_t bins, real *work,
                                       const real *spectrum, real *signal) {
    fft_passes(plan, bins, work, spectrum + bins, spectrum, signal + bins, signal);
    real scale = 1 / (real)bins;
    for (ptrdiff_t t = 0; t < 2 * bins; t += LANES)
        store(signal + t, load(signal + t) * scale);
}

/* The two halves of a real signal, taken as planes and twisted, have the complex transform. */
static inline void fft_real_forward(const real *plan, ptrdiff_t bins, real *work,
                                    const real *signal, real *spectrum) {
    for (ptrdiff_t t = 0; t < bins; t += LANES)
        fft_store(spectrum, spectrum + bins, t,
                  fft_mul(fft_load(plan, plan + bins, t), fft_load(signal, signal + bins, t)));
    fft_complex_forward(plan, bins, work, spectrum, spectrum);
}

static inline void fft_real_inverse(const real *plan, ptrdiff_t bins, real *work,
                                    const real *spectrum, real *signal) {
    fft_passes(plan, bins, work, spectrum + bins, spectrum, signal + bins, signal);
    real scale = 1 / (real)bins;
    for (ptrdiff_t t = 0; t < bins; t += LANES) {
        fft_vec twist = fft_scale(fft_load(plan, plan + bins, t), scale);
        fft_store(signal, signal + bins, t,
                  fft_conj_mul(twist, fft_load(signal, signal + bins, t)));
    }
}

#define FFT_SAMPLES(bins) (IS_COMPLEX ? (bins) : 2 * (bins))

/* The size for signals of at least `samples` scalars. */
static inline ptrdiff_t fft_bins_for(ptrdiff_t samples) {
    return fft_bins(IS_COMPLEX ? samples : (samples + 1) / 2);
}

NOINLINE void fft_forward(const real *plan, ptrdiff_t bins, real *work, const real *signal,
                          real *spectrum) {
    (IS_COMPLEX ? fft_complex_forward : fft_real_forward)(plan, bins, work, signal, spectrum);
}

NOINLINE void fft_inverse(const real *plan, ptrdiff_t bins, real *work, const real *spectrum,
                          real *signal) {
    (IS_COMPLEX ? fft_complex_inverse : fft_real_inverse)(plan, bins, work, spectrum, signal);
}

#endif
