/* What keeps the echo canceller from harm: a DC offset, overflow, and a useless output. */
#ifndef TW_ECHO_GUARDS_H
#define TW_ECHO_GUARDS_H

#include "echo_state.h"

/* Takes the microphone's DC offset out of the block's target and error, where it would pass for a
 * loud near end. */
static void remove_offset(const canceller *c) {
    const partitioned *f = &c->f;
    findings *found = c->found;
    const double learned = (double)f->now->learned, *offset = found->offset;
    /* An offset that the microphone no longer shows is estimated afresh. */
    const double mic = energy_of(f->desired, f->block);
    if (4 * mic <= learned * (offset[0] * offset[0] + offset[1] * offset[1]))
        found->offset[0] = found->offset[1] = found->offset_age = 0;
    if (mic == 0)
        return;
    found->offset_age++;
    const double rate = MAX(OFFSET_RATE * c->memory->pace, 1 / found->offset_age);
    /* Steps are bounded by the usual error, so that one wild sample leaves no lasting mark. */
    const double usual = found->offset_age > 1 ? sqrt(found->last_error / learned) : INFINITY;
    UNROLLED (part, PLANES) {
        real *restrict error = plane(time_signal(f), part) + f->block;
        real *restrict target = plane(f->desired, part);
        vec sum = splat(0);
        for (ptrdiff_t i = 0; i < f->block; i += LANES)
            sum += load_first(error + i, MIN(f->block - i, LANES));
        const double change = sum_lanes(sum) / learned - offset[part];
        if (isfinite(change))
            found->offset[part] += rate * clamp(change, -usual, usual);
        const real level = (real)offset[part];
        for (ptrdiff_t i = 0, count = f->block; i < count; i++) {
            error[i] -= level * f->wanted[i];
            target[i] -= level * f->wanted[i];
        }
    }
}

/* An error that is small beside the `echo` to expect does not count against the filter. */
static void update_trust(const canceller *c, double mic, double error, double echo) {
    findings *found = c->found;
    const double slack = error > mic ? TRUST_FLOOR * echo : 0;
    const double benefit = log((mic + slack + DBL_MIN) / (error + slack + DBL_MIN));
    found->trust = clamp(found->trust + c->memory->pace * benefit, -DOUBT_LIMIT, TRUST_LIMIT);
    found->trusted = found->trust > (found->trusted ? 0 : TRUST_NEEDED);
}

static real largest_power(planar a, ptrdiff_t count) {
    vec largest = splat(0);
    for (ptrdiff_t i = 0; i < count; i += LANES)
        largest = vmax(largest, cv_abs2(cv_load_first(a, i, MIN(count - i, LANES))));
    return max_lane(largest);
}

/* An echo far louder than all that the microphone ever heard is wrong, and cannot wait for the end
 * of the block. Returns how many outputs come before the first such. */
static ptrdiff_t plausible_outputs(findings *found, planar y, planar d, ptrdiff_t count) {
    if (!found->in_use || found->mic_peak == 0 || largest_power(y, count) <= 4 * found->loudest) {
        found->loudest = MAX(found->loudest, MIN(largest_power(d, count), REAL_MAX));
        return count;
    }
    ptrdiff_t plausible = count;
    for (ptrdiff_t i = 0; i < count; i++) {
        found->loudest = MAX(found->loudest, MIN(abs2(at(d, i)), REAL_MAX));
        if (i < plausible && abs2(at(y, i)) > 4 * found->loudest) {
            plausible = i;
            found->trust = 0;
            found->trusted = false;
        }
    }
    return plausible;
}

/* Input near the top of the number range overflows its spectrum, and then counts as silence. */
static void discard_overflow(const canceller *c, planar y, ptrdiff_t count) {
    if (all_finite(y, count))
        return;
    clear(y, count);
    for (ptrdiff_t input = 0; input < c->f.inputs; input++)
        clear_reals(input_spectrum(&c->f, input, 0), 2 * c->f.bins);
}

/* Any overflow in the sections' other arrays reaches the taps. While their energy is finite, so
 * are their spectra. */
static bool has_overflowed(const canceller *c) {
    const ptrdiff_t bins = c->f.bins;
    double sum = c->found->drift + c->found->slide;
    for (int test = 0; test < TESTS; test++)
        sum += c->found->tests[test].variance + c->found->tests[test].information;
    for (ptrdiff_t input = 0; input < c->f.inputs; input++)
        sum += energy_of(taps_of(&c->f, c->f.filter, input), c->f.taps);
    return !(isfinite(sum) && reals_finite(c->near_power, bins) &&
             reals_finite(c->far_power, bins) && reals_finite(c->note_power, NOTE_SPANS * bins) &&
             reals_finite(c->note_turn, NOTE_SPANS * 2 * bins) &&
             reals_finite(c->bin_scores, PATH_TESTS * bins));
}

#endif
