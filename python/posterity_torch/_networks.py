"""A user's network, as the extension takes it."""

import inspect
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from posterity import InputError
from posterity_torch import _native

Model = nn.Module | Callable[..., Any] | str | os.PathLike[str]

FIRST_OF_TUPLE = "0"
"""The key of inputs that came as a tuple. The rest of it is named "1", "2" and so on."""

# A pass lends a module other tensors. Two at once would leave it with the wrong ones.
_LENDING = threading.RLock()


def _signature(model: Any) -> inspect.Signature:
    try:
        return inspect.signature(model.forward if isinstance(model, nn.Module) else model)
    except (TypeError, ValueError):  # A builtin.
        return inspect.signature(lambda x: x)


def _takes(signature: inspect.Signature, *given: Any, **named: Any) -> bool:
    try:
        signature.bind(*given, **named)
    except TypeError:
        return False
    return True


def takes_several(model: Model | None) -> bool:
    """Whether the model can be called with two tensors."""
    if not callable(model):
        return False
    signature = _signature(_unwrapped(model))
    return any(_takes(signature, *range(count)) for count in (2, 3))


def _arguments(signature: inspect.Signature, inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A tuple or dictionary is spread over parameters that take it, or else passed whole."""
    x, extra = inputs.x, inputs.extra
    if not inputs.key:
        return (x,), {}
    if inputs.key == FIRST_OF_TUPLE:
        parts = (x, *(extra[name] for name in sorted(extra, key=int)))
        return (parts if _takes(signature, *parts) else (parts,)), {}
    named = {inputs.key: x, **extra}
    # forward(x) may well read x["x"].
    if _takes(signature, **named) and list(signature.parameters) != ["x"]:
        return (), named
    known = {name: value for name, value in named.items() if name in signature.parameters}
    if len(signature.parameters) > 1 and inputs.key in known and _takes(signature, **known):
        return (), known
    return (named,), {}


def _as_outputs(result: Any) -> Tensor:
    if isinstance(result, Mapping):
        result = result.get("logits", result)
    result = getattr(result, "logits", result)
    if isinstance(result, tuple) and result:
        result = result[0]
    if not isinstance(result, Tensor | np.ndarray):
        raise InputError(
            f"The network must return a tensor, or something with logits, found "
            f"{type(result).__name__}."
        )
    return torch.as_tensor(result)


def _unwrapped(model: Any) -> Any:
    module = getattr(model, "_orig_mod", model)  # What torch.compile wrapped.
    parallel = isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel)
    return module.module if parallel else module


def _renormalises(part: nn.Module) -> bool:
    return isinstance(part, nn.Embedding | nn.EmbeddingBag) and part.max_norm is not None


def _is_frozen(part: nn.Module) -> bool | None:
    """None without parameters."""
    flags = [each.requires_grad for each in part.parameters()]
    return not any(flags) if flags else None


def _tuned_parts(module: nn.Module) -> Iterator[nn.Module]:
    """Those that go into training mode. A norm without parameters follows the layer before it."""
    yield module
    after_frozen = False
    for child in module.children():
        frozen = _is_frozen(child)
        if frozen is None:
            frozen = after_frozen and any(True for _ in child.buffers())
        else:
            after_frozen = frozen
        if not frozen:
            yield from _tuned_parts(child)


@contextmanager
def _unfused_attention() -> Iterator[None]:
    """Stock attention otherwise runs frozen layers as one operator, in which none can be seen."""
    before = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before)


class _KeepGradients(TorchFunctionMode):
    """Undoes a network's own `no_grad`."""

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if getattr(func, "__name__", "") == "_set_grad_enabled":
            return None
        return func(*args, **(kwargs or {}))


class _Forward:
    """A module's forward pass under other tensors, which leaves the module as it was."""

    def __init__(self, module: nn.Module, names: list[str]) -> None:
        self._module, self._names, self._signature = module, names, _signature(module)
        self._all_under_no_grad: bool | None = None
        # Such an embedding rescales its own weight, which if frozen is still the caller's memory.
        writers = {id(part.weight) for part in module.modules() if _renormalises(part)}
        self._written = [name for name, each in module.named_parameters() if id(each) in writers]

    def __call__(
        self, inputs: Any, values: list[Tensor], states: list[Tensor], training: bool
    ) -> Tensor:
        with _LENDING:
            if not torch.is_grad_enabled():
                return self._run(inputs, values + states, training)
            with _unfused_attention(), self._gradients(inputs, values, states):
                return self._run(inputs, values + states, training)

    def _gradients(
        self, inputs: Any, values: list[Tensor], states: list[Tensor]
    ) -> AbstractContextManager[Any]:
        """`no_grad` around a part of a network freezes it. Around all, it is a mere saving."""
        if self._all_under_no_grad is None:
            extra = {name: tensor[:2].clone() for name, tensor in inputs.extra.items()}
            few = _native.Inputs(inputs.x[:2].detach().clone(), extra, inputs.key)
            leaves = [
                each.detach().clone() if name in self._written else each.detach()
                for name, each in zip(self._names, values, strict=False)
            ]
            for leaf in leaves:
                leaf.requires_grad_(leaf.is_floating_point())
            self._all_under_no_grad = not self._run(few, leaves + states, False).requires_grad
        return _KeepGradients() if self._all_under_no_grad else nullcontext()

    def _run(self, inputs: Any, tensors: list[Tensor], training: bool) -> Tensor:
        module = self._module
        # Besides the mode, this restores what layers such as weight_norm write to themselves.
        attributes = [(vars(part), dict(vars(part))) for part in module.modules()]
        try:
            for live, _ in attributes:
                live["training"] = False
            for part in _tuned_parts(module) if training else ():
                part.training = True
            lent = dict(zip(self._names, tensors, strict=True))
            lent |= {
                name: lent[name].clone() for name in self._written if not lent[name].requires_grad
            }
            given, named = _arguments(self._signature, inputs)
            return _as_outputs(torch.func.functional_call(module, lent, given, named))
        finally:
            for live, before in attributes:
                live.update(before)


def network_of(model: Model) -> Any:
    """A module with its tensors as they are now, or any function as a network without weights.

    A path names a .pt2 file.
    """
    if isinstance(model, str | os.PathLike):
        return _native.read_exported(os.fspath(model))
    if not callable(model):
        raise InputError(f"model must be a torch.nn.Module, found {type(model).__name__}.")
    if not isinstance(model, nn.Module):
        signature = _signature(model)

        def call(inputs: Any, *_: Any) -> Tensor:
            given, named = _arguments(signature, inputs)
            return _as_outputs(model(*given, **named))

        return _native.Network([], [], [], [], call)
    if isinstance(model, torch.jit.ScriptModule):
        raise InputError("TorchScript is not supported. Pass the nn.Module, or use torch.export.")
    module: nn.Module = _unwrapped(model)
    parameters, buffers = dict(module.named_parameters()), dict(module.named_buffers())
    return _native.Network(
        list(parameters),
        list(parameters.values()),
        list(buffers),
        list(buffers.values()),
        _Forward(module, [*parameters, *buffers]),
    )
