"""LiteRT's interpreter, with its default XNNPACK delegate."""

from collections.abc import Sequence
from pathlib import Path

import ai_edge_litert
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tarsia.versus.inputs import Arrays, Shape

VERSION = ai_edge_litert.__version__


def open_interpreter(
    path: Path,
    threads: int,
    shapes: Sequence[Shape] = (),
    resolver: OpResolverType = OpResolverType.AUTO,
) -> Interpreter:
    interpreter = Interpreter(
        model_path=str(path), num_threads=threads, experimental_op_resolver_type=resolver
    )
    if shapes:
        for detail, shape in zip(interpreter.get_input_details(), shapes, strict=True):
            interpreter.resize_tensor_input(detail["index"], shape)
    interpreter.allocate_tensors()
    return interpreter


def open_filled(path: Path, threads: int, values: Arrays, resolver: OpResolverType) -> Interpreter:
    interpreter = open_interpreter(path, threads, [value.shape for value in values], resolver)
    for detail, value in zip(interpreter.get_input_details(), values, strict=True):
        interpreter.set_tensor(detail["index"], value)
    return interpreter


def expected_outputs(path: Path, values: Arrays, *, is_optimized: bool = True) -> Arrays:
    resolver = OpResolverType.AUTO if is_optimized else OpResolverType.BUILTIN_REF
    interpreter = open_filled(path, 1, values, resolver)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


class Peer:
    """An interpreter that holds its inputs, so that `run` copies nothing."""

    def __init__(self, path: Path, threads: int, values: Arrays) -> None:
        self.run = open_filled(path, threads, values, OpResolverType.AUTO).invoke
