/* Least squares by gradient descent on mini-batches, with momentum:
 *
 *     velocity = momentum velocity + step mean(share (y - weights.z) z);   weights += velocity */
#include "api.h"
#include "dense.h"

enum { LOOK_AHEAD = 1024 }; /* bytes of shuffled rows on their way from memory, at least */

typedef struct {
    ptrdiff_t size;
    double *centre, *scale, *weights, *velocity, *row, *gradient;
    size_t bytes;
} workspace;

static workspace lay_out(const tw_descent *descent, void *scratch) {
    arena memory = {scratch, 0};
    workspace w = {.size = padded(descent->features + 1)};
    double **arrays[] = {&w.centre, &w.scale, &w.weights, &w.velocity, &w.row, &w.gradient};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        *arrays[i] = take_reals(&memory, w.size);
    w.bytes = memory.used;
    return w;
}

static size_t scratch_bytes(const tw_descent *descent) { return lay_out(descent, NULL).bytes; }

INLINE ptrdiff_t rows_ahead(ptrdiff_t features) { return 4 + LOOK_AHEAD / (8 * features + 8); }

/* The target and the end of a row that is soon to come; `standardised` fetches the rest. */
INLINE void fetch_row(const double *x, const double *y, int64_t next, ptrdiff_t features) {
    __builtin_prefetch(y + next);
    __builtin_prefetch(x + (next + 1) * features - 1);
}

/* A vector of z, from entry j. */
INLINE vec standardised(const workspace *w, const double *x, int64_t row, int64_t next,
                        ptrdiff_t features, ptrdiff_t j) {
    __builtin_prefetch(x + next * features + j);
    const double *from = x + row * features + j;
    const vec entries = j + LANES <= features ? load(from) : load_first(from, features - j);
    return (entries - load(w->centre + j)) * load(w->scale + j);
}

/* `curvature` is |gradient|^2 / mean(error^2). Its inverse is Polyak's step, which for one row
 * takes its error to zero. */
INLINE double next_step(tw_descent *descent, double curvature) {
    const double slowing = 1 + descent->decay * descent->updates++;
    if (!descent->automatic)
        return descent->step / slowing;
    const double step = descent->step / sqrt(slowing), reach = 1 - descent->momentum;
    return UNLIKELY(step * curvature > reach) ? reach / curvature : step;
}

INLINE void move(const workspace *w, double momentum, double gain, const double *direction) {
    if (momentum == 0)
        add_scaled(w->weights, gain, direction, w->size);
    else
        for (ptrdiff_t j = 0; j < w->size; j += LANES) {
            const vec velocity = momentum * load(w->velocity + j) + gain * load(direction + j);
            store(w->velocity + j, velocity);
            store(w->weights + j, load(w->weights + j) + velocity);
        }
}

/* One row per step, without momentum. Each update waits for the next row's pass, and that row's
 * output is corrected for it, so that a row need not wait for the one before. */
INLINE double descend_rows(tw_descent *descent, const workspace *w, const double *shares,
                           const double *x, const double *y, const int64_t *order,
                           ptrdiff_t count) {
    const ptrdiff_t features = descent->features, ahead = rows_ahead(features);
    double loss = 0, gain = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        const int64_t row = order[i], next = order[MIN(i + ahead, count - 1)];
        fetch_row(x, y, next, features);
        vec output = splat(0), overlap = splat(0), energy = splat(0);
        for (ptrdiff_t j = 0; j < w->size; j += LANES) {
            const vec z = standardised(w, x, row, next, features, j);
            const vec weights = load(w->weights + j), before = load(w->row + j);
            output += z * weights, overlap += z * before, energy += z * z;
            store(w->weights + j, weights + gain * before);
            store(w->row + j, z);
        }
        const double error = y[row] - sum_lanes(output) - gain * sum_lanes(overlap);
        const double share = shares ? shares[row] : 1;
        gain =
            next_step(descent, descent->automatic ? share * sum_lanes(energy) : 0) * share * error;
        loss += share * error * error;
    }
    add_scaled(w->weights, gain, w->row, w->size);
    return loss;
}

/* The same for rows of one vector, with the workspace in registers. */
INLINE double descend_short_rows(tw_descent *descent, const workspace *w, const double *x,
                                 const double *y, const int64_t *order, ptrdiff_t count) {
    vec centre = load(w->centre), scale = load(w->scale), weights = load(w->weights), row = {0};
    const workspace held = {.size = LANES,
                            .centre = (double *)&centre,
                            .scale = (double *)&scale,
                            .weights = (double *)&weights,
                            .row = (double *)&row};
    const double loss = descend_rows(descent, &held, descent->shares, x, y, order, count);
    store(w->weights, weights);
    return loss;
}

