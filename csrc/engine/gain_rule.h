/* Rules of the form  w = (1 - step * leakage) * w + gain * conj(u),  where the scalar gain depends
 * on the error. A rule's file defines its gain and ends with GAIN_FILTER; the engine does the rest.
 *
 * The engine works a block at a time, with the per-sample algorithm's results. It takes all the
 * block's outputs from the weights at its start; `resolve` corrects them in order,
 *     y[m] += gain[j] * (u[m] . conj(u[j]))   for j < m,
 * finding each gain on the way; the engine then applies all the updates in one pass. */
#ifndef TW_GAIN_RULE_H
#define TW_GAIN_RULE_H

#include "../core/level.h"
#include "../core/transversal.h"

/* Every rule's first parameters; `eps` only if it is normalised. Its own follow. */
enum { STEP, LEAKAGE, EPS, RULE_PARAMETERS = 8, RULE_MEMORY = 4 };

typedef struct {
    real parameter[RULE_PARAMETERS]; /* EPS holds the value in force, never NaN */
    real memory[RULE_MEMORY];        /* the rule's own, saved with the filter; zero at the start */
    bool guarded;                    /* EPS is level.h's */
    real ceiling, peak;              /* see level.h */
    scalar overlap;                  /* of the block's first sample */
} rule_context;

typedef struct {
    scalar error;
    real energy;    /* u . conj(u) */
    scalar overlap; /* u . conj(the last u learned from), if the rule `uses_overlap` */
} sample;

enum { BLOCK_BITS = 3, BLOCK = 1 << BLOCK_BITS, LAG_PITCH = MAX(BLOCK, LANES) };
enum { LAG_VECTORS = LAG_PITCH / LANES };

/* A value for each of a block's samples, or for each lag. */
typedef struct {
    cvec vector[LAG_VECTORS];
} block_lanes;

/* Where a block of `size` keeps u[j + lag] . conj(u[j]). */
INLINE int product_index(int size, int j, int lag) {
    return size == BLOCK ? j * LAG_PITCH + lag : j * size - j * (j - 1) / 2 + lag;
}

/* Planes within a block, and between the products' planes, lie this far apart. */
enum { BLOCK_PLANE = 16, PRODUCT_PLANE = BLOCK * LAG_PITCH };

typedef struct {
    _Alignas(TW_ALIGNMENT) real outputs[PLANES * BLOCK_PLANE]; /* under the block's first weights */
    real gains[PLANES * BLOCK_PLANE];
    real products[PLANES * PRODUCT_PLANE];
} block;

/* Returns false, with nothing done, if an energy passes the ceiling. For blocks of 8,
 * block_queue.h has checked that. */
typedef bool resolver(rule_context *, block *, const stretch *, ptrdiff_t t);

/* So few weights are quickest in registers, a sample at a time. */
enum { FEW_WEIGHTS = IS_COMPLEX ? 3 : 4 };

/* Learns from t until `end`, or a sample that is too loud or not finite, and returns how far.
 * `before` is the regressor that came before t. */
typedef ptrdiff_t few_learner(rule_context *, const tw_config *, planar w, planar before,
                              const stretch *, ptrdiff_t t, ptrdiff_t end);

/* A rule_context, a sample and its gain for each channel of a bank. */
typedef struct {
    _Alignas(TW_ALIGNMENT) real parameter[RULE_PARAMETERS][BANK];
    real memory[RULE_MEMORY][BANK];
    real error[PLANES][BANK], energy[BANK], overlap[PLANES][BANK], gain[PLANES][BANK];
    bool guarded;
} rule_bank;

typedef struct {
    resolver *resolve[BLOCK_BITS + 1]; /* for blocks of 1, 2, 4 and 8 */
    few_learner *learn_few;
    void (*resolve_bank)(rule_bank *, ptrdiff_t vectors);
    bool normalised; /* it has an `eps`, for which NaN means level.h's */
    bool uses_overlap;
    bool linear; /* it is LMS, or NLMS if normalised: see linear_blocks.h */
    int memory;  /* how much of it the rule uses */
} gain_rule;

INLINE void keep_memory(const gain_rule *rule, real *memory, const rule_context *used) {
    UNROLLED (i, RULE_MEMORY)
        if (i < rule->memory)
            memory[i] = used->memory[i];
}

/* Notes a regressor's energy, unless it is too loud to learn from yet. */
INLINE bool below_ceiling(rule_context *c, real energy) {
    if (UNLIKELY(energy > c->ceiling))
        return false;
    c->peak = vmax(splat(c->peak), splat(energy))[0];
    return true;
}

