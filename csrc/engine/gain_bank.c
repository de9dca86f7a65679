/* Gain filters with one channel per lane.
 *
 * Each sample takes one pass over the weights, which applies the previous sample's update and sums
 * the output. Several vectors of channels take turns, so that none waits for its own gain. */
#include "gain_state.h"

enum {
    CACHED_VECTORS = 24 * 1024 / VECTOR_BYTES, /* what the groups that take turns may fill */
    MOST_GROUPS = BANK / LANES,
    AHEAD = 12, /* samples between a prefetch and its use */
};

/* The regressors of LANES channels. Their energy is a sum over the last `taps` samples, built
 * without subtraction: time is cut into laps of `taps`, and a window is the end of the last lap and
 * the start of this one. */
typedef struct {
    vec this_lap;
    vec *powers; /* before this sample's place, each sample's; from it on, the last lap's rest */
    vec *line;
} window;

/* LANES channels. */
typedef struct {
    vec decay, leak; /* `decay` belongs to the update that waits */
    vec poison;
    vec ceiling, peak, dd, dy, yy; /* level.h's; the sums are since sample `counted` */
    ptrdiff_t counted, review;
    window own, *window;
    vec *w, *previous;
    int first, channels;
    bool leaky;
} group;

typedef struct {
    const gain_rule *rule;
    const bank *bank;
    ptrdiff_t taps, inputs, n, samples; /* `samples` fit in a window's line */
    rule_bank *rules;
    planar spare; /* one channel's weights */
    group *groups;
    int count;
} team;

INLINE ptrdiff_t line_samples(const tw_config *config) {
    return config->taps + MAX(config->taps, 16 / config->inputs + 1);
}

INLINE int team_size(const tw_config *config) {
    const ptrdiff_t vectors =
        PLANES * (weight_count(config) + line_samples(config) * config->inputs) + config->taps + 16;
    const ptrdiff_t fitting = MIN(CACHED_VECTORS / vectors, MOST_GROUPS);
    return fitting >= 8 ? 8 : fitting >= 4 ? 4 : fitting >= 2 ? 2 : 1;
}

INLINE vec *take_lanes(arena *memory, ptrdiff_t count) { return take(memory, count * sizeof(vec)); }

INLINE team take_team(const tw_config *config, arena *memory) {
    team m = {.taps = config->taps, .inputs = config->inputs, .n = weight_count(config)};
    m.samples = line_samples(config);
    m.rules = take(memory, sizeof *m.rules);
    m.spare = take_planar(memory, m.n);
    m.groups = take(memory, MOST_GROUPS * sizeof(group));
    for (int i = 0; i < team_size(config); i++) {
        group sized, *g = memory->base ? &m.groups[i] : &sized;
        g->w = take_lanes(memory, PLANES * m.n);
        g->own.line = take_lanes(memory, PLANES * m.samples * m.inputs);
        g->own.powers = take_lanes(memory, m.taps);
        g->previous = take_lanes(memory, PLANES * m.n);
    }
    return m;
}

size_t gain_bank_scratch(const tw_config *config, ptrdiff_t channels, bool shared_input) {
    /* Alone, a channel fills the lanes with its taps; idle lanes and long lines favour that. */
    const ptrdiff_t n = weight_count(config), busy = 16 * channels / padded(channels);
    if (n > 256 || busy * (n + 128) < 16 * (n + 40))
        return 0;
    arena memory = {0};
    take_team(config, &memory);
    return memory.used;
}

INLINE gain_state channel_state(const team *m, int channel) {
    return take_gain_state(m->rule, m->bank->configs, &(arena){state_of(m->bank, channel)});
}

INLINE cvec rule_lanes(real (*values)[BANK], int at) {
    return (cvec){load(values[0] + at), IS_COMPLEX ? load(values[IS_COMPLEX] + at) : splat(0)};
}

INLINE void set_rule_lanes(real (*values)[BANK], int at, cvec value) {
    store(values[IS_COMPLEX] + at, value.im);
    store(values[0] + at, value.re);
}

INLINE int place_of(const team *m, const group *g) { return (int)(g - m->groups) * LANES; }

INLINE vec power_of(const vec *sample, ptrdiff_t inputs) {
    vec power = cv_abs2(lanes_at(sample, 0)), second = splat(0);
    for (ptrdiff_t i = PLANES; i + 1 < PLANES * inputs; i += 2)
        power += sample[i] * sample[i], second += sample[i + 1] * sample[i + 1];
    if (!IS_COMPLEX && inputs % 2 == 0)
        second += sample[inputs - 1] * sample[inputs - 1];
    return inputs > 1 ? power + second : power;
}

