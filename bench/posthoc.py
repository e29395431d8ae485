"""The six post-hoc methods beside the plain network. docs/benchmarks.md has the results.

scripts/python bench/posthoc.py concrete CSV
scripts/python bench/posthoc.py fashion [FOLDER]
"""

import argparse
import gzip
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from common import show
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from posterity import metrics
from posterity.posthoc import Comparison, Posterior, compare

FASHION = Path("/usr/share/datasets/fashion-mnist")  # From Debian's dataset-fashion-mnist.
METHODS = ("Laplace", "ELLA", "VaLLA", "FMGP", "MFVI", "SNGP")
ANGLES = (15, 30, 60, 90)
Pair = tuple[Tensor, Tensor]


def batches(data: Pair, size: int = 100) -> DataLoader[tuple[Tensor, ...]]:
    return DataLoader(TensorDataset(*data), batch_size=size, shuffle=True)


def train(model: nn.Module, data: Pair, loss: nn.Module, epochs: int) -> None:
    optimiser = torch.optim.Adam(model.parameters(), lr=2e-3, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    for _ in range(epochs):
        for rows in torch.split(torch.randperm(len(data[0])), 100):
            optimiser.zero_grad()
            loss(model(data[0][rows]), data[1][rows]).backward()
            optimiser.step()
        schedule.step()
    model.eval()


def cells(values: Iterable[float], digits: int = 3) -> list[object]:
    return [f"{value:.{digits}f}" for value in values]


def concrete_split(table: Tensor, seed: int, quick: bool) -> tuple[Comparison, Comparison]:
    """The network never sees the fifth of the mixes with most cement, which are the shift."""
    torch.manual_seed(seed)
    table = table[torch.randperm(len(table))]
    is_shifted = table[:, 0] > table[:, 0].quantile(0.8)
    usual = table[~is_shifted]
    known, validation, test = usual.tensor_split([len(usual) * 7 // 10, len(usual) * 8 // 10])
    mean, sd = known.mean(0), known.std(0)

    def pair(rows: Tensor) -> Pair:
        return ((rows - mean) / sd)[:, :-1], rows[:, -1:]

    data = pair(known)[0], (pair(known)[1] - mean[-1]) / sd[-1]
    model = nn.Sequential(
        nn.Linear(8, 50), nn.ReLU(), nn.Linear(50, 50), nn.ReLU(), nn.Linear(50, 1)
    )
    train(model, data, nn.MSELoss(), 10 if quick else 333)

    def scored(rows: Tensor, methods: dict[str, str | Posterior]) -> Comparison:
        return compare(
            model,
            "regression",
            batches(data),
            pair(rows),
            methods,
            val_loader=pair(validation),
            iterations=30 if quick else None,
            y_mean=mean[-1],
            y_std=sd[-1],
            seed=seed,
        )

    first = scored(test, {name: name for name in METHODS})
    return first, scored(table[is_shifted], {**first.posteriors})


def concrete(path: Path, quick: bool) -> None:
    table = torch.from_numpy(np.loadtxt(path, delimiter=",", skiprows=1)).float()
    runs = [concrete_split(table, seed, quick) for seed in range(2 if quick else 5)]
    for part, title in enumerate(["Concrete", "Concrete, under shift"]):
        rows = []
        for name in runs[0][part].scores:
            found = [run[part].rows()[name] for run in runs]
            gains = [run[part].scores["network"].nll - run[part].scores[name].nll for run in runs]
            means = (
                np.mean([each[key] for each in found]) for key in ("nll", "rmse", "crps", "cqm")
            )
            rows.append([name, *cells(map(float, means)), sum(gain > 0 for gain in gains)])
        header = ["", "NLL", "RMSE", "CRPS", "CQM", "Splits with a better NLL"]
        show(title, f"Means over {len(runs)} splits.", header, rows)


def read_fashion(folder: Path, part: str) -> Pair:
    def read(name: str, header: int) -> Tensor:
        data = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return torch.frombuffer(bytearray(data[header:]), dtype=torch.uint8)

    return read("images-idx3", 16).view(-1, 1, 28, 28) / 255, read("labels-idx1", 8).long()


def rotated(images: Tensor, degrees: float) -> Tensor:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = torch.tensor([[cos, -sin, 0], [sin, cos, 0]]).float().expand(len(images), 2, 3)
    grid = nn.functional.affine_grid(turn, list(images.shape), align_corners=False)
    return nn.functional.grid_sample(images, grid, align_corners=False)


def fashion(folder: Path, quick: bool, plot: Path | None) -> None:
    torch.manual_seed(0)
    rows, tested, iterations = (500, 100, 5) if quick else (10_000, 2000, 500)
    x, y = read_fashion(folder, "train")
    data, validation = (x[:rows], y[:rows]), (x[-tested // 2 :], y[-tested // 2 :])
    x, y = (part[:tested] for part in read_fashion(folder, "t10k"))
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 5, stride=2), nn.ReLU(), nn.Conv2d(8, 16, 3, stride=2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(400, 64), nn.ReLU(), nn.Linear(64, 10)),
    )
    train(model, data, nn.CrossEntropyLoss(), 2 if quick else 40)
    task = model, "classification", batches(data)
    plain = compare(
        *task,
        (x, y),
        METHODS,
        val_loader=validation,
        ood_loader=rotated(x, 90),
        iterations=iterations,
    )
    shifted = [compare(*task, (rotated(x, angle), y), plain.posteriors) for angle in ANGLES]
    keys = ("nll", "accuracy", "brier", "ece", "ood_auc")
    table = [[name, *cells(row[key] for key in keys)] for name, row in plain.rows().items()]
    nlls = [[name, *cells((each.scores[name].nll for each in shifted), 2)] for name in plain.scores]

    # The usual remedy, as a yardstick: one temperature, chosen on the validation images.
    def cooled(images: Tensor, temperature: float) -> Tensor:
        with torch.no_grad():
            logits: Tensor = model(images).double()
        return (logits / temperature).softmax(1)

    best = min(
        np.geomspace(0.5, 5, 40),
        key=lambda t: metrics.score_classification(validation[1], cooled(validation[0], t)).nll,
    )
    own = metrics.score_classification(y, cooled(x, best))
    area = metrics.ood_auc(cooled(x, best), cooled(rotated(x, 90), best))
    turned = (metrics.score_classification(y, cooled(rotated(x, a), best)).nll for a in ANGLES)
    table.append(["temperature", *cells([own.nll, own.accuracy, own.brier, own.ece, area])])
    nlls.append(["temperature", *cells(turned, 2)])

    header = ["", "NLL", "Accuracy", "Brier", "ECE", "OOD-AUC"]
    show("Fashion-MNIST", "OOD-AUC is against the same images turned by 90 degrees.", header, table)
    show("Fashion-MNIST, rotated", "NLL.", ["", *(f"{angle}°" for angle in ANGLES)], nlls)
    print("\nSeconds to fit:", {name: round(s, 1) for name, s in plain.fit_seconds.items()})
    if plot:
        shifted[1].plot().save(plot)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("concrete").add_argument("csv", type=Path)
    images = parts.add_parser("fashion")
    images.add_argument("--plot", type=Path, help="where to put the reliability plot at 30 degrees")
    images.add_argument("folder", type=Path, nargs="?", default=FASHION)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    if arguments.part == "concrete":
        concrete(arguments.csv, arguments.quick)
    else:
        fashion(arguments.folder, arguments.quick, arguments.plot)


if __name__ == "__main__":
    main()
