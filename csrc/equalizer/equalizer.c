/* The equaliser. It opens by measuring the input's level, with a spike of the right gain for its
 * weights. It then learns from every symbol that is neither a gap nor a click, and once a period
 * reviews whether the eye is open. */
#include "gradient.h"
#include "least_squares.h"

/* Takes symbol t as part of the opening; false if the opening has ended instead. */
NOINLINE bool open_with(const equalizer *e, const stretch *s, ptrdiff_t t) {
    progress *p = e->progress;
    const real energy = energy_of(window(e, s, t), e->n);
    const ptrdiff_t rows = e->config->taps;
    if (energy > LEVEL_JUMP * p->level || (p->age >= rows && LEVEL_JUMP * energy < p->level))
        p->age = 0;
    if (energy > SILENT_ENERGY) {
        const ptrdiff_t filled = MIN(p->age * s->pitch + e->antennas, e->n);
        if (p->age < rows)
            p->level = energy * ((real)e->n / (real)filled);
        else
            p->level += (energy - p->level) / (real)(p->age - rows + 2);
        const bool training = is_finite(at(s->d, t));
        if (p->stage == SPIKE)
            set_spike(e, training ? 0 : MATH(sqrt)(e->symbols->power * (real)e->n / p->level));
        if (training || ++p->age == rows + MEASURED_SYMBOLS) {
            *p = (progress){p->level, .stage = LEARNING, .trained = p->stage == GIVEN_WEIGHTS};
            if (e->config->parameter[RULE] == RLS)
                begin_least_squares(e, s->scratch);
            return false;
        }
    }
    pass_symbol(e, s, t);
    return true;
}

INLINE ptrdiff_t head_start_length(const equalizer *e) {
    return has_head_start(e) ? 12 * (e->n + e->lags) : 0;
}

/* LMS needs thousands of symbols where the channel has a deep null; least squares does not care. It
 * goes on by decisions only if the training was long enough to fix every weight. */
static ptrdiff_t learn_head_start(const equalizer *e, const stretch *s, ptrdiff_t t,
                                  ptrdiff_t end) {
    progress *p = e->progress;
    const ptrdiff_t age = p->age;
    const ptrdiff_t needed = 2 * (e->n + e->lags) - (head_start_length(e) - p->head_start);
    end = MIN(end, t + (needed > 0 ? needed : p->head_start));
    for (ptrdiff_t m = t; needed > 0 && m < end; m++)
        if (!is_finite(at(s->d, m)))
            end = m;
    const ptrdiff_t reached = learn_by_least_squares(e, s, t, end);
    p->head_start = reached == t || !p->trained ? 0 : p->head_start - (p->age - age);
    return reached;
}

static ptrdiff_t learn_symbols(const equalizer *e, const stretch *s, ptrdiff_t t, ptrdiff_t end) {
    progress *p = e->progress;
    if (e->config->parameter[RULE] == RLS)
        return learn_by_least_squares(e, s, t, end);
    if (!p->head_start && !p->trained && is_finite(at(s->d, t)) && yields_to_least_squares(e)) {
        p->head_start = head_start_length(e);
        begin_least_squares(e, s->scratch);
    }
    return (p->head_start ? learn_head_start : learn_by_gradient)(e, s, t, end);
}

static void review(const equalizer *e) {
    progress *p = e->progress;
    const bool was_locked = p->locked;
    const bool blind = e->config->parameter[RULE] == CMA && e->config->parameter[RECOVER_PHASE];
    if (was_locked)
        p->locked = p->misfit < REVIEW_PERIOD * e->symbols->closed_eye;
    else
        p->locked = blind ? recover_phase(e) : p->misfit < REVIEW_PERIOD * e->symbols->open_eye;
    if (was_locked && !p->locked) {
        p->trained = p->head_start = p->searched = 0;
        if (blind) /* wrong decisions have been feeding back */
            clear(e->feedback, e->lags);
    }
    p->searched = MIN(p->searched + 1, MOST_COUNTED);
    p->trained = MIN(p->trained, MOST_COUNTED);
    p->level = p->energy / REVIEW_PERIOD;
    p->energy = p->misfit = 0, p->age = 0;
}

static bool learn(const tw_config *config, void *state, const stretch *s) {
    const equalizer e = take_equalizer(config, &(arena){state});
    progress *p = e.progress;
    for (ptrdiff_t t = 0; t < s->count;) {
        if (p->stage != LEARNING && open_with(&e, s, t)) {
            t++;
            continue;
        }
        t = learn_symbols(&e, s, t, MIN(s->count, t + REVIEW_PERIOD - p->age));
        if (p->age == REVIEW_PERIOD)
            review(&e);
    }
    return all_finite(e.w, e.n) && all_finite(e.feedback, e.lags) &&
           isfinite(p->level + p->energy + p->misfit);
}

