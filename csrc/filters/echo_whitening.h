/* Passes the far end, the microphone and the error through one filter before the canceller learns
 * from them. That leaves the path between them as it is; echo_steady_noise.h chooses the filter. */
#ifndef TW_ECHO_WHITENING_H
#define TW_ECHO_WHITENING_H

#include "echo_state.h"

static real *recent_spectra(const canceller *c, ptrdiff_t stream) {
    return c->w.recent + stream * c->w.partitions * 2 * c->f.bins;
}

/* Makes room for the stream's newest spectrum, and returns its place. */
static real *age_spectra(const canceller *c, ptrdiff_t stream) {
    real *recent = recent_spectra(c, stream);
    memmove(recent + 2 * c->f.bins, recent, (c->w.partitions - 1) * 2 * c->f.bins * sizeof(real));
    return recent;
}

static planar last_block(const canceller *c, ptrdiff_t stream) {
    return planes(c->w.last_blocks + stream * PLANES * c->f.block, c->f.block);
}

/* Transforms the signal's second block, behind the one that the stream had there before. */
static void window_spectrum(const canceller *c, ptrdiff_t stream, real *spectrum) {
    const partitioned *f = &c->f;
    copy(time_signal(f), last_block(c, stream), f->block);
    copy(last_block(c, stream), advanced(time_signal(f), f->block), f->block);
    clear(advanced(time_signal(f), 2 * f->block), FFT_SAMPLES(f->bins) - 2 * f->block);
    to_spectrum(f, spectrum);
}

/* Adds the filter's partition `q` times the spectrum of `q` blocks ago; the first starts the sum.
 */
static void add_filtered(const canceller *c, ptrdiff_t q, const real *past, real *sum) {
    const partitioned own = c->f, *f = &own;
    const real *filter = c->w.filter + q * 2 * f->bins;
    EACH_BIN(k, f) {
        const fft_vec term = fft_mul(bin_at(f, past, k), bin_at(f, filter, k));
        put_bin(f, sum, k, q ? fft_add(bin_at(f, sum, k), term) : term);
    }
}

/* Leaves the filtered block in the signal's second block. */
static void filter_stream(const canceller *c, ptrdiff_t stream, real *spectrum) {
    for (ptrdiff_t q = 0; q < c->w.partitions; q++)
        add_filtered(c, q, recent_spectra(c, stream) + q * 2 * c->f.bins, spectrum);
    to_signal(&c->f, spectrum);
}

/* Fills the whitened ring's place for `p` blocks ago. Blocks must come in order. */
static void whiten_far_block(const canceller *c, ptrdiff_t p) {
    const partitioned *f = &c->f;
    for (ptrdiff_t input = 0; input < f->inputs; input++) {
        for (ptrdiff_t q = 0; q < MIN(c->w.partitions, f->partitions - p); q++)
            add_filtered(c, q, input_spectrum(f, input, p + q), f->product);
        to_signal(f, f->product);
        window_spectrum(c, FAR_STREAMS + input,
                        c->w.ring + (input_spectrum(f, input, p) - f->ring));
    }
}

static void keep_wanted(const partitioned *f, planar to) {
    UNROLLED (part, PLANES) {
        const real *from = plane(time_signal(f), part) + f->block;
        for (ptrdiff_t i = 0, count = f->block; i < count; i++)
            plane(to, part)[i] = f->wanted[i] * from[i];
    }
}

/* Adds to the whitened ring. If the block is `taught`, whitens what take_errors() left, in place.
 */
static void whiten_block(const canceller *c, bool taught) {
    const partitioned *f = &c->f;
    const planar block = advanced(time_signal(f), f->block);
    if (taught) {
        window_spectrum(c, ERROR_STREAM, age_spectra(c, ERROR_STREAM));
        copy(block, f->desired, f->block);
        window_spectrum(c, MIC_STREAM, age_spectra(c, MIC_STREAM));
    }
    whiten_far_block(c, 0);
    if (!taught)
        return;
    if (energy_of(f->desired, f->block) > 0) { /* a muted microphone must be known at once */
        filter_stream(c, MIC_STREAM, f->estimate);
        keep_wanted(f, f->desired);
    }
    filter_stream(c, ERROR_STREAM, f->product);
    keep_wanted(f, block);
    EACH_BIN(k, f)
    put_bin(f, f->estimate, k, fft_sub(bin_at(f, f->estimate, k), bin_at(f, f->product, k)));
}

