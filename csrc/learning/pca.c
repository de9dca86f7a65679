/* Online PCA by updating a truncated URV decomposition (after Stewart 1992).
 *
 * The scatter matrix of the centred rows is held as (R B)'(R B): the rows of B are orthonormal and
 * R is upper triangular, with one spare column. A new row adds one direction; rotations fold it in,
 * and the weakest direction is dropped. Nothing is inverted, so silence and rank-deficient data
 * need no guard. If the directions cover all the features, B stays the identity. */
#include "api.h"
#include "dense.h"

#define NEGLIGIBLE 1e-280 /* a square below this is about to go denormal */

enum { BLOCK = 8 }; /* rows that enter R together when B is the identity */

/* An aligned, padded copy of the state, and room to work. */
typedef struct {
    ptrdiff_t features, rank, pitch, width; /* the pitch of B, and that of R */
    double *mean, *basis, *triangle;
    double *rest, *along, *found, *block;
    size_t bytes;
} tracker;

static tracker lay_out(const tw_pca *pca, void *scratch) {
    arena memory = {scratch, 0};
    tracker t = {.features = pca->features, .rank = pca->rank};
    t.pitch = padded(t.features), t.width = padded(t.rank + 1);
    t.mean = take_reals(&memory, t.pitch);
    t.basis = take_reals(&memory, (t.rank + PANEL) * t.pitch);
    t.triangle = take_reals(&memory, t.rank * t.width);
    t.rest = take_reals(&memory, t.pitch);
    t.along = take_reals(&memory, t.width);
    t.found = take_reals(&memory, t.width);
    t.block = take_reals(&memory, BLOCK * t.width);
    t.bytes = memory.used;
    return t;
}

static size_t scratch_bytes(const tw_pca *pca) { return lay_out(pca, NULL).bytes; }

typedef struct {
    double cosine, sine;
} rotation;

/* The rotation that takes (a, b) to (length, 0). */
INLINE rotation rotation_onto(double a, double b) {
    const double square = a * a + b * b;
    if (square < NEGLIGIBLE)
        return (rotation){1, 0};
    const double inverse = sqrt(square) * (1 / square); /* the root and the division overlap */
    return (rotation){a * inverse, b * inverse};
}

INLINE void rotate_rows(rotation g, double *a, double *b, ptrdiff_t begin, ptrdiff_t end) {
    for (ptrdiff_t j = begin & -LANES; j < end; j += LANES) {
        const vec first = load(a + j), second = load(b + j);
        store(a + j, g.cosine * first + g.sine * second);
        store(b + j, g.cosine * second - g.sine * first);
    }
}

/* The same for columns i and j of R, down to row `last`. */
INLINE void rotate_columns(const tracker *t, rotation g, ptrdiff_t i, ptrdiff_t j, ptrdiff_t last) {
    for (double *row = t->triangle; last >= 0; last--, row += t->width) {
        const double first = row[i], second = row[j];
        row[i] = g.cosine * first + g.sine * second;
        row[j] = g.cosine * second - g.sine * first;
    }
}

/* Moves the part of `rest` that lies in the basis to `along`; returns the energy left. */
static double project_out(const tracker *t) {
    multiply(t->basis, t->rank, t->pitch, t->pitch, t->rest, t->found);
    subtract_rows(t->basis, t->rank, t->pitch, t->pitch, t->found, t->rest);
    add_scaled(t->along, 1, t->found, t->rank);
    return real_dot(t->rest, t->rest, t->pitch);
}

/* Splits `rest` into its coordinates `along` the basis and one new unit direction. */
static void split_row(const tracker *t) {
    memset(t->along, 0, t->width * sizeof(double));
    const double once = project_out(t), twice = project_out(t);
    /* What a second pass still shrinks was rounding error, with no direction of its own. */
    const bool novel = twice > 0.5 * once && twice > NEGLIGIBLE;
    t->along[t->rank] = novel ? sqrt(twice) : 0;
    rescale(t->rest, novel ? 1 / sqrt(twice) : 0, t->pitch);
}

