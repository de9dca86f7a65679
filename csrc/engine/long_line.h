/* Block-exact learning on a long delay line, with FFTs for the products that involve every tap.
 *
 * A frame of `hop` samples takes its outputs from the weights at its start, and adds its updates at
 * its end: both are correlations with the input, done a partition of `hop` taps at a time. Between
 * them, each block's gains correct the rest of the frame's outputs directly,
 *     y[m] += gain[j] * R[j][m],    R[j][m] = u[m] . conj(u[j]),
 * where R[0] is one more correlation, and R[j + 1][m + 1] is R[j][m] with one term gained and one
 * lost. Frames lie within a call, so nothing is delayed. */
#ifndef TW_LONG_LINE_H
#define TW_LONG_LINE_H

#include "../core/fft.h"
#include "line_blocks.h"

enum { FEWEST_TAPS = 600, SHORTEST_HOP = 64, HOPS = 6, FRAME_TILE = REGISTERS / 8 / PLANES };

/* A transform's rounding error follows its loudest sample. So a frame that touches this many times
 * the energy that all its regressors share is learned directly. */
#define WIDEST_RANGE (REAL_BYTES == 4 ? 64 : 1e4)

INLINE ptrdiff_t frame_bins(ptrdiff_t hop) { return PLANES * hop; }

/* How many times the shortest hop may be doubled and still fit in `room`; -1 if it never fits. */
INLINE int most_doublings(ptrdiff_t room) {
    int doublings = -1;
    while (doublings + 1 < HOPS && SHORTEST_HOP << (doublings + 1) <= room)
        doublings++;
    return doublings;
}

/* The hop, as a number of doublings, that learns `count` samples soonest; -1 for the direct way. */
static int best_hop(ptrdiff_t taps, ptrdiff_t count) {
    int best = -1;
    double least = (double)taps * PLANES; /* measured costs, in taps of the direct way */
    for (int i = 0; i <= most_doublings(MIN(count, taps / 4)); i++) {
        const double hop = SHORTEST_HOP << i, partitions = ceil(taps / hop);
        const double transforms = partitions * (2 + hop / count) + 5;
        const double cost = transforms * (REAL_BYTES == 4 ? 30 : 22) + 0.9 * hop * PLANES + 150;
        if (cost < least)
            best = i, least = cost;
    }
    return best;
}

/* The input is cut into segments of `hop`, the last ending with the frame. The weights' partitions
 * line up with the segments as the sample before the frame sees them, so outputs are at lags 1 to
 * `hop`, and the first partition starts with `pad` taps that do not exist. */
typedef struct {
    ptrdiff_t hop, bins, partitions, pad;
    real *plan, *work;
    real *segments;  /* a ring of partitions + 1 spectra, each of a segment and as many zeros */
    real *energies;  /* of those segments */
    ptrdiff_t first; /* where the ring starts */
    real *spectrum, *spare;
    real *fixed; /* each partition's spectrum, when the weights do not move */
    planar outputs, products, gains;
} frames;

/* Plans are made on first use, and stay in the scratch. */
INLINE frames take_frames(ptrdiff_t taps, int doublings, arena *memory) {
    frames f = {SHORTEST_HOP << doublings};
    f.bins = frame_bins(f.hop);
    f.partitions = (taps + f.hop - 1) / f.hop;
    f.pad = f.partitions * f.hop - taps;
    take_line_scratch(taps, memory);
    for (int i = 0; i < HOPS; i++) {
        real *plan = take_reals(memory, fft_plan_reals(frame_bins(SHORTEST_HOP << i)));
        f.plan = i == doublings ? plan : f.plan;
    }
    f.work = take_reals(memory, fft_work_reals(f.bins));
    f.segments = take_reals(memory, (f.partitions + 1) * 2 * f.bins);
    f.energies = take_reals(memory, f.partitions + 1);
    f.spectrum = take_reals(memory, 2 * f.bins);
    f.spare = take_reals(memory, 2 * f.bins);
    f.outputs = planes(take_reals(memory, 2 * f.bins + SLACK), f.bins);
    f.products = planes(take_reals(memory, 2 * f.bins + SLACK), f.bins);
    f.gains = take_planar(memory, f.hop);
    f.fixed = take_reals(memory, f.partitions * 2 * f.bins);
    return f;
}

