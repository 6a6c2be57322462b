"""Runs, trains and plans neural networks from .tflite, .circle and .onnx files.

model = tarsia.load("model.tflite")
scores = model.run(image)
"""

from tarsia._core import VERSION as _VERSION
from tarsia.errors import (
    CancelledError,
    DivergedError,
    Error,
    InternalError,
    InvalidArgumentError,
    InvalidModelError,
    OutOfMemoryError,
    SystemCallError,
    UnsupportedError,
)
from tarsia.model import Model, Node, Signature, load
from tarsia.options import Options, TrainOptions
from tarsia.plans import Buffer, BufferPlan, Memory, Plan, Step, plan_buffers
from tarsia.session import Session
from tarsia.tensors import Quantization, Tensor
from tarsia.trainer import Epoch, Evaluation, Trainer

__version__ = _VERSION

__all__ = [
    "Buffer",
    "BufferPlan",
    "CancelledError",
    "DivergedError",
    "Epoch",
    "Error",
    "Evaluation",
    "InternalError",
    "InvalidArgumentError",
    "InvalidModelError",
    "Memory",
    "Model",
    "Node",
    "Options",
    "OutOfMemoryError",
    "Plan",
    "Quantization",
    "Session",
    "Signature",
    "Step",
    "SystemCallError",
    "Tensor",
    "TrainOptions",
    "Trainer",
    "UnsupportedError",
    "load",
    "plan_buffers",
]
