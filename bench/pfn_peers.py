"""The peers of bench/pfn.py: GPyTorch's exact GP, BoTorch's MLE-II, and NumPyro's NUTS and SVI."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from common import BUILD
from gpytorch import kernels, means, mlls, priors
from numpyro import distributions, infer
from pfn_tasks import (
    HIDDEN,
    LENGTH,
    LENGTH_PRIOR,
    NOISE_VARIANCE,
    SEEDS,
    SVI_DRAWS,
    VARIANCE_PRIOR,
    Array,
    Method,
    Score,
)

torch.set_num_threads(1)
jax.config.update("jax_compilation_cache_dir", str(BUILD / "jax-cache"))


def process(x: Array, y: Array, kernel: Any) -> Any:
    targets = torch.from_numpy(y)[:, None]
    return SingleTaskGP(
        torch.from_numpy(x),
        targets,
        torch.full_like(targets, NOISE_VARIANCE),
        covar_module=kernel,
        mean_module=means.ZeroMean(),
        outcome_transform=None,
    )


def score_process(model: Any, x: Array, y: Array) -> Array:
    with torch.no_grad():
        latent = model.posterior(torch.from_numpy(x))
        variance = latent.variance[:, 0].numpy() + NOISE_VARIANCE
        misses = y - latent.mean[:, 0].numpy()
    return np.asarray(-(misses**2 / variance + np.log(2 * np.pi * variance)) / 2)


def gpytorch_exact(x: Array, y: Array) -> Score:
    kernel = kernels.RBFKernel().double()
    kernel.lengthscale = torch.tensor(LENGTH, dtype=torch.float64)
    return partial(score_process, process(x, y, kernel))


def botorch_mle(x: Array, y: Array) -> Score:
    matern = kernels.MaternKernel(
        2.5, ard_num_dims=x.shape[1], lengthscale_prior=priors.GammaPrior(*LENGTH_PRIOR)
    )
    kernel = kernels.ScaleKernel(matern, outputscale_prior=priors.GammaPrior(*VARIANCE_PRIOR))
    model = process(x, y, kernel)
    fit_gpytorch_mll(mlls.ExactMarginalLogLikelihood(model.likelihood, model))
    return partial(score_process, model)


def matern(a: Any, b: Any, draw: Any) -> Any:
    # The small addend keeps the root's gradient finite where a row meets itself.
    s = jnp.sqrt(5 * (a[:, None] - b) ** 2 @ draw["lengths"] ** -2 + 1e-30)
    return draw["variance"] * (1 + s + s**2 / 3) * jnp.exp(-s)


def gp_hyper_model(x: Any, y: Any) -> None:
    lengths = distributions.Gamma(*LENGTH_PRIOR).expand([x.shape[1]]).to_event(1)
    draw = {
        "lengths": numpyro.sample("lengths", lengths),
        "variance": numpyro.sample("variance", distributions.Gamma(*VARIANCE_PRIOR)),
    }
    covariance = matern(x, x, draw) + NOISE_VARIANCE * jnp.eye(len(x))
    numpyro.sample("y", distributions.MultivariateNormal(0.0, covariance), obs=y)


def gp_hyper_score(draw: Any, x: Any, y: Any, new_x: Any, new_y: Any) -> Any:
    root = jnp.linalg.cholesky(matern(x, x, draw) + NOISE_VARIANCE * jnp.eye(len(x)))
    solve = partial(jax.scipy.linalg.solve_triangular, root, lower=True)
    links = solve(matern(x, new_x, draw))
    variance = draw["variance"] - (links**2).sum(0) + NOISE_VARIANCE
    return jax.scipy.stats.norm.logpdf(new_y, solve(y) @ links, jnp.sqrt(variance))


def classes(weights: Any, x: Any) -> Any:
    """Like our engines, it keeps only the difference of the two logits."""
    units = weights[:-1].reshape(HIDDEN, -1)
    outputs = jnp.tanh(x @ units[:, :-2].T + units[:, -2]) @ units[:, -1] + weights[-1]
    return distributions.Bernoulli(logits=2**0.5 * outputs)


def bnn_model(x: Any, y: Any) -> None:
    prior = distributions.Normal().expand([HIDDEN * (x.shape[1] + 2) + 1]).to_event(1)
    numpyro.sample("y", classes(numpyro.sample("weights", prior), x).to_event(1), obs=y)


def bnn_score(draw: Any, _x: Any, _y: Any, new_x: Any, new_y: Any) -> Any:
    return classes(draw["weights"], new_x).log_prob(new_y)


MODELS = {"gp-hyper": gp_hyper_model, "bnn": bnn_model}
SCORES = {"gp-hyper": gp_hyper_score, "bnn": bnn_score}


def run_chain(prior: str, draws: int, seed: Any, x: Any, y: Any) -> Any:
    kernel = infer.NUTS(MODELS[prior])
    chain = infer.MCMC(kernel, num_warmup=draws, num_samples=draws, progress_bar=False)
    chain.run(jax.random.key(seed), x, y)
    return chain.get_samples()


def run_svi(prior: str, steps: Any, seed: Any, x: Any, y: Any) -> Any:
    """With our engine's schedule, which needs far fewer steps than a constant rate of 0.001."""
    guide = infer.autoguide.AutoNormal(MODELS[prior], init_loc_fn=infer.init_to_median)
    adam = numpyro.optim.Adam(lambda i: 0.025 * (1 + jnp.cos(jnp.pi * i / steps)), b2=0.99)
    svi = infer.SVI(MODELS[prior], guide, adam, infer.Trace_ELBO())
    fit_key, draw_key = jax.random.split(jax.random.key(seed))
    state = svi.init(fit_key, x, y)
    state = jax.lax.fori_loop(0, steps, lambda _, state: svi.update(state, x, y)[0], state)
    fitted = svi.get_params(state)
    return guide.sample_posterior(draw_key, fitted, sample_shape=(SVI_DRAWS,))


def mix_scores(prior: str, draws: Any, *data: Any) -> Any:
    scores = jax.vmap(lambda draw: SCORES[prior](draw, *data))(draws)
    return jax.nn.logsumexp(scores, 0) - jnp.log(len(scores))


@cache
def compiled(function: Callable[..., Any], prior: str, *settings: int) -> Callable[..., Any]:
    """The whole function as one XLA program, so that no Python of NumPyro's runs after the first
    call. The GP needs doubles, and the BNN keeps JAX's faster floats."""
    program = jax.jit(partial(function, prior, *settings))

    def call(*arguments: Any) -> Any:
        with jax.enable_x64(prior == "gp-hyper"):
            return jax.block_until_ready(program(*arguments))

    return call


def score_draws(prior: str, chains: list[Any], *data: Array) -> Array:
    scores = np.array([compiled(mix_scores, prior)(draws, *data) for draws in chains], float)
    return np.asarray(np.logaddexp.reduce(scores) - np.log(len(chains)))


def numpyro_nuts(prior: str, chains: int, draws: int) -> Method:
    run = compiled(run_chain, prior, draws)
    return lambda x, y: partial(
        score_draws, prior, [run(next(SEEDS), x, y) for _ in range(chains)], x, y
    )


def numpyro_svi(prior: str, steps: int) -> Method:
    run = compiled(run_svi, prior)
    return lambda x, y: partial(score_draws, prior, [run(steps, next(SEEDS), x, y)], x, y)


def count_compiles() -> list[str]:
    """A list that grows whenever JAX traces or compiles."""
    events: list[str] = []

    def hear(event: str, _seconds: float, **_details: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(hear)
    return events