/* Rotates the new row into R, which fills R's spare column. */
static void absorb_row(const tracker *t) {
    const ptrdiff_t rank = t->rank;
    for (ptrdiff_t i = 0; i < rank; i++) {
        double *row = t->triangle + i * t->width;
        const rotation g = rotation_onto(row[i], t->along[i]);
        for (ptrdiff_t j = i & -LANES; j <= rank; j += LANES) {
            const vec old = load(row + j), fresh = load(t->along + j);
            store(row + j, g.cosine * old + g.sine * fresh);
            store(t->along + j, keep(~first_lanes(i + 1 - j), g.cosine * fresh - g.sine * old));
        }
    }
    /* Of R's last row and what is left of the new one, keep the stronger combination. */
    double *last = t->triangle + (rank - 1) * t->width + rank - 1;
    const double left = t->along[rank];
    double excess = last[0] * last[0] + last[1] * last[1] - left * left;
    double coupling = 2 * last[1] * left;
    const double size = fabs(excess) + fabs(coupling);
    if (size < NEGLIGIBLE)
        return;
    excess /= size, coupling /= size;
    const double gap = sqrt(excess * excess + coupling * coupling);
    const rotation g =
        excess >= 0 ? rotation_onto(gap + excess, coupling) : rotation_onto(coupling, gap - excess);
    last[0] *= g.cosine;
    last[1] = g.cosine * last[1] + g.sine * left;
}

/* Empties R's spare column by turning the basis towards the new direction. */
static void turn_basis(const tracker *t) {
    for (ptrdiff_t i = t->rank - 1; i >= 0; i--) {
        double *row = t->triangle + i * t->width;
        const rotation g = rotation_onto(row[i], row[t->rank]);
        rotate_columns(t, g, i, t->rank, i);
        row[t->rank] = 0;
        rotate_rows(g, t->basis + i * t->pitch, t->rest, 0, t->pitch);
    }
}

/* Lets strong directions rise, so that the last one is the one worth giving up. */
static void sort_directions(const tracker *t) {
    const rotation exchange = {0, 1};
    for (ptrdiff_t i = t->rank - 2; i >= 0; i--) {
        double *upper = t->triangle + i * t->width, *lower = upper + t->width;
        /* The margin keeps equals from trading places at every row. */
        if (upper[i + 1] * upper[i + 1] + lower[i + 1] * lower[i + 1] <= 1.1 * upper[i] * upper[i])
            continue;
        rotate_columns(t, exchange, i, i + 1, i + 1);
        rotate_rows(exchange, t->basis + i * t->pitch, t->basis + (i + 1) * t->pitch, 0, t->pitch);
        rotate_rows(rotation_onto(upper[i], lower[i]), upper, lower, i, t->rank);
        lower[i] = 0;
    }
}

/* Takes `count` rows into R by Householder reflections, which need one root per column. */
INLINE void reflect_rows(const tracker *t, double *rows, const int count) {
    for (ptrdiff_t i = 0; i < t->rank; i++) {
        double *row = t->triangle + i * t->width, lead[BLOCK], energy = 0;
        UNROLLED (r, count) {
            lead[r] = rows[r * t->width + i];
            energy += lead[r] * lead[r];
        }
        if (energy < NEGLIGIBLE)
            continue;
        const double length = sqrt(row[i] * row[i] + energy),
                     head = row[i] + copysign(length, row[i]);
        const double gain = 1 / (length * fabs(head));
        for (ptrdiff_t j = i & -LANES; j < t->rank; j += LANES) {
            vec overlap = head * load(row + j);
            UNROLLED (r, count)
                overlap += lead[r] * load(rows + r * t->width + j);
            overlap = keep(~first_lanes(i - j), gain * overlap);
            store(row + j, load(row + j) - head * overlap);
            UNROLLED (r, count)
                store(rows + r * t->width + j, load(rows + r * t->width + j) - lead[r] * overlap);
        }
    }
}

