"""Imports a peer that itself imports torchvision."""

import importlib
from typing import Any

import torch


def import_peer(name: str) -> Any:
    """Beside a torch without CUDA, the operators of torchvision's wheel on PyPI do not load, and
    its import fails unless two of them are declared. No peer calls either."""
    try:
        importlib.import_module("torchvision")
    except RuntimeError:
        schema = "(Tensor boxes, Tensor scores, float threshold) -> Tensor"
        for operator in ("nms", "qnms"):
            torch.library.define(f"torchvision::{operator}", schema)
    return importlib.import_module(name)
