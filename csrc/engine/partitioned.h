/* Partitioned overlap-save filtering without latency, for filters that adapt once per block.
 *
 * Each input's taps are cut into partitions of one block. With W[p] the spectrum of partition p and
 * X[p] that of the two blocks of input that ended p blocks ago, the second block of the inverse of
 * sum X[p] W[p] is the output. Only X[0] reaches into the current block, so an unfinished block is
 * filtered with zeros for what has yet to come. Learning sees finished blocks alone, and so does
 * not depend on how the stream is cut. */
#ifndef TW_PARTITIONED_H
#define TW_PARTITIONED_H

#include "../core/algorithm.h"
#include "../core/fft_parts.h"

#define EACH_BIN(k, f) for (ptrdiff_t k = 0; k < (f)->bins; k += LANES)

enum { TAP_MARGIN = 16 }; /* zeros on both sides of each row of taps */

typedef struct {
    ptrdiff_t filled, learned; /* samples of the current block: all, and those to learn from */
    ptrdiff_t newest;          /* X[0]'s place in the ring */
    /* A block that ends while adaptation is off is still learned from, but the filter from before
     * stays in use until adaptation resumes. */
    ptrdiff_t holding;
    bool tail_ready;
} block_progress;

/* The sections, one per input and partition, are numbered input by input. */
typedef struct {
    ptrdiff_t taps, inputs, block, partitions, sections, bins, row;
    ptrdiff_t filter_reals; /* a filter is every section's W, then every input's taps */
    block_progress *now;
    real *plan, *ring, *filter, *held;
    real *windows; /* per input: the last block and the current one, then zeros */
    real *tail;    /* the sum over p >= 1 */
    real *wanted;  /* per sample of the block: 1 to learn from it, or 0 */
    planar desired;
    /* Scratch. */
    real *work, *signal, *estimate, *error, *solution, *direction, *product;
} partitioned;

static inline partitioned lay_out_partitions(const tw_config *config, ptrdiff_t block, arena *state,
                                             arena *scratch) {
    const ptrdiff_t bins = fft_bins_for(2 * block);
    partitioned f = {.taps = config->taps, .inputs = config->inputs, .block = block, .bins = bins};
    f.partitions = (f.taps + block - 1) / block;
    f.sections = f.inputs * f.partitions;
    f.row = (f.taps + 3 * TAP_MARGIN - 1) / TAP_MARGIN * TAP_MARGIN;
    f.filter_reals = f.sections * 2 * bins + f.inputs * PLANES * f.row;
    f.now = take(state, sizeof *f.now);
    f.plan = take_reals(state, fft_plan_reals(bins));
    f.ring = take_reals(state, f.sections * 2 * bins);
    f.filter = take_reals(state, f.filter_reals);
    f.held = take_reals(state, f.filter_reals);
    f.windows = take_reals(state, f.inputs * 2 * bins);
    f.tail = take_reals(state, 2 * bins);
    f.wanted = take_reals(state, block);
    f.desired = take_planar(state, block);
    f.work = take_reals(scratch, fft_work_reals(bins));
    real **spectra[] = {&f.signal, &f.estimate, &f.error, &f.solution, &f.direction, &f.product};
    for (size_t i = 0; i < sizeof spectra / sizeof *spectra; i++)
        *spectra[i] = take_reals(scratch, 2 * bins);
    return f;
}

static inline tw_needs partitioned_needs(const partitioned *f, arena state, arena scratch) {
    return (tw_needs){.state = state.used,
                      .scratch = scratch.used,
                      .weights = f->inputs * f->taps,
                      .work =
                          60.0 * (double)(f->sections + 4) * (double)f->bins / (double)f->block};
}