INLINE void close_lap(window *v, ptrdiff_t taps) {
    vec rest = splat(0);
    for (ptrdiff_t i = taps - 1; i >= 0; i--) {
        const vec power = v->powers[i];
        v->powers[i] = rest;
        rest += power;
    }
    v->this_lap = splat(0);
}

/* The line starts with a sample of zeros, which the first pass multiplies by a gain of zero. */
static void open_window(const team *m, group *g) {
    window *v = &g->own;
    const ptrdiff_t sample = PLANES * m->inputs;
    memset(v->line, 0, sample * sizeof(vec));
    line_to_lanes(m->bank, v->line + sample, g->first, g->channels, m->n - m->inputs);
    for (ptrdiff_t i = 0; i < m->taps; i++)
        v->powers[i] = power_of(v->line + i * sample, m->inputs);
    close_lap(v, m->taps);
}

INLINE void follow_guard(const team *m, group *g, int l, const level_guard *guard, ptrdiff_t t) {
    m->rules->parameter[EPS][place_of(m, g) + l] = level_eps(guard);
    g->ceiling[l] = level_ceiling(guard);
    g->peak[l] = (real)guard->peak;
    g->review = MIN(g->review, t + level_room(guard, m->n));
}

static void open_group(const team *m, group *g, int first) {
    const bank *b = m->bank;
    const int at = place_of(m, g);
    const gain_state state = channel_state(m, first);
    g->first = first, g->channels = MIN(b->channels - first, LANES);
    g->window = b->shared ? &m->groups->own : &g->own;
    if (g->window == &g->own)
        open_window(m, g);
    state_to_lanes(b, g->w, state.w, g->channels, m->n);
    if (m->rule->uses_overlap)
        state_to_lanes(b, g->previous, state.previous, g->channels, m->n);
    rows_to_lanes((vec *)(m->rules->memory[0] + at), MOST_GROUPS, state.memory, b->channel_bytes,
                  g->channels, m->rule->memory);
    set_rule_lanes(m->rules->gain, at, CV_ZERO);
    g->decay = splat(1), g->ceiling = splat(INFINITY);
    g->poison = g->dd = g->dy = g->yy = splat(0);
    g->counted = 0, g->review = PTRDIFF_MAX, g->leaky = false;
    for (int l = 0; l < LANES; l++) {
        const double *parameter = b->configs[first + MIN(l, g->channels - 1)].parameter;
        UNROLLED (i, RULE_PARAMETERS)
            m->rules->parameter[i][at + l] = (real)parameter[i];
        g->leak[l] = (real)(1 - parameter[STEP] * parameter[LEAKAGE]);
        g->leaky |= parameter[LEAKAGE] != 0;
    }
    for (int l = 0; m->rules->guarded && l < g->channels; l++)
        follow_guard(m, g, l, channel_state(m, first + l).guard, 0);
}

/* Applies the update that waits, along the regressor `before`. */
static void catch_up(const team *m, group *g, const vec *before) {
    const cvec gain = rule_lanes(m->rules->gain, place_of(m, g));
    for (ptrdiff_t i = 0; i < m->n; i++)
        lanes_put(g->w, i,
                  cv_mul_add(cv_scaled(lanes_at(g->w, i), g->decay), gain,
                             cv_conjugate(lanes_at(before, i))));
    set_rule_lanes(m->rules->gain, place_of(m, g), CV_ZERO);
    g->decay = splat(1);
}

