#include "simulate.h"
#include "terms.h"

static const tw_narx narx = {
    .values = term_values,
    .dots = term_dots,
    .simulate = simulate,
    .ahead = predict_ahead,
    .differentiate = differentiate,
};
TW_EXPORT(narx, narx);
