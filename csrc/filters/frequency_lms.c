/* Partitioned frequency-domain LMS. Once per block:
 *
 *   W[p] += step conj(X[p]) U,   U = E,  or normalised,  U = E / (sum |X|^2 + 2 eps)
 *
 * The division is made within the block (whiten_error), so with a step below 2 the weights never
 * move away from a path that explains the target, whatever the input and the sizes.
 *
 * Unconstrained, the middle partitions skip their two transforms, and so gain lags that belong to
 * their neighbours. The first stays constrained, or outputs would wait for the end of the block;
 * so does the last, or the filter would outgrow its taps. */
#include "../core/level.h"
#include "../engine/partitioned.h"

enum { BLOCK, STEP, EPS, NORMALIZED, CONSTRAINED };
enum { SOLVER_ROUNDS = 3, AVERAGED_BLOCKS = 8, POWER_RANGE = 3000 };

typedef struct {
    level_guard level;
    double span, fresh; /* input energy: over the taps at the last update, and since then */
} loudness;

typedef struct {
    partitioned f;
    loudness *loud;
    real *average; /* of the power per bin */
    planar anchor;
    ptrdiff_t cells; /* in all rows of taps */
    bool constrained;
    /* Scratch. */
    real *power;
    planar equivalent;
} filter;

static filter lay_out(const tw_config *config, arena *state, arena *scratch) {
    filter a = {lay_out_partitions(config, (ptrdiff_t)config->parameter[BLOCK], state, scratch)};
    a.cells = a.f.inputs * a.f.row;
    a.constrained = config->parameter[CONSTRAINED];
    a.loud = take(state, sizeof *a.loud);
    a.average = take_reals(state, a.f.bins);
    a.anchor = take_planar(state, a.cells);
    a.power = take_reals(scratch, a.f.bins);
    a.equivalent = take_planar(scratch, a.cells);
    return a;
}

static filter open_state(const tw_config *config, void *state, void *scratch) {
    return lay_out(config, &(arena){state, 0}, &(arena){scratch, 0});
}

static tw_needs needs(const tw_config *config) {
    arena state = {0}, scratch = {0};
    const filter a = lay_out(config, &state, &scratch);
    return partitioned_needs(&a.f, state, scratch);
}

static void start(const tw_config *config, void *state) {
    const filter a = open_state(config, state, NULL);
    fft_plan(a.f.plan, a.f.bins);
}

static bool is_constrained(const filter *a, ptrdiff_t p) {
    return a->constrained || p == 0 || p == a->f.partitions - 1;
}

/* The taps of the time-invariant filter nearest to `source`. A lag outside a partition reaches only
 * some outputs of a block, and counts in proportion. */
static planar equivalent_taps(const filter *a, real *source) {
    const partitioned *f = &a->f;
    const ptrdiff_t block = f->block, samples = FFT_SAMPLES(f->bins);
    clear(a->equivalent, a->cells);
    for (ptrdiff_t input = 0; input < f->inputs; input++) {
        const planar row = advanced(a->equivalent, input * f->row);
        for (ptrdiff_t p = 0; p < f->partitions; p++)
            if (is_constrained(a, p))
                copy(advanced(row, p * block), advanced(taps_of(f, source, input), p * block),
                     partition_length(f, p));
        for (ptrdiff_t p = 0; p < f->partitions; p++) {
            if (is_constrained(a, p))
                continue;
            to_signal(f, section_spectrum(f, source, input, p));
            for (ptrdiff_t lag = 1 - block; lag < MIN(2 * block, f->taps - p * block); lag++) {
                real share = (real)MIN(MIN(block + lag, 2 * block - lag), block) / (real)block;
                if (lag < 0 && !IS_COMPLEX)
                    share = -share;
                const scalar tap = at(time_signal(f), lag < 0 ? lag + samples : lag);
                put(row, p * block + lag, add(at(row, p * block + lag), scaled(tap, share)));
            }
        }
    }
    return a->equivalent;
}

static void normalize_error(const filter *a, double eps) {
    const partitioned *f = &a->f;
    real *power = a->power;
    clear_reals(power, f->bins);
    for (ptrdiff_t section = 0; section < f->sections; section++)
        EACH_BIN(k, f)
    store(power + k, load(power + k) + bin_power(bin_at(f, f->ring + section * 2 * f->bins, k)));
    const double mean = mean_over_bins(f, power);
    a->loud->span = MIN(mean / 2, REAL_MAX);
    if (!(mean > SILENT_ENERGY && mean < REAL_MAX)) {
        clear_reals(f->solution, 2 * f->bins);
        return;
    }
    /* Few partitions give a ragged spectrum, whose dips would amplify noise. */
    const real weight = MIN((real)f->partitions / AVERAGED_BLOCKS, 1);
    vec highest = splat(0);
    EACH_BIN(k, f) {
        const vec average = (1 - weight) * load(a->average + k) + weight * load(power + k);
        store(a->average + k, average);
        store(power + k, vmax(load(power + k), average));
        highest = vmax(highest, load(power + k));
    }
    /* A bounded range lets the solver converge in its few rounds, on tones too. */
    const real least = (real)(2 * eps + max_lane(highest) / POWER_RANGE);
    EACH_BIN(k, f)
    store(power + k, load(power + k) + least);
    whiten_error(f, power, SOLVER_ROUNDS);
}

