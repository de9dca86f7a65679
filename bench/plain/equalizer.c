#include "types.h"

/* 16-QAM of unit power. */
static inline R nearest_level(R y) {
    const R spacing = 0.6324555320336759, level = y / spacing + (R)1.5;
    const R inside = level < 0 ? 0 : level > 3 ? 3 : level;
    return (_Generic(y, float: rintf, default: rint)(inside) - (R)1.5) * spacing;
}

/* NLMS, on `d` for the first symbols and then on its decisions. */
PLAIN_LOOP(equalize) {
    const R step = parameter[0], eps = 1e-3;
    const ptrdiff_t training = parameter[1];
    R energy = 0;
    for (ptrdiff_t k = 0; k < count; k++, x++) {
        T sum = 0;
        energy += ABS2(x[n - 1]) - (k ? ABS2(x[-1]) : 0);
        for (ptrdiff_t i = 0; i < n; i++)
            sum += w[i] * x[i];
        const T decision = nearest_level(__real__ sum) + I * nearest_level(__imag__ sum);
        y[k] = sum;
        const T gain = step / (eps + energy) * (e[k] = (k < training ? d[k] : decision) - sum);
        for (ptrdiff_t i = 0; i < n; i++)
            w[i] += gain * CONJ(x[i]);
    }
}
