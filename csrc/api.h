/* What the bindings see of the kernels. Nothing in csrc includes Python.h. */
#ifndef TW_API_H
#define TW_API_H

#include <stdbool.h>
#include <stddef.h>

/* Whether this CPU and operating system run the instruction set of that name. */
bool tw_cpu_runs(const char *isa);

/* One compiled variant of one file in the registry (csrc/meson.build). */
typedef struct {
    const char *name, *dtype, *isa;
    const void *const *table;
} tw_entry;

/* Every variant; the last entry has no name. */
const tw_entry *tw_entries(void);

enum { TW_ALIGNMENT = 64, TW_MAX_PARAMETERS = 16 };

/* One channel of a filter. An axis that the user left out has size 1. */
typedef struct {
    ptrdiff_t taps, inputs;
    double parameter[TW_MAX_PARAMETERS]; /* in the order of the algorithm's names; None is NaN */
} tw_config;

/* What one channel of an algorithm needs. */
typedef struct {
    size_t state, scratch; /* bytes */
    ptrdiff_t history;     /* past samples of each input that it reads */
    ptrdiff_t weights;     /* values that read_weights gives */
    double work;           /* rough multiply-adds per sample: paces the checks for Ctrl-C */
} tw_needs;

/* Carries state out of or into a kernel as named arrays of doubles. */
typedef struct tw_archive {
    bool loading;
    /* The buffer to fill or to read; NULL if a loaded field is absent or has another length. */
    double *(*field)(struct tw_archive *, const char *name, ptrdiff_t count);
    const char *rejected; /* a field whose loaded value cannot be right */
    void *owner;
} tw_archive;

#endif
