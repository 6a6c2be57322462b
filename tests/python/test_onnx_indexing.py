"""ONNX's operators of coordinates, conditions and order, its losses, and its packed codes."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnx_support import assert_close, check, model_of, node, reals, run_tarsia

from bench.libtarsia import TarsiaError

F32 = np.float32


def check_by_reference(nodes, inputs, outputs="y", constants=None, opset=29):
    """For what ONNX Runtime lacks."""
    model = model_of(nodes, inputs, outputs, constants, opset)
    expected = ReferenceEvaluator(model).run(None, inputs)
    for symbolic in (False, True):
        model = model_of(nodes, inputs, outputs, constants, opset, symbolic)
        assert_close(run_tarsia(model, inputs.values()), expected, 1e-6)


def draw_integers(low, high, *shape):
    return np.random.default_rng(1).integers(low, high, shape)


@pytest.mark.parametrize(
    ("batch_rank", "depth"), [(0, 1), (0, 2), (0, 4), (1, 1), (1, 3), (2, 1), (2, 2)]
)
def test_gather_nd(batch_rank, depth):
    data = reals(1, 2, 3, 4, 5)
    sizes = np.array(data.shape[batch_rank:][:depth])
    coordinates = draw_integers(-sizes, sizes, *data.shape[:batch_rank], 3, 2, depth)
    nodes = [node("GatherND", "x i", batch_dims=batch_rank)]
    check(nodes, {"x": data, "i": coordinates})
    check(nodes, {"x": data}, constants={"i": coordinates})


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min", "mean"])
def test_scatter_nd(reduction, depth):
    data = reals(2, 5, 3, 4)
    sizes = np.array(data.shape[:depth])
    coordinates = draw_integers(-sizes, sizes, 2, 2, depth)
    coordinates[1, 1] = coordinates[0, 0]
    if reduction == "none":
        coordinates[..., 0] = [[0, -1], [2, 1]]
    inputs = {"x": data, "i": coordinates, "u": reals(3, 2, 2, *data.shape[depth:])}
    oracle = check_by_reference if reduction == "mean" else check
    oracle([node("ScatterND", "x i u", reduction=reduction)], inputs)


@pytest.mark.parametrize("kind", ["GatherND", "ScatterND"])
@pytest.mark.parametrize("column", [3, -4])
def test_a_coordinate_does_not_spill_into_the_next_row(kind, column):
    inputs = {"x": reals(4, 3, 3), "i": np.array([[1, column]]), "u": F32([1])}
    model = model_of([node(kind, "x i" if kind == "GatherND" else "x i u")], inputs)
    with pytest.raises(TarsiaError, match="expected an index"):
        run_tarsia(model, inputs.values())


def test_a_mean_of_bytes_does_not_wrap():
    inputs = {"x": np.int8([127, -128, 5]), "i": np.array([0, 0, 1]), "u": np.int8([127, 126, -1])}
    model = model_of([node("ScatterElements", "x i u", reduction="mean")], inputs, opset=29)
    assert_close(run_tarsia(model, inputs.values()), [np.int8([126, -65, 5])])


@pytest.mark.parametrize("share", [0, 0.5])
def test_conditions(share):
    values = reals(5, 3, 4, 5) * (draw_integers(0, 100, 3, 4, 5) < 100 * share)
    check([node("NonZero", "x")], {"x": F32(values)})
    for axis in ({}, {"axis": -2}):
        inputs = {"x": reals(6, 3, 4, 5), "c": values.ravel()[:4] != 0}
        check([node("Compress", "x c", **axis)], inputs)


@pytest.mark.parametrize("axis", [0, 1, -1, -3])
def test_one_hot(axis):
    constants = {"depth": np.array([4]), "values": F32([-1, 2])}
    inputs = {"x": draw_integers(-6, 6, 3, 5)}
    check([node("OneHot", "x depth values", axis=axis)], inputs, constants=constants)


@pytest.mark.parametrize("dtype", [F32, np.int64])
@pytest.mark.parametrize(("axis", "largest"), [(0, 0), (1, 1), (-1, 0)])
def test_top_k_with_ties(axis, largest, dtype):
    values = draw_integers(-3, 3, 4, 5, 6).astype(dtype)
    values[0, 0, 0] = -(2**63)
    nodes = [node("TopK", "x k", "y i", axis=axis, largest=largest)]
    check(nodes, {"x": values}, "y i", {"k": [3]}, tolerance=0)


def test_top_k_before_opset_10():
    check([node("TopK", "x", "y i", k=2, axis=0)], {"x": reals(7, 4, 5)}, "y i", opset=9)


def test_top_k_orders_all_of_uint64():
    values = np.uint64([5, 2**64 - 1, 0, 2**63])
    for largest, order in enumerate(([2, 0, 3], [1, 3, 0])):
        nodes = [node("TopK", "x k", "y i", largest=largest)]
        model = model_of(nodes, {"x": values}, "y i", {"k": [3]})
        assert_close(run_tarsia(model, [values]), [values[order], np.array(order)])


@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize("axis", [{}, {"axis": 0}, {"axis": -2}])
def test_unique(axis, is_sorted):
    values = F32(draw_integers(-1, 1, 3, 4, 2))[[2, 0, 2, 1, 0]][:, [3, 1, 3, 0, 2, 1]]
    nodes = [node("Unique", "x", "y i j n", sorted=is_sorted, **axis)]
    check(nodes, {"x": values}, "y i j n")


def test_nothing_has_no_unique_values():
    values = np.zeros(0, F32)
    model = model_of([node("Unique", "x", "y i j n")], {"x": values}, "y i j n")
    assert_close(run_tarsia(model, [values]), [values, *[np.zeros(0, np.int64)] * 3])


def test_reverse_sequence():
    check([node("ReverseSequence", "x n")], {"x": reals(8, 4, 3, 2), "n": np.array([4, 0, 2])})


@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (1, 0), (1, 1)])
@pytest.mark.parametrize("dtype", [F32, np.float64, np.uint32, np.int64])
@pytest.mark.parametrize("kind", ["CumSum", "CumProd"])
def test_running_totals(kind, dtype, exclusive, reverse):
    values = draw_integers(1, 5, 2, 6, 3).astype(dtype)
    nodes = [node(kind, "x axis", exclusive=exclusive, reverse=reverse)]
    check_by_reference(nodes, {"x": values}, constants={"axis": np.int32(-2)})


@pytest.mark.parametrize("pads", [[-4, 0, 2, 0], [3, -1, -5, 2], [0, -2, 0, -3]])
def test_a_cut_may_reach_into_the_padding(pads):
    constants = {"pads": pads, "value": F32(7)}
    check_by_reference([node("Pad", "x pads value")], {"x": reals(9, 3, 5)}, constants=constants)


def test_center_crop_pad():
    nodes = [node("CenterCropPad", "x sizes", axes=[-1, 0])]
    check(nodes, {"x": reals(10, 4, 2, 7)}, constants={"sizes": [4, 7]}, opset=18)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("kind", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
def test_losses_with_an_ignored_label(kind, reduction):
    labels = draw_integers(0, 4, 3, 5)
    labels[1, ::2] = -100
    inputs = {"x": reals(11, 3, 4, 5), "labels": labels, "weights": abs(reals(12, 4))}
    for names in ("x labels", "x labels weights"):
        check([node(kind, names, reduction=reduction, ignore_index=-100)], inputs)


@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize(
    "form",
    [{"bits": 3}, {"bits": 4}, {"radix": 3, "group_size": 5}, {"radix": 6, "group_size": 24}],
)
def test_codes_are_packed_and_unpacked(form, word):
    codes = np.uint8(draw_integers(0, form.get("radix", 8), 29, 2))
    nodes = [node("Pack", "x", "words", axis=0, output_type=word, **form)]
    nodes += [node("Unpack", "words count", axis=0, **form)]
    check_by_reference(nodes, {"x": codes}, "words y", {"count": 29})


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"bits": 0},
        {"bits": 64},
        {"radix": 1, "group_size": 2**62},
        {"radix": 2, "group_size": 63},
        {"radix": 2, "group_size": -1},
    ],
)
def test_impossible_codes_are_refused(form):
    inputs = {"x": np.uint8([0, 1])}
    with pytest.raises(TarsiaError, match="expected codes of 2 to 256 values"):
        run_tarsia(model_of([node("Pack", "x", **form)], inputs, opset=29), inputs.values())
