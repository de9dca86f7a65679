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

/* `rows` outputs at once, sharing the weights' loads and the sums over the lanes. */
INLINE void filter_rows(planar w, ptrdiff_t n, planar u, ptrdiff_t pitch, planar y, const int rows,
                        const bool packed) {
    cvec sum[LANES];
    const ptrdiff_t whole = (n - 1) & -LANES, rest = n - whole;
    UNROLLED (m, rows) {
        const planar row = advanced(u, m * pitch);
        sum[m] =
            cv_mul(cv_load_first(w, whole, rest), packed ? packed_load_first(row.re, whole, rest)
                                                         : cv_load_first(row, whole, rest));
    }
    for (ptrdiff_t i = 0; i < whole; i += LANES)
        UNROLLED (m, rows) {
            const planar row = advanced(u, m * pitch);
            sum[m] = cv_mul_add(sum[m], cv_load(w, i),
                                packed ? packed_load(row.re, i) : cv_load(row, i));
        }
    if (rows == 1)
        put(y, 0, cv_sum(sum[0]));
    else
        cv_store(y, 0, cv_sum_each(sum, rows));
}

INLINE void filter_all_rows(const tw_config *config, planar w, const stretch s, ptrdiff_t t,
                            const bool packed) {
    enum { ROWS = MIN(LANES, 8 / PLANES) };
    const ptrdiff_t n = weight_count(config);
    for (; t + ROWS <= s.count; t += ROWS)
        filter_rows(w, n, regressor(config, &s, t), s.pitch, advanced(s.y, t), ROWS, packed);
    for (; t < s.count; t++)
        filter_rows(w, n, regressor(config, &s, t), s.pitch, advanced(s.y, t), 1, packed);
}

/* `count` outputs, up to `tile` vectors, from rows whose columns are contiguous. */
INLINE void filter_columns(planar w, ptrdiff_t n, const stretch *s, ptrdiff_t t, ptrdiff_t count,
                           const int tile) {
    cvec sum[8] = {0};
    for (ptrdiff_t k = 0; k < n; k++)
        UNROLLED (v, tile) {
            const real *column = s->x.re + k * s->spacing;
            sum[v] = cv_mul_add(sum[v], cv_splat(at(w, k)),
                                tile > 1 ? packed_load(column, t + v * LANES)
                                         : packed_load_first(column, t, count));
        }
    UNROLLED (v, tile)
        cv_store(s->y, t + v * LANES, sum[v]);
}

void apply_weights(const tw_config *config, planar w, const stretch *s) {
    enum { TILE = 8 / PLANES };
    ptrdiff_t t = 0;
    if (s->screened && s->pitch == PLANES) {
        for (; t + TILE * LANES <= s->count; t += TILE * LANES)
            filter_columns(w, config->inputs, s, t, TILE * LANES, TILE);
        for (; t < s->count; t += LANES)
            filter_columns(w, config->inputs, s, t, MIN(s->count - t, LANES), 1);
    } else if (config->inputs == 1 && s->pitch == 1 && !s->screened) {
        for (; t + TILE * LANES <= s->count; t += TILE * LANES)
            filter_tile(w, config->taps, regressor(config, s, t), advanced(s->y, t), TILE);
        for (; t + 2 * LANES <= s->count && config->taps < 4 * LANES; t += 2 * LANES)
            filter_tile(w, config->taps, regressor(config, s, t), advanced(s->y, t), 2);
    }
    if (row_spacing(s) == 2)
        filter_all_rows(config, w, *s, t, true);
    else
        filter_all_rows(config, w, *s, t, false);
    if (s->screened)
        *s->screened = all_finite(s->y, s->count) ? s->count : 0;
}
