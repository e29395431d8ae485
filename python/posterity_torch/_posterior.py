"""What all post-hoc methods share. B is the number of rows, and C of outputs."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from posterity import InputError
from posterity_torch import _native
from posterity_torch._inputs import Loader, Reader, as_tensor, joined, seed_from
from posterity_torch._networks import Model, network_of

FilePath = str | os.PathLike[str]

_METHODS: dict[str, type["Posterior"]] = {}


def word(value: Any) -> Any:
    """A string, for the member of an enumeration too."""
    return getattr(value, "value", value)


def task_of(likelihood: str, y_mean: Any = 0.0, y_std: Any = 1.0) -> Any:
    rewards = str(word(likelihood)) == "reward_modeling"
    return _native.Task(
        "classification" if rewards else str(word(likelihood)),
        as_tensor(y_mean, "y_mean").double().flatten().tolist(),
        as_tensor(y_std, "y_std").double().flatten().tolist(),
        rewards,
    )


def form_of(joint: bool, diagonal_output: bool) -> str:
    return "joint" if joint else "diagonal" if diagonal_output else "full"


def draw_options(n_samples: int, form: str, generator: torch.Generator | None) -> Any:
    return _native.DrawOptions(n_samples, form, seed_from(generator))


class Posterior:
    """A post-hoc method. Wherever `x` is taken, it may be a batch's inputs or a loader."""

    _core_type: ClassVar[Any]

    def __init_subclass__(cls, method: str | None = None, core: Any = None) -> None:
        """`method` is the name in saved files, and `core` the extension's class."""
        if method:
            _METHODS[method] = cls
            cls._core_type = core

    def __init__(self, model: Any, core: Any, reader: Reader | None = None) -> None:
        self.model = model
        self._core = core
        self._reader = reader or Reader()
        self._tensors = self._present_tensors()

    def _networks(self) -> list[Any]:
        return [self.model]

    def _present_tensors(self) -> list[Tensor]:
        modules = [each for each in self._networks() if isinstance(each, nn.Module)]
        return [tensor for each in modules for tensor in (*each.parameters(), *each.buffers())]

    def _training_batches(self, train_loader: Loader) -> Any:
        """A fit reads the tensors that the model had at first, and would miss their successors."""
        if list(map(id, self._tensors)) != list(map(id, self._present_tensors())):
            raise InputError(
                f"The model has had tensors replaced since this {type(self).__name__} was made, "
                "as by a move to another device. Make it again."
            )
        return self._reader.batches(train_loader)

    @property
    def likelihood(self) -> str:
        return str(self._core.likelihood)

    @property
    def noise_variance(self) -> float | Tensor:
        """Of the observations, in the network's units: a number, or (C) if the outputs' differ."""
        variances: Tensor = self._core.noise_variances
        return float(variances) if len(variances) == 1 else variances.to(self._dtype)

    @property
    def _dtype(self) -> torch.dtype:
        """Of results."""
        real = (each.dtype for each in self._tensors if each.is_floating_point())
        return torch.float64 if next(real, None) == torch.float64 else torch.float32

    @property
    def _answering(self) -> Any:
        """The extension's object that answers for this one."""
        return self._core

    def _moments(self, compute: Any, x: Any, form: str) -> tuple[Tensor, Tensor]:
        inputs = [self._reader.whole(x)] if form == "joint" else self._reader.parts(x)
        means, covariances = zip(*(compute(part, form) for part in inputs), strict=True)
        return joined(means), joined(covariances)

    def _draws(
        self, compute: Any, x: Any, n_samples: int, form: str, generator: torch.Generator | None
    ) -> Tensor:
        inputs = [self._reader.whole(x)] if form == "joint" else self._reader.parts(x)
        draws = [compute(part, draw_options(n_samples, form, generator)) for part in inputs]
        return joined(draws, dim=1)

    def predict(
        self, x: Any, *, joint: bool = False, diagonal_output: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The mean (B, C) and covariance of y with its noise, or for classification of the logits.

        The covariance is (B, C, C); (B, C) with `diagonal_output`; (BC, BC) with `joint`.
        """
        return self._moments(self._answering.predict, x, form_of(joint, diagonal_output))

    def predict_latent(
        self, x: Any, *, joint: bool = False, diagonal_output: bool = False
    ) -> tuple[Tensor, Tensor]:
        """As `predict`, but without noise and in the network's units."""
        return self._moments(self._answering.latent, x, form_of(joint, diagonal_output))

    def predict_proba(
        self,
        x: Any,
        link_approx: str | None = None,
        n_samples: int = 100,
        diagonal_output: bool = False,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Class probabilities (B, C), by default through the link that the fit was calibrated with.

        The links are "probit", "centred_probit", "mc", "bridge" and "bridge_norm".
        """
        core = self._answering
        link = word(link_approx) or core.usual_link
        form = form_of(False, diagonal_output)

        def of_part(part: Any) -> Any:
            seed = seed_from(generator) if link == "mc" else 0
            return core.probabilities(part, link, _native.DrawOptions(n_samples, form, seed))

        return joined([of_part(part) for part in self._reader.parts(x)])

    def __call__(self, x: Any) -> Tensor | tuple[Tensor, Tensor]:
        """`predict_proba` for classification, and otherwise `predict_latent`."""
        classifies = self.likelihood == "classification"
        return self.predict_proba(x) if classifies else self.predict_latent(x)

    def sample(
        self,
        x: Any,
        n_samples: int = 100,
        *,
        joint: bool = False,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Draws (n_samples, B, C) of y with its noise, or of the class probabilities."""
        return self._draws(self._answering.sample, x, n_samples, form_of(joint, False), generator)

    def sample_latent(
        self,
        x: Any,
        n_samples: int = 100,
        *,
        joint: bool = False,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Draws (n_samples, B, C) of the network's outputs. `joint` draws whole functions."""
        return self._draws(
            self._answering.sample_latent, x, n_samples, form_of(joint, False), generator
        )

    def _archive(self) -> Any:
        archive = self._core.archive()
        keys = {"dict_key_x": self._reader.key_x, "dict_key_y": self._reader.key_y}
        return _native.Archive(archive.texts | keys, archive.tensors)

    def state_dict(self) -> dict[str, Tensor | str]:
        archive = self._archive()
        tensors = {f"tensor.{name}": value.clone() for name, value in archive.tensors.items()}
        return {**archive.texts, **tensors}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over a fit, with its options. The network must have the weights it had then."""
        self._restore(_archive_of(state_dict))

    def _restore(self, archive: Any) -> None:
        self._core = self._core_type(network_of(self.model), archive)
        self._tensors = self._present_tensors()
        self._reader = Reader(*keys_in(archive))

    def save(self, path: FilePath) -> None:
        """Write the fit, without the network, as a safetensors file."""
        self._archive().write(path)

    @classmethod
    def load(cls, path: FilePath, model: Model) -> Self:
        """Read a fit that `save` wrote for this network."""
        return cls._from_archive(_native.Archive.read(path), model)

    @classmethod
    def _from_archive(cls, archive: Any, model: Model) -> Self:
        posterior = cls.__new__(cls)
        posterior.model = model
        posterior._restore(archive)
        return posterior

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (type(self), self.state_dict(), self.model)


def keys_in(archive: Any) -> tuple[str, str]:
    texts = archive.texts
    return texts.get("dict_key_x", Reader.key_x), texts.get("dict_key_y", Reader.key_y)


def _archive_of(state: Mapping[str, Any]) -> Any:
    return _native.Archive(
        {name: value for name, value in state.items() if isinstance(value, str)},
        {
            name.removeprefix("tensor."): value
            for name, value in state.items()
            if isinstance(value, Tensor)
        },
    )


def _unpickle(kind: type[Posterior], state: Mapping[str, Any], model: Model) -> Posterior:
    return kind._from_archive(_archive_of(state), model)


def load(path: FilePath, model: Model) -> Posterior:
    """Read a saved fit of any method."""
    archive = _native.Archive.read(path)
    if archive.texts.get("method") not in _METHODS:
        raise InputError(f"{os.fspath(path)} is not the saved fit of a post-hoc method.")
    return _METHODS[archive.texts["method"]]._from_archive(archive, model)