INLINE double descend_batches(tw_descent *descent, const workspace *w, const double *x,
                              const double *y, const int64_t *order, ptrdiff_t count) {
    const ptrdiff_t features = descent->features, ahead = rows_ahead(features);
    double loss = 0, batch_loss = 0;
    for (ptrdiff_t i = 0, held = 0; i < count; i++) {
        const int64_t row = order[i], next = order[MIN(i + ahead, count - 1)];
        fetch_row(x, y, next, features);
        vec output = splat(0), energy = splat(0);
        for (ptrdiff_t j = 0; j <= features; j += LANES) {
            const vec z = standardised(w, x, row, next, features, j);
            output += z * load(w->weights + j), energy += z * z;
            store(w->row + j, z);
        }
        const double error = y[row] - sum_lanes(output);
        const double share = descent->shares ? descent->shares[row] : 1, pull = share * error;
        loss += pull * error;
        if (descent->batch == 1) {
            move(w, descent->momentum, next_step(descent, share * sum_lanes(energy)) * pull,
                 w->row);
            continue;
        }
        add_scaled(w->gradient, pull, w->row, w->size);
        batch_loss += pull * error;
        if (++held < descent->batch && i + 1 < count)
            continue;
        const double slope = real_dot(w->gradient, w->gradient, w->size);
        const double step = next_step(descent, slope / (held * batch_loss + DBL_MIN));
        move(w, descent->momentum, step / held, w->gradient);
        memset(w->gradient, 0, w->size * sizeof(double));
        held = 0, batch_loss = 0;
    }
    return loss;
}

static double descend(tw_descent *state, const double *x, const double *y, const int64_t *order,
                      ptrdiff_t count, void *scratch) {
    tw_descent descent = *state; /* a local copy stays in registers across the stores */
    const workspace w = lay_out(state, scratch);
    const size_t bytes = (descent.features + 1) * sizeof(double);
    clear_arena(scratch, w.bytes);
    memcpy(w.centre, descent.centre, bytes);
    memcpy(w.scale, descent.scale, bytes);
    memcpy(w.weights, descent.weights, bytes);
    memcpy(w.velocity, descent.velocity, bytes);
    const uint64_t mode = flush_denormals();
    double loss;
    if (descent.batch > 1 || descent.momentum != 0)
        loss = descend_batches(&descent, &w, x, y, order, count);
    else if (descent.features < LANES)
        loss = descend_short_rows(&descent, &w, x, y, order, count);
    else if (descent.shares)
        loss = descend_rows(&descent, &w, descent.shares, x, y, order, count);
    else
        loss = descend_rows(&descent, &w, NULL, x, y, order, count);
    restore_float_mode(mode);
    memcpy(descent.weights, w.weights, bytes);
    memcpy(descent.velocity, w.velocity, bytes);
    state->updates = descent.updates;
    return loss;
}

/* Fisher-Yates on the top 53 bits of Knuth's 64-bit congruential generator. NumPy's shuffle takes
 * as long as the descent itself. */
static void shuffle(int64_t *order, ptrdiff_t count, uint64_t seed) {
    for (ptrdiff_t i = count - 1; i > 0; i--) {
        seed = seed * 6364136223846793005u + 1442695040888963407u;
        const ptrdiff_t j = (ptrdiff_t)((double)(int64_t)(seed >> 11) * 0x1p-53 * (double)(i + 1));
        const int64_t moved = order[j];
        order[j] = order[i];
        order[i] = moved;
    }
}

/* Sums are taken about the first row, so an offset costs no digits and a constant has no scatter.
 */
static void add_moments(const double *x, const double *shares, ptrdiff_t rows, ptrdiff_t columns,
                        double before, double *mean, double *scatter, double *scratch) {
    enum { BLOCK = 32 }; /* rows whose sums stay in registers */
    double *sums = scratch, *squares = scratch + padded(columns);
    memset(scratch, 0, 2 * padded(columns) * sizeof(double));
    for (ptrdiff_t begin = 0; begin < rows; begin += BLOCK)
        for (ptrdiff_t j = 0; j < columns; j += LANES) {
            const ptrdiff_t count = MIN(columns - j, LANES);
            const vec origin = load_first(x + j, count);
            vec sum = splat(0), square = splat(0);
            for (ptrdiff_t i = begin; i < MIN(begin + BLOCK, rows); i++) {
                const vec distance = load_first(x + i * columns + j, count) - origin;
                const vec pull = shares ? shares[i] * distance : distance;
                sum += pull, square += pull * distance;
            }
            store(sums + j, load(sums + j) + sum);
            store(squares + j, load(squares + j) + square);
        }
    double added = shares ? 0 : rows;
    for (ptrdiff_t i = 0; shares && i < rows; i++)
        added += shares[i];
    const double share = added / (before + added);
    for (ptrdiff_t j = 0; j < columns; j++) {
        const double offset = sums[j] / added, shift = x[j] + offset - mean[j];
        scatter[j] += fabs(squares[j] - offset * sums[j]) + before * share * shift * shift;
        mean[j] += share * shift;
    }
}

static const tw_descent_kernels kernels = {
    .scratch_bytes = scratch_bytes,
    .descend = descend,
    .shuffle = shuffle,
    .add_moments = add_moments,
};
TW_EXPORT(descent, kernels);
