/* The kernel RLS tracker (Van Vaerenbergh, Lazaro-Gredilla and Santamaria 2012): Gaussian-process
 * regression on a budget of centres, forgetting back to the prior.
 *
 * The paper updates the inverse of the centres' kernel matrix K, which loses its digits as centres
 * crowd. Here the same posterior is held in whitened coordinates. W K W' = I, so an input with
 * kernels k has the features p = W k, and the function is p.w with w ~ N(mean, I - explained).
 * A centre leaves by a reflection of these coordinates, which amplifies no rounding error. */
#include "dictionary.h"

#include "../learning/api.h"

/* ANSWER is no keyword: the binding sets it for the length of one prediction. */
enum { WIDTH, BUDGET, NOISE, FORGETTING, SIGNAL_VARIANCE, ANSWER = TW_ANSWER_PARAMETER };

#define LARGEST_ERROR 1e140 /* one beyond this would overflow its square, and is not learned */

typedef struct {
    dictionary d;
    ptrdiff_t budget, pitch; /* there is room for one centre more, the newcomer */
    double jitter;           /* the part of the noise that K's diagonal carries */
    double *whitening, *mean;
    double *explained; /* symmetric: only the blocks of LANES^2 up to the diagonal are kept */
    double *evidence;  /* faded sums of normalised squared errors, and of ones */
    double *features, *gain, *pending, *new_row, *weights, *precision;
    arena state, scratch;
} krlst;

INLINE krlst lay_out(const tw_config *config, void *state, void *scratch) {
    krlst f = {.budget = config->parameter[BUDGET], .state = {state}, .scratch = {scratch}};
    f.d = take_dictionary(&f.state, &f.scratch, config, f.budget + 1, config->parameter[WIDTH]);
    f.pitch = f.d.pitch;
    f.jitter = MIN(MAX(0.01 * config->parameter[NOISE], 1e-8), 1e-6);
    f.whitening = take_reals(&f.state, f.pitch * f.pitch);
    f.explained = take_reals(&f.state, f.pitch * f.pitch);
    f.mean = take_reals(&f.state, f.pitch);
    f.evidence = take_reals(&f.state, 2);
    double **vectors[] = {&f.features, &f.gain, &f.pending, &f.new_row, &f.weights, &f.precision};
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++)
        *vectors[i] = take_reals(&f.scratch, f.pitch);
    return f;
}

INLINE krlst open_state(const tw_config *config, void *state, void *scratch) {
    const krlst f = lay_out(config, state, scratch);
    clear_arena(scratch, f.scratch.used);
    return f;
}

static tw_needs needs(const tw_config *config) {
    const krlst f = lay_out(config, NULL, NULL);
    return (tw_needs){.state = f.state.used,
                      .scratch = f.scratch.used,
                      .history = config->taps - 1,
                      .weights = f.budget,
                      .work = f.pitch * (20.0 * f.pitch + 2.0 * f.d.dimensions + 25)};
}

/* explained = forgetting (explained + pending pending'), then product = explained x, in one pass.
 * A sample leaves its update pending, so that the matrix is read and written once per sample. */
static void settle(const krlst *f, ptrdiff_t n, double forgetting, const double *x,
                   double *product) {
    const ptrdiff_t pitch = f->pitch;
    double *pending = f->pending;
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        double *rows = f->explained + i * pitch;
        vec sums[LANES] = {0}, shares[LANES], factors[LANES];
        UNROLLED (r, LANES)
            shares[r] = splat(pending[i + r]), factors[r] = splat(x[i + r]);
        for (ptrdiff_t j = 0; j <= i; j += LANES) {
            const vec change = load(pending + j), factor = load(x + j);
            vec mirrored[2] = {load(product + j)};
            UNROLLED (r, LANES) {
                const vec entry = forgetting * (load(rows + r * pitch + j) + shares[r] * change);
                store(rows + r * pitch + j, entry);
                sums[r] += entry * factor;
                mirrored[r % 2] += entry * factors[r];
            }
            store(product + j, mirrored[0] + mirrored[1]);
        }
        store(product + i, sum_each(sums, LANES)); /* the diagonal block has no mirror image */
    }
    memset(pending, 0, pitch * sizeof(double));
}

