/* A lattice's transversal weights: each stage's ladder coefficient times its backward filter.
 *
 * Levinson's recursion builds those filters order by order. It needs the backward one as it was a
 * sample ago, which the gain vector gives back. */
#ifndef TW_LATTICE_WEIGHTS_H
#define TW_LATTICE_WEIGHTS_H

#include "../core/transversal.h"
#include "lattice_stages.h"

/* The prediction-error filters, gain vector and weights of one order, newest sample first. */
typedef struct {
    planar forward, backward, gain, sum;
} order_filters;

INLINE order_filters take_order_filters(arena *from, ptrdiff_t size) {
    order_filters o;
    o.forward = take_planar(from, size);
    o.backward = take_planar(from, size);
    o.gain = take_planar(from, size);
    o.sum = take_planar(from, size);
    return o;
}

typedef struct {
    cvec forward, backward, gain, sum;
} filter_taps;

INLINE filter_taps load_taps(const order_filters *o, ptrdiff_t i) {
    return (filter_taps){cv_load(o->forward, i), cv_load(o->backward, i), cv_load(o->gain, i),
                         cv_load(o->sum, i)};
}

INLINE void store_taps(const order_filters *o, ptrdiff_t i, filter_taps v) {
    cv_store(o->forward, i, v.forward);
    cv_store(o->backward, i, v.backward);
    cv_store(o->gain, i, v.gain);
    cv_store(o->sum, i, v.sum);
}

/* What the recursion takes from a stage. */
enum { FORWARD, BACKWARD, LADDER, BACKWARD_ERROR, GAIN, STAGE_VALUES };

INLINE planar stage_values(const stages *s, int which) {
    return (planar[]){s->forward, s->backward, s->ladder, s->b, s->gain}[which];
}

INLINE cvec backward_before(const cvec stage[STAGE_VALUES], filter_taps v) {
    return cv_mul_add(v.backward, stage[BACKWARD_ERROR], v.gain);
}

/* `delayed` is backward_before, from one tap earlier. */
INLINE filter_taps next_order(const cvec stage[STAGE_VALUES], filter_taps v, cvec delayed) {
    return (filter_taps){cv_mul_sub(v.forward, stage[FORWARD], delayed),
                         cv_mul_sub(delayed, stage[BACKWARD], v.forward),
                         cv_mul_add(v.gain, stage[GAIN], v.backward),
                         cv_mul_add(v.sum, stage[LADDER], v.backward)};
}

INLINE order_filters take_conversion(arena *from, ptrdiff_t taps) {
    return take_order_filters(from, padded(taps) + LANES);
}

/* Adds the weights to w, oldest sample first. The taps lie in the lanes. */
static void add_transversal_weights(const stages *s, void *scratch, planar w) {
    arena used = {scratch};
    const order_filters o = take_conversion(&used, s->taps);
    clear_arena(scratch, used.used);
    o.forward.re[0] = o.backward.re[0] = 1;
    EACH_STAGE (s, m, slot) {
        cvec stage[STAGE_VALUES], carried = CV_ZERO;
        UNROLLED (k, STAGE_VALUES)
            stage[k] = cv_splat(at(stage_values(s, k), slot));
        for (ptrdiff_t i = 0; i <= m + 1; i += LANES) {
            const filter_taps v = load_taps(&o, i);
            const cvec before = backward_before(stage, v);
            store_taps(&o, i, next_order(stage, v, cv_shifted_up(carried, before)));
            carried = before;
        }
    }
    for (ptrdiff_t i = 0; i < s->taps; i++)
        put(w, i, add(at(w, i), at(o.sum, s->taps - 1 - i)));
}

/* A trace converts LANES samples' stages at once, with time in the lanes. */
typedef struct {
    ptrdiff_t taps;
    planar squares; /* by vector of stages, then value: one vector per sample until transposed */
    order_filters filters;
} lattice_tracer;

/* Stages that pass over the filters together, with their values in registers. */
enum { STAGES_AT_ONCE = MIN(REGISTERS / 8 / PLANES, LANES) };

INLINE lattice_tracer take_lattice_tracer(arena *from, ptrdiff_t taps) {
    lattice_tracer tracer = {taps};
    tracer.squares = take_planar(from, STAGE_VALUES * padded(taps) * LANES);
    tracer.filters = take_order_filters(from, padded(taps) * LANES);
    return tracer;
}

