"""A model as tarsia.litert sees it: numbered tensors that are resized, and then allocated."""

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tarsia.errors import Error
from tarsia.model import Model
from tarsia.options import Options
from tarsia.session import Session
from tarsia.tensors import Array, Quantization, Tensor

_NOT_QUANTIZED = Quantization((), (), 0)
# What LiteRT reports for the types that NumPy lacks.
_STAND_INS = {"int4": np.int8, "int2": np.int8, "opaque": np.object_}


class Engine:
    """The session that all subgraphs share. The first of them to be allocated makes it."""

    def __init__(self, model: Model, options: Options, preserves_tensors: bool) -> None:
        self.model = model
        self.options = options
        self.preserves_tensors = preserves_tensors
        self.session: Session | None = None

    def select(self, signature: str | None) -> Session:
        assert self.session is not None
        self.session.select(signature)
        return self.session


class Subgraph:
    """Raises ValueError for misuse of a tensor, and RuntimeError if it cannot resize or run."""

    def __init__(self, engine: Engine, number: int) -> None:
        self._engine = engine
        self._number = number
        signatures = engine.model.signatures.values()
        names = (each.name for each in signatures if each.subgraph == number and number != 0)
        self._signature = next(names, None)
        self.inputs, self.outputs = engine.model._interfaces[number]
        self._is_allocated = False
        # By tensor number. Shapes are those that may differ from the file's.
        self._shapes: dict[int, tuple[int, ...]] = {}
        self._buffers: dict[int, Array] = {}
        # The positions of outputs, and the numbers of other tensors, that each run gives anew.
        self._dynamic_outputs: list[int] = []
        self._preserved: list[int] = []
        self._variables: list[int] = []

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        return self._engine.model.subgraph_tensors(self._number)

    @cached_property
    def _handles(self) -> set[int]:
        """Those of resource variables, which are numbers here and objects in LiteRT."""
        nodes = self._engine.model.nodes(self._number)
        return {node.outputs[0] for node in nodes if node.operator == "var_handle"}

    def details(self, index: int) -> dict[str, Any]:
        tensor, shape = self._tensor(index), self._shape(index)
        signature = [
            -1 if axis in tensor.dynamic_axes else size for axis, size in enumerate(tensor.shape)
        ]
        encoding = tensor.quantization or _NOT_QUANTIZED
        type_name = "opaque" if tensor.index in self._handles else tensor.type_name
        is_uniform = len(encoding.scales) == 1
        return {
            "name": tensor.name,
            "index": tensor.index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(signature if tensor.dynamic_axes else shape, np.int32),
            "dtype": _STAND_INS.get(type_name, tensor.dtype.type),
            "quantization": (encoding.scales[0], encoding.zero_points[0])
            if is_uniform
            else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(encoding.scales, np.float32),
                "zero_points": np.array(encoding.zero_points, np.int32),
                "quantized_dimension": encoding.axis,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def data(self, index: int) -> Array:
        """The tensor's buffer; or for a constant or a variable, a read-only copy."""
        tensor = self._tensor(index)
        if tensor.index in self._buffers:
            return self._buffers[tensor.index]
        value: Array | None
        try:
            if tensor.index in self._variables:
                value = self._engine.select(self._signature).get_state(tensor.index)
            else:
                value = self._engine.model.constant(tensor.index, self._number)
        except Error as error:
            raise ValueError(f"tensor {index}: {error}") from error
        if value is None:
            raise ValueError(
                f"tensor {index} has no data: call allocate_tensors() first, and for an "
                "intermediate tensor, invoke() with experimental_preserve_all_tensors=True"
            )
        value.flags.writeable = False
        return value

    def write(self, index: int, value: ArrayLike) -> None:
        array, target = np.asarray(value), self.data(index)
        if not np.can_cast(array.dtype, target.dtype, "equiv") or array.shape != target.shape:
            raise ValueError(
                f"input {index} ({self.tensors[index].name!r}): expected "
                f"{target.dtype}{list(target.shape)}, found {array.dtype}{list(array.shape)}"
            )
        if target.flags.writeable:
            target[...] = array
        elif index in self._variables:
            self._engine.select(self._signature).set_state(index, array)
        else:
            raise ValueError(f"expected a tensor that can be set, found the constant {index}")

    def resize(self, index: int, sizes: Sequence[int], is_strict: bool = False) -> None:
        index, shape = operator.index(index), tuple(sizes)
        if index not in self.inputs:
            raise RuntimeError(f"expected one of the inputs {list(self.inputs)}, found {index}")
        if min(shape, default=0) < 0:
            raise RuntimeError(f"input {index}: expected no negative size, found {list(shape)}")
        if is_strict:
            signature = self.details(index)["shape_signature"].tolist()
            pairs = zip(signature, shape, strict=False)
            if len(shape) != len(signature) or any(old not in (-1, new) for old, new in pairs):
                raise RuntimeError(f"input {index}: expected {signature}, found {list(shape)}")
        if shape != self._shape(index):
            self._shapes[index] = shape
            self._buffers.pop(index, None)
            self._is_allocated = False

    def allocate(self) -> None:
        if self._is_allocated:
            return
        shapes = {position: self._shape(index) for position, index in enumerate(self.inputs)}
        try:
            if self._engine.session is None:
                self._create_session(shapes)
            session = self._engine.select(self._signature)
            session.resize(shapes)
        except Error as error:
            raise RuntimeError(str(error)) from error
        self._buffers.clear()
        self._dynamic_outputs.clear()
        for position, output in enumerate(session.outputs):
            if output.depends_on_data:
                self._dynamic_outputs.append(position)
            else:
                self._show(output.index, session.output_buffer(position))
        # Last, so that a tensor that is both an input and an output shows the input's data.
        for position, index in enumerate(self.inputs):
            self._show(index, session.input_buffer(position))
        self._is_allocated = True

    def invoke(self) -> None:
        if not self._is_allocated:
            raise RuntimeError("expected allocate_tensors() before a run, and after a resize")
        try:
            session = self._engine.select(self._signature)
            session.invoke()
            for position in self._dynamic_outputs:
                self._show(self.outputs[position], session.output_buffer(position))
            for index in self._preserved:
                self._show(index, session.tensor(index))
        except Error as error:
            raise RuntimeError(str(error)) from error

    def _create_session(self, shapes: dict[int, tuple[int, ...]]) -> None:
        engine = self._engine
        ports = {*self.inputs, *self.outputs}
        inner = {each.index: each for each in self.tensors if each.index not in ports}
        variables = [index for index, tensor in inner.items() if tensor.is_state]
        nodes = engine.model.nodes(self._number) if engine.preserves_tensors else ()
        preserved = [
            index
            for node in nodes
            for index in node.outputs
            if index in inner and inner[index].dtype.itemsize and not inner[index].is_state
        ]
        own: Options = {
            "signature": self._signature,
            "shapes": shapes,
            "keep": variables + preserved,
        }
        engine.session = engine.model.session(**(engine.options | own))
        self._variables, self._preserved = variables, preserved

    def _show(self, index: int, buffer: Array) -> None:
        self._buffers[index] = buffer
        self._shapes[index] = buffer.shape

    def _tensor(self, index: int) -> Tensor:
        if not 0 <= operator.index(index) < len(self.tensors):
            raise ValueError(f"expected a tensor index below {len(self.tensors)}, found {index}")
        return self.tensors[index]

    def _shape(self, index: int) -> tuple[int, ...]:
        return self._shapes.get(index, self.tensors[index].shape)
