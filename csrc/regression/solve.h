/* From a factor in lanes to coefficients, covariances, sums of squares and forecasts. */
#ifndef TW_REGRESSION_SOLVE_H
#define TW_REGRESSION_SOLVE_H

#include "table.h"

/* A column adds nothing if all but this share of its energy lies in the earlier columns... */
#define COLLINEAR 1e-22
/* ...or if what is left is no more than the rounding of its own values. */
#define LAST_BIT (REAL_EPSILON * REAL_EPSILON)

/* One fit in each lane, and where its results go. */
typedef struct {
    tw_shape shape;
    vec *factor;
    const workspace *work;
    const tw_report *report;
    mask place;
    vec unfit; /* NaN where there is no fit, else 0 */
    vec rank;
    bool deficient; /* in any lane */
} fits;

INLINE vec nan_where(mask where) { return keep(where, splat(NAN)); }

INLINE void emit(const fits *of, int field, ptrdiff_t entry, vec value) {
    double *to = of->report->field[field] + entry * of->report->pitch;
    UNROLLED (l, LANES)
        to[of->place[l]] = value[l];
}

/* Finds the columns that add nothing, and releases their pivots. */
static void settle_rank(fits *of) {
    const tw_shape s = of->shape;
    const workspace *w = of->work;
    const vec *tally = tallies(s, of->factor), *origin = origin_of(s, of->factor);
    vec *restrict energy = w->energy;
    mask fit = tally[ROWS] + of->unfit >= of->report->min_rows;

    for (ptrdiff_t j = 0; j < s.regressors; j++)
        energy[j] = pivot_row(s, of->factor, j)[j];
    for (ptrdiff_t i = 0; i < s.regressors; i++) {
        const vec *row = pivot_row(s, of->factor, i);
        for (ptrdiff_t j = i + 1; j < s.regressors; j++)
            energy[j] += row[i] * row[j] * row[j];
        fit &= energy[i] <= REAL_MAX;
    }
    of->unfit = nan_where(~fit);
    of->rank = splat(s.regressors);
    of->deficient = false;
    for (ptrdiff_t j = 0; j < s.regressors; j++) {
        w->noise[j] = COLLINEAR * energy[j] + SMALLEST_ENERGY +
                      LAST_BIT * tally[TOTAL_WEIGHT] * origin[j] * origin[j];
        const vec pivot = pivot_row(s, of->factor, j)[j];
        const mask dead = pivot <= w->noise[j];
        if (UNLIKELY(any_lane(dead))) {
            release_pivot(s, of->factor, j, dead, w->z);
            of->rank -= keep(dead, splat(1));
            of->deficient = true;
        }
        w->inverse[j] = keep(~dead, 1 / pivot);
        w->unknown[j] = of->unfit;
    }
}

/* Solves U v = v in place, for a v of `count` entries. */
INLINE void back_substitute(const fits *of, vec *restrict v, ptrdiff_t count) {
    for (ptrdiff_t j = count - 1; j > 0; j--) {
        const vec known = v[j], *entry = of->factor + j;
        for (ptrdiff_t i = 0; i < j; entry += width(of->shape) - ++i)
            v[i] -= *entry * known;
    }
}

/* Turns coefficients of the centred columns into those of the columns as given. */
INLINE void uncentre(const fits *of, vec *restrict v, ptrdiff_t count, vec target_origin) {
    const vec *origin = origin_of(of->shape, of->factor);
    for (ptrdiff_t j = of->shape.levels; j < count; j++)
        target_origin -= origin[j] * v[j];
    for (ptrdiff_t i = 0; i < of->shape.levels; i++)
        v[i] += target_origin;
}

/* Column j of the inverse of U, for the centred columns. */
INLINE vec *inverse_column(const fits *of, ptrdiff_t j) {
    vec *v = of->work->solution;
    for (ptrdiff_t i = 0; i < MAX(j, of->shape.levels); i++)
        v[i] = splat(0);
    v[j] = splat(1);
    back_substitute(of, v, j + 1);
    return v;
}

/* A dead pivot's column of the inverse is a direction along which the fit does not change. No
 * coefficient that takes part in it is determined. */
