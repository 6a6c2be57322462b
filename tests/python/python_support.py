"""Small models for the tests of the Python package, and a way to outlive a crash."""

import os
import subprocess
import sys
from functools import wraps

import numpy as np
from onnx import helper, numpy_helper

WEIGHTS = np.random.default_rng(0).standard_normal((4, 3)).astype(np.float32)
FLOAT, INT64, BOOL = (helper.np_dtype_to_tensor_dtype(np.dtype(name)) for name in "fl?")


def graph_of(nodes, inputs, outputs, **constants):
    """The interface maps names to a type and a shape."""
    declared = [
        [helper.make_tensor_value_info(name, *form) for name, form in side.items()]
        for side in (inputs, outputs)
    ]
    values = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    return helper.make_graph(nodes, "test", *declared, values)


def pack(*arguments, **constants):
    graph = graph_of(*arguments, **constants)
    opsets = [helper.make_opsetid("", 21)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def dense(weights=WEIGHTS):
    """y = x @ weights, for any number of rows."""
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    inputs, outputs = (
        {name: (FLOAT, ["n", n])} for name, n in zip("xy", weights.shape, strict=True)
    )
    return pack(nodes, inputs, outputs, w=weights)


def branching():
    """Gives a - b, and the positions at which `hidden`, which is max(a - b, 0), is not zero."""
    nodes = [
        helper.make_node("Sub", ["a", "b"], ["difference"]),
        helper.make_node("Relu", ["difference"], ["hidden"]),
        helper.make_node("NonZero", ["hidden"], ["places"]),
    ]
    outputs = {"difference": (FLOAT, ["n"]), "places": (INT64, [1, None])}
    return pack(nodes, dict.fromkeys("ab", (FLOAT, ["n"])), outputs)


def counting():
    """Adds 1 to zero as many times as its input says, which for FOR_EVER is for ever."""
    number, flag = (INT64, []), (BOOL, [])
    body = graph_of(
        [
            helper.make_node("Add", ["before", "one"], ["after"]),
            helper.make_node("Identity", ["going"], ["still"]),
        ],
        {"turn": number, "going": flag, "before": number},
        {"still": flag, "after": number},
        one=np.array(1),
    )
    loop = helper.make_node("Loop", ["count", "", "zero"], ["total"], body=body)
    return pack([loop], {"count": number}, {"total": number}, zero=np.array(0))


FOR_EVER = 2**62


def rows(count, seed=1):
    return np.random.default_rng(seed).standard_normal((count, 4)).astype(np.float32)


def assert_product(found, x, weights=WEIGHTS):
    np.testing.assert_allclose(found, np.asarray(x, np.float64) @ weights, atol=1e-4)


def isolated(test):
    """Runs a test in an interpreter of its own, whose allocators spoil what they free."""

    @wraps(test)
    def run(**arguments):
        code = f"import {test.__module__} as m; m.{test.__name__}.__wrapped__(**{arguments!r})"
        variables = {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "PYTHONMALLOC": "malloc_debug",
            "MALLOC_PERTURB_": "165",
            "OPENBLAS_NUM_THREADS": "1",
        }
        result = subprocess.run(
            [sys.executable, "-X", "faulthandler", "-c", code],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert result.returncode == 0, result.stderr

    return run
