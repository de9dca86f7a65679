/* Affine projection (Ozeki and Umeda 1984). With the last `order` regressors learned from as the
 * rows of U, and their errors under today's weights as e,
 *     w += step * U^H (U U^H + eps I)^-1 e.
 * The rows lie in a ring of slots, and U U^H is indexed by slot, so a sample renews one row and one
 * column of it and moves nothing. */
#include "../core/scalar.h"

enum { STEP, LEAKAGE, EPS, ORDER };
#define OWN_EPS EPS

typedef struct {
    ptrdiff_t order, *newest;
    ptrdiff_t row_pitch, pitch; /* of `rows`; of `products` and `system` */
    planar rows, targets, outputs;
    planar products; /* row j . conj(row k), at j * pitch + k */
    planar system;   /* work space: the products and, in column `order`, the errors */
    planar gains;
} own_state;

#include "../engine/direct_filter.h"

enum { GROUP = 4 / PLANES };

INLINE own_state take_own(const tw_config *config, arena *memory) {
    own_state o = {(ptrdiff_t)config->parameter[ORDER]};
    o.row_pitch = padded(weight_count(config));
    o.pitch = padded(o.order + 1);
    o.newest = take(memory, sizeof *o.newest);
    o.rows = take_planar(memory, o.order * o.row_pitch);
    o.targets = take_planar(memory, o.order);
    o.outputs = take_planar(memory, o.order);
    o.products = take_planar(memory, o.order * o.pitch);
    o.system = take_planar(memory, o.order * o.pitch);
    o.gains = take_planar(memory, o.order);
    return o;
}

INLINE ptrdiff_t slot_at(const own_state *o, ptrdiff_t age) {
    return *o->newest + age - (*o->newest + age >= o->order ? o->order : 0);
}

INLINE planar row_in(const own_state *o, ptrdiff_t slot) {
    return advanced(o->rows, slot * o->row_pitch);
}

/* The outputs of `count` rows from `first`, and their products with the newest. */
INLINE void measure_rows(const direct_filter *f, ptrdiff_t first, const int count) {
    const own_state *o = &f->own;
    const ptrdiff_t newest = *o->newest;
    cvec outputs[GROUP] = {0}, products[GROUP] = {0};
    for (ptrdiff_t i = 0; i < o->row_pitch; i += LANES) {
        const cvec w = cv_load(f->w, i), u = cv_load(row_in(o, newest), i);
        UNROLLED (j, count) {
            const cvec row = cv_load(row_in(o, first + j), i);
            outputs[j] = cv_mul_add(outputs[j], w, row);
            products[j] = cv_mul_add(products[j], u, cv_conjugate(row));
        }
    }
    UNROLLED (j, count) {
        const cvec sums = cv_sum_each((cvec[]){outputs[j], products[j]}, 2);
        put(o->outputs, first + j, cv_lane(sums, 0));
        put(o->products, newest * o->pitch + first + j, cv_lane(sums, 1));
        put(o->products, (first + j) * o->pitch + newest, conjugate(cv_lane(sums, 1)));
    }
}

INLINE void measure(const direct_filter *f) {
    ptrdiff_t slot = 0;
    for (; slot + GROUP <= f->own.order; slot += GROUP)
        measure_rows(f, slot, GROUP);
    for (; slot + 2 <= f->own.order; slot += 2)
        measure_rows(f, slot, 2);
    if (slot < f->own.order)
        measure_rows(f, slot, 1);
}

/* Gauss-Jordan elimination, newest row first. A row that adds only rounding noise gets no gain. */
INLINE void find_gains(const direct_filter *f, real step) {
    const own_state *o = &f->own;
    for (ptrdiff_t j = 0; j < o->order; j++) {
        const cvec error = cv_splat(sub(at(o->targets, j), at(o->outputs, j)));
        for (ptrdiff_t k = 0; k < o->pitch; k += LANES) {
            const mask column = lane_numbers() + (real_bits)k;
            cvec v = cv_load(o->products, j * o->pitch + k);
            v.re += keep(column == (real_bits)j, splat(f->eps));
            cv_store(o->system, j * o->pitch + k,
                     cv_add(v, cv_keep(column == (real_bits)o->order, error)));
        }
    }
    for (ptrdiff_t age = 0; age < o->order; age++) {
        const ptrdiff_t p = slot_at(o, age), diagonal = p * o->pitch + p;
        const real pivot = o->system.re[diagonal];
        const bool useful = pivot > 64 * REAL_EPSILON * o->products.re[diagonal] + SILENT_ENERGY;
        const real inverse = useful ? 1 / pivot : 0;
        o->gains.re[p] = step * inverse;
        for (ptrdiff_t j = 0; j < o->order; j++) {
            if (j == p)
                continue;
            const cvec ratio = cv_splat(scaled(at(o->system, j * o->pitch + p), inverse));
            for (ptrdiff_t k = 0; k < o->pitch; k += LANES)
                cv_store(o->system, j * o->pitch + k,
                         cv_mul_sub(cv_load(o->system, j * o->pitch + k), ratio,
                                    cv_load(o->system, p * o->pitch + k)));
        }
    }
    for (ptrdiff_t j = 0; j < o->order; j++)
        put(o->gains, j, scaled(at(o->system, j * o->pitch + o->order), o->gains.re[j]));
}