/* New weights make the error jump between blocks, and the filter would amplify that click. So the
 * block just learned from is remembered with the error that they would have left. */
static void restate_error(const canceller *c) {
    const partitioned *f = &c->f;
    const planar error = last_block(c, ERROR_STREAM), mic = last_block(c, MIC_STREAM);
    clear_reals(f->product, 2 * f->bins);
    add_products(f, f->product, 0, f->partitions);
    to_signal(f, f->product);
    if (!(energy_of(advanced(time_signal(f), f->block), f->block) < REAL_MAX))
        return;
    keep_wanted(f, error);
    UNROLLED (part, PLANES)
        for (ptrdiff_t i = 0, count = f->block; i < count; i++)
            plane(error, part)[i] = plane(mic, part)[i] - plane(error, part)[i];
}

static void drop_whitener(const canceller *c) {
    const partitioned *f = &c->f;
    c->w.now->active = false;
    clear_reals(c->w.recent, FAR_STREAMS * c->w.partitions * 2 * f->bins);
    clear_reals(c->w.last_blocks, (FAR_STREAMS + f->inputs) * PLANES * f->block);
    clear_reals(c->w.ring, f->sections * 2 * f->bins);
}

/* Whether the block is too small to overflow. If not, whitening stops until the next design. */
static bool fits_whitener(const canceller *c, bool taught) {
    const partitioned *f = &c->f;
    double energy = far_energy(f);
    if (taught)
        energy += energy_of(advanced(time_signal(f), f->block), f->block) +
                  energy_of(f->desired, f->block);
    if (energy < REAL_MAX)
        return true;
    c->w.now->active = false;
    return false;
}

static void use_whitener(const canceller *c, planar taps) {
    const partitioned *f = &c->f;
    const whitener *w = &c->w;
    for (ptrdiff_t p = 0; p < w->partitions; p++)
        padded_spectrum(f, advanced(taps, p * f->block), MIN(f->block, w->length - p * f->block),
                        w->filter + p * 2 * f->bins);
    if (!w->now->active)
        drop_whitener(c); /* its past is stale */
    w->now->active = true;
    /* A far end that had passed the filter before would be out of phase with the error. */
    for (ptrdiff_t p = f->partitions - 1; p >= 0; p--)
        whiten_far_block(c, p);
    if (!(energy_of((planar){w->ring, w->ring}, f->sections * 2 * f->bins) < REAL_MAX))
        drop_whitener(c);
}

static void exchange_whitener(const canceller *c, tw_archive *archive) {
    const whitener *w = &c->w;
    const ptrdiff_t spectrum = 2 * c->f.bins, streams = FAR_STREAMS + c->f.inputs;
    exchange_count(archive, "frame_filled", &w->now->filled, FFT_SAMPLES(w->bins) - 1);
    exchange_count(archive, "frame_count", &w->now->frames, 2 * DESIGN_FRAMES - 1);
    exchange_count(archive, "whitening", &w->now->active, 1);
    exchange_count(archive, "weights_given", &w->now->given, 1);
    exchange_doubles(archive, "frame_error_power", &w->now->error_power, 1);
    exchange_reals(archive, "frames", w->frames, 2 * 2 * w->bins);
    exchange_reals(archive, "steady_noise", w->noise, w->bins);
    exchange_reals(archive, "mean_far", w->far, w->bins);
    exchange_reals(archive, "whitener", w->filter, w->partitions * spectrum);
    exchange_reals(archive, "whitener_spectra", w->recent, FAR_STREAMS * w->partitions * spectrum);
    exchange_reals(archive, "whitener_blocks", w->last_blocks, streams * PLANES * c->f.block);
    exchange_reals(archive, "whitened_input_spectra", w->ring, c->f.sections * spectrum);
}

#endif
