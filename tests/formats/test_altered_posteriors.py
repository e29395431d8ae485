"""A post-hoc fit whose checksum is right and whose contents are not is refused, or predicts."""

import contextlib
from pathlib import Path

import pytest
import torch

from posterity import InputError, posthoc

FILES = Path(__file__).parent / "files"
# A fit to a table of predictions has no network, and shares its reader with fmgp.
FITS = sorted(p.name for p in FILES.glob("*.posterior") if not p.name.startswith("predictions"))


def alterations(value):
    if isinstance(value, str):
        return ["-1", "0", "1e300", str(2**62), "x"]
    retyped = value.long() if value.is_floating_point() else value + 0.5
    emptied = [value.narrow(d, 0, 0) for d in range(value.dim())]
    doubled = [torch.cat([value, value], d) for d in range(value.dim())]
    return [value * 0 + 3e38, -value - 1, value * 0, value * 0 + 10**9, retyped, *emptied, *doubled]


def without(size, value):
    if isinstance(value, str):
        return value
    return value[tuple(slice(0 if extent == size else None) for extent in value.shape)]


@pytest.mark.parametrize("name", FITS)
def test_no_altered_entry_ends_in_another_error(name):
    posterior = posthoc.load(FILES / name, FILES / "network.pt2")
    state, x = posterior.state_dict(), torch.tensor([[0.2, 0.7], [0.8, 0.3]])
    cases = [state | {key: new} for key, value in state.items() for new in alterations(value)]
    # Entries that still agree with each other, in having none of something.
    extents = {size for value in state.values() for size in getattr(value, "shape", ())}
    cases += [{key: without(size, value) for key, value in state.items()} for size in extents]
    answered = 0
    for case in cases:
        with contextlib.suppress(InputError):
            posterior.load_state_dict(case)
            if "-2" in name:
                posterior.sample(x, 2)
                mean, variance = posterior.predict(x, diagonal_output=True)
                assert mean.isfinite().all()
                assert variance.ge(0).all()
            else:
                assert posterior.predict_proba(x).ge(0).all()
            answered += 1
    assert 0 < answered < len(cases)
