"""libonert.so through ctypes."""

import ctypes
import os
from ctypes import Structure, byref, c_float, c_int32, c_size_t, c_uint32, c_void_p
from pathlib import Path

import numpy as np
from session import BINARY

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = BINARY.resolve().parent / "lib" / "libonert.so"
OK, ERROR, UNEXPECTED_NULL, INVALID_STATE = range(4)
# By NNFW_TYPE.
TYPES = (np.float32, np.int32, np.uint8, np.bool, np.uint8, np.int64, np.int8, np.int16)
CHANNELS_LAST, CHANNELS_FIRST = 1, 2


class TensorInfo(Structure):
    _fields_ = (("dtype", c_int32), ("rank", c_int32), ("dims", c_int32 * 6))


class TrainInfo(Structure):
    _fields_ = (
        ("learning_rate", c_float),
        ("batch_size", c_uint32),
        ("loss", c_int32),
        ("reduction", c_int32),
        ("optimizer", c_int32),
        ("trainable", c_int32),
    )


def argument(value):
    if isinstance(value, np.ndarray):
        return c_void_p(value.ctypes.data)
    if isinstance(value, Structure | c_uint32 | c_float):
        return byref(value)
    return os.fsencode(value) if isinstance(value, str | Path) else value


class Session:
    """`session.prepare()` calls nnfw_prepare, and asserts the `status` that it gives."""

    def __init__(self, path):
        self.library = ctypes.CDLL(str(LIBRARY))
        self.handle = c_void_p()
        assert self.library.nnfw_create_session(byref(self.handle)) == OK
        self.load_model_from_file(path)

    def __getattr__(self, name):
        def make(*values, status=OK):
            function = getattr(self.library, f"nnfw_{name}")
            assert function(self.handle, *map(argument, values)) == status, name

        return make

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close_session()

    def describe(self, side, index=0):
        """Zeros of the type and shape."""
        info = TensorInfo()
        getattr(self, f"{side}_tensorinfo")(index, info)
        return np.zeros(info.dims[: info.rank], TYPES[info.dtype])

    def shape(self, side, index=0):
        info = TensorInfo()
        getattr(self, f"{side}_tensorinfo")(index, info)
        return tuple(info.dims[: info.rank])

    def reshape(self, shape, index=0):
        self.set_input_tensorinfo(index, TensorInfo(0, len(shape), shape))

    def infer(self, *inputs):
        """Output 0, which must already have its shape."""
        inputs = [np.ascontiguousarray(values) for values in inputs]
        output = self.describe("output")
        for index, values in enumerate(inputs):
            self.set_input(index, TYPES.index(values.dtype), values, c_size_t(values.nbytes))
        self.set_output(0, TYPES.index(output.dtype), output, c_size_t(output.nbytes))
        self.run()
        return output


def link_options(prefix, name):
    (library,) = prefix.rglob(f"lib{name}.so")
    return [f"-L{library.parent}", f"-Wl,-rpath,{library.parent}", f"-l{name}"]
