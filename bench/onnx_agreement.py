"""Whether a model's outputs agree with ONNX Runtime's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.onnx_inputs import Arrays
from bench.onnx_models import Arithmetic, OnnxModel
from bench.onnx_peer import expected_outputs

# Of an output's largest value.
TOLERANCES = {
    Arithmetic.FLOAT32: 1e-3,
    # ONNX Runtime computes in float32 and rounds the outputs, which may then be a step apart.
    Arithmetic.FLOAT16: 1e-3 + 2**-10,
}
# In a quantised model, a value that rounds the other way upsets the roundings of all later layers,
# so two correct runs differ by about as much as quantising costs. ONNX Runtime shows how much: it
# differs from itself without its optimisations, and when float inputs change by this share.
NUDGE = 1e-4
# Of the larger of those two rms distances, each of which is one sample of the noise.
SPREADS = 2


def rms_distance(one: NDArray[Any], other: NDArray[Any]) -> float:
    return float(np.sqrt(np.mean((one.astype(np.float64) - other) ** 2)))


def nudged(value: NDArray[Any]) -> NDArray[Any]:
    if value.dtype.kind != "f":
        return value
    return np.asarray(value * np.random.default_rng(0).normal(1, NUDGE, value.shape), value.dtype)


class Oracle:
    """What a model must give for one set of inputs."""

    def __init__(self, model: OnnxModel, values: Arrays) -> None:
        path = model.path()
        self._arithmetic = model.arithmetic
        self._expected = expected_outputs(path, values)
        self._variants: list[Arrays] = []
        if model.arithmetic is Arithmetic.QUANTIZED:
            self._variants.append(expected_outputs(path, values, is_optimized=False))
            self._variants.append(expected_outputs(path, [nudged(value) for value in values]))

    def distance_and_limit(self, index: int, found: NDArray[Any]) -> tuple[float, float]:
        expected = self._expected[index]
        if self._arithmetic is Arithmetic.QUANTIZED:
            spread = max(rms_distance(variant[index], expected) for variant in self._variants)
            return rms_distance(found, expected), SPREADS * spread
        distance = float(np.abs(found.astype(np.float64) - expected).max())
        return distance, TOLERANCES[self._arithmetic] * float(np.abs(expected).max())

    def objection(self, outputs: Arrays) -> str | None:
        """What is wrong with the outputs, if anything."""
        wanted, given = (
            ", ".join(f"{array.dtype}{list(array.shape)}" for array in arrays)
            for arrays in (self._expected, outputs)
        )
        if given != wanted:
            return f"expected outputs {wanted}, found {given}"
        for index, found in enumerate(outputs):
            distance, limit = self.distance_and_limit(index, found)
            if np.isnan(distance) or distance > limit:
                return f"output {index}: expected an error up to {limit:.3g}, found {distance:.3g}"
        return None
