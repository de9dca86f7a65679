/* Least squares by gradient descent on mini-batches, with momentum:
 *
 *     velocity = momentum velocity + step mean((y - weights.z) z);   weights += velocity */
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

INLINE void standardise(const workspace *w, ptrdiff_t j, vec x, vec *output, vec *energy) {
    const vec z = (x - load(w->centre + j)) * load(w->scale + j);
    store(w->row + j, z);
    *output += z * load(w->weights + j);
    *energy += z * z;
}

/* Leaves z in w->row, adds z.z to `energy` and returns weights.z. Meanwhile fetches `next`. */
INLINE double take_row(const workspace *w, const double *x, const double *next, ptrdiff_t features,
                       vec *energy) {
    vec output = splat(0);
    ptrdiff_t j = 0;
    for (; j + LANES <= features; j += LANES) {
        __builtin_prefetch(next + j);
        standardise(w, j, load(x + j), &output, energy);
    }
    __builtin_prefetch(next + j);
    __builtin_prefetch(next + features - 1);
    standardise(w, j, load_first(x + j, features - j), &output, energy);
    return sum_lanes(output);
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

static double descend(tw_descent *state, const double *x, const double *y, const int64_t *order,
                      ptrdiff_t count, void *scratch) {
    tw_descent descent = *state; /* a local copy stays in registers across the stores */
    const workspace w = lay_out(state, scratch);
    const ptrdiff_t features = descent.features;
    const size_t bytes = (features + 1) * sizeof(double);
    const ptrdiff_t ahead = 4 + LOOK_AHEAD / bytes;
    memset(scratch, 0, w.bytes);
    memcpy(w.centre, descent.centre, bytes);
    memcpy(w.scale, descent.scale, bytes);
    memcpy(w.weights, descent.weights, bytes);
    memcpy(w.velocity, descent.velocity, bytes);
    const uint64_t mode = flush_denormals();

    double loss = 0, batch_loss = 0;
    for (ptrdiff_t i = 0, held = 0; i < count; i++) {
        const int64_t row = order[i], next = order[MIN(i + ahead, count - 1)];
        __builtin_prefetch(y + next);
        vec energy = splat(0);
        const double error =
            y[row] - take_row(&w, x + row * features, x + next * features, features, &energy);
        loss += error * error;
        if (descent.batch == 1)
            move(&w, descent.momentum, next_step(&descent, sum_lanes(energy)) * error, w.row);
        else {
            add_scaled(w.gradient, error, w.row, w.size);
            batch_loss += error * error;
            if (++held < descent.batch && i + 1 < count)
                continue;
            const double slope = real_dot(w.gradient, w.gradient, w.size);
            const double step = next_step(&descent, slope / (held * batch_loss + DBL_MIN));
            move(&w, descent.momentum, step / held, w.gradient);
            memset(w.gradient, 0, w.size * sizeof(double));
            held = 0, batch_loss = 0;
        }
    }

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
static void add_moments(const double *x, ptrdiff_t rows, ptrdiff_t columns, double before,
                        double *mean, double *scatter, double *scratch) {
    double *restrict sums = scratch, *restrict squares = scratch + columns;
    for (const double *row = x; row < x + rows * columns; row += columns)
        for (ptrdiff_t j = 0; j < columns; j++) {
            const double distance = row[j] - x[j];
            sums[j] += distance;
            squares[j] += distance * distance;
        }
    const double share = rows / (before + rows);
    for (ptrdiff_t j = 0; j < columns; j++) {
        const double offset = sums[j] / rows, shift = x[j] + offset - mean[j];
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
