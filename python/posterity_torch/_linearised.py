"""The calls of laplace-torch that Laplace, ELLA and VaLLA share."""

import inspect
from typing import Any

import torch
from torch import Tensor

from posterity import InputError
from posterity._checks import whole_number
from posterity_torch import _native
from posterity_torch._inputs import Loader, ProgressBar, as_tensor, listener, seed_from
from posterity_torch._posterior import Posterior, form_of, word


class Linearised(Posterior):
    """A method whose covariance comes from the network's Jacobian."""

    def __call__(
        self,
        x: Any,
        pred_type: str = "glm",
        joint: bool = False,
        link_approx: str | None = None,
        n_samples: int = 100,
        diagonal_output: bool = False,
        generator: torch.Generator | None = None,
        fitting: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Probabilities (B, C), or for regression the mean and covariance without noise.

        With `joint` the mean is flat. `pred_type="nn"` sends drawn weights through the real
        network, and for regression gives the draws' mean and variance, both (B, C). Rewards
        are answered as regression is, or with `fitting` as the probabilities of a pair.
        """
        rewards = self.likelihood == "reward_modeling"
        regression = self.likelihood == "regression" or (rewards and not fitting)
        if by_network(pred_type):
            if not regression and word(link_approx) not in (None, "mc"):
                raise InputError("pred_type='nn' takes only link_approx='mc'.")
            if regression and (joint or n_samples < 2):
                raise InputError("pred_type='nn' needs n_samples of 2 or more, and is not joint.")
            draws = self.functional_samples(x, "nn", n_samples, generator=generator)
            return (draws.mean(0), draws.var(0)) if regression else draws.softmax(-1).mean(0)
        if not regression:
            return self.predict_proba(x, link_approx, n_samples, diagonal_output, generator)
        mean, covariance = self.predict_latent(x, joint=joint, diagonal_output=diagonal_output)
        return mean.flatten() if joint else mean, covariance

    def predictive(
        self, x: Any, pred_type: str, link_approx: str, n_samples: int
    ) -> Tensor | tuple[Tensor, Tensor]:
        return self(x, pred_type, link_approx=link_approx, n_samples=n_samples)

    def functional_samples(
        self,
        x: Any,
        pred_type: str = "glm",
        n_samples: int = 100,
        diagonal_output: bool = False,
        generator: torch.Generator | None = None,
        joint: bool = False,
    ) -> Tensor:
        """Draws (n_samples, B, C) of the network's outputs."""
        if not by_network(pred_type):
            form = form_of(joint, diagonal_output)
            return self._draws(self._answering.sample_latent, x, n_samples, form, generator)
        return self._sample_network(x, n_samples, generator)

    def _sample_network(self, x: Any, n_samples: int, generator: torch.Generator | None) -> Tensor:
        raise InputError(f"{type(self).__name__} has no weights to draw. Use pred_type='glm'.")

    def predictive_samples(
        self,
        x: Any,
        pred_type: str = "glm",
        n_samples: int = 100,
        diagonal_output: bool = False,
        generator: torch.Generator | None = None,
        joint: bool = False,
    ) -> Tensor:
        """As `functional_samples`, but for classification their softmax."""
        draws = self.functional_samples(x, pred_type, n_samples, diagonal_output, generator, joint)
        return draws.softmax(-1) if self.likelihood == "classification" else draws

    def predictive_moments(self, x: Any, *, joint: bool = False) -> tuple[Tensor, Tensor]:
        """`predict_latent`, but with `joint` the mean is flat."""
        mean, covariance = self.predict_latent(x, joint=joint)
        return mean.flatten() if joint else mean, covariance


def search_by_calls(
    method: Any, val_loader: Loader, grid: list[float], loss: Any, **call: Any
) -> None:
    """Set the prior precision at which `loss` is lowest for `method(x, **call)`."""
    pairs = list(method._reader.pairs(val_loader))
    if not pairs:
        raise InputError("The validation data have no rows.")
    seed = seed_from(None)

    def score(precision: float) -> float:
        method.prior_precision = precision
        generator = torch.Generator().manual_seed(seed)
        batches = []
        for x, y in pairs:
            found = method(x, generator=generator, fitting=True, **call)
            outputs = [part.detach() for part in (found if isinstance(found, tuple) else [found])]
            batches.append([*outputs, y.to(outputs[0].device)])
        return _loss_over(batches, loss)

    best = method.prior_precision
    try:
        scores = torch.tensor([score(precision) for precision in grid], dtype=torch.float64)
        if not scores.isfinite().any():
            raise InputError("No candidate gives the validation data a finite loss.")
        best = grid[int(scores.nan_to_num(nan=torch.inf).argmin())]
    finally:
        method.prior_precision = best


def _loss_over(batches: list[list[Tensor]], loss: Any) -> float:
    """Each batch is a call's results and then the targets. `loss` may be a torchmetrics object."""
    if hasattr(loss, "reset"):  # A metric would otherwise average over the grid.
        loss.reset()
    if not (hasattr(loss, "update") and hasattr(loss, "compute")):
        lengths = {batch[-1].shape[1:] for batch in batches}
        if len(lengths) > 1:  # Tokens of several lengths become rows.
            batches = [[part.flatten(0, 1) for part in batch] for batch in batches]
        return float(loss(*map(torch.cat, zip(*batches, strict=True))))
    takes_variance = len(inspect.signature(loss.update).parameters) != 2
    for batch in batches:
        loss.update(*(batch if takes_variance else (batch[0], batch[-1])))
    value = float(loss.compute().sum())
    return -value if getattr(loss, "higher_is_better", False) else value


def log_grid(low: float, high: float, size: int, base: float = 10.0) -> list[float]:
    size = whole_number(size, "grid_size", 1, 10**6)
    return torch.logspace(low, high, size, base, dtype=torch.float64).tolist()


def one_number(value: Any, name: str) -> float:
    values = as_tensor(value, name).detach()
    if values.numel() != 1:
        raise InputError(f"{name} must be one number, found {values.numel()}.")
    return float(values)


def by_network(pred_type: str) -> bool:
    if word(pred_type) not in ("glm", "gp", "nn"):
        raise InputError(f"pred_type must be 'glm', 'gp' or 'nn', found {pred_type!r}.")
    return bool(word(pred_type) == "nn")


def grid_search(grid: Any, link: str, n_samples: int, progress_bar: ProgressBar) -> Any:
    candidates = []
    for entry in grid:
        precision, *rest = as_tensor(entry, "The grid").flatten().tolist()
        if len(rest) > 1:
            raise InputError("The grid must hold precisions, or pairs (precision, sigma_noise).")
        candidates.append((precision, rest[0] if rest else None))
    if not candidates:
        raise InputError("The grid is empty.")
    draws = _native.DrawOptions(n_samples, "full", 0)
    return _native.GridSearch(candidates, word(link), draws, listener(progress_bar))
