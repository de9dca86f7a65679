/* An echo canceller: a partitioned frequency-domain Kalman filter (Enzner and Vary's model) that
 * finds its own process noise. Per block, with an uncertainty P for each section and bin:
 *
 *   S = sum P |X|^2 / 2 + near-end power      the error power to expect
 *   U = E / S                                 within the block
 *   W += P conj(X) U                          constrained to each partition's taps
 *   P -= P^2 |X|^2 / (2 S)
 *
 * If that model holds, errors cannot be predicted, however loud the near end talks. So each block
 * tests U against four signals, and acts on what it finds:
 *
 *   the output                 the volume has changed: scale W
 *   the output's slope         the clocks drift: slide the taps, in a phase-locked loop
 *   recent gradients times X   the path has changed: raise P everywhere, or in some bins
 *   the same, weighted by W    its strong sections have changed: raise P there
 *
 * P starts at zero, and the third test discovers the echo, so no signal level is assumed. The
 * output is used only while it has a record of making the microphone quieter. Under a steady
 * tone, hum or rumble, all of this works on signals from which that has been filtered out. */
#include "echo_clock.h"
#include "echo_evidence.h"
#include "echo_far_offset.h"
#include "echo_guards.h"
#include "echo_notes.h"
#include "echo_steady_noise.h"

static tw_needs needs(const tw_config *config) {
    arena state = {0}, scratch = {0};
    const canceller c = lay_out(config, &state, &scratch);
    return partitioned_needs(&c.f, state, scratch);
}

static void start(const tw_config *config, void *state) {
    const canceller c = open_state(config, state, NULL);
    const ptrdiff_t bins = c.f.bins;
    fft_plan(c.f.plan, bins);
    plan_frames(&c.w);
    for (ptrdiff_t k = 0; k < bins; k++) {
        const double turns = ((double)k - (IS_COMPLEX ? 0 : 0.25)) / (double)bins;
        c.frequency[k] = (real)(FFT_TURN * (turns - round(turns)));
    }
    for (ptrdiff_t p = 0; p < c.f.partitions; p++)
        c.decay[p] = (real)exp(-ROOM_DECAY * (double)p / (double)c.f.partitions);
    const double pace = MIN((double)c.f.block / USUAL_BLOCK, PACE_CAP),
                 path = pow(PATH_MEMORY, pace);
    /* More taps suggest a higher sample rate, at which a vowel lasts for more blocks. */
    const double tune_pace = pace * MIN(USUAL_TAPS / (double)c.f.taps, 1);
    *c.memory = (memories){pace,
                           pow(NEAR_MEMORY, pace),
                           pow(BIN_MEMORY, pace),
                           pow(GRADIENT_MEMORY, pace),
                           pow(FAR_MEMORY, pace),
                           {pow(NOTE_MEMORY, pace), pow(TUNE_MEMORY, tune_pace)},
                           {pow(VOLUME_MEMORY, pace), 0, path, path}};
}

/* The energy of the taps, noted per section too. */
static double measure_strength(const canceller *c) {
    const partitioned *f = &c->f;
    double total = 0;
    for (ptrdiff_t input = 0, section = 0; input < f->inputs; input++)
        for (ptrdiff_t p = 0; p < f->partitions; p++)
            total += c->strength[section++] = energy_of(
                advanced(taps_of(f, f->filter, input), p * f->block), partition_length(f, p));
    return total;
}

/* Sums over the sections: the residual echo that P predicts, the same for the prior's shape, and
 * the two path tests' signals. */
static void survey_sections(const canceller *c, real per_strength) {
    const partitioned own = c->f, *f = &own;
    real *residual = c->residual, *reach = c->reach, *path = c->path, *strong_path = c->strong_path;
    clear_reals(residual, f->bins);
    clear_reals(reach, f->bins);
    clear_reals(path, 2 * f->bins);
    clear_reals(strong_path, 2 * f->bins);
    for (ptrdiff_t input = 0, section = 0; input < f->inputs; input++)
        for (ptrdiff_t p = 0; p < f->partitions; p++, section++) {
            const real *xs = input_spectrum(f, input, p);
            const real *gradient = c->gradient + section * 2 * f->bins;
            const real *uncertainty = c->uncertainty + section * f->bins;
            const real decay = c->decay[p], share = c->strength[section] * per_strength;
            EACH_BIN(k, f) {
                const fft_vec x = bin_at(f, xs, k), echo = fft_mul(x, bin_at(f, gradient, k));
                const vec power = bin_power(x);
                store(residual + k, load(residual + k) + load(uncertainty + k) * power);
                store(reach + k, load(reach + k) + decay * power);
                add_to_bin(f, path, k, fft_scale(echo, decay));
                add_to_bin(f, strong_path, k, fft_scale(echo, share));
            }
        }
}

