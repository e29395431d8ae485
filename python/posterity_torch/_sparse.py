"""What VaLLA and FMGP share: inducing points, and their fitting loop."""

from numbers import Integral
from typing import Any, ClassVar

from torch import Tensor

from posterity_torch import _native
from posterity_torch._inputs import Loader, ProgressBar, as_tensor, listener
from posterity_torch._posterior import Posterior
from posterity_torch._scores import numbers_in, score

History = list[float] | tuple[list[float], list[dict[str, float]]]


def sparse_options(
    inducing_locations: Any,
    inducing_classes: Any,
    num_inducing: int | None,
    noise_variance: float | None,
    alpha: float,
    seed: int,
    extra: dict[str, Tensor] | None = None,
) -> Any:
    """`inducing_locations` is "kmeans", "random" or an array, whose other tensors are `extra`."""
    values = {
        "inducing_locations": inducing_locations,
        "num_inducing": 100 if num_inducing is None else num_inducing,
        "noise_variance": noise_variance,
        "alpha": alpha,
        "seed": seed,
    }
    if inducing_locations is None or isinstance(inducing_locations, str):
        return _native.SparseOptions(values, None, None)
    return _native.SparseOptions(
        values,
        _native.Inputs(as_tensor(inducing_locations, "inducing_locations"), extra or {}, ""),
        None if inducing_classes is None else as_tensor(inducing_classes, "inducing_classes"),
    )


class SparsePosterior(Posterior):
    """A sparse Gaussian process whose mean is the network."""

    stopped_early = False
    _schedule: ClassVar[dict[str, Any]]

    def fit(self, *given: Any, **options: Any) -> History:
        """`fit(train_loader, iterations=..., lr=...)`, or `fit(iterations, lr, train_loader)`.

        Takes that many steps of Adam, and returns the loss at each. With `val_loader`, also returns
        its scores at the start, every `val_steps` steps and at the end: the NLL, or all scores if
        `metrics_cls` is set. The rate is multiplied by `scheduler_gamma` every `scheduler_steps`
        steps, or every pass. `override=False` resumes, and `progress_bar` shows the steps.
        """
        counted = given and isinstance(given[0], Integral)
        names = ("iterations", "lr", "train_loader") if counted else ("train_loader",)
        if len(given) > len(names):
            raise TypeError(f"After {names[-1]}, fit takes its arguments by keyword.")
        placed = dict(zip(names, given, strict=False))
        missing = {name: value for name, value in self._schedule.items() if name not in placed}
        chosen = {name: value for name, value in options.items() if value is not None}
        return self._fit(**placed, **missing | chosen)

    def _fit(
        self,
        iterations: int,
        lr: float,
        train_loader: Loader,
        *,
        val_loader: Loader | None = None,
        val_steps: int = 100,
        metrics_cls: Any = None,
        scheduler_gamma: float | None = None,
        scheduler_steps: int | None = None,
        override: bool = True,
        verbose: bool = False,
        progress_bar: ProgressBar = False,
    ) -> History:
        recorded: list[dict[str, float]] = []

        def record() -> None:
            if metrics_cls and val_loader is not None:
                recorded.append(numbers_in(score(self, val_loader)))
            else:
                recorded.append({})

        options = _native.SparseFitOptions(
            {
                "iterations": iterations,
                "lr": lr,
                "scheduler_gamma": 1.0 if scheduler_gamma is None else scheduler_gamma,
                "scheduler_steps": scheduler_steps,
                "val_steps": val_steps,
                "override": override,
            },
            None if val_loader is None else self._reader.batches(val_loader),
            record,
            listener(progress_bar or verbose),
        )
        history = self._core.fit(self._training_batches(train_loader), options)
        self.stopped_early = history.stopped_early
        losses: list[float] = history.losses
        if val_loader is None:
            return losses
        pairs = zip(recorded, history.validation_nll, strict=True)
        return losses, [scores | {"nll": nll} for scores, nll in pairs]

    def loss(self, x: Any, y: Any, n_data: int | None = None) -> float:
        """What `fit` minimises, estimated from a batch of a data set of `n_data` rows."""
        inputs, targets = self._reader.pair((x, y))
        return float(self._core.loss(inputs, targets, n_data or len(targets)))

    @property
    def inducing_locations(self) -> Tensor:
        locations: Tensor = self._core.locations()
        return locations

    @property
    def inducing_classes(self) -> Tensor:
        """The output that each inducing point is tied to."""
        classes: Tensor = self._core.classes()
        return classes

    @property
    def factor(self) -> Tensor:
        """The lower-triangular L (M, M): L L' is the precision that the data add at the points."""
        factor: Tensor = self._core.factor()
        return factor

    @factor.setter
    def factor(self, factor: Tensor) -> None:
        self._core.set_factor(as_tensor(factor, "factor"))
