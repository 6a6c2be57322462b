"""TensorFlow Lite's C API through ctypes, from our library or from TensorFlow's own."""

import ctypes
from ctypes import POINTER, Structure, c_bool, c_char_p, c_float, c_int, c_size_t, c_void_p
from importlib.resources import files

import numpy as np
from session import BINARY

OURS = BINARY.resolve().parent / "lib" / "libtensorflowlite_c.so"
# A build of TensorFlow Lite 2.17.
THEIRS = files("pymicro_wakeword") / "lib" / "libtensorflowlite_c.so"
OK, ERROR, CANCELLED = 0, 1, 8


class Params(Structure):
    _fields_ = (("scale", c_float), ("zero_point", c_int))


class Affine(Structure):
    _fields_ = (("scale", c_void_p), ("zero_point", c_void_p), ("axis", c_int))


class Tensor(Structure):
    _fields_ = (
        ("type", c_int),
        ("data", c_void_p),
        ("dims", c_void_p),
        ("params", Params),
        ("allocation_type", c_int),
        ("bytes", c_size_t),
        ("allocation", c_void_p),
        ("name", c_char_p),
        ("delegate", c_void_p),
        ("buffer_handle", c_int),
        ("data_is_stale", c_bool),
        ("is_variable", c_bool),
        ("quantization_type", c_int),
        ("affine", POINTER(Affine)),
        ("sparsity", c_void_p),
        ("dims_signature", c_void_p),
    )


class XnnpackOptions(Structure):
    _fields_ = (
        ("num_threads", c_int),
        ("flags", c_int),
        ("weights_cache", c_void_p),
        ("handle_variable_ops", c_bool),
        ("weight_cache_file_path", c_char_p),
    )


class Handle(c_void_p):
    """As a subclass it stays a pointer when it is returned."""


# By the end of a function's name. The rest give an int.
RESULTS = {
    ("Create", "FromFile", "Copy", "Runner", "TensorData"): Handle,
    ("GetTensor", "GetInputTensor", "GetOutputTensor", "GetVariableTensor"): POINTER(Tensor),
    ("Name", "Key", "TfLiteVersion"): c_char_p,
    ("Indices",): POINTER(c_int),
    ("ByteSize",): c_size_t,
    ("QuantizationParams",): Params,
    ("OptionsDefault",): XnnpackOptions,
}


def counted_array(address, kind):
    count = c_int.from_address(address).value if address else 0
    return list((kind * count).from_address(address + 4)) if count else []


class Library:
    """`library.ModelCreate` is TfLiteModelCreate."""

    def __init__(self, path):
        self.loaded = ctypes.CDLL(str(path))

    def __getattr__(self, name):
        function = getattr(self.loaded, f"TfLite{name}")
        kinds = (kind for ends, kind in RESULTS.items() if function.__name__.endswith(ends))
        function.restype = next(kinds, c_int)
        return function

    def open(self, path, options=None):
        """An interpreter, which outlives its model."""
        model = self.ModelCreateFromFile(bytes(path))
        interpreter = self.InterpreterCreate(model, options)
        self.ModelDelete(model)
        assert interpreter
        return interpreter

    def shape(self, tensor):
        return [self.TensorDim(tensor, axis) for axis in range(self.TensorNumDims(tensor))]

    def describe(self, tensor):
        """By the calls, and by the struct's members."""
        members = tensor.contents
        params = self.TensorQuantizationParams(tensor)
        affine = members.affine.contents if members.quantization_type == 1 else Affine()
        return {
            "name": (self.TensorName(tensor), members.name),
            "type": (self.TypeGetName(self.TensorType(tensor)), members.type),
            "shape": (self.shape(tensor), counted_array(members.dims, c_int)),
            "bytes": (self.TensorByteSize(tensor), members.bytes),
            "params": (params.scale, params.zero_point, members.params.scale),
            "scales": (members.quantization_type, counted_array(affine.scale, c_float)),
            "zero points": counted_array(affine.zero_point, c_int),
            "dynamic axes": [
                axis
                for axis, size in enumerate(counted_array(members.dims_signature, c_int))
                if size < 0
            ],
            "is variable": members.is_variable,
        }

    def dtype(self, tensor):
        return np.dtype(self.TypeGetName(self.TensorType(tensor)).decode().lower())

    def write(self, tensor, values):
        data = np.asarray(values, self.dtype(tensor)).tobytes()
        assert self.TensorCopyFromBuffer(tensor, data, c_size_t(len(data))) == OK

    def read(self, tensor):
        values = np.empty(self.shape(tensor), self.dtype(tensor))
        address = c_void_p(values.ctypes.data)
        assert self.TensorCopyToBuffer(tensor, address, c_size_t(values.nbytes)) == OK
        assert ctypes.string_at(tensor.contents.data, values.nbytes) == values.tobytes()
        return values


def dimensions(*sizes):
    return (c_int * len(sizes))(*sizes), len(sizes)
