/* Affine projection (Ozeki and Umeda 1984). With the last `order` regressors learned from as the
 * rows of U, and their errors under today's weights as e,
 *     w += U^H g,   g = step * (U U^H + eps I)^-1 e.
 * A sample brings one new row of U U^H, and the update moves the older rows' outputs by U U^H g, so
 * neither is taken afresh. */
#include "../core/scalar.h"

enum { STEP, LEAKAGE, EPS, ORDER };
#define OWN_EPS EPS

/* All is indexed by age, the newest first, but `rows`, which is a ring. */
typedef struct {
    ptrdiff_t order, pitch, *newest;
    planar rows, targets;
    planar outputs;  /* before the latest update */
    planar products; /* row i . conj(row j), at i * order + j for j >= i */
    planar work;
} own_state;

#include "../engine/direct_filter.h"

enum { GROUP = MIN(4, LANES), TILE = 4 / PLANES };

#define WORK(order) ((order) * ((order) + 3))

INLINE own_state take_own(const tw_config *config, arena *memory) {
    own_state o = {(ptrdiff_t)config->parameter[ORDER], padded(weight_count(config))};
    o.newest = take(memory, sizeof *o.newest);
    o.rows = take_planar(memory, o.order * o.pitch);
    o.targets = take_planar(memory, o.order);
    o.outputs = take_planar(memory, o.order);
    o.products = take_planar(memory, o.order * o.order);
    o.work = take_planar(memory, WORK(o.order));
    return o;
}

INLINE ptrdiff_t slot_at(const own_state *o, ptrdiff_t age) {
    return *o->newest + age - (*o->newest + age >= o->order ? o->order : 0);
}

INLINE planar row_at(const own_state *o, ptrdiff_t age) {
    return advanced(o->rows, slot_at(o, age) * o->pitch);
}

/* The newest row's products with `count` rows from that `age` on. */
INLINE void multiply_rows(const own_state *o, planar products, ptrdiff_t age, const int count) {
    cvec sums[GROUP] = {0};
    for (ptrdiff_t i = 0; i < o->pitch; i += LANES) {
        const cvec u = cv_load(row_at(o, 0), i);
        UNROLLED (j, count)
            sums[j] = cv_mul_add(sums[j], u, cv_conjugate(cv_load(row_at(o, age + j), i)));
    }
    const cvec totals = cv_sum_each(sums, count);
    UNROLLED (j, count)
        put(products, age + j, cv_lane(totals, j));
}

INLINE void multiply_newest(const own_state *o, planar products) {
    ptrdiff_t age = 0;
    for (; age + GROUP <= o->order; age += GROUP)
        multiply_rows(o, products, age, GROUP);
    for (; age + 2 <= o->order; age += 2)
        multiply_rows(o, products, age, 2);
    if (age < o->order)
        multiply_rows(o, products, age, 1);
}

INLINE void push_products(const own_state *o, planar newest) {
    const ptrdiff_t order = o->order;
    for (ptrdiff_t i = order - 1; i > 0; i--)
        for (ptrdiff_t j = i; j < order; j++)
            put(o->products, i * order + j, at(o->products, (i - 1) * order + j - 1));
    for (ptrdiff_t j = 0; j < order; j++)
        put(o->products, j, at(newest, j));
}

/* Solves for g in place by elimination, newest row first, with `a` as work space. A row that adds
 * only rounding noise gets no gain. */
INLINE void solve(const own_state *o, real eps, planar a, planar g) {
    const ptrdiff_t order = o->order;
    for (ptrdiff_t i = 0; i < order; i++)
        for (ptrdiff_t j = i; j < order; j++)
            put(a, i * order + j, at(o->products, i * order + j));
    for (ptrdiff_t p = 0; p < order; p++) {
        const planar row = advanced(a, p * order);
        const real pivot = row.re[p] + eps, energy = o->products.re[p * order + p];
        const real inverse = pivot > 64 * REAL_EPSILON * energy + SILENT_ENERGY ? 1 / pivot : 0;
        for (ptrdiff_t i = order - 1; i > p; i--) {
            const planar below = advanced(a, i * order);
            const scalar ratio = scaled(conjugate(at(row, i)), inverse);
            for (ptrdiff_t j = i; j < order; j++)
                put(below, j, mul_sub(at(below, j), ratio, at(row, j)));
            put(g, i, mul_sub(at(g, i), ratio, at(g, p)));
            put(a, i * order + p, conjugate(ratio));
        }
        put(g, p, scaled(at(g, p), inverse));
    }
    for (ptrdiff_t i = order - 1; i > 0; i--) {
        const scalar known = at(g, i);
        for (ptrdiff_t p = 0; p < i; p++)
            put(g, p, mul_sub(at(g, p), at(a, i * order + p), known));
    }
}

