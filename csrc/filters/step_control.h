/* How variable-step LMS moves its step, given the step's `effect` on the output.
 * The squared error's downhill slope is Re(conj(error) * effect). */
#ifndef TW_STEP_CONTROL_H
#define TW_STEP_CONTROL_H

#include "../core/level.h"

/* The parameters that all its rules begin with. */
#define STEP_PARAMETERS "step leakage rate min_step max_step"
enum { FIRST_STEP, RATE = 2, MIN_STEP, MAX_STEP, STEP_PARAMETER_COUNT };

/* What it remembers. All is zero at the start, and a step of zero stands for the first. */
enum { LAST_STEP, USUAL_SLOPE, LAST_ERROR, STEP_MEMORY = LAST_ERROR + PLANES };

INLINE real current_step(const real *parameter, const real *memory) {
    return memory[LAST_STEP] != 0 ? memory[LAST_STEP] : parameter[FIRST_STEP];
}

/* With a `rate`, step += rate * slope. Without, the step changes by a share of itself that depends
 * only on how the slope compares with its usual size. With no `max_step`, no update overshoots. */
INLINE real move_step(const real *parameter, real *memory, scalar error, scalar effect,
                      real energy) {
    real step = current_step(parameter, memory);
    packed_put(memory + LAST_ERROR, 0, error);
    if (isnan(parameter[RATE])) {
        const real slope = mul(conjugate(error), effect).re;
        const real size = MATH(fabs)(slope), usual = memory[USUAL_SLOPE];
        step += (real)0.04 * step * (slope / (usual + REAL_MIN + size));
        memory[USUAL_SLOPE] += (real)0.02 * (size - usual);
    } else
        step = mul_add(from_real(step), conjugate(error), scaled(effect, parameter[RATE])).re;
    const real highest =
        isnan(parameter[MAX_STEP]) ? 1 / MAX(energy, SILENT_ENERGY) : parameter[MAX_STEP];
    step = step < parameter[MIN_STEP] ? parameter[MIN_STEP] : step;
    step = step > highest ? highest : step;
    return memory[LAST_STEP] = step;
}

#endif
