/* What all filters share whose output is weights . regressor. Inside the kernels a regressor is
 * taps * inputs contiguous values, oldest sample first, and the weights are in that order too. */
#ifndef TW_TRANSVERSAL_H
#define TW_TRANSVERSAL_H

#include "algorithm.h"

INLINE ptrdiff_t weight_count(const tw_config *config) { return config->taps * config->inputs; }

INLINE planar regressor(const tw_config *config, const stretch *s, ptrdiff_t t) {
    return advanced(s->x, (t + 1 - config->taps) * s->pitch);
}

/* From the kernels' order to the users': input by input, newest first. */
INLINE void export_weights(const tw_config *config, planar w, real *weights) {
    const ptrdiff_t taps = config->taps, inputs = config->inputs;
    if (taps == 1 || inputs == 1) {
        const ptrdiff_t n = taps * inputs;
        for (ptrdiff_t i = 0; i < n; i += LANES) {
            const ptrdiff_t count = MIN(n - i, LANES);
            if (taps > 1 && count < LANES) {
                for (ptrdiff_t j = i; j < n; j++)
                    packed_put(weights, j, at(w, n - 1 - j));
                return;
            }
            cvec v = taps == 1 ? cv_load_first(w, i, count) : cv_load(w, n - i - LANES);
            if (taps > 1)
                v = (cvec){reversed(v.re), reversed(v.im)};
            packed_store(weights, i, v, count);
        }
        return;
    }
    for (ptrdiff_t k = 0; k < inputs; k++)
        for (ptrdiff_t i = 0; i < taps; i++)
            packed_put(weights, k * taps + i, at(w, (taps - 1 - i) * inputs + k));
}

/* Records `w` as what sample t finds, if the stretch is traced. */
INLINE void trace_weights(const tw_config *config, planar w, const stretch *s, ptrdiff_t t) {
    if (s->trace)
        export_weights(config, w, s->trace + t * s->trace_pitch);
}

static inline void import_weights(const tw_config *config, planar w, const real *weights) {
    const ptrdiff_t taps = config->taps, inputs = config->inputs;
    if (taps == 1 && !IS_COMPLEX) {
        memcpy(w.re, weights, inputs * sizeof(real));
        return;
    }
    for (ptrdiff_t k = 0; k < inputs; k++)
        for (ptrdiff_t i = 0; i < taps; i++)
            put(w, (taps - 1 - i) * inputs + k, packed_at(weights, k * taps + i));
}

/* The stretch's outputs under fixed weights. */
#define apply_weights SHARED(apply_weights)
void apply_weights(const tw_config *config, planar w, const stretch *s);

#endif
