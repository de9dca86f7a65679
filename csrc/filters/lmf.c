/* Least mean fourth (Walach and Widrow 1984): w += step * |e|^2 * e * conj(u). */
#include "../engine/gain_rule.h"

INLINE scalar gain(rule_context *c, sample s) {
    return scaled(scaled(s.error, c->parameter[STEP]), abs2(s.error));
}

GAIN_FILTER(lmf, "step leakage", .normalised = false);
