/* Blocks of LMS and NLMS. Their gain is the error times a share that the input alone decides,
 * so a block's errors solve a triangular system, most of which can be eliminated beforehand:
 *     y[m] += influence[j][m] * (the error that j had when its group began),   for j < m.
 * A group's corrections then go side by side, and none waits for the one before it. */
#ifndef TW_LINEAR_BLOCKS_H
#define TW_LINEAR_BLOCKS_H

#include "gain_rule.h"

/* Larger groups wait less, but take more to prepare. */
enum { ERROR_GROUP = IS_COMPLEX ? 4 : 8 };

typedef struct {
    _Alignas(TW_ALIGNMENT) real shares[LAG_PITCH];
    real influence[PLANES * PRODUCT_PLANE]; /* a row per j */
} linear_block;

/* Whether vector v has a lane for any sample after j. */
INLINE bool reaches(int j, int v) { return j + 1 < BLOCK && v >= (j + 1) / LANES; }

/* Vector v of u[m] . conj(u[j]); the lanes of m up to j mean nothing. */
INLINE cvec later_products(planar products, int j, int v) {
    const ptrdiff_t lags = j * LAG_PITCH + (v - j / LANES) * LANES;
    const cvec high = cv_load(products, lags),
               low = v > j / LANES ? cv_load(products, lags - LANES) : high;
    return (cvec){shifted_up_by(low.re, high.re, j % LANES),
                  shifted_up_by(low.im, high.im, j % LANES)};
}

INLINE void find_shares(linear_block *to, const gain_rule *rule, const rule_context *c,
                        const real *products) {
#define ENERGY_LANE(l, v) products[((v) * LANES + (l)) % BLOCK * LAG_PITCH]
    UNROLLED (v, LAG_VECTORS) {
        vec shares = splat(c->parameter[STEP]);
        if (rule->normalised) {
            const vec divisor = c->parameter[EPS] + (vec){EACH_LANE(ENERGY_LANE, v)};
            shares = keep(divisor > SILENT_ENERGY, shares / divisor);
        }
        store(to->shares + v * LANES, shares);
    }
}

INLINE void find_influence(linear_block *to, planar products) {
    UNROLLED (v, LAG_VECTORS) {
        cvec rows[BLOCK];
        UNROLLED (i, BLOCK) {
            const int j = BLOCK - 1 - i;
            if (!reaches(j, v))
                continue;
            cvec row = later_products(products, j, v);
            UNROLLED (k, ERROR_GROUP) {
                const int m = (j | (ERROR_GROUP - 1)) - k;
                if (m > j && reaches(m, v))
                    row = cv_mul_sub(row, rows[m],
                                     cv_once(cv_splat(at(products, j * LAG_PITCH + m - j))));
            }
            rows[j] = cv_scaled(row, keep(lane_numbers() > j - v * LANES, splat(to->shares[j])));
            cv_store(planes(to->influence, PRODUCT_PLANE), j * LAG_PITCH + v * LANES, rows[j]);
        }
    }
}

/* Vector v of the corrections for the errors of the group that starts at `first`. */
INLINE cvec group_correction(const linear_block *b, const cvec errors[ERROR_GROUP], int first,
                             int v) {
    enum { CHAINS = MAX(ERROR_GROUP / 2, 1) };
    const planar influence = planes((real *)b->influence, PRODUCT_PLANE);
    cvec sum[CHAINS];
    UNROLLED (i, ERROR_GROUP)
        if (reaches(first + i, v)) {
            const cvec row = cv_once(cv_load(influence, (first + i) * LAG_PITCH + v * LANES));
            sum[i % CHAINS] =
                i < CHAINS ? cv_mul(errors[i], row) : cv_mul_add(sum[i % CHAINS], errors[i], row);
        }
    UNROLLED (i, CHAINS - 1) {
        const int chain = CHAINS - 1 - i;
        if (reaches(first + chain, v))
            sum[chain & (chain - 1)] = cv_add(sum[chain & (chain - 1)], cv_once(sum[chain]));
    }
    return cv_once(sum[0]);
}

/* From the outputs under the block's first weights, finds the true ones and the gains. */
INLINE void resolve_linear(const linear_block *b, block_lanes y, planar d, planar outputs,
                           planar gains) {
    block_lanes e;
    UNROLLED (v, LAG_VECTORS)
        e.vector[v] = cv_sub(cv_load(d, v * LANES), y.vector[v]);
    UNROLLED (group, BLOCK / ERROR_GROUP) {
        const int first = group * ERROR_GROUP;
        cvec errors[ERROR_GROUP];
        UNROLLED (i, ERROR_GROUP)
            errors[i] = cv_splat(cv_lane(e.vector[(first + i) / LANES], (first + i) % LANES));
        UNROLLED (v, LAG_VECTORS)
            if (reaches(first, v)) {
                const cvec correction = group_correction(b, errors, first, v);
                y.vector[v] = cv_add(y.vector[v], correction);
                e.vector[v] = cv_sub(e.vector[v], correction);
            }
    }
    UNROLLED (v, LAG_VECTORS) {
        cv_store(gains, v * LANES, cv_scaled(e.vector[v], load(b->shares + v * LANES)));
        cv_store(outputs, v * LANES, y.vector[v]);
    }
}

#endif
