/* Many rows into a factor at once, with each row's a-priori error.
 *
 * Row after row, pivot i does this to column j, where f is the row's entry at the pivot:
 *     z[j] -= f * A[j] / G;    A[j] += g * conj(f) * z[j];    g *= G / (G + g |f|^2);    G += g
 * |f|^2 with A = G * U[i]. A and G are running sums over time, so time can go into the lanes: each
 * lane takes `depth` consecutive rows and sums them alone, and a scan across the lanes supplies
 * what came before. No row waits for another's division, and U is read once per tile. */
#ifndef TW_FACTOR_TILE_H
#define TW_FACTOR_TILE_H

#include "factor.h"

enum { TILE_DEPTH = MIN(8, 64 / LANES), TILE_ROWS = TILE_DEPTH * LANES };

/* Row l * depth + s lies in lane l of vector s of each column. */
typedef struct {
    int depth;
    planar columns; /* column j starts at j * depth * LANES */
    real *weights;  /* one more column; zero for rows that only fill the tile */
    planar row;     /* room for one row of the factor */
} tile;

INLINE tile take_tile(arena *from, ptrdiff_t columns) {
    tile z = {TILE_DEPTH};
    z.columns = take_planar(from, padded(columns) * TILE_ROWS);
    z.weights = take_reals(from, TILE_ROWS);
    z.row = take_planar(from, padded(columns));
    return z;
}

/* The least depth, of those compiled, that holds `rows` rows. */
INLINE int tile_depth(ptrdiff_t rows) {
    return rows > TILE_ROWS / 2   ? TILE_DEPTH
           : rows > TILE_ROWS / 4 ? TILE_DEPTH / 2
                                  : TILE_DEPTH / 4;
}

INLINE planar tile_column(const tile *z, ptrdiff_t j) {
    return advanced(z->columns, j * z->depth * LANES);
}

/* Where row t lies within a column. */
INLINE ptrdiff_t tile_slot(const tile *z, ptrdiff_t t) {
    return (t & (z->depth - 1)) * LANES + (t >> __builtin_ctz(z->depth));
}

/* Fills the first `width` columns from `count` rows, `pitch` apart; the last row fills the tile.
 * Columns up to the next whole vector are overwritten. */
NOINLINE void tile_fill(const tile *z, planar rows, ptrdiff_t pitch, ptrdiff_t count,
                        ptrdiff_t width) {
    const ptrdiff_t depth = z->depth;
    for (int p = 0; p < PLANES; p++)
        for (ptrdiff_t s = 0; s < depth; s++)
            for (ptrdiff_t j = 0; j < width; j += LANES) {
                const real *from = plane(rows, p) + j;
                real *to = plane(z->columns, p) + (j * depth + s) * LANES;
                vec square[LANES];
                UNROLLED (l, LANES)
                    square[l] = load_first(from + MIN(l * depth + s, count - 1) * pitch,
                                           MIN(width - j, LANES));
                transpose(square);
                UNROLLED (l, LANES)
                    store(to + l * depth * LANES, square[l]);
            }
}

/* Fills column j from `count` consecutive values. */
static inline void tile_set_column(const tile *z, ptrdiff_t j, planar values, ptrdiff_t count) {
    const planar column = tile_column(z, j);
    for (ptrdiff_t s = 0; s < z->depth; s++) {
#define TILE_ENTRY(l, part) plane(values, part)[MIN((l) * z->depth + s, count - 1)]
        cv_store(column, s * LANES,
                 (cvec){{EACH_LANE(TILE_ENTRY, 0)}, {EACH_LANE(TILE_ENTRY, IS_COMPLEX)}});
    }
}

/* One pivot, a row at a time: for when it comes to life, or the running sums would overflow. */
NOINLINE double rotate_pivot_by_rows(const factor *f, ptrdiff_t i, const tile *z) {
    double brought = 0;
    for (ptrdiff_t t = 0; t < z->depth * LANES; t++) {
        const ptrdiff_t slot = tile_slot(z, t);
        clear(z->row, f->pitch);
        for (ptrdiff_t j = i; j < f->columns; j++)
            put(z->row, j, at(tile_column(z, j), slot));
        double weight = z->weights[slot];
        brought += rotate_pivot(f, i, f->energy[i], z->row, &weight);
        z->weights[slot] = (real)weight;
        for (ptrdiff_t j = i + 1; j < f->columns; j++)
            put(tile_column(z, j), slot, at(z->row, j));
    }
    return brought;
}

