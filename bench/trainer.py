"""tarsia/train.h over ctypes."""

import ctypes
from collections.abc import Sequence
from ctypes import (
    POINTER,
    byref,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_size_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.libtarsia import OK, Error, IdList, Memory, Options, Shape, Tensor

MSE, CROSS_ENTROPY, SPARSE_CROSS_ENTROPY = range(3)
MEAN, SUM = range(2)
SGD, ADAM = range(2)
WEIGHT, BIAS, SCALE = range(3)
ALL_OUTPUTS = c_size_t(-1).value

Floats = NDArray[np.float32]


class Trainable(ctypes.Structure):
    _fields_ = (
        ("all", c_bool),
        ("last_operators", c_size_t),
        ("nodes", IdList),
        ("patterns", POINTER(c_char_p)),
        ("pattern_count", c_size_t),
        ("biases_only", c_bool),
        ("tied_patterns", POINTER(c_char_p)),
        ("tied_pattern_count", c_size_t),
    )


class TrainOptions(ctypes.Structure):
    _fields_ = (
        ("run", Options),
        ("output", c_size_t),
        ("loss", c_int),
        ("reduction", c_int),
        ("batch_size", c_int32),
        ("micro_batch_size", c_int32),
        ("optimizer", c_int),
        ("learning_rate", c_float),
        ("momentum", c_float),
        ("beta1", c_float),
        ("beta2", c_float),
        ("epsilon", c_float),
        ("weight_decay", c_float),
        ("clip_norm", c_float),
        ("trainable", Trainable),
        ("classes", c_int32),
        ("pretrained_rate_factor", c_float),
        ("from_scratch", c_bool),
        ("seed", c_uint64),
        ("keep_gradients", c_bool),
        ("plan_only", c_bool),
        ("no_added_biases", c_size_t),
        ("reserved", c_void_p * 15),
    )


class Parameter(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("shape", Shape),
        ("role", c_int),
        ("node", c_int32),
        ("input", c_size_t),
        ("is_fresh", c_bool),
    )


class Batch(ctypes.Structure):
    _fields_ = (
        ("count", c_size_t),
        ("inputs", POINTER(c_void_p)),
        ("targets", c_void_p),
        ("predictions", c_void_p),
        ("sample_numbers", c_void_p),
    )


class BatchOutput(ctypes.Structure):
    _fields_ = (("targets", c_void_p), ("predictions", c_void_p), ("loss", c_double))


class DataOrder(ctypes.Structure):
    _fields_ = tuple(
        (name, c_uint64) for name in ("sample_count", "fingerprint", "seed", "epoch", "position")
    )


class Normalization(ctypes.Structure):
    _fields_ = (("count", c_size_t), ("means", c_float * 4), ("deviations", c_float * 4))


class ExportOptions(ctypes.Structure):
    _fields_ = (
        ("format", c_char_p),
        ("labels", POINTER(c_char_p)),
        ("label_count", c_size_t),
        ("normalization", Normalization),
        ("with_training_options", c_bool),
        ("epochs", c_int32),
        ("reserved", c_void_p * 8),
    )


WriteFunction = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p, c_size_t)

RESULTS: dict[str, Any] = {
    "tarsia_trainer_options": POINTER(TrainOptions),
    "tarsia_trainer_input": POINTER(Tensor),
    "tarsia_trainer_target": POINTER(Tensor),
    "tarsia_trainer_prediction": POINTER(Tensor),
    "tarsia_trainer_output_target": POINTER(Tensor),
    "tarsia_trainer_output_prediction": POINTER(Tensor),
    "tarsia_trainer_memory": POINTER(Memory),
    "tarsia_trainer_parameter": POINTER(Parameter),
    "tarsia_trainer_values": POINTER(c_float),
    "tarsia_trainer_gradient": POINTER(c_float),
    "tarsia_trainer_recomputed_nodes": c_size_t,
    "tarsia_trainer_output_count": c_size_t,
    "tarsia_trainer_parameter_count": c_size_t,
    "tarsia_trainer_step_count": c_uint64,
}


def dimensions(shape: Shape) -> tuple[int, ...]:
    return tuple(shape.dimensions[: shape.rank])