INLINE ptrdiff_t ring_place(const frames *f, ptrdiff_t segment) {
    return (f->first + segment) % (f->partitions + 1);
}

INLINE real *segment_spectrum(const frames *f, ptrdiff_t segment) {
    return f->segments + ring_place(f, segment) * 2 * f->bins;
}

/* The spectrum of `count` values, or of their conjugates, at `offset` among zeros. */
static void transform(const frames *f, real *spectrum, planar values, ptrdiff_t offset,
                      ptrdiff_t count, bool conjugated) {
    const planar signal = planes(spectrum, f->bins);
    clear(signal, offset);
    copy(advanced(signal, offset), values, count);
    clear(advanced(signal, offset + count), 2 * f->hop - offset - count);
    for (ptrdiff_t i = 0; IS_COMPLEX && conjugated && i < f->hop; i += LANES)
        store(signal.im + i, -load(signal.im + i));
    fft_forward(f->plan, f->bins, f->work, spectrum, spectrum);
}

/* `u` is the frame's first regressor. What comes before it counts as zero. */
static void read_segment(const frames *f, planar u, ptrdiff_t segment) {
    const ptrdiff_t start = segment * f->hop - f->pad - 1, skipped = MAX(-start, 0);
    const planar samples = advanced(u, start + skipped);
    transform(f, segment_spectrum(f, segment), samples, skipped, f->hop - skipped, false);
    f->energies[ring_place(f, segment)] = energy_of(samples, f->hop - skipped);
}

static void read_partition(const frames *f, real *spectrum, planar w, ptrdiff_t p) {
    const ptrdiff_t skipped = p ? 0 : f->pad;
    transform(f, spectrum, advanced(w, p * f->hop + skipped - f->pad), skipped, f->hop - skipped,
              true);
}

static void start_frames(const frames *f, planar u) {
    if (!f->plan[0])
        fft_plan(f->plan, f->bins);
    for (ptrdiff_t segment = 1; segment < f->partitions; segment++)
        read_segment(f, u, segment);
}

static bool is_even(const frames *f) {
    double all = 0, shared = 0;
    for (ptrdiff_t segment = 0; segment <= f->partitions; segment++) {
        all += f->energies[ring_place(f, segment)];
        if (segment >= 2 && segment < f->partitions)
            shared += f->energies[ring_place(f, segment)];
    }
    return all <= WIDEST_RANGE * shared && all < (double)REAL_MAX * 1e-9;
}

/* The spectrum of two neighbouring segments in a row, at bin k. */
INLINE fft_vec window_at(const frames *f, const real *older, const real *newer, ptrdiff_t k) {
    const fft_vec a = fft_load(older, older + f->bins, k), b = fft_load(newer, newer + f->bins, k);
    if (!IS_COMPLEX)
        return (fft_vec){a.re - b.im, a.im + b.re};
    const vec sign = choose((lane_numbers() & 1) != 0, splat(-1), splat(1));
    return (fft_vec){a.re + sign * b.re, a.im + sign * b.im};
}

INLINE void add_correlation(real *sum, ptrdiff_t bins, ptrdiff_t k, const real *with,
                            fft_vec window) {
    fft_store(sum, sum + bins, k,
              fft_add(fft_load(sum, sum + bins, k),
                      fft_conj_mul(fft_load(with, with + bins, k), window)));
}

