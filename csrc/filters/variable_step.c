/* LMS whose step descends the gradient of the squared error through phi, the derivative of the
 * weights by the step. With ' for the previous sample, the slope is Re(conj(e) * (u . phi)), and
 *     phi = smoothing * phi + e' * conj(u')                  (Ang and Farhang-Boroujeny 2001)
 *     phi = phi + (e' - step' * (u' . phi)) * conj(u')       (Benveniste, Metivier and Priouret
 * 1990) A `lagged` slope has u' for u. */
#include "step_control.h"

enum { LEAKAGE = 1, SMOOTHING = STEP_PARAMETER_COUNT, RULE, LAGGED, BENVENISTE = 2 };
enum { ENERGY, OUTPUT, ALONG = OUTPUT + PLANES, OVERLAP = ALONG + PLANES, SUMS = OVERLAP + PLANES };

typedef struct {
    planar phi, previous;
    real *memory;
} own_state;

#include "../engine/direct_filter.h"

typedef struct {
    real parameter[STEP_PARAMETER_COUNT], memory[STEP_MEMORY];
    scalar gain, phi_gain;
    scalar along; /* u' . phi, before the pending change */
    real energy;  /* of u' */
    real decay, next_decay, phi_decay;
    bool exact, lagged;
    bool leaky; /* a constant, so that the plain rule does not pay for it */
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
    return cv_mul_add(p->leaky ? cv_scaled(w, splat(p->decay)) : w, cv_splat(p->gain),
                      cv_conjugate(before));
}

INLINE void measure(const direct_filter *f, const pending *p, ptrdiff_t i, cvec old, cvec w,
                    cvec before, cvec now, vec sums[SUMS]) {
    const cvec phi = cv_load(f->own.phi, i);
    cv_store(f->own.phi, i,
             cv_mul_add(cv_scaled(phi, splat(p->phi_decay)), cv_splat(p->phi_gain),
                        cv_conjugate(before)));
    sums[ENERGY] += cv_abs2(now);
    add_product(sums + OUTPUT, old, now);
    add_product(sums + ALONG, phi, now);
    add_product(sums + OVERLAP, cv_conjugate(before), now);
}

INLINE void prepare_phi(pending *p) {
    const scalar error = packed_at(p->memory + LAST_ERROR, 0);
    p->phi_gain =
        p->exact ? sub(error, scaled(p->along, current_step(p->parameter, p->memory))) : error;
}

INLINE bool conclude(direct_filter *f, pending *p, const real sums[SUMS], scalar d, scalar *y) {
    const scalar overlap = packed_at(sums + OVERLAP, 0);
    const scalar old = scaled(packed_at(sums + OUTPUT, 0), p->decay);
    const scalar error = mul_sub(sub(d, old), p->gain, overlap);
    const scalar before = add(scaled(p->along, p->phi_decay), scaled(p->phi_gain, p->energy));
    *y = mul_add(old, p->gain, overlap);
    p->along = mul_add(scaled(packed_at(sums + ALONG, 0), p->phi_decay), p->phi_gain, overlap);
    p->energy = sums[ENERGY];
    p->gain = scaled(
        error, move_step(p->parameter, p->memory, error, p->lagged ? before : p->along, p->energy));
    p->decay = p->next_decay;
    prepare_phi(p);
    return true;
}

INLINE ptrdiff_t learn_variant(direct_filter *f, const stretch *s, ptrdiff_t t, ptrdiff_t end,
                               bool leaky) {
    const double *parameter = f->config->parameter;
    const own_state o = f->own;
    pending p = {.decay = 1,
                 .exact = parameter[RULE] == BENVENISTE,
                 .lagged = parameter[LAGGED],
                 .leaky = leaky};
    p.next_decay = leaky ? (real)(1 - parameter[FIRST_STEP] * parameter[LEAKAGE]) : 1;
    p.phi_decay = p.exact ? 1 : (real)parameter[SMOOTHING];
    UNROLLED (i, STEP_PARAMETER_COUNT)
        p.parameter[i] = (real)parameter[i];
    memcpy(p.memory, o.memory, sizeof p.memory);
    p.along = dot(o.phi, o.previous, f->n);
    p.energy = energy_of(o.previous, f->n);
    prepare_phi(&p);
    sweep_run(f, &p, o.previous, s, t, end);
    memcpy(o.memory, p.memory, sizeof p.memory);
    copy(o.previous, regressor(f->config, s, end - 1), f->n);
    f->overflowed = !reals_finite(o.memory, STEP_MEMORY) || !all_finite(o.phi, f->n);
    return end;
}

INLINE ptrdiff_t learn_run(direct_filter *f, const stretch *s, ptrdiff_t t, ptrdiff_t end) {
    return f->config->parameter[LEAKAGE] ? learn_variant(f, s, t, end, true)
                                         : learn_variant(f, s, t, end, false);
}

INLINE void exchange_own(const direct_filter *f, tw_archive *archive) {
    exchange_reals(archive, "memory", f->own.memory, STEP_MEMORY);
    exchange_planar(archive, "previous", f->own.previous, f->n);
    exchange_planar(archive, "phi", f->own.phi, f->n);
}

static tw_needs needs(const tw_config *config) { return direct_needs(config, 8); }

DIRECT_FILTER(variable_step, STEP_PARAMETERS " smoothing rule lagged", apply);