INLINE bool resolve_block(scalar (*gain)(rule_context *, sample), const gain_rule *rule, int size,
                          rule_context *shared, block *b, const stretch *s, ptrdiff_t t) {
    real *products = b->products;
    const planar product = planes(products, PRODUCT_PLANE), d = advanced(s->d, t);
    const planar outputs = advanced(s->y, t);
    if (rule->normalised && size < BLOCK) {
        vec peak = splat(products[0]); /* as scalars, gcc takes these through integer registers */
        UNROLLED (j, size)
            peak = vmax(peak, splat(products[product_index(size, j, 0)]));
        if (!below_ceiling(shared, peak[0]))
            return false;
    }
    rule_context context = *shared; /* a copy that the stores below cannot alias */
    scalar y[BLOCK], latest = ZERO;
    UNROLLED (m, size)
        y[m] = at(planes(b->outputs, BLOCK_PLANE), m);
    UNROLLED (j, size) {
        sample now = {sub(at(d, j), y[j]), products[product_index(size, j, 0)], context.overlap};
        if (j) { /* the latest gain enters last, and by a single operation: all else waits on it */
            now.overlap = at(product, product_index(size, j - 1, 1));
            now.error = mul_sub(now.error, latest, now.overlap);
            y[j] = mul_add(y[j], latest, now.overlap);
        }
        put(outputs, j, y[j]);
        latest = gain(&context, now);
        put(planes(b->gains, BLOCK_PLANE), j, latest);
        UNROLLED (m, size)
            if (m > j + 1)
                y[m] = mul_add(y[m], latest, at(product, product_index(size, j, m - j)));
    }
    keep_memory(rule, shared->memory, &context);
    return true;
}

/* Where export_weights puts weight i. */
INLINE ptrdiff_t users_place(const tw_config *config, ptrdiff_t i) {
    return (i % config->inputs + 1) * config->taps - 1 - i / config->inputs;
}

/* Each update waits a sample, and the overlap makes up for it: again only one operation is between
 * one gain and the next error. */
INLINE ptrdiff_t learn_in_registers(scalar (*gain)(rule_context *, sample), const gain_rule *rule,
                                    const int n, rule_context *shared, const tw_config *config,
                                    planar weights, planar before, const stretch s, ptrdiff_t t,
                                    ptrdiff_t end) {
    const ptrdiff_t spacing = row_spacing(&s);
    rule_context context = *shared;
    planar u = regressor(config, &s, t);
    scalar w[FEW_WEIGHTS], last[FEW_WEIGHTS], latest = ZERO;
    ptrdiff_t place[FEW_WEIGHTS];
    UNROLLED (i, n) {
        w[i] = at(weights, i), last[i] = at(before, i);
        place[i] = s.trace ? users_place(config, i) : 0;
    }
    for (; t < end; t++, u = advanced(u, s.pitch)) {
        scalar row[FEW_WEIGHTS], y;
        sample now;
        UNROLLED (i, n) {
            row[i] = at(u, i * spacing);
            y = i ? mul_add(y, w[i], row[i]) : mul(w[i], row[i]);
            now.energy = i ? now.energy + abs2(row[i]) : abs2(row[i]);
            now.overlap = i ? mul_add(now.overlap, row[i], conjugate(last[i]))
                            : mul(row[i], conjugate(last[i]));
        }
        if (UNLIKELY(!isfinite(y.re) && s.screened))
            break;
        if (rule->normalised && UNLIKELY(now.energy > context.peak)) {
            if (now.energy > context.ceiling)
                break;
            context.peak = now.energy;
        }
        UNROLLED (i, n)
            w[i] = mul_add(w[i], latest, conjugate(last[i])), last[i] = row[i];
        if (UNLIKELY(s.trace != NULL))
            UNROLLED (i, n)
                packed_put(s.trace + t * s.trace_pitch, place[i], w[i]);
        now.error = mul_sub(sub(at(s.d, t), y), latest, now.overlap);
        put(s.y, t, mul_add(y, latest, now.overlap));
        latest = gain(&context, now);
    }
    UNROLLED (i, n)
        put(weights, i, mul_add(w[i], latest, conjugate(last[i])));
    shared->peak = context.peak;
    keep_memory(rule, shared->memory, &context);
    return t;
}

/* The rule is scalar code; the compiler spreads this loop over the lanes. */
INLINE void resolve_channels(scalar (*gain)(rule_context *, sample), const gain_rule *rule,
                             rule_bank *b, ptrdiff_t vectors, bool guarded) {
    for (ptrdiff_t first = 0; first < vectors * LANES; first += LANES)
        IN_LANES (l) {
            const ptrdiff_t c = first + l;
            rule_context context = {.guarded = guarded};
            UNROLLED (i, RULE_PARAMETERS)
                context.parameter[i] = b->parameter[i][c];
            UNROLLED (i, RULE_MEMORY)
                context.memory[i] = b->memory[i][c];
            const sample now = {{b->error[0][c], IS_COMPLEX ? b->error[IS_COMPLEX][c] : 0},
                                b->energy[c],
                                {b->overlap[0][c], IS_COMPLEX ? b->overlap[IS_COMPLEX][c] : 0}};
            const scalar found = gain(&context, now);
            b->gain[IS_COMPLEX][c] = found.im;
            b->gain[0][c] = found.re;
            UNROLLED (i, RULE_MEMORY)
                if (i < rule->memory)
                    b->memory[i][c] = context.memory[i];
        }
}