/* Leaves the outputs under w, from lag 1 on, and R[0]. */
static void start_frame(const frames *f, planar w, planar u, ptrdiff_t taps) {
    const ptrdiff_t bins = f->bins;
    real *outputs = f->outputs.re, *products = f->products.re;
    memset(outputs, 0, 2 * bins * sizeof(real));
    memset(products, 0, 2 * bins * sizeof(real));
    for (ptrdiff_t p = 0; p < f->partitions; p++) {
        const real *older = segment_spectrum(f, p), *newer = segment_spectrum(f, p + 1);
        read_partition(f, f->spectrum, w, p);
        for (ptrdiff_t k = 0; k < bins; k += LANES) {
            const fft_vec window = window_at(f, older, newer, k);
            add_correlation(outputs, bins, k, f->spectrum, window);
            add_correlation(products, bins, k, older, window);
        }
    }
    fft_inverse(f->plan, bins, f->work, outputs, outputs);
    fft_inverse(f->plan, bins, f->work, products, products);
    copy(f->outputs, advanced(f->outputs, 1), f->hop);
    /* The segments hold all of the first regressor but its newest sample. */
    const planar newest = advanced(u, taps - 1);
    for (ptrdiff_t m = 0; m < f->hop; m += LANES)
        cv_store(f->products, m, cv_add(cv_load(f->products, m), lag_term(newest, 0, m / LANES)));
}

static void finish_frame(const frames *f, planar w) {
    const ptrdiff_t bins = f->bins;
    transform(f, f->spare, f->gains, 1, f->hop, false);
    for (ptrdiff_t p = 0; p < f->partitions; p++) {
        const real *older = segment_spectrum(f, p), *newer = segment_spectrum(f, p + 1);
        for (ptrdiff_t k = 0; k < bins; k += LANES)
            fft_store(f->spectrum, f->spectrum + bins, k,
                      fft_conj_mul(fft_load(f->spare, f->spare + bins, k),
                                   window_at(f, older, newer, k)));
        fft_inverse(f->plan, bins, f->work, f->spectrum, f->spectrum);
        const planar steps = planes(f->spectrum, bins);
        ptrdiff_t i = p ? 0 : f->pad;
        for (const ptrdiff_t start = p * f->hop - f->pad; i < f->hop; i += LANES) {
            const cvec step = cv_load_first(steps, i, MIN(f->hop - i, LANES));
            cv_store(w, start + i, cv_add(cv_load(w, start + i), cv_conjugate(step)));
        }
    }
}

/* Corrects the outputs after the block at j, and takes R to the next block. */
NOINLINE void correct_frame(const frames *f, planar u, ptrdiff_t taps, ptrdiff_t j) {
    const planar outputs = f->outputs, products = f->products, gains = advanced(f->gains, j);
    const planar entering = advanced(u, taps);
    cvec carried[BLOCK] = {0}; /* from the tile before, for each sample's shift */
    for (ptrdiff_t m = j & -LANES; m < f->hop; m += FRAME_TILE * LANES) {
        cvec y[FRAME_TILE], r[FRAME_TILE], gained[FRAME_TILE], lost[FRAME_TILE];
        UNROLLED (v, FRAME_TILE) {
            y[v] = cv_load(outputs, m + v * LANES), r[v] = cv_load(products, m + v * LANES);
            gained[v] = cv_load(entering, m + v * LANES), lost[v] = cv_load(u, m + v * LANES);
        }
        UNROLLED (k, BLOCK) {
            const cvec gain = cv_splat(at(gains, k));
            const cvec in = cv_conjugate(cv_splat(at(entering, j + k)));
            const cvec out = cv_conjugate(cv_splat(at(u, j + k)));
            UNROLLED (v, FRAME_TILE) {
                y[v] = cv_mul_add(y[v], gain, r[v]);
                const cvec slid = cv_add(r[v], cv_mul_sub(cv_mul(in, gained[v]), out, lost[v]));
                r[v] = cv_shifted_up(carried[k], slid);
                carried[k] = slid;
            }
        }
        UNROLLED (v, FRAME_TILE) {
            cv_store(outputs, m + v * LANES, y[v]);
            cv_store(products, m + v * LANES, r[v]);
        }
    }
}

/* Learns the frame at t, for as long as the rule goes on. Returns how far.
 * Under leakage, the frame's outputs and gains are kept in the scale of its first weights. */
