/* Affine projection (Ozeki and Umeda 1984). With the last `order` regressors learned from as the
 * rows of U, and their errors under today's weights as e,
 *     w += U^H g,   g = step * (U U^H + eps I)^-1 e.
 * A sample brings one new row of U U^H, and the update moves the older rows' outputs by U U^H g, so
 * neither is taken afresh. */
#include "../core/scalar.h"

enum { STEP, LEAKAGE, EPS, ORDER };
#define OWN_EPS EPS

/* Samples are counted by age, the newest first. */
typedef struct {
    ptrdiff_t order, pitch, width; /* of a row of U; of a row of U U^H */
    ptrdiff_t *newest;             /* the slot of both rings that has age 0 */
    planar rows;                   /* a ring */
    planar products;               /* a ring: a row's products with itself and the older rows */
    planar targets, outputs;       /* before the latest update */
    planar system, gains, next;    /* work space; `next` is the coming sample's outputs */
    real *inverses;
} own_state;

#include "../engine/direct_filter.h"

enum { GROUP = MIN(4, LANES), TILE = 4 / PLANES };

INLINE own_state take_own(const tw_config *config, arena *memory) {
    own_state o = {(ptrdiff_t)config->parameter[ORDER], padded(weight_count(config))};
    o.width = padded(o.order);
    o.newest = take(memory, sizeof *o.newest);
    o.rows = take_planar(memory, o.order * o.pitch);
    o.products = advanced(take_planar(memory, (o.order + 1) * o.width), o.width);
    o.targets = take_planar(memory, o.order);
    o.outputs = take_planar(memory, o.order);
    o.system = take_planar(memory, o.order * o.width);
    o.gains = take_planar(memory, o.order);
    o.next = take_planar(memory, o.order + 1);
    o.inverses = take_reals(memory, o.order);
    return o;
}

INLINE ptrdiff_t slot_at(const own_state *o, ptrdiff_t age) {
    return *o->newest + age - (*o->newest + age >= o->order ? o->order : 0);
}

INLINE planar row_at(const own_state *o, ptrdiff_t age) {
    return advanced(o->rows, slot_at(o, age) * o->pitch);
}

INLINE planar products_at(const own_state *o, ptrdiff_t age) {
    return advanced(o->products, slot_at(o, age) * o->width);
}

INLINE void add_products(const own_state *o, cvec *sums, ptrdiff_t age, const int count,
                         ptrdiff_t i) {
    const cvec u = cv_load(row_at(o, 0), i);
    UNROLLED (j, count)
        sums[j] = cv_mul_add(sums[j], u, cv_conjugate(cv_load(row_at(o, age + j), i)));
}

/* The newest row's products with `count` rows from that `age` on, in the lanes of their ages. */
INLINE cvec multiply_rows(const own_state *o, ptrdiff_t age, const int count) {
    cvec sums[GROUP] = {0}, others[GROUP] = {0};
    ptrdiff_t i = 0;
    for (; !IS_COMPLEX && i + 2 * LANES <= o->pitch; i += 2 * LANES) {
        add_products(o, sums, age, count, i);
        add_products(o, others, age, count, i + LANES);
    }
    for (; i < o->pitch; i += LANES)
        add_products(o, sums, age, count, i);
    UNROLLED (j, count)
        sums[j] = !IS_COMPLEX ? cv_add(sums[j], others[j]) : sums[j];
    return cv_keep((lane_numbers() & -count) == (real_bits)(age & (LANES - 1)),
                   cv_sum_each(sums, count));
}

INLINE void multiply_newest(const own_state *o) {
    for (ptrdiff_t first = 0; first < o->order; first += LANES) {
        const ptrdiff_t end = MIN(first + LANES, o->order);
        ptrdiff_t age = first;
        cvec products = CV_ZERO;
        for (; age + GROUP <= end; age += GROUP)
            products = cv_add(products, multiply_rows(o, age, GROUP));
        for (; age + 2 <= end; age += 2)
            products = cv_add(products, multiply_rows(o, age, 2));
        if (age < end)
            products = cv_add(products, multiply_rows(o, age, 1));
        cv_store(products_at(o, 0), first, products);
    }
}