/* S. Whatever the error holds counts as the near end's, which keeps steps small in double talk. */
static void expect_power(const canceller *c) {
    const partitioned *f = &c->f;
    const ptrdiff_t bins = f->bins;
    real *restrict raw = f->product, *restrict smooth = c->error_power;
    EACH_BIN(k, f)
    store(raw + k, bin_power(bin_at(f, f->error, k)));
    raw[bins] = raw[0];
    /* A real spectrum's bins run up through every other frequency, and back down through the rest.
     */
    const real spread = (real)NEAR_SPREAD, own = 1 - 2 * spread;
    smooth[0] = own * raw[0] + spread * (raw[1] + raw[IS_COMPLEX ? bins - 1 : 0]);
    for (ptrdiff_t k = 1; k < bins; k++)
        smooth[k] = own * raw[k] + spread * (IS_COMPLEX ? raw[k - 1] + raw[k + 1]
                                                        : raw[bins - k] + raw[bins - k + 1]);
    weigh_residual(c, c->power);
    const real memory = (real)c->memory->near;
    EACH_BIN(k, f) {
        const vec near = memory * load(c->near_power + k) + (1 - memory) * load(smooth + k);
        store(c->near_power + k, near);
        store(c->power + k, load(c->power + k) * load(c->residual + k) + near);
    }
    const real least = (real)(POWER_FLOOR * mean_over_bins(f, c->power));
    EACH_BIN(k, f)
    store(c->power + k, load(c->power + k) + least);
}

/* Brings each block's gradient to one size, so that those from before a change do not dominate. */
static real gradient_scale(const canceller *c) {
    vec sum = splat(0);
    EACH_BIN(k, &c->f) {
        const vec far = vmax(load(c->reach + k), (real)c->memory->far * load(c->far_power + k));
        store(c->far_power + k, far);
        sum += far / load(c->power + k);
    }
    return sum_lanes(sum) > 0 ? 1 / MATH(sqrt)(sum_lanes(sum)) : 0;
}

static void update_sections(const canceller *c, verdict v) {
    const partitioned own = c->f, *f = &own;
    const real scale = gradient_scale(c), memory = (real)c->memory->gradient;
    const double news = LEARNING * (1 - (1 - MUSIC_LEARNING) * c->found->music);
    const real share = (real)(news * (double)f->now->learned / (double)f->block);
    const real slip = (real)(SLIDE_WANDER * fabs(applied_drift(c->found)) * (double)f->block);
    const vec ceiling = splat(v.ceiling);
    /* As P is raised, W fades: bins that the far end never excites would else wander without bound.
     */
    const real leak = (real)(LEAK / (v.ceiling + REAL_MIN));
    real *learning = c->residual, *wander = c->reach;
    EACH_BIN(k, f) {
        vec treble = load(c->frequency + k) * (real)(2 / FFT_TURN);
        UNROLLED (i, 3)
            treble *= treble;
        store(wander + k, v.where_strong + slip * treble); /* sliding is inexact near Nyquist */
        store(learning + k, share / load(c->power + k));
    }
    for (ptrdiff_t input = 0, section = 0; input < f->inputs; input++)
        for (ptrdiff_t p = 0; p < f->partitions; p++, section++) {
            const real *xs = input_spectrum(f, input, p);
            const real *ws = section_spectrum(f, f->filter, input, p);
            real *recent = c->gradient + section * 2 * f->bins;
            real *uncertainty = c->uncertainty + section * f->bins;
            const real flat = v.everywhere * c->decay[p], mean = c->strength[section];
            EACH_BIN(k, f) {
                const fft_vec x = bin_at(f, xs, k), w = bin_at(f, ws, k);
                const fft_vec gradient = fft_conj_mul(x, bin_at(f, f->solution, k));
                const vec before = vmin(load(uncertainty + k), ceiling);
                const vec learned = before * vmin(before * bin_power(x) * load(learning + k),
                                                  splat((real)MOST_LEARNED));
                const vec raised = flat + load(wander + k) * mean;
                store(uncertainty + k,
                      vmin(load(c->path + k) * (before - learned) + raised, ceiling));
                const fft_vec faded = bin_scaled(w, vmin(raised * leak, splat((real)0.5)));
                put_bin(f, f->product, k,
                        fft_sub(bin_scaled(gradient, (real)STEP * before), faded));
                put_bin(
                    f, recent, k,
                    fft_add(fft_scale(bin_at(f, recent, k), memory), fft_scale(gradient, scale)));
            }
            change_taps(f, input, p, v.volume, f->product);
        }
}

