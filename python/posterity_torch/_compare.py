"""Several methods on one network, beside the network alone."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from posterity import InputError, Plot, metrics
from posterity_torch import _native
from posterity_torch._inputs import Loader, ProgressBar, Reader, as_tensor, listener
from posterity_torch._networks import Model, network_of
from posterity_torch._posterior import _METHODS, Posterior, task_of
from posterity_torch._scores import Scores, numbers_in, score, scores_of

_NAMES = ("laplace", "ella", "valla", "fmgp", "mfvi", "sngp")
_ITERATIVE = _NAMES[2:]
_PLAIN = "network"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Results by method. "network" is the network alone. Printing it gives the table.

    Pass `posteriors` as the `methods` of `compare` to score the same fits on other data.
    """

    scores: dict[str, Scores]
    ood_auc: dict[str, float]
    fit_seconds: dict[str, float]
    posteriors: dict[str, Posterior]

    def rows(self) -> dict[str, dict[str, float]]:
        """The table's numbers, as `pandas.DataFrame.from_dict(..., orient="index")` takes them."""
        others = {"ood_auc": self.ood_auc, "fit_seconds": self.fit_seconds}
        return {
            name: numbers_in(scores)
            | {key: values[name] for key, values in others.items() if name in values}
            for name, scores in self.scores.items()
        }

    def plot(self) -> Plot:
        """The reliability plot."""
        return metrics.reliability_plot(self.scores)

    def __repr__(self) -> str:
        rows = self.rows()
        keys = list(dict.fromkeys(key for row in rows.values() for key in row))
        width = max(map(len, rows))
        lines = [" " * width + "".join(f"{key:>12}" for key in keys)]
        for name, row in rows.items():
            cells = (f"{row[key]:12.4g}" if key in row else f"{'-':>12}" for key in keys)
            lines.append(f"{name:<{width}}" + "".join(cells))
        return "\n".join(lines)


def _labelled(methods: Iterable[str] | Mapping[str, str | Posterior]) -> dict[str, str | Posterior]:
    names = [methods] if isinstance(methods, str) else methods
    given: dict[str, str | Posterior] = (
        dict(names) if isinstance(names, Mapping) else {name: name for name in names}
    )
    for label, method in given.items():
        if label == _PLAIN:
            raise InputError(f"The name {_PLAIN!r} is kept for the network alone.")
        if not isinstance(method, Posterior) and str(method).lower() not in _NAMES:
            raise InputError(
                f"Expected a fitted method or one of {', '.join(_NAMES)}, found {method!r}."
            )
    return given


def compare(
    model: Model,
    likelihood: str,
    train_loader: Loader,
    test_loader: Loader,
    methods: Iterable[str] | Mapping[str, str | Posterior] = _NAMES,
    *,
    val_loader: Loader | None = None,
    ood_loader: Any = None,
    iterations: int | None = None,
    y_mean: Any = 0.0,
    y_std: Any = 1.0,
    seed: int = 0,
    progress_bar: ProgressBar = False,
) -> Comparison:
    """Fit each named method with the settings of `posterity wrap`, and score it on `test_loader`.

    `methods` may map labels to names, or to methods that are fitted already. Laplace, ELLA and
    VaLLA are tuned on `val_loader`. `ood_loader` holds unfamiliar inputs, for OOD-AUC. For
    regression, the network alone gets normal noise of the size of its error on `val_loader`, or
    else on `train_loader`. Only the training targets are in the network's units.
    """
    chosen = _labelled(methods)
    reader, network, task = Reader(), network_of(model), task_of(likelihood, y_mean, y_std)
    regression = likelihood == "regression"
    if regression and ood_loader is not None:
        raise InputError("OOD-AUC is for classification. Pass shifted data as test_loader.")
    train = reader.batches(train_loader)
    validation = None if val_loader is None else reader.batches(val_loader)
    reader.batches(test_loader)  # Refuses what cannot be read more than once.

    network = _native.with_two_logits(network, task)
    kind = "regression" if regression else "classification"
    pairs = [
        _native.labelled(_native.outputs(network, x), y, kind) for x, y in reader.pairs(test_loader)
    ]
    if not pairs:
        raise InputError("test_loader has no rows.")
    outputs, y = (torch.cat(column).cpu().double() for column in zip(*pairs, strict=True))
    found = Comparison({}, {}, {}, {})
    if regression:
        squares = _native.mean_square_errors(
            network, task, validation or train, validation is not None
        )
        shift, scale = (
            as_tensor(each, "y_mean and y_std").cpu().flatten() for each in (y_mean, y_std)
        )
        sd = (squares.cpu().sqrt() * scale).expand_as(outputs)
        found.scores[_PLAIN] = scores_of(y, outputs * scale + shift, sd)
    else:
        found.scores[_PLAIN] = scores_of(y, outputs.softmax(1))
    if ood_loader is not None:
        unfamiliar = torch.cat([_native.outputs(network, x) for x in reader.parts(ood_loader)])
        found.ood_auc[_PLAIN] = _area(outputs.softmax(1), unfamiliar.double().softmax(1))

    for label, method in chosen.items():
        if not isinstance(method, Posterior):
            name, start = method.lower(), time.perf_counter()
            counted = name in _ITERATIVE and iterations is not None
            settings = {"iterations": str(iterations)} if counted else {}
            recipe = _native.Recipe(name, settings, validation, seed, listener(progress_bar))
            archive = _native.fit_by_recipe(network, task, train, recipe)
            found.fit_seconds[label] = time.perf_counter() - start
            method = _METHODS[name]._from_archive(archive, model)
        found.posteriors[label] = method
        found.scores[label] = score(method, test_loader)
        if ood_loader is not None:
            inputs = (x for x, _ in reader.pairs(test_loader))
            generator = torch.Generator().manual_seed(seed)
            both = (method.predict_proba(x, generator=generator) for x in (inputs, ood_loader))
            found.ood_auc[label] = _area(*both)
    return found


def _area(familiar: Tensor, unfamiliar: Tensor) -> float:
    rows = (each.detach().cpu().flatten(0, -2) for each in (familiar, unfamiliar))
    return metrics.ood_auc(*(each[~each.isnan().any(1)] for each in rows))  # Without the padding.
