"""Whether the second distribution, posterity-torch, can be used, and what to run if not."""

import importlib.metadata
import importlib.util
import json
import os
import runpy
import shlex
import sys
from pathlib import Path

from posterity import _core
from posterity._core import __version__


def _source() -> str:
    """posterity-torch as pip names it, from where this package was installed."""
    try:
        origin = json.loads(
            importlib.metadata.distribution("posterity").read_text("direct_url.json") or "{}"
        )
    except importlib.metadata.PackageNotFoundError:
        origin = {}
    if "vcs_info" in origin:
        return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}#subdirectory=packaging/torch"
    if "dir_info" in origin:
        return f"{origin['url']}/packaging/torch"
    return "./packaging/torch"


def how_to_install() -> str:
    pip = f"{shlex.quote(sys.executable)} -m pip install"
    source = _source()
    place = f" in the source folder of Posterity {__version__}" if source.startswith(".") else ""
    tools = shlex.join(["torch>=2.11", "scikit-build-core>=1.0", "pybind11>=3.0", "cmake", "ninja"])
    # pip would take a wheel in its cache, or the installed one, for up to date.
    afresh = "--no-cache-dir --force-reinstall --no-deps"
    return (
        f"run{place}:\n  {pip} {tools} && {pip} --no-build-isolation {afresh} {shlex.quote(source)}"
    )


def _folder_of(package: str) -> Path | None:
    """Without importing it."""
    found = importlib.util.find_spec(package)
    return Path(found.origin).parent if found and found.origin else None


def require_posterity_torch() -> Path:
    folder = _folder_of("posterity_torch")
    if folder is None:
        raise ModuleNotFoundError(
            f"This needs the package posterity-torch. To install it, {how_to_install()}",
            name="posterity_torch",
        )
    return folder


def _source_id(package_folder: str | Path) -> str | None:
    """A wheel has one, and a checkout's own build has none."""
    path = Path(package_folder) / "source_id.txt"
    return path.read_text() if path.exists() else None


def require_matching_torch(package_folder: str | Path) -> None:
    """It must be built from this package's sources, and for the torch that is installed."""
    if _source_id(package_folder) != _source_id(Path(_core.__file__).parent):
        raise ImportError(
            "posterity-torch and posterity were built from different sources. If the checkout has "
            f"changed, install posterity from it again. Then {how_to_install()}",
            name="posterity_torch",
        )
    built_for = (Path(package_folder) / "torch_version.txt").read_text().strip()
    found = "no torch"
    if folder := _folder_of("torch"):
        found = f"torch {runpy.run_path(str(folder / 'version.py'))['__version__']}"
    if found != f"torch {built_for}":
        raise ImportError(
            f"posterity-torch was built for torch {built_for}, and this environment has {found}. "
            f"To build it again, {how_to_install()}",
            name="posterity_torch",
        )


def run_command() -> None:
    """The script posterity-torch, to which the installed `posterity` hands `train` and `wrap`."""
    try:
        folder = require_posterity_torch()
        require_matching_torch(folder)
    except ImportError as error:
        sys.exit(f"posterity: {error}")
    # There it finds posterity-parquet, also in an environment that is not activated.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.argv[0]), *os.get_exec_path()])
    os.execv(folder / "posterity-torch", sys.argv)
