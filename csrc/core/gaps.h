/* AddressSanitizer sees an arena as one block, so in its builds a poisoned gap follows each array.
 * Whatever copies or clears several arrays at once must pass over the gaps, with these. */
#ifndef TW_GAPS_H
#define TW_GAPS_H

#include <stdint.h>
#include <string.h>

#ifdef TW_SANITIZED
#include <sanitizer/asan_interface.h>

/* So wide that no state fits the cache of small blocks in NumPy, where it would stay poisoned. */
#define TW_ARENA_GAP 384

/* Volatile, or the loop would become a call of memcpy, which is checked. */
__attribute__((no_sanitize("address"), noinline, unused)) static void
copy_arena(void *to, const void *from, size_t bytes) {
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        ((volatile uint64_t *)to)[i] = from ? ((const uint64_t *)from)[i] : 0;
}

static inline void clear_arena(void *start, size_t bytes) { copy_arena(start, NULL, bytes); }

static inline void fence_array(void *start, size_t bytes) {
    __asan_unpoison_memory_region(start, bytes); /* scratch is laid out in more than one way */
    __asan_poison_memory_region((char *)start + bytes, TW_ARENA_GAP);
}
#else
#define TW_ARENA_GAP 0
#define copy_arena memcpy
#define clear_arena(start, bytes) memset(start, 0, bytes)
#define fence_array(start, bytes) ((void)0)
#endif

#endif
