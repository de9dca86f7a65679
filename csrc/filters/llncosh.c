/* Least log hyperbolic cosine (Liu and Jiang 2020):
 *     w += step * tanh(sharpness * |e|) * e / |e| * conj(u). */
#include "../engine/gain_rule.h"

enum { SHARPNESS = LEAKAGE + 1 };

INLINE scalar gain(rule_context *c, sample s) {
    const real step = c->parameter[STEP], sharpness = c->parameter[SHARPNESS];
    const real z = sharpness * sharpness * abs2(s.error), z2 = z * z;
    if (z < 1) {
        /* tanh(x) / x at z = x^2 by Lambert's continued fraction, exact here to rounding. */
        const real above = ((real)34459425 + 4729725 * z) + z2 * ((135135 + 990 * z) + z2);
        const real below = ((real)34459425 + 16216200 * z) + z2 * ((945945 + 13860 * z) + 45 * z2);
        return scaled(scaled(s.error, step * sharpness), above / below);
    }
    real size = magnitude(s.error);
    if (IS_COMPLEX && UNLIKELY(size > REAL_MAX))
        size = MATH(hypot)(s.error.re, s.error.im);
    const real fall = MATH(exp)(-2 * MATH(fabs)(sharpness) * size);
    const real scale = MATH(copysign)(1, sharpness) * step / size;
    return scaled(scaled(s.error, scale), (1 - fall) / (1 + fall));
}

GAIN_FILTER(llncosh, "step leakage sharpness", .normalised = false);