static void start_over(const canceller *c) {
    const partitioned *f = &c->f;
    clear_reals(f->filter, f->filter_reals);
    clear_reals(c->uncertainty, f->sections * f->bins);
    clear_reals(c->gradient, f->sections * 2 * f->bins);
    clear_reals(c->near_power, f->bins);
    clear_reals(c->far_power, f->bins);
    clear_reals(c->note_turn, NOTE_SPANS * 2 * f->bins);
    clear_reals(c->note_power, NOTE_SPANS * f->bins);
    clear_reals(c->bin_scores, PATH_TESTS * f->bins);
    clear_reals(c->bin_evidence, f->bins);
    findings *found = c->found;
    memset(found->tests, 0, sizeof found->tests);
    found->drift = found->slide = found->trust = found->settled = 0;
    found->trusted = false;
}

static double output_energy(const partitioned *f) {
    vec sum = splat(0);
    for (ptrdiff_t i = 0; i < f->block; i += LANES) {
        const ptrdiff_t count = MIN(f->block - i, LANES);
        sum += cv_abs2(cv_sub(cv_load_first(f->desired, i, count),
                              cv_load_first(time_signal(f), f->block + i, count)));
    }
    return sum_lanes(sum);
}

static void adapt(const canceller *c) {
    const partitioned *f = &c->f;
    findings *found = c->found;
    const double output = output_energy(f);
    const double far = far_energy(f), mic = energy_of(f->desired, f->block);
    const double error = energy_of(advanced(time_signal(f), f->block), f->block);
    const double strength = measure_strength(c);
    if (!isfinite(far + mic + error + output))
        return;
    found->last_error = error;
    block_spectrum(f, f->error);
    found->far_peak = MAX(found->far_peak, far);
    found->mic_peak = MAX(found->mic_peak, mic);

    survey_sections(c, strength > REAL_MIN ? (real)(1 / strength) : 0);
    const double recent_far = mean_over_bins(f, c->reach) / (double)f->partitions;
    update_trust(c, mic, error + TRUST_MARGIN * output, strength * MAX(far, recent_far));
    if (far > 4 * found->far_mark) {
        found->far_mark = far;
        found->trust = MAX(found->trust, 0);
        if (!found->trusted && strength * far > 10 * found->mic_peak) {
            start_over(c); /* it had fitted the near end to a faint far end */
            return;
        }
    }
    /* A muted microphone says nothing about the room, but the clocks drift on. */
    const double faintest = REAL_MIN / (POWER_FLOOR * POWER_FLOOR);
    if (mic < faintest)
        found->trust = MAX(found->trust, 0);
    if (mic < faintest || error < faintest || found->far_peak < faintest) {
        if (follow_clock(c, 0))
            transform_taps(f);
        return;
    }

    expect_power(c);
    whiten_error(f, c->power, SOLVER_ROUNDS);
    run_tests(c);
    const bool alone = error < SINGLE_TALK * mic;
    if (!found->trusted)
        found->settled = 0;
    else if (error < SETTLED * mic)
        found->settled = strength;
    else if (found->settled > strength)
        found->settled *= pow(UPSET_MEMORY, c->memory->pace);
    found->far_usual = MAX(far, found->far_usual * (alone ? c->memory->far : 1));
    const conditions now = {
        .level = recent_far / (found->far_usual + REAL_MIN),
        .audible = audibility(c, output),
        .broad = broadness(c),
        .left = error / mic,
    };
    const verdict v = judge(c, strength, now);
    judge_bins(c, v.kept, alone);
    update_sections(c, v);
    follow_clock(c, v.clock);
    transform_taps(f);
    if (has_overflowed(c))
        start_over(c);
}

static void end_block(const canceller *c, bool learning) {
    const partitioned *f = &c->f;
    steady_progress *steady = c->w.now;
    const bool taught = take_errors(f, learning);
    if (taught)
        remove_offset(c);
    const bool redesign = fits_whitener(c, taught) && taught && note_steady_noise(c);
    canceller whitened = *c;
    if (steady->active) {
        whiten_block(c, taught);
        whitened.f.ring = c->w.ring;
    }
    if (!taught)
        return;
    adapt(&whitened);
    if (steady->active)
        restate_error(c);
    follow_far_offsets(c);
    if (!redesign)
        return;
    /* The first steps are bold. What they made of loud noise would take minutes to unlearn,
     * and the first frame's filter is too rough to have guarded them. */
    const bool unguarded = steady->frames <= (steady->active ? 2 : EARLY_FRAMES);
    design_whitener(c);
    if (unguarded && steady->active && !steady->given && c->found->settled == 0)
        start_over(c);
}

