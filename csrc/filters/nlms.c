/* Normalised LMS (Nagumo and Noda 1967): w += step * e * conj(u) / (eps + u . conj(u)). */
#include "../engine/gain_rule.h"

INLINE scalar gain(rule_context *c, sample s) {
    return scaled(s.error, normalised(c->parameter[STEP], c->parameter[EPS], s.energy));
}

GAIN_FILTER(nlms, "step leakage eps", .normalised = true, .linear = true);