INLINE fft_vec bin_at(const partitioned *f, const real *spectrum, ptrdiff_t k) {
    return fft_load(spectrum, spectrum + f->bins, k);
}
INLINE void put_bin(const partitioned *f, real *spectrum, ptrdiff_t k, fft_vec value) {
    fft_store(spectrum, spectrum + f->bins, k, value);
}
INLINE void add_to_bin(const partitioned *f, real *spectrum, ptrdiff_t k, fft_vec value) {
    put_bin(f, spectrum, k, fft_add(bin_at(f, spectrum, k), value));
}
INLINE fft_vec bin_scaled(fft_vec a, vec c) { return (fft_vec){a.re * c, a.im * c}; }
INLINE vec bin_dot(fft_vec a, fft_vec b) { return a.re * b.re + a.im * b.im; }
INLINE vec bin_power(fft_vec a) { return bin_dot(a, a); }
INLINE void clear_reals(real *a, ptrdiff_t count) { memset(a, 0, count * sizeof(real)); }

static inline double mean_over_bins(const partitioned *f, const real *values) {
    vec sum = splat(0);
    EACH_BIN(k, f)
    sum += load(values + k);
    return sum_lanes(sum) / (double)f->bins;
}

INLINE planar time_signal(const partitioned *f) { return planes(f->signal, f->bins); }
INLINE void to_spectrum(const partitioned *f, real *spectrum) {
    fft_forward(f->plan, f->bins, f->work, f->signal, spectrum);
}
INLINE void to_signal(const partitioned *f, const real *spectrum) {
    fft_inverse(f->plan, f->bins, f->work, spectrum, f->signal);
}

INLINE planar window_of(const partitioned *f, ptrdiff_t input) {
    return planes(f->windows + input * 2 * f->bins, f->bins);
}
INLINE real *input_spectrum(const partitioned *f, ptrdiff_t input, ptrdiff_t p) {
    const ptrdiff_t place = f->now->newest + p;
    return f->ring + (input * f->partitions + place - (place < f->partitions ? 0 : f->partitions)) *
                         2 * f->bins;
}
INLINE real *filter_in_use(const partitioned *f) { return f->now->holding ? f->held : f->filter; }
INLINE real *section_spectrum(const partitioned *f, real *filter, ptrdiff_t input, ptrdiff_t p) {
    return filter + (input * f->partitions + p) * 2 * f->bins;
}
INLINE planar taps_of(const partitioned *f, real *filter, ptrdiff_t input) {
    return planes(filter + f->sections * 2 * f->bins + input * f->row + TAP_MARGIN,
                  f->inputs * f->row);
}
INLINE ptrdiff_t partition_length(const partitioned *f, ptrdiff_t p) {
    return MIN(f->block, f->taps - p * f->block);
}

/* Transforms the signal's second block alone: the place of outputs and errors. */
static inline void block_spectrum(const partitioned *f, real *spectrum) {
    clear(time_signal(f), f->block);
    clear(advanced(time_signal(f), 2 * f->block), FFT_SAMPLES(f->bins) - 2 * f->block);
    to_spectrum(f, spectrum);
}

static inline void padded_spectrum(const partitioned *f, planar taps, ptrdiff_t count,
                                   real *spectrum) {
    fft_forward_padded(f->plan, f->bins, f->work, taps, count, spectrum);
}

static inline void transform_partition(const partitioned *f, ptrdiff_t input, ptrdiff_t p) {
    padded_spectrum(f, advanced(taps_of(f, f->filter, input), p * f->block), partition_length(f, p),
                    section_spectrum(f, f->filter, input, p));
}

static inline void transform_taps(const partitioned *f) {
    for (ptrdiff_t input = 0; input < f->inputs; input++)
        for (ptrdiff_t p = 0; p < f->partitions; p++)
            transform_partition(f, input, p);
}

/* The gradient constraint: scales a partition's taps, and adds the lags of `change` that it owns.
 * Uses up `change`. */
static inline void change_taps(const partitioned *f, ptrdiff_t input, ptrdiff_t p, real scale,
                               real *change) {
    fft_add_inverse(f->plan, f->bins, f->work, change, scale,
                    advanced(taps_of(f, f->filter, input), p * f->block), partition_length(f, p));
}

