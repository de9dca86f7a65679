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
#include "../core/scan.h"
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

/* Room for a short lattice in local variables, which the compiler can keep in registers. */
enum { LOCAL_DEPTH = 2 };
typedef struct {
    vec planar[6][2][LOCAL_DEPTH], plain[4][LOCAL_DEPTH];
} local_room;

INLINE stages local_stages(local_room *room, ptrdiff_t taps, int depth) {
#define PLANAR(i) {(real *)room->planar[i][0], (real *)room->planar[i][IS_COMPLEX]}
#define PLAIN(i) (real *)room->plain[i]
    return (stages){taps,      depth,    PLANAR(0), PLANAR(1), PLANAR(2), PLANAR(3),
                    PLANAR(4), PLAIN(0), PLAIN(1),  PLAIN(2),  PLAIN(3),  PLANAR(5)};
#undef PLANAR
#undef PLAIN
}

INLINE void copy_stages(const stages *to, const stages *from, const int depth) {
    UNROLLED (v, depth) {
        const int i = v * LANES;
        cv_store(to->forward, i, cv_load(from->forward, i));
        cv_store(to->backward, i, cv_load(from->backward, i));
        cv_store(to->ladder, i, cv_load(from->ladder, i));
        cv_store(to->b, i, cv_load(from->b, i));
        cv_store(to->gain, i, cv_load(from->gain, i));
        cv_store(to->error_and_entry, i, cv_load(from->error_and_entry, i));
        store(to->weight + i, load(from->weight + i));
        store(to->forward_energy + i, load(from->forward_energy + i));
        store(to->inverse_energy + i, load(from->inverse_energy + i));
        store(to->fresh + i, load(from->fresh + i));
    }
}

INLINE ptrdiff_t next_slot(ptrdiff_t depth, ptrdiff_t slot) {
    return slot + (slot < (depth - 1) * LANES ? LANES : 1 - (depth - 1) * LANES);
}

/* A loop over the stages in order: stage m lies at `slot` of each array. */
#define EACH_STAGE(s, m, slot)                                                                     \
    for (ptrdiff_t m = 0, slot = 0; m < (s)->taps; m++, slot = next_slot((s)->depth, slot))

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
    const vec none = splat(-0.0); /* unlike +0, the compiler need not add it */
    lane_sums sum = {{none, none}, {none, none}, none};
    for (ptrdiff_t i = 0; i < s->depth * LANES; i += LANES) {
        const cvec b = cv_load(s->b, i);
        sum.predicted = cv_add(sum.predicted, cv_mul(cv_load(s->forward, i), b));
        sum.output = cv_add(sum.output, cv_mul(cv_load(s->ladder, i), b));
        sum.spread += load(s->inverse_energy + i) * cv_abs2(b);
    }
    return sum;
}

INLINE cvec less_earlier_lanes(scalar total, cvec a) {
    return cv_sub(cv_splat(total), (cvec){quick_sum_before(a.re), quick_sum_before(a.im)});
}

/* Takes input x through the predictors. `predicted` is from the last sample's sums. */
INLINE void advance_predictors(const stages *s, scalar x, cvec predicted, vec forgetting) {
    cvec f = less_earlier_lanes(x, predicted), next_b = CV_ZERO;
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

/* Renews the backward energies and, if `learning`, moves the ladder towards `target`. Returns the
 * sample's conversion factor. */
INLINE real advance_ladder(const stages *s, scalar target, lane_sums sum, vec forgetting,
                           vec growth, const bool learning) {
    cvec e = less_earlier_lanes(target, sum.output);
    vec a = 1 + growth * quick_sum_before(sum.spread), weight = 1 / a;
    for (ptrdiff_t i = 0; i < s->depth * LANES; i += LANES) {
        const cvec b = cv_load(s->b, i);
        const vec inverse = growth * load(s->inverse_energy + i), before = a;
        store(s->weight + i, weight);
        store(s->fresh + i, forgetting * load(s->fresh + i) + weight * cv_abs2(b));
        a += inverse * cv_abs2(b);
        weight = 1 / a;
        const cvec gain = cv_scaled(cv_conjugate(b), inverse * weight);
        cv_store(s->gain, i, gain);
        store(s->inverse_energy + i, inverse * before * weight);
        if (learning) {
            const cvec ladder = cv_load(s->ladder, i);
            e = cv_mul_sub(e, ladder, b);
            cv_store(s->ladder, i, cv_mul_add(ladder, gain, e));
        }
    }
    return weight[LANES - 1];
}

INLINE void note_error(const stages *s, scalar error) {
    for (ptrdiff_t i = 0; i < s->depth * LANES; i += LANES)
        cv_store(s->error_and_entry, i,
                 cv_mul_add(cv_load(s->error_and_entry, i), cv_splat(error),
                            cv_conjugate(cv_load(s->b, i))));
}

#endif
