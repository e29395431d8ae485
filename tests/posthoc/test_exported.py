"""Networks read from .pt2 files, against the live networks they came from."""

import json
import zipfile

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from posterity.posthoc import FMGP, MFVI, Laplace

ANY_ROWS = ({0: torch.export.Dim.DYNAMIC},)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution, self.norm = nn.Conv2d(1, 2, 3, padding="same"), nn.BatchNorm2d(2)
        self.first, self.second = nn.Linear(8, 8), nn.Linear(8, 8)
        self.second.weight = self.first.weight
        self.scale = torch.rand(8, 2)[:, 1]
        self.norm.running_mean.normal_()

    def forward(self, x):
        h = nn.functional.max_pool2d(self.norm(self.convolution(x.relu_())).relu_() + x, 2)
        left, right = h.view(x.size(0), -1).chunk(2, 1)
        h = nn.functional.gelu(self.first(torch.cat([right, left], 1) + 1), approximate="tanh")
        h = self.second(nn.functional.dropout(h, 0.5, self.training)) * self.scale
        hidden = h.masked_fill(torch.arange(8) > 5, -torch.inf).softmax(1)
        return (hidden + h.max(1, keepdim=True)[0])[:, [0, 2, 5]].to(torch.float32)


class Tokens(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.recurrent = nn.Embedding(5, 4), nn.GRU(4, 4, batch_first=True)
        self.block = nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)
        self.head = nn.Linear(4, 3)

    def forward(self, x):
        return self.head(self.recurrent(self.block(self.embedding(x)))[0].mean(1))


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.head = function, nn.Linear(2, 2)

    def forward(self, x):
        return self.function(self.head(x))


def attends_with_dropout(h):
    tokens = h[:, :, None]
    return nn.functional.scaled_dot_product_attention(tokens, tokens, tokens, dropout_p=0.1)[..., 0]


def export(model, example, path, **options):
    torch.export.save(torch.export.export(model, (example,), **options), path)
    return path


def outputs(network, x):
    fmgp = FMGP(network, "classification", inducing_locations="random", num_inducing=1)
    fmgp.fit(0, 0.1, (x, torch.zeros(len(x))))
    return fmgp.predict(x)[0]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    return export(nn.Linear(2, 2), torch.ones(3, 2), tmp_path_factory.mktemp("pt2") / "linear.pt2")


@pytest.mark.parametrize("shapes", [ANY_ROWS, None])
def test_outputs_and_gradients_are_the_live_network_s(tmp_path, shapes):
    model, x, y = Residual().eval(), torch.randn(7, 1, 4, 4), torch.randn(7, 3)
    path = export(model, x[:3].clone(), tmp_path / "net.pt2", dynamic_shapes=shapes)
    assert_close(outputs(path, x), model(x.clone()))
    assert_close(outputs(path, x[:1]), model(x[:1].clone()))
    fits = [MFVI(each, "regression", fixed_means=True) for each in (model, path)]
    for mfvi in fits:
        mfvi.fit([(x, y)], 3, optimizer="sgd", scale_lr=1)
    for live, read in zip(*(mfvi.distributions.values() for mfvi in fits), strict=True):
        assert_close(live, read)


@pytest.mark.filterwarnings("ignore:The tensor attributes")
def test_embeddings_attention_and_recurrence_run(tmp_path):
    model, x = Tokens().eval(), torch.randint(5, (7, 6))
    path = export(model, x[:3], tmp_path / "net.pt2", dynamic_shapes=ANY_ROWS)
    assert_close(outputs(path, x), model(x))


@pytest.mark.parametrize("whole", [False, True])
def test_no_grad_in_a_graph_means_what_it_does_in_the_live_network(tmp_path, whole):
    class Saving(nn.Sequential):
        def forward(self, x):
            with torch.no_grad():
                h = self[0](x).view(len(x), -1).tanh()
                if whole:
                    return self[1](h)
            return self[1](h)

    model, x, y = Saving(nn.Linear(2, 3), nn.Linear(3, 2)), torch.randn(7, 2), torch.arange(7) % 2
    fits = [
        Laplace(each, "classification", "all", "diag")
        for each in (model, export(model, x[:3], tmp_path / "net.pt2"))
    ]
    for laplace in fits:
        laplace.fit((x, y))
    assert_close(fits[0].predict(x), fits[1].predict(x))
    assert fits[1].H[:9].any() == whole


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nn.Sequential(nn.Linear(2, 2), nn.Dropout()), r"dropout .* model\.eval\(\)"),
        (Function(attends_with_dropout), r"attention drops .* model\.eval\(\)"),
        (nn.RReLU(), r"drops .* model\.eval\(\)"),
        (nn.BatchNorm1d(2), r"own tensors.* model\.eval\(\)"),
        (Function(lambda h: (h, h + 1)), "2 outputs"),
        (Function(lambda h: h + torch.arange(len(h))[:, None]), "only batches of 3 rows"),
        (Function(lambda h: h.reshape(6).view(2, 3).T.reshape(3, 2)), "only batches of 3 rows"),
    ],
)
def test_graphs_that_would_be_misread_are_refused(tmp_path, model, message):
    with pytest.raises(ValueError, match=message):
        FMGP(export(model, torch.ones(3, 2), tmp_path / "net.pt2"))


