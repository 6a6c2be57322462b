"""The options of sessions and trainers, and their form for the extension."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsFloat, SupportsIndex, TypeAlias, TypedDict

from tarsia.errors import InvalidArgumentError

if TYPE_CHECKING:
    from tarsia._core import RawShape

Shapes: TypeAlias = Mapping[str, Sequence[int]] | Mapping[int, Sequence[int]]


class CommonOptions(TypedDict, total=False):
    threads: int | None
    backends: str | None
    isa: str | None
    signature: str | None
    shapes: Shapes | None
    memory: Literal["fast", "min"] | int | None  # a number is the arena's budget in bytes
    fusion: Literal["all", "epilogues", "none"] | None
    executor: Literal["linear", "dataflow", "parallel"] | None
    cache_bytes: int | None


class Options(CommonOptions, total=False):
    """Those of a session or a plan. None selects the default. docs/python.md explains them."""

    keep: Sequence[int | str] | None
    free_shapes: bool | None
    layout: Literal["nhwc", "nchw"] | None
    as_float: bool | None
    unpacked_weights: bool | None
    pool_limit: int | None
    weight_file: str | os.PathLike[str] | None


class TrainOptions(CommonOptions, total=False):
    """Those of a trainer. None selects the default."""

    loss: Literal["mse", "cross_entropy", "sparse_cross_entropy"] | None
    reduction: Literal["mean", "sum"] | None
    output: int | None
    batch_size: int | None
    micro_batch_size: int | None
    optimizer: Literal["sgd", "adam"] | None
    learning_rate: float | None
    momentum: float | None
    beta1: float | None
    beta2: float | None
    epsilon: float | None
    weight_decay: float | None
    clip_norm: float | None
    trainable: str | Sequence[str] | None  # "all", or patterns of names
    last_operators: int | None
    biases_only: bool | None
    classes: int | None
    pretrained_rate_factor: float | None
    from_scratch: bool | None
    seed: int | None


# In the order of the library's enumerations.
_CHOICES = {
    "memory": ("fast", "min"),
    "fusion": ("all", "epilogues", "none"),
    "executor": ("linear", "dataflow", "parallel"),
    "layout": ("nhwc", "nchw"),
    "loss": ("mse", "cross_entropy", "sparse_cross_entropy"),
    "reduction": ("mean", "sum"),
    "optimizer": ("sgd", "adam"),
}
_MEMORY_BUDGET = 2
_SIZES = ("cache_bytes", "pool_limit", "output", "last_operators", "seed")
_TEXTS = ("backends", "isa", "signature")
_INTEGERS = (*_SIZES, "threads", "batch_size", "micro_batch_size", "classes")
_REALS = (
    "learning_rate",
    "momentum",
    "beta1",
    "beta2",
    "epsilon",
    "weight_decay",
    "clip_norm",
    "pretrained_rate_factor",
)
# The library takes 0 for the default, which is not what a caller means by it.
_NOT_ZERO = ("batch_size", "classes", "epsilon", "last_operators", "pretrained_rate_factor")
_BETA_THAT_ROUNDS_AWAY = 2**-46


def given_options(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """Those that are not None, all of which `kind` must have."""
    for name in options:
        if name not in kind.__annotations__:
            known = ", ".join(kind.__annotations__)
            raise TypeError(f"expected one of the options {known}; found {name!r}")
    return {name: value for name, value in options.items() if value is not None}


def size_of(value: int, role: str, bits: int = 63) -> int:
    size = operator.index(value)
    if not 0 <= size < 1 << bits:
        raise InvalidArgumentError(f"expected {role} from 0 to 2^{bits} - 1, found {size}")
    return size


def raw_shapes(shapes: Shapes) -> tuple[RawShape, ...]:
    if not isinstance(shapes, Mapping):
        raise TypeError(f"expected a mapping from inputs to shapes, found {type(shapes).__name__}")
    raw: list[RawShape] = []
    for key, shape in shapes.items():
        sizes = tuple(size_of(size, "a dimension", 31) for size in shape)
        raw.append(
            (key, 0, sizes) if isinstance(key, str) else (None, size_of(key, "an input"), sizes)
        )
    return tuple(raw)


def raw_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Words become numbers, and shapes tuples."""
    raw = {**options, "shapes": raw_shapes(options.get("shapes", {}))}
    for name, value in options.items():
        _check_type(name, value)
        if name == "memory" and not isinstance(value, str):
            raw.update(memory=_MEMORY_BUDGET, arena_budget=size_of(value, "a memory budget"))
        elif name in _CHOICES:
            if value not in _CHOICES[name]:
                choices = ", ".join(_CHOICES[name])
                raise InvalidArgumentError(f"expected one of {choices} as {name}, found {value!r}")
            raw[name] = _CHOICES[name].index(value)
        elif name in _SIZES:
            raw[name] = size_of(value, name)
        elif name == "weight_file":
            raw[name] = os.fsencode(value)
    return raw


def raw_train_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The same for those that only a trainer has."""
    raw = raw_options(options)
    del raw["shapes"]
    for name, value in options.items():
        if name in _NOT_ZERO and value == 0:
            raise InvalidArgumentError(f"expected {name} above 0, or None, found {value}")
        if name in ("beta1", "beta2") and value == 0:
            raw[name] = _BETA_THAT_ROUNDS_AWAY
    trainable = raw.pop("trainable", ())
    patterns = (trainable,) if isinstance(trainable, str) else tuple(trainable)
    if not patterns and "trainable" in options and not raw.keys() & {"last_operators", "classes"}:
        raise InvalidArgumentError("expected at least one pattern as trainable, found none")
    is_all = patterns == ("all",)
    return raw | {"all": is_all, "patterns": () if is_all else patterns}


def _check_type(name: str, value: object) -> None:
    """The extension refuses these too, but cannot say which option is wrong."""
    for names, kind, expected in (
        (_TEXTS, str, "a string"),
        (_INTEGERS, SupportsIndex, "an integer"),
        (_REALS, SupportsFloat, "a number"),
    ):
        if name in names and not isinstance(value, kind):
            raise TypeError(f"expected {expected} as {name}, found {type(value).__name__}")
