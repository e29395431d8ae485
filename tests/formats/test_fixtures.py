"""Files that earlier versions wrote still open, and give the answers that they gave then."""

import json
import pickle
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from posterity import posthoc, training

FILES = Path(__file__).parent / "files"
NEW = np.loadtxt(FILES / "new.csv", delimiter=",", skiprows=1)[:, :2]
ROWS = ["--columns", "a,b", "--threads", "1", "--json"]


def named(pattern):
    return sorted(path.name for path in FILES.glob(pattern))


def answer(run, *arguments):
    done = run(*arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def model_answer(run, name):
    known, model = FILES / "known.csv", ["--model", FILES / name]
    if name.startswith(("slots", "rows")):
        found = answer(run, "cluster", known, *model, *ROWS)
        return [*found["count_posterior"], *found["labels"]]
    found, asked = [], ["predict", known, FILES / "new.csv", *model]
    if name.startswith(("pfn", "tabular")):
        numbers = answer(run, *asked, "--target", "y", *ROWS)
        found += numbers["mean"] + numbers["sd"]
    if not name.startswith("pfn"):
        rows = ["--columns", "a", *ROWS[2:]]
        classes = answer(run, *asked, "--target", "side", "--task", "classification", *rows)
        found += [row[1] for row in classes["probabilities"]]
    return found


def fit_answer(run, name):
    found = answer(run, "assign", FILES / name, FILES / "assigned.csv", "--impute", "--json")
    imputed = [cell.get("probability", cell["value"]) for cell in found["imputed"]]
    return [*np.ravel(found["responsibilities"]).tolist(), *imputed]


def posterior_answer(run, name):
    if name.startswith("predictions"):
        asked = ["wrap", "--load", FILES / name, "--predict", FILES / "new.csv", "--json"]
        found = answer(run, *asked)
        return found["mean"] + found["sd"]
    posterior = posthoc.load(FILES / name, FILES / "network.pt2")
    x = torch.tensor(NEW, dtype=torch.float32)
    return torch.cat([part.flatten() for part in posterior.predict(x)]).tolist()


def pickle_answer(name):
    estimator = pickle.loads((FILES / name).read_bytes())
    if name.startswith("regressor"):
        return estimator.predict(NEW).tolist()
    if name == "cluster-2.pickle":
        return estimator.predict_proba(np.c_[NEW[:, 0], [1, 0, 7]])[:, 0].tolist()
    return estimator.predict_proba(NEW)[:, 0].tolist()


def test_every_file_has_a_recorded_answer(recorded):
    others = {"recipe-1.toml", *named("*.csv")}
    assert set(named("*")) - others == set(recorded)


@pytest.mark.parametrize("name", named("*.safetensors"))
def test_a_model_answers(run, recorded, name):
    # Products may be taken in bfloat16, and the tabular model's fits may improve.
    assert_allclose(model_answer(run, name), recorded[name], atol=0.03)


@pytest.mark.parametrize("name", named("*.fit"))
def test_a_fit_labels_and_imputes(run, recorded, name):
    assert_allclose(fit_answer(run, name), recorded[name], rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("name", named("predict-*.prediction"))
def test_a_fit_for_prediction_answers(run, recorded, name):
    found = answer(run, "predict", FILES / name, FILES / "dated.csv", "--json")
    # Products may be taken in bfloat16.
    assert_allclose(found["mean"] + found["sd"], recorded[name], atol=0.01)


@pytest.mark.parametrize("name", named("several-*.prediction"))
def test_a_fit_of_several_targets_answers(run, recorded, name):
    found = answer(run, "predict", FILES / name, FILES / "new.csv", "--json")
    # They come from draws, a few of which another processor's rounding may change.
    assert_allclose(np.ravel(found["mean"] + found["sd"]), recorded[name], atol=0.01)


@pytest.mark.parametrize("name", named("*.posterior"))
def test_a_posterior_predicts(run, recorded, name):
    assert_allclose(posterior_answer(run, name), recorded[name], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", named("*.pickle"))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_pickled_estimator_predicts(recorded, name):
    # Regressors and classifiers hold only the name of a shipped model, whose weights may improve.
    assert_allclose(pickle_answer(name), recorded[name], atol=0.05)


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("network.pt2", torch.tensor(NEW, dtype=torch.float32)),
        ("layers.pt2", torch.arange(48.0).sin().view(3, 1, 4, 4)),
    ],
)
def test_an_exported_network_gives_the_live_one_s_outputs(recorded, name, x):
    fmgp = posthoc.FMGP(FILES / name, "classification", inducing_locations="random", num_inducing=1)
    fmgp.fit(0, 0.1, (x, torch.zeros(3)))
    assert_allclose(fmgp.predict(x)[0], recorded[name], atol=1e-5)


def test_a_checkpoint_resumes_by_its_recipe(tmp_path):
    checkpoint, steps = shutil.copy(FILES / "checkpoint-1.safetensors", tmp_path), []
    model = training.train(
        FILES / "recipe-1.toml",
        output=tmp_path / "model.safetensors",
        checkpoint=checkpoint,
        resume=True,
        threads=1,
        progress=lambda progress: steps.append(progress.step),
    ).read_bytes()
    assert steps == [11, 12]
    header = json.loads(model[8 : 8 + struct.unpack_from("<Q", model)[0]])
    assert header["__metadata__"]["step"] == "12"
