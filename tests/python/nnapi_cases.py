"""Runs one NNAPI operation on arrays, in each of the ways that a program may declare it."""

import dataclasses

import numpy as np
import pytest
from nnapi_driver import Compiled, Library, Operand, assert_close

TENSOR_TYPES = {"float32": "FLOAT32", "float16": "FLOAT16", "int32": "INT32", "bool": "BOOL8"}
QUANTIZED_TYPES = {
    "uint8": "QUANT8_ASYMM",
    "int8": "QUANT8_ASYMM_SIGNED",
    "uint16": "QUANT16_ASYMM",
    "int16": "QUANT16_SYMM",
}
SCALAR_TYPES = {bool: "BOOL", int: "INT32", float: "FLOAT32"}


@pytest.fixture(scope="module")
def library(binary):
    return Library(binary.parent / "lib" / "libneuralnetworks.so")


def quantized(reals, scale, zero_point=0, dtype=np.uint8):
    limits = np.iinfo(dtype)
    stored = np.clip(np.round(reals / scale) + zero_point, limits.min, limits.max).astype(dtype)
    kind = "TENSOR_" + QUANTIZED_TYPES[stored.dtype.name]
    return Operand(kind, stored.shape, scale, zero_point, stored)


def reals_of(operand):
    return (operand.value.astype(np.float64) - operand.zero_point) * np.float32(operand.scale)


def draw(random, *shape, scale=1.0):
    """Values that float16 holds exactly, so that one expectation serves both precisions."""
    return random.uniform(-scale, scale, shape).astype(np.float16).astype(np.float64)


def operand_of(value, half):
    """None is a tensor that is left out, and a Python number a scalar."""
    if isinstance(value, Operand):
        return value
    if type(value) in SCALAR_TYPES:
        kind = "FLOAT16" if half and isinstance(value, float) else SCALAR_TYPES[type(value)]
        return Operand(kind, value=np.array(value))
    array = np.zeros(0) if value is None else np.asarray(value)
    if array.dtype.kind != "b":
        real = np.float16 if half else np.float32
        array = array.astype(real if array.dtype.kind == "f" else np.int32)
    return Operand("TENSOR_" + TENSOR_TYPES[array.dtype.name], array.shape, value=array)


def compile_operation(library, name, inputs, outputs, fed):
    """The inputs at the positions `fed` are the model's, and the others constants."""
    operands = [
        dataclasses.replace(operand, value=None) if position in fed else operand
        for position, operand in enumerate(inputs)
    ] + [dataclasses.replace(operand, value=None) for operand in outputs]
    results = range(len(inputs), len(operands))
    return Compiled(library, operands, [(name, range(len(inputs)), results)], fed, results)


def without_shape(operand):
    keeps = operand.channel_scales is not None or not operand.type.startswith("TENSOR_")
    return operand if keeps else dataclasses.replace(operand, dims=())


def check_declarations(library, name, inputs, expected, half):
    inputs = [operand_of(value, half) for value in inputs]
    outputs = [operand_of(value, half) for value in expected]
    shapeless = [without_shape(operand) for operand in inputs]
    open_outputs = [without_shape(operand) for operand in outputs]
    everything = range(len(inputs))
    for declared, results, fed in (
        (inputs, outputs, [0]),
        (inputs, outputs, everything),
        (shapeless, open_outputs, everything),
    ):
        compiled = compile_operation(library, name, declared, results, fed)
        arrays = [inputs[position].value for position in fed]
        for _ in range(2):  # nothing may be left over from the first run
            found = compiled.run(arrays, [output.value.size for output in outputs], True)
            for result, output in zip(found, outputs, strict=True):
                assert_close(result, output.value, relaxed=half)


def check(library, name, inputs, *expected):
    """With constants, with every operand fed, and with no shapes; floats also as float16."""
    check_declarations(library, name, inputs, expected, half=False)
    if not any(isinstance(value, Operand) for value in (*inputs, *expected)):
        check_declarations(library, name, inputs, expected, half=True)


def in_layout(image, nchw):
    if not nchw:
        return image
    if isinstance(image, Operand):
        value = image.value.transpose(0, 3, 1, 2)
        return dataclasses.replace(image, dims=value.shape, value=value)
    return image.transpose(0, 3, 1, 2)


def activate(values, code):
    return {
        0: lambda: values,
        1: lambda: np.maximum(values, 0),
        2: lambda: np.clip(values, -1, 1),
        3: lambda: np.clip(values, 0, 6),
        4: lambda: np.tanh(values),
        6: lambda: 1 / (1 + np.exp(-values)),
    }[code]()
