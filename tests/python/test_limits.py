"""Each limit of docs/limits.md is refused by name, in little memory and time."""

import json

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from cli_support import echo_model, tensor
from limit_support import MIB, call_confined, refuses_confined
from onnx import TensorProto, helper
from onnx_support import field, model_of, node
from package_support import MANIFEST, package_files, zip_bytes
from subgraphs import Model

from bench.scaling_graphs import FORMATS, SHAPES, make_graph

pytest_plugins = ["cli_workspace"]

X = {"x": np.ones(1, np.float32)}


def repeated(builder, table, count):
    """A vector whose entries all lead to one table."""
    builder.Prep(4, 0)
    distances = builder.Offset() - table + 4 * np.arange(count, 0, -1, dtype=np.uint32)
    return builder.CreateNumpyVector(distances)


def table_of(builder, vectors):
    builder.StartObject(5)
    for number, offset in vectors.items():
        builder.PrependUOffsetTRelativeSlot(number, offset, 0)
    return builder


def tflite_of(subgraphs=1, tensors=1, nodes=0, inputs=0, name=""):
    """One subgraph, one tensor and one node, each listed many times."""
    builder = flatbuffers.Builder()
    operator = schema.OperatorT(inputs=np.zeros(inputs, np.int32)).Pack(builder)
    lists = {
        0: repeated(builder, schema.TensorT(name=name).Pack(builder), tensors),
        3: repeated(builder, operator, nodes),
    }
    lists = {
        2: repeated(builder, table_of(builder, lists).EndObject(), subgraphs),
        1: repeated(builder, schema.OperatorCodeT(106, None, 1, 106).Pack(builder), 1),
    }
    table_of(builder, lists).PrependUint32Slot(0, 3, 0)
    builder.Finish(builder.EndObject(), file_identifier=b"TFL3")
    return bytes(builder.Output())


def tflite_input(*shape):
    model = Model()
    model.main.returns(model.main.apply("TANH", model.main.input(shape=shape)))
    return model.pack()


def tflite_calls(levels, calls, nodes=1):
    """Each subgraph chooses `calls` times between the next one and the same again."""
    model = Model()
    graphs = [model.main, *(model.graph() for _ in range(levels))]
    for graph in graphs:
        condition, last = graph.input(np.bool), graph.input()
        options = dict.fromkeys(["thenSubgraphIndex", "elseSubgraphIndex"], graph.number + 1)
        for _ in range(calls if graph is not graphs[-1] else 0):
            last = graph.apply("IF", condition, condition, last, **options)
        for _ in range(nodes if graph is graphs[-1] else 0):
            last = graph.apply("TANH", last)
        graph.returns(last)
    return model.pack()


def tflite_variables():
    model = Model()
    model.main.returns(*(model.main.handle(str(number)) for number in range(4097)))
    return model.pack()


def onnx_of(graph):
    return b"\x08\x08" + field(7, graph) + field(8, b"\x10\x15")


def onnx_nesting():
    graph = b""
    for _ in range(17):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return onnx_of(graph)


def onnx_input(*shape):
    model = model_of([node("Tanh", "x")], {})
    model.graph.input.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, shape))
    return model.SerializeToString()


def onnx_functions(levels, calls):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]

    def level(number):
        name, domain = (f"F{number - 1}", "local") if number else ("Neg", "")
        nodes = [node(name, f"v{n}", f"v{n + 1}", domain=domain) for n in range(calls)]
        return helper.make_function("local", f"F{number}", ["v0"], [f"v{calls}"], nodes, opsets)

    call = node(f"F{levels - 1}", "x", domain="local")
    return model_of([call], X, functions=map(level, range(levels))).SerializeToString()


def onnx_shared_name():
    """Each form of a constant keeps the constant's name."""
    name = "w" * 100_000
    nodes = [node("Identity", name, "w")]
    for number in range(20_000):
        nodes.append(node("Transpose", "w", f"t{number}"))
    nodes.append(node("Sum", "x " + " ".join(each.output[0] for each in nodes[1:])))
    return model_of(nodes, X, constants={name: np.ones((2, 2), np.float32)}).SerializeToString()