static ptrdiff_t learn_frame(learner *l, const frames *f, ptrdiff_t t) {
    const planar u = regressor(l->config, l->s, t), w = l->state.w;
    start_frame(f, w, u, l->n);
    clear(f->gains, f->hop);
    queued_block room[2];
    block_queue q = new_queue(l, room, t, t + f->hop);
    q.linear = false; /* correcting the frame fills the wait, so preparing would only add work */
    lag_sums sums = known_lags(f->products, u, l->n);
    const product_source source = {slide_lags, &sums};
    double decay = 1;
    if (!open_queue(l, &q, source))
        return t;
    do {
        const ptrdiff_t j = q.t - t;
        real values[PLANES * BLOCK_PLANE];
        const planar outputs = planes(values, BLOCK_PLANE);
        UNROLLED (v, LAG_VECTORS)
            cv_store(outputs, v * LANES,
                     cv_scaled(cv_load(f->outputs, j + v * LANES), splat((real)decay)));
        const planar gains = resolve_queued(l, &q, source, outputs);
        if (UNLIKELY(l->leaky)) {
            for (int k = 0; k < BLOCK; k++)
                put(gains, k, scaled(at(gains, k), (real)(1 / (decay * l->decay[k + 1]))));
            decay *= l->decay[BLOCK];
        }
        UNROLLED (k, BLOCK)
            put(f->gains, j + k, at(gains, k));
        correct_frame(f, u, l->n, j);
    } while (move_queue(&q, source));
    finish_frame(f, w);
    if (l->leaky)
        nudge(w, (real)decay, ZERO, w, l->n);
    return q.t;
}

/* Learns whole frames from t, while they pay and the rule goes on. Returns how far. */
NOINLINE ptrdiff_t learn_long_line(learner *l, ptrdiff_t t, ptrdiff_t end) {
    for (int doublings;
         l->n * PLANES >= FEWEST_TAPS && (doublings = best_hop(l->n, end - t)) >= 0;) {
        frames f = take_frames(l->n, doublings, &(arena){l->s->scratch});
        if (l->leaky && !(pow(l->decay[1], (double)f.hop) > 0.1 && l->decay[1] > 0))
            break;
        start_frames(&f, regressor(l->config, l->s, t));
        for (; end - t >= f.hop; f.first = ring_place(&f, 1)) {
            read_segment(&f, regressor(l->config, l->s, t), 0);
            read_segment(&f, regressor(l->config, l->s, t), f.partitions);
            const ptrdiff_t next = t + f.hop;
            t = is_even(&f) ? learn_frame(l, &f, t) : learn_line(l, t, next);
            if (t < next)
                return t;
        }
    }
    return t;
}

/* Filters whole frames with fixed weights, if that pays. Returns how far. */
NOINLINE ptrdiff_t apply_long_line(const tw_config *config, planar w, const stretch *s) {
    const int doublings = most_doublings(MIN(config->taps, s->count) / 4);
    /* Setting up takes two transforms per partition, and each frame three more. */
    const double taps = (double)config->taps * PLANES;
    if (doublings < 0 || taps < 80 * (3 + 2.0 * config->taps / s->count))
        return 0;
    frames f = take_frames(config->taps, doublings, &(arena){s->scratch});
    start_frames(&f, regressor(config, s, 0));
    for (ptrdiff_t p = 0; p < f.partitions; p++)
        read_partition(&f, f.fixed + p * 2 * f.bins, w, p);
    ptrdiff_t t = 0;
    for (; s->count - t >= f.hop; t += f.hop, f.first = ring_place(&f, 1)) {
        const stretch frame = part_of(s, t, f.hop);
        read_segment(&f, regressor(config, s, t), 0);
        read_segment(&f, regressor(config, s, t), f.partitions);
        if (!is_even(&f)) {
            apply_weights(config, w, &frame);
            continue;
        }
        memset(f.outputs.re, 0, 2 * f.bins * sizeof(real));
        for (ptrdiff_t p = 0; p < f.partitions; p++) {
            const real *older = segment_spectrum(&f, p), *newer = segment_spectrum(&f, p + 1);
            for (ptrdiff_t k = 0; k < f.bins; k += LANES)
                add_correlation(f.outputs.re, f.bins, k, f.fixed + p * 2 * f.bins,
                                window_at(&f, older, newer, k));
        }
        fft_inverse(f.plan, f.bins, f.work, f.outputs.re, f.outputs.re);
        copy(frame.y, advanced(f.outputs, 1), f.hop);
    }
    return t;
}

#endif