/* Turns `gains` from step * e into g, by elimination on the upper triangle, newest row first. A row
 * that adds only rounding noise gets no gain. Adds U U^H g to `next`, a sample older. */
INLINE void solve(const own_state *o, real eps) {
    const ptrdiff_t order = o->order, width = o->width;
    const planar g = o->gains, next = advanced(o->next, 1);
    for (ptrdiff_t i = 0; i < order; i++) {
        for (ptrdiff_t j = i & -LANES; j < width; j += LANES)
            cv_store(o->system, i * width + j, cv_load(products_at(o, i), j - i));
        put(next, i, add(at(next, i), at(g, i)));
    }
    /* What each step waits for is carried in registers, ahead of the same value in memory. */
    real pivot = *products_at(o, 0).re + eps;
    scalar right = at(g, 0);
    for (ptrdiff_t p = 0;; p++) {
        const planar row = advanced(o->system, p * width);
        real inverse = 1 / pivot;
        if (UNLIKELY(!(pivot > 64 * REAL_EPSILON * *products_at(o, p).re + SILENT_ENERGY))) {
            put(next, p, sub(at(next, p), right));
            inverse = 0;
        }
        o->inverses[p] = inverse;
        put(g, p, right);
        if (p + 1 == order)
            break;
        const scalar own = right, entry = conjugate(at(row, p + 1));
        pivot = row.re[width + p + 1] + eps - abs2(entry) * inverse;
        right = mul_sub(at(g, p + 1), scaled(entry, inverse), own);
        for (ptrdiff_t i = p + 1; i < order; i++) {
            const planar below = advanced(o->system, i * width);
            const scalar ratio = scaled(conjugate(at(row, i)), inverse);
            ptrdiff_t j = i & -LANES;
            do
                cv_store(below, j, cv_mul_sub(cv_load(below, j), cv_splat(ratio), cv_load(row, j)));
            while ((j += LANES) < width);
            put(g, i, mul_sub(at(g, i), ratio, own));
        }
    }
    for (ptrdiff_t p = order - 1; p >= 0; p--) {
        const scalar known = scaled(right, o->inverses[p]);
        put(g, p, known);
        put(next, p, sub(at(next, p), scaled(known, eps)));
        if (p)
            right = mul_sub(at(g, p - 1), at(o->system, (p - 1) * width + p), known);
        for (ptrdiff_t i = p - 2; i >= 0; i--)
            put(g, i, mul_sub(at(g, i), at(o->system, i * width + p), known));
    }
}

INLINE void update_tile(const direct_filter *f, real decay, ptrdiff_t i, const int tile) {
    cvec w[TILE];
    UNROLLED (v, tile)
        w[v] = cv_scaled(cv_load(f->w, i + v * LANES), splat(decay));
    for (ptrdiff_t age = f->own.order - 1; age >= 0; age--)
        UNROLLED (v, tile)
            w[v] = cv_mul_add(w[v], cv_splat(at(f->own.gains, age)),
                              cv_conjugate(cv_load(row_at(&f->own, age), i + v * LANES)));
    UNROLLED (v, tile)
        cv_store(f->w, i + v * LANES, w[v]);
}

INLINE void update(const direct_filter *f, real decay) {
    ptrdiff_t i = 0;
    for (; i + TILE * LANES <= f->own.pitch; i += TILE * LANES)
        update_tile(f, decay, i, TILE);
    for (; i < f->own.pitch; i += LANES)
        update_tile(f, decay, i, 1);
}

/* Puts u in the place of the oldest row, and returns its output. */
INLINE scalar push_row(const direct_filter *f, planar u) {
    *f->own.newest = slot_at(&f->own, f->own.order - 1);
    const planar row = row_at(&f->own, 0);
    cvec sums[2] = {0};
    ptrdiff_t i = 0;
    for (; i + 2 * LANES <= f->n; i += 2 * LANES)
        UNROLLED (k, 2) {
            const cvec v = cv_load(u, i + k * LANES);
            sums[k] = cv_mul_add(sums[k], cv_load(f->w, i + k * LANES), v);
            cv_store(row, i + k * LANES, v);
        }
    for (; i < f->n; i += LANES) {
        const cvec v = cv_load_first(u, i, MIN(f->n - i, LANES));
        sums[0] = cv_mul_add(sums[0], cv_load(f->w, i), v);
        cv_store(row, i, v);
    }
    return cv_sum(cv_add(sums[0], sums[1]));
}

