/* Many rows into a factor at once, with each row's a-priori error.
 *
 * Row after row, pivot i does this to column j, where f is the row's entry at the pivot:
 *     z[j] -= f * A[j] / G;    A[j] += g * conj(f) * z[j]
 *     g *= G / (G + g |f|^2);  G += g |f|^2
 * with A = G * U[i]. A and G are running sums over time, so time can go into the lanes: each lane
 * sums its own consecutive rows, and a scan across the lanes supplies what came before. No row
 * waits for another's division. That finds the rotations of one strip of pivots; tile_sweep.h
 * then applies them to the strips on its right, which takes fewer operations. */
#ifndef TW_FACTOR_TILE_H
#define TW_FACTOR_TILE_H

#include "factor.h"
#include "scan.h"
#include "tile_sweep.h"

/* A last strip with very few columns is not worth sweeping, so it is turned from the start.
 * Returns where it begins, or the end of the columns. */
INLINE ptrdiff_t thin_strip(const factor *f) {
    const ptrdiff_t last = (f->columns - 1) & -LANES;
    return f->columns - last <= MAX(LANES / 4, 1) ? last : f->columns;
}

INLINE bool starts_turned(const factor *f, ptrdiff_t j) { return j < LANES || j >= thin_strip(f); }

/* Fills the tile for a factor with one target. */
NOINLINE void tile_fill(const factor *f, const tile *z, planar rows, ptrdiff_t pitch,
                        planar targets) {
    for (ptrdiff_t j = 0; j < f->pivots; j += LANES) {
        const planar strip = advanced(z->strips, strip_at(j));
        if (starts_turned(f, j))
            fill_strip(z, strip, advanced(rows, j), pitch, MIN(f->pivots - j, LANES), true);
        else
            fill_strip(z, strip, advanced(rows, j), pitch, MIN(f->pivots - j, LANES), false);
    }
    fill_column(z, f->pivots, targets, starts_turned(f, f->pivots));
}

/* The turned columns after j: the rest of its strip, then the thin one. */
INLINE ptrdiff_t next_turned(ptrdiff_t j, ptrdiff_t thin) {
    return (j + 1) & (LANES - 1) ? j + 1 : MAX(j + 1, thin);
}

/* One pivot, a row at a time: for when it comes to life, or the running sums would overflow. */
NOINLINE double rotate_pivot_by_rows(const factor *f, ptrdiff_t i, const tile *z) {
    const planar row = factor_row(f, i);
    const ptrdiff_t thin = thin_strip(f);
    double brought = 0;
    bool blank = true; /* a row of zeros changes nothing until a rotation fills it */
    for (ptrdiff_t j = next_turned(i, thin); j < f->columns; j = next_turned(j, thin))
        blank &= at(row, j).re == 0 && at(row, j).im == 0;
    for (ptrdiff_t t = 0; t < z->depth * LANES; t++) {
        const ptrdiff_t k = row_in_column(z, t), slot = tile_slot(z, t);
        const scalar lead = at(z->strips, column_at(i) + k);
        double weight = z->weights[slot];
        const rotation r = find_rotation(f, i, f->energy[i], lead, &weight);
        z->weights[slot] = (real)weight;
        brought += r.brought;
        put(z->sines, column_at(i) + k, r.sine);
        z->cosines[column_at(i) + k] = r.cosine;
        if (blank && brought == 0)
            continue;
        for (ptrdiff_t j = next_turned(i, thin); j < f->columns; j = next_turned(j, thin)) {
            const scalar u = at(row, j), entry = at(z->strips, column_at(j) + k);
            put(z->strips, column_at(j) + k, mul_sub(entry, lead, u));
            put(row, j, mul_add(scaled(u, r.cosine), r.sine, entry));
        }
    }
    z->steep[i] = true;
    return brought;
}

/* Whether these rows leave a dead pivot dead. */
NOINLINE bool only_noise(const factor *f, ptrdiff_t i, const tile *z) {
    vec peak = splat(0);
    for (int s = 0; s < z->depth; s++)
        peak = vmax(peak, load(z->weights + s * LANES) *
                              cv_abs2(cv_load(z->strips, column_at(i) + s * SQUARE)));
    return is_rounding_noise(f, i, max_lane(peak));
}