/* Whether these rows leave a dead pivot dead. */
NOINLINE bool only_noise(const factor *f, ptrdiff_t i, const tile *z) {
    vec peak = splat(0);
    for (int s = 0; s < z->depth; s++)
        peak = vmax(peak,
                    load(z->weights + s * LANES) * cv_abs2(cv_load(tile_column(z, i), s * LANES)));
    const real brought = max_lane(peak);
    return brought < SMALLEST_ENERGY || brought <= ROUNDING_NOISE * column_energy(f, i);
}

/* Lane l holds `first` and the sum of the lanes below l. Nothing is subtracted, so that a huge row
 * cannot spoil those before it. */
INLINE vec sum_before(real first, vec a) { return running_sum(shifted_up(splat(first), a, 1)); }

/* Returns the energy that the rows brought. G and A are in units of the pivot's energy so far. */
INLINE double rotate_pivot_tile(const factor *f, ptrdiff_t i, const tile *z, const int depth) {
    const double energy = f->energy[i];
    const bool dead = energy < SMALLEST_ENERGY;
    if (UNLIKELY(dead ? !only_noise(f, i, z) : energy > 1 / SMALLEST_ENERGY))
        return rotate_pivot_by_rows(f, i, z);

    const planar leads = advanced(z->columns, i * depth * LANES), row = factor_row(f, i);
    const vec per_energy = splat(dead ? 0 : (real)(1 / energy));
    cvec gather[TILE_DEPTH], remove[TILE_DEPTH]; /* g conj(f), and f / G */
    vec grown[TILE_DEPTH];
    UNROLLED (s, depth) {
        const cvec lead = cv_load(leads, s * LANES);
        gather[s] = cv_scaled(cv_conjugate(lead), load(z->weights + s * LANES) * per_energy);
        grown[s] =
            (s ? cv_mul_add((cvec){grown[s - 1]}, gather[s], lead) : cv_mul(gather[s], lead)).re;
    }
    const vec earlier = sum_before(0, grown[depth - 1]), start = earlier + 1;
    const real growth = last_lane(earlier + grown[depth - 1])[0];
    if (UNLIKELY(!(growth < (real)(REAL_BYTES == 4 ? 1e15 : 1e100))))
        return rotate_pivot_by_rows(f, i, z);

    vec before = start, inverse = 1 / start;
    UNROLLED (s, depth) {
        const vec after = start + grown[s];
        remove[s] = cv_scaled(cv_load(leads, s * LANES), inverse);
        inverse = 1 / after;
        store(z->weights + s * LANES, load(z->weights + s * LANES) * (before * inverse));
        before = after;
    }
    const ptrdiff_t columns = f->columns;
    planar column = advanced(leads, depth * LANES);
    for (ptrdiff_t j = i + 1; j < columns; j++, column = advanced(column, depth * LANES)) {
        cvec rest[TILE_DEPTH], sum = CV_ZERO;
        UNROLLED (s, depth) {
            cvec entry = cv_load(column, s * LANES);
            entry = (cvec){once(entry.re), IS_COMPLEX ? once(entry.im) : entry.im};
            rest[s] = s ? cv_mul_sub(entry, remove[s], sum) : entry;
            sum = s ? cv_mul_add(sum, gather[s], entry) : cv_mul(gather[s], entry);
        }
        const scalar u = at(row, j);
        const cvec past = {sum_before(u.re, sum.re),
                           IS_COMPLEX ? sum_before(u.im, sum.im) : sum.im};
        UNROLLED (s, depth)
            cv_store(column, s * LANES, cv_mul_sub(rest[s], remove[s], past));
        const cvec moved = cv_scaled(cv_add(past, sum), inverse);
        put(row, j, cv_lane((cvec){last_lane(moved.re), last_lane(moved.im)}, 0));
    }
    f->energy[i] = energy * (1 + (double)growth);
    return energy * growth;
}

/* Adds the tile's rows, with no forgetting. Column i is left with each row's entry as it reached
 * pivot i, the targets' columns with the a-priori errors, and `weights` with what is left over.
 * Adds the energy that each pivot gained to `brought`. */
NOINLINE void factor_add_tile(const factor *f, const tile *z, double *brought) {
    for (ptrdiff_t i = 0; i < f->pivots; i++)
        brought[i] += z->depth == TILE_DEPTH       ? rotate_pivot_tile(f, i, z, TILE_DEPTH)
                      : z->depth == TILE_DEPTH / 2 ? rotate_pivot_tile(f, i, z, TILE_DEPTH / 2)
                                                   : rotate_pivot_tile(f, i, z, TILE_DEPTH / 4);
}

#endif
