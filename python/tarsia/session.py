"""A session: a model's state, memory and threads, ready to run."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tarsia import _core
from tarsia._process import Worker, claim_backends
from tarsia.errors import InvalidArgumentError
from tarsia.options import Shapes, raw_shapes
from tarsia.plans import Memory, Plan, plan_of
from tarsia.tensors import Array, Tensor, array_of, converted, position_of, tensor_of

if TYPE_CHECKING:
    from tarsia._core import RawValue


class Entry(NamedTuple):
    """An entry point: the numbers of its tensors, and a signature's names for them."""

    subgraph: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]

    def ordered(
        self, arrays: Sequence[Any], named: Mapping[str, Any], tensor_names: Sequence[str]
    ) -> tuple[Any, ...]:
        """One value for each input, in order."""
        found = dict(enumerate(arrays))
        for name, value in named.items():
            position = position_of(name, "input", self.input_names, tensor_names)
            if position in found:
                raise InvalidArgumentError(f"expected one array for input {name!r}, found two")
            found[position] = value
        if len(found) != len(tensor_names):
            names = ", ".join(map(repr, self.input_names or tensor_names))
            raise InvalidArgumentError(
                f"expected an array for each input ({names}), found {len(found)}"
            )
        return tuple([found[position] for position in range(len(found))])