INLINE void update_tile(const direct_filter *f, planar g, real decay, ptrdiff_t i, const int tile) {
    cvec w[TILE];
    UNROLLED (v, tile)
        w[v] = cv_scaled(cv_load(f->w, i + v * LANES), splat(decay));
    for (ptrdiff_t age = f->own.order - 1; age >= 0; age--)
        UNROLLED (v, tile)
            w[v] = cv_mul_add(w[v], cv_splat(at(g, age)),
                              cv_conjugate(cv_load(row_at(&f->own, age), i + v * LANES)));
    UNROLLED (v, tile)
        cv_store(f->w, i + v * LANES, w[v]);
}

/* Also gives the outputs that the rows which stay will have, a sample older. */
INLINE void update(const direct_filter *f, planar g, real decay, planar outputs) {
    const own_state *o = &f->own;
    ptrdiff_t i = 0;
    for (; i + TILE * LANES <= o->pitch; i += TILE * LANES)
        update_tile(f, g, decay, i, TILE);
    for (; i < o->pitch; i += LANES)
        update_tile(f, g, decay, i, 1);
    for (i = 0; i + 1 < o->order; i++) {
        scalar y = scaled(at(o->outputs, i), decay);
        for (ptrdiff_t j = o->order - 1; j >= 0; j--)
            y = mul_add(y, at(g, j),
                        j < i ? conjugate(at(o->products, j * o->order + i))
                              : at(o->products, i * o->order + j));
        put(outputs, i + 1, y);
    }
}

/* Puts u in the place of the oldest row. */
INLINE void push_row(const direct_filter *f, planar u) {
    *f->own.newest = slot_at(&f->own, f->own.order - 1);
    const planar row = row_at(&f->own, 0);
    ptrdiff_t i = 0;
    for (; i + LANES <= f->n; i += LANES)
        cv_store(row, i, cv_load(u, i));
    if (i < f->n)
        cv_store(row, i, cv_load_first(u, i, f->n - i));
}

INLINE ptrdiff_t learn_order(direct_filter *shared, const stretch *s, ptrdiff_t t, ptrdiff_t end,
                             const ptrdiff_t order, planar work) {
    direct_filter f = *shared; /* a copy that the stores below cannot alias */
    const own_state *o = &f.own;
    const double *parameter = f.config->parameter;
    const real step = (real)parameter[STEP];
    const real decay = (real)(1 - parameter[STEP] * parameter[LEAKAGE]);
    const planar products = work, outputs = advanced(work, order), g = advanced(work, 2 * order);
    ptrdiff_t newest = *o->newest;
    f.own.newest = &newest, f.own.order = order;
    for (ptrdiff_t age = 1; age < order; age++)
        put(outputs, age, dot(f.w, row_at(o, age - 1), o->pitch));
    for (; t < end; t++) {
        push_row(&f, regressor(f.config, s, t));
        multiply_newest(o, products);
        if (too_loud(&f, products.re[0])) {
            newest = slot_at(o, 1); /* it comes again, into the same slot */
            break;
        }
        push_products(o, products);
        put(outputs, 0, dot(f.w, row_at(o, 0), o->pitch));
        put(s->y, t, at(outputs, 0));
        record_weights(&f, s, t);
        for (ptrdiff_t age = order - 1; age >= 0; age--) {
            const scalar target = age ? at(o->targets, age - 1) : at(s->d, t);
            put(o->targets, age, target);
            put(o->outputs, age, at(outputs, age));
            put(g, age, scaled(sub(target, at(outputs, age)), step));
        }
        solve(o, f.eps, advanced(work, 3 * order), g);
        update(&f, g, decay, outputs);
    }
    *shared->own.newest = newest;
    shared->peak = f.peak;
    return t;
}

/* The usual orders are constants to the compiler, which then solves in registers. */
INLINE ptrdiff_t learn_run(direct_filter *f, const stretch *s, ptrdiff_t t, ptrdiff_t end) {
#define LEARN_ORDER(order)                                                                         \
    learn_order(f, s, t, end, order, planes((real[PLANES *WORK(order)]){0}, WORK(order)))
    switch (f->own.order) {
    case 2:
        return LEARN_ORDER(2);
    case 3:
        return LEARN_ORDER(3);
    case 4:
        return LEARN_ORDER(4);
    default:
        return learn_order(f, s, t, end, f->own.order, f->own.work);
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
        multiply_newest(o, o->work);
        push_products(o, o->work);
    }
}

static tw_needs needs(const tw_config *config) {
    const double order = config->parameter[ORDER];
    return direct_needs(config, 3 * order + order * order * (order + 16) / weight_count(config));
}

DIRECT_FILTER(affine_projection, "step leakage eps order", apply);
