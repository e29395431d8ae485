"""What the regressor and the classifier share."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from posterity import _core
from posterity._checks import check_answer_size, whole_number
from posterity._core import InputError
from posterity._distributions import Floats
from posterity._estimator import Estimator, RandomState, load_model, seed_of
from posterity._frames import named_columns, number_columns, with_names_as_text
from posterity._known import (
    Known,
    array_columns,
    is_plain,
    row_weights,
    subject_numbers,
    typed_labels,
)
from posterity._messages import warn
from posterity._results import Explanation, Plot
from posterity._several import fit_from_bytes, fit_several, load_fit, require_one_target

_SHIPPED = _core.PredictModel.shipped()

# The parameters that a fit depends on after `fit` has returned.
_KEPT = ("engine", "chains", "draws", "warmup", "steps", "missing", "keep_codes")


def _folds(folds: int) -> int:
    return whole_number(folds, "folds", 0, 10**9)


class Predictor(Estimator):
    """The base of both estimators, whose docstrings end with the rest of this one.

    NaN marks a missing cell. Every column of an array is used. A pandas or polars frame is read
    as the `posterity` command reads a file: numbers, categories and times are used, identifiers
    and free text are left out with a warning, and new rows are matched by column name.

    Parameters
    ----------
    model : str or path, optional
        The name of a shipped model, or a file from `posterity train`. By default "tabular".
    engine : {"pfn", "exact", "mle", "nuts", "svi"}, default="pfn"
        The network, or a slower and well-understood method on the model's prior.
    random_state : int, RandomState or None, default=0
        An integer gives the same answer as the command's `--seed`.
    n_jobs : int, optional
        The most threads to use: by default, every core. The answer does not depend on it.
    categories : list of str or int, optional
        The names or positions of columns that are categories though they hold numbers.
    columns, ignore : list of str, optional
        For a frame: the only columns to use, and columns to leave out.
    missing : list of str, optional
        For a frame: spellings of missing beyond the usual ones, such as "n.a." or "-1".
    keep_codes : bool, default=False
        For a frame: take -999 and its like as measurements, even where they look like codes.
    day_first : bool, optional
        For a frame: whether the text 01/02/2024 is in February, where no cell settles it.
    chains, warmup : int, optional
        "nuts": the number of chains, and the steps that tune each.
    draws : int, optional
        "nuts": the draws kept from each chain. "svi": the draws from the fitted posterior.
    steps : int, optional
        "mle" and "svi": the optimiser's steps.

    Attributes
    ----------
    columns_ : list of str
        The inputs that were used. An array's are "x0", "x1" and so on.
    categories_ : dict
        The levels of each input that is a category.
    warnings_ : list of str
        The warnings that the fit issued.
    diagnostics_ : dict or None
        How the run of an engine other than "pfn" went.
    n_features_in_ : int
        The number of columns given, used or not.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, for a frame.
    """

    classes_: NDArray[Any]  # Of a classifier.
    _pickle_format = 2
    _fit_state = ("_known", "_model_source", "_fit")

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        engine: Literal["pfn", "exact", "mle", "nuts", "svi"] = "pfn",
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        categories: Sequence[str | int] | None = None,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        missing: Sequence[str] | None = None,
        keep_codes: bool = False,
        day_first: bool | None = None,
        chains: int | None = None,
        draws: int | None = None,
        warmup: int | None = None,
        steps: int | None = None,
    ) -> None:
        self.model = model
        self.engine = engine
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.categories = categories
        self.columns = columns
        self.ignore = ignore
        self.missing = missing
        self.keep_codes = keep_codes
        self.day_first = day_first
        self.chains = chains
        self.draws = draws
        self.warmup = warmup
        self.steps = steps

    def _fit_rows(
        self,
        X: Any,
        y: ArrayLike,
        read_targets: Callable[[_core.PredictModel], tuple[Floats, list[str]]],
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> Self:
        """`read_targets` gives `y` as numbers in an array of its own, and the classes' names."""
        self._forget_fit()
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        source = self._model_name()
        model = load_model(_core.PredictModel, source)
        # A pickle must not depend on a file that may move or change.
        self._model_source = source if source in _SHIPPED else Path(source).read_bytes()
        data = self._read_inputs(X, model)
        targets, classes = read_targets(model)
        if len(targets) != len(data["values"]):
            check_consistent_length(data["values"], targets)
        name = getattr(y, "name", None)
        is_named = isinstance(name, str) and name != ""
        known = Known(
            data["values"],
            targets,
            data["columns"],
            str(name) if is_named else "y",
            classes,
            {key: self.__dict__[key] for key in _KEPT},
            self._seed(),
            data["times"],
            row_weights(sample_weight),
            subject_numbers(groups),
            self.classes_.dtype.name if classes else "",
        )
        if targets.ndim == 2:
            self._keep(fit_several(known._asdict(), y, source, self._threads()), known)
        else:
            self._keep(_core.PredictFit(model, known._asdict(), self._threads()), known)
        self.warnings_[:0] = data["warnings"]
        self.warnings_ += [
            f'The input "{target}" has the name of the target. If it is the target, '
            "leave it out of X."
            for target in getattr(y, "columns", [name])
            if isinstance(target, str) and target in self.columns_
        ]
        warn(self.warnings_, stacklevel=3)
        return self

    def _keep(self, fit: _core.PredictFit, known: Known) -> None:
        self._fit = fit
        self._known = known._replace(inputs=np.empty((0, 0)))  # Core has them now.
        self.columns_: list[str] = [column[0] for column in known.columns]
        self.categories_: dict[str, list[str]] = {c[0]: c[5] for c in known.columns if c[5]}
        self.warnings_: list[str] = fit.warnings()
        self.diagnostics_: dict[str, Any] | None = fit.diagnostics()
        if self.diagnostics_ is not None:  # A pickle runs a reference engine again.
            self._known = known

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit, with the known rows, for `load` or for `posterity predict FIT NEW`."""
        self._fitted().save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A fit from `save` or from `posterity predict --save`.

        Classes come back in the type that they were fitted in. The command's are whole numbers if
        all are written as such, and otherwise strings.
        """
        fit = load_fit(path)
        found = fit.description()
        self = cls(missing=found.pop("missing") or None, keep_codes=found.pop("keep_codes"))
        if bool(found["classes"]) != is_classifier(self):
            kind = "classes" if found["classes"] else "numbers"
            raise InputError(f"{path} predicts {kind}, and {cls.__name__} does not.")
        parameters = {key: self.__dict__[key] for key in _KEPT}
        self._keep(fit, Known(np.empty((0, 0)), np.empty(0), parameters=parameters, **found))
        self.n_features_in_ = len(self.columns_)
        if self.columns_ != [column[0] for column in array_columns(self.n_features_in_)]:
            self.feature_names_in_ = np.array(self.columns_, dtype=object)
        if found["classes"]:
            self.classes_ = typed_labels(found["classes"], found["label_type"])
        return self

    def explain(self, X: Any) -> Explanation:
        """Each input's part in the mean, or in a class's probability, for each row of `X`."""
        queries, said = self._queries(X)
        require_one_target(self._fit, "explain")
        found = self._fit.explanation(queries, self._threads())
        warn(said, stacklevel=2)
        classes = found.pop("classes")
        labels = self.classes_[classes] if self._known.classes else None
        return Explanation(**found, columns=list(self.columns_), classes=labels)

    def sample(
        self, X: Any, size: int = 1, random_state: RandomState = 0, groups: ArrayLike | None = None
    ) -> NDArray[Any]:
        """`size` by the rows of `X`: each line is one outcome of all the rows together, with the
        errors that they share. The lines' sums give the interval of a total. With several targets
        the result is `size` by rows by targets, and the rows are independent.

        A fit with groups needs `groups`, each row's subject. A subject's rows share its effect.
        """
        queries, said = self._queries(X)
        count = whole_number(size, "size", 1, 10**9)
        subjects: list[int] = []
        if (numbers := subject_numbers(groups)) is not None:
            require_one_target(self._fit, "`groups`")
            subjects = numbers.astype(np.int64).tolist()
        draws = self._fit.sample(queries, count, seed_of(random_state), subjects, self._threads())
        if isinstance(self._fit, _core.JointFit):
            said += self._fit.check(queries, self._threads())
        warn(said, stacklevel=2)
        return self.classes_[draws.astype(np.intp)] if self._known.classes else draws

    def cross_validate(self, folds: int = 5, X: Any = None) -> dict[str, Any]:
        """Scores of up to 2,000 known rows, each predicted by a fit that did not see it.

        The keys are `rows`, `nll`, and the calibration curve's `promised` and `observed`; then
        `rmse`, `r2` and the 90% intervals' `coverage`, or `accuracy`, `ece` and, for two
        classes, `auc`. `constant` has the same figures for a constant guess. If most of the new
        rows `X` lie after the known times, the folds are the last periods, and `by_time` is true.

        With several targets the keys are `rows`, `targets` and `together`. Each target, and all
        together, have `ranks` among 99 draws, `coverage`, `r2`, and whether they are `calibrated`.
        """
        queries = None if X is None else self._queries(X)[0]
        return self._fitted().validation(_folds(folds), queries, self._threads())

    def summary(self, X: Any = None, y: ArrayLike | None = None, *, folds: int = 5) -> str:
        """The text that the command prints, for new rows `X` and their true targets if given.
        `folds=0` leaves cross-validation out."""
        text = self._render(self._fitted().summary_text, X, y, folds)
        return text.replace("; --output writes all", "")

    def plot(self, X: Any = None, y: ArrayLike | None = None) -> Plot:
        """The prediction along the input that moves it most."""
        return Plot(self._render(self._fitted().plot_svg, X, y, folds=0))

    def report(
        self,
        path: str | os.PathLike[str],
        X: Any = None,
        y: ArrayLike | None = None,
        *,
        title: str = "",
        folds: int = 5,
    ) -> None:
        """Write one self-contained HTML page with the plots and the cross-validated scores."""
        _core.write_file(path, self._render(self._fitted().report_html, X, y, folds, title))

    def _code_targets(self, y: ArrayLike) -> Floats:
        """True targets of new rows, with NaN for one that cannot be scored."""
        raise NotImplementedError

    def _model_name(self) -> str:
        return _SHIPPED[0] if self.model is None else os.fspath(self.model)

    def _read_inputs(self, X: Any, model: _core.PredictModel) -> _core._Inputs:
        frame = named_columns(X)
        if frame is not None:
            self._keep_names(frame)
            parameters = with_names_as_text(self.__dict__)
            parameters["categories"] = self._category_names(frame)
            return _core.choose_inputs(frame, model, parameters, self._threads())
        self._refuse_options_for_frames()
        # A pickle may need the rows later, by when the caller may have changed X.
        if is_plain(X, 2):
            self.n_features_in_ = X.shape[1]
            values = X.copy()
        else:
            values = self._check_array(X, model.missing, reset=True, copy=True)
        columns = array_columns(values.shape[1])
        if hasattr(self, "feature_names_in_"):
            columns = [(name, *columns[0][1:]) for name in self.feature_names_in_]
        if self.categories is None:
            return {"values": values, "columns": columns, "times": {}, "warnings": []}
        names = [column[0] for column in columns]
        frame = number_columns(names, values)
        choice = {"columns": names, "categories": self._category_names(frame), "keep_codes": True}
        return _core.choose_inputs(frame, model, {**self.__dict__, **choice}, self._threads())

    def _queries(self, X: Any) -> tuple[Floats, list[str]]:
        """New rows as core takes them, and the warnings about them."""
        fit, reading = self._fitted(), self._known.parameters
        names = getattr(self, "feature_names_in_", None)
        frame = None if names is None else named_columns(X, self.columns_)
        if frame is None:
            if not (names is None and is_plain(X, 2) and X.shape[1] == self.n_features_in_):
                X = self._check_array(X, fit.takes_missing(), reset=False)
            if names is None and not self.categories_ and X.shape[1] == len(self.columns_):
                return X, []
            if names is None:
                names = [column[0] for column in array_columns(X.shape[1])]
                reading = {**reading, "keep_codes": True}
            frame = number_columns(names, X)
        return fit.match(frame, reading, self._threads())

    def _answers(self, X: Any, levels: Sequence[float] = ()) -> _core._Answers:
        queries, said = self._queries(X)
        check_answer_size(len(queries), len(levels))
        answers = self._fit.answers(queries, levels, self._threads())
        warn(said + answers["warnings"], stacklevel=3)
        return answers

    def _render(
        self, render: _core._Render, X: Any, y: ArrayLike | None, folds: int, title: str = ""
    ) -> str:
        if X is None and y is not None:
            raise InputError("y needs the new rows X that it belongs to.")
        queries, said = (None, []) if X is None else self._queries(X)
        if y is not None:
            require_one_target(self._fitted(), "Scoring y here")
        targets: Floats | list[float] = [] if y is None else self._code_targets(y)
        warnings = self.warnings_ + said
        return render(queries, targets, _folds(folds), title, warnings, self._threads())

    def _summary_html(self) -> str:
        # Displaying an estimator must not run a sampler five more times.
        folds = 0 if self._known.parameters["engine"] in ("nuts", "svi") else 5
        return self._render(self._fitted().summary_html, None, None, folds)

    def _fitted(self) -> _core.PredictFit:
        if "_fit" in self.__dict__:
            return self._fit
        check_is_fitted(self)
        # The pickle of a reference engine, or of format 1, has the known rows and no fit.
        if isinstance(self._model_source, str):
            model = load_model(_core.PredictModel, self._model_source)
        else:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "model.safetensors")
                path.write_bytes(self._model_source)
                model = _core.PredictModel(str(path))
        self._fit = _core.PredictFit(model, self._known._asdict(), self._threads())
        return self._fit

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        name = self._model_name()
        tags.input_tags.allow_nan = (
            name in _SHIPPED and load_model(_core.PredictModel, name).missing
        )
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_known" in self.__dict__

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if (fit := state.pop("_fit", None)) is not None and fit.diagnostics() is None:
            state["_fit"] = fit.to_bytes()
            state.pop("_model_source", None)
        if "_known" in state:
            state["_known"] = self._known._asdict()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"day_first": None, **state})
        if "_fit" in state:
            self._fit = fit_from_bytes(state["_fit"])
        if "_known" in state:
            self._known = Known(**state["_known"])
        if "_known" in state and state["_format"] == 1:
            columns = [(*column, False) for column in state["_known"]["columns"]]
            self._known = self._known._replace(columns=columns)
