/* A running sum over the lanes, for where all else waits for it. */
#ifndef TW_SCAN_H
#define TW_SCAN_H

#include "simd.h"

/* sum_before in two rounds of four terms: more shuffles, but half the latency. */
INLINE vec quick_sum_before(vec a) {
#define UP(v, k) ((k) < LANES ? SHUFFLE(splat(0), v, EARLIER_LANE, (k) % LANES) : splat(-0.0))
    const vec near = (UP(a, 1) + UP(a, 2)) + (UP(a, 3) + UP(a, 4));
    return (near + UP(near, 4)) + (UP(near, 8) + UP(near, 12));
#undef UP
}

#endif
