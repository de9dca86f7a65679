from reference.kernel import krlst, qklms
from support import REAL

import tapwise as tw
from contract import Case


def tracker(n):
    return {"width": 0.7 * n**0.5, "budget": 4 + n % 15, "noise": 0.05, "forgetting": 0.99}


def quantised(n):
    return {"width": n**0.5, "step": 0.4, "radius": 0.9 * n**0.5, "budget": 30 + n}


CASES = [
    Case("KRLST", tw.KRLST, tracker, krlst, dtypes=REAL, large=(), transversal=False),
    Case("QKLMS", tw.QKLMS, quantised, qklms, dtypes=REAL, large=(257,), transversal=False),
]
