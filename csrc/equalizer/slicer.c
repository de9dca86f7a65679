/* Decisions alone: the output is the number of the constellation's point nearest to the input. */
#include "../core/algorithm.h"
#include "constellation.h"

static tw_needs needs(const tw_config *config) {
    return (tw_needs){.work = 4 * ((const constellation *)config->table)->count};
}

static void apply(const tw_config *config, void *state, const stretch *s) {
    for (ptrdiff_t t = 0; t < s->count; t += LANES) {
        const cvec y = cv_load_first(s->x, t, MIN(s->count - t, LANES));
        cv_store(s->y, t, (cvec){nearest_of_each(config->table, y).number});
    }
}

/* It has nothing to learn or to save. */
static const algorithm table = {.parameters = "", .needs = needs, .apply = apply};
TW_EXPORT(slicer, table);