static void mark_unknown(const fits *of) {
    const tw_shape s = of->shape;
    const workspace *w = of->work;
    for (ptrdiff_t j = 0; j < s.regressors; j++) {
        const mask dead = w->inverse[j] == 0;
        if (!any_lane(dead))
            continue;
        w->unknown[j] += nan_where(dead);
        vec *v = inverse_column(of, j), shifted = vabs(origin_of(s, of->factor)[j]);
        for (ptrdiff_t i = s.levels; i < j; i++) {
            const mask involved = w->energy[i] * v[i] * v[i] > w->noise[j];
            w->unknown[i] += nan_where(dead & involved);
            shifted += vabs(origin_of(s, of->factor)[i] * v[i]);
        }
        uncentre(of, v, j + 1, splat(0));
        for (ptrdiff_t i = 0; i < MIN(j, s.levels); i++) {
            const vec beyond = vmax(vabs(v[i]) - 1e-13 * shifted, splat(0));
            w->unknown[i] += nan_where(dead & (w->energy[i] * beyond * beyond > w->noise[j]));
        }
    }
}

static void report_coefficients(const fits *of) {
    const tw_shape s = of->shape;
    vec *v = of->work->solution;
    for (ptrdiff_t t = 0; t < s.targets; t++) {
        for (ptrdiff_t i = 0; i < s.regressors; i++)
            v[i] = pivot_row(s, of->factor, i)[s.regressors + t];
        back_substitute(of, v, s.regressors);
        uncentre(of, v, s.regressors, origin_of(s, of->factor)[s.regressors + t]);
        for (ptrdiff_t i = 0; i < s.regressors; i++)
            emit(of, TW_COEFFICIENTS, t * s.regressors + i, v[i] + of->work->unknown[i]);
    }
}

static void report_squares(const fits *of) {
    const tw_shape s = of->shape;
    const vec total = tallies(s, of->factor)[TOTAL_WEIGHT];
    for (ptrdiff_t t = 0, j = s.regressors; t < s.targets; t++, j++) {
        vec mean = splat(0), explained = of->unfit;
        for (ptrdiff_t i = 0; i < s.levels; i++)
            mean += pivot_row(s, of->factor, i)[i] / total * pivot_row(s, of->factor, i)[j];
        for (ptrdiff_t i = s.levels == 1; i < s.regressors; i++) {
            const vec *row = pivot_row(s, of->factor, i);
            const vec part = i < s.levels ? row[j] - mean : row[j];
            explained += row[i] * part * part;
        }
        mean += origin_of(s, of->factor)[j];
        emit(of, TW_SQUARES, 3 * t, residual_squares(s, of->factor)[t] + of->unfit);
        emit(of, TW_SQUARES, 3 * t + 1, explained);
        emit(of, TW_SQUARES, 3 * t + 2, total * mean * mean + of->unfit);
    }
}

/* A covariance is gathered as a sum of outer products: its diagonal, or if the whole is wanted,
 * its lower triangle row by row. */
INLINE bool wants_whole(const fits *of) { return of->report->field[TW_COVARIANCES]; }

INLINE ptrdiff_t covariance_size(const fits *of) {
    const ptrdiff_t k = of->shape.regressors;
    return wants_whole(of) ? k * (k + 1) / 2 : k;
}

INLINE void add_outer(const fits *of, vec *restrict sum, const vec *v, ptrdiff_t count, vec times) {
    const bool whole = wants_whole(of);
    for (ptrdiff_t i = 0; i < count; i++)
        for (ptrdiff_t j = whole ? 0 : i; j <= i; j++)
            *sum++ += times * v[i] * v[j];
}

static void emit_covariance(const fits *of, ptrdiff_t target, const vec *sum) {
    const ptrdiff_t k = of->shape.regressors;
    const vec *unknown = of->work->unknown;
    for (ptrdiff_t i = 0; i < k; i++) {
        for (ptrdiff_t j = 0; wants_whole(of) && j <= i; j++) {
            const vec entry = sum[j] + unknown[i] + unknown[j];
            emit(of, TW_COVARIANCES, (target * k + i) * k + j, entry);
            emit(of, TW_COVARIANCES, (target * k + j) * k + i, entry);
        }
        sum += wants_whole(of) ? i + 1 : 1;
        if (of->report->field[TW_DEVIATIONS])
            emit(of, TW_DEVIATIONS, target * k + i, vsqrt(sum[-1]) + unknown[i]);
    }
}

