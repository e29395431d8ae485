"""The processes that `torchrun` starts, joined through PyTorch's own process groups."""

from __future__ import annotations

import atexit
import os
import re
from typing import Any

import torch
import torch.distributed as dist

# What Gloo and NCCL say when the other end has gone. Their errors have no kinds to go by.
_LOST = re.compile("(?i)connection (closed|reset)|broken pipe|remote process exited")


def sum_over_processes(tensor: torch.Tensor) -> None:
    try:
        dist.all_reduce(tensor)
    except RuntimeError as error:
        who = f"Process {dist.get_rank()} of {dist.get_world_size()}"
        is_lost = _LOST.search(str(error)) is not None
        raise (ConnectionError if is_lost else RuntimeError)(
            f"{who} {'lost another worker' if is_lost else 'could not sum with the others'}, so "
            "training has stopped. The last checkpoint is whole: start all again with resume.\n"
            f"The cause: {error}"
        ) from error


def leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


def join(device: str) -> dict[str, Any]:
    """The options that place this process in the caller's group, in a new one if `torchrun` started
    it, or else alone. A new group lasts until exit, since a second would find stale addresses."""
    makes_group = not dist.is_initialized() and int(os.environ.get("WORLD_SIZE", "1")) > 1
    if device == "cuda" and "LOCAL_RANK" in os.environ:
        device = f"cuda:{os.environ['LOCAL_RANK']}"
    if makes_group:
        on_gpu = device.startswith("cuda")
        dist.init_process_group(
            "nccl" if on_gpu else "gloo", device_id=torch.device(device) if on_gpu else None
        )
        atexit.register(leave)
    together = dist.is_initialized()
    return {
        "device": device,
        "rank": dist.get_rank() if together else 0,
        "processes": dist.get_world_size() if together else 1,
        "sum": sum_over_processes,
    }
