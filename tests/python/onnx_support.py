"""Builds ONNX models for tests, and runs them in Tarsia and in ONNX Runtime."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from session import Session

from bench.libtarsia import input_shapes

# The newest that ONNX Runtime reads may be older than the onnx package's own.
IR_VERSION = 10


def declare(name, array, symbolic=False):
    shape = [f"{name}_{axis}" for axis in range(array.ndim)] if symbolic else array.shape
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def node(kind, inputs, outputs="y", **attributes):
    """Names are separated by spaces, and "-" leaves one out."""
    names = [["" if name == "-" else name for name in text.split()] for text in (inputs, outputs)]
    return helper.make_node(kind, *names, **attributes)


def graph_of(nodes, inputs=None, outputs="y", constants=None, symbolic=False):
    """`inputs` and `constants` map names to arrays. The outputs' types are left to inference."""
    return helper.make_graph(
        nodes,
        "test",
        [declare(name, np.asarray(array), symbolic) for name, array in (inputs or {}).items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split()],
        [numpy_helper.from_array(np.asarray(a), name) for name, a in (constants or {}).items()],
    )


def model_of(nodes, inputs, outputs="y", constants=None, opset=21, symbolic=False, **options):
    domains = {item.domain for item in nodes} - {""}
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(name, 1) for name in domains)]
    graph = graph_of(nodes, inputs, outputs, constants, symbolic)
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, **options)


def field(number, content):
    """A protobuf field of bytes, for what the onnx package would not write."""
    size, length = len(content), b""
    while size >= 128:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def run_tarsia(model, arrays, **options):
    """Takes a ModelProto, and the inputs in its order."""
    arrays = [np.asarray(array) for array in arrays]
    shapes = input_shapes([array.shape for array in arrays])
    options = {"threads": 1, "shapes": shapes, "shape_count": len(arrays), **options}
    return Session(model.SerializeToString(), **options).run(*arrays)


def run_oracle(model, inputs, optimized=False):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {name: np.asarray(array) for name, array in inputs.items()})


def assert_close(found, expected, tolerance=1e-4):
    """Reals are within `tolerance` of the largest expected value, and all else is equal."""
    assert [(a.dtype, a.shape) for a in found] == [(a.dtype, a.shape) for a in expected]
    for ours, theirs in zip(found, expected, strict=True):
        if theirs.dtype.kind == "f":
            largest = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * largest)
        else:
            np.testing.assert_array_equal(ours, theirs)


def check(nodes, inputs, outputs="y", constants=None, tolerance=1e-4, **options):
    """Compares with ONNX Runtime, with fixed shapes and with symbolic ones, on both backends."""
    expected = run_oracle(model_of(nodes, inputs, outputs, constants, **options), inputs)
    for symbolic, backend in ((False, "cpu"), (True, "cpu"), (False, "reference")):
        model = model_of(nodes, inputs, outputs, constants, symbolic=symbolic, **options)
        assert_close(run_tarsia(model, inputs.values(), backends=backend), expected, tolerance)


def reals(seed, *shape, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def steps_of(space, model, inputs=None):
    """Each step of the plan, as its operators and its output's type. Views are none."""
    shapes = [f"--shape={name}={'x'.join(map(str, a.shape))}" for name, a in (inputs or {}).items()]
    report = space.json("plan", space.write("model.onnx", model.SerializeToString()), *shapes)
    return [(step["operators"], step["output"]["type"]) for step in report["steps"]]


def operators_of(space, model, inputs=None):
    return [name for names, _ in steps_of(space, model, inputs) for name in names]