/* Brings the level guards up to sample t, whose regressors have `energy`. */
NOINLINE void attend_guards(const team *m, group *g, ptrdiff_t t, const vec *before,
                            const vec *energy) {
    catch_up(m, g, before);
    g->review = PTRDIFF_MAX;
    for (int l = 0; l < g->channels; l++) {
        const gain_state state = channel_state(m, g->first + l);
        level_guard *guard = state.guard;
        guard->peak = g->peak[l], guard->age += t - g->counted;
        guard->dd += g->dd[l], guard->dy += g->dy[l], guard->yy += g->yy[l];
        const bool due = !level_room(guard, m->n);
        if (due || (*energy)[l] > g->ceiling[l]) {
            for (ptrdiff_t i = 0; i < m->n; i++)
                UNROLLED (p, PLANES)
                    plane(m->spare, p)[i] = g->w[PLANES * i + p][l];
            if (due)
                level_review(guard, m->spare, state.anchor, m->n);
            if ((*energy)[l] > level_ceiling(guard)) {
                level_rise(guard, (*energy)[l], m->spare, state.anchor, m->n);
                for (ptrdiff_t i = 0; i < m->n; i++)
                    UNROLLED (p, PLANES)
                        g->w[PLANES * i + p][l] = plane(m->spare, p)[i];
            }
        }
        follow_guard(m, g, l, guard, t);
        if (!level_finite(guard))
            g->poison[l] = NAN;
    }
    g->dd = g->dy = g->yy = splat(0);
    g->counted = t;
}

/* Returns the set of its channels that stayed finite. */
static uint64_t close_group(const team *m, group *g, const vec *last) {
    const bank *b = m->bank;
    const gain_state state = channel_state(m, g->first);
    const vec *memory = (vec *)(m->rules->memory[0] + place_of(m, g));
    if (m->rules->guarded)
        attend_guards(m, g, b->count, last, &(vec){0});
    else
        catch_up(m, g, last);
    lanes_to_state(b, state.w, g->channels, g->w, m->n);
    if (m->rule->uses_overlap)
        lanes_to_state(b, state.previous, g->channels, last, m->n);
    lanes_to_rows(state.memory, b->channel_bytes, g->channels, memory, MOST_GROUPS,
                  m->rule->memory);
    vec poison = g->poison;
    for (ptrdiff_t i = 0; i < m->n; i++)
        poison += poison_of(lanes_at(g->w, i));
    for (int i = 0; i < m->rule->memory; i++)
        poison += memory[i * MOST_GROUPS] * 0;
    return clean_lanes(poison, g->channels) << g->first;
}

/* Updates the weights along `before`, and returns their output for the regressor `shift` later. */
INLINE cvec sweep(vec *w, ptrdiff_t n, cvec gain, const vec *decay, const vec *before,
                  ptrdiff_t shift) {
    enum { CHAINS = 4 / PLANES };
    cvec sum[CHAINS] = {0}, older = lanes_at(before, 0);
#define SWEEP_TAP(i, chain)                                                                        \
    {                                                                                              \
        cvec weight = decay ? cv_scaled(lanes_at(w, i), *decay) : lanes_at(w, i);                  \
        const cvec now = lanes_at(before, i + shift);                                              \
        weight = cv_mul_add(weight, gain, cv_conjugate(shift == 1 ? older : lanes_at(before, i))); \
        lanes_put(w, i, weight);                                                                   \
        older = (cvec){once(now.re), IS_COMPLEX ? once(now.im) : now.im};                          \
        sum[chain] = cv_mul_add(sum[chain], weight, older);                                        \
    }
    ptrdiff_t i = 0;
    for (; i + CHAINS <= n; i += CHAINS)
        UNROLLED (k, CHAINS)
            SWEEP_TAP(i + k, k)
    UNROLLED (k, CHAINS - 1)
        if (i + k < n)
            SWEEP_TAP(i + k, k)
    UNROLLED (k, CHAINS / 2)
        sum[k] = cv_add(sum[k], sum[k + CHAINS / 2]);
    return CHAINS > 2 ? cv_add(sum[0], sum[1]) : sum[0];
}

NOINLINE void find_overlap(const team *m, const group *g, const vec *u, const vec *before) {
    cvec sum[2] = {0};
    for (ptrdiff_t i = 0; i < m->n; i += 2)
        UNROLLED (k, 2)
            if (i + k < m->n)
                sum[k] =
                    cv_mul_add(sum[k], lanes_at(u, i + k), cv_conjugate(lanes_at(before, i + k)));
    set_rule_lanes(m->rules->overlap, place_of(m, g), cv_add(sum[0], sum[1]));
}

