/* The weights that each row of a tile finds, without a back-substitution for each.
 *
 * A target that is zero in every row, and whose weights start as column j of P, has entry j of the
 * row's gain vector, conjugated and negated, as its a-priori error. So the tile's own rotations,
 * swept over n such targets, give each row's step:  w += left-over weight * error * gain. */
#ifndef TW_RLS_TRACE_H
#define TW_RLS_TRACE_H

#include "../core/factor_tile.h"
#include "../core/transversal.h"

typedef struct {
    factor before; /* a copy, as the tile found it */
    swept_columns gains;
    planar w, row;
} tile_tracer;

INLINE tile_tracer take_tracer(arena *from, ptrdiff_t n) {
    tile_tracer tracer = {take_factor(from, n, 1)};
    tracer.gains.pitch = padded(n);
    tracer.gains.unit = take_planar(from, n * padded(n));
    tracer.gains.strips = take_strips(from, n);
    tracer.w = take_planar(from, padded(n));
    tracer.row = take_planar(from, padded(n + 1));
    return tracer;
}

/* Call before the tile is added, with the weights of that moment. */
static void tracer_start(const tile_tracer *tracer, const factor *f, planar w) {
    memcpy(tracer->before.energy, f->energy, f->pivots * sizeof(double));
    copy(tracer->before.unit, f->unit, f->pivots * f->pitch);
    clear(tracer->w, padded(f->pivots));
    copy(tracer->w, w, f->pivots);
}

/* Those targets' part of U is diag(1 / energy) U^-H, a lower triangle. */
static void start_gain_targets(const factor *f, swept_columns gains) {
    enum { CHAINS = 4 };
    for (ptrdiff_t i = 0; i < f->pivots; i++)
        for (ptrdiff_t j = 0; j < gains.pitch; j += LANES) {
            const mask diagonal = lane_numbers() == (real_bits)(i - j);
            cvec sum[CHAINS] = {{keep(diagonal, splat(1))}};
            for (ptrdiff_t k = j; k < i; k += CHAINS)
                UNROLLED (c, CHAINS)
                    if (k + c < i)
                        sum[c] =
                            cv_mul_sub(sum[c], cv_splat(conjugate(at(factor_row(f, k + c), i))),
                                       cv_load(gains.unit, (k + c) * gains.pitch + j));
            cv_store(gains.unit, i * gains.pitch + j,
                     cv_add(cv_add(sum[0], sum[1]), cv_add(sum[2], sum[3])));
        }
    for (ptrdiff_t i = 0; i < f->pivots; i++) {
        const vec inverse = splat((real)(1 / f->energy[i]));
        for (ptrdiff_t j = i * gains.pitch; j <= i * gains.pitch + i; j += LANES)
            cv_store(gains.unit, j, cv_scaled(cv_load(gains.unit, j), inverse));
    }
}

/* Whether the steps have added up to the weights solved for, to rounding. */
static bool arrived(planar w, planar solved, ptrdiff_t n) {
    double miss = 0, size = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        miss += wide_abs2(sub(at(w, i), at(solved, i)));
        size += wide_abs2(at(solved, i));
    }
    return miss <= (REAL_BYTES == 4 ? 1e-10 : 1e-25) * size;
}

/* Call after the tile, which holds the stretch's rows, is added with `keep`; `solved` are the
 * weights then. */
static void tracer_finish(const tile_tracer *tracer, const tw_config *config, const tile *z,
                          const stretch *s, planar solved, double forgetting) {
    const ptrdiff_t n = tracer->before.pivots, group = SWEEP_STRIPS * LANES;
    start_gain_targets(&tracer->before, tracer->gains);
    clear(tracer->gains.strips, padded(n) * TILE_ROWS);
    for (ptrdiff_t j = 0; j < n; j += group)
        tile_sweep(z, columns_from(tracer->gains, j), MIN(n - j, group), j, n);
    for (ptrdiff_t t = 0; t < s->count; t++) {
        trace_weights(config, tracer->w, s, t);
        const ptrdiff_t slot = tile_slot(z, t);
        const scalar error = at(z->strips, column_at(n) + row_in_column(z, t));
        const cvec step = cv_splat(scaled(error, z->weights[slot]));
        for (ptrdiff_t j = 0; j < n; j += LANES) {
            const cvec gain = cv_load(tracer->gains.strips, strip_at(j) + slot * LANES);
            cv_store(tracer->w, j, cv_mul_sub(cv_load(tracer->w, j), step, cv_conjugate(gain)));
        }
    }
    if (arrived(tracer->w, solved, n))
        return;
    /* P is too ill-conditioned for that, or infinite: take the rows again, one by one. */
    for (ptrdiff_t t = 0; t < s->count; t++) {
        factor_solve(&tracer->before, n, tracer->w);
        trace_weights(config, tracer->w, s, t);
        fill_row(&tracer->before, tracer->row, regressor(config, s, t), at(s->d, t));
        factor_add_row(&tracer->before, tracer->row, 1, forgetting);
    }
}

#endif
