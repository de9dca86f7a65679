from reference.filtered_x import filtered_x

import tapwise as tw
from contract import Case

PATHS = {"secondary_path": [0.2, 1.5, 0.6, -0.3, 0, 0.1, 0.05], "estimate": [0.1, 1.4, 0.7, -0.2]}
TEXTBOOK = {**PATHS, "step": 0.1, "eps": 2.0}
# On rows a missing input reaches as far as the estimate does; tests/test_noise_control.py has them.
SHARED = {"transversal": False, "layouts": ("line", "both")}

CASES = [
    Case("FilteredXLMS", tw.FilteredXLMS, lambda n: PATHS, scale_free=True, **SHARED),
    Case(
        "FilteredXLMS_leaky",
        tw.FilteredXLMS,
        lambda n: {**TEXTBOOK, "leakage": 0.05},
        filtered_x,
        **SHARED,
    ),
]
