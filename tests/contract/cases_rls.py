from reference.rls import prewindowed_rls, rls

import tapwise as tw
from contract import Case


def textbook(n):
    return {"forgetting": 1 - 0.1 / (n + 1), "regularization": 0.5}


CASES = [
    Case("RLS", tw.RLS, lambda n: {}, scale_free=True),
    Case("RLS_textbook", tw.RLS, textbook, rls, large=(131,)),
    Case("LatticeRLS", tw.LatticeRLS, lambda n: {}, layouts=("line",), scale_free=True),
    Case(
        "LatticeRLS_textbook",
        tw.LatticeRLS,
        textbook,
        prewindowed_rls,
        layouts=("line",),
        large=(131,),
    ),
]