/* All that is needed of W, in one pass: new_row = W' features, weights = W' mean, and, if W has
 * `changed`, precision = the diagonal of W'W. Then features = W kernel, the next sample's. */
INLINE void sweep_whitening(const krlst *f, ptrdiff_t n, bool changed) {
    const ptrdiff_t pitch = f->pitch;
    double *new_row = f->new_row, *weights = f->weights, *precision = f->precision;
    const double *kernel = f->d.kernel;
    for (ptrdiff_t j = 0; j < n; j += LANES) {
        store(new_row + j, splat(0)), store(weights + j, splat(0));
        if (changed)
            store(precision + j, splat(0));
    }
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        const double *rows = f->whitening + i * pitch;
        vec sums[LANES] = {0}, features[LANES], means[LANES];
        UNROLLED (r, LANES)
            features[r] = splat(f->features[i + r]), means[r] = splat(f->mean[i + r]);
        for (ptrdiff_t j = 0; j < n; j += LANES) {
            vec row = load(new_row + j), weight = load(weights + j), square = load(precision + j);
            const vec next = load(kernel + j);
            UNROLLED (r, LANES) {
                const vec entry = once(load(rows + r * pitch + j));
                row += entry * features[r];
                weight += entry * means[r];
                square += entry * entry;
                sums[r] += entry * next;
            }
            store(new_row + j, row), store(weights + j, weight);
            if (changed)
                store(precision + j, square);
        }
        store(f->features + i, sum_each(sums, LANES));
    }
}

/* Finds the row that W gains with the newcomer, centre n, and returns the centre whose removal
 * would change the function at it the least: |weight| / precision. */
static ptrdiff_t rank_centres(const krlst *f, ptrdiff_t n, double novelty, bool changed) {
    if (changed)
        sweep_whitening(f, n, true);
    else
        sweep_whitening(f, n, false);
    const double diagonal = 1 / sqrt(novelty), newest = f->mean[n];
    double *loss = f->weights;
    for (ptrdiff_t j = 0; j < n; j += LANES) {
        const vec row = -diagonal * load(f->new_row + j);
        store(f->new_row + j, row);
        store(loss + j, vabs(load(loss + j) + newest * row) / (load(f->precision + j) + row * row));
    }
    f->new_row[n] = diagonal;
    ptrdiff_t weakest = n;
    double least = fabs(newest) / diagonal;
    for (ptrdiff_t j = 0; j < n; j++)
        if (UNLIKELY(loss[j] < least))
            least = loss[weakest = j];
    return weakest;
}

INLINE void reflect(double *x, const double *mirror, ptrdiff_t count) {
    add_scaled(x, -real_dot(mirror, x, count), mirror, count);
}

/* Reflects the coordinates so that only the last, n, depends on the centre `leaving`. Then drops
 * that coordinate, and gives the newcomer the centre's place. */
static void replace_centre(const krlst *f, ptrdiff_t n, ptrdiff_t leaving) {
    const ptrdiff_t pitch = f->pitch, all = n + 1;
    double *mirror = f->new_row, *w_change = f->weights, *e_change = f->gain;
    for (ptrdiff_t i = 0; i < all; i++)
        mirror[i] = f->whitening[i * pitch + leaving];
    mirror[n] += copysign(sqrt(real_dot(mirror, mirror, all)), mirror[n]);
    rescale(mirror, sqrt(2 / real_dot(mirror, mirror, all)), all);
    reflect(f->mean, mirror, all);
    reflect(f->features, mirror, all);

    memset(w_change, 0, pitch * sizeof(double));
    subtract_rows(f->whitening, all, all, pitch, mirror, w_change);
    const double newcomers = w_change[n];
    w_change[n] = 0;
    for (ptrdiff_t i = n - 1; i >= 0; i--) { /* the last rows are still in the cache */
        add_scaled(f->whitening + i * pitch, mirror[i], w_change, n);
        f->whitening[i * pitch + leaving] = mirror[i] * newcomers;
    }

    settle(f, all, 1, mirror, e_change);
    add_scaled(e_change, -0.5 * real_dot(mirror, e_change, all), mirror, all);
    for (ptrdiff_t i = n - 1; i >= 0; i--) {
        double *e = f->explained + i * pitch;
        const double along = mirror[i], change = e_change[i];
        for (ptrdiff_t j = 0; j <= i; j += LANES)
            store(e + j, load(e + j) - along * load(e_change + j) - change * load(mirror + j));
    }
    for (ptrdiff_t i = n & -LANES; i < n; i++)
        f->explained[i * pitch + n] = 0;
    memset(f->whitening + n * pitch, 0, all * sizeof(double));
    memset(f->explained + n * pitch, 0, all * sizeof(double));
    mirror[n] = e_change[n] = 0;
    for (ptrdiff_t i = 0; i < f->d.dimensions; i++)
        f->d.centres[i * pitch + leaving] = f->d.centres[i * pitch + n];
}

