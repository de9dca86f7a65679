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
    const void *table; /* constant reals of the dtype, for keywords that are arrays */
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

/* A filter: an algorithm and its channels. */
typedef struct {
    const void *algorithm;
    const tw_config *configs; /* one per channel; parameters that set sizes are equal in all */
    ptrdiff_t channels;
    char *states;
    /* Filled by `plan`: */
    tw_needs needs;
    size_t channel_bytes, scratch_bytes;
    ptrdiff_t stretch; /* samples that the scratch holds */
    ptrdiff_t group;   /* threads must part the channels at multiples of this */
    bool has_banks;    /* the algorithm can run several channels at once */
    bool never_diverges, apply_moves_state;
} tw_filter;

/* An array of the filter's dtype, with strides in bytes; 0 shares it between channels. */
typedef struct {
    char *data;
    ptrdiff_t time, channel, input;
} tw_array;

/* The samples of one call, or a slice of them. */
typedef struct {
    ptrdiff_t first, count; /* `first` numbers the slice's first sample within its call */
    tw_array x, d, y, e;    /* d and e are absent when predicting */
    bool keep_line;         /* leave the delay line as it was; for at most a stretch */
    bool adapt;
    const bool *adapt_mask; /* optional, one per sample */
    tw_array trace;         /* optional: the whole call's rows, one per `every` samples */
    ptrdiff_t every;
    bool past_divergence;   /* go on with whatever numbers come */
    ptrdiff_t *diverged_at; /* per channel: a sample, or -1 */
} tw_call;

/* The driver, exported by core/stream.c. Scratch is aligned, and zeroed before its first use. */
typedef struct {
    const char *(*parameters)(const void *algorithm);
    void (*plan)(tw_filter *);
    void (*start)(const tw_filter *, ptrdiff_t channel);
    /* Returns whether any of these channels diverged. */
    bool (*run)(const tw_filter *, const tw_call *, ptrdiff_t from, ptrdiff_t to, void *scratch);
    /* A shortcut for one sample of the first channel; the inputs of x lie `stride` bytes apart.
     * Returns false, with nothing changed, if the sample needs `run`. */
    bool (*try_sample)(const tw_filter *, const char *x, ptrdiff_t stride, const void *d, void *y,
                       void *e, void *scratch);
    void (*read_weights)(const tw_filter *, ptrdiff_t channel, void *scratch, void *weights);
    void (*write_weights)(const tw_filter *, ptrdiff_t channel, void *scratch, const void *weights);
    void (*exchange)(const tw_filter *, ptrdiff_t channel, void *scratch, tw_archive *);
} tw_stream;

#endif