INLINE void update_tile(const direct_filter *f, real decay, ptrdiff_t i, const int tile) {
    const own_state *o = &f->own;
    cvec w[GROUP];
    UNROLLED (v, tile)
        w[v] = cv_scaled(cv_load(f->w, i + v * LANES), splat(decay));
    for (ptrdiff_t age = 0; age < o->order; age++) {
        const ptrdiff_t slot = slot_at(o, age);
        UNROLLED (v, tile)
            w[v] = cv_mul_add(w[v], cv_splat(at(o->gains, slot)),
                              cv_conjugate(cv_load(row_in(o, slot), i + v * LANES)));
    }
    UNROLLED (v, tile)
        cv_store(f->w, i + v * LANES, w[v]);
}

INLINE void update_weights(const direct_filter *f, real decay) {
    ptrdiff_t i = 0;
    for (; i + GROUP * LANES <= f->own.row_pitch; i += GROUP * LANES)
        update_tile(f, decay, i, GROUP);
    for (; i < f->n; i += LANES)
        update_tile(f, decay, i, 1);
}

INLINE ptrdiff_t learn_run(direct_filter *shared, const stretch *s, ptrdiff_t t, ptrdiff_t end) {
    direct_filter f = *shared; /* a copy that the stores below cannot alias */
    const double *parameter = f.config->parameter;
    const real step = (real)parameter[STEP],
               decay = (real)(1 - parameter[STEP] * parameter[LEAKAGE]);
    ptrdiff_t newest = *f.own.newest;
    f.own.newest = &newest;
    for (; t < end; t++) {
        const planar u = regressor(f.config, s, t);
        const ptrdiff_t slot = slot_at(&f.own, f.own.order - 1);
        ptrdiff_t i = 0;
        for (; i + LANES <= f.n; i += LANES)
            cv_store(row_in(&f.own, slot), i, cv_load(u, i));
        if (i < f.n)
            cv_store(row_in(&f.own, slot), i, cv_load_first(u, i, f.n - i));
        put(f.own.targets, slot, at(s->d, t));
        const ptrdiff_t before = newest;
        newest = slot;
        measure(&f);
        if (too_loud(&f, f.own.products.re[slot * f.own.pitch + slot])) {
            newest = before; /* it comes again, into the same slot */
            break;
        }
        put(s->y, t, at(f.own.outputs, slot));
        record_weights(&f, s, t);
        find_gains(&f, step);
        update_weights(&f, decay);
    }
    *shared->own.newest = newest;
    shared->peak = f.peak;
    return t;
}

/* A ring of `order` rows of `width` values is saved newest first, whatever its phase. */
static void exchange_ring(const own_state *o, tw_archive *archive, const char *name, planar ring,
                          ptrdiff_t width, ptrdiff_t pitch) {
    double *field = archive->field(archive, name, o->order * width * PLANES);
    for (ptrdiff_t age = 0; field && age < o->order; age++)
        for (ptrdiff_t i = 0; i < width * PLANES; i++, field++) {
            real *value = plane(ring, i % PLANES) + slot_at(o, age) * pitch + i / PLANES;
            require(archive, name, fabs(*field) <= REAL_MAX);
            if (!archive->loading)
                *field = *value;
            else if (!archive->rejected)
                *value = (real)*field;
        }
}

INLINE void exchange_own(const direct_filter *f, tw_archive *archive) {
    const own_state *o = &f->own;
    exchange_ring(o, archive, "rows", o->rows, f->n, o->row_pitch);
    exchange_ring(o, archive, "targets", o->targets, 1, 1);
    if (archive->loading) {
        /* Once round the ring renews all the products; the outputs are left to be loaded. */
        direct_filter renewing = *f;
        renewing.own.outputs = o->gains;
        for (ptrdiff_t k = 0; k < o->order; k++) {
            *o->newest = slot_at(o, o->order - 1);
            measure(&renewing);
        }
    }
    exchange_ring(o, archive, "outputs", o->outputs, 1, 1);
}

static tw_needs needs(const tw_config *config) {
    const double order = config->parameter[ORDER];
    return direct_needs(config, 3 * order + order * order * (order + 16) / weight_count(config));
}

DIRECT_FILTER(affine_projection, "step leakage eps order", apply);
