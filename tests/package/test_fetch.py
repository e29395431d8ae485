"""CMake's pinned downloads, from a local file."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import pytest

FETCH = Path(__file__).parents[2] / "cmake/fetch.cmake"


@pytest.fixture
def configure(tmp_path):
    (tmp_path / "thing").mkdir()
    (tmp_path / "thing/thing.h").touch()
    archive = Path(shutil.make_archive(tmp_path / "release", "gztar", tmp_path, "thing"))
    right = hashlib.sha256(archive.read_bytes()).hexdigest()

    def run(*flags, url=None, sha256=right):
        (tmp_path / "CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.25)\nproject(user NONE)\ninclude({FETCH})\n"
            f"posterity_find_or_fetch(Thing {url or archive.as_uri()} {sha256} CONFIG)\n"
            "file(SIZE ${Thing_source}/thing.h size)\n"
        )
        command = ["cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "build", *flags]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def test_a_release_is_unpacked_and_fetched_only_once(configure):
    assert configure().returncode == 0
    assert configure(url="file:///absent/release.tar.gz").returncode == 0


def test_a_source_folder_needs_no_download(configure, tmp_path):
    flag = f"-DFETCHCONTENT_SOURCE_DIR_THING={tmp_path / 'thing'}"
    assert configure(flag, url="file:///absent.tar.gz").returncode == 0


def test_a_folder_of_sources_passes_over_what_is_installed(configure, tmp_path):
    (tmp_path / "ThingConfig.cmake").write_text('message(FATAL_ERROR "installed")')
    sources = tmp_path / "sources"
    flags = [f"-DThing_DIR={tmp_path}", f"-DPOSTERITY_SOURCES={sources}"]
    assert "scripts/sources" in configure(*flags, url="file:///absent.tar.gz").stderr
    assert configure(*flags).returncode == 0
    assert (sources / "Thing-release.tar.gz").exists()
    shutil.copytree(tmp_path / "thing", sources / "thing")
    assert configure(*flags, url="file:///absent.tar.gz").returncode == 0


@pytest.mark.parametrize("fault", [{"url": "file:///absent.tar.gz"}, {"sha256": "0" * 64}])
def test_a_failure_names_the_packages_in_one_line(configure, fault):
    done = configure(**fault)
    assert done.returncode != 0
    (line,) = (line for line in done.stderr.splitlines() if "Thing is not installed" in line)
    assert "libhwy-dev" in line
    assert "conda install" in line
