/* What a streaming filter implements. The driver (stream.c) does the rest for all of them: strides,
 * the delay line, missing samples, `adapt` masks, traces, channels and denormals. */
#ifndef TW_ALGORITHM_H
#define TW_ALGORITHM_H

#include "archive.h"
#include "arena.h"
#include "lanes.h"

enum {
    STRETCH = 4096, /* the most samples that one call of `learn` or `apply` gets */
    SLACK = 256,    /* finite reals that may be read around a delay line and after `d`, and written
                       after `y` */
};

/* Consecutive samples, all finite: the driver has put zeros for missing ones.
 *
 * Input k of sample t is x[t * pitch + k], from t = -history on. With a history, pitch is `inputs`.
 * Without, the rows may be the user's own memory: read nothing past a row's end. */
typedef struct {
    ptrdiff_t count, pitch;
    planar x, d;
    planar y;      /* to fill, in order, with the a-priori outputs; the driver forms d - y */
    void *scratch; /* aligned and at first zero; one per thread, so it may cache but not remember */
    /* Set only for an algorithm that `screens_rows`, when x is unchecked: it must stop by the
     * first sample whose output is not finite, and leave here how many it has done.
     * Rows are then as NumPy holds them: an input's parts lie side by side, and inputs `spacing`
     * reals apart. That is PLANES, or in `apply` anything if `pitch` is PLANES. */
    ptrdiff_t *screened, spacing;
    /* Set only for an algorithm that `traces`: the weights that sample t finds go to
     * trace + t * trace_pitch, as read_weights would give them. */
    real *trace;
    ptrdiff_t trace_pitch;
    bool predicting; /* whatever `apply` does to the state will be undone */
} stretch;

INLINE ptrdiff_t row_spacing(const stretch *s) { return s->screened ? PLANES : 1; }

INLINE stretch part_of(const stretch *s, ptrdiff_t from, ptrdiff_t count) {
    stretch part = *s;
    part.count = count;
    part.x = advanced(s->x, from * s->pitch);
    part.d = advanced(s->d, from);
    part.y = advanced(s->y, from);
    part.trace = s->trace ? s->trace + from * s->trace_pitch : NULL;
    return part;
}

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
    /* `learn` and `apply` both get `d` as it is, not finite where there is none, and must leave
     * there the finite targets that they went by. */
    bool makes_targets;
    /* Shortcuts that `learn` may offer; see `stretch`. */
    bool screens_rows, traces;
    /* `apply` screens rows too, as apply_weights does. */
    bool screens_applied_rows;
    /* Optional: `learn` for one sample, whose x and d are unchecked. Returns false, with nothing
     * changed, unless all is finite and stays so. Nothing around x, d and y may be touched. */
    bool (*try_sample)(const tw_config *, void *state, const stretch *);
    /* Optional: `learn` for several channels at once, errors included. Returns the set of those
     * that it has done. It leaves out any whose input, target or state was not finite, in whatever
     * state: the driver restores these and runs them one by one. */
    uint64_t (*learn_bank)(const bank *);
    /* With it: the scratch that it needs, or 0 if this many channels are quicker one by one. If it
     * takes only a shared input, threads may part the channels anywhere. */
    size_t (*bank_scratch)(const tw_config *, ptrdiff_t channels, bool shared_input);
} algorithm;

#endif
