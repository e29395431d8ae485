"""A user's networks, inputs and loaders, as the extension takes them."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from posterity import InputError
from posterity_torch import _native

Model = nn.Module | Callable[[Any], Any] | str | os.PathLike[str]
Loader = Iterable[Any] | Dataset[Any]
ProgressBar = bool | Callable[[str, int, int, float | None], None]

_BATCH_SIZE = 256
# A pass lends a module other tensors. Two at once would leave it with the wrong ones.
_LENDING = threading.RLock()


def as_tensor(values: Any, what: str) -> Tensor:
    if isinstance(values, Tensor):
        return values
    try:
        return torch.from_numpy(np.array(values))
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers, found {type(values).__name__}.") from error


def _as_argument(inputs: Any) -> Any:
    return {inputs.key: inputs.x, **inputs.extra} if inputs.key else inputs.x


def _as_outputs(result: Any) -> Tensor:
    result = getattr(result, "logits", result)
    if not isinstance(result, Tensor | np.ndarray):
        raise InputError(f"The network must return a tensor, found {type(result).__name__}.")
    return torch.as_tensor(result)


def network_of(model: Model) -> Any:
    """A module with its tensors as they are now, or any function as a network without weights.

    A path names a .pt2 file.
    """
    if isinstance(model, str | os.PathLike):
        return _native.read_exported(os.fspath(model))
    if not callable(model):
        raise InputError(f"model must be a torch.nn.Module, found {type(model).__name__}.")
    if not isinstance(model, nn.Module):
        return _native.Network([], [], [], [], lambda x, *_: _as_outputs(model(_as_argument(x))))
    if isinstance(model, torch.jit.ScriptModule):
        raise InputError("TorchScript is not supported. Pass the nn.Module, or use torch.export.")
    module: nn.Module = getattr(model, "_orig_mod", model)  # What torch.compile wrapped.
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    parameters = dict(module.named_parameters())
    buffers = dict(module.named_buffers())
    names = [*parameters, *buffers]

    def forward(inputs: Any, values: list[Tensor], states: list[Tensor], training: bool) -> Tensor:
        # Besides the mode, this restores what layers such as weight_norm write to themselves.
        attributes = [(vars(part), dict(vars(part))) for part in module.modules()]
        try:
            for live, _ in attributes:
                live["training"] = training
            tensors = dict(zip(names, values + states, strict=True))
            return _as_outputs(torch.func.functional_call(module, tensors, (_as_argument(inputs),)))
        finally:
            for live, before in attributes:
                live.update(before)

    def in_turn(*arguments: Any) -> Tensor:
        with _LENDING:
            return forward(*arguments)

    return _native.Network(
        list(parameters), list(parameters.values()), list(buffers), list(buffers.values()), in_turn
    )


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__")


@dataclass(frozen=True)
class Reader:
    """Finds inputs and targets in a batch, which is a pair or a dictionary."""

    key_x: str = "input_ids"
    key_y: str = "labels"

    def inputs(self, x: Any) -> Any:
        if isinstance(x, _native.Inputs):
            return x
        if not isinstance(x, Mapping):
            return _native.Inputs(as_tensor(x, "The inputs"), {}, "")
        extra = {
            name: value
            for name, value in x.items()
            if isinstance(value, Tensor) and name not in (self.key_x, self.key_y)
        }
        return _native.Inputs(_entry(x, self.key_x, "dict_key_x"), extra, self.key_x)

    def pair(self, batch: Any) -> tuple[Any, Tensor]:
        if isinstance(batch, Mapping):
            return self.inputs(batch), _entry(batch, self.key_y, "dict_key_y")
        if not isinstance(batch, tuple | list) or len(batch) != 2:
            raise InputError(
                f"A batch must be a pair (x, y) or a dictionary, found {type(batch).__name__}."
            )
        return self.inputs(batch[0]), as_tensor(batch[1], "The targets")

    def is_whole(self, data: Any) -> bool:
        return isinstance(data, tuple | list) and len(data) == 2 and all(map(_is_array, data))

    def pairs(self, loader: Loader) -> Iterator[tuple[Any, Tensor]]:
        """One pass over what `batches` takes."""
        return map(self.pair, [loader] if self.is_whole(loader) else _iterable(loader))

    def batches(self, loader: Loader) -> Any:
        """From a loader, a list of batches, a Dataset, or a pair (x, y) of whole arrays."""
        if self.is_whole(loader):
            return _native.Batches.of(*self.pair(loader), _BATCH_SIZE)
        source = _iterable(loader)
        if isinstance(source, Iterator):
            raise InputError("The data are read more than once. Pass a loader or a list.")
        return _native.Batches(lambda: map(self.pair, source), _length(source))

    def parts(self, x: Any) -> Iterator[Any]:
        """The inputs of each batch of a loader, or `x` itself if it is none."""
        listed = isinstance(x, list) and x and isinstance(x[0], tuple | Mapping)
        if not isinstance(x, DataLoader | Dataset | Iterator) and not listed:
            yield self.inputs(x)
            return
        empty = True
        for batch in _iterable(x):
            empty = False
            yield self.inputs(batch[0] if isinstance(batch, tuple | list) else batch)
        if empty:
            raise InputError("The inputs have no rows.")

    def whole(self, x: Any) -> Any:
        first, *rest = parts = list(self.parts(x))
        if not rest:
            return first
        extra = {name: torch.cat([part.extra[name] for part in parts]) for name in first.extra}
        return _native.Inputs(torch.cat([part.x for part in parts]), extra, first.key)


def _entry(batch: Mapping[str, Any], key: str, option: str) -> Tensor:
    if key not in batch:
        raise InputError(f"A batch has the keys {list(batch)}, and not {key!r}. Set {option}.")
    return as_tensor(batch[key], f"The entry {key!r}")


def _iterable(loader: Loader) -> Iterable[Any]:
    if isinstance(loader, Dataset):
        return DataLoader(loader, batch_size=_BATCH_SIZE)
    if not isinstance(loader, Iterable):
        raise InputError(f"Expected a loader of batches, found {type(loader).__name__}.")
    return loader


def _length(source: Iterable[Any]) -> int:
    try:
        return len(source) if isinstance(source, Sized) else 0
    except TypeError:  # A DataLoader over a stream.
        return 0


def seed_from(generator: torch.Generator | None) -> int:
    """Advance the generator, or torch's global one, so that `torch.manual_seed` holds."""
    device = generator.device if generator else "cpu"
    return int(torch.randint(2**62, (), generator=generator, device=device))


def listener(progress_bar: ProgressBar) -> Any:
    """`True` prints to standard error; a function gets (stage, step, steps, loss)."""
    if callable(progress_bar):
        return _native.Listener(progress_bar)
    shown = 0.0

    def show(stage: str, step: int, steps: int, loss: float | None) -> None:
        nonlocal shown
        if step != steps and time.monotonic() - shown < 0.2:
            return
        shown = time.monotonic()
        line = f"{stage}: {step}" + (f" of {steps}" if steps else "")
        line += "" if loss is None else f", loss {loss:.4g}"
        print(f"\r{line:<60}", end="\n" if step == steps else "", file=sys.stderr, flush=True)

    return _native.Listener(show if progress_bar else None)