static inline void add_products(const partitioned *shared, real *sum, ptrdiff_t first,
                                ptrdiff_t end) {
    const partitioned own = *shared, *f = &own; /* or each store would reload the sizes */
    for (ptrdiff_t input = 0; input < f->inputs; input++)
        for (ptrdiff_t p = first; p < end; p++) {
            const real *x = input_spectrum(f, input, p);
            const real *w = section_spectrum(f, filter_in_use(f), input, p);
            EACH_BIN(k, f)
            add_to_bin(f, sum, k, fft_mul(bin_at(f, x, k), bin_at(f, w, k)));
        }
}

/* Filters up to the end of the block or the stretch; returns how many samples that is. */
static inline ptrdiff_t filter_piece(const partitioned *f, const stretch *s, bool learning) {
    block_progress *now = f->now;
    const ptrdiff_t count = MIN(f->block - now->filled, s->count), past = f->block + now->filled;
    if (learning && now->holding)
        now->holding = now->tail_ready = false;
    if (!now->tail_ready) {
        clear_reals(f->tail, 2 * f->bins);
        add_products(f, f->tail, 1, f->partitions);
        now->tail_ready = true;
    }
    for (ptrdiff_t input = 0; input < f->inputs; input++) {
        const planar window = window_of(f, input);
        if (s->pitch == 1)
            copy(advanced(window, past), s->x, count);
        else
            for (ptrdiff_t t = 0; t < count; t++)
                put(window, past + t, at(s->x, t * s->pitch + input));
        fft_forward(f->plan, f->bins, f->work, window.re, input_spectrum(f, input, 0));
    }
    memcpy(f->estimate, f->tail, 2 * f->bins * sizeof(real));
    add_products(f, f->estimate, 0, 1);
    to_signal(f, f->estimate);
    copy(s->y, advanced(time_signal(f), past), count);

    if (learning) {
        copy(advanced(f->desired, now->filled), s->d, count);
        for (ptrdiff_t i = 0; i < count; i++)
            f->wanted[now->filled + i] = 1;
        now->learned += count;
    }
    now->filled += count;
    return count;
}

/* Whether the last piece finished a block with something to learn. If so, the error is in the
 * signal's second block, and the output's spectrum in `estimate`. */
static inline bool take_errors(const partitioned *f, bool learning) {
    if (f->now->filled < f->block || f->now->learned == 0)
        return false;
    if (!learning) {
        memcpy(f->held, f->filter, f->filter_reals * sizeof(real));
        f->now->holding = true;
    }
    UNROLLED (part, PLANES) {
        real *restrict output = plane(time_signal(f), part) + f->block;
        const real *restrict desired = plane(f->desired, part), *restrict wanted = f->wanted;
        for (ptrdiff_t i = 0, count = f->block; i < count; i++)
            output[i] = wanted[i] * (desired[i] - output[i]);
    }
    return true;
}

static inline void forget_errors(const partitioned *f) {
    f->now->learned = 0;
    clear(f->desired, f->block);
    clear_reals(f->wanted, f->block);
}

static inline void finish_piece(const partitioned *f) {
    if (f->now->filled < f->block)
        return;
    forget_errors(f);
    for (ptrdiff_t input = 0; input < f->inputs; input++) {
        const planar current = advanced(window_of(f, input), f->block);
        copy(window_of(f, input), current, f->block);
        clear(current, f->block);
    }
    f->now->filled = 0;
    f->now->newest = (f->now->newest ? f->now->newest : f->partitions) - 1;
    f->now->tail_ready = false;
}

/* Divides the error by `power` within the block: solves T u = e by conjugate gradients, where T is
 * the Toeplitz matrix with that spectrum. Plain division per bin, which only preconditions here,
 * smears u beyond the block and can diverge on coloured input. After any number of rounds
 * u . e = u . T u, so a step along u cannot overshoot. Leaves u in `solution`; uses up `error`. */
