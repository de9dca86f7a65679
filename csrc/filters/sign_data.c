/* Sign-data and sign-sign LMS: w += step * e * conj(sign(u)), or with sign(e) for e. Unless
 * `normalize` is NaN, the step is divided by normalize + u . conj(u). */
#include "signs.h"

enum { STEP, LEAKAGE, NORMALIZE, SIGN, SIGN_OF_BOTH = 2 };
enum { ENERGY, OUTPUT, OVERLAP = OUTPUT + PLANES, SUMS = OVERLAP + PLANES };

typedef struct {
    real step, decay, eps;
    bool of_both;
} own_state;

#include "../engine/direct_filter.h"

typedef struct {
    scalar gain;
    real decay;
    bool leaky, normalised; /* constants, so that the plain rule pays for neither */
} pending;

#include "../engine/sweep.h"

INLINE own_state take_own(const tw_config *config, arena *memory) {
    const double *p = config->parameter;
    return (own_state){(real)p[STEP], (real)(1 - p[STEP] * p[LEAKAGE]), (real)p[NORMALIZE],
                       p[SIGN] == SIGN_OF_BOTH};
}

INLINE cvec updated(const pending *p, cvec w, cvec before) {
    return cv_mul_add(p->leaky ? cv_scaled(w, splat(p->decay)) : w, cv_splat(p->gain),
                      cv_conjugate(cv_sign(before)));
}

INLINE void measure(const direct_filter *f, const pending *p, ptrdiff_t i, cvec old, cvec w,
                    cvec before, cvec now, vec sums[SUMS]) {
    if (p->normalised)
        sums[ENERGY] += cv_abs2(now);
    add_product(sums + OUTPUT, old, now);
    add_product(sums + OVERLAP, cv_conjugate(cv_sign(before)), now);
}

INLINE bool conclude(direct_filter *f, pending *p, const real sums[SUMS], scalar d, scalar *y) {
    const own_state *o = &f->own;
    const scalar old = packed_at(sums + OUTPUT, 0);
    *y = mul_add(p->leaky ? scaled(old, p->decay) : old, p->gain, packed_at(sums + OVERLAP, 0));
    const scalar error = sub(d, *y);
    const real step = p->normalised ? normalised(o->step, o->eps, sums[ENERGY]) : o->step;
    p->gain = o->of_both ? times_sign(step, error) : scaled(error, step);
    p->decay = o->decay;
    return true;
}

INLINE ptrdiff_t learn_run(direct_filter *f, const stretch *s, ptrdiff_t t, ptrdiff_t end) {
    const planar first = regressor(f->config, s, t);
    if (f->own.decay == 1 && isnan(f->own.eps))
        return sweep_run(f, &(pending){ZERO, 1, false, false}, first, s, t, end);
    return sweep_run(f, &(pending){ZERO, 1, true, !isnan(f->own.eps)}, first, s, t, end);
}

INLINE void exchange_own(const direct_filter *f, tw_archive *archive) {}

static tw_needs needs(const tw_config *config) { return direct_needs(config, 4); }

DIRECT_FILTER(sign_data, "step leakage normalize sign", apply);