static void run(const tw_config *config, void *state, const stretch *s, bool learning) {
    const canceller c = open_state(config, state, s->scratch);
    findings *found = c.found;
    for (ptrdiff_t t = 0, count; t < s->count; t += count) {
        const stretch rest = without_far_offsets(&c, part_of(s, t, s->count - t));
        count = filter_piece(&c.f, &rest, learning);
        discard_overflow(&c, rest.y, count);
        ptrdiff_t usable = count;
        if (learning) {
            found->in_use = found->trusted;
            usable = plausible_outputs(found, rest.y, rest.d, count);
        }
        if (!found->in_use)
            usable = 0;
        clear(advanced(rest.y, usable), count - usable);
        if (c.f.now->filled == c.f.block)
            end_block(&c, learning);
        finish_piece(&c.f);
    }
    if (learning)
        found->in_use = found->trusted;
}

static bool learn(const tw_config *config, void *state, const stretch *s) {
    run(config, state, s, true);
    return true;
}

static void apply(const tw_config *config, void *state, const stretch *s) {
    run(config, state, s, false);
}

static void read_weights(const tw_config *config, void *state, void *scratch, real *weights) {
    const canceller c = open_state(config, state, scratch);
    if (c.found->in_use)
        read_taps(&c.f, taps_of(&c.f, filter_in_use(&c.f), 0), weights);
    else
        clear_reals(weights, PLANES * c.f.inputs * c.f.taps);
}

static void write_weights(const tw_config *config, void *state, void *scratch,
                          const real *weights) {
    const canceller c = open_state(config, state, scratch);
    /* A working filter keeps what it knows of the clocks and of its own uncertainty. */
    if (!c.found->trusted)
        start_over(&c);
    c.found->settled = 0;
    c.w.now->given = true;
    write_taps(&c.f, weights);
    c.found->mic_peak = 0; /* the new weights have yet to be compared with the microphone */
    c.found->in_use = c.found->trusted = measure_strength(&c) > 0;
    c.found->trust = c.found->trusted ? TRUST_LIMIT : 0;
}

static void exchange(const tw_config *config, void *state, void *scratch, tw_archive *archive) {
    const canceller c = open_state(config, state, scratch);
    const ptrdiff_t bins = c.f.bins;
    findings *found = c.found;
    exchange_partitions(&c.f, archive);
    exchange_whitener(&c, archive);
    exchange_reals(archive, "uncertainty", c.uncertainty, c.f.sections * bins);
    exchange_reals(archive, "recent_gradient", c.gradient, c.f.sections * 2 * bins);
    exchange_reals(archive, "note_turn", c.note_turn, NOTE_SPANS * 2 * bins);
    exchange_reals(archive, "note_power", c.note_power, NOTE_SPANS * bins);
    exchange_reals(archive, "near_power", c.near_power, bins);
    exchange_reals(archive, "bin_evidence", c.bin_evidence, bins);
    exchange_reals(archive, "bin_scores", c.bin_scores, PATH_TESTS * bins);
    exchange_reals(archive, "far_power", c.far_power, bins);
    exchange_doubles(archive, "evidence", (double *)found->tests, 3 * TESTS);
    exchange_doubles(archive, "far_offsets", (double *)c.far_offsets, 4 * PLANES * c.f.inputs);
    for (const far_offset *o = c.far_offsets; o < c.far_offsets + PLANES * c.f.inputs; o++)
        require(archive, "far_offsets", o->age >= 0 && o->variance >= 0);
    exchange_doubles(archive, "drift", &found->drift, 1);
    exchange_doubles(archive, "slide", &found->slide, 1);
    exchange_doubles(archive, "far_peak", &found->far_peak, 1);
    exchange_doubles(archive, "mic_peak", &found->mic_peak, 1);
    exchange_doubles(archive, "far_usual", &found->far_usual, 1);
    exchange_doubles(archive, "far_mark", &found->far_mark, 1);
    exchange_doubles(archive, "loudest", &found->loudest, 1);
    exchange_doubles(archive, "offset", found->offset, PLANES);
    exchange_doubles(archive, "offset_age", &found->offset_age, 1);
    exchange_doubles(archive, "music", &found->music, 1);
    require(archive, "music", found->music >= 0 && found->music <= 1);
    exchange_doubles(archive, "last_error", &found->last_error, 1);
    exchange_doubles(archive, "output_peak", &found->output_peak, 1);
    exchange_doubles(archive, "trust", &found->trust, 1);
    exchange_count(archive, "trusted", &found->trusted, 1);
    exchange_doubles(archive, "settled", &found->settled, 1);
    exchange_count(archive, "in_use", &found->in_use, 1);
}

static const algorithm table = {
    .parameters = "block",
    .needs = needs,
    .start = start,
    .learn = learn,
    .apply = apply,
    .read_weights = read_weights,
    .write_weights = write_weights,
    .exchange = exchange,
    .apply_moves_state = true,
    .never_diverges = true,
};
TW_EXPORT(echo, table);
