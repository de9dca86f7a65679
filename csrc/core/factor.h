/* Least squares by square-root-free Givens rotations (Gentleman 1973).
 *
 * The weighted rows seen so far, [X | Y], are held as U^H diag(energy) U: U has one row per
 * regressor ("pivot"), a unit diagonal, zeros below it, and the targets as its last columns. */
#ifndef TW_FACTOR_H
#define TW_FACTOR_H

#include "arena.h"
#include "vector.h"

typedef struct {
    ptrdiff_t pivots, columns, pitch; /* columns = pivots + targets; pitch pads them with zeros */
    double *energy;                   /* zero for a pivot that no row has reached: a dead pivot */
    planar unit;                      /* U[i, j] at i * pitch + j */
} factor;

/* An energy this far below its column's is rounding noise, not information. */
#define ROUNDING_NOISE (REAL_BYTES == 4 ? 1e-9 : 1e-24)
#define SMALLEST_ENERGY (REAL_BYTES == 4 ? 1e-30 : 1e-290)

INLINE factor take_factor(arena *from, ptrdiff_t pivots, ptrdiff_t targets) {
    factor f = {.pivots = pivots, .columns = pivots + targets, .pitch = padded(pivots + targets)};
    f.energy = take(from, pivots * sizeof(double));
    f.unit = take_planar(from, pivots * f.pitch);
    return f;
}

INLINE planar factor_row(const factor *f, ptrdiff_t i) { return advanced(f->unit, i * f->pitch); }

static inline void factor_clear(const factor *f) {
    clear(f->unit, f->pivots * f->pitch);
    for (ptrdiff_t i = 0; i < f->pivots; i++) {
        f->energy[i] = 0;
        factor_row(f, i).re[i] = 1;
    }
}

/* The weighted sum of squares of column j. */
static inline double column_energy(const factor *f, ptrdiff_t j) {
    double sum = 0;
    for (ptrdiff_t i = 0; i <= j && i < f->pivots; i++)
        sum += f->energy[i] * wide_abs2(at(factor_row(f, i), j));
    return sum;
}

/* Whether `energy` is too little to bring pivot j to life. Walking down a column is slow, so this
 * stops as soon as it can tell. */
static inline bool is_rounding_noise(const factor *f, ptrdiff_t j, double energy) {
    double sum = 0;
    if (energy < SMALLEST_ENERGY)
        return true;
    for (ptrdiff_t i = 0; i <= j && !(energy <= ROUNDING_NOISE * sum); i++)
        sum += f->energy[i] * wide_abs2(at(factor_row(f, i), j));
    return energy <= ROUNDING_NOISE * sum;
}

/* Makes the row `z` of a factor with one target, padded with zeros. */
INLINE void fill_row(const factor *f, planar z, planar regressors, scalar target) {
    const ptrdiff_t n = f->pivots;
    for (ptrdiff_t j = 0; j < f->pitch; j += LANES) {
        const cvec entries = cv_load_first(regressors, MIN(j, n), MAX(MIN(n - j, LANES), 0));
        const mask is_target = lane_numbers() == (real_bits)(n - j);
        cv_store(z, j, cv_add(entries, cv_keep(is_target, cv_splat(target))));
    }
}

typedef struct {
    double brought; /* the energy that the row adds to the pivot */
    real cosine;
    scalar sine;
} rotation;

/* For a row of weight `*weight` that reaches pivot i as `lead`, when the pivot's energy has
 * decayed to `past`. Updates the energy and the weight. */
INLINE rotation find_rotation(const factor *f, ptrdiff_t i, double past, scalar lead,
                              double *weight) {
    double brought = *weight * wide_abs2(lead);
    if (UNLIKELY(past < SMALLEST_ENERGY)) {
        past = f->energy[i] = 0;
        if (is_rounding_noise(f, i, brought))
            brought = 0;
    }
    f->energy[i] = past + brought;
    const double inverse = brought == 0 ? 0 : 1 / (past + brought), share = *weight * inverse;
    const double cosine = brought == 0 ? 1 : past * inverse;
    *weight *= cosine;
    return (rotation){brought, (real)cosine, {(real)(share * lead.re), (real)(-share * lead.im)}};
}

/* Rotates the row `z` into pivot i. Leaves z[i] zero and returns the energy that it brought. */
INLINE double rotate_pivot(const factor *f, ptrdiff_t i, double past, planar z, double *weight) {
    const scalar entry_at_pivot = at(z, i);
    const rotation r = find_rotation(f, i, past, entry_at_pivot, weight);
    const cvec lead = cv_splat(entry_at_pivot), sine = cv_splat(r.sine);
    const planar row = factor_row(f, i);
    /* Feeding the residual back is the more accurate form while U moves little. */
    if (r.cosine >= (real)0.5)
        for (ptrdiff_t j = i & -LANES; j < f->columns; j += LANES) {
            const cvec u = cv_load(row, j), rest = cv_mul_sub(cv_load(z, j), lead, u);
            cv_store(z, j, rest);
            cv_store(row, j, cv_mul_add(u, sine, rest));
        }
    else {
        for (ptrdiff_t j = i & -LANES; j < f->columns; j += LANES) {
            const cvec u = cv_load(row, j), entry = cv_load(z, j);
            cv_store(z, j, cv_mul_sub(entry, lead, u));
            cv_store(row, j, cv_mul_add(cv_scaled(u, splat(r.cosine)), sine, entry));
        }
        put(row, i, from_real(1));
    }
    return r.brought;
}

/* Forgets, then adds the row `z`. Its targets' entries become the a-priori errors. Returns the
 * weight left over: the residual sum of squares grows by that times the squared error. */
static inline double factor_add_row(const factor *f, planar z, double weight, double forgetting) {
    for (ptrdiff_t i = 0; i < f->pivots; i++)
        rotate_pivot(f, i, forgetting * f->energy[i], z, &weight);
    return weight;
}

/* The coefficients of the target in column `target`. */
static inline void factor_solve(const factor *f, ptrdiff_t target, planar coefficients) {
    /* A vector load would stall on the coefficients just stored, so those come one by one. */
    enum { RECENT = 16 };
    scalar latest = ZERO;
    for (ptrdiff_t i = f->pivots - 1; i >= 0; i--) {
        const planar row = factor_row(f, i);
        const ptrdiff_t far = MIN(i + RECENT, f->pivots);
        scalar rest = at(row, target), other = ZERO;
        if (far < f->pivots)
            rest = sub(rest, dot(advanced(row, far), advanced(coefficients, far), f->pivots - far));
        UNROLLED (k, RECENT - 2) {
            const ptrdiff_t j = i + RECENT - 1 - k;
            scalar *sum = k % 2 ? &rest : &other;
            if (j < far)
                *sum = mul_sub(*sum, at(row, j), at(coefficients, j));
        }
        rest = add(rest, other);
        latest = i + 1 < far ? mul_sub(rest, at(row, i + 1), latest) : rest;
        put(coefficients, i, latest);
    }
}

#endif
