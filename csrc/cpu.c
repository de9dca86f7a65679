/* Which instruction sets this CPU and operating system run. */
#include "api.h"
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(unsigned value, unsigned bits) { return (value & bits) == bits; }

/* The register files that the operating system saves across a context switch. */
static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static bool x86_runs(const char *isa) {
    enum { YMM = 0x06, ZMM = 0xe6 };
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA))
        return false;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2))
        return false;
    if (!strcmp(isa, "avx2"))
        return has_all(saved_registers(), YMM);
    return !strcmp(isa, "avx512") && has_all(saved_registers(), ZMM) &&
           has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW);
}
#else
static bool x86_runs(const char *isa) { return false; }
#endif

bool tw_cpu_runs(const char *isa) {
    return !strcmp(isa, "baseline") || !strcmp(isa, "wide") || x86_runs(isa);
}
