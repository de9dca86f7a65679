/* Up to TILE_ROWS rows, cut into strips of LANES columns.
 *
 * Row l * depth + s of a strip is its vector s * LANES + l, the row's "slot". Turning the strip
 * transposes each square of LANES vectors, which puts time in the lanes: lane l of a column's
 * vector s is then that row's entry. */
#ifndef TW_TILE_H
#define TW_TILE_H

#include "arena.h"
#include "lanes.h"
#include "vector.h"

enum {
    TILE_DEPTH = MIN(8, 64 / LANES),
    TILE_ROWS = TILE_DEPTH * LANES,
    SQUARE = LANES * LANES, /* from one vector of a column to its next */
    STRIP = TILE_ROWS * LANES,
};

typedef struct {
    int depth;
    ptrdiff_t count; /* rows; copies of the last one fill the tile */
    planar strips;
    real *weights; /* by slot; zero for rows that only fill the tile */
    /* Each pivot's rotations, laid out as turned columns. */
    planar sines;
    real *cosines;
    bool *steep;          /* some cosine is far below 1 */
    const char *upcoming; /* optional: the next tile's rows, packed */
} tile;

INLINE planar take_strips(arena *from, ptrdiff_t columns) {
    return take_planar(from, padded(columns) * TILE_ROWS);
}

INLINE tile take_tile(arena *from, ptrdiff_t columns) {
    tile z = {TILE_DEPTH};
    z.strips = take_strips(from, columns);
    z.weights = take_reals(from, TILE_ROWS);
    z.sines = take_strips(from, columns);
    z.cosines = take_reals(from, padded(columns) * TILE_ROWS);
    z.steep = take(from, columns);
    return z;
}

/* Takes the least depth, of those compiled, that holds `count` rows. */
INLINE void tile_resize(tile *z, ptrdiff_t count) {
    z->count = count;
    z->depth = count > TILE_ROWS / 2   ? TILE_DEPTH
               : count > TILE_ROWS / 4 ? TILE_DEPTH / 2
                                       : TILE_DEPTH / 4;
}

/* Calls `function` with the tile's depth as a last, constant argument. */
#define AT_DEPTH(z, function, ...)                                                                 \
    ((z)->depth == TILE_DEPTH       ? function(__VA_ARGS__, TILE_DEPTH)                            \
     : (z)->depth == TILE_DEPTH / 2 ? function(__VA_ARGS__, TILE_DEPTH / 2)                        \
                                    : function(__VA_ARGS__, TILE_DEPTH / 4))

/* Each pivot fetches a column's worth, for a burst of prefetches would stall. */
INLINE void prefetch_upcoming(const tile *z, ptrdiff_t pivot) {
    enum { BYTES = TILE_ROWS * ITEM_BYTES };
    if (z->upcoming)
        UNROLLED (line, BYTES / CACHE_LINE)
            prefetch(z->upcoming, pivot * BYTES + line * CACHE_LINE);
}

INLINE ptrdiff_t tile_slot(const tile *z, ptrdiff_t t) {
    return (t & (z->depth - 1)) * LANES + (t >> __builtin_ctz(z->depth));
}

/* Where the strip of column j starts. */
INLINE ptrdiff_t strip_at(ptrdiff_t j) { return (j & -LANES) * TILE_ROWS; }

/* Where column j starts in its turned strip, and where row t lies from there. */
INLINE ptrdiff_t column_at(ptrdiff_t j) { return strip_at(j) + (j & (LANES - 1)) * LANES; }
INLINE ptrdiff_t row_in_column(const tile *z, ptrdiff_t t) {
    return (t & (z->depth - 1)) * SQUARE + (t >> __builtin_ctz(z->depth));
}

/* Fills one strip from `width` (0..LANES) entries of each row; rows lie `pitch` apart. */
INLINE void fill_strip(const tile *z, planar strip, planar rows, ptrdiff_t pitch, ptrdiff_t width,
                       const bool turned) {
    const ptrdiff_t depth = z->depth, last = (z->count - 1) * pitch;
    for (int p = 0; p < PLANES; p++)
        for (ptrdiff_t s = 0; s < depth; s++) {
            vec square[LANES];
            if (z->count == TILE_ROWS)
                UNROLLED (l, LANES)
                    square[l] = load_first(plane(rows, p) + (l * TILE_DEPTH + s) * pitch, width);
            else
                UNROLLED (l, LANES) {
                    const ptrdiff_t t = l * depth + s;
                    square[l] =
                        load_first(plane(rows, p) + (t < z->count ? t * pitch : last), width);
                }
            if (turned)
                transpose(square);
            UNROLLED (l, LANES)
                store(plane(strip, p) + s * SQUARE + l * LANES, square[l]);
        }
}

NOINLINE void turn_strip(const tile *z, planar strip) {
    for (int p = 0; p < PLANES; p++)
        for (ptrdiff_t s = 0; s < z->depth; s++) {
            vec *place = (vec *)plane(strip, p) + s * LANES, square[LANES];
            UNROLLED (l, LANES)
                square[l] = place[l];
            transpose(square);
            UNROLLED (l, LANES)
                place[l] = square[l];
        }
}

/* Fills column j, of a strip that is turned or not, from consecutive values. */
static inline void fill_column(const tile *z, ptrdiff_t j, planar values, bool turned) {
    if (!turned) {
        const planar column = advanced(z->strips, strip_at(j) + j % LANES);
        for (ptrdiff_t t = 0; t < z->count; t++)
            put(column, tile_slot(z, t) * LANES, at(values, t));
        return;
    }
    for (ptrdiff_t s = 0; s < z->depth; s++) {
#define TILE_ENTRY(l, part) plane(values, part)[MIN((l) * z->depth + s, z->count - 1)]
        cv_store(z->strips, column_at(j) + s * SQUARE,
                 (cvec){{EACH_LANE(TILE_ENTRY, 0)}, {EACH_LANE(TILE_ENTRY, IS_COMPLEX)}});
    }
}

/* Reads `depth` vectors, `pitch` apart and with time in the lanes, as consecutive values. */
INLINE void in_order_of_time(vec *v, const real *column, ptrdiff_t pitch, const int depth) {
    UNROLLED (s, depth)
        v[s] = load(column + s * pitch);
    UNROLLED (round, __builtin_ctz(depth)) {
        vec zipped[TILE_DEPTH];
        UNROLLED (s, depth)
            zipped[s] = s % 2 ? zip_high(v[s / 2], v[(s + depth) / 2])
                              : zip_low(v[s / 2], v[(s + depth) / 2]);
        UNROLLED (s, depth)
            v[s] = zipped[s];
    }
}

/* The sum over the rows of column a times the conjugate of column b; both are turned. */
static inline scalar column_product(const tile *z, ptrdiff_t a, ptrdiff_t b) {
    cvec sum = CV_ZERO;
    for (int s = 0; s < z->depth; s++) {
        const mask is_row = lane_numbers() * z->depth + s < (real_bits)z->count;
        sum = cv_mul_add(sum, cv_keep(is_row, cv_load(z->strips, column_at(a) + s * SQUARE)),
                         cv_conjugate(cv_load(z->strips, column_at(b) + s * SQUARE)));
    }
    return cv_sum(sum);
}

#endif
