"""Laplace on pretrained networks beside laplace-torch: scripts/peers bench/posthoc_pretrained.py.

Each library gets a process of its own, on one thread, which is timed by processor time and whose
peak resident memory is read at its end. The rows are made up, so this says nothing of quality.
"""

import argparse
import itertools
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from common import show
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset
from vision_peers import import_peer

TEXT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
FITTED_ROWS = 128
PREDICTED_ROWS = 16
BATCH = 16


@dataclass
class Case:
    model: nn.Module
    subset: str
    loader: DataLoader[Any]
    new: Any


class TakesDictionary(nn.Module):
    """laplace-torch hands a network the batch whole, and needs a tensor back."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: dict[str, Tensor]) -> Any:
        return self.model(batch["input_ids"], attention_mask=batch["attention_mask"]).logits


def reviews() -> list[tuple[str, int]]:
    things = ["film", "story", "acting", "soundtrack", "ending", "script"]
    verdicts = [("dull", 0), ("a mess", 0), ("moving", 1), ("a delight", 1)]
    remarks = [
        "and I told my friends so on the way home",
        "as anyone who has seen the director's earlier work would expect",
        "whatever the critics have written about it",
        "from the first scene to the last",
        "though it takes a while to find that out, and the seats were hard",
        "and that is all there is to say",
    ]
    parts = itertools.product(things, remarks, verdicts)
    return [(f"The {thing} is {word}, {remark}.", label) for thing, remark, (word, label) in parts]


def distilbert(adapters: bool) -> Case:
    transformers = import_peer("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(TEXT_MODEL)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(TEXT_MODEL)
    if adapters:
        peft = import_peer("peft")
        lora = peft.LoraConfig(r=8, target_modules=["q_lin", "v_lin"])
        model = peft.get_peft_model(model, lora)
        for name, parameter in model.named_parameters():
            if "lora_B" in name:  # They start at zero, where they would hide the other factor.
                nn.init.normal_(parameter, std=0.01)

    def collate(rows: list[tuple[str, int]]) -> Any:
        texts, labels = zip(*rows, strict=True)
        batch = tokenizer(list(texts), padding=True, return_tensors="pt")
        return {name: batch[name] for name in ("input_ids", "attention_mask")} | {
            "labels": torch.tensor(labels)
        }

    rows: Any = reviews()
    loader = DataLoader(rows[:FITTED_ROWS], BATCH, collate_fn=collate)
    subset = "all" if adapters else "last_layer"
    return Case(model.eval(), subset, loader, collate(rows[-PREDICTED_ROWS:]))


def resnet() -> Case:
    model = import_peer("timm").create_model("resnet18.a1_in1k", pretrained=True).eval()
    coarse = torch.randn(FITTED_ROWS + PREDICTED_ROWS, 3, 14, 14)
    x = nn.functional.interpolate(coarse, 224, mode="bilinear")
    with torch.no_grad():
        y = torch.cat([model(part).argmax(1) for part in torch.split(x[:FITTED_ROWS], BATCH)])
    loader = DataLoader(TensorDataset(x[:FITTED_ROWS], y), BATCH)
    return Case(model, "last_layer", loader, x[FITTED_ROWS:])


CASES: dict[str, Callable[[], Case]] = {
    "distilbert": lambda: distilbert(adapters=False),
    "adapters": lambda: distilbert(adapters=True),
    "resnet": resnet,
}


def seconds_of(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def measure(name: str, library: str) -> dict[str, Any]:
    """With "default", Posterity chooses the prior. Otherwise both libraries get the same."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    case = CASES[name]()
    with torch.no_grad():
        plain = case.model if isinstance(case.new, Tensor) else TakesDictionary(case.model)
        plain(case.new)  # The first pass reads the weights from the disk.
        forward, _ = seconds_of(lambda: plain(case.new))
    ours = library != "laplace-torch"
    module = import_peer("posterity.posthoc" if ours else "laplace")
    prior = {} if library == "default" else {"prior_precision": 100.0}
    fit = module.Laplace(
        case.model if ours else plain, "classification", case.subset, "kron", **prior
    )
    fitting, _ = seconds_of(lambda: fit.fit(case.loader))
    fit_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    # laplace-torch writes out 2 GB of Jacobian for each image, so it is given only one.
    new = case.new[:1] if name == "resnet" and not ours else case.new
    predicting, probabilities = seconds_of(lambda: fit(new))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    figures = [
        fitting,
        fit_peak,
        1000 * predicting / len(probabilities),
        peak,
        1000 * forward / PREDICTED_ROWS,
    ]
    return {"figures": figures, "probabilities": probabilities.tolist()}


def rows_for(name: str) -> list[list[object]]:
    found = {}
    for library in ("laplace-torch", "posterity", "default"):
        command = [sys.executable, __file__, name, "--library", library]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        found[library] = json.loads(output.splitlines()[-1])
    answers = [
        torch.tensor(found[each]["probabilities"]) for each in ("laplace-torch", "posterity")
    ]
    gap = f"{(answers[0] - answers[1][: len(answers[0])]).abs().max():.0e}"
    return [
        [name, library, *(f"{x:.2f}" for x in each["figures"]), gap * (library == "posterity")]
        for library, each in found.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {list(CASES)}; by default all")
    parser.add_argument("--library", help="measure this one alone, and print JSON")
    arguments = parser.parse_args()
    if arguments.library:
        print(json.dumps(measure(arguments.cases[0], arguments.library)))
        return
    header = [
        "",
        "",
        "Fit, s",
        "Peak, GB",
        "Predict, ms a row",
        "Peak, GB",
        "Forward, ms a row",
        "Gap",
    ]
    note = f"{FITTED_ROWS} rows fitted and {PREDICTED_ROWS} predicted, in batches of {BATCH}."
    rows = (row for name in arguments.cases or CASES for row in rows_for(name))
    show("Kronecker Laplace on pretrained networks", note, header, rows)


if __name__ == "__main__":
    main()
