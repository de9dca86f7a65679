#include "types.h"

static inline T dot(const T *restrict a, const T *restrict b, ptrdiff_t n) {
    T sum = 0;
    for (ptrdiff_t i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

/* The parameters are the step and the length m of the path, then the path, oldest tap first. It is
 * its own estimate, and no longer than the filter. */
PLAIN_LOOP(filtered_x) {
    const R step = parameter[0], eps = 1e-3;
    const ptrdiff_t m = parameter[1];
    T *path = malloc(m * sizeof(T));
    T *v = calloc(count + n, sizeof(T)), *spoken = calloc(count + m, sizeof(T));
    for (ptrdiff_t i = 0; i < m; i++)
        path[i] = parameter[2 + i];
    for (ptrdiff_t k = 0; k < count; k++)
        v[k + n] = dot(path, x + k + n - m, m);
    R energy = 0;
    for (ptrdiff_t k = 0; k < count; k++) {
        spoken[k + m - 1] = dot(w, x + k, n);
        y[k] = dot(path, spoken + k, m);
        energy += ABS2(v[k + n]) - ABS2(v[k]);
        const T gain = step / (eps + energy) * (e[k] = d[k] - y[k]);
        for (ptrdiff_t i = 0; i < n; i++)
            w[i] += gain * CONJ(v[k + 1 + i]);
    }
    free(path), free(v), free(spoken);
}