class Session(Worker):
    """What `Model.session` gives. Threads that share one take turns.

    NumPy owns every array that it gives out, so they stay valid whatever becomes of the session.
    """

    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    def __init__(
        self,
        model: _core.Handle,
        entries: Mapping[str | None, Entry],
        options: dict[str, Any],
        kept: dict[int, str],
    ) -> None:
        self._handle = _core.session_create(model, options)
        super().__init__()
        self._model = model
        self._entries = entries
        self._options = options
        self._signature: str | None = options.get("signature")
        self._kept = kept
        self._kept_subgraph = entries[self._signature].subgraph
        self._kept_values: tuple[RawValue | None, ...] = ()
        # By subgraph: the signature and shapes that it was last used with.
        self._visited: dict[int, tuple[str | None, dict[int, tuple[int, ...]]]] = {}
        # By subgraph, whether it is an output, and position.
        self._buffers: dict[tuple[int, bool, int], Array] = {}
        self._describe()

    @property
    def signature(self) -> str | None:
        return self._signature

    @property
    def plan(self) -> Plan:
        with self._lock:
            return plan_of(_core.session_plan(self._live()))

    @property
    def memory(self) -> Memory:
        return self.plan.memory

    def run(self, /, *arrays: ArrayLike, **named: ArrayLike) -> Any:
        """Gives a new array for a model with one output, and otherwise a tuple of them.

        Inputs come in order or by name, and the session takes their shapes. A dense array of the
        input's type is read in place; anything else is converted.
        """
        return self._run(arrays, named)

    def invoke(self) -> None:
        """Runs from the `input_buffer`s into the `output_buffer`s."""
        with self._lock:
            inputs = tuple([self._buffer(False, i) for i in range(len(self.inputs))])
            outputs = tuple([self._buffer(True, i) for i in range(len(self.outputs))])
            late = _core.session_run(self._live(), inputs, outputs, self._kept_ids)
            for position, output in enumerate(self._complete(outputs, late)):
                self._buffers[self._entry.subgraph, True, position] = output

    def input_buffer(self, key: int | str = 0) -> Array:
        """A view of what `invoke` reads: at first zeros. A resize to another size replaces it."""
        with self._lock:
            self._live()
            position = position_of(key, "input", self._entry.input_names, self._input_names)
            return self._buffer(False, position).view()

    def output_buffer(self, key: int | str = 0) -> Array:
        """A view of what `invoke` writes. If its shape depends on data, each run replaces it."""
        with self._lock:
            self._live()
            names = [tensor.name for tensor in self.outputs]
            position = position_of(key, "output", self._entry.output_names, names)
            return self._buffer(True, position).view()

    def tensor(self, key: int | str) -> Array:
        """What one of the tensors in the `keep` option held after the last run."""
        with self._lock:
            self._live()
            keys: list[Any] = list(self._kept.values() if isinstance(key, str) else self._kept)
            if key not in keys:
                raise InvalidArgumentError(f"expected a tensor that is kept, found {key!r}")
            value = self._kept_values[keys.index(key)] if self._kept_values else None
            if value is None:
                raise InvalidArgumentError(f"expected a run that gave {key!r} a value, found none")
            return array_of(value)

    def resize(self, shapes: Shapes) -> None:
        """Gives inputs, by name or position, new shapes. State is kept."""
        raw = raw_shapes(shapes)
        with self._lock:
            try:
                _core.session_resize(self._live(), *raw)
            finally:
                self._describe()

    def select(self, signature: str | None) -> None:
        """Switches to another signature. All share the state, and each keeps its own buffers."""
        with self._lock:
            handle = self._live()
            if signature != self._signature:
                _core.session_select(handle, signature)
                self._signature = signature
                self._describe()

    def reset(self) -> None:
        """Sets the state to that of a new session."""
        with self._lock:
            _core.session_reset(self._live())

    def get_state(self, index: int) -> Array:
        """A copy of what a state tensor that is in the `keep` option holds now."""
        with self._lock:
            return array_of(_core.session_state(self._live(), index))

    def set_state(self, index: int, value: ArrayLike) -> None:
        with self._lock:
            present = self.get_state(index)
            array = converted(value, present.dtype, f"tensor {index}")
            if array.shape != present.shape:
                raise InvalidArgumentError(
                    f"tensor {index}: expected the shape {present.shape}, found {array.shape}"
                )
            _core.session_state(self._live(), index, array.tobytes())

    def cancel(self) -> None:
        """Makes the run in progress on another thread, if any, raise CancelledError."""
        self._handle.cancel()

    def _run(self, arrays: tuple[Any, ...], named: dict[str, Any]) -> Any:
        # This is the whole cost of a call on a small model, so the usual case makes few others.
        with self._lock:
            if named or len(arrays) != len(self._input_forms):
                arrays = self._entry.ordered(arrays, named, self._input_names)
            position = 0
            for shape, dtype in self._input_forms:
                array = arrays[position]
                position += 1  # noqa: SIM113
                if not (
                    type(array) is np.ndarray
                    and array.dtype is dtype
                    and array.shape == shape
                    and (flags := array.flags).c_contiguous
                    and flags.aligned
                ):
                    arrays = self._adapt(arrays)
                    break
            outputs: tuple[Array, ...] = ()
            for shape, dtype in self._output_forms:
                outputs += (np.empty(shape, dtype),)
            handle = self._live() if self._is_inherited or self._is_closed else self._handle
            late = _core.session_run(handle, arrays, outputs, self._kept_ids)
            if self._has_late_values:
                outputs = self._complete(outputs, late)
        return outputs[0] if len(outputs) == 1 else outputs

    def _adapt(self, values: tuple[Any, ...]) -> tuple[Array, ...]:
        """Makes the types those of the inputs, and the inputs' shapes those of the values."""
        arrays = tuple(
            converted(value, tensor.dtype, f"input {tensor.name!r}")
            for value, tensor in zip(values, self.inputs, strict=True)
        )
        if [array.shape for array in arrays] != [tensor.shape for tensor in self.inputs]:
            self.resize({position: array.shape for position, array in enumerate(arrays)})
        return arrays

    def _complete(
        self, outputs: tuple[Array, ...], late: tuple[RawValue | None, ...]
    ) -> tuple[Array, ...]:
        self._kept_values = late[len(outputs) :]
        pairs = zip(outputs, late, strict=False)
        return tuple([output if value is None else array_of(value) for output, value in pairs])

    def _buffer(self, is_output: bool, position: int) -> Array:
        key = (self._entry.subgraph, is_output, position)
        if key not in self._buffers:
            tensor = (self.outputs if is_output else self.inputs)[position]
            self._buffers[key] = np.zeros(tensor.shape, tensor.dtype)
        return self._buffers[key]

    def _describe(self) -> None:
        inputs, outputs = _core.session_interface(self._handle)
        entry = self._entry = self._entries[self._signature]
        self.inputs = tuple(map(tensor_of, inputs, entry.inputs))
        self.outputs = tuple(map(tensor_of, outputs, entry.outputs))
        self._input_names = [tensor.name for tensor in self.inputs]
        # Complex numbers need more alignment than NumPy's flag tells of, so they never match.
        self._input_forms: list[tuple[tuple[int, ...], Any]] = [
            (each.shape, None if each.dtype.kind == "c" else each.dtype) for each in self.inputs
        ]
        self._output_forms = [(each.shape, each.dtype) for each in self.outputs]
        is_keeping = entry.subgraph == self._kept_subgraph
        self._kept_ids: bytes = self._options.get("keep", b"") if is_keeping else b""
        self._kept_values = ()
        self._has_late_values = bool(self._kept_ids) or any(
            tensor.depends_on_data for tensor in self.outputs
        )
        shapes = {position: tensor.shape for position, tensor in enumerate(self.inputs)}
        self._visited[entry.subgraph] = (self._signature, shapes)
        self._refit_buffers()

    def _refit_buffers(self) -> None:
        for key, buffer in list(self._buffers.items()):
            subgraph, is_output, position = key
            if subgraph != self._entry.subgraph:
                continue
            tensor = (self.outputs if is_output else self.inputs)[position]
            if buffer.size == math.prod(tensor.shape):
                self._buffers[key] = buffer.reshape(tensor.shape)
            elif not tensor.depends_on_data:
                del self._buffers[key]

    def _successor(self, inherited: _core.Handle) -> _core.Handle:
        claim_backends(self._options)
        handle = _core.session_create(self._model, self._options)
        for signature, shapes in self._visited.values():
            _core.session_select(handle, signature)
            _core.session_resize(handle, *raw_shapes(shapes))
        _core.session_select(handle, self._signature)
        # A fork in the middle of another thread's run leaves no state worth having.
        if not inherited.is_busy():
            _core.session_copy_state(handle, inherited)
        return handle