static void apply(const tw_config *config, void *state, const stretch *s) {
    const equalizer e = take_equalizer(config, &(arena){state});
    if (e.lags || !e.symbols->is_grid) {
        for (ptrdiff_t t = 0; t < s->count; t++)
            pass_symbol(&e, s, t);
        return;
    }
    stretch rows = *s;
    rows.x = window(&e, s, 0);
    apply_weights(&(tw_config){1, e.n}, e.w, &rows);
    for (ptrdiff_t t = 0; t < s->count; t++)
        put(s->d, t, reference_for(&e, at(s->d, t), at(s->y, t)));
}

static void start(const tw_config *config, void *state) {
    const equalizer e = take_equalizer(config, &(arena){state});
    restart(&e);
    if (has_solver(&e)) {
        const solver r = take_solver(&e, &(arena){e.solver});
        start_solver(&r, 1);
    }
}

static void read_weights(const tw_config *config, void *state, void *scratch, real *weights) {
    const equalizer e = take_equalizer(config, &(arena){state});
    export_weights(&(tw_config){e.taps, e.antennas}, e.w, weights);
    export_weights(&(tw_config){1, e.lags}, e.feedback, weights + PLANES * e.n);
}

static void write_weights(const tw_config *config, void *state, void *scratch,
                          const real *weights) {
    const equalizer e = take_equalizer(config, &(arena){state});
    import_weights(&(tw_config){e.taps, e.antennas}, e.w, weights);
    import_weights(&(tw_config){1, e.lags}, e.feedback, weights + PLANES * e.n);
    if (e.progress->stage != LEARNING)
        e.progress->stage = GIVEN_WEIGHTS;
    else if (has_solver(&e))
        adopt_weights(&e, scratch);
}

static void exchange(const tw_config *config, void *state, void *scratch, tw_archive *archive) {
    const equalizer e = take_equalizer(config, &(arena){state});
    progress *p = e.progress;
    exchange_planar(archive, "forward", e.w, e.n);
    exchange_planar(archive, "feedback", e.feedback, e.lags);
    exchange_planar(archive, "past", e.past, e.lags);
    exchange_reals(archive, "level", &p->level, 1);
    exchange_reals(archive, "energy_sum", &p->energy, 1);
    exchange_reals(archive, "misfit", &p->misfit, 1);
    exchange_count(archive, "stage", &p->stage, LEARNING);
    exchange_count(archive, "age", &p->age,
                   (p->stage == LEARNING ? REVIEW_PERIOD : config->taps + MEASURED_SYMBOLS) - 1);
    exchange_count(archive, "trained", &p->trained, MOST_COUNTED + REVIEW_PERIOD);
    exchange_count(archive, "searched", &p->searched, MOST_COUNTED);
    exchange_count(archive, "locked", &p->locked, 1);
    require(archive, "level", p->level >= 0);
    exchange_count(archive, "head_start", &p->head_start, head_start_length(&e));
    if (config->parameter[RULE] == CMA)
        exchange_planar(archive, "recent", e.recent, REVIEW_PERIOD);
    if (has_solver(&e))
        exchange_solver(&e, scratch, archive);
}

static tw_needs needs(const tw_config *config) {
    arena state = {0}, scratch = {0}, products = {0};
    const equalizer e = take_equalizer(config, &state);
    take_products(&products, e.n, config->inputs);
    double work = 4.0 * (e.n + e.lags + e.symbols->count) + 200;
    if (has_solver(&e)) {
        const solver r = take_solver(&e, &state);
        take_workspace(&r, &scratch);
        work += has_head_start(&e) ? 0 : 2 * r.needs.work;
    }
    return (tw_needs){state.used, MAX(scratch.used, products.used), config->taps - 1, e.n + e.lags,
                      work};
}

static const algorithm table = {
    .parameters = "taps feedback samples_per_symbol reference_tap rule "
                  "step blind_step recover_phase forgetting",
    .needs = needs,
    .start = start,
    .learn = learn,
    .apply = apply,
    .read_weights = read_weights,
    .write_weights = write_weights,
    .exchange = exchange,
    .apply_moves_state = true,
    .makes_targets = true,
};
TW_EXPORT(equalizer, table);