INLINE planar square_of(const lattice_tracer *tracer, ptrdiff_t slot, int value) {
    return advanced(tracer->squares, ((slot & -LANES) * STAGE_VALUES + value * LANES) * LANES);
}

INLINE void transpose_square(real *square) {
    vec v[LANES];
    UNROLLED (l, LANES)
        v[l] = load(square + l * LANES);
    transpose(v);
    UNROLLED (l, LANES)
        store(square + l * LANES, v[l]);
}

/* Takes the filters through the stages before `end`, from `slot` on, and returns the next slot.
 * The first pass is filled up with idle stages, which only delay the backward filter. */
INLINE ptrdiff_t raise_order(const lattice_tracer *tracer, planar base, ptrdiff_t end,
                             ptrdiff_t slot, const bool first, const bool last) {
    const order_filters *o = &tracer->filters;
    cvec stage[STAGES_AT_ONCE][STAGE_VALUES], delayed[STAGES_AT_ONCE];
    UNROLLED (g, STAGES_AT_ONCE) {
        const ptrdiff_t m = end - STAGES_AT_ONCE + g;
        const bool idle = first && m < 0;
        UNROLLED (k, STAGE_VALUES)
            stage[g][k] =
                idle ? CV_ZERO : cv_load(square_of(tracer, slot, k), (slot & (LANES - 1)) * LANES);
        slot = idle ? slot : next_slot(padded(tracer->taps) / LANES, slot);
        delayed[g] = (cvec){splat(first && m == -1)};
    }
    for (ptrdiff_t i = 0; i < end + !last; i++) {
        filter_taps v = {0};
        if (first && !i)
            v = (filter_taps){{splat(1)}, {splat(end == STAGES_AT_ONCE)}};
        else if (!first && i <= end - STAGES_AT_ONCE)
            v = load_taps(o, i * LANES);
        UNROLLED (g, STAGES_AT_ONCE) {
            const cvec before = backward_before(stage[g], v);
            v = next_order(stage[g], v, delayed[g]);
            delayed[g] = before;
        }
        if (last)
            cv_store(o->sum, i * LANES, cv_add(v.sum, cv_splat(at(base, end - 1 - i))));
        else
            store_taps(o, i * LANES, v);
    }
    return slot;
}

/* Writes the weights of the `count` recorded samples, from sample t on, to the trace. */
NOINLINE void write_traced(const lattice_tracer *shared, planar base, const stretch *samples,
                           ptrdiff_t t, ptrdiff_t count) {
    const lattice_tracer tracer = *shared;
    const ptrdiff_t taps = tracer.taps, pitch = samples->trace_pitch;
    real *const rows = samples->trace + t * pitch;
    UNROLLED (p, PLANES)
        for (ptrdiff_t k = 0; k < STAGE_VALUES * padded(taps); k += LANES)
            transpose_square(plane(tracer.squares, p) + k * LANES);
    ptrdiff_t end = (taps - 1) % STAGES_AT_ONCE + 1;
    if (end == taps)
        raise_order(&tracer, base, end, 0, true, true);
    else {
        ptrdiff_t slot = raise_order(&tracer, base, end, 0, true, false);
        while ((end += STAGES_AT_ONCE) < taps)
            slot = raise_order(&tracer, base, end, slot, false, false);
        raise_order(&tracer, base, end, slot, false, true);
    }
    const planar sum = tracer.filters.sum;
    for (ptrdiff_t i = 0; i < taps; i += LANES) {
        UNROLLED (p, PLANES)
            transpose_square(plane(sum, p) + i * LANES);
        for (ptrdiff_t l = 0; l < count; l++)
            packed_store(rows + l * pitch, i, cv_load(sum, (i + l) * LANES), MIN(taps - i, LANES));
    }
}

/* Records the stages as sample t finds them, and writes each full vector of samples. */
INLINE void trace_stages(const lattice_tracer *tracer, const stages *s, planar base,
                         const stretch *samples, ptrdiff_t t) {
    const ptrdiff_t lane = t & (LANES - 1);
    for (ptrdiff_t slot = 0; slot < s->depth * LANES; slot += LANES)
        UNROLLED (k, STAGE_VALUES)
            cv_store(square_of(tracer, slot, k), lane * LANES, cv_load(stage_values(s, k), slot));
    if (lane == LANES - 1)
        write_traced(tracer, base, samples, t - lane, LANES);
}

#endif