/* Takes in the rows held in `block`, each older than the next by `fade`. */
static void absorb_block(const tracker *t, ptrdiff_t held, double fade) {
    if (fade < 1) {
        double share = 1;
        for (ptrdiff_t r = held - 1; r >= 0; r--, share *= fade)
            rescale(t->block + r * t->width, share, t->width);
        rescale(t->triangle, share, t->rank * t->width);
    }
    if (held == BLOCK)
        reflect_rows(t, t->block, BLOCK);
    for (ptrdiff_t r = 0; held < BLOCK && r < held; r++)
        reflect_rows(t, t->block + r * t->width, 1);
}

/* Welford's update with weights that fade. Leaves `rest` scaled as the scatter matrix takes it. */
static void follow_mean(const tracker *t, double forgetting, double energy, tw_pca_totals *totals) {
    const double before = forgetting * totals->weight, share = 1 / (before + 1);
    totals->rows += 1;
    totals->weight = before + 1;
    totals->pairs = forgetting * forgetting * totals->pairs + 2 * before;
    totals->scatter = forgetting * totals->scatter + before * share * energy;
    add_scaled(t->mean, share, t->rest, t->pitch);
    rescale(t->rest, sqrt(before * share), t->pitch);
}

static ptrdiff_t learn_rows(const tracker *t, const tw_pca *pca, const double *row,
                            ptrdiff_t count) {
    const double fade = sqrt(pca->forgetting);
    ptrdiff_t held = 0;
    for (ptrdiff_t k = 0; k < count; k++, row += t->features) {
        for (ptrdiff_t j = 0; j < t->features; j += LANES)
            store(t->rest + j,
                  load_first(row + j, MIN(t->features - j, LANES)) - load(t->mean + j));
        const double energy = real_dot(t->rest, t->rest, t->pitch);
        if (UNLIKELY(!(energy < 1 / NEGLIGIBLE))) {
            if (reals_finite(row, t->features))
                return k;
            continue;
        }
        follow_mean(t, pca->forgetting, energy, pca->totals);
        if (t->rank == t->features) {
            for (ptrdiff_t j = 0; j < t->pitch; j += LANES)
                store(t->block + held * t->width + j, load(t->rest + j));
            if (++held == BLOCK)
                absorb_block(t, BLOCK, fade), held = 0;
            continue;
        }
        if (fade < 1)
            rescale(t->triangle, fade, t->rank * t->width);
        split_row(t);
        absorb_row(t);
        turn_basis(t);
        sort_directions(t);
    }
    if (held)
        absorb_block(t, held, fade);
    return count;
}

static void move_rows(bool in, double *packed, double *work, ptrdiff_t rows, ptrdiff_t columns,
                      ptrdiff_t pitch) {
    for (ptrdiff_t i = 0; i < rows; i++, packed += columns, work += pitch)
        memcpy(in ? work : packed, in ? packed : work, columns * sizeof(double));
}

static void move_state(bool in, const tw_pca *pca, const tracker *t) {
    move_rows(in, pca->mean, t->mean, 1, t->features, t->pitch);
    move_rows(in, pca->basis, t->basis, t->rank, t->features, t->pitch);
    move_rows(in, pca->triangle, t->triangle, t->rank, t->rank, t->width);
}

static ptrdiff_t learn(const tw_pca *pca, const double *rows, ptrdiff_t count, void *scratch) {
    const tracker t = lay_out(pca, scratch);
    clear_arena(scratch, t.bytes);
    move_state(true, pca, &t);
    const uint64_t mode = flush_denormals();
    const ptrdiff_t done = learn_rows(&t, pca, rows, count);
    restore_float_mode(mode);
    move_state(false, pca, &t);
    return done;
}

static const tw_pca_kernels kernels = {.scratch_bytes = scratch_bytes, .learn = learn};
TW_EXPORT(pca, kernels);
