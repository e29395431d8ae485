"""Mean-field variational inference from a trained network."""

from typing import Any

import torch
from torch import Tensor

from posterity_torch import _native
from posterity_torch._inputs import Loader, ProgressBar, Reader, listener
from posterity_torch._networks import Model, network_of
from posterity_torch._posterior import Posterior, task_of


class MFVI(Posterior, method="mfvi", core=_native.MFVI):
    """A normal distribution for each parameter of the dense, convolution and batch-norm layers.

    The means start at a copy of the trained weights, and are tuned unless `fixed_means`. `predict`
    gives the moments of `n_samples` draws, the same in every call. `noise_std` starts by default
    at the network's training error on each output. Without a `prior_precision`, the prior lies
    about the trained weights and is as wide as they are large. Frozen parameters stay fixed.

    A `prior_precision` is that of a prior about 0. The standard deviations grow towards that
    prior's as the fit goes on, so check `iterations` times `scale_lr` on validation data. `sample`
    draws weights for each row, or with `joint` once for all rows.
    """

    def __init__(
        self,
        model: Model,
        likelihood: str,
        prior_precision: float | None = None,
        n_samples: int = 20,
        seed: int = 0,
        noise_std: float | None = None,
        y_mean: Any = 0.0,
        y_std: Any = 1.0,
        *,
        fixed_means: bool = False,
        dict_key_x: str = "input_ids",
        dict_key_y: str = "labels",
    ) -> None:
        options = {
            "prior_precision": prior_precision,
            "n_samples": n_samples,
            "noise_std": noise_std,
            "fixed_means": fixed_means,
            "seed": seed,
        }
        task = task_of(likelihood, y_mean, y_std)
        core = _native.MFVI(network_of(model), task, options)
        super().__init__(model, core, Reader(dict_key_x, dict_key_y))

    def fit(
        self,
        train_loader: Loader,
        iterations: int = 1000,
        verbose: bool = False,
        *,
        lr: float | None = None,
        scale_lr: float = 3e-3,
        noise_lr: float = 3e-3,
        optimizer: str = "adam",
        progress_bar: ProgressBar = False,
    ) -> list[float]:
        """Minimise the mean NLL under Flipout plus KL / N, and return it at each step.

        The rates are for the means (1e-4), their log standard deviations and the log noise.
        `optimizer` is "adam", or "sgd" with Nesterov momentum. BayesiPy's fit is "sgd" with
        `scale_lr=1e-3` and `noise_lr=1e-4`.
        """
        options = {
            "iterations": iterations,
            "optimizer": optimizer,
            "lr": lr,
            "scale_lr": scale_lr,
            "noise_lr": noise_lr,
        }
        data = self._training_batches(train_loader)
        return list(self._core.fit(data, options, listener(progress_bar or verbose)))

    def predict_proba(
        self,
        x: Any,
        link_approx: str | None = None,
        n_samples: int | None = None,
        diagonal_output: bool = False,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Class probabilities (B, C): by default their mean over the fit's `n_samples` draws."""
        count = self._core.n_samples() if n_samples is None else n_samples
        return super().predict_proba(x, link_approx, count, diagonal_output, generator)

    @property
    def log_noise(self) -> Tensor:
        """The logarithm of the noise's standard deviation: a number, or (C)."""
        logarithms: Tensor = self._core.noise_variances.log() / 2
        return logarithms.squeeze().to(self._dtype)

    @property
    def distributions(self) -> dict[str, tuple[Tensor, Tensor]]:
        """The mean and standard deviation of each parameter that has them, by name."""
        return dict(self._core.distributions())
