/* Sign-error LMS: w += step * sign(e) * conj(u). Unless `normalize` is NaN, the step is divided by
 * normalize + u . conj(u). */
#include "../engine/gain_rule.h"
#include "signs.h"

enum { NORMALIZE = LEAKAGE + 1 };

INLINE scalar gain(rule_context *c, sample s) {
    const real step = c->parameter[STEP], eps = c->parameter[NORMALIZE];
    return times_sign(isnan(eps) ? step : normalised(step, eps, s.energy), s.error);
}

GAIN_FILTER(sign_error, "step leakage normalize", .normalised = false);
