"""`posterity wrap`, against the Python classes and the live network."""

import csv
import json

import numpy as np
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
        kind = "F32" if tensor.is_floating_point() else "I64"
        span = [len(data), len(data) + tensor.nbytes]
        header[name] = {"dtype": kind, "shape": list(tensor.shape), "data_offsets": span}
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
    assert answer["quantiles"]["0.9"] == pytest.approx(stats.norm.ppf(0.9, mean, sd))
    assert answer["log_density"] == pytest.approx(stats.norm.logpdf(y, mean, sd))
    assert answer["scores"]["crps"] == pytest.approx(metrics.score_regression(y, mean, sd).crps)
    error = (50 + 10 * model(x) - y).square().mean().sqrt()
    assert answer["plain_scores"]["rmse"] == pytest.approx(error.item(), rel=1e-4)
    assert answer["scores"]["rmse"] < 1.2 * error
    again = posthoc.load(posterity.folder / "fit", model).predict(x, diagonal_output=True)
    assert again[0].numpy() == pytest.approx(mean, rel=1e-5)
    assert again[1].sqrt().numpy() == pytest.approx(sd, rel=1e-4)


def test_classes_are_named_and_tensors_give_the_same_answer(posterity, problem, files):
    model, _, x, _ = problem
    labels = (x[:, 0] > 0).long()
    laplace = posthoc.Laplace(model, "classification", "all", "full", prior_precision=3)
    laplace.fit((x, labels))
    expected = laplace.predict_proba(x, "bridge").numpy()
    flags = ["--weights", "all", "--structure", "full", "--prior-precision", "3", "--link", "bridge"]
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


def test_validation_rows_choose_the_noise_in_the_target_s_units(posterity, problem, files):
    model, _, x, _ = problem
    u, v = (50 + 10 * model(x) + 30 * torch.randn(40, 2)).T.tolist()
    write_table(posterity.folder / "noisy.csv", **dict(zip("abc", x.T.tolist(), strict=True)), u=u, v=v)
    flags = ["--validation", "noisy.csv", "--predict", "new.csv"]
    assert np.mean(posterity.answer("wrap", files, *REGRESSION, *flags)["sd"]) == pytest.approx(30, rel=0.25)


def test_a_table_of_predictions_needs_no_network(posterity):
    random = np.random.default_rng(0)
    x = random.uniform(0, 1000, 200)
    guess = 5000 + 300 * np.sin(x / 200)
    write_table(posterity.folder / "t.csv", x=x, guess=guess, y=guess + 40 * random.normal(size=200))
    fit = ["--train", "t.csv", "--target", "y", "--predictions", "guess", "--save", "fit"]
    assert posterity.run("wrap", *fit, "--iterations", "100", "--inducing", "8").returncode == 0
    answer = posterity.answer("wrap", "--load", "fit", "--predict", "t.csv")
    assert answer["mean"] == pytest.approx(guess)
    assert np.median(answer["sd"]) == pytest.approx(40, rel=0.3)
    _, variance = posthoc.FMGP.load(posterity.folder / "fit").predict((x[:, None], guess))
    assert variance.sqrt().flatten().numpy() == pytest.approx(answer["sd"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--train", "known.csv", "--target", "u"], 'shape [3], and there are 4 input columns: "a"'),
        (["--train", "gap.csv", "--target", "y"], 'line 3, column "b": expected a number'),
        (["--train", "known.csv", "--target", "u", "--ignore", "v"], "labels are 0 to 1"),
        ([*CLASSES[:-1], "no,yes"], 'expected one of "no", "yes", found "=yes"'),
        ([*REGRESSION, "--inducing", "5"], "--inducing has no effect on this fit by laplace"),
        ([*REGRESSION, "--prior-precision", "nan"], "expected a number above zero"),
        ([*REGRESSION, "--method", "swag"], "sngp"),
        ([*REGRESSION, "--device", "cuda:99"], "--device"),
        ([*REGRESSION, "--save", "known.csv"], "already read"),
        (["--load", "known.csv"], "not a saved fit"),
        ([], "--train"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(posterity, files, flags, message):
    write_table(posterity.folder / "gap.csv", a=[1, 2], b=[1, ""], c=[1, 2], y=[0, 1])
    assert message in posterity.refusal("wrap", files, *flags, "--predict", "new.csv", "-o", "o.csv")
