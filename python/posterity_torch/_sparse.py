"""What VaLLA and FMGP share: inducing points, and their fitting loop."""

from typing import Any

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
    start = "kmeans" if inducing_locations is None else inducing_locations
    values = {
        "inducing_locations": start,
        "num_inducing": 100 if num_inducing is None else num_inducing,
        "noise_variance": 1.0 if noise_variance is None else noise_variance,
        "alpha": alpha,
        "seed": seed,
    }
    if isinstance(start, str):
        return _native.SparseOptions(values, None, None)
    return _native.SparseOptions(
        values,
        _native.Inputs(as_tensor(start, "inducing_locations"), extra or {}, ""),
        None if inducing_classes is None else as_tensor(inducing_classes, "inducing_classes"),
    )


class SparsePosterior(Posterior):
    """A sparse Gaussian process whose mean is the network."""

    stopped_early = False

    def fit(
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
        """Take `iterations` steps of Adam, and return the loss at each.

        With `val_loader`, also return its scores at the start, every `val_steps` steps and at the
        end: the NLL, or all scores if `metrics_cls` is set. The rate is multiplied by
        `scheduler_gamma` every `scheduler_steps` steps, or every pass. `override=False` resumes.
        """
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
