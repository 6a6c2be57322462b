"""The values that both runtimes are given: files, or else seeded noise."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

import tarsia

Arrays = list[NDArray[Any]]
Shape = tuple[int, ...]
Setting = TypeVar("Setting")

# Wide integers are tokens, positions or counts, which must lie inside a table.
INDEX_BITS = 32
INDEX_LIMIT = 16
# An unknown model's may also be masks or segments.
SAFE_INDEX_LIMIT = 2


def noise(
    shape: Sequence[int],
    dtype: DTypeLike,
    generator: np.random.Generator,
    index_limit: int = INDEX_LIMIT,
) -> NDArray[Any]:
    kind: np.dtype[Any] = np.dtype(dtype)
    if kind.kind == "b":
        return np.asarray(generator.integers(0, 2, shape), kind)
    if kind.kind not in "iu":
        return generator.uniform(-1, 1, shape).astype(kind)
    limits = np.iinfo(kind)
    if limits.bits >= INDEX_BITS:
        return generator.integers(0, index_limit, shape).astype(kind)
    return np.asarray(generator.integers(limits.min, limits.max, shape, kind, endpoint=True))


def by_position(settings: Mapping[str, Setting], names: Sequence[str]) -> dict[int, Setting]:
    """A key is an input's name or number, or empty for a model's only input."""
    positions = {str(number): number for number in range(len(names))}
    positions |= {name: number for number, name in enumerate(names)}
    if len(names) == 1:
        positions[""] = 0
    for key in settings:
        if key not in positions:
            found = repr(key) if key else "none"
            raise ValueError(f"expected the name of an input ({', '.join(names)}), found {found}")
    return {positions[key]: setting for key, setting in settings.items()}


def read_array(path: Path, port: tarsia.Tensor) -> NDArray[Any]:
    try:
        with path.open("rb") as file:
            value = np.lib.format.read_array(file)
    except ValueError as error:
        raise ValueError(f"{path}: expected a .npy file: {error}") from None
    if value.dtype != port.dtype:
        raise ValueError(f"{path}: expected {port.dtype} for '{port.name}', found {value.dtype}")
    return np.asarray(value, order="C")


def make_inputs(
    ports: Sequence[tarsia.Tensor], shapes: Mapping[str, Shape], files: Mapping[str, Path]
) -> Arrays:
    names = [port.name for port in ports]
    given_shapes, given_files = by_position(shapes, names), by_position(files, names)
    generator = np.random.default_rng(0)
    values = []
    for number, port in enumerate(ports):
        if port.dtype.kind == "V":
            raise tarsia.UnsupportedError(f"input '{port.name}': the type {port.type_name}")
        if number not in given_files:
            shape = given_shapes.get(number, port.shape)
            values.append(noise(shape, port.dtype, generator, SAFE_INDEX_LIMIT))
        elif number in given_shapes:
            raise ValueError(f"expected a shape or a file for '{port.name}', found both")
        else:
            values.append(read_array(given_files[number], port))
    return values
