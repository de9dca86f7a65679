/* The same job through liquid-dsp's eqlms_cccf, driven from C. */
#include "equalizer.c"

#include <liquid/liquid.h>

PLAIN_LOOP(liquid) {
    eqlms_cccf equalizer = eqlms_cccf_create(w, n);
    eqlms_cccf_set_bw(equalizer, parameter[0]);
    for (ptrdiff_t k = 0; k < count; k++) {
        eqlms_cccf_push(equalizer, x[k + n - 1]);
        eqlms_cccf_execute(equalizer, &y[k]);
        const T decision = nearest_level(__real__ y[k]) + I * nearest_level(__imag__ y[k]);
        const T reference = k < parameter[1] ? d[k] : decision;
        eqlms_cccf_step(equalizer, reference, y[k]);
        e[k] = reference - y[k];
    }
    eqlms_cccf_destroy(equalizer);
}
