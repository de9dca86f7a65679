from reference.rls import rls

import tapwise as tw
from contract import Case


def textbook(n):
    return {"forgetting": 1 - 0.1 / (n + 1), "regularization": 0.5}


CASES = [
    Case("RLS", tw.RLS, lambda n: {}, scale_free=True),
    Case("RLS_textbook", tw.RLS, textbook, rls, large=(131,)),
]
