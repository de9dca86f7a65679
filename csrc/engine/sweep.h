/* One pass over the weights per sample: it applies the update that the last sample left pending,
 * and takes this sample's sums while the weights are in registers. A rule that sums with the
 * weights from before that update, and corrects the sums for it, waits half as long for each
 * sample.
 *
 * Before including this, a rule's file includes direct_filter.h and defines `pending` and SUMS, the
 * number of real sums that it takes. */
#ifndef TW_SWEEP_H
#define TW_SWEEP_H

/* A vector of weights after the pending update; `before` is the last sample's regressor. */
INLINE cvec updated(const pending *, cvec w, cvec before);
/* Adds to the sums for the vector of weights at i, given as before that update and after. */
INLINE void measure(const direct_filter *, const pending *, ptrdiff_t i, cvec old, cvec w,
                    cvec before, cvec now, vec sums[SUMS]);
/* Finds the output, and sets the next update. False if the sample is `too_loud`. */
INLINE bool conclude(direct_filter *, pending *, const real sums[SUMS], scalar d, scalar *y);

/* Adds to a sum that takes PLANES places. */
INLINE void add_product(vec *sum, cvec a, cvec b) {
    const cvec total = cv_mul_add((cvec){sum[0], sum[IS_COMPLEX]}, a, b);
    sum[IS_COMPLEX] = total.im;
    sum[0] = total.re;
}

INLINE void sweep_vector(const direct_filter *f, const pending *p, ptrdiff_t i, cvec before,
                         cvec now, vec sums[SUMS]) {
    const cvec old = cv_load(f->w, i), w = updated(p, old, before);
    cv_store(f->w, i, w);
    measure(f, p, i, old, w, before, now, sums);
}

INLINE void sweep(const direct_filter *f, const pending *p, planar before, planar now,
                  real totals[SUMS]) {
    enum { CHAINS = SUMS > 3 ? 2 : 4 };
    vec sums[CHAINS][SUMS] = {0};
    ptrdiff_t i = 0;
    if (f->n >= CHAINS * LANES) {
        for (; i + CHAINS * LANES <= f->n; i += CHAINS * LANES)
            UNROLLED (k, CHAINS) {
                const ptrdiff_t j = i + k * LANES;
                sweep_vector(f, p, j, cv_load(before, j), cv_load(now, j), sums[k]);
            }
        UNROLLED (k, CHAINS - 1)
            UNROLLED (m, SUMS)
                sums[0][m] += sums[k + 1][m];
    }
    for (; i + LANES <= f->n; i += LANES)
        sweep_vector(f, p, i, cv_load(before, i), cv_load(now, i), sums[0]);
    if (i < f->n)
        sweep_vector(f, p, i, cv_load_first(before, i, f->n - i), cv_load_first(now, i, f->n - i),
                     sums[0]);
    UNROLLED (m, SUMS)
        totals[m] = sum_lanes(sums[0][m]);
}

/* `p` must leave the weights as they are at first. Afterwards, nothing is left pending for them. */
INLINE ptrdiff_t sweep_run(direct_filter *shared, pending *p, planar before, const stretch *s,
                           ptrdiff_t t, ptrdiff_t end) {
    direct_filter f = *shared; /* copies that the stores below cannot alias */
    const stretch samples = *s;
    for (planar now = regressor(f.config, s, t); t < end; t++) {
        real sums[SUMS];
        scalar y;
        sweep(&f, p, before, now, sums);
        if (!conclude(&f, p, sums, at(samples.d, t), &y))
            break;
        put(samples.y, t, y);
        record_weights(&f, &samples, t);
        before = now;
        now = advanced(now, samples.pitch);
    }
    for (ptrdiff_t i = 0; t == end && i < f.n; i += LANES)
        cv_store(f.w, i,
                 updated(p, cv_load(f.w, i), cv_load_first(before, i, MIN(f.n - i, LANES))));
    shared->peak = f.peak;
    return t;
}

#endif
