/* Improved proportionate NLMS (Benesty and Gay 2002). Each weight has its own share of the step,
 *     k[i] = (1 - alpha) / 2 + (1 + alpha) / 2 * |w[i]| / mean(|w|),
 *     w += step * e * k * conj(u) / (eps + sum(k * |u|^2)). */
#include "../core/scalar.h"

enum { STEP, EPS, ALPHA };
enum { ENERGY, NORM, WEIGHTED_ENERGY, OUTPUT, SUMS = OUTPUT + PLANES };
#define OWN_EPS EPS

typedef struct {
    real step, even_share, sized_share;
} own_state;

#include "../engine/direct_filter.h"

typedef struct {
    scalar gain;
    real even, per_size; /* k = even + per_size * |w| */
    bool wide; /* a constant: so many weights that operations count for more than waiting */
} pending;

#include "../engine/sweep.h"

INLINE own_state take_own(const tw_config *config, arena *memory) {
    const double alpha = config->parameter[ALPHA];
    return (own_state){(real)config->parameter[STEP], (real)((1 - alpha) / 2),
                       (real)((1 + alpha) / 2 * weight_count(config))};
}

INLINE vec size_of(cvec w) { return IS_COMPLEX ? vsqrt(cv_abs2(w)) : vabs(w.re); }

INLINE cvec updated(const pending *p, cvec w, cvec before) {
    if (p->wide) {
        const cvec even = cv_splat(scaled(p->gain, p->even)),
                   sized = cv_splat(scaled(p->gain, p->per_size));
        return cv_mul_add(w, cv_add(even, cv_scaled(sized, size_of(w))), cv_conjugate(before));
    }
    const vec share = p->even + p->per_size * size_of(w);
    return cv_mul_add(w, cv_splat(p->gain), cv_scaled(cv_conjugate(before), share));
}

INLINE void measure(const direct_filter *f, const pending *p, ptrdiff_t i, cvec old, cvec w,
                    cvec before, cvec now, vec sums[SUMS]) {
    const vec size = size_of(w), power = cv_abs2(now);
    sums[ENERGY] += power;
    sums[NORM] += size;
    sums[WEIGHTED_ENERGY] += size * power;
    add_product(sums + OUTPUT, w, now);
}

INLINE bool conclude(direct_filter *f, pending *p, const real sums[SUMS], scalar d, scalar *y) {
    if (too_loud(f, sums[ENERGY]))
        return false;
    *y = packed_at(sums + OUTPUT, 0);
    /* With k times the norm, the wait for the next sample holds one division, not two. */
    const real even = f->own.even_share, sized = f->own.sized_share;
    const real base = f->eps + even * sums[ENERGY];
    real norm = sums[NORM], divisor = base * norm + sized * sums[WEIGHTED_ENERGY];
    if (UNLIKELY(!(divisor > SILENT_ENERGY && norm > SILENT_ENERGY))) {
        norm = norm > SILENT_ENERGY ? norm : 1;
        divisor = base * norm + sized * sums[WEIGHTED_ENERGY];
        divisor = divisor > SILENT_ENERGY ? divisor : INFINITY;
    }
    const scalar push = scaled(sub(d, *y), f->own.step);
    *p = (pending){{push.re / divisor, push.im / divisor}, even * norm, sized, p->wide};
    return true;
}

INLINE ptrdiff_t learn_run(direct_filter *f, const stretch *s, ptrdiff_t t, ptrdiff_t end) {
    const planar first = regressor(f->config, s, t);
    if (!IS_COMPLEX && f->n >= 32 * LANES)
        return sweep_run(f, &(pending){.wide = true}, first, s, t, end);
    return sweep_run(f, &(pending){.wide = false}, first, s, t, end);
}

INLINE void exchange_own(const direct_filter *f, tw_archive *archive) {}

static tw_needs needs(const tw_config *config) { return direct_needs(config, 8); }

DIRECT_FILTER(ipnlms, "step eps alpha", apply);
