"""Graphs of any number of small nodes, in several shapes, as .tflite and as .onnx."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

# An image has this size on each axis, so that both formats' layouts suit it.
SIDE = 4
IMAGE = (1, SIDE, SIDE, SIDE)


@dataclass
class Node:
    operator: str  # a key of OPERATORS
    inputs: Sequence[int]
    output: int


@dataclass
class Graph:
    """Tensors are numbers. Each "if" stands for two subgraphs too, with the BRANCH_OPERATORS."""

    shapes: list[tuple[int, ...]] = field(default_factory=list)
    constants: dict[int, NDArray[np.generic]] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    condition: int | None = None  # the one input that is a bool

    def tensor(self, shape: tuple[int, ...]) -> int:
        self.shapes.append(shape)
        return len(self.shapes) - 1

    def input(self, shape: tuple[int, ...] = IMAGE) -> int:
        self.inputs.append(self.tensor(shape))
        return self.inputs[-1]

    def constant(self, values: NDArray[np.generic]) -> int:
        number = self.tensor(values.shape)
        self.constants[number] = values
        return number

    def weights(self, *shape: int) -> int:
        return self.constant(np.full(shape, 0.25 / (1 + len(self.shapes) % 7), np.float32))

    def apply(self, operator: str, *inputs: int, shape: tuple[int, ...] = IMAGE) -> int:
        self.nodes.append(Node(operator, inputs, self.tensor(shape)))
        return self.nodes[-1].output

    def convolve(self, image: int) -> int:
        return self.apply("conv", image, self.weights(SIDE, SIDE, SIDE, SIDE), self.weights(SIDE))


# ---- The shapes ----


def chain(graph: Graph, count: int) -> list[int]:
    last = graph.input()
    while len(graph.nodes) < count:
        last = graph.apply("pool", graph.apply("tanh", graph.convolve(last)))
        last = graph.apply("softmax", graph.apply("add", last, graph.weights(SIDE)))
    return [last]


def ladder(graph: Graph, count: int) -> list[int]:
    last = graph.input()
    while len(graph.nodes) < count:
        last = graph.apply("add", last, graph.convolve(graph.apply("tanh", graph.convolve(last))))
    return [last]


def fan_out(graph: Graph, count: int) -> list[int]:
    shared = last = graph.convolve(graph.input())
    while len(graph.nodes) < count:
        last = graph.apply("add", last, graph.apply("mul", shared, graph.apply("pool", shared)))
    return [last]


def concatenation(graph: Graph, count: int) -> list[int]:
    image = graph.input()
    parts = [graph.convolve(image) for _ in range(count - 2)]
    shape = (*IMAGE[:3], SIDE * len(parts))
    return [graph.apply("tanh", graph.apply("concat", *parts, shape=shape), shape=shape)]


def long_lives(graph: Graph, count: int) -> list[int]:
    """As in a U-Net, the second half reads the results of the first in reverse."""
    results = [graph.input()]
    for _ in range(count // 2):
        results.append(graph.apply("pool", results[-1]))
    last = results.pop()
    for earlier in reversed(results):
        last = graph.apply("add", last, earlier)
    return [last]


def ports(graph: Graph, count: int) -> list[int]:
    return [graph.apply("tanh", graph.input()) for _ in range(count)]


def constants(graph: Graph, count: int) -> list[int]:
    last = graph.input()
    while len(graph.nodes) < count:
        folded = graph.apply("mul", graph.weights(SIDE), graph.weights(SIDE), shape=(SIDE,))
        last = graph.apply("add", last, folded)
    return [last]


def views(graph: Graph, count: int) -> list[int]:
    last = graph.input()
    flat = (1, SIDE**3)
    sizes = {shape: graph.constant(np.array(shape, np.int64)) for shape in (flat, IMAGE)}
    while len(graph.nodes) < count:
        last = graph.apply("reshape", graph.apply("transpose", last), sizes[flat], shape=flat)
        last = graph.apply("reshape", last, sizes[IMAGE])
        last = graph.apply("tanh", last) if len(graph.nodes) > count // 2 else last
    return [last]


# An "if", and the one node of each of its branches.
SUBGRAPH_NODES = 3


def subgraphs(graph: Graph, count: int) -> list[int]:
    last = graph.input()
    graph.condition = graph.input(())
    for _ in range(count // SUBGRAPH_NODES):
        last = graph.apply("if", graph.condition, last)
    return [last]


Shape = Callable[[Graph, int], list[int]]
SHAPES: dict[str, Shape] = {
    shape.__name__: shape
    for shape in (
        *(chain, ladder, fan_out, concatenation, long_lives),
        *(ports, constants, views, subgraphs),
    )
}


def make_graph(shape: Shape, count: int) -> Graph:
    graph = Graph()
    graph.outputs = shape(graph, count)
    return graph


# ---- The formats ----

PERMUTATION = (0, 2, 3, 1)
BRANCH_OPERATORS = ("tanh", "pool")


@dataclass(frozen=True)
class Spelling:
    builtin: str
    options: Any
    onnx: str
    attributes: dict[str, Any] = field(default_factory=dict)


OPERATORS = {
    "add": Spelling("ADD", None, "Add"),
    "mul": Spelling("MUL", None, "Mul"),
    "tanh": Spelling("TANH", None, "Tanh"),
    "reshape": Spelling("RESHAPE", None, "Reshape"),
    "transpose": Spelling("TRANSPOSE", None, "Transpose", {"perm": PERMUTATION}),
    "softmax": Spelling("SOFTMAX", schema.SoftmaxOptionsT(1), "Softmax"),
    "concat": Spelling("CONCATENATION", schema.ConcatenationOptionsT(3), "Concat", {"axis": 3}),
    "conv": Spelling("CONV_2D", schema.Conv2DOptionsT(0, 1, 1), "Conv", {"auto_pad": "SAME_UPPER"}),
    "pool": Spelling(
        "MAX_POOL_2D",
        schema.Pool2DOptionsT(0, 1, 1, 3, 3),
        "MaxPool",
        {"kernel_shape": (3, 3), "auto_pad": "SAME_UPPER"},
    ),
    "if": Spelling("IF", None, "If"),
}


def onnx_node(operator: str, inputs: Sequence[int], output: str) -> NodeProto:
    spelling = OPERATORS[operator]
    names = [f"t{number}" for number in inputs]
    attributes = dict(spelling.attributes)
    if operator == "if":
        for side, inner in zip(("then_branch", "else_branch"), BRANCH_OPERATORS, strict=True):
            result = helper.make_empty_tensor_value_info(f"{output}_{inner}")
            nodes = [onnx_node(inner, inputs[1:], result.name)]
            attributes[side] = helper.make_graph(nodes, side, [], [result])
        del names[1:]
    return helper.make_node(spelling.onnx, names, [output], **attributes)


def onnx_bytes(graph: Graph) -> bytes:
    def declare(number: int) -> ValueInfoProto:
        kind = TensorProto.BOOL if number == graph.condition else TensorProto.FLOAT
        return helper.make_tensor_value_info(f"t{number}", kind, graph.shapes[number])

    written = helper.make_graph(
        [onnx_node(node.operator, node.inputs, f"t{node.output}") for node in graph.nodes],
        "scaling",
        [declare(number) for number in graph.inputs],
        [declare(number) for number in graph.outputs],
        [numpy_helper.from_array(data, f"t{number}") for number, data in graph.constants.items()],
    )
    model = helper.make_model(written, opset_imports=[helper.make_opsetid("", 21)])
    return bytes(model.SerializeToString())


class TfliteWriter:
    """Writes the tables directly, which is several times as quick as through objects."""

    def __init__(self) -> None:
        self.builder = flatbuffers.Builder()
        self.buffers = [schema.BufferT().Pack(self.builder)]
        self.callees: list[int] = []
        self.integers = functools.cache(self.write_integers)

    def write_integers(self, values: Sequence[int]) -> int:
        return int(self.builder.CreateNumpyVector(np.array(values, np.int32)))

    def table(self, offsets: dict[int, int], scalars: dict[int, int]) -> int:
        """Fields by number. A narrower scalar is read from the low end of these."""
        self.builder.StartObject(max((*offsets, *scalars)) + 1)
        for number, offset in offsets.items():
            self.builder.PrependUOffsetTRelativeSlot(number, offset, 0)
        for number, value in scalars.items():
            self.builder.PrependUint32Slot(number, value, 0)
        return int(self.builder.EndObject())

    def tables(self, offsets: Sequence[int]) -> int:
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return int(self.builder.EndVector())

    def tensor(self, graph: Graph, number: int) -> int:
        kind = schema.TensorType.BOOL if number == graph.condition else schema.TensorType.FLOAT32
        buffer = 0
        if (values := graph.constants.get(number)) is not None:
            is_real = values.dtype == np.float32
            kind = kind if is_real else schema.TensorType.INT32
            data = values.astype(np.float32 if is_real else np.int32).tobytes()
            buffer = len(self.buffers)
            self.buffers.append(self.table({0: self.builder.CreateByteVector(data)}, {}))
        name = self.builder.CreateString(f"t{number}")
        return self.table({0: self.integers(graph.shapes[number]), 3: name}, {1: kind, 2: buffer})

    def branch(self, operator: str) -> int:
        graph = Graph()
        graph.outputs = [graph.apply(operator, graph.input())]
        self.callees.append(self.subgraph(graph))
        return len(self.callees)

    def node(self, node: Node, order: int) -> int:
        options = OPERATORS[node.operator].options
        if node.operator == "if":
            options = schema.IfOptionsT(*map(self.branch, BRANCH_OPERATORS))
        inputs = (*node.inputs, order) if node.operator == "transpose" else node.inputs
        offsets = {1: self.write_integers(inputs), 2: self.write_integers([node.output])}
        scalars = {0: list(OPERATORS).index(node.operator)}
        if options is not None:
            offsets[4] = options.Pack(self.builder)
            scalars[3] = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        return self.table(offsets, scalars)

    def subgraph(self, graph: Graph) -> int:
        order = graph.constant(np.array(PERMUTATION))
        tensors = self.tables([self.tensor(graph, number) for number in range(len(graph.shapes))])
        nodes = self.tables([self.node(node, order) for node in graph.nodes])
        inputs, outputs = self.write_integers(graph.inputs), self.write_integers(graph.outputs)
        return self.table({0: tensors, 1: inputs, 2: outputs, 3: nodes}, {})


def tflite_bytes(graph: Graph) -> bytes:
    writer = TfliteWriter()
    root = writer.subgraph(graph)
    numbers = [getattr(schema.BuiltinOperator, row.builtin) for row in OPERATORS.values()]
    codes = [schema.OperatorCodeT(code, None, 1, code).Pack(writer.builder) for code in numbers]
    offsets = {1: codes, 2: [root, *writer.callees], 4: writer.buffers}
    model = writer.table({key: writer.tables(tables) for key, tables in offsets.items()}, {0: 3})
    writer.builder.Finish(model, file_identifier=b"TFL3")
    return bytes(writer.builder.Output())


FORMATS = {"tflite": tflite_bytes, "onnx": onnx_bytes}
