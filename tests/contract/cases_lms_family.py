from reference import lms_family as reference

import tapwise as tw
from contract import Case


def case(name, kind, rule, step, /, **keywords):
    """`step` is for one weight; unless the rule is normalised, it shrinks with their number."""
    normalised = "eps" in keywords or "normalize" in keywords
    return Case(
        name, kind, lambda n: {"step": step if normalised else step / (n + 2), **keywords}, rule
    )


def variable_step(name, **keywords):
    return case(name, tw.VariableStepLMS, reference.variable_step, 0.1, **keywords)


CASES = [
    case("SignLMS", tw.SignLMS, reference.sign_lms, 0.03),
    case("SignLMS_normalised", tw.SignLMS, reference.sign_lms, 0.03, normalize=1.0),
    case("SignLMS_data", tw.SignLMS, reference.sign_lms, 0.2, sign="data"),
    case(
        "SignLMS_both",
        tw.SignLMS,
        reference.sign_lms,
        0.03,
        sign="both",
        normalize=1.0,
        leakage=0.1,
    ),
    case("LMF", tw.LMF, reference.lmf, 0.02),
    case("LMF_eps", tw.LMF, reference.lmf, 0.03, normalized=True, eps=2.0),
    Case("LMF_normalised", tw.LMF, lambda n: {"normalized": True}, scale_free=True),
    case("GMCC", tw.GMCC, reference.gmcc, 0.3, sharpness=0.3),
    case("GMCC_shape", tw.GMCC, reference.gmcc, 0.1, sharpness=0.5, shape=2.7),
    case("Llncosh", tw.Llncosh, reference.llncosh, 0.1, sharpness=2.0),
    Case("GNGD", tw.GNGD, lambda n: {}, scale_free=True),
    case("GNGD_eps", tw.GNGD, reference.gngd, 0.5, eps=2.0, rate=0.1),
    variable_step("VariableStepLMS", rule="ang"),
    variable_step("VariableStepLMS_mathews", rule="mathews", rate=1e-5),
    variable_step("VariableStepLMS_benveniste", rule="benveniste", rate=1e-9, max_step=0.02),
    Case("IPNLMS", tw.IPNLMS, lambda n: {}, scale_free=True),
    case("IPNLMS_eps", tw.IPNLMS, reference.ipnlms, 0.4, alpha=0.2, eps=0.1),
    Case("AffineProjection", tw.AffineProjection, lambda n: {}, scale_free=True),
    case(
        "AffineProjection_eps",
        tw.AffineProjection,
        reference.affine_projection,
        0.4,
        order=7,
        eps=0.5,
        leakage=0.01,
    ),
    case("BlockLMS", tw.BlockLMS, reference.block_lms, 0.1, block=7),
    case(
        "BlockLMS_normalised",
        tw.BlockLMS,
        reference.block_lms,
        0.02,
        block=70,
        normalize=1.0,
        leakage=0.1,
    ),
]
