import numpy as np
import pytest
from plain import plain_loops
from signals import fresh, length_for, signals

import tapwise as tw

MATHEWS, ANG, BENVENISTE = (
    {"rule": rule, "rate": 1e-9, "min_step": 1e-12, "max_step": 1}
    for rule in ("mathews", "ang", "benveniste")
)

# By plain loop: title, class, keywords, the loop's parameters after the step, target.
RULES = {
    "sign_error": ("SignLMS, error", tw.SignLMS, {}, (0, 0), 2),
    "lmf": ("LMF", tw.LMF, {}, (0, 0), 2),
    "nlmf": ("LMF, normalised", tw.LMF, {"normalized": True, "eps": 1}, (1, 0), 2),
    "gmcc": ("GMCC", tw.GMCC, {"sharpness": 0.5}, (0.5, 0), 2),
    "llncosh": ("Llncosh", tw.Llncosh, {"sharpness": 3}, (3, 0), 2),
    "gngd": ("GNGD", tw.GNGD, {"eps": 1}, (1, 0.1), 2),
    "mathews": ("VariableStepLMS, Mathews", tw.VariableStepLMS, MATHEWS, (0, 1e-9), 2),
    "ang": ("VariableStepLMS, Ang", tw.VariableStepLMS, ANG, (0.95, 1e-9), 1),
    "benveniste": ("VariableStepLMS, Benveniste", tw.VariableStepLMS, BENVENISTE, (0, 1e-9), 1),
    "sign_data": ("SignLMS, data", tw.SignLMS, {"sign": "data"}, (0, 0), 1),
    "sign_sign": ("SignLMS, both", tw.SignLMS, {"sign": "both"}, (0, 0), 1),
    "ipnlms": ("IPNLMS", tw.IPNLMS, {"eps": 1}, (1, -0.5), 1),
    "affine_projection": ("AffineProjection, order 4", tw.AffineProjection, {"eps": 1}, (1, 4), 1),
    "block_lms": ("BlockLMS, block 16", tw.BlockLMS, {"block": 16}, (16,), 1),
}  # fmt: skip


@pytest.mark.parametrize("taps", [16, 61, 128, 512])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("rule", RULES)
def test_line(race, rule, dtype, taps):
    title, kind, keywords, parameters, target = RULES[rule]
    step = 0.1 if "eps" in keywords else 0.02 / taps
    x, d = signals(length_for(12 * taps + 1000), dtype)
    ours = fresh(kind(taps, step=step, dtype=dtype, **keywords), x, d)
    loops = plain_loops("lms_family", rule, x, d, taps, step, *parameters)
    for loop in loops.values():
        np.testing.assert_allclose(loop()[0][:100], ours().output[:100], atol=1e-4)
    race(
        "The LMS family on a delay line",
        f"{title}, {dtype}, {taps} taps",
        ours,
        loops,
        len(d),
        target,
    )
