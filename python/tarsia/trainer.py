"""Trains an ordinary inference model on arrays."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tarsia import _core
from tarsia._process import Worker, claim_backends
from tarsia.errors import InvalidArgumentError
from tarsia.model import Model, Source
from tarsia.options import (
    CommonOptions,
    TrainOptions,
    given_options,
    raw_options,
    raw_train_options,
    size_of,
)
from tarsia.plans import Memory
from tarsia.tensors import Array, Tensor, array_of, converted, tensor_of

# The first axis counts the samples. Several inputs are a tuple, or a mapping from their names.
Samples: TypeAlias = ArrayLike | tuple[ArrayLike, ...] | Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Evaluation:
    loss: float  # the mean over the samples
    accuracy: float | None  # for a cross-entropy


@dataclass(frozen=True)
class Epoch:
    """The loss and the accuracy are those of each batch before its update."""

    number: int
    loss: float
    accuracy: float | None
    validation: Evaluation | None


class Trainer(Worker):
    """Holds trainable parameters and an optimizer. The model itself never changes."""

    def __init__(self, model: Model | Source, **options: Unpack[TrainOptions]) -> None:
        self.model = model if isinstance(model, Model) else Model(model)
        common = CommonOptions.__annotations__
        inherited = {name: value for name, value in self.model._options.items() if name in common}
        given = inherited | given_options(options, TrainOptions)
        if "classes" in given:
            given.setdefault("loss", "sparse_cross_entropy")
        self._entry = self.model._entry(given)
        self._seed = given.get("seed", 0)
        self._classifies = given.get("loss", "mse") != "mse"
        self._sums = given.get("reduction") == "sum"
        self._run_options = raw_options({name: given.pop(name) for name in common if name in given})
        self._train_options = raw_train_options(given)
        self._handle = self._create()
        super().__init__()
        if given.get("learning_rate") == 0:
            self.learning_rate = 0  # as an option, the library takes it for the default
        inputs, target, prediction, parameters, memory, self.batch_size = _core.trainer_describe(
            self._handle
        )
        # These three describe one sample, without a batch axis.
        self.inputs = tuple(map(tensor_of, inputs))
        self.target = tensor_of(target)
        self.prediction = tensor_of(prediction)
        self.parameters: dict[str, tuple[int, ...]] = dict(parameters)
        self.memory = Memory(*memory)
        self.epochs = 0

    @property
    def steps(self) -> int:
        """How many updates have been made."""
        with self._lock:
            return _core.trainer_progress(self._live())[0]

    @property
    def learning_rate(self) -> float:
        with self._lock:
            return _core.trainer_progress(self._live())[1]

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        with self._lock:
            _core.trainer_set_learning_rate(self._live(), rate)

    def step(self, x: Samples, y: ArrayLike) -> float:
        """One update from up to `batch_size` samples. Gives the loss from before it."""
        inputs, targets = self._samples(x, y)
        return self._batch(True, inputs, targets, slice(0, len(inputs[0])))[0]

    def fit(
        self,
        x: Samples,
        y: ArrayLike,
        *,
        epochs: int = 1,
        shuffle: bool = True,
        validation: tuple[Samples, ArrayLike] | None = None,
        on_epoch: Callable[[Epoch], object] | None = None,
    ) -> list[Epoch]:
        """Uses every sample once an epoch, in an order that the seed and `self.epochs` decide."""
        inputs, targets = self._samples(x, y)
        held_out = None if validation is None else self._samples(*validation)
        history = []
        for _ in range(size_of(epochs, "a number of epochs")):
            generator = np.random.default_rng([self._seed, self.epochs])
            order = generator.permutation(len(inputs[0])) if shuffle else None
            result = self._sweep(True, inputs, targets, order)
            self.epochs += 1
            checked = None if held_out is None else self._sweep(False, *held_out, None)
            history.append(Epoch(self.epochs, result.loss, result.accuracy, checked))
            if on_epoch is not None:
                on_epoch(history[-1])
        return history

    def evaluate(self, x: Samples, y: ArrayLike) -> Evaluation:
        return self._sweep(False, *self._samples(x, y), None)

    def predict(self, x: Samples) -> Array:
        inputs = self._inputs(x)
        parts = self._parts(len(inputs[0]))
        return np.concatenate([self._batch(False, inputs, None, part)[1] for part in parts])

    def get_weights(self) -> list[Array]:
        """Copies of the trainable parameters, in the order of `parameters`."""
        with self._lock:
            return [array_of(value) for value in _core.trainer_values(self._live())]

    def set_weights(self, weights: Iterable[ArrayLike]) -> None:
        """Replaces them all. The optimizer's state stays."""
        arrays = [converted(each, np.dtype(np.float32), "a parameter") for each in weights]
        if len(arrays) != len(self.parameters):
            raise InvalidArgumentError(
                f"expected {len(self.parameters)} parameters, found {len(arrays)}"
            )
        for array, (name, shape) in zip(arrays, self.parameters.items(), strict=True):
            if array.shape != shape:
                raise InvalidArgumentError(
                    f"parameter {name!r}: expected the shape {shape}, found {array.shape}"
                )
        with self._lock:
            _core.trainer_set_values(self._live(), *arrays)

    def save(self, path: str | os.PathLike[str] | None = None) -> bytes:
        """Gives a checkpoint of the parameters and the optimizer, and writes it to any path."""
        pieces: list[bytes] = []
        with self._lock:
            _core.trainer_save(self._live(), pieces.append, self.epochs)
        return _deliver(pieces, path)

    def restore(self, checkpoint: Source) -> None:
        """From a path or bytes, which must be of the same model, parameters and optimizer."""
        if isinstance(checkpoint, str | os.PathLike):
            checkpoint = Path(checkpoint).read_bytes()
        with self._lock:
            self.epochs = _core.trainer_restore(self._live(), bytes(memoryview(checkpoint)))

    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        format: str | None = None,
        labels: Iterable[str] = (),
    ) -> bytes:
        """Gives the model's file with the present parameters, and writes it to any path."""
        pieces: list[bytes] = []
        names = tuple(labels)
        with self._lock:
            _core.trainer_export(self._live(), pieces.append, format, names)
        return _deliver(pieces, path)

    def _inputs(self, x: Samples) -> list[Array]:
        names = [tensor.name for tensor in self.inputs]
        if isinstance(x, Mapping):
            values = self._entry.ordered((), x, names)
        else:
            values = self._entry.ordered(x if isinstance(x, tuple) else (x,), {}, names)
        arrays = [np.asarray(value) for value in values]
        count = len(arrays[0]) if arrays and arrays[0].ndim else 0
        if count == 0:
            raise InvalidArgumentError("expected at least one sample, found none")
        return [
            _shaped(array, count, tensor, f"input {tensor.name!r}")
            for array, tensor in zip(arrays, self.inputs, strict=True)
        ]

    def _samples(self, x: Samples, y: ArrayLike) -> tuple[list[Array], Array]:
        inputs = self._inputs(x)
        return inputs, _shaped(np.asarray(y), len(inputs[0]), self.target, "the targets")

    def _parts(self, count: int) -> list[slice]:
        starts = range(0, count, self.batch_size)
        return [slice(start, min(start + self.batch_size, count)) for start in starts]

    def _batch(
        self, is_step: bool, inputs: list[Array], targets: Array | None, part: slice | Array
    ) -> tuple[float, Array]:
        """Only this part is converted, so the samples may be a mapped file larger than memory."""
        given: list[Array | None] = [
            converted(array[part], tensor.dtype, f"input {tensor.name!r}")
            for array, tensor in zip(inputs, self.inputs, strict=True)
        ]
        given.append(
            None if targets is None else converted(targets[part], self.target.dtype, "the targets")
        )
        numbers = np.arange(part.start, part.stop) if isinstance(part, slice) else part
        given.append(numbers.astype(np.uintp))
        predictions = np.empty((len(numbers), *self.prediction.shape), np.float32)
        with self._lock:
            loss = _core.trainer_run(
                self._live(), is_step, len(numbers), tuple(given), (predictions,)
            )
        return loss, predictions

    def _sweep(
        self, is_step: bool, inputs: list[Array], targets: Array, order: Array | None
    ) -> Evaluation:
        """A batch at a time, so that Ctrl-C waits for no more than one."""
        total = right = 0.0
        for part in self._parts(len(targets)):
            chosen = part if order is None else order[part]
            loss, predictions = self._batch(is_step, inputs, targets, chosen)
            total += loss if self._sums else loss * len(predictions)
            if self._classifies:
                expected = targets[chosen]
                classes = expected.argmax(-1) if expected.ndim == predictions.ndim else expected
                right += float(np.mean(predictions.argmax(-1) == classes)) * len(predictions)
        return Evaluation(total / len(targets), right / len(targets) if self._classifies else None)

    def _create(self) -> _core.Handle:
        claim_backends(self._run_options)
        return _core.trainer_create(self.model._handle, self._run_options, self._train_options)

    def _successor(self, inherited: _core.Handle) -> _core.Handle:
        if inherited.is_busy():
            raise InvalidArgumentError(
                "expected a trainer that was idle at the fork, found one in the middle of a batch"
            )
        pieces: list[bytes] = []
        _core.trainer_save(inherited, pieces.append, 0)
        handle = self._create()
        _core.trainer_restore(handle, b"".join(pieces))
        _core.trainer_set_learning_rate(handle, _core.trainer_progress(inherited)[1])
        return handle


def _shaped(array: Array, count: int, sample: Tensor, role: str) -> Array:
    """Samples must have the tensor's shape, but for axes of size 1."""
    expected = (count, *sample.shape)
    found = [size for size in array.shape[1:] if size != 1]
    if array.shape[:1] != (count,) or found != [size for size in sample.shape if size != 1]:
        hint = ": class numbers need loss='sparse_cross_entropy'"
        looks_like_classes = role == "the targets" and array.dtype.kind != sample.dtype.kind == "f"
        raise InvalidArgumentError(
            f"{role}: expected the shape {expected}, found {array.shape}"
            + (hint if looks_like_classes else "")
        )
    return array.reshape(expected)


def _deliver(pieces: list[bytes], path: str | os.PathLike[str] | None) -> bytes:
    """A file is replaced whole, so a model that has the old one mapped is unharmed."""
    contents = b"".join(pieces)
    if path is None:
        return contents
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        target.write_bytes(contents)
        return contents
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with partial.open("xb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    return contents