class Trainer:
    """A model, from its bytes or file, and a trainer of it. Failures are TarsiaError."""

    def __init__(self, library: ctypes.CDLL, model: bytes | Path, options: TrainOptions) -> None:
        self.library, self._bytes = library, model
        self.model, self.handle = c_void_p(), c_void_p()
        for name, result in RESULTS.items():
            getattr(library, name).restype = result
        if isinstance(model, Path):
            self._call("model_open_file", bytes(model), None, byref(self.model))
        else:
            self._call("model_open_buffer", model, c_size_t(len(model)), None, byref(self.model))
        self._call("trainer_create", self.model, byref(options), byref(self.handle))
        count = self._read("parameter_count")
        self.parameters = [self._read("parameter", number).contents for number in range(count)]

    def __del__(self) -> None:
        self.library.tarsia_trainer_destroy(self.handle)
        self.library.tarsia_model_close(self.model)

    def _call(self, name: str, *arguments: object) -> None:
        error = Error()
        if getattr(self.library, f"tarsia_{name}")(*arguments, byref(error)) != OK:
            raise error.exception()

    def _read(self, name: str, *numbers: int) -> Any:
        return getattr(self.library, f"tarsia_trainer_{name}")(self.handle, *map(c_size_t, numbers))

    @property
    def options(self) -> Any:
        return self._read("options").contents

    @property
    def memory(self) -> Any:
        return self._read("memory").contents

    @property
    def recomputed_nodes(self) -> int:
        return int(self._read("recomputed_nodes"))

    def _arrays(self, name: str) -> list[Floats]:
        return [
            np.ctypeslib.as_array(self._read(name, number), dimensions(parameter.shape)).copy()
            for number, parameter in enumerate(self.parameters)
        ]

    def values(self) -> list[Floats]:
        return self._arrays("values")

    def gradients(self) -> list[Floats]:
        return self._arrays("gradient")

    def set_values(self, number: int, values: Floats) -> None:
        data = np.ascontiguousarray(values, np.float32)
        arguments = c_size_t(number), c_void_p(data.ctypes.data), c_size_t(data.size)
        self._call("trainer_set_values", self.handle, *arguments)

    def set_learning_rate(self, rate: float) -> None:
        self._call("trainer_set_learning_rate", self.handle, c_float(rate))

    def _samples(self, values: NDArray[Any], tensor: Any, count: int) -> NDArray[Any]:
        dtype = np.dtype(self.library.tarsia_type_name(tensor.contents.type).decode())
        shape = (count, *dimensions(tensor.contents.shape))
        if (values.dtype, values.shape) != (dtype, shape):
            raise ValueError(f"expected {dtype} {shape}, found {values.dtype} {values.shape}")
        return np.ascontiguousarray(values)

    def _run(
        self, name: str, inputs: Sequence[NDArray[Any]], targets: NDArray[Any] | None
    ) -> tuple[float, Floats]:
        count = len(inputs[0])
        arrays = [self._samples(x, self._read("input", n), count) for n, x in enumerate(inputs)]
        shape = dimensions(self._read("prediction").contents.shape)
        predictions = np.empty((count, *shape), np.float32)
        pointers = (c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
        batch = Batch(count, pointers, None, predictions.ctypes.data)
        if targets is not None:
            targets = self._samples(targets, self._read("target"), count)
            batch.targets = targets.ctypes.data
        loss = c_double()
        self._call(name, self.handle, byref(batch), byref(loss))
        return loss.value, predictions

    def step(self, inputs: Sequence[NDArray[Any]], targets: NDArray[Any]) -> tuple[float, Floats]:
        """Gives the loss and the predictions."""
        return self._run("trainer_step", inputs, targets)

    def evaluate(
        self, inputs: Sequence[NDArray[Any]], targets: NDArray[Any] | None = None
    ) -> tuple[float, Floats]:
        return self._run("trainer_evaluate", inputs, targets)

    def run_outputs(
        self, name: str, inputs: Sequence[NDArray[Any]], targets: Sequence[NDArray[Any] | None]
    ) -> tuple[float, list[float], list[Floats]]:
        """`name` is "step" or "evaluate". Gives the sum, the losses and the predictions."""
        count = len(inputs[0])
        arrays = [self._samples(x, self._read("input", n), count) for n, x in enumerate(inputs)]
        batch = Batch(count, (c_void_p * len(arrays))(*(array.ctypes.data for array in arrays)))
        outputs = (BatchOutput * self._read("output_count"))()
        predictions = []
        for number, (output, target) in enumerate(zip(outputs, targets, strict=True)):
            shape = dimensions(self._read("output_prediction", number).contents.shape)
            predictions.append(np.empty((count, *shape), np.float32))
            output.predictions, output.loss = predictions[-1].ctypes.data, np.nan
            if target is not None:
                arrays.append(self._samples(target, self._read("output_target", number), count))
                output.targets = arrays[-1].ctypes.data
        total = c_double()
        self._call(f"trainer_{name}_outputs", self.handle, byref(batch), outputs, byref(total))
        return total.value, [output.loss for output in outputs], predictions

    @property
    def step_count(self) -> int:
        return int(self._read("step_count"))

    def _write(self, name: str, argument: ctypes.Structure | None) -> bytes:
        pieces = []

        def collect(_: int, start: int, size: int) -> bool:
            pieces.append(ctypes.string_at(start, size))
            return True

        pointer = None if argument is None else byref(argument)
        self._call(name, self.handle, pointer, WriteFunction(collect), None)
        return b"".join(pieces)

    def save(self, order: DataOrder | None = None) -> bytes:
        return self._write("trainer_save", order)

    def restore(self, checkpoint: bytes | Path) -> DataOrder:
        order = DataOrder()
        if isinstance(checkpoint, Path):
            self._call("trainer_restore_file", self.handle, bytes(checkpoint), byref(order))
        else:
            size = c_size_t(len(checkpoint))
            self._call("trainer_restore_buffer", self.handle, checkpoint, size, byref(order))
        return order

    def export(self, labels: Sequence[str] = (), **members: Any) -> bytes:
        """Takes further members of ExportOptions."""
        names = (c_char_p * len(labels))(*(label.encode() for label in labels))
        options = ExportOptions(labels=names, label_count=len(labels), **members)
        return self._write("trainer_export", options)

    def stated_options(self) -> tuple[TrainOptions, int] | None:
        """A circle+ model's options and epochs, which last as long as this trainer."""
        options, epochs, is_found = TrainOptions(), c_int32(), c_bool()
        self._call("model_train_options", self.model, *map(byref, (options, epochs, is_found)))
        return (options, epochs.value) if is_found else None
