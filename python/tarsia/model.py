"""A model: what a file holds, and the packed weights that its sessions share."""

from __future__ import annotations

import os
import tempfile
from array import array
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tarsia import _core
from tarsia._process import claim_backends
from tarsia.errors import InvalidArgumentError, InvalidModelError
from tarsia.options import Options, given_options, raw_options, size_of
from tarsia.plans import Plan, plan_of
from tarsia.session import Entry, Session
from tarsia.tensors import Array, Tensor, array_of, position_of, tensor_of

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview


@dataclass(frozen=True)
class Signature:
    """A named entry point, with its own names for the inputs and outputs of a subgraph."""

    name: str
    subgraph: int
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


@dataclass(frozen=True)
class Node:
    operator: str
    inputs: tuple[int, ...]  # numbers of tensors; -1 for one that is left out
    outputs: tuple[int, ...]
    unsupported: str | None  # why it cannot be run


def load(source: Source, *, memory_limit: int | None = None, **options: Unpack[Options]) -> Model:
    """Opens a .tflite, .circle or .onnx model or an nnpackage, from its path or its bytes.

    The options are the defaults of its runs, sessions and plans. A file is mapped, and must not
    change while the model is in use. `memory_limit` caps the bytes that the model and all its
    sessions and trainers hold at once.
    """
    return Model(source, memory_limit=memory_limit, **options)


