/* Normalised least mean fourth: w += step * |e|^2 * e * conj(u) / (eps + u . conj(u)).
 * That depends on the signals' scale, so with the default eps it is further divided by
 * eps + u . conj(u) + |e|^2 (Eweda 2012), which makes it stable wherever NLMS is. */
#include "../engine/gain_rule.h"

INLINE scalar gain(rule_context *c, sample s) {
    const real eps = c->parameter[EPS], power = abs2(s.error);
    const scalar nlms = scaled(s.error, normalised(c->parameter[STEP], eps, s.energy));
    return scaled(nlms, c->guarded ? normalised(power, eps + s.energy, power) : power);
}

GAIN_FILTER(nlmf, "step leakage eps", .normalised = true);
