/* Online-centred NLMS (Cejnek and Vrba 2021), on rows. With means over the last `memory` samples,
 *     y = w . (u - mean u) + mean d,
 * and once u has joined its mean, NLMS learns from u - mean u. */
#include "../core/scalar.h"

enum { STEP, EPS, MEMORY };

typedef struct {
    ptrdiff_t memory, *next, *full;
    planar rows, targets; /* rings */
    planar total;         /* of the rows and, after them, of the targets */
    planar centred;
} own_state;

#include "../engine/direct_filter.h"

INLINE own_state take_own(const tw_config *config, arena *memory) {
    const ptrdiff_t n = weight_count(config);
    own_state o = {(ptrdiff_t)config->parameter[MEMORY]};
    o.next = take(memory, sizeof *o.next);
    o.full = take(memory, sizeof *o.full);
    o.rows = take_planar(memory, o.memory * padded(n));
    o.targets = take_planar(memory, o.memory);
    o.total = take_planar(memory, padded(n) + 1);
    o.centred = take_planar(memory, padded(n));
    return o;
}

INLINE ptrdiff_t held(const own_state *o) { return *o->full ? o->memory : *o->next; }

/* The totals slide, and are taken afresh once a lap so that no rounding error stays in them. */
static void renew_totals(const direct_filter *f) {
    const own_state *o = &f->own;
    const ptrdiff_t pitch = padded(f->n);
    clear(o->total, pitch + 1);
    for (ptrdiff_t j = 0; j < held(o); j++) {
        for (ptrdiff_t i = 0; i < pitch; i += LANES)
            cv_store(o->total, i, cv_add(cv_load(o->total, i), cv_load(o->rows, j * pitch + i)));
        put(o->total, pitch, add(at(o->total, pitch), at(o->targets, j)));
    }
}

/* Centres u on the mean of `count` rows, and returns its product with the weights. */
INLINE scalar centre(const direct_filter *f, planar u, ptrdiff_t count) {
    const vec share = splat(1 / (real)MAX(count, 1));
    for (ptrdiff_t i = 0; i < f->n; i += LANES)
        cv_store(f->own.centred, i,
                 cv_sub(cv_load_first(u, i, MIN(f->n - i, LANES)),
                        cv_scaled(cv_load(f->own.total, i), share)));
    return dot(f->w, f->own.centred, padded(f->n));
}

INLINE scalar mean_target(const direct_filter *f) {
    const own_state *o = &f->own;
    const bool drops = *o->full && o->memory > 1; /* the oldest makes room for the coming target */
    const scalar sum = sub(at(o->total, padded(f->n)), drops ? at(o->targets, *o->next) : ZERO);
    return scaled(sum, 1 / (real)MAX(held(o) - drops, 1));
}

INLINE ptrdiff_t learn_run(direct_filter *f, const stretch *s, ptrdiff_t t, ptrdiff_t end) {
    const own_state *o = &f->own;
    const ptrdiff_t pitch = padded(f->n);
    const real step = (real)f->config->parameter[STEP], eps = (real)f->config->parameter[EPS];
    for (; t < end; t++) {
        const planar u = regressor(f->config, s, t), slot = advanced(o->rows, *o->next * pitch);
        const scalar offset = mean_target(f), y = add(centre(f, u, held(o)), offset);
        const scalar error = sub(at(s->d, t), y);
        put(s->y, t, y);
        record_weights(f, s, t);

        for (ptrdiff_t i = 0; i < f->n; i += LANES) {
            const cvec v = cv_load_first(u, i, MIN(f->n - i, LANES));
            const cvec leaving = *o->full ? cv_load(slot, i) : CV_ZERO;
            cv_store(o->total, i, cv_add(cv_load(o->total, i), cv_sub(v, leaving)));
            cv_store(slot, i, v);
        }
        /* The target is remembered as the error plus the output under the new mean. */
        const scalar output = add(centre(f, u, MIN(held(o) + 1, o->memory)), offset);
        const scalar target = held(o) ? add(output, error) : at(s->d, t);
        const scalar leaving = *o->full ? at(o->targets, *o->next) : ZERO;
        put(o->total, pitch, add(at(o->total, pitch), sub(target, leaving)));
        put(o->targets, *o->next, target);
        const real size = normalised(step, eps, energy_of(o->centred, pitch));
        nudge(f->w, 1, scaled(error, size), o->centred, pitch);
        if (++*o->next == o->memory) {
            *o->next = 0;
            *o->full = true;
            renew_totals(f);
        }
    }
    return end;
}

static void apply_centred(const tw_config *config, void *state, const stretch *s) {
    const direct_filter f = take_filter(config, &(arena){state});
    for (ptrdiff_t t = 0; t < s->count; t++)
        put(s->y, t, add(centre(&f, regressor(config, s, t), held(&f.own)), mean_target(&f)));
}

INLINE void exchange_own(const direct_filter *f, tw_archive *archive) {
    const own_state *o = &f->own;
    exchange_matrix(archive, "rows", o->rows, o->memory, f->n, padded(f->n));
    exchange_planar(archive, "targets", o->targets, o->memory);
    exchange_count(archive, "next", o->next, o->memory - 1);
    exchange_count(archive, "full", o->full, 1);
    if (archive->loading)
        renew_totals(f);
}

static tw_needs needs(const tw_config *config) { return direct_needs(config, 10); }

DIRECT_FILTER(centred_nlms, "step eps memory", apply_centred);
