"""The entry points of any model, on LiteRT: each signature, or else the first subgraph."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray
from tarsia.versus.inputs import noise

# For a dynamic axis other than the first, where files hold a placeholder of 1.
DYNAMIC_SIZE = 96
TFLITE_IDENTIFIER = b"TFL3"
TFLITE_VERSION = 3


@dataclass(frozen=True)
class Entry:
    path: Path
    signature: str | None
    subgraph: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    shapes: tuple[tuple[int, ...], ...]

    @property
    def name(self) -> str:
        return f"{self.path.stem}:{self.signature}" if self.signature else self.path.stem


def input_shape(tensor: schema.Tensor) -> tuple[int, ...]:
    shape = [tensor.Shape(axis) for axis in range(tensor.ShapeLength())]
    for axis in range(1, tensor.ShapeSignatureLength()):
        if tensor.ShapeSignature(axis) < 0 and shape[axis] == 1:
            shape[axis] = DYNAMIC_SIZE
    return tuple(shape)


def read_entries(path: Path) -> list[Entry]:
    model = schema.Model.GetRootAs(np.memmap(path, np.uint8, "r").data)
    signatures = [model.SignatureDefs(index) for index in range(model.SignatureDefsLength())]
    named = [(one.SignatureKey().decode(), one.SubgraphIndex()) for one in signatures]
    entries = []
    for name, number in named if len(named) > 1 else [(None, 0)]:
        graph = model.Subgraphs(number)
        inputs = tuple(graph.Inputs(index) for index in range(graph.InputsLength()))
        outputs = tuple(graph.Outputs(index) for index in range(graph.OutputsLength()))
        shapes = tuple(input_shape(graph.Tensors(tensor)) for tensor in inputs)
        entries.append(Entry(path, name, number, inputs, outputs, shapes))
    return entries


def model_files(*folders: Path) -> list[Path]:
    paths = [path for folder in folders for path in sorted(folder.rglob("*"))]
    return [path for path in paths if path.suffix in (".tflite", ".circle")]


def as_tflite(content: bytes) -> bytes:
    """A .circle file of common operators differs only by its identifier and version."""
    if content[4:8] == TFLITE_IDENTIFIER:
        return content
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    model.version = TFLITE_VERSION
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=TFLITE_IDENTIFIER)
    return bytes(builder.Output())


class Peer:
    """One entry point on one thread of LiteRT. Raises ValueError or RuntimeError if that fails."""

    def __init__(self, entry: Entry, resolver: OpResolverType = OpResolverType.AUTO) -> None:
        content = as_tflite(entry.path.read_bytes())
        self._entry = entry
        self.interpreter = Interpreter(
            model_content=content, num_threads=1, experimental_op_resolver_type=resolver
        )
        self._core = self.interpreter._interpreter
        for tensor, shape in zip(entry.inputs, entry.shapes, strict=True):
            self._core.ResizeInputTensor(tensor, np.array(shape, np.int32), False, entry.subgraph)
        self._core.AllocateTensors(entry.subgraph)

    def noise(self, generator: np.random.Generator) -> list[NDArray[Any]]:
        entry = self._entry
        types = [self._core.TensorType(tensor, entry.subgraph) for tensor in entry.inputs]
        return [noise(*pair, generator) for pair in zip(entry.shapes, types, strict=True)]

    def set_inputs(self, values: Sequence[NDArray[Any]]) -> None:
        for tensor, value in zip(self._entry.inputs, values, strict=True):
            self._core.SetTensor(tensor, value, self._entry.subgraph)

    def invoke(self) -> None:
        self._core.Invoke(self._entry.subgraph)

    def run(self, *values: NDArray[Any]) -> list[NDArray[Any]]:
        self.set_inputs(values)
        self.invoke()
        subgraph = self._entry.subgraph
        return [self._core.GetTensor(tensor, subgraph) for tensor in self._entry.outputs]
