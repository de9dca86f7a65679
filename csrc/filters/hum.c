/* Mains hum in `d`: the sum over harmonics h of Re(amplitude[h] * exp(i h phase)).
 *
 * A frame of a few cycles is predicted from those before it. What is left, seen through a window at
 * each harmonic, then corrects the amplitudes, and a Kalman filter of the phase, its rate and that
 * rate's drift. Frames in which the signal itself is loud (a heartbeat, a word) count for less.
 * Time goes in the lanes, as no sample waits for another. */
#include "../core/algorithm.h"

enum { SAMPLE_RATE, FREQUENCY, HARMONICS, BANDWIDTH };
enum { CYCLES = 3, TILE = 256 / LANES };

#define TURN 6.283185307179586
#define WIDEST_OFFSET 0.03 /* of the frequency */
#define DRIFT_CHANGE 0.03  /* Hz/s, within a second */
#define IMAGE_CYCLES 0.8   /* in a frame, at least, of the beat between the hum and its image */
#define CALM 0.1           /* of the bandwidth, for the slower mean */
#define TRIAL 0.15         /* likewise, for the choice between the means */

typedef struct {
    double re, im;
} phasor;

INLINE phasor times(phasor a, phasor b) {
    return (phasor){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
INLINE phasor minus(phasor a, phasor b) { return (phasor){a.re - b.re, a.im - b.im}; }
INLINE phasor towards(phasor a, phasor b, double share) {
    return (phasor){a.re + share * (b.re - a.re), a.im + share * (b.im - a.im)};
}
INLINE double power(phasor a) { return a.re * a.re + a.im * a.im; }

typedef struct {
    phasor amplitude;
    phasor calm;       /* a slower mean, which holds less of the signal */
    double moved, gap; /* fading sums; see follow_amplitude() */
    phasor applied;    /* between the two; less, if that is hardly more than noise */
    phasor sum, last;  /* what is left in this frame, and was in the one before */
    double noise;      /* its variance per unit of a frame's roughness */
} harmonic;

/* The unit of time is a frame, and the phase is that of the frame's middle. */
typedef struct {
    double track[3]; /* phase; its rate, less the nominal one; the drift of that */
    double covariance[3][3];
    double baseline, last_error, joined;  /* 1 if that error is the last sample's */
    double covered, offset, swing, steps; /* this frame's windowed sums of 1, e, e^2 and de^2 */
    double usual_roughness, last_roughness;
    double frames, evidence; /* the count and the weight of the frames that are remembered */
    double calm_evidence;    /* the same for the slower mean */
} tracker;

typedef struct {
    ptrdiff_t count, length; /* of the harmonics, and of a frame */
    double nominal;          /* phase per frame */
    double seconds;
    ptrdiff_t *position;
    tracker *t;
    harmonic *harmonics;
} hum;

/* Near half the sample rate, only a longer frame tells the hum from its mirror image. */
INLINE ptrdiff_t frame_length(double cycle) {
    const double beat = fabs(2 / cycle - round(2 / cycle));
    return (ptrdiff_t)(MAX(MAX(CYCLES * cycle, IMAGE_CYCLES / beat), 12) + 0.5);
}

INLINE hum take_hum(const tw_config *config, arena *memory) {
    const double cycle = config->parameter[SAMPLE_RATE] / config->parameter[FREQUENCY];
    hum m = {(ptrdiff_t)config->parameter[HARMONICS], frame_length(cycle)};
    m.nominal = TURN * (double)m.length / cycle;
    m.seconds = (double)m.length / config->parameter[SAMPLE_RATE];
    m.position = take(memory, sizeof *m.position);
    m.t = take(memory, sizeof *m.t);
    m.harmonics = take(memory, m.count * sizeof *m.harmonics);
    return m;
}

/* The deviations of the track when nothing is known. */
INLINE double widest_spread(const hum *m, int i) {
    return i == 0 ? 1 : i == 1 ? 0.01 * m->nominal : 0.1 * TURN * m->seconds * m->seconds;
}

static void start(const tw_config *config, void *state) {
    const hum m = take_hum(config, &(arena){state});
    for (int i = 1; i < 3; i++)
        m.t->covariance[i][i] = widest_spread(&m, i) * widest_spread(&m, i);
}

static void predict_track(const hum *m) {
    double *x = m->t->track, (*P)[3] = m->t->covariance;
    if (fabs(x[1]) > WIDEST_OFFSET * m->nominal)
        x[1] = copysign(WIDEST_OFFSET * m->nominal, x[1]), x[2] = 0;
    x[0] += m->nominal + x[1] + x[2] / 2, x[1] += x[2];
    x[0] -= TURN * floor(x[0] / TURN);
    for (int j = 0; j < 3; j++)
        P[0][j] += P[1][j] + P[2][j] / 2, P[1][j] += P[2][j];
    for (int i = 0; i < 3; i++)
        P[i][0] += P[i][1] + P[i][2] / 2, P[i][1] += P[i][2];
    const double change = DRIFT_CHANGE * TURN * m->seconds * m->seconds;
    P[2][2] += change * change * m->seconds;
    for (int i = 0; i < 3; i++) /* without hum, the spread would grow for ever */
        if (UNLIKELY(P[i][i] > widest_spread(m, i) * widest_spread(m, i))) {
            const double shrink = widest_spread(m, i) / sqrt(P[i][i]);
            for (int j = 0; j < 3; j++)
                P[i][j] *= shrink, P[j][i] *= shrink;
            x[i] *= i ? shrink : 1;
        }
}

/* The number of the first harmonic within 15 dB of the largest. */
static ptrdiff_t lowest_strong_harmonic(const hum *m) {
    double largest = 0;
    for (ptrdiff_t h = 0; h < m->count; h++)
        largest = MAX(largest, power(m->harmonics[h].applied));
    ptrdiff_t h = 1;
    while (h < m->count && power(m->harmonics[h - 1].applied) < 0.03 * largest)
        h++;
    return h;
}

/* Returns the phase's correction. A harmonic whose own phase may be far out says little, unless
 * there is no lower one to ask. */
static double correct_track(const hum *m, double roughness) {
    double *x = m->t->track, (*P)[3] = m->t->covariance, information = 0, pull = 0;
    const double lowest = (double)lowest_strong_harmonic(m);
    for (ptrdiff_t h = 1; h <= m->count; h++) {
        const harmonic *k = &m->harmonics[h - 1];
        const double size = power(k->applied), doubt = (double)(h * h) * P[0][0] / lowest;
        if (size == 0)
            continue;
        const double weight =
            (double)h / (k->noise * roughness / 2 + size * doubt * doubt + DBL_MIN);
        information += weight * (double)h * size;
        pull += weight * (k->sum.im * k->applied.re - k->sum.re * k->applied.im);
    }
    if (!(information > 0 && information < DBL_MAX))
        return 0;
    const double slip = MAX(MIN(pull / information, 1), -1);
    const double per_spread = 1 / (P[0][0] + MAX(1 / information, P[0][0]));
    const double first[] = {P[0][0], P[0][1], P[0][2]};
    for (int i = 0; i < 3; i++) {
        x[i] += first[i] * per_spread * slip;
        for (int j = i; j < 3; j++)
            P[i][j] = P[j][i] = P[i][j] - first[i] * first[j] * per_spread;
    }
    return first[0] * per_spread * slip;
}

/* Steady hum is best estimated by a long mean, and changing hum by a short one. Returns the point
 * between the two that has lately predicted the frames best. */
INLINE phasor follow_amplitude(harmonic *k, phasor seen, double gain, double calm_gain) {
    const phasor ahead = minus(k->amplitude, k->calm), missed = minus(seen, k->calm);
    k->moved += TRIAL * gain * (ahead.re * missed.re + ahead.im * missed.im - k->moved);
    k->gap += TRIAL * gain * (power(ahead) - k->gap);
    const double haste = MAX(MIN(k->moved / (k->gap + DBL_MIN), 1), 0);
    k->amplitude = towards(k->amplitude, seen, gain);
    k->calm = towards(k->calm, seen, calm_gain);
    return towards(k->calm, k->amplitude, haste);
}

/* Takes the fundamental's mirror image out of its sum, where the window lets some through. */
static void remove_image(const hum *m, double rate) {
    const double turns = round(2 * rate / TURN);
    const double x = fabs(rate - turns * TURN / 2) * (double)m->length; /* half the beat's phase */
    if (x > 2 * TURN)
        return;
    const double sign = fmod(turns * (double)(m->length - 1), 2) ? -1 : 1;
    /* The window's transform. */
    const double passed = MIN(15 * ((3 - x * x) * sin(x) - 3 * x * cos(x)) / pow(x, 5), 0.9);
    const double phase = 2 * m->t->track[0], scale = 1 / (1 - passed * passed);
    phasor *sum = &m->harmonics[0].sum;
    const phasor image = times((phasor){sum->re, -sum->im}, (phasor){cos(phase), -sin(phase)});
    *sum = (phasor){scale * (sum->re - sign * passed * image.re),
                    scale * (sum->im - sign * passed * image.im)};
}

static void learn_frame(const hum *m, const tw_config *config, double roughness) {
    tracker *t = m->t;
    const double memory = 1 / (1 + TURN / 2 * config->parameter[BANDWIDTH] * m->seconds);
    t->frames = MIN(t->frames + 1, 32);
    const double ratio = t->frames > 1 ? roughness / t->usual_roughness : 1;
    t->usual_roughness =
        t->frames > 1
            ? t->usual_roughness * (ratio > 1 ? 1 + 0.04 * (1 - 1 / ratio) : 0.8 + 0.2 * ratio)
            : roughness;
    roughness = MAX(roughness, t->usual_roughness);
    const double weight = t->usual_roughness / roughness;
    t->evidence = memory * t->evidence + weight;
    t->calm_evidence = (1 - CALM * (1 - memory)) * t->calm_evidence + weight;
    /* Harmonics past half the sample rate fold onto the others, and so does each one's image. */
    const double folds = ceil((double)m->count * m->nominal / (double)m->length / (TURN / 2));
    const double gain = MIN(weight / t->evidence, 0.7 / folds),
                 scale = 2 * 30 / 16.0 / (double)m->length;

    /* The sums are of the error's steps, which keeps slow waves out of them. */
    const double rate = (m->nominal + t->track[1]) / (double)m->length;
    const phasor back = {cos(rate), -sin(rate)};
    remove_image(m, rate);
    phasor delay = back;
    double left = 0;
    for (harmonic *k = m->harmonics; k < m->harmonics + m->count; k++, delay = times(delay, back)) {
        const phasor response = {1 - delay.re, delay.im};
        const double size = scale / MAX(power(response), MIN(rate * rate / 4, 0.3));
        k->sum = times(k->sum, (phasor){size * response.re, size * response.im});
        left += power(k->sum);
    }
    for (harmonic *k = m->harmonics; k < m->harmonics + m->count; k++) {
        /* Hum that is still left is much the same in both frames; but it leaks into the others. */
        const double change =
            power((phasor){k->sum.re - k->last.re, k->sum.im - k->last.im}) / 2 + 1e-3 * left;
        k->noise += (change / (roughness + t->last_roughness) * 2 - k->noise) / t->frames;
        k->last = k->sum;
    }
    t->last_roughness = roughness;
    const double turned = correct_track(m, roughness);
    for (ptrdiff_t h = 1; h <= m->count; h++) {
        harmonic *k = &m->harmonics[h - 1];
        const phasor explained = times(k->applied, (phasor){1, -(double)h * turned});
        const phasor seen = {explained.re + k->sum.re, explained.im + k->sum.im};
        const phasor best = follow_amplitude(k, seen, gain, gain * t->evidence / t->calm_evidence);
        const double doubt = 2 * k->noise * t->usual_roughness / t->evidence, size = power(best);
        const double share = size > doubt ? 1 - (doubt / size) * (doubt / size) : 0;
        k->applied = (phasor){share * best.re, share * best.im};
    }
}

static void end_frame(const hum *m, const tw_config *config) {
    tracker *t = m->t;
    /* About the error's change over an eighth of a cycle, which slow waves hardly enter. */
    const double lag = (double)m->length / CYCLES / 8;
    const double roughness = MIN(t->steps * lag * lag, 2 * t->swing);

    if (t->covered > 0.25 * (double)m->length && roughness > 1e-250)
        learn_frame(m, config, roughness / t->covered);
    if (t->covered > 0)
        t->baseline += t->offset / t->covered;
    t->covered = t->offset = t->swing = t->steps = 0;
    for (ptrdiff_t h = 0; h < m->count; h++)
        m->harmonics[h].sum = (phasor){0};
    predict_track(m);
    *m->position = 0;
}

typedef struct {
    vec re, im;
} phasors;

INLINE phasors spread(phasor a) { return (phasors){splat((real)a.re), splat((real)a.im)}; }
INLINE phasors turned_by(phasors a, phasors b) {
    return (phasors){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* exp(i phase) for the coming samples. */
INLINE void fill_carrier(const hum *m, phasors *carrier, ptrdiff_t vectors) {
    const double rate = (m->nominal + m->t->track[1]) / (double)m->length;
    const double phase =
        m->t->track[0] + rate * ((double)*m->position - (double)(m->length - 1) / 2);
    phasor step = {cos(rate), sin(rate)};
    carrier[0] = spread((phasor){cos(phase), sin(phase)});
    UNROLLED (bit, LANE_BITS) {
        const mask later = (lane_numbers() & (1 << bit)) != 0;
        const phasors moved = turned_by(carrier[0], spread(step));
        carrier[0] = (phasors){choose(later, moved.re, carrier[0].re),
                               choose(later, moved.im, carrier[0].im)};
        step = times(step, step);
    }
    for (ptrdiff_t width = 1; width < vectors; width *= 2, step = times(step, step))
        for (ptrdiff_t v = width; v < MIN(2 * width, vectors); v++)
            carrier[v] = turned_by(carrier[v - width], spread(step));
}

/* By Horner's rule, a few vectors at a time. */
INLINE void synthesise(const hum *m, const phasors *carrier, real *y, const int tile) {
    phasors sum[4] = {0};
    for (ptrdiff_t h = m->count - 1; h >= 0; h--) {
        const phasors amplitude = spread(m->harmonics[h].applied);
        UNROLLED (v, tile)
            sum[v] = turned_by((phasors){sum[v].re + amplitude.re, sum[v].im + amplitude.im},
                               carrier[v]);
    }
    UNROLLED (v, tile)
        store(y + v * LANES, sum[v].re);
}

INLINE void analyse(const hum *m, const phasors *carrier, const real *d, const real *y,
                    ptrdiff_t count) {
    tracker *t = m->t;
    if (!t->joined)
        t->baseline = t->last_error = d[0] - y[0];
    phasors seen[TILE];
    vec covered = splat(0), offset = covered, swing = covered, steps = covered;
    vec before = splat((real)t->last_error);
    const vec lanes = __builtin_convertvector(lane_numbers(), vec);
    const ptrdiff_t vectors = padded(count) / LANES;
    for (ptrdiff_t v = 0, i = 0; v < vectors; v++, i += LANES) {
        const vec place =
            (lanes + (real)((double)(*m->position + i) + 0.5)) * (real)(2.0 / (double)m->length);
        const vec arch = place * (2 - place),
                  window = keep(first_lanes(MIN(count - i, LANES)), arch * arch);
        const vec error = load_first(d + i, MIN(count - i, LANES)) - load(y + i),
                  step = error - shifted_up(before, error, 1);
        const vec away = error - (real)t->baseline;
        seen[v] = (phasors){window * step};
        covered += window, offset += window * away;
        swing += window * away * away, steps += window * step * step;
        before = error;
    }
    t->covered += sum_lanes(covered), t->offset += sum_lanes(offset);
    t->swing += sum_lanes(swing), t->steps += sum_lanes(steps);
    t->last_error = d[count - 1] - y[count - 1], t->joined = true;
    for (harmonic *k = m->harmonics; k < m->harmonics + m->count; k++) {
        vec sum[2] = {0};
        for (ptrdiff_t v = 0; v < vectors; v++) {
            seen[v] = turned_by(seen[v], (phasors){carrier[v].re, -carrier[v].im});
            sum[0] += seen[v].re, sum[1] += seen[v].im;
        }
        const vec both = sum_each(sum, 2);
        k->sum.re += both[0], k->sum.im += both[1];
    }
}

static void run(const hum *m, const tw_config *config, const stretch *s, bool learning) {
    for (ptrdiff_t t = 0, count; t < s->count; t += count) {
        count = MIN(MIN(s->count - t, m->length - *m->position), TILE * LANES);
        const ptrdiff_t vectors = padded(count) / LANES;
        phasors carrier[TILE];
        fill_carrier(m, carrier, vectors);
        ptrdiff_t v = 0;
        for (; v + 4 <= vectors; v += 4)
            synthesise(m, carrier + v, s->y.re + t + v * LANES, 4);
        for (; v < vectors; v++)
            synthesise(m, carrier + v, s->y.re + t + v * LANES, 1);
        if (learning)
            analyse(m, carrier, s->d.re + t, s->y.re + t, count);
        if ((*m->position += count) == m->length)
            end_frame(m, config);
    }
}

static bool learn(const tw_config *config, void *state, const stretch *s) {
    const hum m = take_hum(config, &(arena){state});
    run(&m, config, s, true);
    double poison = m.t->swing + m.t->steps + m.t->usual_roughness + m.t->baseline + m.t->track[0];
    for (ptrdiff_t h = 0; h < m.count; h++)
        poison += power(m.harmonics[h].amplitude) + m.harmonics[h].noise;
    return isfinite(poison);
}

static void apply(const tw_config *config, void *state, const stretch *s) {
    const hum m = take_hum(config, &(arena){state});
    run(&m, config, s, false);
    m.t->joined = false;
}

/* For want of weights: the frequency in Hz, and the size of each harmonic. */
static void read_weights(const tw_config *config, void *state, void *scratch, real *weights) {
    const hum m = take_hum(config, &(arena){state});
    weights[0] = (real)((m.nominal + m.t->track[1]) / TURN / m.seconds);
    for (ptrdiff_t h = 0; h < m.count; h++)
        weights[1 + h] = (real)sqrt(power(m.harmonics[h].applied));
}

static void exchange(const tw_config *config, void *state, void *scratch, tw_archive *archive) {
    const hum m = take_hum(config, &(arena){state});
    exchange_count(archive, "position", m.position, m.length - 1);
    exchange_doubles(archive, "tracker", (double *)m.t, sizeof *m.t / sizeof(double));
    exchange_doubles(archive, "harmonics", (double *)m.harmonics,
                     m.count * sizeof(harmonic) / sizeof(double));
}

static tw_needs needs(const tw_config *config) {
    arena state = {0};
    const hum m = take_hum(config, &state);
    return (tw_needs){state.used, 0, 0, 1 + m.count, 100 + 12.0 * (double)m.count};
}

static const algorithm table = {
    .parameters = "sample_rate frequency harmonics bandwidth",
    .needs = needs,
    .start = start,
    .learn = learn,
    .apply = apply,
    .read_weights = read_weights,
    .exchange = exchange,
    .apply_moves_state = true,
};
TW_EXPORT(hum, table);
