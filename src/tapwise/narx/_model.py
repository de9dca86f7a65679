"""The NARX estimator."""

from __future__ import annotations

import copy
import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._estimator import SaveableEstimator
from tapwise._parameters import real_number
from tapwise._rls import RLS
from tapwise.narx import _report, _tracking
from tapwise.narx._equations import Equations
from tapwise.narx._fitted import FittedModel
from tapwise.narx._record import Flags, Floats, Record, read_record
from tapwise.narx._refinement import refine
from tapwise.narx._structure import find_structure
from tapwise.narx._terms import Delays, Table, check_table

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from numpy.typing import ArrayLike
    from typing_extensions import Self

    from tapwise.narx._selection import Progress

_ROWS_TO_SELECT = 20  # in a first call of partial_fit, unless n_terms says how many it takes


class NARX(FittedModel, SaveableEstimator):
    """A polynomial in delayed inputs and outputs, with its terms chosen from the data.

    It follows scikit-learn's conventions, and does not need scikit-learn.

    Parameters
    ----------
    n_terms : int, or one per output, optional
        How many terms to choose, not counting the intercept; fewer if no more are independent.
        By default `criterion` decides.
    max_delay : int
        The longest delay. Inputs start at delay 0, outputs at delay 1.
    poly_degree : int
        The most factors in a term.
    delays : mapping, optional
        For some signals, by name: a longest delay of their own, or a list of delays.
    candidates : sequence of str, optional
        Terms to choose from, such as ``"y[k-1]*u0[k]^2"``, instead of all up to `poly_degree`.
    terms : sequence of str, or a mapping from each output's name to one, optional
        The model's terms. Nothing is then selected.
    fit_intercept : bool
        Whether the model has a constant.
    shared_terms : bool
        Choose one set of terms for all outputs, by canonical correlation, not one for each.
    criterion : {"ebic", "bic", "aic"}
        The extended BIC also charges for the number of candidates, so keeps fewest false terms.
    max_terms : int
        The most terms that `criterion` may choose.
    refine : bool
        After least squares, fit the coefficients to the error of the free run. This removes the
        bias that noise on the measured output causes. Needs SciPy.
    forgetting : float
        In `partial_fit`, the factor by which older rows fade with each new one.
    progress : bool or callable
        Print each term as it is chosen, or call ``progress(count, term, share_explained)``.

    Attributes
    ----------
    coef_ : ndarray, (terms,) or (outputs, terms)
        One for each of `terms_`; zero where an output does not use a term.
    intercept_ : float, or ndarray of shape (outputs,)
    input_names_, output_names_ : list of str
        A data frame's column names; otherwise u0, u1, ... and y, or y0, y1, ...

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> y = [0.4]
    >>> for _ in range(99):
    ...     y.append(3.7 * y[-1] * (1 - y[-1]))
    >>> model = tw.narx.NARX(max_delay=2, poly_degree=2).fit(None, y)
    >>> model.terms_, model.coef_.round(6)
    (['y[k-1]', 'y[k-1]^2'], array([ 3.7, -3.7]))
    >>> model.predict(3, y_init=0.5).round(4)
    array([0.5   , 0.925 , 0.2567])
    """

    _learned = (
        *("coef_", "intercept_", "input_names_", "output_names_", "_labels", "_level", "_past"),
        *("_table", "_support", "_filters", "_totals", "_refined_errors"),
    )
    _derived = ("_equations",)
    _table: Table
    _support: Flags
    _filters: list[RLS]
    _totals: Floats
    _refined_errors: Floats | None

    def __init__(
        self,
        n_terms: int | Sequence[int] | None = None,
        max_delay: int = 1,
        poly_degree: int = 1,
        *,
        delays: Delays | None = None,
        candidates: Sequence[str] | None = None,
        terms: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
        fit_intercept: bool = True,
        shared_terms: bool = False,
        criterion: str = "ebic",
        max_terms: int = 100,
        refine: bool = False,
        forgetting: float = 1.0,
        progress: Progress = False,
    ) -> None:
        self.n_terms = n_terms
        self.max_delay = max_delay
        self.poly_degree = poly_degree
        self.delays = delays
        self.candidates = candidates
        self.terms = terms
        self.fit_intercept = fit_intercept
        self.shared_terms = shared_terms
        self.criterion = criterion
        self.max_terms = max_terms
        self.refine = refine
        self.forgetting = forgetting
        self.progress = progress

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        lengths: Sequence[int] | None = None,
    ) -> Self:
        """Choose the terms and fit their coefficients. A call that fails changes nothing.

        Parameters
        ----------
        X : array_like, (rows,) or (rows, inputs), or None
        y : array_like, (rows,) or (rows, outputs)
            Time is axis 0. A row that reads a missing value (NaN, infinite or masked) is left out.
        sample_weight : array_like, (rows,), optional
            The weight of each row's squared error.
        lengths : sequence of int, optional
            The rows of each recording, if there are several end to end. No delay crosses a join.
        """
        real_number(self.forgetting, "forgetting", "(0, 1]")
        record = read_record(X, y, lengths, sample_weight)
        model = self._started(record, np.ndim(y) == 1)
        model._learn(record, 1.0, needs_rows=True)
        if self.refine:
            model._refine(record)
        vars(self).update(vars(model))
        return self

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        lengths: Sequence[int] | None = None,
        new_recording: bool = False,
    ) -> Self:
        """Track the coefficients by RLS, over rows that follow those fitted last.

        The terms stay as they are. An unfitted model chooses them from this call's rows.
        `refine` plays no part.

        Parameters
        ----------
        X, y, sample_weight, lengths
            As for `fit`. One row may also be given without its time axis.
        new_recording : bool
            These rows do not follow the last, so no delay reaches back to those.
        """
        forgetting = real_number(self.forgetting, "forgetting", "(0, 1]")
        if self.__sklearn_is_fitted__():
            self._learn(self._measured(X, y, lengths, sample_weight), forgetting, new_recording)
            return self
        record = read_record(X, y, lengths, sample_weight)
        model = self._started(record, np.ndim(y) < 2)
        model._learn(record, forgetting)
        if self.terms is None:
            enough = _ROWS_TO_SELECT if self.n_terms is None else 2 * np.max(self.n_terms) + 2
            if record.rows < enough + model.max_delay_:
                raise ValueError(
                    f"the first call chooses the terms for good, and {record.rows} rows are too "
                    "few; start with a longer stretch, or give `terms`"
                )
        vars(self).update(vars(model))
        return self

    def _started(self, record: Record, flat: bool) -> Self:
        """A twin that has its terms, and has learned no row yet."""
        model, count = object.__new__(type(self)), record.n_outputs
        model._table, model._support = find_structure(self, record)
        record.refuse_tiny(model._table)
        model._equations = Equations(model._table, model._support, len(record.names))
        model.output_names_, model.input_names_ = record.names[:count], record.names[count:]
        model._labels = record.labels
        model._filters = [_tracking.new_filter(used) for used in model._support]
        model._totals, model._level = np.zeros((count, 2)), np.zeros(count)
        model._past = np.full((len(record.names), model._equations.delay), np.nan)
        model.coef_ = np.zeros(0 if flat else (count, 0))
        return model

    def _learn(
        self, new: Record, forgetting: float, restart: bool = False, needs_rows: bool = False
    ) -> None:
        delay = self._equations.delay
        record = new.after(np.full_like(self._past, np.nan) if restart else self._past)
        # One filter goes back by itself if its call fails; several must go back together.
        filters = self._filters if new.n_outputs == 1 else [copy.copy(f) for f in self._filters]
        matrix, totals = np.zeros(self._support.shape), self._totals.copy()
        level = self._level.copy()
        for output, (rls, used) in enumerate(zip(filters, self._support, strict=True)):
            x, y = _tracking.weighted_rows(record, delay, self._table, used, output)
            if needs_rows:
                new.count_usable(np.ones(len(y)), self._table)
            totals[output] = _tracking.learn(rls, totals[output], x, y, forgetting)
            matrix[output, _tracking.places(used)] = rls.weights
            if len(y):
                known = new.outputs[output][np.isfinite(new.outputs[output])]
                share = 1 - self._totals[output, 0] * forgetting ** len(y) / totals[output, 0]
                level[output] += share * (known.mean() - level[output])
        self._filters, self._totals, self._level = filters, totals, level
        self._past, self._refined_errors = record.tail(delay), None
        self.intercept_, self.coef_ = self._split(matrix)

    def _refine(self, record: Record) -> None:
        matrix, errors = self._matrix, self._errors
        # A redundant term keeps its zero: the optimiser would send it anywhere.
        redundant = np.isinf(errors) & (matrix == 0)
        equations = Equations(self._table, self._support & ~redundant, len(record.names))
        places, self._refined_errors = equations.places, np.zeros_like(matrix)
        found = refine(equations, record, matrix.take(places))
        matrix.flat[places], self._refined_errors.flat[places] = found
        self._refined_errors[np.isinf(errors)] = np.inf
        self.intercept_, self.coef_ = self._split(matrix)
        for rls, row, used in zip(self._filters, matrix, self._support, strict=True):
            rls.weights = row[_tracking.places(used)]

    @property
    def _errors(self) -> Floats:
        support = self._fitted.support
        if self._refined_errors is not None:
            return self._refined_errors
        errors = np.zeros(support.shape)
        for row, used, rls, totals in zip(
            errors, support, self._filters, self._totals, strict=True
        ):
            row[_tracking.places(used)] = _tracking.standard_errors(rls, totals)
        return np.where(support, errors, 0)

    @property
    def coef_se_(self) -> Any:
        """The standard errors of `coef_`, for white errors and given the choice of terms."""
        return self._split(self._errors)[1]

    @property
    def intercept_se_(self) -> Any:
        """The standard error of `intercept_`."""
        return self._split(self._errors)[0]

    def summary(self) -> str:
        """A table of the terms, coefficients and standard errors, which `print` also shows."""
        terms = ["Intercept", *self.terms_]
        return _report.coefficient_table(
            self.output_names_, terms, self._support, self._matrix, self._errors
        )

    def _resume(self) -> None:
        for name in ("input_names_", "output_names_"):
            names = vars(self)[name]
            self._expect(name, isinstance(names, list) and all(type(n) is str for n in names))
        outputs, signals = len(self.output_names_), len(self._names)
        check_table(self._table, signals, outputs)
        support, terms, past = self._support, len(self._table), self._past
        self._expect("_support", _is_array(support, bool, (outputs, terms)))
        self._equations = Equations(self._table, support, signals)
        self._expect("_past", _is_array(past, float, (signals, self.max_delay_)))
        errors = self._refined_errors
        self._expect("_refined_errors", errors is None or _is_array(errors, float, support.shape))
        each = () if np.ndim(self.coef_) == outputs == 1 else (outputs,)
        self._expect_numbers(coef_=(*each, terms - 1), _level=(outputs,), _totals=(outputs, 2))
        self._expect_numbers(intercept_=each if np.ndim(self.intercept_) else ())
        labels, counts = self._labels, (signals - outputs, outputs)
        self._expect("_labels", isinstance(labels, list) and len(labels) == 2)
        for own, count in zip(labels, counts, strict=True):
            self._expect("_labels", own is None or (isinstance(own, list) and len(own) == count))
        self._expect("_filters", isinstance(self._filters, list) and len(self._filters) == outputs)
        for rls, used in zip(self._filters, support, strict=True):
            self._expect("_filters", _tracking.suits(rls, used))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments."""
        for name in params.keys() - self.get_params().keys():
            raise ValueError(f"NARX has no parameter {name!r}; it has {list(self.get_params())}")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags

        return Tags(
            estimator_type="regressor",
            target_tags=TargetTags(required=True, multi_output=True),
            regressor_tags=RegressorTags(),
            input_tags=InputTags(one_d_array=True, allow_nan=True),
        )

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        shown = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)


def _is_array(value: Any, dtype: type, shape: tuple[int, ...]) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == dtype and value.shape == shape
