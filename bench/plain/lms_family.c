/* Real dtypes only. Energies and overlaps slide along the delay line, which is the quickest way. */
#include "types.h"

#include <string.h>
#include <tgmath.h>

#define EACH(i, count) for (ptrdiff_t i = 0; i < (count); i++)

static inline R dot(const R *a, const R *b, ptrdiff_t n) {
    R sum = 0;
    EACH(i, n) sum += a[i] * b[i];
    return sum;
}

static inline R sign(R a) { return a != 0 ? copysign((R)1, a) : 0; }

/* How the product of sample k's regressor with the one `lag` before differs from the last. */
static inline R slide(const R *x, ptrdiff_t k, ptrdiff_t n, ptrdiff_t lag) {
    return (k + n > lag ? x[n - 1] * x[n - 1 - lag] : 0) - (k > lag ? x[-1] * x[-1 - lag] : 0);
}

/* w += gain * direction, where the rule's statements set `gain` from `error`. */
#define RULE(name, direction, ...)                                                                 \
    PLAIN_LOOP(name) {                                                                             \
        R step = parameter[0], own = parameter[1], gain, last_error = 0;                           \
        R energy = 0, overlap = 0, divisor = 1;                                                    \
        const R rate = parameter[2];                                                               \
        for (ptrdiff_t k = 0; k < count; k++, x++) {                                               \
            const R error = e[k] = d[k] - (y[k] = dot(w, x, n));                                   \
            energy += slide(x, k, n, 0);                                                           \
            overlap += slide(x, k, n, 1);                                                          \
            __VA_ARGS__;                                                                           \
            EACH(i, n) w[i] += gain * (direction);                                                 \
            last_error = error;                                                                    \
        }                                                                                          \
    }

// clang-format off
RULE(sign_error, x[i], gain = step * sign(error))
RULE(sign_data, sign(x[i]), gain = step * error)
RULE(sign_sign, sign(x[i]), gain = step * sign(error))
RULE(lmf, x[i], gain = step * error * error * error)
RULE(nlmf, x[i], gain = step / (own + energy) * error * error * error)
RULE(gmcc, x[i], gain = step * error * exp(-own * error * error))
RULE(llncosh, x[i], gain = step * tanh(own * error))
RULE(gngd, x[i], own -= rate * step * error * last_error * overlap / (divisor * divisor);
                 divisor = own + energy;
                 gain = step * error / divisor)
RULE(mathews, x[i], step += rate * error * last_error * overlap; gain = step * error)
// clang-format on

static inline void variable_step(const R *restrict x, const R *d, R *restrict w, R *y, R *e,
                                 ptrdiff_t count, ptrdiff_t n, const double *parameter, int exact) {
    R step = parameter[0], *restrict phi = calloc(n, sizeof(R));
    const R smoothing = exact ? 1 : parameter[1], rate = parameter[2];
    for (ptrdiff_t k = 0; k < count; k++, x++) {
        R sum = 0, along = 0;
        EACH(i, n) sum += w[i] * x[i], along += phi[i] * x[i];
        const R error = e[k] = d[k] - (y[k] = sum);
        step += rate * error * along;
        const R gain = step * error, push = exact ? error - step * along : error;
        EACH(i, n) w[i] += gain * x[i], phi[i] = smoothing * phi[i] + push * x[i];
    }
    free(phi);
}

PLAIN_LOOP(ang) { variable_step(x, d, w, y, e, count, n, parameter, 0); }
PLAIN_LOOP(benveniste) { variable_step(x, d, w, y, e, count, n, parameter, 1); }

PLAIN_LOOP(ipnlms) {
    const R step = parameter[0], eps = parameter[1], alpha = parameter[2], even = (1 - alpha) / 2;
    R energy = 0;
    for (ptrdiff_t k = 0; k < count; k++, x++) {
        R sum = 0, norm = 1e-20, weighted = 0;
        EACH(i, n) sum += w[i] * x[i], norm += fabs(w[i]), weighted += fabs(w[i]) * x[i] * x[i];
        energy += slide(x, k, n, 0);
        const R error = e[k] = d[k] - (y[k] = sum), sized = (1 + alpha) / 2 * n / norm;
        const R gain = step * error / (eps + even * energy + sized * weighted);
        EACH(i, n) w[i] += gain * (even + sized * fabs(w[i])) * x[i];
    }
}

/* The rows' products shift down their diagonal, and the system is solved by elimination. */
PLAIN_LOOP(affine_projection) {
    const R step = parameter[0], eps = parameter[1];
    const ptrdiff_t order = parameter[2];
    R products[order][order], a[order][order], gains[order];
    memset(products, 0, sizeof products);
    for (ptrdiff_t k = 0; k < count; k++, x++) {
        const ptrdiff_t rows = k < order ? k + 1 : order;
        for (ptrdiff_t i = order - 1; i > 0; i--)
            for (ptrdiff_t j = i; j < order; j++)
                products[i][j] = products[i - 1][j - 1];
        EACH(j, rows) {
            products[0][j] += slide(x, k, n, j);
            gains[j] = d[k - j] - dot(w, x - j, n);
        }
        y[k] = d[k] - (e[k] = gains[0]);
        memcpy(a, products, sizeof a);
        EACH(p, rows) {
            const R inverse = a[p][p] = 1 / (a[p][p] + eps);
            for (ptrdiff_t i = p + 1; i < rows; i++) {
                const R ratio = a[p][i] * inverse;
                for (ptrdiff_t j = i; j < rows; j++)
                    a[i][j] -= ratio * a[p][j];
                gains[i] -= ratio * gains[p];
            }
        }
        for (ptrdiff_t p = rows - 1; p >= 0; p--) {
            for (ptrdiff_t j = p + 1; j < rows; j++)
                gains[p] -= a[p][j] * gains[j];
            const R gain = step * (gains[p] *= a[p][p]);
            EACH(i, n) w[i] += gain * x[i - p];
        }
    }
}

PLAIN_LOOP(block_lms) {
    const R step = parameter[0];
    const ptrdiff_t block = parameter[1];
    for (ptrdiff_t first = 0; first < count; first += block) {
        const ptrdiff_t end = first + block < count ? first + block : count;
        for (ptrdiff_t k = first; k < end; k++)
            e[k] = d[k] - (y[k] = dot(w, x + k, n));
        for (ptrdiff_t k = first; k < end; k++)
            EACH(i, n) w[i] += step * e[k] * x[k + i];
    }
}
