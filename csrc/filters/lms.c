/* Least mean squares (Widrow and Hoff 1960): w += step * e * conj(u). */
#include "../engine/gain_rule.h"

INLINE scalar gain(rule_context *c, sample s) { return scaled(s.error, c->parameter[STEP]); }

GAIN_FILTER(lms, "step leakage", .linear = true);
