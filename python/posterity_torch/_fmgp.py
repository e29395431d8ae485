"""The fixed-mean Gaussian process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from posterity import InputError
from posterity_torch import _native
from posterity_torch._inputs import ProgressBar, Reader, as_tensor
from posterity_torch._networks import Model, network_of, takes_several
from posterity_torch._posterior import FilePath, _archive_of, keys_in, task_of
from posterity_torch._sparse import SparsePosterior, sparse_options

Kernel = Callable[[Tensor, Tensor], Any]


def _is_table(x: Any) -> bool:
    return (
        isinstance(x, tuple | list)
        and len(x) in (2, 3)
        and all(isinstance(part, list) or getattr(part, "ndim", 0) > 0 for part in x)
        and not all(isinstance(part, list) for part in x)  # Those are rows.
    )


@dataclass(frozen=True)
class _TableReader(Reader):
    """Also takes (x, outputs) and (x, embedding, outputs) as inputs, unless the model
    itself takes several."""

    device: Any = None
    dtype: Any = None
    tables: bool = True

    def inputs(self, x: Any) -> Any:
        if not (self.tables and _is_table(x)):
            return super().inputs(x)
        rows, *rest = (as_tensor(part, "A table").to(self.device, self.dtype) for part in x)
        names = ("embedding", "outputs")[-len(rest) :]
        return _native.Inputs(rows, dict(zip(names, rest, strict=True)), "")


def _parts(embedding: Model | None, kernel: str | Kernel | None) -> Any:
    first = None if embedding is None else network_of(embedding)
    if not callable(kernel):
        return _native.FmgpParts(first, None, [])
    named = dict(kernel.named_parameters()) if isinstance(kernel, nn.Module) else {}
    trained = {name: value for name, value in named.items() if value.requires_grad}

    def between(a: Tensor, b: Tensor, values: list[Tensor]) -> Any:
        if not named:
            return kernel(a, b).to_dense()
        like = next(iter(named.values()))
        current = dict(zip(trained, values, strict=True))
        return torch.func.functional_call(kernel, current, (a.to(like), b.to(like))).to_dense()  # type: ignore[arg-type]

    return _native.FmgpParts(first, between, [value.detach().clone() for value in trained.values()])


class FMGP(SparsePosterior, method="fmgp", core=_native.FMGP):
    """A sparse Gaussian process whose mean is the model's output, which it leaves as it is.

    `model` is a network or any function. In its place, give `embedding` and `classifier`, or give
    nothing and pass every input as `(x, outputs)` or `(x, embedding, outputs)`.

    `kernel` is "RBF", "RBFxNTK", "RBF-features", or a function of n and m inputs that returns
    (n, m) or (n, m, C, C). If it is a module, copies of its parameters are trained. By default it
    is "RBF", or "RBF-features" for tokens, several inputs or rows of several lengths.
    "RBF" has a length scale for each input element. With e the input of the last dense layer,
    "RBFxNTK" multiplies it by e . e' + delta, and "RBF-features" is "RBF" on e. `load` needs a
    kernel of your own again.

    `inducing_locations` is "kmeans", "random" or an array with `inducing_classes`, or for "RBFxNTK"
    `[inputs, embeddings]`. The `num_inducing` points (100) are shared among the outputs in turn.
    `noise_variance`, `amplitude` and `length_scale` are starting values, by default from the data.
    `subrogate_regularizer` also fits a process with a learnt mean, which never predicts, so that
    the kernel must explain the data. Regression maximises log E[p(y | f)^`alpha`] / `alpha`.

    `fit` takes 1,000 steps at a rate of 0.01 by default. Validation does not stop it.
    """

    _schedule: ClassVar[dict[str, Any]] = {"iterations": 1000, "lr": 1e-2}
    _embedding: Model | None = None
    _kernel: str | Kernel | None = None

    def __init__(
        self,
        model: Model | None = None,
        likelihood: str = "regression",
        kernel: str | Kernel | None = None,
        noise_variance: float | None = None,
        subrogate_regularizer: bool = True,
        inducing_locations: Any = None,
        inducing_classes: Any = None,
        num_inducing: int | None = None,
        y_mean: Any = 0.0,
        y_std: Any = 1.0,
        seed: int = 0,
        device: Any = None,
        dtype: Any = None,
        *,
        embedding: Model | None = None,
        classifier: Model | None = None,
        alpha: float = 1.0,
        amplitude: float | None = None,
        length_scale: float | None = None,
        dict_key_x: str = "input_ids",
        dict_key_y: str = "labels",
    ) -> None:
        if (embedding is None) != (classifier is None):
            raise InputError("Give both embedding and classifier, or neither.")
        if model is not None and classifier is not None:
            raise InputError("Give either model, or embedding and classifier.")
        model = classifier if model is None else model
        extra = {}
        if isinstance(inducing_locations, list) and _is_table(inducing_locations):
            inducing_locations, free = inducing_locations
            extra["embedding"] = as_tensor(free, "inducing_locations")
        self._embedding, self._kernel = embedding, kernel
        self._options = _native.FmgpOptions(
            {
                "kernel": kernel,
                "subrogate_regularizer": subrogate_regularizer,
                "amplitude": amplitude,
                "length_scale": length_scale,
            },
            sparse_options(
                inducing_locations,
                inducing_classes,
                num_inducing,
                noise_variance,
                alpha,
                seed,
                extra,
            ),
            _parts(embedding, kernel),
        )
        network = None if model is None else network_of(model)
        core = _native.FMGP(network, task_of(likelihood, y_mean, y_std), self._options)
        tables = not takes_several(model if embedding is None else embedding)
        super().__init__(model, core, _TableReader(dict_key_x, dict_key_y, device, dtype, tables))

    @classmethod
    def from_predictions(
        cls,
        x: Any,
        predictions: Any,
        y: Any,
        likelihood: str = "regression",
        *,
        iterations: int = 1000,
        lr: float = 1e-2,
        progress_bar: ProgressBar = False,
        **options: Any,
    ) -> Self:
        """Fit to any model's predictions of y, or class probabilities, all in their own units.

        Use rows that the model was not trained on. Later calls take `(x, predictions)`.
        `subrogate_regularizer` is off by default: it widens an accurate model's intervals. With it
        they grow much faster away from the data. Without it, `amplitude` is in units of the errors'
        mean square.
        """
        for name in {"model", "embedding", "y_mean", "y_std"} & options.keys():
            raise InputError(f"from_predictions takes no {name}.")
        options.setdefault("subrogate_regularizer", False)
        fmgp = cls(likelihood=likelihood, **options)
        table = (as_tensor(x, "x"), as_tensor(predictions, "predictions")), as_tensor(y, "y")
        fmgp._core = _native.FMGP.for_table(
            *fmgp._reader.pair(table), task_of(likelihood), fmgp._options
        )
        fmgp.fit(iterations, lr, table, progress_bar=progress_bar)
        return fmgp

    @property
    def amplitude(self) -> float:
        """The RBF kernel's variance, in the network's units."""
        return float(self._core.amplitude())

    @property
    def length_scales(self) -> Tensor:
        """The RBF kernel's, one for each element of an input."""
        lengths: Tensor = self._core.length_scales()
        return lengths

    def _networks(self) -> list[Any]:
        return [self.model, self._embedding]

    def _restore(self, archive: Any) -> None:
        network = None if self.model is None else network_of(self.model)
        self._core = _native.FMGP(network, archive, _parts(self._embedding, self._kernel))
        self._tensors = self._present_tensors()
        tables = not takes_several(self.model if self._embedding is None else self._embedding)
        self._reader = getattr(self, "_reader", _TableReader(*keys_in(archive), tables=tables))

    @classmethod
    def load(
        cls,
        path: FilePath,
        model: Model | None = None,
        *,
        embedding: Model | None = None,
        classifier: Model | None = None,
        kernel: Kernel | None = None,
    ) -> Self:
        """Read a fit that `save` wrote, given the functions that it was made with."""
        model = classifier if model is None else model
        return cls._assembled(_native.Archive.read(path), model, embedding, kernel)

    @classmethod
    def _assembled(cls, archive: Any, model: Any, embedding: Any, kernel: Any) -> Self:
        fmgp = cls.__new__(cls)
        fmgp.model, fmgp._embedding, fmgp._kernel = model, embedding, kernel
        fmgp._restore(archive)
        return fmgp

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.state_dict(), self.model, self._embedding, self._kernel)


def _unpickle(state: Mapping[str, Any], *functions: Any) -> FMGP:
    return FMGP._assembled(_archive_of(state), *functions)