def edited(source, target, record, edit):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if name.endswith(record) else old.read(name))
    return target


def test_every_operator_that_is_lacking_is_named(linear, tmp_path):
    def add_nodes(text):
        model = json.loads(text)
        targets = ["torch.ops.mine.swish.default", "torch.ops.aten.from_file.default"]
        model["graph_module"]["graph"]["nodes"] += [{"target": target} for target in targets]
        return json.dumps(model)

    with pytest.raises(ValueError, match=r"aten\.from_file\.default, torch\.ops\.mine\.swish"):
        FMGP(edited(linear, tmp_path / "net.pt2", "model.json", add_nodes))


@pytest.mark.parametrize(
    ("record", "old", "new", "message"),
    [
        ("weights_config.json", b'"use_pickle": false', b'"use_pickle": true', "pickle"),
        ("weights_config.json", b'offset": {"as_int": 0', b'offset": {"as_int": 1', "lie within"),
        ("weights_config.json", b'offset": {"as_int": 0', b'offset": {"as_int": -1', "lie within"),
        ("weights_config.json", b'"as_int": 2', b'"as_int": 4611686018427387904', "lie within"),
        ("weights_config.json", b'"weight_0"', b'"other"', "lacks the record"),
        ("model.json", b'"major": 8', b'"major": 9', "format 9"),
        ("model.json", b'"name": "bias"', b'"name": "other"', "other arguments"),
        ("model.json", b'"nodes"', b'"nodes', "malformed"),
        ("model.json", b'[{"as_int": 3}', b'[{"as_int": 1e300}', "whole number"),
        ("model.json", b'[{"as_int": 3}', b'[{"as_int": 3000000000}', "only batches of"),
    ],
)
def test_a_damaged_record_is_refused(linear, tmp_path, record, old, new, message):
    path = edited(linear, tmp_path / "net.pt2", record, lambda text: text.replace(old, new))
    with pytest.raises(ValueError, match=message):
        FMGP(path)


def test_other_files_are_refused_and_the_pickled_example_is_never_read(linear, tmp_path):
    path, x = tmp_path / "net.pt2", torch.randn(4, 2)
    assert_close(outputs(edited(linear, path, "model.pt", lambda _: b""), x), outputs(linear, x))
    with pytest.raises(ValueError, match=r"rows of shape \[2\], and these are \[3\]"):
        outputs(linear, torch.ones(4, 3))
    torch.save(nn.Linear(2, 2), path)
    with pytest.raises(ValueError, match="pickles are never loaded"):
        FMGP(path)
    for length in (0, 3, 100, linear.stat().st_size - 9):
        path.write_bytes(linear.read_bytes()[:length])
        with pytest.raises(ValueError, match=r"not a \.pt2 file|damaged"):
            FMGP(path)


def test_a_number_cannot_stand_for_a_type(tmp_path):
    path = export(
        Function(lambda h: h.softmax(1, torch.float32)), torch.ones(3, 2), tmp_path / "a.pt2"
    )

    def retype(text):
        return text.replace(b'"as_scalar_type": 7', b'"as_int": 100')

    with pytest.raises(ValueError, match='"dtype" a value of the wrong kind'):
        FMGP(edited(path, tmp_path / "b.pt2", "model.json", retype))


def test_no_operator_that_names_a_file_can_run(linear, tmp_path):
    targets = {
        f"torch.ops.aten.{schema.name.removeprefix('aten::')}.{schema.overload_name or 'default'}"
        for schema in torch._C._jit_get_all_schemas()
        if schema.name.startswith("aten::")
        and any(word in a.name for a in schema.arguments for word in ("file", "path", "url"))
        and any(str(a.type) == "str" for a in schema.arguments)
        and not schema.name.endswith("einsum")  # Its path is an order of contractions.
    }
    assert "torch.ops.aten.from_file.default" in targets

    def add_nodes(text):
        model = json.loads(text)
        model["graph_module"]["graph"]["nodes"] += [{"target": target} for target in targets]
        return json.dumps(model)

    with pytest.raises(ValueError, match="cannot run from a file") as refusal:
        FMGP(edited(linear, tmp_path / "net.pt2", "model.json", add_nodes))
    assert all(target in str(refusal.value) for target in targets)


def test_the_fields_of_a_zip_past_4_gib_are_read(linear, tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    path, x = edited(linear, tmp_path / "net.pt2", "none", bytes), torch.randn(4, 2)
    assert b"\xff" * 8 in path.read_bytes()
    assert_close(outputs(path, x), outputs(linear, x))


def test_a_file_without_checksums_is_read(linear, tmp_path, monkeypatch):
    monkeypatch.setattr(
        zipfile._ZipWriteFile, "_crc", property(lambda _: 0, lambda *_: None), False
    )
    path, x = edited(linear, tmp_path / "net.pt2", "none", bytes), torch.randn(4, 2)
    with zipfile.ZipFile(path) as written:
        assert {record.CRC for record in written.infolist()} == {0}
    assert_close(outputs(path, x), outputs(linear, x))
