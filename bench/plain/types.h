/* T is the dtype and R its real type; plain/__init__.py defines both. */
#include <complex.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>

#if IS_COMPLEX
#define CONJ(z) (~(z))
#define ABS2(z) (__real__(z) * __real__(z) + __imag__(z) * __imag__(z))
#else
#define CONJ(z) (z)
#define ABS2(z) ((z) * (z))
#endif

/* Sample k's regressor is the n values at x + k * hop: hop is 1 on a padded line, n on rows. */
#define PLAIN_LOOP(name)                                                                           \
    void name(const T *restrict x, const T *restrict d, T *restrict w, T *restrict y,              \
              T *restrict e, ptrdiff_t count, ptrdiff_t n, ptrdiff_t hop, const double *parameter)
