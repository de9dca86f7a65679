/* Cuts one aligned buffer into arrays. State holds no pointers, so that memcpy copies it; a
 * kernel's `lay_out` function finds its arrays again, and measures them when `base` is NULL. */
#ifndef TW_ARENA_H
#define TW_ARENA_H

#include "../api.h"
#include "gaps.h"
#include "scalar.h"

typedef struct {
    char *base;
    size_t used;
} arena;

INLINE void *take(arena *from, size_t bytes) {
    /* Integer arithmetic, since an offset from NULL is undefined. */
    void *start = (void *)((uintptr_t)from->base + from->used);
    const size_t rounded = (bytes + TW_ALIGNMENT - 1) & -(size_t)TW_ALIGNMENT;
    if (from->base)
        fence_array(start, rounded);
    from->used += rounded + TW_ARENA_GAP;
    return start;
}

INLINE real *take_reals(arena *from, ptrdiff_t count) { return take(from, count * sizeof(real)); }

INLINE planar take_planar(arena *from, ptrdiff_t count) {
    real *re = take_reals(from, count);
    return (planar){re, IS_COMPLEX ? take_reals(from, count) : re};
}

#endif
