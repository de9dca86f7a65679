/* Exact least squares: of all the rows so far, held as one summary, and of windows. */
#include "summary.h"
#include "windows.h"

/* With more regressors, a factor in each lane outgrows the cache. */
enum { MAX_DEALT_REGRESSORS = 128 };

static size_t scratch_bytes(tw_shape s, ptrdiff_t block, bool with_moments) {
    arena space = {0};
    tiles t;
    take_tiles(&space, s, block, &t);
    if (with_moments)
        take_moments(&space, s);
    return space.used;
}

/* Leaves the rows of all lanes in the first. */
static void merge_across_lanes(tw_shape s, const workspace *w) {
    UNROLLED (bit, LANE_BITS) {
        for (ptrdiff_t e = 0, size = factor_size(s); e < size; e++)
            w->other[e] = SHUFFLE_BY(w->factor[e], w->factor[e], PARTNER_LANE, 1 << bit);
        merge_lanes(s, w->factor, w->other, w->z);
    }
}

static void add_rows(const tw_table *table, ptrdiff_t first, ptrdiff_t end, double *summary,
                     void *scratch) {
    const uint64_t mode = flush_denormals();
    const tw_shape s = table->shape;
    const workspace w = take_workspace(&(arena){scratch}, s);
    if (table->halvings)
        discount_summary(s, summary, exp2(-table->halvings * (double)(end - first)));
    /* Dealing rows out to the lanes pays once they far outnumber the rotations of the merges. */
    if (s.regressors <= MAX_DEALT_REGRESSORS &&
        end - first > (LANES / 2 + 1) * (s.regressors + 2)) {
        for (ptrdiff_t e = 0, size = factor_size(s); e < size; e++)
            w.factor[e] = keep(first_lanes(1), splat(summary[e]));
        const runs rows = {lane_numbers() + first, same_row(end), LANES};
        add_runs(table, rows, same_row(end - 1), w.factor, &w);
        merge_across_lanes(s, &w);
        store_summary(s, w.factor, 0, summary);
    } else
        add_to_summary(table, first, end, summary, &w);
    restore_float_mode(mode);
}

static void merge(tw_shape s, double *summary, double share, const double *later, void *scratch) {
    const uint64_t mode = flush_denormals();
    const workspace w = take_workspace(&(arena){scratch}, s);
    discount_summary(s, summary, share);
    merge_summary(s, summary, later, &w);
    restore_float_mode(mode);
}

/* The first regressor after the ones that is constant and not zero, or 0. */
static ptrdiff_t find_constant(tw_shape s, vec *f, double *value) {
    for (ptrdiff_t j = 1; j < s.regressors; j++) {
        double spread = pivot_row(s, f, j)[j][0];
        for (ptrdiff_t i = 1; i < j; i++) {
            const vec *row = pivot_row(s, f, i);
            spread += row[i][0] * row[j][0] * row[j][0];
        }
        *value = origin_of(s, f)[j][0] + f[j][0];
        if (spread < LAST_BIT * f[0][0] * *value * *value)
            return j;
    }
    *value = 1;
    return 0;
}

/* Copies a factor without one regressor, whose pivot has been released. */
static void copy_without(tw_shape s, vec *f, ptrdiff_t gone, vec *to) {
    for (ptrdiff_t i = 0; i <= s.regressors; i++) /* the last "row" is the residual squares */
        for (ptrdiff_t j = i; i != gone && j < width(s); j++)
            if (j != gone)
                *to++ = pivot_row(s, f, i)[j];
    for (ptrdiff_t j = 0; j < width(s) + TALLIES; j++)
        if (j != gone)
            *to++ = origin_of(s, f)[j];
}

static ptrdiff_t drop_ones(tw_shape s, const double *summary, const double *ridge, double *result,
                           double *constant, void *scratch) {
    const uint64_t mode = flush_denormals();
    const workspace w = take_workspace(&(arena){scratch}, s);
    load_summary(s, summary, w.factor);
    const ptrdiff_t gone = find_constant(s, w.factor, constant);
    for (ptrdiff_t j = 1; gone == 0 && j < width(s); j++)
        move_origin(s, w.factor, j, splat(0));

    /* A penalty is a row that holds one regressor and nothing else. */
    for (ptrdiff_t j = 1; ridge && j < s.regressors; j++) {
        for (ptrdiff_t c = 0; c < width(s); c++)
            w.z[c] = j == gone ? -origin_of(s, w.factor)[c] / *constant : splat(0);
        w.z[j == gone ? 0 : j] = splat(j == gone ? 1 / *constant : 1);
        if (ridge[j - 1] > 0)
            rotate_row(s, w.factor, w.z, splat(ridge[j - 1]), j == gone ? 0 : j);
    }
    release_pivot(s, w.factor, gone, ~same_row(0), w.z);
    copy_without(s, w.factor, gone, w.other);
    store_summary((tw_shape){s.regressors - 1, s.targets}, w.other, 0, result);
    restore_float_mode(mode);
    return gone - 1;
}

static void solve(const tw_table *table, const double *summary, const tw_report *report,
                  void *scratch) {
    const uint64_t mode = flush_denormals();
    const workspace w = take_workspace(&(arena){scratch}, table->shape);
    fits of = {table->shape, w.factor, &w, report};
    load_summary(table->shape, summary, w.factor);
    report_fits(&of);
    for (ptrdiff_t first = 0; report->field[TW_FORECASTS] && first < table->rows; first += LANES) {
        UNROLLED (l, LANES)
            of.place[l] = MIN(first + l, table->rows - 1);
        report_forecasts(&of, table);
    }
    restore_float_mode(mode);
}

static const tw_regression kernels = {factor_size, scratch_bytes, add_rows,  merge,
                                      drop_ones,   solve,         grow_tree, fit_windows};
TW_EXPORT(regression, kernels);