class Model:
    """What `load` gives. Threads may share it, and it can be pickled."""

    def __init__(
        self, source: Source, *, memory_limit: int | None = None, **options: Unpack[Options]
    ) -> None:
        self._options = given_options(options, Options)
        raw_options(self._options)
        self._memory_limit = size_of(memory_limit or 0, "memory_limit")
        self._source: Path | bytes
        if isinstance(source, str | os.PathLike):
            self._handle = _core.model_open(os.fsencode(source), True, self._memory_limit)
            self._source = Path(source).absolute()
        elif isinstance(source, bytes | bytearray | memoryview):
            # What is verified must not change, so all but bytes are copied.
            self._source = bytes(source)
            self._handle = _core.model_open(self._source, False, self._memory_limit)
        else:
            raise TypeError(f"expected a path or bytes, found {type(source).__name__}")
        self.format, signatures, self._interfaces = _core.model_describe(self._handle)
        self._entries: dict[str | None, Entry] = {
            name: Entry(subgraph, *self._interfaces[subgraph], input_names, output_names)
            for name, subgraph, input_names, output_names in signatures
        }
        named = (entry for entry in self._entries.values() if entry.subgraph == 0)
        self._entries[None] = next(named, Entry(0, *self._interfaces[0], (), ()))
        self._package_files: dict[str, bytes] | None = None

    @cached_property
    def inputs(self) -> tuple[Tensor, ...]:
        """As the file declares them, for the signature that the options name."""
        entry = self._entry(self._options)
        return self._describe(entry.subgraph, entry.inputs)

    @cached_property
    def outputs(self) -> tuple[Tensor, ...]:
        entry = self._entry(self._options)
        return self._describe(entry.subgraph, entry.outputs)

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        def named(subgraph: int, names: tuple[str, ...], ids: tuple[int, ...]) -> dict[str, Tensor]:
            return dict(zip(names, self._describe(subgraph, ids), strict=True))

        return {
            name: Signature(
                name,
                entry.subgraph,
                named(entry.subgraph, entry.input_names, entry.inputs),
                named(entry.subgraph, entry.output_names, entry.outputs),
            )
            for name, entry in self._entries.items()
            if name is not None
        }

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        """All of the first subgraph's."""
        return self.subgraph_tensors(0)

    @cached_property
    def unsupported(self) -> tuple[str, ...]:
        """Each operator that cannot be run, with the reason."""
        nodes = (node for index in range(self.subgraph_count) for node in self.nodes(index))
        reasons = (f"{node.operator}: {node.unsupported}" for node in nodes if node.unsupported)
        return tuple(dict.fromkeys(reasons))

    @property
    def subgraph_count(self) -> int:
        return len(self._interfaces)

    def subgraph_tensors(self, subgraph: int) -> tuple[Tensor, ...]:
        described = _core.model_tensors(self._handle, subgraph)
        return tuple(tensor_of(raw, index) for index, raw in enumerate(described))

    def nodes(self, subgraph: int = 0) -> tuple[Node, ...]:
        return tuple(Node(*raw) for raw in _core.model_nodes(self._handle, subgraph))

    def constant(self, index: int, subgraph: int = 0) -> Array | None:
        """A copy of a tensor's value, or None if only a run gives it one."""
        raw = _core.model_constant(self._handle, subgraph, index)
        return None if raw is None else array_of(raw)

    def run(self, /, *arrays: ArrayLike, **named: ArrayLike) -> Any:
        """As `Session.run`, in a session that the first call makes and all calls share."""
        session = self.__dict__.get("_session")
        if session is None:
            session = self.__dict__.setdefault("_session", self._first_session(arrays, named))
        return session._run(arrays, named)

    def session(self, **options: Unpack[Options]) -> Session:
        """A session with state, memory and threads of its own."""
        raw, kept = self._prepare(options)
        return Session(self._handle, self._entries, raw, kept)

    def plan(self, **options: Unpack[Options]) -> Plan:
        """The steps and the exact memory that a session would have, without making one."""
        return plan_of(_core.model_plan(self._handle, self._prepare(options)[0]))

    def __repr__(self) -> str:
        def listing(ids: tuple[int, ...]) -> str:
            return ", ".join(f"{each.dtype}{list(each.shape)}" for each in self._describe(0, ids))

        inputs, outputs = self._interfaces[0]
        return f"<tarsia.Model, {self.format}: {listing(inputs)} -> {listing(outputs)}>"

    def __reduce__(self) -> tuple[Callable[..., Model], tuple[Any, ...]]:
        """The contents travel, so the receiver needs none of the files. State does not."""
        options = {**self._options, "memory_limit": self._memory_limit}
        if isinstance(self._source, bytes):
            return _from_bytes, (self._source, options)
        if self.format == "nnpackage":
            if self._package_files is None and not self._source.is_dir():
                return _from_bytes, (self._source.read_bytes(), options)
            names = _core.model_package_files(self._handle)
            folder = self._source
            files = self._package_files or {name: (folder / name).read_bytes() for name in names}
            return _from_files, (files, ".", options)
        contents = _core.model_bytes(self._handle)
        if files := dict(_core.model_data_files(self._handle)):
            name = self._source.name
            return _from_files, ({**files, name: contents}, name, options)
        return _from_bytes, (contents, options)

    def _first_session(self, arrays: tuple[ArrayLike, ...], named: dict[str, ArrayLike]) -> Session:
        """It starts with the arrays' shapes: a model's defaults need not agree with each other."""
        entry = self._entry(self._options)
        names = [tensor.name for tensor in self.inputs]
        given = entry.ordered(arrays, named, names)
        return self.session(shapes={index: np.shape(each) for index, each in enumerate(given)})

    def _describe(self, subgraph: int, ids: tuple[int, ...]) -> tuple[Tensor, ...]:
        return tuple(tensor_of(_core.model_tensors(self._handle, subgraph, i)[0], i) for i in ids)

    def _entry(self, options: Mapping[str, Any]) -> Entry:
        signature = options.get("signature")
        if signature not in self._entries:
            known = ", ".join(map(repr, self.signatures))
            raise InvalidArgumentError(
                f"expected one of the signatures ({known}), found {signature!r}"
            )
        return self._entries[signature]

    def _prepare(self, options: Options) -> tuple[dict[str, Any], dict[int, str]]:
        """The options for the extension, and the names of the kept tensors by their numbers."""
        raw = raw_options(self._options | given_options(options, Options))
        claim_backends(raw)
        kept = {}
        if "keep" in raw:
            keys = [raw["keep"]] if isinstance(raw["keep"], str) else raw["keep"]
            tensors = _core.model_tensors(self._handle, self._entry(raw).subgraph)
            names = [tensor[0] for tensor in tensors]
            kept = {i: names[i] for i in (position_of(key, "tensor", names) for key in keys)}
            raw["keep"] = array("i", kept).tobytes()
        return raw, kept


def _from_bytes(contents: bytes, options: dict[str, Any]) -> Model:
    return Model(contents, **options)


def _from_files(files: dict[str, bytes], main: str, options: dict[str, Any]) -> Model:
    """The library maps the files, so they need their names only while it opens them."""
    with tempfile.TemporaryDirectory(prefix="tarsia-") as folder:
        for name, contents in files.items():
            path = Path(os.path.normpath(Path(folder, name)))
            if not path.is_relative_to(folder):
                raise InvalidModelError(
                    f"expected a path within the model's folder, found {name!r}"
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)
        model = Model(Path(folder, main), **options)
    if model.format == "nnpackage":
        model._package_files = files
    return model
