"""Core's transformer beside the same network in PyTorch, on the same weights, inputs and cores.

    scripts/python bench/transformer.py

Fails if the outputs differ, or if core is less than `--need` times as fast in some row.
"""

import argparse
import json
import math
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import torch
from common import BUILD, show
from torch import Tensor
from torch.nn import functional

WIDE = str(BUILD.parent / "models/paper/5d-hard.toml")
# A model, its format where the processor has that, and its sizes as (context, queries).
CASES = [
    ("gp", "bfloat16", [(20, 50), (200, 200)]),
    ("gp-hyper", "float32", [(20, 50), (200, 200), (1000, 1000)]),
    ("bnn", "bfloat16", [(20, 50), (200, 200)]),
    ("tabular", "bfloat16", [(32, 50), (128, 1000)]),
    (WIDE, "bfloat16", [(100, 0), (500, 0), (1000, 0)]),
]
# The root mean square of the outputs' differences, over that of the outputs. A product's relative
# error is about 2^-24 or 2^-9, and a few dozen products follow each other.
TOLERANCES = {"float32": 2e-5, "bfloat16": 3e-2}
HEADER = [
    "Network",
    "Context + queries",
    "Threads",
    "Core, float32",
    "Core, bfloat16",
    "PyTorch, float32",
    "PyTorch, bfloat16",
    "Times faster than its float32",
    "Than its bfloat16",
    "Times the floor",
]
# For core, its peer and the floor, the time in each format.
Seconds = dict[str, dict[str, float]]


@dataclass
class Core:
    """An answer of bench/transformer_passes.cpp."""

    facts: dict[str, Any]
    tensors: dict[str, Tensor]


def ask(helper: "subprocess.Popen[bytes]", *words: object) -> Core:
    assert helper.stdin and helper.stdout
    helper.stdin.write(" ".join(map(str, words)).encode() + b"\n")
    helper.stdin.flush()
    facts = json.loads(helper.stdout.readline())
    tensors = {}
    for name, shape in facts["tensors"].items():
        tensors[name] = torch.empty(shape)
        if tensors[name].numel():
            data = bytearray(helper.stdout.read(4 * math.prod(shape)))
            tensors[name].copy_(torch.frombuffer(data, dtype=torch.float32).view(shape))
    return Core(facts, tensors)


class Twin:
    """The network in PyTorch. Weights are cast, joined and packed beforehand; all rows pass at
    once; only the context gets keys and values, and it skips the last block if there are queries.
    """

    def __init__(self, core: Core, dtype: torch.dtype, *, packed: bool, fused: bool) -> None:
        """`packed` takes products by oneDNN, as torch.compile does, in place of BLAS. `fused` pads
        the values to the keys' width, without which attention falls back on plain products."""
        self.facts, self.tensors, self.dtype, self.fused = core.facts, core.tensors, dtype, fused
        self.packed = packed
        self.layers = {}
        for key, weight in core.tensors.items():
            if key.endswith(".weight"):
                name = key.removesuffix(".weight")
                matrix = weight.T.contiguous().to(dtype)
                if packed:
                    matrix = torch.ops.mkldnn._reorder_linear_weight(matrix, None)
                self.layers[name] = matrix, core.tensors[name + ".bias"].to(dtype)

    def linear(self, name: str, x: Tensor, relu: bool = False) -> Tensor:
        weight, bias = self.layers[name]
        if self.packed:
            finish = "relu" if relu else "none"
            result: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, finish, [], "")
            return result
        result = functional.linear(x, weight, bias)
        return result.relu_() if relu else result

    def norm(self, name: str, x: Tensor) -> Tensor:
        gain, bias = self.tensors[name + ".gain"], self.tensors[name + ".bias"]
        return functional.layer_norm(x, gain.shape, gain, bias)

    def attention(self, block: str, x: Tensor, context: int, first: int, places: Tensor) -> Tensor:
        heads = self.facts["heads"]
        width = x.shape[1] // heads
        queries = self.linear(block + "query", x[first:]).view(-1, heads, width)
        pairs = self.linear(block + "key_value", x[:context]).view(-1, 2, heads, width)
        if self.facts["gated"]:  # The key that lets a token attend to nothing.
            pairs = functional.pad(pairs, (0, 0, 0, 0, 0, 0, 0, 1))
        keys, values = pairs.unbind(1)
        here = self.tensors["coordinates"][first:, None]
        if dims := here.shape[2]:
            reach = self.linear(block + "reach", x[first:])[:, : heads * dims].view(-1, heads, dims)
            g = (reach + self.tensors["resting"][:, None]).clamp_max_(self.facts["max_log_reach"])
            gx = g.exp_() * here
            queries = torch.cat([queries, gx, g, (gx * here).sum(2, keepdim=True)], 2)
            keys = torch.cat([keys, places.expand(-1, heads, -1)], 2)
            if self.fused:
                values = functional.pad(values, (0, 2 * dims + 1))
        q, k, v = (part.to(self.dtype).transpose(0, 1)[None] for part in (queries, keys, values))
        mixed = functional.scaled_dot_product_attention(q, k, v, scale=width**-0.5)
        return mixed[0, :, :, :width].transpose(0, 1).reshape(-1, heads * width)

    def __call__(self, context: int) -> Tensor:
        states, places = self.tensors["states"], self.tensors["coordinates"][:context, None]
        if places.shape[2]:
            places = torch.cat([2 * places, -places.square(), -torch.ones(context, 1, 1)], 2)
            places *= math.sqrt(states.shape[1] / self.facts["heads"])
            places = functional.pad(places, (0, 0, 0, 0, 0, 1))
        for number in range(self.facts["blocks"]):
            block = f"transformer.block{number}."
            last = number + 1 == self.facts["blocks"]
            first = context if last and context < len(states) else 0
            x = self.norm(block + "attention_norm", states) if self.facts["gated"] else states
            mixed = self.attention(block, x.to(self.dtype), context, first, places)
            states = states[first:] + self.linear(block + "attention_exit", mixed)
            if self.facts["gated"]:
                x = self.norm(block + "feed_norm", states).to(self.dtype)
                gates, signals = self.linear(block + "feed", x).chunk(2, 1)
                states += self.linear(block + "feed_exit", functional.silu(gates).mul_(signals))
            else:
                states = self.norm(block + "attention_norm", states)
                hidden = self.linear(block + "feed", states.to(self.dtype), relu=True)
                states += self.linear(block + "feed_exit", hidden)
                states = self.norm(block + "feed_norm", states)
        return states


