"""Descriptions of tensors, and the passage between them and NumPy's arrays."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tarsia.errors import InvalidArgumentError, UnsupportedError

if TYPE_CHECKING:
    from tarsia._core import RawTensor, RawValue

Array: TypeAlias = NDArray[Any]

_STATE_FLAG = 1
_DYNAMIC_FLAG = 4


@dataclass(frozen=True)
class Quantization:
    """real value = scale * (stored value - zero point): one pair, or one per index of `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int


@dataclass(frozen=True)
class Tensor:
    """A tensor's description. `shape` has a default size for each of the `dynamic_axes`."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    dynamic_axes: tuple[int, ...]
    quantization: Quantization | None
    index: int  # its number in its subgraph; -1 for a trainer's
    is_state: bool
    depends_on_data: bool  # only a run tells the shape
    type_name: str  # the library's, which also tells apart the types that NumPy lacks


def dtype_of(name: str) -> np.dtype[Any]:
    """Void for a type that NumPy lacks. It learns bfloat16 when ml_dtypes is imported."""
    try:
        return np.dtype("V" if name in ("int4", "int2") else name)
    except TypeError:
        return np.dtype("V2" if name == "bfloat16" else "V")


def tensor_of(raw: RawTensor, index: int = -1) -> Tensor:
    name, type_name, shape, dynamic_axes, flags, scales, zero_points, axis = raw
    return Tensor(
        name,
        shape,
        dtype_of(type_name),
        tuple(number for number in range(len(shape)) if dynamic_axes >> number & 1),
        Quantization(scales, zero_points, axis) if scales else None,
        index,
        is_state=bool(flags & _STATE_FLAG),
        depends_on_data=bool(flags & _DYNAMIC_FLAG),
        type_name=type_name,
    )


def array_of(raw: RawValue) -> Array:
    type_name, shape, data = raw
    dtype = dtype_of(type_name)
    if dtype.itemsize == 0:
        raise UnsupportedError(f"expected a type that NumPy has, found {type_name}")
    return np.frombuffer(data, dtype).reshape(shape)


def converted(value: object, dtype: np.dtype[Any], role: str) -> Array:
    """The value as a dense, aligned array of that type: itself, if it already is one.

    Floats may lose precision, but never become integers, and integers must fit.
    """
    array = np.asarray(value)
    if array.dtype != dtype and array.size:
        _check_conversion(array, dtype, role)
    # NumPy aligns a complex number to its parts, and the library to the whole.
    is_aligned = array.flags.aligned and (
        dtype.kind != "c" or array.ctypes.data % dtype.itemsize == 0
    )
    return array.astype(dtype, order="C", copy=not is_aligned)


def _check_conversion(array: Array, dtype: np.dtype[Any], role: str) -> None:
    if array.dtype.kind in "iu" and dtype.kind in "iu":
        limits, least, most = np.iinfo(dtype), int(array.min()), int(array.max())
        if least < limits.min or most > limits.max:
            raise InvalidArgumentError(
                f"{role}: expected values that fit {dtype}, found {least} to {most}"
            )
    elif dtype.kind == "V" or not np.can_cast(array.dtype, dtype, "same_kind"):
        raise InvalidArgumentError(f"{role}: expected {dtype}, found {array.dtype}")


def position_of(key: int | str, role: str, *name_lists: Sequence[str]) -> int:
    """Finds a number, or a name in any of the lists. The last list names everything."""
    count = len(name_lists[-1])
    if not isinstance(key, str):
        if not 0 <= operator.index(key) < count:
            raise InvalidArgumentError(f"expected one of the {count} {role}s, found index {key}")
        return operator.index(key)
    for names in name_lists:
        if key in names:
            return names.index(key)
    known = next((names for names in name_lists if names), ())
    listing = ", ".join(map(repr, known[:8])) + (", ..." if len(known) > 8 else "")
    raise InvalidArgumentError(f"expected one of the {role}s ({listing}), found {key!r}")
