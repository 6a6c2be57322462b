"""Convolutions, products, shapes and normalisations, in the forms that the node tests leave out."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_support import (
    assert_close,
    check,
    model_of,
    node,
    operators_of,
    reals,
    run_oracle,
    run_tarsia,
)

pytest_plugins = ["cli_workspace"]
pytestmark = pytest.mark.usefixtures("binary")

X = {"x": reals(0, 2, 4, 5, 3)}


@pytest.mark.parametrize("seed", range(40))
def test_convolutions(seed):
    random = np.random.default_rng(seed)
    count = random.integers(1, 4)
    groups, depth, width = (int(n) for n in random.integers(1, 4, 3))
    attributes = {"group": groups, "strides": random.integers(1, 4, count).tolist()}
    if seed % 2:
        attributes["auto_pad"] = random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
    else:
        attributes["pads"] = random.integers(0, 4, 2 * count).tolist()
        attributes["dilations"] = random.integers(1, 3, count).tolist()
    inputs = {"x": reals(seed, 2, groups * depth, *random.integers(7, 11, count))}
    weights = {
        "w": reals(1, groups * width, depth, *random.integers(1, 5, count)),
        "b": reals(2, groups * width),
    }
    nodes = [node("Conv", "x w b" if seed % 3 else "x w", **attributes)]
    check(nodes, inputs, constants=weights)
    check(nodes, {**inputs, **weights})


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("left", [(4,), (3, 4), (2, 1, 3, 4)])
@pytest.mark.parametrize("right", [(4,), (4, 5), (3, 4, 5)])
def test_products(left, right, dtype):
    operands = [(4 * reals(n, *shape)).astype(dtype) for n, shape in enumerate([left, right])]
    check([node("MatMul", "x w")], {"x": operands[0]}, constants={"w": operands[1]})


OLD = [
    (7, node("Slice", "x", starts=[1, -4], ends=[1000, -1], axes=[1, 2])),
    (9, node("Slice", "x", starts=[1], ends=[2])),
    (7, node("Pad", "x", pads=[0, 1, 2, -1, 0, 0, -2, 3], value=1.5)),
    (10, node("Pad", "x", pads=[0, 0, 2, 1, 0, 0, 3, 2], mode="reflect")),
    (7, node("Clip", "x", min=-0.5)),
    (10, node("Clip", "x", min=0.0, max=6.0)),
    (7, node("Softmax", "x")),
    (11, node("LogSoftmax", "x", axis=-2)),
    (12, node("Hardmax", "x", axis=2)),
    (7, node("Unsqueeze", "x", axes=[4, 0])),
    (11, node("Unsqueeze", "x", axes=[-1, 1])),
    (7, node("Split", "x", "y z", axis=2, split=[4, 1])),
    (11, node("Split", "x", "y z", axis=1)),
    (7, node("ReduceSum", "x", axes=[0, 2], keepdims=0)),
    (13, node("ReduceL2", "x", axes=[-1])),
    (7, node("ReduceMean", "x")),
    (7, node("ArgMax", "x", axis=1)),
    (7, node("Dropout", "x", ratio=0.3)),
    (7, node("Flatten", "x", axis=4)),
    (7, node("LRN", "x", size=3, alpha=0.1)),
    (9, node("MeanVarianceNormalization", "x", axes=[1, 3])),
]


@pytest.mark.parametrize(("opset", "item"), OLD, ids=[f"{item.op_type}-{n}" for n, item in OLD])
def test_older_opsets(opset, item):
    check([item], X, " ".join(item.output), opset=opset)


def test_batch_norm_with_statistics_for_each_place():
    constants = {name: abs(reals(n, 4, 5, 3)) for n, name in enumerate("abcd")}
    check([node("BatchNormalization", "x a b c d", spatial=0)], X, constants=constants, opset=7)


@pytest.mark.parametrize(("opset", "count"), [(18, 2), (21, 4)])
def test_group_norm_scales_groups_and_later_channels(opset, count):
    constants = {"a": reals(1, count), "b": reals(2, count)}
    check([node("GroupNormalization", "x a b", num_groups=2)], X, constants=constants, opset=opset)


def test_layer_norm_is_one_kernel(space):
    constants = {"a": reals(1, 3), "b": reals(2, 3)}
    model = model_of([node("LayerNormalization", "x a b")], X, constants=constants, symbolic=True)
    assert operators_of(space, model, X) == ["layer_norm"]


def test_shape_arithmetic_leaves_no_step(space):
    nodes = [
        node("Shape", "x", "s"),
        node("Gather", "s last", "g"),
        node("Cast", "g", "f", to=TensorProto.FLOAT),
        node("Pow", "f two", "p"),
        node("Sqrt", "p", "r"),
        node("Cast", "r", "i", to=TensorProto.INT64),
        node("Unsqueeze", "i zero", "u"),
        node("Concat", "zero u rest", "sizes", axis=0),
        node("Reshape", "x sizes", "v"),
        node("Exp", "v"),
    ]
    constants = {
        "last": np.int64(-1),
        "two": np.float32(2),
        "zero": np.int64([0]),
        "rest": np.int64([-1]),
    }
    check(nodes, X, constants=constants)
    model = model_of(nodes, X, constants=constants, symbolic=True)
    assert set(operators_of(space, model, X)) - {"reshape"} == {"exp"}


def test_float16_is_computed_in_float32_and_rounded_where_a_model_casts():
    half = {"x": reals(0, 1, 3, 6, 6, dtype=np.float16)}
    constants = {"w": reals(1, 4, 3, 3, 3, dtype=np.float16), "big": np.float16(2048)}
    nodes = [node("Conv", "x w", "c"), node("Add", "c big", "s"), node("Sub", "s big")]
    wide = {name: value.astype(np.float32) for name, value in {**half, **constants}.items()}
    (exact,) = run_oracle(model_of(nodes, wide), wide)
    found = run_tarsia(model_of(nodes, half, constants=constants), half.values())
    assert_close(found, [exact.astype(np.float16)], tolerance=2e-3)

    nodes = [
        node("Cast", "x", "h", to=TensorProto.FLOAT16),
        node("Cast", "h", to=TensorProto.FLOAT),
    ]
    rounded = X["x"].astype(np.float16).astype(np.float32)
    assert_close(run_tarsia(model_of(nodes, X), X.values()), [rounded], tolerance=0)


@pytest.mark.parametrize("seed", range(24))
def test_broadcasts_along_some_leading_axes_have_fast_kernels(space, seed):
    random = np.random.default_rng(seed)
    shape = random.integers(2, 5, 5 + seed % 3)
    shape[-3:] *= 1 + seed % 2 * 3
    parts = np.where(random.random((2, len(shape))) < 0.5, 1, shape)
    inputs = {"a": reals(0, *shape), "b": reals(1, *parts[0]), "c": reals(2, *parts[1, 1:])}
    nodes = [
        node("Neg", "b", "negative"),
        node("Mul", "a negative", "product"),
        node("Less", "c product", "is_less"),
        node("Where", "is_less product c"),
    ]
    check(nodes, inputs)
    plan = space.json("plan", space.write("m.onnx", model_of(nodes, inputs).SerializeToString()))
    assert {step["backend"] for step in plan["steps"]} == {"cpu"}
