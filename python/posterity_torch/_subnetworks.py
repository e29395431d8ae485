"""Ways to choose `subnetwork_indices`, under laplace-torch's names."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from posterity import InputError
from posterity_torch import _native
from posterity_torch._inputs import Loader, Reader, network_of
from posterity_torch._laplace import Laplace


class SubnetMask:
    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self._indices: Tensor | None = None

    def select(self, train_loader: Loader | None = None) -> Tensor:
        """Rising indices into all the network's parameters, flattened."""
        self._indices = self._choose(train_loader)
        return self._indices

    @property
    def indices(self) -> Tensor:
        if self._indices is None:
            raise InputError("No subnetwork is chosen yet. Call select first.")
        return self._indices

    @property
    def n_params_subnet(self) -> int:
        return len(self.indices)

    def _choose(self, train_loader: Loader | None) -> Any:
        raise NotImplementedError


class ScoreBasedSubnetMask(SubnetMask):
    """The parameters with the highest scores. A subclass gives `compute_param_scores`."""

    def __init__(self, model: nn.Module, n_params_subnet: int) -> None:
        super().__init__(model)
        self._count = n_params_subnet

    @property
    def parameter_vector(self) -> Tensor:
        return nn.utils.parameters_to_vector(self.model.parameters()).detach()

    def compute_param_scores(self, train_loader: Loader | None) -> Tensor:
        raise NotImplementedError

    def _choose(self, train_loader: Loader | None) -> Any:
        scores = self.compute_param_scores(train_loader)
        if scores.shape != self.parameter_vector.shape:
            raise InputError(
                f"There are {scores.numel()} scores for {len(self.parameter_vector)} parameters. "
                "Each needs one, frozen or not."
            )
        return _native.highest_scores(scores, self._count)


class RandomSubnetMask(ScoreBasedSubnetMask):
    def compute_param_scores(self, train_loader: Loader | None) -> Tensor:
        return torch.rand_like(self.parameter_vector)


class LargestMagnitudeSubnetMask(ScoreBasedSubnetMask):
    def compute_param_scores(self, train_loader: Loader | None) -> Tensor:
        return self.parameter_vector.abs()


class LargestVarianceDiagLaplaceSubnetMask(ScoreBasedSubnetMask):
    """Fits `diag_laplace_model`, a diagonal Laplace on all weights, and ranks by its variances."""

    def __init__(self, model: nn.Module, n_params_subnet: int, diag_laplace_model: Laplace) -> None:
        super().__init__(model, n_params_subnet)
        self.diag_laplace_model = diag_laplace_model

    def compute_param_scores(self, train_loader: Loader | None) -> Tensor:
        self.diag_laplace_model.fit(_required(train_loader))
        return self.diag_laplace_model.posterior_variance


class LargestVarianceSWAGSubnetMask(ScoreBasedSubnetMask):
    def __init__(self, *_: Any, **__: Any) -> None:
        raise InputError(
            "SWAG subnetworks are not supported. Use LargestVarianceDiagLaplaceSubnetMask."
        )


class ParamNameSubnetMask(SubnetMask):
    def __init__(self, model: nn.Module, parameter_names: Sequence[str]) -> None:
        super().__init__(model)
        self._names = list(parameter_names)

    def _choose(self, train_loader: Loader | None) -> Any:
        return _native.indices_of_parameters(network_of(self.model), self._names)


class ModuleNameSubnetMask(ParamNameSubnetMask):
    """Every parameter inside the named modules."""

    def __init__(self, model: nn.Module, module_names: Sequence[str]) -> None:
        modules = dict(model.named_modules(remove_duplicate=False))
        inside: set[nn.Parameter] = set()
        for name in module_names:
            if name not in modules or not list(modules[name].parameters()):
                raise InputError(f"The network has no module {name!r} with parameters.")
            inside.update(modules[name].parameters())
        super().__init__(model, [name for name, each in model.named_parameters() if each in inside])


class LastLayerSubnetMask(SubnetMask):
    def __init__(self, model: nn.Module, last_layer_name: str | None = None) -> None:
        super().__init__(model)
        self._name = last_layer_name

    def _choose(self, train_loader: Loader | None) -> Any:
        example = _native.first_inputs(Reader().batches(_required(train_loader)))
        return _native.indices_of_last_layer(network_of(self.model), example, self._name)


def _required(train_loader: Loader | None) -> Loader:
    if train_loader is None:
        raise InputError("This way of choosing needs the training data: select(train_loader).")
    return train_loader
