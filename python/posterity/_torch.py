"""Whether the second distribution, posterity-torch, can be used, and what to run if not."""

import importlib.util
import shlex
import sys
from pathlib import Path

from posterity._core import __version__


def install_command() -> str:
    """Builds posterity-torch against this environment's torch."""
    pip = f"{shlex.quote(sys.executable)} -m pip install"
    return (
        f"{pip} torch scikit-build-core pybind11 && {pip} --no-build-isolation --no-cache-dir "
        f"--force-reinstall --no-deps posterity-torch=={__version__}"
    )


def require_posterity_torch() -> None:
    if importlib.util.find_spec("posterity_torch") is None:
        raise ModuleNotFoundError(
            f"This needs the package posterity-torch. To install it, run:\n  {install_command()}",
            name="posterity_torch",
        )


def require_matching_torch(package_folder: str) -> None:
    """Import torch, which loads the libraries that the extension links."""
    built_for = (Path(package_folder) / "torch_version.txt").read_text().strip()
    found = "no torch"
    if importlib.util.find_spec("torch") is not None:
        found = f"torch {importlib.import_module('torch').__version__}"
    if found != f"torch {built_for}":
        raise ImportError(
            f"posterity-torch was built for torch {built_for}, and this environment has {found}. "
            f"To build it again, run:\n  {install_command()}",
            name="posterity_torch",
        )
