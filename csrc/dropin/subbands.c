/* LMS or NLMS with a band in each lane, in place on the caller's arrays. A bank of the native
 * filters gives the same numbers, but moving its state in and out costs ten times the arithmetic.
 */
#include "../core/lanes.h"
#include "../core/level.h"
#include "api.h"

INLINE bool learn_bands(const tw_frame *f, ptrdiff_t first, ptrdiff_t count) {
    const ptrdiff_t offset = first * ITEM_BYTES, pitch = f->bands * ITEM_BYTES;
    char *weights = (char *)f->weights + offset, *inputs = (char *)f->inputs + offset;
    const cvec target = load_items((const char *)f->targets + offset, count);
    cvec entering = load_items((const char *)f->frame + offset, count), output = CV_ZERO;
    vec energy = splat(0);
    for (ptrdiff_t i = 0; i < f->taps; i++) {
        const cvec leaving = load_items(inputs + i * pitch, count);
        store_items(inputs + i * pitch, entering, count);
        output = cv_mul_add(output, cv_conjugate(load_items(weights + i * pitch, count)), entering);
        energy += cv_abs2(entering);
        entering = leaving;
    }
    const cvec error = cv_sub(target, output);
    store_items((char *)f->errors + offset, error, count);

    vec step = splat((real)*f->steps);
    for (int l = 0; !f->shared_step && l < count; l++)
        step[l] = (real)f->steps[first + l];
    if (!isnan(f->eps))
        step /= (real)f->eps + energy;
    const mask present = (mask)(poison_of(target) + 0 * energy == 0);
    const cvec gain = cv_keep(present, cv_scaled(cv_conjugate(error), step));
    for (ptrdiff_t i = 0; i < f->taps; i++) {
        const cvec u = cv_keep(present, load_items(inputs + i * pitch, count));
        char *w = weights + i * pitch;
        store_items(w, cv_mul_add(load_items(w, count), gain, u), count);
    }
    return any_lane((mask)(poison_of(gain) != 0));
}

static bool learn(const tw_frame *shared) {
    const tw_frame f = *shared; /* a copy that the stores cannot alias */
    const uint64_t mode = flush_denormals();
    bool diverged = false;
    ptrdiff_t first = 0;
    for (; first + LANES <= f.bands; first += LANES)
        diverged |= learn_bands(&f, first, LANES);
    if (first < f.bands)
        diverged |= learn_bands(&f, first, f.bands - first);
    restore_float_mode(mode);
    return diverged;
}

static const tw_subbands table = {learn};
TW_EXPORT(subbands, table);