/* Returns where in the lines the last regressor starts. */
INLINE ptrdiff_t run_team(const team *shared, const ptrdiff_t inputs) {
    const team m = *shared; /* copies, which the stores below cannot alias */
    const bank b = *m.bank;
    const bool guarded = m.rules->guarded, overlaps = m.rule->uses_overlap;
    const ptrdiff_t sample = PLANES * inputs, length = PLANES * m.n;
    const bool streaming = should_stream(&b, m.groups->first, m.count);
    ptrdiff_t start = 0, lap = 0;
    for (ptrdiff_t t = 0; t < b.count; t++, start += sample, lap++) {
        const bool full = start + length == m.samples * sample;
        if (UNLIKELY(full || lap == m.taps)) {
            for (group *g = m.groups; g < m.groups + (b.shared ? 1 : m.count); g++) {
                if (full)
                    memcpy(g->own.line, g->own.line + start, length * sizeof(vec));
                if (lap == m.taps)
                    close_lap(&g->own, m.taps);
            }
            start = full ? 0 : start;
            lap = lap == m.taps ? 0 : lap;
        }
        const ptrdiff_t first = m.groups->first;
        const char *x = element(&b.x, t, first), *d = element(&b.d, t, first);
        char *y = element(&b.y, t, first), *e = element(&b.e, t, first);
        vec energy = splat(0);
        for (int at = 0; at < m.count * LANES; at += LANES) {
            group *g = &m.groups[at / LANES];
            window *v = g->window;
            vec *before = v->line + start;
            const ptrdiff_t offset = at * ITEM_BYTES;
            if (!b.shared || !at) {
                prefetch_inputs(x + at * b.x.channel, &b.x, inputs, inputs > 1 ? 2 : AHEAD);
                inputs_to_lanes(before + length, x + at * b.x.channel, &b.x, g->channels, inputs);
                const vec power = power_of(before + length, inputs);
                v->this_lap += power;
                energy = v->powers[lap] + v->this_lap;
                v->powers[lap] = power;
            }
            if (guarded) {
                if (UNLIKELY(t == g->review || any_lane((mask)(energy > g->ceiling))))
                    attend_guards(shared, g, t, before, &(vec[]){energy}[0]);
                g->peak = vmax(energy, g->peak);
            }
            const cvec gain = rule_lanes(m.rules->gain, at),
                       target = load_items(d + offset, g->channels);
            cvec output;
            if (UNLIKELY(g->leaky)) {
                output = sweep(g->w, m.n, gain, &(vec[]){g->decay}[0], before, inputs);
                g->decay = g->leak;
            } else
                output = sweep(g->w, m.n, gain, NULL, before, inputs);
            const cvec error = cv_sub(target, output);
            set_rule_lanes(m.rules->error, at, error);
            store(m.rules->energy + at, energy);
            prefetch_span(d + offset, AHEAD * b.d.time, LANES * ITEM_BYTES);
            if (streaming) {
                stream_items(y + offset, output);
                stream_items(e + offset, error);
            } else {
                store_items(y + offset, output, g->channels);
                store_items(e + offset, error, g->channels);
                UNROLLED (p, PLANES) {
                    prefetch(y + offset, AHEAD * b.y.time + p * VECTOR_BYTES);
                    prefetch(e + offset, AHEAD * b.e.time + p * VECTOR_BYTES);
                }
            }
            if (guarded) { /* these sums keep any NaN too */
                g->dd += cv_abs2(target), g->yy += cv_abs2(output);
                g->dy += cv_mul(target, cv_conjugate(output)).re;
            } else
                g->poison += poison_of(error);
            if (overlaps)
                find_overlap(shared, g, before + sample, t ? before : g->previous);
        }
        m.rule->resolve_bank(m.rules, m.count);
    }
    if (streaming)
        finish_streaming();
    return start;
}

NOINLINE ptrdiff_t run_lines(const team *m) { return run_team(m, 1); }
NOINLINE ptrdiff_t run_rows(const team *m) { return run_team(m, m->inputs); }

uint64_t gain_learn_bank(const gain_rule *rule, const bank *b) {
    const int size = team_size(b->configs);
    team m = take_team(b->configs, &(arena){b->scratch});
    m.rule = rule, m.bank = b;
    m.rules->guarded = rule->normalised && isnan(b->configs->parameter[EPS]);
    uint64_t done = 0;
    for (int first = 0; first < b->channels; first += size * LANES) {
        m.count = MIN(size, (int)padded(b->channels - first) / LANES);
        for (int i = 0; i < m.count; i++)
            open_group(&m, &m.groups[i], first + i * LANES);
        const ptrdiff_t last = m.inputs == 1 ? run_lines(&m) : run_rows(&m);
        for (int i = 0; i < m.count; i++)
            done |= close_group(&m, &m.groups[i], m.groups[i].window->line + last);
    }
    return done;
}