static void report_covariance(const fits *of) {
    vec *sum = of->work->other;
    clear_lanes(sum, covariance_size(of));
    for (ptrdiff_t j = 0; j < of->shape.regressors; j++) {
        vec *v = inverse_column(of, j);
        uncentre(of, v, j + 1, splat(0));
        add_outer(of, sum, v, MAX(j + 1, of->shape.levels), of->work->inverse[j]);
    }
    emit_covariance(of, 0, sum);
}

/* Takes from each entry of the centred row z what the earlier entries predict of it. */
INLINE void eliminate(tw_shape s, vec *factor, vec *restrict z) {
    for (ptrdiff_t i = 0; i < s.regressors; i++) {
        const vec *row = pivot_row(s, factor, i), lead = z[i];
        for (ptrdiff_t j = i + 1; j < width(s); j++)
            z[j] -= lead * row[j];
    }
}

/* Forecasts the rows `of->place`. A row that leaves the span of the fitted ones has no forecast,
 * and a recursive residual of zero: it would be fitted exactly. */
static void report_forecasts(const fits *of, const tw_table *table) {
    const tw_shape s = of->shape;
    const workspace *w = of->work;
    const vec *origin = origin_of(s, of->factor);
    ptrdiff_t row[LANES];
    UNROLLED (l, LANES)
        row[l] = of->place[l];

    vec *z = w->z, level = splat(0), invalid = of->unfit, leverage = splat(0);
    for (ptrdiff_t j = 0; j < s.regressors; j++) {
        z[j] = read_column(table->columns[j], row);
        invalid += 0 * z[j];
        if (j < s.levels)
            level += z[j];
        else
            z[j] -= level * origin[j];
    }
    clear_lanes(z + s.regressors, s.targets);
    eliminate(s, of->factor, z);

    mask outside = same_row(0);
    const vec total = tallies(s, of->factor)[TOTAL_WEIGHT];
    const vec floor = keep(total > SMALLEST_ENERGY, 1 / total);
    for (ptrdiff_t i = 0; i < s.regressors; i++) {
        outside |= (w->inverse[i] == 0) & (z[i] * z[i] > 16 * w->noise[i] * (floor + leverage));
        leverage += z[i] * w->inverse[i] * z[i];
    }
    const vec weight = read_column(table->weights, row), unknown = invalid + nan_where(outside);
    if (of->report->field[TW_LEVERAGES])
        emit(of, TW_LEVERAGES, 0, leverage + unknown);
    const vec standardise = vsqrt(weight / (1 + weight * leverage)) + nan_where(weight <= 0);
    for (ptrdiff_t t = 0, j = s.regressors; t < s.targets; t++, j++) {
        const vec target = read_column(table->columns[j], row);
        const vec error = target - level * origin[j] + z[j] + 0 * target;
        emit(of, TW_FORECASTS, 3 * t, level * origin[j] - z[j] + unknown);
        emit(of, TW_FORECASTS, 3 * t + 1, error + unknown);
        emit(of, TW_FORECASTS, 3 * t + 2,
             keep(~outside, error) * standardise + 0 * target + invalid);
    }
}

/* Everything wanted that the factor alone gives. Alters the factor. */
static void report_fits(fits *of) {
    const tw_shape s = of->shape;
    double *const *wanted = of->report->field;
    settle_rank(of);
    if (of->deficient)
        mark_unknown(of);
    if (wanted[TW_COEFFICIENTS])
        report_coefficients(of);
    if (wanted[TW_SQUARES])
        report_squares(of);
    if ((wanted[TW_DEVIATIONS] || wanted[TW_COVARIANCES]) && !of->report->robust)
        report_covariance(of);
    for (ptrdiff_t i = 0; wanted[TW_PIVOTS] && i < s.regressors; i++)
        emit(of, TW_PIVOTS, i, pivot_row(s, of->factor, i)[i]);
    if (wanted[TW_COUNTS]) {
        const mask fit = of->unfit == 0;
        emit(of, TW_COUNTS, 0, keep(fit, tallies(s, of->factor)[ROWS]));
        emit(of, TW_COUNTS, 1, keep(fit, tallies(s, of->factor)[DISCOUNTED_ROWS]));
        emit(of, TW_COUNTS, 2, choose(fit, of->rank, splat(s.regressors)));
    }
}

#endif
