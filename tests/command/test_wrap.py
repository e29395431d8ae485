"""`posterity wrap`, against the Python classes and the live network."""

import csv
import html
import json

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch import nn

from posterity import metrics, posthoc

QUICK = {
    "laplace": [],
    "ella": ["--rank", "4"],
    "valla": ["--iterations", "3", "--inducing", "4"],
    "fmgp": ["--iterations", "3", "--inducing", "4", "--kernel", "RBFxNTK"],
    "mfvi": ["--iterations", "3", "--fixed-means"],
    "sngp": ["--iterations", "3", "--features", "16"],
}


def write_table(path, **columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def write_tensors(path, **tensors):
    header, data = {}, b""
    for name, tensor in tensors.items():
        kinds = {torch.float32: "F32", torch.int64: "I64", torch.uint8: "U8", torch.bool: "BOOL"}
        span = [len(data), len(data) + tensor.nbytes]
        header[name] = {
            "dtype": kinds[tensor.dtype],
            "shape": list(tensor.shape),
            "data_offsets": span,
        }
        data += tensor.numpy().tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    """A network with three inputs, of which one is constant, and two outputs."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 2)).eval().requires_grad_(False)
    x = torch.randn(40, 3) * torch.tensor([1, 0, 1])
    path = tmp_path_factory.mktemp("network") / "net.pt2"
    torch.export.save(torch.export.export(model, (x[:2],)), path)
    return model, path, x, 50 + 10 * (model(x) + 0.2 * torch.randn(40, 2))


@pytest.fixture
def files(problem, tmp_path):
    _, path, x, y = problem
    a, b, c = x.T.tolist()
    kind = ["=yes" if value > 0 else "no" for value in a]
    write_table(tmp_path / "known.csv", a=a, u=y[:, 0].tolist(), b=b, c=c, v=y[:, 1].tolist())
    write_table(tmp_path / "kinds.csv", a=a, b=b, c=c, kind=kind)
    write_table(tmp_path / "new.csv", c=c[:5], note=list("vwxyz"), b=b[:5], a=a[:5])
    return path


REGRESSION = ["--train", "known.csv", "--target", "u,v", "--y-mean", "50", "--y-sd", "10,10"]
CLASSES = ["--train", "kinds.csv", "--target", "kind", "--classes", "no,=yes"]


@pytest.mark.parametrize("method", QUICK)
def test_each_method_fits_saves_and_loads_here_and_in_python(posterity, problem, files, method):
    model, _, x, y = problem
    flags = ["--method", method, *QUICK[method], "--save", "fit"]
    answer = posterity.answer("wrap", files, *REGRESSION, *flags, "--predict", "known.csv")
    loaded = posterity.answer("wrap", files, "--load", "fit", "--predict", "new.csv")
    mean, sd = np.array(answer["mean"]), np.array(answer["sd"])
    assert (answer["method"], answer["columns"]) == (method, ["a", "b", "c"])
    assert np.array(loaded["sd"]) == pytest.approx(sd[:5], rel=1e-4)
    assert "scores" not in loaded
    assert answer["warnings"] == []
    assert answer["quantiles"]["0.9"] == pytest.approx(stats.norm.ppf(0.9, mean, sd))
    assert answer["log_density"] == pytest.approx(stats.norm.logpdf(y, mean, sd))
    assert answer["scores"]["crps"] == pytest.approx(metrics.score_regression(y, mean, sd).crps)
    error = (50 + 10 * model(x) - y).square().mean().sqrt()
    assert answer["plain_scores"]["rmse"] == pytest.approx(error.item(), rel=1e-4)
    assert answer["scores"]["rmse"] < 1.2 * error
    again = posthoc.load(posterity.folder / "fit", model).predict(x, diagonal_output=True)
    assert again[0].numpy() == pytest.approx(mean, rel=1e-5)
    assert again[1].sqrt().numpy() == pytest.approx(sd, rel=1e-4)


def test_an_overfit_network_s_intervals_cover_new_rows(posterity, tmp_path):
    torch.manual_seed(0)
    x = torch.randn(560, 4)
    y = x[:, :1].sin() + 0.3 * torch.randn(560, 1)
    model = nn.Sequential(nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, 1))
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(300):
        optimiser.zero_grad()
        (loss := nn.functional.mse_loss(model(x[:60]), y[:60])).backward()
        optimiser.step()
    assert loss < 0.003
    torch.export.save(torch.export.export(model.eval(), (x[:2],)), tmp_path / "net.pt2")
    write_tensors(tmp_path / "known.safetensors", x=x[:60], y=y[:60])
    write_tensors(tmp_path / "new.safetensors", x=x[60:])
    flags = ["--train", "known.safetensors", "--predict", "new.safetensors"]
    answer = posterity.answer("wrap", "net.pt2", *flags)
    errors = (y[60:, 0].numpy() - answer["mean"]) / answer["sd"]
    assert (np.abs(errors) < 1.645).mean() > 0.8
    assert np.square(errors).mean() > 1 / 4  # Less than twice as wide as needed.


def test_classes_are_named_and_tensors_give_the_same_answer(posterity, problem, files):
    model, _, x, _ = problem
    labels = (x[:, 0] > 0).long()
    laplace = posthoc.Laplace(model, "classification", "all", "full", prior_precision=3)
    laplace.fit((x, labels))
    expected = laplace.predict_proba(x, "bridge").numpy()
    flags = [
        "--weights",
        "all",
        "--structure",
        "full",
        "--prior-precision",
        "3",
        "--link",
        "bridge",
    ]
    done = posterity.run("wrap", files, *CLASSES, *flags, "--predict", "kinds.csv", "-o", "out.csv")
    assert "Predicted 40 rows by the bridge link" in done.stdout, done.stderr
    rows = list(csv.DictReader((posterity.folder / "out.csv").read_text().splitlines()))
    assert [float(row["probability_no"]) for row in rows] == pytest.approx(expected[:, 0], abs=1e-4)
    assert [row["predicted"] for row in rows] == [["no", "'=yes"][c] for c in expected.argmax(1)]

    write_tensors(posterity.folder / "rows.safetensors", x=x, y=labels)
    data = ["--train", "rows.safetensors", "--predict", "rows.safetensors", "-o", "out.csv"]
    answer = posterity.answer("wrap", files, *data, *flags)
    assert answer["classes"] == ["0", "1"]
    assert answer["probabilities"] == pytest.approx(expected, abs=1e-4)
    plain = nn.functional.cross_entropy(model(x), labels).item()
    assert answer["plain_scores"]["nll"] == pytest.approx(plain, rel=1e-5)
    assert (posterity.folder / "out.csv").read_text().startswith("row,predicted,probability_0,")
    posterity.answer("wrap", files, *data[:-1], "out.xlsx", *flags)
    assert (
        pd.read_excel(posterity.folder / "out.xlsx").predicted.astype(int).tolist()
        == expected.argmax(1).tolist()
    )


def test_validation_rows_choose_the_noise_in_the_target_s_units(posterity, problem, files):
    model, _, x, _ = problem
    u, v = (50 + 10 * model(x) + 30 * torch.randn(40, 2)).T.tolist()
    write_table(
        posterity.folder / "noisy.csv", **dict(zip("abc", x.T.tolist(), strict=True)), u=u, v=v
    )
    flags = ["--validation", "noisy.csv", "--predict", "new.csv"]
    assert np.mean(posterity.answer("wrap", files, *REGRESSION, *flags)["sd"]) == pytest.approx(
        30, rel=0.25
    )


def test_a_table_of_predictions_needs_no_network(posterity):
    random = np.random.default_rng(0)
    x = random.uniform(0, 1000, 200)
    guess = 5000 + 300 * np.sin(x / 200)
    write_table(
        posterity.folder / "t.csv", x=x, guess=guess, y=guess + 40 * random.normal(size=200)
    )
    fit = ["--train", "t.csv", "--target", "y", "--predictions", "guess", "--save", "fit"]
    assert posterity.run("wrap", *fit, "--iterations", "100", "--inducing", "8").returncode == 0
    answer = posterity.answer("wrap", "--load", "fit", "--predict", "t.csv")
    assert answer["mean"] == pytest.approx(guess)
    assert np.median(answer["sd"]) == pytest.approx(40, rel=0.3)
    _, variance = posthoc.FMGP.load(posterity.folder / "fit").predict((x[:, None], guess))
    assert variance.sqrt().flatten().numpy() == pytest.approx(answer["sd"])


def test_class_probabilities_of_any_model_are_read_among_other_columns(posterity):
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    sure = 1 / (1 + np.exp(-8 * x))
    y = np.where(x + random.normal(size=200) > 0, "Yes", "no")
    write_table(posterity.folder / "t.csv", customer_id=range(1, 201), x=x, p=sure, y=y)
    data = ["--train", "t.csv", "--predict", "t.csv", "--target", "y", "--predictions", "p"]
    flags = ["--classes", "no,yes", "--iterations", "80", "--inducing", "4", "--rate", "0.1"]
    answer = posterity.answer("wrap", *data, *flags)
    assert answer["columns"] == ["x"]
    assert answer["warnings"] == ['Left out of the fit as identifiers: "customer_id".']
    plain = -np.log(np.where(y == "Yes", sure, 1 - sure).clip(1e-300)).mean()
    assert answer["plain_scores"]["nll"] == pytest.approx(plain, rel=1e-4)
    assert answer["scores"]["nll"] < 0.6 * plain


def test_later_tables_are_read_as_the_first_was(posterity, problem, files):
    _, _, x, y = problem
    (a, b, c), (u, v) = x.T.tolist(), y.T.tolist()
    lengths = [f"{value} mm" for value in a]
    write_table(posterity.folder / "known.csv", **{"": range(40)}, a=lengths, b=b, c=c, u=u, v=v)
    assert posterity.run("wrap", files, *REGRESSION, "--save", "fit").returncode == 0
    load = ["wrap", files, "--load", "fit", "--predict", "new.csv"]
    write_table(posterity.folder / "new.csv", a=lengths[:2], b=b[:2], c=c[:2], u=[1, ""], v=[1, 2])
    answer = posterity.answer(*load)
    assert answer["mean"] == pytest.approx(50 + 10 * problem[0](x[:2]).numpy())
    assert answer["warnings"] == ["new.csv lacks 1 target, so there are no scores."]
    (posterity.folder / "new.csv").write_text("a;b;c\n0,5;0;1,5\n;;\n;;\n")
    answer = posterity.answer(*load)
    assert answer["mean"] == pytest.approx(
        50 + 10 * problem[0](torch.tensor([[0.5, 0, 1.5]])).numpy()
    )
    assert answer["warnings"] == ["Left out 2 empty rows at the end of new.csv."]
    write_table(posterity.folder / "new.csv", a=["1 cm", "2 cm"], b=b[:2], c=c[:2])
    assert 'expected the fit\'s unit "mm"' in posterity.refusal(*load)


def test_columns_without_names_may_not_shift(posterity, problem, files):
    _, _, x, y = problem
    np.savetxt(posterity.folder / "known.csv", torch.cat([y, x, x], 1), delimiter=",")
    np.savetxt(posterity.folder / "new.csv", torch.cat([x, x], 1), delimiter=",")
    names = ["--target", "column1,column2", "--columns", "column3,column4,column5"]
    data = ["--train", "known.csv", "--predict", "new.csv"]
    assert "neither names them" in posterity.refusal("wrap", files, *data, *names)


def test_signs_of_a_misused_network_are_pointed_out(posterity, problem, files):
    model, _, x, _ = problem
    answer = posterity.answer("wrap", files, *REGRESSION[:4], "--predict", "new.csv")
    assert "--y-mean" in answer["warnings"][0]
    softened = nn.Sequential(model, nn.Softmax(1))
    torch.export.save(torch.export.export(softened, (x[:2],)), posterity.folder / "soft.pt2")
    refusal = posterity.refusal("wrap", "soft.pt2", *CLASSES, "--predict", "new.csv")
    assert "Leave out the softmax" in refusal
    write_tensors(posterity.folder / "raw.safetensors", x=x, y=50 + 10 * model(x))
    refusal = posterity.refusal("wrap", files, "--train", "raw.safetensors", "--save", "a.fit")
    assert "Give --y-mean and --y-sd" in refusal


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8])
def test_booleans_and_bytes_go_into_a_network_with_one_logit(posterity, dtype):
    class Scaled(nn.Linear):
        def forward(self, x):
            return super().forward(x / 2)

    torch.manual_seed(0)
    model, x, y = Scaled(3, 1), torch.randint(4, (20, 3)).to(dtype), torch.arange(20) > 8
    torch.export.save(torch.export.export(model, (x[:2],)), posterity.folder / "net.pt2")
    write_tensors(posterity.folder / "rows.safetensors", x=x, y=y)
    data = ["--train", "rows.safetensors", "--predict", "rows.safetensors"]
    answer = posterity.answer("wrap", "net.pt2", *data, "--task", "classification")
    plain = nn.functional.binary_cross_entropy_with_logits(model(x)[:, 0], y.float()).item()
    assert answer["plain_scores"]["nll"] == pytest.approx(plain, rel=1e-5)
    laplace = posthoc.Laplace(model, "classification")
    laplace.fit((x, y))
    assert answer["probabilities"] == pytest.approx(laplace(x).numpy(), abs=1e-4)


def test_an_operator_that_is_lacking_is_named(posterity, files):
    library = torch.library.Library("mine", "DEF")
    library.define("swish(Tensor x) -> Tensor")
    library.impl("swish", lambda x: x * x.sigmoid(), "CompositeExplicitAutograd")

    class Custom(nn.Linear):
        def forward(self, x):
            return torch.ops.mine.swish(super().forward(x))

    exported = torch.export.export(Custom(3, 2), (torch.ones(2, 3),))
    torch.export.save(exported, posterity.folder / "own.pt2")
    assert "mine.swish" in posterity.refusal("wrap", "own.pt2", *REGRESSION, "--save", "fit")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ["--train", "known.csv", "--target", "u"],
            'shape [3], and there are 4 input columns: "a"',
        ),
        (
            ["--train", "gap.csv", "--target", "y", "--columns", "a,b,c"],
            'line 3, column "b": the cell is missing',
        ),
        (["--train", "known.csv", "--target", "u", "--ignore", "v"], "labels are 0 to 1"),
        ([*CLASSES[:-1], "no,yes"], 'expected one of "no", "yes", found "=yes"'),
        (CLASSES[:-2], "with --classes"),
        (["--train", "gap.csv", "--target", "y,z", "--columns", "a,c,d"], "with --task"),
        ([*REGRESSION, "--inducing", "5"], "--inducing has no effect on this fit by laplace"),
        ([*REGRESSION, "--prior-precision", "nan"], "expected a number above zero"),
        ([*REGRESSION, "--method", "swag"], "sngp"),
        ([*REGRESSION, "--device", "cuda:99"], "no device cuda:99"),
        ([*REGRESSION, "--save", "known.csv"], "already read"),
        (["--load", "known.csv"], "not a saved fit"),
        ([], "--train"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(posterity, files, flags, message):
    complete = {"a": [1, 2], "c": [1, 2], "d": [1, 2], "y": [0, 1], "z": [1, 1]}
    write_table(posterity.folder / "gap.csv", b=[1, ""], **complete)
    assert message in posterity.refusal(
        "wrap", files, *flags, "--predict", "new.csv", "-o", "o.csv"
    )


@pytest.mark.parametrize(
    ("fit", "rows", "plots"), [(REGRESSION, "new.csv", 1), (CLASSES, "kinds.csv", 2)]
)
def test_the_page_shows_uncertainty_and_with_targets_calibration(
    posterity, files, fit, rows, plots
):
    (posterity.folder / rows).rename(posterity.folder / "<b>.csv")
    fit = ["<b>.csv" if flag == rows else flag for flag in fit]
    answer = posterity.answer("wrap", files, *fit, "--predict", "<b>.csv", "--report", "page.html")
    page = (posterity.folder / "page.html").read_text()
    assert page.count("<svg") == plots
    assert "<b>.csv" in html.unescape(page)
    assert "<b>.csv" not in page
    assert all(f"{score:.4g}" in page for score in answer.get("scores", {}).values())
