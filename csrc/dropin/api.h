/* Learning on arrays that the caller holds, and may have changed since the last call. */
#ifndef TW_DROPIN_API_H
#define TW_DROPIN_API_H

#include "../api.h"

typedef enum { TW_LEARNED, TW_DIVERGED, TW_MISSING } tw_outcome;

/* Exported by live_row.c: one sample of a filter on rows, without the stream driver's set-up. */
typedef struct {
    size_t (*scratch_bytes)(const tw_filter *);
    /* `known` has the weights as the filter last gave them. A missing sample changes nothing. */
    tw_outcome (*learn)(const tw_filter *, void *scratch, void *weights, void *known, const char *x,
                        ptrdiff_t stride, const void *d);
} tw_live_row;

/* One frame for a filter per band, whose output is conj(weights) . inputs. */
typedef struct {
    ptrdiff_t taps, bands;
    void *weights, *inputs; /* taps x bands, the newest frame first */
    const void *frame, *targets;
    void *errors;
    const double *steps;
    bool shared_step;
    double eps; /* NaN if the steps are not normalised */
} tw_frame;

/* Exported by subbands.c. Returns whether a band diverged. */
typedef struct {
    bool (*learn)(const tw_frame *);
} tw_subbands;

#endif
