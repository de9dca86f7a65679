"""Mathews' variable-step LMS."""

from ._variable_step import VariableStepFilter


class FilterVSLMS_Mathews(VariableStepFilter):
    """``last_mu += ro * e * last_e * (x @ last_x)``, then LMS at that step."""

    kind = "VSLMS_Mathews"
    _kernel = "mathews"
