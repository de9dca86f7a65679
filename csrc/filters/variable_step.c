/* LMS whose step descends the gradient of the squared error through phi, the derivative of the
 * weights by the step. With ' for the previous sample, the slope is Re(conj(e) * (u . phi)), and
 *     phi = smoothing * phi + e' * conj(u')                  (Ang and Farhang-Boroujeny 2001)
 *     phi = phi + (e' - step' * (u' . phi)) * conj(u')       (Benveniste, Metivier and Priouret
 * 1990) A `lagged` slope has u' for u. */
#include "step_control.h"

enum { LEAKAGE = 1, SMOOTHING = STEP_PARAMETER_COUNT, RULE, LAGGED, BENVENISTE = 2 };
enum { ENERGY, ALONG_NOW, ALONG_BEFORE = ALONG_NOW + PLANES, SUMS = ALONG_BEFORE + PLANES };

typedef struct {
    planar phi, previous;
    real *memory;
} own_state;

#include "../engine/direct_filter.h"

typedef struct {
    real parameter[STEP_PARAMETER_COUNT], memory[STEP_MEMORY];
    scalar gain, phi_gain;
    real decay, phi_decay;
    bool exact, lagged;
} pending;

#include "../engine/sweep.h"

INLINE own_state take_own(const tw_config *config, arena *memory) {
    own_state o;
    o.phi = take_planar(memory, padded(weight_count(config)));
    o.previous = take_planar(memory, weight_count(config));
    o.memory = take_reals(memory, STEP_MEMORY);
    return o;
}

INLINE cvec updated(const pending *p, cvec w, cvec before) {
    return cv_mul_add(cv_scaled(w, splat(p->decay)), cv_splat(p->gain), cv_conjugate(before));
}

INLINE void add_product(vec *sum, cvec a, cvec b) {
    const cvec total = cv_mul_add((cvec){sum[0], sum[IS_COMPLEX]}, a, b);
    sum[IS_COMPLEX] = total.im;
    sum[0] = total.re;
}

INLINE void measure(const direct_filter *f, const pending *p, ptrdiff_t i, cvec w, cvec before,
                    cvec now, vec sums[SUMS]) {
    const cvec phi = cv_mul_add(cv_scaled(cv_load(f->own.phi, i), splat(p->phi_decay)),
                                cv_splat(p->phi_gain), cv_conjugate(before));
    cv_store(f->own.phi, i, phi);
    sums[ENERGY] += cv_abs2(now);
    add_product(sums + ALONG_NOW, phi, now);
    if (p->lagged)
        add_product(sums + ALONG_BEFORE, phi, before);
}

INLINE void prepare_phi(pending *p, scalar along) {
    const scalar error = packed_at(p->memory + LAST_ERROR, 0);
    p->phi_gain =
        p->exact ? sub(error, scaled(along, current_step(p->parameter, p->memory))) : error;
}

INLINE bool conclude(direct_filter *f, pending *p, scalar error, const real sums[SUMS]) {
    const scalar now = packed_at(sums + ALONG_NOW, 0), before = packed_at(sums + ALONG_BEFORE, 0);
    const real slope = mul(conjugate(error), p->lagged ? before : now).re;
    p->gain = scaled(error, move_step(p->parameter, p->memory, slope, sums[ENERGY]));
    p->decay = 1 - p->parameter[FIRST_STEP] * p->parameter[LEAKAGE];
    packed_put(p->memory + LAST_ERROR, 0, error);
    prepare_phi(p, now);
    return true;
}

INLINE ptrdiff_t learn_variant(direct_filter *f, const stretch *s, ptrdiff_t t, ptrdiff_t end,
                               bool lagged) {
    const double *parameter = f->config->parameter;
    const own_state o = f->own;
    pending p = {.decay = 1, .exact = parameter[RULE] == BENVENISTE, .lagged = lagged};
    p.phi_decay = p.exact ? 1 : (real)parameter[SMOOTHING];
    UNROLLED (i, STEP_PARAMETER_COUNT)
        p.parameter[i] = (real)parameter[i];
    memcpy(p.memory, o.memory, sizeof p.memory);
    prepare_phi(&p, p.exact ? dot(o.phi, o.previous, f->n) : ZERO);
    sweep_run(f, &p, o.previous, s, t, end);
    memcpy(o.memory, p.memory, sizeof p.memory);
    copy(o.previous, regressor(f->config, s, end - 1), f->n);
    f->overflowed = !reals_finite(o.memory, STEP_MEMORY) || !all_finite(o.phi, f->n);
    return end;
}

INLINE ptrdiff_t learn_run(direct_filter *f, const stretch *s, ptrdiff_t t, ptrdiff_t end) {
    return f->config->parameter[LAGGED] ? learn_variant(f, s, t, end, true)
                                        : learn_variant(f, s, t, end, false);
}

INLINE void exchange_own(const direct_filter *f, tw_archive *archive) {
    exchange_reals(archive, "memory", f->own.memory, STEP_MEMORY);
    exchange_planar(archive, "previous", f->own.previous, f->n);
    exchange_planar(archive, "phi", f->own.phi, f->n);
}

static tw_needs needs(const tw_config *config) { return direct_needs(config, 8); }

DIRECT_FILTER(variable_step, STEP_PARAMETERS " smoothing rule lagged", apply);
