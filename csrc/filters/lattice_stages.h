/* The a-priori least-squares lattice with error feedback (Ling, Manolakis and Proakis 1986).
 *
 * Stage m gets the forward and backward prediction errors f and b of order m, and what is left of
 * the target, e. A prime marks a value from the sample before.
 *     f[m+1] = f[m] - forward[m] * b'[m]        b[m+1] = b'[m] - backward[m] * f[m]
 *     e[m+1] = e[m] - ladder[m] * b[m]          a[m+1] = a[m] + |b[m]|^2 / (forgetting * B'[m])
 * Each coefficient then moves by the error that it left, times a gain; 1 / a weighs the sample.
 *
 * f, e and a are running sums over the stages, of terms known beforehand. So each lane takes
 * `depth` consecutive stages, a scan supplies the sums before them, and no stage waits for
 * another's division. */
#ifndef TW_LATTICE_STAGES_H
#define TW_LATTICE_STAGES_H

#include "../core/arena.h"
#include "../core/vector.h"

typedef struct {
    ptrdiff_t taps, depth;
    planar forward, backward, ladder;
    planar b, gain;       /* of the latest sample; gain = weight * conj(b) / B */
    real *weight;         /* likewise: 1 / a */
    real *forward_energy; /* infinite in the stages that fill the last lanes, which so stay idle */
    real *inverse_energy; /* 1 / B; zero in those */
    real *fresh;          /* for the wind-up guard: the part of B that came since its review, */
    planar error_and_entry; /* and the sum of error * conj(b) */
} stages;

INLINE stages take_stages(arena *from, ptrdiff_t taps) {
    const ptrdiff_t size = padded(taps);
    stages s = {taps, size / LANES};
    s.forward = take_planar(from, size);
    s.backward = take_planar(from, size);
    s.ladder = take_planar(from, size);
    s.b = take_planar(from, size);
    s.gain = take_planar(from, size);
    s.weight = take_reals(from, size);
    s.forward_energy = take_reals(from, size);
    s.inverse_energy = take_reals(from, size);
    s.fresh = take_reals(from, size);
    s.error_and_entry = take_planar(from, size);
    return s;
}

/* A loop over the stages in order: stage m lies at `slot` of each array. */
#define EACH_STAGE(s, m, slot)                                                                     \
    for (ptrdiff_t m = 0, slot = 0; m < (s)->taps;                                                 \
         m++, slot += slot < ((s)->depth - 1) * LANES ? LANES : 1 - ((s)->depth - 1) * LANES)

/* The state after silence, and long before it one impulse. Its energy is now `prior`. */
static void restart_stages(const stages *s, double prior, double forgetting) {
    const ptrdiff_t size = s->depth * LANES;
    const planar cleared[] = {s->forward, s->backward, s->ladder, s->b, s->gain};
    for (int i = 0; i < 5; i++)
        clear(cleared[i], size);
    for (ptrdiff_t i = 0; i < size; i++) {
        s->weight[i] = 1;
        s->forward_energy[i] = INFINITY;
        s->inverse_energy[i] = s->fresh[i] = 0;
    }
    double younger = 1; /* the impulse reached stage m that many samples later */
    EACH_STAGE (s, m, slot) {
        s->forward_energy[slot] = (real)prior;
        s->inverse_energy[slot] = (real)(younger / prior);
        younger = MAX(younger * forgetting, 1e-9);
    }
}

/* Each lane's own part of the running sums. */
typedef struct {
    cvec predicted, output;
    vec spread;
} lane_sums;

INLINE lane_sums sum_stages(const stages *s) {
    lane_sums sum = {CV_ZERO, CV_ZERO, splat(0)};
    for (ptrdiff_t i = 0; i < s->depth * LANES; i += LANES) {
        const cvec b = cv_load(s->b, i);
        sum.predicted = cv_add(sum.predicted, cv_mul(cv_load(s->forward, i), b));
        sum.output = cv_add(sum.output, cv_mul(cv_load(s->ladder, i), b));
        sum.spread += load(s->inverse_energy + i) * cv_abs2(b);
    }
    return sum;
}

