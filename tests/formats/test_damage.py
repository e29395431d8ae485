"""Damaged, later, huge and hostile files end in status 2 and a message, within 512 MiB."""

import io
import json
import pickle
import re
import zipfile
from pathlib import Path

import pytest

from posterity import posthoc

ROOT = Path(__file__).parents[2]
FILES = Path(__file__).parent / "files"
KNOWN, NEW = FILES / "known.csv", FILES / "new.csv"
WRAP = ["--predict", NEW, "--json"]

# A fixture, the name that its copy gets, and the command that reads the copy.
READERS = {
    "model": ("rows-1.safetensors", "bad", ["cluster", KNOWN, "--model", "bad"]),
    "checkpoint": (
        "checkpoint-1.safetensors",
        "bad",
        ["train", FILES / "recipe-1.toml", "--output", "new", "--checkpoint", "bad", "--resume"],
    ),
    "fit": ("fit-3.fit", "bad", ["assign", "bad", FILES / "assigned.csv"]),
    "prediction": ("predict-1.prediction", "bad", ["predict", "bad", "--target", "y"]),
    "several": ("several-1.prediction", "bad", ["predict", "bad", "--target", "y,b"]),
    "posterior": (
        "ella-1.posterior",
        "bad",
        ["wrap", FILES / "network.pt2", "--load", "bad", *WRAP],
    ),
    "pt2": ("network.pt2", "bad", ["wrap", "bad", "--load", FILES / "ella-1.posterior", *WRAP]),
    "recipe": ("recipe-1.toml", "bad.toml", ["sample", "bad.toml"]),
}
SEALED = ["model", "checkpoint", "fit", "prediction", "several", "posterior", "pt2"]


@pytest.fixture
def refusal(run, tmp_path):
    """The message for a fixture that `change` has had. A number stands for that many zeros."""

    def refusal(kind, change):
        fixture, name, command = READERS[kind]
        with (tmp_path / name).open("wb") as file:
            if isinstance(change, int):
                file.truncate(change)
            else:
                file.write(change((FILES / fixture).read_bytes()))
        done = run(*command)
        assert (done.returncode, done.stdout) == (2, ""), done.stderr
        assert [path.name for path in tmp_path.iterdir()] == [name]
        (tmp_path / name).unlink()
        assert name in done.stderr
        return done.stderr

    return refusal


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def replacing(old, new):
    def change(data):
        assert old in data
        return data.replace(old, new)

    return change


def rezipped(record, change, compression=zipfile.ZIP_STORED):
    def rezip(data):

        with (
            zipfile.ZipFile(io.BytesIO(data)) as old,
            zipfile.ZipFile(out := io.BytesIO(), "w") as new,
        ):
            for name in old.namelist():
                if name.endswith(record):
                    new.writestr(name, change(old.read(name)), compression)
                else:
                    new.writestr(name, old.read(name))
        return out.getvalue()

    return rezip


def with_header(text):
    return lambda _: len(text).to_bytes(8, "little") + text


@pytest.mark.parametrize("kind", SEALED)
def test_a_truncated_file(refusal, kind):
    assert re.search("cut short|no JSON from byte", refusal(kind, lambda data: data[:-9]))


@pytest.mark.parametrize("kind", SEALED)
def test_one_flipped_bit_among_the_numbers(refusal, kind):
    def flip(data):
        if kind == "fit":
            return flipped(data, data.index(b'"centre":') + 13)
        if kind == "pt2":
            weights = zipfile.ZipFile(io.BytesIO(data)).read("network/data/weights/weight_0")
            return flipped(data, data.index(weights))
        return flipped(data, len(data) - 3)

    assert "checksum" in refusal(kind, flip)


@pytest.mark.parametrize(
    ("kind", "before"),
    [
        ("model", b'"max_rows":"'),
        ("checkpoint", b'"step":"1'),
        ("fit", b'"name":"'),
        ("posterior", b'"prior_precision":"'),
        ("pt2", b'"torch.ops.aten.'),
    ],
)
def test_one_flipped_bit_in_the_metadata(refusal, kind, before):
    assert "checksum" in refusal(kind, lambda data: flipped(data, data.index(before) + len(before)))


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("model", replacing(b'"format_version":"1"', b'"format_version":"7"')),
        ("checkpoint", replacing(b'"format_version":"1"', b'"format_version":"7"')),
        ("fit", replacing(b'"version":3', b'"version":7')),
        ("posterior", replacing(b'"version":"1"', b'"version":"7"')),
        ("recipe", lambda text: b"format_version = 7\nnew_key = 1\n" + text),
    ],
)
def test_a_later_format(refusal, kind, change):
    assert re.search(r"version is 7.*upgrade Posterity", refusal(kind, change))


