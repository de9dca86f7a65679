/* Decisions: the constellation's point that is nearest to an output. */
#ifndef TW_CONSTELLATION_H
#define TW_CONSTELLATION_H

#include "../api.h"
#include "../core/vector.h"

/* The config's table, as _constellations.py lays it out. The points' real parts follow it, then
 * their imaginary parts, each followed by POINT_PADDING copies of the last. */
typedef struct {
    real count, power, modulus; /* the means of |s|^2, and of |s|^4 over that */
    real open_eye, closed_eye;  /* mean squared distances of outputs from their decisions */
    real blind_step;
    real phases, phase_step; /* to try, from zero up to the constellation's symmetry */
    scalar axis;             /* of unit length if the points lie on one line, else zero */
    real is_grid;
    struct grid_side {
        real low, high, spacing, density;
    } side[2];
} constellation;

enum { POINT_PADDING = 16 };

INLINE planar points_of(const constellation *c) {
    return planes((real *)(c + 1), (ptrdiff_t)c->count + POINT_PADDING);
}

INLINE vec nearest_level(const struct grid_side *side, vec y) {
    const real rounder = 1.5 / REAL_EPSILON; /* adding it leaves no bits for a fraction */
    const vec inside = vmin(vmax(y, splat(side->low)), splat(side->high));
    const vec level = inside * side->density - side->low * side->density;
    return (level + rounder - rounder) * side->spacing + side->low;
}

INLINE cvec nearest_on_grid(const constellation *c, cvec y) {
    return (cvec){nearest_level(&c->side[0], y.re),
                  IS_COMPLEX ? nearest_level(&c->side[1], y.im) : y.im};
}

/* For a `y` whose lanes are equal; the points are in the lanes. */
INLINE cvec nearest_point(const constellation *c, cvec y) {
    const ptrdiff_t count = (ptrdiff_t)c->count;
    const planar points = points_of(c);
    cvec best = cv_load(points, 0);
    vec least = cv_abs2(cv_sub(y, best));
#define KEEP_NEARER(point, distance)                                                               \
    {                                                                                              \
        const mask nearer = (mask)((distance) < least);                                            \
        best = (cvec){choose(nearer, (point).re, best.re), choose(nearer, (point).im, best.im)};   \
        least = vmin(distance, least);                                                             \
    }
    for (ptrdiff_t i = LANES; i < count; i += LANES) {
        const cvec point = cv_load(points, i);
        const vec distance = cv_abs2(cv_sub(y, point));
        KEEP_NEARER(point, distance)
    }
    UNROLLED (bit, LANE_BITS)
        if (count > 1 << bit) {
            const cvec point = {SHUFFLE_BY(best.re, best.re, PARTNER_LANE, 1 << bit),
                                SHUFFLE_BY(best.im, best.im, PARTNER_LANE, 1 << bit)};
            const vec distance = SHUFFLE_BY(least, least, PARTNER_LANE, 1 << bit);
            KEEP_NEARER(point, distance)
        }
    return cv_splat(cv_lane(best, 0));
}

INLINE cvec decision_for(const constellation *c, cvec y) {
    return c->is_grid ? nearest_on_grid(c, y) : nearest_point(c, y);
}

/* For a different output in each lane: the number of its point, and the squared distance. */
typedef struct {
    vec number, distance;
} nearest;

INLINE nearest nearest_of_each(const constellation *c, cvec y) {
    const planar points = points_of(c);
    nearest found = {splat(0), splat(INFINITY)};
    for (ptrdiff_t i = 0; i < (ptrdiff_t)c->count; i++) {
        const vec distance = cv_abs2(cv_sub(y, cv_splat(at(points, i))));
        found.number = choose((mask)(distance < found.distance), splat((real)i), found.number);
        found.distance = vmin(distance, found.distance);
    }
    return found;
}

/* The mean squared distance of `count` (whole vectors of) outputs from their decisions, if they are
 * first multiplied by `turn`. */
NOINLINE real misfit_of(const constellation *c, planar y, ptrdiff_t count, scalar turn) {
    vec sum = splat(0);
    for (ptrdiff_t t = 0; t < count; t += LANES) {
        const cvec turned = cv_mul(cv_load(y, t), cv_splat(turn));
        sum += c->is_grid ? cv_abs2(cv_sub(turned, nearest_on_grid(c, turned)))
                          : nearest_of_each(c, turned).distance;
    }
    return sum_lanes(sum) / (real)count;
}

#endif
