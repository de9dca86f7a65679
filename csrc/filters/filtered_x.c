/* Filtered-x NLMS (Morgan 1980; Widrow and others 1981), with the plant in the loop:
 *     speaker = w . u,   y = path * speaker,   v = estimate * x,
 *     w = (1 - step * leakage) * w + step * (d - y) * conj(v) / (eps + v . conj(v)).
 * When `live`, the plant is real: the caller's d is the measured error, and its y is the speaker.
 */
#include "../engine/lookahead.h"

enum { STEP, LEAKAGE, EPS, PATH_LENGTH, ESTIMATE_LENGTH, LIVE };
#define OWN_EPS EPS

typedef struct {
    ptrdiff_t path_length, estimate_length;
    planar path, estimate;
    real per_norm;           /* the estimate is held at unit energy, so that v has the level of x */
    planar filtered, spoken; /* the past of v and of the speaker, oldest first */
} own_state;

#include "../engine/direct_filter.h"

enum { PATH_PADDING = 16, FIR_TILE = 8 / PLANES, LONGEST_PIECE = 256 };

/* The table is `per_norm`, and the planes of both paths, each followed by zeros. */
INLINE own_state take_own(const tw_config *config, arena *memory) {
    own_state o = {(ptrdiff_t)config->parameter[PATH_LENGTH],
                   (ptrdiff_t)config->parameter[ESTIMATE_LENGTH]};
    real *table = (real *)config->table;
    o.per_norm = table[0];
    o.path = planes(table + 1, o.path_length + PATH_PADDING);
    o.estimate =
        planes(table + 1 + 2 * (o.path_length + PATH_PADDING), o.estimate_length + PATH_PADDING);
    o.filtered = take_planar(memory, weight_count(config) - config->inputs);
    o.spoken = take_planar(memory, o.path_length - 1);
    return o;
}

INLINE void exchange_own(const direct_filter *f, tw_archive *archive) {
    exchange_planar(archive, "filtered", f->own.filtered, f->n - f->config->inputs);
    exchange_planar(archive, "spoken", f->own.spoken, f->own.path_length - 1);
}

/* Both signals point past their history. */
typedef struct {
    planar filtered, spoken;
    planar played; /* the speaker through the whole stretch, when live */
    void *products;
} workspace;

INLINE workspace take_workspace(const direct_filter *f, arena *memory) {
    const ptrdiff_t inputs = f->config->inputs, spare = FIR_TILE * LANES;
    workspace w;
    w.filtered = advanced(take_planar(memory, f->n + longest_piece(inputs) * inputs + spare), f->n);
    w.spoken = advanced(take_planar(memory, f->own.path_length + LONGEST_PIECE + spare),
                        f->own.path_length);
    w.played = take_planar(memory, STRETCH);
    w.products = take(memory, 0);
    take_products(memory, f->n, inputs);
    return w;
}

/* to[i] is the sum of h[j] * from[i - j * pitch]. Reads and writes up to a whole tile. */
INLINE void convolve_tiles(planar to, planar h, ptrdiff_t length, planar from, ptrdiff_t pitch,
                           ptrdiff_t count, const int tile) {
    for (ptrdiff_t i = 0; i < count; i += tile * LANES) {
        cvec sum[FIR_TILE] = {0};
        for (ptrdiff_t j = 0; j < length; j++)
            UNROLLED (v, tile)
                sum[v] = cv_mul_add(sum[v], cv_splat(at(h, j)),
                                    cv_load(from, i + v * LANES - j * pitch));
        UNROLLED (v, tile)
            cv_store(to, i + v * LANES, sum[v]);
    }
}

NOINLINE void convolve(planar to, planar h, ptrdiff_t length, planar from, ptrdiff_t pitch,
                       ptrdiff_t count) {
    if (count > LANES)
        convolve_tiles(to, h, length, from, pitch, count, FIR_TILE);
    else
        convolve_tiles(to, h, length, from, pitch, count, 1);
}

/* Lays out the histories, and v for `count` samples from t. */
static void open_lines(const direct_filter *f, const workspace *w, const stretch *s, ptrdiff_t t,
                       ptrdiff_t count) {
    const own_state *o = &f->own;
    const ptrdiff_t inputs = f->config->inputs;
    copy(advanced(w->filtered, inputs - f->n), o->filtered, f->n - inputs);
    copy(advanced(w->spoken, 1 - o->path_length), o->spoken, o->path_length - 1);
    convolve(w->filtered, o->estimate, o->estimate_length, advanced(s->x, t * inputs), inputs,
             count * inputs);
}

static void close_lines(const direct_filter *f, const workspace *w, ptrdiff_t done) {
    const own_state *o = &f->own;
    const ptrdiff_t inputs = f->config->inputs;
    copy(o->filtered, advanced(w->filtered, (done + 1) * inputs - f->n), f->n - inputs);
    copy(o->spoken, advanced(w->spoken, done + 1 - o->path_length), o->path_length - 1);
}

/* What the speaker's samples before `now` bring to the microphone's next LANES. */
INLINE cvec sound_under_way(const own_state *o, planar now) {
    enum { CHAINS = 4 };
    cvec sum[CHAINS] = {0};
    ptrdiff_t j = 1;
    for (; j + CHAINS <= o->path_length; j += CHAINS)
        UNROLLED (k, CHAINS)
            sum[k] = cv_mul_add(sum[k], cv_splat(at(now, -j - k)), cv_load(o->path, j + k));
    for (; j < o->path_length; j++)
        sum[0] = cv_mul_add(sum[0], cv_splat(at(now, -j)), cv_load(o->path, j));
    return cv_add(cv_add(sum[0], sum[1]), cv_add(sum[2], sum[3]));
}

