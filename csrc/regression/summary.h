/* Adds rows to a single summary in place, with its columns across the lanes.
 *
 * This suits a few rows, or so many columns that a factor in each lane would outgrow the cache. */
#ifndef TW_REGRESSION_SUMMARY_H
#define TW_REGRESSION_SUMMARY_H

#include "table.h"

/* Rows rotated in one pass over the summary; each keeps three vectors in registers. */
enum { PASS = 2 * SWEEP };

typedef struct {
    double lead, cosine, sine;
} row_rotation;

INLINE vec rotate_columns(vec u, const row_rotation *turn, double *z, ptrdiff_t pitch,
                          const int count) {
    UNROLLED (r, count) {
        const vec entry = load(z + r * pitch);
        store(z + r * pitch, entry - turn[r].lead * u);
        u = turn[r].cosine * u + turn[r].sine * entry;
    }
    return u;
}

/* As rotate_rows, but row r is at z + r * padded(width). */
INLINE void rotate_pass(tw_shape s, double *restrict summary, double *restrict z,
                        double *restrict weight, ptrdiff_t first, const int count) {
    const ptrdiff_t n = width(s), pitch = padded(n);
    double *row = summary + pivot_place(s, first);
    for (ptrdiff_t i = first; i < s.regressors; row += n - ++i) {
        row_rotation turn[PASS];
        double energy = row[i];
        UNROLLED (r, count) {
            const double lead = z[r * pitch + i], pull = weight[r] * lead, past = energy;
            energy += pull * lead;
            turn[r] = (row_rotation){lead, 1, 0};
            if (pull != 0 && energy > SMALLEST_ENERGY) {
                const double inverse = 1 / energy;
                turn[r] = (row_rotation){lead, past * inverse, pull * inverse};
            }
            weight[r] *= turn[r].cosine;
        }
        ptrdiff_t j = (i + 1) & -LANES;
        /* The first vector starts among entries of other pivots, which stay as they are. */
        mask own = ~first_lanes(i + 1 - j);
        for (; j + LANES <= n; j += LANES, own = same_row(-1)) {
            const vec old = load(row + j);
            store(row + j, choose(own, rotate_columns(old, turn, z + j, pitch, count), old));
        }
        if (j < n) {
            const vec old = load_first(row + j, n - j);
            const vec u = rotate_columns(old, turn, z + j, pitch, count);
            store_first(row + j, choose(own, u, old), n - j);
        }
        row[i] = energy;
    }
    for (ptrdiff_t j = s.regressors; j < n; j++)
        UNROLLED (r, count)
            row[j] += weight[r] * z[r * pitch + j] * z[r * pitch + j];
}

static void rotate_few(tw_shape s, double *summary, double *z, double *weight, ptrdiff_t first,
                       ptrdiff_t count) {
    if (count == PASS)
        rotate_pass(s, summary, z, weight, first, PASS);
    for (ptrdiff_t r = 0; count < PASS && r < count; r++)
        rotate_pass(s, summary, z + r * padded(width(s)), weight + r, first, 1);
}

static void discount_summary(tw_shape s, double *summary, double by) {
    for (ptrdiff_t i = 0; i < s.regressors; i++)
        summary[pivot_place(s, i) + i] *= by;
    for (ptrdiff_t t = 1; t <= s.targets; t++)
        summary[origin_place(s) - t] *= by;
    summary[tally_place(s) + TOTAL_WEIGHT] *= by;
    summary[tally_place(s) + DISCOUNTED_ROWS] *= by;
}

INLINE double summary_sum(tw_shape s, const double *summary, ptrdiff_t j) {
    double sum = summary[tally_place(s) + TOTAL_WEIGHT] * summary[origin_place(s) + j];
    for (ptrdiff_t i = 0; i < s.levels; i++)
        sum += summary[pivot_place(s, i) + i] * summary[pivot_place(s, i) + j];
    return sum;
}