INLINE void find_features(const krlst *f, const tw_config *config, const stretch *s, ptrdiff_t t) {
    read_point(&f->d, config, s, t);
    evaluate_kernel(&f->d, *f->d.size);
    multiply(f->whitening, *f->d.size, *f->d.size, f->pitch, f->d.kernel, f->features);
}

/* Conditions on one sample, whose novelty is a new coordinate n. Returns that novelty: the prior
 * variance at the input that the centres leave open. */
INLINE double condition(const krlst *f, const tw_config *config, ptrdiff_t n, double error) {
    const double forgetting = config->parameter[FORGETTING];
    const double novelty = MAX(1 + f->jitter - real_dot(f->features, f->features, n), f->jitter);
    settle(f, n, forgetting, f->features, f->gain);
    for (ptrdiff_t j = 0; j < n; j += LANES)
        store(f->gain + j, load(f->features + j) - load(f->gain + j));
    const double doubt = real_dot(f->features, f->gain, n);
    const double variance = MAX(doubt, 0) + novelty + config->parameter[NOISE] - f->jitter;
    f->gain[n] = sqrt(novelty);
    rescale(f->mean, sqrt(forgetting), n);
    add_scaled(f->mean, error / variance, f->gain, n + 1);
    add_scaled(f->pending, 1 / sqrt(variance), f->gain, n + 1);
    f->gain[n] = 0;
    f->evidence[0] = forgetting * f->evidence[0] + error * error / variance;
    f->evidence[1] = forgetting * f->evidence[1] + 1;
    return novelty;
}

static bool learn(const tw_config *config, void *state, const stretch *s) {
    const krlst f = open_state(config, state, s->scratch);
    const double fade = sqrt(config->parameter[FORGETTING]);
    bool changed = true;
    bool foreseen = false; /* the sample before has left this one's point and features */
    for (ptrdiff_t t = 0; t < s->count; t++) {
        const ptrdiff_t n = *f.d.size;
        if (!foreseen)
            find_features(&f, config, s, t);
        const double y = real_dot(f.features, f.mean, n);
        const double error = ((const sample *)s->d.re)[t] - fade * y;
        ((sample *)s->y.re)[t] = (sample)y;
        foreseen = fabs(error) < LARGEST_ERROR;
        if (UNLIKELY(!foreseen))
            continue;
        const double novelty = condition(&f, config, n, error);
        keep_point(&f.d, n);
        if (t + 1 < s->count) {
            read_point(&f.d, config, s, t + 1);
            evaluate_kernel(&f.d, n + 1);
        }
        const ptrdiff_t weakest = rank_centres(&f, n, novelty, changed);
        changed = n < f.budget || weakest < n;
        if (changed) {
            memcpy(f.whitening + n * f.pitch, f.new_row, (n + 1) * sizeof(double));
            f.features[n] = real_dot(f.new_row, f.d.kernel, n + 1);
        }
        if (n < f.budget) {
            ++*f.d.size;
            continue;
        }
        if (weakest < n)
            replace_centre(&f, n, weakest);
        f.mean[n] = f.pending[n] = f.features[n] = 0;
    }
    settle(&f, *f.d.size, 1, f.features, f.gain);
    /* The weights are W' mean, and the jitter keeps W's norm below 1e4. */
    if (sqrt(real_dot(f.mean, f.mean, *f.d.size)) < 1e-5 * SAMPLE_MAX)
        return true;
    sweep_whitening(&f, *f.d.size, false);
    return weights_fit(&f.d, f.weights);
}

