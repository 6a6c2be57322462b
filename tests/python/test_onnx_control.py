"""If, Loop and Scan, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_support import (
    assert_close,
    check,
    graph_of,
    model_of,
    node,
    operators_of,
    reals,
    run_oracle,
    run_tarsia,
)

from bench.libtarsia import TarsiaError

pytest_plugins = ["cli_workspace"]
pytestmark = pytest.mark.usefixtures("binary")

X = reals(0, 2, 3)


def branch(*nodes, **constants):
    return graph_of(list(nodes), outputs=" ".join(nodes[-1].output), constants=constants)


def body(nodes, inputs, outputs):
    """Its inputs are floats of any shape, but for `i` and `go`."""
    graph = graph_of(nodes, outputs=outputs)
    for name in inputs.split():
        kind = {"i": TensorProto.INT64, "go": TensorProto.BOOL}.get(name)
        shape = None if kind is None else []
        graph.input.append(helper.make_tensor_value_info(name, kind or TensorProto.FLOAT, shape))
    return graph


@pytest.mark.parametrize("outer", [False, True])
@pytest.mark.parametrize("inner", [False, True])
def test_nested_branches_read_values_from_around_them(outer, inner):
    deep = node(
        "If", "d", "t",
        then_branch=branch(node("MatMul", "n w", "a")),
        else_branch=branch(node("Concat", "x n m", "b", axis=0)),
    )  # fmt: skip
    choice = node(
        "If", "c", "r",
        then_branch=branch(node("Abs", "n", "m"), deep),
        else_branch=branch(node("Add", "x k", "u"), k=reals(2, 3)),
    )  # fmt: skip
    inputs = {"x": X, "c": np.array(outer), "d": np.array([inner])}
    check(
        [node("Neg", "x", "n"), choice, node("Relu", "r")], inputs, constants={"w": reals(1, 3, 4)}
    )


@pytest.mark.parametrize("rows", [1, 2])
def test_a_branch_on_a_shape_gives_either_rank_and_is_planned(space, rows):
    nodes = [
        node("Shape", "x", "s", end=1),
        node("Equal", "s one", "c"),
        node(
            "If", "c", "r",
            then_branch=branch(node("Squeeze", "x zero", "a")),
            else_branch=branch(node("Identity", "x", "b")),
        ),
        node("Softmax", "r", "p", axis=0),
        node("Unsqueeze", "p ends", "u"),
        node("Transpose", "u"),
    ]  # fmt: skip
    constants = {"one": np.int64([1]), "zero": np.int64([0]), "ends": np.int64([0, -1])}
    inputs = {"x": X[:rows]}
    model = model_of(nodes, inputs, constants=constants, symbolic=True)
    assert_close(run_tarsia(model, inputs.values()), run_oracle(model, inputs))
    space.write("m.onnx", model.SerializeToString())
    assert not space.json("plan", "m.onnx", f"--shape=x={rows}x3")["uses_pool"]


@pytest.mark.parametrize("symbolic", [False, True])
def test_a_branch_for_other_shapes_fails_only_if_it_is_taken(symbolic):
    choice = node(
        "If", "c",
        then_branch=branch(node("Neg", "x", "a")),
        else_branch=branch(node("MatMul", "x w", "b"), w=reals(1, 5, 5)),
    )  # fmt: skip
    model = model_of([choice], {"x": X, "c": np.array(True)}, symbolic=symbolic)
    assert_close(run_tarsia(model, [X, True]), [-X])
    with pytest.raises(TarsiaError, match=r"does not suit their shapes.*2x3 and 5x5"):
        run_tarsia(model, [X, False])


DAMPED = body(
    [
        node("Cast", "i", "f", to=TensorProto.FLOAT),
        node("Mul", "a x", "p"),
        node("Add", "p f", "next"),
        node("Identity", "go", "on"),
        node("Tanh", "next", "seen"),
    ],
    "i go a",
    "on next seen",
)


@pytest.mark.parametrize("trips", [1, 4, 1500])
@pytest.mark.parametrize("is_constant", [False, True])
def test_counted_loop(trips, is_constant):
    count = {"n": np.int64(trips)}
    inputs = {"x": np.tanh(X), **({} if is_constant else count)}
    check([node("Loop", "n - x", "y z", body=DAMPED)], inputs, "y z", count if is_constant else {})


def test_a_loop_of_no_trips():
    model = model_of([node("Loop", "n - x", "y z", body=DAMPED)], {"x": X, "n": np.int64(0)}, "y z")
    assert_close(run_tarsia(model, [X, np.int64(0)]), [X, np.zeros((0, 2, 3), np.float32)])


def test_a_short_loop_is_unrolled(space):
    model = model_of(
        [node("Loop", "n - x", "y z", body=DAMPED)], {"x": X}, "y z", {"n": np.int64(3)}
    )
    assert operators_of(space, model).count("tanh") == 3


@pytest.mark.parametrize("limit", ["n", "-"])
def test_a_loop_that_grows_until_a_condition_fails(limit):
    nodes = [
        node("Concat", "a x", "longer", axis=0),
        node("ReduceSum", "longer", "total", keepdims=0),
        node("Less", "total bound", "on"),
        node("Identity", "b", "first"),
        node("Identity", "c", "second"),
    ]
    loop = node(
        "Loop",
        f"{limit} yes x x w",
        "y p q totals",
        body=body(nodes, "i go a b c", "on longer second first total"),
    )
    constants = {"n": np.int64(50), "yes": np.array(True), "bound": np.float32(30), "w": X + 1}
    check([loop], {"x": abs(X)}, "y p q totals", constants)


def test_a_carried_value_may_change_its_rank():
    nodes = [
        node("Unsqueeze", "a zero", "u"),
        node("Softmax", "u", "next", axis=1),
        node("Identity", "go", "on"),
    ]
    loop = node("Loop", "n - x", body=body(nodes, "i go a", "on next"))
    inputs = {"x": X, "n": np.int64(2)}
    check([loop], inputs, constants={"zero": np.int64([-1])})


def test_nested_loops():
    inner = node("Loop", "i - b", "inner stack", body=DAMPED)
    nodes = [inner, node("Identity", "go", "again"), node("Sin", "inner", "out")]
    check(
        [node("Loop", "n - x", body=body(nodes, "i go b", "again out"))], {"x": X, "n": np.int64(4)}
    )


RUNNING = body(
    [node("Add", "state u", "sum"), node("Mul", "sum v", "product"), node("Neg", "u", "negative")],
    "state u v",
    "sum product negative",
)


@pytest.mark.parametrize("length", [1, 5, 1200])
def test_scan_along_any_axis_in_either_direction(length):
    scan = node(
        "Scan", "x p q", "y a b", body=RUNNING, num_scan_inputs=2,
        scan_input_axes=[1, -1], scan_input_directions=[0, 1],
        scan_output_axes=[-1, 1], scan_output_directions=[1, 0],
    )  # fmt: skip
    check([scan], {"x": X, "p": reals(1, 2, length, 3), "q": reals(2, 2, 3, length)}, "y a b")


def test_scan_of_opset_8_has_a_batch():
    scan = node("Scan", "- x p q", "y a b", body=RUNNING, num_scan_inputs=2, directions=[1, 0])
    check([scan], {"x": X, "p": reals(1, 2, 4, 3), "q": reals(2, 2, 4, 3)}, "y a b", opset=8)


def test_a_body_that_does_not_match_its_node():
    model = model_of([node("Loop", "n - x x", "y z", body=DAMPED)], {"x": X, "n": np.int64(1)})
    with pytest.raises(TarsiaError, match="a body of 4 inputs and 3 outputs, found 3 and 3"):
        run_tarsia(model, [X, np.int64(1)])
