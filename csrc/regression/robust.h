/* White's covariance of each window: the sum over its rows of (residual x influence)^2.
 *
 * Reading the window again gives it directly. For long windows, each lane instead keeps the fourth
 * moments of its rows, in the coordinates that an earlier window's fit made orthogonal. Rows are
 * subtracted from those sums, so every result is checked against a bound on its rounding error;
 * one that fails starts the moments afresh, or is read directly. */
#ifndef TW_REGRESSION_ROBUST_H
#define TW_REGRESSION_ROBUST_H

#include "solve.h"

/* How far the terms of a variance may exceed their sum. */
#define MAX_CANCELLATION 1e5

/* A row is u = (z, e): its regressors and a target, each less what the reference predicts of it
 * from the earlier ones. Products u[p] u[q] with q <= p are numbered row by row. */
typedef struct {
    vec *reference; /* a factor */
    vec *sums;      /* per target: the products of each pair of z with each pair from it on */
    vec *gross;     /* per target: z[a]^2 u[p]^2 over all rows added, whether or not they left */
    vec *pairs, *meat, *influence, *errors;
    runs held;
    mask now; /* the row at which the weights are taken */
    bool started;
    int restarts; /* that the present tiles may still spend */
} moments;

INLINE ptrdiff_t pair_count(ptrdiff_t n) { return n * (n + 1) / 2; }

INLINE ptrdiff_t sum_count(ptrdiff_t k) {
    return pair_count(pair_count(k)) + pair_count(k) * (k + 1);
}

static moments take_moments(arena *from, tw_shape s) {
    const ptrdiff_t k = s.regressors;
    moments m = {0};
    m.reference = take_vectors(from, factor_size(s));
    m.gross = take_vectors(from, s.targets * k * (k + 1));
    m.pairs = take_vectors(from, pair_count(k + 1));
    m.meat = take_vectors(from, pair_count(k));
    m.influence = take_vectors(from, k * k);
    m.errors = take_vectors(from, s.targets * (k + 1));
    m.sums = take_vectors(from, s.targets * sum_count(k));
    return m;
}

/* Reads the first row of the runs into `z`, less what `factor` predicts; returns its weight. */
INLINE vec read_innovations(const fits *of, vec *factor, const tw_table *table, runs rows, mask now,
                            vec *z) {
    read_rows(table, rows, 1, now, z - ROW_VALUES);
    const vec weight = z[ROW_WEIGHT - ROW_VALUES];
    for (ptrdiff_t j = 0; j < width(of->shape); j++)
        z[j] = keep(weight > 0, z[j] - origin_of(of->shape, factor)[j]);
    eliminate(of->shape, factor, z);
    return weight;
}

/* From a row's innovations to the change of the coefficients that an error of `score` makes. */
INLINE void to_influence(const fits *of, vec *z, vec score) {
    for (ptrdiff_t i = 0; i < of->shape.regressors; i++)
        z[i] *= of->work->inverse[i] * score;
    back_substitute(of, z, of->shape.regressors);
    uncentre(of, z, of->shape.regressors, splat(0));
}

static void report_directly(const fits *of, const tw_table *table, runs window) {
    const tw_shape s = of->shape;
    vec *sum = of->work->other, *z = of->work->rows + ROW_VALUES;
    for (ptrdiff_t t = 0; t < s.targets; t++) {
        clear_lanes(sum, covariance_size(of));
        runs rest = window;
        for (ptrdiff_t left = longest_run(window); left > 0; left--, rest.first += 1) {
            const vec weight = read_innovations(of, of->factor, table, rest, of->place, z);
            to_influence(of, z, weight * z[s.regressors + t]);
            add_outer(of, sum, z, s.regressors, splat(1));
        }
        emit_covariance(of, t, sum);
    }
}

/* The products of the `k` entries of z and of `last`, times `scale`. */
INLINE void multiply_pairs(const vec *z, vec last, ptrdiff_t k, vec scale, vec *restrict pairs) {
    for (ptrdiff_t p = 0; p <= k; p++)
        for (ptrdiff_t q = 0; q <= p; q++)
            *pairs++ = scale * (p < k ? z[p] : last) * (q < k ? z[q] : last);
}

static void count_rows(const fits *of, moments *m, const tw_table *table, runs rows, double sign) {
    const ptrdiff_t k = of->shape.regressors, own = pair_count(k), all = pair_count(k + 1);
    vec *z = of->work->rows + ROW_VALUES, *restrict pairs = m->pairs;
    for (ptrdiff_t left = longest_run(rows); left > 0; left--, rows.first += 1) {
        const vec weight = read_innovations(of, m->reference, table, rows, m->now, z);
        vec *restrict sum = m->sums, *restrict gross = m->gross;
        for (ptrdiff_t t = 0; t < of->shape.targets; t++) {
            multiply_pairs(z, z[k + t], k, weight, pairs);
            for (ptrdiff_t i = 0; i < own; i++) {
                const vec lead = sign * pairs[i];
                for (ptrdiff_t j = i; j < all; j++)
                    *sum++ += lead * pairs[j];
            }
            for (ptrdiff_t a = 0; sign > 0 && a < k; a++)
                for (ptrdiff_t p = 0; p <= k; p++)
                    *gross++ += pairs[pair_count(a + 1) - 1] * pairs[pair_count(p + 1) - 1];
        }
    }
}

