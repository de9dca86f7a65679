/* The factor of core/factor.h, one to a SIMD lane, and measured from an origin.
 *
 * Rows are only ever added, so a factor knows nothing of rows outside it. The origin follows the
 * mean: subtracting a nearby number is exact, and so a column's offset costs no digits.
 *
 * A factor is an array of vectors, and a summary is one lane of it. With k regressors, m targets:
 *   for each pivot i < k: its energy, then U[i, i+1 .. k+m-1]
 *   the residual sums of squares (m), the origin (k + m), and the tallies below. */
#ifndef TW_REGRESSION_LANES_H
#define TW_REGRESSION_LANES_H

#include "../core/factor.h"
#include "api.h"

enum { TOTAL_WEIGHT, DISCOUNTED_ROWS, ROWS, TALLIES };

/* A row in lanes. A missing one is all zeros. */
enum { ROW_WEIGHT, ROW_DISCOUNT, ROW_VALUES };

/* Rows rotated in one pass over the factor. Their divisions overlap, too. */
enum { SWEEP = REGISTERS / 8 };

INLINE ptrdiff_t width(tw_shape s) { return s.regressors + s.targets; }
INLINE ptrdiff_t row_size(tw_shape s) { return ROW_VALUES + width(s); }

INLINE ptrdiff_t pivot_place(tw_shape s, ptrdiff_t i) {
    return (size_t)(i * (2 * width(s) - 1 - i)) / 2;
}
INLINE ptrdiff_t origin_place(tw_shape s) { return pivot_place(s, s.regressors) + width(s); }
INLINE ptrdiff_t tally_place(tw_shape s) { return origin_place(s) + width(s); }
static ptrdiff_t factor_size(tw_shape s) { return tally_place(s) + TALLIES; }

/* Indexed by column: [i] is the energy of pivot i, and [j] is U[i, j]. */
INLINE vec *pivot_row(tw_shape s, vec *f, ptrdiff_t i) { return f + pivot_place(s, i); }
INLINE vec *residual_squares(tw_shape s, vec *f) { return f + origin_place(s) - s.targets; }
INLINE vec *origin_of(tw_shape s, vec *f) { return f + origin_place(s); }
INLINE vec *tallies(tw_shape s, vec *f) { return f + tally_place(s); }

INLINE void clear_lanes(vec *to, ptrdiff_t count) { memset(to, 0, count * sizeof(vec)); }

static void load_summaries(tw_shape s, const double *const from[LANES], vec *f) {
#define SUMMARY_ENTRY(l, e) from[l][e]
    for (ptrdiff_t e = 0, size = factor_size(s); e < size; e++)
        f[e] = (vec){EACH_LANE(SUMMARY_ENTRY, e)};
}

static void load_summary(tw_shape s, const double *from, vec *f) {
    for (ptrdiff_t e = 0, size = factor_size(s); e < size; e++)
        f[e] = splat(from[e]);
}

static void store_summary(tw_shape s, const vec *f, int lane, double *to) {
    for (ptrdiff_t e = 0, size = factor_size(s); e < size; e++)
        to[e] = f[e][lane];
}

/* Multiplies the weight of every row by `by`. */
static void discount(tw_shape s, vec *f, vec by) {
    for (ptrdiff_t i = 0; i < s.regressors; i++)
        pivot_row(s, f, i)[i] *= by;
    for (ptrdiff_t t = 0; t < s.targets; t++)
        residual_squares(s, f)[t] *= by;
    tallies(s, f)[TOTAL_WEIGHT] *= by;
    tallies(s, f)[DISCOUNTED_ROWS] *= by;
}

/* Rotates `count` rows, which are zero before column `first`, into the factor. Column j of row r
 * is z[j * count + r]; z and `weight` are used up. */
INLINE void rotate_rows(tw_shape s, vec *restrict f, vec *restrict z, vec *restrict weight,
                        ptrdiff_t first, const int count) {
    const ptrdiff_t n = width(s);
    vec *row = pivot_row(s, f, first);
    for (ptrdiff_t i = first; i < s.regressors; row += n - ++i) {
        vec lead[SWEEP], cosine[SWEEP], sine[SWEEP], energy = row[i];
        UNROLLED (r, count) {
            lead[r] = z[i * count + r];
            const vec pull = weight[r] * lead[r], past = energy;
            energy += pull * lead[r];
            const mask live = energy > SMALLEST_ENERGY;
            const vec inverse = 1 / choose(live, energy, splat(1));
            cosine[r] = choose(live & (pull != 0), past * inverse, splat(1));
            sine[r] = pull * inverse;
            weight[r] *= cosine[r];
        }
        row[i] = energy;
        for (ptrdiff_t j = i + 1; j < n; j++) {
            vec u = row[j];
            UNROLLED (r, count) {
                const vec entry = z[j * count + r];
                z[j * count + r] = entry - lead[r] * u;
                u = cosine[r] * u + sine[r] * entry;
            }
            row[j] = u;
        }
    }
    for (ptrdiff_t j = s.regressors; j < n; j++) /* `row` has reached the residual squares */
        UNROLLED (r, count)
            row[j] += weight[r] * z[j * count + r] * z[j * count + r];
}

NOINLINE void rotate_row(tw_shape s, vec *f, vec *z, vec weight, ptrdiff_t first) {
    rotate_rows(s, f, z, &weight, first, 1);
}