def package(configs=(), **replaced):
    files = package_files([echo_model(tensor(np.float32, [1]))], configs)
    return zip_bytes((files | {MANIFEST: replaced.get("manifest", files[MANIFEST])}).items())


def package_bomb():
    return zip_bytes(package_files([bytes(80 * MIB)]).items())


LIMITS = {
    "subgraphs": (lambda: tflite_of(subgraphs=2**20 + 1), "at most 1048576 subgraphs"),
    "nodes": (lambda: tflite_of(nodes=2**22 + 1), "at most 4194304 nodes"),
    "tensors": (lambda: tflite_of(tensors=2**24 + 1), "at most 16777216 tensors"),
    "operands": (lambda: tflite_of(nodes=1, inputs=2**20 + 1), "at most 1048576 inputs"),
    "name": (lambda: tflite_of(name="x" * (2**20 + 1)), "at most 1048576 bytes in a name"),
    "shared operands": (lambda: tflite_of(nodes=10**5, inputs=10**5), "over 4 times as much"),
    "shared name": (lambda: tflite_of(tensors=10**5, name="x" * 10**5), "over 4 times as much"),
    "shared tensors": (lambda: tflite_of(subgraphs=10**4, tensors=10**4), "over 4 times as much"),
    "rank": (lambda: tflite_input(*[1] * 9), "a rank of at most 8"),
    "elements": (lambda: tflite_input(2**16, 2**15), "at most 2147483647 elements"),
    "nesting": (lambda: tflite_calls(17, 1), "nested at most 16 deep"),
    "calls": (lambda: tflite_calls(9, 9), f"at most {4096 + 4 * 10} calls"),
    "unfolded calls": (lambda: tflite_calls(2, 30, 2000), "calls that unfold to at most"),
    "variables": (tflite_variables, "at most 4096 variables"),
    "onnx nodes": (lambda: onnx_of(field(1, b"") * (2**22 + 1)), "at most 4194304 nodes"),
    "onnx rank": (lambda: onnx_input(*[1] * 9), "at most 8 axes"),
    "onnx dimension": (lambda: onnx_input(2**31), "2147483647 elements"),
    "onnx nesting": (onnx_nesting, "graphs nested at most 16 deep"),
    "onnx nested functions": (lambda: onnx_functions(17, 1), "nested at most 16 deep"),
    "onnx unfolded functions": (lambda: onnx_functions(12, 20), "unfolds to more than"),
    "onnx shared name": (onnx_shared_name, "unfolds to more than"),
    "members": (lambda: package(manifest=json.dumps({"models": ["0.tflite"] * 257})), "256 files"),
    "manifest": (lambda: package(manifest=" " * (MIB + 1)), "at most 1048576 bytes"),
    "json": (lambda: package(manifest="[" * 10**5), "nested at most 1000 deep"),
    "settings": (lambda: package(["".join(f"K{n}=1\n" for n in range(1025))]), "1024 keys"),
    "unpacked": (package_bomb, "to unpack to at most"),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_model_beyond_a_limit(space, limit):
    make, phrase = LIMITS[limit]
    path = space.folder / space.write("model", make())
    refuses_confined(space, ["plan", path], phrase)
    path.unlink()


STREAM = {"nodes": [{"name": "a", "stream": 1024}], "buffers": []}
PROBLEMS = {
    "deep.json": ('{"buffers": ' + "[" * 10**5, "nested at most 1000 deep"),
    "streams.json": (json.dumps(STREAM), "1023"),
    "size.csv": (f"id,lower,upper,size\na,0,1,{2**60}\n", "2^60"),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_problem_beyond_a_limit(space, name):
    text, phrase = PROBLEMS[name]
    refuses_confined(space, ["plan", space.write(name, text)], phrase)


def test_calls_nest_up_to_the_limit(space):
    call_confined(space, "plan", space.write("model", onnx_functions(16, 1)))
    call_confined(space, "plan", space.write("model", tflite_calls(11, 1)))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("extension", FORMATS)
def test_a_long_graph_needs_little_stack(space, shape, extension):
    model = space.write("model", FORMATS[extension](make_graph(SHAPES[shape], 4000)))
    call_confined(space, "bench", model, "--runs", 1, "--threads", 1)
