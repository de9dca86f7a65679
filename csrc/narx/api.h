/* What the bindings see of the NARX kernels. */
#ifndef TW_NARX_API_H
#define TW_NARX_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The signals lie one after another in one array, so that a delayed signal is an offset into it.
 * Term t at row k is the product over j of signals[offsets[t * degree + j] + k]; a signal of ones
 * pads the terms of lower degree. A value that is not finite is missing. */
typedef struct {
    double *signals;
    const int64_t *offsets;
    ptrdiff_t count, degree;
} tw_terms;

/* Output i is signal i, and the sum of coef[t] times term t for first[i] <= t < first[i + 1]. */
typedef struct {
    tw_terms terms;
    const double *coef;
    const int64_t *first;
    ptrdiff_t outputs, rows;
} tw_model;

/* A model's terms, gathered by their fed-back factors. Group g is the product of those, times a
 * gain: the sum over first[g] <= t < first[g + 1] of coef[t] times the term's other factors. */
enum { TW_GAIN_ROWS = 64 };
typedef struct {
    tw_model groups;         /* no `coef`; `first` has an entry per output and number of factors */
    const int64_t *first;    /* (groups + 1) */
    const uint8_t *is_input; /* (terms, degree) */
    double *gains;           /* (groups, TW_GAIN_ROWS) of scratch */
} tw_grouping;

/* The delayed outputs that the terms read. */
typedef struct {
    ptrdiff_t count;
    const int64_t *offsets; /* (count) */
    const int64_t *slots;   /* (terms, degree): each factor's place in `offsets`, or -1 */
    double *slopes;         /* (count) of scratch, zero between calls */
} tw_feedback;

/* Each works on the rows from `begin` up to `end`. */
typedef struct {
    void (*values)(const tw_terms *, ptrdiff_t begin, ptrdiff_t end, double *values,
                   ptrdiff_t pitch);
    void (*dots)(const tw_terms *, ptrdiff_t begin, ptrdiff_t end, const double *vector,
                 double *dots);
    ptrdiff_t (*simulate)(const tw_model *, const tw_grouping *, ptrdiff_t begin, ptrdiff_t end,
                          const uint8_t *given, bool hold, uint8_t *skipped);
    ptrdiff_t (*ahead)(const tw_model *, ptrdiff_t begin, ptrdiff_t end, const uint8_t *wanted,
                       ptrdiff_t steps);
    void (*differentiate)(const tw_model *, ptrdiff_t begin, ptrdiff_t end, const uint8_t *made,
                          const tw_feedback *, double *jacobian);
} tw_narx;

#endif
