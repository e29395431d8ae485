"""Ways to choose `subnetwork_indices`, under laplace-torch's names."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from posterity import InputError
from posterity_torch import _native
from posterity_torch._inputs import Loader, Reader, as_tensor
from posterity_torch._laplace import Laplace
from posterity_torch._networks import network_of
from posterity_torch._posterior import task_of


class SubnetMask:
    """A subclass gives `get_subnet_mask`: for each parameter, whether it is chosen."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self._n_params = sum(each.numel() for each in model.parameters())
        self._indices: Tensor | None = None

    @property
    def parameter_vector(self) -> Tensor:
        return nn.utils.parameters_to_vector(self.model.parameters()).detach()

    @property
    def _device(self) -> torch.device:
        return next(self.model.parameters()).device

    def get_subnet_mask(self, train_loader: Loader | None) -> Tensor:
        raise NotImplementedError

    def convert_subnet_mask_to_indices(self, subnet_mask: Tensor) -> Tensor:
        mask = as_tensor(subnet_mask, "A subnetwork's mask")
        if mask.shape != (self._n_params,) or ((mask != 0) & (mask != 1)).any():
            raise InputError(
                f"A subnetwork's mask needs a 0 or 1 for each of the {self._n_params} parameters, "
                f"frozen or not. Found the shape {tuple(mask.shape)}."
            )
        return mask.nonzero().flatten()

    def _mask_of(self, indices: Tensor) -> Tensor:
        mask = torch.zeros(self._n_params, dtype=torch.bool, device=indices.device)
        return mask.index_fill_(0, indices, True)

    def select(self, train_loader: Loader | None = None) -> Tensor:
        """Rising indices into all the network's parameters, flattened."""
        self._indices = self.convert_subnet_mask_to_indices(self.get_subnet_mask(train_loader))
        return self._indices

    @property
    def indices(self) -> Tensor:
        if self._indices is None:
            raise InputError("No subnetwork is chosen yet. Call select first.")
        return self._indices

    @property
    def n_params_subnet(self) -> int:
        return len(self.indices)


class ScoreBasedSubnetMask(SubnetMask):
    """The parameters with the highest scores. A subclass gives `compute_param_scores`."""

    def __init__(self, model: nn.Module, n_params_subnet: int) -> None:
        super().__init__(model)
        self._n_params_subnet = n_params_subnet

    @property
    def n_params_subnet(self) -> int:
        return self._n_params_subnet

    def compute_param_scores(self, train_loader: Loader | None) -> Tensor:
        raise NotImplementedError

    def get_subnet_mask(self, train_loader: Loader | None) -> Tensor:
        scores = self.compute_param_scores(train_loader)
        if scores.shape != (self._n_params,):
            raise InputError(
                f"There are {scores.numel()} scores for {self._n_params} parameters. "
                "Each needs one, frozen or not."
            )
        return self._mask_of(_native.highest_scores(scores, self._n_params_subnet))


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
        variances = self.diag_laplace_model.posterior_variance
        if len(variances) == self._n_params:
            return variances
        free = torch.cat(
            [torch.full([each.numel()], each.requires_grad) for each in self.model.parameters()]
        )
        if free.sum() != len(variances):
            raise InputError("diag_laplace_model needs subset_of_weights='all'.")
        return variances.new_zeros(self._n_params).masked_scatter_(
            free.to(variances.device), variances
        )


class LargestVarianceSWAGSubnetMask(ScoreBasedSubnetMask):
    """Ranks by the variance over snapshots of a copy that SGD trains further."""

    def __init__(
        self,
        model: nn.Module,
        n_params_subnet: int,
        likelihood: str = "classification",
        swag_n_snapshots: int = 40,
        swag_snapshot_freq: int = 1,
        swag_lr: float = 0.01,
    ) -> None:
        super().__init__(model, n_params_subnet)
        self.likelihood = likelihood
        self.swag_n_snapshots = swag_n_snapshots
        self.swag_snapshot_freq = swag_snapshot_freq
        self.swag_lr = swag_lr

    def compute_param_scores(self, train_loader: Loader | None) -> Tensor:
        variances: Tensor = _native.swag_variances(
            network_of(self.model),
            Reader().batches(_required(train_loader)),
            task_of(self.likelihood),
            self.swag_n_snapshots,
            self.swag_snapshot_freq,
            self.swag_lr,
        )
        return variances


class ParamNameSubnetMask(SubnetMask):
    def __init__(self, model: nn.Module, parameter_names: Sequence[str]) -> None:
        super().__init__(model)
        self._names = list(parameter_names)

    def get_subnet_mask(self, train_loader: Loader | None) -> Tensor:
        return self._mask_of(_native.indices_of_parameters(network_of(self.model), self._names))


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

    def get_subnet_mask(self, train_loader: Loader | None) -> Tensor:
        example = _native.first_inputs(Reader().batches(_required(train_loader)))
        return self._mask_of(
            _native.indices_of_last_layer(network_of(self.model), example, self._name)
        )


def _required(train_loader: Loader | None) -> Loader:
    if train_loader is None:
        raise InputError("This way of choosing needs the training data: select(train_loader).")
    return train_loader
