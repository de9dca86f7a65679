/* Applies rotations that a tile has found to strips that are not turned, row after row:
 *     z[j] -= f * U[i, j];    U[i, j] += sine * z[j]
 * A block of U stays in registers while the rows stream past, as in a matrix product. */
#ifndef TW_TILE_SWEEP_H
#define TW_TILE_SWEEP_H

#include "tile.h"

enum { SWEEP_STRIPS = REGISTERS / 8 / PLANES, SWEEP_PIVOTS = MIN(LANES, 4) };

/* Columns to rotate: their rows of U, `pitch` apart from pivot 0 on, and their strips. */
typedef struct {
    planar unit;
    ptrdiff_t pitch;
    planar strips;
} swept_columns;

INLINE swept_columns columns_from(swept_columns c, ptrdiff_t j) {
    return (swept_columns){advanced(c.unit, j), c.pitch, advanced(c.strips, strip_at(j))};
}

/* `pivots` pivots from i, all in one strip. Under a steep rotation the feedback would cancel. */
INLINE void sweep_block(const tile *z, swept_columns c, ptrdiff_t i, const int pivots,
                        const int strips, const bool steep) {
    const planar leads = advanced(z->strips, column_at(i)),
                 sines = advanced(z->sines, column_at(i));
    const real *cosines = z->cosines + column_at(i);
    const ptrdiff_t end = z->depth * SQUARE;
    cvec u[2 * SWEEP_PIVOTS][SWEEP_STRIPS];
    UNROLLED (p, pivots)
        UNROLLED (v, strips)
            u[p][v] = cv_load(c.unit, (i + p) * c.pitch + v * LANES);
    for (ptrdiff_t l = 0; l < LANES; l++)
        for (ptrdiff_t square = 0; square < end; square += SQUARE) {
            cvec entry[SWEEP_STRIPS];
            UNROLLED (v, strips)
                entry[v] = cv_load(c.strips, v * STRIP + square + l * LANES);
            UNROLLED (p, pivots) {
                const ptrdiff_t k = square + p * LANES + l;
                const cvec lead = cv_splat(at(leads, k)), sine = cv_splat(at(sines, k));
                UNROLLED (v, strips) {
                    const cvec rest = cv_mul_sub(entry[v], lead, u[p][v]);
                    u[p][v] =
                        steep ? cv_mul_add(cv_scaled(u[p][v], splat(cosines[k])), sine, entry[v])
                              : cv_mul_add(u[p][v], sine, rest);
                    entry[v] = rest;
                }
            }
            UNROLLED (v, strips)
                cv_store(c.strips, v * STRIP + square + l * LANES, entry[v]);
        }
    UNROLLED (p, pivots)
        UNROLLED (v, strips)
            cv_store(c.unit, (i + p) * c.pitch + v * LANES, u[p][v]);
}

INLINE bool all_gentle(const tile *z, ptrdiff_t i, ptrdiff_t end, const int pivots) {
    if (i % pivots || i + pivots > end)
        return false;
    bool steep = false;
    UNROLLED (p, pivots)
        steep |= z->steep[i + p];
    return !steep;
}

INLINE void sweep_strips(const tile *z, swept_columns c, ptrdiff_t i, ptrdiff_t end,
                         const int strips) {
    /* One real strip needs more pivots in flight to hide the latency. */
    const int most = strips * PLANES == 1 ? MIN(LANES, 2 * SWEEP_PIVOTS) : SWEEP_PIVOTS;
    while (i < end)
        if (all_gentle(z, i, end, most))
            sweep_block(z, c, i, most, strips, false), i += most;
        else if (z->steep[i])
            sweep_block(z, c, i++, 1, strips, true);
        else
            sweep_block(z, c, i++, 1, strips, false);
}

/* Takes `width` columns, in whole strips, through pivots `first` to `end`. */
NOINLINE void tile_sweep(const tile *z, swept_columns c, ptrdiff_t width, ptrdiff_t first,
                         ptrdiff_t end) {
    ptrdiff_t j = 0;
    for (; j + (SWEEP_STRIPS - 1) * LANES < width; j += SWEEP_STRIPS * LANES)
        sweep_strips(z, columns_from(c, j), first, end, SWEEP_STRIPS);
    if (SWEEP_STRIPS > 2 && j + LANES < width) {
        sweep_strips(z, columns_from(c, j), first, end, MIN(SWEEP_STRIPS, 2));
        j += 2 * LANES;
    }
    if (SWEEP_STRIPS > 1 && j < width)
        sweep_strips(z, columns_from(c, j), first, end, 1);
}

#endif
