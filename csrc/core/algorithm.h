/* What a streaming filter implements. The driver (stream.c) does the rest for all of them: strides,
 * the delay line, missing samples, `adapt` masks, traces, channels and denormals. */
#ifndef TW_ALGORITHM_H
#define TW_ALGORITHM_H

#include "archive.h"
#include "arena.h"
#include "vector.h"

enum {
    STRETCH = 4096, /* the most samples that one call of `learn` or `apply` gets */
    SLACK = 256,    /* finite, readable reals on both sides of each line and after `d`; writable
                       after `y`, which is filled in order */
};

/* Consecutive samples, all finite: the driver has put zeros for missing ones.
 *
 * With no history (`inputs` alone), sample t is the row x[t * pitch + k], k < inputs. Rows may be
 * the user's own memory: read nothing past a row's end.
 * Otherwise input k is the line x[k * pitch + t], from t = -history on. */
typedef struct {
    ptrdiff_t count, pitch;
    planar x, d;
    planar y;      /* to fill with the a-priori outputs; the driver forms d - y */
    void *scratch; /* aligned; its contents do not last between calls */
} stretch;

typedef struct tw_algorithm {
    /* The Python keywords that fill tw_config.parameter, in order, separated by spaces. */
    const char *parameters;
    tw_needs (*needs)(const tw_config *);
    /* Optional. The state is aligned and zeroed before. */
    void (*start)(const tw_config *, void *state);
    /* Filters and adapts. Returns false if the state overflowed; an output that is not finite
     * counts as divergence too. */
    bool (*learn)(const tw_config *, void *state, const stretch *);
    /* Filters without adapting; `d` means nothing. */
    void (*apply)(const tw_config *, void *state, const stretch *);
    /* Weights as users see them: packed, input by input, the newest sample's tap first. */
    void (*read_weights)(const tw_config *, void *state, void *scratch, real *weights);
    void (*write_weights)(const tw_config *, void *state, void *scratch, const real *weights);
    /* Saves or loads. Loading is into a started state. */
    void (*exchange)(const tw_config *, void *state, void *scratch, tw_archive *);
    /* `apply` moves state of its own along (past spectra, say), so `predict` needs a copy. */
    bool apply_moves_state;
    /* It keeps its state finite whatever comes, so short calls need no copy to go back to. */
    bool never_diverges;
} algorithm;

#endif
