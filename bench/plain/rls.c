#include "types.h"

/* The P recursion. */
PLAIN_LOOP(rls) {
    const R forgetting = parameter[0], growth = 1 / forgetting;
    T *restrict P = calloc(n * n, sizeof(T)), *restrict gain = malloc(n * sizeof(T));
    for (ptrdiff_t i = 0; i < n; i++)
        P[i * n + i] = 1 / parameter[1];
    for (ptrdiff_t k = 0; k < count; k++, x += hop) {
        T sum = 0, spread = 0;
        for (ptrdiff_t i = 0; i < n; i++) {
            T row = 0;
            for (ptrdiff_t j = 0; j < n; j++)
                row += P[i * n + j] * CONJ(x[j]);
            gain[i] = row;
            spread += x[i] * row;
            sum += w[i] * x[i];
        }
        y[k] = sum;
        const R share = 1 / (forgetting + (R)spread);
        const T error = share * (e[k] = d[k] - sum);
        for (ptrdiff_t i = 0; i < n; i++) {
            w[i] += gain[i] * error;
            const T scaled = gain[i] * share;
            for (ptrdiff_t j = 0; j < n; j++)
                P[i * n + j] = (P[i * n + j] - scaled * CONJ(gain[j])) * growth;
        }
    }
    free(P);
    free(gain);
}
