/* Hands one row to any algorithm. The drop-ins' callers loop in Python, so each cycle here shows.
 */
#include "../core/channel.h"
#include "../core/staging.h"
#include "api.h"

typedef struct {
    planar x, d, y;
    void *rest;
} row_workspace;

INLINE row_workspace take_row_workspace(const tw_filter *f, arena *memory) {
    row_workspace w;
    w.x = take_planar(memory, f->configs->inputs + SLACK);
    w.d = take_planar(memory, 1 + SLACK);
    w.y = take_planar(memory, 1 + SLACK);
    w.rest = take(memory, f->needs.scratch);
    return w;
}

static size_t scratch_bytes(const tw_filter *f) {
    arena memory = {0};
    take_row_workspace(f, &memory);
    return memory.used;
}

INLINE bool same_bits(const real *a, const real *b, ptrdiff_t count) {
    mask differs = {0};
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const ptrdiff_t some = MIN(count - i, LANES);
        differs |= (mask)load_first(a + i, some) != (mask)load_first(b + i, some);
    }
    return !any_lane(differs);
}

static tw_outcome learn(const tw_filter *f, void *scratch, void *weights, void *known,
                        const char *x, ptrdiff_t stride, const void *d) {
    const algorithm *a = f->algorithm;
    const row_workspace w = take_row_workspace(f, &(arena){scratch});
    const ptrdiff_t inputs = f->configs->inputs, reals = PLANES * f->needs.weights;
    void *state = channel_at(f, 0).state;
    if (!gather(w.x, x, stride, inputs) || !gather(w.d, d, 0, 1))
        return TW_MISSING;
    if (UNLIKELY(!same_bits(weights, known, reals)))
        a->write_weights(f->configs, state, w.rest, weights);
    const stretch s = {1, inputs, w.x, w.d, w.y, w.rest};
    const bool healthy =
        (a->try_sample && a->try_sample(f->configs, state, &s)) || a->learn(f->configs, state, &s);
    a->read_weights(f->configs, state, w.rest, known);
    memcpy(weights, known, reals * sizeof(real));
    return healthy && is_finite(at(w.y, 0)) ? TW_LEARNED : TW_DIVERGED;
}

static const tw_live_row table = {scratch_bytes, learn};
TW_EXPORT(live_row, table);
