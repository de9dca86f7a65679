/* What the bindings see of the kernel RLS tracker, online PCA and gradient descent. */
#ifndef TW_LEARNING_API_H
#define TW_LEARNING_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What the tracker's predictions give, and the place of that choice among its parameters. */
enum { TW_MEAN, TW_FUNCTION_VARIANCE, TW_MEASUREMENT_VARIANCE };
enum { TW_ANSWER_PARAMETER = 5 };

typedef struct {
    double rows;    /* learned from */
    double weight;  /* the sum of their faded weights */
    double pairs;   /* the sum of w[i] w[j] over i != j */
    double scatter; /* the weighted sum of squared distances from the mean */
} tw_pca_totals;

typedef struct {
    ptrdiff_t features, rank;
    double forgetting;
    double *mean;     /* (features) */
    double *basis;    /* (rank, features) */
    double *triangle; /* (rank, rank) */
    tw_pca_totals *totals;
} tw_pca;

typedef struct {
    size_t (*scratch_bytes)(const tw_pca *);
    /* Returns the first of the rows (count, features) that is too large to square, or `count`. */
    ptrdiff_t (*learn)(const tw_pca *, const double *rows, ptrdiff_t count, void *scratch);
} tw_pca_kernels;

/* Descends on the rows z = ([x, 0] - centre) * scale, whose last entry stands for the intercept.
 * The arrays hold features + 1 values. */
typedef struct {
    ptrdiff_t features, batch;
    double step, decay, momentum;
    /* Divide the step by the root of 1 + decay * updates, and never go past a batch's best fit. */
    bool automatic;
    double updates;
    const double *centre, *scale;
    double *weights, *velocity;
    const double *shares; /* what each row's squared error counts for; NULL for ones */
} tw_descent;

typedef struct {
    size_t (*scratch_bytes)(const tw_descent *);
    /* Visits the rows order[0..count) of x and y. Returns the sum of squared a-priori errors. */
    double (*descend)(tw_descent *, const double *x, const double *y, const int64_t *order,
                      ptrdiff_t count, void *scratch);
    void (*shuffle)(int64_t *order, ptrdiff_t count, uint64_t seed);
    /* Adds rows to the means and scatters (sums of squares about them) of earlier ones, whose
     * shares add up to `before`. `shares` may be NULL. `scratch` is as for descending on that many
     * features. */
    void (*add_moments)(const double *x, const double *shares, ptrdiff_t rows, ptrdiff_t columns,
                        double before, double *mean, double *scatter, double *scratch);
} tw_descent_kernels;

#endif
