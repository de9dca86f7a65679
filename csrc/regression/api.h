/* What the regression bindings see of the kernels. */
#ifndef TW_REGRESSION_API_H
#define TW_REGRESSION_API_H

#include "../api.h"
#include <stdint.h>

/* The first `levels` regressors are 0/1 columns that add up to 1 in every row: an intercept, or a
 * full set of dummies. They absorb a shift of the other columns, which are therefore centred. */
typedef struct {
    ptrdiff_t regressors, targets, levels;
} tw_shape;

typedef struct {
    const char *first;
    ptrdiff_t stride; /* bytes */
} tw_column;

/* A row is missing if its weight is not positive or any of its values is not finite. */
typedef struct {
    tw_shape shape;
    ptrdiff_t rows;
    const tw_column *columns; /* the regressors, then the targets */
    tw_column weights;
    const int64_t *clock; /* each row's time; NULL counts rows */
    double halvings;      /* of a row's weight, per tick of the clock */
} tw_table;

/* Window i is the rows from starts[i] up to ends[i]; neither ever decreases. Without those arrays
 * it is the `length` rows that end `lag` rows before row i. Row i's time is the window's present.
 */
typedef struct {
    const int64_t *starts, *ends;
    ptrdiff_t length, lag;
    ptrdiff_t shortest;  /* a window that spans fewer rows gets no fit */
    const bool *skipped; /* nor does one marked here; may be NULL */
    const bool *ignored; /* the report on one marked here may be left unset; may be NULL */
} tw_windows;

/* Whether each window is the one before it and a further row, with the same weights. */
static inline bool tw_only_grow(const tw_table *table, const tw_windows *w) {
    return !w->starts && !w->ends && !w->ignored && !table->halvings && w->length >= table->rows;
}

/* Whether White's covariance comes from fourth moments, which are many, rather than from rows. */
static inline bool tw_keeps_moments(tw_shape s, ptrdiff_t length) {
    const double k = (double)s.regressors + 1, moments = k * k * k * k / 8;
    return moments * (double)s.targets < 2e5 && (double)length > 24 + moments / 24;
}

/* Summaries of aligned runs of rows: node j of height h covers `block << h` rows from j times
 * that, and is number offsets[h] + j of `nodes`. */
typedef struct {
    double *nodes;
    const int64_t *offsets;
    ptrdiff_t block, heights;
} tw_tree;

/* What a fit can report. Covariances lack the residual variance; robust ones are per target. */
enum {
    TW_COEFFICIENTS, /* targets x regressors */
    TW_DEVIATIONS,   /* regressors: the roots of the covariances' diagonal */
    TW_COVARIANCES,  /* regressors x regressors */
    TW_PIVOTS,       /* regressors; zero where a column adds nothing */
    TW_SQUARES,      /* targets x (residual, explained, of the mean) */
    TW_COUNTS,       /* rows, rows discounted by age, rank */
    TW_FORECASTS,    /* targets x (prediction, error, recursive residual) of the fit's own row */
    TW_LEVERAGES,    /* x' inv(X' W X) x for that row; only together with the forecasts */
    TW_FIELDS
};

/* Entry e of fit i goes to field[f][e * pitch + i]; a NULL field is not wanted. */
typedef struct {
    double *field[TW_FIELDS];
    ptrdiff_t pitch;
    double min_rows; /* a fit of fewer is NaN */
    bool robust;     /* White's covariance */
} tw_report;

/* A summary is the factor of some rows as an array of doubles (see lanes.h); zeros are no rows.
 * Scratch space is aligned to TW_ALIGNMENT. */
typedef struct {
    ptrdiff_t (*summary_size)(tw_shape);
    size_t (*scratch_bytes)(tw_shape, ptrdiff_t block, bool with_moments);
    /* Adds rows to a summary whose present is the row before them. */
    void (*add_rows)(const tw_table *, ptrdiff_t first, ptrdiff_t end, double *summary, void *);
    /* summary = discount * summary + later. */
    void (*merge)(tw_shape, double *summary, double discount, const double *later, void *);
    /* From a summary of [1, X, Y] to one of [X, Y], in which a constant column of X comes first,
     * as ones. Returns that column's place in X, and its value; or -1. `ridge` may be NULL. */
    ptrdiff_t (*drop_ones)(tw_shape, const double *summary, const double *ridge, double *result,
                           double *constant, void *);
    /* Fits a summary, and forecasts every row of the table if asked to. */
    void (*solve)(const tw_table *, const double *summary, const tw_report *, void *);
    void (*grow_tree)(const tw_table *, const tw_tree *, ptrdiff_t height, ptrdiff_t first,
                      ptrdiff_t end, void *);
    void (*fit_windows)(const tw_table *, const tw_windows *, const tw_tree *, ptrdiff_t first,
                        ptrdiff_t end, const tw_report *, void *);
} tw_regression;

#endif