def best_seconds(work: Callable[[], object]) -> float:
    """As `least_seconds` in transformer_work.h."""
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.1:
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def distance(found: Tensor, wanted: Tensor) -> float:
    return float(((found - wanted).norm() / wanted.norm()).nan_to_num(math.inf))


def time_pytorch(core: Core, context: int, dtype: torch.dtype) -> tuple[float, Tensor]:
    """The time and the outputs of its fastest way."""
    can_pack = dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    has_onednn = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    packings = {False, can_pack and has_onednn}
    paddings = {False, core.tensors["coordinates"].numel() > 0}
    results = []
    for packed, fused in product(packings, paddings):
        run = partial(Twin(core, dtype, packed=packed, fused=fused), context)
        outputs = run()
        results.append((best_seconds(run), outputs))
    return min(results, key=lambda result: result[0])


def time_both(core: Core, context: int, errors: dict[str, float]) -> Seconds:
    """One round. Raises `errors` to those seen."""
    ours = core.facts["seconds"]  # Without bfloat16 where the processor lacks it.
    with torch.inference_mode():
        peer = {name: time_pytorch(core, context, getattr(torch, name)) for name in ours}
    outputs = {name: core.tensors[name] for name in ours}
    if "bfloat16" in peer:
        outputs["PyTorch's bfloat16"] = peer["bfloat16"][1]
    for name, found in outputs.items():
        errors[name] = max(errors.get(name, 0), distance(found, peer["float32"][1]))
    theirs = {name: seconds for name, (seconds, _) in peer.items()}
    return {"core": ours, "peer": theirs, "floor": core.facts["floor"]}


def compare(rounds: list[Seconds], used: str) -> tuple[float, list[str]]:
    """Core's lead over PyTorch's float32, and a row's figures, from each one's best round."""
    ours, peer, floor = (
        {name: min(seconds[who][name] for seconds in rounds) for name in rounds[0][who]}
        for who in ("core", "peer", "floor")
    )
    used = used if used in ours else "float32"

    def in_each_format(figures: dict[str, str]) -> list[str]:
        return [figures.get(name, "") for name in TOLERANCES]

    times = {name: f"{1000 * seconds:.3g}" for name, seconds in ours.items()}
    return peer["float32"] / ours[used], [
        *in_each_format(times | {used: f"**{times[used]}**"}),
        *in_each_format({name: f"{1000 * seconds:.3g}" for name, seconds in peer.items()}),
        *in_each_format({name: f"{seconds / ours[used]:.1f}" for name, seconds in peer.items()}),
        f"{ours[used] / floor[used]:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--need", type=float, default=1.5)
    parser.add_argument("--rounds", type=int, default=8, help="turns that each side takes in a row")
    options = parser.parse_args()
    build = ["cmake", "--build", str(BUILD), "--target", "transformer_passes"]
    subprocess.run(build, check=True, stdout=sys.stderr)

    rows: list[list[object]] = []
    least = math.inf
    errors: dict[str, float] = {}
    pipe = subprocess.PIPE
    with subprocess.Popen(BUILD / "bin/transformer_passes", stdin=pipe, stdout=pipe) as helper:
        for model, used, sizes in CASES:
            for (context, queries), threads in product(sizes, options.threads):
                torch.set_num_threads(threads)
                rounds = []
                for _ in range(options.rounds):
                    if max(options.threads) > 1:
                        time.sleep(0.25)  # PyTorch's threads stop spinning.
                    core = ask(helper, model, context, queries, threads)
                    rounds.append(time_both(core, context, errors))
                lead, figures = compare(rounds, used)
                least = min(least, lead)
                name = "256 wide" if model == WIDE else f"`{model}`"
                size = f"{context:,} + {queries:,}" if queries else f"{context:,}"
                rows.append([name, size, threads, *figures])
    gaps = ", ".join(f"{error:.1g} for {name}" for name, error in errors.items())
    show(
        "The transformer beside PyTorch",
        "Milliseconds. The ratios are for the bold time, whose format the model answers in. The "
        f"outputs' largest relative distance from PyTorch's float32 is {gaps}.",
        HEADER,
        rows,
    )
    if not all(errors[name] <= TOLERANCES[name] for name in errors.keys() & TOLERANCES):
        sys.exit("Core's outputs differ from PyTorch's.")
    if least < options.need:
        sys.exit(f"Core is only {least:.2f} times as fast as PyTorch in one row.")


if __name__ == "__main__":
    main()
