/* Moving samples between users' strided arrays and the kernels' planes. */
#ifndef TW_STAGING_H
#define TW_STAGING_H

#include "lanes.h"

#define MISSING ((scalar){NAN, NAN})

/* Copies `count` values, `stride` bytes apart. Returns whether all are finite. */
INLINE bool gather(planar to, const char *from, ptrdiff_t stride, ptrdiff_t count) {
    ptrdiff_t i = 0;
    bool finite = true;
    if (count >= LANES) {
        mask bad = {0};
        for (; i + LANES <= count; i += LANES) {
            const char *start = from + i * stride;
#define STRIDED_LANE(l, part) ((const real *)(start + (l) * stride))[part]
            const cvec v = stride == ITEM_BYTES ? packed_load((const real *)start, 0)
                                                : (cvec){{EACH_LANE(STRIDED_LANE, 0)},
                                                         {EACH_LANE(STRIDED_LANE, IS_COMPLEX)}};
            cv_store(to, i, v);
            bad |= (mask)(poison_of(v) != 0);
        }
        finite = !any_lane(bad);
    }
    for (; i < count; i++) {
        const scalar value = packed_at((const real *)(from + i * stride), 0);
        put(to, i, value);
        finite &= is_finite(value);
    }
    return finite;
}

/* As gather_rows, where each column is contiguous, as in a data frame; `count` is whole vectors.
 * A row's last vector spills into the next row, so it is written first. */
NOINLINE bool gather_columns(planar to, const char *from, ptrdiff_t stride, ptrdiff_t count,
                             ptrdiff_t inputs) {
    for (ptrdiff_t t = 0; t < count; t += LANES)
        for (ptrdiff_t k = (inputs - 1) & -LANES; k >= 0; k -= LANES)
            UNROLLED (p, PLANES) {
                vec square[LANES];
                UNROLLED (l, LANES) {
                    const cvec v =
                        packed_load((const real *)(from + MIN(k + l, inputs - 1) * stride), t);
                    square[l] = p ? v.im : v.re;
                }
                transpose(square);
                UNROLLED (l, LANES)
                    store(plane(to, p) + (t + l) * inputs + k, square[l]);
            }
    clear(advanced(to, count * inputs), LANES);
    return all_finite(to, count * inputs);
}

/* Copies `count` rows of `inputs` values into consecutive memory. */
INLINE bool gather_rows(planar to, const char *from, const tw_array *x, ptrdiff_t count,
                        ptrdiff_t inputs) {
    if (inputs == 1 || x->time == inputs * x->input)
        return gather(to, from, inputs == 1 ? x->time : x->input, count * inputs);
    const ptrdiff_t turned = x->time == ITEM_BYTES ? count & -LANES : 0;
    bool finite = !turned || gather_columns(to, from, x->input, turned, inputs);
    for (ptrdiff_t t = turned; t < count; t++)
        finite &= gather(advanced(to, t * inputs), from + t * x->time, x->input, inputs);
    return finite;
}

/* Writes y, or d - y. Returns whether all of y is finite. */
INLINE bool scatter(char *to, ptrdiff_t stride, planar y, const planar *d, ptrdiff_t count) {
    ptrdiff_t i = 0;
    bool finite = true;
    if (stride == ITEM_BYTES && count >= LANES) {
        mask bad = {0};
        for (; i + LANES <= count; i += LANES) {
            const cvec v = cv_load(y, i);
            packed_store((real *)to, i, d ? cv_sub(cv_load(*d, i), v) : v, LANES);
            bad |= (mask)(poison_of(v) != 0);
        }
        finite = !any_lane(bad);
    }
    for (; i < count; i++) {
        const scalar value = at(y, i);
        packed_put((real *)(to + i * stride), 0, d ? sub(at(*d, i), value) : value);
        finite &= is_finite(value);
    }
    return finite;
}

#endif
