/* How variable-step LMS moves its step, given the squared error's downhill `slope` along it. */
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
INLINE real move_step(const real *parameter, real *memory, real slope, real energy) {
    real step = current_step(parameter, memory);
    if (isnan(parameter[RATE])) {
        const real size = MATH(fabs)(slope), usual = memory[USUAL_SLOPE];
        if (size > REAL_MIN)
            step += (real)0.04 * step * (slope / (usual + size));
        memory[USUAL_SLOPE] += (real)0.02 * (size - usual);
    } else
        step += parameter[RATE] * slope;
    const real highest =
        isnan(parameter[MAX_STEP]) ? 1 / MAX(energy, SILENT_ENERGY) : parameter[MAX_STEP];
    step = step < parameter[MIN_STEP] ? parameter[MIN_STEP] : step;
    step = step > highest ? highest : step;
    return memory[LAST_STEP] = step;
}

#endif
