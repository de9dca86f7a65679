/* Filtering with fixed weights. */
#include "transversal.h"

/* TILE vectors of a single line's outputs at once, each weight broadcast against them. */
INLINE void filter_tile(planar w, ptrdiff_t taps, planar x, planar y, const int tile) {
    cvec sum[8] = {0};
    /* Taps a vector apart meet the same samples, one vector along: each load serves two. */
    ptrdiff_t i = 0;
    for (; i + 2 * LANES <= taps; i += 2 * LANES)
        for (ptrdiff_t j = i; j < i + LANES; j++) {
            const cvec near = cv_splat(at(w, j)), far = cv_splat(at(w, j + LANES));
            cvec samples = cv_load(x, j);
            UNROLLED (v, tile) {
                sum[v] = cv_mul_add(sum[v], near, samples);
                samples = cv_load(x, j + (v + 1) * LANES);
                sum[v] = cv_mul_add(sum[v], far, samples);
            }
        }
    for (; i < taps; i++)
        UNROLLED (v, tile)
            sum[v] = cv_mul_add(sum[v], cv_splat(at(w, i)), cv_load(x, i + v * LANES));
    UNROLLED (v, tile)
        cv_store(y, v * LANES, sum[v]);
}

void apply_weights(const tw_config *config, planar w, const stretch *s) {
    enum { TILE = 8 / PLANES, ROWS = MIN(LANES, 4) };
    const ptrdiff_t n = weight_count(config);
    ptrdiff_t t = 0;
    if (config->inputs == 1 && s->pitch == 1)
        for (; t + TILE * LANES <= s->count; t += TILE * LANES)
            filter_tile(w, n, regressor(config, s, t), advanced(s->y, t), TILE);
    for (; t + ROWS <= s->count; t += ROWS) {
        const planar u = regressor(config, s, t);
        cvec sum[ROWS] = {0};
        ptrdiff_t i = 0;
        for (; i + LANES <= n; i += LANES)
            UNROLLED (m, ROWS)
                sum[m] = cv_mul_add(sum[m], cv_load(w, i), cv_load(u, m * s->pitch + i));
        if (i < n)
            UNROLLED (m, ROWS)
                sum[m] = cv_mul_add(sum[m], cv_load_first(w, i, n - i),
                                    cv_load_first(u, m * s->pitch + i, n - i));
        cv_store(s->y, t, cv_sum_each(sum, ROWS));
    }
    for (; t < s->count; t++)
        put(s->y, t, dot(w, regressor(config, s, t), n));
}
