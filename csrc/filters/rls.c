/* Recursive least squares, in factored form: w minimises
 *     sum over k of forgetting^age * |d[k] - w . u[k]|^2  +  a prior that is forgotten likewise.
 * The target's column of the factor gives each a-priori error, so the weights themselves are solved
 * for only on request. */
#include "rls_lanes.h"
#include "rls_shared.h"

static planar current_weights(const tw_config *config, void *state) {
    const rls r = take_rls(config, &(arena){state});
    return r.count->shrinkage.warmup ? r.start_weights : solved_weights(&r);
}

static void apply(const tw_config *config, void *state, const stretch *s) {
    apply_weights(config, current_weights(config, state), s);
}

static void read_weights(const tw_config *config, void *state, void *scratch, real *weights) {
    export_weights(config, current_weights(config, state), weights);
}

/* What the filter knows of its inputs stays; only the solution moves. */
static void write_weights(const tw_config *config, void *state, void *scratch,
                          const real *weights) {
    const rls r = take_rls(config, &(arena){state});
    import_weights(config, r.w, weights);
    copy(r.start_weights, r.w, r.n);
    for (ptrdiff_t i = 0; i < r.n; i++) {
        const planar row = factor_row(&r.factor, i);
        put(row, r.n, dot(advanced(row, i), advanced(r.w, i), r.n - i));
    }
    r.count->solved = true;
}

static void exchange(const tw_config *config, void *state, void *scratch, tw_archive *archive) {
    const rls r = take_rls(config, &(arena){state});
    if (!archive->loading)
        solved_weights(&r);
    r.count->solved = true;
    exchange_planar(archive, "weights", r.w, r.n);
    exchange_planar(archive, "start_weights", r.start_weights, r.n);
    exchange_doubles(archive, "energy", r.factor.energy, r.n);
    exchange_matrix(archive, "unit", r.factor.unit, r.n, r.n + 1, r.factor.pitch);
    for (ptrdiff_t i = 0; i < r.n; i++) {
        require(archive, "energy", r.factor.energy[i] >= 0);
        for (ptrdiff_t j = 0; j <= i; j++)
            require(archive, "unit",
                    !abs2(sub(at(factor_row(&r.factor, i), j), from_real(i == j))));
    }
    exchange_windup(archive, &r.guard, r.n);
    exchange_shrinkage(archive, &r.count->shrinkage, r.n);
    exchange_count(archive, "phase", &r.count->phase, WINDUP_BLOCK - 1);
    exchange_count(archive, "awake", &r.count->awake, 1);
    exchange_count(archive, "holding", &r.count->holding, 1);
}

/* Lanes that stand idle, or a factor too large for the cache, favour one channel at a time. */
INLINE bool suits_lanes(const tw_config *config, ptrdiff_t channels) {
    return weight_count(config) <= MOST_LANE_WEIGHTS && 8 * channels >= 5 * padded(channels);
}

static size_t bank_scratch(const tw_config *config, ptrdiff_t channels, bool shared_input) {
    arena lanes = {0}, shared = {0};
    if (suits_lanes(config, channels))
        take_lane_groups(config, &lanes, (lane_group[BANK / LANES]){0});
    if (shared_input && weight_count(config) <= MOST_SHARED_WEIGHTS)
        take_shared_group(config, &shared);
    return MAX(lanes.used, shared.used);
}

/* Whether half of the vector of channels from `first` are in step with its first or its last. */
static bool mostly_in_step(const bank *b, int first, int count) {
    int matches = 2;
    for (int c = first + 1; c < first + count - 1 && 2 * matches <= count; c++)
        matches += in_step(b, first, c) || in_step(b, first + count - 1, c);
    return 2 * matches > count;
}

static uint64_t learn_bank(const bank *b) {
    const bool sharing = !b->x.channel && b->count >= FEWEST_SHARED_ROWS;
    const bool lanes = suits_lanes(b->configs, b->all_channels);
    uint64_t waiting = 0;
    for (int first = 0; first < b->channels; first += LANES) {
        const int count = MIN(b->channels - first, LANES);
        if (sharing && (!lanes || mostly_in_step(b, first, count)))
            waiting |= channels_from(first, count);
    }
    uint64_t done = lanes ? learn_in_lanes(b, ~waiting) : 0;
    while (waiting) {
        const int leader = __builtin_ctzll(waiting);
        uint64_t members = (uint64_t)1 << leader;
        for (int c = leader + 1; c < b->channels; c++)
            members |= (uint64_t)(waiting >> c & 1 && in_step(b, leader, c)) << c;
        waiting &= ~members;
        done |= learn_shared(b, members);
    }
    return done;
}

static const algorithm table = {
    .parameters = "forgetting regularization windup_guard",
    .needs = needs,
    .start = start,
    .learn = learn,
    .apply = apply,
    .read_weights = read_weights,
    .write_weights = write_weights,
    .exchange = exchange,
    .traces = true,
    .screens_rows = true,
    .learn_bank = learn_bank,
    .bank_scratch = bank_scratch,
    .screens_applied_rows = true,
};
TW_EXPORT(rls, table);
