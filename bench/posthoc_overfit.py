"""How often the default Laplace's 90% intervals cover new targets, as a network overfits.

scripts/python bench/posthoc_overfit.py
"""

import argparse
import random

import torch
from torch import Tensor, nn

from posterity import posthoc

GROUPS = {"Under 1.5": 1.5, "1.5 to 10": 10, "Over 10": float("inf")}


def trained(seed: int) -> tuple[nn.Module, Tensor, Tensor, int]:
    """A network and its rows, of which the last 2,000 are new, and the number of the others."""
    choice = random.Random(seed).choice
    torch.manual_seed(seed)
    inputs, rows = choice([1, 2, 4, 4, 8, 20]), choice([30, 60, 100, 100, 200, 400, 800, 3000])
    width, depth = choice([16, 32, 64, 64, 128]), choice([1, 2, 2, 3])
    activation = choice([nn.Tanh, nn.ReLU, nn.ReLU, nn.GELU])
    noise, steps = choice([0, 0.03, 0.1, 0.3, 0.3, 0.6]), choice([60, 300, 1000, 1000, 2000])
    decay, rate = choice([0, 0, 0, 1e-4, 3e-3]), choice([1e-3, 3e-3, 1e-2, 1e-2])
    batch = choice([None, None, 32]) or (128 if rows >= 800 else None)
    outputs = choice([1, 1, 1, 2])

    directions = torch.randn(inputs, 3) / inputs**0.5 * choice([0.7, 1.5])
    mixture = torch.randn(3, outputs)
    x = torch.randn(rows + 2000, inputs)
    a, b, c = (x @ directions).T
    y = torch.stack([a.sin(), b.tanh() * a.cos(), c.abs()], 1) @ mixture
    y = (y - y.mean(0)) / y.std(0) + noise * torch.randn_like(y) * torch.tensor([1, 0.3])[:outputs]

    model = nn.Sequential()
    for size in [inputs] + [width] * (depth - 1):
        model.extend([nn.Linear(size, width), activation()])
    model.append(nn.Linear(width, outputs))
    optimiser = torch.optim.Adam(model.parameters(), rate, weight_decay=decay, fused=True)
    for _ in range(steps):
        some = torch.randint(rows, (batch,)) if batch else slice(rows)
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.mse_loss(model(x[some]), y[some]))
        optimiser.step()
    return model.eval(), x, y, rows


def spread(shares: Tensor) -> str:
    low, middle, high = shares.quantile(torch.tensor([0.1, 0.5, 0.9])).tolist()
    return f"{middle:.0%} ({100 * low:.0f} to {100 * high:.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    found: dict[str, list[list[float]]] = {name: [] for name in GROUPS}
    for seed in range(1000, 1002 if parser.parse_args().quick else 1100):
        model, x, y, rows = trained(seed)
        laplace = posthoc.Laplace(model, "regression")
        laplace.fit((x[:rows], y[:rows]))
        mean, variance = laplace.predict(x, diagonal_output=True)
        seen, new = (y - mean)[:, 0].square().tensor_split([rows])
        name = next(name for name, most in GROUPS.items() if new.mean() <= most * seen.mean())
        variances = seen.mean(), variance[rows:, 0]
        found[name].append([(new < 1.645**2 * each).float().mean().item() for each in variances])
    print("| Mean squared error, new over training | Networks | By training errors | Laplace |")
    print("|---|---|---|---|")
    for name, shares in found.items():
        if shares:
            plain, own = torch.tensor(shares).T
            print(f"| {name} | {len(shares)} | {spread(plain)} | {spread(own)} |")


if __name__ == "__main__":
    main()
