/* Running a polynomial model on its own outputs, and the derivatives of that run. The outputs are
 * overwritten row by row, so that later rows read simulated values. */
#ifndef TW_NARX_SIMULATE_H
#define TW_NARX_SIMULATE_H

#include "../core/simd.h"
#include "api.h"

INLINE double all_but_last_factor(double coef, const double *row, const int64_t *offsets,
                                  ptrdiff_t degree) {
    for (ptrdiff_t j = 0; j < degree - 1; j++)
        coef *= row[offsets[j]];
    return coef;
}

/* Consecutive terms that have ones for all but their last `factors`. */
typedef struct {
    ptrdiff_t count, first;
    const int64_t *offsets; /* of the first of those factors */
} part;

INLINE part part_at(const tw_model *model, ptrdiff_t index, ptrdiff_t degree, ptrdiff_t factors) {
    const ptrdiff_t first = model->first[index];
    return (part){model->first[index + 1] - first, first,
                  model->terms.offsets + (first + 1) * degree - factors};
}

/* Term t's coefficient is coef[t * pitch].
 *
 * Terms and factors that wait for the newest output come last, so that the CPU works on the others
 * while the row before is still under way. Summing in pairs halves the chain of additions. */
INLINE double sum_terms(part p, const double *coef, ptrdiff_t pitch, const double *row,
                        ptrdiff_t degree, ptrdiff_t factors) {
    const ptrdiff_t last = factors - 1;
    const int64_t *a = p.offsets;
    double sum = 0;
    coef += p.first * pitch;
    if (p.count & 1) {
        sum = all_but_last_factor(*coef, row, a, factors) * row[a[last]];
        coef += pitch, a += degree;
    }
    for (ptrdiff_t pairs = p.count >> 1;; pairs -= 4)
        UNROLLED (i, 4) {
            if (pairs == i)
                return sum;
            const int64_t *b = a + degree;
            sum += all_but_last_factor(coef[0], row, a, factors) * row[a[last]] +
                   all_but_last_factor(coef[pitch], row, b, factors) * row[b[last]];
            coef += 2 * pitch, a += 2 * degree;
        }
}

INLINE double sum_all(const tw_model *model, ptrdiff_t output, const double *row,
                      ptrdiff_t degree) {
    return sum_terms(part_at(model, output, degree, degree), model->coef, 1, row, degree, degree);
}

enum { UNROLLED_DEGREE = 3 };

/* The same for the model of a tw_grouping, which has a part for each output and number of factors.
 * `held` may have the parts of a lone output. */
INLINE double sum_groups(const tw_model *model, const part *held, const double *gains,
                         ptrdiff_t output, const double *row, ptrdiff_t degree) {
    double sum = -0.0; /* which the compiler need not add */
    UNROLLED (i, UNROLLED_DEGREE)
        if (i < degree)
            sum += sum_terms(held ? held[i] : part_at(model, output * degree + i, degree, i + 1),
                             gains, TW_GAIN_ROWS, row, degree, i + 1);
    for (ptrdiff_t i = UNROLLED_DEGREE; i < degree; i++)
        sum += sum_terms(part_at(model, output * degree + i, degree, i + 1), gains, TW_GAIN_ROWS,
                         row, degree, i + 1);
    return sum;
}

INLINE double evaluate(const tw_model *model, ptrdiff_t output, const double *row) {
    switch (model->terms.degree) { /* a constant degree unrolls the products */
    case 1:
        return sum_all(model, output, row, 1);
    case 2:
        return sum_all(model, output, row, 2);
    case 3:
        return sum_all(model, output, row, 3);
    default:
        return sum_all(model, output, row, model->terms.degree);
    }
}

/* The gains need no output, so they are found ahead of the run, for many rows at once. */
static void find_gains(const tw_model *model, const tw_grouping *grouping, ptrdiff_t begin) {
    enum { TILE = REGISTERS / 4 };
    const ptrdiff_t degree = model->terms.degree;
    for (ptrdiff_t g = 0; g < grouping->groups.terms.count; g++)
        for (ptrdiff_t i = 0; i < TW_GAIN_ROWS; i += TILE * LANES) {
            const double *rows = model->terms.signals + begin + i;
            vec sums[TILE] = {0}, products[TILE];
            for (int64_t t = grouping->first[g]; t < grouping->first[g + 1]; t++) {
                UNROLLED (v, TILE)
                    products[v] = splat(model->coef[t]);
                for (ptrdiff_t j = t * degree; j < (t + 1) * degree; j++)
                    if (grouping->is_input[j])
                        UNROLLED (v, TILE)
                            products[v] *= load(rows + model->terms.offsets[j] + v * LANES);
                UNROLLED (v, TILE)
                    sums[v] += products[v];
            }
            UNROLLED (v, TILE)
                store(grouping->gains + g * TW_GAIN_ROWS + i + v * LANES, sums[v]);
        }
}

/* Tells a gap in the data from an overflow, once an output has come out not finite. */
NOINLINE bool reads_missing(const tw_model *model, ptrdiff_t output, const double *row) {
    const ptrdiff_t degree = model->terms.degree;
    for (int64_t i = model->first[output] * degree; i < model->first[output + 1] * degree; i++)
        if (!isfinite(row[model->terms.offsets[i]]))
            return true;
    return false;
}

