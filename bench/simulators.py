"""Simulators whose likelihood is known, and exact draws from their posteriors.

Two moons, the Gaussian mixture, the bounded normal, SLCP, the Bernoulli GLM, SIR and Lotka-Volterra
follow the tasks of those names in Lueckmann and others (2021), with simpler settings.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp
from scipy.stats import norm

Floats = NDArray[np.float64]
Rng = np.random.Generator


@dataclass
class Task:
    name: str
    parameters: int
    prior: Callable[[Floats], Floats]
    """From standard normal numbers to parameters."""
    simulate: Callable[[Floats, Rng], Floats]
    log_likelihood: Callable[[Floats, Floats], Floats]

    def run(self, count: int, rng: Rng) -> tuple[Floats, Floats]:
        theta = self.prior(rng.standard_normal((count, self.parameters)))
        return theta, self.simulate(theta, rng)

    def posterior(self, seen: Floats, count: int, rng: Rng) -> Floats:
        """Sequential Monte Carlo with tempering, and moves by differential evolution."""
        particles = 4 * count
        z = rng.standard_normal((particles, self.parameters))
        logs, power = self.log_likelihood(self.prior(z), seen), 0.0
        while power < 1:
            step = 1 - power
            while 2 * logsumexp(step * logs) - logsumexp(2 * step * logs) < np.log(particles / 3):
                step *= 0.7
                if step < 1e-9:  # Most particles have no likelihood at all.
                    break
            kept = rng.choice(particles, particles, p=np.exp(step * logs - logsumexp(step * logs)))
            z, logs, power = z[kept], logs[kept], power + step
            for move in range(60 if power >= 1 else 15):
                size = (1, 0.5, 0.2, 0.05)[move % 4]
                new = z + size * (z[rng.permutation(particles)] - z[rng.permutation(particles)])
                new_logs = self.log_likelihood(self.prior(new), seen)
                gain = power * (new_logs - logs) - ((new**2).sum(1) - (z**2).sum(1)) / 2
                taken = np.log(rng.random(particles)) < gain
                z[taken], logs[taken] = new[taken], new_logs[taken]
        return self.prior(z[:count])


def box(low: float | list[float], high: float | list[float]) -> Callable[[Floats], Floats]:
    return lambda z: np.add(low, np.subtract(high, low) * norm.cdf(z))


def with_noise(
    name: str,
    parameters: int,
    prior: Callable[[Floats], Floats],
    mean: Callable[[Floats], Floats],
    sd: float,
) -> Task:
    return Task(
        name,
        parameters,
        prior,
        lambda theta, rng: rng.normal(mean(theta), sd),
        lambda theta, x: -((mean(theta) - x) ** 2).sum(1) / (2 * sd**2),
    )


def two_moons(name: str, idle: int) -> Task:
    """`idle` further inputs are noise."""

    def shift(t: Floats) -> Floats:
        return np.column_stack([-abs(t.sum(1)), t[:, 1] - t[:, 0]]) / 2**0.5 + [0.25, 0]

    def simulate(t: Floats, rng: Rng) -> Floats:
        angle, radius = rng.uniform(-np.pi / 2, np.pi / 2, len(t)), rng.normal(0.1, 0.01, len(t))
        arc = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
        return np.column_stack([shift(t) + arc, rng.standard_normal((len(t), idle))])

    def log_likelihood(t: Floats, x: Floats) -> Floats:
        arc = x[:2] - shift(t)
        radius = np.hypot(*arc.T)
        return np.asarray(
            -((radius - 0.1) ** 2) / 2e-4 - np.log(radius) - 1e6 * arc[:, 0].clip(None, 0) ** 2
        )

    return Task(name, 2, box(-1, 1), simulate, log_likelihood)


def gaussian_mixture() -> Task:
    def log_likelihood(t: Floats, x: Floats) -> Floats:
        return np.asarray(np.logaddexp(*(norm.logpdf(x, t, sd).sum(1) for sd in (1, 0.1))))

    def simulate(t: Floats, rng: Rng) -> Floats:
        return rng.normal(t, rng.choice([1, 0.1], (len(t), 1)))

    return Task("Gaussian mixture", 2, box(-10, 10), simulate, log_likelihood)


def slcp() -> Task:
    def parts(t: Floats) -> tuple[Floats, Floats, Floats]:
        return t[:, 2:3] ** 2 + 1e-3, t[:, 3:4] ** 2 + 1e-3, np.tanh(t[:, 4:])

    def simulate(t: Floats, rng: Rng) -> Floats:
        (a, b, rho), (u, v) = parts(t), rng.standard_normal((2, len(t), 4))
        return np.hstack([t[:, :1] + a * u, t[:, 1:2] + b * (rho * u + np.sqrt(1 - rho**2) * v)])

    def log_likelihood(t: Floats, x: Floats) -> Floats:
        a, b, rho = parts(t)
        u, rest = (x[:4] - t[:, :1]) / a, np.sqrt(1 - rho**2)
        v = ((x[4:] - t[:, 1:2]) / b - rho * u) / rest
        return np.asarray(-(np.log(a * b * rest) + (u**2 + v**2) / 2).sum(1))

    return Task("SLCP", 5, box(-3, 3), simulate, log_likelihood)


def bernoulli_glm() -> Task:
    design = np.random.default_rng(0).standard_normal((100, 6))

    def simulate(t: Floats, rng: Rng) -> Floats:
        return np.asarray((rng.random((len(t), 100)) < expit(t @ design.T)) @ design)

    def log_likelihood(t: Floats, x: Floats) -> Floats:
        return np.asarray(t @ x - np.logaddexp(0, t @ design.T).sum(1))

    return Task("Bernoulli GLM", 6, lambda z: 0.7 * z, simulate, log_likelihood)


def sir() -> Task:
    def infected(t: Floats) -> Floats:
        s, i, shares = np.ones(len(t)), np.full(len(t), 1e-4), []
        for day in range(100):
            new = s * -np.expm1(-t[:, 0] * i)
            s, i = s - new, i * np.exp(-t[:, 1]) + new
            if day % 10 == 9:
                shares.append(i)
        return np.column_stack(shares).clip(1e-12, 1 - 1e-12)

    def log_likelihood(t: Floats, x: Floats) -> Floats:
        p = infected(t)
        return np.asarray(np.log(p) @ x + np.log1p(-p) @ (1000 - x))

    return Task(
        "SIR",
        2,
        lambda z: np.exp(z * [0.5, 0.2]) * [0.4, 0.125],
        lambda t, rng: rng.binomial(1000, infected(t)).astype(float),
        log_likelihood,
    )


def lotka_volterra() -> Task:
    def logs(t: Floats) -> Floats:
        prey, hunters, seen = np.full(len(t), np.log(30)), np.zeros(len(t)), []
        for step in range(100):
            prey = (prey + 0.1 * (t[:, 0] - t[:, 1] * np.exp(hunters))).clip(-9, 9)
            hunters = (hunters + 0.1 * (t[:, 3] * np.exp(prey) - t[:, 2])).clip(-9, 9)
            if step % 20 == 19:
                seen += [prey, hunters]
        return np.column_stack(seen)

    return Task(
        "Lotka-Volterra",
        4,
        lambda z: np.exp(0.3 * z) * [0.9, 0.05, 0.9, 0.05],
        lambda t, rng: np.exp(rng.normal(logs(t), 0.2)),
        lambda t, x: -((logs(t) - np.log(x)) ** 2).sum(1) / 0.08,
    )


def arm(t: Floats) -> Floats:
    """The tip of an arm on a rail, from the place on the rail and three angles."""
    angles = t[:, 1:].cumsum(1)
    return np.column_stack(
        [np.cos(angles) @ [0.5, 0.5, 1], t[:, 0] + np.sin(angles) @ [0.5, 0.5, 1]]
    )


def decay(t: Floats) -> Floats:
    return t[:, :1] * np.exp(-t[:, 1:2] * np.linspace(0, 3, 40)) + t[:, 2:]


def ring(t: Floats) -> Floats:
    return np.hypot(t[:, :1], t[:, 1:])


MIXING = np.random.default_rng(1).standard_normal((4, 3))
# The method was designed on these,
GUIDES = [
    two_moons("Two moons", 0),
    two_moons("Two moons, 20 idle inputs", 20),
    with_noise("Correlated normal", 4, lambda z: z, lambda t: t @ MIXING, 0.2),
    with_noise("Bounded normal", 10, box(-1, 1), lambda t: t, 0.1**0.5),
    gaussian_mixture(),
    slcp(),
    with_noise("Decay, 40 times", 3, box([0.5, 0.2, -1], [3, 3, 1]), decay, 0.2),
]
# and first met these when it was finished.
TESTS = [
    with_noise("Ring", 2, box(-2, 2), ring, 0.05),
    with_noise("Robot arm", 4, lambda z: z * [0.25, 0.5, 0.5, 0.5], arm, 0.03),
    bernoulli_glm(),
    sir(),
    lotka_volterra(),
]
