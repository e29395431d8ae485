"""Training a network while the evidence chooses its prior and noise."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from posterity import InputError
from posterity_torch import _native
from posterity_torch._backends import backend_options, laplace_options
from posterity_torch._inputs import Loader, ProgressBar, Reader, listener
from posterity_torch._laplace import Laplace
from posterity_torch._networks import network_of
from posterity_torch._posterior import task_of, word


def marglik_training(
    model: nn.Module,
    train_loader: Loader,
    likelihood: str = "classification",
    hessian_structure: str = "kron",
    backend: Any = None,
    optimizer_cls: Any = torch.optim.Adam,
    optimizer_kwargs: dict[str, Any] | None = None,
    scheduler_cls: Any = None,
    scheduler_kwargs: dict[str, Any] | None = None,
    n_epochs: int = 300,
    lr_hyp: float = 0.1,
    prior_structure: str = "layerwise",
    n_epochs_burnin: int = 0,
    n_hypersteps: int = 10,
    marglik_frequency: int = 1,
    prior_prec_init: float = 1.0,
    sigma_noise_init: float = 1.0,
    temperature: float = 1.0,
    fix_sigma_noise: bool = False,
    progress_bar: ProgressBar = False,
    enable_backprop: bool = False,
    dict_key_x: str = "input_ids",
    dict_key_y: str = "labels",
) -> tuple[Laplace, nn.Module, list[float], list[float]]:
    """Train a copy of `model`, and keep the epoch with the best evidence.

    Returns the fit, the trained copy, the negative log evidence before each step of the
    hyperparameters, and each epoch's loss. The scheduler steps after every batch.
    """
    if (optimizer_kwargs or {}).get("weight_decay"):
        raise InputError("The prior is the weight decay here. Leave it out of optimizer_kwargs.")
    steppers: list[Any] = []

    def step(weights: list[Tensor], gradients: list[Tensor]) -> None:
        if not steppers:
            steppers.append(optimizer_cls(weights, **(optimizer_kwargs or {})))
            for group in steppers[0].param_groups:  # AdamW has one by default.
                group["weight_decay"] = 0.0
            if scheduler_cls is not None:
                steppers.append(scheduler_cls(steppers[0], **(scheduler_kwargs or {})))
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        for stepper in steppers:
            stepper.step()

    options = _native.EvidenceTrainingOptions(
        {
            "n_epochs": n_epochs,
            "n_epochs_burnin": n_epochs_burnin,
            "marglik_frequency": marglik_frequency,
            "n_hypersteps": n_hypersteps,
            "lr_hyp": lr_hyp,
            "prior_structure": word(prior_structure),
            "prior_prec_init": prior_prec_init,
            "sigma_noise_init": sigma_noise_init,
            "fix_sigma_noise": fix_sigma_noise,
        },
        laplace_options(
            subset_of_weights="all",
            hessian_structure=hessian_structure,
            temperature=temperature,
            enable_backprop=enable_backprop,
            **backend_options(backend, None),
        ),
        step,
        listener(progress_bar),
    )
    reader = Reader(dict_key_x, dict_key_y)
    archive, parameters, buffers, margliks, losses = _native.train_by_evidence(
        network_of(model), reader.batches(train_loader), task_of(likelihood), options
    )
    trained = copy.deepcopy(model)
    with torch.no_grad():
        places = [*trained.parameters(), *trained.buffers()]
        for place, value in zip(places, parameters + buffers, strict=True):
            place.copy_(value)
    laplace = Laplace._from_archive(archive, trained)
    laplace._reader = reader
    return laplace, trained, margliks, losses
