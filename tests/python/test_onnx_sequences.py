"""Sequences of tensors inside an ONNX model, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_support import check, graph_of, model_of, node, reals, run_tarsia

from bench.libtarsia import TarsiaError, UnsupportedError

X = {"x": reals(0, 2, 7, 3)}
NUMBERS = {f"n{number}": np.int64(number) for number in range(-3, 8)}


@pytest.mark.parametrize(
    ("names", "attributes"),
    [
        ("x n3", {"axis": 1}),
        ("x sizes", {"axis": -2}),
        ("x", {"axis": 1}),
        ("x", {"axis": -1, "keepdims": 0}),
    ],
)
def test_split_chunk_and_unbind(names, attributes):
    nodes = [
        node("SplitToSequence", names, "parts", **attributes),
        node("SequenceAt", "parts n1", "second"),
        node("SequenceAt", "parts n-1", "last"),
        node("SequenceLength", "parts", "count"),
    ]
    check(nodes, X, "second last count", NUMBERS | {"sizes": np.int64([1, 4, 2])})


@pytest.mark.parametrize("axis", range(4))
def test_the_first_part_may_be_empty(axis):
    nodes = [node("SplitToSequence", "x sizes", "s", axis=axis), node("SequenceAt", "s n1")]
    check(nodes, {"x": reals(0, 3, 3, 3, 3)}, constants=NUMBERS | {"sizes": np.int64([0, 1, 2])})


@pytest.mark.parametrize("new_axis", [0, 1])
def test_a_list_is_built_changed_and_joined(new_axis):
    nodes = [
        node("Relu", "x", "a"),
        node("Neg", "x", "b"),
        node("SequenceConstruct", "x a", "s1"),
        node("SequenceInsert", "s1 b", "s2"),
        node("SequenceInsert", "s2 b n-2", "s3"),
        node("SequenceErase", "s3 n0", "s4"),
        node("SequenceInsert", "s4 x n1", "s5"),
        node("SequenceErase", "s5", "s6"),
        node("Identity", "s6", "s7"),
        node("ConcatFromSequence", "s7", axis=-2, new_axis=new_axis),
    ]
    check(nodes, X, constants=NUMBERS)


def appending_loop(trips):
    steps = [node("Identity", "go", "again"), node("SequenceInsert", "list i", "longer")]
    body = graph_of(steps, {"i": np.int64(0), "go": np.True_}, "again longer")
    body.input.append(helper.make_tensor_sequence_value_info("list", TensorProto.INT64, None))
    return [
        node("SequenceEmpty", "", "empty", dtype=TensorProto.INT64),
        node("Loop", f"{trips} - empty", "full", body=body),
        node("ConcatFromSequence", "full", axis=0, new_axis=1),
    ]


def test_a_loop_of_a_known_length_may_append():
    check(appending_loop("n4"), X, constants=NUMBERS)


@pytest.mark.parametrize(
    ("nodes", "name"),
    [
        ([node("SequenceConstruct", "x x")], "SequenceConstruct"),
        ([node("SplitToSequence", "x", "s"), node("SequenceAt", "s n")], "SequenceAt"),
        ([node("SplitToSequence", "x", "s"), node("SequenceAt", "s n2")], "sequence of 2, found 2"),
        (
            [
                node("SplitToSequence", "x", "s"),
                node("SequenceErase", "s n", "t"),
                node("SequenceAt", "t n0"),
            ],
            "SequenceErase",
        ),
        (appending_loop("n"), "Sequence"),
    ],
)
def test_what_a_run_would_have_to_hold_is_refused(nodes, name):
    inputs = X | {"n": np.int64(1)}
    with pytest.raises(UnsupportedError, match=name):
        run_tarsia(model_of(nodes, inputs, constants=NUMBERS), inputs.values())


def test_a_position_beyond_a_symbolic_split_fails():
    nodes = [node("SplitToSequence", "x n3", "s", axis=1), node("SequenceAt", "s n3")]
    with pytest.raises(TarsiaError, match="found 3"):
        run_tarsia(model_of(nodes, X, constants=NUMBERS, symbolic=True), X.values())


def test_a_refused_node_in_a_branch_is_named_whatever_its_type():
    real = graph_of([node("Shape", "x", "a")], outputs="a")
    refused = graph_of([node("SequenceLength", "x", "b")], outputs="b")
    nodes = [node("If", "flag", then_branch=real, else_branch=refused)]
    inputs = X | {"flag": np.True_}
    with pytest.raises(UnsupportedError, match="SequenceLength"):
        run_tarsia(model_of(nodes, inputs), inputs.values())
