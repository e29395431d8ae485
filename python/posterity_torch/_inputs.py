"""A user's inputs and loaders, as the extension takes them."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from posterity import InputError
from posterity_torch import _native
from posterity_torch._networks import FIRST_OF_TUPLE

Loader = Iterable[Any] | Dataset[Any]
ProgressBar = bool | Callable[[str, int, int, float | None], None]

_BATCH_SIZE = 256
# Where a dictionary lacks the default key: Hugging Face's other names for inputs and for targets.
_OTHER_KEYS = {
    "input_ids": ("pixel_values", "input_values", "input_features", "inputs_embeds"),
    "labels": ("label",),
}


def as_tensor(values: Any, what: str) -> Tensor:
    if isinstance(values, Tensor):
        return values
    try:
        return torch.from_numpy(np.array(values))
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers, found {type(values).__name__}.") from error


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__")


def _is_several(x: Any) -> bool:
    """Several inputs, as a tuple of arrays or as the list of tensors that a loader makes of one."""
    if not isinstance(x, tuple | list) or not x:
        return False
    kinds = Tensor | np.ndarray if isinstance(x, tuple) else Tensor
    return all(isinstance(part, kinds) and part.ndim > 0 for part in x)


def _key_in(batch: Mapping[str, Any], key: str) -> str:
    return next((name for name in (key, *_OTHER_KEYS.get(key, ())) if name in batch), key)


@dataclass(frozen=True)
class Reader:
    """Finds inputs and targets in a batch: a tuple that ends in the targets, or a dictionary."""

    key_x: str = "input_ids"
    key_y: str = "labels"

    def inputs(self, x: Any) -> Any:
        if isinstance(x, _native.Inputs):
            return x
        if _is_several(x):
            first, *rest = (as_tensor(part, "The inputs") for part in x)
            numbered = {str(place): part for place, part in enumerate(rest, 1)}
            return _native.Inputs(first, numbered, FIRST_OF_TUPLE if rest else "")
        if not isinstance(x, Mapping):
            return _native.Inputs(as_tensor(x, "The inputs"), {}, "")
        key_x, key_y = _key_in(x, self.key_x), _key_in(x, self.key_y)
        extra = {
            name: value
            for name, value in x.items()
            if isinstance(value, Tensor) and name not in (key_x, key_y)
        }
        return _native.Inputs(_entry(x, key_x, "dict_key_x"), extra, key_x)

    def pair(self, batch: Any) -> tuple[Any, Tensor]:
        if isinstance(batch, Mapping):
            return self.inputs(batch), _entry(batch, _key_in(batch, self.key_y), "dict_key_y")
        if not isinstance(batch, tuple | list) or len(batch) < 2:
            raise InputError(
                f"A batch must be a pair (x, y) or a dictionary, found {type(batch).__name__}."
            )
        return self.inputs(_before_targets(batch)), as_tensor(batch[-1], "The targets")

    def is_whole(self, data: Any) -> bool:
        if isinstance(data, Mapping):
            return True
        return isinstance(data, tuple | list) and len(data) > 1 and _is_array(data[-1])

    def pairs(self, loader: Loader) -> Iterator[tuple[Any, Tensor]]:
        """One pass over what `batches` takes."""
        return map(self.pair, [loader] if self.is_whole(loader) else _iterable(loader))

    def batches(self, loader: Loader) -> Any:
        """From a loader, a list of batches, a Dataset, or one batch of whole arrays."""
        if self.is_whole(loader):
            return _native.Batches.of(*self.pair(loader), _BATCH_SIZE)
        source = _iterable(loader)
        if isinstance(source, Iterator):
            raise InputError("The data are read more than once. Pass a loader or a list.")
        return _native.Batches(lambda: map(self.pair, source), _length(source))

    def parts(self, x: Any) -> Iterator[Any]:
        """The inputs of each batch of a loader, or `x` itself if it is none."""
        listed = (
            isinstance(x, list) and x and (isinstance(x[0], tuple | Mapping) or _is_several(x[0]))
        )
        if not isinstance(x, DataLoader | Dataset | Iterator) and not listed:
            yield self.inputs(x)
            return
        empty = True
        for batch in _iterable(x):
            empty = False
            yield self.inputs(_before_targets(batch) if isinstance(batch, tuple | list) else batch)
        if empty:
            raise InputError("The inputs have no rows.")

    def whole(self, x: Any) -> Any:
        first, *rest = parts = list(self.parts(x))
        if not rest:
            return first
        if any(part.x.shape[1:] != first.x.shape[1:] for part in rest):
            raise InputError("A joint answer needs rows of one shape. Pass one padded batch.")
        extra = {name: torch.cat([part.extra[name] for part in parts]) for name in first.extra}
        return _native.Inputs(torch.cat([part.x for part in parts]), extra, first.key)


def _before_targets(batch: Sequence[Any]) -> Any:
    return batch[0] if len(batch) <= 2 else tuple(batch[:-1])


def joined(parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    """The answers for several batches. Answers for tokens are padded with NaN to the longest."""
    if len(parts) == 1:
        return parts[0]
    longest = max(part.shape[dim + 1] for part in parts)
    after = [0, 0] * (parts[0].ndim - dim - 2)
    padded = [
        torch.nn.functional.pad(part, [*after, 0, longest - part.shape[dim + 1]], value=torch.nan)
        for part in parts
    ]
    return torch.cat(padded, dim)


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
