/* A DC offset in the far end (unsigned samples, a converter's bias). No loudspeaker plays it, but
 * it would leak into every bin and drown the signal there. Without firm evidence none is taken out,
 * so that the output stays the weights' plain convolution. */
#ifndef TW_ECHO_FAR_OFFSET_H
#define TW_ECHO_FAR_OFFSET_H

#include "echo_state.h"

/* The coming piece, less the offsets. */
static stretch without_far_offsets(const canceller *c, stretch s) {
    const ptrdiff_t inputs = c->f.inputs, count = MIN(c->f.block - c->f.now->filled, s.count);
    bool any = false;
    for (ptrdiff_t i = 0; i < PLANES * inputs; i++)
        any |= c->far_offsets[i].removed != 0;
    if (!any)
        return s;
    for (int part = 0; part < PLANES; part++)
        for (ptrdiff_t input = 0; input < inputs; input++) {
            const real level = (real)c->far_offsets[PLANES * input + part].removed;
            const real *restrict from = plane(s.x, part) + input;
            real *restrict to = plane(c->centred, part) + input;
            for (ptrdiff_t t = 0; t < count; t++)
                to[t * inputs] = from[t * s.pitch] - level;
        }
    s.x = c->centred, s.pitch = inputs;
    return s;
}

static void note_block_mean(far_offset *o, double mean, double pace) {
    const double spread = o->variance + o->mean * o->mean,
                 bound = spread > 0 ? 10 * sqrt(spread) : INFINITY;
    const double change = clamp(mean - o->mean, -bound, bound);
    const bool ended = fabs(mean) < fabs(o->removed) / 2 && change * change > 100 * o->variance;
    if (!isfinite(change * change + spread) || ended || fabs(mean) < 1e-5 * fabs(o->removed)) {
        *o = (far_offset){0}; /* the last is true silence */
        return;
    }
    o->age = MIN(o->age + 1, FAR_OFFSET_BLOCKS / pace);
    o->mean += change / o->age;
    o->variance = (1 - 1 / o->age) * (o->variance + change * change / o->age);
    const double doubt = FAR_OFFSET_THRESHOLD * sqrt(o->variance / o->age) / fabs(o->mean);
    o->removed = o->age >= FAR_OFFSET_FEWEST && doubt < 1 ? o->mean * (1 - pow(doubt, 8)) : 0;
}

/* At the end of a block. */
static void follow_far_offsets(const canceller *c) {
    const partitioned *f = &c->f;
    for (ptrdiff_t input = 0; input < f->inputs; input++)
        for (int part = 0; part < PLANES; part++) {
            far_offset *o = &c->far_offsets[PLANES * input + part];
            const real *x = plane(window_of(f, input), part) + f->block;
            vec sum = splat(0);
            for (ptrdiff_t i = 0; i < f->block; i += LANES)
                sum += load_first(x + i, MIN(f->block - i, LANES));
            note_block_mean(o, o->removed + sum_lanes(sum) / (double)f->block, c->memory->pace);
        }
}

#endif
