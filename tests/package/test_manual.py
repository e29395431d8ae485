"""The manual against the product: its examples run, and it covers every flag and model.

Examples start in an empty folder that has the checkout's examples/ and models/. They use the
installed command and library, and train for only a few steps.
"""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The pages of a chapter share their variables and files.
CHAPTERS = [
    ["README.md", "docs/install.md", "docs/reference/command.md"],
    ["docs/cluster.md", "docs/reference/cluster-engines.md"],
    ["docs/predict.md", "docs/reference/predict-engines.md"],
    ["docs/posthoc.md", "docs/reference/posthoc-methods.md", "docs/reference/wrap.md"],
    ["docs/simulations.md"],
    ["docs/suggest.md"],
    ["docs/own-prior.md"],
    *([str(page.relative_to(ROOT))] for page in PAGES if page.parent.name == "tasks"),
]
# The other lines of `sh` blocks install, build or train.
QUICK_COMMAND = re.compile(r"(?:posterity|scripts/run) (?!train)|head |printf ")
SHORTCUTS = {
    "minutes=10": "steps=2",
    ".minutes = 10": ".steps = 2",
    "iterations=100": "iterations=3",
}


def blocks(pages):
    """The language and the text of each block of code, in order."""
    text = "".join(Path(ROOT, page).read_text(encoding="utf-8") for page in pages)
    for shown, quick in SHORTCUTS.items():
        text = text.replace(shown, quick)
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text)


@pytest.fixture
def run(prefix, tmp_path):
    for name in ("examples", "models"):
        shutil.copytree(ROOT / name, tmp_path / name)
    environment = os.environ | {"PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    return lambda *command: subprocess.check_output(
        command, cwd=tmp_path, env=environment, encoding="utf-8"
    )


@pytest.mark.parametrize("pages", CHAPTERS, ids=lambda pages: pages[0])
def test_the_python_and_the_commands_run_in_the_order_shown(pages, run):
    script = ["import subprocess"]
    for language, text in blocks(pages):
        if language == "python":
            script.append(text)
        elif language == "sh":
            for line in filter(QUICK_COMMAND.match, text.splitlines()):
                command = line.replace("scripts/run", "posterity")
                script.append(f"subprocess.run({command!r}, shell=True, check=True)")
    assert run(sys.executable, "-c", "\n".join(script))


def test_every_page_with_python_is_run():
    # tests/python/test_dask.py runs the one page that needs a cluster of workers.
    tested = {page for pages in CHAPTERS for page in pages} | {"docs/long-tables.md"}
    with_python = {str(p.relative_to(ROOT)) for p in PAGES if "python" in dict(blocks([p]))}
    assert with_python <= tested


@pytest.mark.parametrize("page", ["docs/cluster.md", "docs/predict.md", "docs/suggest.md"])
def test_the_command_prints_the_words_shown(page, run):
    # Not the numbers, which another processor may round differently.
    (session,) = (text for language, text in blocks([page]) if language == "console")
    command, shown = session.removeprefix("$ ").split("\n", 1)
    words = re.compile(r"[A-Za-z]+")
    assert set(words.findall(shown)) <= set(words.findall(run("sh", "-c", command)))


def test_the_cpp_programs_build_and_run(build_against_prefix, run, tmp_path):
    # torch/torch.h alone takes twenty seconds to compile, and tests/laplace makes the same calls.
    programs = [
        text
        for language, text in blocks(PAGES)
        if language == "cpp" and "int main" in text and "torch/torch.h" not in text
    ]
    project = tmp_path / "examples/consumer/CMakeLists.txt"
    lines = [project.read_text().partition("add_executable")[0]]
    for i, program in enumerate(programs):
        project.with_name(f"{i}.cpp").write_text(program, encoding="utf-8")
        library = "torch" if "posterity/train.h" in program else "core"
        lines.append(f"add_executable(program{i} {i}.cpp)")
        lines.append(f"target_link_libraries(program{i} PRIVATE posterity::{library})")
    project.write_text("\n".join(lines))

    built = build_against_prefix(project.parent)
    output = "".join(run(built / f"program{i}") for i in range(len(programs)))
    assert "2 clusters" in output
    assert "covered" in output
    assert (tmp_path / "decay.safetensors").exists()


def test_every_flag_is_in_the_manual(run):
    flags = re.compile(r"--[a-z][a-z-]*")
    commands = re.findall(r"(?m)^  ([a-z]+)  ", run("posterity", "--help"))
    assert "cluster" in commands
    offered = {flag for name in commands for flag in flags.findall(run("posterity", name, "-h"))}
    described = {flag for page in PAGES for flag in flags.findall(page.read_text(encoding="utf-8"))}
    assert offered - described == set()


def test_each_shipped_model_has_a_card_of_one_shape_with_its_size(run):
    shapes = set()
    for model in json.loads(run("posterity", "models", "--json"))["models"]:
        card = (ROOT / f"docs/models/{model['name']}.md").read_text(encoding="utf-8")
        shapes.add(tuple(re.findall(r"(?m)^## .*", card)))

        stored = (ROOT / f"models/{model['name']}.safetensors").read_bytes()
        tensors = json.loads(stored[8 : 8 + int.from_bytes(stored[:8], "little")])
        del tensors["__metadata__"]
        weights = sum(math.prod(tensor["shape"]) for tensor in tensors.values())
        assert f"{weights:,} weights" in card
    assert len(shapes) == 1
