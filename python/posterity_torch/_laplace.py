"""Linearised Laplace, under laplace-torch's names. P is the number of selected parameters."""

import sys
from numbers import Integral
from typing import Any, ClassVar

import torch
from torch import Tensor

from posterity import InputError
from posterity_torch import _native
from posterity_torch._backends import backend_options, laplace_options
from posterity_torch._curvature import KroneckerPrecision, curvature_in
from posterity_torch._inputs import (
    Loader,
    ProgressBar,
    Reader,
    as_tensor,
    joined,
    listener,
    seed_from,
)
from posterity_torch._linearised import (
    Linearised,
    by_network,
    grid_search,
    log_grid,
    one_number,
    search_by_calls,
)
from posterity_torch._networks import Model, network_of
from posterity_torch._posterior import draw_options, task_of, word


class Laplace(Linearised, method="laplace", core=_native.Laplace):
    """A Gaussian over some of a network's weights, centred where training left them.

    `subset_of_weights` is "last_layer" (the default), "all", which leaves out frozen tensors
    unless all are frozen, or for "full" and "diag" "subnetwork". `subnetwork_indices` count all
    parameters, frozen or not, flattened in the model's order; each `SubnetMask` can choose them.
    The last layer is `last_layer_name`, or else the last dense one to run. Over tokens,
    `feature_reduction` may be "pick_first", "pick_last" or "average"; without it any pooling is
    followed exactly.

    `hessian_structure`, also called `approximation`, is "kron" (the default), "full", "diag",
    "lowrank" (with `low_rank`) or "gp". That takes `n_subset` random rows, treats each output apart
    with `independent_outputs`, and has no weights to draw. For "kron", `kfac_approx` "expand"
    counts a layer's positions as rows, and "reduce" takes their mean input and summed gradient;
    `damping` gives eigenvalues (g + sqrt(l)) (a + sqrt(l)) in place of g a + l.

    `curvature` is "ggn", "mc_fisher" (with `mc_samples`), "empirical_fisher", or except for "kron"
    "hessian". "gp" takes only the first. It is divided by `temperature`.

    `prior_precision` and `sigma_noise` are chosen by each fit, until they are set or tuned. The
    precision maximises the evidence, for each tensor in regression on "all", and is then raised
    until the data's likelihood is near the network's own. The noise is the network's error on each
    output. In regression with an exact curvature ("full", or "kron" on the last layer), the
    evidence alone chooses both, if the effective parameters are under half the targets. The
    precision is not raised either where one row's Jacobian takes gigabytes.

    Before a fit the posterior is the prior, at a precision of 1 unless set; the last layer and "gp"
    need the fit. `laplace(x, pred_type="nn")` sends drawn weights through the real network, and
    with `enable_backprop` predictions can be differentiated in the inputs.

    With `likelihood="reward_modeling"` the network gives (B, 2) rewards for pairs, and the label
    names the one preferred. Then `laplace(items)` gives the mean (B, 1) and variance of single
    rewards, and `laplace(pairs, fitting=True)` the probabilities of a preference.
    """

    _defaults: ClassVar[tuple[str, str]] = ("last_layer", "kron")

    def __init__(
        self,
        model: Model,
        likelihood: str,
        subset_of_weights: str | None = None,
        hessian_structure: str | None = None,
        *,
        approximation: str | None = None,
        sigma_noise: float | Tensor | None = None,
        prior_precision: float | Tensor | None = None,
        prior_mean: float | Tensor = 0.0,
        temperature: float = 1.0,
        curvature: str = "ggn",
        mc_samples: int = 1,
        kfac_approx: str = "expand",
        damping: bool = False,
        low_rank: int = 10,
        n_subset: int | None = None,
        independent_outputs: bool = False,
        subnetwork_indices: Any = None,
        last_layer_name: str | None = None,
        feature_reduction: str | None = None,
        enable_backprop: bool = False,
        dict_key_x: str = "input_ids",
        dict_key_y: str = "labels",
        backend: Any = None,
        backend_kwargs: dict[str, Any] | None = None,
        asdl_fisher_kwargs: dict[str, Any] | None = None,
        y_mean: Any = 0.0,
        y_std: Any = 1.0,
        seed: int = 0,
    ) -> None:
        if approximation and hessian_structure and word(approximation) != word(hessian_structure):
            raise InputError("approximation is another name for hessian_structure. Pass only one.")
        if subnetwork_indices is not None:
            subnetwork_indices = as_tensor(subnetwork_indices, "subnetwork_indices")
        given = {
            "subset_of_weights": subset_of_weights or self._defaults[0],
            "hessian_structure": hessian_structure or approximation or self._defaults[1],
            "temperature": temperature,
            "curvature": curvature,
            "mc_samples": mc_samples,
            "kfac_approx": kfac_approx,
            "damping": damping,
            "low_rank": low_rank,
            "n_subset": n_subset,
            "independent_outputs": independent_outputs,
            "subnetwork_indices": subnetwork_indices,
            "last_layer_name": last_layer_name,
            "feature_reduction": feature_reduction,
            "enable_backprop": enable_backprop,
            "seed": seed,
        } | backend_options(backend, (backend_kwargs or {}) | (asdl_fisher_kwargs or {}))
        core = _native.Laplace(
            network_of(model), task_of(likelihood, y_mean, y_std), laplace_options(**given)
        )
        super().__init__(model, core, Reader(dict_key_x, dict_key_y))
        self._attached: dict[str, Tensor] = {}
        self.prior_mean = prior_mean
        self._set_if_given(prior_precision, sigma_noise)

    def _restore(self, archive: Any) -> None:
        super()._restore(archive)
        self._attached = {}

    def _set_if_given(self, prior_precision: Any, sigma_noise: Any) -> None:
        if prior_precision is not None:
            self.prior_precision = prior_precision
        if sigma_noise is not None:
            self.sigma_noise = sigma_noise

    @property
    def _answering(self) -> Any:
        """Before a fit, the posterior is the prior."""
        return self._core if self._core.fitted else self._core.without_data()

    def fit(
        self,
        train_loader: Loader,
        override: bool = True,
        progress_bar: ProgressBar = False,
        *,
        val_loader: Loader | None = None,
    ) -> None:
        """Find the curvature at the network's present weights. `override=False` adds to a fit.

        With `val_loader`, rows that the network was not trained on choose what has not been set:
        the precision within 4.5 decades of the fit's own, and the noise from 0.5 to 1 times their
        error.
        """
        validation = None if val_loader is None else self._reader.batches(val_loader)
        data = self._training_batches(train_loader)
        self._core.fit(data, not override, listener(progress_bar), validation)

    def _attach(self, name: str, value: Any) -> None:
        """Remember a value that needs a gradient, so that the evidence passes one to it."""
        self._attached.pop(name, None)
        if isinstance(value, Tensor) and value.requires_grad:
            self._attached[name] = value.clone()

    def _like_weights(self, values: Tensor) -> Tensor:
        if self._core.fitted:
            return values.to(self._core.weight_mean(), copy=True)
        return values.to(self._dtype, copy=True)

    @property
    def prior_precision(self) -> Tensor:
        """One value, or one for each tensor, or except for "kron" for each parameter."""
        return self._like_weights(self._core.prior_precision)

    @prior_precision.setter
    def prior_precision(self, value: float | Tensor) -> None:
        self._core.prior_precision = as_tensor(value, "prior_precision")
        self._attach("prior_precision", value)

    @property
    def sigma_noise(self) -> Tensor:
        """A number, or (C) if the outputs' noises differ."""
        return self._like_weights(self._core.noise_variances.sqrt().squeeze())

    @sigma_noise.setter
    def sigma_noise(self, value: float | Tensor) -> None:
        values = as_tensor(value, "sigma_noise")
        if values.requires_grad and values.numel() > 1:
            raise InputError("The evidence has a gradient only in one sigma_noise for all outputs.")
        self._core.set_sigma_noise(values)
        self._attach("sigma_noise", value)

    @property
    def prior_mean(self) -> Tensor:
        return self._like_weights(self._core.prior_mean)

    @prior_mean.setter
    def prior_mean(self, value: float | Tensor) -> None:
        self._core.prior_mean = as_tensor(value, "prior_mean")

    @property
    def temperature(self) -> float:
        return float(self._core.temperature)

    @temperature.setter
    def temperature(self, value: float) -> None:
        self._core.temperature = one_number(value, "temperature")

    def _evidence(self) -> list[Tensor]:
        given = self._attached
        terms = self._answering.evidence(given.get("prior_precision"), given.get("sigma_noise"))
        return [self._like_weights(term) for term in terms]

    def log_marginal_likelihood(
        self, prior_precision: Tensor | None = None, sigma_noise: Tensor | None = None
    ) -> Tensor:
        """The log evidence. Given values are also set, and gradients flow to them."""
        self._set_if_given(prior_precision, sigma_noise)
        return self._evidence()[0]

    def optimize_prior_precision(
        self,
        pred_type: str = "glm",
        method: str = "marglik",
        n_steps: int = 100,
        lr: float = 0.1,
        init_prior_prec: float | Tensor | None = None,
        prior_structure: str = "scalar",
        val_loader: Loader | None = None,
        loss: Any = None,
        log_prior_prec_min: float = -4,
        log_prior_prec_max: float = 4,
        grid_size: int = 100,
        link_approx: str | None = None,
        n_samples: int = 100,
        verbose: bool = False,
        progress_bar: ProgressBar = False,
        log_prior_prec_base: float = 10.0,
        *,
        tune_noise: bool = False,
    ) -> None:
        """By the evidence ("marglik"), or by the NLL on `val_loader` ("gridsearch").

        The evidence takes `n_steps` of Adam, from `init_prior_prec` or else from near the best
        single value, with a `prior_structure` of "scalar", "layerwise" or "diag". The grid has
        `grid_size` values from 1e-4 to 1e4 by default.

        `tune_noise` lets the evidence choose `sigma_noise` too. A `loss` replaces the NLL: it gets
        what a call of this object returns, and then the targets. It may be a torchmetrics object.
        """
        if word(method) == "marglik":
            settings = {
                "prior_structure": word(prior_structure),
                "init_prior_prec": None
                if init_prior_prec is None
                else as_tensor(init_prior_prec, "init_prior_prec"),
                "n_steps": n_steps,
                "lr": lr,
                "tune_noise": tune_noise,
            }
            self._core.tune_by_evidence(_native.EvidenceTuning(settings, listener(progress_bar)))
            self._attached = {}
        elif word(method) != "gridsearch":
            raise InputError(f"method must be 'marglik' or 'gridsearch', found {method!r}.")
        elif val_loader is None or tune_noise:
            raise InputError(
                "A grid search needs val_loader. "
                "To search the noise too, call optimize_hyperparameters."
            )
        else:
            grid = log_grid(log_prior_prec_min, log_prior_prec_max, grid_size, log_prior_prec_base)
            if loss is None and not by_network(pred_type):
                self.optimize_hyperparameters(
                    val_loader, grid, progress_bar, link_approx, n_samples
                )
            else:
                call = {"pred_type": pred_type, "link_approx": link_approx, "n_samples": n_samples}
                search_by_calls(self, val_loader, grid, self._nll if loss is None else loss, **call)
        if verbose:
            print(f"prior precision: {self.prior_precision.tolist()}", file=sys.stderr)

    def optimize_hyperparameters(
        self,
        val_loader: Loader,
        grid: Any,
        verbose: ProgressBar = False,
        link_approx: str | None = None,
        n_samples: int = 100,
    ) -> list[float]:
        """Take the best of a grid of precisions or (precision, sigma) pairs. Returns each NLL."""
        search = grid_search(grid, link_approx or "probit", n_samples, verbose)
        scores: list[float] = self._core.tune_on(self._reader.batches(val_loader), search)
        self._attached = {}
        return scores

    def _nll(self, *outputs_and_targets: Tensor) -> float:
        *outputs, targets = outputs_and_targets
        return float(self._core.summed_nll(outputs, targets))

    def _sample_network(self, x: Any, n_samples: int, generator: torch.Generator | None) -> Tensor:
        options = draw_options(n_samples, "joint", generator)
        core = self._answering
        return joined([core.sample_network(part, options) for part in self._reader.parts(x)], dim=1)

    def sample(
        self,
        x: Any = None,
        n_samples: int = 100,
        *,
        joint: bool = False,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """With inputs, draws of y or of the probabilities. Without, weights (n_samples, P)."""
        if x is not None and not isinstance(x, Integral):
            return super().sample(x, n_samples, joint=joint, generator=generator)
        count = n_samples if x is None else x
        second: object = n_samples
        if isinstance(second, torch.Generator):  # laplace-torch's sample(n_samples, generator).
            generator = second
        weights: Tensor = self._answering.sample_weights(count, seed_from(generator))
        return weights

    def square_norm(self, value: Tensor) -> Tensor:
        """The squared Mahalanobis distance of weights (P) or (R, P) from the mean."""
        return self._for_each(self._answering.squared_distance, value)

    def log_prob(self, value: Tensor, normalized: bool = True) -> Tensor:
        """The posterior log density of weights (P) or (R, P)."""
        if normalized:
            return self._for_each(self._answering.log_density, value)
        return -self.square_norm(value) / 2

    def _for_each(self, compute: Any, value: Tensor) -> Tensor:
        vectors = as_tensor(value, "The weights")
        result = compute(vectors.reshape(-1, *vectors.shape[-1:])).reshape(vectors.shape[:-1])
        return self._like_weights(result)

    def functional_variance(self, Js: Tensor) -> Tensor:
        """(B, C, C), for a Jacobian (B, C, P)."""
        return self._like_weights(self._answering.covariance_for(Js, "full"))

    def functional_covariance(self, Js: Tensor) -> Tensor:
        """(BC, BC), for a Jacobian (B, C, P)."""
        return self._like_weights(self._answering.covariance_for(Js, "joint"))

    @property
    def H(self) -> Any:
        """The curvature, free of noise and temperature.

        A matrix for "full", a vector for "diag", (eigenvectors, eigenvalues) for "lowrank", and for
        "kron" a list with [G, A] or [G] for each tensor, and [A, G] for a weight
        that is inputs by outputs.
        """
        return curvature_in(self._answering.archive().tensors, self.n_data, self._like_weights)

    @property
    def mean(self) -> Tensor:
        return self._like_weights(self._answering.weight_mean())

    @property
    def prior_precision_diag(self) -> Tensor:
        return self._like_weights(self._answering.prior_precision_by_parameter())

    @property
    def posterior_precision(self) -> Tensor | KroneckerPrecision:
        """(P, P) for "full", (P) for "diag", and for "kron" its factors."""
        if self._core.structure() == "kron":
            return KroneckerPrecision(self._answering.kronecker_precision())
        return self._like_weights(self._answering.weight_precision())

    @property
    def posterior_covariance(self) -> Tensor:
        """(P, P) for "full", and (P) for "diag"."""
        return self._like_weights(self._answering.weight_covariance())

    @property
    def posterior_variance(self) -> Tensor:
        if self._core.structure() == "kron":
            return KroneckerPrecision(self._answering.kronecker_precision()).diag(-1)
        covariance = self.posterior_covariance
        return covariance.diagonal() if covariance.ndim == 2 else covariance

    @property
    def log_likelihood(self) -> Tensor:
        return self._evidence()[1]

    @property
    def log_det_ratio(self) -> Tensor:
        return self._evidence()[2]

    @property
    def scatter(self) -> Tensor:
        return self._evidence()[3]

    @property
    def log_det_prior_precision(self) -> Tensor:
        return self._like_weights(self._answering.prior_precision_by_parameter().log().sum())

    @property
    def log_det_posterior_precision(self) -> Tensor:
        return self.log_det_ratio + self.log_det_prior_precision

    @property
    def n_params(self) -> int:
        return len(self._answering.weight_mean())

    @property
    def n_layers(self) -> int:
        """The number of selected tensors."""
        return int(self._answering.num_tensors())

    @property
    def n_outputs(self) -> int:
        return int(self._core.num_outputs()) if self._core.fitted else 0

    @property
    def n_data(self) -> int:
        return int(self._core.num_rows()) if self._core.fitted else 0