/* Moves column j's origin to its mean with rows of weight `added` and weighted sum `sum`. */
INLINE void recentre_summary(tw_shape s, double *summary, ptrdiff_t j, double sum, double added) {
    const double total = summary[tally_place(s) + TOTAL_WEIGHT] + added;
    if (!(total > SMALLEST_ENERGY))
        return;
    double *origin = summary + origin_place(s) + j;
    const double mean = (summary_sum(s, summary, j) + sum) / total;
    for (ptrdiff_t i = 0; i < s.levels; i++) {
        double *row = summary + pivot_place(s, i);
        row[j] = row[i] > 0 ? row[j] + (*origin - mean) : 0;
    }
    *origin = mean;
}

/* Adds the rows from `first` up to `end`, weighted as at the last of them. */
static void add_to_summary(const tw_table *table, ptrdiff_t first, ptrdiff_t end, double *summary,
                           const workspace *w) {
    const tw_shape s = table->shape;
    const ptrdiff_t n = width(s), pitch = padded(n);
    double *tally = summary + tally_place(s), *z = (double *)w->z;
    for (ptrdiff_t count; (count = MIN(PASS, end - first)) > 0; first += count) {
        const runs rows = {lane_numbers() + first, same_row(first + count), LANES};
        read_rows(table, rows, padded(count) / LANES, same_row(end - 1), w->rows);
        double weight[PASS], added = 0;
        for (ptrdiff_t r = 0; r < count; r++) {
            const vec *row = w->rows + r / LANES * row_size(s);
            added += weight[r] = row[ROW_WEIGHT][r % LANES];
            tally[DISCOUNTED_ROWS] += row[ROW_DISCOUNT][r % LANES];
            tally[ROWS] += row[ROW_DISCOUNT][r % LANES] > 0;
            for (ptrdiff_t j = 0; j < pitch; j++)
                z[r * pitch + j] = j < n ? row[ROW_VALUES + j][r % LANES] : 0;
        }
        const bool stale = s.levels && added > (table->halvings ? 0 : tally[TOTAL_WEIGHT]);
        for (ptrdiff_t j = s.levels; stale && j < n; j++) {
            double sum = 0;
            for (ptrdiff_t r = 0; r < count; r++)
                sum += weight[r] * z[r * pitch + j];
            recentre_summary(s, summary, j, sum, added);
        }
        tally[TOTAL_WEIGHT] += added;
        for (ptrdiff_t r = 0; r < count; r++)
            for (ptrdiff_t j = 0; weight[r] > 0 && j < n; j++)
                z[r * pitch + j] -= summary[origin_place(s) + j];
        rotate_few(s, summary, z, weight, 0, count);
    }
}

/* Adds the rows of `other`. Each of its pivots counts as one weighted row. */
static void merge_summary(tw_shape s, double *summary, const double *other, const workspace *w) {
    const ptrdiff_t n = width(s), pitch = padded(n), origin = origin_place(s);
    double *z = (double *)w->z, weight[PASS];
    for (ptrdiff_t j = s.levels; s.levels && j < n; j++)
        recentre_summary(s, summary, j, summary_sum(s, other, j),
                         other[tally_place(s) + TOTAL_WEIGHT]);
    for (ptrdiff_t first = 0; first < s.regressors; first += PASS) {
        const ptrdiff_t count = MIN(PASS, s.regressors - first);
        memset(z, 0, count * pitch * sizeof(double));
        for (ptrdiff_t r = 0, i = first; r < count; r++, i++) {
            const double *row = other + pivot_place(s, i);
            weight[r] = row[i];
            z[r * pitch + i] = 1;
            for (ptrdiff_t j = i + 1; row[i] != 0 && j < n; j++)
                z[r * pitch + j] =
                    row[j] + (i < s.levels ? other[origin + j] - summary[origin + j] : 0);
        }
        rotate_few(s, summary, z, weight, first, count);
    }
    for (ptrdiff_t t = 1; t <= s.targets; t++)
        summary[origin - t] += other[origin - t];
    for (int t = 0; t < TALLIES; t++)
        summary[tally_place(s) + t] += other[tally_place(s) + t];
}

#endif
