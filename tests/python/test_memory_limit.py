"""Tiny files that declare huge tensors, with and without --memory-limit."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from cli_support import echo_model, pack, parse_json, tensor
from limit_support import MIB, call_confined, refuses_confined
from model_builder import Node, Tensor, build_model, constant, indices, state, variable
from onnx import TensorProto, helper, numpy_helper
from onnx_support import model_of, node
from package_support import as_zip, package_files

pytest_plugins = ["cli_workspace"]

SIDE = 2**15
HUGE = SIDE * SIDE  # elements, of four bytes
ONE = np.ones((1, 1), np.float32)


def result():
    return Tensor(np.float32)


def summed_with_input(*nodes):
    """The last node's output is needed in full, and the model's input and output are small."""
    product = Node("MUL", [nodes[-1].output, variable(ONE)], result())
    return build_model([*nodes, product, Node("SUM", [product.output, indices([0, 1])], result())])


def filled(side=SIDE):
    return Node("FILL", [indices([side, side]), constant(np.float32(1))], result())


def tflite_input():
    return pack(echo_model(tensor(np.float32, [SIDE, SIDE])))


def tflite_intermediate():
    return summed_with_input(Node("TILE", [variable(ONE), indices([SIDE, SIDE])], result()))


def tflite_state():
    return summed_with_input(Node("TANH", [state(np.float32, (SIDE, SIDE))], result()))


def tflite_fill():
    return summed_with_input(filled())


def tflite_tile():
    return summed_with_input(Node("TILE", [constant(ONE), indices([SIDE, SIDE])], result()))


def onnx_made(nodes, constants):
    nodes = [*nodes, node("Mul", "made x", "product"), node("ReduceSum", "product")]
    return model_of(nodes, {"x": ONE}, constants=constants).SerializeToString()


def onnx_input():
    model = model_of([node("Tanh", "x")], {})
    model.graph.input.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, [SIDE, SIDE]))
    return model.SerializeToString()


def onnx_constant_of_shape():
    return onnx_made([node("ConstantOfShape", "shape", "made")], {"shape": np.int64([SIDE, SIDE])})


def onnx_range():
    limits = {"start": np.int32(0), "end": np.int32(HUGE), "step": np.int32(1)}
    cast = node("Cast", "range", "made", to=TensorProto.FLOAT)
    return onnx_made([node("Range", "start end step", "range"), cast], limits)


def onnx_tile():
    constants = {"one": ONE, "shape": np.int64([SIDE, SIDE])}
    return onnx_made([node("Tile", "one shape", "made")], constants)


def onnx_expand():
    constants = {"one": ONE, "shape": np.int64([SIDE, SIDE])}
    return onnx_made([node("Expand", "one shape", "made")], constants)


def onnx_sparse():
    model = model_of([node("Mul", "x w")], {"x": ONE})
    parts = numpy_helper.from_array(np.float32([1]), "w"), numpy_helper.from_array(np.int64([0]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [SIDE, SIDE]))
    return model.SerializeToString()


FILES = [
    *(tflite_input, tflite_intermediate, tflite_state, tflite_fill, tflite_tile),
    *(onnx_input, onnx_constant_of_shape, onnx_range, onnx_tile, onnx_expand, onnx_sparse),
]


def check_huge(space, model):
    call_confined(space, "inspect", model, "--memory-limit", "1MiB")
    plan = call_confined(space, "plan", model, "--memory-limit", "1MiB", "--json")
    assert parse_json(plan.stdout)["total_bytes"] >= 4 * HUGE
    command = ["bench", model, "--threads", 1]
    phrase = f"the memory limit of {64 * MIB} bytes, found a need for at least"
    refuses_confined(space, [*command, "--memory-limit", "64MiB"], phrase)
    refuses_confined(space, command, "out of memory for")


@pytest.mark.parametrize("make", FILES)
def test_huge_tensors_are_planned_and_not_allocated(space, make):
    content = make()
    assert len(content) < 2048
    check_huge(space, space.write("model", content))


def test_huge_tensors_in_a_package(space):
    check_huge(space, as_zip(space, package_files([tflite_fill()])))


def test_a_zip_unpacks_under_the_limit(space):
    weights = Node("TANH", [constant(np.zeros((1024, 1024), np.float32))], result())
    package = as_zip(space, package_files([summed_with_input(weights)]))
    space.call("inspect", package, "--memory-limit", "5MiB")
    space.refuses(["inspect", package, "--memory-limit", "3MiB"], f"limit of {3 * MIB} bytes")


def sparse_tflite(columns):
    segments, places = schema.Int32VectorT([0, 1]), schema.Int32VectorT([0])
    levels = [
        schema.DimensionMetadataT(0, 1),
        schema.DimensionMetadataT(1, 0, 1, segments, 1, places),
    ]
    weights = constant(ONE)
    weights.overrides = {
        "shape": [1, columns],
        "sparsity": schema.SparsityParametersT([0, 1], None, levels),
    }
    return summed_with_input(Node("DENSIFY", [weights], result()))


def test_sparse_tensors_expand_under_the_limit(space):
    model = space.model(sparse_tflite(MIB))
    space.call("inspect", model, "--memory-limit", "5MiB")
    space.refuses(["inspect", model, "--memory-limit", "3MiB"], f"limit of {3 * MIB} bytes")
    refuses_confined(space, ["inspect", space.model(sparse_tflite(HUGE))], "to expand to at most")


def test_many_modest_constants_are_not_all_folded(space):
    nodes = [filled(2048)]
    for _ in range(100):
        nodes.append(Node("ADD", [nodes[-1].output, constant(ONE)], result()))
    model = space.model(summed_with_input(*nodes))
    arguments = ["-i", space.write("x.npy", ONE), "--threads", 1, "--memory-limit", "128MiB"]
    assert space.outputs(model, *arguments)[0] == pytest.approx(101 * 2048**2, rel=1e-4)


def test_a_long_computation_on_constants_is_left_to_the_run(space):
    image = Node("FILL", [indices([1, 2000, 2000, 1]), constant(np.float32(1))], result())
    kernel = Node("FILL", [indices([1, 1000, 1000, 1]), constant(np.float32(1))], result())
    options = {"strideW": 1, "strideH": 1, "padding": schema.Padding.VALID}
    layer = Node("CONV_2D", [image.output, kernel.output, None], result(), options)
    plan = call_confined(space, "plan", space.model(summed_with_input(image, kernel, layer)))
    assert "conv_2d" in plan.stdout


def test_a_long_onnx_computation_on_constants_is_left_to_the_run(space):
    nodes = [node("Concat", f"c{n} " * 8, f"c{n + 1}", axis=2 + n % 2) for n in range(7)]
    nodes.append(node("Conv", "c7 c6", "made", pads=[256] * 4))
    model = space.write("model", onnx_made(nodes, {"c0": np.ones((1, 1, 1, 1), np.float32)}))
    assert "conv" in call_confined(space, "plan", model).stdout


def test_memory_may_still_be_shortened(space):
    model = space.model(summed_with_input(filled(2)))
    assert space.json("plan", model, "--mem", "min")["total_bytes"] > 0
