/* Reads rows of a table into lanes, a different row for each lane. */
#ifndef TW_REGRESSION_TABLE_H
#define TW_REGRESSION_TABLE_H

#include "lanes.h"

/* Rows read at a time. */
enum { BATCH = 16 };

/* In each lane, the rows first, first + step, ... before end. */
typedef struct {
    mask first, end;
    ptrdiff_t step;
} runs;

INLINE mask same_row(ptrdiff_t row) { return (mask){EACH_LANE(CONSTANT_LANE, row)}; }

INLINE ptrdiff_t longest_run(runs of) {
    ptrdiff_t longest = 0;
    UNROLLED (l, LANES)
        longest = MAX(longest, of.end[l] - of.first[l]);
    return of.step == 1 ? longest : (longest + of.step - 1) / of.step;
}

INLINE vec read_column(tw_column column, const ptrdiff_t row[LANES]) {
#define COLUMN_ENTRY(l, unused) *(const double *)(column.first + row[l] * column.stride)
    return column.stride ? (vec){EACH_LANE(COLUMN_ENTRY, 0)} : splat(*(const double *)column.first);
}

INLINE double ticks_between(const tw_table *table, ptrdiff_t earlier, ptrdiff_t later) {
    return (double)(table->clock ? table->clock[later] - table->clock[earlier] : later - earlier);
}

/* The share of its weight that the row `then` has left at the row `now`. */
static vec fading(const tw_table *table, mask then, mask now) {
    vec share = splat(1);
    for (int l = 0; l < LANES; l++)
        share[l] = exp2(-table->halvings * ticks_between(table, then[l], now[l]));
    return share;
}

/* Reads `count` rows of the runs, weighted as they are at the row `now`. */
static void read_rows(const tw_table *table, runs of, ptrdiff_t count, mask now, vec *restrict to) {
    const ptrdiff_t n = width(table->shape);
    for (; count > 0; count--, of.first += of.step, to += ROW_VALUES + n) {
        const mask inside = of.first < of.end, at = of.first & inside;
        ptrdiff_t row[LANES];
        UNROLLED (l, LANES)
            row[l] = at[l];
        const vec weight = read_column(table->weights, row);
        mask present = inside & (weight > 0) & (weight <= REAL_MAX);
        for (ptrdiff_t j = 0; j < n; j++) {
            to[ROW_VALUES + j] = read_column(table->columns[j], row);
            present &= vabs(to[ROW_VALUES + j]) <= REAL_MAX;
        }
        /* A row that has faded away still counts as a row. */
        const vec share =
            table->halvings ? vmax(fading(table, at, now), splat(REAL_MIN)) : splat(1);
        to[ROW_WEIGHT] = keep(present, weight * share);
        to[ROW_DISCOUNT] = keep(present, share);
        if (any_lane(~present))
            for (ptrdiff_t j = 0; j < n; j++)
                to[ROW_VALUES + j] = keep(present, to[ROW_VALUES + j]);
    }
}

/* Scratch space that every kernel needs. */
typedef struct {
    vec *factor, *other;
    vec *rows;     /* BATCH of them */
    vec *z;        /* SWEEP rows */
    vec *noise;    /* per regressor: the energy that rounding alone could give it */
    vec *energy;   /* per regressor: its sum of squares about the origin */
    vec *inverse;  /* per regressor: 1 / pivot, or 0 */
    vec *unknown;  /* per regressor: NaN if the rows do not determine it, else 0 */
    vec *solution; /* per regressor */
} workspace;

INLINE vec *take_vectors(arena *from, ptrdiff_t count) { return take(from, count * sizeof(vec)); }

static workspace take_workspace(arena *from, tw_shape s) {
    workspace w;
    w.factor = take_vectors(from, factor_size(s));
    w.other = take_vectors(from, factor_size(s));
    w.rows = take_vectors(from, BATCH * row_size(s));
    w.z = take_vectors(from, SWEEP * padded(width(s)));
    w.noise = take_vectors(from, s.regressors);
    w.energy = take_vectors(from, s.regressors);
    w.inverse = take_vectors(from, s.regressors);
    w.unknown = take_vectors(from, s.regressors);
    w.solution = take_vectors(from, s.regressors);
    return w;
}

static void add_runs(const tw_table *table, runs of, mask now, vec *f, const workspace *w) {
    for (ptrdiff_t left = longest_run(of); left > 0; left -= BATCH, of.first += BATCH * of.step) {
        read_rows(table, of, MIN(left, BATCH), now, w->rows);
        add_lane_rows(table->shape, f, w->rows, MIN(left, BATCH), table->halvings != 0, w->z);
    }
}

#endif
