"""LiteRT's Python interpreter, on Tarsia. docs/switching.md lists the differences.

from tarsia.litert import Interpreter  # was: from ai_edge_litert.interpreter import Interpreter
"""

from __future__ import annotations

import enum
import operator
import os
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from tarsia._subgraphs import Engine, Subgraph
from tarsia.errors import Error
from tarsia.model import Model, load
from tarsia.options import Options
from tarsia.tensors import Array

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]

_MOST_THREADS = 256  # TARSIA_MAX_THREADS


class OpResolverType(enum.Enum):
    """BUILTIN_REF is the reference backend, and the others are the CPU's."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class Interpreter:
    """One thread at a time may use it."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        options = _session_options(num_threads, experimental_op_resolver_type)
        model = _open(model_path, model_content)
        if experimental_delegates:
            warnings.warn("delegates are ignored: Tarsia runs the model itself", stacklevel=2)
        self.experimental_compress_quantization_zero_points = (
            experimental_compress_quantization_zero_points
        )
        self._engine = Engine(model, options, experimental_preserve_all_tensors)
        self._subgraphs = [Subgraph(self._engine, index) for index in range(model.subgraph_count)]
        self._main = self._subgraphs[0]
        self._loans: weakref.WeakSet[_Loan] = weakref.WeakSet()

    def num_subgraphs(self) -> int:
        return len(self._subgraphs)

    def get_input_details(self) -> list[dict[str, Any]]:
        return [self._main.details(index) for index in self._main.inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        return [self._main.details(index) for index in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        subgraph = self._subgraph(subgraph_index)
        return [subgraph.details(tensor.index) for tensor in subgraph.tensors]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": sorted(signature.inputs), "outputs": sorted(signature.outputs)}
            for key, signature in self._engine.model.signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """A model with exactly one signature needs no key."""
        keys = list(self._engine.model.signatures)
        is_implied = signature_key is None and len(keys) == 1
        return SignatureRunner(self, keys[0] if is_implied else signature_key)

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """Needs `allocate_tensors` afterwards. If strict, only dynamic axes may change."""
        self._check_loans()
        sizes = np.array(tensor_size, np.int32)
        if sizes.ndim != 1:
            raise ValueError(f"expected a list of sizes, found {sizes.tolist()}")
        self._main.resize(input_index, sizes.tolist(), strict)

    def allocate_tensors(self) -> None:
        self._check_loans()
        self._main.allocate()

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies a value of exactly the tensor's type and shape."""
        self._main.write(tensor_index, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """Gives a copy."""
        return self._subgraph(subgraph_index).data(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a view of the tensor. Keep the function, and not the view."""

        def view() -> Array:
            loan = _Loan(self._main.data(tensor_index))
            self._loans.add(loan)
            return np.asarray(loan)

        return view

    def invoke(self) -> None:
        self._check_loans()
        self._main.invoke()

    def reset_all_variables(self) -> None:
        if self._engine.session is not None:
            self._engine.session.reset()

    def _subgraph(self, index: int) -> Subgraph:
        if not 0 <= operator.index(index) < len(self._subgraphs):
            raise ValueError(f"expected a subgraph below {len(self._subgraphs)}, found {index}")
        return self._subgraphs[index]

    def _check_loans(self) -> None:
        """A held view could do no harm to memory here, but it could silently go stale."""
        if self._loans:
            raise RuntimeError(
                "found at least 1 reference to internal data: keep the function that tensor() "
                "gives, and no array that comes from it"
            )


class SignatureRunner:
    """Runs a signature on arrays by name, whose shapes it takes, and gives copies by name."""

    def __init__(
        self, interpreter: Interpreter | None = None, signature_key: str | None = None
    ) -> None:
        if interpreter is None:
            raise ValueError("expected an interpreter, found None")
        signatures = interpreter._engine.model.signatures
        if signature_key is None or signature_key not in signatures:
            raise ValueError(
                f"expected one of the signatures {sorted(signatures)}, found {signature_key!r}"
            )
        signature = signatures[signature_key]
        self._subgraph = interpreter._subgraph(signature.subgraph)
        self._inputs = {name: signature.inputs[name].index for name in sorted(signature.inputs)}
        self._outputs = {name: signature.outputs[name].index for name in sorted(signature.outputs)}

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, Array]:
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"expected the inputs {list(self._inputs)}, found {list(inputs)}")
        for name, value in inputs.items():
            self._subgraph.resize(self._inputs[name], np.shape(value))
        self._subgraph.allocate()
        for name, value in inputs.items():
            self._subgraph.write(self._inputs[name], value)
        self._subgraph.invoke()
        return {name: self._subgraph.data(index).copy() for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._subgraph.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._subgraph.details(index) for name, index in self._outputs.items()}


def load_delegate(library: str, options: Mapping[str, object] | None = None) -> NoReturn:
    """Fails as for a device that is absent, so that a script falls back on the CPU."""
    raise ValueError(f"Failed to load delegate from {library}: Tarsia runs the model itself")


class _Loan:
    """The base of a view, and so of all its slices: it lives as long as any of them."""

    def __init__(self, array: Array) -> None:
        self._array = array
        self.__array_interface__ = array.__array_interface__


def _session_options(threads: int | None, resolver: OpResolverType) -> Options:
    if not isinstance(resolver, OpResolverType):
        raise ValueError(f"expected a tarsia.litert.OpResolverType, found {resolver!r}")
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise ValueError(f"expected num_threads to be an int from 1, found {threads!r}")
    return {
        "threads": min(threads or 1, _MOST_THREADS),
        "backends": "reference" if resolver is OpResolverType.BUILTIN_REF else "cpu",
        "free_shapes": True,
    }


def _open(path: str | os.PathLike[str] | None, content: bytes | None) -> Model:
    if bool(path) == bool(content):
        found = "both" if path else "neither"
        raise ValueError(f"expected one of model_path and model_content, found {found}")
    if content and not isinstance(content, bytes):
        raise TypeError(f"expected bytes as model_content, found {type(content).__name__}")
    try:
        return load(content or os.fsdecode(path or ""))
    except Error as error:
        raise ValueError(str(error)) from error