#define gain_needs SHARED(gain_needs)
#define gain_learn SHARED(gain_learn)
#define gain_try_sample SHARED(gain_try_sample)
#define gain_apply SHARED(gain_apply)
#define gain_read_weights SHARED(gain_read_weights)
#define gain_write_weights SHARED(gain_write_weights)
#define gain_exchange SHARED(gain_exchange)
#define gain_learn_bank SHARED(gain_learn_bank)
#define gain_bank_scratch SHARED(gain_bank_scratch)
uint64_t gain_learn_bank(const gain_rule *, const bank *);
size_t gain_bank_scratch(const tw_config *, ptrdiff_t channels, bool shared_input);
tw_needs gain_needs(const gain_rule *, const tw_config *);
bool gain_learn(const gain_rule *, const tw_config *, void *state, const stretch *);
bool gain_try_sample(const gain_rule *, const tw_config *, void *state, const stretch *);
void gain_apply(const tw_config *, void *state, const stretch *);
void gain_read_weights(const tw_config *, void *state, void *scratch, real *weights);
void gain_write_weights(const gain_rule *, const tw_config *, void *state, const real *weights);
void gain_exchange(const gain_rule *, const tw_config *, void *state, tw_archive *);

#define RESOLVER(size)                                                                             \
    static bool resolve_##size(rule_context *c, block *b, const stretch *s, ptrdiff_t t) {         \
        return resolve_block(gain, &rule, size, c, b, s, t);                                       \
    }

/* Exports the file's `gain` as an algorithm. The last arguments are gain_rule's traits. */
#define GAIN_FILTER(name, parameter_names, ...)                                                    \
    static resolver resolve_1, resolve_2, resolve_4, resolve_8;                                    \
    static few_learner learn_few;                                                                  \
    static void resolve_bank(rule_bank *, ptrdiff_t);                                              \
    static const gain_rule rule = {                                                                \
        {resolve_1, resolve_2, resolve_4, resolve_8}, learn_few, resolve_bank, __VA_ARGS__};       \
    static ptrdiff_t learn_few(rule_context *c, const tw_config *config, planar w, planar before,  \
                               const stretch *s, ptrdiff_t t, ptrdiff_t end) {                     \
        UNROLLED (i, FEW_WEIGHTS)                                                                  \
            if (weight_count(config) == i + 1)                                                     \
                t = learn_in_registers(gain, &rule, i + 1, c, config, w, before, *s, t, end);      \
        return t;                                                                                  \
    }                                                                                              \
    static void resolve_bank(rule_bank *b, ptrdiff_t vectors) {                                    \
        if (rule.normalised && b->guarded)                                                         \
            resolve_channels(gain, &rule, b, vectors, true);                                       \
        else                                                                                       \
            resolve_channels(gain, &rule, b, vectors, false);                                      \
    }                                                                                              \
    static uint64_t learn_bank(const bank *b) { return gain_learn_bank(&rule, b); }                \
    RESOLVER(1) RESOLVER(2) RESOLVER(4) RESOLVER(8) static tw_needs needs(const tw_config *c) {    \
        return gain_needs(&rule, c);                                                               \
    }                                                                                              \
    static bool learn(const tw_config *c, void *state, const stretch *s) {                         \
        return gain_learn(&rule, c, state, s);                                                     \
    }                                                                                              \
    static bool try_sample(const tw_config *c, void *state, const stretch *s) {                    \
        return gain_try_sample(&rule, c, state, s);                                                \
    }                                                                                              \
    static void write_weights(const tw_config *c, void *state, void *scratch, const real *w) {     \
        gain_write_weights(&rule, c, state, w);                                                    \
    }                                                                                              \
    static void exchange(const tw_config *c, void *state, void *scratch, tw_archive *archive) {    \
        gain_exchange(&rule, c, state, archive);                                                   \
    }                                                                                              \
    static const algorithm table = {.parameters = parameter_names,                                 \
                                    .needs = needs,                                                \
                                    .learn = learn,                                                \
                                    .apply = gain_apply,                                           \
                                    .read_weights = gain_read_weights,                             \
                                    .write_weights = write_weights,                                \
                                    .exchange = exchange,                                          \
                                    .screens_rows = true,                                          \
                                    .screens_applied_rows = true,                                  \
                                    .traces = true,                                                \
                                    .try_sample = try_sample,                                      \
                                    .learn_bank = learn_bank,                                      \
                                    .bank_scratch = gain_bank_scratch};                            \
    TW_EXPORT(name, table)

#endif
