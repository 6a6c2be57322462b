"""Builds small .tflite models from a list of nodes."""

from dataclasses import dataclass, field

import flatbuffers
import fuzz_seeds
import numpy as np
from ai_edge_litert import schema_py_generated as schema

# The options tables that are not named after their operator.
SHARED_TABLES = {
    "Conv3DOptions": ["CONV_3D_TRANSPOSE"],
    "L2NormOptions": ["L2_NORMALIZATION"],
    "MaximumMinimumOptions": ["MAXIMUM", "MINIMUM"],
    "Pool2DOptions": ["AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"],
    "ReducerOptions": [
        *("MEAN", "SUM", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
    ],
    "SequenceRNNOptions": ["UNIDIRECTIONAL_SEQUENCE_RNN"],
}

# The operators that LiteRT does not have in version 1.
FIRST_VERSIONS = {"BROADCAST_TO": 2}


@dataclass(frozen=True)
class Encoding:
    """A scale and a zero point, or a list of each along an axis."""

    scale: object
    zero_point: object = 0
    axis: int = 0


@dataclass(eq=False, repr=False)
class Tensor:
    """A constant or a model's input if it has values, and otherwise state or a node's output."""

    dtype: object
    encoding: Encoding | None = None
    values: np.ndarray | None = None
    is_constant: bool = False
    is_state: bool = False
    shape: tuple[int, ...] | None = None  # Declared in the file, for a tensor without values.
    # What the file says otherwise than the above: fields of the schema's tensor, such as `type` and
    # `sparsity`, and the stored bytes.
    overrides: dict[str, object] = field(default_factory=dict)
    stored: bytes | None = None
    block_scales: "Tensor | None" = None

    def __repr__(self):
        shape = "" if self.values is None else list(self.values.shape)
        kind = "constant " if self.is_constant else ""
        return f"<{kind}{np.dtype(self.dtype)}{shape} {self.encoding or ''}>"


@dataclass
class Node:
    """Names are the schema's: "CONV_2D", and options such as strideW.

    With `custom_options`, even empty ones, `operator` is the name of a custom operator.
    """

    operator: str
    inputs: list[Tensor | None]
    output: Tensor
    options: dict[str, object] = field(default_factory=dict)
    further_outputs: list[Tensor] = field(default_factory=list)
    custom_options: bytes | None = None
    intermediates: list[Tensor] = field(default_factory=list)

    @property
    def outputs(self):
        return [self.output, *self.further_outputs]


def variable(values, encoding=None):
    return Tensor(values.dtype, encoding, values)


def constant(values, encoding=None):
    return Tensor(values.dtype, encoding, values, is_constant=True)


def packed(values, encoding=None, bits=4):
    """An int4 or int2 constant, from int8 values that fit."""
    fields = values.reshape(-1, 1) >> np.arange(bits) & 1
    tensor = constant(values, encoding)
    tensor.stored = np.packbits(fields.astype(np.uint8), bitorder="little").tobytes()
    tensor.overrides = {"type": getattr(schema.TensorType, f"INT{bits}")}
    return tensor


def state(dtype, shape, encoding=None):
    """What the schema calls a variable tensor: it starts as zero, and lasts from run to run."""
    return Tensor(dtype, encoding, is_state=True, shape=tuple(shape))


def indices(values, dtype=np.int32):
    return constant(np.array(values, dtype))


def tensor_type(dtype):
    return getattr(schema.TensorType, np.dtype(dtype).name.upper())


def options_table(operator):
    """The name of a builtin operator's options table, or None if it has none."""
    for table, operators in SHARED_TABLES.items():
        if operator in operators:
            return table
    wanted = f"{operator.replace('_', '')}OPTIONS"
    tables = (*vars(schema.BuiltinOptions), *vars(schema.BuiltinOptions2))
    return next((table for table in tables if table.upper() == wanted), None)


def all_tensors(nodes):
    used = (
        tensor for node in nodes for tensor in (*node.inputs, *node.outputs, *node.intermediates)
    )
    return [tensor for tensor in dict.fromkeys(used) if tensor is not None]


def model_inputs(nodes):
    """The tensors that the caller supplies, in the model's order."""
    tensors = all_tensors(nodes)
    return [tensor for tensor in tensors if tensor.values is not None and not tensor.is_constant]


def add_tensor(model, tensor):
    entry = schema.TensorT()
    entry.name = f"tensor_{len(model.subgraphs[0].tensors)}"
    entry.type = tensor_type(tensor.dtype)
    if tensor.values is not None:
        entry.shape = list(tensor.values.shape)
    elif tensor.shape is not None:
        entry.shape = list(tensor.shape)
    entry.isVariable = tensor.is_state
    if tensor.is_constant:
        entry.buffer = len(model.buffers)
        stored = tensor.values.tobytes() if tensor.stored is None else tensor.stored
        model.buffers.append(schema.BufferT(np.frombuffer(stored, np.uint8)))
    if tensor.encoding is not None:
        scales = np.atleast_1d(np.float32(tensor.encoding.scale))
        entry.quantization = schema.QuantizationParametersT(
            scale=scales,
            zeroPoint=np.broadcast_to(tensor.encoding.zero_point, scales.shape).astype(np.int64),
            quantizedDimension=tensor.encoding.axis,
        )
    vars(entry).update(tensor.overrides)
    model.subgraphs[0].tensors.append(entry)


def add_block_scales(model, entry, tensor):
    size = tensor.values.size // tensor.block_scales.values.size
    entry.quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=schema.BlockwiseQuantizationT(len(model.subgraphs[0].tensors), -1, size),
    )
    add_tensor(model, tensor.block_scales)