static void restart_moments(const fits *of, moments *m, const tw_table *table, runs window) {
    const tw_shape s = of->shape;
    memcpy(m->reference, of->factor, factor_size(s) * sizeof(vec));
    clear_lanes(m->sums, s.targets * sum_count(s.regressors));
    clear_lanes(m->gross, s.targets * s.regressors * (s.regressors + 1));
    m->now = of->place, m->held = window, m->started = true, m->restarts--;
    count_rows(of, m, table, window, 1);
}

/* What each entry of u adds to a row's influence, and to its residual under this window's fit. */
static void change_coordinates(const fits *of, const moments *m, vec fade) {
    const tw_shape s = of->shape;
    const ptrdiff_t k = s.regressors;
    vec *z = of->work->z;
    for (ptrdiff_t a = 0; a < k; a++) {
        vec level = splat(0);
        for (ptrdiff_t j = 0; j < width(s); j++) {
            z[j] = j > a ? pivot_row(s, m->reference, a)[j] : splat(j == a);
            if (j < s.levels)
                level += z[j];
            else
                z[j] += level * (origin_of(s, m->reference)[j] - origin_of(s, of->factor)[j]);
        }
        eliminate(s, of->factor, z);
        to_influence(of, z, fade);
        for (ptrdiff_t i = 0; i < k; i++)
            m->influence[i * k + a] = z[i];
        for (ptrdiff_t t = 0; t < s.targets; t++)
            m->errors[t * (k + 1) + a] = z[k + t], m->errors[t * (k + 1) + k] = splat(1);
    }
}

/* The sums of residual^2 z[a] z[b]. */
static void find_meat(const moments *m, ptrdiff_t k, ptrdiff_t target) {
    const ptrdiff_t own = pair_count(k), all = pair_count(k + 1);
    const vec *sum = m->sums + target * sum_count(k);
    vec *restrict pairs = m->pairs, *restrict meat = m->meat;
    multiply_pairs(m->errors + target * (k + 1), splat(1), k, splat(2), pairs);
    for (ptrdiff_t p = 0; p <= k; p++)
        pairs[pair_count(p + 1) - 1] *= 0.5;
    clear_lanes(meat, own);
    for (ptrdiff_t i = 0; i < own; i++) {
        vec total = pairs[i] * *sum++;
        for (ptrdiff_t j = i + 1; j < all; j++, sum++) {
            total += pairs[j] * *sum;
            if (j < own)
                meat[j] += pairs[i] * *sum;
        }
        meat[i] += total;
    }
}

/* False if rounding could have spoilt a variance. */
static bool report_from_moments(const fits *of, const moments *m, const tw_table *table) {
    const ptrdiff_t k = of->shape.regressors;
    vec *reach = of->work->solution, *half = of->work->z;
    change_coordinates(of, m, table->halvings ? fading(table, m->now, of->place) : splat(1));
    for (ptrdiff_t t = 0; t < of->shape.targets; t++) {
        find_meat(m, k, t);
        /* By Cauchy and Schwarz, reach[a] bounds the root sum of squares of z[a] x residual. */
        for (ptrdiff_t a = 0; a < k; a++) {
            const vec *gross = m->gross + (t * k + a) * (k + 1), *error = m->errors + t * (k + 1);
            vec square = splat(0);
            for (ptrdiff_t p = 0; p <= k; p++)
                square += error[p] * (gross[p] + REAL_MIN / REAL_EPSILON) * error[p];
            reach[a] = vsqrt((double)(k + 1) * square);
        }
        vec *sum = of->work->other;
        for (ptrdiff_t i = 0; i < k; i++) {
            const vec *row = m->influence + i * k;
            vec bound = splat(0);
            for (ptrdiff_t a = 0; a < k; a++) {
                bound += vabs(row[a]) * reach[a], half[a] = splat(0);
                for (ptrdiff_t b = 0; b < k; b++)
                    half[a] += m->meat[pair_count(MAX(a, b)) + MIN(a, b)] * row[b];
            }
            for (ptrdiff_t j = wants_whole(of) ? 0 : i; j <= i; j++, sum++) {
                *sum = splat(0);
                for (ptrdiff_t a = 0; a < k; a++)
                    *sum += half[a] * m->influence[j * k + a];
            }
            const mask sound = bound * bound < MAX_CANCELLATION * sum[-1];
            if (any_lane(~sound & (of->work->unknown[i] == 0)))
                return false;
        }
        emit_covariance(of, t, of->work->other);
    }
    return true;
}

/* `m` is NULL for short windows. */
static void report_robust_covariance(const fits *of, moments *m, const tw_table *table,
                                     runs window) {
    if (!any_lane(of->unfit == 0)) {
        report_directly(of, table, (runs){.step = 1});
        return;
    }
    if (m && m->started && !any_lane((window.first >= m->held.end) | (window.end < m->held.end))) {
        count_rows(of, m, table, (runs){m->held.end, window.end, 1}, 1);
        count_rows(of, m, table, (runs){m->held.first, window.first, 1}, -1);
        m->held = window;
        if (report_from_moments(of, m, table))
            return;
    }
    if (m && m->restarts > 0) {
        restart_moments(of, m, table, window);
        if (report_from_moments(of, m, table))
            return;
    }
    report_directly(of, table, window);
}

#endif