/* Runs the rows from `k` up to `end`, by their groups, or for a `degree` of 0 term by term. */
INLINE ptrdiff_t run_rows(const tw_model *model, const tw_model *groups, const double *gains,
                          ptrdiff_t k, ptrdiff_t end, const uint8_t *given, bool hold,
                          uint8_t *restrict skipped, const ptrdiff_t outputs,
                          const ptrdiff_t degree) {
    const bool grouped = degree > 0;
    const bool lone = outputs == 1 && degree <= UNROLLED_DEGREE;
    part held[UNROLLED_DEGREE] = {0};
    UNROLLED (i, UNROLLED_DEGREE)
        if (lone && i < degree)
            held[i] = part_at(groups, i, degree, i + 1);
    double *signals = model->terms.signals;
    for (; k < end; k++, gains += grouped) {
        if (given && given[k])
            continue;
        for (ptrdiff_t output = 0, at = k; output < outputs; output++, at += model->rows) {
            const double value =
                grouped ? sum_groups(groups, lone ? held : NULL, gains, output, signals + k, degree)
                        : evaluate(model, output, signals + k);
            if (UNLIKELY(!isfinite(value))) {
                if (!reads_missing(model, output, signals + k))
                    return k;
                skipped[at] = 1;
                if (hold && k > 0)
                    signals[at] = signals[at - 1];
            } else
                signals[at] = value;
        }
    }
    return end;
}

/* Simulates the rows that are not `given` (rows). An output that reads a missing value is marked in
 * `skipped` (outputs, rows), and keeps what stood there or, with `hold`, repeats the row before.
 * `given` may be NULL, and so may `skipped` if nothing is missing. Returns the row that overflowed,
 * or `end`. */
static ptrdiff_t simulate(const tw_model *model, const tw_grouping *grouping, ptrdiff_t k,
                          ptrdiff_t end, const uint8_t *given, bool hold, uint8_t *skipped) {
    const tw_model groups = grouping->groups;
    const ptrdiff_t outputs = model->outputs, degree = groups.terms.degree;
    for (ptrdiff_t stop; (stop = k + TW_GAIN_ROWS) <= end;) {
        find_gains(model, grouping, k);
#define RUN(outputs, degree)                                                                       \
    run_rows(model, &groups, grouping->gains, k, stop, given, hold, skipped, outputs, degree)
        k = outputs > 1 || degree > UNROLLED_DEGREE ? RUN(outputs, degree)
            : degree == 1                           ? RUN(1, 1)
            : degree == 2                           ? RUN(1, 2)
                                                    : RUN(1, 3);
        if (k < stop)
            return k;
    }
    return run_rows(model, NULL, NULL, k, end, given, hold, skipped, outputs, 0);
}

/* Replaces each `wanted` row by its prediction from `steps` rows earlier. Going backwards, a run
 * only overwrites measurements that no later run needs. Returns the row whose run overflowed, or
 * `end`. */
static ptrdiff_t predict_ahead(const tw_model *model, ptrdiff_t begin, ptrdiff_t end,
                               const uint8_t *wanted, ptrdiff_t steps) {
    double *signals = model->terms.signals;
    for (ptrdiff_t target = end - 1; target >= begin; target--) {
        if (!wanted[target])
            continue;
        for (ptrdiff_t k = target + 1 - steps; k <= target; k++)
            for (ptrdiff_t output = 0; output < model->outputs; output++) {
                const double value = evaluate(model, output, signals + k);
                if (!isfinite(value) && !reads_missing(model, output, signals + k))
                    return target;
                signals[output * model->rows + k] = isfinite(value) ? value : NAN;
            }
    }
    return end;
}

/* Writes each term's value to `gradient`, and adds up df/dv for the fed-back outputs v. */
INLINE void differentiate_terms(const tw_model *model, ptrdiff_t output, const double *row,
                                const tw_feedback *feedback, double *gradient) {
    const ptrdiff_t degree = model->terms.degree;
    for (int64_t t = model->first[output]; t < model->first[output + 1]; t++) {
        const int64_t *offsets = model->terms.offsets + t * degree;
        const int64_t *slots = feedback->slots + t * degree;
        double before = 1;
        for (ptrdiff_t j = 0; j < degree; j++) {
            if (slots[j] >= 0) {
                double slope = model->coef[t] * before;
                for (ptrdiff_t later = j + 1; later < degree; later++)
                    slope *= row[offsets[later]];
                feedback->slopes[slots[j]] += slope;
            }
            before *= row[offsets[j]];
        }
        gradient[t] = before;
    }
}

/* Differentiates the outputs that a simulation `made` (outputs, rows) by the coefficients, into
 * `jacobian` (outputs, rows, terms), which starts as zeros:
 *
 *     dy[k]/dc = terms(k) + the sum over fed-back outputs v of  df/dv(k) dv/dc. */
static void differentiate(const tw_model *model, ptrdiff_t begin, ptrdiff_t end,
                          const uint8_t *made, const tw_feedback *feedback, double *jacobian) {
    const ptrdiff_t count = model->terms.count;
    for (ptrdiff_t k = begin; k < end; k++)
        for (ptrdiff_t output = 0, at = k; output < model->outputs; output++, at += model->rows) {
            if (!made[at])
                continue;
            double *restrict gradient = jacobian + at * count;
            differentiate_terms(model, output, model->terms.signals + k, feedback, gradient);
            for (ptrdiff_t v = 0; v < feedback->count; v++) {
                const double *earlier = jacobian + (feedback->offsets[v] + k) * count;
                const double slope = feedback->slopes[v];
                feedback->slopes[v] = 0;
                if (slope != 0)
                    for (ptrdiff_t t = 0; t < count; t++)
                        gradient[t] += slope * earlier[t];
            }
        }
}

#endif