/* At the input whose features are at hand. */
static double predictive_variance(const krlst *f, const tw_config *config) {
    const ptrdiff_t n = *f->d.size;
    double scale = config->parameter[SIGNAL_VARIANCE];
    if (isnan(scale))
        scale = f->evidence[1] > 0 ? f->evidence[0] / f->evidence[1] : 1;
    settle(f, n, 1, f->features, f->gain); /* nothing is pending, so it only multiplies */
    const double left = 1 - real_dot(f->features, f->gain, n);
    const bool noisy = config->parameter[ANSWER] == TW_MEASUREMENT_VARIANCE;
    return scale * (MAX(left, 0) + (noisy ? config->parameter[NOISE] : 0));
}

static void apply(const tw_config *config, void *state, const stretch *s) {
    const krlst f = open_state(config, state, s->scratch);
    const ptrdiff_t n = *f.d.size;
    sample *y = (sample *)s->y.re;
    if (config->parameter[ANSWER] != TW_MEAN) {
        for (ptrdiff_t t = 0; t < s->count; t++) {
            find_features(&f, config, s, t);
            y[t] = (sample)predictive_variance(&f, config);
        }
        return;
    }
    sweep_whitening(&f, n, false);
    for (ptrdiff_t t = 0; t < s->count; t++) {
        read_point(&f.d, config, s, t);
        evaluate_kernel(&f.d, n);
        y[t] = (sample)real_dot(f.d.kernel, f.weights, n);
    }
}

static void read_weights(const tw_config *config, void *state, void *scratch, real *weights) {
    const krlst f = open_state(config, state, scratch);
    sweep_whitening(&f, *f.d.size, false);
    give_weights(&f.d, f.weights, f.budget, weights);
}

/* mean = W K weights */
static void write_weights(const tw_config *config, void *state, void *scratch,
                          const real *weights) {
    const krlst f = open_state(config, state, scratch);
    const ptrdiff_t n = *f.d.size;
    take_weights(&f.d, weights, f.weights);
    for (ptrdiff_t j = 0; j < n; j++) {
        for (ptrdiff_t i = 0; i < f.d.dimensions; i++)
            f.d.point[i] = f.d.centres[i * f.pitch + j];
        evaluate_kernel(&f.d, n);
        f.gain[j] = real_dot(f.d.kernel, f.weights, n) + f.jitter * f.weights[j];
    }
    multiply(f.whitening, n, n, f.pitch, f.gain, f.mean);
}

static void exchange(const tw_config *config, void *state, void *scratch, tw_archive *archive) {
    const krlst f = lay_out(config, state, scratch);
    exchange_dictionary(archive, &f.d, f.budget);
    const ptrdiff_t n = f.budget;
    exchange_matrix(archive, "whitening", planes(f.whitening, 0), n, n, f.pitch);
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t j = 0; j < (i & -LANES); j++)
            f.explained[j * f.pitch + i] = f.explained[i * f.pitch + j];
    exchange_matrix(archive, "explained", planes(f.explained, 0), n, n, f.pitch);
    exchange_reals(archive, "mean", f.mean, n);
    exchange_reals(archive, "evidence", f.evidence, 2);
    require(archive, "evidence", f.evidence[0] >= 0 && f.evidence[1] >= 0);
}

static const algorithm table = {
    .parameters = "width budget noise forgetting signal_variance",
    .needs = needs,
    .learn = learn,
    .apply = apply,
    .read_weights = read_weights,
    .write_weights = write_weights,
    .exchange = exchange,
    .never_diverges = sizeof(sample) == sizeof(double), /* where LARGEST_ERROR bounds it */
};
TW_EXPORT(krlst, table);
