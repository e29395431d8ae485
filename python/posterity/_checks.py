"""Refusals of arguments that core would take for another type, or that would fill the memory."""

from numbers import Integral
from typing import Any

from posterity._core import InputError

_MOST_VALUES = 10**9


def whole_number(value: Any, name: str, least: int, most: int) -> int:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{name} must be an integer from {least} to {most:,}, found {value!r}.")
    return int(value)


def check_answer_size(rows: int, each: int) -> None:
    if rows * each > _MOST_VALUES:
        raise InputError(
            f"That would be {each:,} values for each of {rows:,} rows, and the most in all is "
            f"{_MOST_VALUES:,}. Ask in parts."
        )
