"""A session of libtarsia.so, for tests that run a model more than once."""

import os
from ctypes import byref, c_size_t, c_void_p
from functools import cache
from pathlib import Path

import fuzz_seeds

from bench.libtarsia import Error, Options, array_at, input_shapes, load_library, read_outputs

BINARY = Path(os.environ.get("TARSIA_BINARY", Path(__file__).parents[2] / "build" / "tarsia"))


@cache
def library():
    return load_library(BINARY.resolve().parent / "lib" / "libtarsia.so")


def call(name, *arguments):
    error = Error()
    if getattr(library(), name)(*arguments, byref(error)) != 0:
        raise error.exception()


class Session:
    """Takes a model's bytes or path, and members of Options. Failures are TarsiaError."""

    def __init__(self, model, **options):
        self.data = model if isinstance(model, bytes) else Path(model).read_bytes()
        self.model, self.handle = c_void_p(), c_void_p()
        fuzz_seeds.keep_model(self.data)
        options = {key: v.encode() if isinstance(v, str) else v for key, v in options.items()}
        call(
            "tarsia_model_open_buffer", self.data, c_size_t(len(self.data)), None, byref(self.model)
        )
        call("tarsia_session_create", self.model, Options(**options), byref(self.handle))

    def __del__(self):
        library().tarsia_session_destroy(self.handle)
        library().tarsia_model_close(self.model)

    @property
    def program(self):
        return c_void_p(library().tarsia_session_program(self.handle))

    def inputs(self):
        """The session's own buffers."""
        arrays = []
        while tensor := library().tarsia_program_input(self.program, len(arrays)):
            address = library().tarsia_session_input_data(self.handle, len(arrays))
            arrays.append(array_at(library(), tensor, address))
        return arrays

    def outputs(self):
        return read_outputs(library(), self.handle)

    def resize(self, *shapes):
        """Gives the first inputs these shapes."""
        call("tarsia_session_resize", self.handle, input_shapes(shapes), c_size_t(len(shapes)))

    def select(self, signature):
        call("tarsia_session_select", self.handle, signature.encode())

    def reset(self):
        call("tarsia_session_reset", self.handle)

    def run(self, *values):
        for buffer, value in zip(self.inputs(), values, strict=True):
            assert (buffer.shape, buffer.dtype) == (value.shape, value.dtype)
            buffer[...] = value
        call("tarsia_session_run", self.handle)
        return self.outputs()
