/* The echo canceller's constants and state; echo.c explains the method. */
#ifndef TW_ECHO_STATE_H
#define TW_ECHO_STATE_H

#include "../engine/partitioned.h"

enum { VOLUME, SLOPE, PATH, STRONG_PATH, TESTS, PATH_TESTS = TESTS - PATH };
enum { SOLVER_ROUNDS = 4, SLIDE_REACH = 8 };
enum { NOTE, TUNE, NOTE_SPANS };
enum { ERROR_STREAM, MIC_STREAM, FAR_STREAMS };
enum { SHORTEST_WHITENER = 512, LONGEST_WHITENER = 2048 };
/* The whitener is designed after each early frame, and then once in so many. */
enum { EARLY_FRAMES = 4, DESIGN_FRAMES = 8 };

/* Memories and rates are per block of this length, and are converted for others. The values were
 * fitted on simulated calls, at block lengths from 80 to 2048; tests/scenes.py makes others. */
static const double USUAL_BLOCK = 256, USUAL_TAPS = 4096, PACE_CAP = 3;
/* The Kalman filter. */
static const double NEAR_MEMORY = 0.55, NEAR_SPREAD = 0.14, ECHO_WEIGHT = 0.72, POWER_FLOOR = 1e-5;
static const double STEP = 1.25, LEARNING = 0.57, MOST_LEARNED = 0.3, WANDER = 4e-7;
static const double LEAK = 0.2, ROOM_DECAY = 2, OFFSET_RATE = 0.03;
static const double NOTE_LAG = 4, NOTE_MEMORY = 0.9, NOTE_WEIGHT = 30;
static const double TUNE_MEMORY = 0.99, MUSIC_SHARE = 0.22, MUSIC_WEIGHT = 0.6,
                    MUSIC_LEARNING = 0.16;
/* The tests. Thresholds are in standard deviations. */
static const double GRADIENT_MEMORY = 0.84, FAR_MEMORY = 0.98;
static const double VOLUME_MEMORY = 0.45, VOLUME_THRESHOLD = 2.4, VOLUME_GAIN = 0.9;
static const double VOLUME_PRIOR = 130, PATH_MEMORY = 0.83;
static const double PATH_THRESHOLD = 3.5, PATH_GAIN = 0.15, COLD_GAIN = 0.08, COLD_FAR = 0.1;
static const double STRONG_THRESHOLD = 2.9, STRONG_GAIN = 0.45;
static const double CALM_THRESHOLD = 2.5, CALM_GAIN = 0.15;
static const double BIN_MEMORY = 0.97, BIN_THRESHOLD = 0.2, BIN_GAIN = 0.25;
static const double BROAD_THRESHOLD = 2.1, UNSETTLING = 0.75, UPSET_MEMORY = 0.99;
static const double EXPLAINED = 0.07, GROWTH = 0.4, GROWTH_CURVE = 0.35;
static const double FAINT_OUTPUT = 0.01, FAINT_FAR = 1e-3, FAINT_THRESHOLD = 3;
/* Shares of the microphone's energy that the error may have. */
static const double SINGLE_TALK = 0.25, NO_TALK = 0.01, SETTLED = 0.005;
/* The phase-locked loop. */
static const double PHASE_GAIN = 0.5, DRIFT_GAIN = 0.012, SLOPE_PRIOR = 110, DRIFT_LEAK = 1e-4;
static const double LEAST_DRIFT = 6e-6, MAX_DRIFT = 1e-3, TONE_BINS = 20;
static const double MIN_SLIDE = 1e-3, SLIDE_WIDTH = 22, SLIDE_WANDER = 0.3;
/* The far end's offset: its memory, the blocks before it counts, and the deviations it must pass.
 */
static const double FAR_OFFSET_BLOCKS = 500, FAR_OFFSET_FEWEST = 8, FAR_OFFSET_THRESHOLD = 8;
/* Steady noise: ratios of powers, and a memory per frame. */
static const double STEADY_RISE = 10, STEADY_FALL = 1e-3, FRAME_MEMORY = 0.9;
static const double ECHO_MARGIN = 2, MUSIC_MARGIN = 20, UNEXPLAINED = 0.4;
static const double PEAKED = 8, CLEARER = 4;
static const double LINE_HEIGHT = 20, FAINTEST_LINE = 0.01, WHITE_FLOOR = 3e-3, MUSIC_FLOOR = 0.1;
static const double SMOOTH_LAGS = 0.2; /* of the whitener's length */
/* Whether the output is used. */
static const double TRUST_NEEDED = 2, TRUST_LIMIT = 8, DOUBT_LIMIT = 8;
static const double TRUST_FLOOR = 0.01, TRUST_MARGIN = 0.3;

/* Fading sums over bins and blocks, of the whitened error against one signal. */
typedef struct {
    double score, variance, information;
} evidence;

typedef struct {
    evidence tests[TESTS];
    double drift, slide;       /* samples per sample; samples that the taps have yet to move */
    double far_peak, mic_peak; /* block energies */
    double far_usual;          /* a peak that fades only while the far end is heard */
    double far_mark;           /* the far end's energy when it last jumped */
    double loudest;            /* the microphone's largest squared sample */
    double offset[2];          /* the microphone's DC level, per plane */
    double offset_age;         /* the blocks behind it */
    double music;              /* from 0 for a far end of speech or noise to 1 for music */
    double last_error;         /* the energy of the block before */
    double output_peak;        /* a fading one */
    double settled; /* the strength when it last cancelled well, fading; 0 if it has not */
    double trust;   /* a bounded sum of log(microphone energy / error energy) */
    ptrdiff_t trusted, in_use; /* `in_use` follows `trusted` while adaptation is on */
} findings;

