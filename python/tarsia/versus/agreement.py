"""How far outputs are from a peer's, and whether rounding explains that."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarsia.versus.inputs import Arrays

# Of an output's largest value.
FLOAT32_TOLERANCE = 1e-3
# A peer computes in float32 and rounds the outputs, which may then be a step apart.
FLOAT16_TOLERANCE = 1e-3 + 2**-10
# In a quantised model, a value that rounds the other way upsets the roundings of all later layers,
# so two correct runs differ by about as much as quantising costs. The peer shows how much: it
# differs from itself without its optimisations, and when float inputs change by this share.
NUDGE = 1e-4
# Of the larger of those two rms distances, each of which is one sample of the noise.
SPREADS = 2
# With integer inputs both samples may be 0 by chance. So what a quantised model gives may also be a
# step away, rms: for floats, a step of 8 bits over their range.
STEPS = 255


@dataclass(frozen=True)
class Difference:
    name: str
    agrees: bool
    # None if types or shapes differ, or if only one side has a NaN or an infinity somewhere.
    largest_difference: float | None
    largest_value: float  # of the peer's finite ones
    found: str  # type and shape
    expected: str


def rms_distance(one: NDArray[Any], other: NDArray[Any]) -> float:
    return float(np.sqrt(np.mean((one.astype(np.float64) - other) ** 2)))


def nudged(value: NDArray[Any]) -> NDArray[Any]:
    if value.dtype.kind != "f":
        return value
    return np.asarray(value * np.random.default_rng(0).normal(1, NUDGE, value.shape), value.dtype)


def describe(array: NDArray[Any]) -> str:
    return f"{array.dtype}{list(array.shape)}"


def tolerance_of(dtype: np.dtype[Any]) -> float:
    if dtype.kind not in "fc":
        return 0
    return FLOAT16_TOLERANCE if dtype == np.float16 else FLOAT32_TOLERANCE


def is_within_step(found: NDArray[Any], expected: NDArray[Any]) -> bool:
    step = np.ptp(expected.astype(np.float64)) / STEPS if expected.dtype.kind == "f" else 1
    return bool(rms_distance(found, expected) <= step)


def is_within_spread(found: NDArray[Any], expected: NDArray[Any], variants: Arrays) -> bool:
    variants = [variant for variant in variants if variant.shape == expected.shape]
    spread = max((rms_distance(variant, expected) for variant in variants), default=0)
    return any(rms_distance(found, other) <= SPREADS * spread for other in [expected, *variants])


def compare_output(
    name: str,
    found: NDArray[Any],
    expected: NDArray[Any],
    variants: Callable[[], Arrays],
    *,
    is_quantized: bool = False,
) -> Difference:
    """`variants` gives the peer's other results for this output, and is called only at need."""
    finite = np.isfinite(expected)
    wide = np.result_type(expected, np.float64)
    largest = float(np.abs(expected[finite].astype(wide)).max(initial=0))
    forms = describe(found), describe(expected)
    if (
        forms[0] != forms[1]
        or not np.isfinite(found[finite]).all()
        or not np.array_equal(found[~finite], expected[~finite], equal_nan=True)
    ):
        return Difference(name, False, None, largest, *forms)
    distance = float(np.abs(found[finite].astype(wide) - expected[finite]).max(initial=0))
    agrees = distance <= tolerance_of(expected.dtype) * largest
    if not agrees and finite.all() and expected.dtype.kind != "c":
        is_a_step_away = is_quantized and is_within_step(found, expected)
        agrees = is_a_step_away or is_within_spread(found, expected, variants())
    return Difference(name, agrees, distance, largest, *forms)
