/* Generalised normalised gradient descent (Mandic 2004): NLMS whose eps descends the gradient of
 * the squared error. With ' for the previous sample, eps -= rate * step * Re(conj(e) * e' * (u .
 * conj(u'))) / (eps + u' . conj(u'))^2. That move is a pure number, whatever the signals' scale. So
 * with the default eps it is taken in units of the input's level, and eps stays between level.h's
 * value and a few times that level. */
#include "../engine/gain_rule.h"

enum { RATE = EPS + 1 };
enum { ADDED_EPS, LAST_ENERGY, LAST_ERROR, MEMORY = LAST_ERROR + PLANES };

/* Both are multiples of level.h's eps, which is 1/500 of the level. */
#define LEVEL ((real)500)
#define MOST_ADDED (16 * LEVEL)

/* The textbook rule lets eps go below zero. */
INLINE real inverse(real divisor) {
    return UNLIKELY(!(MATH(fabs)(divisor) > SILENT_ENERGY)) ? 0 : 1 / divisor;
}

INLINE scalar gain_in(rule_context *c, sample s, const bool guarded) {
    real *m = c->memory;
    const real step = c->parameter[STEP], eps = c->parameter[EPS], unit = guarded ? eps : 1;
    const real last = inverse(eps + m[LAST_ENERGY] + unit * m[ADDED_EPS]);
    const real rate = c->parameter[RATE] * step * (guarded ? LEVEL : 1);
    const scalar slope =
        mul(scaled(scaled(packed_at(m + LAST_ERROR, 0), rate), last), scaled(s.overlap, last));
    m[ADDED_EPS] = mul_sub(from_real(m[ADDED_EPS]), conjugate(s.error), slope).re;
    if (guarded)
        m[ADDED_EPS] = MIN(MAX(m[ADDED_EPS], 0), MOST_ADDED);
    m[LAST_ENERGY] = s.energy;
    packed_put(m + LAST_ERROR, 0, s.error);
    return scaled(scaled(s.error, step), inverse(eps + s.energy + unit * m[ADDED_EPS]));
}

INLINE scalar gain(rule_context *c, sample s) {
    return c->guarded ? gain_in(c, s, true) : gain_in(c, s, false);
}

GAIN_FILTER(gngd, "step leakage eps rate", .normalised = true, .uses_overlap = true,
            .memory = MEMORY);