/* Takes input x through the predictors. `predicted` is from the last sample's sums. */
INLINE void advance_predictors(const stages *s, scalar x, cvec predicted, vec forgetting) {
    cvec f = cv_sub(cv_splat(x), cv_sum_before(predicted)), next_b = CV_ZERO;
    for (ptrdiff_t i = 0; i < s->depth * LANES; i += LANES) {
        const cvec b = cv_load(s->b, i), forward = cv_load(s->forward, i);
        const cvec backward = cv_load(s->backward, i);
        const cvec weighted = cv_scaled(cv_conjugate(f), load(s->weight + i));
        const vec energy =
            cv_mul_add((cvec){forgetting * load(s->forward_energy + i)}, weighted, f).re;
        store(s->forward_energy + i, energy);
        cv_store(s->b, i, next_b);
        next_b = cv_mul_sub(b, backward, f);
        f = cv_mul_sub(f, forward, b);
        cv_store(s->forward, i, cv_mul_add(forward, cv_load(s->gain, i), f));
        cv_store(s->backward, i, cv_mul_add(backward, cv_scaled(weighted, 1 / energy), next_b));
    }
    cv_store(s->b, 0, cv_shifted_up(cv_splat(x), next_b));
}

/* Renews the backward energies and, if `learning`, moves the ladder towards `target`. */
INLINE void advance_ladder(const stages *s, scalar target, lane_sums sum, vec forgetting,
                           vec growth, const bool learning) {
    cvec e = cv_sub(cv_splat(target), cv_sum_before(sum.output));
    vec a = 1 + growth * sum_before(sum.spread), weight = 1 / a;
    for (ptrdiff_t i = 0; i < s->depth * LANES; i += LANES) {
        const cvec b = cv_load(s->b, i);
        const vec inverse = growth * load(s->inverse_energy + i), before = a;
        store(s->weight + i, weight);
        store(s->fresh + i, forgetting * load(s->fresh + i) + weight * cv_abs2(b));
        a += inverse * cv_abs2(b);
        weight = 1 / a;
        const cvec gain = cv_scaled(cv_conjugate(b), inverse * weight);
        cv_store(s->gain, i, gain);
        store(s->inverse_energy + i, inverse * weight * before);
        if (learning) {
            const cvec ladder = cv_load(s->ladder, i);
            e = cv_mul_sub(e, ladder, b);
            cv_store(s->ladder, i, cv_mul_add(ladder, gain, e));
        }
    }
}

INLINE void note_error(const stages *s, scalar error) {
    for (ptrdiff_t i = 0; i < s->depth * LANES; i += LANES)
        cv_store(s->error_and_entry, i,
                 cv_mul_add(cv_load(s->error_and_entry, i), cv_splat(error),
                            cv_conjugate(cv_load(s->b, i))));
}

/* The prediction-error filters and the gain vector of one order, newest sample first. */
typedef struct {
    planar forward, backward, gain, sum;
} order_filters;

INLINE order_filters take_order_filters(arena *from, ptrdiff_t taps) {
    const ptrdiff_t size = padded(taps) + LANES;
    order_filters o;
    o.forward = take_planar(from, size);
    o.backward = take_planar(from, size);
    o.gain = take_planar(from, size);
    o.sum = take_planar(from, size);
    return o;
}

/* Adds the ladder's transversal weights to w, oldest sample first: each stage's coefficient times
 * its backward filter. The order update needs that filter as it was a sample ago, which the gain
 * vector gives back. */
static void add_transversal_weights(const stages *s, void *scratch, planar w) {
    arena used = {scratch};
    const order_filters o = take_order_filters(&used, s->taps);
    clear_arena(scratch, used.used);
    o.forward.re[0] = o.backward.re[0] = 1;
    EACH_STAGE (s, m, slot) {
        const cvec ladder = cv_splat(at(s->ladder, slot)), b = cv_splat(at(s->b, slot));
        const cvec kf = cv_splat(at(s->forward, slot)), kb = cv_splat(at(s->backward, slot));
        const cvec gain = cv_splat(at(s->gain, slot));
        cvec carried = CV_ZERO;
        for (ptrdiff_t i = 0; i <= m + 1; i += LANES) {
            const cvec now = cv_load(o.backward, i), g = cv_load(o.gain, i);
            const cvec earlier = cv_mul_add(now, b, g), forward = cv_load(o.forward, i);
            const cvec delayed = cv_shifted_up(carried, earlier);
            carried = earlier;
            cv_store(o.sum, i, cv_mul_add(cv_load(o.sum, i), ladder, now));
            cv_store(o.gain, i, cv_mul_add(g, gain, now));
            cv_store(o.forward, i, cv_mul_sub(forward, kf, delayed));
            cv_store(o.backward, i, cv_mul_sub(delayed, kb, forward));
        }
    }
    for (ptrdiff_t i = 0; i < s->taps; i++)
        put(w, i, add(at(w, i), at(o.sum, s->taps - 1 - i)));
}

#endif
