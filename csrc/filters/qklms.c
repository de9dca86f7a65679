/* Quantised kernel LMS (Chen, Zhao, Zhu and Principe 2012).
 *
 * An input further than `radius` from every centre becomes a centre with coefficient step e.
 * Otherwise step e goes to the nearest centre's coefficient. */
#include "dictionary.h"

enum { WIDTH, BUDGET, STEP, RADIUS };

typedef struct {
    dictionary d;
    ptrdiff_t budget;
    double *coefficients;
    arena state, scratch;
} qklms;

INLINE qklms lay_out(const tw_config *config, void *state, void *scratch) {
    qklms f = {.budget = config->parameter[BUDGET], .state = {state}, .scratch = {scratch}};
    f.d = take_dictionary(&f.state, &f.scratch, config, f.budget, config->parameter[WIDTH]);
    f.coefficients = take_reals(&f.state, f.d.pitch);
    return f;
}

static tw_needs needs(const tw_config *config) {
    const qklms f = lay_out(config, NULL, NULL);
    return (tw_needs){.state = f.state.used,
                      .scratch = f.scratch.used,
                      .history = config->taps - 1,
                      .weights = f.budget,
                      .work = f.budget * (2.0 * f.d.dimensions + 25)};
}

INLINE double output(const qklms *f, const tw_config *config, const stretch *s, ptrdiff_t t) {
    read_point(&f->d, config, s, t);
    evaluate_kernel(&f->d, *f->d.size);
    const double y = real_dot(f->d.kernel, f->coefficients, padded(*f->d.size));
    ((sample *)s->y.re)[t] = (sample)y;
    return y;
}

/* The centre with the largest kernel, which goes to `closeness`. */
INLINE ptrdiff_t nearest_centre(const dictionary *d, double *closeness) {
    vec largest = splat(0);
    for (ptrdiff_t j = 0; j < *d->size; j += LANES)
        largest = vmax(largest, load(d->kernel + j));
    *closeness = max_lane(largest);
    ptrdiff_t j = 0;
    while (j + LANES < *d->size && !any_lane((mask)(load(d->kernel + j) == *closeness)))
        j += LANES;
    while (j + 1 < *d->size && d->kernel[j] != *closeness)
        j++;
    return j;
}

static bool learn(const tw_config *config, void *state, const stretch *s) {
    const qklms f = lay_out(config, state, s->scratch);
    const double given = config->parameter[RADIUS];
    const double radius = isnan(given) ? 0.25 : given * f.d.inverse_width;
    /* The kernel at the radius, less its rounding, so that a point on the edge is inside. */
    const double edge = exp(-0.5 * radius * radius) * (1 - 1e-14);
    for (ptrdiff_t t = 0; t < s->count; t++) {
        const double error = ((const sample *)s->d.re)[t] - output(&f, config, s, t);
        double change = config->parameter[STEP] * error, closeness;
        ptrdiff_t j = nearest_centre(&f.d, &closeness);
        if (closeness <= edge) {
            if (*f.d.size < f.budget)
                keep_point(&f.d, j = (*f.d.size)++);
            else /* with no room left, project the update onto the nearest centre */
                change *= closeness;
        }
        f.coefficients[j] += change;
    }
    return weights_fit(&f.d, f.coefficients);
}

static void apply(const tw_config *config, void *state, const stretch *s) {
    const qklms f = lay_out(config, state, s->scratch);
    for (ptrdiff_t t = 0; t < s->count; t++)
        output(&f, config, s, t);
}

static void read_weights(const tw_config *config, void *state, void *scratch, real *weights) {
    const qklms f = lay_out(config, state, scratch);
    give_weights(&f.d, f.coefficients, f.budget, weights);
}

static void write_weights(const tw_config *config, void *state, void *scratch,
                          const real *weights) {
    const qklms f = lay_out(config, state, scratch);
    take_weights(&f.d, weights, f.coefficients);
}

static void exchange(const tw_config *config, void *state, void *scratch, tw_archive *archive) {
    const qklms f = lay_out(config, state, scratch);
    exchange_dictionary(archive, &f.d, f.budget);
    exchange_reals(archive, "coefficients", f.coefficients, f.budget);
}

static const algorithm table = {
    .parameters = "width budget step radius",
    .needs = needs,
    .learn = learn,
    .apply = apply,
    .read_weights = read_weights,
    .write_weights = write_weights,
    .exchange = exchange,
};
TW_EXPORT(qklms, table);