/* The weighted sum of column j, not measured from the origin. */
INLINE vec column_sum(tw_shape s, vec *f, ptrdiff_t j) {
    vec sum = tallies(s, f)[TOTAL_WEIGHT] * origin_of(s, f)[j];
    for (ptrdiff_t i = 0; i < s.levels; i++)
        sum += pivot_row(s, f, i)[i] * pivot_row(s, f, i)[j];
    return sum;
}

INLINE void move_origin(tw_shape s, vec *f, ptrdiff_t j, vec to) {
    const vec shift = origin_of(s, f)[j] - to;
    for (ptrdiff_t i = 0; i < s.levels; i++) {
        vec *row = pivot_row(s, f, i);
        row[j] = keep(row[i] > 0, row[j] + shift);
    }
    origin_of(s, f)[j] = to;
}

/* Moves the origin to the mean that the factor will have with these rows, of weight `added`. */
static void recentre(tw_shape s, vec *f, const vec *rows, ptrdiff_t count, vec added, mask where) {
    const vec total = tallies(s, f)[TOTAL_WEIGHT] + added;
    where &= total > SMALLEST_ENERGY;
    for (ptrdiff_t j = s.levels; j < width(s); j++) {
        vec sum = column_sum(s, f, j);
        for (const vec *row = rows; row < rows + count * row_size(s); row += row_size(s))
            sum += row[ROW_WEIGHT] * row[ROW_VALUES + j];
        move_origin(s, f, j, choose(where, sum / total, origin_of(s, f)[j]));
    }
}

INLINE void add_sweep(tw_shape s, vec *f, const vec *rows, vec *restrict z, const int count) {
    const vec *origin = origin_of(s, f);
    vec weight[SWEEP];
    UNROLLED (r, count)
        weight[r] = rows[r * row_size(s) + ROW_WEIGHT];
    for (ptrdiff_t j = 0; j < width(s); j++)
        UNROLLED (r, count)
            z[j * count + r] =
                keep(weight[r] > 0, rows[r * row_size(s) + ROW_VALUES + j] - origin[j]);
    rotate_rows(s, f, z, weight, 0, count);
}

/* The origin moves if the new rows outweigh the old, or if the old are `fading`.
 * z is room for SWEEP rows. */
static void add_lane_rows(tw_shape s, vec *f, const vec *rows, ptrdiff_t count, bool fading,
                          vec *z) {
    vec *tally = tallies(s, f), added = splat(0);
    const vec *end = rows + count * row_size(s);
    for (const vec *row = rows; row < end; row += row_size(s)) {
        added += row[ROW_WEIGHT];
        tally[DISCOUNTED_ROWS] += row[ROW_DISCOUNT];
        tally[ROWS] += keep(row[ROW_DISCOUNT] > 0, splat(1));
    }
    const mask stale = added > (fading ? splat(0) : tally[TOTAL_WEIGHT]);
    if (s.levels && any_lane(stale))
        recentre(s, f, rows, count, added, stale);
    tally[TOTAL_WEIGHT] += added;

    for (; count >= SWEEP; count -= SWEEP, rows += SWEEP * row_size(s))
        add_sweep(s, f, rows, z, SWEEP);
    if (SWEEP > 2 && count >= 2) {
        add_sweep(s, f, rows, z, 2);
        count -= 2, rows += 2 * row_size(s);
    }
    if (count)
        add_sweep(s, f, rows, z, 1);
}

/* Adds the rows of `other`, which is used up. Each of its pivots counts as one weighted row. */
static void merge_lanes(tw_shape s, vec *f, vec *other, vec *z) {
    const vec total = tallies(s, f)[TOTAL_WEIGHT] + tallies(s, other)[TOTAL_WEIGHT];
    for (ptrdiff_t j = s.levels; s.levels && j < width(s); j++) {
        const vec sum = column_sum(s, f, j) + column_sum(s, other, j);
        const vec mean = keep(total > SMALLEST_ENERGY, sum / total);
        move_origin(s, f, j, mean);
        move_origin(s, other, j, mean);
    }
    for (ptrdiff_t first = 0; first < s.regressors; first += SWEEP) {
        vec weight[SWEEP];
        clear_lanes(z, SWEEP * width(s));
        clear_lanes(weight, SWEEP);
        for (ptrdiff_t r = 0, i = first; r < SWEEP && i < s.regressors; r++, i++) {
            const vec *row = pivot_row(s, other, i);
            weight[r] = row[i];
            z[i * SWEEP + r] = splat(1);
            for (ptrdiff_t j = i + 1; j < width(s); j++)
                z[j * SWEEP + r] = keep(row[i] != 0, row[j]);
        }
        rotate_rows(s, f, z, weight, first, SWEEP);
    }
    for (ptrdiff_t t = 0; t < s.targets; t++)
        residual_squares(s, f)[t] += residual_squares(s, other)[t];
    for (int t = 0; t < TALLIES; t++)
        tallies(s, f)[t] += tallies(s, other)[t];
}

/* Gives up column i in the lanes `where`: what its pivot held passes to the later columns. */
static void release_pivot(tw_shape s, vec *f, ptrdiff_t i, mask where, vec *z) {
    vec *row = pivot_row(s, f, i);
    const vec weight = keep(where, row[i]);
    for (ptrdiff_t j = i; j < width(s); j++) {
        z[j] = keep(weight > 0, row[j]);
        row[j] = keep(~where, row[j]);
    }
    if (any_lane(weight > 0))
        rotate_row(s, f, z, weight, i + 1);
}

#endif
