/* One pass over the weights per sample: it applies the update that the last sample left pending,
 * and takes this sample's sums from the fresh weights while they are in registers.
 *
 * Before including this, a rule's file includes direct_filter.h and defines `pending` and SUMS, the
 * number of real sums that it takes beside the output. */
#ifndef TW_SWEEP_H
#define TW_SWEEP_H

/* A vector of weights after the pending update; `before` is the last sample's regressor. */
INLINE cvec updated(const pending *, cvec w, cvec before);
/* Adds to the sums for the vector of weights at i. */
INLINE void measure(const direct_filter *, const pending *, ptrdiff_t i, cvec w, cvec before,
                    cvec now, vec sums[SUMS]);
/* Sets the next update from the error and the sums. False if it is `too_loud`. */
INLINE bool conclude(direct_filter *, pending *, scalar error, const real sums[SUMS]);

typedef struct {
    cvec output;
    vec own[SUMS];
} sweep_sums;

INLINE void sweep_vector(const direct_filter *f, const pending *p, ptrdiff_t i, cvec before,
                         cvec now, sweep_sums *sums) {
    const cvec w = updated(p, cv_load(f->w, i), before);
    cv_store(f->w, i, w);
    sums->output = cv_mul_add(sums->output, w, now);
    measure(f, p, i, w, before, now, sums->own);
}

INLINE sweep_sums sweep(const direct_filter *f, const pending *p, planar before, planar now) {
    enum { CHAINS = IS_COMPLEX || SUMS > 2 ? 2 : 4 };
    sweep_sums sums[CHAINS] = {0};
    ptrdiff_t i = 0;
    if (f->n >= CHAINS * LANES) {
        for (; i + CHAINS * LANES <= f->n; i += CHAINS * LANES)
            UNROLLED (k, CHAINS) {
                const ptrdiff_t j = i + k * LANES;
                sweep_vector(f, p, j, cv_load(before, j), cv_load(now, j), &sums[k]);
            }
        UNROLLED (k, CHAINS - 1) {
            sums[0].output = cv_add(sums[0].output, sums[k + 1].output);
            UNROLLED (m, SUMS)
                sums[0].own[m] += sums[k + 1].own[m];
        }
    }
    for (; i + LANES <= f->n; i += LANES)
        sweep_vector(f, p, i, cv_load(before, i), cv_load(now, i), sums);
    if (i < f->n)
        sweep_vector(f, p, i, cv_load_first(before, i, f->n - i), cv_load_first(now, i, f->n - i),
                     sums);
    return sums[0];
}

/* `p` must leave the weights as they are at first. Afterwards, nothing is left pending for them. */
INLINE ptrdiff_t sweep_run(direct_filter *shared, pending *p, planar before, const stretch *s,
                           ptrdiff_t t, ptrdiff_t end) {
    direct_filter f = *shared; /* copies that the stores below cannot alias */
    const stretch samples = *s;
    for (; t < end; t++) {
        const planar now = regressor(f.config, &samples, t);
        const sweep_sums lanes = sweep(&f, p, before, now);
        const scalar y = cv_sum(lanes.output);
        real sums[SUMS];
        UNROLLED (m, SUMS)
            sums[m] = sum_lanes(lanes.own[m]);
        if (!conclude(&f, p, sub(at(samples.d, t), y), sums))
            break;
        put(samples.y, t, y);
        record_weights(&f, &samples, t);
        before = now;
    }
    for (ptrdiff_t i = 0; t == end && i < f.n; i += LANES)
        cv_store(f.w, i,
                 updated(p, cv_load(f.w, i), cv_load_first(before, i, MIN(f.n - i, LANES))));
    shared->peak = f.peak;
    return t;
}

#endif