/* Returns how many of the samples it has learned. */
INLINE ptrdiff_t learn_piece(direct_filter *f, const workspace *w, const stretch s, real decay,
                             const bool leaky) {
    const own_state o = f->own;
    const real step = (real)f->config->parameter[STEP] * o.per_norm;
    const bool guarded = isnan(f->config->parameter[EPS]), live = f->config->parameter[LIVE];
    const real eps = guarded ? f->eps : f->eps * o.per_norm * o.per_norm;
    lookahead ahead =
        open_piece(f->w, regressor(f->config, &s, 0), advanced(w->filtered, s.pitch - f->n), f->n,
                   s.pitch, s.count, decay, w->products);
    const planar spoken = w->spoken;
    ptrdiff_t count = 0;
    for (; count < s.count; count++) {
        /* The speaker plays a rise in x before v shows it. */
        real newest = 0;
        for (ptrdiff_t k = 0; k < s.pitch; k++)
            newest += abs2(at(s.x, count * s.pitch + k));
        if (too_loud(f, MAX(energy_at(&ahead, count), newest)))
            break;
    }
    cvec sound = CV_ZERO;
    for (ptrdiff_t t = 0; t < count; t++) {
        if (t % LANES == 0)
            sound = sound_under_way(&o, advanced(spoken, t));
        const cvec speaker = output_at(&ahead, t, leaky);
        sound = cv_mul_add(sound, speaker, cv_load(o.path, 0));
        const scalar y = cv_lane(sound, 0);
        put(spoken, t, cv_lane(speaker, 0));
        put(s.y, t, y);
        const scalar error = live ? at(s.d, t) : sub(at(s.d, t), y);
        const scalar gain = scaled(error, normalised(step, eps, energy_at(&ahead, t)));
        move_on(&ahead, t, cv_splat(gain), leaky);
        sound = (cvec){shifted_down(sound.re, splat(0)), shifted_down(sound.im, splat(0))};
    }
    close_piece(&ahead, count);
    return count;
}

INLINE ptrdiff_t learn_run(direct_filter *f, const stretch *s, ptrdiff_t t, ptrdiff_t end) {
    const workspace w = take_workspace(f, &(arena){s->scratch});
    const double *parameter = f->config->parameter;
    const real decay = (real)(1 - parameter[STEP] * parameter[LEAKAGE]);
    while (t < end) {
        const stretch piece = part_of(s, t, MIN(end - t, longest_piece(s->pitch)));
        open_lines(f, &w, s, t, piece.count);
        const ptrdiff_t done = decay == 1 ? learn_piece(f, &w, piece, 1, false)
                                          : learn_piece(f, &w, piece, decay, true);
        if (parameter[LIVE]) {
            copy(advanced(w.played, t), w.spoken, done);
            for (ptrdiff_t m = 0; m < done; m++) /* the level guard judges by the noise alone */
                put(piece.d, m, add(at(piece.d, m), at(piece.y, m)));
        }
        close_lines(f, &w, done);
        t += done;
        if (done < piece.count)
            break;
    }
    f->overflowed = !all_finite(f->own.spoken, f->own.path_length - 1) ||
                    !all_finite(f->own.filtered, f->n - s->pitch);
    return t;
}

static bool learn_in_loop(const tw_config *config, void *state, const stretch *s) {
    const bool healthy = learn(config, state, s);
    if (config->parameter[LIVE]) {
        const direct_filter f = take_filter(config, &(arena){state});
        copy(s->y, take_workspace(&f, &(arena){s->scratch}).played, s->count);
    }
    return healthy;
}

static void apply_through_path(const tw_config *config, void *state, const stretch *s) {
    const direct_filter f = take_filter(config, &(arena){state});
    const workspace w = take_workspace(&f, &(arena){s->scratch});
    for (ptrdiff_t t = 0; t < s->count; t += longest_piece(s->pitch)) {
        stretch piece = part_of(s, t, MIN(s->count - t, longest_piece(s->pitch)));
        open_lines(&f, &w, s, t, piece.count);
        piece.y = w.spoken;
        apply_weights(config, f.w, &piece);
        if (config->parameter[LIVE])
            copy(advanced(s->y, t), w.spoken, piece.count);
        else
            convolve(advanced(s->y, t), f.own.path, f.own.path_length, w.spoken, 1, piece.count);
        close_lines(&f, &w, piece.count);
    }
}

static tw_needs needs(const tw_config *config) {
    arena state = {0}, scratch = {0};
    const direct_filter f = take_filter(config, &state);
    take_workspace(&f, &scratch);
    const ptrdiff_t history = MAX(config->taps, f.own.estimate_length) - 1;
    return (tw_needs){state.used, scratch.used, history, f.n,
                      3.0 * f.n + f.own.path_length + f.own.estimate_length * config->inputs};
}

static const algorithm table = {
    .parameters = "step leakage eps secondary_path estimate live",
    .needs = needs,
    .learn = learn_in_loop,
    .apply = apply_through_path,
    .read_weights = read_weights,
    .write_weights = write_weights,
    .exchange = exchange,
    .apply_moves_state = true,
};
TW_EXPORT(filtered_x, table);
