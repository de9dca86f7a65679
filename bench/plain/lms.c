#include "types.h"

PLAIN_LOOP(lms) {
    const R step = parameter[0];
    for (ptrdiff_t k = 0; k < count; k++, x += hop) {
        T sum = 0;
        for (ptrdiff_t i = 0; i < n; i++)
            sum += w[i] * x[i];
        y[k] = sum;
        const T gain = step * (e[k] = d[k] - sum);
        for (ptrdiff_t i = 0; i < n; i++)
            w[i] += gain * CONJ(x[i]);
    }
}

/* On a delay line the energy slides, which is the quickest way though not the safest. */
PLAIN_LOOP(nlms) {
    const R step = parameter[0], eps = parameter[1];
    R energy = 0;
    for (ptrdiff_t k = 0; k < count; k++, x += hop) {
        T sum = 0;
        if (hop == 1) {
            energy += ABS2(x[n - 1]) - (k ? ABS2(x[-1]) : 0);
            for (ptrdiff_t i = 0; i < n; i++)
                sum += w[i] * x[i];
        } else {
            energy = 0;
            for (ptrdiff_t i = 0; i < n; i++) {
                sum += w[i] * x[i];
                energy += ABS2(x[i]);
            }
        }
        y[k] = sum;
        const T gain = step / (eps + energy) * (e[k] = d[k] - sum);
        for (ptrdiff_t i = 0; i < n; i++)
            w[i] += gain * CONJ(x[i]);
    }
}
