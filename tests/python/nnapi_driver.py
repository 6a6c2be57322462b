"""Drives libneuralnetworks.so through ctypes, with arrays for operands."""

import ctypes
import dataclasses
import re
from ctypes import POINTER, byref, c_bool, c_float, c_int32, c_size_t, c_uint32, c_void_p
from pathlib import Path

import numpy as np

HEADERS = Path(__file__).resolve().parents[2] / "compat" / "include" / "nnapi"
HEADER_TEXT = "".join(header.read_text() for header in sorted(HEADERS.glob("*.h")))
CODES = {
    name: int(number) for name, number in re.findall(r"ANEURALNETWORKS_(\w+) = (\d+)", HEADER_TEXT)
}
ELEMENTS = {
    "FLOAT32": np.float32,
    "FLOAT16": np.float16,
    "INT32": np.int32,
    "BOOL": np.bool_,
    "BOOL8": np.bool_,
    "QUANT8_ASYMM": np.uint8,
    "QUANT8_ASYMM_SIGNED": np.int8,
    "QUANT8_SYMM": np.int8,
    "QUANT8_SYMM_PER_CHANNEL": np.int8,
    "QUANT16_SYMM": np.int16,
    "QUANT16_ASYMM": np.uint16,
}


class OperandType(ctypes.Structure):
    _fields_ = (
        ("type", c_int32),
        ("rank", c_uint32),
        ("dimensions", POINTER(c_uint32)),
        ("scale", c_float),
        ("zero_point", c_int32),
    )


class Channels(ctypes.Structure):
    _fields_ = (("axis", c_uint32), ("count", c_uint32), ("scales", POINTER(c_float)))


class ResultError(Exception):
    """A call returned another code than NO_ERROR."""

    def __init__(self, function, code):
        super().__init__(f"{function} returned {code}")
        self.function, self.code = function, code


@dataclasses.dataclass
class Operand:
    type: str
    dims: tuple = ()
    scale: float = 0
    zero_point: int = 0
    value: object = None  # empty for an operand that is left out
    channel_scales: object = None
    channel_dim: int = 0

    @property
    def dtype(self):
        return np.dtype(ELEMENTS[self.type.removeprefix("TENSOR_")])

    def describe(self, dims):
        sizes = (c_uint32 * len(dims))(*dims)
        return OperandType(CODES[self.type], len(dims), sizes, self.scale, self.zero_point)


def index_list(indices):
    return len(indices), (c_uint32 * len(indices))(*indices)


def buffer_of(array):
    return c_void_p(array.ctypes.data if array.size else None), c_size_t(array.nbytes)


class Library:
    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))

    def call(self, function, *arguments):
        code = getattr(self.library, "ANeuralNetworks" + function)(*arguments)
        if code != 0 and not function.endswith("_free"):
            raise ResultError(function, code)

    def create(self, kind, *arguments):
        handle = c_void_p()
        self.call(kind + "_create", *arguments, byref(handle))
        return handle


class Compiled:
    """A finished compilation. `operations` holds a name, inputs and outputs for each."""

    def __init__(self, library, operands, operations, inputs, outputs, relaxed=False):
        self.library, self.call = library, library.call
        self.inputs = [operands[index] for index in inputs]
        self.outputs = [operands[index] for index in outputs]
        self.constants = []
        self.model, self.compilation = library.create("Model"), c_void_p()
        for index, operand in enumerate(operands):
            self._add_operand(index, operand)
        for name, reads, writes in operations:
            function = "Model_addOperationEx" if name.endswith("_EX") else "Model_addOperation"
            self.call(function, self.model, CODES[name], *index_list(reads), *index_list(writes))
        interface = (*index_list(inputs), *index_list(outputs))
        self.call("Model_identifyInputsAndOutputs", self.model, *interface)
        self.call("Model_relaxComputationFloat32toFloat16", self.model, c_bool(relaxed))
        self.call("Model_finish", self.model)
        self.compilation = library.create("Compilation", self.model)
        self.call("Compilation_finish", self.compilation)

    def __del__(self):
        self.call("Compilation_free", self.compilation)
        self.call("Model_free", self.model)

    def _add_operand(self, index, operand):
        self.call("Model_addOperand", self.model, byref(operand.describe(operand.dims)))
        if operand.channel_scales is not None:
            count = len(operand.channel_scales)
            scales = Channels(
                operand.channel_dim, count, (c_float * count)(*operand.channel_scales)
            )
            self.call("Model_setOperandSymmPerChannelQuantParams", self.model, index, byref(scales))
        if operand.value is not None:
            self.constants.append(np.ascontiguousarray(operand.value, operand.dtype))
            self.call("Model_setOperandValue", self.model, index, *buffer_of(self.constants[-1]))

    def _shape_of(self, execution, position):
        rank, sizes = c_uint32(), (c_uint32 * 8)()
        self.call("Execution_getOutputOperandRank", execution, position, byref(rank))
        self.call("Execution_getOutputOperandDimensions", execution, position, sizes)
        return sizes[: rank.value]

    def run(self, inputs, capacities, states_shapes=False):
        """Returns the outputs, from buffers of so many elements, in the reported shapes."""
        arrays = [
            np.array(values, operand.dtype, order="C")
            for values, operand in zip(inputs, self.inputs, strict=True)
        ]
        results = [
            np.full(max(capacity, 1), 111, operand.dtype)
            for capacity, operand in zip(capacities, self.outputs, strict=True)
        ]
        execution = self.library.create("Execution", self.compilation)
        try:
            for position, array in enumerate(arrays):
                stated = self.inputs[position].describe(array.shape)
                given = byref(stated) if states_shapes and array.size else None
                self.call("Execution_setInput", execution, position, given, *buffer_of(array))
            for position, result in enumerate(results):
                self.call("Execution_setOutput", execution, position, None, *buffer_of(result))
            self.call("Execution_compute", execution)
            shapes = [self._shape_of(execution, position) for position in range(len(results))]
        finally:
            self.call("Execution_free", execution)
        return [
            result[: np.prod(shape, dtype=int)].reshape(shape)
            for result, shape in zip(results, shapes, strict=True)
        ]


def assert_close(found, expected, relaxed=False, steps=1):
    """The bounds of Android's conformance tests."""
    assert found.shape == expected.shape
    if found.dtype.kind == "f":
        absolute, relative = (5 * 2**-10, 5 * 2**-10) if relaxed else (1e-5, 5 * 2**-23)
    else:
        absolute, relative = (0 if found.dtype in (np.int32, np.bool_) else steps), 0
    np.testing.assert_allclose(
        found.astype(np.float64), expected.astype(np.float64), relative, absolute
    )