INLINE ptrdiff_t learn_order(direct_filter *shared, const stretch *s, ptrdiff_t t, ptrdiff_t end,
                             const ptrdiff_t order) {
    direct_filter f = *shared; /* a copy that the stores below cannot alias */
    const own_state *o = &f.own;
    const double *parameter = f.config->parameter;
    const real step = (real)parameter[STEP];
    const real decay = (real)(1 - parameter[STEP] * parameter[LEAKAGE]);
    ptrdiff_t newest = *o->newest;
    f.own.newest = &newest, f.own.order = order, f.own.width = padded(order);
    for (ptrdiff_t age = 1; age < order; age++)
        put(o->next, age, dot(f.w, row_at(o, age - 1), o->pitch));
    for (; t < end; t++) {
        const scalar y = push_row(&f, regressor(f.config, s, t));
        multiply_newest(o);
        if (too_loud(&f, *products_at(o, 0).re)) {
            newest = slot_at(o, 1); /* it comes again, into the same slot */
            break;
        }
        put(s->y, t, y);
        record_weights(&f, s, t);
        for (ptrdiff_t age = order - 1; age >= 0; age--) {
            const scalar target = age ? at(o->targets, age - 1) : at(s->d, t);
            const scalar output = age ? at(o->next, age) : y;
            put(o->targets, age, target);
            put(o->outputs, age, output);
            put(o->next, age + 1, scaled(output, decay));
            put(o->gains, age, scaled(sub(target, output), step));
        }
        solve(o, f.eps);
        update(&f, decay);
    }
    *shared->own.newest = newest;
    shared->peak = f.peak;
    return t;
}

/* The usual orders are constants to the compiler, which then unrolls the loops over them. */
INLINE ptrdiff_t learn_run(direct_filter *f, const stretch *s, ptrdiff_t t, ptrdiff_t end) {
    switch (f->own.order) {
    case 2:
        return learn_order(f, s, t, end, 2);
    case 3:
        return learn_order(f, s, t, end, 3);
    case 4:
        return learn_order(f, s, t, end, 4);
    case 5:
        return learn_order(f, s, t, end, 5);
    case 8:
        return learn_order(f, s, t, end, 8);
    default:
        return learn_order(f, s, t, end, f->own.order);
    }
}

/* The ring is saved newest first, whatever its phase. */
static void exchange_rows(const direct_filter *f, tw_archive *archive) {
    double *field = archive->field(archive, "rows", f->own.order * f->n * PLANES);
    for (ptrdiff_t age = 0; field && age < f->own.order; age++)
        for (ptrdiff_t i = 0; i < f->n * PLANES; i++, field++) {
            real *value = plane(row_at(&f->own, age), i % PLANES) + i / PLANES;
            require(archive, "rows", fabs(*field) <= REAL_MAX);
            if (!archive->loading)
                *field = *value;
            else if (!archive->rejected)
                *value = (real)*field;
        }
}

INLINE void exchange_own(const direct_filter *f, tw_archive *archive) {
    const own_state *o = &f->own;
    exchange_rows(f, archive);
    exchange_planar(archive, "targets", o->targets, o->order);
    exchange_planar(archive, "outputs", o->outputs, o->order);
    for (ptrdiff_t k = 0; archive->loading && k < o->order; k++) {
        *o->newest = slot_at(o, o->order - 1); /* once round the ring renews all the products */
        multiply_newest(o);
    }
}

static tw_needs needs(const tw_config *config) {
    const double order = config->parameter[ORDER];
    return direct_needs(config, 3 * order + order * order * (order + 16) / weight_count(config));
}

DIRECT_FILTER(affine_projection, "step leakage eps order", apply);