/* Returns the energy that the rows brought. G and A are in units of the pivot's energy so far. */
INLINE double rotate_pivot_tile(const factor *f, ptrdiff_t i, const tile *z, bool swept,
                                const int depth) {
    const double energy = f->energy[i];
    const bool dead = energy < SMALLEST_ENERGY;
    if (UNLIKELY(dead ? !only_noise(f, i, z) : energy > 1 / SMALLEST_ENERGY))
        return rotate_pivot_by_rows(f, i, z);

    const planar strips = z->strips, row = factor_row(f, i);
    const planar leads = advanced(strips, column_at(i)), sines = advanced(z->sines, column_at(i));
    real *const weights = z->weights, *const cosines = z->cosines + column_at(i);
    const vec per_energy = splat(dead ? 0 : (real)(1 / energy));
    cvec gather[TILE_DEPTH], remove[TILE_DEPTH]; /* g conj(f), and f / G */
    vec grown[TILE_DEPTH];
    UNROLLED (s, depth) {
        const cvec lead = cv_load(leads, s * SQUARE);
        gather[s] = cv_scaled(cv_conjugate(lead), load(weights + s * LANES) * per_energy);
        grown[s] =
            (s ? cv_mul_add((cvec){grown[s - 1]}, gather[s], lead) : cv_mul(gather[s], lead)).re;
    }
    const vec earlier = quick_sum_before(grown[depth - 1]), start = earlier + 1;
    const real growth = last_lane(earlier + grown[depth - 1])[0];
    if (UNLIKELY(!(growth < (real)(REAL_BYTES == 4 ? 1e15 : 1e100))))
        return rotate_pivot_by_rows(f, i, z);

    vec before = start, inverse = 1 / start;
    UNROLLED (s, depth) {
        const vec after = start + grown[s];
        remove[s] = cv_scaled(cv_load(leads, s * SQUARE), inverse);
        inverse = 1 / after;
        const vec cosine = before * inverse;
        store(weights + s * LANES, load(weights + s * LANES) * cosine);
        if (swept) {
            cv_store(sines, s * SQUARE, cv_scaled(gather[s], inverse));
            store(cosines + s * SQUARE, cosine);
        }
        before = after;
    }
    z->steep[i] = growth > 64;
    /* U becomes (U + sum) * shrink. A small move is added instead, or rounding would bias it. */
    const real shrink = last_lane(inverse)[0];
    const real kept = growth > 1 ? shrink : 1, explained = growth > 1 ? 0 : growth;
    const ptrdiff_t columns = f->columns, thin = thin_strip(f);
    cvec sums[2 * LANES], *next = sums; /* U moves in a second loop, so that more columns overlap */
    for (ptrdiff_t j = next_turned(i, thin); j < columns; j = next_turned(j, thin)) {
        const planar column = advanced(strips, column_at(j));
        cvec rest[TILE_DEPTH], sum = CV_ZERO;
        UNROLLED (s, depth) {
            const cvec entry = cv_once(cv_load(column, s * SQUARE));
            rest[s] = s ? cv_mul_sub(entry, remove[s], sum) : entry;
            sum = s ? cv_mul_add(sum, gather[s], entry) : cv_mul(gather[s], entry);
        }
        const scalar u = at(row, j);
        const cvec below = cv_sum_before(sum);
        const cvec past = cv_add(below, cv_splat(u)), all = cv_add(below, sum);
        UNROLLED (s, depth)
            cv_store(column, s * SQUARE, cv_mul_sub(rest[s], remove[s], past));
        *next++ = all;
    }
    next = sums;
    for (ptrdiff_t j = next_turned(i, thin); j < columns; j = next_turned(j, thin)) {
        const scalar u = at(row, j), total = cv_lane(*next++, LANES - 1);
        put(row, j, add(scaled(u, kept), scaled(sub(total, scaled(u, explained)), shrink)));
    }
    f->energy[i] = energy * (1 + (double)growth);
    return energy * growth;
}

/* Adds the tile's rows, with no forgetting, and leaves every strip turned. Column i then holds each
 * row's entry as it reached pivot i, the target's column the a-priori errors, and `weights` what
 * is left over. Adds the energy that each pivot gained to `brought`.
 *
 * With `keep`, every rotation stays in the tile, for tile_sweep to apply to further targets. */
NOINLINE void factor_add_tile(const factor *f, const tile *z, double *brought, bool keep) {
    const swept_columns own = {f->unit, f->pitch, z->strips};
    const ptrdiff_t thin = thin_strip(f);
    for (ptrdiff_t first = 0; first < thin || first < f->pivots; first += LANES) {
        const ptrdiff_t next = first + LANES, end = MIN(next, f->pivots);
        const bool swept = keep || next < thin;
        if (!starts_turned(f, first))
            turn_strip(z, advanced(z->strips, strip_at(first)));
        for (ptrdiff_t i = first; i < end; i++) {
            prefetch_upcoming(z, i);
            brought[i] += AT_DEPTH(z, rotate_pivot_tile, f, i, z, swept);
        }
        if (next < thin)
            tile_sweep(z, columns_from(own, next), thin - next, first, end);
    }
}

#endif
