"""The few calls of libtarsia.so that the benchmark needs. The structs mirror include/tarsia/."""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_int32, c_size_t, c_void_p
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

OK = 0
UNSUPPORTED = 3
ERROR_CAPACITY = 1024
MAX_RANK = 8
MEMORY_MIN = 1
FUSION_EPILOGUES = 1
EXECUTOR_PARALLEL = 2


class TarsiaError(Exception):
    """A call failed."""


class UnsupportedError(TarsiaError):
    """The model is valid, but Tarsia cannot run it."""


class Error(ctypes.Structure):
    _fields_ = (("status", c_int), ("message", ctypes.c_char * ERROR_CAPACITY))

    def exception(self) -> TarsiaError:
        kind = UnsupportedError if self.status == UNSUPPORTED else TarsiaError
        return kind(self.message.decode(errors="replace"))


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_int32), ("dimensions", c_int32 * MAX_RANK))


class Tensor(ctypes.Structure):
    """The leading members of tarsia_tensor."""

    _fields_ = (("name", c_char_p), ("type", c_int), ("shape", Shape))


class InputShape(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("index", c_size_t), ("shape", Shape))


def input_shapes(shapes: Sequence[Sequence[int]]) -> ctypes.Array[InputShape]:
    """For the first inputs."""
    items = [InputShape(None, n, Shape(len(s), tuple(s))) for n, s in enumerate(shapes)]
    return (InputShape * len(items))(*items)


class IdList(ctypes.Structure):
    _fields_ = (("ids", POINTER(c_int32)), ("count", c_size_t))


class Form(ctypes.Structure):
    _fields_ = (("layout", c_int), ("as_float", c_bool))


class Options(ctypes.Structure):
    _fields_ = (
        ("threads", c_int32),
        ("backends", c_char_p),
        ("isa", c_char_p),
        ("signature", c_char_p),
        ("shapes", POINTER(InputShape)),
        ("shape_count", c_size_t),
        ("form", Form),
        ("port_forms", c_void_p),
        ("port_form_count", c_size_t),
        ("kept_tensors", IdList),
        ("caller_arena", c_bool),
        ("caller_buffers", c_bool),
        ("profile", c_bool),
        ("unpacked_weights", c_bool),
        ("memory", c_int),
        ("arena_budget", c_size_t),
        ("fusion", c_int),
        ("cache_bytes", c_size_t),
        ("pool_limit", c_size_t),
        ("weight_file", c_char_p),
        ("free_shapes", c_bool),
        ("placement", c_void_p),
        ("observer", c_void_p),
        ("executor", c_int),
        ("reserved", c_void_p * 11),
    )


class Memory(ctypes.Structure):
    """The leading members of tarsia_memory."""

    _fields_ = (("arena_bytes", c_size_t), ("io_bytes", c_size_t), ("state_bytes", c_size_t))


class CoreLimit(ctypes.Structure):
    _fields_ = (("float32", ctypes.c_double), ("int8", ctypes.c_double))


# Each function's result type, then its parameters' types.
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "tarsia_version": (c_char_p,),
    "tarsia_model_open_file": (c_int, c_char_p, c_void_p, POINTER(c_void_p), POINTER(Error)),
    "tarsia_model_close": (None, c_void_p),
    "tarsia_session_create": (c_int, c_void_p, POINTER(Options), POINTER(c_void_p), POINTER(Error)),
    "tarsia_session_destroy": (None, c_void_p),
    "tarsia_session_program": (c_void_p, c_void_p),
    "tarsia_session_input_data": (c_void_p, c_void_p, c_size_t),
    "tarsia_session_output": (c_void_p, c_void_p, c_size_t),
    "tarsia_session_output_data": (c_void_p, c_void_p, c_size_t),
    "tarsia_session_run": (c_int, c_void_p, POINTER(Error)),
    "tarsia_program_input": (c_void_p, c_void_p, c_size_t),
    "tarsia_program_isa": (c_char_p, c_void_p),
    "tarsia_program_memory": (POINTER(Memory), c_void_p),
    "tarsia_tensor_bytes": (c_size_t, c_void_p),
    "tarsia_type_name": (c_char_p, c_int),
    "tarsia_isa_name": (c_char_p, c_size_t, POINTER(c_bool)),
}


def load_library(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    for name, (result, *parameters) in PROTOTYPES.items():
        function = getattr(library, name)
        function.restype = result
        function.argtypes = parameters
    return library


def usable_isas(library: ctypes.CDLL) -> list[str]:
    names = []
    usable = c_bool()
    index = 0
    while name := library.tarsia_isa_name(index, byref(usable)):
        if usable:
            names.append(name.decode())
        index += 1
    return names


def array_at(library: ctypes.CDLL, tensor: int, address: int) -> NDArray[Any]:
    """A view of a tensor's data."""
    description = Tensor.from_address(tensor)
    dtype = np.dtype(library.tarsia_type_name(description.type).decode())
    shape = description.shape.dimensions[: description.shape.rank]
    memory = (ctypes.c_char * (dtype.itemsize * int(np.prod(shape)))).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


def read_outputs(library: ctypes.CDLL, session: c_void_p) -> list[NDArray[Any]]:
    arrays: list[NDArray[Any]] = []
    while tensor := library.tarsia_session_output(session, len(arrays)):
        address = library.tarsia_session_output_data(session, len(arrays))
        arrays.append(array_at(library, tensor, address).copy())
    return arrays


class Session:
    """A model and one session of it. Use it in a `with` statement."""

    def __init__(self, library: ctypes.CDLL, path: Path, options: Options) -> None:
        self._library = library
        self._model = c_void_p()
        self._session = c_void_p()
        self._error = Error()
        status = library.tarsia_model_open_file(bytes(path), None, self._model, self._error)
        if status == OK:
            status = library.tarsia_session_create(self._model, options, self._session, self._error)
        if status != OK:
            library.tarsia_model_close(self._model)
            raise self._error.exception()
        self._program = library.tarsia_session_program(self._session)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._library.tarsia_session_destroy(self._session)
        self._library.tarsia_model_close(self._model)

    @property
    def isa(self) -> str:
        return str(self._library.tarsia_program_isa(self._program).decode())

    @property
    def arena_bytes(self) -> int:
        return int(self._library.tarsia_program_memory(self._program).contents.arena_bytes)

    @property
    def working_set_bytes(self) -> int:
        memory = self._library.tarsia_program_memory(self._program).contents
        return int(memory.arena_bytes + memory.io_bytes + memory.state_bytes)

    def set_inputs(self, values: Sequence[NDArray[Any]]) -> None:
        for index, value in enumerate(values):
            tensor = self._library.tarsia_program_input(self._program, index)
            expected = self._library.tarsia_tensor_bytes(tensor) if tensor else 0
            if value.nbytes != expected:
                raise TarsiaError(f"input {index}: expected {expected} bytes, found {value.nbytes}")
            buffer = self._library.tarsia_session_input_data(self._session, index)
            ctypes.memmove(buffer, value.tobytes(), expected)

    def run(self) -> None:
        if self._library.tarsia_session_run(self._session, self._error) != OK:
            raise self._error.exception()

    def outputs(self) -> list[NDArray[Any]]:
        return read_outputs(self._library, self._session)
