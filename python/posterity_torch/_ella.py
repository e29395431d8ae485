"""ELLA, under BayesiPy's and laplace-torch's names."""

from typing import Any

from torch import Tensor

from posterity import InputError
from posterity_torch import _native
from posterity_torch._inputs import Loader, ProgressBar, Reader, listener
from posterity_torch._linearised import (
    Linearised,
    grid_search,
    log_grid,
    one_number,
    search_by_calls,
)
from posterity_torch._networks import Model, network_of
from posterity_torch._posterior import task_of, word
from posterity_torch._scores import numbers_in, score


class ELLA(Linearised, method="ella", core=_native.ELLA):
    """Linearised Laplace within `n_eigenvalues` directions of weight space.

    The directions are the leading ones of `subsample_size` rows of the Jacobian.
    `prior_precision` and `sigma_noise` are chosen by each fit, until they are set or tuned.
    The precision starts at the number of directions (20) over the weights' squared length. Each
    row of the Jacobian is a training row with a random output; ELLA's authors use 2,000.
    """

    stopped_early = False

    def __init__(
        self,
        model: Model,
        likelihood: str,
        subsample_size: int = 500,
        n_eigenvalues: int | None = None,
        *,  # The two libraries put what follows in different orders.
        prior_precision: float | None = None,
        sigma_noise: float | None = None,
        y_mean: Any = 0.0,
        y_std: Any = 1.0,
        seed: int = 1234,
        dict_key_x: str = "input_ids",
        dict_key_y: str = "labels",
    ) -> None:
        options = _native.EllaOptions(
            {
                "subsample_size": subsample_size,
                "n_eigenvalues": min(20, subsample_size)
                if n_eigenvalues is None
                else n_eigenvalues,
                "prior_precision": prior_precision,
                "sigma_noise": sigma_noise,
                "seed": seed,
            }
        )
        core = _native.ELLA(network_of(model), task_of(likelihood, y_mean, y_std), options)
        super().__init__(model, core, Reader(dict_key_x, dict_key_y))

    def fit(
        self,
        train_loader: Loader,
        val_loader: Loader | None = None,
        val_steps: int | None = None,
        balanced: bool = False,
        update_prior_precision: bool = False,
        weight_decay: float | None = None,
        metrics_cls: Any = None,
        verbose: bool = False,
        *,
        progress_bar: ProgressBar = False,
    ) -> int | list[dict[str, float]]:
        """Return the number of rows used or, if `metrics_cls` is set, each validation's scores.

        `val_loader` is scored after the first batch, the last and every `val_steps` (100), and the
        fit ends at the best score once one is no better. It also chooses what is not set.
        `update_prior_precision` makes the
        precision `weight_decay` times the rows used.
        `balanced` draws as many rows from each class.
        """
        if update_prior_precision and weight_decay is None:
            raise InputError("update_prior_precision needs weight_decay.")
        recorded: list[dict[str, float]] = []

        def record() -> None:
            if metrics_cls and val_loader is not None:
                recorded.append(numbers_in(score(self, val_loader)))

        options = _native.EllaFitOptions(
            {
                "balanced": balanced,
                "weight_decay": weight_decay if update_prior_precision else None,
                "val_steps": 100 if val_steps in (None, -1) else val_steps,
            },
            None if val_loader is None else self._reader.batches(val_loader),
            record,
            listener(progress_bar or verbose),
        )
        rows, nlls, self.stopped_early = self._core.fit(
            self._training_batches(train_loader), options
        )
        if val_loader is not None:
            self._core.choose_on(
                self._reader.batches(val_loader), listener(progress_bar or verbose)
            )
        if not metrics_cls:
            return int(rows)
        return [scores | {"nll": nll} for scores, nll in zip(recorded, nlls, strict=True)]

    def optimize_prior_precision(
        self,
        pred_type: str = "gp",
        method: str = "gridsearch",
        *,
        val_loader: Loader,
        loss: Any = None,
        log_prior_prec_min: float = -4,
        log_prior_prec_max: float = 4,
        grid_size: int = 100,
        link_approx: str = "probit",
        n_samples: int = 100,
        verbose: bool = False,
        progress_bar: ProgressBar = False,
    ) -> None:
        """The grid search of `Laplace.optimize_prior_precision`."""
        if word(method) != "gridsearch" or word(pred_type) not in ("glm", "gp"):
            raise InputError("ELLA takes only method='gridsearch' and pred_type='gp'.")
        grid = log_grid(log_prior_prec_min, log_prior_prec_max, grid_size)
        if loss is None:
            shown = progress_bar or verbose
            self.optimize_hyperparameters(val_loader, grid, shown, link_approx, n_samples)
        else:
            search_by_calls(
                self, val_loader, grid, loss, link_approx=link_approx, n_samples=n_samples
            )

    def optimize_hyperparameters(
        self,
        val_loader: Loader,
        grid: Any,
        verbose: ProgressBar = False,
        link_approx: str = "mc",
        n_samples: int = 512,
    ) -> list[float]:
        """Take the best of a grid of precisions or (precision, sigma) pairs. Returns each NLL."""
        search = grid_search(grid, link_approx, n_samples, verbose)
        return list(self._core.tune_on(self._reader.batches(val_loader), search))

    @property
    def prior_precision(self) -> float:
        return float(self._core.prior_precision)

    @prior_precision.setter
    def prior_precision(self, value: float) -> None:
        self._core.prior_precision = one_number(value, "prior_precision")

    @property
    def sigma_noise(self) -> float | Tensor:
        """A number, or (C) if the outputs' noises differ."""
        return self.noise_variance**0.5

    @sigma_noise.setter
    def sigma_noise(self, value: float) -> None:
        self._core.set_sigma_noise(one_number(value, "sigma_noise"))

    @property
    def directions(self) -> Tensor:
        """(P, K), with orthonormal columns."""
        directions: Tensor = self._core.directions()
        return directions.T.clone()
