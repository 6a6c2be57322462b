"""Whether a model's outputs agree with ONNX Runtime's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from tarsia.versus.agreement import (
    FLOAT16_TOLERANCE,
    FLOAT32_TOLERANCE,
    SPREADS,
    describe,
    nudged,
    rms_distance,
)
from tarsia.versus.onnx_peer import expected_outputs

from bench.onnx_inputs import Arrays
from bench.onnx_models import Arithmetic, OnnxModel

TOLERANCES = {Arithmetic.FLOAT32: FLOAT32_TOLERANCE, Arithmetic.FLOAT16: FLOAT16_TOLERANCE}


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
        wanted, given = (", ".join(map(describe, arrays)) for arrays in (self._expected, outputs))
        if given != wanted:
            return f"expected outputs {wanted}, found {given}"
        for index, found in enumerate(outputs):
            distance, limit = self.distance_and_limit(index, found)
            if np.isnan(distance) or distance > limit:
                return f"output {index}: expected an error up to {limit:.3g}, found {distance:.3g}"
        return None
