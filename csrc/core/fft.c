#include "fft.h"
#include "fft_api.h"

static ptrdiff_t memory_needed(ptrdiff_t bins) {
    return fft_plan_reals(bins) + fft_work_reals(bins);
}

static void transform(ptrdiff_t bins, void *memory, void *data, bool inverse) {
    real *plan = memory;
    fft_plan(plan, bins);
    (inverse ? fft_inverse : fft_forward)(plan, bins, plan + fft_plan_reals(bins), data, data);
}

static const tw_fft table = {fft_bins, memory_needed, transform};
TW_EXPORT(fft, table);
