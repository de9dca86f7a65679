/* LMS whose step descends the gradient of the squared error (Mathews and Xie 1993). With ' for the
 * previous sample, the slope is Re(conj(e) * e' * (u . conj(u'))). */
#include "../engine/gain_rule.h"
#include "step_control.h"

INLINE scalar gain(rule_context *c, sample s) {
    const scalar effect = mul(packed_at(c->memory + LAST_ERROR, 0), s.overlap);
    return scaled(s.error, move_step(c->parameter, c->memory, s.error, effect, s.energy));
}

GAIN_FILTER(mathews, STEP_PARAMETERS, .uses_overlap = true, .memory = STEP_MEMORY);
