/* Sustained notes in the far end. The Kalman filter takes its sections to be independent, but under
 * a note they all see the same: their errors add up in step, and each block teaches little that is
 * new. Unless the residual echo counts for more there, P collapses before the room is learned. */
#ifndef TW_ECHO_NOTES_H
#define TW_ECHO_NOTES_H

#include "echo_state.h"

/* Fills `weights` with what each bin's residual echo counts for. A note's phase turns evenly
 * between blocks a fixed lag apart, so their products add up where speech's and noise's cancel. */
static void weigh_residual(const canceller *c, real *weights) {
    const partitioned own = c->f, *f = &own;
    const ptrdiff_t lag = MAX((ptrdiff_t)(NOTE_LAG / c->memory->pace + 0.5), 2);
    const real memory = (real)c->memory->note;
    if (lag >= f->partitions) {
        EACH_BIN(k, f)
        store(weights + k, splat((real)ECHO_WEIGHT));
        return;
    }
    for (ptrdiff_t input = 0; input < f->inputs; input++) {
        const real *now = input_spectrum(f, input, 0), *before = input_spectrum(f, input, lag);
        const real kept = input ? 1 : memory;
        EACH_BIN(k, f) {
            const fft_vec a = bin_at(f, now, k), b = bin_at(f, before, k);
            put_bin(f, c->note_turn, k,
                    fft_add(fft_scale(bin_at(f, c->note_turn, k), kept), fft_conj_mul(a, b)));
            store(c->note_power + k,
                  kept * load(c->note_power + k) + (bin_power(a) + bin_power(b)) / 2);
        }
    }
    EACH_BIN(k, f) {
        const vec per_power = 1 / (load(c->note_power + k) + REAL_MIN);
        const vec steadiness = bin_power(bin_scaled(bin_at(f, c->note_turn, k), per_power));
        store(weights + k, (real)ECHO_WEIGHT + (real)NOTE_WEIGHT * steadiness * steadiness);
    }
}

#endif
