import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation that has been moved, so that it cannot rely on where it was put."""
    folder = tmp_path_factory.mktemp("installed")
    build = Path(__file__).parents[2] / "build"
    subprocess.run(["cmake", "--install", build, "--prefix", folder / "first"], check=True)
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def build_against_prefix(prefix, tmp_path_factory):
    """Builds a CMake project against the installation, and returns the folder of its programs."""

    def build(source):
        folder = tmp_path_factory.mktemp("programs")
        configure = ["-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"]
        subprocess.run(["cmake", *configure], check=True)
        subprocess.run(["cmake", "--build", folder], check=True)
        return folder

    return build
