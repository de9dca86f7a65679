/* Generalised maximum correntropy (Chen, Xing, Zhao, Zheng and Principe 2016):
 *     w += step * exp(-sharpness * |e|^shape) * |e|^(shape - 2) * e * conj(u). */
#include "../engine/gain_rule.h"

enum { SHAPE = LEAKAGE + 1, SHARPNESS };

/* The next sample waits on this. Near zero, where a settled filter stays, Taylor's series summed
 * as a tree is as exact as the library's function and done in half the time. */
INLINE real quick_exp(real x) {
    if (UNLIKELY(!(MATH(fabs)(x) < (real)0.25)))
        return MATH(exp)(x);
#define TERMS(factorial, k) ((real)(1.0 / (factorial)) + x * (real)(1.0 / (factorial) / ((k) + 1)))
    const real x2 = x * x, x4 = x2 * x2;
    const real low = (TERMS(1, 0) + x2 * TERMS(2, 2)) + x4 * (TERMS(24, 4) + x2 * TERMS(720, 6));
    return REAL_BYTES == 4 ? low : low + x4 * x4 * (TERMS(40320, 8) + x2 * TERMS(3628800, 10));
}

INLINE scalar gain(rule_context *c, sample s) {
    const real shape = c->parameter[SHAPE], power = abs2(s.error);
    const real falloff = -c->parameter[SHARPNESS] * power;
    const scalar lms = scaled(s.error, c->parameter[STEP]);
    if (shape == 2)
        return scaled(lms, quick_exp(falloff));
    if (UNLIKELY(!(power >= REAL_MIN && power <= REAL_MAX)))
        return ZERO;
    const real slope = shape == 4 ? power : MATH(pow)(power, shape / 2 - 1);
    return scaled(lms, MIN(slope, REAL_MAX) * quick_exp(falloff * slope));
}

GAIN_FILTER(gmcc, "step leakage shape sharpness", .normalised = false);
