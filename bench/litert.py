"""Fills LiteRT's interpreter, and finds out which nodes XNNPACK leaves to it."""

from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray
from tarsia.versus.inputs import noise

ABSENT_TENSOR = -1


def fill_inputs(interpreter: Interpreter) -> list[NDArray[Any]]:
    """Sets the inputs to seeded noise, and returns them."""
    generator = np.random.default_rng(0)
    values = []
    for detail in interpreter.get_input_details():
        values.append(noise(detail["shape"], detail["dtype"], generator))
        interpreter.set_tensor(detail["index"], values[-1])
    return values


def nodes_outside_xnnpack(interpreter: Interpreter) -> dict[int, str]:
    """The number and operator of each node that the interpreter runs with its own kernels.

    The interpreter lists the file's nodes, including those that were replaced, and then a DELEGATE
    node for each part that XNNPACK took. So a tensor's last producer is the one that runs.
    """
    nodes = interpreter._get_ops_details()
    producers = {tensor: node for node in nodes for tensor in node["outputs"]}
    pending = [detail["index"] for detail in interpreter.get_output_details()]
    running: dict[int, str] = {}
    while pending:
        node = producers.get(pending.pop())
        if node is not None and node["index"] not in running:
            running[node["index"]] = node["op_name"]
            pending.extend(node["inputs"])
    return {index: name for index, name in sorted(running.items()) if name != "DELEGATE"}


def open_nodes_alone(path: Path, nodes: list[int]) -> Interpreter:
    """An interpreter for a copy of the model with only these nodes, so that they can be timed."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    graph = model.subgraphs[0]
    graph.operators = [graph.operators[index] for index in nodes]
    read = {int(tensor) for node in graph.operators for tensor in node.inputs} - {ABSENT_TENSOR}
    written = {int(tensor) for node in graph.operators for tensor in node.outputs}
    graph.inputs = [
        tensor
        for tensor in sorted(read - written)
        if model.buffers[graph.tensors[tensor].buffer].data is None
    ]
    graph.outputs = sorted(written)
    model.signatureDefs = None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    interpreter = Interpreter(
        model_content=bytes(builder.Output()),
        num_threads=1,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    interpreter.allocate_tensors()
    return interpreter


def open_fallback(path: Path, nodes: list[int]) -> Interpreter:
    """The given nodes alone, with the inputs that they get in a run on seeded noise."""
    whole = Interpreter(
        model_path=str(path),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    whole.allocate_tensors()
    fill_inputs(whole)
    whole.invoke()
    part = open_nodes_alone(path, nodes)
    for detail in part.get_input_details():
        part.set_tensor(detail["index"], whole.get_tensor(detail["index"]))
    return part


def has_integer_arithmetic(interpreter: Interpreter) -> bool:
    """Whether most convolutions and matrix products take integer activations."""
    integer = [
        np.issubdtype(node["operand_types"][0], np.integer)
        for node in interpreter._get_ops_details()
        if node["op_name"] in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL")
    ]
    return 2 * sum(integer) > len(integer)