static void adapt(const tw_config *config, const filter *a) {
    const partitioned own = a->f, *f = &own;
    const double eps = config->parameter[EPS];
    real *scaled_error = f->error;
    block_spectrum(f, f->error);
    if (config->parameter[NORMALIZED]) {
        normalize_error(a, isnan(eps) ? level_eps(&a->loud->level) : eps);
        scaled_error = f->solution;
    }
    a->loud->fresh = 0;
    const real step = (real)config->parameter[STEP];
    EACH_BIN(k, f)
    put_bin(f, scaled_error, k, fft_scale(bin_at(f, scaled_error, k), step));

    for (ptrdiff_t input = 0; input < f->inputs; input++)
        for (ptrdiff_t p = 0; p < f->partitions; p++) {
            const real *x = input_spectrum(f, input, p);
            if (is_constrained(a, p)) {
                EACH_BIN(k, f)
                put_bin(f, f->product, k,
                        fft_conj_mul(bin_at(f, x, k), bin_at(f, scaled_error, k)));
                change_taps(f, input, p, 1, f->product);
                transform_partition(f, input, p);
            } else {
                real *w = section_spectrum(f, f->filter, input, p);
                EACH_BIN(k, f)
                add_to_bin(f, w, k, fft_conj_mul(bin_at(f, x, k), bin_at(f, scaled_error, k)));
            }
        }
}

static void meet_louder_input(const filter *a, double energy) {
    const partitioned *f = &a->f;
    const planar taps = equivalent_taps(a, f->filter);
    level_rise(&a->loud->level, MIN(energy, REAL_MAX), taps, a->anchor, a->cells);
    for (ptrdiff_t input = 0; input < f->inputs; input++)
        copy(taps_of(f, f->filter, input), advanced(taps, input * f->row), f->taps);
    transform_taps(f);
    f->now->tail_ready = false;
}

/* How many samples can be filtered before the level guard has to act. */
static ptrdiff_t watch_level(const filter *a, const stretch *s) {
    loudness *loud = a->loud;
    const ptrdiff_t inputs = a->f.inputs;
    ptrdiff_t count = MIN(s->count, a->f.block - a->f.now->filled);
    count = MIN(count, level_room(&loud->level, a->cells));
    const double energy = energy_of(s->x, count * inputs) /* staged rows have no gaps */;
    if (loud->span + loud->fresh + energy <= level_ceiling(&loud->level))
        loud->fresh += energy;
    else
        for (ptrdiff_t t = 0; t < count; t++) {
            const double sample = MIN(energy_of(advanced(s->x, t * inputs), inputs), REAL_MAX);
            /* A sudden onset cannot wait until after its own output. */
            if (sample > level_ceiling(&loud->level)) {
                if (t > 0) {
                    count = t;
                    break;
                }
                meet_louder_input(a, loud->span + loud->fresh + sample);
            }
            loud->fresh += sample;
            if (loud->span + loud->fresh > level_ceiling(&loud->level))
                count = t + 1;
        }
    loud->level.peak = MAX(loud->level.peak, MIN(loud->span + loud->fresh, REAL_MAX));
    return count;
}

static void account_level(const filter *a, const stretch *s, ptrdiff_t count) {
    level_guard *level = &a->loud->level;
    if (count == level_room(level, a->cells)) /* a review, which looks at the taps */
        equivalent_taps(a, a->f.filter);
    level_account(level, s->d, s->y, count, a->equivalent, a->anchor, a->cells);
    const double energy = a->loud->span + a->loud->fresh;
    if (energy > level_ceiling(level))
        meet_louder_input(a, energy);
}

static bool run(const tw_config *config, void *state, const stretch *s, bool learning) {
    const filter a = open_state(config, state, s->scratch);
    const bool guarded = learning && config->parameter[NORMALIZED] && isnan(config->parameter[EPS]);
    bool changed = false;
    for (ptrdiff_t t = 0, count; t < s->count; t += count) {
        stretch rest = part_of(s, t, s->count - t);
        if (guarded)
            rest.count = watch_level(&a, &rest);
        count = filter_piece(&a.f, &rest, learning);
        if (take_errors(&a.f, learning)) {
            adapt(config, &a);
            changed = true;
        }
        finish_piece(&a.f);
        if (guarded)
            account_level(&a, &rest, count);
    }
    return level_finite(&a.loud->level) && (!changed || reals_finite(a.f.filter, a.f.filter_reals));
}

static bool learn(const tw_config *config, void *state, const stretch *s) {
    return run(config, state, s, true);
}

static void apply(const tw_config *config, void *state, const stretch *s) {
    run(config, state, s, false);
}

static void read_weights(const tw_config *config, void *state, void *scratch, real *weights) {
    const filter a = open_state(config, state, scratch);
    read_taps(&a.f, equivalent_taps(&a, filter_in_use(&a.f)), weights);
}

static void write_weights(const tw_config *config, void *state, void *scratch,
                          const real *weights) {
    const filter a = open_state(config, state, scratch);
    write_taps(&a.f, weights);
    copy(a.anchor, equivalent_taps(&a, a.f.filter), a.cells);
}

static void exchange(const tw_config *config, void *state, void *scratch, tw_archive *archive) {
    const filter a = open_state(config, state, scratch);
    exchange_partitions(&a.f, archive);
    exchange_reals(archive, "average_power", a.average, a.f.bins);
    exchange_matrix(archive, "anchor", a.anchor, a.f.inputs, a.f.taps, a.f.row);
    exchange_level(archive, &a.loud->level, a.cells);
    exchange_doubles(archive, "span_energy", &a.loud->span, 1);
    exchange_doubles(archive, "fresh_energy", &a.loud->fresh, 1);
}

static const algorithm table = {
    .parameters = "block step eps normalized constrained",
    .needs = needs,
    .start = start,
    .learn = learn,
    .apply = apply,
    .read_weights = read_weights,
    .write_weights = write_weights,
    .exchange = exchange,
    .apply_moves_state = true,
};
TW_EXPORT(frequency_lms, table);
