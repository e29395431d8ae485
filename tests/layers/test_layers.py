"""Includes point one way, in the order that docs/architecture.md gives."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]

# Each folder of src/, with the public headers that it implements.
LAYERS = {
    "base": ["errors", "matrix", "random", "data_set"],
    "kernels": [],
    "metrics": ["metrics", "scores"],
    "nn": [],
    "table": ["table", "schema"],
    "io": [],
    "transform": [],
    "plot": [],
    "mixture": ["mixture"],
    "cluster": ["cluster", "engines", "priors", "analysis", "report"],
    "predict": [
        "predict",
        "distribution",
        "function_priors",
        "answers",
        "predict_fit",
        "predict_report",
        "several_targets",
        "suggest",
    ],
    "evaluate": ["evaluate"],
    "commands": [],
    "train": ["train"],
    "posthoc": ["posthoc"],
    "cli": [],
}
WITH_TORCH = {"train", "posthoc"}
OWNERS = {header: layer for layer, headers in LAYERS.items() for header in headers}


def layer_of(name):
    """For a path as an include line spells it; None for a library's header."""
    first, _, rest = name.partition("/")
    if first == "posterity":
        return OWNERS[re.match(r"\w+", rest)[0]]
    return first if first in LAYERS else None


def includes():
    for folder in (ROOT / "src", ROOT / "include"):
        for file in sorted(folder.rglob("*.*")):
            for name in re.findall(r'^#\s*include ["<](.+)[">]', file.read_text(), re.MULTILINE):
                yield file.relative_to(folder).as_posix(), name


def test_every_folder_is_a_layer():
    assert {folder.name for folder in (ROOT / "src").iterdir()} == set(LAYERS)


def test_no_file_includes_a_later_layer():
    order = list(LAYERS).index
    ours = [(file, name) for file, name in includes() if layer_of(name)]
    assert len(ours) > 500
    assert [(f, n) for f, n in ours if order(layer_of(n)) > order(layer_of(f))] == []


def test_only_the_torch_half_reaches_libtorch():
    users = {
        file
        for file, name in includes()
        if re.match("(ATen|c10|caffe2|torch)/", name) or layer_of(name) in WITH_TORCH
    }
    layers = {layer_of(file) for file in users if not file.startswith("cli/torch/")}
    assert layers == WITH_TORCH


def test_public_headers_include_no_private_one():
    named = {name for file, name in includes() if file.startswith("posterity/") and layer_of(name)}
    assert {name.partition("/")[0] for name in named} == {"posterity"}
