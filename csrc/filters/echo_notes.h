/* Sustained notes in the far end. The Kalman filter takes its sections to be independent, but under
 * a note they all see the same: their errors add up in step, and each block teaches little that is
 * new. Unless the residual echo counts for more there, P collapses before the room is learned.
 *
 * That serves for the odd long vowel. In music there is little but notes, and their leakage would
 * bring P down in every bin. So there P falls slowly everywhere, and the steps stay large. */
#ifndef TW_ECHO_NOTES_H
#define TW_ECHO_NOTES_H

#include "echo_state.h"

/* A note's phase turns evenly between blocks a fixed lag apart, so their products add up where
 * speech's and noise's cancel. Leaves each bin's `steadiness`, from 0 to 1, over the span's memory;
 * returns its mean, weighted by power. */
static double follow_notes(const canceller *c, int span, ptrdiff_t lag, real *steadiness) {
    const partitioned own = c->f, *f = &own;
    real *turns = c->note_turn + span * 2 * f->bins, *powers = c->note_power + span * f->bins;
    for (ptrdiff_t input = 0; input < f->inputs; input++) {
        const real *now = input_spectrum(f, input, 0), *before = input_spectrum(f, input, lag);
        const real kept = input ? 1 : (real)c->memory->notes[span];
        EACH_BIN(k, f) {
            const fft_vec a = bin_at(f, now, k), b = bin_at(f, before, k);
            put_bin(f, turns, k, fft_add(fft_scale(bin_at(f, turns, k), kept), fft_conj_mul(a, b)));
            store(powers + k, kept * load(powers + k) + (bin_power(a) + bin_power(b)) / 2);
        }
    }
    vec steady = splat(0), total = steady;
    EACH_BIN(k, f) {
        const vec power = load(powers + k);
        const vec share = bin_power(bin_scaled(bin_at(f, turns, k), 1 / (power + REAL_MIN)));
        store(steadiness + k, share);
        steady += share * power, total += power;
    }
    return sum_lanes(steady) / (sum_lanes(total) + DBL_MIN);
}

/* Fills `weights` with what each bin's residual echo counts for, and judges whether it is music. */
static void weigh_residual(const canceller *c, real *weights) {
    const partitioned *f = &c->f;
    const ptrdiff_t lag = MAX((ptrdiff_t)(NOTE_LAG / c->memory->pace + 0.5), 2);
    if (lag >= f->partitions) {
        EACH_BIN(k, f)
        store(weights + k, splat((real)ECHO_WEIGHT));
        return;
    }
    const double lasting = follow_notes(c, TUNE, lag, weights);
    const double lately = follow_notes(c, NOTE, lag, weights);
    /* Any sound seems steady while the long span holds no more of it than the short one. */
    const double fresh = mean_over_bins(f, c->note_power + NOTE * f->bins) /
                         (mean_over_bins(f, c->note_power + TUNE * f->bins) + DBL_MIN);
    double odds = MIN(lasting, 2 * lately) * (1 - fresh) / MUSIC_SHARE;
    UNROLLED (i, 4)
        odds *= odds;
    const double music = c->found->music = isfinite(odds) ? odds / (1 + odds) : 0;
    const real flat = (real)(ECHO_WEIGHT + MUSIC_WEIGHT * music);
    const real per_note = (real)(NOTE_WEIGHT * (1 - music));
    EACH_BIN(k, f)
    store(weights + k, flat + per_note * load(weights + k) * load(weights + k));
}

#endif
