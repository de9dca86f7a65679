/* Block LMS (Clark, Mitra and Parker 1981): the weights stand still for `block` samples, then take
 * the sum of those samples' updates, step * e * conj(u). Unless `normalize` is NaN, each of these
 * is divided by normalize + u . conj(u). */
#include "../core/scalar.h"

enum { STEP, LEAKAGE, NORMALIZE, BLOCK };

typedef struct {
    planar change; /* the sum so far, if any of the block is filled */
    ptrdiff_t *filled;
} own_state;

#include "../engine/direct_filter.h"

enum { PIECE = 256, TILE = 4 };

INLINE own_state take_own(const tw_config *config, arena *memory) {
    own_state o;
    o.change = take_planar(memory, padded(weight_count(config)));
    o.filled = take(memory, sizeof *o.filled);
    return o;
}

typedef struct {
    planar gains, first;
    ptrdiff_t count, pitch;
    bool starts_block, ends_block;
    real decay;
} piece;

/* Adds the piece's updates to `tile` vectors from i, of which the last has `lanes` lanes. */
INLINE void add_tile(const direct_filter *f, const piece *p, ptrdiff_t i, const int tile,
                     ptrdiff_t lanes) {
    enum { CHAINS = 2 / PLANES };
    cvec sum[CHAINS][TILE] = {0};
    UNROLLED (v, tile)
        if (!p->starts_block)
            sum[0][v] = cv_load(f->own.change, i + v * LANES);
    for (ptrdiff_t t = 0; t < p->count; t += CHAINS)
        UNROLLED (k, CHAINS) {
            if (k && t + k == p->count)
                break;
            const planar u = advanced(p->first, (t + k) * p->pitch + i);
            const cvec gain = cv_splat(at(p->gains, t + k));
            UNROLLED (v, tile)
                sum[k][v] = cv_mul_add(sum[k][v], gain,
                                       cv_conjugate(lanes == LANES ? cv_load(u, v * LANES)
                                                                   : cv_load_first(u, 0, lanes)));
        }
    UNROLLED (v, tile) {
        const ptrdiff_t j = i + v * LANES;
        const cvec total = CHAINS > 1 ? cv_add(sum[0][v], sum[CHAINS - 1][v]) : sum[0][v];
        if (p->ends_block)
            cv_store(f->w, j, cv_add(cv_scaled(cv_load(f->w, j), splat(p->decay)), total));
        else
            cv_store(f->own.change, j, total);
    }
}

INLINE void add_updates(const direct_filter *f, const piece *p) {
    ptrdiff_t i = 0;
    for (; i + TILE * LANES <= f->n; i += TILE * LANES)
        add_tile(f, p, i, TILE, LANES);
    for (; i + 2 * LANES <= f->n; i += 2 * LANES)
        add_tile(f, p, i, 2, LANES);
    for (; i < f->n; i += LANES)
        add_tile(f, p, i, 1, MIN(f->n - i, LANES));
}

INLINE ptrdiff_t learn_run(direct_filter *f, const stretch *s, ptrdiff_t t, ptrdiff_t end) {
    const double *parameter = f->config->parameter;
    const ptrdiff_t block = (ptrdiff_t)parameter[BLOCK];
    const real step = (real)parameter[STEP], eps = (real)parameter[NORMALIZE];
    real gains[PLANES * PIECE];
    piece p = {planes(gains, PIECE), .pitch = s->pitch,
               .decay = (real)(1 - parameter[STEP] * parameter[LEAKAGE])};
    for (; t < end; t += p.count) {
        p.count = MIN(MIN(end - t, PIECE), block - *f->own.filled);
        p.first = regressor(f->config, s, t);
        const stretch part = part_of(s, t, p.count);
        if (p.count < 4)
            for (ptrdiff_t j = 0; j < p.count; j++)
                put(part.y, j, dot(f->w, advanced(p.first, j * p.pitch), f->n));
        else
            apply_weights(f->config, f->w, &part);
        for (ptrdiff_t j = 0; j < p.count; j++) {
            const real size =
                isnan(eps) ? step
                           : normalised(step, eps, energy_of(regressor(f->config, &part, j), f->n));
            put(p.gains, j, scaled(sub(at(part.d, j), at(part.y, j)), size));
            record_weights(f, &part, j);
        }
        p.starts_block = !*f->own.filled;
        p.ends_block = *f->own.filled + p.count == block;
        *f->own.filled = p.ends_block ? 0 : *f->own.filled + p.count;
        add_updates(f, &p);
    }
    f->overflowed = *f->own.filled && !all_finite(f->own.change, f->n);
    return end;
}

INLINE void exchange_own(const direct_filter *f, tw_archive *archive) {
    exchange_planar(archive, "change", f->own.change, f->n);
    exchange_count(archive, "filled", f->own.filled, (ptrdiff_t)f->config->parameter[BLOCK] - 1);
}

static tw_needs needs(const tw_config *config) { return direct_needs(config, 3); }

DIRECT_FILTER(block_lms, "step leakage normalize block", apply);
