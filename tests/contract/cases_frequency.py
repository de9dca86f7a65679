from reference.frequency import block_lms

import tapwise as tw
from contract import Case

LINES = ("line", "both")
LMS = tw.FrequencyDomainLMS


def plain(n):
    return {"block": 6 if n < 100 else 80, "step": 0.3 / (n + 10), "normalized": False}


CASES = [
    Case("FrequencyDomainLMS", LMS, lambda n: {}, layouts=LINES, scale_free=True),
    Case("FrequencyDomainLMS_plain", LMS, plain, block_lms, layouts=LINES),
    Case(
        "FrequencyDomainLMS_unconstrained",
        LMS,
        lambda n: {"block": 3, "constrained": False},
        dtypes=("float64", "complex64"),
        layouts=("line",),
        transversal=False,
        scale_free=True,
    ),
    Case("EchoCanceller", tw.EchoCanceller, lambda n: {"block": 8}, layouts=LINES, scale_free=True),
]
