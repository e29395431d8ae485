"""The spectral-normalised Gaussian process."""

import warnings
from typing import Any

from torch import Tensor

from posterity import PosterityWarning
from posterity_torch import _native
from posterity_torch._inputs import Loader, ProgressBar, Reader, joined, listener
from posterity_torch._networks import Model, network_of
from posterity_torch._posterior import Posterior, task_of

_MOMENTUM = 0.999


class SNGP(Posterior, method="sngp", core=_native.SNGP):
    """A fine-tuned copy of the network, with a Gaussian process in place of its last dense layer.

    The spectral norm of each hidden dense layer and convolution stays within `spectral_bound`, or
    by default within its trained value. The kernel's `length_scale`, its `amplitude` and
    `noise_std` come from the data unless given. `gp_cov_weights` is "shared", "per_class", or
    "ridge", which alone reads `gp_cov_ridge_penalty`.

    The D = `n_random_features` features are sqrt(2 `amplitude` / D) cos(Omega h / l + b), where h
    is the last layer's input, under a layer norm if `normalize_input`, and l is `length_scale`
    times the root of `gp_kernel_scale`. `scale_random_features=False` drops the factor 2 / D.
    `gp_output_bias` is added to every output: by default 0, or the targets' mean if the noise is
    chosen too. Each step takes `n_power_iterations` for the norms. What the network does after
    `last_layer_name` is dropped, but for picking a token or averaging them.
    """

    def __init__(
        self,
        model: Model,
        gp_kernel_scale: float | str = 1.0,
        n_random_features: int = 1024,
        gp_output_bias: float | None = None,
        layer_norm_eps: float = 1e-12,
        n_power_iterations: int = 1,
        scale_random_features: bool = True,
        normalize_input: bool = True,
        gp_cov_momentum: float = _MOMENTUM,
        gp_cov_ridge_penalty: float = 1e-3,
        seed: int | None = None,
        *,
        likelihood: str = "classification",
        spectral_bound: float | None = None,
        length_scale: float | None = None,
        amplitude: float | None = None,
        gp_cov_weights: str = "shared",
        noise_std: float | None = None,
        last_layer_name: str | None = None,
        y_mean: Any = 0.0,
        y_std: Any = 1.0,
        dict_key_x: str = "input_ids",
        dict_key_y: str = "labels",
    ) -> None:
        if isinstance(gp_kernel_scale, str):  # As for the other methods: SNGP(model, likelihood).
            likelihood, gp_kernel_scale = gp_kernel_scale, 1.0
        if gp_cov_momentum > 0 and gp_cov_momentum != _MOMENTUM:
            message = "gp_cov_momentum has no effect: the precision comes from one exact pass."
            warnings.warn(message, PosterityWarning, stacklevel=2)
        options = {
            "n_random_features": n_random_features,
            "length_scale": length_scale,
            "gp_kernel_scale": gp_kernel_scale,
            "amplitude": amplitude,
            "scale_random_features": scale_random_features,
            "gp_output_bias": gp_output_bias,
            "normalize_input": normalize_input,
            "layer_norm_eps": layer_norm_eps,
            "spectral_bound": spectral_bound,
            "n_power_iterations": n_power_iterations,
            "gp_cov_weights": gp_cov_weights,
            "gp_cov_ridge_penalty": gp_cov_ridge_penalty,
            "noise_std": noise_std,
            "last_layer_name": last_layer_name,
            "seed": seed or 0,
        }
        task = task_of(likelihood, y_mean, y_std)
        core = _native.SNGP(network_of(model), task, options)
        super().__init__(model, core, Reader(dict_key_x, dict_key_y))

    def fit(
        self,
        train_loader: Loader,
        iterations: int | None = None,
        lr: float = 1e-4,
        weight_decay: float = 0.0,
        verbose: bool = False,
        *,
        progress_bar: ProgressBar = False,
    ) -> list[float]:
        """Fine-tune by AdamW, make the precision in one more pass, and return each step's loss.

        By default the steps end once the copy fits the data as well as the network, or at 1,000.
        """
        options = {"iterations": iterations, "lr": lr, "weight_decay": weight_decay}
        data = self._training_batches(train_loader)
        return list(self._core.fit(data, options, listener(progress_bar or verbose)))

    def features(self, x: Any) -> Tensor:
        """The random features (B, D)."""
        return joined([self._core.features(part) for part in self._reader.parts(x)])

    @property
    def tuned_parameters(self) -> dict[str, Tensor]:
        """The copy's parameters by name, after tuning and bounding."""
        return dict(self._core.parameters())
