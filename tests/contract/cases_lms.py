from reference.lms import lms, nlms

import tapwise as tw
from contract import Case

CASES = [
    Case("LMS", tw.LMS, lambda n: {"step": 0.3 / (n + 2)}, lms),
    Case("LMS_leaky", tw.LMS, lambda n: {"step": 0.3 / (n + 2), "leakage": 0.2}, lms),
    Case("NLMS", tw.NLMS, lambda n: {}, scale_free=True),
    Case("NLMS_eps", tw.NLMS, lambda n: {"step": 0.7, "eps": 0.1}, nlms),
    Case("NLMS_leaky", tw.NLMS, lambda n: {"step": 0.7, "eps": 0.1, "leakage": 0.01}, nlms),
]