@pytest.mark.parametrize(
    ("kind", "limit", "said"),
    [
        ("recipe", 1 << 20, "1 MiB"),
        ("fit", 256 << 20, "256 MiB"),
        ("model", 4 << 30, "4 GiB"),
        ("checkpoint", 4 << 30, "4 GiB"),
        ("posterior", 16 << 30, "16 GiB"),
        ("pt2", 16 << 30, "16 GiB"),
    ],
)
def test_a_file_past_its_limit(refusal, kind, limit, said):
    assert f"larger than {said}" in refusal(kind, limit + 1)


DEEP = b'{"a":' + b"[" * 200_000 + b"]" * 200_000 + b"}"


@pytest.mark.parametrize(
    ("kind", "change", "said"),
    [
        ("fit", lambda _: DEEP, "nested more than 64 deep"),
        ("model", with_header(DEEP), "nested more than 64 deep"),
        ("pt2", rezipped("model.json", lambda _: DEEP), "nested more than 64 deep"),
        ("recipe", lambda _: b"a." * 200_000 + b"b = 1", "up to 200 dots"),
        ("recipe", lambda _: b"a = " + b"[" * 200_000, "nested"),
        ("fit", lambda _: b"[" + b"{}," * 10_000_000 + b"0]", "more than 10,000,000 values"),
        ("model", lambda _: with_header(b"{}".ljust(17 << 20))(_), "larger than 16 MiB"),
    ],
)
def test_deep_or_vast_text(refusal, kind, change, said):
    assert said in refusal(kind, change)


def test_a_tensor_of_another_type(refusal, tmp_path):
    fit = tmp_path / "fresh"
    posthoc.load(FILES / "valla-1.posterior", FILES / "network.pt2").save(fit)
    retyped = fit.read_bytes().replace(b'"F64"', b'"I64"', 1)
    fit.unlink()
    assert "another type" in refusal("posterior", lambda _: retyped)


def test_arithmetic_without_arguments(refusal):
    def add_node(text):
        model = json.loads(text)
        node = {"target": "_operator.add", "inputs": []}
        node["outputs"] = [{"as_sym_int": {"as_name": "sum"}}]
        model["graph_module"]["graph"]["nodes"].insert(0, node)
        return json.dumps(model)

    assert "one or two arguments" in refusal("pt2", rezipped("model.json", add_node))


def test_a_zip_bomb(refusal):
    bomb = rezipped("weight_0", lambda _: bytes(30 << 20), zipfile.ZIP_DEFLATED)
    assert "is compressed" in refusal("pt2", bomb)


def test_many_views_of_one_record(refusal):
    def add_views(text):
        index = json.loads(text)
        first = next(iter(index["config"].values()))
        for i in range(1000):
            view = {"sizes": [{"as_int": 1 << 19}], "strides": [{"as_int": 1}]}
            view["storage_offset"] = {"as_int": i}
            index["config"][f"view{i}"] = first | {"tensor_meta": first["tensor_meta"] | view}
        return json.dumps(index)

    grow = rezipped("weight_0", lambda _: bytes(4 << 20))
    multiply = rezipped("weights_config.json", add_views)
    assert "many times more memory" in refusal("pt2", lambda data: multiply(grow(data)))


def test_a_recipe_for_a_network_too_large_to_save(refusal):
    def enlarge(text):
        sizes = b"width = 2048\nheads = 32\nhidden = 8192\nblocks = 48"
        return replacing(b"width = 16\nheads = 1\nhidden = 16\nblocks = 1", sizes)(text)

    assert "250 million" in refusal("recipe", enlarge)


class Trap:
    """Unpickling it makes a file."""

    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize("kind", READERS)
def test_no_reader_unpickles(refusal, kind):
    assert refusal(kind, lambda _: pickle.dumps(Trap()))


def test_the_pickles_inside_an_exported_network_stay_shut(refusal, run, tmp_path):
    trap = pickle.dumps(Trap())
    weights = rezipped("weight_0", lambda _: trap)
    marked = rezipped("weights_config.json", replacing(b'pickle": false', b'pickle": true'))
    assert "a pickle can run code" in refusal("pt2", lambda data: marked(weights(data)))

    example = rezipped("sample_inputs/model.pt", lambda _: trap)
    (tmp_path / "bad").write_bytes(example((FILES / "network.pt2").read_bytes()))
    assert run(*READERS["pt2"][2]).returncode == 0
    assert not (tmp_path / "sprung").exists()


def test_no_source_calls_a_loader_that_can_run_code():
    loaders = re.compile(
        r"import (c?[pP]ickle|marshal|shelve|dill)|from pickle|allow_pickle|read_pickle|\w+_object"
        r"(_list)?\(|(torch|jit|export|joblib)(\.|::)load|pickle_load|[uU]npickler|PyTorchStream"
    )
    sources = [p for top in ("src", "python") for p in (ROOT / top).rglob("*")]
    sources = [path for path in sources if path.suffix in (".py", ".cpp", ".h")]
    assert len(sources) > 100
    found = {m[0] for path in sources for m in loaders.finditer(path.read_text())}
    assert found <= {"is_object("}
