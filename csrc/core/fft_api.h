/* The FFT on its own, so that tests can reach it. Sizes count reals; see fft.h. */
#ifndef TW_FFT_API_H
#define TW_FFT_API_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    ptrdiff_t (*bins)(ptrdiff_t least);
    ptrdiff_t (*memory)(ptrdiff_t bins);
    void (*transform)(ptrdiff_t bins, void *memory, void *data, bool inverse);
} tw_fft;

#endif