static inline void whiten_error(const partitioned *shared, const real *power, int rounds) {
    const partitioned own = *shared, *f = &own;
    clear_reals(f->solution, 2 * f->bins);
    clear_reals(f->direction, 2 * f->bins);
    real first = 0, last = 1;
    for (int round = 0; round < rounds; round++) {
        EACH_BIN(k, f)
        put_bin(f, f->product, k, bin_scaled(bin_at(f, f->error, k), 1 / load(power + k)));
        fft_keep_samples(f->plan, f->bins, f->work, f->product, f->block, 2 * f->block);
        vec sum = splat(0);
        EACH_BIN(k, f)
        sum += bin_dot(bin_at(f, f->error, k), bin_at(f, f->product, k));
        const real remaining = sum_lanes(sum);
        if (!(remaining > REAL_EPSILON * first))
            return;
        first = MAX(first, remaining);

        sum = splat(0);
        EACH_BIN(k, f) {
            const fft_vec direction = fft_add(
                bin_at(f, f->product, k), fft_scale(bin_at(f, f->direction, k), remaining / last));
            const fft_vec product = bin_scaled(direction, load(power + k));
            put_bin(f, f->direction, k, direction);
            put_bin(f, f->product, k, product);
            sum += bin_dot(direction, product);
        }
        last = remaining;
        const real length = remaining / sum_lanes(sum);
        EACH_BIN(k, f)
        add_to_bin(f, f->solution, k, fft_scale(bin_at(f, f->direction, k), length));
        if (round + 1 == rounds)
            return;
        fft_keep_samples(f->plan, f->bins, f->work, f->product, f->block, 2 * f->block);
        EACH_BIN(k, f)
        add_to_bin(f, f->error, k, fft_scale(bin_at(f, f->product, k), -length));
    }
}

/* `rows` is laid out as a filter's taps. */
static inline void read_taps(const partitioned *f, planar rows, real *weights) {
    for (ptrdiff_t input = 0; input < f->inputs; input++)
        for (ptrdiff_t i = 0; i < f->taps; i++)
            packed_put(weights, input * f->taps + i, at(rows, input * f->row + i));
}

static inline void write_taps(const partitioned *f, const real *weights) {
    for (ptrdiff_t input = 0; input < f->inputs; input++)
        for (ptrdiff_t i = 0; i < f->taps; i++)
            put(taps_of(f, f->filter, input), i, packed_at(weights, input * f->taps + i));
    transform_taps(f);
    forget_errors(f);
    f->now->holding = f->now->tail_ready = false;
}

static inline void exchange_filter(const partitioned *f, tw_archive *archive, real *filter,
                                   const char *taps_name, const char *spectra_name) {
    exchange_matrix(archive, taps_name, taps_of(f, filter, 0), f->inputs, f->taps, f->row);
    exchange_reals(archive, spectra_name, filter, f->sections * 2 * f->bins);
}

/* Spectra are saved as fft.h defines them, which is the same on every machine. */
static inline void exchange_partitions(const partitioned *f, tw_archive *archive) {
    exchange_count(archive, "filled", &f->now->filled, f->block - 1);
    exchange_count(archive, "learned", &f->now->learned, f->now->filled);
    exchange_count(archive, "newest", &f->now->newest, f->partitions - 1);
    exchange_count(archive, "holding", &f->now->holding, 1);
    exchange_matrix(archive, "windows", window_of(f, 0), f->inputs, 2 * f->block, 2 * f->bins);
    exchange_planar(archive, "desired", f->desired, f->block);
    exchange_reals(archive, "wanted", f->wanted, f->block);
    exchange_reals(archive, "input_spectra", f->ring, f->sections * 2 * f->bins);
    exchange_filter(f, archive, f->filter, "taps", "tap_spectra");
    exchange_filter(f, archive, f->held, "held_taps", "held_tap_spectra");
}

#endif