/* Of one input's block means, per plane. */
typedef struct {
    double mean, variance, age, removed;
} far_offset;

/* The memories above for this block length, which is `pace` usual blocks. */
typedef struct {
    double pace, near, bin, gradient, far, notes[NOTE_SPANS], tests[TESTS];
} memories;

typedef struct {
    ptrdiff_t filled;   /* samples of the current frame */
    ptrdiff_t frames;   /* so far; the count goes round from DESIGN_FRAMES */
    ptrdiff_t active;   /* whether learning goes through the filter */
    ptrdiff_t given;    /* whether the user has set the weights */
    double error_power; /* a fading mean over the frames */
} steady_progress;

/* See echo_steady_noise.h and echo_whitening.h. */
typedef struct {
    ptrdiff_t length, partitions; /* of the whitening filter */
    ptrdiff_t bins;               /* of a frame's spectrum, which is finer than a block's */
    steady_progress *now;
    real *plan, *taper;
    real *frames;      /* the error's, then the far end's */
    real *noise, *far; /* per bin: the error's steady power, and the far end's mean power */
    real *filter;      /* a spectrum per partition */
    real *recent;      /* of the error and the microphone: as many spectra, newest first */
    real *last_blocks; /* per stream: those two as they came, then each input whitened */
    real *ring;        /* the whitened far end, laid out as the plain one */
    /* Scratch. */
    real *work, *signal, *forward, *backward;
} whitener;

typedef struct {
    partitioned f;
    whitener w;
    findings *found;
    memories *memory;
    real *frequency, *decay; /* radians per sample, per bin; the prior's shape, per partition */
    real *uncertainty, *gradient;                /* per section and bin */
    real *near_power, *far_power, *bin_evidence; /* per bin */
    real *note_turn, *note_power;                /* per span and bin; see echo_notes.h */
    real *bin_scores;                            /* per path test and bin: the terms of its score */
    far_offset *far_offsets;
    /* Scratch. */
    planar centred;
    real *strength; /* mean |W|^2 per section */
    real *residual, *reach, *error_power, *power, *path, *strong_path;
} canceller;

static whitener lay_out_whitener(const partitioned *f, arena *state, arena *scratch) {
    const ptrdiff_t wanted = MIN(MAX(f->taps / 8, SHORTEST_WHITENER), LONGEST_WHITENER);
    whitener w = {.length = MIN(wanted, f->partitions * f->block)};
    w.partitions = (w.length + f->block - 1) / f->block;
    w.bins = fft_bins_for(4 * w.length);
    w.now = take(state, sizeof *w.now);
    w.plan = take_reals(state, fft_plan_reals(w.bins));
    w.taper = take_reals(state, FFT_SAMPLES(w.bins));
    w.frames = take_reals(state, 2 * 2 * w.bins);
    w.noise = take_reals(state, w.bins);
    w.far = take_reals(state, w.bins);
    w.filter = take_reals(state, w.partitions * 2 * f->bins);
    w.recent = take_reals(state, FAR_STREAMS * w.partitions * 2 * f->bins);
    w.last_blocks = take_reals(state, (FAR_STREAMS + f->inputs) * PLANES * f->block);
    w.ring = take_reals(state, f->sections * 2 * f->bins);
    w.work = take_reals(scratch, fft_work_reals(w.bins));
    w.signal = take_reals(scratch, 2 * w.bins);
    w.forward = take_reals(scratch, 2 * w.bins);
    w.backward = take_reals(scratch, 2 * w.bins);
    return w;
}

static canceller lay_out(const tw_config *config, arena *state, arena *scratch) {
    canceller c = {.f =
                       lay_out_partitions(config, (ptrdiff_t)config->parameter[0], state, scratch)};
    const ptrdiff_t bins = c.f.bins;
    c.w = lay_out_whitener(&c.f, state, scratch);
    c.found = take(state, sizeof *c.found);
    c.memory = take(state, sizeof *c.memory);
    c.frequency = take_reals(state, bins);
    c.decay = take_reals(state, c.f.partitions);
    c.uncertainty = take_reals(state, c.f.sections * bins);
    c.gradient = take_reals(state, c.f.sections * 2 * bins);
    c.near_power = take_reals(state, bins);
    c.far_power = take_reals(state, bins);
    c.bin_evidence = take_reals(state, bins);
    c.bin_scores = take_reals(state, PATH_TESTS * bins);
    c.note_turn = take_reals(state, NOTE_SPANS * 2 * bins);
    c.note_power = take_reals(state, NOTE_SPANS * bins);
    c.far_offsets = take(state, PLANES * c.f.inputs * sizeof *c.far_offsets);
    c.centred = take_planar(scratch, c.f.block * c.f.inputs);
    c.strength = take_reals(scratch, c.f.sections);
    c.residual = take_reals(scratch, bins);
    c.reach = take_reals(scratch, bins);
    c.error_power = take_reals(scratch, bins);
    c.power = take_reals(scratch, bins);
    c.path = take_reals(scratch, 2 * bins);
    c.strong_path = take_reals(scratch, 2 * bins);
    return c;
}

static canceller open_state(const tw_config *config, void *state, void *scratch) {
    return lay_out(config, &(arena){state, 0}, &(arena){scratch, 0});
}

/* Half the energy of the last two blocks of every input. */
static double far_energy(const partitioned *f) {
    vec sum = splat(0);
    for (ptrdiff_t input = 0; input < f->inputs; input++) {
        const real *x = input_spectrum(f, input, 0);
        EACH_BIN(k, f)
        sum += bin_power(bin_at(f, x, k));
    }
    return sum_lanes(sum) / (2 * (double)f->bins);
}

static double clamp(double value, double low, double high) { return MIN(MAX(value, low), high); }

#endif