def set_options(entry, node):
    table = options_table(node.operator)
    if table is None:
        return
    options = getattr(schema, f"{table}T")(**node.options)
    if hasattr(schema.BuiltinOptions, table):
        entry.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        entry.builtinOptions = options
    else:
        entry.builtinOptions2Type = getattr(schema.BuiltinOptions2, table)
        entry.builtinOptions2 = options


def add_node(model, node, numbers):
    is_custom = node.custom_options is not None
    code = getattr(schema.BuiltinOperator, "CUSTOM" if is_custom else node.operator)
    entry = schema.OperatorT(
        opcodeIndex=len(model.operatorCodes),
        inputs=[numbers[tensor] for tensor in node.inputs],
        outputs=[numbers[tensor] for tensor in node.outputs],
        intermediates=[numbers[tensor] for tensor in node.intermediates] or None,
    )
    if is_custom:
        fuzz_seeds.keep("flexbuffer", node.custom_options)
        entry.customOptions = np.frombuffer(node.custom_options, np.uint8)
    else:
        set_options(entry, node)
    model.operatorCodes.append(
        schema.OperatorCodeT(
            deprecatedBuiltinCode=min(
                code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES
            ),
            builtinCode=code,
            version=FIRST_VERSIONS.get(node.operator, 1),
            customCode=node.operator if is_custom else None,
        )
    )
    model.subgraphs[0].operators.append(entry)


def build_model(nodes, outputs=None):
    """The bytes of a model, with shapes left to inference. By default its outputs are the last
    node's."""
    tensors = all_tensors(nodes)
    numbers = {None: -1} | {tensor: number for number, tensor in enumerate(tensors)}
    graph = schema.SubGraphT(
        tensors=[],
        operators=[],
        inputs=[numbers[tensor] for tensor in model_inputs(nodes)],
        outputs=[numbers[tensor] for tensor in outputs or nodes[-1].outputs],
    )
    model = schema.ModelT(
        version=3, operatorCodes=[], subgraphs=[graph], buffers=[schema.BufferT()]
    )
    for tensor in tensors:
        add_tensor(model, tensor)
    for entry, tensor in zip(list(graph.tensors), tensors, strict=True):
        if tensor.block_scales is not None:
            add_block_scales(model, entry, tensor)
    for node in nodes:
        add_node(model, node, numbers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
